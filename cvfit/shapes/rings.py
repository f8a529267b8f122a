"""A closed outline with running sums, which give the line of any run of its points at once."""

import math
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, inline, kernel, step
from cvfit.geometry.moments import Axis, Moments, across, along, centred, crossing_of, least_spread, principal_axis

FEWEST, TRIANGLE = 2, 3  # points in a run; runs in a ring
_FARTHEST = 2.0  # times their mean length: so far two sides may be carried on to their corner
_TRIALS = 32  # places at which a stretch is first tried to be cut. The error is smooth between them.


class Ring(NamedTuple):
    """A run is given by its first point and its size.

    `starts` lists each run's first point, in order round the ring. Only its first `count` entries are in use.
    """

    points: Array  # twice round, so that no run wraps
    sums: Array  # of x, y, xx, xy and yy before each point, in spacings from the first
    size: int
    spacing: float  # the mean distance between neighbours


@kernel
def ring_of(points: Array, perimeter: float) -> Ring:
    size, spacing = len(points), perimeter / len(points)
    twice, sums = np.empty((2 * size, 2)), np.zeros((2 * size + 1, 5))
    for i in range(2 * size):
        twice[i, 0], twice[i, 1] = points[i - size, 0], points[i - size, 1]
        x, y = (twice[i, 0] - points[0, 0]) / spacing, (twice[i, 1] - points[0, 1]) / spacing
        for column, value in enumerate((x, y, x * x, x * y, y * y)):
            sums[i + 1, column] = sums[i, column] + value
    return Ring(twice, sums, size, spacing)


@inline
def size_of(ring: Ring, starts: Array, count: int, k: int, runs: int) -> int:
    """The points in so many runs from the k-th."""
    return (starts[(k + runs) % count] - starts[k % count] - 1) % ring.size + 1  # type: ignore[no-any-return]


@inline
def _moments(ring: Ring, first: int, size: int) -> Moments:
    a, b = ring.sums[first], ring.sums[first + size]
    return centred(size, b[0] - a[0], b[1] - a[1], b[2] - a[2], b[3] - a[3], b[4] - a[4])


@inline
def squares_of(ring: Ring, first: int, size: int) -> float:
    """The sum of the squared distances from the run's own line, in spacings."""
    m = _moments(ring, first, size)
    return least_spread(m.xx, m.xy, m.yy)  # type: ignore[no-any-return]


@step
def line_of(ring: Ring, first: int, size: int) -> Axis:
    """It runs the way that the outline does."""
    own, points, last = principal_axis(_moments(ring, first, size)), ring.points, first + size - 1
    way = math.copysign(
        1, (points[last, 0] - points[first, 0]) * own.dx + (points[last, 1] - points[first, 1]) * own.dy
    )
    return Axis(points[0, 0] + own.x * ring.spacing, points[0, 1] + own.y * ring.spacing, way * own.dx, way * own.dy)


@step
def best_cut(ring: Ring, first: int, size: int, usual: int) -> tuple[int, float]:
    """The size of the first of the two runs that fit a stretch best, and their squares. `usual` is one to beat."""
    best, least = usual, squares_of(ring, first, usual) + squares_of(ring, first + usual, size - usual)
    low, high = FEWEST, size - FEWEST
    while True:
        stride = (high - low) // _TRIALS + 1
        for cut in range(low, high + 1, stride):
            squares = squares_of(ring, first, cut) + squares_of(ring, first + cut, size - cut)
            best, least = (cut, squares) if squares < least else (best, least)
        if stride == 1:
            return best, least
        low, high = max(best - stride, FEWEST), min(best + stride, size - FEWEST)


@step
def farthest(ring: Ring, first: int, size: int) -> int:
    """How many of a run's points lie before the one that is farthest from its chord, or beyond its ends."""
    points, best, most = ring.points[first : first + size], FEWEST, -1.0
    dx, dy = points[size - 1, 0] - points[0, 0], points[size - 1, 1] - points[0, 1]
    length = math.hypot(dx, dy)
    chord = Axis(points[0, 0], points[0, 1], dx / length if length else 1.0, dy / length if length else 0.0)
    for i in range(FEWEST, size - FEWEST + 1):
        place = along(chord, points[i, 0], points[i, 1])
        miss = across(chord, points[i, 0], points[i, 1]) ** 2 + max(-place, place - length, 0.0) ** 2
        best, most = (i, miss) if miss > most else (best, most)
    return best


@step
def have_a_corner(ring: Ring, before: Axis, after: Axis, cut: int) -> bool:
    """Whether two sides' lines cross between their centres, and not far from the point where they meet."""
    x, y = crossing_of(before, after)
    at_x, at_y = ring.points[cut, 0], ring.points[cut, 1]
    halves = math.hypot(before.x - at_x, before.y - at_y) + math.hypot(after.x - at_x, after.y - at_y)
    near = math.hypot(x - at_x, y - at_y) < min(_FARTHEST * halves, ring.size * ring.spacing / 4)
    return near and along(before, x, y) > 0 > along(after, x, y)  # type: ignore[no-any-return]
