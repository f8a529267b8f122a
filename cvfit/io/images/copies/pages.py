"""A page's samples as its file holds them, and turning those."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np

from cvfit.core.compiled import Array
from cvfit.features.halving import for_opencv
from cvfit.io.images.pixels import FLIPS, TRANSPOSED
from cvfit.io.images.read import Frame

_RIM, _PROBES = 0.02, 200  # of the picture, and pixels along each side: where the corners' new colour is taken from
_WIDEST = 32766  # px: what OpenCV 4 can turn


class Page(NamedTuple):
    samples: Array  # (H, W) or (H, W, channels), neither upright nor opaque
    bits: int = 0  # of an integer sample, if fewer than its type has
    palette: Array | None = None  # `(N, channels)` of 8 bits, if the samples are its rows
    has_key: bool = False  # One exact value is transparent.


Change = Callable[[Page], Array]


class Turn(NamedTuple):
    """The way from a stored page to its level copy."""

    matrix: Array  # 2x2, about the middle
    shift: Array
    expand: bool  # The copy is large enough for the corners.

    @staticmethod
    def against(skew: float, shift: Array, frame: Frame, expand: bool) -> "Turn":
        """`skew` and `shift` are in the frame, which is upright and has square pixels."""
        flips = {None: (1, 1), 1: (-1, 1), 0: (1, -1), -1: (-1, -1)}[FLIPS.get(frame.orientation)]
        to_frame = np.diag(np.multiply(flips, frame.stretch))[:, :: -1 if frame.orientation in TRANSPOSED else 1]
        cosine, sine, back = math.cos(math.radians(skew)), math.sin(math.radians(skew)), np.linalg.inv(to_frame)
        return Turn(back @ [[cosine, sine], [-sine, cosine]] @ to_frame, back @ shift, expand)

    def applied(self, page: Page) -> Array:
        samples, palette = page.samples.view(np.uint8) if page.samples.dtype == bool else page.samples, page.palette
        if palette is None and 0 < page.bits < 8:
            palette = np.linspace(0, 255, 2**page.bits).round().astype(np.uint8)[:, None]
        is_grey = palette is not None and len(palette) > 2 and (palette == palette[:, :1]).all()
        if page.has_key or not (palette is None or is_grey):  # Blending two tones would ruin a dithered picture.
            moved = self._moved(samples, cv2.INTER_NEAREST)
        elif palette is None:
            moved = self._moved(samples, cv2.INTER_CUBIC)
            moved = np.minimum(moved, 2**page.bits - 1) if page.bits and moved.dtype.kind == "u" else moved
        else:
            nearest = np.abs(np.arange(256)[:, None] - palette[:, 0]).argmin(axis=1).astype(np.uint8)
            moved = cv2.LUT(self._moved(cv2.LUT(samples, np.resize(palette[:, 0], 256)), cv2.INTER_LINEAR), nearest)
        return moved.astype(page.samples.dtype, copy=False)

    def _moved(self, samples: Array, how: int) -> Array:
        old, planes = np.array(samples.shape[1::-1]), np.atleast_3d(samples)
        new = np.ceil(np.abs(self.matrix) @ old).astype(int) if self.expand else old
        if max(*old, *new) > _WIDEST:
            raise ValueError(f"a picture with a side of over {_WIDEST:,} pixels cannot be turned")
        offset = (new - 1) / 2 + self.shift - self.matrix @ (old - 1) / 2
        move, rim = np.column_stack([self.matrix, offset]), _rim_of(planes)
        parts: list[Any] = [  # OpenCV takes four channels at a time.
            cv2.warpAffine(
                for_opencv(planes[..., k : k + 4]), move, new.tolist(), flags=how, borderValue=rim[k : k + 4]
            )
            for k in range(0, len(rim), 4)
        ]
        moved = parts[0] if len(parts) == 1 else np.dstack(parts)
        if moved.dtype != samples.dtype and samples.dtype.kind in "iu":
            moved = np.rint(moved).clip(np.iinfo(samples.dtype).min, np.iinfo(samples.dtype).max)
        return np.asarray(moved, samples.dtype).reshape(*new[::-1], *samples.shape[2:])


def _rim_of(planes: Array) -> list[float]:
    """The middle one of the pixels near the picture's sides: the paper, or the scanner's lid."""
    y, x = (int(_RIM * size) for size in planes.shape[:2])
    sides = planes[y], planes[-1 - y], planes[:, x], planes[:, -1 - x]
    pixels = np.concatenate([side[:: len(side) // _PROBES + 1] for side in sides]).astype(float)
    return pixels[pixels.sum(axis=1).argsort()[len(pixels) // 2]].tolist()  # type: ignore[no-any-return]
