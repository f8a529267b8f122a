"""Finding a table's separator, header and first row of data from its first lines, and telling comments from rows."""

import re
from collections import Counter
from typing import NamedTuple

from cvfit.io.tables.numbers import Cell, is_number, spelled
from cvfit.io.tables.rows import SAMPLE_ROWS, SPACES, split

SIGNS = ("#", "%", "//")  # that may begin a comment
SUMMARY = re.compile(r"[#%/ ]*((grand )?totals?|sum|summe|mean|average|median|std ?dev)[:.]?", re.IGNORECASE)
_SEPARATORS = ("\t", ";", ",", "|", SPACES)
_MOST_ROWS = 0.7  # A title, and rows that end in empty cells, make up less than the rest.
_MOST_COLUMNS = 2000  # that are looked at for numbers
_SHEET_ERROR = re.compile(r"#[^\s#]+[!?]|#(\w/\w|nv|yok)", re.IGNORECASE)  # #DIV/0!, #N/A and their translations
_MISSING = re.compile(r"[-+]?(nan|inf|infinity)|n/?a|null|none|\?|" + _SHEET_ERROR.pattern, re.IGNORECASE)
_UNIT = re.compile(r"\s*[(\[].*[)\]]$")
_NO_NAME = re.compile(r"[-\N{EN DASH}\N{EM DASH}=_:]*|" + _UNIT.pattern)


class Shape(NamedTuple):
    separator: str
    width: int
    numeric: list[int]  # the columns that mostly hold numbers


class Layout(NamedTuple):
    shape: Shape
    names: list[str]  # empty without a header
    first: int  # the first row of data


def plain_name(name: str) -> str:
    """A column's name as it is compared: any letter case, with or without a unit in brackets."""
    return _UNIT.sub("", name).casefold().strip()


def is_signed(row: list[Cell]) -> bool:
    """Whether it begins as a comment does."""
    return isinstance(row[0], str) and row[0].startswith(SIGNS) and not _SHEET_ERROR.fullmatch(row[0])


def is_comment(row: list[Cell], shape: Shape) -> bool | None:
    """Of a signed row. With the table's shape it is data, as `#A2,1,1` is. None for `# A2,1,1`, which may be either."""
    first, spaced = spelled(row[0]), shape.separator == SPACES
    numbers = [k < len(row) and is_number(row[k]) for k in shape.numeric]
    if len(row) > shape.width or (spaced and len(row) < shape.width) or any(map(SUMMARY.fullmatch, map(str, row[:2]))):
        return True
    if (first + " " * spaced).lstrip("#%/").startswith(" "):
        return None if all(numbers) else True
    return not any(numbers) and len(row) < shape.width


def find_separator(text: bytes, end: int) -> str:
    """The one that yields the most numbers in rows of equal width, and then the least other text."""

    def merit(separator: str) -> tuple[bool, int, int]:
        rows = split(text, separator, 0, end).cells
        widths, cells = Counter[int](), sum(map(len, rows))
        for row in rows:
            widths[len(row)] += sum(map(is_number, row))
        width, numbers = max(widths.items(), key=lambda pair: (pair[1], pair[0]), default=(0, 0))
        # Tabs or semicolons on most rows are no accident, though commas and spaces may be.
        regular = separator in "\t;" and width > 1 and sum(len(row) == width for row in rows) > _MOST_ROWS * len(rows)
        return regular, numbers if width > 1 else 0, widths.total() - cells

    present = [separator for separator in _SEPARATORS if text.find(separator.encode(), 0, end) >= 0]
    if present == [","]:  # One column of decimals, or two of whole numbers: only the second is of any use.
        return ","
    return max(dict.fromkeys([*present, SPACES]), key=merit)


