"""What a job found in one image or table, as rows of output and as something to draw."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, repeat
from typing import Any, NamedTuple

import numpy as np
import orjson

from cvfit.batch.columns import NUMBERS, STANDARD, column, value_of
from cvfit.calipers.results import Measurements
from cvfit.core.compiled import Array
from cvfit.geometry.estimate import Estimate
from cvfit.geometry.line import Line
from cvfit.geometry.lines import Lines
from cvfit.inspection.results import Inspection
from cvfit.shapes.polygon import Polygon

ANGLE, ANGLE_STD, RMS = map(NUMBERS.index, ("angle", "angle_std", "rms"))
_ROUNDING = 10.0 ** np.array([column(name).decimals for name in NUMBERS])
_LENGTHS = [k for k, name in enumerate(NUMBERS) if column(name).is_length]
_NUMBER = re.compile(r"-(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Block(NamedTuple):
    """Some rows of a result."""

    numbers: Array  # a column for each of NUMBERS
    dof: Array
    extras: Mapping[str, Any]  # one value for all the rows, or an array of a number for each


class Finding(NamedTuple):
    blocks: list[Block]
    problem: str = ""  # why a line is missing
    remark: str = ""  # a reason to look at a result that is complete
    drawn: Any = ()  # the arguments of `draw`
    points: Any = None
    inliers: Any = None
    labels: tuple[str, ...] = ()  # of a table's y and x


class Stored(NamedTuple):
    """One image's result, as a folder holds it."""

    source: str
    frame: int
    status: str
    reason: str
    rows: bytes  # see `csv_rows`
    columns: Sequence[str]  # of those, after the standard ones

    def cells(self) -> list[dict[str, str]]:
        """Each row's, by column."""
        names = (*NUMBERS, *self.columns)
        return [dict(zip(names, row, strict=True)) for row in csv.reader(self.rows.decode().split("\0")[:-1])]


def block_of(
    lines: Line | Lines, first: int = 0, pixel_size: float = 1.0, in_pixels: bool = True, **extras: Any
) -> Block:
    """Lines numbered from `first`. Positions in an image are rounded to far below their errors."""
    lines = Lines.of([lines]) if isinstance(lines, Line) else lines
    numbers = np.column_stack([np.arange(first, first + len(lines)), *(value_of(lines, name) for name in STANDARD)])
    if in_pixels:
        numbers = np.rint(numbers * _ROUNDING) / _ROUNDING + 0.0
        numbers[numbers[:, ANGLE] == -90, ANGLE] = 90
    numbers[:, _LENGTHS] *= pixel_size
    return Block(numbers, lines.dof, extras)


def lineless_block(number: int, **extras: Any) -> Block:
    return Block(np.array([[number] + [np.nan] * (len(NUMBERS) - 1)]), np.array([np.nan]), extras)


def finding_of(value: Any) -> Finding:
    """Whatever a job returned. Anything but lines becomes JSON in the column `value`."""
    if isinstance(value, Finding):
        return value
    if (
        isinstance(value, tuple)
        and len(value) == 2
        and isinstance(value[0], Line | Lines)
        and isinstance(value[1], np.ndarray)
    ):
        value = value[0]  # as RANSAC returns them
    if isinstance(value, Measurements) and len(value):
        return finding_of(list(value))._replace(drawn=value)
    if isinstance(value, list | tuple) and value and all(isinstance(item, Line) for item in value):
        return Finding([block_of(line, k, **_stripe_value(line)) for k, line in enumerate(value)], drawn=list(value))
    if isinstance(value, list | tuple) and value and all(isinstance(item, Polygon) for item in value):
        firsts = accumulate((len(polygon.sides) for polygon in value), initial=0)
        blocks = [
            block_of(own.sides, next(firsts), value=_as_json({"region": k, "label": own.label}))
            for k, own in enumerate(value)
        ]
        return Finding(blocks, drawn=list(value))
    if isinstance(value, Line | Polygon):
        return finding_of([value])
    if isinstance(value, Estimate):
        return Finding([lineless_block(0, value=_as_json({"value": value.value, "std": value.std}))])
    if isinstance(value, Lines):
        return Finding([block_of(value)], "" if len(value) else "no line was found", drawn=value)
    if isinstance(value, Inspection):
        values = {name: estimate.value for name, estimate in value.values.items()}
        summary = _as_json({"passed": value.passed, "failed": value.failed, "values": values})
        return Finding([lineless_block(0, value=summary)], drawn=value)
    if value is None:
        return Finding([])
    return Finding([lineless_block(0, value=_as_json(value))])


def _stripe_value(line: Any) -> dict[str, Any]:
    is_stripe = hasattr(line, "width_std")
    return {"value": _as_json({"width": line.width, "width_std": line.width_std})} if is_stripe else {}


def _as_json(value: Any) -> str:
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    return orjson.dumps(value, lambda item: item.tolist() if hasattr(item, "tolist") else str(item), options).decode()


def csv_cell(value: Any) -> str:
    """A number, or text that a spreadsheet will not run as a formula."""
    if value is None or isinstance(value, float | int):
        return "" if value is None or value != value else str(value)
    if value.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(value):
        value = "'" + value
    return '"' + value.replace('"', '""') + '"' if any(mark in value for mark in ',;"\n\r\t') else value


def printable(text: str) -> str:
    """Bytes of a file name that are not UTF-8 become escapes."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def source_cell(source: str) -> str:
    """With ./ before it, a name like a formula is text and still the file's name."""
    return (
        "stdin"
        if source == "-"
        else csv_cell(printable("./" + source if source.startswith(_FORMULA_STARTS) else source))
    )


def csv_rows(blocks: list[Block], columns: tuple[str, ...]) -> bytes:
    """Each row from `line` on, ending in a NUL, which no cell holds. `with_source` completes them."""
    parts = []
    for numbers, _, extras in blocks:
        if len(numbers):
            text = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[2:-2] + b"],["
            heads = text.replace(b".0,", b",").replace(b"null", b"").split(b"],[")[:-1]
            rows = zip(heads, *(_cells(extras.get(name)) for name in columns), strict=False)
            parts.append(b"\0".join(map(b",".join, rows)) + b"\0")
    return b"".join(parts)


def _cells(extra: Any) -> Iterable[bytes]:
    if isinstance(extra, np.ndarray):
        return orjson.dumps(extra, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].replace(b"null", b"").split(b",")
    return repeat(csv_cell(extra).replace("\0", "").encode(errors="replace"))


def with_source(rows: bytes, source: str, frame: int) -> bytes:
    start = f"{source_cell(source)},{frame},".encode()
    return start + rows[:-1].replace(b"\0", b"\n" + start) + b"\n" if rows else b""


def csv_header(columns: Sequence[str]) -> bytes:
    return ",".join(("source", "frame", *NUMBERS, *columns)).encode() + b"\n"
