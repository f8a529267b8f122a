"""Edge points sorted so that the nearest is quick to find, and even samples of them as a part's outline."""

import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, inline, kernel, step, u64
from cvfit.core.order import counting_sort
from cvfit.features.edges import find_edges
from cvfit.geometry.camera import Camera
from cvfit.geometry.points import Features

_FIELDS = ("x", "y", "nx", "ny", "strength", "blur")
EDGE = np.dtype([(name, float) for name in _FIELDS])
SPACING = 2.5  # px: the least from one sample of an outline to the next
ALIKE_SAMPLES = 3  # So many in a row err together, as blur and grain reach that far.
_ALIGNED = math.cos(math.radians(25))  # Normals of one edge agree this well: a faint point's errs by 10 degrees.
_STRONG, _TOP = 0.4, 0.9  # this share of that quantile of the strengths
_SAME_EDGE = 1.0  # px across, within which neighbouring points are of one edge
_WIDEST = 1.0  # of the picture's size, on each side. Towards a horizon, undistorted points run off without limit.


class EdgeIndex(NamedTuple):
    edges: Array  # cell after cell, row after row
    starts: Array  # of each cell
    left: float
    top: float
    cell: float
    columns: int
    rows: int


def strong_edges(image: Any, mask: Any) -> Features:
    """All that are nearly as strong as the strongest, even where `find_edges` takes them for texture."""
    found = find_edges(image, mask=mask)
    if not len(found):
        return found
    return find_edges(image, mask=mask, min_contrast=_STRONG * float(np.quantile(found.strength, _TOP)))


def edges_of(found: Features, camera: Camera | None, shrink: int, shape: tuple[int, ...]) -> Array:
    """As `EDGE` records, from a picture of this shape that was shrunk. Places are undistorted ones over `shrink`."""
    assert found.normals is not None
    table = np.empty((len(found), len(_FIELDS)))
    points, normals = table[:, :2], table[:, 2:4]
    points[:], normals[:] = found.points + (1 - 1 / shrink) / 2, found.normals
    table[:, 4], table[:, 5] = found.strength, found.scales
    if camera is not None:
        size = np.array(shape[1::-1])
        here, ahead = camera.undistort(shrink * points + [0 * normals, normals[:, ::-1] * (1, -1)], strict=False)
        points[:], normals[:] = here / shrink, (ahead - here)[:, ::-1] * (-1, 1) / np.hypot(*(ahead - here).T)[:, None]
        table = table[(np.maximum(abs(here - size / 2), abs(ahead - size / 2)) < (0.5 + _WIDEST) * size).all(axis=1)]
    return table.view(EDGE)[:, 0]


@step
def bounds_of(edges: Array) -> tuple[float, float, float, float]:
    """Left, top, right and bottom. There must be an edge."""
    left, top, right, bottom = edges[0].x, edges[0].y, edges[0].x, edges[0].y
    for edge in edges:
        left, top, right, bottom = min(left, edge.x), min(top, edge.y), max(right, edge.x), max(bottom, edge.y)
    return left, top, right, bottom


@kernel
def indexed(edges: Array, cell: float) -> Any:
    """The fields of an `EdgeIndex`."""
    (left, top, right, bottom), labels = bounds_of(edges), np.empty(len(edges), np.int64)
    columns, rows = int((right - left) / cell) + 2, int((bottom - top) / cell) + 2
    for i in range(len(edges)):
        labels[i] = int((edges[i].y - top) / cell) * columns + int((edges[i].x - left) / cell)
    (order, starts), in_order = counting_sort(labels, columns * rows), np.empty_like(edges)
    for k in range(len(order)):
        in_order[k] = edges[order[k]]
    return in_order, starts, left, top, cell, columns, rows


@inline
def _cells_near(place: float, reach: float, cell: float, count: int) -> tuple[int, int]:
    return int(min(max((place - reach) / cell, 0.0), count)), int(min(max((place + reach) / cell + 1, 0.0), count))


