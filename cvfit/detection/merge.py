"""`merge_lines`: collinear pieces from any detector, as whole lines."""

import math
from typing import Any

import numpy as np

from cvfit.core.compiled import Array, inline, kernel, step
from cvfit.core.errors import positive
from cvfit.core.order import counting_sort
from cvfit.detection.merge_groups import grouped, in_growing_order, rod_of
from cvfit.detection.merge_index import ends_of
from cvfit.geometry import record as r
from cvfit.geometry.interchange import as_ends, records_from_ends
from cvfit.geometry.line import Line
from cvfit.geometry.lines import Lines
from cvfit.geometry.moments import Axis, Moments, Survey, along, axis_of, combined, from_frame, principal_axis
from cvfit.geometry.solve import face, write_record
from cvfit.geometry.uncertainty import offset_variance


def merge_lines(segments: Any, *, max_gap: float = 10.0, tolerance: float = 1.5) -> Lines:
    """Join the segments that lie on one line, and return all lines, longest first.

    The order of the segments and of their ends makes no difference. A joined line is the TLS fit to its pieces,
    each weighed by its length. It has error bars if they have.

    Args:
        segments: `Lines`, or what `Lines.from_endpoints` takes.
        max_gap: the longest gap along a line. Pieces may also overlap.
        tolerance: how far a piece's ends may lie from the joined line.

    >>> merge_lines([(0, 0, 40, 0), (100, 0, 45, 0), (0, 9, 20, 9)]).length
    array([100.,  20.])
    """
    gap = math.inf if max_gap == math.inf else positive("max_gap", max_gap, or_zero=True)
    band, pieces = positive("tolerance", tolerance), _as_lines(segments)
    order = in_growing_order(pieces._record)
    records = pieces._record.take(order, axis=0)
    members, bounds = counting_sort(*grouped(records, gap, band))
    joined = _joined(records, members, bounds)
    longest_first = np.argsort(joined[:, r.START] - joined[:, r.END], kind="stable")
    if pieces.points is None:
        return Lines(joined.take(longest_first, axis=0))
    in_groups = pieces[order[members]]
    return Lines(joined, in_groups._evidence, in_groups._bounds[bounds])[longest_first]


def _as_lines(segments: Any) -> Lines:
    if isinstance(segments, Lines):
        return Lines(segments._record, segments._evidence, segments._bounds)
    listed = [segments] if isinstance(segments, Line) else segments
    if isinstance(listed, list | tuple) and listed and all(isinstance(item, Line | Lines) for item in listed):
        return Lines.of(listed)
    return Lines(records_from_ends(as_ends(segments, "segments"), "segments"))


@kernel
def _joined(records: Array, members: Array, bounds: Array) -> Array:
    joined = np.empty((len(bounds) - 1, r.SIZE))
    for k in range(len(joined)):
        own = members[bounds[k] : bounds[k + 1]]
        for field in range(r.SIZE):
            joined[k, field] = records[own[0], field]
        if len(own) > 1:
            _fit(joined[k], records, own)
            _take_from_pieces(joined[k], records, own)
            _allow_for_own_errors(joined[k], records, own)
    return joined


@inline
def _moments(records: Array, own: Array, frame: Axis) -> Moments:
    moments = rod_of(records[own[0]], frame)
    for k in own[1:]:
        moments = combined(moments, rod_of(records[k], frame))
    return moments


@step
def _fit(line: Array, records: Array, own: Array) -> None:
    """Its place and ends, and the errors that its pieces' scatter implies. It runs the way of the first."""
    first, low, high = axis_of(records[own[0]]), math.inf, -math.inf
    axis = from_frame(first, principal_axis(_moments(records, own, first)))
    for k in own:
        for x, y in ends_of(records[k]):
            low, high = min(low, along(axis, x, y)), max(high, along(axis, x, y))
    # A piece tells two numbers, its offset and its angle, and counts as that many points.
    write_record(line, Survey(_moments(records, own, axis), low, high, 2.0 * len(own)), axis, axis, r.TLS)
    face(line, -first.dy, first.dx)


@step
def _take_from_pieces(line: Array, records: Array, own: Array) -> None:
    """Their count, roughness, contrast and width."""
    total = count = squares = contrast = width = 0.0
    for k in own:
        piece, length = records[k], records[k, r.END] - records[k, r.START]
        total, count, squares = total + length, count + piece[r.COUNT], squares + length * piece[r.RMS] ** 2
        contrast, width = contrast + length * piece[r.CONTRAST], width + length * piece[r.WIDTH]
    line[r.COUNT], line[r.CONTRAST], line[r.WIDTH] = count, contrast / total, width / total
    line[r.RMS] = math.sqrt(line[r.RMS] ** 2 + (0.0 if math.isnan(squares) else squares / total))


@step
def _allow_for_own_errors(line: Array, records: Array, own: Array) -> None:
    """A line is known no better than its pieces' own errors allow, however well they happen to agree."""
    axis, offset, both, angle, dof = axis_of(line), 0.0, 0.0, 0.0, math.inf
    whole = _moments(records, own, axis)
    for k in own:
        piece, rod = records[k], rod_of(records[k], axis)
        variance = offset_variance(piece, (piece[r.START] + piece[r.END]) / 2)
        shifts, tilts = rod.weight / whole.weight, rod.weight * rod.x / whole.xx  # what its offset does to the line
        offset, both, dof = offset + shifts**2 * variance, both + shifts * tilts * variance, min(dof, piece[r.DOF])
        angle += tilts**2 * variance + (rod.xx / whole.xx) ** 2 * piece[r.ANGLE_VARIANCE]
    overlap = max(whole.weight / (line[r.END] - line[r.START]), 1.0)  # Pieces over one stretch share its noise.
    offset, both, angle = overlap * offset, overlap * both, overlap * angle
    line[r.DOF] = line[r.DOF] if line[r.ANGLE_VARIANCE] > angle else dof
    line[r.OFFSET_VARIANCE] = np.maximum(line[r.OFFSET_VARIANCE], offset)  # NaN if theirs is
    line[r.COVARIANCE], line[r.ANGLE_VARIANCE] = both, np.maximum(line[r.ANGLE_VARIANCE], angle)
