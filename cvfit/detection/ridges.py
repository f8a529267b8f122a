"""`find_ridges`: sub-pixel centres of dark or bright strokes."""

import math
from typing import Any

import numpy as np

from cvfit.core.compiled import Array, kernel
from cvfit.detection.options import as_request
from cvfit.detection.tracking import find_tracks
from cvfit.features.image import as_picture
from cvfit.geometry.points import Features

_GAP = 10.0  # px: the dots of a dotted rule are points of it
_BEND = 2.0  # px: so that a curve is followed in few pieces
_TANGENT = 3  # points to each side


def find_ridges(
    image: Any,
    *,
    stroke: str = "auto",
    max_width: float | None = None,
    smoothing: float | None = None,
    min_contrast: float | None = None,
    mask: Any = None,
) -> Features:
    """Points along the middle of each stroke, straight or curved, with normals across it. No width need be given.

    Args:
        image: as for `find_edges`, like `smoothing`, `min_contrast` and `mask`. An edge map or a
            skeleton is an image of strokes.
        stroke: `"dark"`, `"bright"`, `"both"`, or `"auto"` for those that stand out from the
            background, without the strips of background between them.
        max_width: wider strokes, in pixels, are left out. By default 16, or a tenth of their length.

    >>> image = np.ones((30, 30))
    >>> image[:, 10:16] = 0
    >>> print(find_ridges(image).points[0].round(2))
    [12.5  1. ]
    """
    picture = as_picture(image, mask)
    request = as_request("ridges", stroke, max_width, _GAP, None, False, smoothing, min_contrast, False)
    table, points = find_tracks(picture, request._replace(spacing=1, tolerance=_BEND))
    centres, normals, rows = _centres(table, points, picture.origin)
    scales = table["blur"][rows]
    strength = np.abs(table["contrast"][rows], dtype=float) * picture.unit
    return Features(centres, normals, strength, float(scales.min()) if len(rows) else 0.0, True, scales)


@kernel
def _centres(table: Array, points: Array, origin: tuple[int, int]) -> tuple[Array, Array, Array]:
    """A point of a coarser layer stands for all the lanes under its pixel. Also returns each one's row in the table."""
    count = 0
    for row in range(len(table)):
        count += (table[row].stop - table[row].start) * int(table[row].size)
    centres, normals, rows, k = np.empty((count, 2)), np.empty((count, 2), np.float32), np.empty(count, np.int64), 0
    for row in range(len(table)):
        track = table[row]
        own, (u, v) = points[track.start : track.stop], (1, 0) if track.upright else (0, 1)
        for i in range(len(own)):
            before, after = own[max(i - _TANGENT, 0)], own[min(i + _TANGENT, len(own) - 1)]
            tilt = (after[1] - before[1]) / (after[0] - before[0])
            for lane in range(int(track.size)):
                aside = lane - (track.size - 1) / 2
                centres[k, u], centres[k, v] = own[i, 0] + aside + origin[u], own[i, 1] + tilt * aside + origin[v]
                normals[k, u], normals[k, v], rows[k] = -tilt / math.hypot(1, tilt), 1 / math.hypot(1, tilt), row
                k += 1
    return centres, normals, rows
