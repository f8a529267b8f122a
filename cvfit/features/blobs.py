"""Dark and bright spots of any size."""

import math

import cv2
import numpy as np

from cvfit.compiled import Array
from cvfit.features.image import brightness
from cvfit.features.peaks import apart, peaks, smooth

_LEVELS_PER_OCTAVE, _FIRST_SCALE, _OCTAVES = 3, 1.2, 5  # blobs of about 2 to 100 px across
_LARGE = 5.0  # Above this scale a spot is placed by its rim.


def blobs(planes: Array, noise: float, floor: float, share: float) -> tuple[Array, Array]:
    """Peaks of the Hessian's determinant, in place and in scale. Edges and lines give none."""
    found, blurred, sharp = [np.empty((0, 5))], 0.0, planes
    for octave in range(_OCTAVES):
        for level in range(_LEVELS_PER_OCTAVE):
            sigma = _FIRST_SCALE * 2 ** (level / _LEVELS_PER_OCTAVE) * (2 if octave else 1)
            planes, blurred = smooth(planes, math.sqrt(sigma**2 - blurred**2)), sigma
            size = 2 ** max(octave - 1, 0)
            if min(planes.shape[:2]) > 4 * sigma + 2:
                spots = _spots(planes, sigma, max(4.5 * noise / (sigma * size), floor))
                found.append(spots * (size, size, 1, size, 1))
        if octave:
            planes, blurred = np.ascontiguousarray(planes[::2, ::2]), blurred / 2
    spots = np.concatenate(found)
    spots = spots[spots[:, 2] >= share * spots[:, 2].max(initial=0)]
    spots = spots[apart(spots[:, :2], spots[:, 2], np.maximum(1.45 * spots[:, 3], 2.5))]
    spots = spots[~_between_others(spots)]
    for k in np.flatnonzero(spots[:, 3] > _LARGE):
        spots[k, :2] = _centre_of_rim(sharp, *spots[k, [0, 1, 3]])
    return spots[:, :2], spots[:, 2]


def _between_others(spots: Array) -> Array:
    """The background between stronger spots of the other kind is a spot to the filter, but not to the eye."""
    from scipy.spatial import KDTree

    if len(spots) < 3:
        return np.zeros(len(spots), bool)
    distances, rows = (part[:, 1:] for part in KDTree(spots[:, :2]).query(spots[:, :2], min(7, len(spots))))
    own, near = spots[:, None], spots[rows]
    rivals = (near[..., 4] != own[..., 4]) & (near[..., 2] > own[..., 2])
    return (rivals & (distances < 2.2 * (near[..., 3] + own[..., 3]))).sum(axis=1) >= 2


def _centre_of_rim(planes: Array, x: float, y: float, sigma: float) -> Array:
    """Where the gradients of a spot's own rim point. The wide filter that found it also felt its neighbours."""
    left, top = max(int(x - 2.2 * sigma), 0), max(int(y - 2.2 * sigma), 0)
    patch = smooth(np.ascontiguousarray(planes[top : int(y + 2.2 * sigma) + 2, left : int(x + 2.2 * sigma) + 2]), 1.5)
    gy, gx = np.nan_to_num(np.gradient(patch, axis=(0, 1)))
    centre, (rows, columns) = np.array([x - left, y - top]), np.indices(patch.shape[:2])[..., None]
    for _ in range(3):
        dx, dy = columns - centre[0], rows - centre[1]
        squares, outward = dx * dx + dy * dy, gx * dx + gy * dy
        radial = outward**2 / (squares * (gx * gx + gy * gy) + 1e-30)
        own = (outward * (outward * np.exp(-squares / (2 * sigma**2))).sum(axis=(0, 1)) > 0) * (
            squares < (2 * sigma) ** 2
        )
        weights = own * radial**4 * (gx * gx + gy * gy)
        normals, misses = np.stack([gy, -gx]).reshape(2, -1), (gy * dx - gx * dy).ravel()
        centre += np.linalg.lstsq((normals * weights.ravel()) @ normals.T, (normals * weights.ravel()) @ misses)[0]
    return centre + np.array([left, top]) if math.dist(centre, (x - left, y - top)) < sigma / 2 else np.array([x, y])


def _spots(planes: Array, sigma: float, floor: float) -> Array:
    """Rows of x, y, strength, scale and whether it is dark, at one scale."""
    xx, yy = (cv2.Sobel(planes, cv2.CV_32F, *order, ksize=1).reshape(planes.shape) for order in ((2, 0), (0, 2)))
    xy = cv2.Sobel(planes, cv2.CV_32F, 1, 1, ksize=3, scale=0.25).reshape(planes.shape)
    determinant, trace = (xx * yy - xy * xy).mean(axis=2), ((xx + yy) ** 2).mean(axis=2)
    y, x = peaks(determinant, (floor / (4 * sigma**2)) ** 2, math.ceil(1.5 * sigma))
    near = determinant[y[:, None, None] + [[-1], [0], [1]], x[:, None, None] + [-1, 0, 1]].astype(float)
    gx, gy = (near[:, 1, 2] - near[:, 1, 0]) / 2, (near[:, 2, 1] - near[:, 0, 1]) / 2
    a, c = near[:, 1, 2] + near[:, 1, 0] - 2 * near[:, 1, 1], near[:, 2, 1] + near[:, 0, 1] - 2 * near[:, 1, 1]
    b = (near[:, 2, 2] + near[:, 0, 0] - near[:, 0, 2] - near[:, 2, 0]) / 4
    with np.errstate(all="ignore"):
        dx, dy = (b * gy - c * gx) / (a * c - b * b), (b * gx - a * gy) / (a * c - b * b)
    # A spot is round and level on top. Beside a corner or a line's end, the brightness still slopes.
    slope = ((planes[y, x + 1] - planes[y, x - 1]) ** 2 + (planes[y + 1, x] - planes[y - 1, x]) ** 2).mean(axis=1) / 4
    keep = (np.hypot(dx, dy) < 1) & (near[:, 1, 1] > 0.16 * trace[y, x]) & (slope < 0.8 * sigma**2 * near[:, 1, 1])
    strength, dark = 4 * sigma**2 * np.sqrt(near[:, 1, 1]), brightness(xx[y, x] + yy[y, x]) > 0
    return np.column_stack([x + dx, y + dy, strength, np.full(len(x), sigma), dark])[keep]
