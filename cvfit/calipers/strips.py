"""The pixels beside a line, as a rectangle. Nothing else of the image is read, and nothing is interpolated.

Two shears by whole pixels turn the rectangle upright, so it holds each pixel once. A scan runs across the line
and a row along it, both to within a pixel; `u` and `v` say exactly where each pixel is.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.calipers.light import Exposure, as_encoding, one_channel
from cvfit.calipers.through_lens import taken_cells
from cvfit.core.compiled import Array, f32, f64, i64, inline, kernel, larger, smaller, step, u64
from cvfit.features.image import as_image, as_mask, checked_mask, masked_pixels, without_alpha
from cvfit.geometry.camera import Camera, as_camera
from cvfit.geometry.moments import Axis

_LANES = 8  # Rows come in multiples of this, so that loops across the strip are whole vector instructions.
_STAIRS, _SMOOTHEST = 12**-0.5, 0.003  # the roughness of a mask's edge, in rows; and of the method itself, in px


class Grid(NamedTuple):
    """What kernels read of a strip. The arrays are `(scans, rows)`, and the middle row is on the line."""

    values: Array  # from 0 to 1, or NaN
    u: Array  # along the line, from its middle
    v: Array  # across it
    pitch: float  # from row to row. Scans are its inverse apart.
    grain: float  # the roughness that the pixels alone give an edge


class Strip(NamedTuple):
    grid: Grid
    frame: Axis
    length: float
    exposure: Exposure
    hue: Any  # how a colour image's channels change with its values
    unknown: Array | None  # which pixels are masked, or outside the image


@inline
def rows_between(grid: Grid, low: float, high: float) -> tuple[int, int]:
    """The range of rows that holds every pixel with v between these."""
    rows = grid.values.shape[1]
    first, last = rows // 2 + low / grid.pitch + 0.5, rows // 2 + high / grid.pitch + 1.5
    return u64(smaller(larger(first, 0.0), rows)), u64(smaller(larger(last, 0.0), rows))


@step
def add_up(scans: Array, sums: Array, counts: Array) -> None:
    """Add the known values of some scans to each row's sum and count."""
    for i in range(len(scans)):
        for row in range(len(sums)):
            known = not math.isnan(scans[i, row])
            sums[row] += scans[i, row] if known else f32(0)
            counts[row] += f32(known)


class Source:
    """An image, with all that says how to read it."""

    def __init__(self, image: Any, mask: Any, gamma: Any, white_level: Any, camera: Any) -> None:
        self.pixels, self.encoding = as_image(image), as_encoding(gamma, white_level)
        self.height, self.width = self.pixels.shape[:2]
        self.mask = None if mask is None else checked_mask(mask, self.pixels.shape)
        self.masked = masked_pixels(image)
        self.camera: Camera | None = as_camera(camera, self.pixels.shape)

    def strip(self, frame: Axis, length: float, reach: float, hue: Any = None) -> Strip:
        """The pixels within `reach` of the line that runs for `length` about the origin of `frame`."""
        pitch = max(abs(frame.dx), abs(frame.dy))
        shape = max(round(length * pitch), 1), _LANES * math.ceil(2 * reach / pitch / _LANES)
        cells, u, v, outside = _cells(tuple(frame), shape, self.width, self.height)
        if self.camera is not None:
            cells, u, v = taken_cells(self.camera, frame, u, v, (self.width, self.height))
        unknown: Any = cells < 0 if outside or self.camera is not None else None
        if self.mask is not None:
            chosen = _take(np.atleast_3d(self.mask), cells)
            unknown = (cells < 0) | ~as_mask(chosen[..., 0] if self.mask.ndim == 2 else chosen, shape)
        if self.masked is not None:
            unknown = (False if unknown is None else unknown) | _take(self.masked, cells).any(axis=2)
        samples = without_alpha(_take(self.pixels, cells))
        values, exposure, hue = one_channel(samples, unknown, self.encoding, hue)
        grid = Grid(values, u, v, pitch, pitch * _STAIRS if exposure.two_valued else _SMOOTHEST)
        return Strip(grid, frame, length, exposure, hue, unknown)


def _take(pixels: Array, cells: Array) -> Array:
    if pixels.flags.c_contiguous:
        return pixels.reshape(-1, pixels.shape[2]).take(cells, 0, None, "wrap")
    return pixels[np.divmod(cells, pixels.shape[1])]


@kernel
def _cells(axis: tuple[float, ...], shape: tuple[int, int], width: int, height: int) -> tuple[Array, Array, Array, int]:
    """Each pixel's flat index, or -1 outside the image, its u and v, and how many are outside.

    The line runs mainly along the image's coordinate a, and b is the other one.
    """
    (x, y, dx, dy), (scans, rows) = axis, shape
    level = abs(dx) >= abs(dy)
    a0, b0, da, db, turn = (x, y, dx, dy, 1.0) if level else (y, x, dy, dx, -1.0)
    a_size, b_size, a_stride, b_stride = (width, height, 1, width) if level else (height, width, width, 1)
    forward, slope, aside, shear = math.copysign(1.0, da), db / da, np.empty(rows), np.empty(rows)
    for k in range(rows):
        aside[k] = turn * forward * (k - rows // 2)
        shear[k] = np.rint(-aside[k] * da * db)
    cells, u, v, outside = np.empty(shape, np.int64), np.empty(shape, np.float32), np.empty(shape, np.float32), 0
    first = np.rint(a0 - forward * (scans - 1) / 2)
    for i in range(scans):
        start = first + forward * i
        for k in range(rows):
            a = start + shear[k]
            b = np.rint(b0 + slope * (a - a0)) + aside[k]
            u[i, k], v[i, k] = (a - a0) * da + (b - b0) * db, turn * ((b - b0) * da - (a - a0) * db)
            inside = (a >= 0) & (a < f64(a_size)) & (b >= 0) & (b < f64(b_size))
            cells[i, k] = i64(a * f64(a_stride) + b * f64(b_stride) if inside else -1.0)
            outside += not inside
    return cells, u, v, outside
