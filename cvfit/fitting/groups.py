"""`fit_lines`: one line for each label, in one kernel call."""

from typing import Any

import numpy as np

from cvfit.core.compiled import Array, frozen, kernel
from cvfit.core.errors import choice
from cvfit.core.order import counting_sort
from cvfit.core.words import LOSSES, METHODS, SOLVERS
from cvfit.fitting.errors_in_points import as_variances, as_weights
from cvfit.fitting.robust import NO_LOSS, fit_groups
from cvfit.geometry import record as r
from cvfit.geometry import solve
from cvfit.geometry.lines import Lines
from cvfit.geometry.points import Features, as_floats, as_points, finite_points, require_finite
from cvfit.geometry.uncertainty import allow_for_smoothing

SPARE_LABELS = 1_000_000  # Labels may exceed the number of points by this much; each costs a row.


def fit_lines(
    points: Any,
    labels: Any,
    *,
    method: str = "tls",
    solver: str = "svd",
    weights: Any = None,
    sigma: Any = None,
    loss: str | None = None,
) -> Lines:
    """One line for each label from 0 to the largest. The options are those of `fit_line`.

    Labels may come in any order, and -1 skips a point. A group that holds no line keeps its
    row, with `valid` False and NaN for its numbers.

    >>> fit_lines([(0, 0), (5, 0), (1, 1), (5, 2), (9, 9)], [0, 1, 0, 1, 2]).angle
    array([45., 90., nan])
    """
    array = as_points(points)
    how, by = choice("method", method, METHODS), choice("solver", solver, SOLVERS)
    rows, bounds = _grouped(_as_labels(labels, len(array)))
    grouped = frozen(np.ascontiguousarray(array) if rows is None else array.take(rows, axis=0))
    if weights is not None:
        weights = frozen(_pick(as_weights(weights, len(array)), rows))
    if sigma is None and loss is None:
        records, statuses = _fit_each(grouped, weights, bounds, how, by)
    else:
        stated = None if sigma is None else _pick(np.sqrt(as_variances(sigma, len(array), how)), rows)
        records, statuses, weights = fit_in_full(grouped, bounds, how, weights, stated, loss)
    failed = statuses != solve.FITTED
    if failed.any():
        if (statuses == solve.OUT_OF_RANGE).any():
            require_finite(np.where(np.asarray(labels)[:, None] < 0, 0, array))
        records[failed] = np.nan
        records[failed, r.COUNT], records[failed, r.METHOD] = np.diff(bounds)[failed], how
    if isinstance(points, Features) and sigma is None:
        allow_for_blur(records, grouped, weights, bounds, _pick(points.scales, rows))
    return Lines(records)


def fit_in_full(
    points: Array, bounds: Array, method: int, weights: Array | None, sigma: Any, loss: str | None
) -> tuple[Array, Array, Array]:
    """`fit_groups` for checked arguments. Weights become variances known up to a common factor."""
    kind = NO_LOSS if loss is None else choice("loss", loss, LOSSES)
    points = finite_points(points)
    if sigma is None and weights is None:
        return fit_groups(points, None, bounds, method, kind)
    variances = as_variances(1.0 if sigma is None else sigma, len(points), method)
    if weights is None:
        return fit_groups(points, variances, bounds, method, kind)
    kept, final = np.flatnonzero(weights > 1e-100), np.zeros(len(points))
    records, statuses, final[kept] = fit_groups(
        frozen(points[kept]), variances[kept] / weights[kept, None], np.searchsorted(kept, bounds), method, kind
    )
    if sigma is None:
        records[:, r.OFFSET_VARIANCE : r.ANGLE_VARIANCE + 1] *= records[:, r.CHI2, None]
        records[:, r.DOF], records[:, r.CHI2] = records[:, r.COUNT] - 2, np.nan
    return records, statuses, final


def allow_for_blur(records: Array, points: Array, weights: Array | None, bounds: Array, scales: Array) -> None:
    """Widen the errors of lines through points that were each found after a blur."""
    if scales.any():
        used = np.ones(len(points)) if weights is None else (weights > 0).astype(float)
        _smoothed_errors(records, points, used, bounds, frozen(scales))


def _pick(values: Array, rows: Array | None) -> Array:
    return values if rows is None else values[rows]


def _as_labels(labels: Any, count: int) -> Array:
    array = np.asarray(labels)
    if array.shape != (count,):
        raise ValueError(f"labels must have shape ({count},), one for each point, not {array.shape}")
    if array.dtype.kind not in "iu":
        array = as_floats(array, "labels")
        if (array != np.floor(array)).any():
            raise ValueError("labels must be whole numbers")
    if count and not -1 <= array.min() <= array.max() <= count + SPARE_LABELS:
        raise ValueError(
            f"labels must number the groups from 0, or be -1 to skip a point, but they run from {array.min()} "
            f"to {array.max()}; np.unique(labels, return_inverse=True) renumbers them"
        )
    return frozen(np.ascontiguousarray(array, np.int64))


def _grouped(labels: Array) -> tuple[Array | None, Array]:
    """The rows in order of label (None if they already are), and where each label's rows start."""
    if len(labels) and labels[0] >= 0 and (labels[1:] >= labels[:-1]).all():
        return None, np.searchsorted(labels, np.arange(labels[-1] + 2))
    return counting_sort(labels, int(labels.max(initial=-1)) + 1)


@kernel
def _fit_each(points: Array, weights: Array | None, bounds: Array, method: int, solver: int) -> tuple[Array, Array]:
    records, statuses = np.empty((len(bounds) - 1, r.SIZE)), np.empty(len(bounds) - 1, np.int64)
    for k in range(len(records)):
        low, high = bounds[k], bounds[k + 1]
        if weights is None:
            statuses[k] = solve.fit(records[k], points[low:high], None, method, solver)
        else:
            statuses[k] = solve.fit(records[k], points[low:high], weights[low:high], method, solver)
    return records, statuses


@kernel
def _smoothed_errors(records: Array, points: Array, weights: Array, bounds: Array, scales: Array) -> None:
    for k in range(len(records)):
        low, high = bounds[k], bounds[k + 1]
        if not np.isnan(records[k, r.DX]):
            smoothing = 0.0
            for i in range(low, high):
                smoothing += weights[i] * scales[i] / records[k, r.COUNT]
            allow_for_smoothing(records[k], points[low:high], weights[low:high], smoothing, 1.0)
