"""A lens model, applied to points rather than to pixels."""

import functools
import math
import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cvfit.core.compiled import Array, frozen
from cvfit.core.errors import choice
from cvfit.geometry.lenses import Lens, bend, lens_of, unbend
from cvfit.geometry.plane import Plane
from cvfit.geometry.points import as_floats

_TERMS = {"pinhole": (4, 5, 8, 12, 14), "fisheye": (4,)}
# Of the picture's size. A lens is centred far better, and a picture at 1.5 times the calibrated size is off by 1/6.
_MOST_OFF_CENTRE = 0.15


@dataclass(frozen=True, eq=False)
class Camera:
    """OpenCV's lens models: a 3x3 `matrix`, and `distortion` coefficients.

    The `model` is `"pinhole"`, with 4, 5, 8, 12 or 14 of them, or `"fisheye"`, with 4. Undistorted coordinates are
    the pixels of a perfect lens with the same matrix, as in the image that `cv2.undistort` would make.
    `size` is the (width, height) that was calibrated, where known; other images are refused.

    With the `plane` that `cvfit calibrate` finds, they are the pixels of a camera that faces that plane squarely.
    Lengths times `plane.pixel_size` are then in `plane.unit`.
    """

    matrix: Array
    distortion: Array
    size: tuple[int, int] | None = None
    model: str = "pinhole"
    plane: Plane | None = None

    def __post_init__(self) -> None:
        choice("camera model", self.model, [*_TERMS])
        distortion, counts = as_floats(self.distortion, "camera distortion").flatten(), _TERMS[self.model]
        object.__setattr__(self, "matrix", frozen(_checked_matrix(self.matrix)))
        object.__setattr__(self, "distortion", frozen(distortion))
        if len(distortion) not in counts or not np.isfinite(distortion).all():
            listed = " or ".join(map(str, counts))
            raise ValueError(f"a {self.model} camera's distortion must be {listed} finite coefficients")
        if self.size is not None:
            object.__setattr__(self, "size", _checked_size(self.size, self.matrix[:2, 2]))
        if not isinstance(self.plane, Plane | None):
            raise ValueError(f"camera plane must be the plane of another Camera, not {type(self.plane).__name__}")

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Camera":
        """The camera in a file of OpenCV's, ROS's or Kalibr's, in plain JSON or YAML, or in an `.npz`."""
        from cvfit.geometry.calibration_files import camera_arguments

        try:
            return cls(*camera_arguments(path))
        except OSError as error:
            raise ValueError(f"camera file {path}: {error.strerror}") from None
        except ValueError as error:
            raise ValueError(f"camera file {path}: {error}") from None

    @property
    def _view(self) -> Array:
        return np.eye(3) if self.plane is None else self.plane.view

    @functools.cached_property
    def _lens(self) -> Lens:
        return lens_of(self.matrix, self.distortion, self.model == "fisheye", self._view)

    def undistort(self, points: Any, *, strict: bool = True) -> Array:
        """Where image points (any shape ending in 2) would lie behind a perfect lens.

        Far from its centre a fitted model may fold back on itself, and no ray belongs to a point there.
        That raises `ValueError`, or gives NaN if not `strict`.
        """
        flat, shape = _flat(points)
        return self._checked(flat, unbend(flat, self._lens), strict).reshape(shape)

    def distort(self, points: Any, *, strict: bool = True) -> Array:
        """Where undistorted points lie in the image as it was taken. For `strict`, see `undistort`."""
        flat, shape = _flat(points)
        return self._checked(flat, bend(flat, self._lens, math.nan), strict).reshape(shape)

    def _checked(self, given: Array, moved: Array, strict: bool) -> Array:
        if strict and np.isnan(moved).any() and len(lost := given[np.isnan(moved[:, 0]) & np.isfinite(given).all(1)]):
            raise ValueError(
                f"the lens model folds or ends at the point ({lost[0, 0]:g}, {lost[0, 1]:g}), or nearer its centre: "
                "calibrate with views that reach there, or with fewer terms"
                + ("" if self.plane is None else ". Or the point lies beyond the horizon of the measuring plane")
            )
        return moved


