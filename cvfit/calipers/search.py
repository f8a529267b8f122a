"""The coarse search: every straight edge in a band, at any lean and blur, to about half a pixel.

An edge is a peak of the paths' summed slopes that stands out from the band's own noise, and from the slope on either
side of it. The strongest is taken first, and a fine scale before a coarse one.
"""

import math
from typing import NamedTuple

import numpy as np

from cvfit.calipers import paths
from cvfit.calipers.paths import Slopes, mean_slope
from cvfit.calipers.strips import Strip, add_up
from cvfit.core.compiled import Array, kernel, step
from cvfit.core.order import kth_smallest
from cvfit.core.statistics import WIDTH_AT_HALF, evidence_needed, gaussian_evidence

_FALSE_ALARMS = 1e-3  # edges in a search of noise
_STEEPEST = math.tan(math.radians(60))  # Beyond this, an edge crosses the guide rather than runs along it.
_PART, _FEWEST_PARTS, _MOST_PARTS = 12.0, 4, 64  # px; parts are shorter if a lean would smear them
_COARSER, _FEWEST_ROWS = 3, 15  # Each scale pools this many rows of the last, while so many remain.
_QUIETEST = 0.002  # of the strongest edge: the noise that is assumed where there is none
_SHOWN = 1 / 3  # of the parts must show an edge. Fewer are specks in a row.
_PROMINENCE = 0.1  # of a peak, that the slope must fall on both sides. Less is a shoulder, or uneven light.
_DIP = 2.0  # standard deviations by which the lowest of some noisy slopes lies below their mean


class Candidate(NamedTuple):
    offset: float  # v at the middle of the guide
    lean: float  # how much greater that is at its end
    contrast: float  # its mean along the guide; positive if it gets brighter with v
    blur: float


class _Side(NamedTuple):
    """One side of a peak, in rows from its top."""

    valley: float  # the slope where it stops falling
    half: float  # where it has fallen by half
    end: int


