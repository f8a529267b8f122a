"""A part's edges at one scale, and the search for them: vote, fit, tell lookalikes apart, and test against chance."""

import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array
from cvfit.core.errors import NoLineError
from cvfit.core.statistics import count_evidence, evidence_needed
from cvfit.inspection.lookalikes import contest, lookalikes_of
from cvfit.inspection.matching import STILL, Motion, Outline, apart, drawn_in, levers_at, match_of, offsets_of, settled
from cvfit.inspection.outlines import evenly_sampled, indexed
from cvfit.inspection.voting import CELLS_PER_RADIUS, TURNS, best_poses, direction_map, marks_of, voters_of

_FAINT = 0.2  # of the reference's main contrast: fainter edges are the belt's grain, or the part's finish
# Lengths, as (px, share of the part's radius), whichever is more.
_SLACK = (2.0, 0.02)  # by which parts of one kind may differ
_DETAIL = (1.0, 0.005)  # by which a part must differ from itself, turned, to be other than symmetric
_SPACING = (2.5, 0.005)  # of the outline's samples
_CELL = (3.0, 1 / CELLS_PER_RADIUS)  # of the voting
_FEWEST, _ROUGH, _MOST = 12, 100, 3000  # samples: of any part; that rank the candidates; that are kept
_CANDIDATES, _HOPEFUL = 12, 0.75  # at most, and the share of the best one's votes that they need
_ASTRAY = 1.5  # cells by which a candidate may be off
_MOST_MOVES = 3  # from one lookalike to a better one
_LEVER, _HOLDS = 0.1, 2  # A motion is fixed if so many samples move across their edge by this share of it.
_STRETCH, _FALSE_PARTS = 3, 1e-3  # samples that match or miss together; parts that chance may show in one picture
_ASIDE = ((3, 2), (-2, 3))  # slacks by which the outline is moved, to see how well it matches by chance
_BULK = 0.98  # of the edges lie within the radius. A speck far off on the belt does not.
_AMPLE = 10  # samples: so many still decide when some are lost to noise or clutter
_KEPT = 0.8  # of the edges' length. Halving a picture costs a pixel or two at each corner.
_TOO_FEW = "the reference shows too few clear edges to find the part by"


class Sighting(NamedTuple):
    motion: Motion
    offsets: Array  # from each sample to its edge; infinite if it has none
    may_turn: bool  # Otherwise any turn fits, and it has none.
    match: float


class Clues(NamedTuple):
    """What a pattern has to go by."""

    length: float  # of its edges, in full pixels
    symmetries: float  # other poses that fit as well
    fewest: float  # samples that rule out any pose besides


