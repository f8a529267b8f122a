"""Point sets: `Features`, and turning what callers pass into `(N, 2)` float64."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from cvfit.core.compiled import Array, frozen, kernel

Point = tuple[float, float]
LARGEST_COORDINATE = 1e100  # Sums of squares must stay inside float64.


@dataclass(frozen=True, eq=False, repr=False)
class Features:
    """Points found in an image.

    Attributes:
        points: `(N, 2)` positions (x, y).
        normals: `(N, 2)` unit vectors across the edge or stroke, or None for keypoints.
            An edge's normal faces its brighter side.
        strength: `(N,)` contrast in the image's own units.
        smoothing: the blur in pixels that found them, or the least of several. It makes
            neighbours' errors alike, which fits allow for.
        strokes: whether these are centres of strokes, which have no brighter side.
        scales: `(N,)` the blur that found each; by default `smoothing` for all.
    """

    points: Array
    normals: Array | None = None
    strength: Array = None  # type: ignore[assignment]
    smoothing: float = 0.0
    strokes: bool = False
    scales: Array = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        points = as_points(self.points)
        normals = self.normals
        if normals is not None:  # Single precision is kept: it is ample, and a photo has many.
            single = getattr(normals, "dtype", None) == np.float32 and normals.shape == points.shape
            normals = frozen(normals) if single else as_points(normals, "normals")
        strength = np.ones(len(points)) if self.strength is None else as_floats(self.strength, "strength")
        scales = np.full(len(points), self.smoothing) if self.scales is None else self.scales
        scales = np.asarray(scales, np.float32, "C")
        if {strength.shape, scales.shape} != {(len(points),)} or (normals is not None and len(normals) != len(points)):
            raise ValueError(f"normals, strength and scales must have one entry for each of the {len(points)} points")
        object.__setattr__(self, "points", points)
        object.__setattr__(self, "normals", normals)
        object.__setattr__(self, "strength", frozen(strength))
        object.__setattr__(self, "scales", frozen(scales))

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, which: Any) -> "Features":
        which = [which] if isinstance(which, int | np.integer) else which
        normals = None if self.normals is None else self.normals[which]
        return Features(
            self.points[which], normals, self.strength[which], self.smoothing, self.strokes, self.scales[which]
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.points, dtype=dtype, copy=copy)

    def __reduce__(self) -> tuple[Any, ...]:
        return Features, tuple(getattr(self, field.name) for field in fields(self))

    def __repr__(self) -> str:
        return f"Features({len(self)} points{'' if self.normals is None else ' with normals'})"


def as_floats(values: Any, name: str) -> Array:
    """`values` as float64, copied only if they are not that already."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries: leave them out first")
    try:
        array = np.asarray(values)
        if array.dtype.kind in "biufO":
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None
    raise ValueError(f"{name} must hold real numbers, not {array.dtype}")


def as_points(points: Any, name: str = "points") -> Array:
    """A read-only `(N, 2)` float64 view of `points`. Their values are not looked at."""
    if type(points) is not np.ndarray or points.dtype != np.float64:
        points = as_floats(points, name)
    if points.ndim != 2 or points.shape[1] != 2:
        if points.shape[1:] != (1, 2) and points.shape != (0,):
            hint = "; transpose it" if points.ndim == 2 and len(points) == 2 else ""
            raise ValueError(f"{name} must have shape (N, 2), not {points.shape}{hint}")
        points = points.reshape(-1, 2)
    return frozen(points)


def require_finite(points: Array, name: str = "points") -> None:
    """Raise an error that names the first row that cannot be fitted."""
    if points.size and not -LARGEST_COORDINATE <= float(points.min()) <= float(points.max()) <= LARGEST_COORDINATE:
        row = int(np.argmin((np.abs(points, dtype=float) <= LARGEST_COORDINATE).all(axis=1)))
        finite = np.isfinite(points[row]).all()
        cause = f"is beyond ±{LARGEST_COORDINATE:g}" if finite else "is NaN or infinite"
        raise ValueError(f"{name}[{row}] = {tuple(points[row].tolist())} {cause}")


def finite_points(points: Any, name: str = "points") -> Array:
    """`as_points`, checked and contiguous."""
    array = frozen(np.ascontiguousarray(as_points(points, name)))
    require_finite(array, name)
    return array


def as_point(point: Any, name: str) -> Point:
    values = as_floats(point, name).ravel().tolist()
    if len(values) != 2 or not abs(values[0]) + abs(values[1]) <= LARGEST_COORDINATE:
        raise ValueError(f"{name} must be a finite point (x, y), not {point!r}")
    return values[0], values[1]


def has_normals(points: Any) -> bool:
    return isinstance(points, Features) and points.normals is not None


def finite_rows(points: Any) -> tuple[Any, Array, Array | None]:
    """Drop the rows that are NaN or infinite. Returns `Features` if given, the array, and the rows kept or None."""
    array, finite = frozen(np.ascontiguousarray(as_points(points))), None
    if not _all_in_range(array):
        finite = np.isfinite(array[:, 0]) & np.isfinite(array[:, 1])
        require_finite(np.where(finite[:, None], array, 0))
        array = frozen(array[finite])
    if isinstance(points, Features):
        return points if finite is None else points[finite], array, finite
    return array, array, finite


def in_place(values: Array, finite: Array | None, fill: Any) -> Array:
    """A value for each of the caller's rows, from one for each that `finite_rows` kept."""
    if finite is None:
        return values
    result = np.full(len(finite), fill, values.dtype)
    result[finite] = values
    return result


@kernel
def _all_in_range(points: Array) -> bool:
    inside = 0
    for value in points.ravel():
        inside += abs(value) <= LARGEST_COORDINATE
    return inside == points.size
