"""Fits with a robust loss or with stated errors: the start, the scale and the covariance."""

import math

import numpy as np

from cvfit.core.compiled import Array, inline, kernel, step
from cvfit.core.order import kth_smallest, random_index
from cvfit.fitting.chance import lattice_step
from cvfit.fitting.sampling import pair_axis
from cvfit.geometry import record as r
from cvfit.geometry.moments import Axis, across, axis_of
from cvfit.geometry.refit import CAUCHY, CUTOFF, HUBER, TUNING, Loss, refit, residual, reweigh
from cvfit.geometry.solve import EPSILON, FITTED, NO_DIRECTION, SVD, describe, fit
from cvfit.geometry.uncertainty import widen
from cvfit.geometry.york import precision, state_errors, york_axis, york_start

NO_LOSS = -1
_START_TRIALS = 60  # With half the points astray, all of these fail once in 30 million fits.
_START_SAMPLE = 200
_STRAY = 4.685  # standard deviations: where Tukey's weight reaches zero


@step
def _median_residual(points: Array, variances: Array | None, scratch: Array, axis: Axis, method: int) -> float:
    """Over as many points as `scratch` holds. Two ranks up, as a line can zero any two residuals."""
    for k in range(len(scratch)):
        i = k if len(scratch) == len(points) else random_index(1, k, len(points))
        scratch[k] = abs(residual(points, variances, i, axis, method))
    return kth_smallest(scratch, min((len(scratch) + 1) // 2, len(scratch) - 1))


@step
def _least_median(points: Array, variances: Array | None, scratch: Array, axis: Axis, method: int) -> Axis:
    """A start that no minority of the points can move, however far away they are."""
    sample = scratch[:_START_SAMPLE]
    least = _median_residual(points, variances, sample, axis, method)
    for trial in range(min(_START_TRIALS, len(points) ** 2)):
        tried, length = pair_axis(points, 0, trial)
        if not length > 0 or (method == r.OLS and tried.dx == 0):
            continue
        median = _median_residual(points, variances, sample, tried, method)
        if median < least:
            least, axis = median, tried
    return axis


@step
def _bulk_radius(points: Array, scratch: Array, axis: Axis) -> float:
    for i in range(len(points)):
        scratch[i] = (points[i, 0] - axis.x) ** 2 + (points[i, 1] - axis.y) ** 2
    return math.sqrt(kth_smallest(scratch, len(points) // 2))


@step
def _rounding(points: Array, axis: Axis, radius: float, grain: float) -> float:
    """The noise of rounded coordinates. Most may lie exactly on one row, with the rest a step away."""
    lattice, near = lattice_step(points[:256], 4 * radius), 0
    for i in range(len(points) if lattice else 0):
        near += 16 * grain < abs(across(axis, points[i, 0], points[i, 1])) <= 1.01 * lattice
    return 0.4 * lattice if near > max(0.05 * len(points), 2) else 0.0


@step
def _robust_axis(
    points: Array, variances: Array | None, weights: Array, axis: Axis, method: int, kind: int
) -> tuple[Axis, Loss]:
    """Alternate between the scale, from the median residual, and the refit."""
    axis = _least_median(points, variances, weights, axis, method)
    loss, least = Loss(kind, 0.0, math.inf), 0.0
    # The median of a few residuals that were chosen to be small understates the noise.
    to_scale = 1.4826 * (1 + 7 / (len(points) - 2))
    for attempt in range(12):
        radius = _bulk_radius(points, weights, axis) if attempt < 2 else loss.reach / 8
        grain = 4 * EPSILON * (abs(axis.x) + abs(axis.y) + radius)
        least = max(grain, _rounding(points, axis, radius, grain) if attempt == 0 else least)
        unit = 1.0 if variances is None else math.sqrt(precision(variances, 0, axis))
        scale = max(to_scale * _median_residual(points, variances, weights, axis, method), least * unit)
        settled = abs(TUNING[kind] * scale - loss.corner) <= 1e-6 * loss.corner
        loss = Loss(kind, TUNING[kind] * scale, 8 * radius if radius > 0 else math.inf)
        last = settled or attempt == 11
        axis = refit(points, variances, weights, axis, method, loss, 100 if last else 3)
        if last:
            break
    return axis, loss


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
    return pull / squares * (total / max(stiffness, total / 4)) ** 2 if squares > 0 else 1.0


@step
def _leave_out_strays(
    record: Array, points: Array, variances: Array | None, weights: Array, method: int, limit: float
) -> None:
    """Some losses give every point a little weight. The ends, count and rms speak only of the rest."""
    axis = axis_of(record)
    reweigh(points, variances, weights, axis, method, Loss(CUTOFF, limit, math.inf))
    a, b, c = record[r.OFFSET_VARIANCE], record[r.COVARIANCE], record[r.ANGLE_VARIANCE]
    dof, chi2 = record[r.DOF], record[r.CHI2]
    describe(record, points, weights, axis, method)
    record[r.OFFSET_VARIANCE], record[r.COVARIANCE], record[r.ANGLE_VARIANCE] = a, b, c
    record[r.DOF], record[r.CHI2] = dof, chi2


@step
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
        axis, loss = _robust_axis(points, variances, weights, axis, method, kind)
    describe(record, points, weights, axis, method)
    if variances is not None:
        state_errors(record, points, variances, weights, axis)
    if loss.kind != NO_LOSS:
        widen(record, _sandwich(points, variances, weights, axis, method, loss))
        _leave_out_strays(record, points, variances, weights, method, loss.corner * _STRAY / TUNING[kind])
    return FITTED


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
