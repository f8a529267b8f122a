"""`Polygon`: an outline's sides and corners."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cvfit.core.compiled import Array, frozen
from cvfit.core.notebook import html_table
from cvfit.geometry import record as r
from cvfit.geometry.estimate import Estimate, from_errors
from cvfit.geometry.interchange import as_lists
from cvfit.geometry.lines import Lines
from cvfit.geometry.pairs import crossing
from cvfit.geometry.uncertainty import offset_std_at

_CROSSED = 1e-9  # of the coordinates: ends this near are one point


@dataclass(frozen=True, eq=False, repr=False)
class Polygon:
    """What `fit_polygon` finds. `draw` takes it.

    Attributes:
        sides: side k runs from corner k to the next, and its normal faces inwards. They hold the outline's `points`.
        corners: `(N, 2)`, clockwise on the screen, from the one nearest the top left.
        label: the region's value in a label image, or None.
    """

    sides: Lines
    corners: Array
    label: int | None = None

    @cached_property
    def _corners(self) -> Estimate:
        fields = self.sides._record.T
        crossings = crossing(np.roll(fields, 1, axis=1), fields)
        # Two sides that do not cross are joined midway, and their corner is known no better than their ends.
        starts, ends = self.sides.endpoints[:, 0], np.roll(self.sides.endpoints[:, 1], 1, axis=0)
        apart = np.hypot(*(starts - ends).T)[:, None]
        sideways = offset_std_at(fields, fields[r.START]), np.roll(offset_std_at(fields, fields[r.END]), 1)
        joined = from_errors(None, (sideways[0], self.sides.dof), (sideways[1], np.roll(self.sides.dof, 1)))
        cross = (apart <= _CROSSED * np.abs(self.corners).max()) & ~np.isnan(crossings.std[:, :1])
        reach = np.abs([self.sides.length, np.roll(self.sides.length, 1)]).sum(axis=0)  # It lies on one of the two.
        std = np.where(cross, np.minimum(crossings.std, reach[:, None]), np.hypot(apart, joined.std[:, None]))
        return Estimate(self.corners, frozen(std), np.where(cross, crossings.dof, joined.dof[:, None]))

    @property
    def corners_std(self) -> Array:
        """`(N, 2)`: the standard errors of their x and y."""
        return self._corners.std  # type: ignore[no-any-return]

    @property
    def corners_dof(self) -> Array:
        """`(N,)`: the degrees of freedom behind those."""
        return self._corners.dof[:, 0]  # type: ignore[no-any-return]

    @cached_property
    def angles(self) -> Estimate:
        """Inside each corner, in degrees. A concave one has over 180."""
        sides, headings = self.sides, self.sides.direction @ (1, 1j)
        errors = [(np.roll(sides.angle_std, shift), np.roll(sides.dof, shift)) for shift in (0, 1)]
        return from_errors(180 - np.angle(headings / np.roll(headings, 1), deg=True), *errors)

    @cached_property
    def lengths(self) -> Estimate:
        """Of the sides. Each end moves with the side that meets it there, and with its own unless they are square."""
        fields, inner = self.sides._record.T, np.radians(self.angles.value)
        at_start, at_end = (offset_std_at(fields, fields[end]) for end in (r.START, r.END))
        with np.errstate(divide="ignore", invalid="ignore"):
            errors = [
                (np.roll(at_end, 1) / np.sin(inner), np.roll(self.sides.dof, 1)),
                (np.roll(at_start / np.sin(inner), -1), np.roll(self.sides.dof, -1)),
                (np.abs(at_start / np.tan(inner)) + np.abs(at_end / np.tan(np.roll(inner, -1))), self.sides.dof),
            ]
        return from_errors(self.sides.length, *errors)

    @property
    def support(self) -> Array:
        """For each side, the share of its length that the outline lies along, where the fit used it."""
        points, labels, used = self.sides.points, self.sides.labels, self.sides.inliers
        assert points is not None and labels is not None and used is not None
        ahead = ((np.roll(points, -1, axis=0) - points) * self.sides.direction[labels]).sum(axis=1)
        return np.clip(np.bincount(labels, ahead * used, len(self.sides)) / self.sides.length, 0, 1)

    @property
    def area(self) -> Estimate:
        sides, (x, y) = self.sides, (self.corners - self.corners[0]).T
        middles = ((sides.endpoints.mean(axis=1) - sides.center) * sides.direction).sum(axis=1)
        errors = sides.length * offset_std_at(sides._record.T, middles)
        return from_errors((x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2, *zip(errors, sides.dof, strict=True))

    def to_dict(self) -> dict[str, list[Any]]:
        """The sides' columns, and those that `cvfit outline` adds for each."""
        area, count = self.area, len(self.sides)
        whole = {"area": np.full(count, area.value), "area_std": np.full(count, area.std)}
        return self.sides.to_dict() | as_lists(self._columns() | whole) | {"label": [self.label] * count}

    def _columns(self, pixel_size: float = 1.0) -> dict[str, Any]:
        columns = {"x1_std": self.corners_std[:, 0], "y1_std": self.corners_std[:, 1]}
        columns |= {"corner": self.angles.value, "corner_std": self.angles.std}
        return columns | {"length_std": self.lengths.std * pixel_size, "support": self.support}

    def _title(self) -> str:
        return (
            f"Polygon({len(self.sides)} sides, area {self.area}{'' if self.label is None else f', label {self.label}'})"
        )

    def __repr__(self) -> str:
        shown = [f"  {k}: {self._corners[k]}" for k in range(min(len(self.corners), 8))]
        return "\n".join([self._title(), *shown, *[f"  and {len(self.corners) - 8} more"] * (len(self.corners) > 8)])

    def _repr_html_(self) -> str:
        corners, angles, lengths = self._corners, self.angles, self.lengths

        def row(k: int) -> dict[str, Any]:
            place = {"corner": k, "x ± 95%": corners[k, 0], "y ± 95%": corners[k, 1]}
            return place | {"angle ± 95%": angles[k], "length to the next ± 95%": lengths[k]}

        return html_table(self._title(), len(self.sides), row)
