"""What follows from polygons' sides, with its errors. For many polygons at once, a row for each side."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cvfit.core.compiled import Array, frozen
from cvfit.geometry import record as r
from cvfit.geometry.estimate import Estimate, from_errors
from cvfit.geometry.lines import Lines
from cvfit.geometry.pairs import crossing
from cvfit.geometry.uncertainty import offset_std_at

_CROSSED = 1e-9  # of their coordinates: ends this near are one point


class Measures:
    def __init__(self, sides: Sequence[Lines], corners: Sequence[Array]) -> None:
        self._each, self.sides, self._places = sides, Lines.of(sides), np.concatenate(corners)
        counts = np.array([len(own) for own in sides])
        self.polygon = np.repeat(np.arange(len(sides)), counts)
        self._first, self._fields = (np.cumsum(counts) - counts)[self.polygon], self.sides._record.T
        self.side = np.arange(len(self.polygon)) - self._first
        self._before, self._after = (self._first + (self.side + way) % counts[self.polygon] for way in (-1, 1))
        self._at_start, self._at_end = (offset_std_at(self._fields, self._fields[end]) for end in (r.START, r.END))

    @cached_property
    def corners(self) -> Estimate:
        sides, before = self.sides, self._before
        crossings = crossing(self._fields[:, before], self._fields)
        reach = np.abs(sides.length) + np.abs(sides.length[before])  # A corner lies somewhere on its two sides.
        # Two sides that do not cross are joined midway, and their corner is known no better than their ends.
        apart = np.hypot(*(sides.endpoints[:, 0] - sides.endpoints[before, 1]).T)
        joined = from_errors(None, (self._at_start, sides.dof), (self._at_end[before], sides.dof[before]))
        cross = (apart <= _CROSSED * (np.abs(self._places).sum(axis=1) + reach)) & ~np.isnan(crossings.std[:, 0])
        std = np.where(cross, np.minimum(crossings.std.T, reach), np.hypot(apart, joined.std)).T
        return Estimate(self._places, frozen(std), np.where(cross, crossings.dof[:, 0], joined.dof)[:, None])

    @cached_property
    def angles(self) -> Estimate:
        sides, headings = self.sides, self.sides.direction @ (1, 1j)
        errors = (sides.angle_std, sides.dof), (sides.angle_std[self._before], sides.dof[self._before])
        return from_errors(180 - np.angle(headings / headings[self._before], deg=True), *errors)

    @cached_property
    def lengths(self) -> Estimate:
        """Each end moves with the side that meets it there, and with its own unless they are square."""
        inner, dof, before, after = np.radians(self.angles.value), self.sides.dof, self._before, self._after
        with np.errstate(divide="ignore", invalid="ignore"):
            own = np.abs(self._at_start / np.tan(inner)) + np.abs(self._at_end / np.tan(inner[after]))
            first, last = self._at_end[before] / np.sin(inner), (self._at_start / np.sin(inner))[after]
        return from_errors(self.sides.length, (first, dof[before]), (last, dof[after]), (own, dof))

    @cached_property
    def areas(self) -> Estimate:
        """One for each polygon. A side that moves sweeps an area of its length times the shift of its middle."""
        (x, y), fields = (self._places - self._places[self._first]).T, self._fields
        errors = np.abs(self.sides.length) * offset_std_at(fields, (fields[r.START] + fields[r.END]) / 2)
        stds = np.hypot.reduceat(errors, np.flatnonzero(self.side == 0))
        with np.errstate(divide="ignore", invalid="ignore"):  # Welch's, as in `from_errors`
            dof = 1 / np.bincount(self.polygon, np.nan_to_num((errors / stds[self.polygon]) ** 4 / self.sides.dof))
        return Estimate(np.bincount(self.polygon, x * y[self._after] - y * x[self._after]) / 2, stds, dof)

    @cached_property
    def support(self) -> Array:
        evidence: list[Any] = [own._evidence for own in self._each]
        points, used = (np.concatenate([own[k] for own in evidence]) for k in range(2))
        sizes = np.concatenate([np.diff(own._bounds) for own in self._each])
        ends, labels = np.cumsum(sizes), np.repeat(np.arange(len(sizes)), sizes)
        following = np.arange(1, len(points) + 1)
        following[ends - 1] = (ends - sizes)[self._after]
        ahead = ((points[following] - points) * self.sides.direction[labels]).sum(axis=1)
        return frozen(np.clip(np.bincount(labels, ahead * used, len(sizes)) / self.sides.length, 0, 1))

    def columns(self, pixel_size: float = 1.0) -> dict[str, Any]:
        """Beyond those of the sides as lines."""
        (x_std, y_std), areas = self.corners.std.T, self.areas[self.polygon] * pixel_size**2
        columns = {"x1_std": x_std, "y1_std": y_std, "corner": self.angles.value, "corner_std": self.angles.std}
        columns |= {"length_std": self.lengths.std * pixel_size, "support": self.support}
        return columns | {"area": areas.value, "area_std": areas.std}
