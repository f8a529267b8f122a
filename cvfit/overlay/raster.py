"""`draw`: results on their image, anti-aliased at sub-pixel positions."""

from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw

from cvfit.core.compiled import Array
from cvfit.overlay.backdrop import backdrop, drawable
from cvfit.overlay.displayed import BgrOverlay, Overlay
from cvfit.overlay.legend import Legend, font, legend_of
from cvfit.overlay.scene import Style, scene_of, style_of
from cvfit.overlay.shapes import HALO, Colour, Scene, Shape
from cvfit.overlay.subjects import subjects_of, view_of

_SHIFT = 6  # bits of a pixel


def draw(
    image: Any,
    result: Any,
    *,
    points: Any = None,
    inliers: Any = None,
    residuals: bool = True,
    magnify: float | None = None,
    zoom: Any = None,
    bgr: bool = False,
    pixel_size: float = 1.0,
    unit: str = "px",
) -> Array:
    """A new 8-bit colour picture: the image with its lines, points and residuals. A notebook shows it as one.

    Args:
        result: a `Line`, `Lines`, `Polygon` or `Features`; a list of results, or a dict that names them; what a
            `Recipe` found; or the `NoLineError` of a refusal.
        points: those that were fitted. Detected and measured lines bring their own.
        inliers: the mask or labels that RANSAC returned for them.
        residuals: draw each from its point to the line: perpendicular for TLS, vertical for OLS.
        magnify: how much to stretch the residuals. By default, until they can be seen.
        zoom: True to enlarge the region around the result, a factor, or a region (x, y, width, height).
        bgr: the image is in OpenCV's channel order, and so is the result.
        pixel_size, unit: for the lengths in the legend.
    """
    pixels = drawable(image)
    pixels = pixels[..., [2, 1, 0, 3][: pixels.shape[2]]] if bgr and pixels.shape[2] > 2 else pixels
    style = style_of(residuals, magnify, pixel_size, unit)
    picture = render(pixels, image_scene(pixels, result, points, inliers, zoom, style))
    return cv2.cvtColor(picture, cv2.COLOR_RGB2BGR).view(BgrOverlay) if bgr else picture.view(Overlay)


def image_scene(pixels: Array, result: Any, points: Any, inliers: Any, zoom: Any, style: Style) -> Scene:
    subjects = subjects_of(result, points, inliers)
    return scene_of(subjects, view_of(pixels.shape, subjects, zoom), style, zoom is not None and zoom is not False)


def render(pixels: Array, scene: Scene, *, with_legend: bool = True) -> Array:
    view = scene.view
    canvas = np.ascontiguousarray(backdrop(pixels, view))
    if view.scale != 1:
        canvas = cv2.resize(
            canvas, view.size, interpolation=cv2.INTER_NEAREST_EXACT if view.scale > 1 else cv2.INTER_AREA
        )
    canvas = canvas.copy() if canvas.shape[2:] == (3,) else cv2.cvtColor(canvas, cv2.COLOR_GRAY2RGB)
    for shape in scene.shapes:
        _paint(canvas, shape._replace(places=(shape.places - (view.left, view.top)) * view.scale), view.unit)
    if with_legend:
        _paint_legend(canvas, legend_of(scene), view.unit)
    return canvas


