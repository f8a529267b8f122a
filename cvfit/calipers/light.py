"""From pixel values to one linear brightness: gamma, colour, hot pixels, and where the sensor clipped."""

import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, inline, kernel, larger, smaller, step
from cvfit.core.errors import positive
from cvfit.features.image import brightness, type_white

_SPECK = 3  # px: the widest cluster of hot or dead pixels
_BEYOND, _NOISES = 0.1, 5.0  # A speck lies outside the lasting range by this share of it, plus so many differences.
_SOME, _MANY = 0.02, 0.1  # of the pixels on one value: more than noise puts on its extreme; a whole flank
_USEFUL = 0.3  # of the strongest channel's range, for a channel to stand in for it when it is clipped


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
        values = samples[..., channel].astype(np.float64, order="C")
        if unknown is not None:
            values[unknown] = math.nan
        planes.append(_exposed(values if encoding.gamma is None else _linear(values, white, encoding.gamma), white))
    if len(planes) == 1:
        return planes[0][0], Exposure(*planes[0][1]), None
    return _main_colour(np.array([plane[0] for plane in planes]), np.array([plane[1] for plane in planes]), hue)


def _linear(values: Array, white: float, gamma: float | str) -> Array:
    size = np.abs(values) / white
    if isinstance(gamma, str):
        if size[np.isfinite(size)].max(initial=0) > 2:
            raise ValueError(f"gamma='srgb' needs white_level=, as the image's values are far above {white:g}")
        return np.sign(values) * white * np.where(size <= 0.04045, size / 12.92, ((size + 0.055) / 1.055) ** 2.4)
    return np.sign(values) * white * size**gamma


def _main_colour(planes: Array, exposures: Array, hue: Any) -> tuple[Array, Exposure, Array]:
    """The unclipped channels along their main axis. A mix of clipped ones would have no one limit."""
    spans, sound = exposures[:, 1], np.isinf(exposures[:, 2:4]).all(axis=1)
    if not spans[sound].max(initial=0) > _USEFUL * spans.max():
        widest = spans.argmax()
        return planes[widest], Exposure(*exposures[widest]), np.eye(len(spans))[widest]
    shares, flat = spans * sound / spans.max(), planes.reshape(len(planes), -1)
    axis = np.linalg.eigh(_scatter(flat) * np.outer(shares, shares))[1][:, -1]
    axis *= math.copysign(1 / math.sqrt(sound.sum()), brightness(axis) if hue is None else axis @ hue)
    values = ((axis * shares).astype(np.float32) @ flat).reshape(planes.shape[1:])
    return values, Exposure(float(axis @ exposures[:, 0]), float(spans.max()), -math.inf, math.inf, False), axis


def _scatter(channels: Array) -> Array:
    known = channels if not math.isnan(channels.sum()) else channels[:, ~np.isnan(channels).any(axis=0)]
    centred = known - known.sum(axis=1, keepdims=True) / max(known.shape[1], 1)
    return centred @ centred.T


@inline
def _or(value: float, stand_in: float) -> float:
    return value if abs(value) < math.inf else stand_in


@step
def _range(values: Array, stride: int) -> tuple[float, float, float]:
    """The least and greatest value that three pixels, `stride` apart, all reach, and their mean difference."""
    low, high, steps, count, second, third = math.inf, -math.inf, 0.0, 0, values[stride:], values[2 * stride :]
    for i in range(len(third)):
        a, b, c = values[i], second[i], third[i]
        known = abs(a) + abs(b) + abs(c) < math.inf
        low = smaller(low, larger(a, larger(b, c)) if known else math.inf)
        high = larger(high, smaller(a, smaller(b, c)) if known else -math.inf)
        steps, count = steps + (smaller(abs(a - b), abs(b - c)) if known else 0.0), count + known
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
    """One channel from 0 to 1 without its specks, and its `Exposure`."""
    flat = pixels.reshape(-1)
    (low, high, _), (usual_low, usual_high, noise) = _range(flat, 0), _range(flat, _SPECK * pixels.shape[1])
    middle, limit = usual_low / 2 + usual_high / 2, (0.5 + _BEYOND) * abs(usual_high - usual_low) + _NOISES * noise
    if max(high - middle, middle - low) > limit:
        _drop_specks(pixels, middle, limit)
        low, high, _ = _range(flat, 0)
    low, span = _or(low, 0.0), max(_or(high - low, 0.0), 0.0)
    values, at_low, at_high, known = np.empty(len(flat), np.float32), 0, 0, 0
    for i in range(len(flat)):
        values[i] = _or((flat[i] - low) / span, math.nan)
        at_low, at_high = at_low + (flat[i] == low), at_high + (flat[i] == high)
        known += abs(flat[i]) < math.inf
    # Values pile up where a sensor clips. They also do on the flanks of an edge without noise, but then on both.
    some, many = _SOME * known, _MANY * known
    floor = 0.0 if at_low > many and (low == 0 or at_high < some) else -math.inf
    ceiling = 1.0 if at_high > some and (high == white or (at_high > many and at_low < some)) else math.inf
    return values.reshape(pixels.shape), (low, span, floor, ceiling, at_low + at_high == known)
