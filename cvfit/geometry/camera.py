"""A lens model, applied to points rather than to pixels."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvfit.core.compiled import Array, frozen
from cvfit.geometry.points import as_floats


@dataclass(frozen=True, eq=False)
class Camera:
    """OpenCV's pinhole model: a 3x3 `matrix` and 4, 5, 8, 12 or 14 `distortion` coefficients.

    Undistorted coordinates are pixels of the image that `cv2.undistort` would make.
    `size` is the (width, height) that was calibrated, where known; other images are refused.
    """

    matrix: Array
    distortion: Array
    size: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        matrix = as_floats(self.matrix, "camera matrix").copy()
        distortion = as_floats(self.distortion, "camera distortion").flatten()
        if matrix.shape != (3, 3) or not np.isfinite(matrix).all() or min(matrix[0, 0], matrix[1, 1]) <= 0:
            raise ValueError("camera matrix must be 3x3 and finite, with positive focal lengths")
        if len(distortion) not in (4, 5, 8, 12, 14) or not np.isfinite(distortion).all():
            raise ValueError("camera distortion must be 4, 5, 8, 12 or 14 finite coefficients")
        object.__setattr__(self, "matrix", frozen(matrix))
        object.__setattr__(self, "distortion", frozen(distortion))

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Camera":
        """The camera in a YAML, XML or JSON file written by OpenCV's `FileStorage`."""
        import cv2

        try:
            with open(path, encoding="utf-8-sig") as file:  # noqa: PTH123
                storage = cv2.FileStorage(file.read(1 << 26), cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
            nodes = {key.lower().replace("_", ""): storage.getNode(key) for key in storage.root().keys()}  # noqa: SIM118
            matrix, distortion = (
                next((nodes[name].mat() for name in names if name in nodes), None)
                for names in (
                    ("cameramatrix", "k", "mtx"),
                    ("distortioncoefficients", "distcoeffs", "distcoeff", "d", "dist"),
                )
            )
        except OSError as error:
            raise ValueError(f"camera file {path}: {error.strerror}") from None
        except (cv2.error, SystemError, UnicodeError):
            raise ValueError(f"camera file {path} is not a calibration file written by OpenCV") from None
        if matrix is None or distortion is None:
            raise ValueError(f"camera file {path} needs camera_matrix and distortion_coefficients")
        if "fisheyemodel" in nodes and nodes["fisheyemodel"].real():
            raise ValueError(f"camera file {path} holds a fisheye model, which cvfit does not support")
        size = [
            int(nodes[name].real()) for name in ("imagewidth", "imageheight") if name in nodes and nodes[name].isInt()
        ]
        return cls(matrix, distortion, (size[0], size[1]) if len(size) == 2 else None)

    def undistort(self, points: Any) -> Array:
        """Where image points (any shape ending in 2) would lie behind a perfect lens."""
        import cv2

        points = as_floats(points, "points")
        if not points.size:
            return points
        # The default of five iterations leaves tenths of a pixel in the corners of a wide lens.
        criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-6)
        solve: Any = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # OpenCV 4, 5
        flat = np.ascontiguousarray(points).reshape(-1, 1, 2)
        ideal = solve(flat, self.matrix, self.distortion, R=None, P=self.matrix, criteria=criteria)
        return np.reshape(ideal, points.shape)

    def distort(self, points: Any) -> Array:
        """Where undistorted points lie in the image as it was taken."""
        import cv2

        points = as_floats(points, "points")
        if not points.size:
            return points
        rays = np.ones((points.size // 2, 3))
        rays[:, :2] = (points.reshape(-1, 2) - self.matrix[:2, 2]) / self.matrix.diagonal()[:2]
        seen = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), self.matrix, self.distortion)[0]
        return np.reshape(seen, points.shape)


def as_camera(camera: Any, shape: tuple[int, ...]) -> Camera | None:
    """The `camera=` argument (a `Camera`, a pair or a file name) for an image of this shape."""
    if isinstance(camera, str | os.PathLike):
        camera = Camera.read(camera)
    elif isinstance(camera, tuple | list) and len(camera) == 2:
        camera = Camera(*camera)
    elif camera is not None and not isinstance(camera, Camera):
        raise ValueError("camera must be a Camera, a (matrix, distortion) pair or a calibration file")
    if camera is not None and camera.size not in (None, (shape[1], shape[0])):
        width, height = camera.size
        raise ValueError(f"camera was calibrated at {width} x {height}, but image is {shape[1]} x {shape[0]}")
    return camera  # type: ignore[no-any-return]
