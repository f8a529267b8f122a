"""Edge points sorted into square cells, so that a line visits only the points beside it."""

import math
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, kernel, step
from cvfit.core.order import kth_smallest
from cvfit.geometry.moments import Axis, across, along

ALIGNED = math.cos(math.radians(22.5))  # A random normal passes one time in four.


class Grid(NamedTuple):
    table: Array  # x, y, nx, ny, cell after cell
    rows: Array  # where each came from
    starts: Array  # of each cell in the table
    left: float
    top: float
    cell: float
    columns: int
    diagonal: float


@kernel
def typical_spacing(points: Array) -> float:
    """The distance between neighbours along an edge: about 1 unless the caller thinned the points."""
    probes, nearest = np.empty(15), np.empty(5)
    for probe in range(len(probes)):
        k = (2 * probe + 1) * len(points) // (2 * len(probes))
        for rank in range(5):
            nearest[rank] = math.inf
        for i in range(len(points)):
            squared = (points[i, 0] - points[k, 0]) ** 2 + (points[i, 1] - points[k, 1]) ** 2
            if 0 < squared < nearest[3]:
                nearest[4] = squared
                kth_smallest(nearest, 3)  # The four least come first, the greatest of them last.
        probes[probe] = math.sqrt(nearest[3]) / 2  # Two neighbours lie on each side.
    return kth_smallest(probes, len(probes) // 2)


@kernel
def make_grid(points: Array, normals: Array, spacing: float) -> Grid:
    count, left, top, right, bottom = len(points), math.inf, math.inf, -math.inf, -math.inf
    for i in range(count):
        left, right = min(left, points[i, 0]), max(right, points[i, 0])
        top, bottom = min(top, points[i, 1]), max(bottom, points[i, 1])
    diagonal = math.hypot(right - left, bottom - top)
    cell = max(8 * spacing, diagonal / math.sqrt(4 * count))
    columns = int((right - left) / cell) + 1
    starts = np.zeros(columns * (int((bottom - top) / cell) + 1) + 2, np.int64)
    cells, rows, table = np.empty(count, np.int64), np.empty(count, np.int64), np.empty((count, 4))
    for i in range(count):
        cells[i] = int((points[i, 1] - top) / cell) * columns + min(int((points[i, 0] - left) / cell), columns - 1)
        cells[i] = min(cells[i], len(starts) - 3)
        starts[cells[i] + 2] += 1
    for k in range(1, len(starts)):
        starts[k] += starts[k - 1]
    for i in range(count):
        k, norm = starts[cells[i] + 1], math.sqrt(normals[i, 0] ** 2 + normals[i, 1] ** 2)
        starts[cells[i] + 1], rows[k] = k + 1, i
        table[k, 0], table[k, 1] = points[i, 0], points[i, 1]
        table[k, 2], table[k, 3] = normals[i, 0] / norm, normals[i, 1] / norm
    # No run is longer than this, however far off a stray point lies.
    return Grid(table, rows, starts[:-1], left, top, cell, columns, min(diagonal, 8 * spacing * count) + spacing)


@step
def gather(grid: Grid, axis: Axis, low: float, high: float, band: float, rows: Array, near: Array) -> int:
    """Collect the points within `band` of this stretch of the axis whose edges run along it."""
    count, last_row = 0, (len(grid.starts) - 1) // grid.columns - 1
    y1, y2 = axis.y + low * axis.dy - grid.top, axis.y + high * axis.dy - grid.top
    first, last = (min(y1, y2) - band) / grid.cell, (max(y1, y2) + band) / grid.cell
    for row in range(int(max(first, 0.0)), int(min(last, last_row + 0.5)) + 1):
        enter, leave = low, high
        if abs(axis.dy) > 1e-9:  # the part of the stretch that passes this row of cells
            a = (grid.top + row * grid.cell - band - axis.y) / axis.dy
            b = a + (grid.cell + 2 * band) / axis.dy
            enter, leave = max(min(a, b), low), min(max(a, b), high)
        x1, x2 = axis.x + enter * axis.dx - grid.left, axis.x + leave * axis.dx - grid.left
        left = int(min(max((min(x1, x2) - band) / grid.cell, 0.0), grid.columns - 0.5))
        right = int(min(max((max(x1, x2) + band) / grid.cell, 0.0), grid.columns - 0.5))
        for k in range(grid.starts[row * grid.columns + left], grid.starts[row * grid.columns + right + 1]):
            x, y, facing = grid.table[k, 0], grid.table[k, 1], grid.table[k, 3] * axis.dx - grid.table[k, 2] * axis.dy
            if abs(across(axis, x, y)) <= band and abs(facing) >= ALIGNED and low <= along(axis, x, y) <= high:
                rows[count], near[count, 0], near[count, 1] = grid.rows[k], x, y
                count += 1
    return count
