"""Finding a table's separator, header and first row of data from its first lines, and telling comments from rows."""

import enum
import re
from collections import Counter
from typing import NamedTuple

from cvfit.io.tables.numbers import Cell, is_number, spelled
from cvfit.io.tables.rows import SAMPLE_ROWS, SPACES, split

SIGNS = ("#", "%", "//")  # that may begin a comment
_SIGN_LETTERS = "#%/"
SUMMARY = re.compile(
    r"[#%/ ]*((grand )?totals?|sum|mean|average|avg|median|std? ?dev"
    r"|summe|gesamt(summe|ergebnis)?|mittelwert|durchschnitt|standardabweichung|ø"
    r"|somme|moyenne|suma|promedio|totale|totaal|gemiddelde)[:.]?",
    re.IGNORECASE,
)
_SEPARATORS = ("\t", ";", ",", "|", SPACES)
_MOST_ROWS = 0.7  # A title, and rows that end in empty cells, make up less than the rest.
_MOST_COLUMNS = 2000  # that are looked at for numbers
_SHEET_ERROR = re.compile(r"#[^\s#]+[!?]|#(\w/\w|nv|yok)", re.IGNORECASE)  # #DIV/0!, #N/A and their translations
_MISSING = re.compile(
    r"[-+]?(nan|inf|infinity)|n/?a|n\.[ad]\.|null|none|err:\d+|\?|" + _SHEET_ERROR.pattern, re.IGNORECASE
)
_DATE_OR_TIME = re.compile(r"\d+:\d\d|\d+[-/.]\d+[-/.]\d")
_UNIT = re.compile(r"\s*[(\[].*[)\]]$")
_NO_NAME = re.compile(r"[-\N{EN DASH}\N{EM DASH}=_:]*|" + _UNIT.pattern)


class Shape(NamedTuple):
    separator: str
    width: int
    numeric: list[int]  # the columns that mostly hold numbers


class Role(enum.Enum):
    DATA = enum.auto()
    COMMENT = enum.auto()
    EITHER = enum.auto()


class Layout(NamedTuple):
    shape: Shape
    names: list[str]  # empty without a header
    first: int  # the first row of data


def plain_name(name: str) -> str:
    """A column's name as it is compared: any letter case, with or without a unit in brackets or a sign before it."""
    return (_UNIT.sub("", name).lstrip(_SIGN_LETTERS) or name).casefold().strip()


def is_signed(row: list[Cell]) -> bool:
    """Whether it begins as a comment does."""
    return isinstance(row[0], str) and row[0].startswith(SIGNS) and not _SHEET_ERROR.fullmatch(row[0])


def role_of(row: list[Cell], shape: Shape) -> Role:
    """A row with the table's shape is never taken for a comment, though it begins as one."""
    if not is_signed(row):
        return Role.DATA
    if any(map(SUMMARY.fullmatch, map(str, row[:2]))):
        return Role.COMMENT
    label = spelled(row[0]).lstrip(_SIGN_LETTERS)
    readings = [k < len(row) and _is_reading(row[k]) for k in shape.numeric if k]  # after the first cell
    if label.startswith(" ") or (not label and shape.separator == SPACES):
        return _role_after_a_space(row, shape, readings)
    return _role_of_an_id(row, shape, readings, label)


def _role_after_a_space(row: list[Cell], shape: Shape, readings: list[bool]) -> Role:
    """`# 1,1` is a comment, as no number begins so. `# A2,1,1` may be a row, as an id can."""
    has_ids = 0 not in shape.numeric
    return Role.EITHER if has_ids and len(row) == shape.width and all(readings) else Role.COMMENT


def _role_of_an_id(row: list[Cell], shape: Shape, readings: list[bool], label: str) -> Role:
    """Of a row whose sign stands right before `label`."""
    has_ids, is_full = 0 not in shape.numeric, len(row) == shape.width
    if any(readings) and (_DATE_OR_TIME.match(label) or (is_number(label) and not has_ids)):
        return Role.EITHER  # `#0.3,1,1` was put aside, or has a number for its id.
    lacks_its_end = len(row) < shape.width and shape.separator != SPACES
    if any(readings) and (is_full or lacks_its_end):  # `#A2,1,1` or `#A2,1,`
        return Role.DATA
    return Role.DATA if has_ids and (is_full or all(readings)) else Role.COMMENT  # `#A2,bad,bad` or `#A2,1,1,note`


def _is_reading(cell: Cell) -> bool:
    """A number, or the sign of a missing one."""
    return is_number(cell) or bool(_MISSING.fullmatch(str(cell)))


def find_separator(text: bytes, end: int) -> str:
    """The one that yields the most numbers in rows of equal width, and then the least other text."""
    present = [separator for separator in _SEPARATORS if text.find(separator.encode(), 0, end) >= 0]
    if present == [","]:  # One column of decimals, or two of whole numbers: only the second is of any use.
        return ","
    trials = {separator: split(text, separator, 0, end).cells for separator in (*present, SPACES)}
    merits = {key: _merit([row for row in rows if not is_signed(row)], key) for key, rows in trials.items()}
    if not any(numbers for _, numbers, _ in merits.values()):  # Every row is signed, as with ids #1, #2.
        merits = {key: _merit(rows, key) for key, rows in trials.items()}
    return max(merits, key=merits.__getitem__)


