import numpy as np
import pictures
import pytest
import scenes
from scenes import bar, step

import cvfit

PROFILES = {
    "ridges": lambda v: np.exp(-(v**2) / 5),
    "edges": lambda v: (step(v) - 0.5) * np.exp(-(v**2) / 150),
}


@pytest.mark.parametrize("kind", PROFILES)
def test_a_buried_line_is_found_once_with_ends_and_an_honest_error(rng, kind):
    followed, extra, errors, lengths = 0, 0, [], []
    for image, (truth,) in (pictures.buried(rng, PROFILES[kind], 14) for _ in range(20)):
        followed += len(cvfit.detect_lines(image, kind=kind, min_length=150))
        line, *others = cvfit.detect_lines(image, kind=kind, faint=True)
        extra += len(others)
        errors += [line.distance(end) / line.offset_std(end) for end in truth]
        lengths.append(line.length)
    assert followed <= 2
    assert extra <= 1
    assert 0.6 < scenes.rms(errors) < 1.5
    assert np.median(np.abs(np.subtract(lengths, 260))) < 25


@pytest.mark.parametrize("kind", PROFILES)
def test_blank_pictures_have_none(rng, kind):
    blanks = [pictures.texture(rng, size, (200, 260)) for size in (0, 0, 0, 0.7, 1.5) * 10]
    assert sum(len(cvfit.detect_lines(blank, kind=kind, faint=True)) > 0 for blank in blanks) <= 2


def test_plain_lines_stay_as_they_are_and_have_no_echoes(rng):
    image = scenes.boxes(rng)[0]
    np.testing.assert_array_equal(cvfit.detect_lines(image, faint=True).endpoints, cvfit.detect_lines(image).endpoints)
    assert len(cvfit.detect_lines(image, kind="ridges", faint=True)) == 0


def test_stars_and_a_mask_do_not_hide_a_streak(rng):
    u, v = scenes.coordinates((300, 1300), (650, 150), 7)
    stars = pictures.ndimage.gaussian_filter(3000.0 * (rng.random(u.shape) < 3e-4), 1.3)
    image = rng.normal(stars + 0.4 * np.exp(-(v**2) / 4) * bar(u, 1200))
    image[:, 500:520] = np.nan
    (line,) = cvfit.detect_lines(image, kind="ridges", faint=True, min_length=30)
    assert (line.angle, line.length) == (pytest.approx(7, abs=0.1), pytest.approx(1200, abs=150))
    assert (line.contrast, line.width) == pytest.approx((0.4, 3.3), rel=0.5)
