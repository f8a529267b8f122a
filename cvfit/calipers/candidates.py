"""The coarse search: straight edges in the band, to about half a pixel."""

import math
from typing import NamedTuple

import numpy as np

from cvfit.calipers.band import Band
from cvfit.core.compiled import Array, inline, kernel, smaller, step
from cvfit.core.order import kth_smallest, median
from cvfit.core.statistics import evidence_needed, gaussian_evidence, robust_scale

_MOST_EDGES = 12
_FALSE_ALARMS = 2e-5  # edges in a search of noise, if the noise were known exactly
_TILT = 0.2  # An edge may lean this much from the guide, or 24 px from end to end if that is more.


class Candidate(NamedTuple):
    offset: float  # v at the middle of the guide
    slope: float
    contrast: float  # positive if it gets brighter with v
    blur: float
    present: Array  # in each of a few equal parts along the guide


def find_candidates(band: Band, length: float, search: float, reach: float) -> list[Candidate]:
    """The edges within `reach` of the guide, in order across it. `search` bounds how far they lean."""
    parts, lean = min(max(int(length / 10), 3), 16), min(search, max(_TILT * length / 2, 12.0))
    profiles = _profiles(band.u, band.v, band.values, length, reach, parts)
    for smoothing in (1.0, 3.0):  # The second is for a soft edge.
        table, present = _strongest_edges(profiles, smoothing, int(lean + 0.5))
        if len(table) and table[0, 3] < 2.5:
            break
    found = [
        Candidate(middle - reach, 2 * tilt / length, contrast, blur, present[k])
        for k, (middle, tilt, contrast, blur) in enumerate(table.tolist())
    ]
    if len(found) < 2:
        return found
    return sorted(
        (edge for edge in found if not any(_outshone(edge, other) for other in found)), key=lambda e: e.offset
    )


def _outshone(edge: Candidate, other: Candidate) -> bool:
    """Whether `edge` is only a few specks or burrs in a row, or the echo that sharpening leaves beside `other`."""
    strength, extent = edge.contrast / other.contrast, np.count_nonzero(edge.present) / np.count_nonzero(other.present)
    if extent < 0.6 and abs(strength) * extent < 0.4:
        return True
    return -0.3 < strength < 0.15 and abs(edge.offset - other.offset) < 3 + 3 * other.blur


@kernel
def _profiles(u: Array, v: Array, values: Array, length: float, reach: float, parts: int) -> Array:
    """Mean brightness by part and by whole pixels across; NaN outside the image."""
    columns, bins = int(2 * reach) + 2, np.empty(len(u), np.uint32)
    for i in range(len(u)):
        bins[i] = np.int32(smaller((u[i] / length + 0.5) * parts, parts - 0.5)) * columns + np.int32(v[i] + reach + 0.5)
    sums, counts, half = np.zeros(parts * columns), np.zeros(parts * columns, np.int32), len(u) // 2
    for i in range(half):  # Two places at once: neighbours share a bin, and would wait for each other.
        for j in (i, i + half):
            sums[bins[j]] += values[j]
            counts[bins[j]] += 1
    for k in range(len(sums)):
        sums[k] /= counts[k]
    return sums.reshape(parts, columns)


@step
def _differentiate(profiles: Array, taps: Array, slopes: Array, scratch: Array) -> float:
    """Fill `slopes`, less the even slope of the lighting; 0 where unknown. Returns their noise."""
    count, (parts, columns) = 0, profiles.shape
    for part in range(parts):
        for column in range(len(taps), columns - len(taps)):
            for k in range(len(taps)):
                slopes[part, column] += taps[k] * (profiles[part, column + k + 1] - profiles[part, column - k - 1])
            scratch[count] = slopes[part, column]
            count += not math.isnan(scratch[count])
    if count < 8:
        return math.inf
    even, count, largest = median(scratch[:count]), 0, 0.0
    for part in range(parts):
        for column in range(len(taps), columns - len(taps)):
            slope = slopes[part, column]
            largest = largest if math.isnan(slope) else max(largest, abs(slope))
            slopes[part, column] = 0.0 if math.isnan(slope) else slope - even
            if part and slopes[part, column] and slopes[part - 1, column]:  # Edges cancel between parts.
                scratch[count], count = abs(slopes[part, column] - slopes[part - 1, column]), count + 1
    enough = 2 * count > parts * (columns - 2 * len(taps)) / 4
    noise = robust_scale(scratch[:count], 0) / math.sqrt(2) if enough else 0.0  # A difference has the noise of two.
    return max(noise, 0.01 * largest)


