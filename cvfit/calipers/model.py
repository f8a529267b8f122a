"""A mean profile as a sum of symmetric blurred steps, for what a free curve cannot tell.

That is the middle of a step at the noise limit, where its neighbours overlap it, and where the sensor clipped it.

    brightness = level + tilt * d + (1 + fade * d) * the sum over steps of contrast * shape(d - place)

The shape mixes Gaussian steps of four widths, so it fits defocus, sharpening and glow alike.
"""

import math
import operator
from typing import Any, NamedTuple

import numpy as np

from cvfit.calipers.curve import DISTANCE, VALUE, WEIGHT
from cvfit.core.compiled import Array, inline, kernel, larger, smaller, step, u32
from cvfit.core.solving import dot, invert_in_place

LEVEL, TILT, FADE, LOG_BLUR, MIX = range(5)  # The parameters. After the mix come each step's two.
_WIDTHS = (0.55, 1.7, 3.0)  # of the mixed-in steps, in blurs
_STEEPER = [1 / width - 1 for width in _WIDTHS]
STEPS = MIX + len(_WIDTHS)
CONTRAST, PLACE = range(2)
# How far parameters may be from their starts, as standard deviations. They matter only where the pixels are silent.
FIXED, _FREE, _BLUR_SPREAD, _FADE_SPREAD = 1e-6, 1e3, 0.4, 0.02  # The last is per blur.
_MIXED_LIGHT = 0.25  # of a fade that is expected
_UNEVEN, _GLARE = 1.5, 4.5  # standard errors of tilt that may be noise; the gain in chi squared that shows glare
_BEYOND = 1.5  # From inside the sensor's limits a fit would not find the light that was clipped, so it starts beyond.
_MOST_ROUNDS, _LONGEST, _NEAR, _SETTLED = 40, 0.4, 0.15, 0.03  # moves, in blurs
_WORTH, _IDLE = 0.03, 0.1  # A move must promise this share of a misfit's chi squared, and this much in any case.
_HOPELESS = 0.02  # of the strip's range: a fit that can promise no less a misfit is given up
_LEAST_SKEW = 2.5e-4  # of the contrast: bins and pixels leave this much in a symmetric step
_CHANCE = 4.0  # standard deviations of chi squared

_PER_UNIT, _END = 64, 6.0
_Z = np.arange(-_END * _PER_UNIT, _END * _PER_UNIT + 2) / _PER_UNIT
_STEP = np.array([0.5 * math.erf(z / math.sqrt(2)) for z in _Z])
_BELL = np.exp(-0.5 * _Z**2) / math.sqrt(2 * math.pi)


class Freedom(NamedTuple):
    """The spreads of the narrow and the wide shares of the mix, and of each place in blurs."""

    narrow: float
    wide: float
    place: float


ANY_OPTICS, GAUSSIAN = Freedom(0.4, 0.7, 2.0), Freedom(FIXED, FIXED, 2.0)


class Sensor(NamedTuple):
    black: float  # the value of no light, or minus infinity to take the light for even
    floor: float
    ceiling: float
    noise: float


@inline
def _unit_step(z: float) -> tuple[float, float]:
    """The normal distribution less 1/2, and its density, from a table."""
    place = (smaller(larger(z, -_END), _END) + _END) * _PER_UNIT
    k = u32(place)
    share, following = place - k, k + u32(1)
    return _STEP[k] + share * (_STEP[following] - _STEP[k]), _BELL[k] + share * (_BELL[following] - _BELL[k])


@inline
def _clipped(light: float, sensor: Sensor) -> tuple[float, float]:
    """The mean reading of a noisy pixel that clips, and how much of a change in the light it shows."""
    reading, response = light, 1.0
    for sign, limit in ((1.0, sensor.ceiling), (-1.0, sensor.floor)):
        z = sign * (light - limit) / sensor.noise
        if z > -_END:
            chance, density = _unit_step(z)
            reading -= sign * sensor.noise * (z * (chance + 0.5) + density)
            response -= chance + 0.5
    return reading, max(response, 0.0)


