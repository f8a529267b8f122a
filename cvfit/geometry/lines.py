"""Many lines in one table."""

from collections.abc import Iterable, Iterator
from typing import Any, overload

import numpy as np

from cvfit.core.compiled import Array, frozen
from cvfit.core.notebook import html_table
from cvfit.core.words import METHODS
from cvfit.geometry import record as r
from cvfit.geometry.camera import Camera
from cvfit.geometry.interchange import as_ends, as_lists, columns_of, records_from_columns, records_from_ends
from cvfit.geometry.line import Evidence, Line
from cvfit.geometry.pairs import Pairs


class Lines(Pairs):
    """The quantities of `Line` as arrays. Index by integer for a `Line`, by slice or mask for `Lines`."""

    __slots__ = ("_bounds", "_evidence")

    def __init__(self, records: Array, evidence: Evidence | None = None, bounds: Any = None) -> None:
        self._record = frozen(records)
        self._evidence = evidence
        self._bounds = bounds  # Line k's evidence is rows bounds[k] to bounds[k + 1].

    @classmethod
    def of(cls, lines: Iterable["Line | Lines"]) -> "Lines":
        """Separate lines, or sets of them, as one table, without their evidence."""
        return cls(np.concatenate([np.empty(0), *(line._record.ravel() for line in lines)]).reshape(-1, r.SIZE))

    @staticmethod
    def from_endpoints(ends: Any) -> "Lines":
        """Another detector's segments, with rows and ends in the same order. Their errors are unknown, and NaN.

        `ends` are (x, y), of shape `(N, 4)`, `(N, 1, 4)` or `(N, 2, 2)`, or None for no segments.
        A segment of no length keeps its row, which is not `valid`.
        """
        return Lines(records_from_ends(as_ends(ends, "ends"), "ends"))

    @staticmethod
    def from_dict(table: Any) -> "Lines":
        """Undoes `to_dict`, and takes a data frame too. Only `x1`, `y1`, `x2` and `y2` must be there."""
        return Lines(records_from_columns(table))

    def to_dict(self) -> dict[str, list[Any]]:
        """A list for each column, for a data frame or JSON: all but the evidence. What is not finite is None."""
        return as_lists(self._columns())

    def _columns(self) -> dict[str, Any]:
        return columns_of(self)

    @property
    def valid(self) -> Array:
        """False where a group held no line; that row's numbers are NaN."""
        return ~np.isnan(self._record[:, r.DX])

    @property
    def method(self) -> Array:
        return np.array(METHODS)[self._record[:, r.METHOD].astype(int)]

    @property
    def points(self) -> Array | None:
        """The image points behind detected lines, line after line; None for fits to your own."""
        return None if self._evidence is None else frozen(self._evidence.points)

    @property
    def labels(self) -> Array | None:
        """The line that each of `points` belongs to."""
        return None if self._evidence is None else np.repeat(np.arange(len(self)), np.diff(self._bounds))

    @property
    def inliers(self) -> Array | None:
        """Which of `points` the fits used. The rest, at corners for example, only add length."""
        return None if self._evidence is None else frozen(self._evidence.inliers)

    @property
    def camera(self) -> Camera | None:
        """The lens that was taken out. Coordinates are then those of the undistorted image."""
        return None if self._evidence is None else self._evidence.camera

    def __len__(self) -> int:
        return len(self._record)

    def __iter__(self) -> Iterator[Line]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, which: int | np.integer[Any]) -> Line: ...
    @overload
    def __getitem__(self, which: slice | Array | list[int] | list[bool]) -> "Lines": ...
    def __getitem__(self, which: Any) -> "Line | Lines":
        if isinstance(which, int | np.integer):
            index = range(len(self))[which]
            if self._evidence is None:
                return Line(self._record[index])
            return Line(self._record[index], self._rows(slice(*self._bounds[index : index + 2])))
        chosen = np.arange(len(self))[which]
        if self._evidence is None:
            return Lines(self._record[chosen])
        sizes = np.diff(self._bounds)[chosen]
        bounds = np.concatenate([[0], np.cumsum(sizes)])
        rows = np.arange(bounds[-1]) + np.repeat(self._bounds[chosen] - bounds[:-1], sizes)
        return Lines(self._record[chosen], self._rows(rows), bounds)

    def _rows(self, rows: Any) -> Evidence:
        assert self._evidence is not None
        points, inliers, camera = self._evidence
        return Evidence(points[rows], inliers[rows], camera)

    def __repr__(self) -> str:
        shown = [f"  {index}: {self[index]}" for index in range(min(len(self), 5))]
        more = [f"  and {len(self) - 5} more"] if len(self) > 5 else []
        return "\n".join([f"Lines({len(self)})", *shown, *more])

    def _repr_html_(self) -> str:
        return html_table(f"{type(self).__name__}({len(self)})", len(self), lambda k: {"line": k} | self[k]._cells())

    def __reduce__(self) -> tuple[Any, ...]:
        return Lines, (self._record, self._evidence, self._bounds)
