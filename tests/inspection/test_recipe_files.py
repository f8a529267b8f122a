import contextlib

from hypothesis import given, settings
from hypothesis import strategies as st

from cvfit.inspection.recipe_files import read_recipe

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
    "of",
    "reference",
    "region",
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
    "[locate]",
    "[count.b]",
    "[corner.c]",
    "[distance.d]",
    "[pitch.e]",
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
