"""The line through the stretches, without burrs and chips, and with its errors."""

import math

import numpy as np

from cvfit.calipers.stretches import TRUSTED
from cvfit.core.compiled import Array, kernel, step
from cvfit.core.order import median
from cvfit.core.statistics import robust_scale
from cvfit.geometry.moments import UPRIGHT, principal_axis, survey
from cvfit.geometry.refit import HUBER, TUKEY, TUNING, loss_weight

# Trust fades between these, in standard deviations, so that the line never jumps when a stretch becomes a stray.
_PLAIN, _STRAY = 2.2, 5.0
_FLAW = 3.0  # standard deviations. A flaw spills into the stretches beside it, which count up to twice as far off.
_LAGS = 6  # Slopes are taken over this part of the edge, so that few of them span a jog.
_STRAIGHTER = 9.0  # A line is much straighter than another if that has this many times its variance.
_ROUNDS, _SETTLED = 12, 0.02  # standard deviations


@step
def _scatter(stretches: Array, offset: float, slope: float, grain: float, scratch: Array) -> tuple[float, float]:
    """The variance of a typical stretch's noise, and that of the edge about a line beyond this."""
    count = 0
    for s in stretches:
        scratch[0, count], scratch[1, count] = abs(s.v - offset - slope * s.u), s.variance
        count += s.variance < math.inf
    noise = median(scratch[1, : max(count, 1)])
    return noise, max(robust_scale(scratch[0, :count], 2) ** 2 - noise, grain**2)


@step
def _weigh(stretches: Array, offset: float, slope: float, rough: float, scores: Array, convex: bool) -> None:
    count = len(stretches)
    for k in range(count):
        s = stretches[k]
        scores[k] = abs(s.v - offset - slope * s.u) / math.sqrt(s.variance * s.clean + rough)
    for k in range(count):
        s, beside = stretches[k], max(scores[k - 1] if k else 0.0, scores[k + 1] if k + 1 < count else 0.0)
        score = scores[k] * min(max(beside / _FLAW, 1.0), 2.0)
        s.trust = loss_weight(TUKEY, max(score - _PLAIN, 0.0) / (_STRAY - _PLAIN)) if s.variance < math.inf else 0.0
        s.weight = (loss_weight(HUBER, scores[k] / TUNING[HUBER]) if convex else s.trust) / (s.variance + rough)


@step
def _reweighted(
    stretches: Array, points: Array, offset: float, slope: float, grain: float, scratch: Array, convex: bool
) -> tuple[float, ...]:
    """The line that its own weights give again, and the noise and roughness about it."""
    for _ in range(_ROUNDS):
        noise, rough = _scatter(stretches, offset, slope, grain, scratch)
        _weigh(stretches, offset, slope, rough, scratch[0], convex)
        for k in range(len(stretches)):
            scratch[0, k] = stretches[k].weight
        seen = survey(points, scratch[0], UPRIGHT)
        axis = principal_axis(seen.moments)
        turn, move = axis.dy / axis.dx - slope, axis.y - offset - slope * axis.x
        offset, slope = axis.y - (slope + turn) * axis.x, slope + turn
        if not move**2 * seen.moments.weight + turn**2 * seen.moments.xx > _SETTLED**2 * seen.used:
            break
    return offset, slope, noise, rough


@step
def _median_line(stretches: Array, scratch: Array) -> tuple[float, float]:
    """From the median of the slopes between near stretches: the line of the greater part of an edge with a jog."""
    lag, count = max(len(stretches) // _LAGS, 1), 0
    for k in range(len(stretches) - lag):
        a, b = stretches[k], stretches[k + lag]
        scratch[count] = (b.v - a.v) / (b.u - a.u)
        count += a.variance + b.variance < math.inf
    slope, count = median(scratch[: max(count, 1)]), 0
    for s in stretches:
        scratch[count] = s.v - slope * s.u
        count += s.variance < math.inf
    return median(scratch[: max(count, 1)]), slope


@kernel
def line_through(
    stretches: Array, origin: float, offset: float, slope: float, grain: float
) -> tuple[float, float, int]:
    """Move the places and the line v = offset + slope * u by `origin`, and improve it. Also counts those it trusts.

    Huber's line comes first, as it is the same from any start, unless most of the edge is on a much straighter one.
    Each stretch's `at` becomes its likeliest place: on the line if the edge is smooth, and its own if it is rough.
    """
    count = len(stretches)
    points, scratch = np.empty((count, 2)), np.empty((2, count))
    for k in range(count):
        stretches[k].v += origin
        points[k, 0], points[k, 1] = stretches[k].u, stretches[k].v
    offset, convex = offset + origin, True
    for _ in range(2):
        offset, slope, noise, rough = _reweighted(stretches, points, offset, slope, grain, scratch, convex)
        if convex and rough > _STRAIGHTER * noise:
            other_offset, other_slope = _median_line(stretches, scratch[0])
            if _STRAIGHTER * (noise + _scatter(stretches, other_offset, other_slope, grain, scratch)[1]) < rough:
                offset, slope = other_offset, other_slope
        convex = False
    trusted = 0
    for s in stretches:
        s.at, trusted = offset + slope * s.u, trusted + (s.trust >= TRUSTED)
        s.at += s.trust * rough / (rough + s.variance) * (s.v - s.at)
    return offset, slope, trusted
