import families
import numpy as np
import pytest
import scenes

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


def test_a_clump_in_clutter_is_no_line(rng):
    clusters = (np.vstack([rng.random((200, 2)), rng.normal(0.5, 0.02, (100, 2))]) for _ in range(20))
    assert sum(len(cvfit.ransac_lines(points)[0]) for points in clusters) <= 3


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


@pytest.mark.parametrize("threshold", [None, 3])
@pytest.mark.parametrize("method", ["tls", "ols"])
def test_the_result_is_the_fit_of_its_mask_which_holds_every_copy(rng, method, threshold):
    x = rng.uniform(0, 100, 80)
    distinct = families.readings(rng, x, rng.normal(0, 1, 80), 1, 0.3).points
    rows = rng.integers(0, 80, 400)
    line, inliers = cvfit.ransac_line(distinct[rows], threshold, method=method)
    np.testing.assert_allclose(line.endpoints, cvfit.fit_line(distinct[rows][inliers], method=method).endpoints)
    assert not set(rows[inliers]) & set(rows[~inliers])


def test_a_threshold_is_vertical_for_ols_and_picks_the_line_with_most_points_within_it(rng):
    x = rng.uniform(0, 100, 900)
    points = np.c_[x, np.r_[rng.normal(3 * x[:300], 1), rng.normal(300 - 3 * x[300:], 12)]]
    line, inliers = cvfit.ransac_line(points, 2, method="ols")
    np.testing.assert_array_equal(inliers, np.abs(points[:, 1] - line.y_at(x).value) <= 2)
    assert (line.slope, cvfit.ransac_line(points)[0].slope) == pytest.approx((3, -3), abs=0.1)


@pytest.mark.parametrize("threshold", [None, 3])
def test_rows_that_are_not_finite_keep_their_places(rng, threshold):
    clean = scenes.points_on_line(rng, 200, 0.3)[0]
    places = rng.integers(0, 200, 50)
    holed = np.insert(
        clean, places, rng.permuted(np.c_[rng.choice([np.nan, np.inf, -np.inf], 50), np.ones(50)], axis=1), 0
    )
    for find, outside in ((cvfit.ransac_line, False), (cvfit.ransac_lines, -1)):
        result, marks = find(holed, threshold)
        np.testing.assert_array_equal(marks, np.insert(find(clean, threshold)[1], places, outside))
        assert cvfit.plot(result, points=holed, inliers=marks).has_data()
    with pytest.raises(cvfit.NoLineError, match="two finite points"):
        cvfit.ransac_line([(0, 1), (np.nan, 2)])
    assert cvfit.ransac_lines(np.full((3, 2), np.nan))[1].tolist() == [-1] * 3


@pytest.mark.parametrize("heading", [(1, 1), (1, 0), (0, 1), (3, -0.1)])
def test_four_exact_points_are_a_line(heading):
    points = np.outer(range(4), heading) + 2
    assert cvfit.ransac_line(points)[1].all()
    assert cvfit.ransac_lines(points)[1].tolist() == [0] * 4


def test_a_handful_with_one_stray_and_a_threshold(rng):
    wrong = 0
    for count in (5, 6, 7, 8) * 25:
        x, stray = np.linspace(0, 100, count), np.arange(count) == rng.integers(count)
        points = np.c_[x, rng.normal(x / 2, 0.7) + 30 * stray]
        wrong += (cvfit.ransac_line(points, 3)[1] == stray).any()
    assert wrong <= 2


WALLS = np.array([((-1, 2), (1, 2)), ((2, 2), (4, 2)), ((4, 2), (4, -1)), ((0, -3), (2.5, -3))], float)


@pytest.mark.parametrize("threshold", [None, 0.03])
@pytest.mark.parametrize("missed", [0, 10, np.nan])
def test_missed_rays_of_a_scan_take_no_wall(rng, missed, threshold):
    rays, ranges = families.scan(rng, WALLS)
    points = rays * np.where(np.isfinite(ranges), ranges, missed)[:, None]
    assert np.abs(cvfit.ransac_line(points, threshold)[0].distance(WALLS[:2].reshape(-1, 2))).max() < 0.01
    lines = cvfit.ransac_lines(points, threshold)[0]
    assert all((np.abs(lines.distance(wall)).max(axis=1) < 0.01).sum() == 1 for wall in WALLS)
    assert (lines.count.min() >= 3, np.isfinite(lines.length).all(), len(lines) == 3 or missed == 10) == (True,) * 3


