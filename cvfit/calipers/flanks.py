"""The flat ground beside an edge, as further evidence of where it lies.

Within its core, a shift of the edge looks much like a change of level, so knowing the level makes it a third more
precise. Each flank of a stretch counts as one more pixel, whose variance is that of its noise plus that of the
texture which the flank shows. A clean one thus reaches the noise limit, and a busy one changes nothing.
"""

import math

import numpy as np

from cvfit.calipers.curve import COUNT, SUM
from cvfit.calipers.stretches import BY_CHANCE, TRUSTED, Sums, solve
from cvfit.calipers.strips import Grid, rows_between
from cvfit.core.compiled import Array, f64, inline, kernel, larger, smaller, step
from cvfit.core.statistics import robust_scale

_STRAY, _TREND = 3.5, 2.5  # standard deviations: of one stretch's flank; of their drift along the edge
_APART, _NEAR_FLANK = 2, 3.0  # stretches that no grain spans; px of a flank that show it
_GRAINIEST = 3.0  # Beyond that it is texture, which should leave an edge in doubt.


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


@step
def graininess(grid: Grid, stretches: Array, cells: Array, core: float, noise: float) -> float:
    """How many times less the pixels average out than white noise would, as on a grainy belt. From 1 up.

    Grain shakes the stretches' places and their flanks alike. A rough edge shakes only the first.
    """
    places, count = 0.0, 0
    for k in range(2 * _APART, len(stretches)):
        a, b, c = stretches[k - 2 * _APART], stretches[k - _APART], stretches[k]
        if min(a.trust, b.trust, c.trust) >= TRUSTED:
            places, count = places + (a.v - 2 * b.v + c.v) ** 2 / (a.variance + 4 * b.variance + c.variance), count + 1
    if not places > BY_CHANCE * count:
        return 1.0
    flanks = _shake(grid, stretches, cells, -core - _NEAR_FLANK) + _shake(grid, stretches, cells, core)
    return min(max(math.sqrt(min(places / count, flanks / 2 / noise**2)), 1.0), _GRAINIEST)


@step
def _shake(grid: Grid, stretches: Array, cells: Array, low: float) -> float:
    """The variance that white noise would need, to make a flank's mean change as it does along the edge."""
    total, count, first, second = 0.0, 0, math.nan, math.nan
    for k in range(0, len(stretches), _APART):
        pixels, third = _flank(grid, stretches[k], cells[k], low, low + _NEAR_FLANK)
        bend, first, second = first - 2 * second + third, second, third if stretches[k].trust >= TRUSTED else math.nan
        if not math.isnan(bend + second):
            total, count = total + pixels * bend * bend / (1 + 4 + 1), count + 1
    return total / max(count, 1)
