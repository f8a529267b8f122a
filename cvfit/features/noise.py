"""How much a picture's gradient flickers, tile by tile."""

import math

import numpy as np

from cvfit.core.compiled import Array, f32, inline, kernel, larger, smaller, step, u64

TILE = 16  # pixels on a side
_CELL = 4  # Over so few pixels an edge, however curved, has one direction.
_CELLS = TILE // _CELL
_NO_NOISE = f32(1e-9)  # a variance that stands for none, and has a logarithm
_PRECISION = f32(1e-6)  # of a determinant in float32, as a share of its terms
_BITS_OF_ONE = f32(127 << 23)  # A float's bits, as an integer, are nearly its logarithm plus this.
_SPECKS = f32(0.85)  # of the plain mean: in Gaussian noise, that is just under the geometric one
_CALIBRATION = f32(0.6)  # Makes white noise read as the standard deviation that it gives a slope.


@step
def _products(values: Array, y: int, xx: Array, xy: Array, yy: Array) -> None:
    """The gradient's products in each column, over two rows of the cell that starts at row y."""
    a, b, c, d, e = values[y], values[y + 1], values[y + 2], values[y + 3], values[y + 4]
    for x in range(len(a) - 2):
        gx, gy, hx, hy = b[x + 2] - b[x], c[x + 1] - a[x + 1], d[x + 2] - d[x], e[x + 1] - c[x + 1]
        xx[x], xy[x], yy[x] = gx * gx + hx * hx, gx * gy + hx * hy, gy * gy + hy * hy


@inline
def _sum_of_four(row: Array, k: int) -> float:
    return (row[4 * k] + row[4 * k + 1]) + (row[4 * k + 2] + row[4 * k + 3])


@step
def _add_cells(xx: Array, xy: Array, yy: Array, cells: int, logs: Array, roots: Array, counts: Array) -> None:
    """Add the logarithm and root of each cell's disorder: the part of its gradient that has no common direction."""
    for cell in range(cells):
        a, b, c = _sum_of_four(xx, cell), _sum_of_four(xy, cell), _sum_of_four(yy, cell)
        disorder = (a * c - b * b) / (a + c + _NO_NOISE) + _PRECISION * (a + c) + _NO_NOISE
        known = f32(disorder < f32(math.inf))  # Masked cells are NaN.
        logs[cell] += known * f32(f32(disorder).view(np.int32))
        roots[cell] += math.sqrt(larger(disorder, 0)) if disorder < f32(math.inf) else f32(0)
        counts[cell] += known


@step
def _disorder(values: Array, products: Array, sums: Array, geometric: Array, plain: Array) -> None:
    """Two means for each tile, in maps that have a border; 0 if unknown."""
    (height, width), logs, roots, counts = values.shape, sums[0], sums[1], sums[2]
    for row in range(len(plain) - 2):
        for cell in range(len(logs)):
            logs[cell] = roots[cell] = counts[cell] = 0
        for y in range(TILE * row, min(TILE * (row + 1), height - _CELL), _CELL):
            _products(values, y, products[0], products[1], products[2])
            _add_cells(products[0], products[1], products[2], (width - 2) // _CELL, logs, roots, counts)
        by_logs, by_roots = geometric[row + 1, 1:], plain[row + 1, 1:]
        for column in range(len(by_logs) - 1):
            count = _sum_of_four(counts, column)
            bits_of_root = f32(0.5) * (_sum_of_four(logs, column) / larger(count, 1) + _BITS_OF_ONE)
            by_logs[column] = np.int32(bits_of_root).view(np.float32) * _CALIBRATION * f32(count > 0)
            by_roots[column] = _sum_of_four(roots, column) / larger(count, 1) * _CALIBRATION


@inline
def _second_largest(tiles: Array, row: int, column: int) -> float:
    """Of 3x3 tiles, as one that is partly blank reads too low, and one full of corners too high."""
    first = second = f32(0)
    for i in range(3):
        for j in range(3):
            value = tiles[u64(row + i), u64(column + j)]
            first, second = larger(first, value), larger(second, smaller(first, value))
    return second if second > 0 else first


@inline
def _middle(a: float, b: float, c: float) -> float:
    return larger(smaller(a, b), smaller(larger(a, b), c))


@inline
def _middle_of_row(tiles: Array, row: int, column: int) -> float:
    return _middle(tiles[u64(row), u64(column)], tiles[u64(row), u64(column + 1)], tiles[u64(row), u64(column + 2)])


@step
def _combine(geometric: Array, plain: Array, out: Array) -> None:
    """The geometric mean is hardly moved by a corner or a hot pixel, but overlooks sparse specks, such as photons.

    The plain mean sees those, and its median among neighbours does not see a lone one.
    """
    for row in range(len(out)):
        for column in range(out.shape[1]):
            above, below = _middle_of_row(plain, row, column), _middle_of_row(plain, row + 2, column)
            specks = _middle(above, _middle_of_row(plain, row + 1, column), below)
            out[row, column] = larger(_second_largest(geometric, row, column), _SPECKS * specks)


@kernel
def roughness_map(values: Array) -> Array:
    """For each tile, the standard deviation that the noise and the texture there give a slope; 0 if unknown.

    A slope is the difference across two pixels. Edges and stripes add nothing, as their gradient has one direction.
    """
    rows, columns = (values.shape[0] + TILE - 1) // TILE, (values.shape[1] + TILE - 1) // TILE
    means, out = np.zeros((2, rows + 2, columns + 2), np.float32), np.empty((rows, columns), np.float32)
    products, sums = np.empty((3, values.shape[1]), np.float32), np.empty((3, _CELLS * columns), np.float32)
    _disorder(values, products, sums, means[0], means[1])
    _combine(means[0], means[1], out)
    return out
