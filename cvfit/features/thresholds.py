"""What a line must stand out from, tile by tile: the noise and texture around it, and the picture's rounding."""

import numpy as np

from cvfit.core.compiled import Array, f32, inline, kernel, larger, smaller, step
from cvfit.features.noise import TILE

_RADIUS, _LEAST_RADIUS = 10, 2  # tiles of the picture that are a place's surroundings; tiles of any layer
_OWN_SHARE = f32(0.82)  # of its roughness that a rough patch keeps in smooth surroundings
_UNEVEN, _MOST_UNEVEN = (
    f32(1.85),
    f32(1.55),
)  # Fitted to photos: times the tiles' relative variance; at most this.
_UNKNOWN = f32(1e9)  # the noise where a mask leaves too few pixels to tell it
_CODEC_STEPS = 5.0  # JPEG at quality 20 rounds the mean of a block to steps of so many levels.
_DITHER = 12.0  # Noise of a level hides those steps, and its roughness is about a twelfth of them.
REAL_SHARE = 0.4  # of the light: a step this high is real, as is that of a label of 1 on 0
_RESOLUTION = 1e-3  # a step, among values up to 256: thirty times what rounding to float32 leaves


@step
def _add_scaled(total: Array, row: Array, weight: float) -> None:
    for k in range(len(total)):
        total[k] += weight * row[k]


@step
def _powers(tiles: Array, out: Array) -> None:
    for row in range(len(tiles)):
        own, known, values, squares = tiles[row], out[row, 0], out[row, 1], out[row, 2]
        for k in range(len(own)):
            known[k], values[k], squares[k] = own[k] > 0, own[k], own[k] * own[k]


@step
def _add_tent(values: Array, pitch: int, radius: int, out: Array) -> None:
    """Weighted sums of the elements that lie a multiple of `pitch` away. Beyond the ends lie zeros."""
    for shift in range(-radius, radius + 1):
        source, target = max(shift, 0) * pitch, max(-shift, 0) * pitch
        _add_scaled(out[target : max(len(out) - source, 0)], values[source:], f32(radius + 1 - abs(shift)))


@step
def _levels(roughness: Array, sums: Array, noise: Array, texture: Array) -> None:
    for row in range(len(noise)):
        own, known, total, squares = roughness[row], sums[row, 0], sums[row, 1], sums[row, 2]
        noises, textures = noise[row], texture[row]
        for k in range(len(own)):
            variance = squares[k] * known[k] / larger(total[k] * total[k], 1e-30) - f32(1)
            noises[k] = larger(total[k] / known[k], _OWN_SHARE * own[k]) if known[k] > 0 else _UNKNOWN
            textures[k] = noises[k] * smaller(f32(1) + _UNEVEN * larger(variance, 0), _MOST_UNEVEN)


@kernel
def noise_maps(roughness: Array, size: int) -> tuple[Array, Array]:
    """The noise of a layer whose pixels have this size, which is the mean roughness around; and that as a threshold.

    A sensor's noise is even. Texture is not, and has more strong crests for its mean, so it raises the threshold.
    """
    radius, (rows, columns) = max(_RADIUS // size, _LEAST_RADIUS), roughness.shape
    # For each row: which tiles are known, their values and their squares, with zeros between to keep them apart.
    powers = np.zeros((rows, 3, columns + radius), np.float32)
    down, sums = np.zeros(powers.size, np.float32), np.zeros_like(powers)
    _powers(roughness, powers)
    _add_tent(powers.reshape(-1), 3 * (columns + radius), radius, down)
    _add_tent(down, 1, radius, sums.reshape(-1))
    noise, texture = np.empty_like(roughness), np.empty_like(roughness)
    _levels(roughness, sums, noise, texture)
    return noise, texture


@inline
def _light_about(values: Array, left: int, top: int, zero: float) -> float:
    """The mean at a tile's middle, and just beyond its sides and corners."""
    total = 0.0
    for y in (top - 4, top + TILE // 2, top + TILE + 4):
        for x in (left - 4, left + TILE // 2, left + TILE + 4):
            light = abs(values[min(max(y, 0), values.shape[0] - 1), min(max(x, 0), values.shape[1] - 1)] - zero)
            total += light if light > 0 else 0.0  # It is NaN under a mask.
    return total / 9


@kernel
def rounding_floor(values: Array, roughness: Array, zero: float, quantum: float) -> Array:
    """For each tile, the highest step that is no edge. Rounding makes terraces of shading, unless noise dithers it."""
    floor = np.empty_like(roughness)
    for row in range(len(floor)):
        for column in range(floor.shape[1]):
            highest = _CODEC_STEPS * quantum - _DITHER * roughness[row, column]
            if highest > 0:
                highest = min(highest, REAL_SHARE * _light_about(values, TILE * column, TILE * row, zero))
            floor[row, column] = max(highest, _RESOLUTION)
    return floor


@kernel
def pooled(cells: Array, factor: int, shape: tuple[int, int]) -> Array:
    """The greatest value under each cell of a coarser map."""
    out = np.zeros(shape, np.float32)
    for row in range(min(len(cells), factor * shape[0])):
        for column in range(shape[1]):
            greatest = out[row // factor, column]
            for k in range(factor * column, min(factor * (column + 1), cells.shape[1])):
                greatest = larger(greatest, cells[row, k])
            out[row // factor, column] = greatest
    return out
