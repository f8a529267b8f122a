"""`ransac_line`: the dominant line among outliers."""

import math
from typing import Any

import numpy as np

from cvfit.core.compiled import Array, frozen, kernel
from cvfit.core.errors import NoLineError, choice, positive
from cvfit.core.order import as_seed
from cvfit.fitting.fit import fit_line, fit_record, refuse, smoothed_errors
from cvfit.geometry import record as r
from cvfit.geometry import solve
from cvfit.geometry.angles import AngleLimit, angle_limit, clamped, excess
from cvfit.geometry.line import Line
from cvfit.geometry.moments import Axis, across, axis_of
from cvfit.geometry.points import Features, finite_points
from cvfit.geometry.refit import CUTOFF, Loss, refit, residual
from cvfit.geometry.uncertainty import widen
from cvfit.ransac.dominant import MISS, dominant_line
from cvfit.ransac.edge_search import search_edges


def ransac_line(
    points: Any, threshold: float | None = None, *, method: str = "tls", angle: Any = None, rng: Any = None
) -> tuple[Line, Array]:
    """The dominant line among outliers, and a mask of the points that belong to it.

    Args:
        points: `(N, 2)` positions, or `Features`. With normals, a point supports only a line
            along its own edge, and the line ends where its support does.
        threshold: the largest residual of an inlier (vertical for OLS on plain points).
            By default it is found from the data.
        method: `"tls"` or `"ols"`.
        angle: `(low, high)` in degrees; the line lies within it.
        rng: a seed or a numpy `Generator`. The default is fixed, so results repeat.

    Raises:
        NoLineError: no line has more support than chance would give.

    >>> line, inliers = ransac_line([(0, 0), (1, 1), (2, 9), (3, 3), (4, 4)])
    >>> print(line.angle, inliers)
    45.0 [ True  True False  True  True]
    """
    array, how = finite_points(points), choice("method", method, r.METHODS)
    cutoff = 0.0 if threshold is None else positive("threshold", threshold)
    limit, seed = angle_limit(angle), as_seed(rng)
    found = None
    if len(array) < 2:
        raise NoLineError(f"a line needs two points, and there {'is one' if len(array) else 'are none'}")
    if has_normals(points):
        found = edge_line(points, cutoff, how, limit, seed, MISS)
    elif len(array) > 2:
        found = _point_line(array, cutoff, how, limit, seed)
    elif excess(limit, axis_of((line := fit_line(array, method=method))._record)) <= 0:
        found = line, np.ones(2, bool)
    if found is None:
        where = "" if angle is None else f" between {angle[0]:g} and {angle[1]:g} degrees"
        hint = " (OLS cannot represent a vertical line; TLS can)" if how == r.OLS else ""
        raise NoLineError(f"no line{where} has more support among the {len(array)} points than chance gives{hint}")
    return found


def has_normals(points: Any) -> bool:
    return isinstance(points, Features) and points.normals is not None


def edge_line(
    edges: Features, threshold: float, method: int, limit: AngleLimit, seed: int, miss: float
) -> tuple[Line, Array] | None:
    """The best edge among features with normals, or None."""
    points, normals = finite_points(edges.points), finite_points(edges.normals, "normals")
    if len(points) < 5 or not np.ptp(points[:, 0]) + np.ptp(points[:, 1]) > 0:
        return None
    strength = frozen(np.ascontiguousarray(edges.strength))
    rows, gain, band = search_edges(points, normals, strength, threshold, limit, seed, miss)
    # One normal in four agrees by chance, and after a blur whole stretches of them agree together.
    # Among crests everywhere, the stretches that chance can chain together are longer still.
    crowded = len(points) > 0.1 * (np.ptp(points[:, 0]) + 20) * (np.ptp(points[:, 1]) + 20)
    if len(rows) < 4 or gain / max((4.5 if crowded else 2.5) * edges.smoothing, 1) * math.log(4) <= math.log(
        100 * len(points)
    ):
        return None
    support, weights = frozen(points[rows]), np.ones(len(rows))
    record = limited_fit(support, weights, method, limit)
    if edges.smoothing:
        smoothed_errors(record, support, weights, edges.smoothing)
    axis = axis_of(record)
    if abs(np.sign(normals[rows] @ (-axis.dy, axis.dx)).mean()) > 0.8 and not edges.strokes:
        solve.face(record, *normals[rows].mean(axis=0))
    inliers = np.zeros(len(points), bool)
    inliers[rows] = np.abs(across(axis, *support.T)) <= (band if method == r.TLS else math.inf)
    return Line(record), inliers


def limited_fit(points: Array, weights: Array, method: int, limit: AngleLimit) -> Array:
    """The record of the fit, turned onto the limit if noise has put it just outside."""
    record = np.empty(r.SIZE)
    status = fit_record(record, points, frozen(weights), method, solve.SVD)
    if status != solve.FITTED:
        refuse(status, points)
    if excess(limit, axis_of(record)) > 0:
        _describe(record, points, weights, clamped(limit, axis_of(record)), method)
    return record


def _point_line(points: Array, threshold: float, method: int, limit: AngleLimit, seed: int) -> Any:
    found = dominant_line(points, threshold, method, limit, seed)
    if found is None:
        return None
    record = limited_fit(points, _settle(points, found.axis, method, found.threshold), method, limit)
    return Line(record), _claim(record, points, method, found.threshold)


@kernel
def _settle(points: Array, axis: Axis, method: int, threshold: float) -> Array:
    weights = np.zeros(len(points))
    refit(points, None, weights, axis, method, Loss(CUTOFF, threshold, math.inf), 30)
    return weights


@kernel
def _claim(record: Array, points: Array, method: int, threshold: float) -> Array:
    """The line's own inliers. Points near the threshold come and go with it, which widens its errors."""
    axis, inliers, count, marginal = axis_of(record), np.empty(len(points), np.bool_), 0, 0
    for i in range(len(points)):
        z = abs(residual(points, None, i, axis, method)) / threshold
        inliers[i] = z <= 1
        count, marginal = count + (z <= 1), marginal + (abs(z - 1) < 0.25)
    record[r.COUNT] = count
    widen(record, 1 / max(1 - 2 * marginal / max(count, 1), 0.25) ** 2)
    return inliers


@kernel
def _describe(record: Array, points: Array, weights: Array, axis: Axis, method: int) -> None:
    solve.describe(record, points, weights, axis, method)
