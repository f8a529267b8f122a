"""The one sampling loop. It starts a robust fit here, and `ransac/` gives it its other samplers and scorers."""

import math
from typing import NamedTuple, Protocol

from cvfit.core.compiled import Array, inline, step, with_steps
from cvfit.core.order import random_index
from cvfit.geometry.moments import Axis


class Candidate(NamedTuple):
    merit: float  # The greatest wins.
    share: float  # of the points, that support it
    axis: Axis
    width: float  # Its support lies this far to each side.


_PROGRESS = 1.02  # times the best merit so far: a line is refitted for as long as it gains this much
NO_AXIS = Axis(0.0, 0.0, math.nan, math.nan)
NO_CANDIDATE = Candidate(-math.inf, 0.0, NO_AXIS, 0.0)


class Effort(NamedTuple):
    faintest: float  # the least share of the points that is worth waiting for
    miss: float  # the accepted chance of stopping before the best line is drawn
    seed: int


class Sampler(Protocol):
    def draw(self, seed: int, trial: int, share: float) -> Axis:
        """A line to try, or NO_AXIS. Only lines with at least this share of the points matter."""

    def success(self, share: float) -> float:
        """The chance that one draw finds a line with this share of the points."""


class Scorer(Protocol):
    def score(self, axis: Axis, rival: float) -> Candidate:
        """May give up on a line whose merit is no more than `rival`."""

    def refit(self, found: Candidate) -> Axis:
        """The line through the points that support it."""


@step
def search(sampler: Sampler, scorer: Scorer, effort: Effort) -> Candidate:
    """The best line among the points. Stops once a better one would almost surely have been drawn."""
    best, trial, share = NO_CANDIDATE, 0, effort.faintest
    needed = _trials(sampler.success(share), effort.miss)
    while trial < needed:
        axis = sampler.draw(effort.seed, trial, share)
        while not math.isnan(axis.dx):
            found = scorer.score(axis, best.merit)
            if not found.merit > best.merit:
                break
            axis = scorer.refit(found) if found.merit > _PROGRESS * best.merit else NO_AXIS
            best, share = found, max(found.share, effort.faintest)
            needed = _trials(sampler.success(share), effort.miss)
        trial += 1
    return best


@inline
def _trials(success: float, miss: float) -> float:
    return math.log(miss) / math.log1p(-success)


@with_steps
class Pairs(NamedTuple):
    """Draws the line through two random points."""

    points: Array

    def draw(self, seed: int, trial: int, share: float) -> Axis:
        points = self.points
        i, j = random_index(seed, 2 * trial, len(points)), random_index(seed, 2 * trial + 1, len(points) - 1)
        j += j >= i
        dx, dy = points[j, 0] - points[i, 0], points[j, 1] - points[i, 1]
        norm = math.sqrt(dx * dx + dy * dy)
        return Axis(points[i, 0], points[i, 1], dx / norm, dy / norm)

    def success(self, share: float) -> float:
        return share * share / 2  # Noise spoils about half the pairs, whose points lie close together.
