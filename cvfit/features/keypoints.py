"""`find_keypoints`: sub-pixel corners and blob centres."""

from typing import Any

import numpy as np

from cvfit.core.compiled import Array
from cvfit.core.errors import choice, positive
from cvfit.core.words import KEYPOINT_KINDS
from cvfit.features.blobs import blobs
from cvfit.features.corners import corners
from cvfit.features.image import Picture, as_picture, normalised
from cvfit.features.noise import image_levels
from cvfit.geometry.points import Features


def find_keypoints(
    image: Any, *, kind: str = "corners", min_contrast: float | None = None, mask: Any = None
) -> Features:
    """Corners, or the centres of dark and bright spots, strongest first. They have no normals.

    Args:
        image: grey, colour or with alpha, of any real type.
        kind: `"corners"` or `"blobs"`.
        min_contrast: the least `strength` (roughly the contrast, in the image's units) to keep.
            By default: well above the noise, and a tenth of the strongest keypoint's.
        mask: look only where it is true.
    """
    finder = (corners, blobs)[choice("kind", kind, KEYPOINT_KINDS)]
    picture = as_picture(image, mask)
    if not picture.span or min(picture.pixels.shape[:2]) < 12:
        return Features(np.empty((0, 2)))
    if min_contrast is None:
        levels = image_levels(picture)
        points, strength = finder(_planes(picture), levels.noise, max(3 * levels.grain, 1e-3), 0.1)
    else:
        floor = positive("min_contrast", min_contrast, or_zero=True) / picture.span
        points, strength = finder(_planes(picture), 0.0, max(floor, 1e-5), 0.0)
    order = np.argsort(-strength, kind="stable")
    return Features(points[order] + picture.origin, None, strength[order] * picture.span)


def _planes(picture: Picture) -> Array:
    """Float channels, NaN where masked: the filters then void whatever the mask could have touched."""
    planes = np.ascontiguousarray(normalised(picture, picture.pixels))
    if picture.valid is not None:
        planes[~picture.valid] = np.nan
    return planes
