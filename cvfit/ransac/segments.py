"""From a band that a search found to the whole segment: its ends, its noise and its points.

The model is a bell across the line, over a floor of clutter.
"""

import math
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, kernel, larger, rows_of, smaller, step, u64
from cvfit.core.order import best_run, kth_smallest
from cvfit.core.statistics import bell_over_floor, evidence_needed, robust_scale
from cvfit.geometry.lattice import Lattice, grain_across, least_noise, step_across
from cvfit.geometry.moments import Axis, across, along, survey
from cvfit.geometry.refit import refit_within

_FALSE_STRIPS = 1e-3  # the share of bells that may be taken for even strips
_WINDOW = 4.0  # thresholds to each side show the floor
_CORE = 1.5  # standard deviations: among a handful, a stray pulls the first fit, but still lies outside this
_SETTLED = 0.05  # a relative change of the threshold that moves next to no point
_MOST_ROUNDS = 12
_ENOUGH = 128  # shuffled points tell a median or a quartile to a tenth
_QUARTILES_APART = math.sqrt(3)  # standard deviations, for points spread evenly
_BELL_WIDTH = math.sqrt(2 * math.pi * math.e)  # standard deviations: an even strip this wide is as likely as the bell


class Segment(NamedTuple):
    axis: Axis
    low: float  # its ends, along the axis
    high: float
    threshold: float  # how far its points reach, across
    size: int
    sigma: float  # its noise
    spread: float  # like sigma but along, from the quartiles: a clump with a few far points has little
    even: bool  # Its points fill a strip evenly, and are surely no bell.
    exact: bool  # It has no noise at all.
    tied: bool  # Most of its points share their x, or their y.


@kernel
def select(points: Array, axis: Axis, low: float, high: float, width: float, inside: bool) -> Array:
    """The points inside this box, or else those outside it, in their order."""
    chosen, wanted, count = np.empty((len(points), 2)), np.empty(len(points), np.bool_), 0
    for i in range(rows_of(points)):
        position, distance = along(axis, points[i, 0], points[i, 1]), across(axis, points[i, 0], points[i, 1])
        wanted[i] = ((abs(distance) <= width) & (low <= position) & (position <= high)) == inside
    for i in range(rows_of(points)):
        chosen[u64(count), 0], chosen[u64(count), 1] = points[i, 0], points[i, 1]
        count += wanted[i]
    return chosen[:count]


def points_of(segment: Segment, points: Array) -> Array:
    return select(points, segment.axis, segment.low, segment.high, segment.threshold, True)


@kernel
def outline(points: Array, axis: Axis, threshold: float) -> Segment:
    """The segment that the points in this band make, as they are."""
    own = select(points, axis, -math.inf, math.inf, threshold, True)
    size, seen = len(own), survey(own, None, axis)
    if size < 3:
        return Segment(axis, -math.inf, math.inf, threshold, size, 0.0, 0.0, False, True, False)
    length, sigma = seen.high - seen.low, math.sqrt(max(seen.moments.yy, 0.0) / (size - 2))
    grain, margin = grain_across(axis, length), length / size / 2  # Each point stands for the stretch about it.
    even, tied = sigma > grain and _is_even(own, axis, seen.moments.yy), _is_tied(own[:_ENOUGH], axis)
    low, high, spread = seen.low - margin, seen.high + margin, _spread(own[:_ENOUGH], axis)
    return Segment(axis, low, high, threshold, size, max(sigma, grain), spread, even, sigma <= grain, tied)


@kernel
def _spread(own: Array, axis: Axis) -> float:
    positions, quarter = np.empty(len(own)), (len(own) - 1) // 4
    for i in range(len(own)):
        positions[i] = along(axis, own[i, 0], own[i, 1])
    return (kth_smallest(positions, len(positions) - 1 - quarter) - kth_smallest(positions, quarter)) / _QUARTILES_APART


