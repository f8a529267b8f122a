"""Which of an outline's runs are the sides that were asked for: those whose polygon lies most on the outline.

A hand that sticks out, a thumb's bite and the picture's border make runs too, but polygons that are mostly air.
"""

import math
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, kernel, step
from cvfit.geometry import record as r
from cvfit.geometry.moments import Axis, across, along, axis_of, crossing_of, survey
from cvfit.geometry.solve import best_axis
from cvfit.shapes.bands import BOW
from cvfit.shapes.rings import FEWEST, Ring, line_of, size_of

SPARE_RUNS = 14  # beyond those asked for: enough for two thumbs and a hand
_BAND = 2.0  # tolerances to each side of a line that is carried on from one run
# What a length of side without outline costs, where one with it gains 1: in the picture; beyond it, where none can be.
_AIR, _BEYOND = 1.0, 0.1
_BINS, _REFITS = 64, 2  # along a line; rounds in which it takes in more of the outline


class Candidates(NamedTuple):
    """A line for each run."""

    lines: Array  # records with only an axis, from the run's own middle, and the ends of what supports it
    bands: Array
    seen: Array  # between which places along it the picture lies
    gains: Array  # from the outline along it, up to each of its bins


@step
def _weigh(ring: Ring, axis: Axis, band: float, usable: Array, weights: Array) -> None:
    """Each point within the band, by how far the outline there moves along the axis. Its far side moves back."""
    for i in range(ring.size):
        x, y = ring.points[i, 0], ring.points[i, 1]
        ahead = (ring.points[i + 1, 0] - x) * axis.dx + (ring.points[i + 1, 1] - y) * axis.dy
        weights[i] = max(ahead, 0.0) * (abs(across(axis, x, y)) <= band) * usable[i]


@step
def _carried_on(ring: Ring, own: Axis, band: float, usable: Array, weights: Array) -> Axis:
    """A run's line, fitted to all of the outline that lies along it, as beyond a thumb. Sets their weights."""
    axis = own
    _weigh(ring, axis, band, usable, weights)
    for _ in range(_REFITS):
        seen = survey(ring.points[: ring.size], weights, axis)
        if seen.moments.xx > seen.moments.yy:
            axis = best_axis(seen.moments, axis, r.TLS)
            _weigh(ring, axis, band, usable, weights)
    middle = along(axis, own.x, own.y)
    return Axis(axis.x + middle * axis.dx, axis.y + middle * axis.dy, axis.dx, axis.dy)


@step
def _in_picture(axis: Axis, size: Array) -> tuple[float, float]:
    low, high = -math.inf, math.inf
    for place, pace, length in ((axis.x, axis.dx, size[0]), (axis.y, axis.dy, size[1])):
        if pace and length < math.inf:  # A pixel more all round, so that the border's own line is inside.
            a, b = (-1 - place) / pace, (length - place) / pace
            low, high = max(low, min(a, b)), min(high, max(a, b))
    return low, high


