"""A TLS line for each run of an outline, without its strays or its corners, and the corners where they cross."""

import math
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, kernel, step
from cvfit.core.statistics import robust_scale
from cvfit.fitting.robust import least_median_axis
from cvfit.geometry import record as r
from cvfit.geometry.moments import Axis, across, along, axis_of, crossing_of, survey
from cvfit.geometry.refit import TUKEY, TUNING, Loss, refit, refit_within
from cvfit.geometry.solve import best_axis, face, write_record
from cvfit.geometry.uncertainty import SLOW_WAVES, WAVES, add_phase_error, waves, widen
from cvfit.shapes.rings import Ring, have_a_corner, line_of, size_of

_ALIGNED = math.cos(math.radians(30))  # Where the outline turns more from a side, it goes round a corner or a thumb.
_CHORD = 3.0  # tolerances to each side of a point, over which roughness turns the outline by less than that
_SAMPLE, _REFITS = 25, 3  # points that judge a start, and rounds from it
_TAIL = 1.3  # times an arc's reach along a side: a blurred corner fades out farther
_MOST_TRIM = 0.3  # of a side, at each end
_SCRAP = 4.0  # tolerances from a side, within which a run that never crosses it is a flaw of that side
_EXACT = 1e-9  # spacings: the least scatter of a drawn outline
_PLAIN = 2.0  # times the variance: so much wander is no chance, and fewer degrees of freedom tell its size


@step
def _aligned(ring: Ring, first: int, size: int, axis: Axis, band: float, reach: int, usable: Array, out: Array) -> int:
    """Copy the points in the band at which the outline runs along the axis, or all in it if those are few."""
    points, count = ring.points[first : first + size], 0
    for every in (False, True):
        count = 0
        for i in range(size):
            low, high = max(i - reach, 0), min(i + reach, size - 1)
            dx, dy = points[high, 0] - points[low, 0], points[high, 1] - points[low, 1]
            out[count, 0], out[count, 1] = points[i, 0], points[i, 1]
            count += (
                usable[(first + i) % ring.size]
                and abs(across(axis, points[i, 0], points[i, 1])) <= band
                and (every or (dx * axis.dx + dy * axis.dy) ** 2 >= _ALIGNED**2 * (dx * dx + dy * dy))
            )
        if count > _SAMPLE // 2:
            break
    return count


@step
def _robust_line(points: Array, weights: Array, rough: Axis, least: float) -> tuple[Axis, float]:
    """And how far from it a point is a stray."""
    axis, width = least_median_axis(points, None, weights[:_SAMPLE], rough, r.TLS), 0.0
    for _ in range(2):
        for i in range(len(points)):
            weights[i] = abs(across(axis, points[i, 0], points[i, 1]))
        width = TUNING[TUKEY] * max(robust_scale(weights, 2), least)
        axis = refit(points, None, weights, axis, r.TLS, Loss(TUKEY, width, math.inf), _REFITS)
    axis = refit_within(points, weights, axis, width)
    way = math.copysign(1, axis.dx * rough.dx + axis.dy * rough.dy)
    return Axis(axis.x, axis.y, way * axis.dx, way * axis.dy), width


@step
def _corner(ring: Ring, before: Axis, after: Axis, cut: int) -> tuple[float, float]:
    """Lines that do not cross near where their points meet are joined there, midway."""
    if have_a_corner(ring, before, after, cut):
        return crossing_of(before, after)
    x, y = ring.points[cut, 0], ring.points[cut, 1]
    a, b = across(before, x, y) / 2, across(after, x, y) / 2
    return x + a * before.dy + b * after.dy, y - a * before.dx - b * after.dx


@step
def _rounded_for(points: Array, corner: tuple[float, float], before: Axis, after: Axis, spacing: float) -> float:
    """How far along its sides a corner is round, from how far the points stay from it. A sharp one lies between two."""
    nearest = math.inf
    for i in range(len(points)):
        nearest = min(nearest, (points[i, 0] - corner[0]) ** 2 + (points[i, 1] - corner[1]) ** 2)
    turn = math.acos(min(max(before.dx * after.dx + before.dy * after.dy, -1.0), 1.0))
    return _TAIL * max(math.sqrt(nearest) - spacing / 2, 0.0) / max(math.tan(turn / 4), _EXACT)


@step
def _fit(record: Array, points: Array, weights: Array, axis: Axis, width: float, low: float, high: float) -> None:
    """To the weighted points within `width` of the axis and between two places on it, or to all if those are few."""
    for i in range(len(points)):
        x, y = points[i, 0], points[i, 1]
        weights[i] *= (abs(across(axis, x, y)) <= width) & (low <= along(axis, x, y) <= high)
    if weights.sum() < 3:
        weights.fill(1)
    seen = survey(points, weights, axis)
    write_record(record, seen, axis, best_axis(seen.moments, axis, r.TLS), r.TLS)
    face(record, -axis.dy, axis.dx)


