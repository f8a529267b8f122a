"""A picture at every scale: blurred layers, each a third of the size of the one before."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, f32, inline, larger, smaller, u64
from cvfit.core.errors import positive
from cvfit.features.blur import SHRINK, Taps, blur, blur_masked, gaussian_taps, mixed, shrunk_rows
from cvfit.features.image import Picture
from cvfit.features.noise import TILE, roughness_map
from cvfit.features.thresholds import noise_maps, pooled, rounding_floor

MOST_SMOOTHING = 50.0
BLUR = 0.8  # added to each layer, in its own pixels: the least that leaves no trace of the grid
_SMALLEST = 12  # pixels on a side: a smaller layer holds no line
_BAND = 1 << 17  # pixels converted at a time, so that no second copy of a large picture is made
_FRINGES = np.float32(1.5)  # times the roughness of brightness: the least that hue is taken to have
_WHITE = 256.0  # in the picture's units. Hue has no black, so none of its low steps counts as a large share.
_SEAM_STEPS = 7  # JPEG at quality 30 errs by up to so many levels at the seams between its blocks.
# Brightness, and two axes of hue. Each is the same for RGB and BGR, up to its sign.
_GREY, _BRIGHTNESS, _HUES = (1.0,), (0.25, 0.5, 0.25), ((0.5, 0.0, -0.5), (0.25, -0.5, 0.25))
Rows = Callable[[int, int], Array]  # gives those from a top to a bottom


class Layer(NamedTuple):
    """One channel at one scale. Lengths are in its own pixels, and the maps have a value for each tile."""

    values: Array  # float32; NaN where masked
    noise: Array  # see `noise_maps`
    texture: Array  # that, as a threshold for crests
    clutter: Array  # the next layer's `noise`, which holds little of the sensor's
    floor: Array  # A lower step could be an artefact of rounding,
    seam: float  # and so could one lower than this, along the grid of JPEG's blocks.
    origin: tuple[int, int]  # of the picture in the image, whose corner that grid starts at
    zero: float  # the value of black
    size: float  # of a pixel, in the picture's
    blur: float
    gain: float  # the slope at a sharp step of 1
    is_hue: bool


class Rounding(NamedTuple):
    seam: float
    origin: tuple[int, int]
    zero: float


class Scale(NamedTuple):
    size: int
    added: float  # blur, in its own pixels
    blur: float  # with what it inherits
    gain: float


@inline
def in_tile(tiles: Array, x: float, y: float) -> float:
    """A map's value at a place in or near its layer."""
    row = smaller(larger(y * f32(1 / TILE), 0), tiles.shape[0] - 1)
    column = smaller(larger(x * f32(1 / TILE), 0), tiles.shape[1] - 1)
    return tiles[u64(int(row)), u64(int(column))]


@inline
def in_picture(layer: Layer, coordinate: Any) -> Any:
    return (coordinate + 0.5) * layer.size - 0.5


@inline
def in_layer(layer: Layer, coordinate: Any) -> Any:
    return (coordinate + 0.5) / layer.size - 0.5


def checked_smoothing(smoothing: Any) -> float | None:
    return None if smoothing is None else positive("smoothing", smoothing, or_zero=True, at_most=MOST_SMOOTHING)


