"""The arrays that `draw` returns, which a notebook shows as pictures."""

from typing import Any

import numpy as np
from PIL import Image

from cvfit.overlay.saving import encoded

_LARGEST = 2000  # px along a side: more than a notebook is wide. A saved notebook holds each of its pictures.


class Overlay(np.ndarray):
    """In all else it is a plain `(H, W, 3)` array, and what is computed from it is one."""

    _CHANNELS = slice(None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)

    def _repr_png_(self) -> bytes | None:
        if self.dtype != np.uint8 or self.shape[2:] != (3,) or not self.size:  # a slice that is no picture
            return None
        picture = Image.fromarray(np.asarray(self)[..., self._CHANNELS])
        picture.thumbnail((_LARGEST, _LARGEST))
        return encoded(np.asarray(picture), ".png")


class BgrOverlay(Overlay):
    _CHANNELS = slice(None, None, -1)
