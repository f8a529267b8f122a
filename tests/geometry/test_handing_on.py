import io
import json
import pickle

import cv2
import numpy as np
import pandas as pd
import pytest
import scenes
from PIL import Image

import cvfit
from cvfit import Estimate, Lines


@pytest.fixture
def lines(rng):
    points = [scenes.points_on_line(rng, 12)[0] for _ in range(4)]
    fits = [cvfit.fit_line(points[0]), cvfit.fit_line(points[1], method="ols"), cvfit.fit_line(points[2][:2])]
    fits += [cvfit.fit_line(points[3], sigma=rng.uniform(0.2, 3, (12, 2))), cvfit.fit_lines([(1, 1)], [0])[0]]
    return Lines.of([*fits, *cvfit.detect_lines(scenes.boxes(rng, 1, 1)[0])])


def test_lines_come_back_from_json_and_from_a_data_frame(lines):
    table = lines.to_dict()
    through_csv = pd.read_csv(io.StringIO(pd.DataFrame(table).to_csv()))
    frame = pd.DataFrame(table)
    for given in (
        json.loads(json.dumps(table, allow_nan=False)),
        frame,
        through_csv,
        frame.to_dict(),
        frame.to_dict("records"),
    ):
        np.testing.assert_allclose(Lines.from_dict(given)._record, lines._record, rtol=1e-9, atol=1e-11)
    np.testing.assert_allclose(Lines.from_dict(lines[3].to_dict())[0].covariance, lines[3].covariance)
    assert len(Lines.from_dict(lines[:0].to_dict())) == 0


def test_the_commands_rows_are_such_a_table(cli):
    table, lines = (
        pd.read_csv(io.StringIO(cli("detect", "images/part.png").out)),
        cvfit.detect_lines(cvfit.read_image("images/part.png")),
    )
    assert list(table)[3:12] == list(lines.to_dict())[:9]
    np.testing.assert_allclose(Lines.from_dict(table).endpoints, lines.endpoints, atol=1e-4)
    with pytest.raises(ValueError, match="no column y2"):
        Lines.from_dict(table.drop(columns="y2"))
    with pytest.raises(ValueError, match="column rms"):
        Lines.from_dict(lines.to_dict() | {"rms": [1]})


def test_measurements_add_their_own_columns(here):
    image = cvfit.read_image("images/form.png")
    rules = cvfit.measure_widths(image, (230, 240), (430, 232), search=90)
    table = rules.to_dict()
    assert table["pitch"][0] is None and table["pitch"][1:] == pytest.approx([50] * (len(rules) - 1), abs=0.1)
    assert rules[1].to_dict()["fwhm"] == table["fwhm"][1] and "fwhm" in rules._repr_html_()


def test_ends_in_any_layout_keep_their_order():
    ends = np.array([[(9, 1), (2, 3)], [(5, 8), (5, 0)]])
    for given in (
        ends,
        ends.reshape(-1, 4),
        np.int32(ends).reshape(-1, 1, 4),
        [tuple(map(tuple, own)) for own in ends],
    ):
        np.testing.assert_allclose(Lines.from_endpoints(given).endpoints, ends)
    assert Lines.from_endpoints([(1, 1, 1, 1), (0, 0, 1, 0)]).valid.tolist() == [False, True]
    assert len(Lines.from_endpoints(None)) == 0 and len(Lines.of([Lines.from_endpoints(ends)] * 2)) == 4
    with pytest.raises(ValueError, match="several arrays"):
        Lines.from_endpoints([ends, ends[:1]])


@pytest.mark.parametrize("name", ["intersect", "angle_to", "gap_to"])
def test_many_lines_give_what_each_pair_does(lines, name):
    first, second = lines[[0, 1, 3]], lines[5:8]
    every, paired = getattr(first, name)(second), getattr(first, name)(second, paired=True)
    for j, k in np.ndindex(3, 3):
        one, others = getattr(first[j], name)(second[k]), [every[j, k], *[paired[j]] * (j == k)]
        for own in (*others, getattr(first[j], name)(second)[k], getattr(first, name)(second[k])[j]):
            np.testing.assert_allclose([own.value, own.std, own.margin()], [one.value, one.std, one.margin()])
    with pytest.raises(ValueError, match="3 and 2"):
        getattr(first, name)(second[:2], paired=True)


