"""The pixels of BMP and Netpbm files, whose headers Pillow has read. It would rescale some, and copy all thrice."""

import re
from collections.abc import Callable
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL.ImageFile import ImageFile

from cvfit.core.compiled import Array
from cvfit.io.images.pixels import CUT_SHORT

_STRIP = 1 << 18  # bytes, which stay in the processor's cache between reading and converting
_BMP_ORDERS = {"BGR": cv2.COLOR_BGR2RGB, "BGRX": cv2.COLOR_BGRA2RGB, "BGRA": cv2.COLOR_BGRA2RGBA}
_BMP_HEADER = 14  # bytes, after which come a second header, which begins with its length, and the palette


def netpbm(image: ImageFile, file: BinaryIO) -> tuple[Array, int | None]:
    """The values as they are stored, and the stated white."""
    (width, height), (codec, _, start, options) = image.size, image.tile[0]
    layout: Any = options if isinstance(options, tuple) else (options, 65535 if image.mode == "I" else 255)
    white, shape = layout[1], (height, width, len(image.getbands()))
    file.seek(start)
    if image.mode == "F":
        return _filled(file, np.empty(shape, ">f4" if "B" in layout[0] else "<f4"))[::-1], None
    if image.mode == "1":
        bits = _bits(file, codec == "ppm_plain", width, height)
        return np.subtract(bits, 1, out=bits), None  # 1 is black, and 0 wraps round to white.
    pixels = np.empty(shape, np.uint16 if white > 255 else np.uint8)
    if codec == "ppm_plain":
        return _leading(np.fromstring(_without_comments(file), pixels.dtype, sep=" "), shape), white
    if white <= 255:
        return _filled(file, pixels), white
    return _by_strips(file, pixels, pixels[0].nbytes, lambda rows: rows.view(">u2").reshape(-1, *shape[1:])), white


def bmp(image: ImageFile, file: BinaryIO) -> Array:
    (width, height), (codec, _, start, options) = image.size, image.tile[0]
    layout: Any = options
    if codec != "raw" or layout[0] not in (*_BMP_ORDERS, "L"):
        return _packed_bmp(image, file.read())
    order, stride, direction = layout
    pixels = np.empty((height, width, len(image.mode)), np.uint8)

    def converted(rows: Array) -> Array:
        cells = rows[:, : width * len(order)].reshape(len(rows), width, -1)
        return cells if order == "L" else cv2.cvtColor(cells, _BMP_ORDERS[order])

    file.seek(start)
    _by_strips(file, pixels[::direction], stride, converted, stride - width * len(order))
    return pixels


def _packed_bmp(image: Any, data: bytes) -> Array:
    """A palette, runs or bit fields. OpenCV is the quicker with these, and Pillow knows more kinds."""
    if image.mode == "P":  # With its palette in RGB order, OpenCV's BGR is RGB.
        order, entries = image.palette.getdata()
        swapped = np.frombuffer(entries, np.uint8).reshape(-1, len(order))[:, [2, 1, 0, 3][: len(order)]]
        start = _BMP_HEADER + int.from_bytes(data[_BMP_HEADER : _BMP_HEADER + 4], "little")
        data = b"".join([data[:start], swapped.tobytes(), memoryview(data)[start + len(entries) :]])
    flag = {"1": cv2.IMREAD_GRAYSCALE, "L": cv2.IMREAD_GRAYSCALE, "P": cv2.IMREAD_COLOR}.get(image.mode)
    pixels = None if flag is None else cv2.imdecode(np.frombuffer(data, np.uint8), flag)
    return np.asarray(image.convert({"1": "L", "P": "RGB"}.get(image.mode, image.mode))) if pixels is None else pixels


def _filled(file: Any, array: Array, padding: int = 0) -> Array:
    if file.readinto(array.view(np.uint8)) < array.nbytes - padding:  # Some writers leave out the last.
        raise EOFError(CUT_SHORT)
    return array


def _by_strips(
    file: BinaryIO, pixels: Array, stride: int, converted: Callable[[Array], Array], padding: int = 0
) -> Array:
    strip = np.empty((_STRIP // stride + 1, stride), np.uint8)
    for top in range(0, len(pixels), len(strip)):
        pixels[top : top + len(strip)] = converted(_filled(file, strip[: len(pixels) - top], padding))
    return pixels


def _bits(file: BinaryIO, as_text: bool, width: int, height: int) -> Array:
    if as_text:
        digits = np.frombuffer(_without_comments(file), np.uint8)
        return _leading(digits[digits >= ord("0")] & 1, (height, width))
    return np.unpackbits(_filled(file, np.empty((height, (width + 7) // 8), np.uint8)), axis=1, count=width)


def _without_comments(file: BinaryIO) -> bytes:
    text = file.read()
    return re.sub(rb"#[^\r\n]*", b"", text) if b"#" in text else text


def _leading(values: Array, shape: tuple[int, ...]) -> Array:
    if len(values) < np.prod(shape):
        raise EOFError(CUT_SHORT)
    return values[: np.prod(shape)].reshape(shape)
