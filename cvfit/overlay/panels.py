"""The extra panels of `plot`: a measurement's profile and residuals; a model's fit, residuals and candidates."""

from typing import TYPE_CHECKING, Any

import numpy as np

from cvfit.calipers.results import Measurement
from cvfit.core.compiled import Array
from cvfit.geometry.estimate import coverage_factor
from cvfit.geometry.points import as_floats
from cvfit.overlay import shapes as s
from cvfit.overlay.subjects import own_fits

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_DOTS = 20_000


def rgb(colour: s.Colour) -> tuple[float, float, float]:
    return colour[0] / 255, colour[1] / 255, colour[2] / 255


def plain(text: str) -> str:
    """Text that matplotlib will not take for mathematics."""
    return text.replace("$", r"\$")


LINE, DOTS, STRAYS, OTHER = map(rgb, (s.ORANGE, (0, 114, 178), s.PINK, s.GREEN))


def measurement_panels(result: Measurement, figure: "Figure") -> "Axes":
    """Returns the axes that are left for the picture."""
    figure.set_size_inches(11, 5.5)
    axes = figure.subplot_mosaic("ab;ac")
    distance, observed, model = result.profile
    axes["b"].plot(distance, observed, "o", ms=3, color=DOTS, label="measured")
    axes["b"].plot(distance, model, color=LINE, label="model")
    axes["b"].set(xlabel="distance across (px)", ylabel="brightness")
    axes["b"].legend(fontsize="small")
    for (line, used, rejected), colour in zip(own_fits(result), (DOTS, OTHER), strict=False):
        sign, spine = np.sign(line.direction @ result.direction), np.linspace(line.endpoints[0], line.endpoints[1], 40)
        margin = coverage_factor(line.dof) * line.offset_std(spine)
        axes["c"].fill_between(
            (spine - result.center) @ result.direction, -margin, margin, color=LINE, alpha=0.25, lw=0
        )
        for places, style in (
            (used, {"marker": "o", "ms": 3, "color": colour}),
            (rejected, {"marker": "x", "color": STRAYS}),
        ):
            axes["c"].plot((places - result.center) @ result.direction, sign * line.distance(places), ls="", **style)
    axes["c"].axhline(0, color=LINE)
    axes["c"].set(xlabel="distance along (px)", ylabel="residual (px), 95% band")
    return axes["a"]


def model_panels(model: Any, points: Any, ax: "Axes | None", figure: "Figure | None") -> "Axes":
    if points is None:
        raise ValueError("points must be given to plot a model: the pair (x, y) that it was fitted to")
    is_pair = isinstance(points, tuple) and len(points) == 2
    table = as_floats(np.column_stack([model._variables(points[0]), points[1]]) if is_pair else points, "points")
    if table.ndim != 2 or table.shape[1] != len(model.names) + 1:
        raise ValueError(
            f"points must hold the model's {len(model.names)} variables and then y, not shape {table.shape}"
        )
    table = table[:: len(table) // _MOST_DOTS + 1]
    x, y, candidates = table[:, :-1], table[:, -1], getattr(model, "candidates", None)
    if ax is not None:
        return _fit_panel(ax, model, x, y)
    assert figure is not None
    figure.set_size_inches(7 if candidates is None else 11, 5.5)
    axes = figure.subplot_mosaic("a;a;b" if candidates is None else "aac;aac;bbc")
    predicted = model.predict(x)
    axes["b"].plot(x[:, 0] if x.shape[1] == 1 else predicted, y - predicted, "o", ms=3, color=DOTS)
    axes["b"].axhline(0, color=LINE)
    axes["b"].set_ylabel("residual")
    if candidates is not None:
        _candidates_panel(axes["c"], candidates)
    return _fit_panel(axes["a"], model, x, y)


def _fit_panel(ax: "Axes", model: Any, x: Array, y: Array) -> "Axes":
    """The curve through the points or, with several variables, y against its prediction."""
    factor = coverage_factor(model.dof)
    if x.shape[1] == 1:
        across = grid = np.linspace(x.min(), x.max(), 300)
        places, label = x[:, 0], model.names[0]
    else:
        places, label = model.predict(x), "predicted"
        grid = x[np.argsort(places)]
        across = np.sort(places)
    curve, margin = model.predict(grid), factor * model.predict_std(grid)
    ax.fill_between(across, curve - margin, curve + margin, color=LINE, alpha=0.25, lw=0, label="95% band")
    ax.plot(places, y, "o", ms=4 if len(y) < 300 else 1.5, color=DOTS, label="points")
    ax.plot(across, curve, color=LINE, label=f"fit, rmse {model.rmse:.3g}")
    formula = str(model)
    ax.set_title(plain(formula if len(formula) < 90 else formula[:87] + "..."), fontsize="small")
    ax.set_xlabel(plain(label))
    ax.legend(fontsize="small", loc="best" if len(y) < 3000 else "upper left")
    return ax


def _candidates_panel(ax: "Axes", candidates: Any) -> None:
    ax.plot(candidates.terms, candidates.rmse, "o-", ms=4, color=DOTS, label="fitted points")
    ax.plot(candidates.terms, candidates.loo_rmse, "s--", ms=4, color=STRAYS, label="left-out points")
    ax.axvline(candidates.terms[candidates.chosen], color=LINE, label="chosen")
    ax.set(
        xlabel="terms (few: bias; many: variance)",
        ylabel="rmse",
        yscale="log" if candidates.rmse.min() > 0 else "linear",
    )
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.legend(fontsize="small")
