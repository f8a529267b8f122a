"""A part's edges at one scale, and the search for them: fit rough poses, tell lookalikes apart, and test for chance.

The constants that are not derived were set on the shapes of tests/shapes.py, on belts and on photos.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array
from cvfit.core.errors import NoLineError
from cvfit.core.statistics import count_evidence, evidence_needed
from cvfit.inspection.lookalikes import contest, lookalikes_of
from cvfit.inspection.matching import STILL, Motion, Outline, apart, drawn_in, levers_at, match_of, offsets_of, settled
from cvfit.inspection.outlines import ALIKE_SAMPLES, SPACING, evenly_sampled, indexed, some_of
from cvfit.inspection.scouts import Scout
from cvfit.inspection.teaching import TOO_FEW, Centred

# Lengths, as (px, share of the part's radius), whichever is more.
_SLACK = (2.0, 0.02)  # by which parts of one kind may differ
_DETAIL = (1.0, 0.005)  # by which a part must differ from itself, turned, to be other than symmetric
_SPACING = (SPACING, 0.005)  # of the outline's samples
_FEWEST, _ROUGH, _MOST = 12, 100, 3000  # samples: of any part; that rank the candidates; that are kept
_CANDIDATES, _ASTRAY = 4, 2.0  # rough poses that are tried, and the slacks by which one may be off
_MOST_MOVES = 6  # from one lookalike to a better one: a turn, and a few steps along each side of a grid
_LEVER, _HOLDS = 0.1, 2  # A motion is fixed if so many samples move across their edge by this share of it.
_FALSE_PARTS = 1e-3  # that chance may show in one picture
_ASIDE = ((3, 2), (-2, 3))  # slacks by which the outline is moved off its edges, to see what matches by chance
_AMPLE = 10  # samples: so many still decide when some are lost to noise or clutter
_KEPT = 0.8  # of the edges' length and contrast. Halving a picture costs a pixel or two at each corner.
_MISSING = "the part was not found: "


class Sighting(NamedTuple):
    motion: Motion
    offsets: Array  # from each sample to its edge; infinite if it has none
    may_turn: bool  # Otherwise any turn fits, and it has none.
    match: float


class Clues(NamedTuple):
    """What a pattern has to go by."""

    length: float  # of its edges, in full pixels
    contrast: float  # their median. Fine lines lose theirs in a smaller picture.
    symmetries: float  # other poses that fit as well
    fewest: float  # samples that rule out any pose besides


class Pattern:
    """From the edges of a part in a reference that was shrunk. Its motions are of those, about their `origin`."""

    def __init__(self, part: Centred, shrink: int, scout: Scout) -> None:
        (edges, self.origin, radius), self.shrink, self.scout = part, shrink, scout
        slack, detail, spacing = (max(px, share * radius) for px, share in (_SLACK, _DETAIL, _SPACING))
        self._closely = max(_SLACK[0] / shrink, _SLACK[1] * radius)  # the slack at full size
        index = indexed(edges, 2 * slack)
        self.outline = Outline(some_of(evenly_sampled(index, spacing), _MOST), radius, slack)
        self._rough = self.outline._replace(samples=some_of(self.outline.samples, _ROUGH))
        if len(self.outline.samples) < _FEWEST:
            raise ValueError(TOO_FEW)
        levers = levers_at(index, tuple(self.outline), tuple(STILL))
        if _holds(levers[..., :2]) < _HOLDS:
            raise ValueError("the reference's edges all run one way, so they fix no position: include an end or a hole")
        back = Motion(-float(self.origin[0]), -float(self.origin[1]), 0.0)
        turns = (back.after(self._of_own(motion)) for motion in scout.turns_onto_itself())
        self._lookalikes = lookalikes_of(index, turns, self._rough, self.outline, detail)
        self._clues = self._own_clues(index, edges, _holds(levers))

    def _of_own(self, motion: Motion) -> Motion:
        """From a motion of the reference's full pixels."""
        shrunk = Motion(motion.x / self.shrink, motion.y / self.shrink, motion.turn)
        return shrunk.after(Motion(float(self.origin[0]), float(self.origin[1]), 0.0))

    def _own_clues(self, index: Any, edges: Array, holds: int) -> Clues:
        length, contrast = len(edges) * self.shrink, float(np.median(edges["strength"]))
        if holds < _HOLDS:  # It is round.
            return Clues(length, contrast, math.inf, math.inf)
        standing, (_, radius, slack) = contest(index, self.outline, self._lookalikes, STILL), self.outline
        is_other = np.array([apart(STILL, Motion(*way), radius) > 2 * slack for way in self._lookalikes.motions])
        is_tied = np.isin(np.arange(len(is_other)), standing.ties())
        return Clues(
            length, contrast, int(np.sum(is_other & is_tied)), standing.own[is_other & ~is_tied].min(initial=holds)
        )

    def stands_for(self, finest: "Pattern") -> bool:
        """Whether it has most edges of the same part at full size, and enough of those that decide its pose."""
        own, all = self._clues, finest._clues
        is_decided = own.symmetries == all.symmetries and own.fewest >= min(_AMPLE, _KEPT * all.fewest)
        return is_decided and own.length > _KEPT * all.length and own.contrast > _KEPT * all.contrast

    def find(self, edges: Array, candidates: list[Motion], area: float, min_match: float) -> Sighting:
        """The best motion onto the edges of a picture with this area, from a scout's candidates."""
        if not (len(edges) and candidates):
            raise NoLineError(_MISSING + "the picture has no clear edges")
        index = indexed(edges, 2 * self.outline.slack)
        motion, offsets = self._among_lookalikes(index, self._best_of(index, candidates))
        levers = levers_at(index, tuple(self.outline), tuple(motion))
        may_turn = _holds(levers) >= _HOLDS
        if not may_turn:  # What shows of it is round, so any turn fits; or else it is straight.
            motion, offsets = self._settled(index, motion._replace(turn=0.0), may_turn)
        match = match_of(offsets, self._closely)
        if not may_turn and _holds(levers[..., :2]) < _HOLDS:
            raise NoLineError(_MISSING + "all the edges that match it run one way, and fix no position")
        if match < min_match:
            raise NoLineError(_MISSING + f"at best {match:.0%} of its edges match, and {min_match:.0%} must")
        if not self._is_beyond_chance(index, motion, match, area):
            raise NoLineError(_MISSING + "the clutter could match its edges as well by chance")
        return Sighting(motion, offsets, may_turn, match)

    def _best_of(self, index: Any, candidates: list[Motion]) -> Motion:
        distinct, reach = list[Motion](), _ASTRAY * self.outline.slack
        for motion in map(self._of_own, candidates):
            if len(distinct) < _CANDIDATES and all(apart(motion, m, self.outline.radius) > reach / 2 for m in distinct):
                distinct.append(motion)
        return Motion(*max(drawn_in(index, tuple(self._rough), tuple(start), reach) for start in distinct)[1])

    def _settled(self, index: Any, start: Motion, may_turn: bool = True) -> tuple[Motion, Array]:
        fields, offsets = settled(index, tuple(self.outline), tuple(start), may_turn)
        return Motion(*fields), offsets

    def _among_lookalikes(self, index: Any, start: Motion) -> tuple[Motion, Array]:
        """Of a motion and its lookalikes, the one that the edges bear out; of equals, the least turned."""
        (motion, offsets), others = self._settled(index, start), self._lookalikes.motions
        standing = contest(index, self.outline, self._lookalikes, motion)
        for _ in range(_MOST_MOVES):
            if not (better := standing.strongest()):
                break
            motion, offsets = self._settled(index, motion.after(Motion(*others[better].tolist())))
            standing = contest(index, self.outline, self._lookalikes, motion)
        ties = standing.ties()
        least = ties[np.cos(motion.turn + others[ties, 2]).argmax()]
        return self._settled(index, motion.after(Motion(*others[least].tolist()))) if least else (motion, offsets)

    def _is_beyond_chance(self, index: Any, motion: Motion, match: float, area: float) -> bool:
        (samples, radius, slack), rough = self.outline, self._rough.samples
        aside = [tuple(motion.after(Motion(x * slack, y * slack, 0.0))) for x, y in _ASIDE]
        hits = sum(match_of(offsets_of(index, rough, moved, slack), self._closely) for moved in aside) * len(rough)
        chance, tries = (hits + 1) / (len(aside) * len(rough) + 2), len(samples) / ALIKE_SAMPLES
        poses = area * math.tau * radius / (2 * slack) ** 3
        return count_evidence(match * tries, (1 - match) * tries, chance) > evidence_needed(poses, _FALSE_PARTS)


def _holds(levers: Array) -> int:
    """How many samples resist the freest motion. The picture must agree: by a corner, a sample's normal is askew."""
    freest = np.linalg.eigh(levers[0].T @ levers[0])[1][:, 0]
    return int(np.count_nonzero(np.minimum(*np.abs(levers @ freest)) > _LEVER))
