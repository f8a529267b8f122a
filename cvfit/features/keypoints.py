"""`find_keypoints`: sub-pixel corners and blob centres."""

import math
from typing import Any

import cv2
import numpy as np

from cvfit.compiled import Array
from cvfit.errors import choice, positive
from cvfit.features.image import Picture, as_picture, normalised
from cvfit.features.noise import image_levels
from cvfit.geometry.points import Features

KINDS = ("corners", "blobs")
_LEVELS_PER_OCTAVE, _FIRST_SCALE, _OCTAVES = 3, 1.2, 5  # blobs of about 2 to 100 px across


def find_keypoints(
    image: Any, *, kind: str = "corners", min_contrast: float | None = None, mask: Any = None
) -> Features:
    """Corners, or the centres of dark and bright spots, strongest first. They have no normals.

    Args:
        image: grey, colour or with alpha, of any real type.
        kind: `"corners"` or `"blobs"`.
        min_contrast: the least `strength` (roughly the contrast, in the image's units) to keep.
            By default: well above the noise, and a tenth of the strongest keypoint's.
        mask: look only where it is true.
    """
    finder = (_corners, _blobs)[choice("kind", kind, KINDS)]
    picture = as_picture(image, mask)
    if not picture.span or min(picture.pixels.shape[:2]) < 12:
        return Features(np.empty((0, 2)))
    if min_contrast is None:
        levels = image_levels(picture)
        points, strength = finder(_planes(picture), levels.noise, max(3 * levels.grain, 1e-3), 0.1)
    else:
        floor = positive("min_contrast", min_contrast, or_zero=True) / picture.span
        points, strength = finder(_planes(picture), 0.0, max(floor, 1e-5), 0.0)
    order = np.argsort(-strength, kind="stable")
    return Features(points[order] + picture.origin, None, strength[order] * picture.span)


def _planes(picture: Picture) -> Array:
    """Float channels, NaN where masked: the filters then void whatever the mask could have touched."""
    planes = np.ascontiguousarray(normalised(picture, picture.pixels))
    if picture.valid is not None:
        planes[~picture.valid] = np.nan
    return planes


def _smooth(planes: Array, sigma: float) -> Array:
    size = 2 * math.ceil(3 * sigma) + 1
    return cv2.GaussianBlur(planes, (size, size), sigma, borderType=cv2.BORDER_REPLICATE).reshape(planes.shape)


def _peaks(response: Array, floor: float, margin: int, reach: int = 1) -> tuple[Array, Array]:
    """Rows and columns of the local maxima above `floor`, away from the border."""
    top = cv2.dilate(np.nan_to_num(response, nan=0), np.ones((2 * reach + 1,) * 2, np.uint8))
    y, x = np.nonzero(((response >= top) & (response > floor))[margin:-margin, margin:-margin])
    return y + margin, x + margin


def _apart(points: Array, strength: Array, radii: Array) -> Array:
    """Which points have no stronger one within either's radius."""
    from scipy.spatial import KDTree

    rank, keep = np.argsort(np.argsort(-strength, kind="stable")), np.ones(len(points), bool)
    for i, near in enumerate(KDTree(points).query_ball_point(points, radii) if len(points) else []):
        if len(near) > 1:
            keep[[j if rank[j] > rank[i] else i for j in near if j != i]] = False
    return keep


