"""A band's slopes across the guide, in a few parts along it, and their sums along straight paths.

A path crosses the guide's middle at a row, and its `tilt` is how many rows further it is at the guide's end.
"""

import math
from typing import NamedTuple

from cvfit.core.compiled import Array, f32, inline, step, u64
from cvfit.core.statistics import robust_scale

_KNOWN = 0.2  # of the parts must be neither masked nor outside the image
TAPS, TAPS_BLUR = (0.36, 0.07), 0.8  # a Gaussian's derivative, and its standard deviation in rows
NOISE_SAMPLES = 200  # give a scale to 8%
_BLOCKS, _MOST_ALIKE = 4, 1.5  # Grain makes long blocks up to this much noisier. Any more is the scene.


class Slopes(NamedTuple):
    """The tables are `(parts, rows)`, with `lean` more rows on either side."""

    known: Array  # NaN outside the image
    free: Array  # 0 there, and where an edge was found already
    lean: int  # the greatest tilt
    unlike: int  # so many parts are long enough to differ from the next in fine grain
    phases: Array  # for each part, how far its rows truly lie from their numbers
    path: Array  # for each part, where in the tables the present path through row 0 is


@inline
def _position(part: int, parts: int) -> float:
    """From -1 to 1 along the guide."""
    return (2 * part + 1) / parts - 1


@step
def take_path(slopes: Slopes, tilt: int) -> None:
    for part in range(len(slopes.path)):
        slopes.path[part] = slopes.lean + math.floor(tilt * _position(part, len(slopes.path)) + 0.5)


@step
def differentiate(sums: Array, counts: Array, taken: Array, y: Array, slopes: Slopes) -> None:
    """Fill the tables from the brightness in as many rows as the spare `y` has."""
    inner = len(TAPS)
    for part in range(len(sums)):
        for k in range(slopes.known.shape[1]):
            slopes.known[part, k], slopes.free[part, k] = math.nan, 0.0
        for k in range(len(y)):
            y[k] = sums[part, k] / counts[part, k]
        known, free = slopes.known[part, slopes.lean + inner :], slopes.free[part, slopes.lean + inner :]
        for k in range(len(y) - 2 * inner):
            near, far = y[k + 3] - y[k + 1], y[k + 4] - y[k]
            known[k] = slope = f32(TAPS[0]) * near + f32(TAPS[1]) * (near + near if math.isnan(far) else far)
            free[k] = f32(0) if math.isnan(slope) | taken[part, k + inner] else slope


@step
def best_paths(slopes: Slopes, totals: Array, best: Array, tilts: Array) -> int:
    """For rising and for falling edges through each row: the greatest sum of free slopes, and the tilt that gives it.

    Returns the tilt of the band as a whole, along which least cancels.
    """
    rows, usual, most = len(totals), 0, 0.0
    for k in range(rows):
        best[0, k] = best[1, k] = totals[k] = 0.0
    for turn in range(2 * slopes.lean + 1):
        tilt, power = (turn + 1) // 2 * (1 if turn % 2 else -1), f32(0)  # Of equal sums, the least tilt stays.
        take_path(slopes, tilt)
        for part in range(len(slopes.path)):
            free = slopes.free[part, u64(slopes.path[part]) :]
            for k in range(rows):
                totals[k] += free[k]
        for side in range(2):
            for k in range(rows):
                total = -totals[k] if side else totals[k]
                tilts[side, k] = tilt if total > best[side, k] else tilts[side, k]
                best[side, k] = total if total > best[side, k] else best[side, k]
        for k in range(rows):
            power, totals[k] = power + abs(totals[k]), 0.0
        usual, most = (tilt, power) if power > most else (usual, most)
    return usual


@step
def noise_of(slopes: Slopes, scratch: Array) -> float:
    """Of a path's mean slope, from differences along the present path, in which edges cancel.

    Short blocks of parts give it more exactly, and long ones show how alike neighbours are.
    """
    known, path, parts, noise = slopes.known, slopes.path, len(slopes.path), 0.0
    for block in (slopes.unlike, max(round(parts / _BLOCKS), slopes.unlike)):
        starts, count = parts - 2 * block + 1, 0
        samples = starts * (known.shape[1] - 2 * slopes.lean)
        for sample in range(0, samples, samples // NOISE_SAMPLES + 1):
            first, row, difference = sample % starts, sample // starts, 0.0
            for part in range(first, first + block):
                difference += known[part, row + path[part]] - known[part + block, row + path[part + block]]
            scratch[count] = abs(difference)
            count += not math.isnan(difference)
        own = robust_scale(scratch[:count], 0) / math.sqrt(2 * block * parts) if count else 0.0
        noise = min(max(own, noise), _MOST_ALIKE * noise) if noise else own
    return noise


@step
def mean_slope(slopes: Slopes, row: int) -> float:
    """Along the present path through a row; NaN if too little of that is known."""
    total, count = 0.0, 0
    for part in range(len(slopes.path)):
        place = row + slopes.path[part]
        slope = slopes.known[part, place] if 0 <= place < slopes.known.shape[1] else math.nan
        total, count = (total, count) if math.isnan(slope) else (total + slope, count + 1)
    return total / count if count >= _KNOWN * len(slopes.path) else math.nan


@step
def finer_tilt(slopes: Slopes, row: int, tilt: int) -> float:
    """Between whole rows: one Newton step on the sum of the parabolas through each part's three slopes."""
    rise = bend = 0.0
    for part in range(len(slopes.path)):
        lever, known = _position(part, len(slopes.path)), slopes.known[part]
        place = min(max(row + slopes.path[part], 1), len(known) - 2)
        slope = (known[place + 1] - known[place - 1]) / 2
        curvature = known[place - 1] + known[place + 1] - 2 * known[place]
        if not math.isnan(curvature):
            rise += lever * (slope + curvature * (slopes.lean + row + tilt * lever - slopes.phases[part] - place))
            bend += lever * lever * curvature
    return tilt - min(max(rise / bend, -0.5), 0.5) if bend else tilt
