"""Following a stroke's ink where it has no centre points: through crossings, and to its very end."""

import math

import numpy as np

from cvfit.core.compiled import Array, f64, inline, kernel
from cvfit.detection import pieces as p
from cvfit.detection.neighbours import end_ray
from cvfit.geometry.moments import Axis, principal_axis

_PROBES = 8


@inline
def _shade(grey: Array, x: float, y: float) -> float:
    return f64(grey[min(max(int(y + 0.5), 0), len(grey) - 1), min(max(int(x + 0.5), 0), grey.shape[1] - 1)])


@inline
def _contrast(grey: Array, points: Array, axis: Axis, aside: float) -> tuple[float, float]:
    """The mean shade along a stroke, and `aside` pixels beside it."""
    ink = paper = 0.0
    for k in range(_PROBES):
        i = (2 * k + 1) * len(points) // (2 * _PROBES)
        x, y, dx, dy = points[i, 0], points[i, 1], -aside * axis.dy, aside * axis.dx
        ink, paper = ink + _shade(grey, x, y), paper + _shade(grey, x + dx, y + dy) + _shade(grey, x - dx, y - dy)
    return ink / _PROBES, paper / (2 * _PROBES)


@inline
def _ink_run(grey: Array, ray: Axis, ink: float, paper: float, limit: float) -> float:
    """How far along the ray the shade stays nearer to the ink's than to the paper's."""
    level, sign, distance = (ink + paper) / 2, math.copysign(1.0, ink - paper), 1.0
    while distance < limit:
        x, y, dx, dy = ray.x + distance * ray.dx, ray.y + distance * ray.dy, -0.4 * ray.dy, 0.4 * ray.dx
        one, other = sign * (_shade(grey, x + dx, y + dy) - level), sign * (_shade(grey, x - dx, y - dy) - level)
        if max(one, other) <= 0 or not (0 <= x < grey.shape[1] - 0.5 and 0 <= y < len(grey) - 0.5):
            break
        distance += 1
    return distance - 0.5


@kernel
def follow_ink(
    pieces: Array, points: Array, starts: Array, grey: Array, max_gap: float, max_width: float
) -> tuple[Array, Array]:
    """For both ends of each piece: how far to look for the next, and how far the stroke itself goes on."""
    reaches, extensions = np.empty((len(pieces), 2)), np.empty((len(pieces), 2))
    for k in range(len(pieces)):
        axis, width = principal_axis(p.moments_of(pieces, k)), pieces[k, p.WIDTH] / pieces[k, p.COUNT]
        ink, paper = _contrast(grey, points[starts[k] : starts[k + 1]], axis, width / 2 + 1.5)
        for end in range(2):
            run = _ink_run(grey, end_ray(pieces, k, axis, p.X1 + 2 * end), ink, paper, 5 * max_width)
            # The next piece's points begin some way into it, too.
            reaches[k, end], extensions[k, end] = run + max_gap + 0.5 * width + 1.5, min(run, 1.5 * width + 4)
    return reaches, extensions
