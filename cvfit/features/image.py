"""Turning what callers pass as an image into planes of numbers, and a mask."""

from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array

MOST_PIXELS = 2_000_000_000  # Pixels are numbered in 32 bits.
_SAMPLE = 32  # pixels along each side
_MOST_LABELS, _FEW_SHADES = 48, 4  # A photo has more levels, and a gradient more shades.
_UNITS = 256  # in the range of the sample, as in a photo
_WIDEST_RANGE = 1e6  # times that of the sample: the fourth power of a hot pixel must fit in float32


class Picture(NamedTuple):
    pixels: Array  # (H, W, 1 or 3), without alpha
    valid: Array | None  # (H, W) booleans; None when every pixel is
    low: float
    span: float  # of the valid values; 0 for a flat or empty image
    origin: tuple[int, int]  # (x, y) of `pixels` in the image: they are cut down to the mask
    shape: tuple[int, int]  # of the whole image
    usual: float  # Filters work on (pixel - usual) / unit, which float32 holds well whatever the odd pixel does.
    unit: float
    quantum: float  # the step between neighbouring values where they are rounded, in units

    @property
    def zero(self) -> float:
        """Black, in units."""
        return -self.usual / self.unit

    def in_units(self, pixels: Array) -> Array:
        """Some of the pixels as float32."""
        if pixels.dtype == np.uint8:
            return pixels.astype(np.float32)
        precise = np.float32 if pixels.itemsize <= 2 else np.float64
        with np.errstate(over="ignore", invalid="ignore"):  # in masked pixels only
            values = np.subtract(pixels, self.usual, dtype=precise)
            values /= precise(self.unit)
            return np.asarray(values, np.float32)


