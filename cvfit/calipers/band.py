"""The pixels beside a guide, as one brightness each. Nothing else of the image is read."""

import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.calipers.results import Search
from cvfit.core.compiled import Array, kernel, larger, smaller
from cvfit.core.errors import positive
from cvfit.features.image import brightness, type_white, without_alpha
from cvfit.geometry.moments import Axis, across, along


class Light(NamedTuple):
    """How pixel values relate to light: the arguments `gamma=` and `white_level=`, checked."""

    gamma: float | str | None
    white: float | None


class Band(NamedTuple):
    u: Array  # along the guide, from its middle
    v: Array  # across it
    values: Array
    floor: float  # the values at which the sensor clipped; infinite where it did not
    ceiling: float

    @property
    def clipped(self) -> bool:
        return self.floor > -math.inf or self.ceiling < math.inf


def as_light(gamma: Any, white_level: Any) -> Light:
    if isinstance(gamma, str) and gamma.lower() != "srgb":
        raise ValueError(f"gamma must be a number or 'srgb', not {gamma!r}")
    if gamma is not None and not isinstance(gamma, str):
        gamma = positive("gamma", gamma, at_most=10)
    return Light(gamma, None if white_level is None else positive("white_level", white_level))


def frame_of(guide: Array) -> tuple[Axis, float]:
    """The frame at the middle of the guide, and the guide's length."""
    (x1, y1), (x2, y2) = guide.tolist()
    length = math.hypot(x2 - x1, y2 - y1)
    return Axis((x1 + x2) / 2, (y1 + y2) / 2, (x2 - x1) / length, (y2 - y1) / length), length


def read_band(pixels: Array, mask: Array | None, search: Search, reach: float, light: Light) -> Band:
    (frame, length), (height, width) = frame_of(search.guide), pixels.shape[:2]
    if search.camera is None:
        cells, u, v = _pixels_beside(tuple(frame), length / 2, reach, height, width)
    else:  # The band is bent in the image: take a straight one around it, and trim that.
        outline = np.linspace(search.guide[0], search.guide[1], 17) + np.multiply.outer(
            [[-reach], [reach]], (-frame.dy, frame.dx)
        )
        x, y = search.camera.distort(outline).reshape(-1, 2).T
        chord = frame_of(search.camera.distort(search.guide))[0]
        extents = np.abs(along(chord, x, y)).max() + 1, np.abs(across(chord, x, y)).max() + 1
        cells = _pixels_beside(tuple(chord), *extents, height, width)[0]
        x, y = search.camera.undistort(np.column_stack([cells % width, cells // width])).T
        u, v = along(frame, x, y), across(frame, x, y)
        inside = (np.abs(u) <= length / 2) & (np.abs(v) <= reach)
        cells, u, v = cells[inside], u[inside], v[inside]
    if pixels.flags.c_contiguous:
        samples = pixels.reshape(-1, pixels.shape[2]).take(cells, axis=0)
    else:
        samples = pixels[np.divmod(cells, width)]
    if mask is not None or pixels.dtype.kind == "f":
        known = np.isfinite(samples).all(axis=1) & (True if mask is None else mask[np.divmod(cells, width)] > 0)
        u, v, samples = u[known], v[known], samples[known]
    return Band(u, v, *_one_channel(without_alpha(samples[None])[0], light))


@kernel
def _pixels_beside(
    axis: tuple[float, ...], half: float, reach: float, height: int, width: int
) -> tuple[Array, Array, Array]:
    """The flat index, u and v of each pixel in the rectangle |u| <= half, |v| <= reach."""
    frame = Axis(*axis)
    rise = half * abs(frame.dy) + reach * abs(frame.dx)
    most = int(min((2 * half + 2) * (2 * reach + 2), height * width)) + 1
    cells, u, v, count = np.empty(most, np.int64), np.empty(most), np.empty(most), 0
    for y in range(int(min(max(frame.y - rise, 0.0), height)), int(max(min(frame.y + rise + 1, height), 0.0))):
        left, right = 0.0, width - 1.0
        for slope, start, limit in ((frame.dx, along(frame, 0.0, y), half), (-frame.dy, across(frame, 0.0, y), reach)):
            slope = slope if slope else 1e-300
            a, b = (-limit - start) / slope, (limit - start) / slope
            left, right = max(left, min(a, b)), min(right, max(a, b))
        if left <= right:
            first = math.ceil(left)
            size = min(int(right) + 1 - first, most - count)
            row_cells, row_u, row_v = cells[count:], u[count:], v[count:]
            for k in range(size):
                row_cells[k], row_u[k], row_v[k] = (
                    y * width + first + k,
                    along(frame, first + k, y),
                    across(frame, first + k, y),
                )
            count += size
    return cells[:count], u[:count], v[:count]


def _one_channel(samples: Array, light: Light) -> tuple[Array, float, float]:
    """Linear brightness along the colours' main axis, and where it is clipped."""
    if not len(samples):
        return np.empty(0), -math.inf, math.inf
    white = light.white or type_white(samples.dtype)
    values = np.ascontiguousarray(samples.T, np.float64)
    limits = _clip_levels(values, white)
    if light.gamma is not None:
        values, limits = _linear(values, white, light.gamma), _linear(limits, white, light.gamma)
    if len(values) == 1:
        return values[0], *limits[0].tolist()
    spreads, sound = values.std(axis=1), np.isinf(limits[:, 0]) & np.isinf(limits[:, 1])
    if spreads[sound].max(initial=0) < 0.3 * spreads.max():  # A mix of clipped channels has no one limit.
        return values[spreads.argmax()], *limits[spreads.argmax()].tolist()
    axis = np.linalg.eigh(np.cov(values * sound[:, None] / (spreads.max() or 1), bias=True))[1][:, -1]
    return axis * math.copysign(1 / math.sqrt(max(sound.sum(), 1)), brightness(axis)) @ values, -math.inf, math.inf


@kernel
def _clip_levels(channels: Array, white: float) -> Array:
    """Each channel's floor and ceiling: values pile up where a sensor clips.

    They also do on the flat sides of an edge without noise, but then on both.
    """
    limits = np.empty((len(channels), 2))
    for k in range(len(channels)):
        values, low, high, at_low, at_high = channels[k], math.inf, -math.inf, 0, 0
        for i in range(len(values)):
            low, high = smaller(low, values[i]), larger(high, values[i])
        for i in range(len(values)):
            at_low, at_high = at_low + (values[i] == low), at_high + (values[i] == high)
        some, many = 0.02 * len(values), 0.1 * len(values)
        limits[k, 0] = low if at_low > some and (low == 0 or (at_low > many and at_high < some)) else -math.inf
        limits[k, 1] = high if at_high > some and (high == white or (at_high > many and at_low < some)) else math.inf
    return limits


def _linear(values: Array, white: float, gamma: float | str) -> Array:
    size = np.abs(values) / white
    if isinstance(gamma, str):
        if size[np.isfinite(size)].max(initial=0) > 2:
            raise ValueError(f"gamma='srgb' needs white_level=, as the image's values are far above {white:g}")
        return np.sign(values) * white * np.where(size <= 0.04045, size / 12.92, ((size + 0.055) / 1.055) ** 2.4)
    return np.sign(values) * white * size**gamma
