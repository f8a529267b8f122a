"""What every decoder does with its pixels: the size limit, orientation and transparency."""

import numpy as np

from cvfit.core.compiled import Array
from cvfit.features.image import without_alpha


class Unreadable(Exception):
    """Why a file is refused. Any other exception from a decoder means that it is damaged."""


def check_size(width: int, height: int, limit: float) -> None:
    if width * height > limit:
        raise Unreadable(f"{width} x {height} pixels is over the limit of {limit / 1e6:g} MP (max_pixels raises it)")


def finished(pixels: Array, orientation: int) -> Array:
    """Decoded `(H, W)` or `(H, W, channels)` pixels, upright by their EXIF `orientation` and opaque."""
    if pixels.ndim == 3:
        pixels = without_alpha(pixels)
        pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    pixels = pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
    return np.require(pixels, pixels.dtype.newbyteorder("="), ["C", "W"])
