"""`detect_lines`: every straight edge or stroke of an image, once. docs/detection.md has the method."""

from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, kernel
from cvfit.core.errors import choice, positive
from cvfit.core.words import LINE_KINDS, STROKES
from cvfit.detection import pieces as p
from cvfit.detection.blocks import draw_map, map_shape
from cvfit.detection.finish import fit_all, lengths_if_meaningful
from cvfit.detection.ink import follow_ink
from cvfit.detection.merge import merge, misfits
from cvfit.detection.neighbours import find_neighbours
from cvfit.detection.trace import Tolerance, trace
from cvfit.features import ridges
from cvfit.features.crests import Crests, Settings, find_crests
from cvfit.features.image import as_picture
from cvfit.features.noise import image_levels
from cvfit.features.scratch import lengthened, scratch
from cvfit.geometry import record as r
from cvfit.geometry.angles import ANY_ANGLE, angle_limit, within
from cvfit.geometry.camera import Camera, as_camera
from cvfit.geometry.line import Evidence
from cvfit.geometry.lines import Lines
from cvfit.geometry.moments import Axis, Moments, survey

MIN_LENGTH = 9.0
_SIGMAS = 3.0  # Points this faint may continue a line. Starting one takes _SEED times more.
_SEED = 1.5
_NO_WIDTHS = np.empty(0, np.float32)


class Traced(NamedTuple):
    pieces: Array
    points: Array  # Piece k's are rows starts[k] to starts[k + 1].
    starts: Array
    owners: Array  # the map


def detect_lines(
    image: Any,
    *,
    kind: str = "edges",
    min_length: float | None = None,
    max_gap: float | None = None,
    ignore_polarity: bool = False,
    stroke: str = "auto",
    max_width: float = ridges.MAX_WIDTH,
    angle: Any = None,
    mask: Any = None,
    camera: Any = None,
    smoothing: float | None = None,
    min_contrast: float | None = None,
) -> Lines:
    """One TLS line for each straight edge or stroke, longest first, with its points.

    Args:
        image: grey, colour or with alpha, of any real type. NaN pixels count as masked.
        kind: `"edges"`, or `"ridges"` for the centre lines of strokes.
        min_length: in pixels; 9 by default.
        max_gap: collinear pieces join across gaps up to this many pixels; 3 by default, or 10
            with `ignore_polarity`. A stroke that crosses a ridge is no gap.
        ignore_polarity: also join pieces whose bright side flips, as along a chessboard's row.
        stroke, max_width: which ridges; see `find_ridges`.
        angle: keep lines within `(low, high)` degrees.
        mask: look only where it is true.
        camera: a `Camera`, a (matrix, distortion) pair or OpenCV's calibration file. Lines are
            then fitted, and returned, in undistorted coordinates.
        smoothing, min_contrast: see `find_edges`. By default both follow the image.

    >>> image = np.zeros((60, 80))
    >>> image[20:40, 10:70] = 1
    >>> print(np.sort(np.abs(detect_lines(image).angle)).round(1))
    [ 0.  0. 90. 90.]
    """
    picture, limit = as_picture(image, mask), angle_limit(angle)
    of_strokes, lens = choice("kind", kind, LINE_KINDS) == 1, as_camera(camera, picture.shape)
    choice("stroke", stroke, STROKES)
    shortest = MIN_LENGTH if min_length is None else positive("min_length", min_length, or_zero=True)
    gap = (10.0 if ignore_polarity else 3.0) if max_gap is None else positive("max_gap", max_gap, or_zero=True)

    # Where detail is everywhere, blur little to keep it apart. Where noise is the limit, blur more.
    levels = image_levels(picture)
    busy = levels.texture >= 1.3 * levels.noise
    usual = ridges.SMOOTHING if of_strokes else 0.8 if busy else 1.35
    settings = Settings(smoothing, min_contrast, usual, _SIGMAS, True)
    strokes = ridges.find_strokes(picture, levels, settings, stroke, max_width) if of_strokes else None
    crests, widths = (find_crests(picture, levels, settings), _NO_WIDTHS) if strokes is None else strokes[:2]

    height, width = picture.pixels.shape[:2]
    crowded = len(crests.table) > 0.03 * height * width and (min_length is None or shortest >= 16)
    traced = _trace(crests, widths, (height, width), 4 if crowded else 2, busy)
    pieces, points, starts, owners = traced
    if strokes is None:
        lost = np.full((len(pieces), 2), 1.2 + crests.smoothing)  # what the blur and the map take off an end
        reaches, extensions = gap + 2 * lost - 2, lost
    else:
        reaches, extensions = follow_ink(pieces, points, starts, strokes.grey, gap, float(max_width))
    pairs = find_neighbours(pieces, owners, reaches, extensions, 4 if crowded and gap < 5 else 0)
    if lens is not None or any(picture.origin):
        _relocate(traced, picture.origin, lens)

    costs = misfits(pieces, pairs, bool(ignore_polarity))
    rings = merge(pieces, pairs, np.argsort(costs)[: np.count_nonzero(costs < 4)], bool(ignore_polarity))
    lengths = lengths_if_meaningful(pieces, crests.smoothing, crests.threshold, height * width)
    kept = np.argsort(-lengths)[: np.count_nonzero(lengths >= max(shortest, 1.0))]
    records, evidence, used, bounds = fit_all(pieces, points, starts, rings, kept, crests.smoothing)
    lines = Lines(records, Evidence(evidence, used, lens), bounds)
    return lines if limit is ANY_ANGLE else lines[within(limit, records[:, r.DX : r.DY + 1])]


def _trace(crests: Crests, widths: Array, shape: tuple[int, int], seed_spacing: int, busy: bool) -> Traced:
    table, owners = crests.table, scratch("owners", map_shape(*shape), np.int32)
    seeds, points = scratch("seeds", (len(table) + 1,), np.int32), scratch("points", (len(table), 2), np.float32)
    seeds = seeds[: draw_map(table, owners, _SEED * crests.threshold, seed_spacing, seeds)]
    # A tight walk stops at a slight bend, and merging rejoins what is straight after all.
    rule = Tolerance(5 * crests.noise, (0.6 if busy else 0.3) * max(crests.smoothing / 1.25, 1))
    pieces = scratch("pieces", (len(seeds) // 3 + 16, p.COLUMNS), np.float64)
    starts, state = np.zeros(len(seeds) + 1, np.int64), np.zeros(2, np.int64)
    while not trace(table, widths, seeds, owners, rule, points, pieces, starts, state):
        pieces = lengthened(pieces, 2 * len(pieces))
    return Traced(pieces[: state[1]], points[: starts[state[1]]], starts, owners)


def _relocate(traced: Traced, origin: tuple[int, int], camera: Camera | None) -> None:
    """Into the coordinates of the result. Pieces are short enough to be found in a bent image, but not joined."""
    pieces, points, starts, _ = traced
    for places in (points, pieces[:, p.X1 : p.Y1 + 1], pieces[:, p.X2 : p.Y2 + 1]):
        places[:] = places + origin if camera is None else camera.undistort(places + origin)
    _renew_moments(pieces, points.astype(np.float64), starts)


@kernel
def _renew_moments(pieces: Array, points: Array, starts: Array) -> None:
    for k in range(len(pieces)):
        x, y = points[starts[k], 0], points[starts[k], 1]
        m = survey(points[starts[k] : starts[k + 1]], None, Axis(x, y, 1.0, 0.0)).moments
        p.store_moments(pieces, k, Moments(m.weight, x + m.x, y + m.y, m.xx, m.xy, m.yy))
