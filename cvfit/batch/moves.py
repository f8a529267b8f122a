"""Knowing a folder's sources again after they were moved or copied, with the folder or alone."""

import os
import sqlite3

from cvfit.batch.inputs import DATABASE


def follow_moves(db: sqlite3.Connection, folder: str) -> list[int]:
    """Give the sources that moved with the folder their new paths.

    Returns the keys of those that are gone, and listed in another place. That is only likely, from their names,
    sizes and times, so their results are to be made again rather than passed on.
    """
    home = os.fsencode(os.path.abspath(folder))
    (before,) = db.execute("SELECT path FROM home").fetchone() or (None,)
    db.execute("DELETE FROM home")
    db.execute("INSERT INTO home VALUES (?)", (home,))
    unlisted = db.execute("SELECT id, path, name, size, modified FROM sources WHERE NOT listed").fetchall()
    listed = db.execute("SELECT path, size, modified FROM sources WHERE listed") if unlisted else ()
    stamps, replaced = {(os.path.basename(path), *stamp) for path, *stamp in listed}, []
    for key, path, name, *stamp in unlisted:
        if (moved := _with_folder(path, before or _guessed_home(path, name, home), home)) is not None:
            _move(db, key, moved)
        elif (os.path.basename(path), *stamp) in stamps and not os.path.lexists(path):
            replaced.append(key)
    return replaced


def _with_folder(path: bytes, before: bytes | None, home: bytes) -> bytes | None:
    """Where a source is if it was moved or copied along with the results."""
    if before is None or before == home or os.path.splitdrive(path)[0] != os.path.splitdrive(before)[0]:
        return None
    moved = os.path.normpath(os.path.join(home, os.path.relpath(path, before)))
    if os.path.lexists(path):  # Unless they were copied, the results left it behind.
        return moved if os.path.exists(os.path.join(before, os.fsencode(DATABASE))) and os.path.lexists(moved) else None
    return moved if os.path.isdir(os.path.dirname(moved)) else None  # It may have been deleted there.


def _guessed_home(path: bytes, name: bytes, home: bytes) -> bytes | None:
    """Format 1 did not record its place. A source's path less its name is where the same command was run before."""
    name, here = os.path.normpath(name), os.getcwdb()
    if os.path.isabs(name) or not path.endswith(name) or os.path.splitdrive(home)[0] != os.path.splitdrive(here)[0]:
        return None
    return os.path.normpath(os.path.join(path.removesuffix(name), os.path.relpath(home, here)))


def _move(db: sqlite3.Connection, key: int, path: bytes) -> None:
    """In the place of a listed file that is new to the record. One with results of its own is another source."""
    if not db.execute("SELECT 1 FROM sources JOIN results ON source = id WHERE path = ?", (path,)).fetchone():
        db.execute("DELETE FROM sources WHERE path = ?", (path,))
        db.execute("UPDATE sources SET path = ? WHERE id = ?", (path, key))
