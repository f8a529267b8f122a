"""JPEG, PNG and the other formats whose headers Pillow reads.

It decodes only animations and palettes: it would cut deep colour to 8 bits, and is slower than the codecs themselves.
"""

import io
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from PIL import Image
from PIL.ImageFile import ImageFile

from cvfit.core.compiled import Array
from cvfit.io.images import jpeg, png, uncompressed
from cvfit.io.images.metadata import stated_by
from cvfit.io.images.pixels import Stored, check_size

_PLUGINS = {
    "JPEG": "Jpeg",
    "PNG": "Png",
    "BMP": "Bmp",
    "PPM": "Ppm",
    "GIF": "Gif",
    "WEBP": "WebP",
    "JPEG2000": "Jpeg2K",
    "AVIF": "Avif",
}
_HEAD = 4096  # bytes, before which a PNG nearly always has begun its picture
_CODESTREAM, _FIRST_PRECISION = b"\xff\x4f\xff\x51", 42  # of JPEG 2000: how it begins, and a place in it
_AV1_SETTINGS, _AV1_DEPTH, _TWELVE_BITS = b"av1C", 6, 0x20  # a box of AVIF, a place from its name, and a flag there


def format_of(head: bytes) -> str | None:
    for name, module in _PLUGINS.items():
        if name not in Image.OPEN:
            import_module(f"PIL.{module}ImagePlugin")
        accepts = Image.OPEN[name][1]
        if accepts is not None and accepts(head[:16]) is True and (name != "AVIF" or b"avi" in head[:32]):
            return name
    return None


def opened(file: BinaryIO) -> ImageFile:
    """Only to look at. `Image.open` would add a pixel limit that only a global can lift."""
    file.seek(0)
    name = format_of(file.read(32))
    file.seek(0)
    return png.header(file.read()) if name == "PNG" else Image.OPEN[str(name)][0](file, "")


def _is_animated(image: Image.Image) -> bool:
    return image.format != "MPO" and getattr(image, "is_animated", False)  # A phone's JPEG hides previews.


def has_many_frames(file: BinaryIO) -> bool:
    head = file.read(_HEAD)
    file.seek(0)
    if head.startswith(png.SIGNATURE) and b"IDAT" in head and b"acTL" not in head:
        return False
    return _is_animated(opened(file))


def frames(file: BinaryIO, wanted: range, limit: float) -> Iterator[tuple[int, Stored]]:
    image = opened(file)
    check_size(*image.size, limit)
    stated = stated_by(image)
    file.seek(0)
    if not _is_animated(image):
        if 0 in wanted:
            pixels, white = _DECODERS[str(image.format)](image, file)
            yield 0, Stored(pixels, white=white, **stated)
        return
    if image.format == "PNG":
        image = type(image)(io.BytesIO(png.without_notes(file.read())))
    for index in range(wanted.start, min(wanted.stop, getattr(image, "n_frames", 1)), wanted.step):
        image.seek(index)
        check_size(*image.size, limit)
        yield index, Stored(_by_pillow(image), **stated)


def _by_pillow(image: Image.Image) -> Array:
    if image.mode.startswith("I"):
        return np.asarray(image)
    colours = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.asarray(image.convert(colours + "A" * image.has_transparency_data))


def _jpeg_2000(image: ImageFile, file: BinaryIO) -> tuple[Array, int | None]:
    if image.mode in ("CMYK", "P", "PA"):
        return _by_pillow(image), None
    data = file.read()
    try:
        pixels = imagecodecs.jpeg2k_decode(data)
    except NotImplementedError:  # Colour at a lower resolution.
        return _by_pillow(image), None
    precision = data[data.index(_CODESTREAM) + _FIRST_PRECISION]  # less one, and 128 more if signed
    return pixels, 2 ** (precision + 1) - 1 if precision < 128 else None


def _avif(image: ImageFile, file: BinaryIO) -> tuple[Array, int | None]:
    data = file.read()
    pixels = imagecodecs.avif_decode(data)
    if pixels.dtype == np.uint8:
        return pixels, None
    return pixels, 4095 if data[data.index(_AV1_SETTINGS) + _AV1_DEPTH] & _TWELVE_BITS else 1023


def _jpeg(image: ImageFile, file: BinaryIO) -> tuple[Array, None]:
    return jpeg.decode(file.read(), image.mode, "progressive" in image.info), None


# Each gives the pixels, and their white if the file states one.
_DECODERS: dict[str, Callable[[ImageFile, BinaryIO], tuple[Array, Any]]] = {
    "JPEG": _jpeg,
    "MPO": _jpeg,
    "PNG": lambda image, file: (imagecodecs.png_decode(png.without_notes(file.read())), None),
    "BMP": lambda image, file: (uncompressed.bmp(image, file), None),
    "PPM": uncompressed.netpbm,
    "GIF": lambda image, file: (_by_pillow(image), None),
    "WEBP": lambda image, file: (imagecodecs.webp_decode(file.read()), None),
    "JPEG2000": _jpeg_2000,
    "AVIF": _avif,
}
