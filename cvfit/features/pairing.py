"""Strokes as pairs of facing edges.

Along each row (for upright strokes) and each column (for flat ones), an edge is linked to the next
that faces the other way and is about as strong. Close strokes make a chain whose links are by turns
strokes and strips of background.
"""

import math

import numpy as np

from cvfit.core.compiled import Array, inline, kernel, step
from cvfit.features.gradient import COLUMNS, NX, NY, STRENGTH, X, Y

AUTO, DARK, BRIGHT, BOTH = range(4)
_OPPOSED = math.cos(math.radians(30))
_ALIKE = 0.33  # The weaker side of a stroke has at least this share of the other's strength.


@inline
def _width(edges: Array, i: int, j: int) -> float:
    return abs((edges[j, X] - edges[i, X]) * edges[i, NX] + (edges[j, Y] - edges[i, Y]) * edges[i, NY])


@step
def _link(edges: Array, axis: int, max_width: float, latest: Array, earlier: Array, following: Array) -> None:
    """Scan along x (axis 0) or y (1). `following[i]` becomes the edge that i is linked to, or -1."""
    for j in range(len(edges)):
        following[j] = -1
        lane, strength = int(edges[j, Y - axis] + 0.5), abs(edges[j, STRENGTH])
        i = earlier[j] = latest[lane]
        latest[lane] = j
        for _ in range(8):  # Look back past faint edges, such as noise inside the stroke.
            if i < 0 or abs(edges[i, STRENGTH]) >= _ALIKE * strength:
                break
            i = earlier[i]
        if i < 0 or strength < _ALIKE * abs(edges[i, STRENGTH]) or abs(edges[i, STRENGTH]) < _ALIKE * strength:
            continue
        cosine = edges[i, NX] * edges[j, NX] + edges[i, NY] * edges[j, NY]
        hue = edges[i, STRENGTH] < 0 or edges[j, STRENGTH] < 0
        if (abs(cosine) if hue else -cosine) >= _OPPOSED and 1 < _width(edges, i, j) <= max_width:
            following[i] = j


@step
def _first_is_stroke(
    edges: Array, following: Array, i: int, axis: int, grey: Array, usual: float, reach: float
) -> bool:
    """Whether a chain starts with a stroke, by a vote of what marks a background.

    It lies beyond both ends of the chain, is wider than the strokes, and is the image's usual shade.
    """
    vote, sign, widths, oddness, links = 1.0 * (edges[i, X + axis] > reach), 1.0, 0.0, 0.0, 0
    total_width = total_oddness = 0.0
    while following[i] >= 0:
        j = following[i]
        shade = grey[int((edges[i, Y] + edges[j, Y] + 1) / 2), int((edges[i, X] + edges[j, X] + 1) / 2)]
        width, odd = _width(edges, i, j), abs(shade - usual)
        widths, oddness = widths + sign * width, oddness + sign * odd
        total_width, total_oddness, sign, links, i = total_width + width, total_oddness + odd, -sign, links + 1, j
    if links == 1:
        return True
    vote -= sign * (edges[i, X + axis] < grey.shape[1 - axis] - 1 - reach)
    # The alternating sums, corrected for an odd link over, compare the two kinds' means.
    wider, odder = widths / total_width - links % 2 / links, oddness / (total_oddness + 1e-9) - links % 2 / links
    return vote - min(max(6 * wider, -1.0), 1.0) + min(max(5 * odder, -1.5), 1.5) >= 0


@inline
def _write_centre(edges: Array, i: int, j: int, axis: int, centre: Array) -> bool:
    """Write the point between two edges. False if the scan along the other axis is to find it."""
    turn = math.copysign(1.0, edges[i, NX] * edges[j, NX] + edges[i, NY] * edges[j, NY])
    nx, ny = edges[i, NX] + turn * edges[j, NX], edges[i, NY] + turn * edges[j, NY]
    norm = math.copysign(math.sqrt(nx * nx + ny * ny), ny if axis else nx)
    centre[X], centre[Y] = (edges[i, X] + edges[j, X]) / 2, (edges[i, Y] + edges[j, Y]) / 2
    centre[NX], centre[NY] = nx / norm, ny / norm
    centre[STRENGTH] = -(abs(edges[i, STRENGTH]) + abs(edges[j, STRENGTH])) / 2  # It has no brighter side.
    return centre[NX + axis] >= (0.73 if axis else 0.66)


@kernel
def stroke_centres(
    edges: Array, axis: int, grey: Array, usual: float, stroke: int, max_width: float
) -> tuple[Array, Array]:
    """From the edges that rows (axis 0) or columns cut: centre points, and widths, negative for dark strokes."""
    centres, widths = np.empty((len(edges), COLUMNS), np.float32), np.empty(len(edges), np.float32)
    earlier, following, count = np.empty(len(edges), np.int32), np.empty(len(edges), np.int32), 0
    _link(edges, axis, max_width, np.full(grey.shape[axis], -1, np.int32), earlier, following)
    for start in range(len(edges)):
        if following[start] < 0:
            continue
        i, take = start, stroke != AUTO or _first_is_stroke(edges, following, start, axis, grey, usual, max_width)
        while following[i] >= 0:
            j, bright = following[i], edges[i, NX + axis] > 0
            if take and stroke != (DARK if bright else BRIGHT) and _write_centre(edges, i, j, axis, centres[count]):
                widths[count] = _width(edges, i, j) * (1 if bright else -1)
                count += 1
            following[i], i, take = -1, j, stroke != AUTO or not take
    return centres[:count], widths[:count]
