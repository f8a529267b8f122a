"""The crest of the gradient, to a fraction of a pixel: the kernel behind edges, ridges and detection.

It takes one row at a time, so that its working rows stay in the processor's nearest cache.
"""

import math

import numpy as np

from cvfit.compiled import Array, inline, kernel, larger, step

# Columns of a table of crest points. A negative strength marks a point without a brighter side.
X, Y, NX, NY, STRENGTH = range(5)
COLUMNS = 5
BORDER = 2  # Nearer the border than this, the blur would rest on invented pixels.
_HUE_EDGE = 0.3  # Below this share of the colour step, brightness does not tell the sides apart.
f32 = np.float32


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
def _mark_peaks(gx: Array, gy: Array, above: Array, power: Array, below: Array, floor: float, marks: Array) -> None:
    """Mark the pixels that top both neighbours along the axis nearer to their gradient."""
    for i in range(len(marks) - 2 * BORDER):
        x = i + BORDER
        left, right, up, down, peak = power[i + BORDER - 1], power[x + 1], above[x], below[x], power[x]
        before, after = (left, right) if abs(gx[x]) >= abs(gy[x]) else (up, down)
        # The last test keeps rounding errors on an even slope from counting as peaks.
        marks[x] = (peak > floor) & (peak > before) & (peak >= after) & (f32(1.996) * peak > before + after)


@step
def _marked_columns(marks: Array, columns: Array) -> int:
    """List the marks, eight at a time and without a branch to mispredict."""
    words, count = marks.view(np.uint64), 0
    for word in range(len(words)):
        pattern = (words[word] * np.uint64(0x0102040810204080)) >> np.uint64(56)  # eight bytes to eight bits
        for k in range(8):
            columns[np.uint64(count + k)] = 8 * word + _SET_BITS[pattern, k]
        count += _BIT_COUNT[pattern]
    return count


_BITS = (np.arange(256)[:, None] >> np.arange(8)) & 1
_SET_BITS = np.argsort(1 - _BITS, axis=1, kind="stable").astype(np.uint32)
_BIT_COUNT = _BITS.sum(axis=1).astype(np.uint8)


@step
def _gather(gx: Array, gy: Array, above: Array, power: Array, below: Array, columns: Array, peaks: Array) -> None:
    for k in range(len(columns)):
        x, one = np.uint64(columns[k]), np.uint64(1)
        peaks[0, k], peaks[1, k], peaks[2, k] = gx[x], gy[x], power[x]
        peaks[3, k], peaks[4, k], peaks[5, k], peaks[6, k] = power[x - one], power[x + one], above[x], below[x]


@inline
def _log_ratio(peak: float, side: float) -> float:
    """log(peak / side) / 2 by a Padé form, which vectorises and stays finite where side is 0."""
    z = (peak - side) / (peak + side)
    return z * (f32(15) - f32(4) * z * z) / (f32(15) - f32(9) * z * z)


@step
def _locate(peaks: Array, columns: Array, y: int, gain: float, table: Array) -> None:
    """A blurred edge's gradient is a Gaussian, so a parabola through its logarithms finds the top."""
    if table.shape[1] == COLUMNS:
        for k in range(len(columns)):
            gx, gy, power = peaks[0, k], peaks[1, k], peaks[2, k]
            left, right, up, down = peaks[3, k], peaks[4, k], peaks[5, k], peaks[6, k]
            upright, peak = abs(gx) >= abs(gy), math.sqrt(power)
            rise = _log_ratio(peak, math.sqrt(left if upright else up))
            fall = _log_ratio(peak, math.sqrt(right if upright else down))
            shift = f32(0.4995) * (rise - fall) / larger(rise + fall, 1e-20)  # stays inside the pixel
            norm = math.sqrt(gx * gx + gy * gy)
            table[k, X] = f32(np.int32(columns[k])) + (shift if upright else f32(0))
            table[k, Y] = f32(y) + (f32(0) if upright else shift)
            table[k, NX], table[k, NY] = gx / norm, gy / norm
            height = gain * peak * (f32(1) + (rise - fall) * shift * f32(0.5))
            table[k, STRENGTH] = height if norm > f32(0.5) * peak else -height


@kernel
def crest_points(planes: Array, first: int, top: int, bottom: int, threshold: float, gain: float, table: Array) -> int:
    """Write the crest points of blurred `(channels, H, W)` planes that start at image row `first`.

    Rows `top` to `bottom` are read, and all but BORDER of them at each end yield points.
    `gain` turns a gradient into a strength, and weaker points than `threshold` are left out.
    """
    width = planes.shape[2]
    gx, gy, power = np.zeros((3, width), f32), np.zeros((3, width), f32), np.zeros((3, width), f32)
    marks, columns = np.zeros((width + 7) // 8 * 8, np.uint8), np.empty(width + 16, np.uint32)
    peaks, count = np.empty((7, width), f32), 0
    for y in range(top + 1, bottom - 1):
        new, mid, old = y % 3, (y - 1) % 3, (y - 2) % 3
        if len(planes) == 1:
            _grey_gradient(planes[0], y - first, gx[new], gy[new], power[new])
        else:
            _colour_gradient(planes, y - first, gx[new], gy[new], power[new])
        if y > top + BORDER:
            floor = f32((threshold / gain) ** 2)
            _mark_peaks(gx[mid], gy[mid], power[old], power[mid], power[new], floor, marks[:width])
            found = columns[: _marked_columns(marks, columns)]
            _gather(gx[mid], gy[mid], power[old], power[mid], power[new], found, peaks)
            _locate(peaks, found, y - 1, f32(gain), table[count:])
            count += len(found)
    return count
