"""The brightness around one or a few close edges, and its least-squares fit.

    brightness = level + slopes of the light + the sum over edges of contrast * profile(distance)

The profile rises from -1/2 to 1/2. It is a mix of Gaussian-blurred steps of four widths, so it takes
the shape of any symmetric optics, and its centre is the edge whatever that shape.
"""

import math
from typing import NamedTuple

import numpy as np

from cvfit.calipers.cells import VALUE, U, V, place_of
from cvfit.core.compiled import Array, inline, kernel, larger, smaller, step, u32, u64

# The parameters. FADE_U and FADE_V are the relative change of contrast along and across the edge.
LEVEL, LEVEL_U, LEVEL_V, FADE_U, FADE_V, LOG_BLUR, MIX = range(7)
WIDTHS = (0.55, 1.7, 3.0)  # of the mixed-in steps, in blurs
EDGES = MIX + len(WIDTHS)  # Then come CONTRAST, OFFSET and SLOPE for each edge.
CONTRAST, OFFSET, SLOPE = range(3)
LEAST_BLUR = 0.2

_PER_UNIT, _END = 64, 6.0
_Z = np.arange(-_END * _PER_UNIT, _END * _PER_UNIT + 2) / _PER_UNIT
_STEP = np.array([0.5 * math.erf(z / math.sqrt(2)) for z in _Z])
_BELL = np.exp(-0.5 * _Z**2) / math.sqrt(2 * math.pi)


class Sensor(NamedTuple):
    floor: float
    ceiling: float
    noise: float


@inline
def unit_step(z: float) -> tuple[float, float]:
    """The normal distribution less 1/2, and its density, from a table."""
    place = (smaller(larger(z, -_END), _END) + _END) * _PER_UNIT
    k = u32(place)
    share, following = place - k, k + u32(1)
    return _STEP[k] + share * (_STEP[following] - _STEP[k]), _BELL[k] + share * (_BELL[following] - _BELL[k])


@inline
def _clipped(light: float, sensor: Sensor) -> tuple[float, float]:
    """The mean reading of a noisy pixel that clips, and how much of a change in the light it shows."""
    over, under = (light - sensor.ceiling) / sensor.noise, (sensor.floor - light) / sensor.noise
    reading, response = light, 1.0
    for z, sign in ((over, 1.0), (under, -1.0)):
        if z > -_END:
            chance, density = unit_step(z)
            reading -= sign * sensor.noise * (z * (chance + 0.5) + density)
            response -= chance + 0.5
    return reading, max(response, 0.0)


@step
def _add_edge(u: Array, v: Array, p: Array, first: int, mixed: bool, model: Array, rows: Array) -> None:
    """Add one edge to the model and to its derivatives. `first` is where its parameters start."""
    contrast, offset, slope, sharp = p[first + CONTRAST], p[first + OFFSET], p[first + SLOPE], math.exp(-p[LOG_BLUR])
    fade_u, fade_v = p[FADE_U], p[FADE_V]
    for i in range(len(model)):
        distance = v[i] - offset - slope * u[i]
        z, gain = distance * sharp, 1 + fade_u * u[i] + fade_v * distance
        plain, bell = unit_step(z)
        profile, rise = plain, bell
        if mixed:
            for k in range(len(WIDTHS)):
                other, other_bell = unit_step(z / WIDTHS[k])
                profile += p[MIX + k] * (other - plain)
                rise += p[MIX + k] * (other_bell / WIDTHS[k] - bell)
                rows[MIX + k, i] += contrast * gain * (other - plain)
        model[i] += contrast * gain * profile
        rows[FADE_U, i] += contrast * profile * u[i]
        rows[FADE_V, i] += contrast * profile * distance
        rows[LOG_BLUR, i] -= contrast * gain * rise * z
        move = -contrast * gain * rise * sharp
        rows[u64(first + CONTRAST), i], rows[u64(first + OFFSET), i] = gain * profile, move
        rows[u64(first + SLOPE), i] = move * u[i]


