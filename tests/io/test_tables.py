import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cvfit
from cvfit.io.tables import bulk, rows
from cvfit.io.tables.read import Table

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
    "units as dashes": "id,x,y\n-,-,-\na,0,1.5\nb,-1,2\nc,2,1234.5\n",
    "some units as dashes": "a;b\n[-];\N{EN DASH}\n0;1,5\n-1;2\n2;1234,5\n",
    "a rule below the header": "a b\n--- ---\n0 1.5\n-1 2\n2 1234.5\n",
    "signed ids": "id,x,y\n#A1,0,1.5\n%RH,-1,2\n//c,2,1234.5\n",
    "a signed id first, and no header": "#A1,0,1.5\nb,-1,2\nc,2,1234.5\n",
    "a signed id among numbers": "id x y\n1 0 1.5\n#2b -1 2\n3 2 1234.5\n",
    "a sign alone": "unit,x,y\n%,0,1.5\n#,-1,2\nmm,2,1234.5\n",
    "comments": "#points 3\nx,y\n0,1.5\n# 7,7\n#note\n-1,2\n% a, b\n####\n2,1234.5\n#Total,1238\n",
    "a note above no header": "#points 3\n0 1.5\n-1 2\n2 1234.5\n",
    "from pandas, without names": ",0,1\n0,0,1.5\n1,-1,2\n2,2,1234.5\n",
    "a quote that is never closed": 'n,x,y\n"a,0,1.5\nb,-1,2\n"c,2,1234.5\n',
    "ditto marks": 'x,y,note\n0,1.5,"\n-1,2,"\n2,1234.5,ok\n',
    "more comments than rows": "# gain = 1\n" * 12 + "x,y\n0,1.5\n#gain changed, see log\n-1,2\n2,1234.5\n",
    "words between spaces": "x y\n0 1.5\n#pause here\n-1 2\n2 1234.5\n",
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
        ("x,y\n0,1\n#DIV/0!,#N/A\n2,3\n", "row 3, column x: '#DIV/0!'"),
        ("x;y\n#WERT!;#NV\n0;1\n2;3\n", "row 2, column x: '#WERT!'"),
        ("x,y\n0,1\n#REF!,\n2,3\n", "row 3, column x"),
        ("x,y\n0,1\n#1.5,2\n2,3\n", "row 3 .*a comment or a point.*space after"),
        ("t,x,y\n0.1,1,1\n#0.2,3,99\n0.3,4,4\n", "row 3 .*a comment or a point"),
        ("t,x,y\n9:00,1,1\n#9:10,3,99\n9:20,4,4\n", "row 3 .*a comment or a point"),
        ("x,y\n0,1\n#a,2\n2,3\n", "row 3, column x.*a comment has a space"),
        ("id,x,y\nA1,,\nb,1,2\nc,2,3\n", "row 2, column x: the cell is empty"),
        ("id,x,y\nA1,n.d.,Err:502\nb,1,2\nc,2,3\n", "row 2, column x: 'n.d.'"),
        ("id,x,y\na,1,1\n#b,3,3,redo\nc,2,3\n", "row 3 has 4 cells"),
        ("x;y\n1.000;2,501\n1.250;2,999\n", "row 2: the point in 1.000.*--decimal"),
        ("n;x;y\na;0;1\nb;1;2\nMittelwert;0,5;1,5\n", "row 4 is a summary"),
        ("id,x,y\na,0,1\n#b,1,\nc,2,3\n", "row 3, column y: the cell is empty"),
        ("id,x,y\na,0,1\n% RH,1,2\nc,2,3\n", "row 3 .*a comment or a point"),
        ("id,n,x,y\na,5\nb,1,1,2\nc,2,2,3\n", "row 2, column x: the cell is empty"),
        ("x;y\n950;1\n1,234;2\n2,468;3\n", "row 3: the comma in 1,234.*--decimal"),
        ("x;y\n950;1\n1.234;2\n2.468;3\n", "row 3: the point in 1.234.*--decimal"),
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


def test_any_column_or_late_row_may_show_the_decimal_mark(read):
    assert read("x;y;z\n950;1;0,5\n1,234;2;1\n") == [[950, 1], [1.234, 2]]
    assert read("x;y\n1,234;2,468\n3,702;4,936\n") == [[1.234, 2.468], [3.702, 4.936]]
    assert read("x\ty\n" + "1.234\t2\n" * 50_000 + "5\t2,5\n") == [[1234, 2]] * 50_000 + [[5, 2.5]]


def test_a_comma_before_a_space_is_a_separator(read):
    assert read("x,y\n1, 1.234\n2, 2.468\n") == read("y,x\n1.234, 1\n2.468, 2\n") == [[1, 1.234], [2, 2.468]]
    assert read("y,x\n1, 10\n2, 20\n") == [[10, 1], [20, 2]]


def test_a_name_may_begin_with_a_sign(read):
    assert read("%RH,T,n\n40,20,1\n50,21,2\n", columns=["T", "%RH"]) == [[20, 40], [21, 50]]


