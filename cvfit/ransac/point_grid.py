"""Edge points sorted into square cells, so that a line visits only the points beside it."""

import math
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, inline, kernel, step
from cvfit.core.order import counting_sort, kth_smallest, median
from cvfit.geometry.moments import Axis, across, along

_PROBES, _NEIGHBOURS = 15, 4  # points, and their nearest: two on each side
_CELL = 8.0  # spacings: as far as a first look along an edge reaches. Sparser runs are not expected either.


class Grid(NamedTuple):
    points: Array  # cell after cell
    normals: Array
    strength: Array
    rows: Array  # where each came from
    starts: Array  # of each cell
    corner: tuple[float, float]
    size: tuple[float, float]
    cells: tuple[int, int]  # across and down
    cell: float
    spacing: float
    longest: float  # No run is longer, however far off a stray point lies.


def make_grid(points: Array, normals: Array, strength: Array) -> Grid | None:
    """None if there are too few distinct points to tell their spacing."""
    if len(points) <= _NEIGHBOURS or not (spacing := _typical_spacing(points)) < math.inf:
        return None
    x, y = points.T
    corner, size = (x.min(), y.min()), (np.ptp(x), np.ptp(y))
    cell = max(_CELL * spacing, math.hypot(*size) / math.sqrt(len(x)) / 2)  # There are few more cells than points.
    column, row = ((x - corner[0]) / cell).astype(int), ((y - corner[1]) / cell).astype(int)
    cells = int(column.max()) + 1, int(row.max()) + 1
    rows, starts = counting_sort(row * cells[0] + column, cells[0] * cells[1])
    lengths = np.sqrt(np.einsum("ij,ij->i", normals, normals))
    normals = normals / np.where(lengths > 0, lengths, np.nan)[:, None]  # One of no length fits no line.
    points, normals, strength = (part.take(rows, axis=0) for part in (points, normals, strength))
    longest = min(math.hypot(*size), _CELL * spacing * len(x)) + spacing
    return Grid(points, normals, strength, rows, starts, corner, size, cells, cell, spacing, longest)


@kernel
def _typical_spacing(points: Array) -> float:
    """The distance between neighbours along an edge: about 1 unless the caller thinned the points."""
    probes, nearest = np.empty(_PROBES), np.empty(_NEIGHBOURS + 1)
    for probe in range(_PROBES):
        k, farthest = (2 * probe + 1) * len(points) // (2 * _PROBES), math.inf
        nearest.fill(math.inf)
        for i in range(len(points)):
            squared = (points[i, 0] - points[k, 0]) ** 2 + (points[i, 1] - points[k, 1]) ** 2
            if 0 < squared < farthest:
                nearest[-1] = squared
                farthest = kth_smallest(nearest, _NEIGHBOURS - 1)  # This leaves the one to drop at the end.
        probes[probe] = math.sqrt(farthest) / 2
    return median(probes)


@step
def gather(grid: Grid, free: Array, axis: Axis, low: float, high: float, band: float, cosine: float, out: Array) -> int:
    """Collect the free points within `band` of this stretch, whose normals have this cosine with its own."""
    count, points, normals, (left, top), (columns, lines) = 0, grid.points, grid.normals, grid.corner, grid.cells
    first, last = _cells(axis.y + low * axis.dy - top, axis.y + high * axis.dy - top, band, grid.cell, lines)
    for row in range(first, last):
        enter, leave, y = low, high, top + row * grid.cell - axis.y
        if axis.dy:  # the part of the stretch that passes this row of cells
            a, b = (y - band) / axis.dy, (y + grid.cell + band) / axis.dy
            enter, leave = min(max(min(a, b), low), high), max(min(max(a, b), high), low)
        start, end = _cells(axis.x + enter * axis.dx - left, axis.x + leave * axis.dx - left, band, grid.cell, columns)
        for k in range(grid.starts[row * columns + start], grid.starts[row * columns + end]):
            near = abs(across(axis, points[k, 0], points[k, 1])) <= band
            aligned = abs(normals[k, 1] * axis.dx - normals[k, 0] * axis.dy) >= cosine
            if near and aligned and low <= along(axis, points[k, 0], points[k, 1]) <= high and free[k]:
                out[count], count = k, count + 1
    return count


@inline
def _cells(a: float, b: float, margin: float, cell: float, count: int) -> tuple[int, int]:
    """The range of the cells that reach from a to b with a margin, kept inside the grid even if they are NaN."""
    first, last = (min(a, b) - margin) / cell, (max(a, b) + margin) / cell
    return int(min(first, count - 1)) if first > 0 else 0, int(min(last, count - 1)) + 1 if last > 0 else 1
