"""The measuring plane: where on a flat table each undistorted pixel lies."""

from dataclasses import dataclass

import numpy as np

from cvfit.core.compiled import Array, frozen
from cvfit.core.errors import positive
from cvfit.geometry.points import as_floats

_FLATTEST = 1e-6  # A homography that shrinks or enlarges areas by more is no view of a plane.


@dataclass(frozen=True, eq=False)
class Plane:
    """`view` is the homography from undistorted pixels to those of a camera that faces the plane squarely.

    Each of those is `pixel_size` wide, in `unit`. The view's last row is positive on this side of the horizon.
    """

    view: Array
    pixel_size: float
    unit: str

    def __post_init__(self) -> None:
        view = as_floats(self.view, "a plane's view").copy()
        if view.shape != (3, 3) or not np.isfinite(view).all() or not _FLATTEST < np.linalg.det(view) < 1 / _FLATTEST:
            raise ValueError("a plane's view must be a 3x3 homography that neither flattens nor mirrors the picture")
        if not (isinstance(self.unit, str) and self.unit.strip()):
            raise ValueError(f"a plane's unit must be a name such as mm, not {self.unit!r}")
        object.__setattr__(self, "view", frozen(view))
        object.__setattr__(self, "pixel_size", positive("a plane's pixel size", self.pixel_size))

    @classmethod
    def facing(cls, to_plane: Array, middle: Array, unit: str) -> "Plane":
        """From any homography onto the plane. The view moves, turns and enlarges nothing at the pixel `middle`."""
        to_plane = to_plane / (to_plane[2] @ (*middle, 1))
        place = mapped(to_plane, middle)
        left, sizes, right = np.linalg.svd(to_plane[:2, :2] - np.outer(place, to_plane[2, :2]))
        size, upright = float(np.sqrt(sizes.prod())), np.eye(3)
        upright[:2, :2] = (left @ right).T / size
        upright[:2, 2] = middle - upright[:2, :2] @ place
        return cls(upright @ to_plane, size, unit)


def mapped(homography: Array, points: Array) -> Array:
    """Points of any shape that ends in 2."""
    moved = points @ homography[:, :2].T + homography[:, 2]
    return np.asarray(moved[..., :2] / moved[..., 2:])
