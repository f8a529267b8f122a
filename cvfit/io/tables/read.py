"""`read_points`: columns of numbers from a table, as people save them."""

from collections.abc import Sequence

from cvfit.core.compiled import Array
from cvfit.core.errors import choice
from cvfit.core.words import DECIMAL_MARKS
from cvfit.io.files import PathLike
from cvfit.io.tables.body import Body
from cvfit.io.tables.layout import plain_name
from cvfit.io.tables.numbers import COMMA, POINT
from cvfit.io.tables.text import table_content

Column = str | int


def read_points(
    path: PathLike, *, columns: Sequence[Column] | None = None, decimal: str | None = None, sheet: str | None = None
) -> Array:
    """The points in a CSV, TSV, space-separated or Excel file, as `(N, 2)`. `"-"` is standard input.

    Args:
        columns: names, or positions from 0; more than two give more columns. By default: those
            named x and y, or else the only two that hold numbers.
        decimal: `"."` or `","`, for the rare table in which 1,234 could mean either.
        sheet: the one to read, if a workbook has several.

    Raises:
        ValueError: the columns are not clear, or a cell is not a number. It is named by row and column.
    """
    if isinstance(columns, str):
        columns = columns.split(",")
    table = Table(path, [column for column in columns or "xy" if isinstance(column, str)], decimal, sheet)
    return table.numbers(table.xy() if columns is None else [table.find(column) for column in columns])


class Table:
    """Finds columns by name or position. `expected` names tell the header from other text above the data."""

    def __init__(
        self, path: PathLike, expected: Sequence[str], decimal: str | None = None, sheet: str | None = None
    ) -> None:
        self.source = "standard input" if path == "-" else str(path)
        self.decimal = None if decimal is None else (POINT, COMMA)[choice("decimal", decimal, DECIMAL_MARKS)]
        self._body = body = Body(self.source, table_content(path, sheet), {*map(plain_name, expected)})
        self.names, self.width, self.numeric = body.names, body.shape.width, body.shape.numeric
        self.name, self.texts, self._fail = body.name, body.texts, body.fail

    def numbers(self, columns: Sequence[int], gaps: bool = False) -> Array:
        """With `gaps`, a cell that is empty, or says that it holds no finite number, is NaN and no error."""
        return self._body.numbers(columns, self.decimal, gaps)

    def _listing(self) -> str:
        return ", ".join(map(self.name, range(min(self.width, 40))))

    def _matches(self, name: str) -> list[int]:
        for same in (str, str.casefold, plain_name):
            if found := [k for k, own in enumerate(self.names) if same(own) == same(name.strip())]:
                return found
        return []

    def find(self, column: Column) -> int:
        """A name, a position from 0, or the text of a position from 1, as typed on a command line."""
        if isinstance(column, str):
            found = self._matches(column)
            if len(found) > 1:
                self._fail(f"{len(found)} columns are named {column!r}; choose by position, from 1")
            position = found[0] if found else int(column) - 1 if column.strip().isdecimal() else -1
        else:
            position = int(column)
        if not 0 <= position < self.width:
            self._fail(f"there is no column {column!r}; the columns are {self._listing()}")
        return position

    def xy(self, besides: Sequence[int] = ()) -> list[int]:
        if self._matches("x") and self._matches("y"):
            return [self.find("x"), self.find("y")]
        numeric = self.others(besides)
        if len(numeric) < 2:
            self._fail(f"two columns of numbers are needed, and the columns are {self._listing()}")
        if len(numeric) > 2:
            self._fail(f"choose x and y with --columns (columns=) from: {self._listing()}")
        return numeric[::-1] if self._matches("y") == numeric[:1] or self._matches("x") == numeric[1:] else numeric

    def others(self, besides: Sequence[int]) -> list[int]:
        """The other columns of numbers, without the unnamed row numbers that pandas and R write first."""
        numeric = [k for k in self.numeric if k not in besides and k < self.width]
        return [k for k in numeric if k or not self.names or self.names[0] or len(numeric) + len(besides) < 3]
