"""The job of `cvfit outline`: a row for each side of each region."""

from dataclasses import dataclass

import numpy as np

from cvfit.batch.findings import Block, Finding
from cvfit.cli.jobs import Scope
from cvfit.geometry.estimate import rounded
from cvfit.io.images.read import Frame
from cvfit.shapes.masks import as_source, ground_of
from cvfit.shapes.measures import Measures
from cvfit.shapes.polygon import Polygon
from cvfit.shapes.polygons import as_wanted, polygons_of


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
        remark = (
            f"{others} of its regions gave no polygon{f' of {self.sides} sides' if self.sides else ''}"
            if others
            else ""
        )
        problem = "" if polygons else remark or f"it has no region of {self.min_area:g} pixels or more"
        return Finding([self._block(polygons)] if polygons else [], problem, remark, polygons)

    def _block(self, polygons: list[Polygon]) -> Block:
        found = Measures([polygon.sides for polygon in polygons], [polygon.corners for polygon in polygons])
        own = {
            name: np.array(list(map(rounded, values.tolist())))
            for name, values in found.columns(self.scope.pixel_size).items()
        }
        own |= dict.fromkeys(("x1_dof", "y1_dof"), found.corners.dof[:, 0]) | {"corner_dof": found.angles.dof}
        own |= {"length_dof": found.lengths.dof, "area_dof": found.areas.dof[found.polygon]}
        labels = None if polygons[0].label is None else np.array([polygon.label for polygon in polygons])[found.polygon]
        return self.scope.block(found.sides, 0, region=found.polygon, label=labels, side=found.side, **own)
