"""A strip of the undistorted image, as the nearest pixels that were taken, and where those truly lie."""

import math

import numpy as np

from cvfit.core.compiled import Array, frozen, inline, kernel, step
from cvfit.geometry.camera import Camera
from cvfit.geometry.lenses import bend
from cvfit.geometry.moments import Axis

_COARSEST = 4.0  # px between an undistorted pixel and the nearest that was taken. By a fold they are far apart.
_SHEAR = 2  # rows by which a neighbour in the last scan may be out of step


def taken_cells(camera: Camera, frame: Axis, u: Array, v: Array, size: tuple[int, int]) -> tuple[Array, Array, Array]:
    """For a strip's places: each pixel's flat index, or -1 if there is none, and its own u and v."""
    taken = bend(frozen(_in_image(tuple(frame), u, v)), camera._lens, math.nan)
    return _nearest_pixels(taken.reshape(*u.shape, 2), u, v, *size)


@kernel
def _in_image(axis: tuple[float, ...], u: Array, v: Array) -> Array:
    (x, y, dx, dy), places, along, across = axis, np.empty((u.size, 2)), u.reshape(-1), v.reshape(-1)
    for k in range(len(places)):
        places[k, 0], places[k, 1] = x + along[k] * dx - across[k] * dy, y + along[k] * dy + across[k] * dx
    return places


@kernel
def _nearest_pixels(taken: Array, u: Array, v: Array, width: int, height: int) -> tuple[Array, Array, Array]:
    """Within a pixel the lens is linear, so the neighbours say how u and v change on the way to its middle."""
    (scans, rows), cells, own_u, own_v = u.shape, np.empty(u.shape, np.int64), u.copy(), v.copy()
    for i in range(scans):
        for k in range(rows):
            x1, y1, u1, v1 = _change(taken, u, v, (max(i - 1, 0), k), (min(i + 1, scans - 1), k))
            x2, y2, u2, v2 = _change(taken, u, v, (i, max(k - 1, 0)), (i, min(k + 1, rows - 1)))
            x, y = np.rint(taken[i, k, 0]), np.rint(taken[i, k, 1])
            dx, dy, area = x - taken[i, k, 0], y - taken[i, k, 1], x1 * y2 - y1 * x2
            first, second = (dx * y2 - dy * x2) / area, (dy * x1 - dx * y1) / area
            du, dv, cells[i, k] = first * u1 + second * u2, first * v1 + second * v2, -1
            if 0 <= x < width and 0 <= y < height and du * du + dv * dv < _COARSEST**2:
                cells[i, k], own_u[i, k], own_v[i, k] = int(y) * width + int(x), u[i, k] + du, v[i, k] + dv
    _drop_repeats(cells)
    return cells, own_u, own_v


@step
def _drop_repeats(cells: Array) -> None:
    """Where pixels are drawn out, neighbours share one. Counted twice, its noise would seem to average out."""
    for i in range(len(cells) - 1, -1, -1):
        for k in range(cells.shape[1] - 1, -1, -1):
            is_repeat = k > 0 and cells[i, k] == cells[i, k - 1]
            for other in range(max(k - _SHEAR, 0), min(k + _SHEAR + 1, cells.shape[1]) if i else 0):
                is_repeat |= cells[i, k] == cells[i - 1, other]
            cells[i, k] = -1 if is_repeat else cells[i, k]


@inline
def _change(taken: Array, u: Array, v: Array, a: tuple[int, int], b: tuple[int, int]) -> tuple[float, ...]:
    dx, dy = taken[b[0], b[1], 0] - taken[a[0], a[1], 0], taken[b[0], b[1], 1] - taken[a[0], a[1], 1]
    return dx, dy, u[b] - u[a], v[b] - v[a]
