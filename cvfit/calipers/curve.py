"""An edge's own profile: the mean of its stretches, as a smooth curve of any shape."""

import math
from typing import NamedTuple

import numpy as np

from cvfit.calipers.strips import Grid, rows_between
from cvfit.core.compiled import Array, f32, f64, inline, kernel, larger, smaller, step, u32, u64
from cvfit.core.solving import solve_banded

DISTANCE, VALUE, WEIGHT, SCATTER = range(4)  # The columns of bins. The last is a row's variance, as between stretches.
SUM, COUNT = range(2)  # of the pixels in a cell: one row of one stretch
SHARPEST = 0.45  # px: the least blur that pixels can show

# The curve is a cubic spline. Its knots are close enough to follow a Gaussian step to 0.3%, but too far apart to
# follow the pixel grid, or it would take the lean of a nearly level edge for a ripple in its profile.
_KNOTS, _CLOSEST_KNOTS = 0.75, 0.7  # blurs; px
_STIFFNESS = 3e-4  # of a knot's weight, on third differences: it decides only where there are no pixels
_BEND = 0.15  # of its rise: the third differences of a Gaussian step. Noise may not bend the curve more.
_THIRD_DIFFERENCE = np.array([-1.0, 3.0, -3.0, 1.0])
_BINS, _ENTRIES = 2, 8  # between two knots: for the pixels; in the table
_SMOOTHING = np.exp(-0.5 * (np.arange(-24, 25) / (1.1 * _ENTRIES)) ** 2)  # 0.8 blurs steady the slope's peak.


class Curve(NamedTuple):
    """A table of the brightness and its slope, with `per_px` entries to a pixel from the distance `start`."""

    heights: Array
    slopes: Array
    start: float
    per_px: float


class Light(NamedTuple):
    """A stretch's pixels count with this weight as `shift + scale * value`."""

    weight: float
    scale: float
    shift: float


class Step(NamedTuple):
    place: float  # where it is steepest
    rise: float
    blur: float  # of the Gaussian step that is as steep


@inline
def look_up(curve: Curve, distance: float) -> tuple[float, float]:
    """The brightness and its slope. Beyond the table they stay as at its ends."""
    place = smaller(larger((distance - curve.start) * curve.per_px, 0.0), len(curve.heights) - 1.0)
    k = u32(place + 0.5)
    return curve.heights[k] + curve.slopes[k] * (place - k) / curve.per_px, curve.slopes[k]


@inline
def _knots(blur: float) -> float:
    return max(_KNOTS * blur, _CLOSEST_KNOTS)


