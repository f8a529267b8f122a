"""The fast Radon transform (Götz and Druckmüller; Brady): sums along all straight segments, in n² log n additions.

Two neighbouring blocks of lanes, summed at every slope, give their joint block at twice as many slopes.
"""

import math

import numpy as np

from cvfit.core.compiled import Array, f32, kernel, larger, step

SEGMENT = np.dtype(
    [("sigmas", np.float64), ("u", np.float64), ("v", np.float64), ("slope", np.float64), ("lanes", np.int64)],
    align=True,
)
SHORTEST, LONGEST = 16, 1024  # lanes in a block. Longer lines are found from their parts, in bounded memory.


@step
def _double(sums: Array, lanes: int, pad: int, out: Array) -> None:
    """Row `first + s` holds, for each v + pad, the sum from v in lane `first` to v + s in the block's last lane."""
    for first in range(0, len(sums), 2 * lanes):
        for shift in range(2 * lanes):
            start = pad - shift  # A segment that starts further out never enters the picture.
            near, far = sums[first + shift // 2, start:], sums[first + lanes + shift // 2, start + (shift + 1) // 2 :]
            joint = out[first + shift, start:]
            for v in range(len(far)):
                joint[v] = near[v] + far[v]
            for v in range(len(far), len(near)):
                joint[v] = near[v]


@step
def _spread(sums: Array, lanes: int, filled: int, pad: int) -> float:
    """The standard deviation of the sums of the blocks that are at least half inside, as if they were whole."""
    squares = count = 0.0
    for row in range(0, len(sums), 3):
        inside = min(filled - (row - row % lanes), lanes)
        if 2 * inside >= lanes:
            own, total = sums[row, pad : sums.shape[1] - row % lanes], f32(0)
            for v in range(len(own)):
                total += own[v] * own[v]
            squares, count = squares + total * lanes / inside, count + len(own)
    return math.sqrt(squares / count) if squares > 0 else math.inf


@step
def _add_peaks(sums: Array, lanes: int, pad: int, spread: float, sigmas: float, found: Array, count: int) -> int:
    for row in range(len(sums)):
        shift = row % lanes
        own, top = sums[row, pad - shift :], f32(0)
        for v in range(len(own)):
            top = larger(top, abs(own[v]))
        for v in range(1, len(own) - 1 if top > sigmas * spread else 0):
            if abs(own[v]) > max(sigmas * spread, abs(own[v - 1])) and abs(own[v]) >= abs(own[v + 1]):
                if count == len(found):
                    return count
                found[count].sigmas, found[count].lanes, found[count].slope = (
                    own[v] / spread,
                    lanes,
                    shift / (lanes - 1),
                )
                found[count].u, found[count].v, count = row - shift + (lanes - 1) / 2, v - shift / 2, count + 1
    return count


@kernel
def strong_segments(response: Array, sigmas: float, most: int) -> Array:
    """The segments of slope 0 to 1 whose sums are this many standard deviations; at most `most` of each length.

    `response` has a row for each lane, and up to LONGEST of them. (u, v) is a segment's middle.
    """
    filled, length = response.shape
    size = 1 << math.ceil(math.log2(max(filled, 2)))
    sums, spare = np.zeros((size, size + length), np.float32), np.zeros((size, size + length), np.float32)
    for u in range(filled):
        for v in range(length):
            sums[u, size + v] = response[u, v]
    found, count, lanes = np.empty(most * int(math.log2(size)), SEGMENT), 0, 1
    while lanes < size:
        _double(sums, lanes, size, spare)
        sums, spare, lanes = spare, sums, 2 * lanes
        if lanes >= SHORTEST:
            count = _add_peaks(
                sums, lanes, size, _spread(sums, lanes, filled, size), sigmas, found[: count + most], count
            )
    return found[:count]
