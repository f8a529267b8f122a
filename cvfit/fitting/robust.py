"""Fits with a robust loss or with stated errors: the start, the scale and the covariance."""

import math
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, inline, kernel, step, with_steps
from cvfit.core.order import median, random_index
from cvfit.core.statistics import robust_scale
from cvfit.fitting.search import NO_AXIS, NO_CANDIDATE, Candidate, Effort, Pairs, search
from cvfit.geometry import record as r
from cvfit.geometry.lattice import Lattice, lattice_of, least_noise
from cvfit.geometry.moments import Axis, axis_of
from cvfit.geometry.refit import CAUCHY, CUTOFF, HUBER, TUKEY, TUNING, Loss, refit, residual, residual_unit, reweigh
from cvfit.geometry.solve import FITTED, NO_DIRECTION, OUT_OF_RANGE, SVD, describe, fit, redescribe
from cvfit.geometry.uncertainty import widen
from cvfit.geometry.york import state_errors, york_axis, york_start

NO_LOSS = -1
_START = Effort(faintest=0.5, miss=3e-4, seed=0)  # 61 pairs, all of which hold a stray once in 40 million fits
_START_SAMPLE = 200  # points tell a median well enough
_REACH = 8.0  # median distances from the centre: no point of an evenly filled segment lies beyond 2
_MOST_SCALES, _SETTLED = 12, 1e-6  # rounds, and the relative change of the scale that ends them sooner
_QUICK_REFITS, _FINAL_REFITS = 3, 100
_LEAST_STIFFNESS = 0.25  # of the weight: with most points in a loss's falling part, it could reach 0


@with_steps
class LeastMedian(NamedTuple):
    """The scorer for a start that no minority of the points can move, however far away they are."""

    points: Array
    variances: Array | None
    method: int
    scratch: Array

    def score(self, axis: Axis, rival: float) -> Candidate:
        if self.method == r.OLS and axis.dx == 0:
            return NO_CANDIDATE
        return Candidate(-_scale(self.points, self.variances, self.scratch, axis, self.method), 0.0, axis, 0.0)

    def refit(self, found: Candidate) -> Axis:
        return NO_AXIS  # The loss does that, once.


@step
def _scale(points: Array, variances: Array | None, scratch: Array, axis: Axis, method: int) -> float:
    """Of the residuals of as many points as `scratch` holds."""
    for k in range(len(scratch)):
        i = k if len(scratch) == len(points) else random_index(1, k, len(points))
        scratch[k] = abs(residual(points, variances, i, axis, method))
    return robust_scale(scratch, 2)


@step
def least_median_axis(points: Array, variances: Array | None, scratch: Array, plain: Axis, method: int) -> Axis:
    """The best of the plain fit and of lines through pairs, judged on as many points as `scratch` holds."""
    scorer = LeastMedian(points, variances, method, scratch)
    start = search(Pairs(points), scorer, _START)
    return start.axis if start.merit > scorer.score(plain, 0.0).merit else plain


@step
def _bulk_radius(points: Array, scratch: Array, axis: Axis) -> float:
    for i in range(len(points)):
        scratch[i] = (points[i, 0] - axis.x) ** 2 + (points[i, 1] - axis.y) ** 2
    return math.sqrt(median(scratch))


@step
def _robust_axis(
    points: Array, variances: Array | None, weights: Array, lattice: Lattice, axis: Axis, method: int, kind: int
) -> tuple[Axis, Loss]:
    """Alternate between the scale and the refit. `axis` is the plain fit."""
    axis = least_median_axis(points, variances, weights[:_START_SAMPLE], axis, method)
    radius = _bulk_radius(points, weights, axis)
    unit = abs(residual_unit(variances, 0, axis, method))
    least, loss = unit * least_noise(points, lattice, axis, 2 * radius), Loss(kind, 0.0, math.inf)
    for attempt in range(_MOST_SCALES):
        if attempt == 1:  # The axis now runs from the middle of the points, and no longer from one of them.
            radius = _bulk_radius(points, weights, axis)
        corner = TUNING[kind] * max(_scale(points, variances, weights, axis, method), least)
        settled = abs(corner - loss.corner) <= _SETTLED * loss.corner
        loss = Loss(kind, corner, _REACH * radius or math.inf)
        if settled:
            break
        axis = refit(points, variances, weights, axis, method, loss, _QUICK_REFITS)
    return refit(points, variances, weights, axis, method, loss, _FINAL_REFITS), loss


