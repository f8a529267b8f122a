"""From stretches to results: a line with its errors, its points and its profile."""

import math
from typing import Any

import numpy as np

from cvfit.calipers.curve import DISTANCE, VALUE
from cvfit.calipers.placing import Place, Shape
from cvfit.calipers.results import HIDDEN, LOST, SEEN, Details, Measurement, Search
from cvfit.calipers.stretches import TRUSTED
from cvfit.calipers.strips import Strip
from cvfit.core.compiled import Array, kernel, step
from cvfit.geometry import record as r
from cvfit.geometry.line import Evidence
from cvfit.geometry.moments import Axis, Moments, across, along, axis_of, from_frame, principal_axis, survey
from cvfit.geometry.solve import face
from cvfit.geometry.uncertainty import SLOW_WAVES, WAVES, add_phase_error, waves

_FLOOR = 5e-4  # px: rounding to grey levels and the method's own error
_WANDERING = 1.5  # times what noise explains. From there the error rests on the few waves that measured it.
_SLOW = 2.2  # Noise puts this much more into the slowest waves than into all one time in 40.
_FREEDOM = 20  # degrees in the pixels of one stretch, at least
_UNALIASED = 0.5  # px of blur. A sharper edge errs with its place between two pixels, by about twice the rest squared.


@kernel
def line_of(stretches: Array, axis: Any, place: Any, side: float, blur: float) -> tuple[Array, Array, Array, Array]:
    """The record of the line through stretches in a frame, their points, which are used, and what each shows.

    The normal faces the frame's if `side` > 0 and away if < 0. With 0 the line runs to the right.
    """
    frame, own, count = Axis(*axis), Place(*place), len(stretches)
    points, weights, record = np.empty((count, 2)), np.empty(count), np.full(r.SIZE, np.nan)
    used, seen = np.empty(count, np.bool_), np.empty(count, np.int8)
    for k in range(count):
        s = stretches[k]
        points[k, 0], points[k, 1], _, _ = from_frame(frame, Axis(s.u, s.v + own.distance, 1.0, 0.0))
        weights[k], used[k] = s.weight, s.trust >= TRUSTED
        seen[k] = SEEN if s.variance < math.inf else HIDDEN if s.hidden else LOST
    sums = survey(points, weights, frame).moments
    line = from_frame(frame, principal_axis(sums))
    middle = _describe(record, line, points, used, (stretches[-1].u - stretches[0].u) / (count - 1))
    _add_errors(record, stretches, points, weights, sums, middle, own)
    add_phase_error(record, 2 * max(_UNALIASED - blur, 0.0) ** 2)
    if side:
        face(record, -side * frame.dy, side * frame.dx)
    elif line.dx < 0 or (line.dx == 0 and line.dy < 0):
        face(record, line.dy, -line.dx)
    return record, points, used, seen


@step
def _describe(record: Array, line: Axis, points: Array, used: Array, spacing: float) -> float:
    """Centre the record between the ends of the used points. Returns how far along `line` that is."""
    first, last, squares, count = math.inf, -math.inf, 0.0, 0
    for k in range(len(points)):
        if used[k]:
            position, count = along(line, points[k, 0], points[k, 1]), count + 1
            first, last = min(first, position), max(last, position)
            squares += across(line, points[k, 0], points[k, 1]) ** 2
    middle, half = (first + last) / 2, (last - first + spacing) / 2
    record[r.X], record[r.Y], record[r.DX], record[r.DY] = from_frame(line, Axis(middle, 0.0, 1.0, 0.0))
    record[r.START], record[r.END], record[r.COUNT], record[r.RMS] = -half, half, count, math.sqrt(squares / count)
    record[r.METHOD] = r.TLS
    return middle


@step
def _add_errors(
    record: Array, stretches: Array, points: Array, weights: Array, sums: Moments, middle: float, own: Place
) -> None:
    """From the pixels' noise or the points' wander, whichever is more: each as the variance at unit weight."""
    noise, wander, freedom = 0.0, 0.0, record[r.COUNT] - 2
    for k in range(len(points)):
        noise += weights[k] ** 2 * stretches[k].variance / sums.weight if weights[k] else 0.0
        wander += weights[k] * across(axis_of(record), points[k, 0], points[k, 1]) ** 2 / freedom
    if freedom > WAVES:  # If the slowest waves hold most of it, they tell best how far the line is off.
        slow, every = waves(record, points, weights)
        wander, freedom = (slow, SLOW_WAVES) if slow > _SLOW * every else (every, WAVES)
    variance = max(noise, wander)
    record[r.ANGLE_VARIANCE] = variance / sums.xx + (_FLOOR / record[r.END]) ** 2 + own.turn**2
    record[r.COVARIANCE] = middle * variance / sums.xx
    of_profile = max(own.variance - variance / sums.weight, 0.0) + own.doubt**2 + _FLOOR**2
    record[r.OFFSET_VARIANCE] = variance / sums.weight + middle * record[r.COVARIANCE] + of_profile
    record[r.DOF] = freedom if wander > _WANDERING * noise else _FREEDOM * record[r.COUNT]


def measurement(stretches: Array, strip: Strip, place: Place, shape: Shape, search: Search, side: float) -> Measurement:
    record, points, used, seen = line_of(stretches, tuple(strip.frame), tuple(place), side, shape.blur)
    low, span = strip.exposure[:2]
    record[r.CONTRAST] = span * (abs(shape.contrast) if side else shape.contrast)
    forward = record[r.DX] * strip.frame.dx + record[r.DY] * strip.frame.dy > 0
    profile = _profile(shape.fit.bins, shape.fit.fitted, place.distance, forward, low, span)
    return Measurement(record, Evidence(points, used, search.camera), Details(search, profile, shape.blur, seen))


@kernel
def _profile(bins: Array, fitted: Array, origin: float, forward: bool, low: float, span: float) -> Array:
    profile = np.empty((3, len(bins)))
    for b in range(len(bins)):
        k = b if forward else len(bins) - 1 - b
        profile[0, k] = bins[b, DISTANCE] - origin if forward else origin - bins[b, DISTANCE]
        profile[1, k], profile[2, k] = low + span * bins[b, VALUE], low + span * fitted[b]
    return profile
