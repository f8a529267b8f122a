"""Rows on standard output: a table for people, CSV or JSON Lines for programs."""

import math
import sys
from typing import Any

import numpy as np
import orjson

from cvfit.batch.columns import MEASURED, NUMBERS, OF_POSES, STANDARD, column
from cvfit.batch.findings import csv_header, csv_rows, printable, with_source
from cvfit.batch.work import Done
from cvfit.cli.messages import shown
from cvfit.geometry.estimate import Estimate

_OF_THE_LINE = {*STANDARD, *MEASURED, *OF_POSES}  # A recipe's table shows its checks instead.


def layout_for(wanted: str | None) -> str:
    return wanted or ("table" if sys.stdout.isatty() else "csv")


def write(data: bytes) -> None:
    if sys.stdout.isatty():  # through a progress bar, if there is one
        print(data.decode(), end="", flush=True)
    else:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join("  ".join(map(str.rjust, row, widths)) + "\n" for row in rows)


class Printer:
    def __init__(self, layout: str | None, columns: tuple[str, ...]) -> None:
        self.layout, self.columns, self.printed = layout_for(layout), columns, False
        if self.layout == "csv":
            write(csv_header(columns))

    def add(self, done: Done) -> None:
        source, frame = done.outcome[:2]
        if self.layout == "csv":
            write(with_source(csv_rows(done.blocks, self.columns), source, frame))
            return
        rows = [
            (
                {
                    **dict(zip(NUMBERS, numbers, strict=True)),
                    **{name: _of_row(extras.get(name), k) for name in self.columns},
                },
                {"dof": dof} | {name: _of_row(value, k) for name, value in extras.items() if name.endswith("_dof")},
            )
            for block, dofs, extras in done.blocks
            for k, (numbers, dof) in enumerate(zip(block.tolist(), dofs.tolist(), strict=True))
        ]
        for row, _ in rows:
            row |= {name: int(row[name]) for name in ("line", "count") if math.isfinite(row[name])}
        if self.layout == "jsonl":  # NaN and infinity become null.
            write(
                b"".join(orjson.dumps({"source": printable(source), "frame": frame} | row) + b"\n" for row, _ in rows)
            )
        elif rows:
            cells = [_for_people(row, dofs) for row, dofs in rows]
            title = shown(printable(source)) + (f", frame {frame}" if frame else "")
            write(
                (
                    "\n" * self.printed
                    + title
                    + "\n"
                    + aligned([list(cells[0]), *(list(row.values()) for row in cells)])
                ).encode()
            )
            self.printed = True


def _of_row(extra: Any, row: int) -> Any:
    if not isinstance(extra, np.ndarray):
        return extra
    return int(extra[row]) if extra.dtype.kind == "i" else float(str(extra[row]))  # Its text has no stray digits.


def _for_people(row: dict[str, Any], dofs: dict[str, Any]) -> dict[str, str]:
    """Each value with its 95% interval, in place of a column for its standard error."""
    cells = {}
    for name, value in row.items():
        if name.endswith("_std") or ("verdict" in row and name in _OF_THE_LINE):
            continue
        if value is None or (isinstance(value, float) and math.isnan(value)):
            text = ""
        elif f"{name}_std" in row:
            text = str(Estimate(value, row[f"{name}_std"], dofs.get(f"{name}_dof", dofs["dof"])))
        else:
            text = f"{value:.{column(name).digits}g}" if isinstance(value, float) else shown(str(value))
        cells[f"{name} ± 95%" if f"{name}_std" in row else name] = text
    return cells
