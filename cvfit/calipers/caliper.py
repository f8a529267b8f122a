"""What both calipers do first: check the arguments, read the band and list its edges."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from cvfit.calipers.band import Band, as_light, frame_of, read_band
from cvfit.calipers.candidates import Candidate, find_candidates
from cvfit.calipers.refine import window_of
from cvfit.calipers.results import Search
from cvfit.compiled import frozen
from cvfit.errors import NoLineError, positive
from cvfit.features.image import as_image
from cvfit.geometry.camera import as_camera
from cvfit.geometry.points import as_point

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
        guide, lens = np.array([as_point(start, "start"), as_point(end, "end")]), as_camera(camera, (height, width))
        if not np.hypot(*(guide[1] - guide[0])) >= SHORTEST_GUIDE:
            raise ValueError(f"start and end must be at least {SHORTEST_GUIDE:g} px apart")
        guide = _inside(guide, width, height)
        self.search = Search(frozen(guide if lens is None else lens.undistort(guide)), 0.0, lens)
        self.length = frame_of(self.search.guide)[1]

    def look(self, search: Any) -> tuple[Band, list[Candidate]]:
        """The band and its edges. Those beyond `search` are listed too, as they bound the others' windows."""
        reach = positive("search", search, at_most=MOST_SEARCH)
        self.search, margin = self.search._replace(reach=reach), _MARGIN
        band = read_band(self.pixels, self.mask, self.search, reach + margin, self.light)
        edges = find_candidates(band, self.length, reach, reach + margin)
        needed = max((window_of(edge.blur) for edge in edges if self.reaches(edge)), default=0.0)
        if needed > 1.5 * margin:  # a very soft edge
            band = read_band(self.pixels, self.mask, self.search, reach + needed, self.light)
            edges = find_candidates(band, self.length, reach, reach + needed)
        return band, edges

    def reaches(self, edge: Candidate) -> bool:
        return abs(edge.offset) <= self.search.reach + 0.5

    @contextlib.contextmanager
    def refusals_drawable(self) -> Iterator[None]:
        try:
            yield
        except NoLineError as error:
            error.search = self.search
            raise


def _inside(guide: Any, width: int, height: int) -> Any:
    """The part of the guide that lies in the image."""
    low, high = 0.0, 1.0
    for start, end, size in zip(*guide.tolist(), (width, height), strict=True):
        a, b = ((limit - start) / (end - start or 1e-300) for limit in (-0.5, size - 0.5))
        low, high = max(low, min(a, b)), min(high, max(a, b))
    if (low, high) == (0, 1):
        return guide
    if not (high - low) * np.hypot(*(guide[1] - guide[0])) >= SHORTEST_GUIDE:
        ends = " to ".join(f"({x:g}, {y:g})" for x, y in guide)
        raise ValueError(f"the guide from {ends} lies outside the {width} x {height} image")
    return guide[0] + np.outer((low, high), guide[1] - guide[0])
