"""`find_ridges`: sub-pixel centres of dark or bright strokes."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from cvfit.core.compiled import Array, frozen
from cvfit.core.errors import choice, positive
from cvfit.core.words import STROKES
from cvfit.features.crests import Crests, Settings, find_crests
from cvfit.features.edges import as_features
from cvfit.features.image import Picture, as_picture, brightness, normalised
from cvfit.features.noise import Levels, image_levels
from cvfit.features.pairing import stroke_centres
from cvfit.geometry.points import Features

MAX_WIDTH = 16.0
SMOOTHING = 0.9  # Strokes 4 px apart stay apart.
_SIGMAS = 3.5  # Noise must pass twice, at facing edges, so each may be fainter than for find_edges.


class Strokes(NamedTuple):
    centres: Crests
    widths: Array  # negative for dark strokes
    grey: Array  # the picture's brightness as uint8


def find_ridges(
    image: Any,
    *,
    stroke: str = "auto",
    max_width: float = MAX_WIDTH,
    smoothing: float | None = None,
    min_contrast: float | None = None,
    mask: Any = None,
) -> Features:
    """Points along the middle of each stroke, with normals across it. No width need be given.

    Args:
        image: as for `find_edges`, like `smoothing`, `min_contrast` and `mask`. An edge map or a
            skeleton is an image of strokes.
        stroke: `"dark"`, `"bright"`, `"both"`, or `"auto"` for those that stand out from the
            background, without the strips of background between them.
        max_width: wider strokes, in pixels, are left out.

    >>> image = np.ones((20, 30))
    >>> image[:, 10:16] = 0
    >>> print(find_ridges(image).points[0].round(2))
    [12.5  3. ]
    """
    picture = as_picture(image, mask)
    settings = Settings(smoothing, min_contrast, SMOOTHING, _SIGMAS, False)
    centres = find_strokes(picture, image_levels(picture), settings, stroke, max_width).centres
    return as_features(centres, picture, True)


def find_strokes(picture: Picture, levels: Levels, settings: Settings, stroke: str, max_width: float) -> Strokes:
    which, width = choice("stroke", stroke, STROKES), max(positive("max_width", max_width), 2.5) + 0.5
    grey = frozen(_grey(picture) if picture.span else np.zeros((1, 1), np.uint8))
    step = max(min(grey.shape) // 32, 1)
    sample = grey[::step, ::step]
    if picture.span and picture.valid is not None and picture.valid[::step, ::step].any():
        sample = sample[picture.valid[::step, ::step]]
    usual, found = float(np.median(sample)), []
    for axis in (0, 1):
        crests = find_crests(picture, levels, settings._replace(axis=axis))
        found.append(stroke_centres(crests.table, axis, grey, usual, which, width))
    table, widths = (np.concatenate(parts) for parts in zip(*found, strict=True))
    return Strokes(crests._replace(table=table), widths, grey)


def _grey(picture: Picture) -> Array:
    pixels = picture.pixels
    if pixels.dtype != np.uint8 or picture.span < 16:
        grey = np.empty(pixels.shape[:2], np.uint8)
        for top in range(0, len(grey), 256):
            values = brightness(normalised(picture, pixels[top : top + 256]))
            grey[top : top + 256] = np.fmin(np.fmax(255 * values + 0.5, 0), 255)
        return grey
    pixels = np.ascontiguousarray(pixels)
    return pixels[..., 0] if pixels.shape[2] == 1 else cv2.transform(pixels, np.array([[0.25, 0.5, 0.25]]))
