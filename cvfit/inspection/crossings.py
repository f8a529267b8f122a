"""Where edges cross short lines in the picture at its full size. A search on a smaller one knows them less well."""

import functools
import math
from typing import Any

import cv2
import numpy as np

from cvfit.core.compiled import Array, kernel, step
from cvfit.core.solving import dot
from cvfit.features.halving import for_opencv
from cvfit.geometry.camera import Camera, in_image

# Lengths are in pixels of the smaller picture.
_BLUR, _LEAST_BLUR = 0.25, 0.8  # of the filter; and in full pixels, the least that leaves no trace of the grid
_LEEWAY, _PLACES = 1.0, 9  # to each side of where an edge is expected, and the places tried across that
_ALONG = np.linspace(-1.25, 1.25, 5)  # the lanes that are averaged: they reach to the next sample's


def crossings(pixels: Array, camera: Camera | None, places: Array, shrink: int) -> Array:
    """How far along its normal each place is from the steepest slope; infinite if that is out of reach.

    `places` are rows of x, y, nx and ny. They and the results are undistorted, and divided by `shrink`.
    """
    across, filters = _filters(shrink)
    spots = in_image(_spots(places, shrink * _ALONG, across, shrink), camera)
    return _steepest(_sampled(pixels, spots).reshape(len(places), len(_ALONG), len(across), -1), filters)


@functools.cache
def _filters(shrink: int) -> tuple[Array, Array]:
    """Where to sample across an edge, and for each place that is tried the weights that give its slope."""
    blur = max(_BLUR * shrink, _LEAST_BLUR)
    reach = math.ceil(_LEEWAY * shrink + 3 * blur)
    across = np.arange(-reach, reach + 1.0)
    away = across - np.linspace(-_LEEWAY, _LEEWAY, _PLACES)[:, None] * shrink
    bell = np.exp(-0.5 * (away / blur) ** 2)
    bell /= bell.sum(axis=1, keepdims=True)
    return across, bell * (away - (bell * away).sum(axis=1, keepdims=True))


@kernel
def _spots(places: Array, along: Array, across: Array, shrink: int) -> Array:
    spots = np.empty((len(places), len(along) * len(across), 2), np.float32)
    for i in range(len(places)):
        x, y, nx, ny = shrink * places[i, 0], shrink * places[i, 1], places[i, 2], places[i, 3]
        for a in range(len(along)):
            for b in range(len(across)):
                spots[i, a * len(across) + b, 0] = x + across[b] * nx - along[a] * ny
                spots[i, a * len(across) + b, 1] = y + across[b] * ny + along[a] * nx
    return spots


def _sampled(pixels: Array, spots: Array) -> Array:
    """From the part of the picture that they span, as OpenCV takes no side over 32,767."""
    flat: Any = np.asarray(spots, np.float32).reshape(-1, 2)
    left, top, width, height = cv2.boundingRect(flat)
    part = pixels[max(top, 0) : top + height + 1, max(left, 0) : left + width + 1]
    x, y = ((flat[:, k] - max(start, 0)).reshape(len(spots), -1) for k, start in enumerate((left, top)))
    return cv2.remap(for_opencv(part), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).astype(float)


@kernel
def _steepest(values: Array, filters: Array) -> Array:
    """From `(places, lanes, across, channels)`. A slope's square is summed over the channels, so any hue serves."""
    found, profile, squares = np.empty(len(values)), np.empty(values.shape[2]), np.empty(_PLACES)
    for i in range(len(values)):
        squares[:] = 0
        for channel in range(values.shape[3]):
            for b in range(len(profile)):
                profile[b] = 0.0
                for lane in range(values.shape[1]):
                    profile[b] += values[i, lane, b, channel]
            for k in range(_PLACES):
                squares[k] += dot(filters[k], profile) ** 2
        found[i] = _peak(squares)
    return found


@step
def _peak(squares: Array) -> float:
    """Of the Gaussian through the highest and its two neighbours."""
    top = 0
    for k in range(_PLACES):
        top = k if squares[k] > squares[top] else top
    if not 0 < top < _PLACES - 1:
        return math.inf
    before, after = math.log(squares[top] / squares[top - 1]), math.log(squares[top] / squares[top + 1])
    place = top + (before - after) / (before + after) / 2
    return _LEEWAY * (2 * place / (_PLACES - 1) - 1) if math.isfinite(place) else math.inf
