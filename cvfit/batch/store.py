"""A folder of results. docs/batches.md describes its format.

Each result is committed to a SQLite file as it arrives, so no crash leaves half of one. The CSV files
and the report are views of that file, replaced whole.
"""

import contextlib
import json
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cvfit.batch.findings import csv_cell, csv_header, csv_rows, printable, source_cell, with_source
from cvfit.batch.inputs import DATABASE, Listing, Source
from cvfit.batch.work import ERROR, Done, Plan
from cvfit.io.files import replacing

FORMAT = 1
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE options (json TEXT);
    CREATE TABLE sources (
        id INTEGER PRIMARY KEY, path BLOB UNIQUE, name BLOB, size INTEGER, modified INTEGER,
        position INTEGER, listed INTEGER, complete INTEGER);
    CREATE INDEX in_order ON sources (position);
    CREATE TABLE results (
        source INTEGER, frame INTEGER, status TEXT, reason TEXT, pictured INTEGER,
        lines INTEGER, angle REAL, angle_std REAL, rms REAL, rows BLOB, PRIMARY KEY (source, frame));
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""
_IN_ORDER = "FROM sources CROSS JOIN results ON source = id ORDER BY position, frame"


class FolderInUse(ValueError):
    """The output folder cannot be used as it is."""


class Store:
    def __init__(self, folder: Path, plan: Plan, options: dict[str, Any], overwrite: bool) -> None:
        self.folder, self.plan, self._begun = folder, plan, dict[str, int]()
        self.report = plan.report or (
            not overwrite and (folder / "report.html").exists() and (folder / DATABASE).exists()
        )
        if folder.exists() and not folder.is_dir():
            raise FolderInUse(f"{folder} is a file; results need a folder")
        foreign = (
            not (folder / DATABASE).exists() and folder.exists() and any(p.name[0] != "." for p in folder.iterdir())
        )
        if foreign and not overwrite:
            raise FolderInUse(
                f"{folder} holds files that cvfit did not write; choose another folder, or give --overwrite"
            )
        folder.mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(folder / DATABASE, timeout=0.5, check_same_thread=False)
        try:
            self._open(json.loads(json.dumps(options)), overwrite)
        except BaseException:
            self._db.close()
            raise
        self._next_export = time.monotonic() + 1

    def _open(self, options: dict[str, Any], overwrite: bool) -> None:
        try:  # The exclusive lock lasts until this process ends, however it does.
            self._db.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA page_size = 16384; PRAGMA journal_mode = WAL;"
                "BEGIN EXCLUSIVE; COMMIT"
            )
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise FolderInUse(f"{self.folder} is being written by a run that is still going") from None
            raise FolderInUse(f"{self.folder / DATABASE} cannot be used: {error}") from None
        self._db.execute("PRAGMA synchronous = NORMAL")
        version = self._db.execute("PRAGMA user_version").fetchone()[0]
        if overwrite:
            self._erase(version)
        elif version > FORMAT:
            raise FolderInUse(
                f"{self.folder} was written by a newer cvfit (format {version}); upgrade, or give --overwrite"
            )
        if overwrite or not version:
            self._db.executescript(_SCHEMA)
        row = self._db.execute("SELECT json FROM options").fetchone()
        stored = options if row is None else json.loads(row[0])
        if changed := sorted(key for key in stored | options if stored.get(key) != options.get(key)):
            raise FolderInUse(
                f"{self.folder} was written with other options ({', '.join(changed)}); "
                "choose another folder, or give --overwrite"
            )
        if row is None:
            with self._db:
                self._db.execute("INSERT INTO options VALUES (?)", (json.dumps(options),))

    def _erase(self, version: int) -> None:
        """Only what cvfit wrote."""
        for (table,) in self._db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
            self._db.execute(f'DROP TABLE "{table}"')
        self._db.execute("PRAGMA user_version = 0")
        if version:
            (self.folder / "report.html").unlink(missing_ok=True)
            for part in (self.folder / "overlays").glob("cvfit-*"):
                shutil.rmtree(part)

    def enrol(self, listing: Listing) -> None:
        """Record this run's files, and forget the results of those that changed or left their folder."""
        with self._db as db:
            db.execute("UPDATE sources SET listed = 0")
            start = db.execute("SELECT coalesce(max(position), 0) + 1 FROM sources").fetchone()[0]
            for position, source in enumerate(listing, start):
                path, name = os.fsencode(source.path), os.fsencode(source.name)
                db.execute("INSERT OR IGNORE INTO sources (path, complete) VALUES (?, 0)", (path,))
                key, *stamp = db.execute("SELECT id, size, modified FROM sources WHERE path = ?", (path,)).fetchone()
                unseen = source.size < 0 and stamp[0] is not None and source.name != "-"  # Its drive may come back.
                if not unseen and (stamp != [source.size, source.modified] or source.name == "-"):
                    self._forget(key, 0)
                    db.execute(
                        "UPDATE sources SET size = ?, modified = ? WHERE id = ?", (source.size, source.modified, key)
                    )
                db.execute("UPDATE sources SET name = ?, position = ?, listed = 1 WHERE id = ?", (name, position, key))
            folders = tuple(os.fsencode(folder + os.sep) for folder in listing.folders)
            for key, path in db.execute("SELECT id, path FROM sources WHERE NOT listed").fetchall():
                if path.startswith(folders) and not os.path.lexists(path):
                    self._forget(key, 0)
                    db.execute("DELETE FROM sources WHERE id = ?", (key,))

    def _forget(self, key: int, first_frame: int) -> None:
        for (frame,) in self._db.execute(
            "SELECT frame FROM results WHERE source = ? AND frame >= ? AND pictured", (key, first_frame)
        ):
            for suffix in (".svg", ".jpg"):
                (self.folder / (picture_stem(key, frame) + suffix)).unlink(missing_ok=True)
        self._db.execute("DELETE FROM results WHERE source = ? AND frame >= ?", (key, first_frame))
        self._db.execute("UPDATE sources SET complete = 0 WHERE id = ?", (key,))

    def resume_at(self, source: Source) -> int | None:
        """The first frame still to do, or None. Errors are tried again: their cause may have passed."""
        query = """
            SELECT id, complete, size, min(CASE WHEN status = ? OR (? AND NOT pictured) THEN frame END), max(frame)
            FROM sources LEFT JOIN results ON source = id WHERE path = ?"""
        values = ERROR, self.plan.report, os.fsencode(source.path)
        key, complete, size, lacking, last = self._db.execute(query, values).fetchone()
        if lacking is not None and (source.size >= 0 or size < 0):
            self._forget(key, lacking)
            complete, last = False, lacking - 1
        if complete:
            return None
        self._begun[source.path] = key
        return 0 if last is None else last + 1

    def add(self, source: Source, done: Done | None, complete: bool) -> None:
        key = self._begun.pop(source.path) if complete else self._begun[source.path]
        with self._db as db:
            if done is not None:
                _, frame, status, reason, _ = done.outcome
                for suffix, data in zip((".svg", ".jpg"), done.report or (), strict=False):
                    path = self.folder / (picture_stem(key, frame) + suffix)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(data)
                row = key, frame, status, printable(reason), done.report is not None, *done.summary()
                db.execute(
                    "INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    (*row, csv_rows(done.blocks, self.plan.columns)),
                )
            db.execute("UPDATE sources SET complete = ? WHERE id = ?", (complete, key))
        if (now := time.monotonic()) > self._next_export:  # Keep the files fresh, for a fortieth of the time.
            self._export_tables()
            self._next_export = time.monotonic() + max(40 * (time.monotonic() - now), 1)

    def counts(self) -> dict[str, int]:
        """Of this run's files, by status, with those that earlier runs did."""
        return dict(
            self._db.execute(
                "SELECT status, count(*) FROM sources JOIN results ON source = id WHERE listed GROUP BY status"
            )
        )

    def _export_tables(self) -> None:
        with (
            replacing(self.folder / "status.csv") as a,
            replacing(self.folder / "lines.csv") as b,
            a.open("wb") as statuses,
            b.open("wb") as lines,
        ):
            lines.write(csv_header(self.plan.columns))
            statuses.write(b"source,frame,status,reason\n")
            for name, frame, status, reason, rows in self._db.execute(
                f"SELECT name, frame, status, reason, rows {_IN_ORDER}"
            ):
                lines.write(with_source(rows, os.fsdecode(name), frame))
                statuses.write(f"{source_cell(os.fsdecode(name))},{frame},{status},{csv_cell(reason)}\n".encode())

    def _report_rows(self) -> Iterator[list[Any]]:
        columns = "name, id, frame, pictured, status, reason, lines, angle, angle_std, rms"
        for name, key, frame, pictured, *rest in self._db.execute(f"SELECT {columns} {_IN_ORDER}"):
            yield [printable(os.fsdecode(name)), frame, picture_stem(key, frame) if pictured else None, *rest]

    def close(self) -> None:
        with contextlib.closing(self._db):
            self._db.commit()
            self._export_tables()
            if self.report:
                from cvfit.overlay.report import write_report

                write_report(self.folder / "report.html", self._report_rows())


def picture_stem(key: int, frame: int) -> str:
    """Numbered, so that equal names in different folders cannot collide."""
    return f"overlays/cvfit-{key // 1000}/{key}-{frame}"
