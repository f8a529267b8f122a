"""What counts as a line: a thin band that is fuller than chance makes one, and is not the fringe of another."""

import math

from cvfit.core.compiled import Array
from cvfit.core.statistics import evidence_needed
from cvfit.geometry import record as r
from cvfit.geometry.angles import excess
from cvfit.geometry.lattice import lattice_of, step_across
from cvfit.geometry.moments import across, along
from cvfit.ransac.rules import Rules
from cvfit.ransac.scorers import BANDS, Scales, band_about, evidence_for_a_line
from cvfit.ransac.segments import SURE, Segment, select

# The count of tests is generous, so noise gives a line far more rarely than this: docs/fitting.md has the rates.
_FALSE_ALARMS = 0.5
_THIN = 3.0  # A line spreads this many times as far along as across, like a correlation of 0.87.
SURELY_THIN = 12.0  # A thicker strip that is evenly filled is only the shape of the clutter.
_WIDEST = 1 / 6  # of its length: a band that reaches this far holds the bulk of the thickest line
_SIGMAS = 3.0  # by which noise may turn a line out of its angle limit
_MOST = 0.7  # of a length or a count


class Judge:
    def __init__(self, points: Array, rules: Rules) -> None:
        self.points, self.rules, self.lattice = points, rules, lattice_of(points)
        self.needed, self.accepted = evidence_for_a_line(len(points), _FALSE_ALARMS), list[Segment]()

    def is_thin(self, segment: Segment) -> bool:
        if self.rules.method == r.OLS and 2 * segment.spread * abs(segment.axis.dx) < _THIN * segment.sigma:
            return False  # Its x is mostly noise: a vertical line.
        return segment.size > 2 and segment.spread > (SURELY_THIN if segment.even else _THIN) * segment.sigma

    def accepts(self, segment: Segment, free: Array) -> bool:
        """Whether it is a new line. `free` are the points that no earlier turn took."""
        good = self._is_line(segment, free) and (free is self.points or self._is_new(segment))
        self.accepted += [segment] * good
        return good

    def replaces(self, inner: Segment, outer: Segment, free: Array) -> bool:
        """Whether a thinner band found inside a line is the real one.

        Readings are taken at set values, and rounded. So points that line up for that reason are part of the
        line through them, unless they are rows side by side, such as those of a ruled page.
        """
        if step := self._rounding(inner):
            turn = abs(inner.axis.dx * outer.axis.dy - inner.axis.dy * outer.axis.dx)
            apart = outer.sigma > (1.0 if step.is_integer() else step if step < math.inf else 0.0)
            if not (apart and outer.even and _THIN * turn * outer.spread < outer.sigma):
                return False
        return self._is_line(inner, free)

    def _is_line(self, segment: Segment, free: Array) -> bool:
        if not self.is_thin(segment):
            return False
        angle_error = segment.sigma / (segment.spread * math.sqrt(segment.size))
        if excess(self.rules.limit, segment.axis) > _SIGMAS * angle_error:
            return False
        return (segment.exact and 2 * segment.size > len(self.points)) or self._stands_out(segment, free, self.needed)

    def _is_new(self, segment: Segment) -> bool:
        """Taking a line leaves its tails, and clutter between empty strips. Among all the points, neither is a peak."""
        if any(_surrounds(segment, earlier) for earlier in self.accepted):
            return False
        # Points that share a coordinate may be only the strays of a group of readings, which another line has.
        in_band = len(select(self.points, segment.axis, segment.low, segment.high, segment.threshold, True))
        if segment.size < (_MOST if segment.tied else 1 - _MOST) * in_band:
            return False
        return self._stands_out(segment, self.points, min(evidence_needed(BANDS, SURE), self.needed))

    def _rounding(self, segment: Segment) -> float:
        """The step that could make its points line up as exactly as they do: 0 if none, infinite if unknown."""
        step = step_across(self.lattice, segment.axis, segment.high - segment.low)
        return step or math.inf if segment.tied else step * segment.exact

    def _stands_out(self, segment: Segment, points: Array, needed: float) -> bool:
        """Points that line up by rounding are taken to be as thick as they are far apart."""
        length = segment.high - segment.low
        finest = min(self._rounding(segment) / 2, length / segment.size / 2, self.rules.threshold or math.inf)
        scales = Scales(length, finest, min(max(segment.threshold, finest), _WIDEST * length))
        return band_about(points, segment.axis, segment.low, segment.high, scales, needed).merit > 0


def _surrounds(band: Segment, line: Segment) -> bool:
    """Whether the band is only the clutter, or the tails, about a line that lies inside it."""
    ends = [(line.axis.x + t * line.axis.dx, line.axis.y + t * line.axis.dy) for t in (line.low, line.high)]
    if max(abs(across(band.axis, *end)) for end in ends) > band.threshold:
        return False
    low, high = sorted(along(band.axis, *end) for end in ends)
    return min(high, band.high) - max(low, band.low) > _MOST * (high - low if band.even else band.high - band.low)