@step
def _is_even(own: Array, axis: Axis, squares: float) -> bool:
    """By the likelihood of the narrowest strip that holds the points, over that of their bell."""
    left, right = math.inf, -math.inf
    for i in range(rows_of(own)):
        distance = across(axis, own[i, 0], own[i, 1])
        left, right = smaller(left, distance), larger(right, distance)
    evidence = len(own) * math.log(_BELL_WIDTH * math.sqrt(squares / len(own)) / (right - left))
    return evidence > evidence_needed(1, _FALSE_STRIPS)


@step
def _is_tied(own: Array, axis: Axis) -> bool:
    """Whether most of the shuffled points have the same coordinate across as the one before them."""
    shared, column = 0, int(abs(axis.dx) > abs(axis.dy))
    for i in range(len(own)):
        shared += own[i, column] == own[i - 1, column]
    return 2 * shared > len(own)


@kernel
def grow(points: Array, axis: Axis, width: float, lattice: Lattice) -> Segment:
    """From a band's core, find the noise, the ends and the line in turn, until they agree."""
    own, scratch = select(points, axis, -math.inf, math.inf, width, True), np.empty(len(points))
    core = _CORE * robust_scale(_distances(own[:_ENOUGH], axis, scratch), 0)
    axis = refit_within(own, scratch[: len(own)], axis, core)
    sigma, seen = robust_scale(_distances(own[:_ENOUGH], axis, scratch), 2), survey(own, None, axis)
    threshold = max(width, step_across(lattice, axis, seen.high - seen.low))  # An exact row must see its neighbours.
    for _ in range(_MOST_ROUNDS):
        window, length = _WINDOW * threshold, seen.high - seen.low
        near = select(points, axis, -math.inf, math.inf, window, True)
        least, previous = least_noise(near, lattice, axis, length), threshold
        sigma, threshold = bell_over_floor(_distances(near, axis, scratch), max(sigma, least), window, least)
        low, high = _ends(near, axis, threshold, window, seen.used / length, scratch)
        own = select(near, axis, low, high, math.inf, True)
        axis = refit_within(own, scratch[: len(own)], axis, threshold)
        seen = survey(own, scratch, axis)
        if seen.used < 3 or max(abs(threshold / previous - 1), abs((seen.high - seen.low) / length - 1)) < _SETTLED:
            break
    return outline(own, axis, threshold)


@kernel
def _distances(points: Array, axis: Axis, scratch: Array) -> Array:
    for i in range(rows_of(points)):
        scratch[i] = abs(across(axis, points[i, 0], points[i, 1]))
    return scratch[: len(points)]


@step
def _ends(near: Array, axis: Axis, threshold: float, window: float, rate: float, slots: Array) -> tuple[float, float]:
    """The stretch along which the band is nearer to the line's own `rate` of points than to the clutter's.

    Half the price of a stretch is by its length, and half by the points in its flanks, which show where
    another line crosses. Where there is no clutter, a gap costs nothing.
    """
    low, high, beside = math.inf, -math.inf, 0
    for i in range(rows_of(near)):
        position = along(axis, near[i, 0], near[i, 1])
        low, high = smaller(low, position), larger(high, position)
        beside += abs(across(axis, near[i, 0], near[i, 1])) > threshold
    if not (high > low and beside):
        return -math.inf, math.inf
    slot, clutter = (high - low) / (len(near) - 1), beside / (window / threshold - 1) / (high - low)
    half_price = math.sqrt(rate * clutter) * (high - low) / 2
    for k in range(len(near)):
        slots[k] = -half_price / len(near)
    for i in range(len(near)):
        k = min(u64((along(axis, near[i, 0], near[i, 1]) - low) / slot + 0.5), u64(len(near) - 1))
        slots[k] += 1.0 if abs(across(axis, near[i, 0], near[i, 1])) <= threshold else -half_price / beside
    first, last, _ = best_run(slots[: len(near)])
    return low + (first - 0.5) * slot, low + (last + 0.5) * slot
