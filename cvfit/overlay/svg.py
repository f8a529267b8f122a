"""An overlay as SVG: the picture embedded unsmoothed, vectors on top, each line's numbers on hover."""

import base64
import re
from html import escape

import cv2
import numpy as np
import orjson

from cvfit.core.compiled import Array
from cvfit.io.files import SIGNATURE
from cvfit.overlay.backdrop import backdrop
from cvfit.overlay.legend import Legend, legend_of
from cvfit.overlay.shapes import HALO, LAYERS, Colour, Scene, Shape

SWITCHES = (*LAYERS, "legend")
_DASHES = {"dashed": (7, 5), "dotted": (1.5, 1.5)}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def as_svg(pixels: Array, scene: Scene, *, lossless: bool = True) -> bytes:
    """`overlay.svg#hide-N` hides the layers whose bits are set in N, in the order of SWITCHES."""
    view, (width, height) = scene.view, scene.view.size
    kind = "png" if lossless or max(pixels.shape) > 65000 else "jpeg"
    encoded = cv2.imencode(f".{kind}", np.ascontiguousarray(backdrop(pixels, view)[..., ::-1]))[1]
    views = range(1, 1 << len(SWITCHES))
    hidden = ",".join(f"#hide-{n}:target~.{name}" for n in views for k, name in enumerate(SWITCHES) if n >> k & 1)
    parts = [
        f"<!-- {SIGNATURE.decode()} -->",
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        ' fill="none" stroke-linecap="round" stroke-linejoin="round">',
        f"<style>{hidden}{{display:none}} .lines path:hover{{stroke:#fff}}</style>",
        "".join(f'<g id="hide-{n}"/>' for n in views),
        f'<image width="{width}" height="{height}" preserveAspectRatio="none" style="image-rendering:pixelated"'
        f' href="data:image/{kind};base64,{base64.b64encode(encoded.tobytes()).decode()}"/>',
    ]
    for shape in scene.shapes:
        parts.append(_group(shape._replace(places=(shape.places - (view.left, view.top)) * view.scale), view.unit))
    return "\n".join([*parts, _legend(legend_of(scene), view.unit), "</svg>\n"]).encode()


def _text(text: str) -> str:
    return escape(_NOT_XML.sub("\N{REPLACEMENT CHARACTER}", text))


def _hex(colour: Colour) -> str:
    return "#" + bytes(colour).hex()


def _outlines(paths: Array, tail: str = "") -> list[str]:
    """Path data for each of `(N, K, 2)` vertices."""
    numbers = orjson.dumps(
        np.ascontiguousarray(paths.reshape(len(paths), -1).clip(-1e7, 1e7).round(3)), option=orjson.OPT_SERIALIZE_NUMPY
    )
    return [f"M{row}{tail}" for row in numbers[2:-2].decode().split("],[")]


def _group(shape: Shape, unit: float) -> str:
    size, colour = shape.size * unit, _hex(shape.colour)
    if not len(shape.places):
        return ""
    if shape.kind == "area":
        return f'<path class="{shape.layer}" fill="{colour}" opacity=".4" d="{"".join(_outlines(shape.places, "z"))}"/>'
    if shape.kind == "dot":
        outlines, size = _outlines(shape.places, "h0"), 2 * size + 0.3
    elif shape.kind == "cross":
        across = 2 * size
        outlines, size = (
            _outlines(shape.places - size, f"l{across:g} {across:g}m0 {-across:g}l{-across:g} {across:g}"),
            unit,
        )
    else:
        outlines = _outlines(shape.places)
    dashes = (
        f' stroke-dasharray="{" ".join(f"{unit * n:g}" for n in _DASHES[shape.dash])}"'
        if shape.dash == "dashed"
        else ""
    )
    joined = "".join(outlines)
    halo = (
        f'<path stroke="{_hex(HALO)}" opacity=".7" stroke-width="{size + 1.2 * unit:g}" d="{joined}"/>'
        if shape.halo
        else ""
    )
    body = "".join(
        f'<path d="{d}"><title>{_text(title)}</title></path>' for d, title in zip(outlines, shape.titles, strict=False)
    )
    body = body or f'<path d="{joined}"/>'
    return f'<g class="{shape.layer}" stroke="{colour}" stroke-width="{size:g}"{dashes}>{halo}{body}</g>'


def _legend(legend: Legend, unit: float) -> str:
    parts = [f'<g class="legend" font-family="DejaVu Sans,Verdana,sans-serif" font-size="{legend.font_size}">']
    for left, top, right, bottom in legend.boxes:
        parts.append(
            f'<rect x="{left:g}" y="{top:g}" width="{right - left:g}" height="{bottom - top:g}"'
            ' fill="#000" opacity=".75"/>'
        )
    for x, y, text, colour in legend.texts:
        parts.append(
            f'<text x="{x:g}" y="{y:g}" fill="{_hex(colour)}" dominant-baseline="central">{_text(text)}</text>'
        )
    return "".join([*parts, *(_group(sample, unit) for sample in legend.samples), "</g>"])
