"""Segments' ends in a hashed grid, so that a line visits only those beside it, however the segments are spread."""

import math
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, inline, kernel, step, u64
from cvfit.core.order import counting_sort, kth_smallest, random_index
from cvfit.geometry import record as r
from cvfit.geometry.moments import Axis, across, along

END = np.dtype([("x", float), ("y", float), ("piece", np.int64)])
_PROBES = 64  # segments, which tell how widely all are spread
_GOLDEN = 0.618  # of the buckets lie between one row of cells and the next, which spreads rows most evenly
_FINEST = 2.0**-40  # of the extent: the numbers of cells must fit in integers


class EndIndex(NamedTuple):
    ends: Array  # bucket after bucket
    starts: Array  # of each bucket. Their number is a power of two.
    left: float
    top: float
    cell: float
    extent: float  # No two ends lie farther apart.


@inline
def ends_of(piece: Array) -> tuple[tuple[float, float], tuple[float, float]]:
    x, y, dx, dy = piece[r.X], piece[r.Y], piece[r.DX], piece[r.DY]
    return (x + piece[r.START] * dx, y + piece[r.START] * dy), (x + piece[r.END] * dx, y + piece[r.END] * dy)


@inline
def _bucket(column: int, row: int, buckets: int) -> int:
    return u64((row * (int(_GOLDEN * buckets) | 1) + column) & (buckets - 1))  # type: ignore[no-any-return]


@step
def _spread(records: Array, probes: Array) -> float:
    """The width of the middle half of their centres, in x or in y."""
    widest = 0.0
    for field in (r.X, r.Y):
        for k in range(len(probes)):
            probes[k] = records[random_index(0, k, len(records)), field]
        widest = max(widest, kth_smallest(probes, 3 * len(probes) // 4) - kth_smallest(probes, len(probes) // 4))
    return widest


@kernel
def index_of(records: Array, max_gap: float, tolerance: float) -> EndIndex:
    """A cell holds about one segment if they fill a picture, and is no larger than a line's first look."""
    size, left, top, right, bottom, length = len(records), math.inf, math.inf, -math.inf, -math.inf, 0.0
    for piece in records:
        length += (piece[r.END] - piece[r.START]) / size
        for x, y in ends_of(piece):
            left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
    extent, apart = math.hypot(right - left, bottom - top), 2 * _spread(records, np.empty(_PROBES)) / math.sqrt(size)
    cell, buckets = max(min(apart, length + max_gap), 2 * tolerance, _FINEST * extent), 2 << int(math.log2(size))
    labels, ends = np.empty(2 * size, np.int64), np.empty(2 * size, END)
    for k in range(2 * size):
        x, y = ends_of(records[k // 2])[k % 2]
        labels[k] = _bucket(int((x - left) / cell), int((y - top) / cell), buckets)
    order, starts = counting_sort(labels, buckets)
    for place, k in enumerate(order):
        (ends[place].x, ends[place].y), ends[place].piece = ends_of(records[k // 2])[k % 2], k // 2
    return EndIndex(ends, starts, left, top, cell, extent)


@inline
def _cells(a: float, b: float, band: float, cell: float) -> tuple[int, int]:
    return int(max(min(a, b) - band, 0.0) / cell), int(max(max(a, b) + band, 0.0) / cell) + 1


@inline
def ends_near(
    index: EndIndex, labels: Array, axis: Axis, low: float, high: float, band: float, out: Array, count: int
) -> int:
    """Add to the `count` in `out` the unlabelled pieces with an end within `band` of this stretch. Returns the count.

    A piece may come more than once.
    """
    buckets, x, y = len(index.starts) - 1, axis.x - index.left, axis.y - index.top
    if not low < high:
        return count
    if (high - low) / index.cell > buckets:  # It would pass more cells than there are.
        return _among(index.ends, 0, len(index.ends), labels, axis, low, high, band, out, count)
    for row in range(*_cells(y + low * axis.dy, y + high * axis.dy, band, index.cell)):
        enter, leave = low, high
        if axis.dy:  # the part of the stretch that passes this row of cells
            a, b = (row * index.cell - y - band) / axis.dy, ((row + 1) * index.cell - y + band) / axis.dy
            enter, leave = min(max(min(a, b), low), high), max(min(max(a, b), high), low)
        for column in range(*_cells(x + enter * axis.dx, x + leave * axis.dx, band, index.cell)):
            bucket = _bucket(column, row, buckets)
            first, last = index.starts[bucket], index.starts[bucket + u64(1)]
            count = _among(index.ends, first, last, labels, axis, low, high, band, out, count)
    return count


@inline
def _among(
    ends: Array,
    first: int,
    last: int,
    labels: Array,
    axis: Axis,
    low: float,
    high: float,
    band: float,
    out: Array,
    count: int,
) -> int:
    for k in range(u64(first), u64(last)):
        end = ends[k]
        place = along(axis, end.x, end.y)
        if (abs(across(axis, end.x, end.y)) <= band) & (low <= place) & (place <= high):
            out[count] = end.piece
            count += labels[end.piece] < 0 and count < len(out) - 1
    return count