def _corners(planes: Array, noise: float, floor: float, share: float) -> tuple[Array, Array]:
    """Shi and Tomasi's measure over all channels, then the point where the nearby edges meet."""
    soft = _smooth(planes, 1.0)
    gx, gy = (cv2.Sobel(soft, cv2.CV_32F, *order, ksize=1).reshape(soft.shape) for order in ((1, 0), (0, 1)))
    tensor = [np.einsum("ijk,ijk->ij", a, b) / soft.shape[2] for a, b in ((gx, gx), (gx, gy), (gy, gy))]
    xx, xy, yy = (_smooth(part, 1.5) for part in tensor)
    weaker = np.maximum((xx + yy) / 2 - np.sqrt(((xx - yy) / 2) ** 2 + xy * xy), 0)
    # A jagged or curved edge has a second direction too, but a faint one.
    response = 4 * np.sqrt(weaker) * (weaker > 0.06 * (xx + yy))
    y, x = _peaks(response, max(3 * noise, floor, share * np.nanmax(response, initial=0)), 5, 2)
    points, strength = _meeting_points(tensor, x, y), response[y, x].astype(float)
    found = np.hypot(*(points - np.column_stack([x, y])).T) < 5
    points, strength = points[found], strength[found]
    keep = _apart(points, strength, np.full(len(points), 2.5))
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


def _blobs(planes: Array, noise: float, floor: float, share: float) -> tuple[Array, Array]:
    """Peaks of the Hessian's determinant, in place and in scale. Edges and lines give none."""
    found, blurred = [], 0.0
    for octave in range(_OCTAVES):
        for level in range(_LEVELS_PER_OCTAVE):
            sigma = _FIRST_SCALE * 2 ** (level / _LEVELS_PER_OCTAVE) * (2 if octave else 1)
            planes, blurred = _smooth(planes, math.sqrt(sigma**2 - blurred**2)), sigma
            size = 2 ** max(octave - 1, 0)
            if min(planes.shape[:2]) > 4 * sigma + 2:
                spots = _spots(planes, sigma, max(4.5 * noise / (sigma * size), floor))
                found.append(spots * (size, size, 1, size))
        if octave:
            planes, blurred = np.ascontiguousarray(planes[::2, ::2]), blurred / 2
    spots = np.concatenate(found)
    spots = spots[spots[:, 2] >= share * spots[:, 2].max(initial=0)]
    spots = spots[_apart(spots[:, :2], spots[:, 2], 2.2 * spots[:, 3])]
    return spots[:, :2], spots[:, 2]


def _spots(planes: Array, sigma: float, floor: float) -> Array:
    """Rows of x, y, strength and scale at one scale."""
    xx, yy = (cv2.Sobel(planes, cv2.CV_32F, *order, ksize=1).reshape(planes.shape) for order in ((2, 0), (0, 2)))
    xy = cv2.Sobel(planes, cv2.CV_32F, 1, 1, ksize=3, scale=0.25).reshape(planes.shape)
    determinant, trace = (xx * yy - xy * xy).mean(axis=2), ((xx + yy) ** 2).mean(axis=2)
    y, x = _peaks(determinant, (floor / (4 * sigma**2)) ** 2, math.ceil(1.5 * sigma))
    near = determinant[y[:, None, None] + [[-1], [0], [1]], x[:, None, None] + [-1, 0, 1]].astype(float)
    gx, gy = (near[:, 1, 2] - near[:, 1, 0]) / 2, (near[:, 2, 1] - near[:, 0, 1]) / 2
    a, c = near[:, 1, 2] + near[:, 1, 0] - 2 * near[:, 1, 1], near[:, 2, 1] + near[:, 0, 1] - 2 * near[:, 1, 1]
    b = (near[:, 2, 2] + near[:, 0, 0] - near[:, 0, 2] - near[:, 2, 0]) / 4
    with np.errstate(all="ignore"):
        dx, dy = (b * gy - c * gx) / (a * c - b * b), (b * gx - a * gy) / (a * c - b * b)
    # A spot is round and level on top. Beside a corner or a line's end, the brightness still slopes.
    slope = ((planes[y, x + 1] - planes[y, x - 1]) ** 2 + (planes[y + 1, x] - planes[y - 1, x]) ** 2).mean(axis=1) / 4
    keep = (np.hypot(dx, dy) < 1) & (near[:, 1, 1] > 0.16 * trace[y, x]) & (slope < 0.8 * sigma**2 * near[:, 1, 1])
    return np.column_stack([x + dx, y + dy, 4 * sigma**2 * np.sqrt(near[:, 1, 1]), np.full(len(x), sigma)])[keep]
