import cv2
import numpy as np
import pages
import pytest
import scenes

import cvfit

LIMITS = {"columns": 0.07, "few_rows": 0.035, "framed": 0.035, "negative": 0.035}  # rms degrees


@pytest.mark.parametrize("family", pages.FAMILIES, ids=lambda family: family.__name__)
def test_the_skew_and_its_error_bar(rng, family):
    cases = [family(rng) for _ in range(6)]
    errors = [cvfit.find_skew(page) - skew for page, skew in cases]
    assert scenes.rms([error.value for error in errors]) < LIMITS.get(family.__name__, 0.015)
    assert all(abs(error.value) < error.margin(0.99) for error in errors)
    assert np.median([error.std for error in errors]) < 0.1


@pytest.mark.parametrize("skew", [0, 0.03, -44.9, 44.5])
def test_the_pixel_grid_does_not_attract_it(rng, skew):
    assert cvfit.find_skew(pages.text(rng, skew=skew)[0]).value == pytest.approx(skew, abs=0.012)


def test_sharp_print_is_not_pulled_level(rng):
    ink = cv2.resize(pages.write(pages.sheet(), rng, 130, 150, 1110, 1600, 24), None, fx=2, fy=2) > 100
    page = cv2.warpAffine(np.uint8(255 * ink), cv2.getRotationMatrix2D((1240, 1754), -0.12, 1), (2480, 3508))
    assert cvfit.find_skew(page).value == pytest.approx(0.12, abs=0.015)


def test_a_slanting_stroke_does_not_outweigh_two_rows(rng):
    ink = cv2.line(pages.write(pages.sheet(), rng, 130, 100, 1110, 200, 20), (150, 1550), (1100, 250), 220, 3)
    assert cvfit.find_skew(pages.scanned(rng, ink, 0.8)[0]).value == pytest.approx(0.8, abs=0.1)


@pytest.mark.parametrize("shape", [(40, 3000), (16, 5000), (5000, 16)])
def test_a_narrow_picture(rng, shape):
    u, v = scenes.coordinates(shape, (shape[1] / 2, shape[0] / 2), 0.1 + 90 * (shape[0] > shape[1]))
    picture = scenes.photograph(200 - 150 * scenes.bar(v, 4) * (np.sin(u / 3) > -0.5), 2, rng)
    assert cvfit.find_skew(picture).value == pytest.approx(0.1, abs=0.02)


def test_type_scale_and_size_do_not_matter(rng):
    page, skew = pages.text(rng, skew=-3.0)
    holes = np.where(rng.random(page.shape) < 0.01, np.nan, page)
    others = [page * 1e-20, page.astype(np.int32) + 30000, np.dstack([page] * 3), np.dstack([page, 0 * page + 255])]
    for given in (*others, holes, cv2.resize(page, None, fx=4, fy=4), page[300:400], page[::-1, ::-1]):
        assert cvfit.find_skew(given).value == pytest.approx(skew, abs=0.05)


def test_a_mask_picks_one_of_two_pages_and_both_are_doubtful(rng):
    left = pages.text(rng, skew=5.0)[0]
    both, mask = np.hstack([left, left[:, ::-1]]), np.hstack([left >= 0, left < 0])
    assert cvfit.find_skew(both, mask=mask).value == pytest.approx(5, abs=0.02)
    assert cvfit.find_skew(np.ma.masked_array(both, mask)).value == pytest.approx(-5, abs=0.02)
    assert cvfit.find_skew(both).margin() > 5


def test_a_chessboard_whose_edges_flip(rng):
    for skew, side in rng.uniform((-25, 6), (25, 30), (6, 2)):
        u, v = scenes.coordinates((600, 800), (400, 300), skew)
        board = 128 + 100 * np.tanh(side * np.sin(u / side)) * np.tanh(side * np.sin(v / side))
        assert cvfit.find_skew(scenes.photograph(board, 2, rng)).value == pytest.approx(skew, abs=0.02)


def test_nothing_lines_up(rng):
    noises = [cv2.GaussianBlur(rng.normal(size=(300, 400)), None, blur) for blur in (0.1, 1, 4)]
    for page in (*(pages.blank(rng) for _ in range(8)), *noises, np.zeros((99, 99)), np.ones((0, 5)), np.eye(9)):
        with pytest.raises(cvfit.NoLineError):
            cvfit.find_skew(page)