def _paint(canvas: Array, shape: Shape, unit: float) -> None:
    """`shape.places` are in output pixels, from the canvas's outer corner."""
    places, size = shape.places - 0.5, shape.size * unit
    if shape.kind == "area":
        left, top = places[0].min(axis=0).clip(0, 1e6).astype(int)
        right, bottom = places[0].max(axis=0).clip(0, 1e6).astype(int) + 2
        if (part := canvas[top:bottom, left:right]).size:
            filled = cv2.fillPoly(part.copy(), list(_fixed(places - (left, top))), shape.colour, cv2.LINE_AA, _SHIFT)
            part[:] = cv2.addWeighted(part, 0.6, filled, 0.4, 0)
        return
    if shape.kind == "dot" and shape.size < 1:
        _sprinkle(canvas, places, shape.colour, unit)
        return
    if shape.kind == "dot":
        paths, size = np.stack([places, places], axis=1), 2 * size
    elif shape.kind == "cross":
        paths, size = (
            (places[:, None, None] + size * np.array([[(-1, -1), (1, 1)], [(-1, 1), (1, -1)]])).reshape(-1, 2, 2),
            unit,
        )
    else:
        paths = _clipped(places, canvas.shape)
        paths = _dashed(paths, 7 * unit) if shape.dash == "dashed" else paths
    if len(paths):
        fixed, thickness = list(_fixed(paths)), max(int(size), 1)
        if shape.halo:
            cv2.polylines(canvas, fixed, False, HALO, thickness + max(round(unit), 1), cv2.LINE_AA, _SHIFT)
        for _ in range(1 + (thickness == 1)):  # One pass of a thin anti-aliased line is pale.
            cv2.polylines(canvas, fixed, False, shape.colour, thickness, cv2.LINE_AA, _SHIFT)


def _sprinkle(canvas: Array, places: Array, colour: Colour, unit: float) -> None:
    """Very many specks, each shared among its four pixels. OpenCV draws nothing so small."""
    (height, width), corners = canvas.shape[:2], np.floor(places).astype(np.intp)
    cover = np.zeros((height + 2, width + 2), np.float32)
    (x, y), (right, down) = (corners + 1).clip(0, (width, height)).T, (places - corners).T
    for dx, dy in np.ndindex(2, 2):
        np.add.at(
            cover, (y + dy, x + dx), ((right if dx else 1 - right) * (down if dy else 1 - down)).astype(np.float32)
        )
    cover = np.minimum(cv2.dilate(cover[1:-1, 1:-1], np.ones((int(unit),) * 2, np.uint8)), 0.75)
    y, x = np.nonzero(cover)
    canvas[y, x] += (cover[y, x, None] * (np.array(colour) - canvas[y, x])).astype(np.int16).astype(np.uint8)


def _fixed(places: Array) -> Array:
    return np.rint(places.clip(-1e6, 1e6) * (1 << _SHIFT)).astype(np.int32)


def _clipped(paths: Array, shape: tuple[int, ...]) -> Array:
    """The paths' straight pieces, cut to just outside the canvas: OpenCV's fixed point would overflow."""
    start, step = paths[:, :-1].reshape(-1, 2), np.diff(paths, axis=1).reshape(-1, 2)
    pace = np.where(np.abs(step) < 1e-12, 1e-12, step)
    a, b = (-10 - start) / pace, ((shape[1] + 10, shape[0] + 10) - start) / pace
    low, high = np.minimum(a, b).max(axis=1).clip(0), np.maximum(a, b).min(axis=1).clip(None, 1)
    return (start[:, None] + np.column_stack([low, high])[..., None] * step[:, None])[low < high]


def _dashed(segments: Array, dash: float) -> Array:
    pieces = [np.empty((0, 2, 2))]
    for start, end in segments:
        count = max(round(np.hypot(*(end - start)) / (2 * dash)), 1)
        shares = (np.arange(count)[:, None] + (0.2, 0.8)) / count
        pieces.append(start + shares[..., None] * (end - start))
    return np.concatenate(pieces)


def _paint_legend(canvas: Array, legend: Legend, unit: float) -> None:
    for box in legend.boxes:
        left, top, right, bottom = (max(round(value), 0) for value in box)
        if (part := canvas[top:bottom, left:right]).size:
            sheet = Image.fromarray(part // 4)
            for x, y, text, colour in legend.texts:
                if top <= y < bottom and left <= x < right:
                    ImageDraw.Draw(sheet).text((x - left, y - top), text, colour, font(legend.font_size), "lm")
            part[:] = np.asarray(sheet)
    for sample in legend.samples:
        _paint(canvas, sample, unit)
