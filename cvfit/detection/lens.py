"""The picture as a perfect lens would have taken it. Only there are its lines straight enough to follow."""

import functools
import itertools
from typing import Any

import cv2
import numpy as np

from cvfit.core.compiled import Array, frozen
from cvfit.features.image import Picture
from cvfit.geometry.camera import Camera
from cvfit.geometry.lenses import Lens, bend, lens_of, unbend, up_to_stretch

_WIDEST = 0.5  # of the image's size, on each side, which bounds the memory
_MOST_STRETCH = 2.5  # of a pixel. In simulated fisheyes, noise that is drawn out over 3.1 times passes for lines.
_TILE = 1024  # pixels on a side. OpenCV remaps no more than 32,767.
_GRID = 128  # points on each side, which show how far the undistorted picture reaches


def undistorted(picture: Picture, camera: Camera) -> Picture:
    """All of it, though that may reach beyond the image's own frame."""
    if not picture.span:
        return picture
    height, width = picture.pixels.shape[:2]
    key = camera.matrix.tobytes(), camera.distortion.tobytes(), camera.model, camera._view.tobytes()
    origin, x, y = _sources(key, picture.origin, (width, height), picture.shape)
    pixels = np.full((*x.shape, picture.pixels.shape[2]), np.nan, np.result_type(picture.pixels, np.float32))
    for top, left in itertools.product(range(0, len(x), _TILE), range(0, x.shape[1], _TILE)):
        tile = np.s_[top : top + _TILE, left : left + _TILE]
        _resample(picture, x[tile], y[tile], pixels[tile])
    return picture._replace(pixels=pixels, valid=~np.isnan(pixels[..., 0]), origin=origin)


def _resample(picture: Picture, x: Array, y: Array, out: Array) -> None:
    left, top = (max(int(place.min()), 0) for place in (x, y))
    part = np.s_[top : max(int(y.max()) + 2, 0), left : max(int(x.max()) + 2, 0)]
    values: Any = picture.pixels[part].astype(out.dtype)
    if picture.valid is not None:
        values[~picture.valid[part]] = np.nan
    if values.size:
        out[:] = cv2.remap(values, x - left, y - top, cv2.INTER_LINEAR, borderValue=(np.nan,) * 4).reshape(out.shape)


@functools.lru_cache(maxsize=1)  # A video or a folder has one camera.
def _sources(
    key: tuple[bytes, bytes, str, bytes], corner: tuple[int, int], size: tuple[int, int], shape: tuple[int, int]
) -> tuple[tuple[int, int], Array, Array]:
    """The undistorted picture's origin, and where each of its pixels comes from. Where it cannot be used, outside."""
    matrix, view = (np.frombuffer(part).reshape(3, 3) for part in (key[0], key[3]))
    lens = up_to_stretch(lens_of(matrix, np.frombuffer(key[1]), key[2] == "fisheye", view), _MOST_STRETCH)
    low, high = _bounds(lens, corner, size, np.array(shape[::-1]))
    across, down = (np.arange(low[axis], high[axis] + 1.0) for axis in (0, 1))
    x, y = np.empty((2, len(down), len(across)), np.float32)
    ideal = np.column_stack([across, across])
    for row, level in enumerate(down):
        ideal[:, 1] = level
        taken = bend(frozen(ideal), lens, np.nan)
        x[row], y[row] = taken[:, 0] - corner[0], taken[:, 1] - corner[1]
    return (int(low[0]), int(low[1])), np.fmin(np.fmax(x, -2), size[0] + 1), np.fmin(np.fmax(y, -2), size[1] + 1)


def _bounds(lens: Lens, corner: tuple[int, int], size: tuple[int, int], whole: Array) -> tuple[Array, Array]:
    """The first and the last pixel of the undistorted picture."""
    sides = (np.linspace(start, start + count - 1, _GRID) for start, count in zip(corner, size, strict=True))
    ideal = unbend(frozen(np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, 2)), lens)
    if np.isnan(ideal).all():
        raise ValueError("in all of the region the lens model folds, or stretches the picture too far to find lines")
    limits = -_WIDEST * whole, (1 + _WIDEST) * whole
    low, high = np.nanmin(ideal, axis=0).clip(*limits), np.nanmax(ideal, axis=0).clip(*limits)
    return np.floor(low).astype(int), np.ceil(high).astype(int)
