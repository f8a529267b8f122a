"""Crests: where a layer's gradient peaks across an edge. Edge points, seeds and every point of a line are these."""

import math
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from cvfit.core.compiled import Array, as_bits, f32, i64, inline, kernel, larger, prefetch, smaller, step, u64
from cvfit.features.noise import TILE
from cvfit.features.pyramid import Layer

BORDER = 2  # Nearer the border than this, a slope has no neighbour to be compared with.
_REACH = 4  # pixels to each side that measure a crest
_FOOT = f32(0.2)  # of a crest's top: lower slopes hold mostly noise. With more, the pixel grid would show.
_WEAK_SLANT = f32(1.1)  # the greatest tilt of the weakest crests, whatever the sieve allows to strong ones
_AHEAD = 6  # rows: a large picture is fetched from memory this far ahead of its use
_BATCH = 256  # peaks measured at a time: enough to vectorise, few enough for the nearest cache

# A lane is a row if the edge is upright, else a column. u counts the lanes, and v runs along each.
CREST = np.dtype(
    [
        ("u", np.float32),
        ("v", np.float32),
        ("rise", np.float32),  # its slope, as far as that stands above its flanks; negative if it darkens
        ("step", np.float32),  # the height of the edge, as far as three pixels to each side show it
        ("tilt", np.float32),  # dv/du of the edge
        ("least", np.float32),  # the rise that it needed. A peak that fell short has a rise of 0.
    ],
    align=True,
)


class Sieve(NamedTuple):
    """Which crests to find."""

    spacing: int  # on every lane, or every second
    slant: float  # the greatest tilt
    sigmas: float  # the least rise, in noises
    contrast: float  # the least step
    gain: float = 2.0  # With 2, a crest that stands half above its flanks has its whole slope as its rise.


# The rows of a batch, which has a column for each peak: the values along its lane, and then these.
_SIDEWAYS, _U, _V, _LEAST, _BATCH_ROWS = range(2 * _REACH + 1, 2 * _REACH + 6)
_PITCH = _BATCH + 80  # Room for the 64 pixels that may overfill it. Being fixed, it frees a register for each row.


class Scan(NamedTuple):
    """Working memory."""

    least: Array  # the rise that a crest needs, in each column
    flags: Array  # a byte for each column, padded to a multiple of 64
    batch: Array  # of peaks that wait to be measured; flat


