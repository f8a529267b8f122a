"""The SVD fit of many points, reading them from memory once instead of twice.

A small sample stands in for the first pass. The Jacobi rotation that follows is exact from any frame;
it only keeps every digit when the frame is close, so that is checked.
"""

import math

import numpy as np

from cvfit.core.compiled import Array, kernel
from cvfit.geometry import record as r
from cvfit.geometry import solve
from cvfit.geometry.moments import Moments, Survey, axis_of, combined, survey

WORTHWHILE = 20_000  # points
_SAMPLE, _BLOCKS = 512, 128


@kernel
def fit_in_one_pass(record: Array, points: Array) -> bool:
    """Write the TLS record, or return False if these points need the two-pass solve."""
    sample, count = np.empty((_SAMPLE, 2)), len(points)
    for k in range(_SAMPLE):
        sample[k, 0], sample[k, 1] = points[k * count // _SAMPLE, 0], points[k * count // _SAMPLE, 1]
    if solve.fit(record, sample, None, r.TLS, solve.SVD) != solve.FITTED:
        return False
    frame, m = axis_of(record), Moments(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    lows, highs = np.empty(_BLOCKS), np.empty(_BLOCKS)
    low, high, width = math.inf, -math.inf, 0.0
    for k in range(_BLOCKS):
        block = survey(points[k * count // _BLOCKS : (k + 1) * count // _BLOCKS], None, frame)
        lows[k], highs[k] = block.low, block.high
        m, low, high = combined(m, block.moments), min(low, block.low), max(high, block.high)
        width = max(width, abs(block.moments.y) + math.sqrt(abs(block.moments.yy)))
    if not (m.xy * m.xy <= 0.25 * m.xx * m.yy and m.weight * m.y * m.y <= m.yy < 0.5 * m.xx < 1e150):
        return False
    axis = solve.best_axis(m, frame, r.TLS)
    solve.write_record(record, Survey(m, low, high, m.weight), frame, axis, r.TLS)
    # The ends were measured along the frame. Only blocks that come near them could hold the true ones.
    axis = axis_of(record)
    doubt = 2 * width * abs(axis.dy * frame.dx - axis.dx * frame.dy) / abs(axis.dx * frame.dx + axis.dy * frame.dy)
    record[r.START], record[r.END] = math.inf, -math.inf
    for k in range(_BLOCKS):
        if lows[k] <= low + doubt or highs[k] >= high - doubt:
            block = survey(points[k * count // _BLOCKS : (k + 1) * count // _BLOCKS], None, axis)
            record[r.START], record[r.END] = min(record[r.START], block.low), max(record[r.END], block.high)
    return True
