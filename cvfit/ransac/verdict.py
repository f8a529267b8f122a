"""What counts as a line: a thin band that is fuller than chance makes one, and is not the fringe of another."""

import math

from cvfit.core.compiled import Array
from cvfit.core.statistics import evidence_needed
from cvfit.geometry import record as r
from cvfit.geometry.angles import excess
from cvfit.geometry.lattice import lattice_of, step_across
from cvfit.geometry.moments import across, along
from cvfit.ransac.rules import Rules
from cvfit.ransac.scorers import BANDS, Scales, evidence_for_a_line, has_a_band
from cvfit.ransac.segments import Segment, points_of

# The count of tests is generous, so noise gives a line far more rarely than this: docs/fitting.md has the rates.
_FALSE_ALARMS = 0.5
_FALSE_PEAKS = 0.02  # in the second test of a later line, whose place is then given
_THIN = 3.0  # A line spreads this many times as far along as across, like a correlation of 0.87.
SURELY_THIN = 12.0  # A thicker strip that is evenly filled is only the shape of the clutter.
_WIDEST = 1 / 6  # of its length: a band that reaches this far holds the bulk of the thickest line
_LONGEST = 7.0  # spreads: twice the length of evenly spread points. More is the doing of a far few.
_FEWEST = 5  # points, unless they are most of a handful
_SIGMAS = 3.0  # by which noise may turn a line out of its angle limit
# The share of the points in its band that a later line must have to itself. Points that share a coordinate need
# more, as they may be only the strays of a group of readings that an earlier line has.
_OWN, _OWN_IF_TIED = 0.3, 0.7
_OVERLAP = 0.7  # of a length: most of it
_GROUP = 1 / 8  # of a line's spread: a group of its readings has less


class Judge:
    def __init__(self, points: Array, rules: Rules) -> None:
        self.points, self.rules, self.lattice = points, rules, lattice_of(points)
        self.needed = evidence_for_a_line(len(points), _FALSE_ALARMS)

    def is_thin(self, segment: Segment) -> bool:
        if self.rules.method == r.OLS and 2 * segment.spread * abs(segment.axis.dx) < _THIN * segment.sigma:
            return False  # Its x is mostly noise: a vertical line.
        return segment.spread > (SURELY_THIN if segment.even else _THIN) * segment.sigma

    def is_line(self, segment: Segment, free: Array) -> bool:
        """`free` are the points that no earlier turn took."""
        is_most = 2 * segment.size > len(self.points)
        if not (self.is_thin(segment) and (is_most or segment.size >= _FEWEST)):
            return False
        angle_error = segment.sigma / (segment.spread * math.sqrt(segment.size))
        if excess(self.rules.limit, segment.axis) > _SIGMAS * angle_error:
            return False
        return (segment.exact and is_most) or self._stands_out(segment, free, self.needed)

    def is_new(self, segment: Segment, earlier: list[Segment]) -> bool:
        """Taking a line leaves its tails, and clutter between empty strips. Among all the points, neither is a peak."""
        in_band = len(points_of(segment, self.points))
        return (
            segment.size >= (_OWN_IF_TIED if segment.tied else _OWN) * in_band
            and not any(_surrounds(segment, line) for line in earlier)
            and self._stands_out(segment, self.points, min(evidence_needed(BANDS, _FALSE_PEAKS), self.needed))
        )

    def is_one_of_many_rows(self, row: Segment, band: Segment) -> bool:
        """Whether the band is rows side by side, as on a ruled page, and not a line whose readings were rounded."""
        turn = abs(row.axis.dx * band.axis.dy - row.axis.dy * band.axis.dx)
        is_parallel = _THIN * turn * band.spread < band.sigma
        return row.tied and row.exact and is_parallel and band.even and band.sigma > self.rounding(row)

    def rounding(self, segment: Segment) -> float:
        """The step across it that rounding surely explains. Whole numbers farther apart may be rows of pixels."""
        return min(step_across(self.lattice, segment.axis, segment.high - segment.low), 1.0)

    def _stands_out(self, segment: Segment, points: Array, needed: float) -> bool:
        """Points that were rounded, or share a value, are as thick as one step, or as they are far apart."""
        length = min(segment.high - segment.low, _LONGEST * segment.spread)
        step = step_across(self.lattice, segment.axis, length) or (math.inf if segment.tied else 0.0)
        finest = min(step / 2, length / segment.size / 2, self.rules.threshold or math.inf)
        scales = Scales(length, finest, min(max(segment.threshold, finest), _WIDEST * length))
        return has_a_band(points, segment, scales, needed)


def is_a_group_of(inner: Segment, line: Segment) -> bool:
    """Whether it is only the line's readings at one set value."""
    return inner.tied and inner.spread < _GROUP * line.spread


def _surrounds(band: Segment, line: Segment) -> bool:
    """Whether the band is only the clutter about a line that lies inside it, or that line's tails."""
    ends = [(line.axis.x + t * line.axis.dx, line.axis.y + t * line.axis.dy) for t in (line.low, line.high)]
    if max(abs(across(band.axis, *end)) for end in ends) > band.threshold:
        return False
    low, high = sorted(along(band.axis, *end) for end in ends)
    overlap = min(high, band.high) - max(low, band.low)
    return overlap > _OVERLAP * (high - low if band.even else band.high - band.low)
