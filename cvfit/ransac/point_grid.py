"""Edge points sorted into square cells, so that a line visits only the points beside it."""

import math
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, f32, inline, kernel, larger, rows_of, smaller, step, u64
from cvfit.core.order import counting_sort, kth_smallest, median
from cvfit.geometry.moments import Axis, across, along

_PROBES, _NEIGHBOURS = 15, 4  # points, and their nearest: two on each side
_LEAST_BLUR = 0.6  # Points are a pixel apart, so they are alike over at least that much.
_MARGIN = 20.0  # about the points, that their picture is taken to have
_LEEWAY = 0.8  # bands, for each spacing of a point's blur
_BLOCK = 256  # points
_CELL = 8.0  # spacings: as far as a first look along an edge reaches. Sparser runs are not expected either.


class Grid(NamedTuple):
    points: Array  # cell after cell
    normals: Array
    blurs: Array  # that found them, in spacings
    most_leeway: float
    cover: float  # the share of the picture within half a blur of a point
    strength: Array  # in the caller's order
    rows: Array  # where each came from
    starts: Array  # of each cell
    corner: tuple[float, float]
    size: tuple[float, float]
    cells: tuple[int, int]  # across and down
    cell: float
    spacing: float
    longest: float  # No run is longer, however far off a stray point lies.


@inline
def leeway(blur: float) -> float:
    """How many bands a point may lie from a line. A soft edge has no one place."""
    return larger(f32(_LEEWAY * blur), 1)


def make_grid(points: Array, normals: Array, strength: Array, scales: Array) -> Grid | None:
    """None if there are too few distinct points to tell their spacing."""
    if len(points) <= _NEIGHBOURS or not (spacing := _typical_spacing(points)) < math.inf:
        return None
    return _sorted_into_cells(points, normals, strength, scales, spacing)


@kernel
def _sorted_into_cells(points: Array, normals: Array, strength: Array, scales: Array, spacing: float) -> Grid:
    left, top, right, bottom = math.inf, math.inf, -math.inf, -math.inf
    for i in range(rows_of(points)):
        left, top = smaller(left, points[i, 0]), smaller(top, points[i, 1])
        right, bottom = larger(right, points[i, 0]), larger(bottom, points[i, 1])
    size, labels = (right - left, bottom - top), np.empty(len(points), np.int64)
    cell = max(_CELL * spacing, math.hypot(*size) / math.sqrt(len(points)) / 2)  # There are few more cells than points.
    columns, lines = int(size[0] / cell) + 1, int(size[1] / cell) + 1
    for i in range(rows_of(points)):
        labels[i] = min(int((points[i, 1] - top) / cell), lines - 1) * columns + min(
            int((points[i, 0] - left) / cell), columns - 1
        )
    rows, starts = counting_sort(labels, columns * lines)
    places, directions = np.empty((len(rows), 2)), np.empty((len(rows), 2), np.float32)
    blurs, total = np.empty(len(rows), np.float32), 0.0
    for k in range(len(rows)):
        i = u64(rows[k])
        blurs[k] = larger(f32(scales[i] / spacing), _LEAST_BLUR)
        total += blurs[k]
        length = math.sqrt(
            normals[i, 0] * normals[i, 0] + normals[i, 1] * normals[i, 1]
        )  # One of no length fits no line.
        places[k, 0], places[k, 1], directions[k, 0], directions[k, 1] = (
            points[i, 0],
            points[i, 1],
            normals[i, 0] / length,
            normals[i, 1] / length,
        )
    longest = min(math.hypot(*size), _CELL * spacing * len(rows)) + spacing
    cover = total / ((size[0] / spacing + _MARGIN) * (size[1] / spacing + _MARGIN))
    return Grid(
        places,
        directions,
        blurs,
        leeway(blurs.max()),
        cover,
        strength,
        rows,
        starts,
        (left, top),
        size,
        (columns, lines),
        cell,
        spacing,
        longest,
    )


@inline
def _squared_distance(points: Array, i: int, k: int) -> float:
    return (points[i, 0] - points[k, 0]) ** 2 + (points[i, 1] - points[k, 1]) ** 2


@step
def _farthest_neighbour(points: Array, k: int, nearest: Array) -> float:
    """The squared distance from point k to the last of its neighbours. Blocks that hold none are skipped."""
    farthest, blocks = math.inf, (len(points) + _BLOCK - 1) // _BLOCK
    for j in range(len(nearest)):
        nearest[j] = math.inf
    for turn in range(blocks):
        first = (k // _BLOCK + turn) % blocks * _BLOCK  # Neighbours tend to be near in the list, too.
        block, least, x, y = points[first : first + _BLOCK], math.inf, points[k, 0], points[k, 1]
        for i in range(rows_of(block)):
            least = smaller(least, (block[i, 0] - x) ** 2 + (block[i, 1] - y) ** 2)
        for i in range(len(block) if least < farthest else 0):
            nearest[-1] = _squared_distance(points, first + i, k)
            if 0 < nearest[-1] < farthest:
                farthest = kth_smallest(nearest, _NEIGHBOURS - 1)  # This leaves the one to drop at the end.
    return farthest


@kernel
def _typical_spacing(points: Array) -> float:
    """The distance between neighbours along an edge: about 1 unless the caller thinned the points."""
    probes, nearest = np.empty(_PROBES), np.empty(_NEIGHBOURS + 1)
    for probe in range(_PROBES):
        probes[probe] = (
            math.sqrt(_farthest_neighbour(points, (2 * probe + 1) * len(points) // (2 * _PROBES), nearest)) / 2
        )
    return median(probes)


@step
def gather(
    grid: Grid, free: Array, axis: Axis, low: float, high: float, band: float, most: float, cosine: float, out: Array
) -> int:
    """Collect the free points within `band` of this stretch, whose normals have this cosine with its own.

    A blurred point has its leeway, and is left out if that is over `most`. `out` needs a row to spare.
    """
    count, points, normals, (left, top), (columns, lines) = 0, grid.points, grid.normals, grid.corner, grid.cells
    own_band, band = band, band * most
    first, last = _cells(axis.y + low * axis.dy - top, axis.y + high * axis.dy - top, band, grid.cell, lines)
    for row in range(first, last):
        enter, leave, y = low, high, top + row * grid.cell - axis.y
        if axis.dy:  # the part of the stretch that passes this row of cells
            a, b = (y - band) / axis.dy, (y + grid.cell + band) / axis.dy
            enter, leave = min(max(min(a, b), low), high), max(min(max(a, b), high), low)
        start, end = _cells(axis.x + enter * axis.dx - left, axis.x + leave * axis.dx - left, band, grid.cell, columns)
        for k in range(u64(grid.starts[row * columns + start]), u64(grid.starts[row * columns + end])):
            own = leeway(grid.blurs[k])
            near = abs(across(axis, points[k, 0], points[k, 1])) <= own_band * own
            aligned = abs(normals[k, 1] * axis.dx - normals[k, 0] * axis.dy) >= cosine
            place = along(axis, points[k, 0], points[k, 1])
            out[u64(count)] = k
            count += near & aligned & (own <= most) & (low <= place) & (place <= high) & free[k]
    return count


@inline
def _cells(a: float, b: float, margin: float, cell: float, count: int) -> tuple[int, int]:
    """The range of the cells that reach from a to b with a margin, kept inside the grid even if they are NaN."""
    first, last = (min(a, b) - margin) / cell, (max(a, b) + margin) / cell
    return int(min(first, count - 1)) if first > 0 else 0, int(min(last, count - 1)) + 1 if last > 0 else 1
