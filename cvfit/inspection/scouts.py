"""Rough poses, from a part's edges at a scale where they are plain.

A grille, fins or print would draw the outline a period astray, so such a part is scouted in a blur that evens them out.
"""

import math
from collections.abc import Iterator
from typing import Any

from cvfit.core.compiled import Array
from cvfit.inspection.matching import Motion, Outline, drawn_in
from cvfit.inspection.outlines import SPACING, evenly_sampled, indexed, some_of
from cvfit.inspection.teaching import TOO_FEW, Centred
from cvfit.inspection.voting import CELLS_PER_RADIUS, TURNS, best_poses, direction_map, marks_of, voters_of

_SAMPLES = 64  # They fix a pose to well within the slack of the next stage.
_SMALLEST_CELL = 3.0  # px: a smaller one holds too few points for a direction
_SLACK = 0.5  # cells, within which an edge matches
_ASTRAY = 1.5  # cells by which a vote may be off: half a one each for its place, its turn and the outline's rounding
_CANDIDATES = 12
_HOPEFUL = 0.7  # of the best one's votes, or match. With a third of it hidden, the part may be that far behind.
# Each voting turn is also tried a third of a step to either side. Then a keyway is within the slack at one of them.
_NUDGES = (0.0, -math.tau / TURNS / 3, math.tau / TURNS / 3)


class Scout:
    """From a part in a reference that was shrunk, and perhaps blurred. Its results move the reference's full pixels."""

    def __init__(self, part: Centred, shrink: int, smoothing: float | None = None) -> None:
        (self._own, self._origin, radius), self.shrink, self.smoothing = part, shrink, smoothing
        self._cell = max(radius / CELLS_PER_RADIUS, _SMALLEST_CELL)
        samples = some_of(evenly_sampled(indexed(self._own, self._cell), SPACING), _SAMPLES)
        if (voters := voters_of(self._own, self._cell)) is None or not len(samples):
            raise ValueError(TOO_FEW)
        self._voters, self._outline = tuple(voters), tuple(Outline(samples, radius, _SLACK * self._cell))

    def candidates(self, edges: Array) -> list[Motion]:
        """The likeliest motions onto a picture's edges at the same scale, best first. There may be none."""
        marks = marks_of(edges, self._cell) if len(edges) else edges
        if not len(marks):
            return []
        index = indexed(edges, self._cell)
        poses = best_poses(direction_map(marks, self._cell), self._voters, 0, TURNS, _CANDIDATES).tolist()
        starts = [(x, y, turn) for x, y, turn, votes in poses if votes >= _HOPEFUL * poses[0][-1]]
        fits = sorted((drawn_in(index, self._outline, start, _ASTRAY * self._cell) for start in starts), reverse=True)
        return [self._at_full_size(fields) for match, fields in fits if match >= _HOPEFUL * fits[0][0]]

    def turns_onto_itself(self) -> Iterator[Motion]:
        """At every turn, the motion that lays the reference best on itself."""
        index, chart = indexed(self._own, self._cell), direction_map(marks_of(self._own, self._cell), self._cell)
        for turn in range(TURNS):
            x, y, angle, _ = best_poses(chart, self._voters, turn, turn + 1, 1)[0].tolist()
            for nudge in _NUDGES:
                at_x, at_y, drawn = drawn_in(index, self._outline, (x, y, angle + nudge), _ASTRAY * self._cell)[1]
                yield self._at_full_size((at_x + self._origin[0], at_y + self._origin[1], drawn))

    def _at_full_size(self, fields: Any) -> Motion:
        x, y, turn = Motion(*fields).after(Motion(-self._origin[0], -self._origin[1], 0.0))
        return Motion(float(self.shrink * x), float(self.shrink * y), turn)
