"""Text as rows of cells, block by block."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cvfit.io.tables.numbers import Cell, is_number

SPACES = " "  # as a separator: any run of blanks
SAMPLE_ROWS, _SAMPLE_BYTES = 400, 1 << 18  # The layout is taken from so many lines, or fewer if they are long.
_SAMPLE = re.compile(rb"(?:[\r\n]*+[^\r\n]++){0,%d}" % SAMPLE_ROWS)
_LINE_END = re.compile(rb"[\r\n]+|\Z")


class Rows(NamedTuple):
    """Rows that are not empty, without their trailing empty cells."""

    cells: list[list[Cell]]
    lines: list[int]  # of each, from 1 at `start`
    start: int = 0  # in the text


def without_empties(rows: Iterable[tuple[int, list[Cell]]], start: int = 0) -> Rows:
    kept = Rows([], [], start)
    for line, cells in rows:
        while cells and cells[-1] == "":
            cells.pop()
        if cells:
            kept.cells.append(cells)
            kept.lines.append(line)
    return kept


def sample_end(text: bytes) -> int:
    """Where the first lines end."""
    sample = _SAMPLE.match(text, 0, _SAMPLE_BYTES)
    return block_end(text, 0, sample.end() if sample else 0, len(text))


def block_end(text: bytes, start: int, least: int, most: int) -> int:
    """The end of the first line from `least` on that is outside a quoted cell, in a block that begins at `start`."""
    quotes, end = 0, start
    while least >= 0:
        start, end = end, next(_LINE_END.finditer(text, min(least, most), most)).end()
        quotes += text.count(b'"', start, end) if text.find(b'"', start, end) >= 0 else 0  # Finding is quicker.
        least = text.find(b'"', end, min(end + csv.field_size_limit(), most)) if quotes % 2 else -1
    return end


def split(text: bytes, separator: str, start: int, end: int) -> Rows:
    block = text[start:end].decode()
    lines = io.StringIO(block.replace("\t", " ") if separator == SPACES else block, newline=None).readlines()
    return without_empties(((line, [*map(str.strip, cells)]) for line, cells in _records(lines, separator)), start)


def _records(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, after the number of its last line. A quote that opens no proper cell must not swallow rows."""
    done = 0
    while done < len(lines):
        before, rest = done, itertools.islice(lines, done, None)
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                end = before + reader.line_num
                if end > done + 1 and _are_rows(lines[done:end], cells, separator):
                    raise csv.Error
                done = end
                yield done, cells
        except csv.Error:
            done += 1
            yield done, _line_alone(lines[done - 1], separator)


def _are_rows(lines: list[str], cells: list[str], separator: str) -> bool:
    """Whether one row's lines are each a row, which two ditto marks have joined."""
    ends = (line.split(None if separator == SPACES else separator) for line in (lines[0], lines[-1]))
    return all(len(own) >= len(cells) and any(is_number(cell.strip()) for cell in own) for own in ends)


def _line_alone(line: str, separator: str) -> list[str]:
    if line.count('"') % 2 == 0:
        with contextlib.suppress(csv.Error):
            return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split(None if separator == SPACES else separator)
