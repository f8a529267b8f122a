"""Round corners. The short runs along one are no sides, as those of a chamfer are."""

import math

import numpy as np

from cvfit.core.compiled import Array, kernel, step
from cvfit.geometry.moments import Axis, across, crossing_of
from cvfit.shapes.rings import TRIANGLE, Ring, have_a_corner, line_of, size_of, squares_of

_SHORTER = 2  # times: so much each run of an arc is than both sides. Those of a circle are all alike.
_MOST_RUNS = 24  # of one arc: enough for a radius of thousands of pixels
_AS_GOOD = 1.15  # times the runs' squares: a blurred corner is not quite an arc
_CHANCE = 11.0  # variances, that a run's three numbers gain by chance once in a hundred (chi-square)
_ROUNDS = 4  # of Gauss-Newton, for the radius


@step
def _squares_about_arc(points: Array, before: Axis, after: Axis) -> float:
    """About the two lines, joined by the best of the arcs that touch both."""
    sine, middle = before.dx * after.dy - before.dy * after.dx, points[len(points) // 2]
    x, y = crossing_of(before, after)
    to_x, to_y = (after.dx - before.dx) / abs(sine), (after.dy - before.dy) / abs(sine)  # its centre, for each radius
    radius, squares = math.hypot(middle[0] - x, middle[1] - y) / (math.hypot(to_x, to_y) - 1), 0.0
    for _ in range(_ROUNDS):
        pull, stiffness, squares = 0.0, 1e-9, 0.0
        for i in range(len(points)):
            dx, dy = points[i, 0] - x - radius * to_x, points[i, 1] - y - radius * to_y
            if dx * before.dx + dy * before.dy <= 0:
                squares += across(before, points[i, 0], points[i, 1]) ** 2
            elif dx * after.dx + dy * after.dy >= 0:
                squares += across(after, points[i, 0], points[i, 1]) ** 2
            else:
                distance = math.sqrt(dx * dx + dy * dy)
                miss, slope = distance - radius, 1 + (dx * to_x + dy * to_y) / distance
                pull, stiffness, squares = pull + miss * slope, stiffness + slope * slope, squares + miss * miss
        radius = max(radius + pull / stiffness, radius / 2)
    return squares


@step
def _squares_about(points: Array, axis: Axis) -> float:
    squares = 0.0
    for i in range(len(points)):
        squares += across(axis, points[i, 0], points[i, 1]) ** 2
    return squares


@step
def _is_arc(ring: Ring, starts: Array, k: int, runs: int, noise: float) -> bool:
    """Whether an arc fits so many runs after the k-th, and the ends of the sides about them, as well as they do."""
    count, first, squares = len(starts), starts[k], 0.0
    own, size = size_of(ring, starts, count, k, 1), size_of(ring, starts, count, k + 1, runs)
    following = size_of(ring, starts, count, k + runs + 1, 1)
    before, after = line_of(ring, first, own), line_of(ring, first + own + size, following)
    if not have_a_corner(ring, before, after, first + own + size // 2):
        return False
    more = min(size, own, following) // 2
    points = ring.points[first + own - more : first + own + size + more]
    for run in range(k + 1, k + runs + 1):
        squares += squares_of(ring, starts[run % count], size_of(ring, starts, count, run, 1)) * ring.spacing**2
    squares += _squares_about(points[:more], before) + _squares_about(points[more + size :], after)
    about_arc = _squares_about_arc(points, before, after)
    return about_arc <= _AS_GOOD * max(squares, len(points) * noise**2) + _CHANCE * noise**2


@step
def _runs_of_arc(ring: Ring, starts: Array, k: int, noise: float) -> int:
    """How many runs after the k-th lie on an arc from it to the next side; 0 if none do."""
    count, longest = len(starts), 0
    for runs in range(1, min(count - TRIANGLE, _MOST_RUNS) + 1):
        longest = max(longest, size_of(ring, starts, count, k + runs, 1))
        if _SHORTER * longest > size_of(ring, starts, count, k, 1):
            break
        if _SHORTER * longest <= size_of(ring, starts, count, k + runs + 1, 1) and _is_arc(
            ring, starts, k, runs, noise
        ):
            return runs
    return 0


@kernel
def without_fillets(ring: Ring, starts: Array, noise: float) -> Array:
    """The sides about a round corner share its points."""
    moved, kept, count = starts.copy(), np.ones(len(starts), np.bool_), len(starts)
    left = count
    for k in range(count):
        runs = _runs_of_arc(ring, starts, k, noise) if kept[k] else 0
        if runs and left - runs >= TRIANGLE and kept[(k + runs + 1) % count]:
            for own in range(k + 1, k + runs + 1):
                left, kept[own % count] = left - kept[own % count], False
            middle = starts[(k + 1) % count] + size_of(ring, starts, count, k + 1, runs) // 2
            moved[(k + runs + 1) % count] = middle % ring.size
    return moved[kept]
