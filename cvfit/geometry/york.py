"""A line through points with stated errors in both coordinates (York; Deming when all are alike)."""

import math

from cvfit.core.compiled import Array, inline, step
from cvfit.geometry import record as r
from cvfit.geometry.moments import Axis, Moments, across, along, centred, from_frame


@inline
def precision(variances: Array, i: int, axis: Axis) -> float:
    """One over the variance of point i across the axis."""
    return 1 / max(variances[i, 0] * axis.dy * axis.dy + variances[i, 1] * axis.dx * axis.dx, 1e-280)


@step
def _adjusted_moments(points: Array, variances: Array, weights: Array, axis: Axis) -> tuple[Moments, Axis]:
    """Moments of (where each point most likely lies along the line, its residual).

    Also returns the axis moved sideways to its best place, from which the residuals are taken.
    """
    total = su = sv = 0.0
    for i in range(len(points)):
        weight = weights[i] * precision(variances, i, axis)
        total += weight
        su += weight * along(axis, points[i, 0], points[i, 1])
        sv += weight * across(axis, points[i, 0], points[i, 1])
    axis = from_frame(axis, Axis(su / total, sv / total, 1.0, 0.0))
    su = sv = suu = suv = svv = 0.0
    for i in range(len(points)):
        exactness, v = precision(variances, i, axis), across(axis, points[i, 0], points[i, 1])
        lean = (variances[i, 1] - variances[i, 0]) * axis.dx * axis.dy * exactness
        u, weight = along(axis, points[i, 0], points[i, 1]) - lean * v, weights[i] * exactness
        su, sv = su + weight * u, sv + weight * v
        suu, suv, svv = suu + weight * u * u, suv + weight * u * v, svv + weight * v * v
    return centred(total, su, sv, suu, suv, svv), axis


@inline
def _turned(axis: Axis, tangent: float) -> Axis:
    norm = math.sqrt(1 + tangent * tangent)
    return from_frame(axis, Axis(0.0, 0.0, 1 / norm, tangent / norm))


@step
def york_axis(points: Array, variances: Array, weights: Array, axis: Axis) -> Axis:
    """Descend from `axis` to the least chi-square, by Gauss-Newton steps in the angle."""
    m, axis = _adjusted_moments(points, variances, weights, axis)
    damping = 1.0
    for _ in range(500):
        turn = damping * m.xy / m.xx
        if not abs(turn) * math.sqrt(m.xx) > 1e-12 * math.sqrt(m.yy) or abs(turn) < 1e-300:
            break
        tried, moved = _adjusted_moments(points, variances, weights, _turned(axis, turn))
        if tried.yy < m.yy or (tried.yy <= m.yy * (1 + 1e-12) and abs(tried.xy) < abs(m.xy)):
            m, axis, damping = tried, moved, min(2 * damping, 1.0)
        elif damping < 1e-6:
            break
        else:
            damping /= 4
    return axis


@step
def york_start(points: Array, variances: Array, weights: Array, axis: Axis) -> Axis:
    """The best of a fan of directions: unequal errors can give chi-square several valleys."""
    sx = sy = 0.0
    for i in range(len(points)):
        sx, sy = sx + abs(points[i, 0] - axis.x), sy + abs(points[i, 1] - axis.y)
    least, best = _adjusted_moments(points, variances, weights, axis)[0].yy, axis
    for k in range(16):
        dx, dy = sx * math.cos((k + 0.5) * math.pi / 16), sy * math.sin((k + 0.5) * math.pi / 16)
        norm = math.hypot(dx, dy)
        m, tried = _adjusted_moments(points, variances, weights, Axis(axis.x, axis.y, dx / norm, dy / norm))
        if m.yy < least:
            least, best = m.yy, tried
    return best


@step
def state_errors(record: Array, points: Array, variances: Array, weights: Array, axis: Axis) -> None:
    """Replace the record's covariance by the one that follows from the stated errors."""
    m = _adjusted_moments(points, variances, weights, axis)[0]
    pivot = m.x * (axis.dx * record[r.DX] + axis.dy * record[r.DY])  # where the line is best known
    record[r.ANGLE_VARIANCE], record[r.COVARIANCE] = 1 / m.xx, -pivot / m.xx
    record[r.OFFSET_VARIANCE] = 1 / m.weight + pivot * pivot / m.xx
    record[r.CHI2] = m.yy / (record[r.COUNT] - 2) if record[r.COUNT] > 2 else math.nan
    record[r.DOF] = math.inf