@step
def _allow_for_outline(record: Array, points: Array, weights: Array, rounding: float, grain: float) -> None:
    """Neighbours on an outline wander together. And along a row of pixels, all are rounded alike."""
    variance = record[r.OFFSET_VARIANCE] * record[r.COUNT]
    if not variance > 0:
        record[r.OFFSET_VARIANCE] = record[r.ANGLE_VARIANCE] = 0.0
        record[r.DOF] = math.inf
    elif record[r.COUNT] > 2 * WAVES:
        wander = waves(record, points, weights)[0] / variance
        widen(record, max(wander, 1.0))
        record[r.DOF] = SLOW_WAVES if wander > _PLAIN else record[r.DOF]
    add_phase_error(record, rounding, grain or 1.0)


class Sides(NamedTuple):
    records: Array  # Each runs from its corner to the next.
    corners: Array
    used: Array  # for each of `ring.points`


@kernel
def lines_of(ring: Ring, starts: Array) -> Array:
    """Records with only each run's axis."""
    records = np.empty((len(starts), r.SIZE))
    for k, record in enumerate(records):
        record[r.X], record[r.Y], record[r.DX], record[r.DY] = line_of(
            ring, starts[k], size_of(ring, starts, len(starts), k, 1)
        )
    return records


@kernel
def _made_robust(
    ring: Ring, starts: Array, records: Array, bands: Array, usable: Array, reach: float, least: float
) -> Array:
    """Move each axis onto the bulk of the points in its band. Returns how far from each a point is a stray."""
    widths, points, weights = bands.copy(), np.empty((ring.size + 1, 2)), np.empty(ring.size)
    for k, record in enumerate(records):
        size, rough = size_of(ring, starts, len(starts), k, 1), axis_of(record)
        own = _aligned(
            ring, starts[k], size, rough, bands[k], math.ceil(min(reach / ring.spacing, size)), usable, points
        )
        if own > 3:
            axis, widths[k] = _robust_line(points[:own], weights[:own], rough, least)
            record[r.X], record[r.Y], record[r.DX], record[r.DY] = axis
    return widths


@step
def _set_trims(ring: Ring, starts: Array, sides: Sides, trims: Array) -> None:
    for k in range(len(starts)):
        about = ring.points[starts[k - 1] : starts[k - 1] + size_of(ring, starts, len(starts), k - 1, 2)]
        before, after = axis_of(sides.records[k - 1]), axis_of(sides.records[k])
        trims[k] = _rounded_for(about, (sides.corners[k, 0], sides.corners[k, 1]), before, after, ring.spacing)


@kernel
def fit_sides(
    ring: Ring,
    starts: Array,
    lines: Array,
    bands: Array,
    usable: Array,
    tolerance: float,
    grain: float,
    rounding: float,
) -> Sides:
    """From rough `lines`, each within its band of the side, and the `usable` points."""
    count, trims, weights = len(starts), np.empty(len(starts)), np.empty(ring.size)
    sides = Sides(lines.copy(), np.empty((count, 2)), np.empty(2 * ring.size, np.bool_))
    widths = _made_robust(
        ring, starts, sides.records, bands, usable, _CHORD * tolerance, max(rounding, _EXACT * ring.spacing)
    )
    _set_corners(ring, starts, sides.records, sides.corners)
    _set_trims(ring, starts, sides, trims)
    for k, record in enumerate(sides.records):
        size, most = size_of(ring, starts, count, k, 1), _MOST_TRIM * (record[r.END] - record[r.START])
        low, high = record[r.START] + min(trims[k], most), record[r.END] - min(trims[(k + 1) % count], most)
        points = ring.points[starts[k] : starts[k] + size]
        for i in range(size):
            weights[i] = usable[(starts[k] + i) % ring.size]
        _fit(record, points, weights[:size], axis_of(record), widths[k], low, high)
        _allow_for_outline(record, points, weights[:size], rounding, grain)
        for i in range(size):
            place = (starts[k] + i) % ring.size
            sides.used[place] = sides.used[place + ring.size] = weights[i] > 0
    _set_corners(ring, starts, sides.records, sides.corners)
    return sides


@step
def _set_corners(ring: Ring, starts: Array, records: Array, corners: Array) -> None:
    """And the sides' ends."""
    for k in range(len(starts)):
        before, after = axis_of(records[k - 1]), axis_of(records[k])
        corners[k, 0], corners[k, 1] = x, y = _corner(ring, before, after, starts[k])
        records[k - 1, r.END], records[k, r.START] = along(before, x, y), along(after, x, y)


@kernel
def are_corners(ring: Ring, starts: Array, records: Array, tolerance: float) -> Array:
    """For each side, whether it and the one before are two. A speck may cut one in two, or leave a scrap beside it."""
    turns = np.ones(len(records), np.bool_)
    for k in range(len(records)):
        shorter, longer = records[k - 1], records[k]
        if shorter[r.END] - shorter[r.START] > longer[r.END] - longer[r.START]:
            shorter, longer = longer, shorter
        own, other, miss = axis_of(shorter), axis_of(longer), 0.0
        for end in (shorter[r.START], shorter[r.END]):
            miss = max(miss, abs(across(other, own.x + end * own.dx, own.y + end * own.dy)))
        meet = have_a_corner(ring, axis_of(records[k - 1]), axis_of(records[k]), starts[k])
        turns[k] = miss > tolerance * (1 if meet else _SCRAP) or own.dx * other.dx + own.dy * other.dy < _ALIGNED
    return turns
