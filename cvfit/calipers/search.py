"""The coarse search: every straight edge in a band, at any lean and blur, to about half a pixel.

The band is cut into parts along the guide. Their slopes across it are summed along every straight path. An edge is
a peak of those sums that stands out from the band's own noise, and from the slope on either side of it.
"""

import math
from typing import NamedTuple

import numpy as np

from cvfit.calipers.strips import Strip, add_up
from cvfit.core.compiled import Array, f32, inline, kernel, larger, step, u64
from cvfit.core.order import kth_smallest
from cvfit.core.statistics import WIDTH_AT_HALF, evidence_needed, gaussian_evidence, robust_scale

_FALSE_ALARMS = 1e-5  # in a search of noise, if that were known exactly. As it is estimated, they are about 1e-3.
_STEEPEST = math.tan(math.radians(60))  # Beyond this, an edge crosses the guide rather than runs along it.
_PART, _FEWEST_PARTS, _MOST_PARTS = 12.0, 4, 64  # px; parts are shorter if a lean would smear them
_TAPS, _TAPS_BLUR = (0.36, 0.07), 0.8  # a Gaussian's derivative, and its standard deviation in rows
_COARSER, _FEWEST_ROWS = 3, 15  # Each scale pools this many rows of the last, while so many remain.
_NOISE_SAMPLES = 200  # give a scale to 8%
_QUIETEST = 0.002  # of the steepest slope: the noise that is assumed where there is none
_SHOWN = 1 / 3  # of the parts must show an edge. Fewer are specks in a row.
_PROMINENCE = 0.1  # of a peak, that the slope must fall on both sides. Less is a shoulder, or uneven light.
_DIP = 2.0  # standard deviations by which the lowest of some noisy slopes lies below their mean


class Candidate(NamedTuple):
    offset: float  # v at the middle of the guide
    slope: float
    contrast: float  # its mean along the guide; positive if it gets brighter with v
    blur: float


class _Side(NamedTuple):
    """One side of a peak of the slope, in rows from the top."""

    valley: float  # the slope where it stops falling, or 0
    half: float  # where it has fallen by half
    end: int


def find_candidates(band: Strip, search: float) -> list[Candidate]:
    """The band's edges in order across it. Those that lean by over `search` at the guide's ends are not sought."""
    pitch, half = band.grid.pitch, band.length / 2
    lean = min(search, _STEEPEST * half) / pitch
    parts = min(max(round(band.length / _PART), round(lean / 2), _FEWEST_PARTS), _MOST_PARTS, len(band.grid.values))
    found = _at_every_scale(band.grid.values, parts, lean).tolist()
    return sorted(Candidate(v * pitch, tilt * pitch / half, contrast, blur * pitch) for v, tilt, contrast, blur in found)


