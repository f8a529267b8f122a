"""A folder of results. docs/batches.md describes its format.

Each result is committed to a SQLite file as it arrives, so no crash leaves half of one. The CSV files
and the report are views of that file, replaced whole.
"""

import contextlib
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from cvfit.batch.findings import Stored, csv_cell, csv_header, csv_rows, printable, source_cell, with_source
from cvfit.batch.inputs import DATABASE, PART_NAMES, SPARE, TABLE_NAMES, Listing, Source, own_names
from cvfit.batch.moves import follow_moves
from cvfit.batch.parts import write_parts
from cvfit.batch.runs import JOB, Run, in_columns
from cvfit.batch.safety import FolderInUse
from cvfit.batch.schema import FORMAT, bring_up_to_date
from cvfit.batch.work import ERROR, Done, Plan
from cvfit.io.files import Locked, replacing

_GOOD = f"status != '{ERROR}'"  # in SQL: a result that no failure replaces
_JOINED = "FROM sources CROSS JOIN results ON source = id"


class Store:
    def __init__(self, folder: Path, plan: Plan, run: Run, overwrite: bool) -> None:
        self.folder, self.plan, self._begun = folder, plan, dict[str, int]()
        self.report = plan.report or (
            not overwrite and (folder / "report.html").exists() and (folder / DATABASE).exists()
        )
        folder.mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(folder / DATABASE, timeout=0.5, check_same_thread=False)
        try:
            self._open(Run.from_row(*run.row()), overwrite)  # as it will be read back, so that the two compare
        except BaseException:
            self._db.close()
            raise
        self._next_export = time.monotonic() + 1

    def _open(self, run: Run, overwrite: bool) -> None:
        try:  # The exclusive lock lasts until this process ends, however it does.
            self._db.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA page_size = 16384; PRAGMA journal_mode = WAL;"
                "BEGIN EXCLUSIVE; COMMIT"
            )
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise FolderInUse(
                    f"{self.folder} is in use by a run that is still going, or its {DATABASE} is open elsewhere"
                ) from None
            raise FolderInUse(f"{self.folder / DATABASE} cannot be used: {error}") from None
        self._db.execute("PRAGMA synchronous = NORMAL")
        version = self._db.execute("PRAGMA user_version").fetchone()[0]
        if overwrite:
            self._erase(version)
        elif version > FORMAT:
            raise FolderInUse(
                f"{self.folder} was written by a newer cvfit (format {version}); upgrade, or give --overwrite"
            )
        with self._db as db:  # A folder that is refused stays in the format it had.
            db.execute("BEGIN")
            bring_up_to_date(db, 0 if overwrite else version)
            self._join(run)

    def _join(self, run: Run) -> None:
        """Add this run to those that made the folder's rows, unless the user chose other options for them."""
        self._runs = {key: Run.from_row(*row) for key, *row in self._db.execute("SELECT * FROM runs ORDER BY id")}
        if self._runs and any(other.is_unidentified for other in (run, *self._runs.values())):
            raise FolderInUse(
                f"{self.folder} cannot be resumed, as there is no telling whether this job is the one that wrote it. "
                "Its rows are kept: choose another folder, or give overwrite=True. With job_id=, a job can be resumed"
            )
        if changed := sorted({name for other in self._runs.values() for name in run.conflicts(other)}):
            if changed == [JOB]:
                raise FolderInUse(
                    f"{self.folder} was written by another job: its code has changed, or a value that it holds. Its "
                    "rows are kept: choose another folder, or give overwrite=True. For a job that holds something "
                    "new in each run, such as the time, give job_id= from the start"
                )
            raise FolderInUse(
                f"{self.folder} was written with other options ({', '.join(changed)}); "
                "choose another folder, or give --overwrite"
            )
        if run not in self._runs.values():
            self._runs[len(self._runs) + 1] = run
            self._db.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?)", (len(self._runs), *run.row()))
        self._run = next(key for key, other in self._runs.items() if other == run)
        # In SQL: a result that an earlier version found. Only its file's change, or --overwrite, replaces it.
        earlier = ", ".join(str(key) for key, other in self._runs.items() if not run.is_like(other))
        self._earlier = f"(run IN ({earlier}) AND {_GOOD})"
        self._columns = list(dict.fromkeys(name for other in (run, *self._runs.values()) for name in other.columns))

    def _erase(self, version: int) -> None:
        """Only what cvfit wrote."""
        for (table,) in self._db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            self._db.execute(f'DROP TABLE "{table}"')
        self._db.execute("PRAGMA user_version = 0")
        if version:
            for name in {"report.html", *PART_NAMES}.intersection(own_names(self.folder)):
                (self.folder / name).unlink(missing_ok=True)
            for part in (self.folder / "overlays").glob("cvfit-*"):
                shutil.rmtree(part)

    def enrol(self, listing: Listing) -> None:
        """Record this run's files, and forget the results of those that changed or left their folder."""
        with self._db as db:
            if db.execute("UPDATE sources SET listed = 0").rowcount:
                for source in listing:
                    self._list(source)
            for key in follow_moves(db, str(self.folder)):
                self._drop(key)
            start = db.execute("SELECT coalesce(max(position), 0) + 1 FROM sources").fetchone()[0]
            for position, source in enumerate(listing, start):
                key, stamp = self._list(source)
                unseen = source.size < 0 and source.name != "-"  # Its drive may come back.
                if not unseen and (stamp != [source.size, source.modified] or source.name == "-"):
                    self._forget(key)
                    db.execute(
                        "UPDATE sources SET size = ?, modified = ? WHERE id = ?", (source.size, source.modified, key)
                    )
                name = os.fsencode(source.name)
                db.execute("UPDATE sources SET name = ?, position = ? WHERE id = ?", (name, position, key))
            folders = tuple(os.fsencode(folder + os.sep) for folder in listing.folders)
            for key, path in db.execute("SELECT id, path FROM sources WHERE NOT listed").fetchall():
                if path.startswith(folders) and not os.path.lexists(path):
                    self._drop(key)

    def _list(self, source: Source) -> tuple[int, list[int]]:
        """Mark it as one of this run's. Returns its key, and the size and time that are on record."""
        path, db = os.fsencode(source.path), self._db
        if not db.execute("UPDATE sources SET listed = 1 WHERE path = ?", (path,)).rowcount:
            insert = "INSERT INTO sources (path, size, modified, listed, complete) VALUES (?, ?, ?, 1, 0)"
            db.execute(insert, (path, source.size, source.modified))
        key, *stamp = db.execute("SELECT id, size, modified FROM sources WHERE path = ?", (path,)).fetchone()
        return key, stamp

    def _drop(self, key: int) -> None:
        self._forget(key)
        self._db.execute("DELETE FROM sources WHERE id = ?", (key,))

    def _forget(self, key: int, which: str = "1") -> None:
        for (frame,) in self._db.execute(
            f"SELECT frame FROM results WHERE source = ? AND {which} AND pictured", (key,)
        ):
            for suffix in (".svg", ".jpg"):
                (self.folder / (picture_stem(key, frame) + suffix)).unlink(missing_ok=True)
        self._db.execute(f"DELETE FROM results WHERE source = ? AND {which}", (key,))
        self._db.execute("UPDATE sources SET complete = 0 WHERE id = ?", (key,))

    def resume_at(self, source: Source) -> int | None:
        """The first frame still to do, or None. Errors are tried again: their cause may have passed."""
        query = """
            SELECT id, complete, size, min(CASE WHEN status = ? OR (? AND NOT pictured) THEN frame END), max(frame)
            FROM sources LEFT JOIN results ON source = id WHERE path = ?"""
        values = ERROR, self.plan.report, os.fsencode(source.path)
        key, complete, size, lacking, last = self._db.execute(query, values).fetchone()
        if lacking is not None and (source.size >= 0 or size < 0):
            # Errors between good results stay until they are replaced, or an interruption would leave a hole.
            good = f"(SELECT coalesce(max(frame), -1) FROM results WHERE source = {key} AND {_GOOD})"
            self._forget(key, f"frame >= {lacking} AND frame > {good}")
            complete, last = False, lacking - 1
        if complete:
            return None
        self._begun[source.path] = key
        return 0 if last is None else last + 1

    def restart(self, source: Source) -> int:
        """Do it again. Its results stay until they are replaced."""
        self._begun[source.path] = self._list(source)[0]
        return 0

    def paths(self) -> list[str]:
        return [os.fsdecode(path) for (path,) in self._db.execute("SELECT path FROM sources ORDER BY position")]

    def before(self, source: Source, frame: int) -> Iterator[Stored]:
        return self.results("path = ? AND frame < ?", os.fsencode(source.path), frame)

    def add(self, source: Source, done: Done | None, complete: bool) -> None:
        key = self._begun.pop(source.path) if complete else self._begun[source.path]
        with self._db as db:
            if done is not None:
                self._record(key, done)
            db.execute("UPDATE sources SET complete = ? WHERE id = ?", (complete, key))
        if (now := time.monotonic()) > self._next_export:  # Keep the files fresh, for a fortieth of the time.
            with contextlib.suppress(Locked):  # It may be closed by the end.
                self._export_tables()
            self._next_export = time.monotonic() + max(40 * (time.monotonic() - now), 1)

    def _record(self, key: int, done: Done) -> None:
        _, frame, status, reason, _ = done.outcome
        for suffix, data in zip((".svg", ".jpg"), done.report or (), strict=False):
            path = self.folder / (picture_stem(key, frame) + suffix)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        pictured, rows = done.report is not None, csv_rows(done.blocks, self.plan.columns)
        kept = _GOOD if status == ERROR else self._earlier
        keep = f"UPDATE results SET pictured = pictured OR ? WHERE source = ? AND frame = ? AND {kept}"
        if not self._db.execute(keep, (pictured, key, frame)).rowcount:
            row = key, frame, status, printable(reason), pictured, *done.summary(), rows, self._run
            self._db.execute("INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def counts(self) -> dict[str, int]:
        """Of this run's files, by status, with those that earlier runs did."""
        return dict(
            self._db.execute(
                "SELECT status, count(*) FROM sources JOIN results ON source = id WHERE listed GROUP BY status"
            )
        )

    def _earlier_count(self) -> int:
        """How many images or tables have rows that an earlier version made."""
        return int(self._db.execute(f"SELECT count(*) FROM results WHERE {self._earlier}").fetchone()[0])

    def notice(self, remedy: str) -> str:
        """What to tell the user about such rows: nothing if there are none."""
        if not (count := self._earlier_count()):
            return ""
        return (
            f"the rows of {count} result{'s' * (count > 1)} in {self.folder} are from an earlier version of cvfit. "
            f"They are kept, with any new columns empty; {remedy} does them again"
        )

    def results(self, which: str = "listed", *values: Any) -> Iterator[Stored]:
        """In order; by default, those of this run's files."""
        query = f"SELECT name, frame, status, reason, rows, run {_JOINED} WHERE {which} ORDER BY position, frame"
        for name, *rest, run in self._db.execute(query, values):
            yield Stored._make((os.fsdecode(name), *rest, self._runs[run].columns))

    def _export_tables(self, prefix: str = "") -> None:
        with _writing(self.folder, prefix, TABLE_NAMES) as (lines, statuses):
            lines.write(csv_header(self._columns))
            statuses.write(b"source,frame,status,reason\n")
            for name, frame, status, reason, rows, columns in self.results("1"):
                lines.write(with_source(in_columns(rows, columns, self._columns), name, frame))
                statuses.write(f"{source_cell(name)},{frame},{status},{csv_cell(reason)}\n".encode())
        if self.plan.checks:
            with _writing(self.folder, prefix, PART_NAMES) as (parts, summary):
                write_parts(self.results("1"), self.plan.checks, parts, summary)

    def _report_rows(self) -> Iterator[list[Any]]:
        columns = "name, id, frame, pictured, status, reason, lines, angle, angle_std, rms"
        for name, key, frame, pictured, *rest in self._db.execute(
            f"SELECT {columns} {_JOINED} ORDER BY position, frame"
        ):
            yield [printable(os.fsdecode(name)), frame, picture_stem(key, frame) if pictured else None, *rest]

    def close(self) -> None:
        with contextlib.closing(self._db):
            self._db.commit()
            try:
                self._export_at_end()
            finally:
                if self.report:
                    from cvfit.overlay.report import write_report

                    write_report(self.folder / "report.html", self._report_rows(), self._earlier_count())

    def _export_at_end(self) -> None:
        try:
            self._export_tables()
        except Locked as error:
            self._export_tables(SPARE)
            raise ValueError(
                f"{error.filename} is out of date: it cannot be replaced while it is open in another program, such as "
                f"a spreadsheet. Nothing is lost: {SPARE}{Path(error.filename).name} beside it holds the results. "
                "Close it, and the same command brings it up to date"
            ) from None
        for name in TABLE_NAMES + PART_NAMES:
            with contextlib.suppress(OSError):
                (self.folder / (SPARE + name)).unlink()


@contextlib.contextmanager
def _writing(folder: Path, prefix: str, names: tuple[str, str]) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    """Two files that replace their old selves once both are complete, the first one first."""
    first, second = (folder / (prefix + name) for name in names)
    with replacing(second) as b, replacing(first) as a, b.open("wb") as other, a.open("wb") as one:
        yield one, other


def picture_stem(key: int, frame: int) -> str:
    """Numbered, so that equal names in different folders cannot collide."""
    return f"overlays/cvfit-{key // 1000}/{key}-{frame}"
