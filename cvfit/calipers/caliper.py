"""What every caliper does: search the band beside a guide, and measure what it finds there."""

import math
from typing import Any

import numpy as np

from cvfit.calipers.assemble import measurement
from cvfit.calipers.curve import SHARPEST
from cvfit.calipers.flaws import find_flaws
from cvfit.calipers.placing import Place, place_edge
from cvfit.calipers.results import Measurement, Search
from cvfit.calipers.search import Candidate, find_candidates
from cvfit.calipers.strips import Source
from cvfit.calipers.trace import Beside, Plan, Trace, core_of, frame_along, trace
from cvfit.core.compiled import Array, frozen
from cvfit.core.errors import NoLineError, positive
from cvfit.geometry.moments import Axis
from cvfit.geometry.points import Point, as_point

SHORTEST_GUIDE = 8.0
MOST_SEARCH = 2000.0
MARGINS = (6.0, 40.0)  # px read beyond the search, to see both sides of an edge: a usual one, and a very soft one
_OVERHANG = 4 / 3  # of the search: how far an end may lie from the guide, if the middle is inside the band
_ASTRIDE = 0.3  # px: an edge on the border of the band is in it
_HALO = 0.3  # of an edge: the most that sharpening leaves right beside it, facing the other way
_TAIL, _PIXELS = 4.0, 3.0  # Sharpening and glow carry an edge this many blurs, and two of them this many px more.
_SLIGHT = 0.1  # of an edge: a weaker neighbour is texture on its flank
_DEPTHS = (10.0, 40.0)  # px: of the burrs and chips that are sought at first, and where that leaves a gap
_LEAN_ERROR = 0.3  # px at the ends, of the search
_MOST_JOINT = 2  # neighbours in the model, on each side
_NOTHING = {heading: Beside(heading * math.inf, heading * math.inf) for heading in (-1, 1)}


