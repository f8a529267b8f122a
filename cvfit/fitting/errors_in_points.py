"""The `weights=` and `sigma=` arguments."""

from typing import Any

import numpy as np

from cvfit.core.compiled import Array, frozen
from cvfit.geometry import record as r
from cvfit.geometry.points import as_floats


def as_weights(weights: Any, count: int) -> Array:
    array = as_floats(weights, "weights")
    if array.shape != (count,):
        raise ValueError(f"weights must have shape ({count},), one for each point, not {array.shape}")
    if count and not 0 <= array.min() <= array.max() < np.inf:
        row = int(np.argmin((array >= 0) & (array < np.inf)))
        raise ValueError(f"weights must be finite and not negative, but weights[{row}] is {array[row]}")
    if count and array.max() > 0 and not 1e-30 < array.max() < 1e30:  # Only their ratios matter.
        array = array / array.max()
    return frozen(np.ascontiguousarray(array))


def as_variances(sigma: Any, count: int, method: int) -> Array:
    """`(count, 2)` variances in x and y, from a scalar, an (x, y) pair, or one of either per point."""
    array = as_floats(sigma, "sigma")
    if array.shape == (count,) and count != 2:
        array = array[:, None]
    if array.shape not in ((), (2,), (count, 1), (count, 2)):
        raise ValueError(f"sigma must be a number, an (x, y) pair or one pair per point, not {array.shape}")
    if not ((array == 0) | ((array > 1e-100) & (array < 1e100))).all():
        raise ValueError("sigma must be finite and not negative (0, or from 1e-100 to 1e100)")
    variances = np.broadcast_to(array**2, (count, 2)).copy()
    if method == r.OLS:
        variances[:, 0] = 0
    if not variances.any(axis=1).all():
        raise ValueError(f"sigma must be above 0 in {'y, for OLS' if method == r.OLS else 'x or y'}")
    return variances
