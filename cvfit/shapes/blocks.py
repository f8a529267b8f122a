"""The blocks of a mask that was enlarged from a smaller one, as a network's is."""

from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, frozen, kernel

FEWEST_BLOCKS, _FEWEST_STEPS = 12, 2  # across a mask, and of one block's size: with fewer, the steps are real sides
_FEWEST_UNEVEN = 3  # steps, if they are alike only to a pixel


class Grid(NamedTuple):
    block: float  # its size in pixels; 1 for a mask that has none
    x: Array  # where the columns of blocks begin and end
    y: Array


def by_blocks(inside: Array) -> tuple[Array, Grid]:
    """A byte for each block, 1 inside and 0 outside, with a border of outside."""
    inside = frozen(np.ascontiguousarray(inside))
    across, down = _changes(inside)
    largest = max(inside.shape) / FEWEST_BLOCKS
    (width, steps), (height, more) = _block(across, largest), _block(down, largest)
    if steps + more >= _FEWEST_STEPS:
        grid = Grid(max(width, height), _cuts(across, width), _cuts(down, height))
        cells = _sampled(inside, grid.x, grid.y)
        if 2 * _thin_cells(cells) < steps + more:  # Otherwise they are a comb's teeth, and no steps of a slope.
            return cells, grid
    grid = Grid(1.0, _cuts(across, 1.0), _cuts(down, 1.0))
    return _sampled(inside, grid.x, grid.y), grid


def _thin_cells(cells: Array) -> int:
    """Those that differ from both neighbours in a row or a column."""
    return sum(int(np.count_nonzero((own[1:-1] != own[:-2]) & (own[1:-1] != own[2:]))) for own in (cells, cells.T))


@kernel
def _changes(inside: Array) -> tuple[Array, Array]:
    """Which columns differ from the next, and which rows."""
    across, down = np.zeros(inside.shape[1] - 1, np.bool_), np.zeros(len(inside) - 1, np.bool_)
    for y in range(len(inside)):
        row, below, differs = inside[y], inside[min(y + 1, len(down))], False
        for x in range(len(across)):
            across[x] |= row[x] != row[x + 1]
        for x in range(len(row)):
            differs |= row[x] != below[x]
        if differs:
            down[y] = True
    return across, down


@kernel
def _block(changes: Array, largest: float) -> tuple[float, int]:
    """Its size along one axis, and how many gaps between changes are one block; or 1 and 0.

    After an enlargement by a fraction, blocks differ by a pixel, and long gaps drift off any multiple of one.
    So either most gaps are one block, or all are a whole number of them.
    """
    places = np.flatnonzero(changes)
    gaps = places[1:] - places[:-1]
    least = gaps.min() if len(gaps) else 1
    if not 1 < least <= largest:
        return 1.0, 0
    ones = gaps[gaps <= least + 1]
    block = ones.mean()
    are_multiples = np.abs(gaps - round(block) * np.rint(gaps / round(block))).max() <= 1
    return (block, len(ones)) if are_multiples or len(ones) >= max(_FEWEST_UNEVEN, len(gaps) / 2) else (1.0, 0)


@kernel
def _cuts(changes: Array, block: float) -> Array:
    """One at each change, and others evenly between those."""
    cuts, count, last = np.full(len(changes) + 2, -0.5), 0, 0
    for edge in range(1, len(cuts)):
        if edge == len(cuts) - 1 or changes[edge - 1]:
            blocks = max(round((edge - last) / block), 1)
            for k in range(1, blocks + 1):
                cuts[count + k] = last + (edge - last) * k / blocks - 0.5
            count, last = count + blocks, edge
    return cuts[: count + 1]


@kernel
def _sampled(inside: Array, x: Array, y: Array) -> Array:
    values, columns = np.zeros((len(y) + 1, len(x) + 1), np.uint8), (x[:-1] + 0.5).astype(np.uint32)
    for k in range(len(y) - 1):
        row, out = inside[int(y[k] + 0.5)], values[k + 1, 1:]
        for j in range(len(columns)):
            out[j] = row[columns[j]]
    return values


@kernel
def in_pixels(places: Array, x: Array, y: Array, left: int, top: int) -> Array:
    """Points (x, y) of the image, from (row, column) among values that have a border."""
    points = np.empty((len(places), 2))
    for axis, (cuts, start) in enumerate(((x, left), (y, top))):
        for i in range(len(places)):
            place = places[i, 1 - axis] - 0.5
            k = min(max(int(place), 0), len(cuts) - 2)
            points[i, axis] = start + cuts[k] + (place - k) * (cuts[k + 1] - cuts[k])
    return points
