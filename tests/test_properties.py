"""What must hold for any input."""

import contextlib
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scenes
from hypothesis import assume, given
from hypothesis import strategies as st

import cvfit

GUIDE = (10, 20), (50, 22)
ON_IMAGES = {
    "edges": cvfit.find_edges,
    "ridges": cvfit.find_ridges,
    "corners": cvfit.find_keypoints,
    "blobs": lambda i: cvfit.find_keypoints(i, kind="blobs"),
    "detect": cvfit.detect_lines,
    "strokes": lambda i: cvfit.detect_lines(i, kind="ridges"),
    "edge": lambda i: cvfit.measure_edge(i, *GUIDE),
    "width": lambda i: cvfit.measure_width(i, *GUIDE),
    "all edges": lambda i: cvfit.measure_edges(i, *GUIDE),
    "all widths": lambda i: cvfit.measure_widths(i, *GUIDE),
    "refine": lambda i: (lines := cvfit.refine_lines(i, [GUIDE], search=4))[lines.valid],
    "skew": cvfit.find_skew,
    "draw": lambda i: cvfit.draw(i, cvfit.fit_line(GUIDE)),
}
ON_MASKS = {"polygon": lambda i: cvfit.fit_polygon(i).sides, "quadrangle": lambda i: cvfit.fit_polygon(i, 4).sides}
ON_SEGMENTS = {"merge": lambda p: cvfit.merge_lines(np.hstack([p[:-1], p[1:]]))}
ON_POINTS = {
    "fit": cvfit.fit_line,
    "robust": lambda p: cvfit.fit_line(p, loss="tukey"),
    "deming": lambda p: cvfit.fit_line(p, sigma=(1, 1)),
    "groups": lambda p: cvfit.fit_lines(p, np.zeros(len(p), int)),
    "ransac": lambda p: cvfit.ransac_line(p)[0],
    "many": lambda p: cvfit.ransac_lines(p)[0],
    "linear": lambda p: cvfit.fit_linear(p[:, 0], p[:, 1], method="tls"),
    "polynomial": lambda p: cvfit.fit_polynomial(p[:, 0], p[:, 1]),
}


def numbers_of(result):
    return next(
        np.asarray(getattr(result, name))
        for name in ("endpoints", "coef", "points", "value", "T")
        if hasattr(result, name)
    )


def picture():
    y, x = np.indices((48, 64))
    spot = np.exp(-((x - 20) ** 2 + (y - 37) ** 2) / 8)
    ideal = 60 + 120 * (scenes.bar(y - 21 - 0.05 * x, 6) * scenes.step(56 - x) + spot)
    return scenes.photograph(ideal, 2, np.random.default_rng(0)).astype(float)


def cloud():
    return scenes.points_on_line(np.random.default_rng(0), 60)[0]


def read_only(array):
    array.flags.writeable = False
    return array


LAYOUTS = [
    read_only,
    np.asfortranarray,
    lambda a: a.astype(">f8"),
    lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    lambda a: a[::-1].copy()[::-1],
]
EVERYTHING = [
    pytest.param(call, make, id=name)
    for calls, make in ((ON_IMAGES | ON_MASKS, picture), (ON_POINTS | ON_SEGMENTS, cloud))
    for name, call in calls.items()
]


@pytest.mark.parametrize(("call", "make"), EVERYTHING)
def test_layout_threads_and_pickling_change_nothing(call, make):
    data = make()
    result = call(data)
    expected = numbers_of(result)
    assert expected.size
    np.testing.assert_array_equal(data, make())
    for layout in LAYOUTS:
        np.testing.assert_allclose(numbers_of(call(layout(make()))), expected, rtol=1e-9)
    with ThreadPoolExecutor(4) as pool:
        for other in pool.map(call, [data] * 8):
            np.testing.assert_array_equal(numbers_of(other), expected)
    again = pickle.loads(pickle.dumps(result))
    assert (type(again), repr(again)) == (type(result), repr(result))


@pytest.mark.parametrize("name", [name for name in ON_IMAGES if name != "draw"])
@pytest.mark.parametrize("scale", [1e-200, 1e-6, 257, 1e200])
def test_scaling_an_image_changes_nothing(name, scale):
    np.testing.assert_allclose(
        numbers_of(ON_IMAGES[name](picture() * scale)), numbers_of(ON_IMAGES[name](picture())), atol=1e-3
    )


