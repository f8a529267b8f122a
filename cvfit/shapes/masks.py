"""What is inside, in a mask, a label image or a map of probabilities."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from cvfit.core.compiled import Array
from cvfit.features.halving import for_opencv
from cvfit.features.image import as_image, brightness, known_pixels

_SHADES = 0.15  # of the runs of one value along rows. Smoothed edges and noise have a half, and labels next to none.
_FLICKER = 0.05  # of the range: noise, and JPEG's ringing
_OVERSHOOT = 0.2  # of a step: more than cubic or Lanczos interpolation adds beside it
_GROUND = 0.9  # of the picture's rim: what holds so much of it is no shape
_ROWS = 256  # and as many columns, which tell shades from labels well enough


class Source(NamedTuple):
    inside: Array  # booleans, or labels with 0 for none
    shades: Array | None  # the values, less the level, where they place an outline between pixels


def as_source(mask: Any, level: float | None = None, within: Any = None, dark: bool = False) -> Source:
    """Whole numbers that form patches are labels, and anything else is inside where it is above a level.

    Labels lie on 0, or if there is none, on the one that is all round the rim.
    """
    pixels = as_image(mask)
    known = known_pixels(mask, within, pixels.shape)
    if pixels.dtype == bool and pixels.shape[2] == 1:
        source = Source(~pixels[..., 0] if dark else pixels[..., 0], None)
    else:
        source = _sorted_out(
            _as_ground(pixels.view(np.uint8) if pixels.dtype == bool else pixels, known, dark), level, dark
        )
    return source if known is None else source._replace(inside=source.inside * known)


def _as_ground(pixels: Array, known: Array | None, dark: bool) -> Array:
    """What is not `known` becomes the darkest pixel that is, or with `dark` the brightest, and so sets no level."""
    if known is None or not known.any():
        return pixels
    seen = pixels[known]
    sums = np.nan_to_num(seen.sum(axis=1, dtype=float), nan=-np.inf if dark else np.inf)
    return np.where(known[..., None], pixels, seen[sums.argmax() if dark else sums.argmin()])


def _sorted_out(pixels: Array, level: float | None, dark: bool) -> Source:
    if not pixels.size:
        return Source(np.zeros(pixels.shape[:2], bool), None)
    values, colours = _values_of(pixels)
    low, high = values.min(), values.max()
    is_two_valued = colours is None and not ((values > low) & (values < high)).any()
    if not is_two_valued:
        if (colours is None and _has_fractions(values)) or _has_shades(values, float(high) - float(low)):
            return _shaded(values, _usual_level(values) if level is None else level, dark)
        if level is None and not dark:
            return Source(_labels_of(values, colours), None)
    if level is None:  # A single value is inside if it is above 0.
        level = float(low) / 2 + float(high) / 2 * (low < high)
    return Source(values <= level if dark else values > level, None)


def _shaded(values: Array, level: float, dark: bool) -> Source:
    shades = np.subtract(values, level, dtype=np.float32 if values.itemsize <= 2 else float)
    return Source(shades < 0 if dark else shades > 0, shades)


def _labels_of(values: Array, colours: Array | None) -> Array:
    labels = np.maximum(values.astype(np.int64), 0) if colours is None else _colour_codes(colours)
    return labels * (labels != ground_of(labels)) if labels.all() else labels


def _has_fractions(values: Array) -> bool:
    return values.dtype.kind == "f" and bool((values != np.floor(values)).any())


def _values_of(pixels: Array) -> tuple[Array, Array | None]:
    """The brightness, with the least value for what is unknown; and all three if they differ.

    A cut-out's mask is its alpha.
    """
    if pixels.shape[2] == 2 and pixels.dtype.kind == "f":
        raise ValueError("mask has two channels, as a softmax has: pick the shape's, such as mask[..., 1]")
    if pixels.shape[2] in (2, 4):
        pixels = pixels[..., -1:] if pixels[..., -1].min() < pixels[..., -1].max() else pixels[..., :-1]
    if pixels.dtype.kind == "f" and not (known := np.isfinite(pixels)).all():
        low, high = pixels.min(where=known, initial=0), pixels.max(where=known, initial=1)
        pixels = np.nan_to_num(pixels, nan=low, neginf=low, posinf=high)
    first, *others = np.moveaxis(pixels, 2, 0)
    if all(np.array_equal(first, other) for other in others):
        return first, None
    return brightness(pixels.astype(np.float32)), pixels


def _has_shades(values: Array, span: float) -> bool:
    """Labels lie in patches. A shade is a single pixel: between its neighbours' values, or flickering about one."""
    lanes = values[:: len(values) // _ROWS + 1], values.T[:: values.shape[1] // _ROWS + 1]
    line = np.concatenate([own.ravel() for own in lanes])
    starts = np.flatnonzero(np.r_[True, line[1:] != line[:-1]])
    steps = np.diff(line[starts].astype(float))
    is_shade = ((steps[:-1] > 0) == (steps[1:] > 0)) | (np.abs(steps[:-1]) < _FLICKER * span)
    return bool(np.count_nonzero(is_shade & (np.diff(starts)[1:] == 1)) > _SHADES * len(starts))


def _usual_level(values: Array) -> float:
    """Of logits or signed distances; of probabilities; of a picture. A hot or dead pixel does not count."""
    plain, square = for_opencv(np.ascontiguousarray(values)), np.ones((2, 2), np.uint8)
    low, high = float(cv2.dilate(plain, square).min()), float(cv2.erode(plain, square).max())
    if low < -_OVERSHOOT * high or np.median(_rim(values)) < -_FLICKER * high:
        return 0.0
    return 0.5 if high <= 1 + _OVERSHOOT else low / 2 + high / 2


def _colour_codes(pixels: Array) -> Array:
    """0xRRGGBB for 8 bits, and the like for others. Black is 0."""
    pixels = pixels if pixels.dtype.kind != "f" or pixels.max() > 1 else np.rint(255 * pixels)
    return np.asarray(pixels.astype(np.int64) @ max(int(pixels.max()) + 1, 256) ** np.array([2, 1, 0]))


def _rim(values: Array) -> Array:
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])


def ground_of(values: Array) -> Any:
    """The value that lies all round the rim, or 0."""
    rim = np.sort(_rim(values))
    return rim[len(rim) // 2] * (np.mean(rim == rim[len(rim) // 2]) >= _GROUND)
