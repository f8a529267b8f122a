"""The pixels of BMP and Netpbm files, whose headers Pillow has read. It would rescale some, and copy all thrice."""

import re
from collections.abc import Callable
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL.ImageFile import ImageFile

from cvfit.core.compiled import Array

_STRIP = 1 << 18  # bytes, which stay in the processor's cache between reading and converting
_BMP_ORDERS = {"BGR": cv2.COLOR_BGR2RGB, "BGRX": cv2.COLOR_BGRA2RGB, "BGRA": cv2.COLOR_BGRA2RGBA}
_CUT = "it ends in the middle of the picture"


def netpbm(image: ImageFile, file: BinaryIO) -> tuple[Array, int | None]:
    """The values as they are stored, and the stated white."""
    (width, height), (codec, _, start, options) = image.size, image.tile[0]
    layout: Any = options if isinstance(options, tuple) else (options, 65535 if image.mode == "I" else 255)
    white, shape = layout[1], (height, width, len(image.getbands()))
    file.seek(start)
    if image.mode == "F":
        return _filled(file, np.empty(shape, ">f4" if "B" in layout[0] else "<f4"))[::-1], None
    if image.mode == "1":
        return 255 * (1 - _bits(file, codec == "ppm_plain", width, height)), None
    pixels = np.empty(shape, np.uint16 if white > 255 else np.uint8)
    if codec == "ppm_plain":
        return _leading(np.fromstring(_without_comments(file), pixels.dtype, sep=" "), shape), white
    if white <= 255:
        return _filled(file, pixels), white
    return _by_strips(file, pixels, pixels[0].nbytes, lambda rows: rows.view(">u2").reshape(-1, *shape[1:])), white


def bmp(image: ImageFile, file: BinaryIO) -> Array:
    (width, height), (codec, _, start, options) = image.size, image.tile[0]
    layout: Any = options
    if codec != "raw" or layout[0] not in _BMP_ORDERS:
        return _unusual_bmp(image, file)
    order, stride, direction = layout
    pixels = np.empty((height, width, len(image.mode)), np.uint8)

    def converted(rows: Array) -> Array:
        return cv2.cvtColor(rows[:, : width * len(order)].reshape(len(rows), width, -1), _BMP_ORDERS[order])

    file.seek(start)
    _by_strips(file, pixels[::direction], stride, converted)
    return pixels


def _unusual_bmp(image: ImageFile, file: BinaryIO) -> Array:
    """Greys, a palette, 16 bits or runs. OpenCV is quicker with these, and Pillow knows more kinds."""
    file.seek(0)
    if image.mode not in ("1", "L", "P"):
        return np.asarray(image)
    flag = cv2.IMREAD_COLOR if image.mode == "P" else cv2.IMREAD_GRAYSCALE
    if (pixels := cv2.imdecode(np.frombuffer(file.read(), np.uint8), flag)) is None:
        return np.asarray(image.convert("RGB" if image.mode == "P" else "L"))
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def _filled(file: Any, array: Array) -> Array:
    if file.readinto(array.view(np.uint8)) < array.nbytes:
        raise EOFError(_CUT)
    return array


def _by_strips(file: BinaryIO, pixels: Array, stride: int, converted: Callable[[Array], Array]) -> Array:
    strip = np.empty((_STRIP // stride + 1, stride), np.uint8)
    for top in range(0, len(pixels), len(strip)):
        pixels[top : top + len(strip)] = converted(_filled(file, strip[: len(pixels) - top]))
    return pixels


def _bits(file: BinaryIO, as_text: bool, width: int, height: int) -> Array:
    if as_text:
        digits = np.frombuffer(_without_comments(file), np.uint8)
        return _leading(digits[digits >= ord("0")] & 1, (height, width))
    return np.unpackbits(_filled(file, np.empty((height, (width + 7) // 8), np.uint8)), axis=1, count=width)


def _without_comments(file: BinaryIO) -> bytes:
    return re.sub(rb"#[^\r\n]*", b"", file.read())


def _leading(values: Array, shape: tuple[int, ...]) -> Array:
    if len(values) < np.prod(shape):
        raise EOFError(_CUT)
    return values[: np.prod(shape)].reshape(shape)
