"""RANSAC's loop over plain points: sample two, score their line, refit the promising ones."""

import math
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, inline, kernel, smaller, step, u64
from cvfit.core.order import random_index
from cvfit.fitting.chance import BANDS, Band, Scales, bar, best_band
from cvfit.fitting.sampling import pair_axis, trials_needed
from cvfit.geometry import record as r
from cvfit.geometry.angles import AngleLimit, excess
from cvfit.geometry.moments import Axis, along, survey
from cvfit.geometry.refit import CUTOFF, Loss, refit

SAMPLE = 4096  # Lines are sought among this many random points, then refitted to all.


class Rules(NamedTuple):
    threshold: float  # 0: score by the evidence of the best band, in place of MSAC
    scales: Scales
    limit: AngleLimit
    method: int
    seed: int
    miss: float  # the accepted chance of stopping before the best line
    segments: bool  # Also try each sample as a segment, ignoring the points beyond its ends.


class Candidate(NamedTuple):
    band: Band
    axis: Axis
    low: float  # the part that was scored, along the axis
    high: float


@kernel
def sample_of(points: Array, seed: int) -> Array:
    """A copy of all the points, or of one from each of SAMPLE equal stretches of rows, shuffled."""
    count = min(len(points), SAMPLE)
    sample = np.empty((count, 2))
    for k in range(count):
        first, last = k * len(points) // count, (k + 1) * len(points) // count
        i = first + random_index(seed + 1, k, last - first)
        place = random_index(seed + 2, k, k + 1)
        sample[k, 0], sample[k, 1] = sample[place, 0], sample[place, 1]
        sample[place, 0], sample[place, 1] = points[i, 0], points[i, 1]
    return sample


@step
def _msac(points: Array, axis: Axis, threshold: float, method: int) -> Band:
    """Each point scores 1 on the line, falling as a parabola to 0 at the threshold."""
    scale = 1 / (threshold * (axis.dx if method == r.OLS else 1.0))
    if not abs(scale) < math.inf:
        return Band(0.0, threshold, 0)
    cost = size = 0.0
    nx, ny = -axis.dy * scale, axis.dx * scale
    if points.shape[1] == 2:
        for i in range(len(points)):
            z = (points[i, 0] - axis.x) * nx + (points[i, 1] - axis.y) * ny
            cost, size = cost + smaller(z * z, 1.0), size + (1.0 if z * z <= 1 else 0.0)
    return Band(len(points) - cost, threshold, int(size))


@inline
def _score(points: Array, axis: Axis, rules: Rules, length: float, counts: Array) -> Band:
    if rules.threshold > 0:
        return _msac(points, axis, rules.threshold, rules.method)
    finest, widest, cloud, flank, ring = rules.scales
    return best_band(points, axis, Scales(finest, min(widest, length / 5), cloud, flank, ring), counts)


@inline
def _hopeless(points: Array, axis: Axis, rules: Rules, rival: float) -> bool:
    """Whether the first few (shuffled) points, on which the rival would score 20, give under half that."""
    few = 20 * len(points) / max(rival, 1.0)
    return 2 * few < len(points) and _msac(points[: int(few)], axis, rules.threshold, rules.method).score < 10


@inline
def _rank(band: Band, rules: Rules, count: int) -> float:
    """Among many lines, thin evident ones go first: a thick band may only be several of them side by side."""
    if rules.segments and band.score > bar(count):
        return bar(count) + (band.score - bar(count)) * min(rules.scales.cloud / band.width / 5, 1.0) ** 2
    return band.score


@step
def _between(points: Array, axis: Axis, low: float, high: float, chosen: Array) -> int:
    count = 0
    for i in range(len(points)):
        x, y = points[i, 0], points[i, 1]
        chosen[u64(count), 0], chosen[u64(count), 1] = x, y
        count += (low <= along(axis, x, y)) & (along(axis, x, y) <= high)
    return count


@step
def _polish(points: Array, weights: Array, found: Candidate, rules: Rules, counts: Array) -> Candidate:
    """Refit and rescore while that helps. A line that turns out to lie outside the limit scores 0."""
    for attempt in range(5):
        corner = found.band.width * (1.0 if rules.threshold > 0 else 1.25)
        axis = refit(points, None, weights, found.axis, rules.method, Loss(CUTOFF, corner, math.inf), 2)
        if excess(rules.limit, axis) > 0:
            m = survey(points, weights, axis).moments
            if excess(rules.limit, axis) > 3 * math.sqrt(m.yy / (m.weight * m.xx)) + 1e-12:
                return Candidate(Band(0.0, corner, 0), axis, 0.0, 0.0)
        band = _score(points, axis, rules, found.high - found.low, counts)
        if band.score <= found.band.score * (1.02 if attempt else 1.0):
            break
        shift = along(axis, found.axis.x, found.axis.y)
        low, high = found.low, found.high
        if axis.dx * found.axis.dx + axis.dy * found.axis.dy < 0:
            low, high = -high, -low
        found = Candidate(band, axis, low + shift, high + shift)
    return found


@kernel
def search(points: Array, rules: Rules) -> Candidate:
    """The best line among the points. Stops once a better one would almost surely have been drawn."""
    count = len(points)
    weights, chosen, counts = np.zeros(count), np.empty((count, 2)), np.empty((2, BANDS), np.int64)
    best = Candidate(Band(0.0, 1.0, 0), Axis(0.0, 0.0, 1.0, 0.0), 0.0, 0.0)
    # The smallest share of the points that is worth waiting for, and that could be told from chance.
    faintest = max(min(6 / count, 0.5), 0.01 if rules.threshold > 0 else 0.05 if rules.segments else 0.03)
    trial, needed, best_raw = 0, trials_needed(faintest**2, rules.miss), 0.0
    warm_up = 8 if rules.threshold > 0 and count > 200 and rules.limit.reach > 2 else 0
    while trial < needed + warm_up:
        axis, length = pair_axis(points, rules.seed, trial)
        trial += 1
        if not length > 0 or excess(rules.limit, axis) > 0.05:
            continue
        if rules.threshold > 0 and _hopeless(points, axis, rules, best_raw):
            continue
        low, high, subset = -math.inf, math.inf, points
        if rules.segments and trial % 2:
            low, high = -0.1 * length, 1.1 * length
            subset = chosen[: _between(points, axis, low, high, chosen)]
        band = _score(subset, axis, rules, high - low, counts)
        if trial <= warm_up:  # These only set a standard, which spares refitting a run of poor lines.
            best_raw = max(best_raw, 0.7 * band.score)
        elif _rank(band, rules, count) > 1.02 * best_raw:
            found = _polish(subset, weights[: len(subset)], Candidate(band, axis, low, high), rules, counts)
            best_raw = _rank(band, rules, count) if found.band.score > 0 else best_raw
            if _rank(found.band, rules, count) > _rank(best.band, rules, count):
                best = found
                if rules.threshold > 0 or best.band.score > bar(count):
                    thick = rules.segments and best.band.width > rules.scales.cloud / 5  # It may hide thin ones.
                    share = min(best.band.size / count, 0.07 if thick else 1.0)
                    needed = trials_needed(max(share, faintest) ** 2, rules.miss)
    return best
