"""What kind of file a name stands for, and opening and replacing files with clear errors."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]

TIFFS = frozenset([".tif", ".tiff", ".btf"])
STILLS = frozenset([".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".pgm", ".ppm", ".pbm", ".pnm", ".pfm", ".jp2", ".j2k"])
STILLS |= {".heic", ".heif", ".hif"}
SCIENTIFIC = frozenset([".fits", ".fit", ".fts", ".fz", ".fits.gz", ".dcm", ".dicom"])
VIDEOS = frozenset([".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".wmv", ".ogv"])
VIDEOS |= {".m2ts", ".3gp"}
PICTURES = TIFFS | STILLS | SCIENTIFIC | VIDEOS | {".png", ".gif", ".webp", ".avif"}
SHEETS = frozenset([".xlsx", ".xlsm", ".xls", ".ods"])
TABLES = SHEETS | {".csv", ".tsv", ".tab", ".txt", ".dat", ".xy"}

MAX_PIXELS = 500_000_000
SIGNATURE = b"cvfit overlay"  # near the start of each picture that cvfit writes; at the end of a video


class Locked(PermissionError):
    """A file could be written beside this one, but not put in its place."""


def suffix(path: PathLike) -> str:
    stem, last = os.path.splitext(path)  # noqa: PTH122  (pathlib is slow over 100,000 names)
    return suffix(stem) + ".gz" if last.lower() == ".gz" else last.lower()


def open_file(path: PathLike) -> BinaryIO:
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"path must be a file name, not {type(path).__name__}")
    try:
        return open(path, "rb")  # noqa: PTH123
    except OSError as error:
        raise ValueError(f"{path}: {(error.strerror or 'cannot be opened').lower()}") from None


def is_overlay(path: PathLike) -> bool:
    """Whether cvfit drew this file."""
    try:
        with open_file(path) as file:
            if suffix(path) in VIDEOS:
                file.seek(-len(SIGNATURE), os.SEEK_END)
            return SIGNATURE in file.read(160)
    except (OSError, ValueError):
        return False


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A name to write to, which takes the place of `path` only once it is complete."""
    draft = path.with_name(f".{path.stem[:200]}.part{path.suffix}")
    try:
        yield draft
        try:
            draft.replace(path)
        except PermissionError as error:  # Windows lets nobody replace a file that a spreadsheet has open.
            raise Locked(error.errno, "cannot be replaced; is it open in another program?", str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
