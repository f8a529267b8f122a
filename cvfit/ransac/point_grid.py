"""Edge points sorted into square cells, so that a line visits only the points beside it."""

import math
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, kernel, step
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
    left: float
    top: float
    width: float
    height: float
    cell: float
    spacing: float
    longest: float  # No run is longer, however far off a stray point lies.


def make_grid(points: Array, normals: Array, strength: Array) -> Grid:
    (x, y), spacing = points.T, _typical_spacing(points)
    left, top, width, height = x.min(), y.min(), np.ptp(x), np.ptp(y)
    diagonal = math.hypot(width, height)
    cell = max(_CELL * spacing, diagonal / math.sqrt(len(points)) / 2)  # There are never many more cells than points.
    columns, lines = int(width / cell) + 1, int(height / cell) + 1
    rows, starts = counting_sort(
        ((y - top) / cell).astype(int) * columns + ((x - left) / cell).astype(int), columns * lines
    )
    with np.errstate(invalid="ignore"):  # A normal of no length fits no line.
        normals = (normals / np.sqrt(np.einsum("ij,ij->i", normals, normals))[:, None]).take(rows, axis=0)
    longest = min(diagonal, _CELL * spacing * len(points)) + spacing
    return Grid(
        points.take(rows, axis=0),
        normals,
        strength[rows],
        rows,
        starts,
        left,
        top,
        width,
        height,
        cell,
        spacing,
        longest,
    )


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
def gather(
    grid: Grid, free: Array, axis: Axis, low: float, high: float, band: float, cosine: float, found: Array
) -> int:
    """Collect the free points within `band` of this stretch, whose normals have this cosine with its own."""
    count, columns, cell = 0, int(grid.width / grid.cell) + 1, grid.cell
    y1, y2 = axis.y + low * axis.dy - grid.top, axis.y + high * axis.dy - grid.top
    for row in range(int(max(min(y1, y2) - band, 0.0) / cell), int(min(max(y1, y2) + band, grid.height) / cell) + 1):
        enter, leave = low, high
        if axis.dy:  # the part of the stretch that passes this row of cells
            a, b = (
                (grid.top + row * cell - band - axis.y) / axis.dy,
                (grid.top + (row + 1) * cell + band - axis.y) / axis.dy,
            )
            enter, leave = max(min(a, b), low), min(max(a, b), high)
        x1, x2 = axis.x + enter * axis.dx - grid.left, axis.x + leave * axis.dx - grid.left
        left = int(min(max((min(x1, x2) - band) / cell, 0.0), columns - 0.5))
        right = int(min(max((max(x1, x2) + band) / cell, 0.0), columns - 0.5))
        for k in range(grid.starts[row * columns + left], grid.starts[row * columns + right + 1]):
            x, y, facing = (
                grid.points[k, 0],
                grid.points[k, 1],
                grid.normals[k, 1] * axis.dx - grid.normals[k, 0] * axis.dy,
            )
            if (
                abs(across(axis, x, y)) <= band
                and abs(facing) >= cosine
                and low <= along(axis, x, y) <= high
                and free[k]
            ):
                found[count], count = k, count + 1
    return count
