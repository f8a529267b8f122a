"""`fit_line`: one line through all the points."""

from typing import Any, NoReturn

import numpy as np

from cvfit.core.compiled import Array, kernel
from cvfit.core.errors import NoLineError, choice
from cvfit.core.words import METHODS, SOLVERS
from cvfit.fitting.errors_in_points import as_weights
from cvfit.fitting.groups import allow_for_blur, fit_in_full
from cvfit.fitting.one_pass import WORTHWHILE, fit_in_one_pass
from cvfit.geometry import record as r
from cvfit.geometry import solve
from cvfit.geometry.line import Line
from cvfit.geometry.points import Features, as_points, require_finite

_REASONS = {
    solve.ONE_POINT: "a line needs two distinct points, and there are fewer",
    solve.NO_DIRECTION: "the points spread equally in every direction, so no line fits better than another",
    solve.VERTICAL: "the points lie on a vertical line, which OLS (y on x) cannot represent; TLS can",
}


def fit_line(
    points: Any,
    *,
    method: str = "tls",
    solver: str = "svd",
    weights: Any = None,
    sigma: Any = None,
    loss: str | None = None,
) -> Line:
    """The least-squares line through `points`, with its covariance.

    Args:
        points: `(N, 2)` positions (x, y), or `Features`.
        method: `"tls"` minimises perpendicular distances, `"ols"` vertical ones.
        solver: `"svd"`, or `"evd"` for the scatter matrix's eigenvector. Fits with `sigma` or
            `loss` iterate in the line's own frame, where the two are the same.
        weights: each point's relative precision (1 / variance). Zero leaves it out.
        sigma: known standard deviations: a number, an (x, y) pair, or one pair per point.
            The covariance then follows from them, and `reduced_chi2` is set.
        loss: `"huber"`, `"cauchy"` or `"tukey"`, to discount strays.

    Raises:
        NoLineError: there is one distinct point or no dominant direction, or OLS meets a vertical line.

    >>> line = fit_line([(0, 1), (1, 3), (2, 5)])
    >>> print(round(line.slope, 9), round(line.intercept, 9))
    2.0 1.0
    """
    array = points if _is_ready(points) else as_points(points)
    how, by = choice("method", method, METHODS), choice("solver", solver, SOLVERS)
    if weights is not None:
        weights = as_weights(weights, len(array))
    if sigma is None and loss is None:
        record = np.empty(r.SIZE)
        plain = len(array) >= WORTHWHILE and weights is None and how == r.TLS and by == solve.SVD
        done = plain and fit_in_one_pass(record, array)
        status = solve.FITTED if done else fit_record(record, array, weights, how, by)
    else:
        (record,), (status,), weights = fit_in_full(array, np.array([0, len(array)]), how, weights, sigma, loss)
    if status != solve.FITTED:
        refuse(status, array)
    if isinstance(points, Features) and sigma is None:
        allow_for_blur(record[None], array, weights, np.array([0, len(array)]), points.scales)
    return Line(record)


def _is_ready(points: Any) -> bool:
    """Whether kernels can read them as they are, which spares a small fit a view and a large one a copy."""
    if type(points) is not np.ndarray or points.shape[1:] != (2,):
        return False
    return points.dtype == np.float64 or (points.dtype == np.float32 and len(points) >= WORTHWHILE)


def refuse(status: int, points: Array) -> NoReturn:
    """Raise the error for a solve that did not fit."""
    require_finite(points)
    if status == solve.OUT_OF_RANGE:
        raise ValueError("points lie too close together to square their distances: scale them up")
    raise NoLineError(_REASONS[status])


@kernel
def fit_record(record: Array, points: Array, weights: Array | None, method: int, solver: int) -> int:
    return solve.fit(record, points, weights, method, solver)