@step
def _evaluate(bins: Array, p: Array, sensor: Sensor, fitted: Array, rows: Array) -> None:
    """The model at each bin, and in `rows` its derivatives by each parameter."""
    sharpness = math.exp(-p[LOG_BLUR])
    for b in range(len(bins)):
        distance, total = bins[b, DISTANCE], 0.0
        light = 1 + p[FADE] * distance
        for k in range(LOG_BLUR, STEPS):
            rows[k, b] = 0.0
        for first in range(STEPS, len(p), 2):
            z, contrast = (distance - p[first + PLACE]) * sharpness, light * p[first + CONTRAST]
            plain, bell = _unit_step(z)
            shape, rise = plain, bell
            for k in range(len(_WIDTHS)):
                other, other_bell = _unit_step(z / _WIDTHS[k])
                shape, rise = shape + p[MIX + k] * (other - plain), rise + p[MIX + k] * (other_bell / _WIDTHS[k] - bell)
                rows[MIX + k, b] += contrast * (other - plain)
            total, rows[LOG_BLUR, b] = total + p[first + CONTRAST] * shape, rows[LOG_BLUR, b] - contrast * rise * z
            rows[first + CONTRAST, b], rows[first + PLACE, b] = light * shape, -contrast * rise * sharpness
        rows[LEVEL, b], rows[TILT, b], rows[FADE, b] = 1.0, distance, distance * total
        fitted[b], response = _clipped(p[LEVEL] + p[TILT] * distance + light * total, sensor)
        for k in range(len(p) if response < 1 else 0):
            rows[k, b] *= response


@step
def _start(bins: Array, steps: Array, blur: float, sensor: Sensor, freedom: Freedom, prior: Array) -> None:
    """Set the rows of `prior`: each parameter's start, and its spread."""
    floored, ceiled, centres, spreads = sensor.floor > -math.inf, sensor.ceiling < math.inf, prior[0], prior[1]
    gain, pivot = _BEYOND if floored or ceiled else 1.0, (1 + floored - ceiled) / 2
    centres[LEVEL], spreads[LEVEL] = pivot + gain * ((bins[0, VALUE] + bins[-1, VALUE]) / 2 - pivot), _FREE
    centres[LOG_BLUR], spreads[LOG_BLUR] = math.log(gain * blur), _BLUR_SPREAD
    spreads[TILT], spreads[FADE] = _FREE, (_FADE_SPREAD if sensor.black > -math.inf else FIXED) / blur
    for k in range(MIX, STEPS):
        spreads[k] = freedom.wide if k > MIX else freedom.narrow
    for k in range(len(steps)):
        first = STEPS + 2 * k
        centres[first + CONTRAST] = spreads[first + CONTRAST] = gain * steps[k, CONTRAST]
        centres[first + PLACE], spreads[first + PLACE] = steps[k, PLACE], freedom.place * blur


@step
def _expected_fade(p: Array, covariance: Array, black: float) -> float:
    """Light that tilts the level fades the contrast in proportion. Glare does not, but must be plain to see."""
    share = max(1 - _UNEVEN**2 * covariance[TILT, TILT] / p[TILT] ** 2, 0.0)
    fade = share * p[TILT] / max(p[LEVEL] - black, abs(p[STEPS + CONTRAST]) / 2)
    return 0.0 if (p[FADE] - fade) ** 2 - p[FADE] ** 2 > _GLARE * covariance[FADE, FADE] else fade


@step
def _costs(bins: Array, fitted: Array, noise: float, p: Array, prior: Array) -> tuple[float, float]:
    """Chi squared of the bins, and of the prior."""
    of_bins = of_prior = 0.0
    for b in range(len(bins)):
        of_bins += bins[b, WEIGHT] * (bins[b, VALUE] - fitted[b]) ** 2
    for k in range(len(p)):
        of_prior += ((p[k] - prior[0, k]) / prior[1, k]) ** 2
    return of_bins / noise**2, of_prior


@step
def _newton(bins: Array, work: Array, noise: float, p: Array, prior: Array, covariance: Array, moves: Array) -> float:
    """Set the covariance, and in `moves[0]` the Gauss-Newton move. Returns its length, in blurs."""
    size, change, pull = len(p), moves[0], moves[1]
    fitted, weighted = work[size], work[size + 1]
    for j in range(size):
        pull[j] = (prior[0, j] - p[j]) / prior[1, j] ** 2
        for b in range(len(bins)):
            weighted[b] = work[j, b] * bins[b, WEIGHT] / noise**2
            pull[j] += weighted[b] * (bins[b, VALUE] - fitted[b])
        for k in range(j + 1):
            covariance[j, k] = covariance[k, j] = dot(weighted, work[k]) + (j == k) / prior[1, j] ** 2
    invert_in_place(covariance)
    for k in range(size):
        change[k] = dot(covariance[k], pull)
    length = abs(change[LOG_BLUR]) / 2
    for first in range(STEPS, size, 2):
        length = max(length, abs(change[first + PLACE]) * math.exp(-p[LOG_BLUR]))
        length = max(length, abs(change[first + CONTRAST] / p[first + CONTRAST]) / 2)
    return length


@inline
def _move(p: Array, change: Array, share: float) -> None:
    for k in range(len(p)):
        p[k] += share * change[k]


