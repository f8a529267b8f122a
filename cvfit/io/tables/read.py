"""`read_points`: columns of numbers from a table, as people save them. No row is dropped silently."""

import math
import re
from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from cvfit.core.compiled import Array
from cvfit.core.errors import choice
from cvfit.core.words import DECIMAL_MARKS
from cvfit.io.files import PathLike
from cvfit.io.tables import cells as c
from cvfit.io.tables.layout import find_layout, find_separator, is_comment, odd_number, plain_name
from cvfit.io.tables.text import table_text

Column = str | int
_GAP = re.compile(r"|[+-]?(nan|inf|infinity)|#?n/?a", re.IGNORECASE)
_SUMMARY = re.compile(r"((grand )?totals?|sum|summe|mean|average|median|std ?dev)[:.]?", re.IGNORECASE)


def read_points(
    path: PathLike, *, columns: Sequence[Column] | None = None, decimal: str | None = None, sheet: str | None = None
) -> Array:
    """The points in a CSV, TSV, space-separated or Excel file, as `(N, 2)`. `"-"` is standard input.

    Args:
        columns: names, or positions from 0; more than two give more columns. By default: those
            named x and y, or else the only two that hold numbers.
        decimal: `"."` or `","`, for the rare table in which 1,234 could mean either.
        sheet: the one to read, if a workbook has several.

    Raises:
        ValueError: the columns are not clear, or a cell is not a number. It is named by row and column.
    """
    if isinstance(columns, str):
        columns = columns.split(",")
    table = Table(path, [column for column in columns or "xy" if isinstance(column, str)], decimal, sheet)
    return table.numbers(table.xy() if columns is None else [table.find(column) for column in columns])


