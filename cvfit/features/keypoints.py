"""`find_keypoints`: sub-pixel corners and blob centres."""

from typing import Any

import numpy as np

from cvfit.core.compiled import Array
from cvfit.core.errors import choice, positive
from cvfit.core.words import KEYPOINT_KINDS
from cvfit.features.blobs import blobs
from cvfit.features.corners import corners
from cvfit.features.image import Picture, as_picture
from cvfit.features.peaks import Levels
from cvfit.features.pyramid import BLUR, pyramids
from cvfit.geometry.points import Features

_SHARE = 0.1  # of a neighbour's strength: a weaker keypoint is its echo
_NOISE_GAINS = {1: 0.446, 3: 0.273}  # what white noise of 1 in each channel reads in the finest layer
_FAINTEST = 1e-3  # units: float32 leaves ripples below this


def find_keypoints(
    image: Any, *, kind: str = "corners", min_contrast: float | None = None, mask: Any = None
) -> Features:
    """Corners, or the centres of dark and bright spots, strongest first. They have no normals.

    Args:
        image: grey, colour or with alpha, of any real type.
        kind: `"corners"` or `"blobs"`.
        min_contrast: the least `strength` (roughly the contrast, in the image's units) to keep.
            By default: well above the noise and texture around it, and a tenth of its neighbours'.
        mask: look only where it is true.
    """
    finder = (corners, blobs)[choice("kind", kind, KEYPOINT_KINDS)]
    picture = as_picture(image, mask)
    if not picture.span or min(picture.pixels.shape[:2]) < 12:
        return Features(np.empty((0, 2)))
    points, strength = finder(_planes(picture), _levels(picture, min_contrast))
    order = np.argsort(-strength, kind="stable")
    return Features(points[order] + picture.origin, None, strength[order] * picture.unit)


def _levels(picture: Picture, min_contrast: float | None) -> Levels:
    if min_contrast is not None:
        floor = positive("min_contrast", min_contrast, or_zero=True) / picture.unit
        return Levels(np.zeros((1, 1)), np.full((1, 1), max(floor, _FAINTEST)), 0.0)
    (layer,) = next(pyramids(picture, BLUR, with_hues=False))
    return Levels(layer.noise / _NOISE_GAINS[picture.pixels.shape[2]], np.maximum(layer.floor, _FAINTEST), _SHARE)


def _planes(picture: Picture) -> Array:
    """Float channels, NaN where masked: the filters then void whatever the mask could have touched."""
    planes = np.ascontiguousarray(picture.in_units(picture.pixels))
    if picture.valid is not None:
        planes[~picture.valid] = np.nan
    return planes