@step
def _minimise(
    bins: Array, sensor: Sensor, prior: Array, p: Array, work: Array, covariance: Array, moves: Array, limits: Any
) -> bool:
    """Improve `p` until a move is `short` or not worth making. Returns False if the misfit is hopeless."""
    (short, by_chance, hopeless), fitted, change, lowest, share = limits, work[len(p)], moves[0], math.inf, 0.0
    for _ in range(_MOST_ROUNDS):
        _evaluate(bins, p, sensor, fitted, work)
        cost = sum(_costs(bins, fitted, sensor.noise, p, prior))
        if cost >= lowest:  # That went too far: half the way back.
            share /= 2
            _move(p, change, -share)
            continue
        lowest, length = cost, _newton(bins, work, sensor.noise, p, prior, covariance, moves)
        gain = dot(change, moves[1])
        if not cost - gain <= max(hopeless, gain):
            return False
        if length < short:
            _move(p, change, 1.0)
            for b in range(len(bins)):
                fitted[b] += dot(work[: len(p), b], change)
        if length < short or gain < max(_WORTH * (cost - by_chance), _IDLE):
            return True
        share = min(_LONGEST / length, 1.0)
        _move(p, change, share)
    _move(p, change, -share)  # back to the best so far
    _evaluate(bins, p, sensor, fitted, work)
    return True


@step
def _skew(bins: Array, work: Array, covariance: Array, first: Array, blur: float, noise: float, pull: Array) -> float:
    """How much of a lopsided shape the residuals hold at the step with these parameters, in standard errors."""
    score, power, fitted, weighted = 0.0, 0.0, work[len(pull)], work[len(pull) + 1]
    for b in range(len(bins)):
        z = (bins[b, DISTANCE] - first[PLACE]) / blur
        shape = (z * z - 1) * _unit_step(z)[1]
        weighted[b] = shape * bins[b, WEIGHT] / noise**2
        score, power = score + weighted[b] * (bins[b, VALUE] - fitted[b]), power + weighted[b] * shape
    for k in range(len(pull)):
        pull[k] = dot(weighted, work[k])
    for k in range(len(pull)):  # What the parameters can take up is no evidence.
        power -= pull[k] * dot(covariance[k], pull)
    return score / power / math.sqrt(1 / power + (_LEAST_SKEW * first[CONTRAST]) ** 2)


@kernel
def fit_steps(bins: Array, steps: Array, blur: float, exposure: Any, optics: Any) -> tuple[Any, ...]:
    """Fit from each step's contrast and place, for the fields of a `Sensor` and a `Freedom`.

    Returns the parameters, their covariance, the model at the bins, each step's skew, chi squared, and the root mean
    square of the misfit beyond the noise.
    """
    sensor, size, count = Sensor(*exposure), STEPS + 2 * len(steps), len(bins)
    prior, moves, covariance = np.zeros((2, size)), np.zeros((2, size)), np.zeros((size, size))
    work, skews = np.empty((size + 2, count)), np.empty(len(steps))  # the derivatives, the model, and a spare row
    _start(bins, steps, blur, sensor, Freedom(*optics), prior)
    p, fitted, by_chance, pixels = prior[0].copy(), work[size], count + _CHANCE * math.sqrt(2 * count), 0.0
    for b in range(count):
        pixels += bins[b, WEIGHT]
    clipped = sensor.floor > -math.inf or sensor.ceiling < math.inf  # That is too far from linear to give up early.
    hopeless = math.inf if clipped else by_chance + pixels * (_HOPELESS / sensor.noise) ** 2
    if _minimise(bins, sensor, prior, p, work, covariance, moves, (_NEAR, by_chance, hopeless)):
        prior[0, FADE] = _expected_fade(p, covariance, sensor.black)  # A free one would cost a third of the precision.
        prior[1, FADE] = _MIXED_LIGHT * abs(prior[0, FADE]) + FIXED / blur
        _minimise(bins, sensor, prior, p, work, covariance, moves, (_SETTLED, by_chance, hopeless))
    for k in range(len(steps)):
        skews[k] = _skew(bins, work, covariance, p[STEPS + 2 * k :], blur, sensor.noise, moves[1])
    chi2 = _costs(bins, fitted, sensor.noise, p, prior)[0]
    return p, covariance, fitted, skews, chi2, sensor.noise * math.sqrt(max(chi2 - by_chance, 0.0) / pixels)


@kernel
def predict(distances: Array, p: Array) -> Array:
    """The light, before any clipping."""
    values, sensor = np.empty(len(distances)), Sensor(0.0, -math.inf, math.inf, 1.0)
    _evaluate(distances.reshape((-1, 1)), p, sensor, values, np.empty((len(p), len(distances))))
    return values


def blur_of(p: list[float]) -> float:
    """Of the Gaussian step that is as steep as the shape."""
    steepness = 1 + sum(map(operator.mul, p[MIX:STEPS], _STEEPER))
    return math.exp(p[LOG_BLUR]) / steepness if steepness > 0 else math.nan
