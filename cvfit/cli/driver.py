"""Running a job over a command's inputs: printing or storing, drawing, counting, and the exit status."""

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
from typer import Exit

from cvfit.batch.findings import Stored, csv_rows
from cvfit.batch.inputs import Listing
from cvfit.batch.parts import readings_of
from cvfit.batch.run import Step, cores, opened, steps
from cvfit.batch.runs import described
from cvfit.batch.safety import FolderInUse
from cvfit.batch.work import ERROR, NO_LINE, Done, Plan
from cvfit.cli.jobs import Job, Scope
from cvfit.cli.messages import Misuse, announce_compiling, progress, say
from cvfit.cli.overlay_file import check_target
from cvfit.cli.printing import Printer
from cvfit.cli.shared import Shared
from cvfit.cli.summary import REJECTED, say_counts, say_summary
from cvfit.geometry.camera import Camera
from cvfit.inspection.recipe_files import Entry
from cvfit.inspection.summaries import Summary
from cvfit.io.files import replacing, suffix
from cvfit.io.images.read import Decoding, as_frames, has_many_frames, read_image

_MOST_REASONS = 20  # on standard error, when status.csv has them all


@contextlib.contextmanager
def misuse(kind: type[ValueError] = ValueError) -> Iterator[None]:
    try:
        yield
    except kind as error:
        raise Misuse(str(error)) from None


def scope_of(shared: Shared) -> Scope:
    mask = None
    if shared.mask is not None:
        with misuse():
            picture = read_image(shared.mask, stretch=shared.stretch, max_pixels=shared.max_pixels)
        picture = picture.max(axis=2) if picture.ndim == 3 else picture
        mask = picture > picture.max() / 2  # A mask saved as JPEG is not quite black.
    return Scope(shared.roi, mask, shared.pixel_size or 1.0, shared.unit)


def camera_of(path: Path | None) -> Camera | None:
    with misuse():
        return None if path is None else Camera.read(path)


def with_unit_of(camera: Camera | None, shared: Shared) -> Shared:
    """A camera with a measuring plane says how large a pixel is."""
    if camera is None or camera.plane is None:
        return shared
    if shared.unit is not None:
        raise Misuse(f"the camera already gives lengths in {camera.plane.unit}: leave out --pixel-size and --unit")
    return dataclasses.replace(shared, pixel_size=camera.plane.pixel_size, unit=camera.plane.unit)


class Inputs(NamedTuple):
    listing: Listing
    streamed: bool  # They are the frames of one file.
    rate: float  # of its overlay, in frames a second
    total: int | None  # of those frames, or else of the files

    @property
    def many(self) -> bool:
        return self.streamed or len(self.listing) > 1


def run(
    shared: Shared,
    job: Job,
    table_job: Any = None,
    *,
    lines_expected: bool = True,
    also_read: Iterable[Path | None] = (),
    checks: Sequence[Entry] = (),
    fail_on_reject: bool = False,
) -> None:
    announce_compiling()
    others, options = [*filter(None, [shared.mask, *also_read])], _options(shared, job)
    with contextlib.ExitStack() as stack, misuse(FolderInUse):
        listing = stack.enter_context(
            contextlib.closing(Listing(shared.inputs, shared.recursive, table_job is not None))
        )
        plan = _plan(shared, job, table_job, checks).for_inputs(listing)
        inputs = _surveyed(shared, plan, listing, others)
        executor, workers = stack.enter_context(_workers(shared, inputs.many))
        store = stack.enter_context(
            opened(shared.out, plan, options, options.keys() - shared.defaulted, shared.overwrite, listing, others)
        )
        if store is not None and (notice := store.notice("--overwrite")):
            say(notice)
        printer = Printer(shared.layout, plan.columns) if store is None else None
        draw = stack.enter_context(_overlay_writer(shared.overlay, inputs.rate))
        in_order = stack.enter_context(contextlib.closing(steps(listing, plan, executor, workers, store)))
        told = stack.enter_context(contextlib.closing(_told(in_order, inputs, lines_expected, store is None)))
        summary, counts = Summary(checks), Counter[str]()
        for done in told:
            counts[done.outcome.status] += 1
            draw(done)
            if printer is not None:
                printer.add(done)
            if checks and store is None:
                summary.add(readings_of(Stored(*done.outcome[:4], csv_rows(done.blocks, plan.columns), plan.columns)))
        new = counts.total()
        if store is not None:  # What earlier runs did counts too.
            counts = Counter(store.counts())
            for stored in store.results() if checks else ():
                summary.add(readings_of(stored))
    if store is not None or counts.total() > 1:
        say_counts(counts, new, shared.out)
        if summary.parts:
            say_summary(summary)
    if fail_on_reject and summary.rejected:
        raise Exit(REJECTED)
    raise Exit(1 if counts[ERROR] or (counts[NO_LINE] and lines_expected) else 0)


