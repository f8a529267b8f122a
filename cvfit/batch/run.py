"""`run_batch`: one job over many files, in parallel and in order."""

import contextlib
import functools
import itertools
import os
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import cvfit
from cvfit.batch.inputs import Listing, Source
from cvfit.batch.runs import JOB, Run, described
from cvfit.batch.safety import FolderInUse, check_folder
from cvfit.batch.store import Store
from cvfit.batch.work import Done, InOrder, Outcome, Plan, failure, process
from cvfit.core.compiled import Array
from cvfit.core.errors import positive
from cvfit.core.memory import keep_freed_memory
from cvfit.io.files import MAX_PIXELS, STILLS, PathLike, suffix
from cvfit.io.images.read import Frame, as_decoding, as_frames, has_many_frames, numbered_frames, one_frame

_AHEAD = 4  # tasks for each worker: a slow file leaves the others busy, and few frames are held


class Step(NamedTuple):
    source: Source
    done: Done | None  # None when it only marks the end of a file
    last: bool  # of its file


def run_batch(
    inputs: PathLike | Iterable[PathLike],
    job: Callable[[Array], Any],
    *,
    out: PathLike | None = None,
    executor: Executor | None = None,
    jobs: int | None = None,
    recursive: bool = False,
    frames: slice | range | None = None,
    overwrite: bool = False,
    report: bool = False,
    job_id: str | None = None,
    linear: bool = False,
    stretch: bool = True,
    max_pixels: float = MAX_PIXELS,
) -> Iterator[Outcome]:
    """Run `job(image)` on every image, page and video frame, and yield each `Outcome` in order.

    Work is done as the iterator is consumed. A bad file, or an exception in the job, becomes an
    outcome with a reason and does not stop the run.

    Args:
        inputs: files, folders and patterns. `recursive` also looks in subfolders.
        job: returns a `Line`, `Lines` or a list of lines; anything else is stored as JSON.
        out: a folder for `lines.csv` and `status.csv`. A second run does, and yields, only what
            is missing, has changed or failed. `overwrite` starts afresh; `report` adds `report.html`.
        executor: any `concurrent.futures` executor. By default, threads.
        jobs: how many workers there are. By default, one for each core.
        job_id: your own name for this version of the job. By default a second run is refused if the
            job's code or state has changed, or holds something that cannot be pickled.
        frames, linear, stretch, max_pixels: see `read_frames`.
    """
    if not callable(job):
        raise ValueError(f"job must be a function of an image, not {type(job).__name__}")
    if report and out is None:
        raise ValueError("report needs out, a folder to write to")
    decoding, wanted = as_decoding(max_pixels, linear, stretch), as_frames(frames)
    workers, listing = cores() if jobs is None else max(int(positive("jobs", jobs)), 1), Listing(inputs, recursive)
    plan = Plan(functools.partial(_on_pixels, job), frames=wanted, decoding=decoding, report=report).for_inputs(listing)
    if executor is not None:
        from cvfit.batch.cluster import dependable  # Threads do without asyncio.

        executor = dependable(executor)

    def outcomes() -> Iterator[Outcome]:
        options = {"frames": described(frames), "linear": decoding.linear, "stretch": decoding.stretch}
        options[JOB] = None if out is None else _identity(job) if job_id is None else str(job_id)
        with contextlib.closing(listing), opened(out, plan, options, options, overwrite, listing) as store:
            if store is not None and (notice := store.notice("overwrite=True")):
                warnings.warn(notice, stacklevel=2)
            yield from (step.done.outcome for step in steps(listing, plan, executor, workers, store) if step.done)

    return outcomes()


def _on_pixels(job: Callable[[Array], Any], frame: Frame) -> Any:
    return job(frame.pixels)


def _identity(job: Callable[[Array], Any]) -> str | None:
    from cvfit.batch.identity import Unidentified, identity_of  # The commands do without cloudpickle.

    try:
        return identity_of(job)
    except Unidentified as cause:
        warnings.warn(f"the job cannot be identified ({cause}): give job_id= to be able to resume it", stacklevel=3)
        return None


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def opened(
    out: PathLike | None,
    plan: Plan,
    options: dict[str, Any],
    given: Iterable[str],
    overwrite: bool,
    listing: Listing,
    also_read: Iterable[PathLike] = (),
) -> Iterator[Store | None]:
    if out is None:
        yield None
        return
    check_folder(Path(out), itertools.chain(listing.names(), also_read), overwrite, bool(plan.checks))
    run = Run(cvfit.__version__, options, sorted(given), list(plan.columns))
    with contextlib.closing(Store(Path(out), plan, run, overwrite)) as store:
        if isinstance(plan.job, InOrder):
            _check_whole(store, listing)
        store.enrol(listing)
        yield store


