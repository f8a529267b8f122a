"""Looking past the ends of each piece for the pieces that it might join."""

import math

import numpy as np

from cvfit.core.compiled import Array, inline, kernel, u64
from cvfit.detection import pieces as p
from cvfit.detection.blocks import BLOCK, cells_at, in_cells, walk_of
from cvfit.geometry.moments import Axis, along, principal_axis

_PARTNERS = 3  # for each end; farther ones are reached through these
_PARALLEL = math.sin(math.radians(20))


@inline
def end_ray(pieces: Array, k: int, axis: Axis, column: int) -> Axis:
    """From one end of piece k, onward along its axis."""
    end = along(axis, pieces[k, column], pieces[k, column + 1])
    out = math.copysign(1.0, end)
    return Axis(axis.x + end * axis.dx, axis.y + end * axis.dy, out * axis.dx, out * axis.dy)


@inline
def _look_ahead(
    cells: Array, shape: tuple[int, int], guide: Array, me: int, ray: Axis, reach: float, pairs: Array, count: int
) -> int:
    """Add to `pairs` the first few parallel, shorter pieces that the ray meets. Returns their new count."""
    wide = abs(ray.dx) >= abs(ray.dy)
    u, v, pace, drift = (ray.x, ray.y, ray.dx, ray.dy) if wide else (ray.y, ray.x, ray.dy, ray.dx)
    walk, latest, most = walk_of(u, v, drift / pace, wide, shape), -1, count + _PARTNERS
    major, heading = int(in_cells(u)), 1 if pace > 0 else -1
    for steps in range(int(min(reach * abs(pace) / BLOCK + 1.5, walk.majors)) + 1):
        for cell in cells_at(walk, major + heading * steps):
            other = -cells[cell] - 1
            k = u64(max(other, 0))
            parallel = abs(guide[k, 0] * ray.dy - guide[k, 1] * ray.dx) <= _PARALLEL
            pairs[u64(count), 0], pairs[u64(count), 1] = me, other
            mine = (guide[k, 2] < guide[me, 2]) | ((steps == 0) & (other != me))  # At step 0, they overlap.
            met = (other >= 0) & (other != latest) & parallel & mine & (count < most)
            count, latest = count + met, latest + met * (other - latest)
    return count


@kernel
def find_neighbours(pieces: Array, owners: Array, reaches: Array, extensions: Array, stub: int) -> Array:
    """Pairs of pieces of which one points at the other, from no farther than its end's `reaches`.

    Also moves each end onward by its `extensions`. Pieces of up to `stub` points only wait to be found.
    """
    guide, pairs = np.empty((len(pieces), 3)), np.empty((2 * _PARTNERS * len(pieces) + 1, 2), np.int32)
    cells, count = owners.reshape(-1), 0
    for k in range(len(pieces)):
        _, _, guide[k, 0], guide[k, 1] = principal_axis(p.moments_of(pieces, k))
        guide[k, 2] = pieces[k, p.COUNT] + k / len(pieces)  # The longer of two knows better where to look.
    for k in range(len(pieces)):
        axis = Axis(pieces[k, 1], pieces[k, 2], guide[k, 0], guide[k, 1])
        for end in range(2):
            ray = end_ray(pieces, k, axis, p.X1 + 2 * end)
            if pieces[k, p.COUNT] > stub:
                count = _look_ahead(cells, owners.shape, guide, k, ray, reaches[k, end], pairs, count)
            pieces[k, p.X1 + 2 * end] = ray.x + extensions[k, end] * ray.dx
            pieces[k, p.Y1 + 2 * end] = ray.y + extensions[k, end] * ray.dy
    return pairs[:count]
