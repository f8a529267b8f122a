"""Where the edge lies in each short stretch: its pixels are `level + gain * curve(distance - shift)`.

Level and gain are free in every stretch, so uneven light along the edge moves nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from cvfit.calipers.curve import COUNT, SUM, Curve, look_up
from cvfit.calipers.strips import Grid, add_up, rows_between
from cvfit.core.compiled import Array, f64, kernel, larger, smaller, step, u64
from cvfit.core.order import kth_smallest, median

STRETCH = np.dtype(
    [
        ("first", np.int64),  # its range of scans
        ("last", np.int64),
        ("u", float),
        ("phase", float),  # the mean v of its middle row
        ("at", float),  # the v that the curve is laid on
        ("v", float),  # where the edge was found
        ("variance", float),  # of that, from noise; infinite if the stretch does not show the edge
        ("level", float),
        ("gain", float),
        ("misfit", float),  # the mean square of what the curve leaves
        ("clean", float),  # from 1 down, where that is more than noise
        ("trust", float),  # from 1 down to 0 for a stray
        ("weight", float),  # in the line
        ("hidden", np.int64),  # whether most of its pixels are masked, or outside the image
        ("sums", float, 10),  # the fields of `Sums`
    ]
)
TRUSTED = 0.5  # A stretch with this much trust counts as used, and one with less as a stray.
_UNKNOWNS = 3
_LINEAR, _MOST_MOVES = 0.3, 4  # blurs within which a shift is linear in the pixels; tries to get that near
_BRIGHT, _FADED = 0.75, 0.15  # An edge is gone where its gain is this share of this quantile of the gains.
BY_CHANCE = 1.5  # A variance from some dozens of numbers is this much too large about one time in 30.
_LEAST_NOISE = 2e-4  # of the strip's range; float32 and the curve's table are no better


class Sums(NamedTuple):
    """Weighted sums of the pixels' values y, the curve f and its slope g."""

    n: float
    f: float
    g: float
    y: float
    ff: float
    fg: float
    gg: float
    fy: float
    gy: float
    yy: float


class Solution(NamedTuple):
    level: float
    gain: float
    shift: float
    variance: float  # of the shift, for pixels of unit noise
    misfit: float


class Window(NamedTuple):
    """The distances from the edge that a fit reads, and the edge's blur."""

    low: float
    high: float
    blur: float


@step
def span(grid: Grid, s: np.record, first: int, last: int) -> None:
    s.first, s.last, s.u, s.phase, middle = first, last, 0.0, 0.0, grid.u.shape[1] // 2
    for i in range(first, last):
        s.u, s.phase = s.u + grid.u[i, middle] / (last - first), s.phase + grid.v[i, middle] / (last - first)


@kernel
def cut(grid: Grid, count: int) -> tuple[Array, Array]:
    """Stretches of about equal length, with the edge on the strip's line, and their cells."""
    (scans, rows), stretches = grid.u.shape, np.zeros(count, STRETCH)
    cells = np.zeros((count, 2, rows), np.float32)
    for k in range(count):
        s = stretches[k]
        span(grid, s, k * scans // count, (k + 1) * scans // count)
        add_up(grid.values[s.first : s.last], cells[k, SUM], cells[k, COUNT])
        s.gain = s.clean = s.trust = 1.0
    return stretches, cells


@step
def sums_at(grid: Grid, s: np.record, curve: Curve, window: Window, at: float, slope: float) -> Sums:
    """With the curve laid on `at`. The window fades out over one pixel, so the sums change smoothly with it."""
    n = f = g = y = ff = fg = gg = fy = gy = yy = 0.0
    low, high = window.low - 0.5, window.high + 0.5
    (first, last), origin = rows_between(grid, at + low, at + high), at - slope * s.u
    for i in range(u64(s.first), u64(s.last)):
        for row in range(first, last):
            distance, value = grid.v[i, row] - origin - slope * grid.u[i, row], f64(grid.values[i, row])
            if not math.isnan(value):
                weight = larger(smaller(smaller(distance - low, high - distance), 1.0), 0.0)
                height, rise = look_up(curve, distance)
                wf, wg, wy = weight * height, weight * rise, weight * value
                n, f, g, y, yy = n + weight, f + wf, g + wg, y + wy, yy + wy * value
                ff, fg, gg, fy, gy = ff + wf * height, fg + wf * rise, gg + wg * rise, fy + wf * value, gy + wg * value
    return Sums(n, f, g, y, ff, fg, gg, fy, gy, yy)


@step
def solve(s: Sums) -> Solution:
    f, g, y = s.f / s.n, s.g / s.n, s.y / s.n
    ff, fg, gg, fy, gy = s.ff - f * s.f, s.fg - f * s.g, s.gg - g * s.g, s.fy - y * s.f, s.gy - y * s.g
    determinant = ff * gg - fg * fg
    gain, move = (fy * gg - gy * fg) / determinant, (gy * ff - fy * fg) / determinant
    if not (s.n > _UNKNOWNS + 1 and gain > 0 and determinant > 0):
        return Solution(y, 0.0, 0.0, math.inf, math.inf)
    misfit = max(s.yy - y * s.y - gain * fy - move * gy, 0.0) / (s.n - _UNKNOWNS)
    return Solution(y - gain * f - move * g, gain, -move / gain, ff / determinant / gain**2, misfit)


@step
def settle(grid: Grid, s: np.record, curve: Curve, window: Window, slope: float) -> None:
    """Move the curve from `at` onto the stretch's edge."""
    for move in range(_MOST_MOVES):
        sums = sums_at(grid, s, curve, window, s.at, slope)
        solution = solve(sums)
        if abs(solution.shift) < _LINEAR * window.blur or move == _MOST_MOVES - 1:
            break
        s.at += min(max(solution.shift, -window.blur), window.blur)
    s.level, s.gain, shift, variance, s.misfit = solution
    s.v, s.variance = (s.at + shift, variance) if abs(shift) < window.blur else (s.at, math.inf)
    for k in range(len(sums)):
        s.sums[k] = sums[k]


@step
def usual(stretches: Array, scratch: Array) -> tuple[float, float]:
    """The gain and the pixels' variance where the edge is plain to see."""
    for k in range(len(stretches)):
        scratch[k] = stretches[k].gain
    gain, count = kth_smallest(scratch[: len(stretches)], int(_BRIGHT * len(stretches))), 0
    for s in stretches:
        scratch[count] = s.misfit
        count += s.gain > _FADED * gain
    return gain, max(median(scratch[: max(count, 1)]), _LEAST_NOISE**2)


@kernel
def follow(grid: Grid, stretches: Array, curve: Curve, window: Window, slope: float) -> float:
    """Place the edge in every stretch. Returns the pixels' noise. A stretch that fits worse has its own."""
    for s in stretches:
        settle(grid, s, curve, window, slope)
        s.hidden = 2 * s.sums[0] * grid.pitch < (s.last - s.first) * (window.high - window.low)
    gain, variance = usual(stretches, np.empty(len(stretches)))
    for s in stretches:
        s.clean = BY_CHANCE * variance / min(max(s.misfit, BY_CHANCE * variance), 1.0)
        s.variance *= variance / s.clean if s.gain > _FADED * gain else math.inf
    return math.sqrt(variance)
