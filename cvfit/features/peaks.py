"""What corners and blobs share: blurring, and picking peaks of a response."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from cvfit.core.compiled import Array
from cvfit.features.noise import TILE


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


def _neighbours(points: Array, radii: Array) -> tuple[Array, Array]:
    """Pairs of rows, of which the second lies within the first one's radius."""
    from scipy.spatial import KDTree

    near = KDTree(points).query_ball_point(points, radii) if len(points) else []
    return np.repeat(np.arange(len(points)), [*map(len, near)]), np.concatenate([[], *near]).astype(int)


def apart(points: Array, strength: Array, radii: Array) -> Array:
    """Which points have no stronger one within either's radius."""
    rank, keep = np.argsort(np.argsort(-strength, kind="stable")), np.ones(len(points), bool)
    own, other = _neighbours(points, radii)
    keep[np.where(rank[own] > rank[other], own, other)[own != other]] = False
    return keep


def not_outshone(points: Array, strength: Array, radii: Array, share: float) -> Array:
    """Which points have this share of the strength of any within whose radius they lie. The rest are its echoes."""
    keep, (own, other) = np.ones(len(points), bool), _neighbours(points, radii)
    keep[other[strength[other] < share * strength[own]]] = False
    return keep


class Levels(NamedTuple):
    """What a keypoint must exceed. The maps have a value for each tile."""

    noise: Array  # the standard deviation of white noise that would be as rough
    floor: Array  # a contrast
    share: float  # of a neighbour's strength

    def least(self, sigmas: float) -> Array:
        return np.asarray(np.maximum(sigmas * self.noise, self.floor))


def in_tiles(tiles: Array, x: Array, y: Array) -> Array:
    return np.asarray(tiles[np.minimum(y // TILE, len(tiles) - 1), np.minimum(x // TILE, tiles.shape[1] - 1)])
