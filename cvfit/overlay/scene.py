"""From results to shapes: lines, points, stretched residuals, guides and the legend."""

import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.calipers.results import Search, Stripe
from cvfit.core.compiled import Array
from cvfit.core.errors import positive
from cvfit.geometry.camera import Camera, in_image
from cvfit.geometry.estimate import Estimate, coverage_factor
from cvfit.geometry.line import Line
from cvfit.geometry.lines import Lines
from cvfit.overlay import shapes as s
from cvfit.overlay.checks import check_legend, check_shapes, check_tags, line_colours
from cvfit.overlay.polygons import polygon_marks
from cvfit.overlay.shapes import Entry, Marks, Scene, Shape, Tag, View
from cvfit.overlay.subjects import Fit, Subjects, band_outline, own_fits

_FEW, _SOME = 3, 150  # lines of a crowd whose points are shown: always; in a zoomed view
_RESIDUAL_SPACING, _RESIDUAL_SIZE = 6.0, 9.0  # in units: between neighbours; of a typical one
_FARTHEST = 45.0  # units that a stray is stretched to, and a third of that for a 95% band
_APART = 12  # typical residuals between the neighbours of a series
_BEND_STEPS = 24


class Style(NamedTuple):
    residuals: bool = True
    magnify: float | None = None
    pixel_size: float = 1.0
    unit: str = "px"


def scene_of(subjects: Subjects, view: View, style: Style, zoomed: bool = False) -> Scene:
    fits = [*subjects.fits, *_visible_fits([polygon.sides for polygon in subjects.polygons], view, _SOME)]
    for crowd in subjects.crowds:
        fits += _visible_fits([crowd], view, _SOME if zoomed else _FEW)
    if subjects.inspections and style.magnify is None:  # Its checks are the matter: show only burrs.
        fits = [fit._replace(used=fit.used[:0]) for fit in fits]
    if (subjects.inspections or subjects.polygons) and style.magnify is None:  # A part is to be seen as it is.
        style = style._replace(magnify=1.0)
    factor = _magnification(fits, view, style, min(subjects.gaps, default=math.inf))
    shapes = [shape for search in subjects.searches for shape in _search_shapes(search)]
    shapes += _markers(subjects.loose, view, not (fits or subjects.refusals))
    shapes += _all_evidence(subjects, fits, view, factor, style.residuals)
    shapes += [shape for crowd in subjects.crowds for shape in _crowd_shapes(crowd, style, bool(fits))]
    named, polygons = _named_marks(subjects, style), polygon_marks(subjects.polygons, style.pixel_size, style.unit)
    shapes, tags = shapes + named.shapes + polygons.shapes, named.tags + polygons.tags
    notes, keys = list(map(Entry, subjects.notes)), polygons.legend + _notes(subjects, fits, factor)
    for result in subjects.inspections:
        shapes, tags, notes = shapes + check_shapes(result), tags + check_tags(result), notes + check_legend(result)
    shapes.sort(key=lambda shape: shape.colour == s.RED)  # What fails is covered by nothing.
    if notes:  # They take the room of the lines' numbers, and of what the marks' colours mean.
        return Scene(view, shapes, notes + [entry for entry in keys if not entry.kind], tags)
    return Scene(view, shapes, named.legend[:8] + keys, tags)


def _all_evidence(subjects: Subjects, fits: list[Fit], view: View, factor: float, residuals: bool) -> list[Shape]:
    """Every fit's residuals, and over those the points."""
    styles, below, above, rivals = _line_styles(subjects), list[Shape](), list[Shape](), subjects.shares_points
    with_bands = bool(subjects.searches) and not subjects.inspections
    for fit in fits:
        colour = next((style[0] for line, style in styles if _shows(line, fit.line)), s.ORANGE)
        strokes, points = _evidence_shapes(fit, view, factor, colour, residuals, with_bands)
        repeated = rivals and len(above) > 0  # The first fit's dots stand for all.
        below, above = below + strokes, above + ([] if repeated else points)
    return below + above


def _named_marks(subjects: Subjects, style: Style) -> Marks:
    marks = Marks([], [], [])
    for (name, line), (_, (colour, dash)) in zip(subjects.named, _line_styles(subjects), strict=True):
        text = f"{name or line.method.upper()}  {caption(line, style)}"
        marks.shapes.extend(_line_shapes(line, colour, dash, text))
        marks.legend.append(Entry(text, dash or "path", colour))
        if name and subjects.searches:
            marks.tags.append(Tag(in_image(line.endpoints.mean(axis=0), line.camera), name))
    return marks


