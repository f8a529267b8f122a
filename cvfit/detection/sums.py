"""A filter's response across a layer, and its sum along a line."""

import math
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, f32, inline, kernel, larger, smaller, step
from cvfit.core.order import best_run, random_index
from cvfit.core.statistics import robust_scale
from cvfit.features.noise import TILE
from cvfit.features.pyramid import Layer

_FLANK = 5  # pixels to each side that a response reads
_UNIT = 40  # A response of one standard deviation, in int8. So a star or a hot pixel counts for three at most.
_SAMPLES = 4096  # responses, which tell their scale to 2%
_ROUNDS = 8  # In each a line may treble, and turn by a pixel at its ends.
_CHUNK = 8  # lanes: sums over so many are nearly independent of each other
_BESIDE = 28  # pixels to each side of a line, where like sums show what chance gives
_FADED = 0.4  # of its mean response: with half, its ends would be unbiased, but it would hardly grow


class Summed(NamedTuple):
    first: int  # lanes
    last: int
    v: float  # The line is v + slope * u.
    slope: float
    sigmas: float  # with the response's sign


@inline
def _across_edge(lane: Array, v: int) -> float:
    """The slope, less that of the shading about it."""
    return lane[v + 1] - lane[v - 1] - f32(0.5) * ((lane[v + 5] - lane[v + 3]) + (lane[v - 3] - lane[v - 5]))


@inline
def _across_stroke(lane: Array, v: int) -> float:
    return lane[v] - f32(1 / 6) * (
        (lane[v - 5] + lane[v - 4] + lane[v - 3]) + (lane[v + 3] + lane[v + 4] + lane[v + 5])
    )


@inline
def _relative(layer: Layer, upright: bool, of_strokes: bool, lane: Array, u: int, v: int) -> float:
    """The response over the local noise; 0 under a mask."""
    row, column = (u // TILE, v // TILE) if upright else (v // TILE, u // TILE)
    noise = max(layer.noise[row, column], layer.gain * layer.floor[row, column])
    value = (_across_stroke(lane, v) if of_strokes else _across_edge(lane, v)) / noise
    return value if abs(value) < math.inf else 0.0


@kernel
def response_of(layer: Layer, upright: bool, of_strokes: bool) -> Array:
    """A row for each lane, in units of 1 / _UNIT standard deviations."""
    lanes = layer.values if upright else layer.values.T
    (count, length), sizes, seen = lanes.shape, np.empty(_SAMPLES), 0
    response = np.zeros((count, length), np.int8)
    for k in range(_SAMPLES if length > 2 * _FLANK else 0):
        u, v = random_index(0, 2 * k, count), _FLANK + random_index(0, 2 * k + 1, length - 2 * _FLANK)
        sizes[seen] = abs(_relative(layer, upright, of_strokes, lanes[u], u, v))
        seen += sizes[seen] > 0
    gain = _UNIT / robust_scale(sizes[:seen], 0)
    for u in range(count if seen else 0):
        lane = lanes[u]
        for v in range(_FLANK, length - _FLANK):
            value = gain * _relative(layer, upright, of_strokes, lane, u, v)
            response[u, v] = int(smaller(larger(value, -127), 127) + 128.5) - 128
    return response


@inline
def _at(response: Array, u: int, v: float) -> float:
    if not 0 <= v < response.shape[1] - 1:
        return 0.0
    pixel = int(v)
    return response[u, pixel] + (v - pixel) * (np.float64(response[u, pixel + 1]) - response[u, pixel])


@inline
def _pull(response: Array, u: int, v: float) -> tuple[float, float]:
    """The response's slope and its curvature: a line moves by the one over the other."""
    before, here, after = _at(response, u, v - 1), _at(response, u, v), _at(response, u, v + 1)
    return (after - before) / 2, 2 * here - before - after


@step
def _moved(response: Array, line: Summed) -> Summed:
    """One Newton step for the offset and the slope, of at most a pixel."""
    middle, half = (line.first + line.last) / 2, (line.last - line.first) / 2
    offset = tilt = stiffness = 0.0
    for u in range(line.first, line.last + 1):
        pull, curvature = _pull(response, u, line.v + line.slope * u)
        offset, tilt, stiffness = offset + pull, tilt + 3 * pull * (u - middle) / half, stiffness + curvature
    if not stiffness * line.sigmas > 0:
        return line
    offset, tilt = min(max(offset / stiffness, -1.0), 1.0), min(max(tilt / stiffness, -1.0), 1.0) / half
    return Summed(line.first, line.last, line.v + offset - tilt * middle, line.slope + tilt, line.sigmas)


@step
def _lengthened(response: Array, line: Summed, gains: Array) -> Summed:
    """Its ends go where the response falls below a share of its mean along the line."""
    size, sign, mean = line.last + 1 - line.first, math.copysign(1.0, line.sigmas), 0.0
    low, high = max(line.first - size, 0), min(line.last + size, len(response) - 1)
    for u in range(low, high + 1):
        gains[u] = sign * _at(response, u, line.v + line.slope * u)
        mean += gains[u] * (line.first <= u <= line.last) / size
    for u in range(low, high + 1):
        gains[u] -= _FADED * mean
    first, last, _ = best_run(gains[low : high + 1])
    return Summed(low + first, low + last, line.v, line.slope, line.sigmas) if last - first >= _CHUNK else line


@step
def _sigmas(response: Array, line: Summed) -> float:
    """Its sum, over the scatter of like sums beside it. So grain that runs one way is no line."""
    size, total, squares, count = line.last + 1 - line.first, 0.0, 0.0, 0
    for u in range(line.first, line.last + 1):
        total += _at(response, u, line.v + line.slope * u)
    for aside in range(-_BESIDE, _BESIDE + 1, 2):
        for first in range(
            max(line.first - 4 * _CHUNK, 0), min(line.last + 4 * _CHUNK, len(response) - _CHUNK) + 1, _CHUNK
        ):
            part, inside = 0.0, 0
            for u in range(first, first + _CHUNK):
                value = _at(response, u, line.v + aside + line.slope * u)
                part, inside = part + value, inside + (value != 0)
            if abs(aside) > _FLANK and inside:
                squares, count = squares + part * part, count + inside
    return total / math.sqrt(max(squares / count, _UNIT**2) * size) if count else 0.0


@kernel
def settle(response: Array, sigmas: float, u: float, v: float, slope: float, lanes: int) -> Summed:
    """From a segment of the transform to the line that it is part of."""
    line = Summed(
        max(int(u - lanes / 2 + 0.5), 0), min(int(u + lanes / 2), len(response) - 1), v - slope * u, slope, sigmas
    )
    if line.last - line.first < _CHUNK or _sigmas(response, line) / sigmas < 0.5:  # A stronger line has taken it.
        return Summed(0, 0, 0.0, 0.0, 0.0)
    gains = np.empty(len(response))
    for _ in range(_ROUNDS):
        line = _lengthened(response, _moved(response, line), gains)
    line = _moved(response, line)
    return Summed(line.first, line.last, line.v, line.slope, _sigmas(response, line))


@kernel
def shifts_along(response: Array, line: Summed, spacing: int) -> Array:
    """Where each station alone would put the line. They scatter widely, and that scatter gives its error."""
    shifts, stiffness = np.empty((line.last - line.first) // spacing + 1), 0.0
    for k in range(len(shifts)):
        u = line.first + k * spacing
        shifts[k], curvature = _pull(response, u, line.v + line.slope * u)
        stiffness += curvature / len(shifts)
    return shifts / (stiffness or math.nan)
