"""The sampler for plain points: one random point, and the direction in which the others line up from it.

A line with a share s of the points is then drawn once in about 1 / s trials, where pairs need 1 / s².
"""

import math
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, f64, rows_of, step, u32, u64, with_steps
from cvfit.core.order import random_index
from cvfit.fitting.search import NO_AXIS
from cvfit.geometry import record as r
from cvfit.geometry.angles import LEEWAY, AngleLimit
from cvfit.geometry.moments import Axis, survey
from cvfit.geometry.solve import best_axis
from cvfit.ransac.scorers import PEAK

_VOTES = 100  # for a line are plenty, so the larger its share, the fewer points are asked
_VOTERS_PER_SECTOR = 4  # With finer sectors, most counts would be 0 or 1.
FEWEST_SECTORS = 64
_COARSEST = 8  # sectors, once merged: a peak is two, and needs room for as many on each side
_SUCCESS = 0.7  # the share of a line's points from which it is seen; measured at 45 points among 500


@with_steps
class Fan(NamedTuple):
    points: Array
    limit: AngleLimit
    frame: Axis  # Directions are told apart after a stretch across this, which opens up a thin band.
    stretch: float
    weights: Array
    sectors: Array  # each point's, seen from the pivot
    votes: Array  # in each sector, and in a last one for the points that have no say

    def draw(self, seed: int, trial: int, share: float) -> Axis:
        voters, count = self.points[: int(_VOTES / share)], FEWEST_SECTORS
        while count * _VOTERS_PER_SECTOR < len(voters):
            count *= 2
        pivot = random_index(seed, trial, len(self.points))
        origin = Axis(self.points[pivot, 0], self.points[pivot, 1], 1.0, 0.0)
        _vote(self, voters, origin, count)
        first, width = _highest_peak(self.votes[:count])
        for i in range(len(voters)):
            self.weights[i] = f64((self.sectors[i] < count) & ((self.sectors[i] - first) & (count - 1) < width))
        if pivot < len(voters):
            self.weights[pivot] = 1.0
        seen = survey(voters, self.weights, origin)
        worthwhile = seen.used > max(share * len(voters) / PEAK**2, 1)
        return best_axis(seen.moments, origin, r.TLS) if worthwhile else NO_AXIS

    def success(self, share: float) -> float:
        return _SUCCESS * share


@step
def _vote(fan: Fan, voters: Array, origin: Axis, count: int) -> None:
    frame, limit, sectors, votes = fan.frame, fan.limit, fan.sectors, fan.votes
    least_cosine = max(math.cos(min(limit.reach + LEEWAY, math.pi)), 0.0)
    for i in range(rows_of(voters)):
        x, y = voters[i, 0] - origin.x, voters[i, 1] - origin.y
        u, v = x * frame.dx + y * frame.dy, (y * frame.dx - x * frame.dy) * fan.stretch
        turn = (v if u >= 0 else -v) / (abs(u) + abs(v))  # From -1 to 1, like the angle but far quicker.
        allowed = (x * limit.dx + y * limit.dy) ** 2 >= least_cosine**2 * (x * x + y * y)
        sectors[i] = np.int32((turn + 1) * (count / 2)) & (count - 1) if allowed & (turn >= -1) else count
    for k in range(count + 1):
        votes[k] = 0
    for i in range(len(voters)):
        votes[u32(sectors[i])] += 1


@step
def _highest_peak(votes: Array) -> tuple[int, int]:
    """The first sector and the width of the best range, which is scored like a band. Spoils `votes`."""
    best, first, width, count, merged = -math.inf, 0, 0, len(votes), 1
    while count >= _COARSEST:
        ring, thinness = count - 1, math.log(2 * count / _COARSEST)
        for k in range(count):
            here = votes[u64(k)] + votes[u64((k + 1) & ring)]
            if here * thinness > best:
                before = votes[u64((k - 2) & ring)] + votes[u64((k - 1) & ring)]
                after = votes[u64((k + 2) & ring)] + votes[u64((k + 3) & ring)]
                merit = (here - PEAK * max(before, after)) * thinness
                best, first, width = (merit, k * merged, 2 * merged) if merit > best else (best, first, width)
        count, merged = count // 2, 2 * merged
        for k in range(count):
            votes[k] = votes[2 * k] + votes[2 * k + 1]
    return first, width
