"""The plain parts of a long table, read by Arrow many times as fast. They give what they would give row by row."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from cvfit.core.compiled import Array
from cvfit.io.tables.layout import SIGNS, Role, Shape, role_of
from cvfit.io.tables.numbers import COMMA, POINT
from cvfit.io.tables.rows import SPACES, block_end, split

_BLOCK, _SHARE = 1 << 22, 1 << 18  # bytes that are read at once, and by one thread
_SMALLEST = 1 << 13  # bytes: about a millisecond row by row, so halving further gains little
_WORTH_IMPORTING = 1 << 17  # bytes that take less time row by row than importing Arrow does
_SIGNED_LINE = re.compile(rb'\n[ \t"]*(?:%s).*' % "|".join(SIGNS).encode())
_FIRST_LINE = re.compile(rb"[\r\n]*[^\r\n]*")
_DECIMAL_POINTS = {POINT: ".", COMMA: ",", None: "\x01"}  # While the mark is unknown, only whole numbers are plain.

Reader = Callable[[bytes], Any]  # gives None for a block that is not plain


def parts(text: bytes, separator: str, start: int, reader: Reader) -> Iterator[Any]:
    """The text from `start` on, in order: what `reader` makes of plain blocks, and `Rows` for the others.

    A block that is not plain is halved, so an odd row slows only its neighbours. The last rows are always `Rows`.
    """
    size = len(text)
    if size - start < _WORTH_IMPORTING:
        yield split(text, separator, start, size)
        return
    while start < size - _SMALLEST:
        end = block_end(text, start, min(start + _BLOCK, size - _SMALLEST), size)
        yield from _halved(text, separator, start, end, reader)
        start = end
    yield split(text, separator, start, size)


def _halved(text: bytes, separator: str, start: int, end: int, reader: Reader) -> Iterator[Any]:
    if end < len(text) and (found := reader(text[start:end])) is not None:
        yield found
    elif end - start > _SMALLEST and (middle := block_end(text, start, (start + end) // 2, end)) < end:
        yield from _halved(text, separator, start, middle, reader)
        yield from _halved(text, separator, middle, end, reader)
    else:
        yield split(text, separator, start, end)


def plain_numbers(block: bytes, shape: Shape, columns: Sequence[int], mark: int | None, gaps: bool) -> Array | None:
    """If they are all written with this decimal mark and no grouping. With `gaps`, NaN and infinity pass as NaN."""
    if b'"' in block:  # Arrow knows a quote only at the very start of a cell. This may alter text, but no number.
        block = block.replace(shape.separator.encode() + b' "', shape.separator.encode() + b'"')
    table = _read(block, shape, columns, "float64", _DECIMAL_POINTS[mark])
    if table is None:
        return None
    values = np.empty((table.num_rows, len(columns)))
    for j, column in enumerate(columns):
        chunks = table[str(column)].chunks  # Their own conversion to numpy would import pandas.
        np.concatenate([np.frombuffer(chunk.buffers()[1], float, len(chunk)) for chunk in chunks], out=values[:, j])
    finite = np.isfinite(values)
    return values if finite.all() else np.where(finite, values, np.nan) if gaps else None


def plain_texts(block: bytes, shape: Shape, column: int) -> list[str] | None:
    table = _read(block, shape, [column], "string")
    texts = [] if table is None else [*map(str.strip, table[str(column)].to_pylist())]
    return texts if texts and all(texts) and not any(text[0] == '"' for text in texts) else None


def _read(block: bytes, shape: Shape, columns: Sequence[int], kind: str, decimal_point: str = ".") -> Any:
    """Arrow's table, if every line is a comment or one full row, and none of its `columns` is empty."""
    import pyarrow
    from pyarrow import csv

    if (lines := _plain_lines(block, shape)) is None:
        return None
    names = [str(k) for k in range(max(_cells_in_first_line(lines, shape.separator), shape.width))]
    types = dict.fromkeys(names[shape.width :], "null") | {str(column): kind for column in columns}
    quoted, source = b'"' in lines, pyarrow.BufferOutputStream()
    source.write(lines)  # A copy: Arrow's threads may abort the process if they release Python's memory as it exits.
    try:
        table = csv.read_csv(
            source.getvalue(),
            csv.ReadOptions(block_size=_SHARE, column_names=names),
            csv.ParseOptions(delimiter=shape.separator, newlines_in_values=quoted),
            csv.ConvertOptions(
                column_types=types, include_columns=[*types], null_values=[""], decimal_point=decimal_point
            ),
        )
    except pyarrow.ArrowInvalid:
        return None
    if not table.num_rows or any(table[str(column)].null_count for column in columns):
        return None
    return None if quoted and table.num_rows != lines.count(b"\n") else table


def _plain_lines(block: bytes, shape: Shape) -> bytes | None:
    """Without comments and spare blanks. None if Arrow might take a quote or a signed row otherwise than cvfit."""
    spaced = shape.separator == SPACES
    if b'"' in block and (spaced or block.count(b'"') % 2 or b' "' in block):
        return None
    if any(sign[0].encode() in block for sign in SIGNS):
        block = b"\n" + block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        for line in _SIGNED_LINE.finditer(block):
            (row,) = split(line[0], shape.separator, 0, len(line[0])).cells
            if b'"' in line[0] or role_of(row, shape) is not Role.COMMENT:
                return None
        block = _SIGNED_LINE.sub(b"", block)[1:]
    return _single_spaced(block) if spaced else block


def _cells_in_first_line(block: bytes, separator: str) -> int:
    """With the empty ones that a spreadsheet adds at the end."""
    line = next(_FIRST_LINE.finditer(block))[0] + separator.encode() + b"end"
    return len(split(line, separator, 0, len(line)).cells[0]) - 1


def _single_spaced(block: bytes) -> bytes:
    """One space between cells, and none at a line's ends."""
    codes = np.frombuffer(block.replace(b"\t", b" "), np.uint8)
    spare = codes == ord(" ")
    spare[1:] &= codes[:-1] <= ord(" ")
    codes = codes[~spare] if spare.any() else codes
    trailing = codes == ord(" ")
    trailing[:-1] &= codes[1:] < ord(" ")
    return (codes[~trailing] if trailing.any() else codes).tobytes()