@inline
def _shift(tilt: float, part: int, parts: int) -> float:
    return tilt * ((2 * part + 1) / parts - 1)


@step
def _best_line(slopes: Array, lean: int, totals: Array) -> tuple[int, int, float]:
    """The column, tilt and sum of the straight path along which the slopes add up to most."""
    (parts, columns), best = slopes.shape, (0, 0, 0.0)
    for tilt in range(-lean, lean + 1):
        for column in range(columns):
            totals[column] = 0.0
        for part in range(parts):
            shift = math.floor(_shift(tilt, part, parts) + 0.5)
            source, target = slopes[part, max(shift, 0) :], totals[max(-shift, 0) :]
            for k in range(columns - abs(shift)):
                target[k] += source[k]
        for column in range(columns):
            if abs(totals[column]) * (1 - 1e-6 * abs(tilt)) > abs(best[2]):
                best = (column, tilt, totals[column] * (1 - 1e-6 * abs(tilt)))
    return best


@step
def _take_lobe(row: Array, column: int, sign: float, noise: float) -> tuple[float, float, float]:
    """Remove the bump of this sign at about `column`. Returns its height, area and centre."""
    column = min(max(column, 2), len(row) - 3)
    column += (
        1 if sign * row[column + 1] > sign * row[column] else -1 if sign * row[column - 1] > sign * row[column] else 0
    )
    height, area, moment = max(sign * row[column], 0.0), 0.0, 0.0
    for heading in (-1, 1):
        k, lowest = column + (heading > 0), height
        while 0 <= k < len(row) and 0 < sign * row[k] <= lowest + 2 * noise:
            lowest, area, moment = min(lowest, sign * row[k]), area + sign * row[k], moment + sign * row[k] * k
            row[k], k = 0.0, k + heading
    return height, area, moment / area if area else column


@kernel
def _strongest_edges(profiles: Array, smoothing: float, lean: int) -> tuple[Array, Array]:
    """Rows of column, tilt, contrast and blur, and in which parts each edge shows."""
    parts, taps, total = len(profiles), np.empty(int(2.5 * smoothing)), 0.0
    for k in range(len(taps)):
        taps[k] = (k + 1) * math.exp(-0.5 * ((k + 1) / smoothing) ** 2)
        total += 2 * (k + 1) * taps[k]
    for k in range(len(taps)):
        taps[k] /= total
    slopes, scratch, lobes = np.zeros(profiles.shape), np.empty(profiles.size), np.empty((4, parts))
    noise = _differentiate(profiles, taps, slopes, scratch)
    table, present, count = np.empty((_MOST_EDGES, 4)), np.empty((_MOST_EDGES, parts), np.bool_), 0
    needed = evidence_needed(profiles.shape[1] * (2 * lean + 1), _FALSE_ALARMS)
    for _ in range(_MOST_EDGES):
        column, tilt, total = _best_line(slopes, lean, scratch)
        if not gaussian_evidence(total / (noise * math.sqrt(parts))) > needed:
            break
        sign, height, area, shift, seen = math.copysign(1.0, total), 0.0, 0.0, 0.0, 0
        for part in range(parts):
            expected = column + _shift(tilt, part, parts)
            lobes[0, part], lobes[1, part], centre = _take_lobe(slopes[part], int(expected + 0.5), sign, noise)
            lobes[2, part], lobes[3, part] = min(max(centre - expected, -1.0), 1.0), lobes[0, part]
        usual = kth_smallest(lobes[3], parts - 1 - parts // 5)
        for part in range(parts):
            present[count, part] = lobes[0, part] > 0.4 * usual
            if present[count, part]:
                height, area, shift, seen = (
                    height + lobes[0, part],
                    area + lobes[1, part],
                    shift + lobes[2, part],
                    seen + 1,
                )
        if seen and usual > 0.4 * abs(total) / parts:  # Otherwise a speck made the whole sum.
            blur = math.sqrt(max((area / height) ** 2 / (2 * math.pi) - smoothing**2, 0.3))
            table[count, 0], table[count, 1], table[count, 2], table[count, 3] = (
                column + shift / seen,
                tilt,
                sign * area / seen,
                blur,
            )
            count += 1
    return table[:count], present[:count]