class Table:
    """`expected` names tell the header from other text above the data."""

    def __init__(
        self, path: PathLike, expected: Sequence[str], decimal: str | None = None, sheet: str | None = None
    ) -> None:
        self.source = "standard input" if path == "-" else str(path)
        self.decimal = None if decimal is None else (c.POINT, c.COMMA)[choice("decimal", decimal, DECIMAL_MARKS)]
        data, workbook = table_text(path, sheet)
        self.separator = ord("\t") if workbook else find_separator(data)
        self.cells = cells = c.split(data, self.separator)
        layout = find_layout(cells, self.separator == c.SPACES, {plain_name(name) for name in expected})
        if layout is None:
            self._fail("there are no rows of numbers")
        self.names, self.width, self.numeric, first = layout
        self.rows = np.arange(first, len(cells.rows) - 1, dtype=np.int32)
        signs = np.frombuffer(data, np.uint8)[np.minimum(cells.spans[cells.rows[first:-1], 0], len(data) - 1)]
        marked = np.flatnonzero((signs == ord("#")) | (signs == ord("%")) | (signs == ord("/")))
        if len(marked):
            self.rows = np.delete(self.rows, [k for k in marked if is_comment(cells.texts(first + int(k)))])
        for k in range(max(len(self.rows) - 4, 2), len(self.rows)):
            if label := next(filter(_SUMMARY.fullmatch, cells.texts(self.rows[k])), None):
                self._fail(f"row {self._line(k)} is a summary ({label!r}), not a point: remove it, or start it with #")
        self.starts = cells.rows[self.rows]
        self.widths = cells.rows[self.rows + 1] - self.starts
        # Between spaces an empty cell leaves no trace, so a short row cannot be matched to the columns.
        misfits = self.widths != self.width if self.separator == c.SPACES else self.widths > self.width
        if misfits.any() and (self.names or self.separator == c.SPACES or not self._only_notes_beyond()):
            k = int(misfits.argmax())
            shown = " | ".join(cells.texts(self.rows[k])[:8])[:80]
            self._fail(
                f"row {self._line(k)} has {self.widths[k]} cells ({shown}), but the table has {self.width} columns"
            )

    def _only_notes_beyond(self) -> bool:
        return bool(np.isnan(self.cells.values[self.starts[self.widths > self.width] + self.width]).all())

    def _fail(self, message: str) -> NoReturn:
        raise ValueError(f"{self.source}: {message}")

    def _line(self, k: int) -> int:
        return int(self.cells.line_numbers[self.rows[k]])

    def name(self, column: int) -> str:
        return self.names[column] if self.names and self.names[column] else f"column {column + 1}"

    def _listing(self) -> str:
        return ", ".join(map(self.name, range(min(self.width, 40))))

    def _matches(self, name: str) -> list[int]:
        for same in (str, str.casefold, plain_name):
            if found := [k for k, own in enumerate(self.names) if same(own) == same(name.strip())]:
                return found
        return []

    def find(self, column: Column) -> int:
        """A name, a position from 0, or the text of a position from 1, as typed on a command line."""
        if isinstance(column, str):
            found = self._matches(column)
            if len(found) > 1:
                self._fail(f"{len(found)} columns are named {column!r}; choose by position, from 1")
            position = found[0] if found else int(column) - 1 if column.strip().isdecimal() else -1
        else:
            position = int(column)
        if not 0 <= position < self.width:
            self._fail(f"there is no column {column!r}; the columns are {self._listing()}")
        return position

    def xy(self, besides: Sequence[int] = ()) -> list[int]:
        if self._matches("x") and self._matches("y"):
            return [self.find("x"), self.find("y")]
        numeric = self.others(besides)
        if len(numeric) < 2:
            self._fail(f"two columns of numbers are needed, and the columns are {self._listing()}")
        if len(numeric) > 2:
            self._fail(f"choose x and y with --columns (columns=) from: {self._listing()}")
        return numeric[::-1] if self._matches("y") == numeric[:1] or self._matches("x") == numeric[1:] else numeric

    def others(self, besides: Sequence[int]) -> list[int]:
        """The other columns of numbers, without the unnamed row numbers that pandas and R write first."""
        numeric = [k for k in self.numeric if k not in besides and k < self.width]
        return [k for k in numeric if k or not self.names or self.names[0] or len(numeric) + len(besides) < 3]

    def _cells_of(self, column: int) -> Array:
        if (short := self.widths <= column).any():
            self._bad_cell(int(short.argmax()), column, "")
        return self.starts + column

    def _bad_cell(self, k: int, column: int, text: str) -> NoReturn:
        place = self.name(column) if self.name(column).startswith("column ") else f"column {self.name(column)}"
        self._fail(f"row {self._line(k)}, {place}: {f'{text[:40]!r} is not a number' if text else 'the cell is empty'}")

    def texts(self, column: int) -> list[str]:
        texts = [self.cells.text(cell) for cell in self._cells_of(column).tolist()]
        if "" in texts:
            self._bad_cell(texts.index(""), column, "")
        return texts

    def numbers(self, columns: Sequence[int], gaps: bool = False) -> Array:
        """With `gaps`, a cell that is empty, or says that it holds no finite number, is NaN and no error."""
        values, marks = np.empty((len(self.rows), len(columns))), np.empty((len(self.rows), len(columns)), np.uint8)
        for j, column in enumerate(columns):
            cells = self.starts + np.minimum(column, self.widths - 1) if gaps else self._cells_of(column)
            values[:, j], marks[:, j] = self.cells.values[cells], self.cells.marks[cells]
            unread = np.isnan(values[:, j])
            if gaps:  # A row ends at its last cell that is not empty.
                absent = self.widths <= column
                values[absent, j], marks[absent, j], unread[absent] = np.nan, c.NO_MARK, False
            for k in np.flatnonzero(unread).tolist():
                values[k, j], marks[k, j] = odd_number(text := self.cells.text(cells[k]))
                if math.isnan(values[k, j]) and not (gaps and _GAP.fullmatch(text)):
                    self._bad_cell(k, column, text)
        for j, column in enumerate(columns):
            grouped = self._grouped(marks[:, j], marks, column)
            values[grouped, j] = np.rint(1000 * values[grouped, j])
        return values

    def _grouped(self, own: Array, marks: Array, column: int) -> Array:
        """The rows whose 1,234 or 1.234 is a thousand. The table's other numbers show its decimal mark."""
        if own.max(initial=0) < c.MAYBE_POINT:
            return np.empty(0, int)
        shown = [mark for mark in (c.POINT, c.COMMA) if (marks == mark).any()]
        if len(shown) != 1:
            shown = [mark for mark in (c.POINT, c.COMMA) if (own == mark).any()]
        decimal = self.decimal or (shown[0] if len(shown) == 1 else None)
        if decimal is None and (own == c.MAYBE_COMMA).any() and (self.separator != ord(";") or shown):
            k = int((own == c.MAYBE_COMMA).argmax())
            text = self.cells.text(self.starts[k] + column)
            self._fail(
                f"row {self._line(k)}: the comma in {text} may mark decimals or thousands; give --decimal (decimal=)"
            )
        if decimal is None:
            decimal = c.COMMA if (own == c.MAYBE_COMMA).any() else c.POINT
        return np.flatnonzero(own == (c.MAYBE_COMMA if decimal == c.POINT else c.MAYBE_POINT))