@step
def evaluate(u: Array, v: Array, p: Array, sensor: Sensor, shape: bool, model: Array, rows: Array) -> None:
    """The model at (u, v), and in `rows[k]` its derivative by parameter k. `shape` asks for MIX's too."""
    mixed = shape or p[MIX] != 0
    for k in range(FADE_U, EDGES if mixed else MIX):
        for i in range(len(model)):
            rows[k, i] = 0.0
    offset, slope = p[EDGES + OFFSET], p[EDGES + SLOPE]
    for i in range(len(model)):
        distance = v[i] - offset - slope * u[i]
        rows[LEVEL, i], rows[LEVEL_U, i], rows[LEVEL_V, i] = 1.0, u[i], distance
        model[i] = p[LEVEL] + p[LEVEL_U] * u[i] + p[LEVEL_V] * distance
    for first in range(EDGES, len(p), 3):
        _add_edge(u, v, p, first, mixed, model, rows)
    if sensor.ceiling < math.inf or sensor.floor > -math.inf:
        for i in range(len(model)):
            model[i], response = _clipped(model[i], sensor)
            for k in range(len(p)):
                rows[k, i] *= response


@inline
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@step
def _invert(matrix: Array) -> None:
    """In place, for a positive definite matrix (Gauss-Jordan)."""
    for k in range(len(matrix)):
        pivot, matrix[k, k] = 1 / matrix[k, k], 1.0
        for j in range(len(matrix)):
            matrix[k, j] *= pivot
        for i in range(len(matrix)):
            if i != k:
                factor, matrix[i, k] = matrix[i, k], 0.0
                for j in range(len(matrix)):
                    matrix[i, j] -= factor * matrix[k, j]


@step
def _normal_equations(
    rows: Array, weights: Array, residuals: Array, free: Array, weighted: Array, matrix: Array, pull: Array
) -> None:
    for j in range(len(free)):
        for k in range(j + 1):
            matrix[j, k] = matrix[k, j] = 0.0
        matrix[j, j], pull[j] = 1e300, 0.0  # A fixed parameter is infinitely stiff.
        if free[j]:
            for i in range(len(weights)):
                weighted[i] = weights[i] * rows[j, i]
            pull[j] = _dot(weighted, residuals)
            for k in range(j + 1):
                if free[k]:
                    matrix[j, k] = matrix[k, j] = _dot(weighted, rows[k])
            matrix[j, j] = matrix[j, j] * (1 + 1e-10) + 1e-12


@kernel
def fit_model(
    cells: Array, weights: Array, p: Array, free: Array, sensor: Sensor, mix_prior: float, half: float, precision: float
) -> tuple[Array, Array, float]:
    """Improve the free parameters in place by Gauss-Newton, until edges move less than `precision` blurs.

    Returns their covariance, the cells' residuals and the pixels' noise. `half` is half the guide's length.
    """
    count, size, mixed, noise = len(weights), len(p), free[MIX], sensor.noise
    model, rows, scratch = np.empty(count), np.empty((size, count)), np.empty(count)
    matrix, pull, change = np.empty((size, size)), np.empty(size), np.empty(size)
    for attempt in range(60):
        evaluate(cells[U], cells[V], p, Sensor(sensor.floor, sensor.ceiling, noise), mixed, model, rows)
        squares = seen = 0.0
        for i in range(count):
            model[i] = cells[VALUE, i] - model[i]
            squares, seen = squares + weights[i] * model[i] ** 2, seen + rows[LEVEL, i] * (weights[i] > 0)
        _normal_equations(rows, weights, model, free, scratch, matrix, pull)
        for k in range(MIX, EDGES if mixed else MIX):
            matrix[k, k], pull[k] = matrix[k, k] + (noise / mix_prior) ** 2, pull[k] - p[k] * (noise / mix_prior) ** 2
        _invert(matrix)
        for k in range(size):
            change[k] = _dot(matrix[k], pull)
        noise = math.sqrt(max(squares - _dot(change, pull), 1e-12 * seen) / max(seen - size, 1.0))
        blur = math.exp(p[LOG_BLUR])
        stride = abs(change[LOG_BLUR]) if blur > 1.001 * LEAST_BLUR or change[LOG_BLUR] > 0 else 0.0
        for first in range(EDGES, size, 3):
            moved = abs(change[first + OFFSET]) + half * abs(change[first + SLOPE])
            stride = max(stride, max(0.5 * moved / blur, abs(change[first + CONTRAST] / p[first + CONTRAST])))
        share = min(0.5 / stride, 1.0 if attempt < 15 else 0.4)  # Short steps keep a poor start from overshooting.
        for k in range(size):
            p[k] += share * change[k]
        p[LOG_BLUR] = max(p[LOG_BLUR], math.log(LEAST_BLUR))
        if not stride > precision:
            break
    for k in range(size):
        amount = share * change[k]
        for i in range(count if free[k] else 0):
            model[i] -= amount * rows[k, i]
        for j in range(size):
            matrix[k, j] *= noise * noise
    return matrix, model, noise