@inline
def _loss_slope(kind: int, z: float, weight: float) -> float:
    """The derivative of weight times residual."""
    if kind == HUBER:
        return 1.0 if abs(z) <= 1 else 0.0
    if kind == CAUCHY:
        return (1 - z * z) * weight * weight
    return (1 - z * z) * (1 - 5 * z * z) if abs(z) < 1 else 0.0


@step
def _sandwich(points: Array, variances: Array | None, weights: Array, axis: Axis, method: int, loss: Loss) -> float:
    """An M-estimate's variance, over the one that takes its final weights as given."""
    total = pull = squares = stiffness = 0.0
    for i in range(len(points)):
        z, weight = residual(points, variances, i, axis, method) / loss.corner, weights[i]
        total, squares, pull = total + weight, squares + weight * z * z, pull + (weight * z) ** 2
        stiffness += _loss_slope(loss.kind, z, weight)
    return pull / squares * (total / max(stiffness, _LEAST_STIFFNESS * total)) ** 2 if squares > 0 else 1.0


@kernel
def _fit_group(record: Array, points: Array, variances: Array | None, weights: Array, method: int, kind: int) -> int:
    for i in range(len(points)):
        weights[i] = 1.0 if variances is None else 1 / (variances[i, 0] + variances[i, 1])
    status = fit(record, points, weights, method, SVD)
    if status == NO_DIRECTION and variances is not None and variances[0, 0] != variances[0, 1]:
        status = fit(record, points, weights, r.OLS, SVD)  # Round only in units that mean nothing here.
    if status != FITTED:
        return status
    axis, loss = axis_of(record), Loss(NO_LOSS, math.inf, math.inf)
    for i in range(len(points)):
        weights[i] = 1.0
    if variances is not None:
        axis = york_axis(points, variances, weights, york_start(points, variances, weights, axis))
    if kind != NO_LOSS and len(points) > 3:
        axis, loss = _robust_axis(points, variances, weights, lattice_of(points), axis, method, kind)
    describe(record, points, weights, axis, method)
    if variances is not None:
        state_errors(record, points, variances, weights, axis)
    if loss.kind != NO_LOSS:
        widen(record, _sandwich(points, variances, weights, axis, method, loss))
        # Some losses give every point a little weight. The ends, count and rms speak only of those that Tukey's keeps.
        strays = Loss(CUTOFF, loss.corner * TUNING[TUKEY] / TUNING[kind], math.inf)
        reweigh(points, variances, weights, axis, method, strays)
        redescribe(record, points, weights, axis, method)
    return FITTED if np.isfinite(record[: r.COUNT]).all() else OUT_OF_RANGE


@kernel
def fit_groups(
    points: Array, variances: Array | None, bounds: Array, method: int, kind: int
) -> tuple[Array, Array, Array]:
    """Records and statuses for the rows between successive `bounds`, and each point's final weight."""
    records, weights = np.empty((len(bounds) - 1, r.SIZE)), np.zeros(len(points))
    statuses = np.empty(len(records), np.int64)
    for k in range(len(records)):
        low, high = bounds[k], bounds[k + 1]
        if variances is None:
            statuses[k] = _fit_group(records[k], points[low:high], None, weights[low:high], method, kind)
        else:
            stated = variances[low:high]
            statuses[k] = _fit_group(records[k], points[low:high], stated, weights[low:high], method, kind)
    return records, statuses, weights
