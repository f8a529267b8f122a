"""A table file of any kind as UTF-8 text."""

import csv
import io
import os
import sys
import zipfile

from cvfit.io.files import PathLike, open_file

MOST_BYTES = 1 << 30
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def table_text(path: PathLike, sheet: str | None) -> tuple[bytes, bool]:
    """The text, and whether it came from a workbook, whose cells are then separated by tabs."""
    if path == "-":
        data = sys.stdin.buffer.read(MOST_BYTES + 1)
    else:
        with open_file(path) as file:
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe, whose size shows only once it is read
            _check_size(path, size)
            data = file.read(-1 if size else MOST_BYTES + 1)
    _check_size(path, len(data))
    if data[:4] in (_ZIP, _OLD_EXCEL):
        return _workbook_text(path, data, sheet), True
    from charset_normalizer import from_bytes

    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    text = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    if text is None or b"\0" in (decoded := str(text).encode()):
        raise ValueError(f"{path}: not a table (text in UTF-8, UTF-16 or Windows-1252, or a workbook)")
    return decoded, False


def _check_size(path: PathLike, size: int, state: str = "") -> None:
    if size > MOST_BYTES:
        raise ValueError(f"{path}: a table may have at most {MOST_BYTES >> 30} GB{state}")


def _workbook_text(path: PathLike, data: bytes, sheet: str | None) -> bytes:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if data[:4] == _ZIP:
            parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
            _check_size(path, sum(part.file_size for part in parts), ", unpacked")
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [name for name in book.sheet_names if sheet is None or name.casefold() == sheet.casefold()]
        sheets = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in names}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path}: the workbook is truncated or damaged ({error})") from None
    filled = [
        name for name, rows in sheets.items() if sum(bool(any(row)) for row in rows[:1000]) > 1 and len(rows[0]) > 1
    ]
    if len(filled) > 1 or not names:
        raise ValueError(f"{path}: choose a sheet with --sheet (sheet=): {', '.join(filled or book.sheet_names)}")
    text = io.StringIO()
    rows = ([_spelled(cell) for cell in row] for row in sheets[(filled or names)[0]])
    csv.writer(text, delimiter="\t").writerows(rows)
    return text.getvalue().encode()


def _spelled(cell: object) -> object:
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell
