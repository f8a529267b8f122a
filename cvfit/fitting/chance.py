"""Is a band of points more than chance would give?

Residuals are counted in bands that widen by half octaves, so no scale is assumed. A band is
compared with its own flanks, so neither is the shape of the clutter. The evidence is minus the
logarithm of a binomial tail probability (Chernoff's bound on it).
"""

import math
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, f64, inline, kernel, larger, smaller, step, u64
from cvfit.core.order import kth_smallest
from cvfit.geometry.moments import Axis, across
from cvfit.geometry.solve import EPSILON

BANDS = 54
_RANGE = 2.0**-18  # Bands start at this share of the widest, which leaves room for its flanks.
_WIDTHS = np.outer(2.0 ** np.arange(BANDS // 2), (1.0, 1.5)).ravel()  # 1, 1.5, 2, 3, 4, 6...
_ONE = 1023 << 1  # the exponent and first mantissa bit of 1.0


class Scales(NamedTuple):
    finest: float  # No band is narrower: the points are not known more closely.
    widest: float  # No band is wider.
    cloud: float  # A band this wide is a cloud, not a line, unless it is alone.
    flank: float  # Flanks end here.
    ring: float  # A peak: the next band of equal area holds at most this share of its count.


class Band(NamedTuple):
    score: float
    width: float  # each side of the axis
    size: int


@inline
def bar(count: int) -> float:
    """The evidence that the best of all lines through two of `count` random points rarely has."""
    return math.log(count * (count - 1) / 2) + min(0.4 * count, 3.5)


@step
def _tally(points: Array, axis: Axis, finest: float, counts: Array) -> None:
    """counts[side, b] becomes the number of points on that side within band b."""
    for b in range(BANDS):
        counts[0, b] = counts[1, b] = 0
    scale = 1 / finest
    for i in range(len(points)):
        z = across(axis, points[i, 0], points[i, 1]) * scale
        size = smaller(larger(abs(z), 0.9), _WIDTHS[-2])
        band = (f64(size).view(np.int64) >> 51) - _ONE + 1  # a logarithm, read off the bits
        counts[f64(z).view(np.uint64) >> u64(63), u64(band)] += 1
    for b in range(1, BANDS):
        counts[0, b] += counts[0, b - 1]
        counts[1, b] += counts[1, b - 1]


@inline
def _flank(counts: Array, side: int, band: int, wanted: int, limit: float) -> tuple[int, float]:
    """The count and width of the nearest strip beside the band that holds enough points."""
    outer = band + 2
    while outer < BANDS - 2 and counts[side, outer] - counts[side, band] < wanted and _WIDTHS[outer] < limit:
        outer += 1
    return counts[side, outer] - counts[side, band], _WIDTHS[outer] - _WIDTHS[band]


@inline
def surprise(hits: float, misses: float, chance: float) -> float:
    """Minus the log probability of at least `hits`, when each try hits with this `chance`."""
    tries = hits + misses
    if hits <= chance * tries:
        return 0.0
    rest = misses * math.log(misses / (tries * (1 - chance))) if misses > 0 else 0.0
    return hits * math.log(hits / (tries * chance)) + rest


@step
def best_band(points: Array, axis: Axis, scales: Scales, counts: Array) -> Band:
    """The band around the axis that stands out most from the denser of its flanks."""
    finest = max(scales.finest, _RANGE * scales.widest)
    _tally(points, axis, finest, counts)
    best, before, limit = Band(0.0, finest, 0), 2, scales.flank / finest
    for b in range(BANDS - 4):
        if _WIDTHS[b] * finest > scales.widest:
            break
        size = counts[0, b] + counts[1, b]
        grew, before = size > before, max(size, before)
        beside = max(counts[0, b + 2] - counts[0, b], counts[1, b + 2] - counts[1, b])
        # The thicker a band, the cleaner its surroundings must be: any cloud has a thick middle.
        if not grew or 2 * beside > scales.ring * size * (1 - 0.7 * _WIDTHS[b] * finest / scales.cloud):
            continue
        count, width = _flank(counts, 0, b, max(size, 25), limit)
        other_count, other_width = _flank(counts, 1, b, max(size, 25), limit)
        if other_count * width > count * other_width:
            count, width = other_count, other_width
        # Any two points lie on some line, so they are no evidence.
        score = surprise(size - 2.0, count + 0.0, 2 * _WIDTHS[b] / (2 * _WIDTHS[b] + width))
        if score > best.score:
            best = Band(score, _WIDTHS[b] * finest, size)
    return best


@kernel
def judge(points: Array, axis: Axis, scales: Scales) -> Band:
    return best_band(points, axis, scales, np.empty((2, BANDS), np.int64))


@step
def lattice_step(points: Array, extent: float) -> float:
    """The step that all coordinates are rounded to (1 for whole pixels), or 0: Euclid's algorithm."""
    common = 0.0
    for i in range(2, 2 * len(points)):
        rest = abs(points[i // 2, i % 2] - points[0, i % 2])
        while rest > 1e-8 * extent:
            common, rest = rest, abs(common - rest * np.rint(common / rest))
        if 0 < common < 1e-5 * extent:
            return 0.0
    return common


@kernel
def _measure(points: Array) -> tuple[float, float, float]:
    """The points' extent, which a far minority does not inflate; their rounding error; their lattice."""
    count = len(points)
    values, centre = np.empty(count), np.empty(2)
    for column in range(2):
        for i in range(count):
            values[i] = points[i, column]
        centre[column] = kth_smallest(values, count // 2)
    farthest = 0.0
    for i in range(count):
        values[i] = (points[i, 0] - centre[0]) ** 2 + (points[i, 1] - centre[1]) ** 2
        farthest = max(farthest, values[i])
    # Three quarters of an evenly filled segment lie within 1 / 2.7 of its length from its middle.
    bulk = kth_smallest(values, (3 * count - 1) // 4)
    extent = 2.7 * math.sqrt(bulk if bulk > 0 else farthest)
    return extent, 16 * EPSILON * (abs(centre[0]) + abs(centre[1]) + extent), lattice_step(points, extent)


def natural_scales(sample: Array) -> tuple[Scales, float]:
    """The scales at which to look for lines among these points, and their float rounding error."""
    extent, grain, lattice = _measure(sample[:: len(sample) // 256 + 1].copy())
    # Rounded points line up exactly along the lattice's own rows, which proves nothing.
    return Scales(max(grain, 0.71 * lattice), extent / 8, extent / 8, extent / 2, 0.5), grain
