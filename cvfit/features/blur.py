"""Blurring and shrinking a plane. OpenCV's filters for floats take three to six times as long."""

import functools
import math

import numpy as np

from cvfit.core.compiled import Array, f32, inline, kernel, step, u64

# All the coarser layers then cost an eighth of the first. Halving costs a third, and found no more in photos.
SHRINK = 3
_KNOWN = 0.6  # of a blurred pixel's weight must be unmasked. That fills a dead pixel, and does not widen a mask.
Taps = tuple[float, ...]  # from the middle outward. As a tuple, their number is known to the compiler.


@functools.lru_cache(maxsize=32)
def gaussian_taps(sigma: float) -> Taps:
    """3, 8, 32 or more of them, padded with zeros, as each number is compiled anew."""
    taps = np.exp(-0.5 * (np.arange(max(int(2.9 * sigma), 2) + 1) / sigma) ** 2)
    taps = np.pad(taps, (0, 0 if len(taps) == 3 else 4 ** math.ceil(math.log(len(taps) / 2, 4)) * 2 - len(taps)))
    return tuple((taps / (2 * taps.sum() - 1)).astype(np.float32))


@inline
def _down(values: Array, y: int, taps: Taps, out: Array) -> None:
    for x in range(values.shape[1]):
        total = taps[0] * f32(values[u64(y), x])
        for k in range(1, len(taps)):
            total += taps[k] * (f32(values[u64(max(y - k, 0)), x]) + f32(values[u64(min(y + k, len(values) - 1)), x]))
        out[x] = total


@inline
def _across(padded: Array, taps: Taps, out: Array) -> None:
    radius = len(taps) - 1
    for k in range(radius):
        padded[k], padded[radius + len(out) + k] = padded[radius], padded[radius + len(out) - 1]
    for x in range(len(out)):
        total = taps[0] * padded[u64(x + radius)]
        for k in range(1, len(taps)):
            total += taps[k] * (padded[u64(x + radius - k)] + padded[u64(x + radius + k)])
        out[x] = total


@step
def _blur_rows(values: Array, first: int, taps: Taps, padded: Array, out: Array) -> None:
    for y in range(len(out)):
        _down(values, first + y, taps, padded[len(taps) - 1 :])
        _across(padded, taps, out[y])


@kernel
def blur(values: Array, first: int, taps: Taps, out: Array) -> None:
    """Fill `out` with the blurred rows from `first` on. Beyond the border lie copies of it."""
    _blur_rows(values, first, taps, np.empty(values.shape[1] + 2 * len(taps), np.float32), out)


def blur_masked(values: Array, first: int, taps: Taps, out: Array) -> None:
    """The mean of the pixels nearby that are not NaN, so that a mask's outline is no edge."""
    known, weight = ~np.isnan(values), np.empty_like(out)
    blur(known.view(np.uint8), first, taps, weight)
    blur(np.where(known, values, np.float32(0)), first, taps, out)
    weight[weight < _KNOWN] = np.nan
    out /= weight


@kernel
def shrunk_rows(finer: Array, top: int, bottom: int) -> Array:
    """These rows of the next scale: the means of blocks of pixels."""
    out, sums = np.empty((bottom - top, finer.shape[1] // SHRINK), np.float32), np.empty(finer.shape[1], np.float32)
    for y in range(top, bottom):
        a, b, c, row = finer[SHRINK * y], finer[SHRINK * y + 1], finer[SHRINK * y + 2], out[y - top]
        for x in range(len(sums)):
            sums[x] = a[x] + b[x] + c[x]
        for x in range(len(row)):
            row[x] = (sums[SHRINK * x] + sums[SHRINK * x + 1] + sums[SHRINK * x + 2]) * f32(1 / SHRINK**2)
    return out


@kernel
def mixed(rows: Array, weights: tuple[float, ...]) -> Array:
    """One plane from rows of three channels by turns."""
    out, (a, b, c) = np.empty((len(rows), rows.shape[1] // 3), np.float32), weights
    for y in range(len(out)):
        row, plane = rows[y], out[y]
        for x in range(len(plane)):
            plane[x] = f32(a) * f32(row[3 * x]) + f32(c) * f32(row[3 * x + 2]) + f32(b) * f32(row[3 * x + 1])
    return out
