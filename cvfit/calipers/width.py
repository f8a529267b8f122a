"""`measure_width`: both sides of a stripe or gap."""

import itertools
import math
from typing import Any

import numpy as np

from cvfit.calipers.assemble import Track, line_parts, profile_of, sum_of, track_of
from cvfit.calipers.caliper import Caliper
from cvfit.calipers.candidates import Candidate
from cvfit.calipers.cells import place_of
from cvfit.calipers.edge import SEARCH
from cvfit.calipers.refine import Fit, are_close, refine
from cvfit.calipers.results import Measurement, Profile, Stripe
from cvfit.core.compiled import frozen
from cvfit.core.errors import NoLineError, choice
from cvfit.core.words import BRIGHT, DARK, STROKES
from cvfit.geometry import record as r
from cvfit.geometry.estimate import Estimate
from cvfit.geometry.line import Line

_SEARCHES = (14.0, 50.0, 150.0, 500.0)
_RESOLVED = 1.6  # blurs: below this, a fainter and wider stripe would look just the same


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

    `search` is how far to each side its edges may lie; by default up to 500 px, for a stripe
    that comes within 10 px of the guide. `stroke` is `"dark"`, `"bright"`, or `"auto"` for the nearest of either.
    The other arguments are those of `measure_edge`.

    Raises:
        NoLineError: there is no such stripe, or it is too thin for the blur to show its width.

    >>> y, x = np.indices((60, 60))
    >>> stripe = measure_width(np.tanh(x - 25) - np.tanh(x - 35.5), (30, 5), (31, 55))
    >>> print(round(stripe.width, 2))
    10.5
    """
    kind = choice("stroke", stroke, STROKES)
    with Caliper(image, start, end, mask, gamma, white_level, camera) as caliper:
        for reach in _SEARCHES if search is None else (search,):
            band, edges = caliper.look(reach)
            pair = _nearest_stripe(edges, caliper, kind)
            if pair and search is None and max(edges[pair[0]].offset, -edges[pair[1]].offset) > SEARCH:
                pair = None  # The search widens for a wide stripe, not for a distant one.
            if pair is not None or reach > math.hypot(*caliper.pixels.shape[:2]):
                break
        if pair is None:
            name = f"{stroke} stripe" if kind in (DARK, BRIGHT) else "stripe"
            raise NoLineError(f"no {name} stands out from the noise within {search or SEARCH:g} px of the guide")
        first, last = pair
        if are_close(edges[first], edges[last]):
            try:
                fits = [refine(band, caliper.length, edges, first, last)]
            except NoLineError:
                if edges[last].offset - edges[first].offset < 2 + 3 * edges[first].blur and not band.clipped:
                    raise NoLineError("the stripe is too thin to resolve") from None
                raise
        else:
            fits = [refine(band, caliper.length, edges, k, k) for k in pair]
        return _stripe(fits, first, last, caliper)


def _nearest_stripe(edges: list[Candidate], caliper: Caliper, kind: int) -> tuple[int, int] | None:
    """Neighbouring edges that face opposite ways. Faint ones, such as a scratch on the stripe, do not count."""
    reached = [k for k, edge in enumerate(edges) if caliper.reaches(edge)]
    strongest = max((abs(edge.contrast) for edge in edges), default=0.0)
    pairs = [
        (a, b)
        for a, b in itertools.pairwise(k for k in reached if abs(edges[k].contrast) > 0.2 * strongest)
        if (edges[a].contrast > 0) != (edges[b].contrast > 0) and kind != (DARK if edges[a].contrast > 0 else BRIGHT)
    ]
    return min(pairs, key=lambda pair: abs(edges[pair[0]].offset + edges[pair[1]].offset), default=None)


def _stripe(fits: list[Fit], first: int, last: int, caliper: Caliper) -> Stripe:
    def blend(a: float, b: float) -> Track:
        if len(fits) == 1:
            return track_of(fits[0], first, a, last, b)
        return sum_of(track_of(fits[0], first, a), track_of(fits[1], last, b))

    middle, gap = blend(0.5, 0.5), blend(-1.0, 1.0)
    blur = (fits[0].blur + fits[-1].blur) / 2
    used = np.flatnonzero(middle.sound)
    if len(used) < 3:
        raise NoLineError("the stripe's two sides are not both clean anywhere along the guide")
    (record, evidence), apart = line_parts(middle, caliper, 0.0, blur), line_parts(gap, caliper, 1.0, blur)[0]
    stretch, place = (
        math.hypot(1, middle.line[1]),
        place_of((used[0] + used[-1]) / 2, len(middle.sound), caliper.length),
    )
    width, width_std = float(gap.line @ (1, place)) / stretch, math.sqrt(apart[r.OFFSET_VARIANCE]) / stretch
    if not (width > max(_RESOLVED * blur, 1.2) and (width > 3 * blur or width > 14 * width_std)):
        raise NoLineError(f"the stripe is too thin to resolve under a blur of {blur:.2g} px")

    forward = bool(record[r.DX] * caliper.frame.dx + record[r.DY] * caliper.frame.dy > 0)
    order, ends = 1 if forward else -1, [(fits[0], first), (fits[-1], last)]
    profile = Profile(*frozen(np.hstack([profile_of(fit, middle, forward) for fit in fits[::order]])))
    steps, tracks = [fit.contrast(k) for fit, k in ends], [track_of(*end) for end in ends]
    centre = Measurement(record, evidence, caliper.search, profile, (steps[0] - steps[1]) / 2, blur)
    left, right = [Line(*line_parts(track, caliper, step, blur)) for track, step in zip(tracks, steps, strict=True)][
        ::order
    ]
    opening = order * math.degrees(math.atan(tracks[1].line[1]) - math.atan(tracks[0].line[1]))
    taper = Estimate(opening, math.degrees(math.sqrt(apart[r.ANGLE_VARIANCE])), apart[r.DOF])
    return Stripe(centre, (left, right), Estimate(width, width_std, apart[r.DOF]), taper)
