"""`Polygon`: an outline's sides and corners."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cvfit.core.compiled import Array
from cvfit.core.notebook import html_table
from cvfit.geometry.estimate import Estimate
from cvfit.geometry.interchange import as_lists
from cvfit.geometry.lines import Lines
from cvfit.shapes.measures import Measures

_MOST_SHOWN = 8  # corners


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
    def _measures(self) -> Measures:
        return Measures([self.sides], [self.corners])

    @property
    def corners_std(self) -> Array:
        """`(N, 2)`: the standard errors of their x and y."""
        return self._measures.corners.std  # type: ignore[no-any-return]

    @property
    def corners_dof(self) -> Array:
        """`(N,)`: the degrees of freedom behind those."""
        return self._measures.corners.dof[:, 0]  # type: ignore[no-any-return]

    @property
    def angles(self) -> Estimate:
        """Inside each corner, in degrees. A concave one has over 180."""
        return self._measures.angles

    @property
    def lengths(self) -> Estimate:
        return self._measures.lengths

    @property
    def area(self) -> Estimate:
        return self._measures.areas[0]

    @property
    def support(self) -> Array:
        """For each side, the share of its length along which the fit found the outline."""
        return self._measures.support

    def to_dict(self) -> dict[str, list[Any]]:
        """The sides' columns, and those that `cvfit outline` adds for each."""
        return self.sides.to_dict() | as_lists(self._measures.columns()) | {"label": [self.label] * len(self.sides)}

    def _title(self) -> str:
        label = "" if self.label is None else f", label {self.label}"
        return f"Polygon({len(self.sides)} sides, area {self.area}{label})"

    def __repr__(self) -> str:
        more = len(self.sides) - _MOST_SHOWN
        shown = [f"  {k}: {self._measures.corners[k]}" for k in range(len(self.sides))[:_MOST_SHOWN]]
        return "\n".join([self._title(), *shown, *[f"  and {more} more"] * (more > 0)])

    def _repr_html_(self) -> str:
        def row(k: int) -> dict[str, Any]:
            place = {"corner": k, "x ± 95%": self._measures.corners[k, 0], "y ± 95%": self._measures.corners[k, 1]}
            return place | {"angle ± 95%": self.angles[k], "length to the next ± 95%": self.lengths[k]}

        return html_table(self._title(), len(self.sides), row)
