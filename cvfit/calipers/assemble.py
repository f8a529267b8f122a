"""From fitted edges to results: an edge, the line midway between two, or the distance between them."""

import math
from typing import NamedTuple

import numpy as np

from cvfit.calipers import model as m
from cvfit.calipers.band import frame_of
from cvfit.calipers.candidates import Candidate
from cvfit.calipers.cells import VALUE, U, V
from cvfit.calipers.refine import Fit
from cvfit.calipers.results import Profile, Search
from cvfit.compiled import Array, frozen, kernel
from cvfit.geometry import record as r
from cvfit.geometry.line import Evidence
from cvfit.geometry.moments import Axis, across, from_frame
from cvfit.geometry.solve import face
from cvfit.geometry.uncertainty import WAVES, waviness, widen

_FLOOR = 5e-4  # px: rounding to grey levels and the model's own error


class Track(NamedTuple):
    """v = offset + slope * u in the guide's frame, with what was seen in each stretch."""

    line: Array  # offset, slope
    covariance: Array
    places: Array
    shifts: Array
    variances: Array
    sound: Array


def index_in(fit: Fit, edge: Candidate) -> int:
    return next(k for k, other in enumerate(fit.edges) if other is edge)


def track_of(*terms: tuple[float, Fit, Candidate]) -> Track:
    """A weighted sum of edges. Those of different fits are independent."""
    line, covariance, shifts, variances, sound = np.zeros(2), np.zeros((2, 2)), 0.0, 0.0, True
    for weight, fit, edge in terms:
        k = index_in(fit, edge)
        row = m.EDGES + 3 * k + m.OFFSET
        line += weight * fit.p[row : row + 2]
        for other_weight, other_fit, other in terms:
            if other_fit is fit:
                column = m.EDGES + 3 * index_in(fit, other) + m.OFFSET
                covariance += weight * other_weight * fit.covariance[row : row + 2, column : column + 2]
        shifts, variances = shifts + weight * fit.shifts[k], variances + weight**2 / fit.precisions[k]
        sound = sound & fit.sound
    return Track(line, covariance, fit.places, np.asarray(shifts), np.asarray(variances), np.asarray(sound))


@kernel
def record_of(track: Track, frame: Axis) -> tuple[Array, Array]:
    """The track's record and points in image coordinates, its errors widened if the points wander."""
    (offset, slope), places, count = (track.line[0], track.line[1]), track.places, len(track.places)
    points, weights, first, last, used = np.empty((count, 2)), np.zeros(count), math.inf, -math.inf, 0
    for k in range(count):
        points[k, 0], points[k, 1], _, _ = from_frame(frame, Axis(places[k], offset + slope * places[k] + track.shifts[k], 1.0, 0.0))
        if track.sound[k]:
            weights[k], first, last, used = 1 / track.variances[k], min(first, places[k]), max(last, places[k]), used + 1
    middle, stretch, record = (first + last) / 2, math.sqrt(1 + slope * slope), np.empty(r.SIZE)
    axis = from_frame(frame, Axis(middle, offset + slope * middle, 1 / stretch, slope / stretch))
    record[r.X], record[r.Y], record[r.DX], record[r.DY] = axis
    half = (last - first + places[1] - places[0]) / 2 * stretch
    squares = 0.0
    for k in range(count):
        squares += across(axis, points[k, 0], points[k, 1]) ** 2 if track.sound[k] else 0.0
    record[r.START], record[r.END], record[r.COUNT], record[r.RMS] = -half, half, used, math.sqrt(squares / used)
    a, b, c = track.covariance[0, 0], track.covariance[0, 1], track.covariance[1, 1]
    record[r.OFFSET_VARIANCE] = (a + middle * (2 * b + middle * c)) / stretch**2
    record[r.COVARIANCE], record[r.ANGLE_VARIANCE] = (b + middle * c) / stretch**3, c / stretch**4
    wander = waviness(record, points, weights)  # about 1 when pixel noise explains the points
    widen(record, max(wander, 1.0))
    record[r.OFFSET_VARIANCE] += _FLOOR**2
    record[r.ANGLE_VARIANCE] += (_FLOOR / half) ** 2
    record[r.DOF], record[r.CHI2], record[r.METHOD] = min(WAVES, used - 2) if wander > 2 else 20 * used, math.nan, r.TLS
    return record, points


def line_parts(track: Track, search: Search, side: float) -> tuple[Array, Evidence]:
    """A track's record and evidence. Its normal faces the guide's if `side` > 0, away if < 0; 0 means neither."""
    frame = frame_of(search.guide)[0]
    record, points = record_of(track, frame)
    if side:
        face(record, -side * frame.dy, side * frame.dx)
    elif record[r.DX] < 0 or (record[r.DX] == 0 and record[r.DY] < 0):
        face(record, record[r.DY], -record[r.DX])
    return record, Evidence(points, track.sound, search.camera)


def profile_of(fits: list[Fit], track: Track, record: Array, search: Search) -> Profile:
    frame = frame_of(search.guide)[0]
    sign = math.copysign(1, frame.dx * record[r.DX] + frame.dy * record[r.DY])
    parts = [_binned(fit.cells, fit.weights, fit.p, fit.mixed, fit.sensor, track.line, fit.blur) for fit in fits]
    for fit, part in zip(fits, parts, strict=True):
        part[1:] = fit.origin + fit.scale * part[1:]
    distance, observed, model = np.hstack(parts)[:, :: int(sign)]
    return Profile(frozen(sign * distance), frozen(observed), frozen(model))


@kernel
def _binned(cells: Array, weights: Array, p: Array, mixed: bool, sensor: m.Sensor, line: Array, blur: float) -> Array:
    """Rows of distance from the line, mean brightness, and the model there."""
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
    model, profile = m.predict(sums[U, :count], sums[V, :count], p, mixed, sensor), np.empty((3, count))
    for k in range(count):
        profile[0, k] = (sums[V, k] - line[0] - line[1] * sums[U, k]) / math.sqrt(1 + line[1] ** 2)
        profile[1, k], profile[2, k] = sums[VALUE, k], model[k]
    return profile
