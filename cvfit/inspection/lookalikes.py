"""The turns and shifts at which a part looks nearly the same, and telling them apart by the few edges that differ.

A ring with one flat fits its own outline almost as well at any turn, so the fit as a whole cannot choose.
"""

import math
from collections.abc import Iterator
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, kernel, step
from cvfit.inspection.matching import STILL, Motion, Outline, apart, drawn_in, moved, offsets_of, settled
from cvfit.inspection.outlines import EdgeIndex, offset_to_edge
from cvfit.inspection.voting import TURNS, Voters, best_poses

_ALIKE = 0.55  # of a perfect fit: with some of the part out of sight, such a pose may come first
_SIGMAS = 1.5  # by which one turn's witnesses must outnumber another's: three against none
_SHIFTS = 0.5 / 1.5 ** np.arange(8)  # of the radius. With a quarter of each to either side, they leave no gap.
# Each voting turn is also tried a third of a step to either side. Then a keyway is within the slack at one of them.
_NUDGES = (0.0, -math.tau / TURNS / 3, math.tau / TURNS / 3)


class Lookalikes(NamedTuple):
    motions: Array  # (N, 3): each lays the outline nearly on itself. The first is none at all.
    gaps: Array  # (N, 2, samples): how far each then lies from the outline; and after the reverse motion
    detail: float  # px: outlines that lie no further apart are the same


def lookalikes_of(
    index: Any, chart: Any, voters: Voters, rough: Outline, outline: Outline, detail: float
) -> Lookalikes:
    """`index` and `chart` are of the reference's own edges, about their centre."""
    found = [STILL]
    for motion in chain(_turned(index, chart, voters, rough), _slid(index, rough)):
        if all(apart(other, motion, rough.radius) > detail for other in found):
            found.append(motion)
    both_ways = [(tuple(motion), tuple(motion.undone())) for motion in found]
    gaps = [[offsets_of(index, outline.samples, way, 2 * outline.slack) for way in ways] for ways in both_ways]
    return Lookalikes(np.array(found), np.abs(gaps, dtype=np.float32), detail)


def _turned(index: Any, chart: Any, voters: Voters, rough: Outline) -> Iterator[Motion]:
    for turn, nudge in product(range(TURNS), _NUDGES):
        x, y, angle, _ = best_poses(chart, tuple(voters), turn, turn + 1, 1)[0]
        fit, fields = drawn_in(index, tuple(rough), (x, y, angle + nudge), chart[-1])
        if fit > _ALIKE:
            yield Motion(*settled(index, tuple(rough), fields, True)[0])


def _slid(index: Any, rough: Outline) -> Iterator[Motion]:
    """Along the outline's main direction, and across it: a rod fits itself anywhere, and a comb one tooth on."""
    main = np.sqrt(np.sum((rough.samples["nx"] + 1j * rough.samples["ny"]) ** 2))
    for shift in np.outer((1, 1j, -1, -1j), _SHIFTS).ravel() * rough.radius * np.exp(1j * np.angle(main)):
        fit, fields = drawn_in(index, tuple(rough), (shift.real, shift.imag, 0.0), abs(shift) / 4 + rough.slack)
        if fit > _ALIKE:
            yield Motion(*settled(index, tuple(rough), fields, True)[0])


class Contest(NamedTuple):
    """For each lookalike of a motion, the samples that an edge bears out for it alone, and for the motion alone."""

    theirs: Array
    own: Array

    def strongest(self) -> int:
        """The lookalike with the greatest lead; 0, the motion itself, if none has any."""
        return int((self.theirs - self.own).argmax())

    def ties(self) -> Array:
        """Which are not behind by more than chance."""
        return np.flatnonzero(self.own - self.theirs <= _SIGMAS * np.sqrt(self.theirs + self.own))


def contest(index: Any, outline: Outline, lookalikes: Lookalikes, motion: Motion) -> Contest:
    counts = _witnesses(index, tuple(outline), tuple(lookalikes), tuple(motion))
    return Contest(counts[0], counts[1])


@kernel
def _witnesses(edges: Any, shape: Any, fields: Any, way: Any) -> Array:
    index, outline, alike, motion = EdgeIndex(*edges), Outline(*shape), Lookalikes(*fields), Motion(*way)
    counts, cosine, sine = np.zeros((2, len(alike.motions))), math.cos(motion.turn), math.sin(motion.turn)
    for k in range(1, len(alike.motions)):
        x, y, turn = alike.motions[k, 0], alike.motions[k, 1], alike.motions[k, 2]
        rival = Motion(motion.x + cosine * x - sine * y, motion.y + sine * x + cosine * y, motion.turn + turn)
        counts[0, k] = _borne_out(index, outline, rival, alike.gaps[k, 0], alike.detail)
        counts[1, k] = _borne_out(index, outline, motion, alike.gaps[k, 1], alike.detail)
    return counts


@step
def _borne_out(index: EdgeIndex, outline: Outline, motion: Motion, gaps: Array, detail: float) -> int:
    """The samples that lie apart from the other motion's outline, and nearer to an edge than that outline does."""
    count, cosine, sine = 0, math.cos(motion.turn), math.sin(motion.turn)
    for i in range(len(gaps)):
        if gaps[i] > detail:
            x, y, nx, ny = moved(outline.samples[i], motion, cosine, sine)
            count += abs(offset_to_edge(index, x, y, nx, ny, outline.slack)) < gaps[i] / 2
    return count
