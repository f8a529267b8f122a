"""A chessboard's inner corners: found by OpenCV, and placed by calipers on the sides of its squares."""

import contextlib
import math
from typing import Any, NamedTuple

import cv2
import numpy as np

from cvfit.calipers.edge import measure_edge
from cvfit.core.compiled import Array
from cvfit.features.halving import shrunk
from cvfit.features.image import as_picture, brightness, normalised
from cvfit.geometry.camera import Camera
from cvfit.io.images.optics import gamma_for
from cvfit.io.images.read import Frame

Board = tuple[int, int]  # inner corners along and across
_QUICKEST, _LARGEST = 1_500_000, 8_000_000  # pixels in which the board is sought first, and at most
_SPAN = (0.18, 0.82)  # of a side: the part that is clear of its corners' blur
_SEARCH = 0.15  # of a side's length: how far it may lie from OpenCV's corners
_GLINTS = 0.5  # percent of the pixels at either end, which do not set the contrast
# Each finds boards that the other misses. Without its fast check, the first takes seconds to give up.
_FINDERS: tuple[tuple[Any, int], ...] = (
    (cv2.findChessboardCorners, cv2.CALIB_CB_ADAPTIVE_THRESH | cv2.CALIB_CB_NORMALIZE_IMAGE | cv2.CALIB_CB_FAST_CHECK),
    (cv2.findChessboardCornersSB, cv2.CALIB_CB_EXHAUSTIVE | cv2.CALIB_CB_NORMALIZE_IMAGE),
)


class View(NamedTuple):
    """Each is `(rows, columns, 2)`, with one more side than corners along its own way. A lost side is NaN."""

    rough: Array  # corners
    along: Array  # the middles of the sides that run along a row
    across: Array

    def corners(self, camera: Camera) -> Array:
        """Where the lines through opposite sides cross, once the camera has made them straight.

        Opposite sides are bright on opposite hands, so what exposure or gamma does to one, the other undoes.
        """
        along, across = (camera.undistort(sides, strict=False) @ (1, 1j) for sides in (self.along, self.across))
        start, heading, other = along[:, :-1], np.diff(along, axis=1), np.diff(across, axis=0).conj()
        crossing = start + heading * (((across[:-1] - start) * other).imag / (heading * other).imag)
        corners = camera.distort(np.dstack([crossing.real, crossing.imag]), strict=False)
        return np.where(np.isnan(corners), self.rough, corners).reshape(-1, 2)

    @property
    def side(self) -> float:
        """Of a typical square, in px."""
        return float(np.median(np.linalg.norm(np.diff(self.rough, axis=1), axis=2)))


def view_of(frame: Frame, board: Board) -> View:
    grey = _grey(frame.pixels)
    if (corners := _find(grey, board)) is None:
        raise ValueError(f"no whole board of {board[0]} x {board[1]} inner corners shows")
    return View(corners, _sides(frame, corners), _sides(frame, corners.swapaxes(0, 1)).swapaxes(0, 1))


def shows_board(frame: Frame, board: Board) -> bool:
    return min(board) >= 3 and _find(_grey(frame.pixels), board) is not None


def _grey(pixels: Array) -> Array:
    picture = as_picture(pixels)
    values = np.nan_to_num(brightness(normalised(picture, picture.pixels))) if picture.span else np.zeros(picture.shape)
    low, high = np.percentile(values[::3, ::3], (_GLINTS, 100 - _GLINTS))
    return np.asarray(((values - low) * (255 / (high - low or 1))).clip(0, 255), np.uint8)


def _find(grey: Array, board: Board) -> Array | None:
    """In a small copy first, as OpenCV is slow in a large picture, and misses soft corners there."""
    shrink = 2 ** max(math.ceil(math.log(grey.size / _QUICKEST, 4)), 0)
    while shrink and grey.size <= _LARGEST * shrink**2:
        small = shrunk(grey, None, shrink)[0]
        for finder, flags in _FINDERS:
            with contextlib.suppress(cv2.error):  # The picture is tiny.
                found, corners = finder(small, board, flags=flags)
                if found:
                    return np.asarray(corners, float).reshape(board[1], board[0], 2) * shrink + (shrink - 1) / 2
        shrink //= 2
    return None


def _sides(frame: Frame, corners: Array) -> Array:
    """Along each row of corners, with the side of the outer square at either end."""
    ends: Any = np.pad(corners, ((0, 0), (1, 1), (0, 0)), "reflect", reflect_type="odd")
    middles, gamma = np.full((len(ends), ends.shape[1] - 1, 2), np.nan), gamma_for(frame, None)
    for row, column in np.ndindex(middles.shape[:2]):
        start, step = ends[row, column], ends[row, column + 1] - ends[row, column]
        guide, search = start + np.outer(_SPAN, step), _SEARCH * math.hypot(*step)
        with contextlib.suppress(ValueError):  # It is too short, clipped, or out of the picture.
            middles[row, column] = measure_edge(frame.pixels, *guide, search=search, gamma=gamma).center
    return middles