def steps(
    listing: Listing, plan: Plan, executor: Executor | None, workers: int, store: Store | None
) -> Generator[Step, None, None]:
    """Keeps a few tasks ahead of the one it waits for, so memory does not grow with files or frames."""
    waiting: deque[tuple[Source, int, Future[Done] | Done | None, bool]] = deque()

    def finish() -> Step:
        source, frame, task, last = waiting.popleft()
        done = _result(task, source, frame) if isinstance(task, Future) else task
        if store is not None and (done is not None or frame >= 0):
            store.add(source, done, last)
        return Step(source, done, last)

    keep_freed_memory()
    # One thread does its tasks in the order in which they came.
    threads, starts = (1, _sequences) if isinstance(plan.job, InOrder) else (workers, _starts)
    with ThreadPoolExecutor(threads) if executor is None else contextlib.nullcontext(executor) as pool:
        try:
            for source, own, start in starts(listing, plan, store):
                for frame, task, last in [(-1, None, True)] if start is None else _tasks(pool, own, source, start):
                    waiting.append((source, frame, task, last))
                    while len(waiting) > _AHEAD * workers or (waiting and not _is_running(waiting[0][2])):
                        yield finish()
            while waiting:
                yield finish()
        finally:
            for _, _, task, _ in waiting:
                if isinstance(task, Future):
                    task.cancel()


def _starts(listing: Listing, plan: Plan, store: Store | None) -> Iterator[tuple[Source, Plan, int | None]]:
    """Each source, with its plan and its first frame still to do."""
    return ((source, plan, 0 if store is None else store.resume_at(source)) for source in listing)


def _sequences(listing: Listing, plan: Plan, store: Store | None) -> Iterator[tuple[Source, Plan, int | None]]:
    """The same, for a job that goes in order. Single pictures are all done again, as any may have come or gone."""
    assert isinstance(plan.job, InOrder)
    of_pictures = None
    for source in listing:
        read = functools.partial(one_frame, source.path, plan.decoding)
        if _is_single(source.path):
            of_pictures = of_pictures or replace(plan, job=plan.job.after((), read))
            yield source, of_pictures, 0 if store is None else store.restart(source)
        else:
            start = 0 if store is None else store.resume_at(source)
            earlier = store.before(source, start) if store is not None and start else ()
            yield source, replace(plan, job=plan.job.after(earlier, read)), start


def _check_whole(store: Store, listing: Listing) -> None:
    """A sequence of single pictures that lacks some would replace their neighbours' rows, from another origin."""
    paths = {source.path for source in listing}
    lacking = (path for path in store.paths() if path not in paths and Path(path).exists() and _is_single(path))
    if (first := next(lacking, None)) is not None and any(map(_is_single, paths)):
        raise FolderInUse(
            f"{store.folder} holds a sequence with {first}, which these inputs lack; "
            "give all its pictures, choose another folder, or give --overwrite"
        )


def _is_single(path: str) -> bool:
    return suffix(path) in STILLS or not has_many_frames(path)


def _is_running(task: object) -> bool:
    return isinstance(task, Future) and not task.done()


def _result(task: Future[Done], source: Source, frame: int) -> Done:
    try:
        return task.result()
    except (BrokenExecutor, CancelledError):
        raise
    except Exception as error:  # It killed a cluster's workers, or its result could not be sent back.
        return failure(source, frame, error)


def _tasks(
    pool: Executor, plan: Plan, source: Source, start: int
) -> Iterator[tuple[int, Future[Done] | Done | None, bool]]:
    """Single pictures are decoded by the workers. A video or a stack is decoded here, in order."""
    if plan.is_table(source) or _is_single(source.path):
        yield 0, pool.submit(process, plan, source, None), True
        return
    wanted = plan.frames[len(range(plan.frames.start, start, plan.frames.step)) :]
    following = wanted.start
    try:
        for frame in numbered_frames(source.path, wanted, plan.decoding, start > plan.frames.start):
            yield frame.number, pool.submit(process, plan, source, frame), False
            following = frame.number + wanted.step
    except ValueError as error:
        yield following, failure(source, following, error), True
    else:
        yield following, None, True
