"""A rectangle or a polygon as a mask."""

from typing import Any

import numpy as np

from cvfit.core.compiled import Array
from cvfit.geometry.points import as_floats


def region_mask(region: Any, width: int, height: int) -> Array:
    """From (x, y, width, height), or from three corners or more, as pairs or one number after another."""
    numbers = as_floats(region, "region").ravel()
    is_rectangle = len(numbers) == 4 and numbers[2:].min() >= 1
    if not (np.isfinite(numbers).all() and (is_rectangle or (len(numbers) >= 6 and len(numbers) % 2 == 0))):
        raise ValueError(f"region must be (x, y, width, height), or three corners or more, not {region!r}")
    return (_rectangle if is_rectangle else _polygon)(tuple(map(round, numbers.tolist())), width, height)


def _rectangle(roi: tuple[int, ...], width: int, height: int) -> Array:
    x, y, w, h = roi
    if min(x, y) < 0 or x + w > width or y + h > height:
        raise ValueError(f"the region {x},{y},{w},{h} reaches outside the {width} x {height} image")
    region = np.zeros((height, width), bool)
    region[y : y + h, x : x + w] = True
    return region


def _polygon(roi: tuple[int, ...], width: int, height: int) -> Array:
    """With its outline. A corner may lie at the width or the height, as a rectangle's does."""
    import cv2

    corners = np.reshape(roi, (-1, 2))
    for x, y in corners:
        if not (0 <= x <= width and 0 <= y <= height):
            raise ValueError(f"the region's corner {x},{y} lies outside the {width} x {height} image")
    region: Any = np.zeros((height, width), np.uint8)
    return np.asarray(cv2.fillPoly(region, [corners.astype(np.int32)], (1,))).view(bool)
