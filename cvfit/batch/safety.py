"""Whether a folder may take results, before anything is written to it."""

import contextlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from cvfit.batch.inputs import DATABASE, OWN_NAMES
from cvfit.io.files import PathLike


class FolderInUse(ValueError):
    """The output folder cannot be used as it is."""


def check_folder(folder: Path, inputs: Iterable[PathLike], overwrite: bool) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise FolderInUse(f"{folder} is a file; results need a folder")
    written = [*(folder / name for name in OWN_NAMES), *folder.glob(".*.part.*"), *folder.glob("overlays/cvfit-*/**/*")]
    at_stake = {key: path for path in written if path.is_file() and (key := _file_key(path))}
    for key in map(_file_key, inputs if at_stake else ()):
        if key in at_stake:
            raise FolderInUse(f"{at_stake[key]} is an input, and the results would replace it; choose another folder")
    if not (overwrite or (folder / DATABASE).exists()) and any(path.name[0] != "." for path in folder.iterdir()):
        raise FolderInUse(f"{folder} holds files that cvfit did not write; choose another folder, or give --overwrite")


def _file_key(path: PathLike) -> object:
    """The same for every name of a file, and for standard input that comes from it."""
    with contextlib.suppress(OSError, ValueError):
        status = os.fstat(sys.stdin.fileno()) if path == "-" else Path(path).stat()
        # Some network drives number no files.
        return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(os.path.realpath(path))
    return None
