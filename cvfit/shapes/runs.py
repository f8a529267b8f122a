"""Cutting an outline into straight runs: split those that stick out of a band, then drop those that are not needed.

`starts` lists each run's first point, in order round the ring. Only its first `count` entries are in use.
"""

import math

import numpy as np

from cvfit.core.compiled import Array, inline, kernel, step
from cvfit.core.statistics import robust_scale
from cvfit.geometry.moments import across, along
from cvfit.shapes.rings import FEWEST, Ring, best_cut, farthest, have_a_corner, line_of, squares_of

TRIANGLE = 3
# These two are judgements of what people call one side.
_BOW = 0.015  # of its length: so far a side may bend smoothly, as paper does, or anything behind a lens
_SPECK = 4.0  # squares of the tolerance: so much area may stick out of a side's band. For a pixel mask, 5 px.
_SMALL_SPECK = 0.03  # of the run's length, times the tolerance: or less, so that a tiny square is no triangle
_OPEN = 2.5  # tolerances between two sides where they meet: each may miss by one, and a speck adds to that
_LAST_RESORT = 1e30  # more than any sum of squares


@inline
def size_of(ring: Ring, starts: Array, count: int, k: int, runs: int) -> int:
    """The points in so many runs from the k-th."""
    return (starts[(k + runs) % count] - starts[k % count] - 1) % ring.size + 1  # type: ignore[no-any-return]


@step
def _misses(ring: Ring, first: int, size: int, bow: float, out: Array) -> None:
    """How far the points lie from their line, once that is bent to them by up to `bow` of its length."""
    points, axis, pull, stiffness = ring.points[first : first + size], line_of(ring, first, size), 0.0, 0.0
    half = (
        max(
            along(axis, points[size - 1, 0], points[size - 1, 1]) - along(axis, points[0, 0], points[0, 1]),
            ring.spacing,
        )
        / 2
    )
    for i in range(size):
        bend = (along(axis, points[i, 0], points[i, 1]) / half) ** 2 - 1 / 3
        pull, stiffness = pull + bend * across(axis, points[i, 0], points[i, 1]), stiffness + bend * bend
    depth = min(max(pull / stiffness, -2 * half * bow), 2 * half * bow)
    for i in range(size):
        bend = (along(axis, points[i, 0], points[i, 1]) / half) ** 2 - 1 / 3
        out[i] = abs(across(axis, points[i, 0], points[i, 1]) - depth * bend)


@step
def _excess(ring: Ring, first: int, size: int, tolerance: float, spare: Array) -> float:
    """The area of the largest part of a run that sticks out of its band, over what it may be."""
    _misses(ring, first, size, _BOW, spare)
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
def _gap_at(ring: Ring, first: int, size: int, following: int) -> float:
    """Between the lines of two runs in a row, where their points meet. Infinite at the end of a strip."""
    before, after, cut = line_of(ring, first, size), line_of(ring, first + size, following), first + size
    x, y = (ring.points[cut - 1, 0] + ring.points[cut, 0]) / 2, (ring.points[cut - 1, 1] + ring.points[cut, 1]) / 2
    gap = abs(across(before, x, y)) + abs(across(after, x, y)) - ring.spacing  # The corner lies between two points.
    turns_back = before.dx * after.dx + before.dy * after.dy < 0
    return math.inf if turns_back and not have_a_corner(ring, before, after, cut) else gap


@step
def _slide(ring: Ring, starts: Array, count: int, k: int) -> None:
    """Move the k-th start to where the two runs beside it fit best."""
    first, size = starts[(k - 1) % count], size_of(ring, starts, count, k - 1, 2)
    starts[k % count] = (first + best_cut(ring, first, size, size_of(ring, starts, count, k - 1, 1))[0]) % ring.size


@kernel
def split(ring: Ring, given: Array, tolerance: float) -> Array:
    """With more runs, until each lies within its band and there are enough for a triangle."""
    starts, ends, spare, count = np.empty(ring.size, np.int64), np.empty(ring.size, np.int64), np.empty(ring.size), 0
    for k in range(len(given)):
        first, pending = given[k], 1  # The runs that are still to be looked at end at `ends`, the nearest last.
        ends[0] = first + size_of(ring, given, len(given), k, 1)
        while pending:
            size, is_few = ends[pending - 1] - first, count + pending + len(given) - k - 1 < TRIANGLE
            if size >= 2 * FEWEST and (is_few or _excess(ring, first, size, tolerance, spare) > 1):
                ends[pending], pending = first + farthest(ring, first, size), pending + 1
            else:
                starts[count], count, first, pending = first % ring.size, count + 1, first + size, pending - 1
    for k in range(count if count > 1 else 0):
        _slide(ring, starts, count, k)
    return starts[:count]


