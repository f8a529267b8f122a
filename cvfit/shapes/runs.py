"""Cutting an outline into straight runs: split those that stick out of a band, then drop those that are not needed."""

import math

import numpy as np

from cvfit.core.compiled import Array, kernel, step
from cvfit.shapes.bands import excess_of, gap_at
from cvfit.shapes.rings import FEWEST, TRIANGLE, Ring, best_cut, farthest, size_of, squares_of

_OPEN = 2.5  # tolerances between two sides where they meet: each may miss by one, and a speck adds to that
_LAST_RESORT = 1e30  # more than any sum of squares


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
            if size >= 2 * FEWEST and (is_few or excess_of(ring, first, size, tolerance, spare) > 1):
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
        is_open = min(sizes) >= 2 * FEWEST and gap_at(ring, given[k - 1], *sizes) > _OPEN * tolerance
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
    return added if gap_at(ring, first, size, rest) < math.inf else _LAST_RESORT * (1 + max(added, 0.0))


@step
def _may_drop(ring: Ring, starts: Array, count: int, k: int, tolerance: float, spare: Array) -> bool:
    first, size, rest, _ = _without(ring, starts, count, k)
    before, after = size_of(ring, starts, count, k - 2, 1), size_of(ring, starts, count, k + 2, 1)
    outer = (
        gap_at(ring, (first - before) % ring.size, before, size),
        gap_at(ring, (first + size) % ring.size, rest, after),
    )
    if gap_at(ring, first, size, rest) > _OPEN * tolerance or max(outer) == math.inf:
        return False
    worst = max(excess_of(ring, first, size, tolerance, spare), excess_of(ring, first + size, rest, tolerance, spare))
    for own in range(k - 1, k + 2):  # Sliding may have left one a little outside its band already.
        own_size = size_of(ring, starts, count, own, 1)
        if worst <= 1 or worst <= excess_of(ring, starts[own % count], own_size, tolerance, spare):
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
def _costs(ring: Ring, starts: Array) -> Array:
    costs = np.full(len(starts), math.inf)
    for k in range(len(starts) if len(starts) > TRIANGLE else 0):
        costs[k] = _cost(ring, starts, len(starts), k)
    return costs


@kernel
def thinned(ring: Ring, given: Array, tolerance: float) -> Array:
    """With as few runs as stay within their bands. Those that matter least go first."""
    starts, costs, spare, count = given.copy(), _costs(ring, given), np.empty(ring.size), len(given)
    while count > TRIANGLE:
        k = int(costs[:count].argmin())
        if costs[k] >= _LAST_RESORT:
            break
        if _may_drop(ring, starts, count, k, tolerance, spare):
            _drop(ring, starts, costs, count, k)
            count -= 1
        else:
            costs[k] = math.inf
    return starts[:count]


@kernel
def reduced(ring: Ring, given: Array, wanted: int) -> Array:
    """Down to so many runs, whatever that costs."""
    starts, costs = given.copy(), _costs(ring, given)
    for count in range(len(given), wanted, -1):
        _drop(ring, starts, costs, count, int(costs[:count].argmin()))
    return starts[:wanted]
