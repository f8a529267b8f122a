"""From files, folders and patterns to one list of files, in natural order."""

import contextlib
import glob
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from cvfit.inspection.recipe_files import MOST_BYTES
from cvfit.inspection.summaries import SUMMARY_COLUMNS
from cvfit.io.files import PICTURES, TABLES, VIDEOS, PathLike, is_overlay, suffix
from cvfit.io.images.read import is_video

DATABASE = "cvfit.sqlite"  # marks a folder of results
TABLE_NAMES, PART_NAMES = ("lines.csv", "status.csv"), ("parts.csv", "summary.csv")
SPARE = "cvfit-"  # before the name of a table that is written in place of one that is locked
OWN_NAMES = (DATABASE, *TABLE_NAMES, *(SPARE + name for name in TABLE_NAMES + PART_NAMES), "report.html", "overlays")
PARTS_FIRST, PARTS_LAST = ("source", "frame"), ("overall", "marginal", "reason")  # parts.csv's columns about the checks
_PART_HEADERS = re.compile(
    f"{','.join(SUMMARY_COLUMNS)}\n|{','.join(PARTS_FIRST)},.*?,{','.join(PARTS_LAST)}\n".encode(), re.DOTALL
)
_DIGITS = re.compile(r"\d+")


class Source(NamedTuple):
    name: str  # as the user would type it
    path: str  # absolute, which is its identity
    size: int  # -1 for a file that is not there
    modified: int


class Listing:
    """The files of a run, each once. They are sorted on disk, so memory does not grow with them."""

    def __init__(self, inputs: PathLike | Iterable[PathLike], recursive: bool = False, tables: bool = False) -> None:
        self.folders: list[str] = []
        self.has_video = False
        self.left_out, self.first_left_out = 0, ""  # of the folders' files, for their endings
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("CREATE TABLE files (path BLOB UNIQUE, name BLOB, argument, key BLOB)")
        for argument, given in enumerate([inputs] if isinstance(inputs, str | os.PathLike) else inputs):
            if not isinstance(given, str | os.PathLike):
                raise ValueError(f"inputs must be names of files or folders, or patterns, not {type(given).__name__}")
            for name in self._expand(os.fspath(given), recursive, tables):
                row = os.fsencode(os.path.abspath(name)), os.fsencode(name), argument, _natural_key(name)
                self._db.execute("INSERT OR IGNORE INTO files VALUES (?, ?, ?, ?)", row)
                self.has_video = self.has_video or _is_video(name)

    def _expand(self, given: str, recursive: bool, tables: bool) -> Iterator[str]:
        is_folder, is_pattern = os.path.isdir(given), not os.path.lexists(given) and any(c in given for c in "*?[")
        if not (is_folder or is_pattern):
            yield given
            return
        found = False
        for suffixes in (PICTURES, TABLES)[: 1 + tables]:  # Beside pictures, a table is a stray file.
            for match in [given] if is_folder else glob.iglob(given, recursive=True):
                if os.path.isdir(match) and (is_folder or "**" not in given):
                    self.folders.append(os.path.abspath(match))
                    names: Iterable[str] = _walk(match, recursive)
                else:
                    names = [] if os.path.isdir(match) or _is_result(match) else [match]
                for name in names:
                    if suffix(name) not in suffixes:
                        self.left_out, self.first_left_out = self.left_out + 1, self.first_left_out or name
                    elif not is_overlay(name):
                        found = True
                        yield name
            if found:
                return
        hint = "; --recursive (recursive=True) looks in its subfolders" if is_folder and not recursive else ""
        raise ValueError(f"{given}: no image or video {'in this folder' if is_folder else 'matches'}{hint}")

    def __len__(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM files").fetchone()[0])

    def __iter__(self) -> Iterator[Source]:
        for path, name in self._db.execute("SELECT path, name FROM files ORDER BY argument, key, name"):
            try:
                stat = os.stat(path)
                yield Source(os.fsdecode(name), os.fsdecode(path), stat.st_size, stat.st_mtime_ns)
            except (OSError, ValueError):
                yield Source(os.fsdecode(name), os.fsdecode(path), -1, 0)

    def names(self) -> Iterator[str]:
        return (os.fsdecode(name) for (name,) in self._db.execute("SELECT name FROM files"))

    def close(self) -> None:
        self._db.close()


def _is_video(name: str) -> bool:
    """By its name where that tells, so that no folder's files need be opened."""
    kind = suffix(name)
    return kind in VIDEOS or (kind not in PICTURES and kind not in TABLES and is_video(name))


def _natural_key(name: str) -> bytes:
    """Sorts 2.png before 10.png, in any letter case, and keeps each folder together."""
    padded = _DIGITS.sub(lambda digits: digits[0].zfill(24), name.casefold())
    return os.fsencode(padded.replace(os.sep, "\x01"))


def _walk(folder: str, recursive: bool) -> Iterator[str]:
    own = own_names(Path(folder)) if os.path.exists(os.path.join(folder, DATABASE)) else ()
    try:
        entries = os.scandir(folder)
    except OSError as error:
        raise ValueError(f"{folder}: {(error.strerror or 'cannot be listed').lower()}") from None
    with entries:
        for entry in entries:
            if entry.name.startswith(".") or entry.name in own:
                continue
            if not entry.is_dir():
                yield entry.path
            elif recursive and not (entry.is_symlink() and _leads_back(entry.path)):
                yield from _walk(entry.path, recursive)


def _leads_back(link: str) -> bool:
    """Whether a link points to a folder that it lies in, or that was passed on the way to it."""
    target = Path(link).resolve()
    return any(parent.resolve().is_relative_to(target) for parent in Path(link).absolute().parents)


def _is_result(name: str) -> bool:
    path = Path(name)
    suspects = (part for part in (path, *path.parents[:2]) if part.name in OWN_NAMES + PART_NAMES)
    return any((part.parent / DATABASE).exists() and part.name in own_names(part.parent) for part in suspects)


def own_names(folder: Path) -> tuple[str, ...]:
    """In a folder of results. Users keep summaries of their own there, so cvfit's are told by their headers."""
    return *OWN_NAMES, *(name for name in PART_NAMES if _has_own_header(folder / name))


def _has_own_header(path: Path) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as file:
        return bool(_PART_HEADERS.match(file.read(2 * MOST_BYTES)))  # It holds no more than a recipe's names.
    return False