def in_image(places: Array, camera: Camera | None) -> Array:
    """To draw undistorted places. One past the lens model's fold stays at the fold."""
    if camera is None:
        return places
    flat, shape = _flat(places)
    return bend(flat, camera._lens, 1.0).reshape(shape)


def for_stretched(camera: Camera, stretch: tuple[float, float], shape: tuple[int, ...]) -> Camera:
    """For a picture of this shape that was stretched. Calibrated on the stored pixels, fx / fy is their shape."""
    (across, down), ratio = stretch, camera.matrix[0, 0] / camera.matrix[1, 1]
    if camera.size is None:
        was_stored = abs(math.log(ratio * across / down)) < abs(math.log(ratio))
    else:
        was_stored = camera.size != (shape[1], shape[0])
    if not was_stored:
        return camera
    scaling = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])
    size = camera.size and (round(across * camera.size[0]), round(down * camera.size[1]))
    plane = camera.plane and replace(camera.plane, view=camera.plane.view @ np.linalg.inv(scaling))
    return Camera(scaling @ camera.matrix, camera.distortion, size, camera.model, plane)


def _flat(points: Any) -> tuple[Array, tuple[int, ...]]:
    array = as_floats(points, "points")
    if array.size and array.shape[-1:] != (2,):
        raise ValueError(f"points must have a shape that ends in 2, not {array.shape}")
    return frozen(np.ascontiguousarray(array).reshape(-1, 2)), array.shape


def _checked_matrix(given: Any) -> Array:
    matrix = as_floats(given, "camera matrix").copy()
    if matrix.shape != (3, 3) or not np.isfinite(matrix).all() or min(matrix[0, 0], matrix[1, 1]) <= 0:
        raise ValueError("camera matrix must be 3x3 and finite, with positive focal lengths")
    if matrix[2, :2].any() and not matrix[:2, 2].any():
        raise ValueError(
            "camera matrix is transposed, as MATLAB writes it: the principal point belongs in the last column"
        )
    if matrix[1, 0] or matrix[2].tolist() != [0, 0, 1]:
        raise ValueError("camera matrix must have the form [[fx, skew, cx], [0, fy, cy], [0, 0, 1]]")
    return matrix


def _checked_size(given: Any, centre: Array) -> tuple[int, int]:
    size = as_floats(given, "camera size").ravel()
    if len(size) != 2 or not np.isfinite(size).all() or size.min() < 1 or (size % 1).any():
        raise ValueError(f"camera size must be a width and a height in pixels, not {given!r}")
    if not ((centre > 1) & (centre < size)).all():  # Up to 1, the matrix is in shares of the picture.
        raise ValueError(f"{_principal(centre)} cannot belong to the calibrated size of {size[0]:g} x {size[1]:g}")
    return int(size[0]), int(size[1])


def _principal(centre: Array) -> str:
    return f"the camera's principal point ({centre[0]:g}, {centre[1]:g})"


def as_camera(camera: Any, shape: tuple[int, ...]) -> Camera | None:
    """The `camera=` argument (a `Camera`, a pair or a file name) for an image of this shape."""
    if camera is None:
        return None
    if isinstance(camera, str | os.PathLike):
        camera = Camera.read(camera)
    elif isinstance(camera, tuple | list) and len(camera) == 2:
        camera = Camera(*camera)
    elif not isinstance(camera, Camera):
        raise ValueError("camera must be a Camera, a (matrix, distortion) pair or a calibration file")
    size, centre = (shape[1], shape[0]), camera.matrix[:2, 2]
    if camera.size not in (None, size):
        raise ValueError(
            f"camera was calibrated at {camera.size[0]} x {camera.size[1]}, but image is {size[0]} x {size[1]}"
        )
    if camera.size is None and (np.abs(2 * centre - size) > 2 * _MOST_OFF_CENTRE * np.array(size)).any():
        raise ValueError(
            f"{_principal(centre)} is far from the middle of this {size[0]} x {size[1]} image, so it seems "
            "calibrated at another size. If it is right, as for a crop, state the size: "
            "size=, or image_width and image_height in its file"
        )
    return camera  # type: ignore[no-any-return]
