"""The crest of the gradient, to a fraction of a pixel: the kernel behind edges, ridges and detection.

It takes one row at a time, so that its working rows stay in the processor's nearest cache.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from cvfit.core.compiled import Array, f32, i64, inline, kernel, larger, smaller, step, u64

# Columns of a table of crest points. A negative strength marks a point without a brighter side.
X, Y, NX, NY, STRENGTH = range(5)
COLUMNS = 5
BORDER = 3  # Nearer the border than this, the blur would rest on invented pixels.
_HUE_EDGE = 0.3  # Below this share of the colour step, brightness does not tell the sides apart.
_KEPT_ROWS = 20
_BATCH = 256  # peaks located at a time
_CLEAR = f32(1.004)  # A peak rises by this factor, so that rounding on an even slope makes none.


class Scale(NamedTuple):
    threshold: float  # Weaker points are left out.
    gain: float  # turns a gradient into a strength
    sharpness: float  # A strength is at most this many times the crest's rise over its nearby flank.
    trust: float  # in the outer two of the five samples that place a point
    lean: float  # A peak is sought along the row if lean * |gx| >= |gy|, else along the column.


@step
def _advance(power: Array, newest: int) -> int:
    """The row to fill next. When the window is full, its last four rows move to the top."""
    if newest + 1 < len(power):
        return newest + 1
    for row in range(4):
        source, target = power[newest - 3 + row], power[row]
        for x in range(len(source)):
            target[x] = source[x]
    return 4


@step
def _grey_gradient(plane: Array, y: int, gx: Array, gy: Array, power: Array) -> None:
    above, row, below = plane[y - 1], plane[y], plane[y + 1]
    for x in range(len(row) - 2):
        dx, dy = row[x + 2] - row[x], below[x + 1] - above[x + 1]
        gx[x + 1], gy[x + 1], power[x + 1] = dx, dy, dx * dx + dy * dy


@inline
def _difference(plane: Array, y: int, x: int) -> tuple[float, float]:
    return plane[y, x + 2] - plane[y, x], plane[y + 1, x + 1] - plane[y - 1, x + 1]


@step
def _colour_gradient(planes: Array, y: int, gx: Array, gy: Array, power: Array) -> None:
    """The direction of fastest colour change (Di Zenzo), turned towards the brighter side.

    For a hue edge the vector is made very short, which marks it and keeps its direction.
    """
    red, green, blue = planes[0], planes[1], planes[2]
    for x in range(len(power) - 2):
        (rx, ry), (ux, uy), (bx, by) = _difference(red, y, x), _difference(green, y, x), _difference(blue, y, x)
        xx, yy = (rx * rx + bx * bx) + ux * ux, (ry * ry + by * by) + uy * uy
        xy, half_gap = (rx * ry + bx * by) + ux * uy, f32(0.5) * (xx - yy)
        radius = math.sqrt(half_gap * half_gap + xy * xy)
        dx, dy = (half_gap + radius, xy) if half_gap >= 0 else (xy, radius - half_gap)
        strongest = (f32(0.5) * (xx + yy) + radius) * f32(1 / 3)
        light = f32(0.25) * (dx * (rx + bx + ux + ux) + dy * (ry + by + uy + uy))
        scale = math.sqrt(strongest / (dx * dx + dy * dy + f32(1e-37)))
        scale = math.copysign(scale if abs(light) * scale >= f32(_HUE_EDGE) * strongest else scale / f32(16), light)
        gx[x + 1], gy[x + 1], power[x + 1] = dx * scale, dy * scale, strongest


@step
def _mark_peaks(
    gx: Array, gy: Array, power: Array, row: int, floor: float, lean: float, wanted: Array, marks: Array
) -> None:
    """Mark the pixels that top both neighbours along the axis nearer to their gradient.

    `wanted` holds, for each column, how far from upright and how far from flat an edge may be (as tangents).
    """
    above, here, below = power[row - 1], power[row], power[row + 1]
    for i in range(len(here) - 2 * BORDER):
        x = i + BORDER
        left, right, peak, across, down = here[i + (BORDER - 1)], here[x + 1], here[x], abs(gx[x]), abs(gy[x])
        upright = f32(lean * across >= down)  # As a number: a branch here would not vectorise.
        before, after = upright * left + (f32(1) - upright) * above[x], upright * right + (f32(1) - upright) * below[x]
        top = (peak > larger(_CLEAR * before, floor)) & (_CLEAR * peak >= after)
        marks[x] = top & ((across * wanted[0, x] > down) | (down * wanted[1, x] > across))


@inline
def _marks_as_bits(words: Array, first: int) -> int:
    """64 marks, one byte each, as the bits of one number."""
    bits = u64(0)
    for k in range(8):
        bits |= ((words[first + k] * u64(0x0102040810204080)) >> u64(56)) << u64(8 * k)
    return bits


@step
def _gather(
    gx: Array, gy: Array, power: Array, row: int, y: int, lean: float, words: Array, peaks: Array, count: int
) -> int:
    """Append each marked pixel to `peaks`: its place, its gradient, and five powers across its edge."""
    width = len(gx)
    for block in range(len(words) // 8):
        bits = _marks_as_bits(words, 8 * block)
        while bits:
            x, k = u64(64 * block) + trailing_zeros(bits), u64(count)
            bits, count = bits & (bits - u64(1)), count + 1
            # The stride is 1 across an upright edge and a row across a flat one, found without a branch.
            cell, stride = (
                i64(x) + row * width,
                int((width + 1) / 2 + math.copysign((width - 1) / 2, abs(gy[x]) - lean * abs(gx[x]) - f32(1e-30))),
            )
            peaks[0, k], peaks[1, k], peaks[2, k], peaks[3, k] = np.int32(x), y, gx[x], gy[x]
            for j in range(5):
                peaks[4 + j, k] = power[u64(cell + (j - 2) * stride)]
    return count


@inline
def _log_ratio(peak: float, side: float) -> float:
    """log(peak / side) / 2 by a Padé form, which vectorises and stays finite where side is 0."""
    z = (peak - side) / (peak + side)
    return z * (f32(15) - f32(4) * z * z) / (f32(15) - f32(9) * z * z)


@inline
def _summit(a: float, b: float, c: float, d: float, e: float, trust: float) -> tuple[float, float]:
    """The place and height of the Gaussian through five samples: a parabola through their logarithms.

    The outer two count as far as they stand above the noise, and not at all beside another edge.
    """
    outer = f32(larger(a - b, e - d) < 0) * trust * a * e / (b * d + f32(1e-30))
    rise, fall = _log_ratio(c, b), _log_ratio(c, d)
    far_rise, far_fall = outer * _log_ratio(c, a), outer * _log_ratio(c, e)
    tilt = (rise - fall + far_rise - far_fall) * (f32(1) + f32(4) * outer)
    bend = (rise + fall + far_rise + far_fall) * (f32(2) + f32(4) * outer)
    shift = smaller(larger(tilt / larger(bend, 1e-20), -1.0), 1.0)
    return shift, c * (f32(1) + (rise - fall) * shift * f32(0.5))


@step
def _locate(peaks: Array, scale: Scale, table: Array, focus: Array) -> None:
    """Turn gathered peaks into rows of the table."""
    gain, sharpness, lean, weight, broad = f32(scale.gain), f32(scale.sharpness), f32(scale.lean), f32(0), f32(0)
    if table.shape[1] == COLUMNS:
        for k in range(len(table)):
            gx, gy, peak = peaks[2, k], peaks[3, k], math.sqrt(peaks[6, k])
            a, b, d, e = math.sqrt(peaks[4, k]), math.sqrt(peaks[5, k]), math.sqrt(peaks[7, k]), math.sqrt(peaks[8, k])
            shift, height = _summit(a, b, peak, d, e, f32(scale.trust))
            upright, norm = f32(lean * abs(gx) >= abs(gy)), math.sqrt(gx * gx + gy * gy)
            table[k, X], table[k, Y] = peaks[0, k] + shift * upright, peaks[1, k] + shift * (f32(1) - upright)
            table[k, NX], table[k, NY] = gx / norm, gy / norm
            strength = smaller(height, sharpness * larger(height - smaller(smaller(a, e), smaller(b, d)), 1e-9))
            table[k, STRENGTH] = math.copysign(gain * strength, norm - f32(0.5) * peak)
            weight, broad = weight + peak**3, broad + peak**2 * f32(0.5) * smaller(a + e, b + d)
    focus[0], focus[1] = focus[0] + weight, focus[1] + broad


@kernel
def crest_points(
    planes: Array, first: int, top: int, bottom: int, scale: Scale, wanted: Array, table: Array, focus: Array
) -> int:
    """Write the crest points of blurred `(channels, H, W)` planes that start at image row `first`.

    Rows `top` to `bottom` are read, and all but BORDER of them at each end yield points.
    `focus[1] / focus[0]` becomes the share of its height that a strong crest keeps two pixels away.
    """
    width, floor = planes.shape[2], f32((scale.threshold / scale.gain) ** 2)
    # Rows are written from their second element on. That one is aligned for vector stores.
    rows = np.zeros((6 + _KEPT_ROWS) * width + 7, np.float32)[7:].reshape(-1, width)
    gx, gy, power = rows[:3], rows[3:6], rows[6:]
    marks, peaks = np.zeros((width + 63) // 64 * 64, np.uint8), np.empty((9, (width + _BATCH) | 16), np.float32)
    window, words, newest, waiting, count = power.reshape(-1), marks.view(np.uint64), -1, 0, 0
    for y in range(top - 1, bottom - BORDER):
        newest, ahead = _advance(power, newest), y + 2
        if len(planes) == 1:
            _grey_gradient(planes[0], ahead - first, gx[ahead % 3], gy[ahead % 3], power[newest])
        else:
            _colour_gradient(planes, ahead - first, gx[ahead % 3], gy[ahead % 3], power[newest])
        if y >= top + BORDER:
            _mark_peaks(gx[y % 3], gy[y % 3], power, newest - 2, floor, f32(scale.lean), wanted[y % 2], marks)
            waiting = _gather(gx[y % 3], gy[y % 3], window, newest - 2, y, f32(scale.lean), words, peaks, waiting)
        if waiting >= _BATCH or y == bottom - BORDER - 1:
            _locate(peaks, scale, table[count : count + waiting], focus)
            count, waiting = count + waiting, 0
    return count
