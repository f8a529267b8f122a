"""What can be read off a line's record. `Line` gives each as a number, `Lines` as an array."""

from typing import Any

import numpy as np

from cvfit.core.compiled import Array, frozen
from cvfit.geometry import record as r
from cvfit.geometry.estimate import Estimate
from cvfit.geometry.points import as_floats
from cvfit.geometry.uncertainty import offset_std_at


class Quantities:
    __slots__ = ("_record",)
    _record: Array  # (SIZE,) or (N, SIZE)

    def _field(self, index: int) -> Any:
        return self._record.T[index]

    @property
    def center(self) -> Array:
        """The weighted mean of the fitted points."""
        return frozen(self._record[..., r.X : r.Y + 1])

    @property
    def direction(self) -> Array:
        return frozen(self._record[..., r.DX : r.DY + 1])

    @property
    def normal(self) -> Array:
        """`(-dy, dx)` of the direction. Signed distances are positive on its side."""
        return self.direction[..., ::-1] * (-1, 1) + 0.0

    @property
    def angle(self) -> Any:
        """Degrees in (-90, 90], from +x towards +y."""
        dx, dy = self._field(r.DX), self._field(r.DY)
        degrees = np.degrees(np.arctan2(np.where(dx < 0, -dy, dy), np.abs(dx)))
        return np.where(degrees <= -90, 90.0, degrees + 0.0)[()]

    @property
    def slope(self) -> Any:
        """dy/dx; infinite for a vertical line."""
        dx, dy = self._field(r.DX), self._field(r.DY)
        with np.errstate(divide="ignore", over="ignore"):
            return np.where(dx == 0, np.inf, dy / dx + 0.0)[()]

    @property
    def intercept(self) -> Any:
        """y at x = 0; NaN for a vertical line."""
        slope = self.slope
        return self._field(r.Y) - np.where(np.isinf(slope), np.nan, slope) * self._field(r.X)

    @property
    def slope_std(self) -> Any:
        """The standard error of `slope`; NaN for a vertical line."""
        dx = np.where(self._field(r.DX) == 0, np.nan, self._field(r.DX))
        with np.errstate(over="ignore"):
            return np.sqrt(self._field(r.ANGLE_VARIANCE)) / dx / dx

    @property
    def intercept_std(self) -> Any:
        """The standard error of `intercept`; NaN for a vertical line."""
        return self.y_at(0.0).std

    @property
    def endpoints(self) -> Array:
        """Where the support starts and ends, along the direction."""
        reach = self._record[..., r.START : r.END + 1, None]
        return self.center[..., None, :] + reach * self.direction[..., None, :]

    @property
    def length(self) -> Any:
        return self._field(r.END) - self._field(r.START)

    @property
    def count(self) -> Any:
        """How many points the fit used."""
        return self._field(r.COUNT).astype(np.int64)

    @property
    def rms(self) -> Any:
        """Root mean square of the fitted residuals: perpendicular for TLS, vertical for OLS."""
        return self._field(r.RMS)

    @property
    def covariance(self) -> Array:
        """2x2, of the offset along `normal` at `center` and the angle in radians.

        NaN when two points without `sigma=` leave nothing to estimate the noise from.
        """
        return self._record[..., [[r.OFFSET_VARIANCE, r.COVARIANCE], [r.COVARIANCE, r.ANGLE_VARIANCE]]]

    @property
    def angle_std(self) -> Any:
        """The standard error of `angle`, in degrees."""
        return np.degrees(np.sqrt(self._field(r.ANGLE_VARIANCE)))

    @property
    def dof(self) -> Any:
        """The degrees of freedom behind the covariance, for Student's t."""
        return self._field(r.DOF)

    @property
    def reduced_chi2(self) -> Any:
        """Near 1 when the scatter matches `sigma=`; NaN without it."""
        return self._field(r.CHI2)

    @property
    def contrast(self) -> Any:
        """Of a detected line, in the image's units: an edge's step, or a stroke's ink less its paper. Else NaN."""
        return self._field(r.CONTRAST)

    @property
    def width(self) -> Any:
        """Of a detected stroke, at half its contrast. Else NaN."""
        return self._field(r.WIDTH)

    def _fields(self, dimensions: int) -> Array:
        """The record's fields, shaped to broadcast with an argument of this many dimensions."""
        return self._record.T[(..., *[None] * dimensions)]

    def _coordinates(self, points: Any) -> tuple[Array, Array, Array]:
        """Points along and across each line, and the fields to go with them."""
        points = as_floats(points, "points")
        if points.shape[-1:] != (2,):
            raise ValueError(f"points must have shape (2,) or (N, 2), not {points.shape}")
        if points.shape[1:] == (1, 2):
            points = points[:, 0]
        fields = self._fields(points.ndim - 1)
        x, y = points[..., 0] - fields[r.X], points[..., 1] - fields[r.Y]
        return x * fields[r.DX] + y * fields[r.DY], y * fields[r.DX] - x * fields[r.DY], fields

    def distance(self, points: Any) -> Any:
        """Signed perpendicular distances. For `Lines`, one row per line."""
        return self._coordinates(points)[1]

    def project(self, points: Any) -> Array:
        """The nearest places on the infinite line."""
        along, _, fields = self._coordinates(points)
        return np.stack([fields[r.X] + along * fields[r.DX], fields[r.Y] + along * fields[r.DY]], axis=-1)

    def offset_std(self, point: Any) -> Any:
        """The standard error of the line's sideways position where it passes `point` (or points)."""
        along, _, fields = self._coordinates(point)
        return offset_std_at(fields, along)

    def y_at(self, x: Any) -> Estimate:
        """y on the infinite line at one x or many, with the line's own error there. NaN if it is vertical."""
        return self._crossing(as_floats(x, "x"), (r.X, r.DX), (r.Y, r.DY))

    def x_at(self, y: Any) -> Estimate:
        """x on the infinite line at one y or many, with the line's own error there. NaN if it is level."""
        return self._crossing(as_floats(y, "y"), (r.Y, r.DY), (r.X, r.DX))

    def _crossing(self, values: Array, given: tuple[int, int], wanted: tuple[int, int]) -> Estimate:
        """`given` and `wanted` name the fields of the centre and the direction in either coordinate."""
        fields = self._fields(values.ndim)
        pace = np.where(fields[given[1]] == 0, np.nan, fields[given[1]])
        with np.errstate(over="ignore", invalid="ignore"):
            along = (values - fields[given[0]]) / pace
            value, std = fields[wanted[0]] + along * fields[wanted[1]], offset_std_at(fields, along) / np.abs(pace)
        return Estimate(frozen(value)[()], frozen(std)[()], fields[r.DOF])