@kernel
def _at_every_scale(values: Array, parts: int, lean: float) -> Array:
    """Each edge's place, tilt at the ends, contrast and blur, in rows. A fine scale goes before a coarse one."""
    scans, rows = values.shape
    sums, counts = np.zeros((parts, rows), np.float32), np.zeros((parts, rows), np.float32)
    for part in range(parts):
        add_up(values[part * scans // parts : (part + 1) * scans // parts], sums[part], counts[part])
    taken, found, count, size = np.zeros((parts, rows), np.bool_), np.empty((rows, 4)), 0, 1
    while size == 1 or rows // size >= _FEWEST_ROWS:
        first, count = count, count + _edges(sums, counts, taken, rows // size, math.ceil(lean / size), found[count:])
        for edge in found[first:count]:
            edge[0], edge[1], edge[3] = size * (edge[0] + 0.5) - 0.5 - rows // 2, size * edge[1], size * edge[3]
        size *= _COARSER
        _coarsen(sums, counts, taken, rows // size)
    return found[:count]


@step
def _coarsen(sums: Array, counts: Array, taken: Array, rows: int) -> None:
    """In place, into the first `rows`."""
    for part in range(len(sums)):
        for row in range(rows):
            total, count, any_taken = 0.0, 0.0, False
            for k in range(_COARSER * row, _COARSER * (row + 1)):
                total, count, any_taken = total + sums[part, k], count + counts[part, k], any_taken | taken[part, k]
            sums[part, row], counts[part, row], taken[part, row] = total, count, any_taken


@inline
def _shift(tilt: int, part: int, parts: int) -> int:
    return math.floor(tilt * ((2 * part + 1) / parts - 1) + 0.5)


@step
def _differentiate(sums: Array, counts: Array, taken: Array, rows: int, margin: int, y: Array, slopes: Array, free: Array) -> float:
    """Fill `slopes`, NaN where unknown, and `free`, 0 there and where taken. Both have a margin. Returns the steepest."""
    steepest = f32(0)
    for part in range(len(sums)):
        for k in range(slopes.shape[1]):
            slopes[part, k], free[part, k] = math.nan, 0.0
        for k in range(rows):
            y[k] = sums[part, k] / counts[part, k]
        own, own_free, own_taken = slopes[part, margin + 2 :], free[part, margin + 2 :], taken[part, 2:]
        for k in range(rows - 4):
            own[k] = slope = f32(_TAPS[0]) * (y[k + 3] - y[k + 1]) + f32(_TAPS[1]) * (y[k + 4] - y[k])
            known = f32(0) if math.isnan(slope) else slope
            own_free[k], steepest = f32(0) if own_taken[k] else known, larger(steepest, abs(known))
    return steepest


@step
def _best_paths(free: Array, lean: int, totals: Array, best: Array, tilts: Array) -> int:
    """For rising and for falling edges through each row: the greatest sum of slopes, and the tilt that gives it.

    Returns the tilt of the band as a whole, along which least cancels.
    """
    parts, rows, usual, most = len(free), len(totals), 0, 0.0
    for k in range(rows):
        best[0, k] = best[1, k] = 0.0
    for turn in range(2 * lean + 1):
        tilt, power = (turn + 1) // 2 * (1 if turn % 2 else -1), f32(0)  # Of equal sums, the least tilt stays.
        for k in range(rows):
            totals[k] = 0.0
        for part in range(parts):
            path = free[part, u64(lean + _shift(tilt, part, parts)) :]
            for k in range(rows):
                totals[k] += path[k]
        for k in range(rows):
            power += abs(totals[k])
        usual, most = (tilt, power) if power > most else (usual, most)
        for side in range(2):
            for k in range(rows):
                total = -totals[k] if side else totals[k]
                tilts[side, k] = tilt if total > best[side, k] else tilts[side, k]
                best[side, k] = total if total > best[side, k] else best[side, k]
    return usual


@step
def _greatest(best: Array) -> tuple[int, int]:
    side, row = 0, 0
    for s in range(2):
        for k in range(best.shape[1]):
            side, row = (s, k) if best[s, k] > best[side, row] else (side, row)
    return side, row


@step
def _difference_noise(slopes: Array, path: Array, lean: int, block: int, scratch: Array) -> float:
    """The noise of the mean slope over all parts, from neighbouring blocks of parts. Edges along `path` cancel."""
    parts, rows, count = len(slopes), slopes.shape[1] - 2 * lean, 0
    starts = parts - 2 * block + 1
    for sample in range(0, starts * rows, starts * rows // _NOISE_SAMPLES + 1):
        first, row, difference = sample % starts, sample // starts, 0.0
        for part in range(first, first + block):
            difference += slopes[part, row + path[part]] - slopes[part + block, row + path[part + block]]
        scratch[count] = abs(difference)
        count += not math.isnan(difference)
    return robust_scale(scratch[:count], 0) / math.sqrt(2 * block * parts) if count else 0.0


@step
def _mean_slope(slopes: Array, path: Array, row: int) -> float:
    total, count = 0.0, 0
    for part in range(len(slopes)):
        place = row + path[part]
        slope = slopes[part, place] if 0 <= place < slopes.shape[1] else math.nan
        total, count = (total, count) if math.isnan(slope) else (total + slope, count + 1)
    return total / count if count >= _SHOWN * len(slopes) else math.nan


@step
def _lasting_slope(free: Array, path: Array, row: int, sign: float, scratch: Array) -> float:
    """The mean slope along a path, where no part counts for much more than enough of the others show."""
    parts, total = len(free), 0.0
    for part in range(parts):
        scratch[part] = sign * free[part, row + path[part]]
    most = 2 * kth_smallest(scratch[:parts], parts - math.ceil(_SHOWN * parts))
    for part in range(parts):
        total += min(scratch[part], most)
    return total / parts


@step
def _descend(slopes: Array, path: Array, row: int, heading: int, sign: float, noise: float) -> _Side:
    """Walk down from a peak until the slope is gone, unknown, or clearly rises again."""
    top = sign * _mean_slope(slopes, path, row)
    valley, previous, half, end, steps = top, top, 0.0, 0, 0
    while valley > 0:
        steps += 1
        slope = sign * _mean_slope(slopes, path, row + heading * steps)
        if not slope < min(valley + max(2 * _DIP * noise, _PROMINENCE * top), top + noise):
            break
        if slope < top / 2 <= valley:
            half = steps - (top / 2 - slope) / (previous - slope)
        valley, end, previous = min(valley, slope), steps if slope < valley else end, slope
    return _Side(valley, half or end, end)


@step
def _finer(slopes: Array, lean: int, row: int, tilt: int) -> float:
    """The tilt between whole rows, from a parabola through the sums of its two neighbours."""
    less = middle = more = 0.0
    for part in range(len(slopes)):
        place, aside = lean + row + _shift(tilt, part, len(slopes)), (2 * part + 1) / len(slopes) - 1
        place = min(max(place, 1), slopes.shape[1] - 2)
        a, b, c = slopes[part, place - 1], slopes[part, place], slopes[part, place + 1]
        if not math.isnan(a + b + c):
            less += aside * ((c - a) / 2 + (a + c - 2 * b) * (lean + row + tilt * aside - place))
            middle += aside * aside * (a + c - 2 * b)
    return tilt - min(max(less / middle, -0.5), 0.5) if middle else tilt


@kernel
def _edges(sums: Array, counts: Array, taken: Array, rows: int, lean: int, found: Array) -> int:
    """Fill `found` with the edges of one scale, and mark what they cover as `taken`. Returns how many."""
    parts = len(sums)
    slopes, free = np.empty((parts, rows + 2 * lean), np.float32), np.empty((parts, rows + 2 * lean), np.float32)
    totals, best, tilts = np.empty(rows, np.float32), np.empty((2, rows), np.float32), np.zeros((2, rows), np.int32)
    path, scratch = np.empty(parts, np.int64), np.empty(_NOISE_SAMPLES + parts)
    steepest = _differentiate(sums, counts, taken, rows, lean, totals, slopes, free)
    needed, noise, count, known = evidence_needed(rows * (2 * lean + 1), _FALSE_ALARMS), 0.0, 0, -1
    while known < count:  # A strong edge outshines its neighbours' paths, so look again once it is taken.
        known = count
        usual = _best_paths(free, lean, totals, best, tilts)
        if not noise:  # Single parts give it more exactly; blocks of them show how alike neighbours are.
            for part in range(parts):
                path[part] = lean + _shift(usual, part, parts)
            single = _difference_noise(slopes, path, lean, 1, scratch)
            blocks = _difference_noise(slopes, path, lean, (parts + 2) // 4, scratch)
            noise = max(min(max(single, blocks), 2.0 * single), _QUIETEST * steepest)
        while count < len(found):
            side, row = _greatest(best)
            sign, tilt, height = 1.0 - 2 * side, tilts[side, row], best[side, row] / parts
            best[side, row] = 0.0
            for part in range(parts):
                path[part] = lean + _shift(tilt, part, parts)
            if not gaussian_evidence(height / noise) > needed:
                break
            lasting = _lasting_slope(free, path, row, sign, scratch)
            top = sign * _mean_slope(slopes, path, row)
            if not lasting > max(height, top) / 2:
                continue
            before, after = _descend(slopes, path, row, -1, sign, noise), _descend(slopes, path, row, 1, sign, noise)
            rise = min(lasting, top - max(before.valley, after.valley) - _DIP * noise)
            if rise > _PROMINENCE * top and gaussian_evidence(rise / noise) > needed:
                blur = (before.half + after.half) / WIDTH_AT_HALF
                found[count, 0], found[count, 1] = row + (after.half - before.half) / 2, _finer(slopes, lean, row, tilt)
                found[count, 2] = sign * height * blur * math.sqrt(2 * math.pi)
                found[count, 3], count = math.sqrt(max(blur**2 - _TAPS_BLUR**2, 0.0)), count + 1
                low, high = min(before.end, int(2 * before.half + 1)), min(after.end, int(2 * after.half + 1))
                for part in range(parts):
                    centre = row + path[part] - lean
                    for k in range(max(centre - low, 0), min(centre + high + 1, rows)):
                        if sign * free[part, lean + k] > 0:
                            free[part, lean + k], taken[part, k] = 0.0, True
                for k in range(max(row - low - lean, 0), min(row + high + lean + 1, rows)):
                    best[side, k] *= k + abs(tilts[side, k] - tilt) < row - low or k - abs(tilts[side, k] - tilt) > row + high
    return count
