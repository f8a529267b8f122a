"""A table's rows of data, and the numbers or text in their columns. No row is dropped silently."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from cvfit.core.compiled import Array
from cvfit.io.tables import bulk
from cvfit.io.tables import numbers as n
from cvfit.io.tables.layout import SUMMARY, Role, find_layout, find_separator, is_signed, may_be_header, role_of
from cvfit.io.tables.numbers import Cell, is_number, number, spelled
from cvfit.io.tables.rows import SAMPLE_ROWS, SPACES, Rows, sample_end, split

_GAP = re.compile(r"|[+-]?(nan|inf|infinity|[\d.]+e\+?\d{3,})|#?n/?a", re.IGNORECASE)
_CLOSING_ROWS = 4  # where a total, a mean and so on may stand
_FEWEST_SUMMED = 2  # rows above them


class Reading(NamedTuple):
    """Some columns' numbers, before their doubtful marks are settled."""

    values: Array
    forms: list[tuple[int, Array]]  # of the parts that were read row by row, each after its first row's number
    doubts: dict[int, tuple[Rows, int]]  # each column's first doubtful number
    in_bulk: bool


class Body:
    """`wanted` names tell the header from other text above the data."""

    def __init__(self, source: str, content: bytes | Rows, wanted: set[str]) -> None:
        self.source = source
        if isinstance(content, Rows):
            self.text, self.rest, separator, head = b"", 0, "\t", content
        else:
            self.text, self.rest = content, sample_end(content)
            separator = find_separator(content, self.rest)
            head = split(content, separator, 0, self.rest)
        layout = find_layout(head.cells, separator, wanted)
        if layout is None:
            self.fail("there are no rows of numbers")
        self.shape, self.names, first = layout
        self.head = self._data(Rows(head.cells[first:], head.lines[first:]))
        if not self.head.cells:
            self.fail("there are no rows of numbers")

    def fail(self, message: str) -> NoReturn:
        raise ValueError(f"{self.source}: {message}")

    def name(self, column: int) -> str:
        return self.names[column] if self.names and self.names[column] else f"column {column + 1}"

    def texts(self, column: int) -> list[str]:
        texts: list[str] = []
        for part in self._parts(functools.partial(bulk.plain_texts, shape=self.shape, column=column)):
            if isinstance(part, Rows):
                rows, part = part, [*map(spelled, _column(part, column))]
                if "" in part:
                    self._bad_cell(rows, part.index(""), column)
            texts += part
        return texts

    def numbers(self, columns: Sequence[int], decimal: int | None, gaps: bool) -> Array:
        """Plain blocks are read with the mark that the first rows suggest, and again if later rows overrule it."""
        shown = {number(row[k])[1] for row in self.head.cells[:SAMPLE_ROWS] for k in self.shape.numeric if k < len(row)}
        likely = decimal or n.mark_shown(shown) or (None if self.shape.separator == ";" else n.POINT)
        reading = self._read(columns, likely, gaps)
        marks = self._marks(reading, columns, decimal, shown)
        if reading.in_bulk and likely is not None and set(marks) != {likely}:
            reading = self._read(columns, None, gaps)
            marks = self._marks(reading, columns, decimal, shown)
        if not self.names and may_be_header(self.head.cells[0], self.shape):
            self.fail(f"{self._row(self.head, 0)} may be a header or a point: choose columns by name, or add a header")
        for start, forms in reading.forms:
            values, thousands = reading.values[start : start + len(forms)], forms == [*map(n.AS_THOUSANDS.get, marks)]
            values[thousands] = np.rint(1000 * values[thousands])
        return reading.values

    def _read(self, columns: Sequence[int], mark: int | None, gaps: bool) -> Reading:
        blocks, all_forms, doubts, count = list[Array](), list[tuple[int, Array]](), dict[int, tuple[Rows, int]](), 0
        reader = functools.partial(bulk.plain_numbers, shape=self.shape, columns=columns, mark=mark, gaps=gaps)
        for part in self._parts(reader):
            if isinstance(part, Rows):
                rows, (part, forms) = part, self._parsed(part, columns, gaps)
                all_forms.append((count, forms))
                for j in np.flatnonzero((doubtful := np.isin(forms, n.DOUBTFUL)).any(axis=0)).tolist():
                    doubts.setdefault(j, (rows, int(doubtful[:, j].argmax())))
            blocks.append(part)
            count += len(part)
        return Reading(np.concatenate(blocks), all_forms, doubts, len(blocks) > len(all_forms))

    def _parsed(self, rows: Rows, columns: Sequence[int], gaps: bool) -> tuple[Array, Array]:
        shape = len(rows.cells), len(columns)
        values, forms = np.empty(shape), np.empty(shape, np.uint8)
        for j, column in enumerate(columns):
            cells = _column(rows, column)
            values[:, j], forms[:, j] = zip(*map(number, cells), strict=True)
            for k in np.flatnonzero(np.isnan(values[:, j])).tolist():
                if not (gaps and _GAP.fullmatch(str(cells[k]))):
                    self._bad_cell(rows, k, column)
        return values, forms

    def _marks(self, reading: Reading, columns: Sequence[int], decimal: int | None, shown: set[int]) -> list[int]:
        """Each column's decimal mark: as given, or as its own numbers show, or the table's, or by custom."""
        forms = np.concatenate([forms for _, forms in reading.forms])
        own = [set(np.flatnonzero(np.bincount(forms[:, j])).tolist()) for j in range(len(columns))]
        of_table, semicolons, marks = shown.union(*own), self.shape.separator == ";", []
        for j, column in enumerate(columns):
            mark = decimal or n.mark_shown(own[j]) or n.mark_shown(of_table)
            mark = mark or n.mark_by_custom(own[j], of_table, semicolons)
            if mark is None:
                rows, k = reading.doubts[j]
                text = str(rows.cells[k][column])
                self.fail(
                    f"row {self._line(rows, k)}: the {'comma' if ',' in text else 'point'} in {text} "
                    "may mark decimals or thousands; give --decimal (decimal=)"
                )
            marks.append(mark)
        return marks

    def _parts(self, reader: bulk.Reader) -> Iterator[Any]:
        """In order: what `reader` makes of plain blocks, and the checked `Rows` of the others."""
        last = self.head
        yield last
        for part in bulk.parts(self.text, self.shape.separator, self.rest, reader):
            if not isinstance(part, Rows):
                yield part
            elif (rows := self._data(part)).cells:
                yield (last := rows)
        self._check_closing(last)

    def _check_closing(self, rows: Rows) -> None:
        first = _FEWEST_SUMMED if rows is self.head else 0
        for k in range(max(len(rows.cells) - _CLOSING_ROWS, first), len(rows.cells)):
            if label := next(filter(SUMMARY.fullmatch, map(str, rows.cells[k])), None):
                line = self._line(rows, k)
                self.fail(f"row {line} is a summary ({label!r}), not a point: remove it, or start it with #")

    def _data(self, rows: Rows) -> Rows:
        """Without the comments. A row that cannot be matched to the columns is an error."""
        kept, width, spaced = Rows([], [], rows.start), self.shape.width, self.shape.separator == SPACES
        for k, row in enumerate(rows.cells):
            if (role := role_of(row, self.shape)) is Role.EITHER:
                remedy = "its sign, or put a space after the sign" if 0 in self.shape.numeric else "its sign"
                self.fail(f"{self._row(rows, k)} may be a comment or a point: remove it or {remedy}")
            if role is Role.COMMENT:
                continue
            # Between spaces an empty cell leaves no trace. Without a header, there may be a note after the numbers.
            if len(row) != width and (spaced or (len(row) > width and (self.names or is_number(row[width])))):
                self.fail(f"{self._row(rows, k, f' has {len(row)} cells')}, but the table has {width} columns")
            kept.cells.append(row)
            kept.lines.append(rows.lines[k])
        return kept

    def _line(self, rows: Rows, k: int) -> int:
        breaks = (self.text.count(mark, 0, rows.start) * sign for mark, sign in ((b"\n", 1), (b"\r", 1), (b"\r\n", -1)))
        return rows.lines[k] + sum(breaks)

    def _row(self, rows: Rows, k: int, remark: str = "") -> str:
        return f"row {self._line(rows, k)}{remark} ({' | '.join(map(spelled, rows.cells[k][:8]))[:80]})"

    def _bad_cell(self, rows: Rows, k: int, column: int) -> NoReturn:
        text, name = spelled(_column(rows, column)[k]), self.name(column)
        cause = f"{text[:40]!r} is not a number" if text else "the cell is empty"
        hint = "; a comment has a space after its sign" if column == 0 and is_signed(rows.cells[k]) else ""
        self.fail(
            f"row {self._line(rows, k)}, {name if name.startswith('column ') else f'column {name}'}: {cause}{hint}"
        )


def _column(rows: Rows, column: int) -> list[Cell]:
    return [row[column] if column < len(row) else "" for row in rows.cells]