def pyramids(
    picture: Picture, smoothing: float | None, with_floor: bool = True, with_hues: bool = True
) -> Iterator[list[Layer]]:
    """The layers of each channel, finest first; with `smoothing`, only one that has this blur.

    Eyes, cameras and codecs see hue less sharply than brightness, and so its layers start at the second scale.
    The channels take turns in the same memory.
    """
    height, width, channels = picture.pixels.shape
    if not picture.span or min(height, width) < _SMALLEST // 2:
        return
    scales, wanted = _scales(min(height, width), smoothing)
    memory, quantum = _aligned(height * width * SHRINK**2 // (SHRINK**2 - 1)), picture.quantum * with_floor
    planes = _planes(
        picture, functools.partial(_mixed_rows, picture, _GREY if channels == 1 else _BRIGHTNESS), scales, memory
    )
    roughness = [*map(roughness_map, planes)]
    floors = _floors(planes[0], roughness, picture.zero, quantum)
    rounding = Rounding(_SEAM_STEPS * quantum, picture.origin, picture.zero)
    yield _layers(planes, roughness, floors, scales, rounding, False)[wanted]
    for mix in _HUES if channels > 1 and with_hues and len(scales) > 1 else ():
        planes = _planes(picture, functools.partial(_shrunk_mix, picture, mix), scales[1:], memory)
        # Where brightness is busy, a lens and a codec leave fringes of hue.
        own = [np.maximum(roughness_map(a), _FRINGES * b) for a, b in zip(planes, roughness[1:], strict=True)]
        layers = _layers(planes, own, floors[1:], scales[1:], rounding._replace(zero=-_WHITE), True)
        yield layers if smoothing is None else layers[max(wanted.start - 1, 0) :][:1]


def _layers(
    planes: list[Array],
    roughness: list[Array],
    floors: list[Array],
    scales: list[Scale],
    rounding: Rounding,
    is_hue: bool,
) -> list[Layer]:
    maps = [noise_maps(own, scale.size) for own, scale in zip(roughness, scales, strict=True)]
    clutters = [noise for noise, _ in maps[1:] + maps[-1:]]
    return [
        Layer(values, noise, texture, clutter, floor, *rounding, float(scale.size), scale.blur, scale.gain, is_hue)
        for values, (noise, texture), clutter, floor, scale in zip(planes, maps, clutters, floors, scales, strict=True)
    ]


@functools.lru_cache(maxsize=16)
def _scales(side: int, smoothing: float | None) -> tuple[list[Scale], slice]:
    """Every scale; or those down to the one that has this blur, one more for its clutter, and that one."""
    scales, inherited, wanted = list[Scale](), 0.0, None
    while not scales or (side // SHRINK ** len(scales) >= _SMALLEST and (wanted is None or len(scales) == wanted + 1)):
        size, added = SHRINK ** len(scales), BLUR
        is_last = side // (size * SHRINK) < _SMALLEST
        if smoothing is not None and wanted is None and (smoothing < SHRINK * size * BLUR or is_last):
            wanted, added = len(scales), math.sqrt(max((smoothing / size) ** 2 - inherited**2, 0.01))
        whole = math.hypot(inherited, added)
        scales.append(Scale(size, added, whole, float(sum(gaussian_taps(whole)[:2]))))
        inherited = math.sqrt(whole**2 + (SHRINK**2 - 1) / 12) / SHRINK
    return scales, slice(None) if wanted is None else slice(wanted, wanted + 1)


def _aligned(count: int) -> Array:
    """Floats that start on a cache line, so that no vector of a row straddles two."""
    memory = np.empty(count + 16, np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :]


def _floors(values: Array, roughness: list[Array], zero: float, quantum: float) -> list[Array]:
    """Only the finest layer shows whether noise has dithered the rounding."""
    floors = [rounding_floor(values, roughness[0], zero, quantum)]
    for coarser in roughness[1:]:
        floors.append(pooled(floors[-1], SHRINK, coarser.shape))
    return floors


def _planes(picture: Picture, rows: Rows, scales: list[Scale], memory: Array) -> list[Array]:
    """Each scale's values, laid end to end in `memory`. `rows` are the first scale's, before its blur."""
    planes = []
    for scale in scales:
        height, width = picture.pixels.shape[0] // scale.size, picture.pixels.shape[1] // scale.size
        plane, memory = memory[: height * width].reshape(height, width), memory[height * width :]
        _blur_in_bands(rows, gaussian_taps(scale.added), picture.valid is not None, plane)
        planes.append(plane)
        rows = functools.partial(shrunk_rows, plane)
    return planes


def _mixed_rows(picture: Picture, mix: tuple[float, ...], top: int, bottom: int) -> Array:
    pixels = picture.pixels[top:bottom]
    is_plain = pixels.dtype == np.uint8 and (len(mix) > 1 or picture.valid is None)  # Kernels convert these as they go.
    values = np.require(pixels if is_plain else picture.in_units(pixels), requirements=["C", "W"])
    values = values.reshape(values.shape[:2]) if len(mix) == 1 else mixed(values.reshape(len(values), -1), mix)
    if picture.valid is not None:
        values[~picture.valid[top:bottom]] = np.nan
    return values


def _shrunk_mix(picture: Picture, mix: tuple[float, ...], top: int, bottom: int) -> Array:
    return shrunk_rows(_mixed_rows(picture, mix, SHRINK * top, SHRINK * bottom), 0, bottom - top)


def _blur_in_bands(rows: Rows, taps: Taps, is_masked: bool, out: Array) -> None:
    margin = len(taps) - 1
    band = max(_BAND // out.shape[1], 16 * margin)
    for top in range(0, len(out), band):
        first, last = max(top - margin, 0), min(top + band + margin, len(out))
        (blur_masked if is_masked else blur)(rows(first, last), top - first, taps, out[top : top + band])
