"""From fitted edges to results: an edge, the line midway between two, or the distance between them."""

import math
from typing import NamedTuple

import numpy as np

from cvfit.calipers import model as m
from cvfit.calipers.caliper import Caliper
from cvfit.calipers.cells import VALUE, U, V, place_of
from cvfit.calipers.refine import Fit
from cvfit.core.compiled import Array, frozen, kernel
from cvfit.geometry import record as r
from cvfit.geometry.line import Evidence
from cvfit.geometry.moments import Axis, across, from_frame
from cvfit.geometry.solve import face
from cvfit.geometry.uncertainty import WAVES, add_phase_error, waviness, widen

_FLOOR = 5e-4  # px: rounding to grey levels and the model's own error


class Track(NamedTuple):
    """v = offset + slope * u in the guide's frame, with what was seen in each stretch."""

    line: Array  # offset, slope
    covariance: Array
    shifts: Array
    variances: Array
    sound: Array


def track_of(fit: Fit, candidate: int, weight: float = 1.0, other: int = -1, other_weight: float = 0.0) -> Track:
    """One edge of a fit, or a weighted sum of two."""
    terms = (candidate - fit.first, max(other - fit.first, 0)), (weight, other_weight)
    return Track(*_combine(fit.p, fit.covariance, fit.shifts, fit.precisions, *terms), fit.sound)


def sum_of(first: Track, second: Track) -> Track:
    """Of tracks from independent fits."""
    return Track(*(a + b for a, b in zip(first[:-1], second[:-1], strict=True)), first.sound & second.sound)  # type: ignore[call-arg]


@kernel
def _combine(
    p: Array, covariance: Array, shifts: Array, precisions: Array, edges: tuple[int, int], weights: tuple[float, float]
) -> tuple[Array, Array, Array, Array]:
    line, errors, count = np.zeros(2), np.zeros((2, 2)), shifts.shape[1]
    sums, variances = np.zeros(count), np.zeros(count)
    for term in range(2 if weights[1] else 1):
        edge, weight = edges[term], weights[term]
        for j in range(2):
            row = m.EDGES + 3 * edge + m.OFFSET + j
            line[j] += weight * p[row]
            for k in range(4):
                errors[j, k % 2] += (
                    weight * weights[k // 2] * covariance[row, m.EDGES + 3 * edges[k // 2] + m.OFFSET + k % 2]
                )
        for s in range(count):
            sums[s], variances[s] = sums[s] + weight * shifts[edge, s], variances[s] + weight**2 / precisions[edge, s]
    return line, errors, sums, variances


@kernel
def _record_of(
    parts: tuple[Array, ...], guide: tuple[float, ...], length: float, side: float, blur: float
) -> tuple[Array, Array]:
    """A track's record and points in image coordinates, its errors widened if the points wander."""
    track, frame = Track(*parts), Axis(*guide)
    offset, slope, count = track.line[0], track.line[1], len(track.sound)
    points, weights, first, last, used = np.empty((count, 2)), np.zeros(count), math.inf, -math.inf, 0
    for k in range(count):
        u = place_of(k, count, length)
        points[k, 0], points[k, 1], _, _ = from_frame(frame, Axis(u, offset + slope * u + track.shifts[k], 1.0, 0.0))
        if track.sound[k]:
            weights[k], first, last, used = 1 / track.variances[k], min(first, u), max(last, u), used + 1
    middle, stretch, record = (first + last) / 2, math.sqrt(1 + slope * slope), np.full(r.SIZE, np.nan)
    axis = from_frame(frame, Axis(middle, offset + slope * middle, 1 / stretch, slope / stretch))
    record[r.X], record[r.Y], record[r.DX], record[r.DY] = axis
    half, squares = (last - first + length / count) / 2 * stretch, 0.0
    for k in range(count):
        squares += across(axis, points[k, 0], points[k, 1]) ** 2 if track.sound[k] else 0.0
    record[r.START], record[r.END], record[r.COUNT], record[r.RMS] = -half, half, used, math.sqrt(squares / used)
    a, b, c = track.covariance[0, 0], track.covariance[0, 1], track.covariance[1, 1]
    record[r.OFFSET_VARIANCE] = (a + middle * (2 * b + middle * c)) / stretch**2
    record[r.COVARIANCE], record[r.ANGLE_VARIANCE] = (b + middle * c) / stretch**3, c / stretch**4
    wander = waviness(record, points, weights)  # about 1 when pixel noise explains the points
    widen(record, max(wander, 1.0))
    add_phase_error(record, 2 * max(0.5 - blur, 0.0) ** 2)  # An edge sharper than the pixels is aliased.
    record[r.OFFSET_VARIANCE] += _FLOOR**2
    record[r.ANGLE_VARIANCE] += (_FLOOR / half) ** 2
    record[r.DOF], record[r.CHI2], record[r.METHOD] = (
        min(WAVES, used - 2) if wander > 1.5 else 20 * used,
        math.nan,
        r.TLS,
    )
    if side:
        face(record, -side * frame.dy, side * frame.dx)
    elif axis.dx < 0 or (axis.dx == 0 and axis.dy < 0):
        face(record, axis.dy, -axis.dx)
    return record, points


def line_parts(track: Track, caliper: Caliper, side: float, blur: float) -> tuple[Array, Evidence]:
    """A track's record and evidence. Its normal faces the guide's if `side` > 0, away if < 0; 0 means neither."""
    record, points = _record_of(tuple(track), tuple(caliper.frame), caliper.length, side, blur)
    return record, Evidence(points, track.sound, caliper.search.camera)


def profile_of(fit: Fit, track: Track, forward: bool) -> Array:
    """Rows of distance from the track, mean brightness and the model. `forward`: the normal faces the guide's."""
    rows = _binned(fit.cells, fit.weights, fit.p, fit.sensor, track.line, fit.blur, fit.origin, fit.scale, forward)
    return frozen(rows)


@kernel
def _binned(
    cells: Array, weights: Array, p: Array, sensor: tuple[float, ...], line: Array, blur: float,
    origin: float, scale: float, forward: bool,
) -> Array:  # fmt: skip
    low, high, width = math.inf, -math.inf, max(blur / 3, 0.2)
    for i in range(len(weights)):
        distance = cells[V, i] - line[0] - line[1] * cells[U, i]
        low, high = min(low, distance), max(high, distance)
    sums, count = np.zeros((4, int((high - low) / width) + 2)), 0
    for i in range(len(weights)):
        k = int((cells[V, i] - line[0] - line[1] * cells[U, i] - low) / width)
        for field in (U, V, VALUE):
            sums[field, k] += weights[i] * cells[field, i]
        sums[3, k] += weights[i]
    for k in range(sums.shape[1]):
        total = sums[3, k]
        for field in (U, V, VALUE):
            sums[field, count] = sums[field, k] / total
        count += total > 0
    sensor_model, profile = m.Sensor(*sensor), np.empty((3, count))
    expected = m.predict(sums[U, :count], sums[V, :count], p, sensor_model)
    for k in range(count):  # Move each bin to the middle of the guide, out of the light's slope along it.
        sums[U, k], sums[V, k] = 0.0, sums[V, k] - line[1] * sums[U, k]
    model = m.predict(sums[U, :count], sums[V, :count], p, sensor_model)
    for k in range(count):
        distance, j = (sums[V, k] - line[0]) / math.sqrt(1 + line[1] ** 2), k if forward else count - 1 - k
        profile[0, j], profile[2, j] = distance if forward else -distance, origin + scale * model[k]
        profile[1, j] = profile[2, j] + scale * (sums[VALUE, k] - expected[k])
    return profile
