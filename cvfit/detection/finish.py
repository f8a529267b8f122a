"""The final fit of each line, with its error."""

import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, f64, inline, kernel, rows_of, step, u64
from cvfit.geometry import record as r
from cvfit.geometry.moments import Axis, along, survey
from cvfit.geometry.refit import CUTOFF, Loss, reweigh
from cvfit.geometry.solve import best_axis, face, write_record
from cvfit.geometry.uncertainty import allow_for_smoothing

_STRAY_SIGMAS, _LEAST_SCATTER = 3.0, 0.02  # px: a drawing has none
_ONE_SIDED = 0.7  # An edge has a brighter side if 85% of its points agree.
_GRAIN = 2.0**-20  # px. Ends are multiples of this, so that a length is the same however it is worked out.


@inline
def _inside(track: Any, end: float, heading: int, lanes: int, length: int) -> float:
    """The u of an end, drawn back to where the line leaves the picture."""
    v, drift = track.v + track.slope * end, heading * track.slope
    outside = max(v - (length - 0.5), 0.0) if drift > 0 else min(v + 0.5, 0.0)
    return min(max(end - outside / track.slope if outside and drift else end, -0.5), lanes - 0.5)


@kernel
def clip_ends(table: Array, shape: tuple[int, int]) -> Array:
    """Keep the ends within the picture. Returns the tracks' lengths."""
    lengths = np.empty(len(table))
    for row in range(len(table)):
        track = table[row]
        lanes, length = shape if track.upright else shape[::-1]
        track.low, track.high = (
            _inside(track, track.low, -1, lanes, length),
            _inside(track, track.high, 1, lanes, length),
        )
        lengths[row] = 2 * _half_length(track)
    return lengths


@inline
def _on_grain(value: float) -> float:
    return np.rint(value / _GRAIN) * _GRAIN


@inline
def _half_length(track: Any) -> float:
    return _on_grain((track.high - track.low) / 2 * math.sqrt(1 + track.slope * track.slope))


@inline
def _axis(track: Any, origin: tuple[int, int]) -> Axis:
    """From the middle of the track, in the image's coordinates."""
    u, du = (track.low + track.high) / 2, 1 / math.sqrt(1 + track.slope * track.slope)
    v, dv = track.v + track.slope * u, track.slope * du
    x, y, dx, dy = (v, u, dv, du) if track.upright else (u, v, du, dv)
    return Axis(x + origin[0], y + origin[1], dx, dy)


@step
def _fit(record: Array, points: Array, weights: Array, track: Any, origin: tuple[int, int], spacing: int) -> None:
    """Fit without the strays, nor the points near the ends, which corners pull off the line."""
    axis, u = _axis(track, origin), int(track.upright)
    low, high = f64(track.fit_low) + origin[u], f64(track.fit_high) + origin[u]
    reweigh(points, None, weights, axis, r.TLS, Loss(CUTOFF, _STRAY_SIGMAS * track.rms + _LEAST_SCATTER, math.inf))
    for i in range(rows_of(points)):
        weights[i] *= f64((low <= points[i, u]) & (points[i, u] <= high))
    seen = survey(points, weights, axis)
    if seen.used < max(len(points) / 3, 3):
        reweigh(points, None, weights, axis, r.TLS, Loss(CUTOFF, math.inf, math.inf))
        seen = survey(points, weights, axis)
    fitted = best_axis(seen.moments, axis, r.TLS)
    write_record(record, seen, axis, fitted, r.TLS)
    allow_for_smoothing(record, points, weights, f64(track.blur), f64(spacing * track.size))
    record[r.OFFSET_VARIANCE] += track.bias * track.bias
    middle = _on_grain(along(Axis(fitted.x, fitted.y, record[r.DX], record[r.DY]), axis.x, axis.y))
    record[r.START], record[r.END] = middle - _half_length(track), middle + _half_length(track)
    if track.width == 0 and abs(track.sign) > _ONE_SIDED and not track.is_hue:
        face(record, f64(track.sign * track.upright), f64(track.sign * (not track.upright)))


class Fitted(NamedTuple):
    records: Array
    points: Array  # one line after another
    used: Array  # which of them
    bounds: Array  # Line k's are rows bounds[k] to bounds[k + 1].


@step
def _fit_each(
    table: Array, points: Array, rows: Array, origin: tuple[int, int], spacing: int, weights: Array, out: Fitted
) -> None:
    for k in range(len(rows)):
        track, own = table[rows[k]], out.points[out.bounds[k] : out.bounds[k + 1]]
        x, source, used = u64(track.upright), points[track.start : track.stop], out.used[out.bounds[k] :]
        for i in range(len(own)):
            own[i, 0], own[i, 1] = source[i, x] + origin[0], source[i, u64(1) - x] + origin[1]
        _fit(out.records[k], own, weights[: len(own)], track, origin, spacing)
        for i in range(len(own)):
            used[i] = weights[i] > 0


@kernel
def fit_all(table: Array, points: Array, rows: Array, origin: tuple[int, int], unit: float, spacing: int) -> Fitted:
    """These rows as lines, in the image's coordinates and units."""
    bounds, most = np.zeros(len(rows) + 1, np.int64), 0
    for k in range(len(rows)):
        count = table[rows[k]].stop - table[rows[k]].start
        bounds[k + 1], most = bounds[k] + count, max(most, count)
    out = Fitted(np.empty((len(rows), r.SIZE)), np.empty((bounds[-1], 2)), np.empty(bounds[-1], np.bool_), bounds)
    _fit_each(table, points, rows, origin, spacing, np.zeros(most), out)
    for k in range(len(rows)):
        track = table[rows[k]]
        out.records[k, r.CONTRAST], out.records[k, r.WIDTH] = track.contrast * unit, track.width or math.nan
    return out