@kernel
def stretch_shifts(cells: Array, starts: Array, weights: Array, p: Array, sensor: Sensor) -> tuple[Array, Array, Array]:
    """How far each edge lies from its line in each stretch, the precision of that, and what misfit is left.

    The misfit is the mean square of the stretch's cells, in pixel noises.
    """
    stretches, edges, longest = len(starts) - 1, (len(p) - EDGES) // 3, 0
    for s in range(stretches):
        longest = max(longest, starts[s + 1] - starts[s])
    shifts, precisions, misfits = np.zeros((edges, stretches)), np.zeros((edges, stretches)), np.zeros(stretches)
    buffer, rows, local, blur = np.empty(longest), np.empty((len(p), longest)), p.copy(), math.exp(p[LOG_BLUR])
    for s in range(stretches):
        low, high = starts[s], starts[s + 1]
        model, values, w = buffer[: high - low], cells[VALUE, low:high], weights[low:high]
        for _ in range(8):
            for e in range(edges):
                local[EDGES + 3 * e + OFFSET] = p[EDGES + 3 * e + OFFSET] + shifts[e, s]
            evaluate(cells[U, low:high], cells[V, low:high], local, sensor, False, model, rows)
            squares = moved = 0.0
            for i in range(len(model)):
                squares += w[i] * (values[i] - model[i]) ** 2
            for e in range(edges):
                row, pull, stiffness = rows[EDGES + 3 * e + OFFSET], 0.0, 1e-30
                for i in range(len(model)):
                    pull, stiffness = pull + w[i] * row[i] * (values[i] - model[i]), stiffness + w[i] * row[i] ** 2
                shifts[e, s] += min(max(pull / stiffness, -blur), blur)
                precisions[e, s], moved = stiffness / sensor.noise**2, max(moved, abs(pull / stiffness))
                squares -= pull * pull / stiffness if abs(pull / stiffness) < 0.3 * blur else 0.0
            misfits[s] = squares / max(len(model) - edges, 1) / sensor.noise**2
            if moved < 0.3 * blur:
                break
    return shifts, precisions, misfits


@step
def rebase(shifts: Array, previous: Array, p: Array, length: float) -> None:
    """Keep the stretches' positions as they are while the lines move from `previous` to `p`."""
    for e in range(len(shifts)):
        offset, slope = EDGES + 3 * e + OFFSET, EDGES + 3 * e + SLOPE
        for s in range(shifts.shape[1]):
            shifts[e, s] -= (
                p[offset] - previous[offset] + (p[slope] - previous[slope]) * place_of(s, shifts.shape[1], length)
            )


@inline
def nearest_edge(p: Array, u: float, v: float) -> float:
    nearest = math.inf
    for first in range(EDGES, len(p), 3):
        nearest = min(nearest, abs(v - p[first + OFFSET] - p[first + SLOPE] * u))
    return nearest


@kernel
def predict(u: Array, v: Array, p: Array, sensor: Sensor) -> Array:
    model = np.empty(len(u))
    evaluate(u, v, p, sensor, False, model, np.empty((len(p), len(u))))
    return model
