import contextlib

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cvfit
from cvfit.inspection.recipes import read_recipe

POINTS = [[0, 1.5], [-1, 2], [2, 1234.5]]
SAME = {
    "plain": "x,y\n0,1.5\n-1,2\n2,1234.5\n",
    "no header, no last newline": "0,1.5\n-1,2\n2,1234.5",
    "old Mac": "x,y\r0,1.5\r-1,2\r2,1234.5\r",
    "decimal commas": "sep=;\r\nX;Y\r\n0;1,5\r\n-1;2\r\n2;1.234,5\r\n;\r\n",
    "quoted": '"x","note","y"\n"0","a, ""b""\nc","1,5"\n-1,,2\n2,5" nail,"1234,5"\n',
    "titles and units": "Run 7\nOperator,Ann,3\n\nY [mm],id,X (mm)\nmm,,mm\n1.5,a,0\n\n2,b,-1\n1234.5,c,2\n",
    "spaces": "# measured today\n#  y  x\n 1.5   0\n# 9 9\n 2e0  -1\n 1234.5  +2 \n",
    "units between spaces": "t (s) v (m)\n0 1,5\n\N{MINUS SIGN}1 2\n2 1234,5\n",
    "padded": "a , b ,\n 0 , 1.5 ,\n-1 , 2 ,\n 2 , 1234.5 ,\n",
    "from pandas": ",a,b\n0,0,1.5\n1,-1,2\n2,2,1234.5\n",
    "grouped": "x\ty\n0\t1.5\n-1\t2\n2\t1,234.5\n",
}


@pytest.fixture
def read(tmp_path):
    def reader(text, encoding="utf-8", **options):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return cvfit.read_points(tmp_path / "t.csv", **options).tolist()

    return reader


@pytest.mark.parametrize("name", SAME)
def test_saved_forms_agree(read, name):
    assert read(SAME[name]) == POINTS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_names_in_any_encoding(read, encoding):
    assert read("n;Höhe µm;Länge\n1;1,5;0\n2;2;-1\n3;1234,5;2\n", encoding, columns=["LÄNGE", "Höhe µm"]) == POINTS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n0,1\n\n1,oops\n2,3\n", "row 4, column y: 'oops'"),
        ("x,y\n0,1\n1,\n2,3\n", "row 3, column y: the cell is empty"),
        ("0,oops\n1,2\n2,3\n", "row 1, column 2: 'oops'"),
        ("x,y\nNaN,NaN\n1,2\n2,3\n", "row 2, column x"),
        ("x,y\n0,1\n#N/A,2\n2,3\n", "row 3, column x"),
        ("x,y\n0,1\n1,2\nx,y\n2,3\n", "row 4"),
        ("x,y\n0,1\n1,2,5\n2,3\n", "row 3 has 3 cells"),
        ("a,b,c\n0,1,2\n1,2,3\n", "--columns.*a, b, c"),
        ("x\ty\n1,234\t2\n2,345\t3\n", "--decimal"),
        ("id,x,y\na,0,1\nb,1,2\nTotal,1,3\n", "row 4 is a summary"),
        ("x,y\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_nothing_is_dropped_silently(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


def test_thousands_follow_the_tables_decimal_mark(read):
    assert read("x;y\n1.234;0,5\n12;1,250\n") == [[1234, 0.5], [12, 1.25]]
    assert read("x\ty\n1,234\t2\n5\t3\n", decimal=".") == [[1234, 2], [5, 3]]


def test_workbooks(tmp_path):
    book = openpyxl.Workbook()
    for row in (["A title"], [], [None, "y", "x"], *([None, y, x] for x, y in POINTS)):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert cvfit.read_points(tmp_path / "t.xlsx").tolist() == POINTS
    book.copy_worksheet(book.active)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ValueError, match="--sheet"):
        cvfit.read_points(tmp_path / "t.xlsx")
    assert cvfit.read_points(tmp_path / "t.xlsx", sheet="sheet").tolist() == POINTS


@pytest.mark.parametrize("form", ["%.17g", "%.18e", "%.25f", "%.5f", "%.0f"])
def test_numbers_are_rounded_as_python_does(rng, read, form):
    cells = [
        [form % value for value in row]
        for row in rng.normal(size=(3000, 2)) * 10.0 ** rng.integers(-150, 150, (3000, 2))
    ]
    assert read("\n".join(map(",".join, cells))) == [[*map(float, row)] for row in cells]


PIECES = [*'0123,,;\t\n\n\r "#.-ex y', "1.5", "1,234", "nan", "1e999", "é", "\0", "1,2\n", "(mm)", "9" * 30]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_gives_finite_points_or_a_value_error(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "fuzz.csv").write_bytes(text.encode())
    try:
        points = cvfit.read_points(path)
    except ValueError as error:
        assert str(error).startswith(str(path))
    else:
        assert points.shape[1] == 2
        assert np.isfinite(points).all()


KEYS = [
    "from",
    "To",
    "between",
    "min",
    "max",
    "nominal",
    "tolerance",
    "polarity",
    "gamma",
    "camera",
    "edge",
    "unit",
    "format",
]
VALUES = [
    "1",
    "nan",
    "true",
    '"a"',
    "[1, 2]",
    "[50, 60]",
    '["a", "b"]',
    "[[1], 2]",
    "{}",
    "{a = 1}",
    "1979-05-27",
    "9" * 400,
]
LINES = [
    "[edge.a]",
    "[width.b]",
    "[angle.c]",
    "[[edge]]",
    "[edge]",
    "[EDGE.a.b]",
    *(f"{k} = {v}" for k in KEYS for v in VALUES),
]


@settings(max_examples=400)
@given(st.sampled_from(["", "[edge.a]\nfrom = [0, 0]\nto = [9, 9]\n"]), st.lists(st.sampled_from(LINES), max_size=5))
def test_any_recipe_is_read_or_refused(tmp_path_factory, start, lines):
    (path := tmp_path_factory.getbasetemp() / "fuzz.toml").write_text(start + "\n".join(lines))
    with contextlib.suppress(ValueError):
        assert all(entry.limits[0] <= entry.limits[1] for entry in read_recipe(path).entries)