class Caliper:
    """A guide on an image. As a context, it lets a refusal be drawn."""

    depths: tuple[float, ...] = _DEPTHS

    def __init__(self, source: Source, guide: Array) -> None:
        (x1, y1), (x2, y2) = guide.tolist()
        self.source, self.length = source, math.hypot(x2 - x1, y2 - y1)
        self.frame = Axis((x1 + x2) / 2, (y1 + y2) / 2, (x2 - x1) / self.length, (y2 - y1) / self.length)
        self.search = Search(frozen(guide), 0.0, source.camera)

    @classmethod
    def along(cls, source: Source, start: Any, end: Any) -> "Caliper":
        """From a guide in the image as it was taken."""
        guide = _inside(as_point(start, "start"), as_point(end, "end"), source.width, source.height)
        return cls(source, guide if source.camera is None else source.camera.undistort(guide))

    def __enter__(self) -> "Caliper":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, NoLineError):
            error.search = self.search

    def look(self, search: Any, margin: float) -> list[int]:
        """List `edges`, and return which lie in the band. The others still bound their neighbours' windows."""
        reach = positive("search", search, at_most=MOST_SEARCH)
        self.search = Search(self.search.guide, reach, self.source.camera)
        reach = min(reach, math.hypot(self.source.width, self.source.height))
        self.band = self.source.strip(self.frame, self.length, reach + margin)
        self.edges = find_candidates(self.band, reach)
        if len(self.edges) > 1:
            self.edges = _without_halos([edge for edge in self.edges if not self._is_smear(edge)])
        return [k for k, edge in enumerate(self.edges) if self._holds(edge.offset, edge.slope, (1 + edge.blur) / 2)]

    def refusal(self, kind: str, reach: float) -> NoLineError:
        unknown = self.band.unknown
        if unknown is not None and unknown[:, unknown.shape[1] // 2].mean() > 0.5:
            return NoLineError(f"no {kind} was found, and most of the guide is masked")
        return NoLineError(f"no {kind} stands out from the noise within {reach:g} px of the guide")

    def _is_smear(self, edge: Candidate) -> bool:
        """A path that crosses a sharper edge sees the tails of that as one soft edge."""
        return any(
            abs(edge.offset - other.offset) < self._lean(edge, other) < _TAIL * edge.blur
            for other in self.edges
            if other.blur < edge.blur / 2 and other.contrast / edge.contrast > 1
        )

    def _holds(self, middle: float, slope: float, slack: float) -> bool:
        reach, middle = self.search.reach, abs(middle) - slack
        return middle <= reach and middle + abs(slope) * self.length / 2 <= _OVERHANG * reach

    def nearest(self, indices: list[int]) -> int:
        """By the mean square distance from the guide."""
        return min(indices, key=lambda k: self.edges[k].offset ** 2 + (self.edges[k].slope * self.length) ** 2 / 12)

    def traced(self, first: int, last: int, count: int, depth: float) -> Trace:
        """One edge, or a stripe whose sides overlap."""
        a, b = self.edges[first], self.edges[last]
        offset, slope = (a.offset + b.offset) / 2, (a.slope + b.slope) / 2
        norm = math.hypot(1, slope)
        before = self._beside(self.edges[first::-1], -1, offset, norm, a.contrast)
        after = self._beside(self.edges[last:], 1, offset, norm, a.contrast)
        blur, half = max((a.blur + b.blur) / 2 / norm, SHARPEST), (b.offset - offset) / norm
        plan = Plan(self.length * norm, math.copysign(1, a.contrast), blur, half, count, depth, before, after)
        return trace(self.source, frame_along(self.frame, offset, slope), plan, self.band.hue)

    def _beside(self, edges: list[Candidate], heading: int, origin: float, norm: float, unit: float) -> Beside:
        """What lies beside the first of these edges, by distance from `origin` and by contrast in this `unit`."""
        if len(edges) == 1:
            return _NOTHING[heading]
        chain, count = [edges[0], *[edge for edge in edges[1:] if abs(edge.contrast) > _SLIGHT * abs(unit)]], 1
        while count < min(len(chain), _MOST_JOINT + 1) and self._joins(chain[count - 1], chain[count]):
            count += 1
        steps = tuple((edge.contrast / unit, (edge.offset - origin) / norm) for edge in chain[1:count])
        room, end = ((chain[k].offset + heading * self._room(chain[k:]) - origin) / norm for k in (0, count - 1))
        if steps and count == len(chain):  # A neighbour may have its own, just beyond what the search saw.
            seen = self.band.grid.pitch * self.band.grid.values.shape[1] / 2 - 2 * core_of(chain[-1].blur)
            end = heading * max((seen - heading * origin) / norm, abs(steps[-1][1]) + chain[-1].blur)
        return Beside(room, end, steps, steps[-1][1] if steps else 0.0, self._pull(*chain[:2]) if chain[1:] else 0.0)

    def _lean(self, edge: Candidate, other: Candidate) -> float:
        """Of one against the other, in pixels at the guide's ends."""
        return abs(edge.slope - other.slope) * self.length / 2

    def _joins(self, edge: Candidate, other: Candidate) -> bool:
        """Whether a neighbour belongs in the model. One that leans has no one place in the mean profile."""
        return overlap(edge, other) > 0 and self._lean(edge, other) < 2 * max(other.blur, SHARPEST)

    def _pull(self, edge: Candidate, other: Candidate) -> float:
        """How far, in radians, a neighbour that is not parallel may turn an edge whose core it reaches into."""
        turn, blur = max(self._lean(edge, other) - _LEAN_ERROR, 0.0) / (self.length / 2), max(other.blur, SHARPEST)
        depth = (core_of(max(edge.blur, SHARPEST)) + blur - 2 * self._room([edge, other])) / (_TAIL * blur)
        return turn * min(2 * max(depth, 0.0) ** 2, 1.0) * other.contrast**2 / (edge.contrast**2 + other.contrast**2)

    def _room(self, chain: list[Candidate]) -> float:
        """Half the way from the first edge to the second, where they are closest."""
        if len(chain) < 2:
            return math.inf
        return max(abs(chain[0].offset - chain[1].offset) - self._lean(*chain[:2]), 0) / 2

    def placed(self, index: int, count: int = 0) -> tuple[Trace, Place, Measurement]:
        """One edge, in so many stretches if `count` says so. Where it has a gap, a deeper strip may hold a chip."""
        for depth in self.depths:
            found = self.traced(index, index, count, depth)
            if not find_flaws(found, found.stretches, 0.0, -core_of(found.course.blur), core_of(found.course.blur)):
                break
        place, shape = place_edge(found)
        return found, place, measurement(found.stretches, found.strip, place, shape, self.search, found.plan.sign)

    def contains(self, line: Measurement) -> bool:
        """Whether a measured line is still in the band."""
        x, y, dx, dy = line._record[:4].tolist()
        cosine = dx * self.frame.dx + dy * self.frame.dy
        middle = ((y - self.frame.y) * dx - (x - self.frame.x) * dy) / cosine
        return self._holds(middle, (dy * self.frame.dx - dx * self.frame.dy) / cosine, _ASTRIDE)


def overlap(first: Candidate, second: Candidate) -> float:
    """How far one edge's profile reaches into the other's: from 0, if they are clear of each other, to 1."""
    blurs = max(first.blur, SHARPEST) + max(second.blur, SHARPEST)
    return max(1 - abs(first.offset - second.offset) / (_PIXELS + _TAIL * blurs), 0.0)


def _without_halos(edges: list[Candidate]) -> list[Candidate]:
    """Sharpening leaves a weak edge that faces the other way on both sides of a strong one."""
    halos = set()
    for before, edge, after in zip(edges, edges[1:], edges[2:], strict=False):
        if all(other.contrast * edge.contrast < 0 and overlap(edge, other) for other in (before, after)):
            halos |= {e for e in (before, after) if abs(e.contrast / edge.contrast) < _HALO * overlap(edge, e)}
    return [edge for edge in edges if edge not in halos]


def _inside(start: Point, end: Point, width: int, height: int) -> Array:
    """The part of the guide that lies in the image."""
    low, high, length = 0.0, 1.0, math.dist(start, end)
    if length < SHORTEST_GUIDE:
        raise ValueError(f"start and end must be at least {SHORTEST_GUIDE:g} px apart")
    if min(*start, *end) >= 0 and max(start[0], end[0]) <= width - 1 and max(start[1], end[1]) <= height - 1:
        return np.array((start, end))
    for first, last, size in ((start[0], end[0], width), (start[1], end[1], height)):
        a, b = (-0.5 - first) / (last - first or 1e-300), (size - 0.5 - first) / (last - first or 1e-300)
        low, high = max(low, min(a, b)), min(high, max(a, b))
    if not (high - low) * length >= SHORTEST_GUIDE:
        raise ValueError(f"the guide from {start} to {end} lies outside the {width} x {height} image")
    guide = np.array((start, end))
    return guide[0] + np.outer((low, high), guide[1] - guide[0])