@step
def _set_thresholds(layer: Layer, y: int, sieve: Sieve, least: Array) -> None:
    """For the row of tiles that holds row y."""
    noise, floor = layer.texture[y // TILE], layer.floor[y // TILE]
    for tile in range(len(noise)):
        own, lowest_step = least[TILE * tile :], max(floor[tile], sieve.contrast)
        value = f32(max(sieve.sigmas * noise[tile], layer.gain * lowest_step))
        for x in range(TILE):
            own[x] = value


@inline
def _flag_peaks(
    values: Array, start: int, count: int, stride: int, sideways: int, slant: float, least: Array, flags: Array
) -> None:
    """Flag the pixels of a row whose slope, in the direction of `stride`, is steep and tops both neighbours'."""
    a, b, c = values[start - 2 * stride :], values[start - stride :], values[start:]
    d, e = values[start + stride :], values[start + 2 * stride :]
    left, right = values[start - sideways :], values[start + sideways :]
    discount = larger(f32(1) - _WEAK_SLANT / slant, 0)
    for x in range(count):
        slope = d[x] - b[x]
        top, sign = abs(slope), math.copysign(f32(1), slope)
        is_peak = (top > larger(sign * (c[x] - a[x]), least[x])) & (top >= sign * (e[x] - c[x]))
        flags[x] = is_peak & (slant * (top - discount * least[x]) >= abs(right[x] - left[x]))


@inline
def _gather(values: Array, shape: tuple[int, int], x: int, y: int, upright: bool, scan: Scan, k: int) -> None:
    """Put a flagged pixel in column k of the batch."""
    (height, width), column, at = shape, scan.batch[u64(k) :], y * shape[1] + x
    u, v, length, stride, sideways = (y, x, width, 1, width) if upright else (x, y, height, width, 1)
    if _REACH <= v < length - _REACH:
        for j in range(-_REACH, _REACH + 1):
            column[(_REACH + j) * _PITCH] = values[u64(at + j * stride)]
    else:
        for j in range(-_REACH, _REACH + 1):
            column[(_REACH + j) * _PITCH] = values[u64(at + min(max(j, -v), length - 1 - v) * stride)]
    column[_SIDEWAYS * _PITCH] = values[u64(at + sideways)] - values[u64(at - sideways)]
    column[_U * _PITCH], column[_V * _PITCH], column[_LEAST * _PITCH] = u, v, scan.least[u64(x)]


@inline
def _of(batch: Array, row: int, k: int) -> float:
    return batch[u64(row * _PITCH + k)]


@inline
def _flank(batch: Array, k: int, side: int, sign: float) -> tuple[float, float, float]:
    """Three slopes outward from a peak. They never climb again, so the next edge is left out."""
    sign = sign * f32(side)
    near = larger(sign * (_of(batch, _REACH + 2 * side, k) - _of(batch, _REACH, k)), 0)
    middle = smaller(larger(sign * (_of(batch, _REACH + 3 * side, k) - _of(batch, _REACH + side, k)), 0), near)
    return (
        near,
        middle,
        smaller(larger(sign * (_of(batch, _REACH + 4 * side, k) - _of(batch, _REACH + 2 * side, k)), 0), middle),
    )


@inline
def _above(slope: float, base: float) -> float:
    return larger(slope - base, 0) * larger(slope - base, 0)


@step
def _measure(batch: Array, gain: float, crests: Array) -> None:
    """A crest's place is the centroid of the squared slopes above its flanks.

    That is a matched filter which widens with the edge's own blur, and favours no place between two pixels.
    """
    for k in range(len(crests)):
        slope = _of(batch, _REACH + 1, k) - _of(batch, _REACH - 1, k)
        top, sign = abs(slope), math.copysign(f32(1), slope)
        (a1, a2, a3), (b1, b2, b3) = _flank(batch, k, -1, sign), _flank(batch, k, 1, sign)
        base, rise = larger(larger(a3, b3), _FOOT * top), smaller(top, f32(gain) * (top - larger(a3, b3)))
        lead = (_above(b1, base) - _above(a1, base)) + f32(2) * (_above(b2, base) - _above(a2, base))
        mass = _above(top, base) + (_above(a1, base) + _above(b1, base)) + (_above(a2, base) + _above(b2, base))
        is_unmasked = abs(_of(batch, 0, k) - _of(batch, 2 * _REACH, k)) < f32(math.inf)
        crest, is_crest = crests[k], (rise > _of(batch, _LEAST, k)) & is_unmasked
        crest.u, crest.v = _of(batch, _U, k), _of(batch, _V, k) + (lead / mass if is_crest else f32(0))
        crest.rise = sign * rise if is_crest else f32(0)
        crest.step = f32(0.5) * (top + (a1 + b1) + (a2 + b2) + (a3 + b3))
        crest.tilt, crest.least = -_of(batch, _SIDEWAYS, k) / slope, _of(batch, _LEAST, k)


@inline
def _fetch(values: Array, start: int, width: int, rows: int) -> None:
    """64 pixels of each row."""
    for row in range(rows):
        for pixel in range(0, 64, 16):
            prefetch(values, start + row * width + pixel)


@inline
def _scan(layer: Layer, values: Array, upright: bool, sieve: Sieve, scan: Scan, table: Array) -> int:
    """Flag each row's peaks, gather them, and measure them a batch at a time."""
    (height, width), count, waiting = layer.values.shape, 0, 0
    first, end, advance = (sieve.spacing, height - 1, sieve.spacing) if upright else (BORDER, height - BORDER, 1)
    stride, sideways, margin = (1, width, BORDER) if upright else (width, 1, 0)
    wanted = u64(0xFFFFFFFFFFFFFFFF) if upright or sieve.spacing == 1 else u64(0x5555555555555555)
    least, flags = scan.least[margin:], scan.flags[margin:]
    for y in range(first, end, advance):
        if y == first or y % TILE == 0:
            _set_thresholds(layer, y, sieve, scan.least)
        _flag_peaks(values, y * width + margin, width - 2 * margin, stride, sideways, f32(sieve.slant), least, flags)
        scan.flags[0] = scan.flags[width - 1] = False  # They have no pixel to one side.
        for block in range(0, len(scan.flags), 64):
            _fetch(values, (y + _AHEAD) * width + block, width, advance)
            bits = as_bits(scan.flags, block) & wanted
            while bits:
                _gather(values, (height, width), block + i64(trailing_zeros(bits)), y, upright, scan, waiting)
                bits, waiting = bits & (bits - u64(1)), waiting + 1
            if waiting >= _BATCH:
                _measure(scan.batch, sieve.gain, table[count : count + waiting])  # The slice ends with the table.
                count, waiting = count + waiting, 0
    _measure(scan.batch, sieve.gain, table[count : count + waiting])
    return count + waiting


@kernel
def fill_crests(layer: Layer, upright: bool, sieve: Sieve, table: Array) -> int:
    """Write the upright or the flat crests in raster order. Returns how many there are, even if not all fit."""
    width, values = layer.values.shape[1], layer.values.reshape(-1)
    flags, batch = np.zeros((width + 63) // 64 * 64, np.uint8), np.empty(_BATCH_ROWS * _PITCH, np.float32)
    scan = Scan(np.empty(width + TILE, np.float32), flags, batch)
    if upright:  # Each call is compiled for its own strides.
        return _scan(layer, values, True, sieve, scan, table)
    return _scan(layer, values, False, sieve, scan, table)
