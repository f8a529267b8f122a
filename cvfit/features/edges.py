"""`find_edges`: sub-pixel edge points."""

from typing import Any

import numpy as np

from cvfit.core.compiled import Array, f64, kernel
from cvfit.features.crests import Crests, Settings, find_crests
from cvfit.features.gradient import COLUMNS, NX, NY, STRENGTH, X, Y
from cvfit.features.image import Picture, as_picture
from cvfit.features.noise import image_levels
from cvfit.geometry.points import Features

SIGMAS = 4.2  # Noise alone passes at about one pixel in 15,000.


def find_edges(
    image: Any, *, smoothing: float | None = None, min_contrast: float | None = None, mask: Any = None
) -> Features:
    """Points on the image's edges, about one per pixel of length, with normals and strength.

    Args:
        image: grey, colour or with alpha, of any real type. NaN pixels count as masked.
        smoothing: the standard deviation of the blur, in pixels. By default 1, or more if
            the whole image is out of focus.
        min_contrast: the least `strength` to keep. By default it follows the image's noise.
        mask: look only where it is true. Nothing outside it has any effect.

    `strength` is about the height, in the image's units, of the sharp step that is as steep.

    >>> image = np.zeros((20, 20))
    >>> image[:, 8:] = 1
    >>> edges = find_edges(image)
    >>> print(len(edges), edges.points[0].round(2), edges.normals[0].round(2) + 0)
    14 [7.5 3. ] [1. 0.]
    """
    picture = as_picture(image, mask)
    crests = find_crests(picture, image_levels(picture), Settings(smoothing, min_contrast, 1.0, SIGMAS, False))
    return as_features(crests, picture)


def as_features(crests: Crests, picture: Picture, strokes: bool = False) -> Features:
    return Features(*_unpack(crests.table, picture.span, *picture.origin), crests.smoothing, strokes)


@kernel
def _unpack(table: Array, span: float, left: int, top: int) -> tuple[Array, Array, Array]:
    points, strength = np.empty((len(table), 2)), np.empty(len(table))
    normals = np.empty((len(table), 2), np.float32)
    for i in range(len(table) if table.shape[1] == COLUMNS else 0):
        points[i, 0], points[i, 1], strength[i] = (
            f64(table[i, X]) + left,
            f64(table[i, Y]) + top,
            abs(table[i, STRENGTH]) * span,
        )
        normals[i, 0], normals[i, 1] = table[i, NX], table[i, NY]
    return points, normals, strength
