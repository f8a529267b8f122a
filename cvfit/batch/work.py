"""One unit of a batch, as a worker runs it: read, analyse, draw."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from cvfit.batch.findings import ANGLE, ANGLE_STD, RMS, Block, Finding, finding_of
from cvfit.batch.inputs import Source
from cvfit.compiled import Array
from cvfit.errors import NoLineError
from cvfit.io.files import MAX_PIXELS, TABLES, suffix
from cvfit.io.images import ALL_FRAMES, numbered_frames

OK, NO_LINE, ERROR = "ok", "no_line", "error"
_THUMBNAIL = 240  # px


@dataclass(frozen=True)
class Plan:
    """What to do with every input."""

    job: Callable[[Array], Any]
    table_job: Callable[[str], Finding] | None = None
    frames: range = ALL_FRAMES
    max_pixels: float = MAX_PIXELS
    columns: tuple[str, ...] = ("value",)  # after the standard ones
    keep_results: bool = True  # return what the job did, as well as its rows
    overlay: str = ""  # the suffix of the picture to make
    report: bool = False
    drawing: dict[str, Any] = field(default_factory=dict)  # options of `draw`

    def is_table(self, source: Source) -> bool:
        return self.table_job is not None and (source.name == "-" or suffix(source.name) in TABLES)


class Outcome(NamedTuple):
    """What became of one image: `status` is "ok", "no_line" or "error", and `result` is the job's."""

    source: str
    frame: int
    status: str
    reason: str = ""
    result: Any = None


class Done(NamedTuple):
    outcome: Outcome
    blocks: list[Block] = []  # noqa: RUF012
    overlay: Any = None  # the file's bytes; for a video, the frame's pixels
    report: tuple[bytes, bytes] | None = None  # an SVG and a thumbnail

    def summary(self) -> tuple[Any, ...]:
        """How many lines there are, and the first one's angle, its standard error and its rms."""
        rows = np.concatenate([block.numbers for block in self.blocks]) if self.blocks else np.empty((0, RMS + 1))
        rows = rows[~np.isnan(rows[:, ANGLE])]
        return (len(rows), *rows[0, [ANGLE, ANGLE_STD, RMS]].tolist()) if len(rows) else (0, None, None, None)


def failure(source: Source, frame: int, error: BaseException) -> Done:
    reason = " ".join(str(error).removeprefix(f"{source.path}: ").removeprefix("standard input: ").split())
    return Done(
        Outcome(
            source.name, frame, ERROR, reason if isinstance(error, ValueError) else f"{type(error).__name__}: {reason}"
        )
    )


def process(plan: Plan, source: Source, frame: int, image: Array | None) -> Done:
    """`image` is None for a file of one picture, or a table, which is then read here. Never raises."""
    try:
        try:
            if plan.is_table(source) and plan.table_job is not None:
                value: Any = plan.table_job("-" if source.name == "-" else source.path)
            else:
                if image is None:
                    ((frame, image),) = numbered_frames(source.path, plan.frames[:1], plan.max_pixels)
                value = plan.job(image)
            finding = finding_of(value)
        except NoLineError as error:
            value, finding = None, Finding([], str(error), drawn=error)
        status, reason = (NO_LINE, finding.problem) if finding.problem else (OK, finding.remark)
        done = Done(Outcome(source.name, frame, status, reason, value if plan.keep_results else None), finding.blocks)
        return done._replace(**_pictures(plan, image, finding)) if plan.overlay or plan.report else done
    except Exception as error:  # One bad file never stops the run.
        return failure(source, frame, error)


def _pictures(plan: Plan, image: Array | None, finding: Finding) -> dict[str, Any]:
    from cvfit.overlay import saving

    if image is None:
        picture, small = _plotted(plan, finding)
    else:
        picture, small = _drawn(plan, image, finding)
    return {
        "overlay": picture(plan.overlay, True) if plan.overlay else None,
        "report": (picture(".svg", False), saving.encoded(small(), ".jpg")) if plan.report else None,
    }


def _drawn(plan: Plan, image: Array, finding: Finding) -> tuple[Callable[[str, bool], Any], Callable[[], Array]]:
    from cvfit.overlay import raster, saving, svg
    from cvfit.overlay.backdrop import drawable
    from cvfit.overlay.scene import Style

    pixels, options = drawable(image), dict(plan.drawing)
    scene = raster.image_scene(
        pixels, finding.drawn, finding.points, finding.inliers, options.pop("zoom", None), *Style(**options)
    )

    def picture(kind: str, lossless: bool) -> Any:
        if kind == ".svg":
            return svg.as_svg(pixels, scene, lossless=lossless or pixels.size < 100_000)
        return raster.render(pixels, scene) if kind == ".mp4" else saving.encoded(raster.render(pixels, scene), kind)

    def small() -> Array:
        view = scene.view._replace(scale=_THUMBNAIL / max(scene.view.width, scene.view.height))
        lines = [
            shape._replace(halo=len(shape.places) < 20, size=2 if len(shape.places) < 3 else 1)
            for shape in scene.shapes
            if shape.layer == "lines"
        ]
        return raster.render(pixels, scene._replace(view=view, shapes=lines), with_legend=False)

    return picture, small


def _plotted(plan: Plan, finding: Finding) -> tuple[Callable[[str, bool], Any], Callable[[], Array]]:
    import io

    from PIL import Image

    from cvfit.overlay import saving

    options = {name: plan.drawing[name] for name in ("residuals", "magnify") if name in plan.drawing}

    def picture(kind: str, _: bool) -> Any:
        return saving.plotted(
            finding.drawn, kind, finding.labels, points=finding.points, inliers=finding.inliers, **options
        )

    return picture, lambda: np.asarray(Image.open(io.BytesIO(picture(".png", True))).reduce(3))
