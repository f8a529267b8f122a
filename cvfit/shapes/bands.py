"""How well runs follow their outline: how far they stick out of a band, how rough they are, whether they meet."""

import math

import numpy as np

from cvfit.core.compiled import Array, kernel, step
from cvfit.core.statistics import robust_scale
from cvfit.geometry.moments import across, along
from cvfit.shapes.rings import FEWEST, Ring, best_cut, have_a_corner, line_of, size_of

# These are judgements of what people call one side.
BOW = 0.015  # of its length: so far a side may bend smoothly, as paper does, or anything behind a lens
_SPECK = 4.0  # squares of the tolerance: so much area may stick out of a side's band. For a pixel mask, 5 px.
_SMALL_SPECK = 0.03  # of the run's length, times the tolerance: or less, so that a tiny square is no triangle


@step
def _misses(ring: Ring, first: int, size: int, bow: float, out: Array) -> None:
    """How far the points lie from their line, once that is bent to them by up to `bow` of its length."""
    points, axis, pull, stiffness = ring.points[first : first + size], line_of(ring, first, size), 0.0, 0.0
    length = along(axis, points[size - 1, 0], points[size - 1, 1]) - along(axis, points[0, 0], points[0, 1])
    half = max(length, ring.spacing) / 2
    for i in range(size):
        bend = (along(axis, points[i, 0], points[i, 1]) / half) ** 2 - 1 / 3
        pull, stiffness = pull + bend * across(axis, points[i, 0], points[i, 1]), stiffness + bend * bend
    depth = min(max(pull / stiffness, -2 * half * bow), 2 * half * bow)
    for i in range(size):
        bend = (along(axis, points[i, 0], points[i, 1]) / half) ** 2 - 1 / 3
        out[i] = abs(across(axis, points[i, 0], points[i, 1]) - depth * bend)


@step
def excess_of(ring: Ring, first: int, size: int, tolerance: float, spare: Array) -> float:
    """The area of the largest part of a run that sticks out of its band, over what it may be."""
    _misses(ring, first, size, BOW, spare)
    area = most = 0.0
    for i in range(size):
        area = max(area + spare[i] - tolerance, 0.0)
        most = max(most, area)
    return most / tolerance / min(_SPECK * tolerance / ring.spacing, _SMALL_SPECK * size)


@kernel
def roughness_of(ring: Ring, starts: Array) -> float:
    """The scatter of the points about their runs, each with a kink and any bend. Those are shape, not roughness."""
    misses, done = np.empty(ring.size), 0
    for k in range(len(starts)):
        size = size_of(ring, starts, len(starts), k, 1)
        cut = best_cut(ring, starts[k], size, FEWEST)[0] if size >= 2 * FEWEST else size
        for first, own in ((0, cut), (cut, size - cut)):
            if own:
                _misses(ring, starts[k] + first, own, math.inf, misses[done + first :])
        done += size
    return robust_scale(misses, 0)


@step
def gap_at(ring: Ring, first: int, size: int, following: int) -> float:
    """Between the lines of two runs in a row, where their points meet. Infinite at the end of a strip."""
    before, after, cut = line_of(ring, first, size), line_of(ring, first + size, following), first + size
    x, y = (ring.points[cut - 1, 0] + ring.points[cut, 0]) / 2, (ring.points[cut - 1, 1] + ring.points[cut, 1]) / 2
    gap = abs(across(before, x, y)) + abs(across(after, x, y)) - ring.spacing  # The corner lies between two points.
    turns_back = before.dx * after.dx + before.dy * after.dy < 0
    return math.inf if turns_back and not have_a_corner(ring, before, after, cut) else gap
