"""The job of `cvfit outline`: a row for each side of each region."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cvfit.batch.findings import Block, Finding
from cvfit.cli.jobs import Scope
from cvfit.geometry.estimate import rounded
from cvfit.io.images.read import Frame
from cvfit.shapes.polygon import Polygon
from cvfit.shapes.polygons import as_wanted, polygons_of
from cvfit.shapes.regions import as_source, ground_of


@dataclass(frozen=True)
class OutlineJob:
    scope: Scope
    sides: int | None
    tolerance: float | None
    level: float | None
    min_area: float
    dark: bool
    largest: bool

    @property
    def extra_columns(self) -> tuple[str, ...]:
        of_corners = "x1_std", "y1_std", "corner", "corner_std", "length_std", "support"
        return *self.scope.with_unit(), "region", "label", "side", *of_corners, "area", "area_std"

    def __call__(self, frame: Frame) -> Finding:
        source = as_source(frame.pixels, self.level, self.scope.mask_for(frame.pixels), self.dark)
        if source.inside.dtype == bool and ground_of(source.inside):
            hint = "leave out --dark" if self.dark else "for dark shapes, give --dark"
            return Finding([], f"one region lies all round its rim, so that is the ground: {hint}")
        polygons, others = polygons_of(source, as_wanted(self.sides, self.tolerance), self.min_area, self.largest)
        firsts = np.cumsum([0, *(len(polygon.sides) for polygon in polygons)]).tolist()
        blocks = [self._block(polygon, k, firsts[k]) for k, polygon in enumerate(polygons)]
        remark = f"{others} of its regions had fewer than {self.sides or 3} sides" if others else ""
        problem = "" if polygons else remark or f"it has no region of {self.min_area:g} pixels or more"
        return Finding(blocks, problem, remark, polygons)

    def _block(self, polygon: Polygon, region: int, first: int) -> Block:
        size, dof = self.scope.pixel_size, polygon.corners_dof
        freedoms = {"x1_dof": dof, "y1_dof": dof, "corner_dof": polygon.angles.dof, "length_dof": polygon.lengths.dof}
        own: dict[str, Any] = {
            name: np.array(values, np.float32) for name, values in (polygon._columns(size) | freedoms).items()
        }
        area = polygon.area * size**2
        own |= {"area": rounded(area.value), "area_std": rounded(area.std), "area_dof": area.dof}
        return self.scope.block(
            polygon.sides, first, region=region, label=polygon.label, side=np.arange(len(dof)), **own
        )