@kernel
def pool(grid: Grid, stretches: Array, cells: Array, slope: float, low: float, high: float, blur: float) -> Array:
    """The mean profile, as bins in order of distance from the stretches' places.

    They are narrow from `low` to `high`, and whole rows beyond. Each stretch is brought to the mean level and gain.
    """
    total = level = gain = line = 0.0
    for s in stretches:
        total, level, gain = total + s.trust, level + s.trust * s.level, gain + s.trust * s.gain
        line += s.trust * (s.at - s.phase)
    level, gain, rows = level / total, gain / total, grid.values.shape[1]
    count = math.ceil((high - low) * _BINS / _knots(blur))
    first, last = rows_between(grid, line / total + low, line / total + high)
    narrow, wide, bins = np.zeros((count + 2, 4)), np.zeros((rows, 4)), np.zeros((count + rows, 4))
    for k in range(len(stretches)):
        s = stretches[k]
        if s.trust > 0:
            light = Light(s.trust * s.clean * (s.gain / gain) ** 2, gain / s.gain, level - gain / s.gain * s.level)
            _add_pixels(narrow, grid, s, light, slope, low, high)
            for start, end in ((u64(0), first), (last, u64(rows))):
                for row in range(start, end):
                    pixels = light.weight * cells[k, COUNT, row]
                    value = light.shift + light.scale * cells[k, SUM, row] / larger(cells[k, COUNT, row], f32(1))
                    _add(wide, row, pixels, s.phase - s.at + (f64(row) - rows // 2) * grid.pitch, value)
                    wide[row, SCATTER] += pixels * value * value
    filled = _append_means(bins, 0, wide[:first], total)
    filled = _append_means(bins, filled, narrow[1:-1], math.inf)
    return bins[: _append_means(bins, filled, wide[last:], total)]


@inline
def _add(bins: Array, index: int, weight: float, distance: float, value: float) -> None:
    bins[index, DISTANCE] += weight * distance
    bins[index, VALUE] += weight * value
    bins[index, WEIGHT] += weight


@step
def _add_pixels(bins: Array, grid: Grid, s: np.record, light: Light, slope: float, low: float, high: float) -> None:
    """The first and the last bin take what lies outside."""
    first, last = rows_between(grid, s.at + low, s.at + high)
    origin, per_px = s.at - slope * s.u, (len(bins) - 2) / (high - low)
    for i in range(u64(s.first), u64(s.last)):
        for row in range(first, last):
            distance, value = grid.v[i, row] - origin - slope * grid.u[i, row], grid.values[i, row]
            if not math.isnan(value):
                index = u64(u32(smaller(larger((distance - low) * per_px + 1, 0.0), len(bins) - 1.0)))
                _add(bins, index, light.weight, distance, light.shift + light.scale * value)


@step
def _append_means(bins: Array, count: int, sums: Array, freedom: float) -> int:
    for k in range(len(sums)):
        weight = sums[k, WEIGHT]
        if weight:
            bins[count, DISTANCE], bins[count, VALUE] = sums[k, DISTANCE] / weight, sums[k, VALUE] / weight
            bins[count, SCATTER] = max(sums[k, SCATTER] - weight * bins[count, VALUE] ** 2, 0.0) / freedom
            bins[count, WEIGHT], count = weight, count + 1
    return count


@inline
def _basis(t: float) -> tuple[float, float, float, float]:
    """The four cubic B-splines between two knots."""
    rest = 1 - t
    return rest**3 / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - rest * rest * (1 - rest / 2), t**3 / 6


@kernel
def curve_through(bins: Array, reach: float, blur: float, noise: float) -> Curve:
    """The least-squares spline through the bins within `reach` of 0."""
    knots = _knots(blur)
    spans = 2 * math.ceil(reach / knots)
    bands, weights, total = np.zeros((spans + 3, 4)), np.zeros(spans + 3), 0.0
    for b in range(len(bins)):
        if abs(bins[b, DISTANCE]) < reach:
            place = bins[b, DISTANCE] / knots + spans / 2
            span = int(place)
            basis, total = _basis(place - span), total + bins[b, WEIGHT]
            for j in range(4):
                weights[span + j] += bins[b, WEIGHT] * basis[j] * bins[b, VALUE]
                for k in range(j, 4):
                    bands[span + j, k - j] += bins[b, WEIGHT] * basis[j] * basis[k]
    stiffness = _STIFFNESS * total / spans + (noise / _BEND) ** 2
    for span in range(spans):
        for j in range(4):
            for k in range(j, 4):
                bands[span + j, k - j] += stiffness * _THIRD_DIFFERENCE[j] * _THIRD_DIFFERENCE[k]
    solve_banded(bands, weights)
    heights, slopes = np.empty(spans * _ENTRIES), np.empty(spans * _ENTRIES)
    for entry in range(len(heights)):
        span, t = entry // _ENTRIES, entry % _ENTRIES / _ENTRIES
        a, b, c, d, basis = weights[span], weights[span + 1], weights[span + 2], weights[span + 3], _basis(t)
        heights[entry] = a * basis[0] + b * basis[1] + c * basis[2] + d * basis[3]
        slopes[entry] = ((b - a) * (1 - t) ** 2 / 2 + (c - b) * (0.5 + t * (1 - t)) + (d - c) * t * t / 2) / knots
    return Curve(heights, slopes, -spans / 2 * knots, _ENTRIES / knots)


@step
def _smooth_slope(slopes: Array, entry: int) -> float:
    total = 0.0
    for k in range(len(_SMOOTHING)):
        total += _SMOOTHING[k] * slopes[min(max(entry + k - len(_SMOOTHING) // 2, 0), len(slopes) - 1)]
    return total


@step
def _descent(slopes: Array, top: int, heading: int, limit: float, sign: float) -> float:
    """The sum of the slopes on one side of their peak, until the curve turns back. A further step does not add."""
    least, total = sign * slopes[top], 0.0
    for entry in range(top + heading, int(limit), heading):
        least = max(min(least, sign * slopes[entry]), 0.0)
        total += least
    return sign * total


@step
def steepest(curve: Curve, near: float, sign: float, low: float, high: float) -> Step:
    """The step of this sign next to `near`. It ends where the curve turns back, or at `low` and `high`."""
    slopes, centre = curve.slopes, (near - curve.start) * curve.per_px
    first = max((low - curve.start) * curve.per_px, 0.0)
    last = min((high - curve.start) * curve.per_px, len(slopes) - 1.0)
    entry = int(min(max(centre + 0.5, first), last))
    before, after = _smooth_slope(slopes, entry - 1), _smooth_slope(slopes, entry + 1)
    top = _smooth_slope(slopes, entry)
    while sign * after > sign * top and entry + 1 < last:
        entry, before, top, after = entry + 1, top, after, _smooth_slope(slopes, entry + 2)
    while sign * before > sign * top and entry - 1 > first:
        entry, before, top, after = entry - 1, _smooth_slope(slopes, entry - 2), before, top
    bend = before + after - 2 * top
    place = entry + (min(max((before - after) / (2 * bend), -0.5), 0.5) if sign * bend < 0 else 0.0)
    total = slopes[entry] + _descent(slopes, entry, -1, first, sign) + _descent(slopes, entry, 1, last, sign)
    rise = total / curve.per_px
    return Step(curve.start + place / curve.per_px, rise, rise / (math.sqrt(2 * math.pi) * slopes[entry]))
