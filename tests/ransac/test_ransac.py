import numpy as np
import pytest
import scenes
import skimage.data
from scipy import ndimage

import cvfit


@pytest.mark.parametrize("method", ["tls", "ols"])
@pytest.mark.parametrize(("outliers", "threshold"), [(0, None), (0.5, 4), (0.5, None), (0.9, None)])
def test_finds_the_line_and_its_own_mask(rng, method, outliers, threshold):
    for _ in range(5):
        points, truth, _ = scenes.points_on_line(rng, 1000, outliers)
        if abs(truth[1, 0] - truth[0, 0]) < 400:
            points, truth = points[:, ::-1], truth[:, ::-1]
        line, inliers = cvfit.ransac_line(points, threshold, method=method)
        gaps = np.abs(line.distance(points))
        assert np.abs(line.distance(truth)).max() < 0.9
        assert gaps[inliers].max() <= gaps[~inliers].min(initial=np.inf)
        assert (line.count, line.method) == (inliers.sum(), method)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e7])
def test_needs_no_threshold_in_any_unit(rng, unit):
    points, _, true = scenes.points_on_line(rng, 20_000, 0.6)
    line, inliers = cvfit.ransac_line(points * unit)
    assert (inliers == true).mean() > 0.99
    assert line.rms / unit == pytest.approx(1, abs=0.1)


def test_a_handful_of_exact_points():
    line, inliers = cvfit.ransac_line([(0, 1), (1, 3), (2, 5), (3, 8), (4, 9), (5, 11)])
    assert (line.slope, inliers.tolist()) == (pytest.approx(2, abs=1e-14), [True, True, True, False, True, True])


def test_whole_pixels_are_not_taken_for_exact_rows():
    x = np.arange(300)
    line, inliers = cvfit.ransac_line(np.c_[x, np.rint(0.013 * x)])
    assert inliers.all()
    assert line.slope == pytest.approx(0.013, abs=5e-4)


def test_close_parallels_are_not_averaged(rng):
    x = rng.uniform(0, 1000, 500)
    line, _ = cvfit.ransac_line(np.c_[x, np.where(np.arange(500) < 300, 0, 12) + rng.normal(0, 0.5, 500)])
    assert abs(line.center[1]) < 0.2


def test_angle_limit_holds_and_wraps(rng):
    t = rng.uniform(-100, 100, 300)
    points = rng.normal(np.vstack([np.c_[t, 0 * t], np.c_[-0.02 * t, t][:80]]), 0.3)
    assert cvfit.ransac_line(points, angle=(80, 100))[0].angle == pytest.approx(-88.85, abs=0.2)
    for low, high in ((0, 10), (-10, 0)):
        assert low <= cvfit.ransac_line(points, angle=(low, high))[0].angle <= high
    with pytest.raises(cvfit.NoLineError, match="between 30 and 60"):
        cvfit.ransac_line(points, angle=(30, 60))


@pytest.mark.parametrize("threshold", [None, 0.01])
def test_clutter_is_refused(rng, threshold):
    refused = 0
    for points in (*rng.random((15, 200, 2)), *rng.normal(size=(15, 200, 2))):
        try:
            cvfit.ransac_line(points, threshold)
        except cvfit.NoLineError:
            refused += 1
    assert refused >= 28


@pytest.mark.parametrize("min_contrast", [None, 0])
def test_an_image_of_noise_has_no_line(rng, min_contrast):
    with pytest.raises(cvfit.NoLineError):
        cvfit.ransac_line(cvfit.find_edges(rng.normal(size=(300, 300)), min_contrast=min_contrast))


def test_an_edge_in_texture_ends_where_it_does(rng):
    u, v = scenes.coordinates((512, 512), (250, 260), 25)
    patch = scenes.bar(u, 200) * scenes.step(v) * np.exp(-((v / 25) ** 2))
    image = 0.4 * skimage.data.gravel() * (1 - np.exp(-((v / 6) ** 2)) * scenes.bar(u, 200)) + 120 * patch
    line, _ = cvfit.ransac_line(cvfit.find_edges(image))
    np.testing.assert_allclose(line.endpoints, scenes.segment((250, 260), 25, 200), atol=8)


def test_on_a_photo_the_line_is_a_real_edge():
    photo = skimage.data.camera().astype(float)
    line, _ = cvfit.ransac_line(cvfit.find_edges(photo))
    places = np.linspace(*line.endpoints, 100)
    left, right = (
        ndimage.map_coordinates(photo, (places + side * line.normal).T[::-1], order=1) for side in (1.5, -1.5)
    )
    assert line.length > 100
    assert (left - right > 10).mean() > 0.9


def test_many_lines_keep_their_own_points(rng):
    truths = [scenes.segment((500, 500), degrees, 800) for degrees in (5, 50, 100)] + [
        scenes.segment((200, 850), 0, 200)
    ]
    groups = [rng.normal(np.linspace(*truth, 80), noise) for truth, noise in zip(truths, (1, 0.2, 3, 1), strict=True)]
    lines, labels = cvfit.ransac_lines(np.vstack([*groups, rng.uniform(0, 1000, (300, 2))]))
    assert len(lines) == 4
    for k, truth in enumerate(truths):
        own = np.bincount(labels[80 * k : 80 * k + 80] + 1).argmax() - 1
        assert (labels[80 * k : 80 * k + 80] == own).mean() > 0.9
        assert np.abs(lines[own].distance(truth)).max() < 2
    assert (labels[320:] < 0).mean() > 0.9


def test_many_lines_in_clutter_in_an_image_and_by_count(rng):
    clusters = (np.vstack([rng.random((200, 2)), rng.normal(0.5, 0.02, (100, 2))]) for _ in range(20))
    assert sum(len(cvfit.ransac_lines(points)[0]) for points in clusters) <= 3
    image, truth = scenes.boxes(rng, 1, 2)
    assert all(len(found) == 1 for found in scenes.matches(cvfit.ransac_lines(cvfit.find_edges(image))[0], truth))
    assert len(cvfit.ransac_lines(cvfit.find_edges(image), max_lines=3)[0]) == 3


@pytest.mark.parametrize("method", ["tls", "ols"])
def test_a_strip_of_clutter_is_no_line(rng, method):
    for points in rng.random((5, 300, 2)) * (8, 1):
        with pytest.raises(cvfit.NoLineError):
            cvfit.ransac_line(points, method=method)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_ols_in_unlike_units_and_with_a_heap_of_dropouts(rng, unit):
    x = np.linspace(0, 100, 200)
    for _ in range(10):
        y = np.where(np.arange(200) % 4, rng.normal(2 * x, 1), rng.uniform(0, 200, 200))
        points = np.vstack([np.c_[x, y], [(50, 10)] * 60]) * (unit, 1)
        assert cvfit.ransac_line(points, method="ols")[0].slope * unit == pytest.approx(2, abs=0.02)


def test_three_nearly_collinear_points_are_a_line():
    assert cvfit.ransac_line([(0, 0), (1, 0.6), (2, 1)])[1].all()


@pytest.mark.parametrize("count", [40, 100])
def test_a_chance_streak_inside_a_line_is_not_taken_for_it(rng, count):
    for _ in range(300):
        points = scenes.points_on_line(rng, count, noise=0)[0] + rng.uniform(-1, 1, (count, 2))
        assert cvfit.ransac_line(points)[1].mean() > 0.85
