"""From pixel values to one linear brightness: gamma, colour, hot pixels, and where the sensor clipped."""

import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, f32, f64, inline, kernel, larger, smaller, step
from cvfit.core.errors import positive
from cvfit.core.solving import dot
from cvfit.features.tones import Gamma, decoded, white_of

_SPECK = 3  # px: the widest cluster of hot or dead pixels
_BEYOND, _NOISES = 0.1, 5.0  # A speck lies outside the lasting range by this share of it, plus so many differences.
_SOME, _MANY = 0.02, 0.1  # of the pixels on one value: more than noise puts on its extreme; a whole flank
_USEFUL = 0.3  # of the strongest channel's range, for a channel to stand in for it when it is clipped
_LUMA, _POWERS = (0.25, 0.5, 0.25), 12  # the same for RGB and BGR; rounds towards the main axis of the colours


class Encoding(NamedTuple):
    """How pixel values relate to light: the arguments `gamma=` and `white_level=`, checked."""

    gamma: Gamma | None
    white: float | None


class Exposure(NamedTuple):
    """Brightness is `low + span * value`. The values `floor` and `ceiling` are infinite unless the sensor clipped."""

    low: float
    span: float
    floor: float
    ceiling: float
    two_valued: bool  # as a mask is

    @property
    def clipped(self) -> bool:
        return self.floor > -math.inf or self.ceiling < math.inf


def as_encoding(gamma: Any, white_level: Any) -> Encoding:
    if isinstance(gamma, str) and gamma.lower() != "srgb":
        raise ValueError(f"gamma must be a number or 'srgb', not {gamma!r}")
    if gamma is not None and not isinstance(gamma, str):
        gamma = positive("gamma", gamma, at_most=10)
    white = None if white_level is None else positive("white_level", white_level)
    return Encoding(None if gamma == 1 else gamma, white)


def one_channel(samples: Array, unknown: Array | None, encoding: Encoding, hue: Any) -> tuple[Array, Exposure, Any]:
    """Values from 0 to 1 for `(scans, rows, channels)` samples, NaN where unknown, and the change of colour along them.

    `hue` is an earlier such change, or None. This one agrees with it on which side of an edge is the bright one.
    """
    white, planes = encoding.white or white_of(samples), []
    for channel in range(samples.shape[2]):
        values = samples[..., channel].astype(np.float32 if samples.itemsize <= 2 else np.float64, order="C")
        if unknown is not None:
            values[unknown] = math.nan
        planes.append(_exposed(values if encoding.gamma is None else _linear(values, white, encoding.gamma), white))
    if len(planes) == 1:
        return planes[0][0], Exposure(*planes[0][1]), None
    (red, green, blue), exposures = (plane for plane, _ in planes), np.array([exposure for _, exposure in planes])
    values, fields, hue = _main_colour(red, green, blue, exposures, hue or _LUMA)
    return values, Exposure._make((*fields, bool(exposures[:, -1].all()))), hue


def _linear(values: Array, white: float, gamma: Gamma) -> Array:
    shares = values / white
    if isinstance(gamma, str) and np.abs(shares[np.isfinite(shares)]).max(initial=0) > 2:
        raise ValueError(f"gamma='srgb' needs white_level=, as the image's values are far above {white:g}")
    return white * decoded(shares, gamma)


@kernel
def _main_colour(red: Array, green: Array, blue: Array, exposures: Array, hue: Any) -> tuple[Array, Any, Any]:
    """The unclipped channels along their main axis, or else the strongest: a mix of clipped ones has no one limit."""
    planes = red.reshape(-1), green.reshape(-1), blue.reshape(-1)
    lows, spans, floors, ceilings = exposures[:, 0], exposures[:, 1], exposures[:, 2], exposures[:, 3]
    widest = 0 if spans[0] >= max(spans[1], spans[2]) else 1 if spans[1] >= spans[2] else 2
    shares, taken, scatter, axis, useful = np.empty(3), np.empty(3), np.empty((3, 3)), np.zeros(3), False
    for k in range(3):
        shares[k], taken[k] = spans[k] / spans[widest], floors[k] < 0 and ceilings[k] > 1 and spans[k] > 0
        useful |= taken[k] * shares[k] > _USEFUL
    for k in range(3):
        taken[k] = taken[k] if useful else k == widest
    _scatter(planes, shares, scatter)
    _main_axis(scatter, taken, axis)
    change = dot(scatter[0], axis), dot(scatter[1], axis), dot(scatter[2], axis)  # of every channel, along that axis
    sign = math.copysign(1.0, change[0] * hue[0] + change[1] * hue[1] + change[2] * hue[2])
    unit, values = sign / math.sqrt(dot(taken, taken)), np.empty(red.size, np.float32)
    a, b, c = unit * axis[0] * shares[0], unit * axis[1] * shares[1], unit * axis[2] * shares[2]
    turned = sign < 0 and not useful  # That keeps a clipped channel from 0 to 1.
    for i in range(len(values)):
        values[i] = f32(turned) + _part(a, planes[0][i]) + _part(b, planes[1][i]) + _part(c, planes[2][i])
    floor, ceiling = (-math.inf, math.inf) if useful else (floors[widest], ceilings[widest])
    floor, ceiling = (1 - ceiling, 1 - floor) if turned else (floor, ceiling)
    fields = unit * dot(axis, lows) - turned * spans[widest], spans[widest], floor, ceiling
    return values.reshape(red.shape), fields, (sign * change[0], sign * change[1], sign * change[2])


