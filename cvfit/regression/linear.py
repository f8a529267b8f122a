"""`fit_linear`: y against d predictors, by ordinary or total least squares."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cvfit.core.errors import choice
from cvfit.core.words import METHODS, SOLVERS
from cvfit.geometry import record as r
from cvfit.geometry.solve import SVD
from cvfit.regression.data import Data, as_data
from cvfit.regression.models import LinearModel
from cvfit.regression.projection import Solution, check_size, project, require_independent, triangle
from cvfit.regression.terms import Basis, basis_for, residual_moments


def fit_linear(
    X: Any,
    y: Any,
    *,
    method: str = "ols",
    solver: str = "svd",
    intercept: bool = True,
    names: Sequence[str] | None = None,
    weights: Any = None,
    sigma: Any = None,
) -> LinearModel:
    """The plane y = intercept + coef . x through the rows of `X`.

    Args:
        X: `(N, d)` predictors, or `(N,)` for one.
        y: `(N,)` responses.
        method: `"ols"` for errors in y only; `"tls"` for errors of the same size in every column.
        solver: for TLS, `"svd"` or `"evd"`.
        intercept: False forces the plane through the origin.
        names: of the predictors, for the formula and for errors. A data frame brings its own,
            and `predict` then takes a frame's columns by name.
        weights: each row's relative precision (1 / variance). Zero leaves it out.
        sigma: the known standard deviation of y, or for TLS of every column: a number, or one for each row.
            The errors then follow from it, and `reduced_chi2` is set.

    >>> print(fit_linear([[0, 0], [1, 0], [0, 1], [1, 1]], [1, 3, 0, 2]))
    y = 1 + 2*x1 - 1*x2
    """
    how, by = choice("method", method, METHODS), choice("solver", solver, SOLVERS)
    data = as_data(X, y, "X", names, weights, sigma)
    check_size(len(data.names) + bool(intercept), len(data.y))
    basis = basis_for(np.eye(len(data.names) + 1, dtype=np.int64)[0 if intercept else 1 :, 1:].copy(), data.x)
    solution = project(data, basis) if how == r.OLS else _total(data, basis, by)
    return LinearModel(data.names, method, len(data.y), basis, solution, data.variance, data.columns)


def _total(data: Data, basis: Basis, solver: int) -> Solution:
    """The plane's normal is the last right singular vector of centred [X | y], which shares its R's."""
    (count, d), constant = data.x.shape, len(basis.powers) - len(data.names)
    shift = float(data.y.mean()) if constant else 0.0
    upper = triangle(data, basis, shift)
    require_independent(upper, basis, data.names)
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
    _, own, axes = np.linalg.svd(centred[:, :d], full_matrices=False)
    signal = axes.T / np.maximum((own - values[-1]) * (own + values[-1]), 1e-15 * own**2) @ axes
    covariance = stretch * signal + values[-1] ** 2 * signal @ (stretch * np.eye(d) - np.outer(slopes, slopes)) @ signal
    sizes, directions = np.linalg.eigh(covariance * np.outer(basis.scale, basis.scale))
    root[constant:, constant:] = directions * np.sqrt(np.maximum(sizes, 0))
    if constant:
        means = upper[0] / upper[0, 0]
        root[0] = np.append(np.sqrt(stretch / count), -means[1:-1] @ root[1:, 1:])
        scaled = np.append(shift + means[-1] - scaled @ means[1:-1], scaled)
    coef = np.column_stack([scaled, np.zeros(len(scaled))])
    vertical = residual_moments(data.x, data.y, data.weights, *basis, coef)[1]
    return Solution(coef, root, vertical, values[-1] ** 2 / freedom if freedom else np.nan)
