"""The points that RANSAC chooses among: finite, and each only once."""

import math

import numpy as np

from cvfit.core.compiled import Array, f64, inline, kernel, larger, rows_of, u64
from cvfit.core.order import kth_smallest, median, random_index
from cvfit.geometry.moments import Axis
from cvfit.ransac.segments import select

SAMPLE = 4096  # Lines are sought among this many random points, then refitted to all.
_PROBES = 32  # points tell where the bulk is
_FAR = 16.0  # times the usual distance between points: far enough to see the bulk as a clump, if it is one
_MIXER = 0x2545F4914F6CDD1D  # any large odd number, so that (x, y) and (y, x) hash apart
_GOLDEN = (math.sqrt(5) - 1) / 2  # Strides of this share of the rows spread most evenly over them.


@inline
def _stride(count: int) -> int:
    """One that visits every row once, in an order in which any first few are a fair sample."""
    stride = int(_GOLDEN * count) + 1
    while math.gcd(stride, count) > 1:
        stride += 1
    return stride % count


@kernel
def distinct_points(points: Array, most: int, seed: int) -> Array:
    """Up to `most` of the points, without repeats and shuffled. A hash table tells which were seen."""
    count, kept, size = len(points), np.empty((min(len(points), most), 2)), 0
    places = 8 * len(kept)
    table, row, stride = np.zeros(places, np.uint32), random_index(seed, 0, count), _stride(count)
    for _ in range(count):
        x, y = points[u64(row), 0], points[u64(row), 1]
        row += stride - (count if row + stride >= count else 0)
        # Hashed without their signs, so that 0 and -0 meet.
        place = random_index(f64(abs(x)).view(np.uint64) * u64(_MIXER) + f64(abs(y)).view(np.uint64), 0, places)
        while table[place] and not (kept[table[place] - 1, 0] == x and kept[table[place] - 1, 1] == y):
            place = place + 1 if place + 1 < places else 0
        if not table[place]:
            kept[size, 0], kept[size, 1], size = x, y, size + 1
            table[place] = size
            if size == len(kept):
                break
    return kept[:size]


@kernel
def bulk(points: Array) -> tuple[Array, float]:
    """Shuffled points without any far few, which would spoil every scale, and the length of what is left."""
    x, y, longest = points[:_PROBES, 0].copy(), points[:_PROBES, 1].copy(), 0.0
    centre = Axis(median(x), median(y), 1.0, 0.0)
    for i in range(len(x)):
        x[i] = (points[i, 0] - points[i - 1, 0]) ** 2 + (points[i, 1] - points[i - 1, 1]) ** 2
    far = _FAR * math.sqrt(kth_smallest(x, 3 * len(x) // 4))
    for i in range(rows_of(points)):
        longest = larger(longest, (points[i, 0] - centre.x) ** 2 + (points[i, 1] - centre.y) ** 2)
    length = 2 * math.sqrt(longest)
    return (points, length) if length < far else (select(points, centre, -far, far, far, True), far)
