"""Numbers as people write them, and which of point and comma marks a table's decimals."""

import math
import re
from collections.abc import Collection

Cell = str | float  # Only a workbook has cells that are numbers already.

# How a number is written. 1.234 and 1,234 are doubtful: they may also be grouped thousands.
TYPED, WHOLE, POINT, COMMA, DOUBTFUL_POINT, DOUBTFUL_COMMA = range(6)
_DOUBTFUL = {POINT: DOUBTFUL_POINT, COMMA: DOUBTFUL_COMMA}
DOUBTFUL = (DOUBTFUL_POINT, DOUBTFUL_COMMA)
AS_THOUSANDS = {POINT: DOUBTFUL_COMMA, COMMA: DOUBTFUL_POINT}  # for each decimal mark

_THOUSAND = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[-+]?\d{1,3}(?P<gap>[ '’.,])\d{3}(?:(?P=gap)\d{3})*(?:(?!(?P=gap))[.,]\d+)?")
_TYPESET = str.maketrans("\N{MINUS SIGN}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}", "-   ")
_TYPESET |= str.maketrans("\N{FULLWIDTH HYPHEN-MINUS}\N{FULLWIDTH FULL STOP}", "-.")


def number(cell: Cell) -> tuple[float, int]:
    """Its value, with a doubtful mark read as a decimal one, and its form. NaN if it is no finite number."""
    if not isinstance(cell, str):
        return cell, TYPED
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        return _typeset(cell)
    if not math.isfinite(value) or "_" in cell or cell[-1] == ",":  # The last is a cell with its separator.
        return math.nan, TYPED
    form = POINT if "." in cell[:-1] else COMMA if "," in cell else WHOLE
    return value, _DOUBTFUL[form] if form != WHOLE and _THOUSAND.fullmatch(cell) else form


def _typeset(text: str) -> tuple[float, int]:
    """1 234,5 and 1,234,567, or with a proper minus sign."""
    if (plain := text.translate(_TYPESET)) != text:
        return number(plain)
    if not (match := _GROUPED.fullmatch(text)):
        return math.nan, TYPED
    value, form = number(text.replace(match["gap"], ""))
    return value, {",": POINT, ".": COMMA}.get(match["gap"], form)


def is_number(cell: Cell) -> bool:
    return not math.isnan(number(cell)[0])


def spelled(cell: Cell) -> str:
    return cell if isinstance(cell, str) else repr(cell).removesuffix(".0")


def mark_shown(forms: Collection[int]) -> int | None:
    """The decimal mark that numbers of these forms leave no doubt about."""
    shown = [mark for mark in (POINT, COMMA) if mark in forms]
    return shown[0] if len(shown) == 1 else None


def mark_by_custom(own: Collection[int], of_table: Collection[int], semicolons: bool) -> int | None:
    """A column's decimal mark from its forms and the table's, where no number shows it. None if it cannot be told.

    Programs write points. Semicolons are for countries that do not, and there 950 beside 1,234 may be either,
    as may 1.000 beside 2,501.
    """
    if not any(form in own for form in DOUBTFUL):
        return POINT
    if semicolons and (WHOLE in own or all(form in of_table for form in DOUBTFUL)):
        return None
    return POINT if DOUBTFUL_COMMA not in own else COMMA if semicolons and POINT not in own else None
