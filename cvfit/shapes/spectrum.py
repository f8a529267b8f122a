"""The rough directions of a picture's rows and edges. Whatever lines up puts its power on one ray of the spectrum."""

import math

import cv2
import numpy as np

from cvfit.core.compiled import Array, kernel
from cvfit.core.order import median
from cvfit.core.statistics import robust_scale

_RAYS = 900  # in half a turn. A row as long as the picture makes a peak about one ray wide.
_RINGS, _FINEST = 96, 0.35  # up to so many cycles a pixel. Beyond, the pixel grid shows.
_BESIDE = 40  # rays to each side, whose median is what a direction would have without lining up
_MOST, _SAME = 5, 7  # directions; rays to each side of one, which the strips try too
_WIDEST = 20  # rays to each side of a short or soft edge, that are only its shoulders
_LEAST_SCATTER = 0.04  # of a ray's evidence: nearly that of noise, for a picture that has none
_PLAIN = 6.0  # standard deviations: well over the 3.2 that the greatest of so many Gaussian rays would have


def rough_directions(grey: Array, quantum: float) -> list[float]:
    """The few in which things line up most plainly, in degrees from 0 to 180 and to about a fifth of one."""
    slopes = _slopes(grey, *map(cv2.getOptimalDFTSize, grey.shape))
    power = _along_rays(cv2.dft(slopes, slopes))
    # Each ring counts alike, so that the size of the print does not matter, but none for what rounding could make.
    usual = np.exp(np.log(power + np.finfo(np.float32).tiny).mean(axis=0)) + np.float32(grey.size * quantum**2)
    evidence = np.log1p(power / usual).mean(axis=1)  # The logarithm keeps a halftone's few strong peaks down.
    return [180 * ray / _RAYS for ray in _peaks(evidence)]


@kernel
def _peaks(evidence: Array) -> Array:
    """The rays that stand out of those about them, plainest first."""
    heights, spare, found = np.empty(_RAYS), np.empty(2 * _BESIDE), np.empty(_MOST, np.int64)
    for ray in range(_RAYS):
        for k in range(len(spare)):
            spare[k] = evidence[(ray + k - _BESIDE) % _RAYS]
        heights[ray] = evidence[ray] - median(spare)
    needed = _PLAIN * max(robust_scale(np.abs(heights), 0), _LEAST_SCATTER)
    for count in range(_MOST):
        found[count] = heights.argmax()
        if not heights[found[count]] > needed:
            return found[:count]
        for way in (-1, 1):
            for k in range(1, _WIDEST):
                ray = (found[count] + way * k) % _RAYS
                if k > _SAME and not heights[ray] > needed:
                    break
                heights[ray] = 0
        heights[found[count]] = 0
    return found


@kernel
def _slopes(grey: Array, height: int, width: int) -> Array:
    """The gradient as complex numbers, and 0 where it is masked. Unlike the picture, it has no step at the border."""
    slopes = np.zeros((height, width, 2), np.float32)
    for y in range(len(grey) - 1):
        row, below, out = grey[y], grey[y + 1], slopes[y]
        for x in range(len(row) - 1):
            falling, rising = below[x + 1] - row[x], row[x + 1] - below[x]
            is_known = abs(falling + rising) < math.inf
            out[x, 0], out[x, 1] = (falling + rising if is_known else 0), (falling - rising if is_known else 0)
    return slopes


@kernel
def _along_rays(spectrum: Array) -> Array:
    """Its power on the ray that stands square to each direction, at each ring."""
    power, (height, width, _) = np.zeros((_RAYS, _RINGS), np.float32), spectrum.shape
    for ray in range(_RAYS):
        across, down = -math.sin(math.pi * ray / _RAYS) * width, math.cos(math.pi * ray / _RAYS) * height
        for ring in range(_RINGS):
            cycles = _FINEST * (ring + 1) / _RINGS
            value = spectrum[round(cycles * down), round(cycles * across)]
            power[ray, ring] = value[0] * value[0] + value[1] * value[1]
    return power
