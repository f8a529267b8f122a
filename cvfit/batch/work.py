"""One unit of a batch, as a worker runs it: read, analyse, draw."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from cvfit.batch.findings import ANGLE, ANGLE_STD, RMS, Block, Finding, finding_of
from cvfit.batch.inputs import Source
from cvfit.core.compiled import Array
from cvfit.core.errors import NoLineError
from cvfit.io.files import MAX_PIXELS, TABLES, suffix
from cvfit.io.images.read import ALL_FRAMES, numbered_frames

OK, NO_LINE, ERROR = "ok", "no_line", "error"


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
        return _with_pictures(done, plan, image, finding) if plan.overlay or plan.report else done
    except Exception as error:  # One bad file never stops the run.
        return failure(source, frame, error)


def _with_pictures(done: Done, plan: Plan, image: Array | None, finding: Finding) -> Done:
    from cvfit.batch.pictures import Drawn, Plotted  # Most runs draw nothing.

    pictures = Plotted(finding, **plan.drawing) if image is None else Drawn(image, finding, **plan.drawing)
    overlay = pictures.overlay(plan.overlay) if plan.overlay else None
    return done._replace(overlay=overlay, report=pictures.report() if plan.report else None)
