"""Which segments are pieces of one line. Each line grows from its longest piece, and takes the best fitting first."""

import math
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, inline, kernel, step
from cvfit.core.order import sort_by
from cvfit.detection.merge_index import EndIndex, ends_near, ends_of, index_of
from cvfit.geometry import record as r
from cvfit.geometry.moments import Axis, Moments, across, along, axis_of, combined, from_frame, principal_axis

# A piece turns from its line by no more than LSD lets a pixel. So a tick across a line is no piece of it.
_ALIGNED = math.cos(math.radians(22.5))
_WIDEST = 18.0  # tolerances to each side of a line so far: enough for dashes four times as far apart as they are long
_AHEAD = 16  # times as near to the front of a list: three moves take a piece past thousands
_ROUNDING = 1e-9  # of a length: what lies exactly at a limit is within it


class Group(NamedTuple):
    """A line so far. Its moments are in the frame of its first piece."""

    size: int
    moments: Moments
    axis: Axis
    low: float  # its ends, along the axis
    high: float
    worst: float  # No piece's end lies farther from the axis.


def in_growing_order(records: Array) -> Array:
    """The valid rows, longest first. Equal lengths are in an order that comes from their places alone."""
    keys = _keys(records)
    return np.argsort(keys)[: np.count_nonzero(keys < 0)]


@kernel
def _keys(records: Array) -> Array:
    keys = np.zeros(len(records))
    for k, piece in enumerate(records):
        place = math.pi * piece[r.X] + math.e * piece[r.Y] + piece[r.DX] * piece[r.DY]
        if not math.isnan(place):
            keys[k] = (piece[r.START] - piece[r.END]) * (1 + _ROUNDING * (place - np.floor(place)))
    return keys


@inline
def rod_of(piece: Array, frame: Axis) -> Moments:
    """The moments of points spread evenly along a piece, with a weight of 1 for each unit of length."""
    (x1, y1), (x2, y2) = ends_of(piece)
    u, v, du, dv = along(frame, x1, y1), across(frame, x1, y1), along(frame, x2, y2), across(frame, x2, y2)
    du, dv, length = du - u, dv - v, piece[r.END] - piece[r.START]
    return Moments(length, u + du / 2, v + dv / 2, length * du * du / 12, length * du * dv / 12, length * dv * dv / 12)


@inline
def _miss(piece: Array, axis: Axis) -> float:
    """Of its farther end; infinite if it runs another way."""
    (x1, y1), (x2, y2) = ends_of(piece)
    is_aligned = abs(piece[r.DX] * axis.dx + piece[r.DY] * axis.dy) >= _ALIGNED
    return max(abs(across(axis, x1, y1)), abs(across(axis, x2, y2))) if is_aligned else math.inf


@step
def _worst(records: Array, pieces: Array, axis: Axis, tolerance: float) -> float:
    """The greatest miss, or the first over the tolerance. That piece moves to the front, as it may be so again."""
    worst = 0.0
    for k in range(len(pieces)):
        worst = max(worst, _miss(records[pieces[k]], axis))
        if worst > tolerance:
            pieces[k // _AHEAD], pieces[k] = pieces[k], pieces[k // _AHEAD]
            break
    return worst


@inline
def _with_piece(records: Array, members: Array, group: Group, piece: Array, tolerance: float) -> Group:
    """The larger group, or the same one if a piece would then lie too far from the line."""
    frame, old = axis_of(records[members[0]]), group.axis
    moments = combined(group.moments, rod_of(piece, frame))
    axis = from_frame(frame, principal_axis(moments))
    first = old.x + group.low * old.dx, old.y + group.low * old.dy
    last = old.x + group.high * old.dx, old.y + group.high * old.dy
    own = max(_miss(piece, axis), _miss(records[members[0]], axis))
    if not own <= tolerance:
        return group
    # No end has moved by more than the line has, so the pieces seldom need another look.
    worst = group.worst + max(abs(across(axis, *first)), abs(across(axis, *last)))
    worst = worst if worst <= tolerance else _worst(records, members[1 : group.size], axis, tolerance)
    if worst > tolerance:
        return group
    low, high = math.inf, -math.inf
    for x, y in (first, last, *ends_of(piece)):
        low, high = min(low, along(axis, x, y)), max(high, along(axis, x, y))
    return Group(group.size + 1, moments, axis, low, high, max(worst, own))


class Work(NamedTuple):
    labels: Array  # each piece's group, or -1
    members: Array  # of the group that is growing
    near: Array  # the pieces that it may take next,
    misses: Array  # and how far each lies from it


@step
def _grow(records: Array, index: EndIndex, work: Work, gap: float, tolerance: float) -> int:
    """From the first of `work.members`. Returns how many there then are."""
    seed, label = records[work.members[0]], work.labels[work.members[0]]
    group = Group(1, rod_of(seed, axis_of(seed)), axis_of(seed), seed[r.START], seed[r.END], 0.0)
    seen_low = seen_high = 0.0  # Between these, the line has been looked along since it last stopped growing.
    while True:
        # Both this line and its next piece may miss by a tolerance, and a short line's direction is uncertain.
        band = tolerance * min(2 + 4 * gap / (group.high - group.low), _WIDEST)
        count, before, low, high = 0, group, group.low - gap, group.high + gap
        for start, stop in ((low, seen_low), (seen_high, high)) if seen_low < seen_high else ((low, high), (0.0, 0.0)):
            count = ends_near(index, work.labels, group.axis, start, stop, band, work.near, count)
        for k in work.near[: _best_first(records, work, count, group.axis)]:
            if work.labels[k] < 0:
                larger = _with_piece(records, work.members, group, records[k], tolerance)
                if larger.size > group.size:
                    work.members[group.size], work.labels[k], group = k, label, larger
        if group.size > before.size:
            shift = along(group.axis, before.axis.x, before.axis.y)
            seen_low, seen_high = low + shift, high + shift
        elif seen_low < seen_high:  # It has moved since it passed over some pieces, so they get another chance.
            seen_low = seen_high = 0.0
        else:
            return group.size


@inline
def _best_first(records: Array, work: Work, count: int, axis: Axis) -> int:
    """Keep those of the near pieces that run along the axis, and sort them. Returns how many."""
    kept = 0
    for k in work.near[:count]:
        work.near[kept], work.misses[kept] = k, _miss(records[k], axis)
        kept += work.misses[kept] < math.inf
    sort_by(work.misses[:kept], work.near)
    return kept


@kernel
def grouped(records: Array, max_gap: float, tolerance: float) -> tuple[Array, int]:
    """Each piece's group, and how many there are. The pieces are in growing order."""
    size, groups = len(records), 0
    work = Work(np.full(size, -1), np.empty(size, np.int64), np.empty(4 * size + 1, np.int64), np.empty(4 * size + 1))
    if size:
        index = index_of(records, max_gap, tolerance)
        for seed in range(size):
            if work.labels[seed] < 0:
                work.members[0], work.labels[seed], groups = seed, groups, groups + 1
                slack = _ROUNDING * (records[seed, r.END] - records[seed, r.START])
                _grow(records, index, work, min(max_gap, index.extent) + slack, tolerance + slack)
    return work.labels, groups
