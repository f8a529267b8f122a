"""From a picture to its table of crest points: thresholds, blur and mask, a strip at a time."""

import functools
from typing import Any, NamedTuple

import cv2
import numpy as np

from cvfit.compiled import Array
from cvfit.errors import positive
from cvfit.features.gradient import BORDER, COLUMNS, X, Y, crest_points
from cvfit.features.image import Picture, normalised
from cvfit.features.noise import Levels

MOST_SMOOTHING = 50.0
_STRIP = 1 << 17  # pixels: the blurred strip is still in the cache when the kernel reads it
TEXTURE = 1.0


class Blur(NamedTuple):
    sigma: float
    taps: Array
    step_response: float  # the kernel's gradient at a sharp step of 1
    noise_gain: float  # the strength that white noise of 1 gives each of its components


@functools.lru_cache(maxsize=16)
def _blur(sigma: float) -> Blur:
    radius = max(round(3 * sigma), 1)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    taps /= taps.sum()
    response = taps[radius] + taps[radius + 1]
    gain = np.linalg.norm(taps) * np.linalg.norm(np.convolve(taps, (1, 0, -1))) / response
    return Blur(sigma, taps.astype(np.float32), float(response), float(gain))


def blur_of(smoothing: Any) -> Blur:
    return _blur(max(positive("smoothing", smoothing, or_zero=True, at_most=MOST_SMOOTHING), 0.1))


def least_strength(picture: Picture, levels: Levels, blur: Blur, min_contrast: Any, sigmas: float) -> float:
    """The weakest edge to keep, as a share of the range: clear of noise, rounding and faint texture."""
    if min_contrast is not None:
        return max(positive("min_contrast", min_contrast, or_zero=True) / picture.span, 1e-6)
    return max(sigmas * levels.noise * blur.noise_gain, 1.6 * levels.grain, min(TEXTURE * levels.texture, 0.04), 1e-4)


def find_crests(picture: Picture, blur: Blur, threshold: float) -> Array:
    """The crest points in raster order, with strengths as shares of the picture's range."""
    height, width = picture.pixels.shape[:2]
    tables = [np.empty((0, COLUMNS), np.float32)]
    if min(height, width) <= 2 * BORDER:
        return tables[0]
    rows = min(max(_STRIP // width, 8 * len(blur.taps)), height)
    scratch = np.empty((rows * width, COLUMNS), np.float32)
    for top in range(0, height - 2 * BORDER, rows):
        bottom = min(top + rows + 2 * BORDER, height)
        planes, first = _blurred(picture, blur, top, bottom)
        table = scratch[: crest_points(planes, first, top, bottom, threshold, 1 / blur.step_response, scratch)]
        tables.append(table.copy() if picture.valid is None else _well_inside(table, picture.valid))
    return np.concatenate(tables)


def _blurred(picture: Picture, blur: Blur, top: int, bottom: int) -> tuple[Array, int]:
    """Blurred float32 planes on a range of 1, good from row `top` to `bottom`, and the row they start at."""
    margin = len(blur.taps) // 2 * (1 if picture.valid is None else 2)
    first = max(top - margin, 0)
    pixels, scale = picture.pixels[first : bottom + margin], np.float32(1 / picture.span if picture.span > 1e-30 else 1)
    if pixels.dtype != np.uint8 or picture.valid is not None or picture.low > 8 * picture.span:
        pixels, scale = normalised(picture, pixels), np.float32(1)
    channels = [pixels[..., 0]] if pixels.shape[2] == 1 else cv2.split(np.ascontiguousarray(pixels))
    planes = np.empty((len(channels), *pixels.shape[:2]), np.float32)
    for channel, plane in zip(channels, planes, strict=True):
        if picture.valid is not None:
            channel = _filled(channel, picture.valid[first : bottom + margin], blur.taps)
        _filter(channel, blur.taps * scale, blur.taps, plane)
    return planes, first


def _filter(plane: Array, across: Array, down: Array, out: Array | None = None) -> Array:
    return cv2.sepFilter2D(np.ascontiguousarray(plane), cv2.CV_32F, across, down, out, borderType=cv2.BORDER_REPLICATE)


def _filled(plane: Array, valid: Array, taps: Array) -> Array:
    """Masked pixels take the mean of the valid ones nearby, so that the mask's outline is no edge."""
    if valid.all():
        return plane
    known = np.where(valid, plane, np.float32(0))
    nearby = _filter(known, taps, taps) / np.maximum(_filter(valid.astype(np.float32), taps, taps), 1e-20)
    return np.where(valid, known, nearby)


def _well_inside(table: Array, valid: Array) -> Array:
    """The points that keep the same distance from the mask's outline as from the image's border."""
    if not len(table):
        return table
    x, y = np.rint(table[:, [X, Y]]).astype(np.intp).T
    top = max(y[0] - BORDER, 0)
    band = np.ascontiguousarray(valid[top : y[-1] + BORDER + 1]).view(np.uint8)
    return table[cv2.erode(band, np.ones((2 * BORDER + 1,) * 2, np.uint8))[y - top, x] > 0]
