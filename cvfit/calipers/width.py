"""`measure_width`: both sides of a stripe or gap."""

import itertools
import math
from typing import Any

import numpy as np

from cvfit.calipers import model
from cvfit.calipers.assemble import index_in, line_parts, profile_of, track_of
from cvfit.calipers.caliper import Caliper
from cvfit.calipers.candidates import Candidate
from cvfit.calipers.refine import Fit, are_close, refine
from cvfit.calipers.results import Measurement, Search, Stripe
from cvfit.errors import NoLineError, choice
from cvfit.features.pairing import BRIGHT, DARK, STROKES
from cvfit.geometry import record as r
from cvfit.geometry.estimate import Estimate
from cvfit.geometry.line import Line

_SEARCHES = (14.0, 50.0, 150.0, 500.0)
_RESOLVED = 1.3  # blurs: below this, a fainter and wider stripe would look just the same


def measure_width(
    image: Any,
    start: Any,
    end: Any,
    *,
    search: float | None = None,
    stroke: str = "auto",
    gamma: float | str | None = None,
    white_level: float | None = None,
    camera: Any = None,
    mask: Any = None,
) -> Stripe:
    """Measure the stripe or gap whose middle runs roughly from `start` to `end`.

    `search` is how far to each side its edges may lie; by default it widens, up to 500 px, until
    there is a stripe. `stroke` is `"dark"`, `"bright"`, or `"auto"` for the nearest of either.
    The other arguments are those of `measure_edge`.

    Raises:
        NoLineError: there is no such stripe, or it is too thin for the blur to show its width.

    >>> y, x = np.indices((60, 60))
    >>> stripe = measure_width(np.tanh(x - 25) - np.tanh(x - 35.5), (30, 5), (31, 55))
    >>> print(round(stripe.width, 2))
    10.5
    """
    kind = choice("stroke", stroke, STROKES)
    caliper = Caliper(image, start, end, mask, gamma, white_level, camera)
    with caliper.refusals_drawable():
        for reach in _SEARCHES if search is None else (search,):
            band, edges = caliper.look(reach)
            pair = _nearest_stripe(edges, caliper, kind)
            if pair is not None or reach > math.hypot(*caliper.pixels.shape[:2]):
                break
        if pair is None:
            name = f"{stroke} stripe" if kind in (DARK, BRIGHT) else "stripe"
            raise NoLineError(f"no {name} stands out from the noise within {reach:g} px of the guide")
        first, last = pair
        if are_close(edges[first], edges[last]):
            fits = [refine(band, caliper.length, edges, first, last)]
        else:
            fits = [refine(band, caliper.length, edges, k, k) for k in pair]
        return _stripe(fits, edges[first], edges[last], caliper.search)


def _nearest_stripe(edges: list[Candidate], caliper: Caliper, kind: int) -> tuple[int, int] | None:
    """Neighbouring edges that face opposite ways. Faint ones, such as a scratch on the stripe, do not count."""
    reached = [k for k, edge in enumerate(edges) if caliper.reaches(edge)]
    strongest = max((abs(edge.contrast) for edge in edges), default=0.0)
    pairs = [
        (a, b)
        for a, b in itertools.pairwise(k for k in reached if abs(edges[k].contrast) > 0.2 * strongest)
        if edges[a].contrast * edges[b].contrast < 0 and kind != (DARK if edges[a].contrast > 0 else BRIGHT)
    ]
    return min(pairs, key=lambda pair: abs(edges[pair[0]].offset + edges[pair[1]].offset), default=None)


def _stripe(fits: list[Fit], first: Candidate, last: Candidate, search: Search) -> Stripe:
    ends = (fits[0], first), (fits[-1], last)
    middle, gap = track_of((0.5, *ends[0]), (0.5, *ends[1])), track_of((-1.0, *ends[0]), (1.0, *ends[1]))
    if np.count_nonzero(middle.sound) < 3:
        raise NoLineError("the stripe's two sides are not both clean anywhere along the guide")
    record, evidence = line_parts(middle, search, 0.0)
    apart, places = line_parts(gap, search, 1.0)[0], middle.places[middle.sound]
    stretch = math.hypot(1, middle.line[1])
    width = float(gap.line @ (1, (places[0] + places[-1]) / 2)) / stretch
    width_std, blur = math.sqrt(apart[r.OFFSET_VARIANCE]) / stretch, (fits[0].blur + fits[-1].blur) / 2
    if not (width > _RESOLVED * blur and width > 1.2 and width > 8 * width_std):
        raise NoLineError(f"the stripe is too thin to resolve under a blur of {blur:.2g} px")

    steps = [fit.scale * fit.p[model.EDGES + 3 * index_in(fit, edge)] for fit, edge in ends]
    centre = Measurement(record, evidence, search, profile_of(fits, middle, record, search), float(steps[0] - steps[1]) / 2, blur)
    tracks = [track_of((1.0, *end)) for end in ends]
    left, right = (Line(*line_parts(track, search, edge.contrast)) for track, (_, edge) in zip(tracks, ends, strict=True))
    forward = centre.direction @ (search.guide[1] - search.guide[0]) > 0
    opening = math.degrees(math.atan(tracks[1].line[1]) - math.atan(tracks[0].line[1])) * (1 if forward else -1)
    taper = Estimate(opening, math.degrees(math.sqrt(apart[r.ANGLE_VARIANCE])), apart[r.DOF])
    return Stripe(centre, (left, right) if forward else (right, left), Estimate(width, width_std, apart[r.DOF]), taper)
