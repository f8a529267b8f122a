"""Keeping a page's print on it as it turns."""

import math
from typing import Any

import cv2
import numpy as np

from cvfit.core.compiled import Array
from cvfit.shapes.skew import working_grey

_STROKE = 7  # px of the shrunk page: print is narrower, and a sheet's edge or a shadow is no stroke
_DARK = 0.25  # of the page's range: so much ink differs from what is about it
_DUST = 0.002  # of the ink, on each side: so little may be specks
_MARGIN = 0.01  # of the page, which the ink keeps from its sides if there is room


def shift_for_ink(image: Array, skew: float) -> tuple[Array, float]:
    """The (x, y) to move a page that was levelled about its middle, and the share of its ink that is still cut off.

    The move is the least that keeps the ink on the page. It is none if no move would.
    """
    grey, size = working_grey(image)[0], np.array(image.shape[1::-1], float)
    known, shades = ~np.isnan(grey), (255 * np.nan_to_num(grey)).astype(np.uint8)
    is_ink = (cv2.absdiff(shades, cv2.medianBlur(shades, _STROKE)) > 255 * _DARK) & known
    ink: Any = cv2.findNonZero(is_ink.view(np.uint8))
    if ink is None:
        return np.zeros(2), 0.0
    cosine, sine = math.cos(math.radians(skew)), math.sin(math.radians(skew))
    places = ((ink.reshape(-1, 2) + 0.5) / grey.shape[::-1] - 0.5) * size @ [[cosine, -sine], [sine, cosine]]
    low, high = np.quantile(places, [_DUST, 1 - _DUST], axis=0)
    half = np.minimum(np.maximum((0.5 - _MARGIN) * size, (high - low) / 2), size / 2)
    shift = np.where(high - low <= size, np.maximum(-half - low, 0) - np.maximum(high - half, 0), 0)
    return shift, float((np.abs(places + shift) > size / 2).any(axis=1).mean())
