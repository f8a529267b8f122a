"""The one robust refit: weigh the points by their residuals, solve, and repeat."""

import math
from typing import NamedTuple

from cvfit.core.compiled import Array, inline, rows_of, step
from cvfit.geometry import record as r
from cvfit.geometry.moments import Axis, across, survey
from cvfit.geometry.solve import best_axis
from cvfit.geometry.york import precision, york_axis

HUBER, CAUCHY, TUKEY, CUTOFF = range(4)
# Each loss's corner, in standard deviations, for 95% efficiency on Gaussian noise.
TUNING = (1.345, 2.385, 4.685)


class Loss(NamedTuple):
    kind: int
    corner: float  # the residual at which the loss stops being a square
    reach: float = math.inf  # Strays farther than this from the centre lose their leverage.


@inline
def residual_unit(variances: Array | None, i: int, axis: Axis, method: int) -> float:
    """The residual of point i, for each unit of its distance across the axis."""
    if variances is not None:
        return math.sqrt(precision(variances, i, axis))
    return 1 / axis.dx if method == r.OLS else 1.0


@inline
def residual(points: Array, variances: Array | None, i: int, axis: Axis, method: int) -> float:
    """Perpendicular for TLS, vertical for OLS; in standard deviations where errors are stated."""
    return across(axis, points[i, 0], points[i, 1]) * residual_unit(variances, i, axis, method)


@inline
def loss_weight(kind: int, z: float) -> float:
    """The weight of a residual of `z` corners."""
    if kind == HUBER:
        return 1 / max(abs(z), 1.0)
    if kind == CAUCHY:
        return 1 / (1 + z * z)
    return max(1 - z * z, 0.0) ** 2


@step
def reweigh(points: Array, variances: Array | None, weights: Array, axis: Axis, method: int, loss: Loss) -> float:
    """Set the weights for this axis. Returns how much they changed in all."""
    change = 0.0
    if loss.kind == CUTOFF:
        for i in range(rows_of(points)):
            weight = 1.0 if abs(residual(points, variances, i, axis, method)) <= loss.corner else 0.0
            change, weights[i] = change + abs(weight - weights[i]), weight
    else:
        for i in range(rows_of(points)):
            z = residual(points, variances, i, axis, method) / loss.corner
            away = ((points[i, 0] - axis.x) ** 2 + (points[i, 1] - axis.y) ** 2) / loss.reach**2
            weight = loss_weight(loss.kind, z) / (away if abs(z) > 2 and away > 1 else 1.0)
            change, weights[i] = change + abs(weight - weights[i]), weight
    return change


@step
def refit(
    points: Array, variances: Array | None, weights: Array, axis: Axis, method: int, loss: Loss, rounds: int
) -> Axis:
    """Improve `axis` for up to `rounds` rounds. On return, `weights` belong to the returned axis."""
    reweigh(points, variances, weights, axis, method, loss)
    for _ in range(rounds):
        seen = survey(points, weights, axis)
        if seen.used < 2 or not seen.moments.xx > 0:
            break
        if variances is None:
            axis = best_axis(seen.moments, axis, method)
        else:
            axis = york_axis(points, variances, weights, axis)
        if reweigh(points, variances, weights, axis, method, loss) <= 1e-10 * seen.used:
            break
    return axis


@step
def refit_within(points: Array, weights: Array, axis: Axis, width: float) -> Axis:
    """One round: the TLS line of the points within `width` of this one. Their weights become 1, the rest 0."""
    reweigh(points, None, weights, axis, r.TLS, Loss(CUTOFF, width, math.inf))
    seen = survey(points, weights, axis)
    return best_axis(seen.moments, axis, r.TLS) if seen.used >= 2 and seen.moments.xx > 0 else axis
