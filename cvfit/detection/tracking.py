"""From a picture to its distinct tracks: search every layer, coarse to fine, measure, and drop what is found twice."""

from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array
from cvfit.core.words import BRIGHT, DARK
from cvfit.detection.faint import faint_lines
from cvfit.detection.gauges import EdgeGauge, StrokeGauge
from cvfit.detection.overlap import distinct
from cvfit.detection.search import Rules, search_layer
from cvfit.detection.steps import measure_steps
from cvfit.detection.strokes import Wanted, measure_strokes
from cvfit.detection.tracks import TRACK, Workspace
from cvfit.features.crests import Sieve
from cvfit.features.image import Picture
from cvfit.features.pyramid import Layer, pyramids

_SLANT = 3.1  # A rough line may tilt this far from its lanes' normal.
_PRESENT = 0.87  # noises: a crest need hardly stand out, as only whole lines are tested
_RISE_GAIN = 2.75  # Fitted to blurred photos: a soft crest counts for more in a line than on its own.
_PLAIN = 5.0  # noises: a line this clear was followed whole, so the faint search leaves it alone
_STRICTER = 4.0  # more evidence for the others beside that search, which promises fifty times fewer false lines
_WHOLE_ROW = np.dtype((np.void, TRACK.itemsize))  # numpy copies these ten times as fast as named fields


class Request(NamedTuple):
    """Checked options, in the image's pixels and units."""

    strokes: Wanted | None  # None for edges
    spacing: int  # lanes from one point to the next
    max_gap: float
    tolerance: float
    either_sign: bool
    smoothing: float | None
    min_contrast: float | None
    faint: bool


def find_tracks(picture: Picture, request: Request) -> tuple[Array, Array]:
    """Rows of TRACK, in no useful order, and the points that they refer to."""
    work = Workspace(picture.pixels.shape[:2], request.spacing)
    with_hues = request.strokes is None or request.strokes.stroke not in (DARK, BRIGHT)
    scattered = []
    for layers in pyramids(picture, request.smoothing, request.min_contrast is None, with_hues):
        first = work.count
        for layer, rows in _search(layers, request, work):
            _measure(layer, layers[0], work.table[rows], work.points, request)
        if request.faint:
            scattered += _add_faint(layers, work.table[first : work.count], request, work)
    table = work.table[: work.count]
    if request.min_contrast is not None:
        table["evidence"] *= np.abs(table["contrast"], dtype=float) >= request.min_contrast / picture.unit
    merit = table["evidence"] * (table["high"] - table["low"])  # Of two that are about as evident, the longer.
    order = np.argsort(-merit)[: np.count_nonzero(merit > 0)]
    kept = distinct(table, work.points, order, picture.pixels.shape[:2], request.spacing, request.either_sign)
    for own, places in scattered:
        work.points[own, 1] = places
    return table.view(_WHOLE_ROW)[kept].view(TRACK), work.points


def _search(layers: list[Layer], request: Request, work: Workspace) -> list[tuple[Layer, slice]]:
    """Each layer, coarsest first, with the rows of its tracks."""
    gauge = (EdgeGauge if request.strokes is None else StrokeGauge)(request.either_sign)
    sieve, found, coarser = Sieve(request.spacing, _SLANT, _PRESENT, 0.0, _RISE_GAIN), [], work.count
    for layer in reversed(layers):
        rules = Rules(sieve, request.max_gap / layer.size, request.tolerance / layer.size)
        (first, points), is_done = work.used.tolist(), False
        while not is_done:
            crests = search_layer(layer, gauge, rules, work.crests, work.cells, work.tracks, coarser)
            is_done = not work.enlarged(crests, first, points)
        found.append((layer, slice(first, work.count)))
        coarser = first
    return found


def _measure(layer: Layer, finest: Layer, table: Array, points: Array, request: Request) -> None:
    if request.strokes is None:
        measure_steps(layer, table, points)
    else:
        measure_strokes(layer, finest, table, points, request.strokes)


def _add_faint(layers: list[Layer], followed: Array, request: Request, work: Workspace) -> list[tuple[slice, Array]]:
    """Their points lie on their lines until they have been compared with the others. Returns where they belong then."""
    is_plain, scattered = followed["clarity"] > _PLAIN, []
    followed["evidence"] *= is_plain | (followed["evidence"] > followed["needed"] + _STRICTER)
    plain = followed[is_plain & (followed["evidence"] > 0)]
    for layer, track, points, places in faint_lines(layers, request.strokes is not None, plain, request.spacing):
        rows = work.append(track, points)
        _measure(layer, layers[0], work.table[work.count - 1 : work.count], work.points, request)
        scattered.append((rows, places))
    return scattered
