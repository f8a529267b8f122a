"""Where the legend goes and what it holds, for the raster and SVG overlays."""

import functools
import importlib.util
import textwrap
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ImageFont

from cvfit.overlay.shapes import WHITE, Colour, Entry, Scene, Shape

Box = tuple[float, float, float, float]  # left, top, right, bottom
_PITCH = 1.35  # font sizes from one row to the next
_ROWS_ASIDE = sorted(range(-8, 9), key=lambda rows: abs(rows - 0.1))  # that a tag may move, nearest and lower first


class Text(NamedTuple):
    x: float  # its left end and middle height, in output pixels
    y: float
    text: str
    colour: Colour


class Legend(NamedTuple):
    boxes: list[Box]
    texts: list[Text]
    samples: list[Shape]  # in output pixels
    font_size: int


@functools.lru_cache(maxsize=8)
def font(size: int) -> ImageFont.FreeTypeFont:
    """matplotlib's DejaVu Sans, which has far more scripts than OpenCV's or Pillow's own."""
    spec = importlib.util.find_spec("matplotlib")
    assert spec is not None and spec.origin is not None
    return ImageFont.truetype(Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)


def legend_of(scene: Scene) -> Legend:
    width, height = scene.view.size
    legend = Legend([], [], [], round(max(min(13 * scene.view.unit, width / 26, height / 16), 8)))
    if scene.legend and min(width, height) >= 64:
        _add_entries(legend, scene)
    _add_tags(legend, scene)
    return legend


def _add_entries(legend: Legend, scene: Scene) -> None:
    size = legend.font_size
    pitch, columns = _PITCH * size, max(int(1.8 * scene.view.size[0] / size) - 7, 12)
    indent = size * (2.4 if any(entry.kind for entry in scene.legend) else 0.6)
    rows = [
        (entry if k == 0 else Entry("", colour=_ink(entry)), text)
        for entry in scene.legend
        for k, text in enumerate(textwrap.wrap(entry.text, min(columns, 70), max_lines=4))
    ]
    box = max(font(size).getlength(text) for _, text in rows) + indent + 0.6 * size, len(rows) * pitch + 0.5 * size
    left, top = _emptiest_corner(scene, *box)
    legend.boxes.append((left, top, left + box[0], top + box[1]))
    for k, (entry, text) in enumerate(rows):
        y = top + 0.25 * size + (k + 0.5) * pitch
        legend.texts.append(Text(left + indent, y, text, _ink(entry)))
        if entry.kind in ("path", "dashed"):
            path = np.array([[(left + 0.4 * size, y), (left + 2 * size, y)]])
            legend.samples.append(Shape("path", path, entry.colour, 1.5, "", entry.kind.replace("path", ""), False))
        elif entry.kind:
            legend.samples.append(
                Shape(entry.kind, np.array([(left + 1.2 * size, y)]), entry.colour, 2.5, "", "", False)
            )


def _add_tags(legend: Legend, scene: Scene) -> None:
    """Coloured ones go first, and no other covers what they point at."""
    view, size, pitch, kept_clear = scene.view, legend.font_size, _PITCH * legend.font_size, list[Box]()
    for place, text, colour in sorted(scene.tags, key=lambda tag: tag.colour == WHITE):
        (x, y), name = (place - (view.left, view.top)) * view.scale, " ".join(text.split())
        if 0 <= x <= view.size[0] and 0 <= y <= view.size[1]:
            left, top = x + 0.7 * size, y + size - pitch / 2
            wanted = left, top, left + font(size).getlength(name) + 0.6 * size, top + pitch
            legend.boxes.append(own := _free_place(legend.boxes + kept_clear, wanted, view.size))
            legend.texts.append(Text(own[0] + 0.3 * size, own[1] + pitch / 2, name, colour))
            kept_clear += [] if colour == WHITE else [(x - size, y - size, x + size, y + size)]


def _ink(entry: Entry) -> Colour:
    return WHITE if entry.kind else entry.colour


def _free_place(taken: list[Box], box: Box, size: tuple[int, int]) -> Box:
    """Inside the picture, and moved by whole rows to the nearest place where it covers no other."""
    width, height = box[2] - box[0], box[3] - box[1]
    left = max(min(box[0], size[0] - width), 0)
    tops = [max(min(box[1] + rows * height, size[1] - height), 0) for rows in _ROWS_ASIDE]
    beside = [other for other in taken if other[0] < left + width and left < other[2]]
    top = min(tops, key=lambda top: sum(other[1] + 1 < top + height and top + 1 < other[3] for other in beside))
    return left, top, left + width, top + height


def _emptiest_corner(scene: Scene, width: float, height: float) -> tuple[float, float]:
    view, margin = scene.view, 4 * scene.view.unit
    paths = [shape.places for shape in scene.shapes if shape.layer in ("lines", "guides") and len(shape.places)]
    places = np.concatenate([np.empty((0, 2)), *(np.linspace(p[:, 0], p[:, -1], 30).reshape(-1, 2) for p in paths)])
    x, y = ((places - (view.left, view.top)) * view.scale).T
    lefts, tops = (margin, max(view.size[0] - width - margin, 0)), (margin, max(view.size[1] - height - margin, 0))
    corners = [(left, top) for top in tops for left in lefts]
    return min(
        corners,
        key=lambda c: np.sum((x > c[0] - 20) & (x < c[0] + width + 20) & (y > c[1] - 20) & (y < c[1] + height + 20)),
    )
