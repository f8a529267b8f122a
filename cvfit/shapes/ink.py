"""Keeping a page's print on it as it turns."""

import math
from typing import Any

import cv2
import numpy as np

from cvfit.core.compiled import Array
from cvfit.shapes.skew import working_grey

_STROKE = 7  # px of the shrunk page: print is narrower, and a sheet's edge or a shadow is no stroke
_DARK = 0.25  # of the page's range: so much ink differs from what is about it
_DUST = 6  # pixels of ink: fewer than a digit has
_MARGIN, _STEPS = 0.005, 100  # of the page, which the ink keeps from its sides; moves that are tried each way


def shift_for_ink(image: Array, skew: float) -> tuple[Array, float]:
    """The (x, y) to move a page that was levelled about its middle, and the share of its ink that is still cut off.

    The move is the least that keeps the most ink on the page.
    """
    grey, size = working_grey(image)[0], np.array(image.shape[1::-1], float)
    known, shades = ~np.isnan(grey), (255 * np.nan_to_num(grey)).astype(np.uint8)
    is_ink = (cv2.absdiff(shades, cv2.medianBlur(shades, _STROKE)) > 255 * _DARK) & known
    ink: Any = cv2.findNonZero(is_ink.view(np.uint8))
    if ink is None:
        return np.zeros(2), 0.0
    cosine, sine = math.cos(math.radians(skew)), math.sin(math.radians(skew))
    places = ((ink.reshape(-1, 2) + 0.5) / grey.shape[::-1] - 0.5) * size @ [[cosine, -sine], [sine, cosine]]
    shift = np.array([_least_loss(np.sort(places[:, axis]), size[axis]) for axis in range(2)])
    return shift, float((np.abs(places + shift) > size / 2).any(axis=1).mean())


def _least_loss(places: Array, size: float) -> float:
    """Along one axis, from sorted places about its middle."""
    shifts, half = np.linspace(-size / 4, size / 4, 2 * _STEPS + 1), (0.5 - _MARGIN) * size
    lost = np.searchsorted(places, -half - shifts) + len(places) - np.searchsorted(places, half - shifts)
    if lost[_STEPS] < 2 * lost.min() + _DUST:  # A photo fills its page, and loses its corners wherever it goes.
        return 0.0
    best = shifts[lost == lost.min()]
    return float(best[np.abs(best).argmin()])
