"""`find_edges`: sub-pixel edge points."""

from typing import Any

import numpy as np

from cvfit.compiled import Array, kernel
from cvfit.features.crests import blur_of, find_crests, least_strength
from cvfit.features.gradient import COLUMNS, NX, NY, STRENGTH, X, Y
from cvfit.features.image import as_picture
from cvfit.features.noise import image_levels
from cvfit.geometry.points import Features

SIGMAS = 4.2  # Noise alone passes at about one pixel in 15,000.


def find_edges(image: Any, *, smoothing: float = 1.0, min_contrast: float | None = None, mask: Any = None) -> Features:
    """Points on the image's edges, about one per pixel of length, with normals and strength.

    Args:
        image: grey, colour or with alpha, of any real type. NaN pixels count as masked.
        smoothing: the standard deviation of the blur, in pixels. Raise it for soft, noisy edges.
        min_contrast: the least `strength` to keep. By default it follows the image's noise.
        mask: look only where it is true. Nothing outside it has any effect.

    `strength` is the height, in the image's units, of the sharp step that is as steep.

    >>> image = np.zeros((20, 20))
    >>> image[:, 8:] = 1
    >>> edges = find_edges(image)
    >>> print(len(edges), edges.points[0].round(2), edges.normals[0])
    16 [7.5 2. ] [1. 0.]
    """
    picture, blur = as_picture(image, mask), blur_of(smoothing)
    if not picture.span:
        return as_features(np.empty((0, COLUMNS), np.float32), 0.0, blur.sigma)
    threshold = least_strength(picture, image_levels(picture), blur, min_contrast, SIGMAS)
    return as_features(find_crests(picture, blur, threshold), picture.span, blur.sigma)


def as_features(table: Array, span: float, smoothing: float, strokes: bool = False) -> Features:
    return Features(*_unpack(table, span), smoothing, strokes)


@kernel
def _unpack(table: Array, span: float) -> tuple[Array, Array, Array]:
    points, normals, strength = np.empty((len(table), 2)), np.empty((len(table), 2)), np.empty(len(table))
    for i in range(len(table)):
        points[i, 0], points[i, 1], strength[i] = table[i, X], table[i, Y], abs(table[i, STRENGTH]) * span
        normals[i, 0], normals[i, 1] = table[i, NX], table[i, NY]
    return points, normals, strength
