"""JPEG, PNG and the other formats that Pillow decodes."""

import io
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any, BinaryIO

import cv2
import imagecodecs
import numpy as np
from PIL import Image, ImageFile

from cvfit.core.compiled import Array
from cvfit.io.images.pixels import check_size, finished

Opener = Callable[[Any], ImageFile.ImageFile]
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
_ORIENTATION = 0x0112
_AS_IS = ("L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16B", "I;16L")


def opener_for(head: bytes) -> Opener | None:
    """The plugin for this header. `Image.open` would add a pixel limit that only a global can lift."""
    for name, module in _PLUGINS.items():
        if name not in Image.OPEN:
            import_module(f"PIL.{module}ImagePlugin")
        factory, accepts = Image.OPEN[name]
        if accepts is not None and accepts(head[:16]) is True and (name != "AVIF" or b"avi" in head[:32]):
            return lambda file: factory(file, "")
    return None


class _Strict(io.BytesIO):
    """Ends loudly while `decoding`, even if another library has set Pillow's LOAD_TRUNCATED_IMAGES."""

    decoding = False

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        if self.decoding and size and not data:
            raise EOFError("it ends in the middle of the picture")
        return data


def is_animated(image: Image.Image) -> bool:
    return image.format != "MPO" and getattr(image, "is_animated", False)  # A phone's JPEG hides previews.


def frames(opener: Opener, file: BinaryIO, wanted: range, limit: float) -> Iterator[tuple[int, Array]]:
    image = opener(file)
    check_size(*image.size, limit)
    if image.format == "JPEG" and image.mode in ("L", "RGB") and 0 in wanted:
        header_end, _, data = file.tell(), file.seek(0), file.read()
        # With the end marker present nothing is missing, and one call decodes it a third faster.
        if data.rfind(b"\xff\xd9") > header_end:
            yield 0, finished(imagecodecs.jpeg8_decode(data), image.getexif().get(_ORIENTATION, 1))
            return
    if ImageFile.LOAD_TRUNCATED_IMAGES:
        file.seek(0)
        image = opener(strict := _Strict(file.read()))
        strict.decoding = image.format in ("JPEG", "MPO", "PNG", "BMP", "PPM")
    count = getattr(image, "n_frames", 1) if is_animated(image) else 1
    for index in range(wanted.start, min(wanted.stop, count), wanted.step):
        image.seek(index)
        check_size(*image.size, limit)
        deep = _has_deep_colour(image)
        image.load()
        yield index, finished(_with_opencv(file) if deep else _as_array(image), image.getexif().get(_ORIENTATION, 1))


def _has_deep_colour(image: ImageFile.ImageFile) -> bool:
    """Pillow would cut such a picture to 8 bits."""
    if image.mode not in ("RGB", "RGBA") or not image.tile or is_animated(image):
        return False
    arguments: Any = image.tile[0][3]
    if image.format == "PPM":
        return isinstance(arguments, tuple) and arguments[-1] > 255
    return image.format == "PNG" and ";16" in arguments


def _with_opencv(file: BinaryIO) -> Array:
    file.seek(0)
    pixels: Any = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]


def _as_array(image: Image.Image) -> Array:
    key = image.info.get("transparency")
    if image.mode.startswith("I"):
        pixels = np.asarray(image)
        pixels = pixels.astype(np.uint16) if image.format in ("PNG", "PPM") else pixels
        return pixels if key is None else np.dstack([pixels, (pixels != key) * np.uint16(65535)])
    if image.mode not in _AS_IS or key is not None:
        grey = image.mode in ("1", "L")
        image = image.convert(("L" if grey else "RGB") + ("A" if image.has_transparency_data else ""))
    return np.asarray(image)
