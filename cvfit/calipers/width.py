"""`measure_width` and `measure_widths`: stripes and gaps near a rough guide."""

import contextlib
import itertools
import math
from typing import Any

from cvfit.calipers.caliper import MARGINS, SHORTEST_GUIDE, Caliper
from cvfit.calipers.edge import SEARCH, distinct
from cvfit.calipers.neighbours import closest
from cvfit.calipers.results import Measurements, Stripe
from cvfit.calipers.search import Candidate
from cvfit.calipers.stripes import measure_stripe
from cvfit.calipers.strips import Source
from cvfit.core.errors import NoLineError, choice
from cvfit.core.words import BRIGHT, DARK, STROKES

Pair = tuple[int, int]
_SEARCHES = (14.0, 50.0, 150.0, 500.0)  # px. Wide stripes are rare, and a search takes as long as its square.
_SOFTEST = 0.25  # of a search: its margin, as wide stripes may have soft sides
_TEXTURE = 0.05  # of the strongest contrast: a fainter stripe is texture
_MARK = 0.3  # of a stripe's weaker side: a fainter edge between its sides is a mark on it
_UNLIKE = 5.0  # One side of a stripe may be this many times as strong as the other.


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

    A stripe too thin for its blur, such as a laser line, has a centre line and an `fwhm`, and its `width` is NaN.

    Raises:
        NoLineError: there is no such stripe.

    >>> y, x = np.indices((60, 60))
    >>> stripe = measure_width(np.tanh(x - 25) - np.tanh(x - 35.5), (30, 5), (31, 55))
    >>> print(round(stripe.width, 2))
    10.5
    """
    kind = choice("stroke", stroke, STROKES)
    with Caliper.along(Source(image, mask, gamma, white_level, camera), start, end) as caliper:
        pairs = pairs_near_guide(caliper, kind) if search is None else _outermost(_pairs_in_band(caliper, search, kind))
        if not pairs:
            name = f"{stroke} stripe" if kind in (DARK, BRIGHT) else "stripe"
            raise caliper.refusal(name, SEARCH if search is None else caliper.search.reach)
        return measure_stripe(caliper, *nearest_pair(caliper.edges, pairs))


def measure_widths(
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
) -> Measurements:
    """Measure every stripe in the band, in the order in which the search meets them. There may be none.

    `search` is 500 px by default. `stroke="auto"` takes those that are dark or bright like the one nearest to the
    guide, and `"both"` the gaps between them too. The other arguments are those of `measure_edge`.

    >>> y, x = np.indices((60, 60))
    >>> pins = measure_widths(sum(np.tanh(y - k + 3) - np.tanh(y - k - 3) for k in (15, 30, 45)), (5, 30), (55, 30))
    >>> print(pins.width.round(1), pins.pitch.round(1))
    [6. 6. 6.] [nan 15. 15.]
    """
    caliper, found = Caliper.along(Source(image, mask, gamma, white_level, camera), start, end), []
    pairs = _pairs_in_band(caliper, _SEARCHES[-1] if search is None else search, choice("stroke", stroke, STROKES))
    if pairs and stroke == "auto":
        bright = caliper.edges[nearest_pair(caliper.edges, _outermost(pairs))[0]].contrast > 0
        pairs = [pair for pair in pairs if (caliper.edges[pair[0]].contrast > 0) == bright]
    for pair in _outermost(pairs):
        with contextlib.suppress(NoLineError):
            found.append(measure_stripe(caliper, *pair))
    return Measurements(distinct(found), caliper.search)


def _pairs_in_band(caliper: Caliper, search: float, kind: int) -> list[Pair]:
    for margin in MARGINS:
        if pairs := _pairs(caliper, caliper.look(search, margin), kind):
            break
    return _plain(caliper.edges, pairs)


def nearest_pair(edges: list[Candidate], pairs: list[Pair]) -> Pair:
    """The innermost that the guide lies on, or else the one with the nearest middle."""
    if under := [(a, b) for a, b in pairs if edges[a].offset < 0 < edges[b].offset]:
        return under[-1]
    return min(pairs, key=lambda pair: abs(edges[pair[0]].offset + edges[pair[1]].offset))


def pairs_near_guide(caliper: Caliper, kind: int, near: float = SEARCH) -> list[Pair]:
    """The stripes that come `near` the guide. The search widens while a wider one could make them mere texture."""
    for reach in _SEARCHES:
        pairs = _pairs(caliper, caliper.look(reach, max(MARGINS[0], _SOFTEST * reach)), kind)
        edges = caliper.edges
        pairs = [(a, b) for a, b in pairs if max(edges[a].offset, -edges[b].offset) <= near]
        strongest = max((_contrast(edges, pair) for pair in pairs), default=0.0) * caliper.band.exposure.span
        whole_image = reach > math.hypot(caliper.source.width, caliper.source.height)
        if whole_image or (pairs and reach > near and strongest > _TEXTURE * _greatest_contrast(caliper)):
            break
    return [pair for pair in _plain(edges, pairs) if not any(_is_streak(edges, pair, outer) for outer in pairs)]


def _is_streak(edges: list[Candidate], pair: Pair, outer: Pair) -> bool:
    """One of several alike on a wider stripe, as on brushed metal. A lone mark is a stripe of its own."""
    others = [abs(edges[k].contrast) for k in range(outer[0] + 1, outer[1]) if k not in pair]
    return outer[0] < pair[0] < outer[1] and 2 * max(others, default=0.0) > _contrast(edges, pair)


def _outermost(pairs: list[Pair]) -> list[Pair]:
    """Without the marks on them."""
    ends = itertools.accumulate((b for _, b in pairs), max, initial=0)
    return [pair for pair, end in zip(pairs, ends, strict=False) if pair[1] > end]


def _greatest_contrast(caliper: Caliper) -> float:
    """On a short cut across the widest band, which any stripe along the guide must cross."""
    return caliper.source.strip(caliper.frame, SHORTEST_GUIDE, _SEARCHES[-1]).exposure.span


def _contrast(edges: list[Candidate], pair: Pair) -> float:
    return min(abs(edges[pair[0]].contrast), abs(edges[pair[1]].contrast))


def _plain(edges: list[Candidate], pairs: list[Pair]) -> list[Pair]:
    least = _TEXTURE * max((_contrast(edges, pair) for pair in pairs), default=0.0)
    return [pair for pair in pairs if _contrast(edges, pair) >= least]


def _pairs(caliper: Caliper, inside: list[int], kind: int) -> list[Pair]:
    """Edges that face opposite ways, with nothing but marks between them."""
    edges, pairs = caliper.edges, list[Pair]()
    for position, a in enumerate(inside):
        between = 0.0
        for b in inside[position + 1 :]:
            facing = -_UNLIKE < edges[b].contrast / edges[a].contrast < -1 / _UNLIKE
            if facing and between < _MARK * _contrast(edges, (a, b)) and closest(edges[a], edges[b]) >= 0:
                pairs.append((a, b))
            between = max(between, abs(edges[b].contrast))
            if between > _MARK * abs(edges[a].contrast):
                break
    return [(a, b) for a, b in pairs if kind != (DARK if edges[a].contrast > 0 else BRIGHT)]