@kernel
def candidates_of(ring: Ring, starts: Array, tolerance: float, on_border: Array, size: Array) -> Candidates:
    count, weights, inside = len(starts), np.empty(ring.size), ~on_border
    found = Candidates(np.empty((count, r.SIZE)), np.empty(count), np.empty((count, 2)), np.zeros((count, _BINS + 1)))
    for k in range(count):
        own, line, gains = size_of(ring, starts, count, k, 1), found.lines[k], found.gains[k]
        found.bands[k] = max(_BAND * tolerance, BOW * own * ring.spacing / 2)
        is_border = on_border[(starts[k] + own // 2) % ring.size]
        usable, worth = (on_border, _AIR) if is_border else (inside, 1 + _AIR)  # The border is free, and no more.
        axis = _carried_on(ring, line_of(ring, starts[k], own), found.bands[k], usable, weights)
        found.seen[k, 0], found.seen[k, 1] = _in_picture(axis, size)
        seen = survey(ring.points[: ring.size], weights, axis)
        line[r.X], line[r.Y], line[r.DX], line[r.DY] = axis
        line[r.START], line[r.END] = min(seen.low, 0.0), max(seen.high, 0.0) + ring.spacing
        for i in range(ring.size):
            if weights[i]:
                place = _in_bins(line, along(axis, ring.points[i, 0], ring.points[i, 1]))
                gains[int(place) + 1] += weights[i] * worth
        for place in range(_BINS):
            gains[place + 1] += gains[place]
    return found


@step
def _in_bins(line: Array, place: float) -> float:
    return min(max((place - line[r.START]) / (line[r.END] - line[r.START]) * _BINS, 0.0), _BINS - 1e-9)


@step
def _gain_up_to(found: Candidates, k: int, place: float) -> float:
    bins = _in_bins(found.lines[k], place)
    low, high = found.gains[k, int(bins)], found.gains[k, int(bins) + 1]
    seen = min(max(place, found.seen[k, 0]), found.seen[k, 1])
    return low + (bins - int(bins)) * (high - low) - _AIR * seen - _BEYOND * (place - seen)


@kernel
def _gains_to_corners(found: Candidates, spare: int, farthest: float) -> Array:
    """For each line and each count of runs passed over after it: its gain up to the corner, less the next line's.

    A corner must lie between the two runs, and no farther from them than the outline is long.
    """
    count = len(found.lines)
    gains = np.full((count, spare + 1), -math.inf)
    for k in range(count):
        for passed in range(spare + 1):
            later = (k + 1 + passed) % count
            before, after = axis_of(found.lines[k]), axis_of(found.lines[later])
            x, y = crossing_of(before, after)
            end, start = along(before, x, y), along(after, x, y)
            if farthest > end > 0 > start:
                gains[k, passed] = _gain_up_to(found, k, end) - _gain_up_to(found, later, start)
    return gains


@kernel
def best_of(found: Candidates, sides: int, perimeter: float) -> Array:
    """So many of the lines, in order; none if no polygon closes.

    A side gains what lies between its corners, so a polygon's gain is a sum over its corners: a longest path.
    """
    count, spare = len(found.lines), len(found.lines) - sides
    gains, most, best = _gains_to_corners(found, spare, perimeter), -math.inf, np.empty(0, np.int64)
    came_from = np.zeros((sides + 1, spare + 1), np.int64)
    for first in range(spare + 1):
        totals = np.full((sides + 1, spare + 1), -math.inf)  # by the sides so far, and the runs passed over
        totals[0, 0] = 0.0
        for side in range(sides):
            for passed in range(spare + 1):
                for before in range(passed + 1):
                    total = totals[side, before] + gains[(first + side + before) % count, passed - before]
                    if total > totals[side + 1, passed]:
                        totals[side + 1, passed], came_from[side + 1, passed] = total, before
        if totals[sides, spare] > most:
            most, best, passed = totals[sides, spare], np.empty(sides, np.int64), spare
            for side in range(sides - 1, -1, -1):
                passed = came_from[side + 1, passed]
                best[side] = (first + side + passed) % count
    return best


@kernel
def cuts_between(ring: Ring, starts: Array, lines: Array, chosen: Array) -> Array:
    """Each chosen line's points start where the outline, between the middles of two runs, is nearest their corner."""
    cuts, count = np.empty(len(chosen), np.int64), len(starts)
    for k in range(len(chosen)):
        before, after = chosen[k - 1], chosen[k]
        x, y = crossing_of(axis_of(lines[before]), axis_of(lines[after]))
        first = (starts[before] + size_of(ring, starts, count, before, 1) // 2) % ring.size + FEWEST // 2
        last = first + (starts[after] + size_of(ring, starts, count, after, 1) // 2 - FEWEST // 2 - first) % ring.size
        nearest = math.inf
        for i in range(first, last + 1):
            distance = math.hypot(ring.points[i, 0] - x, ring.points[i, 1] - y)
            nearest, cuts[k] = (distance, i % ring.size) if distance < nearest else (nearest, cuts[k])
    return cuts
