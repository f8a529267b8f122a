"""Corners."""

import cv2
import numpy as np

from cvfit.compiled import Array
from cvfit.features.peaks import apart, peaks, smooth


def corners(planes: Array, noise: float, floor: float, share: float) -> tuple[Array, Array]:
    """Shi and Tomasi's measure over all channels, then the point where the nearby edges meet."""
    soft = smooth(planes, 1.0)
    gx, gy = (cv2.Sobel(soft, cv2.CV_32F, *order, ksize=1).reshape(soft.shape) for order in ((1, 0), (0, 1)))
    tensor = [np.einsum("ijk,ijk->ij", a, b) / soft.shape[2] for a, b in ((gx, gx), (gx, gy), (gy, gy))]
    xx, xy, yy = (smooth(part, 1.5) for part in tensor)
    weaker = np.maximum((xx + yy) / 2 - np.sqrt(((xx - yy) / 2) ** 2 + xy * xy), 0)
    # A jagged or curved edge has a second direction too, but a faint one.
    response = 4 * np.sqrt(weaker) * (weaker > 0.06 * (xx + yy))
    y, x = peaks(response, max(3 * noise, floor, share * np.nanmax(response, initial=0)), 5, 2)
    points, strength = _meeting_points(tensor, x, y), response[y, x].astype(float)
    found = np.hypot(*(points - np.column_stack([x, y])).T) < 5
    points, strength = points[found], strength[found]
    keep = apart(points, strength, np.full(len(points), 2.5))
    return points[keep], strength[keep]


def _meeting_points(tensor: list[Array], x: Array, y: Array, reach: int = 6) -> Array:
    """Förstner's estimate: the place nearest to the tangents of all the pixels around."""
    points, steps = np.column_stack([x, y]).astype(float), np.arange(-reach, reach + 1)
    height, width = tensor[0].shape
    for part in np.array_split(np.arange(len(points)), len(points) // 4096 + 1):
        for _ in range(4):
            cx, cy = np.nan_to_num(points[part]).clip(0, (width - 1, height - 1)).T[..., None, None]
            columns = (np.rint(cx).astype(int) + steps).clip(0, width - 1)
            rows = (np.rint(cy).astype(int) + steps[:, None]).clip(0, height - 1)
            dx, dy = columns - cx, rows - cy
            # A ring of weight, as the blur has rounded the corner itself.
            ring = (dx * dx + dy * dy) / (reach + 0.5) ** 2
            xx, xy, yy = (np.nan_to_num(t[rows, columns]) * (ring * np.maximum(1 - ring, 0)) for t in tensor)
            a, b, c, p, q = (t.sum(axis=(1, 2)) for t in (xx, xy, yy, xx * dx + xy * dy, xy * dx + yy * dy))
            with np.errstate(all="ignore"):
                shift = np.column_stack([c * p - b * q, a * q - b * p]) / (a * c - b * b)[:, None]
            points[part] = np.column_stack([cx.ravel(), cy.ravel()]) + shift
    return points
