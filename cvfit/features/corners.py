"""Corners."""

import math

import cv2
import numpy as np

from cvfit.core.compiled import Array, f64, kernel
from cvfit.features.peaks import Levels, apart, dot, in_tiles, not_outshone, peaks, smooth
from cvfit.geometry.moments import least_spread

_REACH = 6  # px around a corner whose edges place it
_ECHO = 16.0  # px: a codec's ringing stays within two blocks
_SIGMAS = 3.0  # The measure averages over a window, so white noise stays under this.


def corners(planes: Array, levels: Levels) -> tuple[Array, Array]:
    """Shi and Tomasi's measure over all channels, then the point where the nearby edges meet."""
    soft = smooth(planes, 1.0)
    gx, gy = (cv2.Sobel(soft, cv2.CV_32F, *order, ksize=1).reshape(soft.shape) for order in ((1, 0), (0, 1)))
    tensor = [dot(a, b) for a, b in ((gx, gx), (gx, gy), (gy, gy))]
    xx, xy, yy = (smooth(part, 1.5) for part in tensor)
    weaker = least_spread(xx, xy, yy)
    # A jagged or curved edge has a second direction too, but a faint one.
    response = 4 * np.sqrt(weaker) * (weaker > 0.06 * (xx + yy))
    least = levels.least(_SIGMAS)
    y, x = peaks(response, least.min(), 5, 2)
    y, x = (part[response[y, x] > in_tiles(least, x, y)] for part in (y, x))
    points, strength = _meeting_points(tensor[0], tensor[1], tensor[2], x, y), response[y, x].astype(float)
    found = np.hypot(*(points - np.column_stack([x, y])).T) < 5
    points, strength = points[found], strength[found]
    keep = apart(points, strength, np.full(len(points), 2.5))
    keep &= not_outshone(points, strength, np.full(len(points), _ECHO), levels.share)
    return points[keep], strength[keep]


@kernel
def _meeting_points(xx: Array, xy: Array, yy: Array, columns: Array, rows: Array) -> Array:
    """Förstner's estimate: the place nearest to the tangents of all the pixels around."""
    points, (height, width) = np.empty((len(rows), 2)), xx.shape
    for k in range(len(points)):
        x, y = f64(columns[k]), f64(rows[k])
        for _ in range(4):
            if not (0 <= x < width and 0 <= y < height):
                break
            a = b = c = p = q = 0.0
            for row in range(max(int(y) - _REACH, 0), min(int(y) + _REACH + 2, height)):
                for column in range(max(int(x) - _REACH, 0), min(int(x) + _REACH + 2, width)):
                    dx, dy = column - x, row - y
                    ring = (dx * dx + dy * dy) / (_REACH + 0.5) ** 2  # The blur has rounded the corner itself.
                    if ring < 1 and not math.isnan(xx[row, column]):
                        u, v, w = (
                            (ring - ring**2) * xx[row, column],
                            (ring - ring**2) * xy[row, column],
                            (ring - ring**2) * yy[row, column],
                        )
                        a, b, c, p, q = a + u, b + v, c + w, p + u * dx + v * dy, q + v * dx + w * dy
            x, y = x + (c * p - b * q) / (a * c - b * b), y + (a * q - b * p) / (a * c - b * b)
        points[k, 0], points[k, 1] = x, y
    return points
