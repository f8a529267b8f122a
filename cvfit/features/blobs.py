"""Dark and bright spots of any size."""

import math

import cv2
import numpy as np

from cvfit.core.compiled import Array, f64, kernel
from cvfit.features.image import brightness
from cvfit.features.peaks import Levels, apart, dot, in_tiles, not_outshone, peaks, smooth

_LEVELS_PER_OCTAVE, _FIRST_SCALE, _OCTAVES = 3, 1.2, 5  # blobs of about 2 to 100 px across
_LARGE = 5.0  # Above this scale a spot is placed by its rim.
_SIGMAS = 4.5  # The filter's noise falls in proportion to its scale.
_ECHO = 10.0  # scales: so far the filter, at larger scales, still feels a spot


def blobs(planes: Array, levels: Levels) -> tuple[Array, Array]:
    """Peaks of the Hessian's determinant, in place and in scale. Edges and lines give none."""
    found, blurred, sharp = [np.empty((0, 5))], 0.0, smooth(planes, 1.5)
    for octave in range(_OCTAVES):
        for level in range(_LEVELS_PER_OCTAVE):
            sigma = _FIRST_SCALE * 2 ** (level / _LEVELS_PER_OCTAVE)
            sigma *= 1.26 if octave else 1  # Coarser grids need a little more blur to place a peak.
            planes, blurred, size = smooth(planes, math.sqrt(sigma**2 - blurred**2)), sigma, 2**octave
            if min(planes.shape[:2]) > 4 * sigma + 2:
                least = levels.least(_SIGMAS / (sigma * size))
                spots = _spots(planes, sigma, least.min()) * (size, size, 1, size, 1)
                found.append(spots[spots[:, 2] > in_tiles(least, *spots[:, :2].T.astype(int))])
        planes, blurred = np.ascontiguousarray(planes[::2, ::2]), blurred / 2
    spots = np.concatenate(found)
    spots = spots[not_outshone(spots[:, :2], spots[:, 2], _ECHO * spots[:, 3], levels.share)]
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


@kernel
def _centre_of_rim(soft: Array, x0: float, y0: float, sigma: float) -> tuple[float, float]:
    """Where the gradients of a spot's own rim point. The wide filter that found it also felt its neighbours."""
    x, y, reach, (height, width, channels) = x0, y0, int(2 * sigma), soft.shape
    sides, stride = np.zeros(channels), 1 + reach // 24
    for attempt in range(3):  # The first only learns which way each channel steps.
        a = b = c = p = q = 0.0
        for row in range(max(int(y) - reach, 1), min(int(y) + reach + 2, height - 1), stride):
            for column in range(max(int(x) - reach, 1), min(int(x) + reach + 2, width - 1), stride):
                dx, dy = column - x, row - y
                nearness = 1 - (dx * dx + dy * dy) / (2 * sigma) ** 2
                for k in range(channels if nearness > 0 else 0):
                    gx, gy = (
                        soft[row, column + 1, k] - soft[row, column - 1, k],
                        soft[row + 1, column, k] - soft[row - 1, column, k],
                    )
                    outward = gx * dx + gy * dy
                    if attempt == 0 and not math.isnan(outward):
                        sides[k] += outward * nearness**2
                    elif outward * sides[k] > 0:
                        weight, miss = (
                            (outward**2 / (dx * dx + dy * dy)) ** 4 / f64(gx * gx + gy * gy) ** 3,
                            gy * dx - gx * dy,
                        )
                        a, b, c = a + weight * gy * gy, b - weight * gx * gy, c + weight * gx * gx
                        p, q = p + weight * gy * miss, q - weight * gx * miss
        if attempt:
            x, y = x + (c * p - b * q) / (a * c - b * b), y + (a * q - b * p) / (a * c - b * b)
        if not math.hypot(x - x0, y - y0) < sigma / 2:
            return x0, y0
    return x, y


def _spots(planes: Array, sigma: float, floor: float) -> Array:
    """Rows of x, y, strength, scale and whether it is dark, at one scale."""
    xx, yy = (cv2.Sobel(planes, cv2.CV_32F, *order, ksize=1).reshape(planes.shape) for order in ((2, 0), (0, 2)))
    xy = cv2.Sobel(planes, cv2.CV_32F, 1, 1, ksize=3, scale=0.25).reshape(planes.shape)
    determinant, trace = dot(xx, yy) - dot(xy, xy), xx + yy
    y, x = peaks(determinant, (floor / (4 * sigma**2)) ** 2, math.ceil(1.5 * sigma))
    near = determinant[y[:, None, None] + [[-1], [0], [1]], x[:, None, None] + [-1, 0, 1]].astype(float)
    gx, gy = (near[:, 1, 2] - near[:, 1, 0]) / 2, (near[:, 2, 1] - near[:, 0, 1]) / 2
    a, c = near[:, 1, 2] + near[:, 1, 0] - 2 * near[:, 1, 1], near[:, 2, 1] + near[:, 0, 1] - 2 * near[:, 1, 1]
    b = (near[:, 2, 2] + near[:, 0, 0] - near[:, 0, 2] - near[:, 2, 0]) / 4
    with np.errstate(all="ignore"):
        dx, dy = (b * gy - c * gx) / (a * c - b * b), (b * gx - a * gy) / (a * c - b * b)
    # A spot is round and level on top. Beside a corner or a line's end, the brightness still slopes.
    slope = ((planes[y, x + 1] - planes[y, x - 1]) ** 2 + (planes[y + 1, x] - planes[y - 1, x]) ** 2).mean(axis=1) / 4
    keep = (
        (np.hypot(dx, dy) < 1)
        & (near[:, 1, 1] > 0.16 * (trace[y, x] ** 2).mean(axis=1))
        & (slope < 0.8 * sigma**2 * near[:, 1, 1])
    )
    strength, dark = 4 * sigma**2 * np.sqrt(near[:, 1, 1]), brightness(trace[y, x]) > 0
    return np.column_stack([x + dx, y + dy, strength, np.full(len(x), sigma), dark])[keep]
