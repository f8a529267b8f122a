"""The map from places to crest points, and walking along a line across it.

The map has one cell for each block of 2x2 pixels. After the blur, a second point in the same block
would add almost nothing. A cell holds 0 for nothing, i + 1 for the free point i, or -(k + 1) for a
point of piece k.
"""

from typing import NamedTuple

from cvfit.core.compiled import Array, inline, kernel, u64
from cvfit.features.gradient import NX, NY, STRENGTH, X, Y

BLOCK = 2
_MARGIN = 1  # empty cells all round, so that a walk may look beside itself anywhere in the image


class Walk(NamedTuple):
    """A line as steps along its major axis, in cells: the other coordinate is `start + slope * major`."""

    start: float
    slope: float
    major_stride: int
    minor_stride: int
    majors: int
    minors: float


def map_shape(height: int, width: int) -> tuple[int, int]:
    return height // BLOCK + 1 + 2 * _MARGIN, width // BLOCK + 1 + 2 * _MARGIN


@inline
def in_cells(position: float) -> float:
    """A coordinate whose whole part is the cell's row or column."""
    return position * (1 / BLOCK) + (0.5 / BLOCK + _MARGIN)


@inline
def cell_of(table: Array, i: int, columns: int) -> int:
    return int(in_cells(table[i, Y])) * columns + int(in_cells(table[i, X]))


@inline
def walk_of(u: float, v: float, slope: float, wide: bool, shape: tuple[int, int]) -> Walk:
    """The walk through (u, v), which is (x, y) if `wide` and (y, x) if not."""
    start, (rows, columns) = in_cells(v) - slope * (in_cells(u) - 0.5) - 0.5, shape
    if wide:
        return Walk(start, slope, 1, columns, columns, rows - 1.0)
    return Walk(start, slope, columns, 1, rows, columns - 1.0)


@inline
def cells_at(walk: Walk, major: int) -> tuple[int, int]:
    """The two cells nearest to the line at this step, the nearer first. Outside the image, the empty first cell."""
    minor = walk.start + walk.slope * major
    if not ((u64(major) < u64(walk.majors)) & (minor >= 0) & (minor < walk.minors)):
        return u64(0), u64(0)
    halves, base = int(2 * minor), major * walk.major_stride
    near, far = (halves + 1) >> 1, (halves >> 1) + 1 - (halves & 1)
    return u64(base + near * walk.minor_stride), u64(base + far * walk.minor_stride)


@kernel
def draw_map(table: Array, owners: Array, least: float, spacing: int, seeds: Array) -> int:
    """Put the points on the map, and list strong ones as seeds, `spacing` (1, 2 or 4) cells apart along their edge."""
    cells, count = owners.reshape(-1), 0
    for cell in range(len(cells)):
        cells[cell] = 0
    for i in range(len(table)):
        column, row = int(in_cells(table[i, X])), int(in_cells(table[i, Y]))
        cells[u64(row * owners.shape[1] + column)], seeds[u64(count)] = i + 1, i
        step = column + (row - column) * (abs(table[i, NX]) >= abs(table[i, NY]))
        count += (step & (spacing - 1) == 0) & (abs(table[i, STRENGTH]) >= least)
    return count
