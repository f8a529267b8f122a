"""`measure_edge`: one edge near a rough guide, at the noise limit."""

from typing import Any

from cvfit.calipers.assemble import line_parts, profile_of, track_of
from cvfit.calipers.caliper import Caliper
from cvfit.calipers.candidates import Candidate
from cvfit.calipers.refine import refine
from cvfit.calipers.results import Measurement, Profile
from cvfit.core.errors import NoLineError, choice
from cvfit.core.words import POLARITIES, SELECTIONS

SEARCH = 10.0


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
        search: how far to each side of the guide to look, in pixels.
        polarity: `"dark_to_light"`, `"light_to_dark"` or `"any"`.
        select: among several edges, the `"strongest"`, `"first"`, `"last"` or `"nearest"`.
        gamma: the image's encoding, such as 2.2 or `"srgb"`, to undo first.
        white_level: the value of white, if not the type's largest (1 for floats).
        camera: see `detect_lines`. The result is then in undistorted coordinates.
        mask: use only the pixels where it is true.

    Raises:
        NoLineError: no such edge stands out from the noise, or too much of it is clipped.

    >>> y, x = np.indices((60, 60))
    >>> edge = measure_edge(np.tanh(x - 30.25), (28, 5), (31, 55))
    >>> print(edge.center[0].round(2), edge.angle.round(2) % 180)
    30.25 90.0
    """
    if isinstance(polarity, str):
        polarity = polarity.replace("-", "_").replace(" ", "_")
    sign, which = (0, 1, -1)[choice("polarity", polarity, POLARITIES)], choice("select", select, SELECTIONS)
    with Caliper(image, start, end, mask, gamma, white_level, camera) as caliper:
        band, edges = caliper.look(search)
        fitting = [k for k, edge in enumerate(edges) if caliper.reaches(edge) and edge.contrast * sign >= 0]
        if not fitting:
            kind = polarity.replace("_", "-") + " " if sign else ""
            raise NoLineError(f"no {kind}edge stands out from the noise within {search:g} px of the guide")
        index = fitting[0] if len(fitting) == 1 else _selected(edges, fitting, which)
        fit = refine(band, caliper.length, edges, index, index)
    track, contrast = track_of(fit, index), fit.contrast(index)
    profile = Profile(*profile_of(fit, track, contrast > 0))
    return Measurement(
        *line_parts(track, caliper, contrast, fit.blur), caliper.search, profile, abs(contrast), fit.blur
    )


def _selected(edges: list[Candidate], fitting: list[int], which: int) -> int:
    strongest = max(fitting, key=lambda k: abs(edges[k].contrast) * edges[k].present.sum())
    fitting = [k for k in fitting if abs(edges[k].contrast) >= 0.1 * abs(edges[strongest].contrast)]
    return (strongest, fitting[0], fitting[-1], min(fitting, key=lambda k: abs(edges[k].offset)))[which]
