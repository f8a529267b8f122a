"""An image's noise and typical contrast, from some hundreds of small patches."""

import functools
import math
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, inline, kernel
from cvfit.core.order import kth_smallest
from cvfit.features.image import Picture, normalised

PATCH = 4
_PATCHES = 26  # along each side


class Levels(NamedTuple):
    """All as shares of the image's range."""

    noise: float  # the standard deviation of white noise that would disturb the gradient as much
    texture: float  # the step that the busiest quarter of the image exceeds
    grain: float  # the step between neighbouring values, where they are rounded


def image_levels(picture: Picture) -> Levels:
    pixels, valid = picture.pixels, picture.valid
    if not picture.span or min(pixels.shape[:2]) < PATCH:
        return Levels(0.0, 0.0, 0.0)
    rows, columns = _patch_lines(pixels.shape[0]), _patch_lines(pixels.shape[1])
    sample = normalised(picture, pixels[rows].take(columns, axis=1))
    if valid is not None:
        sample[~valid[rows][:, columns]] = np.nan
    return Levels(*_levels(np.ascontiguousarray(sample)))


@functools.lru_cache(maxsize=64)
def _patch_lines(size: int) -> Array:
    """Rows or columns of the patches: uneven, to miss no pattern, and symmetric, so a flip changes nothing."""
    count = min(_PATCHES, size // 2) // 2
    places = (np.arange(count) + np.arange(1, count + 1) ** 2 * 0.618034 % 1) / count
    half = (places * (size - PATCH + 1) / 2).astype(np.intp)
    return (np.concatenate([half, size - PATCH - half[::-1]])[:, None] + np.arange(PATCH)).ravel()


@inline
def _quadrant(sample: Array, y: int, x: int, channel: int) -> tuple[float, float, float, float]:
    """Of 2x2 pixels: their sum, their twist, and their least and greatest difference that is not 0."""
    a, b = sample[y, x, channel], sample[y, x + 1, channel]
    c, d = sample[y + 1, x, channel], sample[y + 1, x + 1, channel]
    p, q, r, s = abs(a - b), abs(c - d), abs(a - c), abs(b - d)
    least = min(min(p + (p == 0), q + (q == 0)), min(r + (r == 0), s + (s == 0)))
    return (a + d) + (b + c), (a + d) - (b + c), least, max(max(p, q), max(r, s))


@kernel
def _levels(sample: Array) -> tuple[float, float, float]:
    most = sample.size // PATCH**2
    slopes, twists = np.empty(most), np.empty(most)
    count = flat = busy = 0
    grain = 1.0
    for y in range(0, sample.shape[0], PATCH):
        for x in range(0, sample.shape[1], PATCH):
            for channel in range(sample.shape[2]):
                a, b = _quadrant(sample, y, x, channel), _quadrant(sample, y, x + 2, channel)
                c, d = _quadrant(sample, y + 2, x, channel), _quadrant(sample, y + 2, x + 2, channel)
                if math.isnan(a[0] + b[0] + c[0] + d[0]):
                    continue
                # Scaled so that white noise of 1 gives each component a standard deviation of 1.
                slopes[count] = math.sqrt(((a[0] - d[0]) ** 2 + (b[0] - c[0]) ** 2) / 8)
                twists[count] = math.sqrt((a[1] ** 2 + b[1] ** 2 + c[1] ** 2 + d[1] ** 2) / 16)
                grain = min(grain, min(min(a[2], b[2]), min(c[2], d[2])))
                flat += a[3] + b[3] + c[3] + d[3] + slopes[count] == 0
                busy += min(min(a[3], b[3]), min(c[3], d[3])) > 0
                count += 1
    if count == 0:
        return 0.0, 0.0, 0.0
    # Blank patches beside noisy ones are padding or glare. Beside clean edges they are the truth.
    skipped = flat if busy > max(0.7 * (count - flat), 0.05 * count) else 0
    low, high = skipped + (count - skipped) // 4, skipped + 3 * (count - skipped) // 4
    texture, noise = kth_smallest(slopes[:count], high), kth_smallest(slopes[: high + 1], low) / 0.7585
    # Slopes see even noise that a camera has smoothed, and then follow Rayleigh's law. If they do not,
    # they may be those of dense stripes, which have little twist.
    top = kth_smallest(slopes[high:count], (count - high) * 9 // 10)
    if not (1.4 * noise < texture < 1.95 * noise and 2.25 * noise < top < 3.3 * noise):
        noise = min(noise, 4 * kth_smallest(twists[:count], low) / 0.69)
    # In a mostly blank drawing, a large least step is an edge and not rounding.
    return noise, texture / 2, min(grain, 1 / 12 if 2 * flat < count else 1 / 64)
