"""What corners and blobs share: blurring, and picking peaks of a response."""

import math

import cv2
import numpy as np

from cvfit.compiled import Array


def smooth(planes: Array, sigma: float) -> Array:
    size = 2 * math.ceil(3 * sigma) + 1
    return cv2.GaussianBlur(planes, (size, size), sigma, borderType=cv2.BORDER_REPLICATE).reshape(planes.shape)


def peaks(response: Array, floor: float, margin: int, reach: int = 1) -> tuple[Array, Array]:
    """Rows and columns of the local maxima above `floor`, away from the border."""
    top = cv2.dilate(np.nan_to_num(response, nan=0), np.ones((2 * reach + 1,) * 2, np.uint8))
    y, x = np.nonzero(((response >= top) & (response > floor))[margin:-margin, margin:-margin])
    return y + margin, x + margin


def apart(points: Array, strength: Array, radii: Array) -> Array:
    """Which points have no stronger one within either's radius."""
    from scipy.spatial import KDTree

    rank, keep = np.argsort(np.argsort(-strength, kind="stable")), np.ones(len(points), bool)
    for i, near in enumerate(KDTree(points).query_ball_point(points, radii) if len(points) else []):
        if len(near) > 1:
            keep[[j if rank[j] > rank[i] else i for j in near if j != i]] = False
    return keep
