"""`measure_edge` and `measure_edges`: edges near a rough guide, at the noise limit."""

from typing import Any

from cvfit.calipers.caliper import MARGINS, Caliper
from cvfit.calipers.placing import ClippedError
from cvfit.calipers.results import Measurement, Measurements, unmeasured
from cvfit.calipers.strips import Source
from cvfit.core.errors import NoLineError, choice
from cvfit.core.words import POLARITIES, SELECTIONS

SEARCH = 10.0
# The share of the strongest edge below which each selection passes over an edge, as texture.
_LEAST = {"strongest": 1.0, "nearest": 0.3, "first": 0.1, "last": 0.1}


def measure_edge(
    image: Any,
    start: Any,
    end: Any,
    *,
    search: float = SEARCH,
    polarity: str = "any",
    select: str = "strongest",
    gamma: float | str | None = None,
    white_level: float | None = None,
    camera: Any = None,
    mask: Any = None,
) -> Measurement:
    """Measure the edge that runs roughly from `start` to `end`.

    The search crosses the guide from its left to its right, as seen on the screen when looking
    from `start` to `end`. `polarity`, `"first"` and `"last"` follow that direction.

    Args:
        image: grey, colour or with alpha, of any real type.
        start, end: the guide's ends (x, y), in the image as it was taken.
        search: how far to each side of the guide to look, in pixels. The edge may lean anywhere in that band.
        polarity: `"dark_to_light"`, `"light_to_dark"` or `"any"`.
        select: among several edges, the `"strongest"`, `"first"`, `"last"` or `"nearest"`. The last passes
            over edges under 30% of the strongest, and the two before it over those under 10%.
        gamma: the image's encoding, such as 2.2 or `"srgb"`, to undo first. See also `read_image(linear=True)`.
        white_level: the value of white, if not the one that the image's file stated, or else the type's largest
            (1 for floats).
        camera: see `detect_lines`. The result is then in undistorted coordinates.
        mask: use only the pixels where it is true. Those of a masked array are left out too.

    Raises:
        NoLineError: no such edge stands out from the noise, or too much of it is clipped.

    >>> y, x = np.indices((60, 60))
    >>> edge = measure_edge(np.tanh(x - 30.25), (28, 5), (31, 55))
    >>> print(edge.center[0].round(2), edge.angle.round(2) % 180)
    30.25 90.0
    """
    choice("select", select, SELECTIONS)
    with Caliper.along(Source(image, mask, gamma, white_level, camera), start, end) as caliper:
        fitting = edges_in_band(caliper, search, polarity)
        while fitting:  # One may turn out to lie just outside the band.
            fitting.remove(index := fitting[0] if len(fitting) == 1 else _selected(caliper, fitting, select))
            line = caliper.placed(index)[2]
            if caliper.contains(line):
                return line
        kind = "edge" if polarity == "any" else f"{polarity.replace('_', '-')} edge"
        raise caliper.refusal(kind, caliper.search.reach)


def measure_edges(
    image: Any,
    start: Any,
    end: Any,
    *,
    search: float = SEARCH,
    polarity: str = "any",
    gamma: float | str | None = None,
    white_level: float | None = None,
    camera: Any = None,
    mask: Any = None,
) -> Measurements:
    """Measure every edge in the band, in the order in which the search meets them. There may be none.

    The arguments are those of `measure_edge`. An edge that is clipped too much keeps its row, but is not `valid`.

    >>> y, x = np.indices((60, 60))
    >>> edges = measure_edges(np.tanh(y - 20) - np.tanh(y - 32.5), (5, 26), (55, 26))
    >>> print(edges.center[:, 1].round(2), edges.pitch.round(2))
    [20.  32.5] [ nan 12.5]
    """
    caliper, found = Caliper.along(Source(image, mask, gamma, white_level, camera), start, end), []
    for index in edges_in_band(caliper, search, polarity):
        try:
            line = caliper.placed(index)[2]
        except ClippedError:
            found.append(unmeasured(caliper.search))
        except NoLineError:
            continue
        else:
            if caliper.contains(line):
                found.append(line)
    return Measurements(distinct(found), caliper.search)


def edges_in_band(caliper: Caliper, search: float, polarity: Any) -> list[int]:
    word = polarity.replace("-", "_").replace(" ", "_") if isinstance(polarity, str) else polarity
    sign = (0, 1, -1)[choice("polarity", word, POLARITIES)]
    for margin in MARGINS:
        if fitting := [k for k in caliper.look(search, margin) if caliper.edges[k].contrast * sign >= 0]:
            break
    return fitting


def distinct(found: list[Any]) -> list[Any]:
    """A bent edge may be met twice by the search, and then traced to the same line."""
    kept = found[:1]
    for line in found[1:]:
        if not (abs(kept[-1].distance(line.endpoints)).max() < line.blur and line.normal @ kept[-1].normal > 0):
            kept.append(line)
    return kept


def _selected(caliper: Caliper, fitting: list[int], select: str) -> int:
    least = _LEAST[select] * max(abs(caliper.edges[k].contrast) for k in fitting)
    fitting = [k for k in fitting if abs(caliper.edges[k].contrast) >= least]
    return caliper.nearest(fitting) if select == "nearest" else fitting[-1 if select == "last" else 0]
