"""The turns and shifts at which a part looks nearly the same, and telling them apart by the few edges that differ.

A ring with one flat fits its own outline almost as well at any turn, so the fit as a whole cannot choose.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, kernel, step
from cvfit.inspection.matching import STILL, Motion, Outline, apart, drawn_in, moved, offsets_of, settled
from cvfit.inspection.outlines import EdgeIndex, offset_to_edge

_ALIKE = 0.4  # of a perfect match. A fit may stick at such a pose, as with each pin's left side on its right.
_SIGMAS = 1.5  # by which one turn's witnesses must outnumber another's: three against none
_SHIFTS = 0.5 / 1.5 ** np.arange(8)  # of the radius. With a quarter of each to either side, they leave no gap.


class Lookalikes(NamedTuple):
    motions: Array  # (N, 3): each lays the outline nearly on itself. The first is none at all.
    gaps: Array  # (N, 2, samples): how far each then lies from the outline; and after the reverse motion
    detail: float  # px: outlines that lie no further apart are the same


def lookalikes_of(index: Any, turns: Iterable[Motion], rough: Outline, outline: Outline, detail: float) -> Lookalikes:
    """Among rough `turns` and some shifts. `index` is of the reference's own edges, about their centre."""
    found = [STILL]
    for start, reach in chain(((turn, 2 * rough.slack) for turn in turns), _shifts(rough)):
        fit, fields = drawn_in(index, tuple(rough), tuple(start), reach)
        if fit > _ALIKE:
            motion = Motion(*settled(index, tuple(outline), fields, True)[0])
            if all(apart(other, motion, rough.radius) > detail for other in found):
                found.append(motion)
    both_ways = [(tuple(motion), tuple(motion.undone())) for motion in found]
    gaps = [[offsets_of(index, outline.samples, way, 2 * outline.slack) for way in ways] for ways in both_ways]
    return Lookalikes(np.array(found), np.abs(gaps, dtype=np.float32), detail)


def _shifts(rough: Outline) -> Iterator[tuple[Motion, float]]:
    """Along the outline's main direction and across it, each with its reach: a comb fits itself one tooth on."""
    main = np.angle(np.sum((rough.samples["nx"] + 1j * rough.samples["ny"]) ** 4)) / 4
    for shift in (np.outer((1, 1j, -1, -1j), _SHIFTS).ravel() * rough.radius * np.exp(1j * main)).tolist():
        yield Motion(shift.real, shift.imag, 0.0), abs(shift) / 4 + rough.slack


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
