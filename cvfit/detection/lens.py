"""The picture as a perfect lens would have taken it. Only there are its lines straight enough to follow."""

import functools
from typing import Any

import cv2
import numpy as np

from cvfit.core.compiled import Array
from cvfit.features.image import Picture
from cvfit.geometry.camera import Camera

_WIDEST = 0.5  # of the image's size, on each side: a fisheye's corners would stretch without end
_OUTLINE = 64  # points on each side


def undistorted(picture: Picture, camera: Camera) -> Picture:
    """All of it, though that may reach beyond the image's own frame."""
    if not picture.span:
        return picture
    (height, width), lens = picture.pixels.shape[:2], (camera.matrix.tobytes(), camera.distortion.tobytes())
    origin, x, y = _sources(lens, picture.origin, (width, height), picture.shape)
    values: Any = picture.pixels.astype(np.float32 if picture.pixels.itemsize <= 2 else np.float64)
    if picture.valid is not None:
        values[~picture.valid] = np.nan
    pixels = cv2.remap(values, x, y, cv2.INTER_LINEAR, borderValue=(np.nan,) * 4).reshape(*x.shape, -1)
    return picture._replace(pixels=pixels, valid=~np.isnan(pixels[..., 0]), origin=origin)


@functools.lru_cache(maxsize=1)  # A video or a folder has one camera.
def _sources(
    lens: tuple[bytes, bytes], corner: tuple[int, int], size: tuple[int, int], shape: tuple[int, int]
) -> tuple[tuple[int, int], Array, Array]:
    """The undistorted picture's origin, and where each of its pixels comes from."""
    camera, whole = Camera(np.frombuffer(lens[0]).reshape(3, 3), np.frombuffer(lens[1])), np.array(shape[::-1])
    corners = corner + np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * np.subtract(size, 1)
    outline = np.nan_to_num(camera.undistort(np.linspace(corners, np.roll(corners, 1, axis=0), _OUTLINE))).reshape(
        -1, 2
    )
    low = np.floor(outline.min(axis=0).clip(-_WIDEST * whole, (1 + _WIDEST) * whole)).astype(int)
    high = np.ceil(outline.max(axis=0).clip(-_WIDEST * whole, (1 + _WIDEST) * whole)).astype(int)
    seen, ideal = camera.matrix.copy(), camera.matrix.copy()
    seen[:2, 2] -= corner
    ideal[:2, 2] -= low
    x, y = cv2.initUndistortRectifyMap(
        seen, camera.distortion, np.eye(3), ideal, (high + 1 - low).tolist(), cv2.CV_32FC1
    )
    return (int(low[0]), int(low[1])), x, y
