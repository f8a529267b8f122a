"""`ransac_lines`: every line in a point set. Propose, reassign, refit, prune."""

import math
from typing import Any

import numpy as np

from cvfit.core.compiled import Array, frozen
from cvfit.core.errors import choice, positive
from cvfit.core.order import as_seed
from cvfit.fitting.chance import Scales, bar, judge, natural_scales
from cvfit.fitting.groups import fit_lines
from cvfit.geometry import record as r
from cvfit.geometry.angles import ANY_ANGLE, AngleLimit, angle_limit, excess
from cvfit.geometry.lines import Lines
from cvfit.geometry.moments import Axis, across, along, axis_of
from cvfit.geometry.points import Features, finite_points
from cvfit.ransac.dominant import MISS
from cvfit.ransac.noise_scale import thinnest_line, without_heaps
from cvfit.ransac.one import edge_line, has_normals, limited_fit
from cvfit.ransac.search import Rules, sample_of
from cvfit.ransac.segments import Segment, assign, pools, settled

MOST_LINES = 2000
_CROSSING_ALLOWANCE = 6.0  # evidence that a true line may lose with the points it shares
_PROPOSAL_MISS = 0.1  # Any true line will do for a proposal. It need not be the best.


def ransac_lines(
    points: Any,
    threshold: float | None = None,
    *,
    max_lines: int | None = None,
    method: str = "tls",
    angle: Any = None,
    rng: Any = None,
) -> tuple[Lines, Array]:
    """Every line that chance does not explain, most points first, and each point's line (-1 for none).

    Each line has its own ends and its own noise. `max_lines` keeps the first few; the other
    arguments are those of `ransac_line`, except that `threshold` is always perpendicular.
    For all the lines of a photo, `detect_lines` is far faster.

    >>> t = np.linspace(0, 1, 20)
    >>> lines, labels = ransac_lines(np.vstack([np.c_[t, 0.5 * t], np.c_[t, 1 - t][:15]]))
    >>> print(lines.slope.round(6), np.bincount(labels))
    [ 0.5 -1. ] [20 15]
    """
    array, how = finite_points(points), choice("method", method, r.METHODS)
    cutoff = 0.0 if threshold is None else positive("threshold", threshold)
    if max_lines is not None and (not isinstance(max_lines, int | np.integer) or max_lines < 1):
        raise ValueError(f"max_lines must be a whole number from 1, not {max_lines!r}")
    limit, seed = angle_limit(angle), as_seed(rng)
    if has_normals(points):
        records, labels = _edge_lines(points, cutoff, how, limit, seed, max_lines)
    else:
        labels = _point_labels(array, cutoff, limit, seed) if len(array) > 2 else np.full(len(array), -1)
        records = fit_lines(points, labels, method=method)._record.copy()
        for k in np.flatnonzero(~np.isnan(records[:, r.DX])):
            if excess(limit, axis_of(records[k])) > 0:
                records[k] = limited_fit(array, (labels == k).astype(float), how, limit)
    order = np.argsort(-records[:, r.COUNT], kind="stable")
    order = order[records[order, r.COUNT] > 0][:max_lines]
    ranks = np.full(len(records) + 1, -1)
    ranks[order] = np.arange(len(order))
    return Lines(records[order]), ranks[labels]


def _check_count(count: int) -> None:
    if count > MOST_LINES:
        raise ValueError(f"points hold more than {MOST_LINES} lines; for an image, use detect_lines")


def _edge_lines(
    edges: Features, threshold: float, method: int, limit: AngleLimit, seed: int, wanted: int | None
) -> tuple[Array, Array]:
    """Normals already keep crossing edges apart, so taking one edge after another is enough."""
    labels, free, records = np.full(len(edges), -1), np.arange(len(edges)), list[Array]()
    while len(records) != wanted:
        rest, miss = edges[free], 0.9 if wanted is None else MISS
        found = edge_line(rest, threshold, method, limit, seed + len(records), miss)
        if found is None and (found := edge_line(rest, threshold, method, limit, seed - 1, 0.01)) is None:
            break
        line, inliers = found
        labels[free[inliers]] = len(records)
        records.append(line._record)
        _check_count(len(records))
        # An edge's own strays must not come back as a second line.
        axis, (x, y) = axis_of(line._record), rest.points.T
        position, near = along(axis, x, y), np.abs(across(axis, x, y)) <= min(1.0, 10 * line.rms)
        near &= (position >= line._record[r.START]) & (position <= line._record[r.END])
        free = free[~(inliers | near)]
    return np.array(records).reshape(-1, r.SIZE), labels


