"""Second moments of points, and the 2x2 solve that every line in cvfit comes from."""

import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, f64, inline, larger, rows_of, smaller, step
from cvfit.geometry import record as r


class Axis(NamedTuple):
    """An infinite line: a point on it and its unit direction. Also serves as a coordinate frame."""

    x: float
    y: float
    dx: float
    dy: float


UPRIGHT = Axis(0.0, 0.0, 1.0, 0.0)


class Moments(NamedTuple):
    """Total weight, mean, and the sums of products about that mean."""

    weight: float
    x: float
    y: float
    xx: float
    xy: float
    yy: float


class Survey(NamedTuple):
    """Points seen from a frame: x runs along its axis, from `low` to `high`, and y across."""

    moments: Moments
    low: float
    high: float
    used: float


@inline
def axis_of(record: Array) -> Axis:
    return Axis(record[r.X], record[r.Y], record[r.DX], record[r.DY])


@inline
def along(axis: Axis, x: Any, y: Any) -> Any:
    """Numbers in a kernel; from Python, arrays too. So for `across`."""
    return (x - axis.x) * axis.dx + (y - axis.y) * axis.dy


@inline
def across(axis: Axis, x: Any, y: Any) -> Any:
    return (y - axis.y) * axis.dx - (x - axis.x) * axis.dy


@inline
def crossing_of(a: Axis, b: Axis) -> tuple[Any, Any]:
    """Not finite for parallel lines."""
    reach = across(b, a.x, a.y) / (a.dy * b.dx - a.dx * b.dy)
    return a.x - a.dx * reach, a.y - a.dy * reach


@inline
def centred(weight: float, x: float, y: float, xx: float, xy: float, yy: float) -> Moments:
    """Moments from plain sums. These must be taken about a point near the data, or they cancel."""
    mean_x, mean_y = x / weight, y / weight
    return Moments(weight, mean_x, mean_y, xx - x * mean_x, xy - x * mean_y, yy - y * mean_y)


@inline
def combined(a: Moments, b: Moments) -> Moments:
    """The moments of two point sets together."""
    weight, dx, dy = a.weight + b.weight, b.x - a.x, b.y - a.y
    share = b.weight / weight
    lever = a.weight * share
    xx, xy, yy = a.xx + b.xx + lever * dx * dx, a.xy + b.xy + lever * dx * dy, a.yy + b.yy + lever * dy * dy
    return Moments(weight, a.x + share * dx, a.y + share * dy, xx, xy, yy)


@inline
def spread(m: Moments, dx: float, dy: float) -> float:
    """The sum of squares in the direction (dx, dy)."""
    return max(m.xx * dx * dx + 2 * m.xy * dx * dy + m.yy * dy * dy, 0.0)


@inline
def elongation(xx: Any, xy: Any, yy: Any) -> Any:
    """Half the difference between a scatter matrix's eigenvalues. From Python, of arrays of matrices too."""
    return np.sqrt((0.5 * (xx - yy)) ** 2 + xy * xy)


@inline
def least_spread(xx: Any, xy: Any, yy: Any) -> Any:
    """The smaller eigenvalue: the sum of squared distances from the points' own line."""
    return np.maximum(0.5 * (xx + yy) - elongation(xx, xy, yy), 0)


@inline
def shape_of(m: Moments) -> tuple[float, float, float]:
    """The scatter matrix over its trace, whose entries can be squared at any size."""
    scale = 1 / (m.xx + m.yy)
    return m.xx * scale, m.xy * scale, m.yy * scale


@inline
def principal_axis(m: Moments) -> Axis:
    """The total-least-squares line: through the mean, along the direction of greatest spread."""
    xx, xy, yy = shape_of(m)
    half_gap, radius = 0.5 * (xx - yy), elongation(xx, xy, yy)
    if not radius > 0:
        return Axis(m.x, m.y, 1.0, 0.0)
    # Of the eigenvector's two forms, take the one that adds like signs.
    dx, dy = (half_gap + radius, xy) if half_gap >= 0 else (xy, radius - half_gap)
    norm = math.sqrt(dx * dx + dy * dy)
    return Axis(m.x, m.y, dx / norm, dy / norm)


@inline
def from_frame(frame: Axis, local: Axis) -> Axis:
    """An axis given in the coordinates of `frame`, in plain coordinates."""
    x = frame.x + (local.x * frame.dx - local.y * frame.dy)
    y = frame.y + (local.x * frame.dy + local.y * frame.dx)
    return Axis(x, y, local.dx * frame.dx - local.dy * frame.dy, local.dx * frame.dy + local.dy * frame.dx)


@step
def survey(points: Array, weights: Array | None, frame: Axis) -> Survey:
    """One pass over the points. Those of zero weight do not count."""
    used = float(len(points))
    total = used if weights is None else 0.0
    su = sv = suu = suv = svv = 0.0
    low, high = 1e300, -1e300
    for i in range(rows_of(points)):
        x, y, weight, absent = points[i, 0], points[i, 1], 1.0, 0.0
        u, v = along(frame, x, y), across(frame, x, y)
        if weights is not None:
            weight, absent = weights[i], f64(weights[i] <= 0)
            total, used = total + weight, used - absent
        su, sv = su + weight * u, sv + weight * v
        suu, suv, svv = suu + weight * u * u, suv + weight * u * v, svv + weight * v * v
        low, high = smaller(low, u + absent * 1e300), larger(high, u - absent * 1e300)
    return Survey(centred(max(total, 1e-300), su, sv, suu, suv, svv), low, high, used)
