"""A table file's content: UTF-8 text, or a workbook's typed cells."""

import io
import os
import sys
import zipfile
from typing import Any

from cvfit.io.files import PathLike, open_file
from cvfit.io.tables.numbers import Cell
from cvfit.io.tables.rows import Rows, without_empties

MOST_BYTES = 1 << 30
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def table_content(path: PathLike, sheet: str | None) -> bytes | Rows:
    if path == "-":
        data = sys.stdin.buffer.read(MOST_BYTES + 1)
    else:
        with open_file(path) as file:
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe, whose size shows only once it is read
            _check_size(path, size)
            data = file.read(-1 if size else MOST_BYTES + 1)
    _check_size(path, len(data))
    return _sheet(path, data, sheet) if data[:4] in (_ZIP, _OLD_EXCEL) else _text(path, data)


def _check_size(path: PathLike, size: int, state: str = "") -> None:
    if size > MOST_BYTES:
        raise ValueError(f"{path}: a table may have at most {MOST_BYTES >> 30} GB{state}")


def _text(path: PathLike, data: bytes) -> bytes:
    from charset_normalizer import from_bytes

    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    text = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    if text is None or b"\0" in (decoded := str(text).encode()):
        raise ValueError(f"{path}: not a table (text in UTF-8, UTF-16 or Windows-1252, or a workbook)")
    return decoded


def _sheet(path: PathLike, data: bytes, sheet: str | None) -> Rows:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if data[:4] == _ZIP:
            parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
            _check_size(path, sum(part.file_size for part in parts), ", unpacked")
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [name for name in book.sheet_names if sheet is None or name.casefold() == sheet.casefold()]
        pages = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        sheets: Any = {
            name: page.to_python(skip_empty_area=False, preserve_errors=True) for name, page in pages.items()
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path}: the workbook is truncated or damaged ({error})") from None
    filled = [
        name for name, rows in sheets.items() if sum(bool(any(row)) for row in rows[:1000]) > 1 and len(rows[0]) > 1
    ]
    if len(filled) > 1 or not names:
        raise ValueError(f"{path}: choose a sheet with --sheet (sheet=): {', '.join(filled or book.sheet_names)}")
    return without_empties((line, [*map(_cell, row)]) for line, row in enumerate(sheets[(filled or names)[0]], 1))


def _cell(value: Any) -> Cell:
    """A number stays one. A date, a truth value or an error such as #N/A becomes its text."""
    if type(value) in (float, int):
        return float(value)
    return str(getattr(value, "value", value)).strip()