@inline
def points_near(index: EdgeIndex, x: float, y: float, reach: float) -> tuple[int, int]:
    """The range of those in y's row of cells that may lie within `reach` of x."""
    (first, last), row = _cells_near(x - index.left, reach, index.cell, index.columns), (y - index.top) // index.cell
    if not 0 <= row < index.rows:
        return 0, 0
    return index.starts[int(row) * index.columns + first], index.starts[int(row) * index.columns + last]


@inline
def offset_to_edge(index: EdgeIndex, x: float, y: float, nx: float, ny: float, reach: float) -> float:
    """How far along a normal the nearest edge that runs the same way lies; infinite if none is within `reach`."""
    best = nearest(index, x, y, nx, ny, index.cell / 2) if reach > index.cell else -1  # Most are close by.
    best = nearest(index, x, y, nx, ny, reach) if best < 0 else best
    return math.inf if best < 0 else (index.edges[best].x - x) * nx + (index.edges[best].y - y) * ny


@inline
def nearest(index: EdgeIndex, x: float, y: float, nx: float, ny: float, reach: float) -> int:
    """The position of that edge's nearest point, or -1."""
    first, last = _cells_near(x - index.left, reach, index.cell, index.columns)
    top, bottom = _cells_near(y - index.top, reach, index.cell, index.rows)
    least, best = reach * reach, -1
    for row in range(top * index.columns, bottom * index.columns, index.columns):
        for k in range(index.starts[u64(row + first)], index.starts[u64(row + last)]):
            edge = index.edges[u64(k)]
            square = (edge.x - x) ** 2 + (edge.y - y) ** 2
            is_nearer = (square < least) & (abs(edge.nx * nx + edge.ny * ny) > _ALIGNED)
            least, best = square if is_nearer else least, k if is_nearer else best
    return best


@kernel
def evenly_sampled(fields: Any, spacing: float) -> Array:
    """The means of short stretches of the edges, from `spacing` to twice that apart. Scraps are left out."""
    index, count = EdgeIndex(*fields), 0
    samples, taken = np.empty_like(index.edges), np.zeros(len(index.edges), np.bool_)
    for i in range(len(index.edges)):
        if not taken[i]:
            count += _mean_around(index, index.edges[i], spacing, taken, samples[count]) > spacing
    return samples[:count]


@step
def _mean_around(index: EdgeIndex, seed: Any, reach: float, taken: Array, mean: Any) -> int:
    """Fill `mean` from the points of the seed's edge within `reach`, and mark them as taken. Returns their number."""
    first, last = _cells_near(seed.x - index.left, reach, index.cell, index.columns)
    top, bottom = _cells_near(seed.y - index.top, reach, index.cell, index.rows)
    x, y, nx, ny, count = 0.0, 0.0, 0.0, 0.0, 0
    for row in range(top * index.columns, bottom * index.columns, index.columns):
        for k in range(index.starts[row + first], index.starts[row + last]):
            edge = index.edges[k]
            dx, dy = edge.x - seed.x, edge.y - seed.y
            is_near = dx * dx + dy * dy <= reach * reach and abs(dx * seed.nx + dy * seed.ny) < _SAME_EDGE
            if is_near and edge.nx * seed.nx + edge.ny * seed.ny > _ALIGNED:
                x, y, nx, ny, count, taken[k] = x + edge.x, y + edge.y, nx + edge.nx, ny + edge.ny, count + 1, True
    mean.x, mean.y, mean.strength, mean.blur = x / count, y / count, seed.strength, seed.blur
    mean.nx, mean.ny = nx / math.hypot(nx, ny), ny / math.hypot(nx, ny)
    return count


def some_of(samples: Array, most: int) -> Array:
    """Evenly over their directions, so that a short end keeps its share."""
    order, count = np.argsort(np.arctan2(samples["ny"], samples["nx"])), min(len(samples), most)
    return samples[np.sort(order[np.arange(count) * len(samples) // max(count, 1)])]
