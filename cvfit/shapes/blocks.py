"""The blocks of a mask that was enlarged from a smaller one, as a network's is."""

from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, frozen, kernel

# An exact drawing may have a few equal steps, so blocks must be many, or else small and on one grid.
FEWEST_BLOCKS, _STAIRCASE = 12, 8  # across a mask that has so many steps of one block
_FEWEST_SMALL_BLOCKS, _FEWEST_STEPS = 25, 3  # and across one that has only so many


class Grid(NamedTuple):
    block: float  # its size in pixels; 1 for a mask that has none
    x: Array  # where the columns of blocks begin and end
    y: Array


def by_blocks(inside: Array, largest: float) -> tuple[Array, Grid]:
    """A byte for each block, 1 inside and 0 outside, with a border of outside. No block is over `largest`."""
    inside = frozen(np.ascontiguousarray(inside))
    across, down = _changes(inside)
    width, height, steps = _blocks(_gaps(across), _gaps(down), max(inside.shape))
    if steps and max(width, height) <= largest:
        grid = Grid(max(width, height), _cuts(across, width), _cuts(down, height))
        cells = _sampled(inside, grid.x, grid.y)
        if 2 * _thin_cells(cells) < steps:  # Otherwise they are a comb's teeth, and no steps of a slope.
            return cells, grid
    grid = Grid(1.0, _cuts(across, 1.0), _cuts(down, 1.0))
    return _sampled(inside, grid.x, grid.y), grid


def _gaps(changes: Array) -> Array:
    places = np.flatnonzero(changes)
    return places[1:] - places[:-1]


@kernel
def _blocks(across: Array, down: Array, size: int) -> tuple[float, float, int]:
    """Their width and height, and how many gaps between changes are one block: 0 if there are no blocks.

    After an enlargement by a fraction, blocks differ by a pixel, and long gaps drift off any multiple of one.
    """
    (width, steps), (height, more) = _least(across, size), _least(down, size)
    if steps + more >= max(_STAIRCASE, (len(across) + len(down)) / 3):
        return width, height, steps + more
    both = np.concatenate((across, down))
    block, steps = _least(both, size)
    whole = round(block)
    is_grid = steps >= _FEWEST_STEPS and np.abs(both - whole * np.rint(both / whole)).max() <= 1
    return block, block, steps * (is_grid and (steps >= _STAIRCASE or whole * _FEWEST_SMALL_BLOCKS <= size))


@kernel
def _least(gaps: Array, size: int) -> tuple[float, int]:
    """The mean of the least gaps, and their count; 1 and 0 if they are single pixels or too large."""
    least = gaps.min() if len(gaps) else 1
    ones = gaps[gaps <= least + 1]
    return (ones.mean(), len(ones)) if 1 < least <= size / FEWEST_BLOCKS else (1.0, 0)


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
