"""Lines' records to and from what other programs hold: ends, and columns of plain values."""

from typing import Any

import numpy as np

from cvfit.core.compiled import Array
from cvfit.core.errors import choice
from cvfit.core.words import METHODS
from cvfit.geometry import record as r
from cvfit.geometry.points import LARGEST_COORDINATE, as_floats
from cvfit.geometry.quantities import Quantities

_ENDS = ("x1", "y1", "x2", "y2")
_FIELDS = {  # columns that are a record's field as it is
    "rms": r.RMS,
    "count": r.COUNT,
    "offset_angle_covariance": r.COVARIANCE,
    "dof": r.DOF,
    "reduced_chi2": r.CHI2,
    "contrast": r.CONTRAST,
    "width": r.WIDTH,
}


def as_ends(segments: Any, name: str) -> Array:
    """`(N, 2, 2)` from the layouts of OpenCV and scikit-image. Their values are not looked at."""
    if (
        isinstance(segments, list | tuple)
        and segments
        and getattr(segments[0], "ndim", 0) > 1
        and segments[0].size != 4
    ):
        raise ValueError(f"{name} holds several arrays: pick one, as LSD's first, or join them with np.concatenate")
    ends = as_floats(() if segments is None else segments, name)  # OpenCV's detectors return None for no segments.
    if ends.size and ends.shape[1:] not in ((2, 2), (4,), (1, 4)):
        hint = "; put a single one in a list" if ends.shape in ((4,), (2, 2)) else ""
        raise ValueError(
            f"{name} must be Lines, or ends of shape (N, 2, 2), (N, 4) or (N, 1, 4), not {ends.shape}{hint}"
        )
    return ends.reshape(-1, 2, 2)


def records_from_ends(ends: Array, name: str) -> Array:
    """Of unknown error. Ends that coincide or are NaN give a row that is not valid."""
    if (beyond := np.abs(ends) > LARGEST_COORDINATE).any():
        row = int(beyond.any(axis=(1, 2)).argmax())
        raise ValueError(f"{name}[{row}] = {ends[row].ravel().tolist()} is beyond ±{LARGEST_COORDINATE:g}")
    (x1, y1, x2, y2), records = ends.reshape(-1, 4).T, np.full((len(ends), r.SIZE), np.nan)
    dx, dy, fields = x2 - x1, y2 - y1, records.T
    length = np.hypot(dx, dy)
    length[length == 0] = np.nan
    blank = 0 * length  # NaN in the rows that are not valid
    fields[r.X], fields[r.Y] = x1 + dx / 2 + blank, y1 + dy / 2 + blank
    fields[r.DX], fields[r.DY], fields[r.START], fields[r.END] = dx / length, dy / length, -length / 2, length / 2
    fields[r.COUNT], fields[r.METHOD], fields[r.DOF] = 2, r.TLS, blank
    return records


def columns_of(lines: Quantities) -> dict[str, Any]:
    """All that their records hold. The command's columns come first."""
    fields, ends = lines._record.T, lines.endpoints.reshape(-1, 4).T
    columns = dict(zip(_ENDS, ends, strict=True)) | {"angle": lines.angle, "angle_std": lines.angle_std}
    columns |= {"rms": lines.rms, "count": fields[r.COUNT].astype(int), "length": lines.length}
    columns |= {"center_x": fields[r.X], "center_y": fields[r.Y], "offset_std": np.sqrt(fields[r.OFFSET_VARIANCE])}
    columns |= {name: fields[field] for name, field in _FIELDS.items() if name not in columns}
    return columns | {"method": np.array(METHODS)[fields[r.METHOD].astype(int)]}


def as_lists(columns: dict[str, Any]) -> dict[str, list[Any]]:
    """Of Python's own types, with None for what is not finite."""
    arrays = {name: np.atleast_1d(values) for name, values in columns.items()}
    return {
        name: (np.where(np.isfinite(values), values, None) if values.dtype.kind == "f" else values).tolist()  # type: ignore[call-overload]
        for name, values in arrays.items()
    }


def records_from_columns(table: Any) -> Array:
    """Undoes `columns_of`. The ends say where a line is, and what has no column is unknown."""
    table = _by_column(table)
    if missing := [name for name in _ENDS if name not in table]:
        raise ValueError(f"table has no column {', '.join(missing)}: lines need {', '.join(_ENDS)}")
    records = records_from_ends(np.column_stack([_column(table, name) for name in _ENDS]).reshape(-1, 2, 2), "table")
    fields = records.T
    for name, field in _FIELDS.items():
        fields[field] = _column(table, name)
    fields[r.COUNT, np.isnan(fields[r.COUNT])] = 2
    if "dof" in table:  # JSON has no infinity, and every valid line has some.
        fields[r.DOF, np.isnan(fields[r.DOF]) & ~np.isnan(fields[r.DX])] = np.inf
    fields[r.OFFSET_VARIANCE] = _column(table, "offset_std") ** 2
    fields[r.ANGLE_VARIANCE] = np.radians(_column(table, "angle_std")) ** 2
    if "method" in table:
        fields[r.METHOD] = [choice("method", word, METHODS) for word in np.atleast_1d(table["method"]).tolist()]
    x, y = _column(table, "center_x") - fields[r.X], _column(table, "center_y") - fields[r.Y]
    shift = np.nan_to_num(x * fields[r.DX] + y * fields[r.DY])
    fields[r.X : r.Y + 1] += shift * fields[r.DX : r.DY + 1]
    fields[r.START : r.END + 1] -= shift
    return records


def _by_column(table: Any) -> Any:
    """A data frame also hands itself on as a list of rows, or with each column as a dict."""
    if isinstance(table, list) and all(isinstance(row, dict) for row in table):
        return {name: [row.get(name) for row in table] for name in (table[0] if table else _ENDS)}
    if not hasattr(table, "keys"):
        raise ValueError(f"table must be a dict of columns or a data frame, not {type(table).__name__}")
    return {name: [*table[name].values()] if isinstance(table[name], dict) else table[name] for name in table.keys()}  # noqa: SIM118


def _column(table: Any, name: str) -> Array:
    count = np.size(table["x1"])
    values = np.atleast_1d(as_floats(table[name], name)) if name in table else np.full(count, np.nan)
    if values.shape != (count,):
        raise ValueError(f"the column {name} must have {count} values, as x1 has, not shape {values.shape}")
    return values