def _visible_fits(crowds: list[Lines], view: View, most: int) -> list[Fit]:
    """Of the lines in view that bring their points, unless those are more than `most`."""
    rows = [
        (crowd, k)
        for crowd in crowds
        if crowd.points is not None
        for k in np.flatnonzero(_crosses(view, in_image(crowd.endpoints, crowd.camera)))
    ]
    return [fit for crowd, k in rows for fit in own_fits(crowd[k])] if len(rows) <= most else []


def caption(line: Line, style: Style) -> str:
    """The line's numbers, with 95% intervals."""
    size, unit = style.pixel_size, f" {style.unit}".rstrip()
    angle = f"{Estimate(line.angle, line.angle_std, line.dof)}°"
    if isinstance(line, Stripe) and math.isnan(line.width):
        return f"fwhm {line.fwhm * size:.3g}{unit}, {angle}"
    if isinstance(line, Stripe):
        return f"width {Estimate(line.width * size, line.width_std * size, line.width_dof)}{unit}, {angle}"
    return f"{angle}, rms {line.rms * size:.2g}{unit}"


def _shows(line: Line, part: Line) -> bool:
    return part is line or (isinstance(line, Stripe) and any(part is side for side in line.sides))


def _line_styles(subjects: Subjects) -> list[tuple[Line, tuple[s.Colour, str]]]:
    """TLS is solid and OLS dashed. Further fits to the same data take further colours."""
    styles, seen = [], {"tls": 0, "ols": 0}
    judged = [pair for result in subjects.inspections for pair in line_colours(result)]
    for _, line in subjects.named:
        colours = (s.ORANGE, s.YELLOW, s.WHITE) if line.method == "tls" else (s.GREEN, s.WHITE, s.YELLOW)
        colour = next((colour for other, colour in judged if other is line), colours[seen[line.method] % 3])
        styles.append((line, (colour, "dashed" if line.method == "ols" else "")))
        seen[line.method] += not subjects.in_image
    return styles


def _notes(subjects: Subjects, fits: list[Fit], factor: float) -> list[Entry]:
    notes = [Entry(f"{len(crowd)} line{'' if len(crowd) == 1 else 's'}", "path", s.ORANGE) for crowd in subjects.crowds]
    if any(len(fit.used) for fit in fits):
        notes.append(Entry("used points", "dot", s.SKY))
    if len(subjects.loose) and not fits and not subjects.refusals:
        notes.append(Entry(f"{len(subjects.loose)} points", "dot", s.SKY))
    elif len(subjects.loose) or any(len(fit.rejected) for fit in fits):
        notes.append(Entry("rejected points", "cross", s.PINK))
    if subjects.searches:
        notes.append(Entry("guide, search band" + (", 95% band" if fits else ""), "dashed", s.WHITE))
    if factor != 1:
        notes.append(Entry(f"residuals ×{factor:g}"))
    return notes + [Entry(reason) for reason in subjects.refusals]


def _crosses(view: View, segments: Array) -> Array:
    low, high = (view.left, view.top), (view.left + view.width, view.top + view.height)
    return ((segments.max(axis=1) >= low) & (segments.min(axis=1) <= high)).all(axis=1)


def _magnification(fits: list[Fit], view: View, style: Style, gap: float) -> float:
    """By default 1, 2 or 5 times a power of ten: enough to see a typical residual, but well within the `gap`."""
    if style.magnify is not None:
        return positive("magnify", style.magnify) if style.residuals else 1.0
    sizes = [np.sqrt(np.mean(fit.line.distance(fit.used) ** 2)) for fit in fits if len(fit.used)]
    typical = float(np.median(sizes)) * view.scale if sizes and style.residuals else 0.0
    if not 1e-6 < typical < 2 * view.unit:
        return 1.0
    wanted = _RESIDUAL_SIZE * view.unit / typical / (2 if len(fits) > 2 * _FEW else 1)
    wanted = max(min(wanted, gap * view.scale / _APART / typical), 1.0)
    power = 10 ** math.floor(math.log10(wanted))
    return float(max(step for step in (1, 2, 5) if step * power <= wanted) * power)


def _one_per_cell(keys: Array) -> Array:
    return np.unique(keys, return_index=True)[1]


def _markers(places: Array, view: View, used: bool) -> list[Shape]:
    """Dots or crosses, smaller when there are many, and no more than the picture can show."""
    places = places[_crosses(view, places[:, None])]
    if len(places) > 2000:
        cells = ((places - (view.left, view.top)) * view.scale / view.unit).astype(np.int64)
        places = places[_one_per_cell(cells @ (1, view.size[0] + 1))]
    if not len(places):
        return []
    if len(places) > 2000:
        return [Shape("dot", places, s.SKY if used else s.PINK, 0.5, "points", halo=False)]
    return [
        Shape("dot", places, s.SKY, 1.2 if len(places) > 60 else 2.0, "points")
        if used
        else Shape("cross", places, s.PINK, 2.5, "points")
    ]