class Pattern:
    """From the `EDGE` records of a reference that was shrunk. Motions are about their `origin`."""

    def __init__(self, edges: Array, shrink: int) -> None:
        edges = _main_edges(edges)
        self.shrink = shrink
        self.origin, radius = _centre(edges)
        slack, detail, spacing, self._cell = (max(px, part * radius) for px, part in (_SLACK, _DETAIL, _SPACING, _CELL))
        self._closely = max(_SLACK[0] / shrink, _SLACK[1] * radius)  # the slack at full size
        index = indexed(edges, 2 * slack)
        samples, voters = _some(evenly_sampled(index, spacing), _MOST), voters_of(edges, self._cell)
        if voters is None or len(samples) < _FEWEST:
            raise ValueError(_TOO_FEW)
        self.outline, self._voters = Outline(samples, radius, slack), voters
        self._rough = self.outline._replace(samples=_some(samples, _ROUGH))
        levers = levers_at(index, tuple(self.outline), tuple(STILL))
        if _holds(levers[..., :2]) < _HOLDS:
            raise ValueError("the reference's edges all run one way, so they fix no position: include an end or a hole")
        chart = direction_map(marks_of(edges, self._cell), self._cell)
        self._lookalikes = lookalikes_of(index, chart, voters, self._rough, self.outline, detail)
        self._clues = self._own_clues(index, len(edges) * shrink, _holds(levers))

    def _own_clues(self, index: Any, length: int, holds: int) -> Clues:
        standing, motions = contest(index, self.outline, self._lookalikes, STILL), self._lookalikes.motions
        is_other = np.array(
            [apart(STILL, Motion(*way), self.outline.radius) > 2 * self.outline.slack for way in motions]
        )
        is_tied = np.isin(np.arange(len(motions)), standing.ties())
        if holds < _HOLDS:  # It is round.
            return Clues(length, math.inf, math.inf)
        fewest = standing.own[is_other & ~is_tied].min(initial=holds)
        return Clues(length, int(np.count_nonzero(is_other & is_tied)), fewest)

    def stands_for(self, finest: "Pattern") -> bool:
        """Whether it has most edges of the same part at full size, and enough of those that decide its pose."""
        own, all = self._clues, finest._clues
        is_decided = own.symmetries == all.symmetries and own.fewest >= min(_AMPLE, _KEPT * all.fewest)
        return is_decided and own.length > _KEPT * all.length

    def find(self, edges: Array, area: float, min_match: float) -> Sighting:
        """The best motion onto the edges of a picture with this area."""
        marks = marks_of(edges, self._cell) if len(edges) else edges
        if not len(marks):
            raise NoLineError("the part was not found: the picture has no clear edges")
        index = indexed(edges, 2 * self.outline.slack)
        motion, offsets = self._among_lookalikes(index, self._best_candidate(index, marks))
        levers = levers_at(index, tuple(self.outline), tuple(motion))
        if not (
            may_turn := _holds(levers) >= _HOLDS
        ):  # What shows of it is round, so any turn fits; or it is straight.
            motion, offsets = self._settled(index, motion._replace(turn=0.0), may_turn=False)
        if not may_turn and _holds(levers[..., :2]) < _HOLDS:
            raise NoLineError("the part was not found: all the edges that match it run one way, and fix no position")
        if (match := match_of(offsets, self._closely)) < min_match:
            raise NoLineError(
                f"the part was not found: at best {match:.0%} of its edges match, and {min_match:.0%} must"
            )
        if not self._is_beyond_chance(index, motion, match, area):
            raise NoLineError("the part was not found: the clutter could match its edges as well by chance")
        return Sighting(motion, offsets, may_turn, match)

    def _best_candidate(self, index: Any, marks: Array) -> Motion:
        poses = best_poses(direction_map(marks, self._cell), tuple(self._voters), 0, TURNS, _CANDIDATES).tolist()
        starts = [(x, y, turn) for x, y, turn, votes in poses if votes >= _HOPEFUL * poses[0][-1]]
        return Motion(*max(drawn_in(index, tuple(self._rough), start, _ASTRAY * self._cell) for start in starts)[1])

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
        chance, tries = (hits + 1) / (len(aside) * len(rough) + 2), len(samples) / _STRETCH
        poses = area * math.tau * radius / (2 * slack) ** 3
        return count_evidence(match * tries, (1 - match) * tries, chance) > evidence_needed(poses, _FALSE_PARTS)


def _main_edges(edges: Array) -> Array:
    """Without the faint ones, and the shading that is too soft to fix a voting cell."""
    if len(edges) >= _FEWEST:
        strengths = np.sort(edges["strength"])
        energy = np.cumsum((strengths / strengths[-1]) ** 2)  # Its median is moved by no amount of faint grain.
        edges = edges[edges["strength"] >= _FAINT * strengths[np.searchsorted(energy, energy[-1] / 2)]]
        edges = edges[edges["blur"] <= max(_CELL[0], _CELL[1] * _centre(edges.copy())[1])]
    if len(edges) < _FEWEST:
        raise ValueError(_TOO_FEW)
    return edges


def _centre(edges: Array) -> tuple[Array, float]:
    """Move the edges so that their mean is at 0. Returns where it was, and their radius."""
    origin = np.array([edges["x"].mean(), edges["y"].mean()])
    edges["x"] -= origin[0]
    edges["y"] -= origin[1]
    return origin, float(np.quantile(np.hypot(edges["x"], edges["y"]), _BULK))


def _some(samples: Array, most: int) -> Array:
    """Evenly over their directions, so that a short end keeps its share."""
    order, count = np.argsort(np.arctan2(samples["ny"], samples["nx"])), min(len(samples), most)
    return samples[np.sort(order[np.arange(count) * len(samples) // max(count, 1)])]


def _holds(levers: Array) -> int:
    """How many samples resist the freest motion. The picture must agree: by a corner, a sample's normal is askew."""
    freest = np.linalg.eigh(levers[0].T @ levers[0])[1][:, 0]
    return int(np.count_nonzero(np.minimum(*np.abs(levers @ freest)) > _LEVER))