def _point_labels(points: Array, threshold: float, limit: AngleLimit, seed: int) -> Array:
    scales = natural_scales(sample_of(points, seed))[0]
    if not scales.widest > 0:
        return np.full(len(points), -1)
    segments = _propose(points, Rules(0.0, scales, limit, r.TLS, seed, _PROPOSAL_MISS, True), threshold)
    rounds = 2
    while segments and rounds:
        before = len(segments)
        segments = _pruned(_joined(_refitted(segments, points, scales), points), points, scales)
        rounds = rounds - 1 if len(segments) == before else max(rounds - 1, 1)
    if threshold:
        segments = [segment._replace(threshold=threshold) for segment in segments]
    return assign(segments, points)


def _propose(points: Array, rules: Rules, threshold: float) -> list[Segment]:
    """Take an evident segment, set its points aside, and look again."""
    segments, free, scales = list[Segment](), points, rules.scales
    passed_over = points[:0]  # the points of proposals that were no lines
    while len(free) > 2 and (found := thinnest_line(without_heaps(sample_of(free, rules.seed)), rules)) is not None:
        width = found.band.width
        segment = rough = Segment(found.axis, found.low, found.high, width / 2, width, math.inf)
        for _ in range(2):
            segment = settled(segment, free, scales.finest, 2 * scales.flank) or segment
        taken = segment._replace(threshold=max(segment.threshold, threshold)).holds(free)
        around = np.vstack([free, passed_over])
        if segment is not rough and _is_line(segment, free[taken], around, points, scales):
            segments.append(segment)
            _check_count(len(segments))
        else:
            # A cluster goes whole: either half of it would look like a line.
            compact = segment.high - segment.low < 15 * segment.sigma
            taken = (taken & compact) | rough._replace(threshold=1.001 * width).holds(free)
            passed_over = np.vstack([passed_over, free[taken]])
        if not taken.any():
            break
        free, rules = frozen(free[~taken]), rules._replace(seed=rules.seed + 1)
    return segments


def _is_line(segment: Segment, members: Array, free: Array, points: Array, scales: Scales) -> bool:
    position = np.sort(along(segment.axis, members[:, 0], members[:, 1]))
    quarter = len(position) // 4
    if len(position) < 3 or position[-1 - quarter] - position[quarter] <= 3 * segment.sigma:
        return False
    # Any line through a tight cluster has many points, but as many lie beside them.
    distance, core = segment._replace(low=position[quarter], high=position[-1 - quarter], rate=math.inf).place(free)
    size = np.abs(distance[core]) / segment.threshold
    if np.count_nonzero((size > 1) & (size <= 2)) > 0.5 * np.count_nonzero(size <= 1):
        return False
    # Between the strips that other lines left empty, plain clutter looks like a thick band.
    return segment.sigma < scales.cloud / 10 or _margin(segment, points, scales._replace(finest=segment.sigma)) > 0


def _margin(segment: Segment, points: Array, scales: Scales) -> float:
    """By how much the segment's evidence among these points exceeds what chance gives."""
    return judge(frozen(points[segment.place(points)[1]]), segment.axis, scales).score - bar(max(len(points), 2))


def _refitted(segments: list[Segment], points: Array, scales: Scales) -> list[Segment]:
    """Refit each to the clutter and the points that are its alone: shared ones would pull its ends."""
    pairs = zip(segments, pools(segments, points), strict=True)
    return [settled(segment, pool, scales.finest, 2 * scales.flank) or segment for segment, pool in pairs]


def _joined(segments: list[Segment], points: Array) -> list[Segment]:
    """Make one of two segments that are the same line, with a gap in it or found twice."""
    kept: list[Segment] = []
    for segment in sorted(segments, key=lambda s: s.rate * (s.low - s.high)):
        for k, longer in enumerate(kept):
            ends = [
                (segment.axis.x + t * segment.axis.dx, segment.axis.y + t * segment.axis.dy)
                for t in (segment.low, segment.high)
            ]
            positions = [along(longer.axis, *end) for end in ends]
            # Far beyond its ends, the longer one's own direction is in doubt.
            length = longer.high - longer.low
            lever = max(map(abs, positions)) / length * math.sqrt(12 / (longer.rate * length))
            if max(abs(across(longer.axis, *end)) for end in ends) <= 1.5 * segment.sigma + 3 * lever * longer.sigma:
                kept[k] = _through_both(longer, segment, points)
                break
        else:
            kept.append(segment)
    return kept


def _through_both(first: Segment, second: Segment, points: Array) -> Segment:
    record = limited_fit(points, (first.holds(points) | second.holds(points)).astype(float), r.TLS, ANY_ANGLE)
    axis: Axis = axis_of(record)
    low, high = record[r.START], record[r.END]
    return first._replace(axis=axis, low=low, high=high, rate=record[r.COUNT] / (high - low))


def _pruned(segments: list[Segment], points: Array, scales: Scales) -> list[Segment]:
    """Drop the least evident while chance explains the points that only it accounts for."""
    while segments:
        pairs = zip(segments, pools(segments, points), strict=True)
        margins = [_margin(segment, pool, scales) for segment, pool in pairs]
        if min(margins) > -_CROSSING_ALLOWANCE:
            break
        del segments[int(np.argmin(margins))]
    return segments
