"""Whole results on point sets of random severity. The rates leave room for the odd set that is truly unclear."""

import families
import numpy as np
import pytest

import cvfit


def drawn(family, count=40):
    return (family(np.random.default_rng([1, seed])) for seed in range(count))


def dominant(points, *threshold, **options):
    try:
        return cvfit.ransac_line(points, *threshold, **options)[0]
    except cvfit.NoLineError:
        return None


def is_right(line, scene):
    return line is not None and families.misses(line, scene).min() <= 1


@pytest.mark.parametrize("method", ["tls", "ols"])
@pytest.mark.parametrize("family", families.ONE_LINE)
def test_one_line_is_found_once(family, method):
    assert sum(not is_right(dominant(scene.points, method=method), scene) for scene in drawn(family)) <= 1
    found = [families.all_found(cvfit.ransac_lines(scene.points, method=method)[0], scene) for scene in drawn(family)]
    assert found.count(False) <= 2


@pytest.mark.parametrize("method", ["tls", "ols"])
@pytest.mark.parametrize("family", [families.logged, families.standards])
def test_readings_that_line_up_by_rounding_do_not_hide_the_error(family, method):
    scenes = list(drawn(family, 150))
    for fit in (dominant, lambda points, method: cvfit.fit_line(points, method="ols", loss="tukey")):
        ends = [(fit(scene.points, method=method).y_at(scene.truth[0, :, 0]), scene.truth[0, :, 1]) for scene in scenes]
        assert np.mean([np.abs(found.value - true) <= found.margin() for found, true in ends]) > 0.85


@pytest.mark.parametrize("family", families.ONE_LINE)
def test_one_line_with_a_threshold(family):
    assert sum(not is_right(dominant(scene.points, 3 * scene.tolerance), scene) for scene in drawn(family)) <= 1


@pytest.mark.parametrize("told", [False, True])
@pytest.mark.parametrize("family", families.MANY_LINES)
def test_every_line_is_found_once(family, told):
    # Scattered segments may happen to be in line, and only a gap tells them apart.
    options = {"max_gap": 40, "min_length": 50} if family is families.scattered_segments else {}
    found = [
        families.all_found(
            cvfit.ransac_lines(scene.points, 1.5 * scene.tolerance if told else None, **options)[0], scene
        )
        for scene in drawn(family)
    ]
    assert found.count(False) <= 3


@pytest.mark.parametrize("family", families.MANY_LINES)
def test_the_dominant_of_many_is_one_of_them(family):
    assert sum(not is_right(dominant(scene.points), scene) for scene in drawn(family)) <= 2


@pytest.mark.parametrize("name", families.NO_LINE)
def test_noise_is_refused(name):
    clouds = list(drawn(families.NO_LINE[name]))
    for find in (dominant, lambda p: dominant(p, 0.03 * p.std(), method="ols"), lambda p: cvfit.ransac_lines(p)[0]):
        assert sum(bool(find(points)) for points in clouds) <= 3