def test_positions_and_names_give_the_same_rows(read):
    text, points = "sample,conc,signal\nblank,1,2\n1,2,3\n2,3,5.9\n", [[1, 2], [2, 3], [3, 5.9]]
    assert read(text, columns="2,3") == read(text, columns="conc,signal") == read(text, columns=[1, 2]) == points


def test_a_header_of_numbers_is_known_by_its_names(read):
    assert read("id,2019,2020\na,5,3\nb,6,4\n", columns="2019,2020") == [[5, 3], [6, 4]]
    text = "t,45,90\n1,2,3\n2,4,6\n"
    assert read(text, columns="45,90") == [[2, 3], [4, 6]]
    with pytest.raises(ValueError, match=r"row 1 .* a header or a point"):
        read(text, columns="2,3")


@pytest.fixture
def read_sheet(tmp_path):
    def reader(*cells, **options):
        book = openpyxl.Workbook()
        for row in (("x", "y"), *cells):
            book.active.append(row)
        book.save(tmp_path / "t.xlsx")
        return cvfit.read_points(tmp_path / "t.xlsx", **options).tolist()

    return reader


def test_a_workbooks_numbers_never_go_through_text(read_sheet):
    typed = [[1, 1.234], [2, 2.5], [3, 3.751]]
    assert read_sheet(*typed, decimal=",") == read_sheet(typed[0], (2, "2,5"), typed[2]) == typed
    with pytest.raises(ValueError, match="row 3: the comma"):  # Typed numbers say nothing of how text is written.
        read_sheet((1, 2.5), (2, "1,234"))


@pytest.mark.parametrize(("row", "cause"), [(("#DIV/0!", "#N/A"), "'#DIV/0!'"), ((True, 2), "'True'")])
def test_a_workbooks_other_cells_are_named(read_sheet, row, cause):
    with pytest.raises(ValueError, match=f"row 3, column x: {cause}"):
        read_sheet((1, 1), row, (3, 3), (4, 4))


ODD_ROWS = [
    *(
        "",
        "|",
        "||",
        "# note",
        'a, "1"|2',
        'a| "1"|2',
        "# 1|2|3",
        "#a|1|2",
        "#note||",
        "%|1|2",
        '"#a"|1|2',
        "#N/A|1|2",
        "a|1",
        "a||2",
        "a|1|2|",
    ),
    *("a|1|2|3", "a|1|2|note", '"a|b"|1|2', '"a\nb"|1|2', '"a|1|2', 'a"|1|2', ' "a" | "1" |2 ', '""|1|2', "Total|1|2"),
    *(
        f"a|{cell}|2"
        for cell in ("nan", "inf", "1e999", "+1", "1.234", "1,234", "1,5", "1.5", "1_0", "0x10", "1.", "-")
    ),
]


@pytest.mark.parametrize("separator", [",", ";", "\t", " ", "   "])
def test_a_long_table_reads_as_it_does_row_by_row(tmp_path, monkeypatch, rng, separator):
    def outcome(worth, job):
        monkeypatch.setattr(bulk, "_WORTH_IMPORTING", worth)
        try:
            return repr(job(Table(tmp_path / "t.csv", "xy")))
        except ValueError as error:
            return str(error)

    def spy(*arguments):
        in_bulk.append((table := real(*arguments)) is not None)
        return table

    in_bulk, real = [], bulk._read
    for name, value in (("_BLOCK", 500), ("_SHARE", 200), ("_SMALLEST", 60), ("_read", spy)):
        monkeypatch.setattr(bulk, name, value)
    monkeypatch.setattr(rows, "_SAMPLE_BYTES", 100)
    for odd in ODD_ROWS:
        form, mark = rng.choice(["%.0f", "%.2f", "%.3f"]), rng.choice([".", "." if separator == "," else ","])
        lines = [
            f"p{k}|{form % x}|{form % y}".replace(".", mark) for k, (x, y) in enumerate(rng.normal(0, 99, (99, 2)))
        ]
        lines.insert(rng.integers(10, 100), odd)
        text = "\n".join(["id|x|y", *lines, ""]).replace("|", separator).replace("\n", rng.choice(["\n", "\r\n", "\r"]))
        (tmp_path / "t.csv").write_bytes(text.encode())
        for job in (
            lambda table: table.numbers([1, 2]).tolist(),
            lambda table: table.numbers([2, 1], gaps=True).tolist(),
            lambda table: table.texts(0),
        ):
            assert outcome(0, job) == outcome(10**9, job), odd
    assert sum(in_bulk) > 3 * len(ODD_ROWS)


def test_a_bad_cell_far_down_is_named_by_its_line(read):
    with pytest.raises(ValueError, match="row 60002, column y: 'oops'"):
        read("x,y\r\n" + "1.5,2.5\r\n\r\n" * 30_000 + "1,oops\r\n" + "1.5,2.5\r\n" * 30_000)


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