def _feet(line: Line, points: Array) -> Array:
    """Where the residuals meet the line: straight across for TLS, straight up or down for OLS."""
    if line.method == "ols":
        return points - np.outer(line.distance(points) / line.direction[0], (0, 1))
    return line.project(points)


def _evidence_shapes(
    fit: Fit, view: View, factor: float, colour: s.Colour, residuals: bool, measured: bool
) -> tuple[list[Shape], list[Shape]]:
    """Residuals, and the points at their stretched ends."""
    line, used, camera = fit.line, fit.used, fit.line.camera
    # Closer than this along the line, residuals would merge into a band.
    steps = np.floor((used - line.center) @ line.direction * view.scale / (_RESIDUAL_SPACING * view.unit))
    shown = used[_one_per_cell(steps)] if len(used) > 60 or factor != 1 else used
    feet = _feet(line, shown)
    tips, below = feet + factor * (shown - feet), []
    if residuals and len(shown):
        below.append(
            Shape("path", in_image(np.stack([feet, tips], axis=1), camera), colour, 1.0, "residuals", "dotted")
        )
    limit = _FARTHEST * view.unit / view.scale
    if measured:
        spine = np.linspace(line.endpoints[0], line.endpoints[1], _BEND_STEPS)
        aside = np.outer(_stretched(coverage_factor(line.dof) * line.offset_std(spine), factor, limit / 3), line.normal)
        below.insert(
            0,
            Shape(
                "area", in_image(np.vstack([spine + aside, (spine - aside)[::-1]])[None], camera), s.WHITE, 0, "guides"
            ),
        )
    strays = line.project(fit.rejected) + np.outer(_stretched(line.distance(fit.rejected), factor, limit), line.normal)
    dots = used if factor == 1 and len(used) < 4 * len(shown) + 500 else tips
    return below, _markers(in_image(strays, camera), view, False) + _markers(in_image(dots, camera), view, True)


def _stretched(distances: Array, factor: float, limit: float) -> Array:
    """Like the residuals, but only so far that they stay beside their line."""
    return np.sign(distances) * np.maximum(np.minimum(factor * abs(distances), limit), abs(distances))


def _paths(segments: Array, camera: Camera | None) -> Array:
    """Straight segments as they appear in the image: bent by the lens, if there is one."""
    if camera is None:
        return segments
    return in_image(np.linspace(segments[:, 0], segments[:, 1], _BEND_STEPS, axis=1), camera)


def _line_shapes(line: Line, colour: s.Colour, dash: str, title: str) -> list[Shape]:
    parts = [*line.sides] if isinstance(line, Stripe) else [line]
    paths = _paths(np.array([part.endpoints for part in parts]), line.camera)
    return [Shape("path", paths, colour, 1.5, "lines", dash, titles=(title,) * len(parts))]


def _crowd_shapes(lines: Lines, style: Style, one_colour: bool) -> list[Shape]:
    """Neighbours differ in colour, so that it shows where one line ends and the next begins."""
    paths, colours = _paths(lines.endpoints, lines.camera), s.CYCLE[: 1 if one_colour else None]
    numbers = zip(*(values.tolist() for values in (lines.angle, lines.angle_std, lines.length, lines.rms)), strict=True)
    size, unit = style.pixel_size, style.unit
    titles = [
        f"line {k}: {angle:.3f}°, std {std:.3f}°, length {length * size:.4g} {unit}, rms {rms * size:.2g} {unit}"
        for k, (angle, std, length, rms) in enumerate(numbers)
    ]
    width, step = 1.0 if len(lines) > 60 else 1.5, len(colours)
    return [
        Shape("path", paths[k::step], colour, width, "lines", titles=tuple(titles[k::step]))
        for k, colour in enumerate(colours)
    ]


def _search_shapes(search: Search) -> list[Shape]:
    corners = band_outline(search)
    outline = np.stack([corners[:-1], corners[1:]], axis=1)
    return [
        Shape("path", _paths(outline, search.camera), s.WHITE, 1.0, "guides", "dotted"),
        Shape("path", _paths(search.guide[None], search.camera), s.WHITE, 1.0, "guides", "dashed"),
    ]


def style_of(residuals: Any, magnify: Any, pixel_size: Any, unit: str) -> Style:
    return Style(bool(residuals), magnify, positive("pixel_size", pixel_size), unit)
