"""Whether a folder may take results, before anything is written to it."""

import contextlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from cvfit.batch.inputs import DATABASE, PART_NAMES, own_names
from cvfit.io.files import PathLike


class FolderInUse(ValueError):
    """The output folder cannot be used as it is."""


def check_folder(folder: Path, inputs: Iterable[PathLike], overwrite: bool, with_parts: bool) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise FolderInUse(f"{folder} is a file; results need a folder")
    own = own_names(folder)
    for path in (folder / name for name in PART_NAMES if with_parts and name not in own):
        if path.exists():
            raise FolderInUse(f"{path} is not one of cvfit's, and the results would replace it; rename or move it")
    written = [*(folder / name for name in own), *folder.glob(".*.part.*"), *folder.glob("overlays/cvfit-*/**/*")]
    at_stake = {key: path for path in written if path.is_file() and (key := file_key(path))}
    for key in map(file_key, inputs if at_stake else ()):
        if key in at_stake:
            raise FolderInUse(f"{at_stake[key]} is an input, and the results would replace it; choose another folder")
    if not (overwrite or (folder / DATABASE).exists()) and any(path.name[0] != "." for path in folder.iterdir()):
        raise FolderInUse(f"{folder} holds files that cvfit did not write; choose another folder, or give --overwrite")


def file_key(path: PathLike) -> object:
    """The same for every name of a file, and for standard input that comes from it."""
    with contextlib.suppress(OSError, ValueError):
        status = os.fstat(sys.stdin.fileno()) if path == "-" else Path(path).stat()
        # Some network drives number no files.
        return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(os.path.realpath(path))
    return None
