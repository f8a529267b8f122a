"""`plot`: results on matplotlib axes."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import patheffects, rcParams
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cvfit.calipers.results import Measurement
from cvfit.core.compiled import Array
from cvfit.overlay import shapes as s
from cvfit.overlay.backdrop import backdrop, drawable
from cvfit.overlay.panels import measurement_panels, model_panels, plain, rgb
from cvfit.overlay.scene import Style, scene_of, style_of
from cvfit.overlay.shapes import Scene, Shape, View
from cvfit.overlay.subjects import Subjects, extent_of, subjects_of, view_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FLAT, _FLAT_FOR_OLS = 200, 50  # times as long as high
_NOMINAL_SIZE = 700  # pixels that the axes are taken to span, to stretch and thin the residuals
_DASHES: dict[str, Any] = {"": "-", "dashed": "--", "dotted": ":"}


def plot(
    result: Any,
    *,
    points: Any = None,
    inliers: Any = None,
    image: Any = None,
    ax: "Axes | None" = None,
    residuals: bool = True,
    magnify: float | None = None,
    zoom: Any = None,
    figure: Figure | None = None,
) -> "Axes":
    """What `draw` shows, with equal scales so that perpendicular looks perpendicular. Returns the main axes.

    Points whose x and y differ hugely in extent, such as times and volts, get a scale for each.
    Without `ax`, a measurement also gets its brightness profile and its residuals along the line.
    A model from `fit_linear` or `fit_polynomial` gets its band, its residuals and its candidates;
    its `points` are the pair `(x, y)`, or an array with y as the last column.
    The panels go on `figure`, or on a new pyplot figure.
    """
    is_model = hasattr(result, "predict_std")
    subjects = None if is_model else subjects_of(result, points, inliers)
    if ax is None and figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure(layout="constrained")
    if subjects is None:
        return model_panels(result, points, ax, figure)
    if ax is None:
        assert figure is not None
        ax = measurement_panels(result, figure) if isinstance(result, Measurement) else figure.add_subplot()
        zoom = True if zoom is None and isinstance(result, Measurement) else zoom
    if image is None:
        unlike = _in_unlike_units(subjects)
        style = style_of(residuals, (magnify or 1.0) if unlike else magnify, 1.0, "px" if subjects.in_image else "")
        _show(ax, scene_of(subjects, _data_view(subjects), style), False)
        ax.autoscale_view()
        if subjects.in_image:
            ax.yaxis.set_inverted(True)
        if not unlike:
            ax.set_aspect("equal", adjustable="datalim")
        return ax
    pixels = drawable(image)
    view = view_of(pixels.shape, subjects, zoom)
    view = view._replace(scale=_NOMINAL_SIZE / max(view.width, view.height))
    left, right, bottom, top = view.left, view.left + view.width, view.top + view.height, view.top
    picture = backdrop(pixels, view)
    ax.imshow(
        picture if picture.shape[2] == 3 else picture[..., 0],
        "gray",
        vmin=0,
        vmax=255,
        extent=(left, right, bottom, top),
    )
    _show(ax, scene_of(subjects, view, Style(residuals, magnify), bool(zoom is not None)), True)
    ax.set(xlim=(left, right), ylim=(bottom, top))
    return ax


def _in_unlike_units(subjects: Subjects) -> bool:
    """Whether equal scales would flatten the points. OLS has no use for right angles, so it gives up sooner."""
    if not subjects.fits or subjects.in_image:
        return False
    short, long = sorted(np.ptp(_places(subjects), axis=0))
    return bool(long > short * (_FLAT_FOR_OLS if all(fit.line.method == "ols" for fit in subjects.fits) else _FLAT))


def _places(subjects: Subjects) -> Array:
    return np.concatenate([extent_of(subjects), subjects.loose, *(fit.used for fit in subjects.fits)])


def _data_view(subjects: Subjects) -> View:
    places = _places(subjects)
    low, span = (places.min(axis=0), np.ptp(places, axis=0).max() or 1.0) if len(places) else (np.zeros(2), 1.0)
    return View(low[0] - span / 4, low[1] - span / 4, 1.5 * span, 1.5 * span, _NOMINAL_SIZE / span / 1.1)


def _colour(colour: s.Colour, on_image: bool) -> tuple[float, float, float]:
    """White and yellow vanish on paper."""
    return rgb(colour if on_image else {s.WHITE: (110, 110, 110), s.YELLOW: (0, 114, 178)}.get(colour, colour))


def _ink(colour: s.Colour) -> Any:
    """Of text on paper."""
    return rcParams["text.color"] if colour == s.WHITE else rgb(s.RED)


def _show(ax: "Axes", scene: Scene, on_image: bool) -> None:
    for order, shape in enumerate(scene.shapes):
        _add(ax, shape, on_image, 2 + order / len(scene.shapes))
    for place, name, colour in scene.tags:
        ax.annotate(
            plain(name),
            tuple(place),
            (6, -12),
            textcoords="offset points",
            backgroundcolor="white",
            size="small",
            color=_ink(colour),
        )
    markers, lines = {"dot": "o", "cross": "x"}, {"path": "-", "dashed": "--"}
    handles = [
        Line2D(
            [],
            [],
            color=_colour(colour, False),
            marker=markers.get(kind, ""),
            ms=4,
            ls=lines.get(kind, ""),
            label=plain(text),
        )
        for text, kind, colour in scene.legend
    ]
    style: Any = {
        "fontsize": "small",
        "labelcolor": [_ink(s.WHITE if kind else colour) for _, kind, colour in scene.legend],
    }
    if handles and on_image:
        ax.legend(handles=handles, **style, loc="lower left", bbox_to_anchor=(0, 1), frameon=False)
    elif handles:
        crowded = sum(len(shape.places) for shape in scene.shapes) > 3000  # Finding the best place is slow.
        ax.legend(handles=handles, **style, loc="upper left" if crowded else "best")


def _add(ax: "Axes", shape: Shape, on_image: bool, order: float) -> None:
    colour = _colour(shape.colour, on_image)
    if shape.kind == "area":
        ax.add_collection(PolyCollection(list(shape.places), facecolors=[colour], alpha=0.35, zorder=order))
    elif shape.kind == "path":
        halo = [patheffects.withStroke(linewidth=shape.size + 1, foreground=rgb(s.HALO))] if on_image else []
        paths = LineCollection(list(shape.places), colors=[colour], linewidths=shape.size + (0 if on_image else 0.3))
        paths.set(linestyle=_DASHES[shape.dash], path_effects=halo, zorder=order)
        ax.add_collection(paths)
    else:
        marker, edge = ("o", 0.0) if shape.kind == "dot" else ("x", 1.0)
        size = (2 if on_image or len(shape.places) > 100 or edge else 3.5) * shape.size
        ax.plot(*shape.places.T, ls="", marker=marker, ms=size, mew=edge, color=colour, zorder=order)
