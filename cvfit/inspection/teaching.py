"""Which of a reference picture's edges are the part's."""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np

from cvfit.core.compiled import Array, inline, kernel
from cvfit.inspection.outlines import EdgeIndex, indexed, points_near

TOO_FEW = "the reference shows too few clear edges to find the part by"
_LINK, _BEND = 2.0, 0.5  # Points of one chain are within these px, and this cosine: blur rounds a corner that much.
_LONG = 35  # times their blur: chains of grain, dust and shading are shorter
_FAINT = 0.2  # of the long chains' contrast: a fainter short one is the part's finish
_BULK = 0.98  # of the edges lie within the radius
_PLAIN = 14  # radii of edges: two circles have 12, and a comb of 15 teeth 11. With more, they crowd the voting cells.
_RASTER = 256  # cells along the longer side of the map on which a hull is drawn


class Centred(NamedTuple):
    edges: Array  # about `origin`
    origin: Array
    radius: float

    @property
    def is_plain(self) -> bool:
        return len(self.edges) <= _PLAIN * self.radius


def edges_of_part(edges: Array) -> Centred:
    """The long chains, however faint beside a label or a glint, and the clear short ones among them."""
    if not len(edges):
        raise ValueError(TOO_FEW)
    index = indexed(edges, _LINK)
    edges, chains = index[0], _chains(index)
    is_long = np.bincount(chains, 1 / edges["blur"])[chains] > _LONG
    if not is_long.any():
        raise ValueError(TOO_FEW)
    is_clear = edges["strength"] > _FAINT * np.median(edges["strength"][is_long])
    edges = edges[is_long | (is_clear & _in_hull(np.column_stack([edges["x"], edges["y"]]), is_long))]
    origin = np.array([edges["x"].mean(), edges["y"].mean()])
    edges["x"] -= origin[0]
    edges["y"] -= origin[1]
    return Centred(edges, origin, float(np.quantile(np.hypot(edges["x"], edges["y"]), _BULK)))


@kernel
def _chains(fields: Any) -> Array:
    """For each point, one that stands for all those linked to it."""
    index = EdgeIndex(*fields)
    roots = np.arange(len(index.edges))
    for i in range(len(roots)):
        own = index.edges[i]
        for row in range(-1, 2):
            first, last = points_near(index, own.x, own.y + row * _LINK, _LINK)
            for k in range(first, last):
                other = index.edges[k]
                if (
                    math.hypot(other.x - own.x, other.y - own.y) < _LINK
                    and own.nx * other.nx + own.ny * other.ny > _BEND
                ):
                    roots[_root(roots, k)] = _root(roots, i)
    for i in range(len(roots)):
        roots[i] = _root(roots, i)
    return roots


@inline
def _root(roots: Array, i: int) -> int:
    while roots[i] != i:
        roots[i] = roots[roots[i]]
        i = roots[i]
    return i


def _in_hull(points: Array, chosen: Array) -> Array:
    """Which lie in the convex hull of the chosen ones, or on it."""
    low, span = points[chosen].min(axis=0), np.ptp(points[chosen], axis=0).max()
    cells = np.rint(((points - low) * (_RASTER / span) + 2).clip(0, _RASTER + 4)).astype(np.int32)
    drawn: Any = np.zeros((_RASTER + 5,) * 2, np.uint8)
    cv2.fillConvexPoly(drawn, cv2.convexHull(cells[chosen]), (1,))
    return np.asarray(cv2.dilate(drawn, np.ones((3, 3), np.uint8))[cells[:, 1], cells[:, 0]] > 0)
