"""The options of every command that reads images, declared once."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

from typer import BadParameter, Context

from cvfit.cli import options as o
from cvfit.cli.messages import reported
from cvfit.io.files import MAX_PIXELS


@dataclasses.dataclass(frozen=True)
class Shared:
    inputs: o.Inputs
    roi: o.Roi = None
    mask: o.Mask = None
    frames: o.Frames = None
    max_pixels: o.MaxPixels = MAX_PIXELS
    stretch: o.Stretch = True
    layout: o.Format = None
    overlay: o.Overlay = None
    magnify: o.Magnify = None
    zoom: o.Zoom = None
    residuals: o.Residuals = True
    pixel_size: o.PixelSize = None
    unit: o.Unit = None
    overwrite: o.Overwrite = False
    out: o.Out = None
    report: o.Report = False
    recursive: o.Recursive = False
    jobs: o.Jobs = None
    scheduler: o.Scheduler = None
    defaulted: frozenset[str] = frozenset()  # No option itself: those of the command that were not given.

    def __post_init__(self) -> None:
        if self.report and self.out is None:
            raise BadParameter("--report needs --out DIR")
        if (self.pixel_size is None) != (self.unit is None):
            raise BadParameter("--pixel-size and --unit go together")
        if self.out is not None and self.overlay is not None:
            raise BadParameter("with --out, use --report to draw overlays")
        if self.out is not None and self.layout not in (None, "csv"):
            raise BadParameter("--out always writes CSV; leave out --format")


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Turns a first parameter `shared` into the options above, and errors into one line."""
    own = dict(inspect.signature(function).parameters)
    common = dict(inspect.signature(Shared).parameters) if own.pop("shared", None) else {}
    common.pop("defaulted", None)

    @functools.wraps(function)
    def wrapper(context: Context, **values: Any) -> None:
        defaulted = frozenset(name for name in values if not _was_typed(context, name))
        first = [Shared(**{name: values.pop(name) for name in common}, defaulted=defaulted)] if common else []
        with reported():
            function(*first, **values)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (own | common).values()]
    parameters.append(inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=Context))
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapper


def _was_typed(context: Context, name: str) -> bool:
    return getattr(context.get_parameter_source(name), "name", "") == "COMMANDLINE"
