"""Splitting text into rows and cells, and reading the cells that are plain numbers, in one pass."""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, exact, exact_kernel, f64, i64, u64
from cvfit.geometry.double import times, two_sum

SPACES = 0  # as a separator: any run of blanks
# What a number shows of its decimal mark. 1.234 and 1,234 may also be grouped thousands.
NO_MARK, POINT, COMMA, MAYBE_POINT, MAYBE_COMMA = range(5)
_TAB, _NEWLINE, _RETURN, _SPACE, _QUOTE, _PLUS, _COMMA, _MINUS, _POINT, _ZERO = b'\t\n\r "+,-.0'
_LAST: Any = np.uint8(_NEWLINE)  # what follows the text
_FARTHEST = 120  # powers of ten; numbers beyond are left to Python
_TENS = np.array(
    [(float(t), float(t - Fraction(float(t)))) for t in (Fraction(10) ** k for k in range(-_FARTHEST, _FARTHEST + 1))]
)


class Cells(NamedTuple):
    """Rows that are not empty, without their trailing empty cells. Row k is cells `rows[k]` to `rows[k + 1]`."""

    data: bytes
    rows: Array
    line_numbers: Array
    spans: Array  # of each cell in `data`
    values: Array  # NaN unless it is a plain number
    marks: Array

    def text(self, cell: int) -> str:
        start, end = self.spans[cell]
        return self.data[start:end].decode(errors="replace").replace('""', '"').strip()

    def texts(self, row: int) -> list[str]:
        return [self.text(cell) for cell in range(self.rows[row], self.rows[row + 1])]


def split(data: bytes, separator: int) -> Cells:
    codes = np.frombuffer(data, np.uint8)
    lines, breaks = _count_breaks(codes, separator)
    rows, numbers = np.zeros(lines + 1, np.int32), np.empty(lines, np.int32)
    spans, values, marks = (
        np.empty((lines + breaks, 2), np.int32),
        np.empty(lines + breaks),
        np.empty(lines + breaks, np.uint8),
    )
    count = _split(codes, separator, rows, numbers, spans, values, marks)
    return Cells(
        data, rows[: count + 1], numbers[:count], spans[: rows[count]], values[: rows[count]], marks[: rows[count]]
    )


@exact_kernel
def _count_breaks(codes: Array, separator: int) -> tuple[int, int]:
    """Upper bounds on the lines, and on the separators."""
    lines, breaks, first, second = 1, 0, np.uint8(separator or _SPACE), np.uint8(separator or _TAB)
    for i in range(len(codes)):
        lines += (codes[i] == _NEWLINE) | (codes[i] == _RETURN)
        breaks += (codes[i] == first) | (codes[i] == second)
    return lines, breaks


@exact
def _at(codes: Array, i: int) -> int:
    return codes[u64(i)] if i < len(codes) else _LAST


@exact
def _is_blank(code: int, separator: int) -> bool:
    return code == _SPACE or (code == _TAB and separator != _TAB)


@exact
def _ends_cell(code: int, separator: int) -> bool:
    return code in (_NEWLINE, _RETURN) or (code == separator if separator else _is_blank(code, separator))


@exact
def _digits(codes: Array, i: int, whole: int) -> tuple[int, int, bool]:
    """Append the digits from i on to `whole`. Returns where they end, and whether it overflowed."""
    overflow = False
    while _ZERO <= _at(codes, i) <= _ZERO + 9:
        overflow |= whole > u64(1844674407370955160)
        whole, i = whole * u64(10) + u64(_at(codes, i) - _ZERO), i + 1
    return i, whole, overflow


@exact
def _scaled(whole: int, power: int) -> float:
    """whole * 10 ** power, correctly rounded; NaN in the rare case that is too close to call."""
    if abs(power) > _FARTHEST:
        return math.nan
    upper, lower = f64(whole >> u64(32)) * 2.0**32, f64(whole & u64(0xFFFFFFFF))
    high, low = times(two_sum(upper, lower), (_TENS[power + _FARTHEST, 0], _TENS[power + _FARTHEST, 1]))
    return high + low if high + low * (1 + 1e-9) == high + low * (1 - 1e-9) else math.nan


@exact
def _number(codes: Array, start: int, comma_allowed: bool) -> tuple[float, int, int]:
    """The number that begins at `start`, its mark, and where it ends."""
    sign = _at(codes, start)
    first = start + (sign == _MINUS or sign == _PLUS)
    i, whole, overflow = _digits(codes, first, u64(0))
    before, after, mark, code = i - first, 0, NO_MARK, _at(codes, i)
    if code == _POINT or (code == _COMMA and comma_allowed):
        end, whole, more = _digits(codes, i + 1, whole)
        after, i, overflow, mark = end - i - 1, end, overflow | more, POINT if code == _POINT else COMMA
    power = -after
    if before + after and _at(codes, i) | 32 == ord("e"):
        code = _at(codes, i + 1)
        digits = i + 1 + (code == _MINUS or code == _PLUS)
        i, size, _ = _digits(codes, digits, u64(0))
        overflow |= not 0 < i - digits < 5
        power += -i64(size) if code == _MINUS else i64(size)
    elif after == 3 and 1 <= before <= 3 and _at(codes, first) != _ZERO:
        mark += 2
    value = _scaled(whole, power) if before + after and not overflow else math.nan
    return -value if sign == _MINUS else value, mark, i


@exact
def _closing_quote(codes: Array, i: int) -> tuple[int, int]:
    """Where the quoted cell opened at i closes, and how many line ends it holds; -1 if it is no such cell."""
    j, breaks = i + 1, 0
    while j < min(len(codes), i + 32768):
        if codes[j] == _QUOTE:
            if _at(codes, j + 1) != _QUOTE:
                following = _at(codes, j + 1)
                return j if following <= _SPACE or following in (_COMMA, 59, 124) else -1, breaks
            j += 1
        breaks, j = breaks + (codes[j] == _NEWLINE), j + 1
    return -1, 0


@exact_kernel
def _split(
    codes: Array, separator: int, rows: Array, line_numbers: Array, spans: Array, values: Array, marks: Array
) -> int:
    i = cell = filled = row = 0
    line = 1
    while i < len(codes):
        while _is_blank(_at(codes, i), separator):
            i += 1
        close, breaks = _closing_quote(codes, i) if _at(codes, i) == _QUOTE else (-1, 0)
        start = i + (close >= 0)
        value, mark, used = _number(codes, start, close >= 0 or separator != _COMMA)
        i = max(used, close + 1)
        while not _ends_cell(_at(codes, i), separator):
            i += 1
        end = close if close >= 0 else i
        while end > used and _is_blank(_at(codes, end - 1), separator):
            end -= 1
        spans[cell, 0], spans[cell, 1], values[cell], marks[cell] = start, end, value if used == end else math.nan, mark
        cell, line = cell + 1, line + (breaks if close >= 0 else 0)
        filled, code, i = cell if end > start else filled, _at(codes, i), i + 1
        if code in (_NEWLINE, _RETURN) or i >= len(codes):
            if filled > rows[row]:
                line_numbers[row], rows[row + 1], row = line, filled, row + 1
            cell, line, i = filled, line + 1, i + (code == _RETURN and _at(codes, i) == _NEWLINE)
    return row