def test_parallel_lines_among_many_cross_at_nan():
    grid = Lines.from_endpoints([(0, 0, 9, 0), (0, 4, 9, 4), (2, 0, 2, 9)])
    np.testing.assert_allclose(grid[0].intersect(grid).value, [(np.nan, np.nan), (np.nan, np.nan), (2, 0)])
    with pytest.raises(ValueError, match="parallel"):
        grid[0].intersect(grid[1])


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b: 3 - 2 * a,
        lambda a, b: np.float64(2) / a + b,
        lambda a, b: abs(-a) * b,
        lambda a, b: a * a,
        lambda a, b: (a - b) ** 2 / 4,
        lambda a, b: (np.array([1, -2]) * a)[1] / b,
    ],
)
def test_an_estimates_error_follows_arithmetic(rng, formula):
    result = formula(Estimate(5.0, 0.01), Estimate(7.0, 0.03))
    samples = [formula(a, b) for a, b in rng.normal((5, 7), (0.01, 0.03), (4000, 2))]
    assert (result.value, result.std) == (pytest.approx(formula(5, 7)), pytest.approx(np.std(samples), rel=0.04))


def test_estimates_pool_their_freedom_and_format():
    a = Estimate(12.3456, 0.1, 4)
    assert ((2 * a + 1).dof, (a + Estimate(1.0, 0.1, 4)).dof, (a - a).std) == pytest.approx((4, 8, 0))
    texts = f"{a}|{a:.1f}|{a:+.2e}|{a:<14}|{a:12.1f}|{Estimate(2.0, np.nan):.2f}|{a * np.array([1, 2]):.1f}"
    assert texts.split("|") == [
        *("12.35 ± 0.28", "12.3 ± 0.3", "+1.23e+01 ± 2.78e-01", "12.35 ± 0.28  ", "  12.3 ± 0.3", "2.00"),
        "(12.3 ± 0.3, 24.7 ± 0.6)",
    ]
    with pytest.raises(TypeError):
        a + "mm"
    assert np.mean(a * np.arange(3)).value == pytest.approx(a.value) and not np.iterable(a)
    assert np.array([a, 2 * a], float).tolist() == [a.value, 2 * a.value] and type((a + a).std) is float
    assert f"{a / 100:.1f}" == "0.1 ± 0.003" and len(repr(a * np.ones((300, 300)))) < 20_000


def test_a_notebook_shows_tables_in_which_names_stay_text(lines, here):
    assert lines._repr_html_().count("<tr>") == len(lines) + 1 and "±" in lines[0]._repr_html_()
    assert "the first 20" in lines[[0] * 5000]._repr_html_() and "<table" in lines[:0]._repr_html_()
    model = cvfit.fit_linear([1, 2, 3, 4], [2, 4.1, 6, 8.2], names=["<b>"])
    assert "&lt;b&gt;" in model._repr_html_() and "<b>" not in model._repr_html_()
    result = cvfit.Recipe.read("images/part.toml").run(cvfit.read_image("images/part.png"))
    assert result._repr_html_().count("<tr>") == len(result.checks) + 1


def test_a_notebook_shows_an_overlay_as_a_picture(rng, lines):
    image = rng.integers(0, 255, (70, 90, 3), np.uint8)
    rgb, bgr = cvfit.draw(image, lines), cvfit.draw(image[..., ::-1], lines, bgr=True)
    for overlay in (rgb, bgr, pickle.loads(pickle.dumps(bgr))):
        np.testing.assert_array_equal(Image.open(io.BytesIO(overlay._repr_png_())), rgb)
    assert type(rgb + 1) is np.ndarray and type(rgb.max()) is np.uint8 and rgb[0]._repr_png_() is None
    assert cv2.line(rgb, (0, 0), (9, 9), (1, 2, 3))[5, 5].tolist() == [1, 2, 3]
