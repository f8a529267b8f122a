"""JPEG. libjpeg fills in what is missing with grey, and only warns of it."""

import re

import imagecodecs
import numpy as np
import simplejpeg

from cvfit.core.compiled import Array
from cvfit.io.images.pixels import from_inks

_END = b"\xff\xd9"
_LOSS = re.compile(r"premature end|bad \w+ code|instead of RST", re.IGNORECASE)  # libjpeg's words for lost pixels
_FILLER = b"\x55" * 64  # Any bits will do that libjpeg does not make up itself.


def decode(data: bytes, mode: str) -> Array:
    """`mode` is Pillow's."""
    data = data if data.endswith(_END) else data + _END  # Only the marker may be missing.
    try:
        pixels = simplejpeg.decode_jpeg(data, "GRAY" if mode == "L" else mode, strict=True)
    except ValueError as error:
        if _LOSS.search(str(error)):
            raise
        pixels = _despite_flaws(data, mode)
    return from_inks(pixels, 255) if mode == "CMYK" else np.asarray(pixels)  # Adobe stores inks inverted.


def _despite_flaws(data: bytes, mode: str) -> Array:
    """Many cameras write a harmless flaw, which hides later warnings. A whole picture ignores what follows it."""
    pixels, padded = (
        imagecodecs.jpeg8_decode(content, outcolorspace="CMYK" if mode == "CMYK" else None)
        for content in (data, data[: -len(_END)] + _FILLER + _END)
    )
    if not np.array_equal(pixels, padded):
        raise EOFError("it ends in the middle of the picture")
    return np.asarray(pixels)
