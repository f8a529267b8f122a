"""`find_edges`: sub-pixel edge points."""

import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, f32, inline, kernel, larger, u64
from cvfit.core.errors import positive
from cvfit.features.blur import SHRINK
from cvfit.features.crests import CREST, Sieve, fill_crests
from cvfit.features.image import Picture, as_picture
from cvfit.features.pyramid import Layer, checked_smoothing, pyramids
from cvfit.features.thresholds import pooled
from cvfit.geometry.points import Features

_SIGMAS = 4.2  # Noise alone passes at about one pixel in 15,000.
_SHARP = 0.36  # rise over step: a softer crest is placed better by the next layer
_SPOKEN_FOR = 0.6  # of that, for a crest beside a sharp one
_INSET = 3  # px: nearer the border, the blur rests on invented pixels
_EXPLAINED = 0.7  # of a coarse crest's step: if a finer point has this much, that is the same edge
# Not quite 1: on an exact diagonal, a pixel must not be taken by both the rows and the columns.
_SLANTS = {True: 1.06, False: 1 / 1.06}


class Found(NamedTuple):
    """Some of one layer's crests."""

    size: float
    blur: float
    upright: bool
    crests: Array


class Steps(NamedTuple):
    """The greatest step among the points so far, for each pixel of a layer and of the next."""

    finer: Array
    coarser: Array


_NO_STEPS = np.zeros((0, 0), np.float32)


