"""The flat ground beside an edge, as further evidence of where it lies.

Within its core, a shift of the edge looks much like a change of level, so knowing the level makes it a third more
precise. Each flank of a stretch counts as one more pixel, whose variance is that of its noise plus that of the
texture which the flank shows. A clean one thus reaches the noise limit, and a busy one changes nothing.
"""

import math

import numpy as np

from cvfit.calipers.curve import COUNT, SUM
from cvfit.calipers.stretches import BY_CHANCE, Sums, solve
from cvfit.calipers.strips import Grid, rows_between
from cvfit.core.compiled import Array, f64, inline, kernel, larger, smaller, step
from cvfit.core.statistics import robust_scale

_STRAY, _TREND = 3.5, 2.5  # standard deviations: of one stretch's flank; of their drift along the edge


@step
def _flank(grid: Grid, s: np.record, cells: Array, low: float, high: float) -> tuple[float, float]:
    """The count and the mean of a stretch's pixels between two distances from the edge."""
    start, end, total, count = s.at - s.phase + low, s.at - s.phase + high, 0.0, 0.0
    first, last = rows_between(grid, start, end)
    for row in range(first, last):
        v = (f64(row) - cells.shape[1] // 2) * grid.pitch
        weight = larger(smaller(smaller(v - start, end - v), 1.0), 0.0)
        total, count = total + weight * cells[SUM, row], count + weight * cells[COUNT, row]
    return count, total / count


@inline
def _sums_of(s: np.record) -> Sums:
    a = s.sums
    return Sums(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9])


@step
def _leverage(s: Sums, height: float) -> float:
    """The variance, for unit noise, of the brightness that a stretch predicts where the curve is flat at `height`."""
    f, g = s.f / s.n, s.g / s.n
    ff, fg, gg, rise = s.ff - f * s.f, s.fg - f * s.g, s.gg - g * s.g, height - f
    return 1 / s.n + (rise * rise * gg + 2 * rise * g * fg + g * g * ff) / (ff * gg - fg * fg)


@step
def _add_reading(s: np.record, weight: float, height: float, value: float) -> None:
    old, wf = _sums_of(s), weight * height
    n, f, y, ff, fy = old.n + weight, old.f + wf, old.y + weight * value, old.ff + wf * height, old.fy + wf * value
    new = Sums(n, f, old.g, y, ff, old.fg, old.gg, fy, old.gy, old.yy)
    s.level, s.gain, shift, variance, _ = solve(new)
    s.v, s.variance = s.at + shift, s.variance * variance / solve(old).variance
    for k in range(len(new)):
        s.sums[k] = new[k]


@kernel
def steady_by_flank(grid: Grid, stretches: Array, cells: Array, low: float, high: float, noise: float) -> None:
    """Place the stretches anew with the flank between these distances."""
    count, total, height = len(stretches), 0.0, 0.0
    pixels, means, sizes = np.empty(count), np.empty(count), np.empty(count)
    for k in range(count):
        s = stretches[k]
        pixels[k], means[k] = _flank(grid, s, cells[k], low, high)
        pixels[k] *= s.variance < math.inf and pixels[k] > 1
        if pixels[k]:
            total, height = total + s.trust * s.gain**2, height + s.trust * s.gain * (means[k] - s.level)
    height, used, expected = height / total, 0, 0.0
    for k in range(count):
        if pixels[k]:
            s = stretches[k]
            sizes[used], used = abs(means[k] - s.level - s.gain * height), used + 1
            expected += noise**2 * (_leverage(_sums_of(s), height) + 1 / pixels[k])
    limit = _STRAY * max(robust_scale(sizes[:used], 0), math.sqrt(expected / f64(used)))
    squares = trend = spread = 0.0
    for k in range(count):
        s = stretches[k]
        surprise = means[k] - s.level - s.gain * height
        pixels[k] *= abs(surprise) < limit
        if pixels[k]:
            squares, trend, spread = squares + surprise**2, trend + surprise * s.u, spread + s.u**2
    texture = max(max(squares / BY_CHANCE, used * (trend / _TREND) ** 2 / spread) - expected, 0.0) / f64(used)
    for k in range(count):
        if pixels[k] and texture < math.inf:
            _add_reading(stretches[k], 1 / (1 / pixels[k] + texture / noise**2), height, means[k])