def find_layout(rows: list[list[Cell]], separator: str, wanted: set[str]) -> Layout | None:
    """None if no row holds a number. `wanted` names tell the header from other text above the data."""
    rows = rows[:SAMPLE_ROWS]
    numbers = [[] if _counts_columns(row) else [*map(is_number, row[:_MOST_COLUMNS])] for row in rows]
    with_numbers = [k for k, row in enumerate(numbers) if any(row)]
    # Signed rows have a say only where every row is one, as with ids #1, #2.
    sure = [k for k in with_numbers if not is_signed(rows[k])] or with_numbers
    if not sure:
        return None
    width = max(Counter(len(rows[k]) for k in sure).items(), key=lambda pair: (pair[1], pair[0]))[0]
    regular = [k for k in sure if len(rows[k]) == width]
    counts = map(sum, zip(*(numbers[k] for k in regular), strict=True))
    shape = Shape(separator, width, [j for j, count in enumerate(counts) if 2 * count >= len(regular)])
    full = (k for k in sure if len(rows[k]) >= width and all(numbers[k][j] for j in shape.numeric))
    return _with_header(rows[: next(full, regular[0])], shape, wanted)


def _with_header(above: list[list[Cell]], shape: Shape, wanted: set[str]) -> Layout:
    """Above the first full row are titles, the header with perhaps a row of units, and damaged rows of data."""
    names = [_names(row, shape) for row in above]
    readings = [k for k, row in enumerate(above) if _holds_readings(row, shape)]
    named = [k for k, own in enumerate(names) if _is_named(own, wanted, shape)]
    headers = [k for k, row in enumerate(above) if k not in readings and (k in named or _fits(row, names[k], shape))]
    if named and not set(named) & set(headers):  # Some of the names are numbers: t, 0, 90.
        headers = named[-1:]
    if not headers:
        return Layout(shape, [], next((k for k in readings if _is_damaged_row(above[k], shape)), len(above)))
    proper = [k for k in headers if k in named] or [k for k in headers if not all(map(_NO_NAME.fullmatch, names[k]))]
    own = names[proper[-1]] if proper else []
    first = next((k for k in readings if k > max(proper or headers)), len(above))
    return Layout(shape._replace(width=len(own) or shape.width), own, first)


def may_be_header(row: list[Cell], shape: Shape) -> bool:
    """Of the first row of a table without a header: whether it has a word where the others have numbers."""
    texts = (spelled(row[k]) for k in shape.numeric if k < len(row) and not is_number(row[k]))
    return any(not (_MISSING.fullmatch(text) or _NO_NAME.fullmatch(text)) for text in texts)


def _counts_columns(row: list[Cell]) -> bool:
    """Whether it is the header that pandas gives columns without names."""
    return row[0] == "" and len(row) > 2 and [*map(spelled, row[1:])] == [*map(str, range(len(row) - 1))]


def _holds_readings(row: list[Cell], shape: Shape) -> bool:
    """Whether it has a number, or the sign of a missing one, where the table has its numbers."""
    if _counts_columns(row) or (is_signed(row) and is_comment(row, shape)):
        return False
    return any(is_number(row[k]) or _MISSING.fullmatch(str(row[k])) for k in shape.numeric if k < len(row))


def _is_named(names: list[str], wanted: set[str], shape: Shape) -> bool:
    """A number that could be a column's position names nothing, so that positions and names give the same rows."""
    found = wanted.intersection(map(plain_name, names))
    return len(names) > 1 and any(not (name.isdecimal() and 0 < int(name) <= shape.width) for name in found)


def _fits(row: list[Cell], names: list[str], shape: Shape) -> bool:
    """Whether these could be the table's names. Between spaces and in a comment, only their number shows that."""
    loose = shape.separator != SPACES and not is_signed(row)
    return len(names) > max(shape.numeric, default=0) and (loose or len(names) == shape.width)


def _is_damaged_row(row: list[Cell], shape: Shape) -> bool:
    """Or else a title, or a note such as `#points 100`, above a table without a header."""
    if is_signed(row) and 0 in shape.numeric and len(shape.numeric) <= 2:
        return False
    return len(row) >= shape.width - 1 or is_number(row[0])


def _names(row: list[Cell], shape: Shape) -> list[str]:
    """A row as column names: without a comment sign and, between spaces, with each unit kept on its name."""
    texts, spaced = [*map(spelled, row)], shape.separator == SPACES
    if is_signed(row) and (spaced or len(texts[0]) > 1):
        texts[0] = texts[0].lstrip("#%/ ")
        texts = texts[1:] if spaced and not texts[0] else texts
    names: list[str] = []
    for text in texts:
        if spaced and names and _UNIT.fullmatch(text) and not _UNIT.search(names[-1]):
            names[-1] += " " + text
        else:
            names.append(text)
    return names
