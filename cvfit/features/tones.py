"""How pixel values stand for light: which one is white, and undoing a gamma encoding."""

import functools
from typing import Any

import numpy as np

from cvfit.core.compiled import Array

Gamma = float | str  # a power, or "srgb"
_WHITE = "white_level"  # in a dtype's metadata, which slices, copies and pickles keep


@functools.cache
def type_white(dtype: np.dtype[Any]) -> float:
    """White by convention: the largest value of an integer type, else 1."""
    return float(np.iinfo(dtype).max) if dtype.kind in "iu" else 1.0


def with_white(pixels: Array, white: float | None) -> Array:
    """Integer pixels that remember the white that their file states, if it is not the usual one and can be true."""
    if white is None or pixels.dtype.kind not in "iu" or not 0 < white < type_white(pixels.dtype):
        return pixels
    return pixels if pixels.max() > white else pixels.view(np.dtype(pixels.dtype, metadata={_WHITE: float(white)}))


def white_of(pixels: Array) -> float:
    """A stated white lapses once pixels have been scaled past it."""
    stated = pixels.dtype.metadata and pixels.dtype.metadata.get(_WHITE)
    return float(stated) if stated and pixels.max() <= stated else type_white(pixels.dtype)


def decoded(shares: Array, gamma: Gamma) -> Array:
    """Light, from values that are 1 at white."""
    size = np.abs(shares)
    if isinstance(gamma, str):  # IEC 61966-2-1
        return np.sign(shares) * np.where(size <= 0.04045, size / 12.92, ((size + 0.055) / 1.055) ** 2.4)
    return np.sign(shares) * size**gamma


def as_light(pixels: Array, gamma: Gamma) -> Array:
    """Pixels of 8 or 16 bits as float32 from 0 to 1."""
    levels = np.arange(type_white(pixels.dtype) + 1) / white_of(pixels)
    return np.asarray(decoded(levels, gamma).astype(np.float32)[pixels])
