import tracemalloc

import mpmath
import numpy as np
import pytest
import scenes
from scipy import optimize

import cvfit


def lapack(points):
    _, values, vectors = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    return vectors[1], values[1] / np.sqrt(len(points))


@pytest.mark.parametrize("count", [3, 50, 30_000])
@pytest.mark.parametrize("noise", [30, 1, 1e-7])
def test_svd_matches_lapack(rng, count, noise):
    points = scenes.points_on_line(rng, count, noise=noise)[0]
    line, (normal, rms) = cvfit.fit_line(points), lapack(points)
    assert abs(line.direction @ normal) < 1e-13
    assert line.rms == pytest.approx(rms, rel=1e-5)
    along = (points - line.center) @ line.direction
    np.testing.assert_allclose(line.endpoints, line.project(points[[along.argmin(), along.argmax()]]), atol=1e-9)


def test_only_svd_keeps_the_thickness_of_a_thin_line(rng):
    points = scenes.points_on_line(rng, 30, noise=1e-7)[0]
    with mpmath.workdps(50):
        exact = mpmath.matrix(points.tolist())
        rms = float(mpmath.svd_r(exact - mpmath.ones(30, 30) * exact / 30)[1][1] / mpmath.sqrt(30))
    assert cvfit.fit_line(points).rms == pytest.approx(rms, rel=1e-5)
    assert cvfit.fit_line(points, solver="evd").rms != pytest.approx(rms, rel=0.1)
    assert cvfit.fit_line(points, solver="evd").angle == pytest.approx(cvfit.fit_line(points).angle, abs=1e-11)


@pytest.mark.parametrize("units", [(1, 1), (1e-9, 1e6), (1e6, 1e-9)])
def test_ols_matches_polyfit(rng, units):
    x = rng.random(40)
    y = 3 * x + rng.normal(1, 0.3, 40)
    (slope, intercept), covariance = np.polyfit(x, y, 1, cov=True)
    line = cvfit.fit_line(np.c_[x, y] * units, method="ols")
    assert (line.slope * units[0] / units[1], line.intercept / units[1]) == pytest.approx((slope, intercept), rel=1e-10)
    assert line.rms / units[1] == pytest.approx(scenes.rms(y - slope * x - intercept))
    assert np.radians(line.angle_std) * (1 + line.slope**2) * units[0] / units[1] == pytest.approx(
        covariance[0, 0] ** 0.5
    )
    assert line.endpoints[:, 0] / units[0] == pytest.approx((x.min(), x.max()))


def test_vertical_distant_and_two_point_lines():
    upright = [(40, y) for y in range(9)]
    assert (cvfit.fit_line(upright).angle, cvfit.fit_line(upright).slope) == (90, np.inf)
    with pytest.raises(cvfit.NoLineError, match=r"OLS.*TLS can"):
        cvfit.fit_line(upright, method="ols")
    far = cvfit.fit_line([(5e6 + 3 * t, 5e6 - t) for t in range(40)])
    assert far.slope == pytest.approx(-1 / 3, abs=1e-14)
    pair = cvfit.fit_line([(3, 4), (0, 0)])
    np.testing.assert_allclose(pair.endpoints, [(0, 0), (3, 4)], atol=1e-15)
    assert np.isnan(pair.angle_std)
    assert cvfit.fit_line([(3, 4), (0, 0)], sigma=0.5).offset_std((0, 0)) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        ([(1, 2)] * 5, "two distinct"),
        ([(0, 0), (0, 1), (1, 0), (1, 1)], "every direction"),
        ([(0, 0), (1, np.nan), (2, 2)], r"points\[1\].*NaN"),
        (np.ones((2, 7)), "transpose"),
        ([(0, 0), (1e200, 1)], "beyond"),
        ([("a", "b")], "numbers"),
    ],
)
def test_refusals_name_the_cause(points, cause):
    with pytest.raises(ValueError, match=cause):
        cvfit.fit_line(points)


