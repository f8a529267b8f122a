import numpy as np
import pytest
import scenes
from scipy import stats

import cvfit
from cvfit.geometry import solve


@pytest.mark.parametrize("units", [(1, 1), (1e9, 1e-6), (1e-6, 1e9)])
def test_errors_of_slope_intercept_and_prediction_are_the_textbooks(rng, units):
    x = rng.uniform(3, 9, 15)
    y = rng.normal(4 - 3 * x, 0.5)
    (slope, intercept), covariance = np.polyfit(x, y, 1, cov=True)
    line, (ux, uy), at = cvfit.fit_line(np.c_[x, y] * units, method="ols"), units, np.array([0, 6, 20])
    assert (line.slope_std * ux / uy, line.intercept_std / uy) == pytest.approx(np.sqrt(np.diag(covariance)))
    std = np.sqrt([(v, 1) @ covariance @ (v, 1) for v in at])
    ahead, back = line.y_at(at * ux), line.x_at((slope * at + intercept) * uy)
    np.testing.assert_allclose([ahead.value / uy, ahead.std / uy], [slope * at + intercept, std])
    np.testing.assert_allclose([back.value / ux, back.std / ux], [at, std / -slope], atol=1e-12)
    np.testing.assert_allclose(ahead.margin(0.9), stats.t.ppf(0.95, 13) * ahead.std)


@pytest.mark.parametrize("stated", [False, True])
def test_tls_errors_match_simulation(rng, stated):
    truth, sigma = np.linspace((10, 0), (20, 25), 30), np.linspace((0.05, 0.1), (0.5, 0.3), 30) if stated else 0.3
    options = {"sigma": sigma} if stated else {}
    lines = cvfit.Lines.of([cvfit.fit_line(rng.normal(truth, sigma), **options) for _ in range(1500)])
    pairs = [(lines.slope, lines.slope_std), (lines.intercept, lines.intercept_std)]
    for values, errors in pairs + [(e.value, e.std) for e in (lines.y_at(11), lines.x_at(40))]:
        assert values.std() == pytest.approx(scenes.rms(errors), rel=0.06)


def test_a_line_along_a_value_has_no_crossing_and_lines_broadcast():
    level, upright = (cvfit.fit_line(points) for points in ([(0, 2), (1, 2), (5, 2)], [(3, 0), (3, 1), (3, 4)]))
    assert np.isnan([level.x_at(2).value, upright.y_at(3).std, upright.slope_std, upright.intercept_std]).all()
    both = cvfit.Lines.of([level, upright])
    np.testing.assert_allclose(both.y_at([7, 8, 9]).value, [[2] * 3, [np.nan] * 3])
    np.testing.assert_allclose(both.x_at(1).value, [np.nan, 3])


def test_reversing_a_line_keeps_its_ends_and_errors(rng):
    points = scenes.points_on_line(rng, 20)[0]
    line = cvfit.fit_line(points, sigma=rng.uniform(0.2, 3, (20, 2)))
    record = line._record.copy()
    solve.face(record, *-line.normal)
    turned = cvfit.Line(record)
    np.testing.assert_allclose(turned.endpoints, line.endpoints[::-1])
    np.testing.assert_allclose(turned.distance(points), -line.distance(points))
    np.testing.assert_allclose(turned.offset_std(points), line.offset_std(points))
    assert (turned.angle, turned.slope_std) == pytest.approx((line.angle, line.slope_std))


def test_two_lines_pool_their_freedom_by_welch(rng):
    first, second = (cvfit.fit_line(scenes.points_on_line(rng, count)[0]) for count in (5, 12))
    a, b, angle = first.angle_std**2, second.angle_std**2, first.angle_to(second)
    assert (angle.std**2, angle.dof) == pytest.approx((a + b, (a + b) ** 2 / (a**2 / 3 + b**2 / 10)))


def test_the_gap_between_two_lines_does_not_depend_on_which_way_they_run():
    first, second = (cvfit.fit_line([(x - lean, 0), (x, 50), (x + lean, 100)]) for x, lean in ((0, 0.01), (7, -0.01)))
    assert first.direction @ second.direction < 0
    assert first.gap_to(second).value == pytest.approx(7)
