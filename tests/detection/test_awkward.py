"""Pictures and options at which one of the detector's assumptions is strained."""

import numpy as np
import pictures
import pytest
import scenes
from scenes import bar, step

import cvfit

Y, X = np.indices((300, 500))


def test_every_rule_of_a_shaded_table():
    image = np.full(X.shape, 250.0)
    for row in range(0, 8, 2):
        image[30 + 24 * row : 54 + 24 * row, 50:450] = 200
    image[30:223:24, 50:450] = 60
    rules = cvfit.detect_lines(pictures.ndimage.gaussian_filter(image, 0.6), kind="ridges")
    np.testing.assert_allclose(np.sort(rules.center[:, 1]), np.arange(30, 223, 24), atol=0.5)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int64])
def test_labels_that_differ_by_one(dtype):
    lines = cvfit.detect_lines((1 + X // 50).astype(dtype))
    np.testing.assert_allclose(np.sort(lines.center[:, 0]), np.arange(49.5, 450, 50), atol=0.05)


def test_the_terraces_of_a_rounded_ramp_are_no_lines():
    assert len(cvfit.detect_lines((60 + X / 11 + Y / 30).astype(np.uint8))) == 0


@pytest.mark.parametrize("blur", [1.5, 2, 2.3, 2.5, 3, 7, 8])
def test_no_blur_doubles_or_drops_edge_points(blur):
    v = scenes.coordinates(X.shape, (250.3, 150.2), 10)[1]
    assert len(cvfit.find_edges(50 + 100 * step(v, blur))) == pytest.approx(500, rel=0.15)


@pytest.mark.parametrize("kind", ["edges", "ridges"])
@pytest.mark.parametrize("options", [{"max_gap": 40}, {"tolerance": 10}, {"ignore_polarity": True}])
def test_lenient_options_find_nothing_in_noise(rng, kind, options):
    assert sum(len(cvfit.detect_lines(rng.normal(100, 5, X.shape), kind=kind, **options)) for _ in range(4)) <= 1


def test_noise_has_hardly_any_ridge_points(rng):
    assert len(cvfit.find_ridges(rng.normal(100, 5, X.shape))) < 50


@pytest.mark.parametrize(("bow", "tolerance"), [(3, 4), (6, 8), (10, 10), (6, 1e30)])
def test_a_tolerated_bow_draws_no_noise_along(rng, bow, tolerance):
    for _ in range(5):
        image = rng.normal(50 + 100 * step(Y - 150 - bow * (X / 250 - 1) ** 2), 1)
        (line,) = cvfit.detect_lines(image, tolerance=tolerance)
        assert line.length > 490


@pytest.mark.parametrize(("width", "length"), [(8, 30), (16, 40)])
def test_a_stubby_diagonal_stroke(rng, width, length):
    image = scenes.scene(rng, lambda u, v: 200 - 120 * bar(v, width) * bar(u, length), degrees=45)[0]
    (line,) = cvfit.detect_lines(image, kind="ridges")
    assert (line.width, line.length) == pytest.approx((width, length), rel=0.2)


def test_a_row_of_marks_is_no_stroke(rng):
    image = np.full(X.shape, 230.0)
    image[140:152, 40:460] = np.where(np.arange(420) % 5 < 2, 30, 230)
    assert len(cvfit.detect_lines(rng.normal(image, 1), kind="ridges", min_length=50)) == 0


def test_a_lens_on_a_picture_wider_than_32767_px():
    image = np.repeat(np.uint8([[0], [200]]), 30, axis=0).repeat(34_000, axis=1)
    matrix = np.array([[3e4, 0, 17_000], [0, 3e4, 30], [0, 0, 1]])
    (line,) = cvfit.detect_lines(image, camera=(matrix, np.array([0.001, 0, 0, 0, 0])))
    assert line.length == pytest.approx(34_000, rel=0.01)


def test_the_seams_of_jpeg_blocks_are_no_lines(rng):
    images = [pictures.as_jpeg(rng.normal(40 + X / 4 + Y / 5, 3).astype(np.uint8), 20) for _ in range(3)]
    assert sum(len(cvfit.detect_lines(image, min_length=30)) for image in images) <= 3


def test_a_low_step_in_the_dark_is_no_rounding():
    image = np.where(X < 300, 1 + 2 * (Y >= 150), X - 250).astype(np.uint8)
    (line,) = cvfit.detect_lines(image, min_length=200, angle=(-5, 5))
    assert line.center[1] == pytest.approx(149.5, abs=0.05)
