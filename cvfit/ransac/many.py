"""`ransac_lines`: every line in a point set."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from cvfit.core.compiled import Array
from cvfit.core.errors import positive
from cvfit.geometry import record as r
from cvfit.geometry.lines import Lines
from cvfit.geometry.points import Features, finite_rows, has_normals, in_place
from cvfit.ransac.edges import edge_runs
from cvfit.ransac.final import fitted
from cvfit.ransac.labels import claim, joined, split
from cvfit.ransac.peel import peel
from cvfit.ransac.rules import Rules, rules_of
from cvfit.ransac.sample import distinct_points
from cvfit.ransac.verdict import Judge

MOST_LINES = 2000
_MISS = 0.03  # Any line will do for a turn, so only the faintest is missed this often.
_ANY_EDGE = 0.9  # When all the edges are wanted their order does not matter, so a search may stop at the first.
Found = TypeVar("Found")


def ransac_lines(
    points: Any,
    threshold: float | None = None,
    *,
    max_lines: int | None = None,
    max_gap: float | None = None,
    min_length: float | None = None,
    method: str = "tls",
    angle: Any = None,
    rng: Any = None,
) -> tuple[Lines, Array]:
    """Every line that chance does not explain, most points first, and each point's line (-1 for none).

    Each line has its own ends and its own noise. For all the lines of a photo, `detect_lines` is far faster.

    Args:
        threshold: the largest distance of a line's points, which is always perpendicular.
        max_lines: keep only the first few.
        max_gap: split a line where its points leave a longer gap, as a doorway does a wall.
            By default, collinear points are one line however far apart they lie.
        min_length: drop shorter lines.
        points, method, angle, rng: see `ransac_line`.

    >>> t = np.linspace(0, 1, 20)
    >>> lines, labels = ransac_lines(np.vstack([np.c_[t, 0.5 * t], np.c_[t, 1 - t][:15]]))
    >>> print(lines.slope.round(6), np.bincount(labels))
    [ 0.5 -1. ] [20 15]
    """
    rules, (usable, array, finite) = rules_of(threshold, method, angle, rng, _MISS, False), finite_rows(points)
    gap = None if max_gap is None else positive("max_gap", max_gap)
    shortest = 0.0 if min_length is None else positive("min_length", min_length, or_zero=True)
    if max_lines is not None and (not isinstance(max_lines, int | np.integer) or max_lines < 1):
        raise ValueError(f"max_lines must be a whole number from 1, not {max_lines!r}")
    if has_normals(usable):
        labels = _edge_labels(usable, rules, None if gap or shortest else max_lines)
    else:
        labels = _point_labels(array, rules)
    if gap or not has_normals(usable):
        labels = joined(array, labels)
    labels = split(array, labels, gap) if gap else labels
    records = fitted(usable, labels, rules)
    wanted = (records[:, r.COUNT] > 2) & (records[:, r.END] - records[:, r.START] >= shortest)
    order = np.argsort(-records[:, r.COUNT], kind="stable")
    order = order[wanted[order]][:max_lines]
    ranks = np.full(len(records) + 1, -1)
    ranks[order] = np.arange(len(order))
    return Lines(records[order]), in_place(ranks[labels], finite, -1)


def _point_labels(points: Array, rules: Rules) -> Array:
    labels, best = np.full(len(points), -1), np.full(len(points), -np.inf)
    if len(points) > 2:
        for k, (segment, _) in _numbered(peel(Judge(distinct_points(points, len(points), rules.seed), rules))):
            claim(points, segment, rules.threshold or segment.threshold, k, labels, best)
    return labels


def _edge_labels(edges: Features, rules: Rules, wanted: int | None) -> Array:
    labels = np.full(len(edges), -1)
    for k, rows in _numbered(islice(edge_runs(edges, rules if wanted else rules._replace(miss=_ANY_EDGE)), wanted)):
        labels[rows] = k
    return labels


def _numbered(lines: Iterable[Found]) -> Iterator[tuple[int, Found]]:
    for k, line in enumerate(lines):
        if k == MOST_LINES:
            raise ValueError(f"points hold more than {MOST_LINES} lines; for an image, use detect_lines")
        yield k, line
