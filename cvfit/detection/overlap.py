"""Each line once: of two tracks that cover the same place, the more evident takes it.

A map has a byte for each 2x2 pixels. Lines that cross, or face different ways, claim different bits of it.
"""

import math
from typing import Any

import numpy as np

from cvfit.core.compiled import Array, f32, inline, kernel, larger, smaller, step, u64
from cvfit.detection.trails import FEWEST

_SECTORS = 8  # of the circle of normals
_MARGIN = 4  # cells all round, as a point may lie a little outside the picture
_SCATTER = 2.0  # times its rms: so far a rough line reaches
_COARSE = 0.8  # px, for each that its layer's pixels exceed one: so far a coarse track may lie from the same line
_LEAST_FREE = 0.5  # of the points between its ends


@inline
def _sector(track: Any) -> float:
    """Which way its normal faces, in sectors. It goes round a square, which needs no arc tangent."""
    slope = min(max(track.slope, -1.0), 1.0)
    return (8.0 - slope if track.upright else 10.0 + slope) + (0 if track.sign > 0 or track.width > 0 else 4)


@inline
def _bit(track: Any, sector: int) -> int:
    """A stroke faces both ways, so it needs half of the bits. Dark ones have the other half."""
    return 1 << (sector % 4 + (4 if track.sign < 0 else 0) if track.width > 0 else sector % _SECTORS)


@inline
def _either(bits: int) -> int:
    """With those of the other polarity."""
    return bits | (bits >> 4) | ((bits << 4) & 255)


@inline
def _cell(coordinate: float, count: int) -> int:
    return u64(int(smaller(larger(coordinate * f32(0.5) + f32(0.5 + _MARGIN), 0), count - 1)))  # type: ignore[no-any-return]


@inline
def _claimed(lanes: Array, u: float, v: float, aside: float) -> int:
    """The bits at a place, and `aside` from it."""
    lane, length = _cell(u, len(lanes)), lanes.shape[1]
    bits: int = lanes[lane, _cell(v, length)]
    return bits | lanes[lane, _cell(v - aside, length)] | lanes[lane, _cell(v + aside, length)] if aside else bits


@inline
def _trim(lanes: Array, track: Any, points: Array) -> int:
    """Give up the claimed points at either end. Returns how many of the rest are free."""
    bit, first, last, free = _bit(track, int(_sector(track) + 0.5)), len(points), 0, 0
    bit, aside = _either(bit) if track.is_hue else bit, f32(_COARSE * (track.size - 1))
    for i in range(len(points)):
        is_free = _claimed(lanes, points[i, 0], points[i, 1], aside) & bit == 0
        first, last, free = min(first, i + len(points) * (not is_free)), max(last, i * is_free), free + is_free
    if free:
        track.low = points[first, 0] - track.size if first > 0 else track.low
        track.high = points[last, 0] + track.size if last < len(points) - 1 else track.high
        track.evidence *= (free / len(points)) ** 2  # Less than its share: the claimed part is often the strong one.
        track.start, track.stop = track.start + first, track.start + last + 1
    return free


@inline
def _claim_about(lanes: Array, u: float, v: float, aside: float, bits: int) -> None:
    lane = _cell(u, len(lanes))
    lanes[lane, _cell(v - aside, lanes.shape[1])] |= bits
    lanes[lane, _cell(v + aside, lanes.shape[1])] |= bits


@inline
def _claim(lanes: Array, track: Any, points: Array, spacing: int, either_sign: bool) -> None:
    """The cells along the track, and across its scatter or its stroke's middle: a rule may lie on a band's side."""
    sector, slope = int(_sector(track)), f32(track.slope)
    bits = _bit(track, sector) | _bit(track, sector + 1)
    bits = _either(bits) if either_sign or track.is_hue else bits
    half = f32(max(track.width / 3 * math.sqrt(1 + slope * slope), track.size, _SCATTER * track.rms))
    for ring in range(math.ceil(half / 2 + 0.5)):
        row, u = 0, points[0, 0] + f32(1) - track.size
        while u < points[len(points) - 1, 0] + track.size:
            following = min(row + 1, len(points) - 1)
            row += (following - row) * (points[u64(following), 0] <= u)  # the last point so far
            v = points[u64(row), 1] + slope * (u - points[u64(row), 0])
            _claim_about(lanes, u, v, half - f32(2 * ring), bits)
            u += f32(spacing)


@step
def _sift(
    table: Array, points: Array, order: Array, by_rows: Array, by_columns: Array, spacing: int, either_sign: bool
) -> int:
    count = 0
    for row in order:
        track = table[row]
        lanes = by_rows if track.upright else by_columns
        free = _trim(lanes, track, points[track.start : track.stop])
        if track.evidence > track.needed and free >= max(FEWEST, _LEAST_FREE * (track.stop - track.start)):
            _claim(lanes, track, points[track.start : track.stop], spacing, either_sign)
            order[count], count = row, count + 1
    return count


@kernel
def distinct(
    table: Array, points: Array, order: Array, shape: tuple[int, int], spacing: int, either_sign: bool
) -> Array:
    """The rows, of those in `order`, that are evident without what earlier ones cover. Trims their ends."""
    claims, kept = np.zeros((shape[0] // 2 + 2 * _MARGIN, shape[1] // 2 + 2 * _MARGIN), np.uint8), order.copy()
    return kept[: _sift(table, points, kept, claims, claims.T, spacing, either_sign)]
