"""What a model is fitted to, and what it predicts from."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, frozen
from cvfit.fitting.errors_in_points import as_weights
from cvfit.geometry.points import as_floats, require_finite


class Columns(NamedTuple):
    """What the user has called the variables. Either may be empty."""

    keys: tuple[Hashable, ...]  # the columns of the data frame that they came from
    aliases: tuple[Hashable, ...]  # `names=`, or the name of a series


class Data(NamedTuple):
    x: Array  # (N, d)
    y: Array
    weights: Array | None  # above 0, with a mean of 1
    variance: float | None  # at a weight of 1, if `sigma` has stated it
    names: tuple[str, ...]
    columns: Columns

    def row_scales(self, rows: slice) -> Any:
        """Rows times these have equal errors."""
        return 1.0 if self.weights is None else np.sqrt(self.weights[rows])


def as_data(x: Any, y: Any, label: str, names: Sequence[str] | None, weights: Any, sigma: Any) -> Data:
    """Checked, and without the rows of weight 0."""
    table, response = as_floats(x, label), as_floats(y, "y")
    table = table[:, None] if table.ndim == 1 else table
    response = response[:, 0] if response.shape[1:] == (1,) else response
    if table.ndim != 2 or not table.shape[1] or response.shape != (len(table),):
        raise ValueError(
            f"{label} must have shape (N,) or (N, d) and y shape (N,), not {np.shape(x)} and {np.shape(y)}"
        )
    require_finite(table, label)
    require_finite(response[:, None], "y")
    count, keys = table.shape[1], tuple(x.columns) if hasattr(x, "columns") else ()
    if names is None:
        aliases: tuple[Hashable, ...] = () if getattr(x, "name", None) is None else (x.name,)
        labels = keys or (("x",) if count == 1 else tuple(f"x{j + 1}" for j in range(count)))
    else:
        aliases = labels = tuple(names)
    if len(labels) != count:
        raise ValueError(f"names must hold one name for each of the {count} variables")
    precisions, variance = _precisions(weights, sigma, len(table))
    if precisions is not None:
        table, response, precisions = (part[precisions > 0] for part in (table, response, precisions))
        mean = precisions.mean() if len(precisions) else 1.0
        precisions, variance = precisions / mean, variance and variance / mean
    x, y = frozen(np.ascontiguousarray(table)), frozen(np.ascontiguousarray(response))
    return Data(x, y, precisions, variance, tuple(map(str, labels)), Columns(keys, aliases))


def _precisions(weights: Any, sigma: Any, count: int) -> tuple[Array | None, float | None]:
    """Each row's, unless all are alike, and the variance at a precision of 1, if that is known."""
    if sigma is None:
        return None if weights is None else as_weights(weights, count), None
    errors = as_floats(sigma, "sigma")
    if errors.shape not in ((), (count,)):
        raise ValueError(f"sigma must be a number, or have shape ({count},), one for each point, not {errors.shape}")
    if not (good := (errors > 1e-100) & (errors < 1e100)).all():
        which = f"sigma[{good.argmin()}]" if errors.ndim else "it"
        raise ValueError(f"sigma must be above 0 (from 1e-100 to 1e100), but {which} is {errors.flat[good.argmin()]}")
    least = errors.min(initial=np.inf)
    if weights is None and not errors.ndim:
        return None, least**2
    return (1.0 if weights is None else as_weights(weights, count)) * (least / errors) ** 2, least**2


def by_name(x: Any, columns: Columns) -> Any:
    """A model's variables, in its order, out of a data frame, a dict or a frame's row. Anything else stays as it is."""
    wanted = columns.keys or columns.aliases
    if not wanted or not (hasattr(x, "columns") or hasattr(x, "keys")):
        return x
    own = list(x.columns if hasattr(x, "columns") else x.keys())
    is_series = not (hasattr(x, "columns") or isinstance(x, dict))
    if is_series and len(wanted) == 1 and not (isinstance(wanted[0], str) and wanted[0] in own):
        return x  # the values of the one variable, not a row
    for keys in filter(None, columns):
        if all(own.count(key) == 1 for key in keys):
            return np.stack(np.broadcast_arrays(*(as_floats(x[key], f"x[{key!r}]") for key in keys)), axis=-1)
    if not isinstance(x, dict) and (tuple(own) == wanted or not (columns.keys or set(own) & set(wanted))):
        return x  # Names that are repeated, or that the model has never seen, leave only the order to go by.
    listed, found = (", ".join(map(str, part)) for part in (wanted, own))
    raise ValueError(f"x must have each of the model's columns once ({listed}), but it has {found}")