def _plan(shared: Shared, job: Job, table_job: Any, checks: Sequence[Entry]) -> Plan:
    drawing = {"residuals": shared.residuals, "magnify": shared.magnify, "zoom": shared.zoom}
    drawing |= {"pixel_size": shared.pixel_size or 1.0, "unit": shared.unit or "px"}
    overlay, frames = suffix(shared.overlay) if shared.overlay else "", as_frames(shared.frames)
    decoding = Decoding(shared.max_pixels, stretch=shared.stretch)
    return Plan(job, table_job, frames, decoding, job.extra_columns, False, overlay, shared.report, drawing, checks)


def _options(shared: Shared, job: Job) -> dict[str, Any]:
    """All that the rows depend on."""
    options = {"command": type(job).__name__, "frames": described(shared.frames), "stretch": shared.stretch}
    return options | _flattened(described(job))


def _surveyed(shared: Shared, plan: Plan, listing: Listing, others: list[Path]) -> Inputs:
    """Refuses an overlay that they cannot have."""
    first, files, frames = next(iter(listing)), len(listing), plan.frames
    streamed = files == 1 and not plan.is_table(first) and len(frames[:2]) > 1 and has_many_frames(first.path)
    rate, length = _rate_and_count(first.path) if streamed and listing.has_video else (0.0, 0)
    if shared.overlay is not None:
        _check_overlay(shared, files, streamed, plan.is_table(first))
        check_target(shared.overlay, [Path(first.path), *others], shared.overwrite, plan.overlay == ".mp4")
    total = len(range(length)[frames.start : frames.stop : frames.step]) or None if streamed else files
    return Inputs(listing, streamed, (rate or 5) / frames.step, total)


def _told(
    done_in_order: Iterable[Step], inputs: Inputs, lines_expected: bool, every_reason: bool
) -> Generator[Done, None, None]:
    """Each result, with its reason and the progress on standard error."""
    reasons, many = 0, inputs.many
    with progress(inputs.total, many) as advance:
        for _, done, last in done_in_order:
            if done is not None:
                yield done
                source, frame, status, reason, _ = done.outcome
                if reason and not (status == NO_LINE and many and not lines_expected):
                    reasons += 1
                    if every_reason or reasons <= _MOST_REASONS:
                        say(f"{source}{f', frame {frame}' if frame else ''}: {reason}")
            if done is not None if inputs.streamed else last:
                advance()


def _rate_and_count(path: str) -> tuple[float, int]:
    from cvfit.io.images.video.read import rate_and_count  # PyAV takes a while to import.

    return rate_and_count(path)


def _flattened(options: dict[str, Any]) -> dict[str, Any]:
    """By their own names, so that a refusal can say which differ."""
    flat: dict[str, Any] = {}
    for name, value in options.items():
        flat |= _flattened(value) if name in ("scope", "options", "recipe") else {name: value}
    return flat


def _check_overlay(shared: Shared, files: int, streamed: bool, is_table: bool) -> None:
    assert shared.overlay is not None
    if files > 1:
        raise Misuse(f"--overlay draws one input, and there are {files}; use --out DIR --report")
    if suffix(shared.overlay) == ".mp4" and is_table:
        raise Misuse("a table is plotted as .png, .jpg or .svg")
    if streamed and suffix(shared.overlay) != ".mp4":
        raise Misuse(
            "the input has several frames: draw them to an .mp4, pick one with --frames N, or use --out DIR --report"
        )


@contextlib.contextmanager
def _workers(shared: Shared, many: bool) -> Iterator[tuple[Any, int]]:
    if shared.scheduler is not None:
        from cvfit.batch.cluster import cluster_executor

        with cluster_executor(shared.scheduler, say) as (executor, threads):
            yield executor, shared.jobs or threads
    else:
        if many:
            cv2.setNumThreads(1)  # The cores are busy with other images.
        yield None, shared.jobs or cores()


@contextlib.contextmanager
def _overlay_writer(path: Path | None, rate: float) -> Iterator[Callable[[Done], None]]:
    if path is None:
        yield lambda done: None
        return
    from cvfit.overlay.saving import VideoFile, write_file

    if suffix(path) != ".mp4":
        yield lambda done: None if done.overlay is None else write_file(path, done.overlay)
        return
    with (
        contextlib.suppress(FileNotFoundError),
        replacing(path) as draft,
        contextlib.closing(VideoFile(draft, rate)) as movie,
    ):
        yield lambda done: None if done.overlay is None else movie.add(done.overlay)
