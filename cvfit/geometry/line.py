"""One fitted line, and what can be measured between two."""

import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, frozen
from cvfit.core.words import METHODS
from cvfit.geometry import record as r
from cvfit.geometry.camera import Camera
from cvfit.geometry.estimate import Estimate, pooled_dof
from cvfit.geometry.quantities import Quantities


class Evidence(NamedTuple):
    """The image points behind a result, in the result's (undistorted) coordinates."""

    points: Array
    inliers: Array
    camera: Camera | None = None


class Line(Quantities):
    """A line segment with its uncertainty. The fitting functions make these."""

    __slots__ = ("_evidence",)

    def __init__(self, record: Array, evidence: Evidence | None = None) -> None:
        self._record = record
        self._evidence = evidence

    @property
    def method(self) -> str:
        """`"tls"` or `"ols"`."""
        return METHODS[int(self._record[r.METHOD])]

    @property
    def count(self) -> int:
        """How many points the fit used."""
        return int(self._record[r.COUNT])

    @property
    def valid(self) -> bool:
        """False only for the row of a degenerate group in `Lines`."""
        return not math.isnan(self._record[r.DX])

    @property
    def points(self) -> Array | None:
        """The image points behind a detected or measured line; None for a fit to your own."""
        return None if self._evidence is None else frozen(self._evidence.points)

    @property
    def inliers(self) -> Array | None:
        """Which of `points` the fit used."""
        return None if self._evidence is None else frozen(self._evidence.inliers)

    @property
    def camera(self) -> Camera | None:
        """The lens that was taken out. Coordinates are then those of the undistorted image."""
        return None if self._evidence is None else self._evidence.camera

    def intersect(self, other: "Line") -> Estimate:
        """The point where two independently fitted lines cross."""
        sine = float(other.normal @ self.direction)
        if not abs(sine) > 1e-15:
            raise ValueError("other is parallel to this line, so they do not intersect")
        point = self.center - self.direction * other.distance(self.center) / sine
        # Moving one line sideways slides the crossing along the other.
        mine, theirs = self.offset_std(point) ** 2, other.offset_std(point) ** 2
        std = np.sqrt(mine * other.direction**2 + theirs * self.direction**2) / abs(sine)
        return Estimate(frozen(point), frozen(std), pooled_dof((mine, self.dof), (theirs, other.dof)))

    def angle_to(self, other: "Line") -> Estimate:
        """The angle between two independently fitted lines, from 0 to 90 degrees."""
        sine, cosine = other.normal @ self.direction, other.direction @ self.direction
        degrees = math.degrees(math.atan2(abs(sine), abs(cosine)))
        return self._with_errors(degrees, self.angle_std, other.angle_std, other)

    def gap_to(self, other: "Line") -> Estimate:
        """The distance across two roughly parallel lines, taken midway between their middles."""
        between = (self.endpoints + other.endpoints).mean(axis=0) / 2
        side = math.copysign(1, self.direction @ other.direction)
        gap = abs(self.distance(between) - side * other.distance(between))
        return self._with_errors(float(gap), self.offset_std(between), other.offset_std(between), other)

    def _with_errors(self, value: float, mine: float, theirs: float, other: "Line") -> Estimate:
        dof = pooled_dof((mine**2, self.dof), (theirs**2, other.dof))
        return Estimate(value, math.hypot(mine, theirs), dof)

    def _summary(self) -> list[str]:
        (x1, y1), (x2, y2) = self.endpoints
        return [
            f"({x1:.6g}, {y1:.6g}) to ({x2:.6g}, {y2:.6g})",
            f"angle {Estimate(self.angle, self.angle_std, self.dof)}° (95%)",
            f"rms {self.rms:.3g}",
            f"{self.count} points",
            self.method,
        ]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self._summary()) if self.valid else 'invalid'})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Line, (self._record, self._evidence)
