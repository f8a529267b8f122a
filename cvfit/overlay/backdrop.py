"""The picture under an overlay: the view's part of any image, as 8-bit RGB."""

from typing import Any

import numpy as np

from cvfit.core.compiled import Array
from cvfit.features.image import as_image, as_picture, masked_pixels, normalised, without_alpha
from cvfit.overlay.shapes import View


def drawable(image: Any) -> Array:
    """A masked array's masked pixels become as dark as its darkest other one."""
    pixels, masked = as_image(image), masked_pixels(image)
    if not pixels.size:
        raise ValueError(f"image has no pixels to draw on: its shape is {np.shape(image)}")
    if masked is not None:
        unknown = np.asarray(masked.any(axis=2))
        return np.where(unknown[..., None], np.fmin.reduce(pixels[~unknown]) if not unknown.all() else 0, pixels)
    return pixels


def backdrop(pixels: Array, view: View) -> Array:
    """`(H, W, 1 or 3)` uint8. Eight-bit pictures keep their values; others are stretched over their range."""
    left, top = round(view.left + 0.5), round(view.top + 0.5)
    part = without_alpha(pixels[top : top + round(view.height), left : left + round(view.width)])
    if part.dtype == np.uint8 and part.max() > 15:
        return part
    picture = as_picture(part)
    values = normalised(picture._replace(span=picture.span or 1.0), part)
    return np.fmin(np.fmax(255 * values + 0.5, 0), 255).astype(np.uint8)