def _merit(rows: list[list[Cell]], separator: str) -> tuple[bool, int, int]:
    widths, cells = Counter[int](), sum(map(len, rows))
    for row in rows:
        widths[len(row)] += sum(map(is_number, row))
    width, numbers = max(widths.items(), key=lambda pair: (pair[1], pair[0]), default=(0, 0))
    # Tabs or semicolons on most rows are no accident, though commas and spaces may be.
    regular = separator in "\t;" and width > 1 and sum(len(row) == width for row in rows) > _MOST_ROWS * len(rows)
    return regular, numbers if width > 1 else 0, widths.total() - cells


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
    first = next(full, regular[0])
    return _with_header(rows[: first + 1], shape, wanted)


def _with_header(rows: list[list[Cell]], shape: Shape, wanted: set[str]) -> Layout:
    """Above the first full row, the last of these, are titles, a header and its units, and damaged rows of data."""
    header = _header_among(rows, shape, wanted)
    if header is None:
        first = next((k for k, row in enumerate(rows) if _is_damaged_row(row, shape)), len(rows) - 1)
        return Layout(shape, [], first)
    names = _names(rows[header], shape)
    below = range(header + 1, len(rows))
    first = next((k for k in below if _holds_readings(rows[k], shape) or _is_only_an_id(rows[k], shape)), len(rows))
    return Layout(shape._replace(width=len(names)), [] if _is_nameless(names) else names, first)


def _header_among(rows: list[list[Cell]], shape: Shape, wanted: set[str]) -> int | None:
    """The lowest row of the surest kind."""

    def sureness(row: list[Cell]) -> tuple[bool, ...]:
        names, is_text = _names(row, shape), not _holds_readings(row, shape)
        found = _names_found(names, wanted, shape)
        # Names may be numbers, as in t, 45, 90. In a full row, a word that was asked for is only an id.
        is_named = bool(found) and (row is not rows[-1] or any(map(is_number, found)))
        fits = is_text and _fits(row, names, shape)
        return is_named and is_text, is_named, fits and not _is_nameless(names), fits

    best, header = max((sureness(row), k) for k, row in enumerate(rows))
    return header if any(best) else None


def _is_nameless(names: list[str]) -> bool:
    return all(map(_NO_NAME.fullmatch, names))


def _is_only_an_id(row: list[Cell], shape: Shape) -> bool:
    """Whether it has a label and nothing else, which makes it a row with empty cells rather than one of units."""
    return (
        0 not in shape.numeric
        and len(row) <= min(shape.numeric, default=0)
        and not (is_signed(row) or _is_nameless([*map(str, row)]))
    )


def may_be_header(row: list[Cell], shape: Shape) -> bool:
    """Of the first row of a table without a header: whether it has a word where the others have numbers."""
    texts = (spelled(row[k]) for k in shape.numeric if k < len(row) and not is_number(row[k]))
    return any(not (_MISSING.fullmatch(text) or _NO_NAME.fullmatch(text)) for text in texts)


def _counts_columns(row: list[Cell]) -> bool:
    """Whether it is the header that pandas gives columns without names."""
    return row[0] == "" and len(row) > 2 and [*map(spelled, row[1:])] == [*map(str, range(len(row) - 1))]


def _holds_readings(row: list[Cell], shape: Shape) -> bool:
    """Whether it has a number, or the sign of a missing one, where the table has its numbers."""
    if _counts_columns(row) or role_of(row, shape) is Role.COMMENT:
        return False
    return any(_is_reading(row[k]) for k in shape.numeric if k < len(row))


def _names_found(names: list[str], wanted: set[str], shape: Shape) -> list[str]:
    """A number that could be a column's position names nothing, so that positions and names give the same rows."""
    found = wanted.intersection(map(plain_name, names)) if len(names) > 1 else set()
    return [name for name in found if not (name.isdecimal() and 0 < int(name) <= shape.width)]


def _fits(row: list[Cell], names: list[str], shape: Shape) -> bool:
    """Whether these could be the table's names. Between spaces and in a comment, only their number shows that."""
    loose = shape.separator != SPACES and not is_signed(row)
    return len(names) > max(shape.numeric, default=0) and (loose or len(names) == shape.width)


def _is_damaged_row(row: list[Cell], shape: Shape) -> bool:
    """Or else a title, above a table without a header. Beside one number, `#points` is no id."""
    is_note = is_signed(row) and shape.numeric == [0, 1]
    return _holds_readings(row, shape) and not is_note and (len(row) >= shape.width - 1 or is_number(row[0]))


def _names(row: list[Cell], shape: Shape) -> list[str]:
    """A row as column names: without a comment sign and, between spaces, with each unit kept on its name."""
    texts, spaced = [*map(spelled, row)], shape.separator == SPACES
    if is_signed(row) and (spaced or len(texts[0]) > 1):
        texts[0] = texts[0].lstrip(_SIGN_LETTERS).lstrip()
        texts = texts[1:] if spaced and not texts[0] else texts
    names: list[str] = []
    for text in texts:
        if spaced and names and _UNIT.fullmatch(text) and not _UNIT.search(names[-1]):
            names[-1] += " " + text
        else:
            names.append(text)
    return names