@kernel
def closed(ring: Ring, given: Array, tolerance: float) -> Array:
    """With a short run wherever two do not meet: at a small step, or at the end of a thin strip."""
    starts, count = np.empty(2 * len(given), np.int64), 0
    for k in range(len(given)):
        sizes = size_of(ring, given, len(given), k - 1, 1), size_of(ring, given, len(given), k, 1)
        is_open = min(sizes) >= 2 * FEWEST and _gap_at(ring, given[k - 1], *sizes) > _OPEN * tolerance
        starts[count], starts[count + 1] = (given[k] - is_open) % ring.size, (given[k] + 1) % ring.size
        count += 1 + is_open
    for k in range(count if count > len(given) else 0):
        _slide(ring, starts, count, k)
    return starts[:count]


@step
def _without(ring: Ring, starts: Array, count: int, k: int) -> tuple[int, int, int, float]:
    """If run k's neighbours shared its points: their first point, their sizes, and the squares that this adds."""
    first, size = starts[(k - 1) % count], size_of(ring, starts, count, k - 1, 3)
    cut, added = best_cut(ring, first, size, size_of(ring, starts, count, k - 1, 1))
    for own in range(k - 1, k + 2):
        added -= squares_of(ring, starts[own % count], size_of(ring, starts, count, own, 1))
    return first, cut, size - cut, added


@step
def _cost(ring: Ring, starts: Array, count: int, k: int) -> float:
    first, size, rest, added = _without(ring, starts, count, k)
    return added if _gap_at(ring, first, size, rest) < math.inf else _LAST_RESORT * (1 + max(added, 0.0))


@step
def _may_drop(ring: Ring, starts: Array, count: int, k: int, tolerance: float, spare: Array) -> bool:
    first, size, rest, _ = _without(ring, starts, count, k)
    before, after = size_of(ring, starts, count, k - 2, 1), size_of(ring, starts, count, k + 2, 1)
    outer = (
        _gap_at(ring, (first - before) % ring.size, before, size),
        _gap_at(ring, (first + size) % ring.size, rest, after),
    )
    if _gap_at(ring, first, size, rest) > _OPEN * tolerance or max(outer) == math.inf:
        return False
    worst = max(_excess(ring, first, size, tolerance, spare), _excess(ring, first + size, rest, tolerance, spare))
    for own in range(k - 1, k + 2):  # Sliding may have left one a little outside its band already.
        if worst <= 1 or worst <= _excess(
            ring, starts[own % count], size_of(ring, starts, count, own, 1), tolerance, spare
        ):
            return True
    return False


@step
def _drop(ring: Ring, starts: Array, costs: Array, count: int, k: int) -> None:
    first, size, _, _ = _without(ring, starts, count, k)
    starts[(k + 1) % count] = (first + size) % ring.size
    for own in range(k, count - 1):
        starts[own], costs[own] = starts[own + 1], costs[own + 1]
    _slide(ring, starts, count - 1, k - 1)
    _slide(ring, starts, count - 1, k + 1)
    for own in range(k - 3, k + 3) if count - 1 > TRIANGLE else range(0):
        costs[own % (count - 1)] = _cost(ring, starts, count - 1, own)


@kernel
def thinned(ring: Ring, given: Array, tolerance: float, fewest: int) -> Array:
    """With as few runs as stay within their bands, down to `fewest`. Those that matter least go first."""
    starts, costs, spare, count = given.copy(), np.empty(len(given)), np.empty(ring.size), len(given)
    for k in range(count if count > fewest else 0):
        costs[k] = _cost(ring, starts, count, k)
    while count > fewest:
        k = int(costs[:count].argmin())
        if tolerance < math.inf and costs[k] >= _LAST_RESORT:
            break
        if tolerance == math.inf or _may_drop(ring, starts, count, k, tolerance, spare):
            _drop(ring, starts, costs, count, k)
            count -= 1
        else:
            costs[k] = math.inf
    return starts[:count]
