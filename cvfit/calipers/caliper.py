"""What every caliper does: search the band beside a guide, and measure what it finds there."""

import math
from typing import Any

import numpy as np

from cvfit.calipers.assemble import measurement
from cvfit.calipers.curve import SHARPEST
from cvfit.calipers.flaws import find_flaws
from cvfit.calipers.neighbours import Viewpoint, beside, genuine
from cvfit.calipers.placing import Place, place_edge
from cvfit.calipers.results import Measurement, Search
from cvfit.calipers.search import find_candidates
from cvfit.calipers.strips import Source
from cvfit.calipers.trace import Plan, Trace, core_of, frame_along, trace
from cvfit.core.compiled import Array, frozen
from cvfit.core.errors import NoLineError, positive
from cvfit.geometry.moments import Axis
from cvfit.geometry.points import Point, as_point

SHORTEST_GUIDE = 8.0
MOST_SEARCH = 2000.0
MARGINS = (6.0, 40.0)  # px read beyond the search, to see both sides of an edge: a usual one, and a very soft one
_OVERHANG = 4 / 3  # of the search: how far an end may lie from the guide, if the middle is inside the band
_ASTRIDE = 0.3  # px: an edge on the border of the band is in it
_MOSTLY = 0.9  # of a row. Behind a lens, up to three pixels in four are left out as repeats.
_DEPTHS = (10.0, 40.0)  # px: of the burrs and chips that are sought at first, and where that leaves a gap


class GuideOutside(ValueError):
    """Too little of a guide lies in the image."""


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
        self.edges = genuine(self.edges) if len(self.edges) > 1 else self.edges
        return [k for k, edge in enumerate(self.edges) if self._holds(edge.offset, edge.lean, (1 + edge.blur) / 2)]

    def refusal(self, kind: str, reach: float) -> NoLineError:
        unknown = self.band.unknown
        if unknown is not None and unknown[:, unknown.shape[1] // 2].mean() > 0.5:
            return NoLineError(f"no {kind} was found, and most of the guide is masked")
        return NoLineError(f"no {kind} stands out from the noise within {reach:g} px of the guide")

    def _holds(self, middle: float, lean: float, slack: float) -> bool:
        reach, middle = self.search.reach, abs(middle) - slack
        return middle <= reach and middle + abs(lean) <= _OVERHANG * reach

    def nearest(self, indices: list[int]) -> int:
        """By the mean square distance from the guide."""
        return min(indices, key=lambda k: self.edges[k].offset ** 2 + self.edges[k].lean ** 2 / 3)

    def traced(self, first: int, last: int, count: int, depth: float) -> Trace:
        """One edge, or a stripe whose sides overlap."""
        a, b, grid = self.edges[first], self.edges[last], self.band.grid
        offset, slope = (a.offset + b.offset) / 2, (a.lean + b.lean) / self.length
        norm = math.hypot(1, slope)
        view = Viewpoint(offset, norm, a.contrast, self.length, grid.pitch * grid.values.shape[1] / 2)
        before, after = beside(self.edges[first::-1], -1, view), beside(self.edges[last:], 1, view)
        blur, half = max((a.blur + b.blur) / 2 / norm, SHARPEST), (b.offset - offset) / norm
        plan = Plan(self.length * norm, math.copysign(1, a.contrast), blur, half, count, depth, before, after)
        return trace(self.source, frame_along(self.frame, offset, slope), plan, self.band.hue)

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
        return self._holds(middle, (dy * self.frame.dx - dx * self.frame.dy) / cosine * self.length / 2, _ASTRIDE)


def is_in_sight(image: Any, search: Search, mask: Any) -> bool:
    """Whether a stripe could show anywhere in a band: no row of it is mostly masked, NaN or outside the image."""
    caliper = Caliper(Source(image, mask, None, None, search.camera), search.guide)
    grid = caliper.source.strip(caliper.frame, caliper.length, search.reach).grid
    unseen = np.isnan(grid.values[:, np.abs(grid.v).mean(axis=0) < search.reach])
    return bool(unseen.mean(axis=0).max(initial=0) < _MOSTLY)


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
        raise GuideOutside(f"the guide from {start} to {end} lies outside the {width} x {height} image")
    guide = np.array((start, end))
    return guide[0] + np.outer((low, high), guide[1] - guide[0])
