"""Running a job over a command's inputs: printing or storing, drawing, counting, and the exit status."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
from typer import Exit

from cvfit.batch.inputs import Listing
from cvfit.batch.run import cores, opened, steps
from cvfit.batch.runs import described
from cvfit.batch.safety import FolderInUse
from cvfit.batch.work import ERROR, NO_LINE, OK, Done, Plan
from cvfit.cli.jobs import Job, Scope
from cvfit.cli.messages import Misuse, announce_compiling, progress, say
from cvfit.cli.overlay_file import check_target
from cvfit.cli.printing import Printer
from cvfit.cli.shared import Shared
from cvfit.geometry.camera import Camera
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


def run(
    shared: Shared,
    job: Job,
    table_job: Any = None,
    *,
    lines_expected: bool = True,
    also_read: Iterable[Path | None] = (),
) -> None:
    announce_compiling()
    drawing = {"residuals": shared.residuals, "magnify": shared.magnify, "zoom": shared.zoom}
    drawing |= {"pixel_size": shared.pixel_size or 1.0, "unit": shared.unit or "px"}
    overlay, frames = suffix(shared.overlay) if shared.overlay else "", as_frames(shared.frames)
    decoding, others = Decoding(shared.max_pixels, stretch=shared.stretch), [*filter(None, [shared.mask, *also_read])]
    plan = Plan(job, table_job, frames, decoding, job.extra_columns, False, overlay, shared.report, drawing)
    options = {"command": type(job).__name__, "frames": described(shared.frames), "stretch": shared.stretch}
    options |= _flattened(described(job))
    counts, reasons = Counter[str](), 0
    with contextlib.ExitStack() as stack, misuse(FolderInUse):
        listing = stack.enter_context(
            contextlib.closing(Listing(shared.inputs, shared.recursive, table_job is not None))
        )
        first, files, plan = next(iter(listing)), len(listing), plan.for_inputs(listing)
        streamed = files == 1 and not plan.is_table(first) and len(frames[:2]) > 1 and has_many_frames(first.path)
        rate, length = _rate_and_count(first.path) if streamed and listing.has_video else (0.0, 0)
        if shared.overlay is not None:
            _check_overlay(shared, files, streamed, plan.is_table(first))
            check_target(shared.overlay, [Path(first.path), *others], shared.overwrite, overlay == ".mp4")
        executor, workers = stack.enter_context(_workers(shared, files > 1 or streamed))
        store = stack.enter_context(
            opened(shared.out, plan, options, options.keys() - shared.defaulted, shared.overwrite, listing, others)
        )
        if store is not None and (notice := store.notice("--overwrite")):
            say(notice)
        show = Printer(shared.layout, plan.columns).add if store is None else lambda done: None
        draw = stack.enter_context(_overlay_writer(shared.overlay, (rate or 5) / frames.step))
        total = len(range(length)[frames.start : frames.stop : frames.step]) or None if streamed else files
        with progress(total, files > 1 or streamed) as advance:
            for _, done, last in stack.enter_context(
                contextlib.closing(steps(listing, plan, executor, workers, store))
            ):
                if done is not None:
                    source, frame, status, reason, _ = done.outcome
                    counts[status] += 1
                    show(done)
                    draw(done)
                    routine = status == NO_LINE and not lines_expected and (files > 1 or streamed)
                    reasons += bool(reason) and not routine
                    if reason and not routine and (store is None or reasons <= _MOST_REASONS):
                        say(f"{source}{f', frame {frame}' if frame else ''}: {reason}")
                if done is not None if streamed else last:
                    advance()
        new, counts = counts.total(), counts if store is None else Counter(store.counts())
    if store is not None or counts.total() > 1:
        earlier = f" ({counts.total() - new} from an earlier run)" if counts.total() > new else ""
        where = "" if store is None else f"; results are in {shared.out}"
        say(f"{counts[OK]} ok, {counts[NO_LINE]} without a line, {counts[ERROR]} with an error{earlier}{where}")
    raise Exit(1 if counts[ERROR] or (counts[NO_LINE] and lines_expected) else 0)


def _rate_and_count(path: str) -> tuple[float, int]:
    from cvfit.io.images.video.read import rate_and_count  # PyAV takes a while to import.

    return rate_and_count(path)


def _flattened(options: dict[str, Any]) -> dict[str, Any]:
    """By their own names, so that a refusal can say which differ."""
    flat: dict[str, Any] = {}
    for name, value in options.items():
        flat |= value if name in ("scope", "options") else {name: value}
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
