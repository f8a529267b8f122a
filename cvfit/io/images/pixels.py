"""What decoders hand over, and what is then done with every picture: transparency, pixel shape and orientation."""

import math
from importlib import import_module
from typing import Any, NamedTuple

import cv2
import numpy as np

from cvfit.core.compiled import Array
from cvfit.features.image import without_alpha
from cvfit.features.tones import Gamma, with_white

CUT_SHORT = "it ends in the middle of the picture"
_ROUNDED = 1e-3  # Resolutions are stated in whole dots a metre, so that 72 dpi is 2834 or 2835.
_MOST_STRETCH = 8  # A fax needs 2. Beyond this the axes are in unlike units, as in a kymograph.
# EXIF's orientations that swap the axes, and those that then flip: 1 left and right, 0 top and bottom, -1 both.
TRANSPOSED, FLIPS = (5, 6, 7, 8), {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}
_OPENCV_TYPES = (np.uint8, np.uint16, np.int16, np.float32, np.float64)


class Unreadable(Exception):
    """Why a file is refused. Any other exception from a decoder means that it is damaged."""


class Stored(NamedTuple):
    """A picture as its file has it, and what the file states about it."""

    pixels: Array  # (H, W) or (H, W, channels)
    orientation: int = 1  # as in EXIF
    aspect: float = 1.0  # a pixel's width over its height
    white: float | None = None
    premultiplied: bool = False
    gamma: Gamma | None = None  # the encoding, where it can be trusted
    time: float | None = None  # seconds from a video's first frame
    near_damage: bool = False

    @property
    def stretch(self) -> tuple[float, float]:
        """What makes its pixels square, along x and y once it is upright. Players too stretch the coarser axis."""
        across, down = max(self.aspect, 1), max(1 / self.aspect, 1)
        return (down, across) if self.orientation in TRANSPOSED else (across, down)


def check_size(width: int, height: int, limit: float) -> None:
    if width * height > limit:
        raise Unreadable(f"{width} x {height} pixels is over the limit of {limit / 1e6:g} MP (max_pixels raises it)")


def from_extra(module: str, extra: str) -> Any:
    """The library for a format that not everyone needs."""
    try:
        return import_module(module)
    except ImportError:
        command = f"""pip install ".[{extra}]" in cvfit's folder, or pip install {module.split(".")[0]}"""
        raise Unreadable(f"reading {extra.upper()} needs the extra cvfit[{extra}]: {command}") from None


def aspect_of(width: Any, height: Any) -> float:
    """From a pixel's sides, or its densities the other way round. 1 unless both are stated."""
    try:
        aspect = abs(float(width) / float(height))
    except (TypeError, ValueError, ZeroDivisionError):
        return 1.0
    return aspect if 0 < aspect < math.inf and abs(aspect - 1) > _ROUNDED else 1.0


def from_inks(inks: Array, paper: float) -> Array:
    """RGB from how much of the light the cyan, magenta, yellow and black inks each leave."""
    if inks.dtype not in (np.uint8, np.uint16):  # OpenCV is only quicker, and takes few types.
        return (inks[..., :3] * (inks[..., 3:] / paper)).astype(inks.dtype)
    black = cv2.cvtColor(cv2.extractChannel(inks, 3), cv2.COLOR_GRAY2RGB)
    return cv2.multiply(cv2.cvtColor(inks, cv2.COLOR_RGBA2RGB), black, scale=1 / paper)


def finished(stored: Stored, stretch: bool, limit: float) -> Array:
    """Opaque, upright and, with `stretch`, with square pixels."""
    pixels = np.require(stored.pixels, stored.pixels.dtype.newbyteorder("="))
    if pixels.ndim == 3:
        pixels = _opaque(pixels, stored.premultiplied)
        pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels
    pixels = _upright(np.require(pixels, None, ["C", "W"]), stored.orientation)
    if stretch and stored.aspect != 1:
        pixels = _stretched(pixels, *stored.stretch, limit)
    return with_white(pixels, stored.white)


def _opaque(pixels: Array, premultiplied: bool) -> Array:
    if pixels.shape[2] == 4 and pixels.dtype in (np.uint8, np.uint16):  # Most such pictures use no transparency.
        low, high, *_ = cv2.minMaxLoc(cv2.extractChannel(pixels, 3))
        if low == high:
            return cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
    return without_alpha(pixels, premultiplied)


def _stretched(pixels: Array, across: float, down: float, limit: float) -> Array:
    """Linear interpolation leaves an edge's middle where it is."""
    if max(across, down) > _MOST_STRETCH:
        raise Unreadable(
            f"the file states pixels {across / down:.3g} times as wide as tall, too unlike to be made square; "
            "--no-stretch (stretch=False) takes them as they are"
        )
    check_size(round(across * pixels.shape[1]), round(down * len(pixels)), limit)
    usual = pixels if pixels.dtype in _OPENCV_TYPES else pixels.astype(float)
    larger = cv2.resize(usual, None, fx=across, fy=down, interpolation=cv2.INTER_LINEAR)
    return np.asarray(larger if usual is pixels or pixels.dtype.kind == "f" else np.rint(larger), pixels.dtype)


def _upright(pixels: Array, orientation: int) -> Array:
    """OpenCV turns a picture several times as fast as numpy, and any type as bytes."""
    if orientation not in (*TRANSPOSED, *FLIPS):
        return pixels
    cells: Any = pixels.reshape(*pixels.shape[:2], -1).view(np.uint8)
    if orientation in TRANSPOSED:
        cells = cv2.transpose(cells)
    if orientation in FLIPS:
        cells = cv2.flip(cells, FLIPS[orientation])
    return np.asarray(cells).reshape(len(cells), -1).view(pixels.dtype).reshape(*cells.shape[:2], *pixels.shape[2:])
