import numpy as np
import pytest
import scenes

from cvfit.core.compiled import kernel
from cvfit.geometry import angles, lattice, moments, refit
from cvfit.geometry.moments import UPRIGHT, Axis


@kernel
def survey(points, weights, frame):
    return moments.survey(points, weights, frame)


@kernel
def least_noise(points, axis):
    return lattice.least_noise(points, lattice.lattice_of(points), axis, 100.0)


@kernel
def refit_within(points, weights, axis, width):
    return refit.refit_within(points, weights, axis, width)


def axis_at(degrees, x=0.0, y=0.0):
    return Axis(x, y, *scenes.heading(degrees).tolist())


def test_a_survey_is_the_weighted_covariance_in_its_frame(rng):
    points, weights = rng.normal(5, (9, 2), (50, 2)), rng.random(50) * (np.arange(50) % 5 > 0)
    local = (points - (1, 2)) @ np.array([scenes.heading(30), scenes.heading(120)]).T
    m, low, high, used = survey(points, weights, axis_at(30, 1.0, 2.0))
    scatter = np.cov(local.T, aweights=weights, bias=True) * weights.sum()
    np.testing.assert_allclose(m, (weights.sum(), *np.average(local, 0, weights), *scatter.ravel()[[0, 1, 3]]))
    assert (low, high, used) == pytest.approx((local[weights > 0, 0].min(), local[weights > 0, 0].max(), 40))


def test_moments_combine_and_their_eigenvalues_are_lapacks(rng):
    for _ in range(30):
        points = rng.normal(size=(30, 2)) @ rng.normal(size=(2, 2)) + rng.normal(0, 3, 2)
        m = moments.combined(survey(points[:9], None, UPRIGHT).moments, survey(points[9:], None, UPRIGHT).moments)
        values, vectors = np.linalg.eigh(29 * np.cov(points.T))
        assert (moments.least_spread(*m[3:]), 2 * moments.elongation(*m[3:])) == pytest.approx(
            (values[0], np.ptp(values))
        )
        axis = moments.principal_axis(m)
        assert (*axis[:2], vectors[:, 0] @ axis[2:]) == pytest.approx((*points.mean(axis=0), 0), abs=1e-12)


@pytest.mark.parametrize(("kind", "expected"), [(0, (1, 1, 0.5)), (1, (1, 0.8, 0.2)), (2, (1, 0.5625, 0))])
def test_each_loss_has_its_textbook_weights(kind, expected):
    assert [refit.loss_weight(kind, z) for z in (0, -0.5, 2)] == pytest.approx(expected)


def test_a_refit_takes_the_points_within_the_width(rng):
    points, weights = rng.normal(0, (9, 1), (60, 2)), np.zeros(60)
    axis, inside = refit_within(points, weights, UPRIGHT, 0.8), np.abs(points[:, 1]) <= 0.8
    normal = np.linalg.svd(points[inside] - points[inside].mean(axis=0))[2][1]
    assert (*axis[:2], normal @ axis[2:]) == pytest.approx((*points[inside].mean(axis=0), 0), abs=1e-12)
    np.testing.assert_array_equal(weights, inside)


def test_an_angle_limit_wraps_and_clamps(rng):
    for low, span, degrees in rng.uniform((-200, 1, -360), (200, 170, 360), (200, 3)):
        limit, past = angles.angle_limit((low, low + span)), (degrees - low) % 180
        outside = min(past - span, 180 - past)
        assert angles.within(limit, scenes.heading(degrees)[None])[0] == (past <= span)
        if past > span:
            assert np.degrees(angles.excess(limit, axis_at(degrees))) == pytest.approx(outside)
            turned = angles.clamped(limit, axis_at(degrees))
            assert abs(scenes.heading(degrees) @ turned[2:]) == pytest.approx(np.cos(np.radians(outside)))
            assert angles.excess(limit, turned) <= 0


@pytest.mark.parametrize("step", [1, 0.1, 0.004887, 1e9])
@pytest.mark.parametrize("count", [30, 5000])
def test_a_lattice_is_found_in_each_coordinate_alone(rng, step, count):
    points = np.c_[rng.random(count), step * np.sort(rng.integers(1000, 1040, count))]
    assert lattice.lattice_of(points) == pytest.approx((0, step), rel=1e-6, abs=0)
    assert lattice.lattice_of(points[:, ::-1].copy()) == pytest.approx((step, 0), rel=1e-6, abs=0)


def test_the_step_across_is_the_spacing_of_the_lattices_own_lines():
    steps = lattice.Lattice(3.0, 1.0)
    for degrees, expected in ((0, 1), (90, 3), (45, np.sqrt(0.5)), (180.1, 1)):
        assert lattice.step_across(steps, axis_at(degrees), 100) == pytest.approx(expected, rel=1e-3)
    assert lattice.step_across(lattice.Lattice(25.0, 0.0), axis_at(30), 100) == 0


def test_a_few_points_one_step_off_are_strays_and_many_are_rounding():
    x = np.arange(100.0)
    assert least_noise(np.c_[x, x > 96], UPRIGHT) < 1e-12
    assert least_noise(np.c_[x, x > 85], UPRIGHT) == pytest.approx(0.4)
    assert least_noise(np.c_[x, x > 2][:4], UPRIGHT) == pytest.approx(0.4)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_lattice_survives_single_precision_codes_and_printing(rng, dtype):
    def step_of(values):
        return lattice.lattice_of(np.c_[values, values].astype(dtype).astype(float)).y

    for count in (12, 40, 400):
        drift = rng.normal(3.3 + 0.3 * np.arange(count) / count, 0.002).round(3)
        assert step_of(drift) == pytest.approx(0.001, rel=0.01)
        assert step_of(np.where(np.arange(count) % 5, drift, -999)) == pytest.approx(0.001, rel=0.01)
        assert step_of(rng.random(count)) < 1e-5
    assert step_of((0.004887 * rng.integers(500, 505, 300)).round(3)) == pytest.approx(0.0045, abs=6e-4)


def test_what_two_round_numbers_have_in_common_is_no_step():
    for values, expected in (((20, -999), 1), ((3.3, 0), 0.1), ((0, 10), 1), ((20.1, 20.2), 0.1), ((1, 1.25), 0.25)):
        assert lattice.lattice_of(np.c_[np.arange(30.0), np.resize(values, 30)]).y == pytest.approx(expected)
