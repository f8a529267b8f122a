"""`detect_lines`: every straight edge or stroke of an image, once. docs/detection.md has the method."""

from typing import Any

import numpy as np

from cvfit.core.errors import positive
from cvfit.detection.finish import clip_ends, fit_all
from cvfit.detection.lens import undistorted
from cvfit.detection.options import as_request
from cvfit.detection.tracking import find_tracks
from cvfit.features.image import as_picture
from cvfit.geometry.angles import ANY_ANGLE, angle_limit, within
from cvfit.geometry.camera import as_camera
from cvfit.geometry.line import Evidence
from cvfit.geometry.lines import Lines

MIN_LENGTH = 9.0  # px: four points


def detect_lines(
    image: Any,
    *,
    kind: str = "edges",
    min_length: float | None = None,
    max_gap: float | None = None,
    tolerance: float | None = None,
    faint: bool = False,
    ignore_polarity: bool = False,
    stroke: str = "auto",
    max_width: float | None = None,
    angle: Any = None,
    mask: Any = None,
    camera: Any = None,
    smoothing: float | None = None,
    min_contrast: float | None = None,
) -> Lines:
    """One TLS line for each straight edge or stroke, at any scale, longest first, with its points and `contrast`.

    Args:
        image: grey, colour or with alpha, of any real type. NaN pixels count as masked.
        kind: `"edges"`, or `"ridges"` for the centre lines of strokes, which also have a `width`.
        min_length: leave out shorter lines; 9 px by default.
        max_gap: a line goes on across gaps up to this many pixels, as between dots; 3 by default,
            or 10 with `ignore_polarity`. A stroke that crosses a ridge is no gap.
        tolerance: how far, in pixels, an edge may stray from its line and still be one, as on a bent page.
            By default it may be rough, but may not bend by more than a pixel.
        faint: also find lines that no single pixel shows, by summing along every segment.
        ignore_polarity: a line goes on where its bright side flips, as along a chessboard's row.
        stroke, max_width: which ridges; see `find_ridges`.
        angle: leave out lines that are not within `(low, high)` degrees.
        mask: look only where it is true.
        camera: a `Camera`, a (matrix, distortion) pair or a calibration file. Lines are
            then found, and returned, in undistorted coordinates.
        smoothing: look at one scale only: the standard deviation of its blur, in pixels.
        min_contrast: leave out lines of less `contrast`. By default, those that rounding could have made.

    >>> image = np.zeros((60, 80))
    >>> image[20:40, 10:70] = 1
    >>> print(np.sort(np.abs(detect_lines(image).angle)).round(1))
    [ 0.  0. 90. 90.]
    """
    request = as_request(kind, stroke, max_width, max_gap, tolerance, ignore_polarity, smoothing, min_contrast, faint)
    shortest = MIN_LENGTH if min_length is None else positive("min_length", min_length, or_zero=True)
    picture, limit = as_picture(image, mask), angle_limit(angle)
    lens = as_camera(camera, picture.shape)
    picture = picture if lens is None else undistorted(picture, lens)

    table, points = find_tracks(picture, request)
    lengths = clip_ends(table, picture.pixels.shape[:2])
    rows = np.argsort(-lengths)[: np.count_nonzero(lengths >= shortest)]
    records, evidence, used, bounds = fit_all(table, points, rows, picture.origin, picture.unit, request.spacing)
    lines = Lines(records, Evidence(evidence, used, lens), bounds)
    return lines if limit is ANY_ANGLE else lines[within(limit, lines.direction)]
