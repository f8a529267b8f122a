"""`fit_polynomial`: one variable or several, with a given or a chosen set of terms."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cvfit.regression.data import as_data
from cvfit.regression.models import PolynomialModel
from cvfit.regression.projection import check_size, project
from cvfit.regression.selection import MOST_PRUNED, Chooser
from cvfit.regression.terms import basis_for, powers_up_to

MOST_DEGREE = 50
_MOST_AUTO_DEGREE = 10


def fit_polynomial(
    x: Any,
    y: Any,
    degree: int | str = "auto",
    *,
    prune: bool = False,
    names: Sequence[str] | None = None,
    weights: Any = None,
    sigma: Any = None,
) -> PolynomialModel:
    """The least-squares polynomial for y.

    Args:
        x: `(N,)` values, or `(N, d)` for several variables, whose products are then terms too.
        y: `(N,)` responses.
        degree: the highest total degree, or `"auto"` to choose one up to 10.
        prune: drop the terms that do not earn their place. The constant stays.
        names, weights, sigma: see `fit_linear`.

    >>> print(fit_polynomial([0, 1, 2, 3, 4, 5], [1, 3, 9, 19, 33, 51], degree=3, prune=True))
    y = 1 + 2*x^2
    """
    data = as_data(x, y, "x", names, weights, sigma)
    (count, variables), candidates = data.x.shape, None
    if isinstance(degree, str) and degree == "auto":
        check_size(1, count)
        room = min(max(count - 1, 1), max(MOST_PRUNED, variables + 1))
        highest = max(d for d in range(_MOST_AUTO_DEGREE + 1) if math.comb(d + variables, d) <= room)
        powers, candidates = Chooser(data, powers_up_to(highest, variables)).by_degree()
    elif isinstance(degree, int | np.integer) and 0 <= degree <= MOST_DEGREE:
        check_size(math.comb(int(degree) + variables, variables), count)
        powers = powers_up_to(int(degree), variables)
    else:
        raise ValueError(f"degree must be 'auto' or a whole number from 0 to {MOST_DEGREE}, not {degree!r}")
    if prune:
        powers, candidates = Chooser(data, powers).by_pruning()
    basis = basis_for(np.ascontiguousarray(powers), data.x)
    return PolynomialModel(
        data.names, "ols", count, basis, project(data, basis), data.variance, data.columns, candidates
    )