@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, lambda p: p[::2]])
def test_float64_points_are_not_copied(rng, layout):
    points = layout(scenes.points_on_line(rng, 400_000)[0])
    cvfit.fit_line(points)
    tracemalloc.start()
    cvfit.fit_line(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000


@pytest.mark.parametrize("method", ["tls", "ols"])
def test_whole_weights_act_like_repeats(rng, method):
    points, weights = scenes.points_on_line(rng, 30, noise=20)[0], rng.integers(0, 4, 30)
    weighted, repeated = cvfit.fit_line(points, weights=weights, method=method), np.repeat(points, weights, axis=0)
    np.testing.assert_allclose(weighted.endpoints, cvfit.fit_line(repeated, method=method).endpoints)


@pytest.mark.parametrize("shape", [(2,), (25, 2)])
def test_stated_errors_minimise_chi_square(rng, shape):
    sigma, x = rng.uniform(0.1, 1.5, shape), np.linspace(0, 10, 25)
    points, variances = rng.normal(np.c_[x, 2 - 0.7 * x], sigma), np.broadcast_to(sigma**2, (25, 2))

    def residuals(p):
        return (points[:, 1] - p[0] - p[1] * points[:, 0]) / np.sqrt(variances @ (p[1] ** 2, 1))

    best, line = optimize.least_squares(residuals, (0, 0), xtol=1e-15, ftol=1e-15), cvfit.fit_line(points, sigma=sigma)
    assert (line.intercept, line.slope, line.reduced_chi2) == pytest.approx((*best.x, 2 * best.cost / 23), rel=1e-6)
    errors = np.sqrt(np.linalg.inv(best.jac.T @ best.jac).diagonal())
    assert (line.intercept_std, line.slope_std) == pytest.approx(errors, rel=1e-4)


@pytest.mark.parametrize("loss", ["huber", "cauchy", "tukey"])
@pytest.mark.parametrize("options", [{}, {"sigma": (1, 2)}, {"weights": np.ones(100)}, {"method": "ols"}])
def test_no_stray_captures_a_robust_fit(rng, loss, options):
    x = np.linspace(0, 100, 100)
    points = np.c_[x, 0.5 * x + rng.normal(0, 0.5, 100)]
    points[:3] = (1e9, -1e9), (50, 1e7), (-4e4, 3e3)
    line = cvfit.fit_line(points, loss=loss, **options)
    assert (line.slope, line.count) == (pytest.approx(0.5, abs=0.01), 97)


def test_tukey_ignores_one_stray_among_exact_points():
    points = [(2000 + 0.05 * y, y) for y in range(0, 700, 100)] + [(1850, 250)]
    assert cvfit.fit_line(points, loss="tukey").angle == pytest.approx(np.degrees(np.arctan(20)), abs=1e-9)


@pytest.mark.parametrize("options", [{}, {"method": "ols"}, {"loss": "tukey"}, {"sigma": (1, 3)}])
def test_groups_equal_single_fits_and_keep_their_rows(rng, options):
    groups = [scenes.points_on_line(rng, 20)[0], np.ones((4, 2)), np.empty((0, 2)), scenes.points_on_line(rng, 9)[0]]
    points, labels = np.vstack([*groups, [(1e4, 0)]]), np.repeat([0, 1, 2, 3, -1], [20, 4, 0, 9, 1])
    order = rng.permutation(len(points))
    lines = cvfit.fit_lines(points[order], labels[order], **options)
    assert lines.valid.tolist() == [True, False, False, True]
    for k in (0, 3):
        single = cvfit.fit_line(groups[k], **options)
        np.testing.assert_allclose(lines.endpoints[k], single.endpoints, atol=1e-4)
        np.testing.assert_allclose(lines[k].covariance, single.covariance, rtol=1e-4, atol=1e-12)


@pytest.mark.parametrize("loss", ["huber", "cauchy", "tukey"])
def test_robust_fits_do_not_collapse_onto_a_row_of_whole_pixels(loss):
    x = np.arange(100)
    points = np.c_[x, np.rint(0.012 * x)]
    line = cvfit.fit_line(points, loss=loss)
    assert (line.angle, line.count) == (pytest.approx(cvfit.fit_line(points).angle, abs=0.1), 100)


@pytest.mark.parametrize(
    "options", [{}, {"solver": "evd"}, {"method": "ols"}, {"loss": "tukey"}, {"weights": np.arange(40)}]
)
@pytest.mark.parametrize("scale", [1e-95, 1e80, 1e96])
def test_errors_hold_up_to_the_limit_on_coordinates(rng, options, scale):
    points = scenes.points_on_line(rng, 40)[0]
    line, scaled = cvfit.fit_line(points, **options), cvfit.fit_line(points * scale, **options)
    assert (scaled.angle_std, scaled.intercept_std / scale) == pytest.approx(
        (line.angle_std, line.intercept_std), rel=1e-6
    )


def test_the_tls_angle_error_allows_for_noise_along_the_line(rng):
    points = rng.normal(0, (2, 1), (50, 2))
    minor, major = np.linalg.eigvalsh(49 * np.cov(points.T))
    assert np.radians(cvfit.fit_line(points).angle_std) ** 2 == pytest.approx(minor / 48 * major / (major - minor) ** 2)


@pytest.mark.parametrize("loss", ["cauchy", "tukey"])
def test_robust_ols_does_not_care_for_units(rng, loss):
    for _ in range(20):
        x, units = np.linspace(0, 100, 200), 10 ** rng.uniform((0, -9), (12, 9))
        points = np.c_[x + 1e7, rng.normal(x / 2, 0.5) + 30 * (np.arange(200) % 5 == 0)]
        line, scaled = (cvfit.fit_line(p, method="ols", loss=loss) for p in (points, points * units))
        assert (scaled.slope * units[0] / units[1], scaled.count) == pytest.approx((line.slope, 160), rel=1e-5)


@pytest.mark.parametrize(("loss", "corner"), [("huber", 1.345), ("cauchy", 2.385), ("tukey", 4.685)])
def test_a_robust_fit_solves_its_own_equations(rng, loss, corner):
    x = rng.uniform(0, 10, 2001)
    y = x + rng.standard_t(3, 2001)
    line = cvfit.fit_line(np.c_[x, y], method="ols", loss=loss)
    residuals = y - line.y_at(x).value
    z = residuals / (corner * 1.4826 * np.median(np.abs(residuals)))
    pull = {"huber": z.clip(-1, 1), "cauchy": z / (1 + z * z), "tukey": z * (1 - z * z).clip(0) ** 2}[loss]
    np.testing.assert_allclose([pull.mean(), np.mean(pull * (x - 5)) / 3], 0, atol=5e-5)


def test_a_start_is_found_with_nearly_half_the_points_on_another_line(rng):
    x = rng.uniform(0, 100, 100)
    for _ in range(20):
        points = np.c_[x, rng.normal(np.where(x < np.quantile(x, 0.6), x, 400 - 3 * x), 0.2)]
        assert cvfit.fit_line(points, loss="tukey").slope == pytest.approx(1, abs=0.01)


def test_a_large_fit_ends_at_its_outermost_points(rng):
    for _ in range(5):
        points = rng.random((30_000, 2)) * (100, 30)
        line = cvfit.fit_line(points)
        assert line.length == pytest.approx(np.ptp(points @ line.direction), rel=1e-12)


def test_weights_under_a_loss_are_only_relative(rng):
    points = scenes.points_on_line(rng, 200, 0.1, noise=5)[0]
    plain, weighted = (cvfit.fit_line(points, loss="tukey", weights=w) for w in (None, np.full(200, 9.0)))
    assert (weighted.angle_std, weighted.dof) == pytest.approx((plain.angle_std, plain.dof), rel=0.03)
