"""What both calipers do first: check the arguments, read the band and list its edges."""

import math
from typing import Any

import numpy as np

from cvfit.calipers.band import Band, as_light, frame_of, read_band
from cvfit.calipers.candidates import Candidate, find_candidates
from cvfit.calipers.refine import window_of
from cvfit.calipers.results import Search
from cvfit.core.compiled import Array, frozen
from cvfit.core.errors import NoLineError, positive
from cvfit.features.image import as_image
from cvfit.geometry.camera import as_camera
from cvfit.geometry.points import Point, as_point

SHORTEST_GUIDE = 8.0
MOST_SEARCH = 2000.0
_MARGIN = 16.0  # px read beyond the search, for the model's window


class Caliper:
    def __init__(self, image: Any, start: Any, end: Any, mask: Any, gamma: Any, white_level: Any, camera: Any) -> None:
        self.pixels, self.light = as_image(image), as_light(gamma, white_level)
        height, width = self.pixels.shape[:2]
        self.mask = None if mask is None else np.asarray(mask)
        if self.mask is not None and self.mask.shape != (height, width):
            raise ValueError(f"mask must be an array of the image's shape {(height, width)}, not {self.mask.shape}")
        guide, lens = (
            _inside(as_point(start, "start"), as_point(end, "end"), width, height),
            as_camera(camera, (height, width)),
        )
        self.search = Search(frozen(guide if lens is None else lens.undistort(guide)), 0.0, lens)
        self.frame, self.length = frame_of(self.search.guide)

    def look(self, search: Any) -> tuple[Band, list[Candidate]]:
        """The band and its edges. Those beyond `search` are listed too, as they bound the others' windows."""
        reach = positive("search", search, at_most=MOST_SEARCH)
        self.search, margin = Search(self.search.guide, reach, self.search.camera), _MARGIN
        band = read_band(self.pixels, self.mask, self.search, reach + margin, self.light)
        edges = find_candidates(band, self.length, reach, reach + margin)
        needed = max((window_of(edge.blur) for edge in edges if self.reaches(edge)), default=0.0)
        if needed > 2 * margin:  # a very soft edge
            band = read_band(self.pixels, self.mask, self.search, reach + needed, self.light)
            edges = find_candidates(band, self.length, reach, reach + needed)
        return band, edges

    def reaches(self, edge: Candidate) -> bool:
        return abs(edge.offset) <= self.search.reach + 0.5

    def __enter__(self) -> "Caliper":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, NoLineError):
            error.search = self.search  # so that a refusal can be drawn


def _inside(start: Point, end: Point, width: int, height: int) -> Array:
    """The part of the guide that lies in the image."""
    low, high, length = 0.0, 1.0, math.dist(start, end)
    if length < SHORTEST_GUIDE:
        raise ValueError(f"start and end must be at least {SHORTEST_GUIDE:g} px apart")
    for first, last, size in ((start[0], end[0], width), (start[1], end[1], height)):
        a, b = (-0.5 - first) / (last - first or 1e-300), (size - 0.5 - first) / (last - first or 1e-300)
        low, high = max(low, min(a, b)), min(high, max(a, b))
    if not (high - low) * length >= SHORTEST_GUIDE:
        raise ValueError(f"the guide from {start} to {end} lies outside the {width} x {height} image")
    guide = np.array((start, end))
    return guide if high - low == 1 else guide[0] + np.outer((low, high), guide[1] - guide[0])
