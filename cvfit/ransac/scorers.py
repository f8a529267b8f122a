"""The scorers for plain points: `Consensus` for a given threshold, and `Bands`, which needs none.

`Bands` counts residuals in bands that widen by half octaves, so no scale is assumed. It compares a band with
the fuller of its own two flanks, so neither is the shape of the clutter.
"""

import math
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, f64, inline, kernel, larger, rows_of, smaller, step, u32, with_steps
from cvfit.core.statistics import count_evidence, evidence_needed
from cvfit.fitting.search import NO_CANDIDATE, Candidate
from cvfit.geometry import record as r
from cvfit.geometry.angles import LEEWAY, AngleLimit, excess
from cvfit.geometry.lattice import grain_across
from cvfit.geometry.moments import Axis, across
from cvfit.geometry.refit import refit_within
from cvfit.ransac.segments import Segment, select

BANDS = 60
_WIDTHS = np.outer(2.0 ** np.arange(BANDS // 2), (1.0, 1.5)).ravel()  # 1, 1.5, 2, 3, 4, 6...
_WIDEST = 36  # the last band that may be a line. The rest are there to be its flanks.
_NEXT = 3  # bands farther out, a flank is about as wide as the whole band
_ONE = 1023 << 1  # the exponent and first mantissa bit of 1.0
PEAK = 2.0  # A line is this many times as dense as what is next to it. Less is only uneven clutter.
_STEADY = 25  # points tell a flank's density to a fifth
# Thinness counts only this far, in lengths of the points over widths of the band. Exactness is often made by
# rounding, so among very thin bands it is the fullest that wins.
_THIN_ENOUGH = 256.0
_FEW = 128  # points: enough to show most lines
_GLANCE = 20.0  # Where the best so far would get this merit, a line that gets under half of it is given up.


class Scales(NamedTuple):
    length: float  # of the points. Chance is taken to scatter them over a square of this side, at most.
    finest: float  # A band reaches at least this far from its line,
    widest: float  # and at most this far.


@inline
def evidence_for_a_line(count: int, false_alarms: float) -> float:
    """Any two of the points make a line, and any third a width for it, of which only so many differ."""
    return evidence_needed(count * (count - 1) / 2 * min(count - 2, _WIDEST), false_alarms)


@with_steps
class Consensus(NamedTuple):
    """MSAC: each point's merit is 1 on the line, and falls as a parabola to 0 at the threshold."""

    points: Array
    weights: Array
    threshold: float  # vertical for OLS
    method: int
    limit: AngleLimit

    def score(self, axis: Axis, rival: float) -> Candidate:
        points, width = self.points, self.threshold * (abs(axis.dx) if self.method == r.OLS else 1.0)
        few = int(min(_GLANCE / max(rival, 1.0), 1.0) * len(points))
        if not width > grain_across(axis, 0.0) or excess(self.limit, axis) > LEEWAY:
            return NO_CANDIDATE
        if 2 * few < len(points) and _consensus(points[:few], axis, width)[0] < _GLANCE / 2:
            return NO_CANDIDATE
        merit, size = _consensus(points, axis, width)
        return Candidate(merit, size / len(points), axis, width)

    def refit(self, found: Candidate) -> Axis:
        return refit_within(self.points, self.weights, found.axis, found.width)


@step
def _consensus(points: Array, axis: Axis, width: float) -> tuple[float, float]:
    merit = size = 0.0
    for i in range(rows_of(points)):
        z = across(axis, points[i, 0], points[i, 1]) / width
        merit, size = merit + larger(1 - z * z, 0.0), size + (1.0 if z * z <= 1 else 0.0)
    return merit, size


@with_steps
class Bands(NamedTuple):
    """The merit of a line's best band that chance does not explain: its spare points, times how thin it is."""

    points: Array
    weights: Array
    scales: Scales
    needed: float  # evidence
    places: Array
    counts: Array

    def score(self, axis: Axis, rival: float) -> Candidate:
        (length, finest, widest), counts, best = self.scales, self.counts, NO_CANDIDATE
        unit, before = widest / _WIDTHS[_WIDEST], 2
        _tally(self, axis, unit)
        for band in range(_WIDEST + 1):
            size, width = counts[band, 0] + counts[band, 1], _WIDTHS[band] * unit
            if size <= before or width < finest:
                continue
            beside = max(counts[band + _NEXT, 0] - counts[band, 0], counts[band + _NEXT, 1] - counts[band, 1])
            spare = size - PEAK * beside * 2 * _WIDTHS[band] / (_WIDTHS[band + _NEXT] - _WIDTHS[band])
            merit, before = spare * math.log(min(length / (2 * width), _THIN_ENOUGH)) if spare > 0 else 0.0, size
            if merit > max(rival, best.merit, 0) and _evidence(counts, band, length / 2 / unit) > self.needed:
                best = Candidate(merit, size / len(self.points), axis, width)
        return best

    def refit(self, found: Candidate) -> Axis:
        return refit_within(self.points, self.weights, found.axis, found.width)


@kernel
def make_bands(points: Array, scales: Scales, needed: float) -> Bands:
    places, counts = np.empty(len(points), np.int32), np.empty((BANDS, 2), np.int64)
    return Bands(points, np.empty(len(points)), scales, needed, places, counts)


@kernel
def has_a_band(points: Array, segment: Segment, scales: Scales, needed: float) -> bool:
    """Between the segment's ends. The first few of the shuffled points are often enough to show one."""
    for some in (points[:_FEW], points):
        beside = select(some, segment.axis, segment.low, segment.high, math.inf, True)
        if make_bands(beside, scales, needed).score(segment.axis, 0.0).merit > 0:
            return True
        if len(some) == len(points):
            break
    return False


@step
def _tally(bands: Bands, axis: Axis, unit: float) -> None:
    """counts[b, side] becomes the number of points on that side within band b. The last holds them all."""
    points, places, counts = bands.points, bands.places, bands.counts
    for i in range(rows_of(points)):
        z = across(axis, points[i, 0], points[i, 1]) / unit
        size = smaller(larger(abs(z), 0.75), _WIDTHS[-2])
        places[i] = 2 * ((f64(size).view(np.int64) >> 51) - _ONE + 1) + (z < 0)  # a logarithm, read off the bits
    for band in range(BANDS):
        counts[band, 0] = counts[band, 1] = 0
    for i in range(len(points)):
        counts[min(u32(places[i]) >> u32(1), u32(BANDS - 1)), u32(places[i]) & u32(1)] += 1
    for band in range(1, BANDS):
        counts[band, 0] += counts[band - 1, 0]
        counts[band, 1] += counts[band - 1, 1]


@step
def _evidence(counts: Array, band: int, limit: float) -> float:
    """Against the flanks next to the band, or against those that reach out until their density is well known.

    The first see a valley between close lines. The second are surer where clutter is sparse.
    """
    size, near, far = counts[band, 0] + counts[band, 1], math.inf, math.inf
    for side in range(2):
        outer = band + _NEXT
        near = min(near, _against(counts, band, side, outer))
        enough = counts[band, side] + max(size, _STEADY)
        while outer < BANDS - 2 and counts[outer + 1, side] <= enough and _WIDTHS[outer] < limit:
            outer += 1
        far = min(far, _against(counts, band, side, outer))
    return max(near, far)


@step
def _against(counts: Array, band: int, side: int, outer: int) -> float:
    hits = counts[band, 0] + counts[band, 1] - 2.0  # Any two points lie on some line, so they are no evidence.
    chance = 2 * _WIDTHS[band] / (_WIDTHS[band] + _WIDTHS[outer])
    return count_evidence(hits, f64(counts[outer, side] - counts[band, side]), chance)
