"""Rough poses: every place and turn of an outline, scored on a coarse map of the picture's edge directions.

The map has a plane of bytes for each direction, so one sample scores all places with one shifted addition, and the
time does not depend on the clutter (after Hinterstoisser and others, "Gradient response maps", 2012).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, inline, kernel, step, u64
from cvfit.inspection.outlines import bounds_of

CELLS_PER_RADIUS = 12
TURNS = 72  # From one to the next, the part's rim moves by a cell.
_DIRECTIONS = 16  # in a half turn: an edge's bright side does not count
_VOTERS, _TOP_SCORE = 48, 3  # Their product must fit in a byte.
_COHERENT = 0.5  # of a cell's edge strength runs one way, or it holds texture or a corner
_SHORTEST = 0.3  # cells: less edge than this is a speck
_OUTSIDE = 3  # cells beyond the last edges in which the part's centre is sought
_BORDER = CELLS_PER_RADIUS + _OUTSIDE + 2
_BLOCK = 2048  # places that are scored together, so that their sums stay in the nearest cache
_MARK = np.dtype([("x", float), ("y", float), ("angle", float)])  # a cell's edge; the angle is its normal's


class Voters(NamedTuple):
    """Each is `(TURNS, _VOTERS)`: a sample's cell, from the part's centre, and its direction."""

    across: Array
    down: Array
    direction: Array


class DirectionMap(NamedTuple):
    planes: Array  # flat: for each direction, row and column, the score of a voter there
    columns: int
    left: float  # of the first cell's middle
    top: float
    cell: float


def voters_of(edges: Array, cell: float) -> Voters | None:
    """From a part's edges about its centre. None if no cell has a clear direction."""
    marks = marks_of(edges, cell)
    marks = marks[np.hypot(marks["x"], marks["y"]) <= (CELLS_PER_RADIUS + 1) * cell]
    if not len(marks):
        return None
    # In order of direction, so that a short end has its share of the voters.
    marks = np.sort(marks, order="angle")[np.arange(_VOTERS) * len(marks) // _VOTERS]
    turns = np.arange(TURNS)[:, None] * (2 * np.pi / TURNS)
    places = (marks["x"] + 1j * marks["y"]) * np.exp(1j * turns) / cell
    directions = np.rint((marks["angle"] + turns) * (_DIRECTIONS / np.pi)) % _DIRECTIONS
    return Voters(*(np.rint(each).astype(np.int64) for each in (places.real, places.imag, directions)))


@kernel
def marks_of(edges: Array, cell: float) -> Array:
    """The place and direction of the main edge in each cell that has one. Strong points count for more."""
    left, top, right, bottom = bounds_of(edges)
    slots = np.full((int((bottom - top) / cell) + 2, int((right - left) / cell) + 2), -1, np.int32)
    sums, used = np.zeros((min(len(edges), slots.size), 6)), 0
    for edge in edges:
        place = int((edge.y - top) / cell), int((edge.x - left) / cell)
        if slots[place] < 0:
            slots[place], used = used, used + 1
        # With its angle doubled, a normal is the same as its opposite.
        for k, term in enumerate((1.0, edge.x, edge.y, edge.nx**2 - edge.ny**2, 2 * edge.nx * edge.ny)):
            sums[slots[place], k] += term * edge.strength
        sums[slots[place], 5] += 1
    marks, count = np.empty(used, _MARK), 0
    for k in range(used):
        weight, x, y, cosine, sine, points = sums[k, 0], sums[k, 1], sums[k, 2], sums[k, 3], sums[k, 4], sums[k, 5]
        if points > _SHORTEST * cell and cosine * cosine + sine * sine > (_COHERENT * weight) ** 2:
            marks[count].x, marks[count].y, marks[count].angle = x / weight, y / weight, math.atan2(sine, cosine) / 2
            count += 1
    return marks[:count]


@kernel
def direction_map(marks: Array, cell: float) -> Any:
    """The fields of a `DirectionMap`. A mark counts in its four nearest cells, and two nearest directions."""
    left, top, right, bottom = bounds_of(marks)
    left, top = left - _BORDER * cell, top - _BORDER * cell
    # A voter that leaves a row on the right lands in the next row's left border, so one border serves both sides.
    columns, rows = int((right - left) / cell) + _OUTSIDE + 3, int((bottom - top) / cell) + _BORDER + 3
    lit = np.zeros(columns * rows, np.uint16)
    for mark in marks:
        first = int((mark.y - top) / cell) * columns + int((mark.x - left) / cell)
        below = int(mark.angle * (_DIRECTIONS / math.pi) + _DIRECTIONS)
        for k in (first, first + 1, first + columns, first + columns + 1):
            lit[k] |= (1 << below % _DIRECTIONS) | (1 << (below + 1) % _DIRECTIONS)
    planes = np.zeros((_DIRECTIONS, len(lit)), np.uint8)
    for k in range(len(lit)):
        if lit[k]:
            score = _score_among(lit[k])
            for direction in range(_DIRECTIONS):
                planes[direction, k] = score * (lit[k] >> direction & 1)
    return planes.reshape(-1), columns, left, top, cell


@inline
def _score_among(lit: int) -> int:
    """Less where many directions are lit, as any voter would score there."""
    dark = 0
    for direction in range(_DIRECTIONS):
        dark += 1 - (lit >> direction & 1)
    return math.ceil(_TOP_SCORE * (dark / _DIRECTIONS) ** 2)


@kernel
def best_poses(fields: Any, voting: Any, first_turn: int, last_turn: int, most: int) -> Array:
    """Rows of x, y, turn and score for the best places, each at the best of these turns, best first."""
    chart, voters = DirectionMap(*fields), Voters(*voting)
    size, margin = len(chart.planes) // _DIRECTIONS, (CELLS_PER_RADIUS + 1) * (chart.columns + 1)
    best, sums = np.zeros(size, np.uint16), np.empty(_BLOCK, np.uint8)  # the votes in the high byte, and the turn
    for start in range(margin, size - margin, _BLOCK):
        own = best[start : min(start + _BLOCK, size - margin)]
        for turn in range(first_turn, last_turn):
            _add_votes(chart, voters, turn, start, sums[: len(own)])
            for i in range(len(own)):
                own[i] = max(own[i], np.uint16(sums[i] << 8 | turn))
    poses = np.empty((most, 4))
    for k in range(most):
        place, highest = _take_highest(best, chart.columns)
        (row, column), (poses[k, 3], turn) = divmod(place, chart.columns), divmod(highest, 1 << 8)
        poses[k, 0], poses[k, 1] = chart.left + column * chart.cell, chart.top + row * chart.cell
        poses[k, 2] = turn * (2 * math.pi / TURNS)
    return poses


@inline
def _seen_by(chart: DirectionMap, voters: Voters, turn: int, voter: int) -> int:
    """Where among the planes a voter looks, when the part's centre is in the first cell."""
    cell = voters.down[turn, voter] * chart.columns + voters.across[turn, voter]
    return int(voters.direction[turn, voter] * (len(chart.planes) // _DIRECTIONS) + cell)


@step
def _add_votes(chart: DirectionMap, voters: Voters, turn: int, start: int, sums: Array) -> None:
    for i in range(len(sums)):
        sums[i] = 0
    for k in range(0, _VOTERS, 4):  # Four at a time, as storing the sums is the slow part.
        a = chart.planes[start + _seen_by(chart, voters, turn, k) :]
        b = chart.planes[start + _seen_by(chart, voters, turn, k + 1) :]
        c = chart.planes[start + _seen_by(chart, voters, turn, k + 2) :]
        d = chart.planes[start + _seen_by(chart, voters, turn, k + 3) :]
        for i in range(len(sums)):
            sums[i] += a[i] + b[i] + c[i] + d[i]


@step
def _take_highest(scores: Array, columns: int) -> tuple[int, int]:
    """The highest score's cell, and that score. The cell and its neighbours are then cleared."""
    highest, place = np.uint16(0), columns + 1
    for i in range(len(scores)):
        highest = max(highest, scores[i])
    while scores[u64(place)] < highest:
        place += 1
    for row in (place - columns, place, place + columns):
        scores[row - 1] = scores[row] = scores[row + 1] = 0
    return place, int(highest)