def test_a_doorway_splits_a_wall_and_short_walls_are_dropped(rng):
    rays, ranges = families.scan(rng, WALLS)
    points = rays * np.where(np.isfinite(ranges), ranges, np.nan)[:, None]
    lines, labels = cvfit.ransac_lines(points, max_gap=0.5)
    assert [len(found) for found in scenes.matches(lines, WALLS, 0.95, 0.02)] == [1] * len(lines)
    np.testing.assert_array_equal(np.bincount(labels + 1)[1:], lines.count)
    assert sorted(cvfit.ransac_lines(points, max_gap=0.5, min_length=2.2)[0].length) == pytest.approx((2.5, 3), abs=0.1)
    assert len(cvfit.ransac_lines(points, max_gap=1.2)[0]) == 3


def test_a_kink_parts_two_lines_unless_the_threshold_holds_both(rng):
    x = np.linspace(0, 100, 300)
    points = np.c_[x, rng.normal(np.maximum(0.15 * (x - 60), 0), 0.2)]
    assert cvfit.ransac_lines(points)[0].slope == pytest.approx((0, 0.15), abs=0.01)
    assert cvfit.ransac_lines(points, 3)[0].count.tolist() == [300]


def test_a_field_of_short_segments_is_no_fat_line(rng):
    truth = [scenes.segment(rng.uniform(0, 1e4, 2), rng.uniform(0, 180), 600) for _ in range(150)]
    lines = cvfit.ransac_lines(np.vstack([rng.normal(np.linspace(*ends, 60), 0.5) for ends in truth]), max_gap=50)[0]
    assert (len(lines), lines.rms.max()) == (pytest.approx(150, abs=3), pytest.approx(0.7, abs=0.3))


def test_ols_refuses_columns_that_tls_finds(rng):
    points = np.c_[np.repeat((10, 40, 70), 60), rng.uniform(0, 100, 180)]
    assert sorted(cvfit.ransac_lines(points)[0].center[:, 0]) == pytest.approx((10, 40, 70))
    with pytest.raises(cvfit.NoLineError, match="TLS can"):
        cvfit.ransac_line(points, method="ols")


@pytest.mark.parametrize(("level", "code"), [(20, -999), (3.3, 0), (5, 255)])
def test_a_code_among_constant_readings_is_no_rounding(level, code):
    good = np.arange(100) % 10 != 3
    points = np.c_[np.arange(100), np.where(good, level, code)]
    for method in ("tls", "ols"):
        np.testing.assert_array_equal(cvfit.ransac_line(points, method=method)[1], good)
    assert cvfit.fit_line(points, method="ols", loss="tukey").count == 90


def test_a_threshold_may_be_generous_or_far_too_small_and_reaches_far_points(rng):
    x = np.r_[rng.uniform(0, 10, 50), 500, 800, 1000]
    points = np.c_[x, rng.normal(2 * x, 0.05)]
    assert cvfit.ransac_line(points, 0.3)[1].all()
    assert cvfit.ransac_line(np.vstack([points[:40], rng.uniform(0, 20, (10, 2))]), 10)[1][:40].all()
    with pytest.raises(cvfit.NoLineError, match=r"threshold of 1e-09 holds no line, as the noise is about 0\.0"):
        cvfit.ransac_line(points, 1e-9)


@pytest.mark.parametrize("scale", [1e-170, 1e-300])
def test_distances_too_small_to_square_are_an_error_and_no_crash(rng, scale):
    tiny = scenes.points_on_line(rng, 60, 0.3)[0] * scale
    for points in (tiny, cvfit.Features(tiny, np.ones((60, 2)))):
        with pytest.raises(ValueError, match=r"no line|too close"):
            cvfit.ransac_line(points)
    line, truth, _ = scenes.points_on_line(rng, 100)
    assert np.abs(cvfit.ransac_line(np.vstack([line, tiny]))[0].distance(truth)).max() < 1


def test_a_thin_part_inside_the_dominant_line_does_not_take_its_place(rng):
    x = rng.uniform(0, 100, 1000)
    points = np.c_[x, np.where(np.arange(1000) < 700, rng.normal(0, 1.5, 1000), 0.1 * x - 5)]
    points[700:] = rng.normal(np.linspace((40, -3), (60, 3), 300), 0.02)
    assert [cvfit.ransac_line(points, rng=seed)[0].slope for seed in range(5)] == pytest.approx([0] * 5, abs=0.02)
