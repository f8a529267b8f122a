"""From a picture to its table of crest points: thresholds, blur and mask, a strip at a time."""

import functools
import math
from typing import Any, NamedTuple

import cv2
import numpy as np

from cvfit.core.compiled import Array
from cvfit.core.errors import positive
from cvfit.features.gradient import BORDER, COLUMNS, Scale, X, Y, crest_points
from cvfit.features.image import Picture, normalised
from cvfit.features.noise import Levels
from cvfit.features.scratch import lengthened, scratch

MOST_SMOOTHING = 50.0
_STRIP = 160_000  # pixels: the blurred strip is still in the cache when the kernel reads it
# Not quite 1: on an exact diagonal, two tied pixels could each choose the axis on which the other wins.
_LEANS = {None: 1.06, 0: 1e6, 1: 1e-6}


class Settings(NamedTuple):
    smoothing: float | None  # the caller's; None to use `usual`, or more for a soft image
    min_contrast: float | None  # the caller's; None for `sigmas` times the noise
    usual: float
    sigmas: float
    for_lines: bool  # Take every other point, and count a crest only as far as it stands out.
    axis: int | None = None  # 0 or 1: only crests that a row, or a column, cuts through


class Crests(NamedTuple):
    table: Array  # in raster order and in scratch memory
    smoothing: float
    threshold: float  # This, the noise and the table's strengths are shares of the picture's range.
    noise: float


class Blur(NamedTuple):
    sigma: float
    taps: Array
    step_response: float  # the kernel's gradient at a sharp step of 1
    noise_gain: float  # the strength that white noise of 1 gives each of its components


@functools.lru_cache(maxsize=16)
def _blur(sigma: float) -> Blur:
    radius = max(int(2.9 * sigma), 1)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    taps /= taps.sum()
    response = taps[radius] + taps[radius + 1]
    gain = np.linalg.norm(taps) * np.linalg.norm(np.convolve(taps, (1, 0, -1))) / response
    return Blur(sigma, taps.astype(np.float32), float(response), float(gain))


def find_crests(picture: Picture, levels: Levels, settings: Settings) -> Crests:
    """The points where the picture's gradient peaks across an edge."""
    sigma, contrast = settings.usual, settings.min_contrast
    if settings.smoothing is not None:
        sigma = max(positive("smoothing", settings.smoothing, or_zero=True, at_most=MOST_SMOOTHING), 0.1)
    if contrast is not None:
        contrast = positive("min_contrast", contrast, or_zero=True)
    if not picture.span or min(picture.pixels.shape[:2]) <= 2 * BORDER:
        return Crests(np.empty((0, COLUMNS), np.float32), sigma, 1.0, 0.0)
    # A line vouches for its faint points, so more of them may stay.
    texture = min(2 * levels.texture, 0.04 if settings.for_lines else 0.06)
    while True:
        blur = _blur(sigma)
        noise = levels.noise * blur.noise_gain
        # Clear of the noise, of contours left by rounding and, in a busy picture, of its faintest texture.
        threshold = max(settings.sigmas * noise, 2.2 * levels.grain, texture, 1e-4)
        threshold = threshold if contrast is None else max(contrast / picture.span, 1e-6)
        table, own_blur = _scan(picture, blur, threshold, settings)
        if settings.smoothing is not None or own_blur < max(2 * sigma, 2.6):
            return Crests(table, sigma, threshold, noise)
        sigma = round(0.6 * own_blur, 1)  # On a broad crest noise makes many summits. This leaves one.


def _scan(picture: Picture, blur: Blur, threshold: float, settings: Settings) -> tuple[Array, float]:
    """The table, and the standard deviation in pixels of the strong crests' width."""
    height, width = picture.pixels.shape[:2]
    # Even shading has a strong gradient but no crest. An edge as soft as the blur keeps its full strength.
    sharpness = 1 / (1 - math.exp(-1 / max(blur.sigma, 0.8) ** 2)) if settings.for_lines else 1e12
    scale = Scale(threshold, 1 / blur.step_response, sharpness, 1.5 if blur.sigma < 1.2 else 6.0, _LEANS[settings.axis])
    wanted, focus = _wanted(width, settings.for_lines, settings.axis), np.zeros(2)
    rows = min(max(_STRIP // (width * picture.pixels.shape[2]), 8 * len(blur.taps)), height)
    room = rows * width  # for a strip in which every pixel is a point
    table, count = scratch("table", (room + room // 4, COLUMNS), np.float32), 0
    for top in range(0, height - 2 * BORDER, rows):
        if len(table) - count < room:
            table = lengthened(table[:count], int(min(1.1 * count * height / top, 4 * count)) + 2 * room)
        bottom = min(top + rows + 2 * BORDER, height)
        found = crest_points(*_blurred(picture, blur, top, bottom), top, bottom, scale, wanted, table[count:], focus)
        if picture.valid is not None:
            kept = _well_inside(table[count : count + found], picture.valid, top, bottom)
            table[count : count + len(kept)], found = kept, len(kept)
        count += found
    return table[:count], math.sqrt(-2 / math.log(min(focus[1] / focus[0], 0.97))) if count and focus[1] else 0.0


@functools.lru_cache(maxsize=8)
def _wanted(width: int, sparse: bool, axis: int | None) -> Array:
    """For even and odd rows, the slants of upright and of flat edges to take. Diagonals count as both.

    Sparse means upright edges on even rows only, and flat ones on even columns.
    """
    wanted = np.full((2, 2, width), 1.4, np.float32)
    if sparse:
        wanted[1, 0] = wanted[:, 1, 1::2] = 0
    if axis is not None:
        wanted[:, 1 - axis] = 0
    return wanted


def _blurred(picture: Picture, blur: Blur, top: int, bottom: int) -> tuple[Array, int]:
    """Blurred float32 planes on a range of 1, good from row `top` to `bottom`, and the row they start at."""
    margin = len(blur.taps) // 2 * (1 if picture.valid is None else 2)
    first = max(top - margin, 0)
    pixels, scale = picture.pixels[first : bottom + margin], np.float32(1 / picture.span if picture.span > 1e-30 else 1)
    if pixels.dtype != np.uint8 or picture.valid is not None or picture.low > 8 * picture.span:
        pixels, scale = normalised(picture, pixels), np.float32(1)
    channels: Any = [pixels[..., 0]]
    if pixels.shape[2] == 3:
        channels = cv2.split(np.ascontiguousarray(pixels), [*scratch("channels", (3, *pixels.shape[:2]), pixels.dtype)])
    planes = scratch("planes", (len(channels), *pixels.shape[:2]), np.float32)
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


def _well_inside(table: Array, valid: Array, top: int, bottom: int) -> Array:
    """The points that are more than two pixels from a masked area. Dead pixels were filled well enough."""
    band: Any = np.ascontiguousarray(valid[top:bottom]).view(np.uint8)
    band = (
        cv2.erode(cv2.morphologyEx(band, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)), np.ones((5, 5), np.uint8)) & band
    )
    x, y = np.rint(table[:, [X, Y]]).astype(np.intp).T
    return table[band[y - top, x] > 0]
