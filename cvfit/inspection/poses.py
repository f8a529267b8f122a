"""`Pose`: where a part lies, as the way from its reference picture to another."""

import cmath
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvfit.core.compiled import Array, frozen
from cvfit.geometry.camera import Camera
from cvfit.geometry.points import as_floats


@dataclass(frozen=True, eq=False, repr=False)
class Pose:
    """The part is turned about `origin`, the middle of its edges in the reference, which then lies at `center`.

    Attributes:
        angle: its turn from the reference, in degrees above -180 and up to 180, clockwise on the screen.
        angle_std: its standard error; 0 for a round part, whose turn is taken to be 0.
        match: the share of the reference's edges that were found.
        camera: with one, `origin`, `center` and `angle` are in undistorted coordinates.
    """

    origin: Array
    center: Array
    angle: float
    angle_std: float
    match: float
    camera: Camera | None = None

    def apply(self, points: Any) -> Array:
        """Where points of the reference (any shape ending in 2) lie in the image. Both are as they were taken."""
        points = as_floats(points, "points")
        if points.shape[-1:] != (2,):
            raise ValueError(f"points must have a shape that ends in 2, not {points.shape}")
        turn = cmath.rect(1, math.radians(self.angle))
        ideal = points if self.camera is None else self.camera.undistort(points)
        moved = (ideal - self.origin) @ np.array([(turn.real, turn.imag), (-turn.imag, turn.real)]) + self.center
        return frozen(moved if self.camera is None else self.camera.distort(moved, strict=False))

    def __repr__(self) -> str:
        return f"Pose(at ({self.center[0]:.2f}, {self.center[1]:.2f}), angle {self.angle:.3f}°, match {self.match:.0%})"