def find_candidates(band: Strip, search: float) -> list[Candidate]:
    """The band's edges in order across it. Those that lean by over `search` at the guide's ends are not sought."""
    values, pitch = band.grid.values, band.grid.pitch
    lean = min(search, _STEEPEST * band.length / 2) / pitch
    parts = min(max(round(band.length / _PART), round(lean / 2), _FEWEST_PARTS), _MOST_PARTS, len(values))
    unlike = max(min(round(_PART * parts / band.length), parts // _FEWEST_PARTS), 1)
    found = sorted(_at_every_scale(values, band.grid.v, pitch, parts, unlike, lean).tolist())
    return [Candidate(v * pitch, tilt * pitch, contrast, blur * pitch) for v, tilt, contrast, blur in found]


@kernel
def _at_every_scale(values: Array, v: Array, pitch: float, parts: int, unlike: int, lean: float) -> Array:
    """Each edge's place, tilt, contrast and blur, in rows."""
    scans, rows = values.shape
    sums, counts = np.zeros((parts, rows), np.float32), np.zeros((parts, rows), np.float32)
    phases = np.zeros(parts)
    for part in range(parts):
        start, end = part * scans // parts, (part + 1) * scans // parts
        add_up(values[start:end], sums[part], counts[part])
        for i in range(start, end):
            phases[part] += v[i, rows // 2] / pitch / (end - start)
    taken, found, count, size = np.zeros((parts, rows), np.bool_), np.empty((rows, 4)), 0, 1
    path, scratch = np.empty(parts, np.int64), np.empty(paths.NOISE_SAMPLES + parts)
    least = 0.0
    while size == 1 or rows // size >= _FEWEST_ROWS:
        own, tilts = rows // size, math.ceil(lean / size)
        wide = parts, own + 2 * tilts
        slopes = Slopes(np.zeros(wide, np.float32), np.zeros(wide, np.float32), tilts, unlike, phases, path)
        work = np.zeros((5, own), np.float32)  # the paths' totals, and the best sum and tilt of either sign
        paths.differentiate(sums, counts, taken, work[0], slopes)
        first, count = count, count + _peel(slopes, least, taken, work, scratch, found[count:])
        for edge in found[first:count]:
            least = max(least, _QUIETEST * abs(edge[2]))
            edge[0], edge[1], edge[3] = size * (edge[0] + 0.5) - 0.5 - rows // 2, size * edge[1], size * edge[3]
        size *= _COARSER
        for part in range(parts):
            phases[part] /= _COARSER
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


@step
def _peel(slopes: Slopes, least_noise: float, taken: Array, work: Array, scratch: Array, found: Array) -> int:
    """Fill `found` with the edges of one scale. Returns how many."""
    totals, best, tilts = work[0], work[1:3], work[3:]
    needed, noise, count, known = evidence_needed(len(totals) * (2 * slopes.lean + 1), _FALSE_ALARMS), 0.0, 0, -1
    while known < count:  # A strong edge outshines its neighbours' paths, so look again once it is taken.
        paths.take_path(slopes, paths.best_paths(slopes, totals, best, tilts))
        least_noise = max(least_noise, _QUIETEST * best[_greatest(best)] / len(slopes.path))
        known, noise = count, noise or max(paths.noise_of(slopes, scratch), least_noise)
        while count < len(found):
            side, row = _greatest(best)
            sign, tilt, height = 1.0 - 2 * side, int(tilts[side, row]), best[side, row] / len(slopes.path)
            if not gaussian_evidence(height / noise) > needed:
                break
            best[side, row] = 0.0
            paths.take_path(slopes, tilt)
            top, (lasting, share) = sign * mean_slope(slopes, row), _lasting(slopes, row, sign, scratch)
            if not lasting > max(height, top * share) / 2:  # Specks made the sum, or edges that are taken.
                continue
            before, after = _descend(slopes, row, -1, sign, noise), _descend(slopes, row, 1, sign, noise)
            rise = min(lasting, share * (top - max(before.valley, after.valley)) - _DIP * noise)
            if rise > _PROMINENCE * top * share and gaussian_evidence(rise / noise) > needed:
                _describe(found[count], row, paths.finer_tilt(slopes, row, tilt), sign * height, before, after)
                _take(slopes, taken, best[side], tilts[side], (row - before.end, row + after.end, tilt), sign)
                count += 1
    return count


@step
def _greatest(best: Array) -> tuple[int, int]:
    side, row = 0, 0
    for s in range(2):
        for k in range(best.shape[1]):
            side, row = (s, k) if best[s, k] > best[side, row] else (side, row)
    return side, row


@step
def _lasting(slopes: Slopes, row: int, sign: float, scratch: Array) -> tuple[float, float]:
    """The path's mean free slope, where no part counts for much more than enough others show; and the share known."""
    parts, total, known = len(slopes.path), 0.0, 0
    for part in range(parts):
        scratch[part] = sign * slopes.free[part, row + slopes.path[part]]
        known += not math.isnan(slopes.known[part, row + slopes.path[part]])
    most = 2 * kth_smallest(scratch[:parts], parts - max(math.ceil(_SHOWN * known), 1))
    for part in range(parts):
        total += min(scratch[part], most)
    return total / parts, known / parts


@step
def _descend(slopes: Slopes, row: int, heading: int, sign: float, noise: float) -> _Side:
    """Walk down from a peak until the slope is gone, unknown, or clearly rises again."""
    top = sign * mean_slope(slopes, row)
    valley, previous, half, end, steps = top, top, 0.0, 0, 0
    while valley > 0:
        steps += 1
        slope = sign * mean_slope(slopes, row + heading * steps)
        if not slope < min(valley + max(2 * _DIP * noise, _PROMINENCE * top), top + noise):
            break
        if slope < top / 2 <= valley:
            half = steps - (top / 2 - slope) / (previous - slope)
        valley, end, previous = min(valley, slope), steps if slope < valley else end, slope
    half = half or end
    return _Side(valley, half, min(end, int(2 * half + 1)))


@step
def _describe(edge: Array, row: int, tilt: float, height: float, before: _Side, after: _Side) -> None:
    blur = (before.half + after.half) / WIDTH_AT_HALF
    edge[0], edge[1], edge[2] = row + (after.half - before.half) / 2, tilt, height * blur * math.sqrt(2 * math.pi)
    edge[3] = math.sqrt(max(blur**2 - paths.TAPS_BLUR**2, 0.0))


@step
def _take(slopes: Slopes, taken: Array, best: Array, tilts: Array, edge: tuple[int, int, int], sign: float) -> None:
    """Remove an edge's slopes from its first row to its last, and forget the best paths that touched them."""
    (first, last, tilt), rows = edge, len(best)
    for part in range(len(slopes.path)):
        shift = slopes.path[part] - slopes.lean
        for k in range(max(first + shift, 0), min(last + shift + 1, rows)):
            if sign * slopes.free[part, slopes.lean + k] > 0:
                slopes.free[part, slopes.lean + k], taken[part, k] = 0.0, True
    for k in range(rows):
        best[k] *= not first - abs(tilts[k] - tilt) <= k <= last + abs(tilts[k] - tilt)
