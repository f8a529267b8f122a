"""JPEG. libjpeg fills in what is missing with grey, and only warns of it."""

import re
from collections.abc import Iterator

import imagecodecs
import numpy as np
import simplejpeg

from cvfit.core.compiled import Array
from cvfit.io.images.pixels import CUT_SHORT, from_inks

_SCAN, _END = b"\xff\xda", b"\xff\xd9"
_MARKER = re.compile(rb"\xff[^\0\xd0-\xd8\xff]")  # of a segment, or of the end
_LOSS = re.compile(r"premature end|bad \w+ code|instead of RST", re.IGNORECASE)  # libjpeg's words for lost pixels
_NOISE = b"\x55" * 64  # Any bits will do that libjpeg does not make up itself.
_FILLER = _NOISE + b"".join(bytes([0xFF, restart]) + _NOISE for restart in range(0xD0, 0xD8))
_COEFFICIENTS = 64


def decode(data: bytes, mode: str, progressive: bool) -> Array:
    """`mode` is Pillow's."""
    data = data if data.endswith(_END) else data + _END  # Only the marker may be missing.
    if progressive and not _has_every_scan(data):
        raise EOFError(CUT_SHORT)
    try:
        pixels = simplejpeg.decode_jpeg(data, "GRAY" if mode == "L" else mode, strict=True)
    except ValueError as error:
        if _LOSS.search(str(error)):
            raise
        pixels = _despite_flaws(data, mode)
    return from_inks(pixels, 255) if mode == "CMYK" else np.asarray(pixels)  # Adobe stores inks inverted.


def _segments(data: bytes) -> Iterator[tuple[bytes, int, bytes]]:
    """Each one's marker, place and content, up to the picture's end."""
    place = 0
    while (marker := _MARKER.search(data, place)) and marker[0] != _END:
        place = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        yield marker[0], marker.start(), data[marker.end() + 2 : place]
    yield _END, marker.start() if marker else len(data), b""


def _has_every_scan(data: bytes) -> bool:
    """A progressive picture that stops between two scans is blurred, and libjpeg does not even warn."""
    lacking: dict[tuple[int, int], int] = {}  # bits of each component's coefficients
    for scan in (content for marker, _, content in _segments(data) if marker == _SCAN):
        first, last, bits = scan[-3:]
        lacking |= {(component, k): bits & 0xF for component in scan[1:-3:2] for k in range(first, last + 1)}
    brightness = next(iter(lacking))[0]
    return not any(lacking.values()) and all((brightness, k) in lacking for k in range(_COEFFICIENTS))


def _despite_flaws(data: bytes, mode: str) -> Array:
    """Many cameras write a harmless flaw, which hides later warnings. A whole picture ignores what follows it."""
    *_, (_, end, _) = _segments(data)
    pixels, padded = (
        imagecodecs.jpeg8_decode(data[:end] + filler + _END, outcolorspace="CMYK" if mode == "CMYK" else None)
        for filler in (b"", _FILLER)
    )
    if not np.array_equal(pixels, padded):
        raise EOFError(CUT_SHORT)
    return np.asarray(pixels)
