"""A picture and its mask at a half, a quarter or less of their size."""

from typing import Any

import cv2
import numpy as np

from cvfit.core.compiled import Array
from cvfit.features.image import as_image, known_pixels

_OF_OPENCV = (np.uint8, np.uint16, np.float32, np.float64)


def for_opencv(pixels: Array) -> Array:
    """In a type that its resampling takes."""
    return pixels if pixels.dtype in _OF_OPENCV else pixels.astype(float)


def shrunk(image: Any, mask: Any, factor: int) -> tuple[Any, Any]:
    """The means of blocks whose side is `factor`, a power of two; and which blocks are wholly unmasked, or None."""
    if factor == 1:
        return image, mask
    pixels = as_image(image)
    if min(pixels.shape[:2]) < factor:
        return np.zeros((1, 1)), None
    known = known_pixels(image, mask, pixels.shape)
    small = _means(for_opencv(pixels), factor)
    return small, None if known is None else _means(known.astype(np.float32), factor) == 1


def _means(pixels: Array, factor: int) -> Array:
    """By halves, for which OpenCV has quick code."""
    for _ in range(factor.bit_length() - 1):
        height, width = len(pixels) // 2, pixels.shape[1] // 2
        pixels = cv2.resize(pixels[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    return pixels
