"""`cvfit straighten`: level copies of scans and photos, under their own names."""

import contextlib
import math
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import orjson
from typer import Exit

from cvfit.batch.findings import csv_cell, printable, source_cell
from cvfit.batch.inputs import Listing, Source
from cvfit.batch.safety import file_key
from cvfit.batch.work import failure
from cvfit.cli.messages import Misuse, announce_compiling, progress, say, shown
from cvfit.cli.printing import layout_for, write
from cvfit.core.errors import NoLineError
from cvfit.geometry.estimate import Estimate
from cvfit.io.images.copies.pages import Change, Turn
from cvfit.io.images.copies.write import check_format, write_copy
from cvfit.io.images.read import ALL_FRAMES, Decoding, Frame, numbered_frames
from cvfit.shapes.ink import shift_for_ink
from cvfit.shapes.skew import find_skew

TURNED, COPIED, SKIPPED, ERROR = "turned", "copied", "skipped", "error"
_COLUMNS = ("source", "frame", "skew", "skew_std", "status", "reason", "copy")
_UNKNOWN = Estimate(math.nan, math.nan)
_SAME_TIME = 1000  # ns: file systems round times
_UNSURE = 1.0  # degrees: a skew that anyone would see
_NOTABLE = 0.002  # of a page's ink: less may be dust, or the sheet's edge
_LEAST_SHIFT = 0.5  # px from end to end of a page: a smaller turn would only blur it


class Settings(NamedTuple):
    decoding: Decoding
    max_skew: float
    expand: bool
    overwrite: bool


class Row(NamedTuple):
    frame: int
    skew: Estimate
    status: str
    reason: str = ""


def run_straighten(
    inputs: list[str], out: Path, recursive: bool, jobs: int, layout: str | None, settings: Settings
) -> None:
    announce_compiling()
    with contextlib.closing(Listing(inputs, recursive)) as listing:
        targets = _targets(listing, out, settings.overwrite)
    if len(targets) > 1:
        cv2.setNumThreads(1)  # The cores are busy with other files.
    layout, counts, pool = layout_for(layout), Counter[str](), ThreadPoolExecutor(jobs)
    if layout == "csv":
        write(f"{','.join(_COLUMNS)}\n".encode())
    try:
        with progress(len(targets), len(targets) > 1) as advance:
            done = pool.map(lambda source: _straightened(source, targets[source], settings), targets)
            for (source, target), rows in zip(targets.items(), done, strict=True):
                for row in rows:
                    _tell(layout, source.name, row, target)
                counts.update(row.status for row in rows)
                advance()
    finally:
        pool.shutdown(cancel_futures=True)
    if counts.total() > 1:
        told = f"{counts[TURNED]} turned, {counts[COPIED]} copied as they were, {counts[ERROR]} with an error"
        say(f"{told}{f', {counts[SKIPPED]} there already' * (counts[SKIPPED] > 0)}; see {out}")
    if listing.left_out:
        say(f"files with no picture's ending were left out: {listing.left_out}, such as {listing.first_left_out}")
    raise Exit(1 if counts[ERROR] else 0)


def _targets(listing: Listing, out: Path, overwrite: bool) -> dict[Source, Path]:
    """A file that was found in a folder keeps its way from there. Refuses what would lose a file."""
    if out.exists() and not out.is_dir():
        raise Misuse(f"{out} is a file; the copies need a folder")
    targets, taken, folders = dict[Source, Path](), dict[str, Source](), set(map(Path, listing.folders))
    inner = Path(os.path.abspath(out))  # noqa: PTH100  (as the listing's paths are)
    for source in listing:
        path = Path(source.path)
        root = next((parent for parent in reversed(path.parents) if parent in folders), path.parent)
        if not overwrite and root in inner.parents and inner in path.parents:
            continue  # A subfolder holds the copies of an earlier run.
        target = targets[source] = out / path.relative_to(root)
        if (other := taken.setdefault(os.fspath(target).casefold(), source)) is not source:
            raise Misuse(
                f"{other.name} and {source.name} would both become {target}; give their folder with --recursive"
            )
    inputs = {file_key(source.path) for source in targets} - {None}
    if clash := next((target for target in targets.values() if file_key(target) in inputs), None):
        raise Misuse(f"{clash} is an input, and a copy would replace it; choose another folder")
    return targets


def _straightened(source: Source, target: Path, settings: Settings) -> list[Row]:
    """Never raises: one bad file does not stop the run."""
    rows, turns = [], dict[int, Change]()
    try:
        if os.path.lexists(target) and not settings.overwrite:
            if target.is_file() and abs(target.stat().st_mtime_ns - source.modified) < _SAME_TIME:
                return [Row(0, _UNKNOWN, SKIPPED, "its copy is there already; --overwrite makes it again")]
            raise ValueError(f"{target} is in the way; --overwrite replaces it")
        check_format(source.path)
        for frame in numbered_frames(source.path, ALL_FRAMES, settings.decoding):
            row = _judged(frame, settings.max_skew)
            if row.status == TURNED:
                shift, lost = (np.zeros(2), 0.0) if settings.expand else shift_for_ink(frame.pixels, row.skew.value)
                turns[frame.number] = Turn.against(row.skew.value, shift, frame, settings.expand).applied
                row = row._replace(reason=f"{lost:.1%} of its detail is cut off; --expand keeps it" * (lost > _NOTABLE))
            rows.append(row)
        target.parent.mkdir(parents=True, exist_ok=True)
        write_copy(source.path, target, turns, frame)
        with contextlib.suppress(OSError):  # Some network drives refuse. The time tells a later run whose copy it is.
            os.utime(target, ns=(source.modified, source.modified))
    except Exception as error:
        return [Row(0, _UNKNOWN, ERROR, failure(source, 0, error).outcome.reason)]
    return rows


def _judged(frame: Frame, max_skew: float) -> Row:
    try:
        skew = find_skew(frame.pixels)
    except NoLineError as error:
        return Row(frame.number, _UNKNOWN, COPIED, str(error))
    if abs(skew.value) <= max(skew.margin(), math.degrees(_LEAST_SHIFT / max(frame.pixels.shape[:2]))):
        reason = "its lines lean in different ways" if skew.margin() > _UNSURE else "it is level"
        return Row(frame.number, skew, COPIED, reason)
    if abs(skew.value) > max_skew:
        return Row(frame.number, skew, COPIED, "its skew is over --max-skew")
    return Row(frame.number, skew, TURNED)


def _tell(layout: str, name: str, row: Row, target: Path) -> None:
    copy = "" if row.status == ERROR else printable(os.fspath(target))
    cells = row.frame, round(float(row.skew), 5), round(float(row.skew.std), 5), row.status, printable(row.reason)
    if row.status == ERROR:
        say(f"{name}: {row.reason}")
    if layout == "csv":
        write(f"{','.join([source_cell(name), *map(csv_cell, cells), source_cell(copy)])}\n".encode())
    elif layout == "jsonl":
        write(orjson.dumps(dict(zip(_COLUMNS, (printable(name), *cells, copy), strict=True))) + b"\n")
    elif row.status != ERROR:
        skew, reason = "" if row.skew is _UNKNOWN else f"skew {row.skew}°, ", row.reason and f": {row.reason}"
        page = f", frame {row.frame}" if row.frame else ""
        write(f"{shown(printable(name))}{page}: {skew}{row.status}{reason}\n".encode())
