"""One fitted line."""

import math
from typing import Any, NamedTuple

from cvfit.core.compiled import Array, frozen
from cvfit.core.notebook import html_table
from cvfit.core.words import METHODS
from cvfit.geometry import record as r
from cvfit.geometry.camera import Camera
from cvfit.geometry.estimate import Estimate
from cvfit.geometry.interchange import as_lists, columns_of
from cvfit.geometry.pairs import Pairs


class Evidence(NamedTuple):
    """The image points behind a result, in the result's (undistorted) coordinates."""

    points: Array
    inliers: Array
    camera: Camera | None = None


class Line(Pairs):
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

    def to_dict(self) -> dict[str, Any]:
        """Its row of `Lines.to_dict`."""
        return {name: value for name, (value,) in as_lists(self._columns()).items()}

    def _columns(self) -> dict[str, Any]:
        return columns_of(self)

    def _cells(self) -> dict[str, Any]:
        """Its row of a table for people."""
        cells = dict(zip(("x1", "y1", "x2", "y2"), self.endpoints.ravel(), strict=True))
        cells |= {"angle ± 95%": Estimate(self.angle, self.angle_std, self.dof), "length": self.length}
        return cells | {"rms": self.rms, "count": self.count, "contrast": self.contrast, "width": self.width}

    def _repr_html_(self) -> str:
        return html_table(type(self).__name__, 1, lambda _: self._cells())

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
