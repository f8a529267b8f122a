"""`ransac_line`: the dominant line among outliers."""

import math
from typing import Any

import numpy as np

from cvfit.core.compiled import Array, kernel, rows_of
from cvfit.core.errors import NoLineError
from cvfit.core.words import METHODS
from cvfit.fitting.fit import fit_line
from cvfit.fitting.search import Candidate, Effort, Pairs, search
from cvfit.geometry import record as r
from cvfit.geometry import solve
from cvfit.geometry.angles import ANY_ANGLE, excess
from cvfit.geometry.line import Line
from cvfit.geometry.moments import Axis, axis_of
from cvfit.geometry.points import Features, finite_rows, has_normals, in_place
from cvfit.geometry.refit import CUTOFF, Loss, refit, residual
from cvfit.geometry.uncertainty import widen
from cvfit.ransac.edges import edge_runs
from cvfit.ransac.final import fitted, keep_within_limit
from cvfit.ransac.peel import peel
from cvfit.ransac.rules import Rules, rules_of
from cvfit.ransac.sample import SAMPLE, distinct_points
from cvfit.ransac.scorers import Consensus
from cvfit.ransac.segments import Segment, outline
from cvfit.ransac.verdict import Judge

_MISS = 1e-3  # the chance of stopping before the best line is drawn
_FAINTEST_CONSENSUS = 0.04  # of the points: for a fainter line, pairs are slower than the search without a threshold
_MOST_REFITS = 30
_MARGINAL = 0.25  # of the threshold: points this near it show how many come and go with the line
_LEAST_HOLD = 0.25  # With a threshold far inside the noise, the widening would have no bound.


def ransac_line(
    points: Any, threshold: float | None = None, *, method: str = "tls", angle: Any = None, rng: Any = None
) -> tuple[Line, Array]:
    """The dominant line among outliers, and a mask of the points that belong to it.

    Args:
        points: `(N, 2)` positions, or `Features`. With normals, a point supports only a line
            along its own edge, and the line ends where its support does. A repeated point counts
            once in choosing the line. Rows that are NaN or infinite are outliers.
        threshold: the largest residual of an inlier (vertical for OLS on plain points).
            By default it is found from the data.
        method: `"tls"` or `"ols"`.
        angle: `(low, high)` in degrees; the line lies within it.
        rng: a seed or a numpy `Generator`. The default is fixed, so results repeat.

    Raises:
        NoLineError: no line has more support than chance would give.

    >>> line, inliers = ransac_line([(0, 0), (1, 1), (2, 9), (3, 3), (4, 4)])
    >>> print(round(line.angle, 6), inliers)
    45.0 [ True  True False  True  True]
    """
    rules = rules_of(threshold, method, angle, rng, _MISS, True)
    usable, array, finite = finite_rows(points)
    if len(array) < 2:
        raise NoLineError(f"a line needs two finite points, and there {'is one' if len(array) else 'are none'}")
    found = _edge_line(usable, rules) if has_normals(usable) else _point_line(array, rules)
    if found is None:
        where = "" if angle is None else f" between {angle[0]:g} and {angle[1]:g} degrees"
        hint = " (OLS cannot represent a vertical line; TLS can)" if rules.method == r.OLS else ""
        raise NoLineError(f"no line{where} has more support among the {len(array)} points than chance gives{hint}")
    return found[0], in_place(found[1], finite, False)


def _edge_line(edges: Features, rules: Rules) -> tuple[Line, Array] | None:
    for rows in edge_runs(edges, rules):
        line, inliers = Line(fitted(edges[rows], np.zeros(len(rows), int), rules)[0]), np.zeros(len(edges), bool)
        inliers[rows] = True
        return (line, inliers) if line.valid else None
    return None


def _point_line(points: Array, rules: Rules) -> tuple[Line, Array] | None:
    sample = distinct_points(points, SAMPLE, rules.seed)
    if len(sample) < 3:
        line = fit_line(points, method=METHODS[rules.method])
        return (line, np.ones(len(points), bool)) if excess(rules.limit, axis_of(line._record)) <= 0 else None
    best = (rules.threshold and _by_consensus(sample, rules)) or _dominant(sample, rules._replace(threshold=0.0))
    if best is None:
        return None
    threshold = rules.threshold or best.threshold / (abs(best.axis.dx) if rules.method == r.OLS else 1.0)
    record = np.zeros(r.SIZE)
    status = _settle(record, points, best.axis, rules.method, threshold)
    inliers = _claim(record, points, rules.method, threshold)
    if status != solve.FITTED or record[r.COUNT] < 3:
        raise NoLineError(f"a threshold of {threshold:g} holds no line, as the noise is about {best.sigma:.2g}")
    if rules.limit is not ANY_ANGLE:
        keep_within_limit(record, points[inliers], rules)
    return Line(record), inliers


def _by_consensus(sample: Array, rules: Rules) -> Segment | None:
    """The most points within the threshold. None if they are faint or a clump, or it is far from their noise."""
    found = _best_consensus(sample, rules, Effort(_FAINTEST_CONSENSUS, rules.miss, rules.seed))
    segment = outline(sample, found.axis, found.width)
    return segment if found.share >= _FAINTEST_CONSENSUS and Judge(sample, rules).is_line(segment, sample) else None


def _dominant(sample: Array, rules: Rules) -> Segment | None:
    """The first line, or a larger one if that was only a part of its band."""
    best = None
    for segment, whole in peel(Judge(sample, rules)):
        best = segment if best is None or segment.size > best.size else best
        if best.size >= whole:
            break
    return best


@kernel
def _best_consensus(points: Array, rules: Rules, effort: Effort) -> Candidate:
    scorer = Consensus(points, np.empty(len(points)), rules.threshold, rules.method, rules.limit)
    return search(Pairs(points), scorer, effort)


@kernel
def _settle(record: Array, points: Array, axis: Axis, method: int, threshold: float) -> int:
    """Fit the points that lie within the threshold of their own fit."""
    weights = np.zeros(len(points))
    refit(points, None, weights, axis, method, Loss(CUTOFF, threshold, math.inf), _MOST_REFITS)
    return solve.fit(record, points, weights, method, solve.SVD)


@kernel
def _claim(record: Array, points: Array, method: int, threshold: float) -> Array:
    """The line's own inliers. Points near the threshold come and go with it, which widens its errors."""
    axis, inliers, count, marginal = axis_of(record), np.empty(len(points), np.bool_), 0, 0
    for i in range(rows_of(points)):
        z = abs(residual(points, None, i, axis, method)) / threshold
        inliers[i] = z <= 1
        count, marginal = count + (z <= 1), marginal + (abs(z - 1) < _MARGINAL)
    record[r.COUNT] = count
    widen(record, 1 / max(1 - marginal / (2 * _MARGINAL * max(count, 1)), _LEAST_HOLD) ** 2)
    return inliers
