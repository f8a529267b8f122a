"""The tables of a result folder's record, and the way to them from each earlier format. See docs/batches.md."""

import json
import sqlite3
from typing import Any

from cvfit.batch.runs import JOB, Run

FORMAT = 2
_RUNS = "CREATE TABLE runs (id INTEGER PRIMARY KEY, version TEXT, options TEXT, given TEXT, columns TEXT)"
_TABLES = (
    _RUNS,
    """CREATE TABLE sources (
        id INTEGER PRIMARY KEY, path BLOB UNIQUE, name BLOB, size INTEGER, modified INTEGER,
        position INTEGER, listed INTEGER, complete INTEGER)""",
    "CREATE INDEX in_order ON sources (position)",
    """CREATE TABLE results (
        source INTEGER, frame INTEGER, status TEXT, reason TEXT, pictured INTEGER,
        lines INTEGER, angle REAL, angle_std REAL, rms REAL, rows BLOB, run INTEGER, PRIMARY KEY (source, frame))""",
)

# Format 1 recorded neither its columns nor which options were given. Both follow from these facts about release
# 0.1, which stay as they are whatever the commands become. Every other default was null.
_DEFAULTS_1 = {
    "pixel_size": 1.0, "features": "edges", "method": "tls", "solver": "svd", "stroke": "auto", "max_width": 16,
    "kind": "edges", "ignore_polarity": False, "width": False, "polarity": "any", "select": "strongest",
}  # fmt: skip
_COLUMNS_1 = {  # `column:option` is there only with that option.
    None: "value",
    "FitJob": "method slope intercept reduced_chi2:sigma group:group unit:unit",
    "DetectJob": "unit:unit",
    "MeasureJob": "width:width width_std:width taper:width offset_std peak_to_valley contrast blur unit:unit",
    "RecipeJob": "name kind value value_std unit min max verdict overall width width_std peak_to_valley",
}
_CALIPERS_1 = ("MeasureJob", "RecipeJob")


def bring_up_to_date(db: sqlite3.Connection, version: int) -> None:
    """From this format, or from 0 for an empty file. The caller holds a transaction, so it is all or nothing."""
    if version == 0:
        for statement in _TABLES:
            db.execute(statement)
    elif version == 1:
        db.execute(_RUNS)
        for (options,) in db.execute("SELECT json FROM options").fetchall():
            db.execute("INSERT INTO runs VALUES (1, ?, ?, ?, ?)", _run_of_format_1(json.loads(options)).row())
        db.execute("DROP TABLE options")
        db.execute("ALTER TABLE results ADD COLUMN run INTEGER DEFAULT 1")
    db.execute("CREATE TABLE IF NOT EXISTS home (path BLOB)")
    db.execute(f"PRAGMA user_version = {FORMAT}")


def _run_of_format_1(options: dict[str, Any]) -> Run:
    if JOB in options:  # It was told by its bytecode alone, which misses a change of settings.
        options[JOB] = None
    if options.get("camera"):
        options["camera"] |= {"model": "pinhole", "plane": None}
    given = sorted(key for key, value in options.items() if value != _DEFAULTS_1.get(key))
    # What that release did without an option for it. Asking for the same is no conflict.
    options = {"stretch": False, **({"gamma": 1} if options.get("command") in _CALIPERS_1 else {})} | options
    parts = (word.partition(":") for word in _COLUMNS_1[options.get("command")].split())
    return Run("0.1.0", options, given, [name for name, _, option in parts if not option or options.get(option)])