def find_edges(
    image: Any, *, smoothing: float | None = None, min_contrast: float | None = None, mask: Any = None
) -> Features:
    """Points on the image's edges, about one per pixel of length, with normals and strength.

    Each comes from the finest scale at which its edge stands clear of the noise and texture around it.

    Args:
        image: grey, colour or with alpha, of any real type. NaN pixels count as masked.
        smoothing: look at one scale only: the standard deviation of its blur, in pixels.
        min_contrast: the least `strength` to keep. By default it follows the local noise.
        mask: look only where it is true. Nothing outside it has any effect.

    `strength` is about the height of the step, in the image's units.

    >>> image = np.zeros((20, 20))
    >>> image[:, 8:] = 1
    >>> edges = find_edges(image)
    >>> print(len(edges), edges.points[0].round(2), edges.normals[0].round(2) + 0)
    14 [7.5 3. ] [1. 0.]
    """
    picture, fixed = as_picture(image, mask), checked_smoothing(smoothing)
    least = None if min_contrast is None else positive("min_contrast", min_contrast, or_zero=True) / picture.unit
    height, width = picture.pixels.shape[:2]
    found, steps = list[Found](), dict[int, Array]()
    for layers in pyramids(picture, fixed, least is None):
        for layer in layers:
            size = SHRINK * int(layer.size)
            if size not in steps:
                steps[size] = np.zeros((height // size + 1, width // size + 1), np.float32)
            maps = Steps(steps.get(int(layer.size), _NO_STEPS), steps[size])
            found += _new_crests(layer, maps, 0.0 if layer is layers[-1] else _SHARP, least)
    return _as_features(found, picture)


def _new_crests(layer: Layer, steps: Steps, sharp: float, least: float | None) -> list[Found]:
    found = []
    for upright in (True, False):
        crests = _crests(layer, upright, least)
        count = _sift(crests, upright, steps, layer.values.shape, sharp, least or 0.0)
        found.append(Found(layer.size, layer.blur, upright, crests[:count]))
    np.maximum(steps.coarser, pooled(steps.finer, SHRINK, steps.coarser.shape), out=steps.coarser)
    return found


def _crests(layer: Layer, upright: bool, least: float | None) -> Array:
    sigmas, step = (_SIGMAS, 0.0) if least is None else (0.0, least / 4)  # A soft step is less steep than a sharp one.
    sieve = Sieve(1, _SLANTS[upright], sigmas, step)
    table = np.empty(layer.values.size // 12 + 2 * layer.values.shape[1], CREST)
    while (count := fill_crests(layer, upright, sieve, table)) > len(table):
        table = np.empty(count, CREST)
    return table[:count]


@inline
def _pixel(crest: Any, upright: bool) -> tuple[int, int]:
    """Its row and column."""
    return (int(crest.u), int(crest.v + f32(0.5))) if upright else (int(crest.v + f32(0.5)), int(crest.u))


@inline
def _sharpness(crest: Any) -> float:
    return abs(crest.rise) * (f32(1) + crest.tilt * crest.tilt) / crest.step  # type: ignore[no-any-return]


@inline
def _is_new(finer: Array, shape: tuple[int, int], crest: Any, upright: bool) -> bool:
    """Whether no finer point explains a crest. The finest layer can instead spare those that the border has bent."""
    (y, x), (dy, dx) = _pixel(crest, upright), (0, 1) if upright else (1, 0)
    if not len(finer):
        return (_INSET <= x < shape[1] - _INSET) & (_INSET <= y < shape[0] - _INSET)
    return bool(max(finer[y - dy, x - dx], finer[y, x], finer[y + dy, x + dx]) < _EXPLAINED * crest.step)


@inline
def _coarser_pixel(crest: Any, upright: bool) -> tuple[int, int]:
    y, x = _pixel(crest, upright)
    return u64(y) // u64(SHRINK), u64(x) // u64(SHRINK)


@kernel
def _sift(crests: Array, upright: bool, steps: Steps, shape: tuple[int, int], sharp: float, least: float) -> int:
    """Keep, at the front, the crests that are new, and sharp at this scale. Returns how many.

    One that is sharp speaks for all under the same coarser pixel, so that an edge is neither doubled nor dropped.
    """
    (finer, coarser), new, count = steps, 0, 0
    for i in range(len(crests)):
        crest = crests[i]
        is_new, cell = (
            (crest.rise != 0) & (crest.step >= least) & _is_new(finer, shape, crest, upright),
            _coarser_pixel(crest, upright),
        )
        coarser[cell] = larger(coarser[cell], crest.step * f32(is_new & (_sharpness(crest) > f32(sharp))))
        crests[u64(new)] = crest
        new += is_new
    for i in range(new):
        crest = crests[u64(count)] = crests[i]
        count += (coarser[_coarser_pixel(crest, upright)] > 0) & (_sharpness(crest) > f32(_SPOKEN_FOR * sharp))
    return count


def _as_features(found: list[Found], picture: Picture) -> Features:
    count, start = sum(len(part.crests) * int(part.size) for part in found), 0
    points, normals = np.empty((count, 2)), np.empty((count, 2), np.float32)
    strength, scales = np.empty(count), np.empty(count, np.float32)
    for size, blur, upright, crests in found:
        rows = slice(start, start := start + len(crests) * int(size))
        if len(crests):
            _unpack(crests, upright, size, picture.origin, picture.unit, points[rows], normals[rows], strength[rows])
            scales[rows] = blur * size
    finest = min((part.blur * part.size for part in found), default=0.0)
    return Features(points, normals, strength, finest, False, scales)


@kernel
def _unpack(
    crests: Array,
    upright: bool,
    size: float,
    origin: tuple[int, int],
    unit: float,
    points: Array,
    normals: Array,
    strength: Array,
) -> None:
    """A crest of a coarser layer stands for all the picture's lanes under its pixel."""
    row, (u_column, v_column) = 0, (1, 0) if upright else (0, 1)
    for i in range(len(crests)):
        crest = crests[i]
        across = math.copysign(f32(1) / math.sqrt(f32(1) + crest.tilt * crest.tilt), crest.rise)
        for lane in range(int(size)):
            k = u64(row + lane)
            points[k, u_column] = crest.u * size + lane + origin[u_column]
            points[k, v_column] = (crest.v + 0.5) * size - 0.5 + crest.tilt * (lane - (size - 1) / 2) + origin[v_column]
            normals[k, u_column], normals[k, v_column], strength[k] = -crest.tilt * across, across, crest.step * unit
        row += int(size)
