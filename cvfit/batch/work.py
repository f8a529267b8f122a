"""One unit of a batch, as a worker runs it: read, analyse, draw."""

import abc
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from cvfit.batch.columns import OF_VIDEO
from cvfit.batch.findings import ANGLE, ANGLE_STD, RMS, Block, Finding, Stored, finding_of
from cvfit.batch.inputs import Listing, Source
from cvfit.core.compiled import Array
from cvfit.core.errors import NoLineError
from cvfit.inspection.recipe_files import Entry
from cvfit.io.files import PICTURES, TABLES, suffix
from cvfit.io.images.read import ALL_FRAMES, Decoding, Frame, is_picture, numbered_frames

OK, NO_LINE, ERROR = "ok", "no_line", "error"
_NEAR_DAMAGE = "it may be predicted from a damaged frame, and show some of the damage"


class InOrder(abc.ABC):
    """A job that learns from each frame for the next. A video is one sequence, and all single pictures are another."""

    @abc.abstractmethod
    def after(self, earlier: Iterable[Stored], read: Callable[[int], Frame]) -> Callable[[Frame], Any]:
        """The job for the rest of a sequence whose first frames had these results, and can be read again."""


@dataclass(frozen=True)
class Plan:
    """What to do with every input."""

    job: Callable[[Frame], Any]
    table_job: Callable[[str], Finding] | None = None
    frames: range = ALL_FRAMES
    decoding: Decoding = field(default_factory=Decoding)
    columns: tuple[str, ...] = ("value",)  # after the standard ones
    keep_results: bool = True  # return what the job did, as well as its rows
    overlay: str = ""  # the suffix of the picture to make
    report: bool = False
    drawing: dict[str, Any] = field(default_factory=dict)  # options of `draw`
    checks: Sequence[Entry] = ()  # of a recipe, whose parts are then summed up

    def is_table(self, source: Source) -> bool:
        """By its name where that tells. Instruments give their logs any ending."""
        if self.table_job is None or (kind := suffix(source.name)) in PICTURES:
            return False
        return source.name == "-" or kind in TABLES or not is_picture(source.path)

    def for_inputs(self, listing: Listing) -> "Plan":
        return replace(self, columns=(*self.columns, *OF_VIDEO)) if listing.has_video else self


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


def process(plan: Plan, source: Source, frame: Frame | None) -> Done:
    """`frame` is None for a file of one picture, or a table, which is then read here. Never raises."""
    try:
        if plan.table_job is not None and plan.is_table(source):
            return _done(plan, source, None, *_of_table(plan.table_job, source))
        if frame is None:
            (frame,) = numbered_frames(source.path, plan.frames[:1], plan.decoding)
        value, finding = _attempt(plan.job, frame)
        return _done(plan, source, frame, value, _about_frame(finding, frame, frame.number == plan.frames.start))
    except Exception as error:  # One bad file never stops the run.
        return failure(source, 0 if frame is None else frame.number, error)


def _of_table(job: Callable[[str], Finding], source: Source) -> tuple[Any, Finding]:
    try:
        return _attempt(job, "-" if source.name == "-" else source.path)
    except ValueError as error:
        if source.name == "-" or suffix(source.name) in TABLES or source.size < 0:
            raise
        cause = str(error).removeprefix(f"{source.path}: ")
        raise ValueError(f"not an image or video in a format that cvfit reads; as a table: {cause}") from None


def _attempt(job: Callable[[Any], Any], given: Any) -> tuple[Any, Finding]:
    try:
        return (value := job(given)), finding_of(value)
    except NoLineError as error:
        return None, Finding([], str(error), drawn=error)


def _about_frame(finding: Finding, frame: Frame, is_first: bool) -> Finding:
    """With the frame's time in each row, and what its reader had to say."""
    remarks = [finding.remark, _NEAR_DAMAGE if frame.near_damage else ""]
    if frame.stretch != (1, 1) and is_first:
        height, width = frame.pixels.shape[:2]
        remarks.append(f"its pixels are not square, so it was stretched to {width} x {height} (see --no-stretch)")
    own = {} if frame.time is None else dict(zip(OF_VIDEO, (int(frame.near_damage), frame.time), strict=True))
    blocks = [block._replace(extras={**block.extras, **own}) for block in finding.blocks]
    problem = finding.problem and "; ".join(filter(None, [finding.problem, *remarks[1:]]))
    return finding._replace(blocks=blocks, problem=problem, remark="; ".join(filter(None, remarks)))


def _done(plan: Plan, source: Source, frame: Frame | None, value: Any, finding: Finding) -> Done:
    number, image = (0, None) if frame is None else (frame.number, frame.pixels)
    status, reason = (NO_LINE, finding.problem) if finding.problem else (OK, finding.remark)
    done = Done(Outcome(source.name, number, status, reason, value if plan.keep_results else None), finding.blocks)
    return _with_pictures(done, plan, image, finding) if plan.overlay or plan.report else done


def _with_pictures(done: Done, plan: Plan, image: Array | None, finding: Finding) -> Done:
    from cvfit.batch.pictures import Drawn, Plotted  # Most runs draw nothing.

    pictures = Plotted(finding, **plan.drawing) if image is None else Drawn(image, finding, **plan.drawing)
    overlay = pictures.overlay(plan.overlay) if plan.overlay else None
    return done._replace(overlay=overlay, report=pictures.report() if plan.report else None)
