"""Finding a table's separator, header and first row of data, from its first lines."""

import math
import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from cvfit.io.tables.cells import COMMA, NO_MARK, POINT, SPACES, Cells, split

_SAMPLE_BYTES, _SAMPLE_ROWS = 1 << 18, 400
_SEPARATORS = (*b"\t;,|", SPACES)
_MISSING = re.compile(r"[-+]?(nan|inf|infinity)|n/?a|null|none|-+|\?|#[a-z/0]+[!?]|#n/a", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?\d{1,3}(?P<gap>[ '’.,])\d{3}(?:(?P=gap)\d{3})*(?P<fraction>[.,]\d*)?")
_UNIT = re.compile(r"\s*[(\[].*[)\]]$")


class Layout(NamedTuple):
    names: list[str]  # empty without a header
    width: int
    numeric: list[int]  # the columns that mostly hold numbers
    first: int  # the first row of data


def odd_number(text: str) -> tuple[float, int]:
    """The value and mark of what the kernel left: long numbers, 1 234,5 or a typeset minus. NaN for the rest."""
    text = text.replace("\N{MINUS SIGN}", "-").replace("\xa0", " ").replace("\u202f", " ")
    mark = COMMA if "," in text else POINT if "." in text else NO_MARK
    match = _GROUPED.fullmatch(text)
    if (
        match
        and (match["fraction"] or "")[:1] != match["gap"]
        and (match["fraction"] or len(text) > 8 or match["gap"] not in ".,")
    ):
        text, mark = text.replace(match["gap"], ""), {",": POINT, ".": COMMA}.get(match["gap"], mark)
    try:
        value = math.nan if "_" in text else float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    return value if math.isfinite(value) else math.nan, mark


def plain_name(name: str) -> str:
    """A column's name as it is compared: any letter case, with or without a unit in brackets."""
    return _UNIT.sub("", name).casefold().strip()


def is_comment(texts: list[str]) -> bool:
    return (
        texts[0].startswith(("#", "%", "//"))
        and not _MISSING.fullmatch(texts[0])
        and not re.fullmatch(r"#\d+", texts[0])
    )


def _numbers(cells: Cells) -> list[list[bool]]:
    """For each of the first rows, which cells are numbers. A comment has no cells."""
    found = []
    for row in range(min(len(cells.rows) - 1, _SAMPLE_ROWS)):
        span = range(cells.rows[row], min(cells.rows[row + 1], cells.rows[row] + 2000))
        comment = math.isnan(cells.values[span[0]]) and is_comment([cells.text(span[0])])
        found.append(
            []
            if comment
            else [not math.isnan(cells.values[k]) or not math.isnan(odd_number(cells.text(k))[0]) for k in span]
        )
    return found


def find_separator(data: bytes) -> int:
    """The one that yields the most numbers in rows of equal width, and then the least other text."""
    sample = b"".join(data[:_SAMPLE_BYTES].splitlines(keepends=True)[:_SAMPLE_ROWS])

    def merit(separator: int) -> tuple[bool, int, int]:
        if separator and separator not in sample:
            return False, -1, 0
        cells = split(sample, separator)
        known: Any = np.add.reduceat(~np.isnan(cells.values), cells.rows[:-1], dtype=int) if len(cells.values) else []
        widths = Counter[int]()
        for width, count in zip(np.diff(cells.rows).tolist(), known, strict=True):
            widths[width] += int(count)
        width, numbers = max(widths.items(), key=lambda pair: (pair[1], pair[0]), default=(0, 0))
        # Tabs or semicolons on most rows are no accident, though commas and spaces may be.
        regular = separator in b"\t;" and width > 1 and (np.diff(cells.rows) == width).mean() > 0.7
        return regular, numbers if width > 1 else 0, -int(np.isnan(cells.values).sum())

    return max(_SEPARATORS, key=merit)


def find_layout(cells: Cells, spaced: bool, wanted: set[str]) -> Layout | None:
    """None if no row holds a number. `wanted` names mark the header among several rows of text."""
    numbers = _numbers(cells)
    with_numbers = [row for row in numbers if any(row)]
    if not with_numbers:
        return None
    width = max(Counter(map(len, with_numbers)).items(), key=lambda pair: (pair[1], pair[0]))[0]
    regular = [row for row in with_numbers if len(row) == width]
    numeric = [k for k in range(width) if 2 * sum(row[k] for row in regular) >= len(regular)]
    first = next((k for k, row in enumerate(numbers) if len(row) >= width and all(row[j] for j in numeric)), None)
    first = numbers.index(regular[0]) if first is None else first

    # Above that: damaged rows of data, then the header with perhaps a row of units, then titles.
    headers: list[list[str]] = []
    for row in range(first - 1, -1, -1):
        texts = _names(cells.texts(row), spaced)
        named = any(plain_name(text) in wanted for text in texts)
        cut = [
            numbers[row][k] or bool(_MISSING.fullmatch(texts[k]))
            for k in numeric
            if k < min(len(numbers[row]), len(texts))
        ]
        if any(cut) and not named and not headers and (len(texts) >= width - 1 or numbers[row][0]):
            first = row
        elif (named and len(texts) > 1) or (
            len(texts) > max(numeric, default=0) and (len(texts) == width or (numbers[row] and not spaced))
        ):
            headers.append(texts)
    fitting = [texts for texts in headers if any(plain_name(text) in wanted for text in texts)]
    named_rows = [texts for texts in headers if not all(_UNIT.fullmatch(text) or not text for text in texts)]
    names = (fitting or named_rows or [[]])[0]
    return Layout(names, len(names) or width, numeric, first)


def _names(texts: list[str], spaced: bool) -> list[str]:
    """A row as column names: without a comment sign and, between spaces, with each unit kept on its name."""
    if is_comment(texts) and (spaced or len(texts[0]) > 1):
        texts = [texts[0].lstrip("#%/ "), *texts[1:]]
        texts = texts[1:] if spaced and not texts[0] else texts
    names: list[str] = []
    for text in texts:
        if spaced and names and _UNIT.fullmatch(text) and not _UNIT.search(names[-1]):
            names[-1] += " " + text
        else:
            names.append(text)
    return names
