"""`fit_linear`: y against d predictors, by ordinary or total least squares."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cvfit.core.compiled import Array
from cvfit.core.errors import choice
from cvfit.core.words import METHODS, SOLVERS
from cvfit.geometry import record as r
from cvfit.geometry.solve import SVD
from cvfit.regression.models import LinearModel
from cvfit.regression.projection import Solution, check_size, project, require_independent, triangle
from cvfit.regression.terms import Basis, as_data, basis_for, residual_moments


def fit_linear(
    X: Any,
    y: Any,
    *,
    method: str = "ols",
    solver: str = "svd",
    intercept: bool = True,
    names: Sequence[str] | None = None,
) -> LinearModel:
    """The plane y = intercept + coef . x through the rows of `X`.

    Args:
        X: `(N, d)` predictors, or `(N,)` for one.
        y: `(N,)` responses.
        method: `"ols"` for errors in y only; `"tls"` for errors of the same size in every column.
        solver: for TLS, `"svd"` or `"evd"`.
        intercept: False forces the plane through the origin.
        names: of the predictors, for the formula and for errors. A data frame brings its own.

    >>> print(fit_linear([[0, 0], [1, 0], [0, 1], [1, 1]], [1, 3, 0, 2]))
    y = 1 + 2*x1 - 1*x2
    """
    how, by = choice("method", method, METHODS), choice("solver", solver, SOLVERS)
    x, response, labels = as_data(X, y, "X", names)
    check_size(x.shape[1] + bool(intercept), len(x))
    basis = basis_for(np.eye(x.shape[1] + 1, dtype=np.int64)[0 if intercept else 1 :, 1:].copy(), x)
    solution = project(x, response, basis, labels) if how == r.OLS else _total(x, response, basis, labels, by)
    return LinearModel(labels, method, len(x), basis, solution)


def _total(x: Array, y: Array, basis: Basis, names: Sequence[str], solver: int) -> Solution:
    """The plane's normal is the last right singular vector of centred [X | y], which shares its R's."""
    (count, d), constant = x.shape, len(basis.powers) - x.shape[1]
    shift = float(y.mean()) if constant else 0.0
    upper = triangle(x, y, basis, shift)
    require_independent(upper, basis, names)
    centred = upper[constant:, constant:] * np.append(basis.scale, 1)  # Taking out the constant centres the rest.
    if solver == SVD:
        _, values, vectors = np.linalg.svd(centred)
    else:
        squares, columns = np.linalg.eigh(centred.T @ centred)
        values, vectors = np.sqrt(np.maximum(squares[::-1], 0)), columns.T[::-1]
    if values[-2] - values[-1] <= 1e-12 * values[-2]:
        raise ValueError("the TLS solution is not unique: [X | y] is equally thin in more than one direction")
    normal = vectors[-1]
    if (
        abs(normal[d]) * np.linalg.norm(centred[:, d]) <= 1e-13 * np.abs(normal) @ np.linalg.norm(centred, axis=0)
        and values[-1] > 0
    ):
        raise ValueError("the TLS plane is vertical (v[d] is zero): it does not give y as a function of X")
    slopes = -normal[:d] / normal[d]
    scaled, root = slopes * basis.scale, np.zeros((constant + d, constant + d))

    # Noise in X adds to the usual covariance, as it does for a line.
    freedom, stretch = count - d - constant, 1 + slopes @ slopes
    variance = values[-1] ** 2 / freedom if freedom else 0.0
    _, own, axes = np.linalg.svd(centred[:, :d], full_matrices=False)
    signal = axes.T / np.maximum((own - values[-1]) * (own + values[-1]), 1e-15 * own**2) @ axes
    covariance = stretch * signal + values[-1] ** 2 * signal @ (stretch * np.eye(d) - np.outer(slopes, slopes)) @ signal
    sizes, directions = np.linalg.eigh(variance * covariance * np.outer(basis.scale, basis.scale))
    root[constant:, constant:] = directions * np.sqrt(np.maximum(sizes, 0))
    if constant:
        means = upper[0] / upper[0, 0]
        root[0] = np.append(np.sqrt(variance * stretch / count), -means[1:-1] @ root[1:, 1:])
        scaled = np.append(shift + means[-1] - scaled @ means[1:-1], scaled)
    coef = np.column_stack([scaled, np.zeros(len(scaled))])
    return Solution(coef, root if freedom else root * np.nan, residual_moments(x, y, *basis, coef)[1])
