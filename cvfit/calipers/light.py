"""From pixel values to one linear brightness: gamma, colour, hot pixels, and where the sensor clipped."""

import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, f32, f64, inline, kernel, larger, smaller, step
from cvfit.core.errors import positive
from cvfit.features.image import type_white

_SPECK = 3  # px: the widest cluster of hot or dead pixels
_BEYOND, _NOISES = 0.1, 5.0  # A speck lies outside the lasting range by this share of it, plus so many differences.
_SOME, _MANY = 0.02, 0.1  # of the pixels on one value: more than noise puts on its extreme; a whole flank
_USEFUL = 0.3  # of the strongest channel's range, for a channel to stand in for it when it is clipped
_LUMA, _POWERS = (0.25, 0.5, 0.25), 12  # the same for RGB and BGR; rounds towards the main axis of the colours


class Encoding(NamedTuple):
    """How pixel values relate to light: the arguments `gamma=` and `white_level=`, checked."""

    gamma: float | str | None
    white: float | None


class Exposure(NamedTuple):
    """Brightness is `low + span * value`. The values `floor` and `ceiling` are infinite unless the sensor clipped."""

    low: float
    span: float
    floor: float
    ceiling: float
    two_valued: bool  # as a mask is


def as_encoding(gamma: Any, white_level: Any) -> Encoding:
    if isinstance(gamma, str) and gamma.lower() != "srgb":
        raise ValueError(f"gamma must be a number or 'srgb', not {gamma!r}")
    if gamma is not None and not isinstance(gamma, str):
        gamma = positive("gamma", gamma, at_most=10)
    return Encoding(gamma, None if white_level is None else positive("white_level", white_level))


def one_channel(samples: Array, unknown: Array | None, encoding: Encoding, hue: Any) -> tuple[Array, Exposure, Any]:
    """Values from 0 to 1 for `(scans, rows, channels)` samples, NaN where unknown, and the mix of channels taken.

    `hue` is an earlier mix or None. This one agrees with it on which side of an edge is the bright one.
    """
    white, planes = encoding.white or type_white(samples.dtype), []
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


def _linear(values: Array, white: float, gamma: float | str) -> Array:
    size = np.abs(values) / white
    if isinstance(gamma, str):
        if size[np.isfinite(size)].max(initial=0) > 2:
            raise ValueError(f"gamma='srgb' needs white_level=, as the image's values are far above {white:g}")
        return np.sign(values) * white * np.where(size <= 0.04045, size / 12.92, ((size + 0.055) / 1.055) ** 2.4)
    return np.sign(values) * white * size**gamma


@kernel
def _main_colour(red: Array, green: Array, blue: Array, exposures: Array, hue: Any) -> tuple[Array, Any, Any]:
    """The unclipped channels along their main axis, or else the strongest: a mix of clipped ones has no one limit."""
    planes, spans, shares = (red.reshape(-1), green.reshape(-1), blue.reshape(-1)), exposures[:, 1], np.zeros(3)
    widest, floor, ceiling, most = 0, -math.inf, math.inf, 0.0
    for k in range(3):
        widest = k if spans[k] > spans[widest] else widest
    for k in range(3):
        shares[k] = spans[k] / spans[widest] if exposures[k, 2] < 0 and exposures[k, 3] > 1 else 0.0
        most = max(most, shares[k])
    if not most > _USEFUL:
        shares[0] = shares[1] = shares[2] = 0.0
        shares[widest], floor, ceiling = 1.0, exposures[widest, 2], exposures[widest, 3]
    a, b, c = _main_axis(planes, shares)
    sound = (shares[0] > 0) + (shares[1] > 0) + (shares[2] > 0)
    unit = math.copysign(math.sqrt(sound), a * hue[0] + b * hue[1] + c * hue[2]) if most > _USEFUL else 1.0
    a, b, c, values = a / unit, b / unit, c / unit, np.empty(red.size, np.float32)
    for i in range(len(values)):
        values[i] = (
            _part(a * shares[0], planes[0][i]) + _part(b * shares[1], planes[1][i]) + _part(c * shares[2], planes[2][i])
        )
    low = a * exposures[0, 0] + b * exposures[1, 0] + c * exposures[2, 0]
    return values.reshape(red.shape), (low, spans[widest], floor, ceiling), (a, b, c)


@inline
def _part(weight: float, value: float) -> float:
    return f32(weight) * value if weight else f32(0)  # A flat channel is all NaN.


@step
def _main_axis(planes: Any, shares: Array) -> tuple[float, float, float]:
    """Of the channels' scatter, by power iteration from its longest column."""
    n = sr = sg = sb = rr = rg = rb = gg = gb = bb = f32(0)
    for i in range(len(planes[0])):
        r, g, b = _part(shares[0], planes[0][i]), _part(shares[1], planes[1][i]), _part(shares[2], planes[2][i])
        known = not math.isnan(r + g + b)
        r, g, b = (r, g, b) if known else (f32(0), f32(0), f32(0))
        n, sr, sg, sb = n + f32(known), sr + r, sg + g, sb + b
        rr, rg, rb, gg, gb, bb = rr + r * r, rg + r * g, rb + r * b, gg + g * g, gb + g * b, bb + b * b
    rr, rg, rb, gg, gb, bb = (
        rr - sr * sr / n,
        rg - sr * sg / n,
        rb - sr * sb / n,
        gg - sg * sg / n,
        gb - sg * sb / n,
        bb - sb * sb / n,
    )
    x, y, z = f64(rr > max(gg, bb)), f64(gg >= max(rr, bb)), f64(bb > gg and bb >= rr)
    for _ in range(_POWERS):
        x, y, z = rr * x + rg * y + rb * z, rg * x + gg * y + gb * z, rb * x + gb * y + bb * z
        norm = math.sqrt(x * x + y * y + z * z)
        x, y, z = x / norm, y / norm, z / norm
    return x, y, z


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
    scans, rows = values.shape
    for i in range(scans):
        for k in range(rows):
            excess, alone = values[i, k] - middle, True
            if abs(excess) > limit:
                for a in range(max(i - _SPECK, 0), min(i + _SPECK + 1, scans)):
                    for b in range(max(k - _SPECK, 0), min(k + _SPECK + 1, rows)):
                        on_ring = max(abs(a - i), abs(b - k)) == _SPECK
                        alone &= not (on_ring and (values[a, b] - middle) / excess > 0.5)
                values[i, k] = math.nan if alone else values[i, k]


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
