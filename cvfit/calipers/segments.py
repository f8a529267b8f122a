"""`refine_lines`: a caliper on each of many segments."""

import contextlib
from typing import Any

import numpy as np

from cvfit.calipers.caliper import MOST_SEARCH, SHORTEST_GUIDE, Caliper
from cvfit.calipers.edge import edges_in_band
from cvfit.calipers.results import Measurement, Search, table_of, unmeasured
from cvfit.calipers.stripes import measure_stripe
from cvfit.calipers.strips import Source
from cvfit.calipers.width import nearest_pair, pairs_near_guide
from cvfit.core.compiled import Array
from cvfit.core.errors import NoLineError, choice, positive
from cvfit.core.words import AUTO, LINE_KINDS
from cvfit.geometry import record as r
from cvfit.geometry.interchange import as_ends
from cvfit.geometry.line import Line
from cvfit.geometry.lines import Lines
from cvfit.geometry.moments import along, axis_of

_CORNER, _CORNERS = 3.0, 10  # Segments end at corners. So many px are left off each end, or this part of a short one.


def refine_lines(
    image: Any,
    lines: Any,
    *,
    kind: str | None = None,
    search: float = 2.0,
    gamma: float | str | None = None,
    white_level: float | None = None,
    camera: Any = None,
    mask: Any = None,
) -> Lines:
    """Measure each segment again with a caliper. Rows keep their order, and reach as far as they did.

    A row is not `valid` if it is under 8 px long, or nothing that can be measured lies within `search` px of it.

    Args:
        lines: `Lines`, or the ends from any detector: `(N, 2, 2)`, `(N, 4)` or `(N, 1, 4)`, either end first.
        kind: `"edges"`, or `"ridges"` for the centre lines of strokes. By default, as `detect_lines` found them,
            and otherwise edges.
        search: how far a segment may be from its line, in pixels. Of several lines, the nearest is taken.
        camera: by default, that of `lines`. The other arguments are those of `measure_edge`.

    >>> y, x = np.indices((60, 60))
    >>> refined = refine_lines(np.tanh(x - 30.25), [[(29, 5), (31, 55)], [(9, 5), (9, 55)]])
    >>> print(refined.valid, refined.center[0, 0].round(2))
    [ True False] 30.25
    """
    ends, strokes, own_camera = _as_segments(lines)
    if kind is not None:
        strokes[:] = LINE_KINDS[choice("kind", kind, LINE_KINDS)] == "ridges"
    source = Source(image, mask, gamma, white_level, own_camera if camera is None else camera)
    search = positive("search", search, at_most=MOST_SEARCH)
    found = [_refined(source, guide, search, stroke) for guide, stroke in zip(ends, strokes, strict=True)]
    return Lines(*table_of(found, source.camera))


def _as_segments(lines: Any) -> tuple[Array, Array, Any]:
    """Their ends in the image as it was taken, which of them are strokes, and their camera."""
    if isinstance(lines, list | tuple) and lines and all(isinstance(line, Line) for line in lines):
        lines = Lines(*table_of(lines, lines[0].camera))
    if isinstance(lines, Line | Lines):
        ends = lines.endpoints if lines.camera is None else lines.camera.distort(lines.endpoints, strict=False)
        return ends.reshape(-1, 2, 2), ~np.isnan(np.atleast_1d(lines._record[..., r.WIDTH])), lines.camera
    ends = as_ends(lines, "lines")
    return ends, np.zeros(len(ends), bool), None


def _refined(source: Source, ends: Array, search: float, stroke: bool) -> Measurement:
    failed = unmeasured(Search(ends, search, source.camera))
    try:
        whole = Caliper.along(source, *ends)
    except ValueError:  # It is too short, outside the image, or not valid itself.
        return failed
    guide, trim = whole.search.guide, min(_CORNER, (whole.length - SHORTEST_GUIDE) / _CORNERS) / whole.length
    caliper = Caliper(source, guide + trim * (guide[::-1] - guide))
    caliper.depths = (0.0,)  # `Lines` report no defects.
    with contextlib.suppress(NoLineError):
        line = _stroke(caliper, search) if stroke else _edge(caliper, search)
        if line is not None and caliper.contains(line):
            positions = along(axis_of(line._record), *guide.T).tolist()
            line._record[r.START], line._record[r.END] = min(positions), max(positions)
            return line
    return failed


def _edge(caliper: Caliper, search: float) -> Measurement | None:
    inside = edges_in_band(caliper, search, "any")
    return caliper.placed(caliper.nearest(inside))[2] if inside else None


def _stroke(caliper: Caliper, search: float) -> Measurement | None:
    if not (pairs := pairs_near_guide(caliper, AUTO, search)):
        return None
    stripe = measure_stripe(caliper, *nearest_pair(caliper.edges, pairs))
    caliper.search = caliper.search._replace(reach=search)
    return stripe