@inline
def _part(weight: float, value: float) -> float:
    return f32(weight) * value if weight else f32(0)  # A flat channel is all NaN.


@step
def _scatter(planes: Any, shares: Array, scatter: Array) -> None:
    for j in range(3):
        for k in range(j + 1):
            first, second, count, a_sum, b_sum, product = planes[j], planes[k], f32(0), f32(0), f32(0), f32(0)
            for i in range(len(first)):
                a, b = first[i], second[i]
                known = not math.isnan(a + b)
                a, b = a if known else f32(0), b if known else f32(0)
                count, a_sum, b_sum, product = count + f32(known), a_sum + a, b_sum + b, product + a * b
            scatter[j, k] = scatter[k, j] = shares[j] * shares[k] * (product - a_sum * b_sum / max(count, 1))


@step
def _main_axis(scatter: Array, taken: Array, axis: Array) -> None:
    """Among the channels taken, by power iteration from the strongest."""
    start = 0
    for k in range(3):
        start = k if taken[k] * scatter[k, k] > taken[start] * scatter[start, start] else start
    axis[start] = 1.0
    for _ in range(_POWERS):
        x, y, z = taken[0] * dot(scatter[0], axis), taken[1] * dot(scatter[1], axis), taken[2] * dot(scatter[2], axis)
        norm = math.sqrt(x * x + y * y + z * z)
        axis[0], axis[1], axis[2] = x / norm, y / norm, z / norm


@step
def _range(values: Array, stride: int) -> tuple[float, float, float]:
    """The least and greatest value that three pixels, `stride` apart, all reach, and their mean difference."""
    none, zero = values.dtype.type(math.inf), values.dtype.type(0)
    low, high, steps, count, second, third = none, -none, zero, zero, values[stride:], values[2 * stride :]
    for i in range(len(third)):
        a, b, c = values[i], second[i], third[i]
        known = abs(a) + abs(b) + abs(c) < none
        low = smaller(low, larger(a, larger(b, c)) if known else none)
        high = larger(high, smaller(a, smaller(b, c)) if known else -none)
        steps, count = steps + (smaller(abs(a - b), abs(b - c)) if known else zero), count + values.dtype.type(known)
    return low, high, steps / count


@step
def _drop_specks(values: Array, middle: float, limit: float) -> None:
    """Forget pixels over `limit` from `middle`, unless they are part of something that leads out of their vicinity."""
    for i in range(len(values)):
        for k in range(values.shape[1]):
            excess = values[i, k] - middle
            if abs(excess) > limit:
                for radius in (_SPECK, 2 * _SPECK):  # On one ring there may be another speck.
                    if not _on_ring(values, i, k, radius, middle, excess):
                        values[i, k] = math.nan


@step
def _on_ring(values: Array, i: int, k: int, radius: int, middle: float, excess: float) -> bool:
    """Whether a pixel this far from another has half its excess."""
    for a in range(max(i - radius, 0), min(i + radius + 1, len(values))):
        for b in range(k - radius, k + radius + 1, 1 if abs(a - i) == radius else 2 * radius):
            if 0 <= b < values.shape[1] and (values[a, b] - middle) / excess > 0.5:
                return True
    return False


@kernel
def _exposed(pixels: Array, white: float) -> tuple[Array, tuple[Any, ...]]:
    """One channel from 0 to 1 without its specks, and the fields of its `Exposure`."""
    flat, stride = pixels.reshape(-1), _SPECK * pixels.shape[1]
    (low, high, _), (lasting_low, lasting_high, noise) = _range(flat, 0), _range(flat, stride)
    middle = lasting_low / 2 + lasting_high / 2
    limit = (0.5 + _BEYOND) * abs(lasting_high - lasting_low) + _NOISES * noise
    if max(high - middle, middle - low) > limit:
        _drop_specks(pixels, middle, limit)
        low, high, _ = _range(flat, 0)
    values, span, at_low, at_high, known = np.empty(len(flat), np.float32), high - low, f32(0), f32(0), f32(0)
    for i in range(len(flat)):
        share = f32((flat[i] - low) / span)
        values[i] = share if abs(share) < f32(2) else f32(math.nan)
        at_low, at_high = at_low + f32(flat[i] == low), at_high + f32(flat[i] == high)
        known += f32(abs(share) < f32(2))
    # Values pile up where a sensor clips. They also do on the flanks of an edge without noise, but then on both.
    some, many = _SOME * known, _MANY * known
    floor = 0.0 if at_low > many and (low == 0 or at_high < some) else -math.inf
    ceiling = 1.0 if at_high > some and (high == white or (at_high > many and at_low < some)) else math.inf
    low, span = (f64(low), f64(span)) if known else (0.0, 0.0)
    return values.reshape(pixels.shape), (low, span, floor, ceiling, at_low + at_high == known)