@pytest.mark.parametrize("name", [name for name in ON_IMAGES if name != "draw"])
def test_degenerate_images_give_nothing_or_a_clear_error(rng, name):
    shapes = [(0, 0), (0, 9), (1, 1), (1, 300), (300, 1), (5, 5, 3), (7, 8, 4)]
    flat = [np.full((40, 60), value) for value in (0, 255, True, np.nan, np.inf, 1e308)]
    for image in (*(rng.random(shape) for shape in shapes), *flat):
        with contextlib.suppress(ValueError):
            assert len(ON_IMAGES[name](image)) <= (2 if image.shape == (7, 8, 4) else 0)
    for wrong in (None, "photo.png", np.zeros(9), np.zeros((9, 9, 7)), np.zeros((9, 9), complex)):
        with pytest.raises(ValueError, match="image must"):
            ON_IMAGES[name](wrong)


@pytest.mark.parametrize("name", ON_IMAGES | ON_MASKS)
def test_what_a_masked_array_hides_changes_nothing(name):
    hidden, call = np.zeros((48, 64), bool), (ON_IMAGES | ON_MASKS)[name]
    hidden[2:6, 5:60] = hidden[10:33, 30] = True
    plain, glaring = (np.ma.masked_array(np.where(hidden, value, picture()), hidden) for value in (60, 5000))
    assert numbers_of(call(plain)).size
    np.testing.assert_allclose(numbers_of(call(glaring)), numbers_of(call(plain)), atol=1e-6)


@pytest.mark.parametrize("name", ON_POINTS)
def test_degenerate_points_give_nothing_or_a_clear_error(name):
    for points in (np.empty((0, 2)), np.ones((1, 2)), np.ones((30, 2))):
        with contextlib.suppress(ValueError):
            result = ON_POINTS[name](points)
            assert result.degree == 0 if name == "polynomial" else not result.valid.any()
    for value in (1e300,) if name in ("ransac", "many") else (np.nan, np.inf, 1e300):
        with pytest.raises(ValueError, match=r"\[60\]"):
            ON_POINTS[name](np.vstack([cloud(), (1, value)]))


@pytest.mark.parametrize("name", ["fit", "robust", "ransac"])
@given(seed=st.integers(0, 99), turn=st.floats(0, 360), power=st.integers(-60, 60), shift=st.floats(-1e6, 1e6))
def test_the_line_moves_with_its_points(name, seed, turn, power, shift):
    rng, matrix = np.random.default_rng(seed), np.array([scenes.heading(turn), scenes.heading(turn + 90)])
    points = scenes.points_on_line(rng, 40, noise=0)[0] + rng.uniform(-1, 1, (40, 2))
    line, moved = ON_POINTS[name](points), ON_POINTS[name](rng.permutation((points @ matrix + shift) * 10.0**power))
    assume(line.count == moved.count)  # Another order draws other samples, which may disagree about a marginal point.
    assert np.abs(moved.distance((line.endpoints @ matrix + shift) * 10.0**power)).max() < 1e-4 * 10.0**power
    assert moved.angle_std == pytest.approx(line.angle_std, rel=1e-3)


@pytest.mark.parametrize("kind", ["flip", "transpose", "invert"])
def test_lines_move_with_their_image(rng, kind):
    image = scenes.boxes(rng)[0]
    ends = cvfit.detect_lines(image).endpoints
    moved, expected = {
        "flip": (image[:, ::-1], ends * (-1, 1) + (479, 0)),
        "transpose": (image.T, ends[..., ::-1]),
        "invert": (255 - image, ends),
    }[kind]
    assert all(len(found) == 1 for found in scenes.matches(cvfit.detect_lines(moved), expected, tolerance=0.06))


def test_results_cannot_be_changed():
    lines, stripe = cvfit.detect_lines(picture()), cvfit.measure_width(picture(), *GUIDE)
    for array in (
        lines.center,
        lines.rms,
        lines.points,
        stripe.direction,
        stripe.profile.model,
        cvfit.find_edges(picture()).points,
    ):
        assert not array.flags.writeable
    with pytest.raises(AttributeError):
        stripe.width = 3