def as_image(image: Any) -> Array:
    """An `(H, W, channels)` view. Looks at no pixel."""
    try:
        array = np.asarray(image)
    except ValueError as error:
        raise ValueError(f"image must be an array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        hint = "; read_image opens a file" if array.ndim == 0 and image is not None else ""
        raise ValueError(f"image must be an array of real numbers, not {type(image).__name__} of {array.dtype}{hint}")
    if array.ndim not in (2, 3) or (array.ndim == 3 and not 1 <= array.shape[2] <= 4):
        raise ValueError(f"image must have shape (H, W) or (H, W, 1 to 4 channels), not {array.shape}")
    if array.shape[0] * array.shape[1] > MOST_PIXELS:
        raise ValueError(f"image has more than {MOST_PIXELS:,} pixels: {array.shape}")
    return array[..., None] if array.ndim == 2 else array


def without_alpha(pixels: Array, premultiplied: bool = False) -> Array:
    """Lay a picture with alpha on white, or on black if it is itself bright. Keeps the type."""
    if pixels.shape[2] in (1, 3):
        return pixels
    colour, alpha = pixels[..., :-1], pixels[..., -1:]
    if not alpha.size or not alpha.min() < alpha.max():
        return colour
    white = max(float(alpha.max()), float(np.fmax.reduce(colour, axis=None)))
    cover: Array = (alpha / float(alpha.max())).astype(np.float32 if pixels.itemsize <= 2 else np.float64)
    flat = colour.astype(cover.dtype) if premultiplied else colour * cover
    if np.nanmean(flat) < 0.6 * white * cover.mean():
        flat += (1 - cover) * white
    return (flat if pixels.dtype.kind == "f" else np.rint(flat).clip(max=white)).astype(pixels.dtype)


def checked_mask(mask: Any, shape: tuple[int, ...]) -> Array:
    """Looks at no pixel."""
    array = np.asarray(mask)
    if array.dtype.kind not in "biuf" or array.shape[:2] != shape[:2] or array.ndim > 3:
        raise ValueError(f"mask must be an array of the image's shape {shape[:2]}, not {array.shape}")
    return array


def as_mask(mask: Any, shape: tuple[int, ...]) -> Array:
    array = checked_mask(mask, shape)
    chosen = array if array.dtype == bool else array > 0
    return np.asarray(without_alpha(array).any(axis=2)) if array.ndim == 3 else chosen


def masked_pixels(image: Any) -> Array | None:
    """A masked array's mask, `(H, W, channels)`, or None if there is none. Looks at no pixel."""
    mask = np.ma.getmask(image)
    return None if mask is np.ma.nomask else np.atleast_3d(mask)


def known_pixels(image: Any, mask: Any, shape: tuple[int, ...]) -> Array | None:
    """Those that `mask` chooses and a masked array does not hide. None if there is neither."""
    known, masked = None if mask is None else as_mask(mask, shape), masked_pixels(image)
    return known if masked is None else _both(known, ~masked.any(axis=2))


def as_picture(image: Any, mask: Any = None) -> Picture:
    """Check the arguments. NaN and infinite pixels count as masked, as do a masked array's."""
    pixels = without_alpha(as_image(image))
    valid = known_pixels(image, mask, pixels.shape)
    shape, left, top = pixels.shape[:2], 0, 0
    if valid is not None and valid.any():
        (top, bottom), (left, right) = (np.flatnonzero(valid.any(axis))[[0, -1]] + (0, 1) for axis in (1, 0))
        pixels, valid = pixels[top:bottom, left:right], valid[top:bottom, left:right]
        valid = None if valid.all() else valid
    if pixels.dtype == bool:
        pixels = pixels.astype(np.uint8)
    low, high = _limits(pixels, valid)
    if not np.isfinite([low, high]).all():
        valid = _both(valid, np.isfinite(pixels).all(axis=2))
        low, high = _limits(pixels, valid)
    if high - low == np.inf:
        raise ValueError("image values span more than a float can hold: scale them down")
    return Picture(pixels, valid, low, high - low, (int(left), int(top)), shape, *_units(pixels, valid, low, high))


def _units(pixels: Array, valid: Array | None, low: float, high: float) -> tuple[float, float, float]:
    """A usual value, a unit and the quantum, from a sample of the pixels."""
    if low == high:
        return 0.0, 1.0, 1.0
    pick = np.s_[:: len(pixels) // _SAMPLE + 1, :: pixels.shape[1] // _SAMPLE + 1]
    sample = np.sort(pixels[pick] if valid is None else pixels[pick][valid[pick]], axis=None).astype(float)
    sample = sample if len(sample) and sample[0] < sample[-1] else np.array([low, high])
    gaps = sample[1:] - sample[:-1]
    gaps = gaps[gaps > 0]
    quantum = float(gaps.min())
    # Labels are small numbers or wide integers, and a drawing has few shades. Their least step is an edge.
    are_wide = pixels.dtype.kind in "iu" and pixels.itemsize >= 4
    if are_wide or len(gaps) < _FEW_SHADES or max(-sample[0], sample[-1]) < _MOST_LABELS * quantum:
        quantum = 0.0
    if pixels.dtype == np.uint8:
        return 0.0, 1.0, min(quantum, 1.0)
    unit = float(max(sample[-1] - sample[0], (high - low) / _WIDEST_RANGE)) / _UNITS
    return float(sample[(len(sample) - 1) // 2]), unit, quantum / unit


def _both(first: Array | None, second: Any) -> Array:
    return second if first is None else first & second


def _limits(pixels: Array, valid: Array | None) -> tuple[float, float]:
    if not pixels.size or (valid is not None and not valid.any()):
        return 0.0, 0.0
    if valid is None:
        return float(pixels.min()), float(pixels.max())
    some, where = pixels[np.unravel_index(valid.argmax(), valid.shape)][0], valid[..., None]
    return float(pixels.min(where=where, initial=some)), float(pixels.max(where=where, initial=some))


def normalised(picture: Picture, pixels: Array) -> Array:
    """Some of the picture's pixels as float32 from 0 to 1, whatever their type and size."""
    with np.errstate(over="ignore", invalid="ignore"):  # in masked pixels only
        if pixels.itemsize <= 2 or (pixels.dtype == np.float32 and 1e-30 < picture.span < 1e30):
            values = np.subtract(pixels, np.float32(picture.low), dtype=np.float32)
            values *= np.float32(1 / picture.span)
            return values
        return (np.subtract(pixels, picture.low, dtype=np.float64) / picture.span).astype(np.float32)


def brightness(pixels: Array) -> Array:
    """A luma that is the same for RGB and BGR, from floats with channels last."""
    return pixels[..., 0] if pixels.shape[-1] == 1 else (pixels[..., 0] + pixels[..., 2]) / 4 + pixels[..., 1] / 2
