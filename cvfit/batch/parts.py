"""`parts.csv` and `summary.csv`: a recipe's stored rows, by part and by check."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

from cvfit.batch.findings import Stored, csv_cell, source_cell
from cvfit.batch.inputs import PARTS_FIRST, PARTS_LAST
from cvfit.inspection.recipe_files import Entry
from cvfit.inspection.results import FAIL, PASS
from cvfit.inspection.summaries import SUMMARY_COLUMNS, Reading, Summary


def readings_of(stored: Stored) -> list[Reading]:
    return [
        Reading(_number(row["value"]), row["verdict"] == FAIL, row.get("marginal") == "1") for row in stored.cells()
    ]


def _number(cell: str) -> float:
    return int(cell) if cell.isdecimal() else float(cell or math.nan)


def write_parts(results: Iterable[Stored], entries: Sequence[Entry], parts: BinaryIO, checks: BinaryIO) -> None:
    summary, fixed = Summary(entries), (*PARTS_FIRST, *PARTS_LAST)
    names = [f"{entry.kind}.{entry.name}" if entry.name in fixed else entry.name for entry in entries]
    parts.write(_line([*PARTS_FIRST, *names, *PARTS_LAST]))
    for stored in results:
        readings = readings_of(stored)
        values = [reading.value for reading in readings] or [math.nan] * len(entries)
        marginal = ", ".join(name for name, reading in zip(names, readings, strict=False) if reading.marginal)
        verdict = PASS if summary.add(readings) else FAIL
        parts.write(
            f"{source_cell(stored.source)},".encode() + _line([stored.frame, *values, verdict, marginal, stored.reason])
        )
    checks.writelines(map(_line, [SUMMARY_COLUMNS, *(spread.row() for spread in summary.spreads)]))


def _line(values: Iterable[Any]) -> bytes:
    return f"{','.join(map(csv_cell, values))}\n".encode()
