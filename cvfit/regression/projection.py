"""Least squares as a projection on the columns of a basis: QR, then refinement in extended precision."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from cvfit.core.compiled import Array
from cvfit.geometry.double import two_sum
from cvfit.geometry.solve import EPSILON
from cvfit.regression.data import Data
from cvfit.regression.terms import Basis, fill_columns, residual_moments, term_name

MOST_TERMS = 1000
_BLOCK = 1 << 15  # numbers: a block of rows stays in the cache while it is factored


class Solution(NamedTuple):
    coef: Array  # (terms, 2): high and low parts, in the basis
    root: Array  # root @ root.T is the coefficients' covariance, for noise of variance 1
    squares: float  # of the weighted residuals
    scatter: float  # the variance of the noise, as the residuals tell it


def check_size(terms: int, points: int) -> None:
    if terms > points:
        raise ValueError(f"the model has {terms} terms, but there are only {points} points to fit them to")
    if terms > MOST_TERMS:
        raise ValueError(f"the model has {terms} terms; the limit is {MOST_TERMS}")


def blocks(x: Array, basis: Basis, spare_columns: int = 0, spare_rows: int = 0) -> Iterator[tuple[slice, Array]]:
    """The design matrix, transposed, a block of rows at a time, with zeros to spare."""
    terms = len(basis.powers)
    step = max(_BLOCK // terms, 8 * terms)
    for start in range(0, len(x), step):
        rows = slice(start, start + step)
        block = np.zeros((terms + spare_columns, len(x[rows]) + spare_rows))
        fill_columns(x[rows], *basis, block)
        yield rows, block


def triangle(data: Data, basis: Basis, shift: float) -> Array:
    """R of the QR factorisation of [columns | y - shift]. Each block is factored with the R so far beneath it."""
    size = len(basis.powers) + 1
    upper, mask = np.zeros((size, size)), np.tri(size).T
    for rows, block in blocks(data.x, basis, 1, size):
        block[-1, :-size], block[:, -size:] = data.y[rows] - shift, upper.T
        if data.weights is not None:
            block[:, :-size] *= data.row_scales(rows)
        upper = lapack.dgeqrf(block.T, lwork=64 * size, overwrite_a=True)[0][:size] * mask
    return upper


def independent_terms(upper: Array, basis: Basis) -> int:
    """How many columns, from the first, are clear of being combinations of those before them."""
    grain = 1e-13 + 8 * EPSILON * np.abs(basis.centre / basis.scale)  # Large values are rounded coarsely.
    columns = upper[:-1, :-1]
    clear = np.abs(columns.diagonal()) > np.sqrt((columns * columns).sum(axis=0)) * (basis.powers @ grain)
    return len(clear) if clear.all() else int(clear.argmin())


def require_independent(upper: Array, basis: Basis, names: Sequence[str]) -> None:
    k = independent_terms(upper, basis)
    if k == len(basis.powers):
        return
    labels = [term_name(term, names) for term in basis.powers.tolist()]
    shares = np.abs(np.linalg.solve(upper[:k, :k], upper[:k, k])) * np.linalg.norm(upper[:k, :k], axis=0)
    others = [labels[j] for j in np.flatnonzero(shares > 1e-6 * shares.max(initial=0)) if labels[j] != "1"]
    if not others:
        raise ValueError(f"column {labels[k]} is constant, so its coefficient cannot be found")
    hint = "; there are too few distinct values for this degree" if basis.powers[k].max() > 1 else ""
    raise ValueError(
        f"column {labels[k]} is collinear with {', '.join(others)}, so their coefficients cannot be told apart{hint}"
    )


def project(data: Data, basis: Basis) -> Solution:
    """Ordinary least squares. The QR solution is corrected until the exact residuals are orthogonal to the columns."""
    upper = triangle(data, basis, 0.0)
    require_independent(upper, basis, data.names)
    inverse = lapack.dtrtri(upper[:-1, :-1])[0]
    coef = np.column_stack([inverse @ upper[:-1, -1], np.zeros(len(inverse))])
    # Each correction shrinks the error by about this factor.
    shrinkage = EPSILON * np.vdot(inverse, inverse) * np.vdot(upper[:-1, :-1], upper[:-1, :-1])
    for attempt in range(8):
        moments, squares = residual_moments(data.x, data.y, data.weights, *basis, coef)
        gain = inverse.T @ moments
        coef[:, 0], coef[:, 1] = two_sum(coef[:, 0], coef[:, 1] + inverse @ gain)
        if shrinkage ** (attempt + 1) < 1e-9:
            break
    squares, freedom = max(squares - gain @ gain, 0.0), len(data.y) - len(inverse)
    return Solution(coef, inverse, squares, squares / freedom if freedom else np.nan)
