"""What corners and blobs share: blurring, and picking peaks of a response."""

import math

import cv2
import numpy as np

from cvfit.core.compiled import Array


def smooth(planes: Array, sigma: float) -> Array:
    size = 2 * math.ceil(3 * sigma) + 1
    return cv2.GaussianBlur(planes, (size, size), sigma, borderType=cv2.BORDER_REPLICATE).reshape(planes.shape)


def dot(a: Array, b: Array) -> Array:
    """The product of two `(H, W, channels)` arrays, averaged over the channels."""
    product, channels = a * b, a.shape[2]
    return product[..., 0] if channels == 1 else cv2.transform(product, np.full((1, channels), 1 / channels))


def peaks(response: Array, floor: float, margin: int, reach: int = 1) -> tuple[Array, Array]:
    """Rows and columns of the local maxima above `floor`, away from the border."""
    top = cv2.dilate(np.fmax(response, 0), np.ones((2 * reach + 1,) * 2, np.uint8))
    y, x = np.divmod(np.flatnonzero((response >= top) & (response > floor)), response.shape[1])
    inside = (np.minimum(x, y) >= margin) & (y < len(response) - margin) & (x < response.shape[1] - margin)
    return y[inside], x[inside]


def apart(points: Array, strength: Array, radii: Array) -> Array:
    """Which points have no stronger one within either's radius."""
    from scipy.spatial import KDTree

    rank, keep = np.argsort(np.argsort(-strength, kind="stable")), np.ones(len(points), bool)
    if len(points):
        near = KDTree(points).query_ball_point(points, radii)
        own, other = np.repeat(np.arange(len(points)), [*map(len, near)]), np.concatenate(near)
        keep[np.where(rank[own] > rank[other], own, other)[own != other]] = False
    return keep
