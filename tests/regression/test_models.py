import mpmath
import numpy as np
import pytest
import scenes

import cvfit


def exact_fit(columns, y):
    with mpmath.workdps(120):
        design = mpmath.matrix(columns())
        inverse = (design.T * design) ** -1
        coef = inverse * design.T * mpmath.matrix(y.tolist())
        variance = mpmath.norm(mpmath.matrix(y.tolist()) - design * coef) ** 2 / (design.rows - design.cols)
        return [float(c) for c in coef], [float(mpmath.sqrt(variance * inverse[k, k])) for k in range(design.cols)]


@pytest.mark.parametrize(("low", "high", "degree", "noise"), [(-9, -3, 10, 1), (0, 20, 5, 1e7), (1990, 2020, 4, 1)])
def test_hard_polynomials_match_mpmath(rng, low, high, degree, noise):
    x = rng.uniform(low, high, 40)
    y = np.polyval(np.ones(4), x) + rng.normal(0, noise, 40)
    coef, std = exact_fit(lambda: [[mpmath.mpf(v) ** k for k in range(degree + 1)] for v in x], y)
    model = cvfit.fit_polynomial(x, y, degree)
    np.testing.assert_allclose(model.coef, coef, rtol=1e-12)
    np.testing.assert_allclose(model.coef_std, std, rtol=1e-8)
    assert model.rmse == pytest.approx(scenes.rms(y - model.predict(x)), rel=1e-6)


@pytest.mark.parametrize("intercept", [True, False])
def test_linear_matches_lapack_over_many_blocks(rng, intercept):
    x = rng.normal(5, 2, (30_000, 3))
    y = x @ (1, -2, 3) + rng.normal(4, 1, len(x))
    expected = np.linalg.lstsq(np.c_[np.ones(len(x)) * intercept, x], y)[0]
    model = cvfit.fit_linear(x, y, intercept=intercept)
    np.testing.assert_allclose([model.intercept, *model.coef], expected, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("solver", ["svd", "evd"])
def test_tls_is_the_last_singular_vector(rng, solver):
    x = rng.normal(3, (2, 20, 5), (200, 3))
    data = rng.normal(np.c_[x, x @ (1, -2, 0.5) + 4], 0.3)
    v = np.linalg.svd(data - data.mean(axis=0))[2][-1]
    model = cvfit.fit_linear(data[:, :3], data[:, 3], method="tls", solver=solver)
    np.testing.assert_allclose(model.coef, -v[:3] / v[3], rtol=1e-9)
    assert model.intercept == pytest.approx(data[:, 3].mean() - model.coef @ data[:, :3].mean(axis=0))


def test_tls_standard_errors_match_simulation(rng):
    x = rng.normal(3, 1.5, (100, 2))
    fits = [
        cvfit.fit_linear(d[:, :2], d[:, 2], method="tls") for d in rng.normal(np.c_[x, x @ (1, -2)], 0.4, (400, 100, 3))
    ]
    values, errors = np.transpose([fit.estimates() for fit in fits], (1, 0, 2))
    np.testing.assert_allclose(values.std(axis=0), errors.mean(axis=0), rtol=0.12)


def test_errors_name_their_cause(rng):
    a, b, y = rng.random((3, 20))
    with pytest.raises(ValueError, match="total is collinear with a, b"):
        cvfit.fit_linear(np.c_[a, b, y, a + b], y, names=["a", "b", "c", "total"])
    with pytest.raises(ValueError, match="x2 is constant"):
        cvfit.fit_linear(np.c_[a, 0 * a + 0.1], y)
    with pytest.raises(ValueError, match="6 terms, but there are only 5 points"):
        cvfit.fit_polynomial(a[:5], y[:5], 5)
    with pytest.raises(ValueError, match="too few distinct values"):
        cvfit.fit_polynomial(np.arange(20) % 3, y, 3)
    with pytest.raises(ValueError, match=r"v\[d\] is zero"):
        cvfit.fit_linear([-1, 1, -1, 1], [5, 5, -5, -5], method="tls")
    with pytest.raises(ValueError, match="not unique"):
        cvfit.fit_linear([-1, 1, -1, 1], [1, 1, -1, -1], method="tls")


def test_candidates_match_refitting_without_each_point(rng):
    x = rng.uniform(-1, 1, 25)
    y = x - 2 * x**3 + rng.normal(0, 0.05, 25)
    model = cvfit.fit_polynomial(x, y)
    assert model.degree == model.candidates.chosen == 3
    for degree in range(6):
        left_out = [y[k] - np.polyval(np.polyfit(np.delete(x, k), np.delete(y, k), degree), x[k]) for k in range(25)]
        assert model.candidates.loo_rmse[degree] == pytest.approx(scenes.rms(left_out))
        assert model.candidates.rmse[degree] == pytest.approx(scenes.rms(y - np.polyval(np.polyfit(x, y, degree), x)))


def test_pruning_works_in_the_users_own_units(rng):
    x = rng.uniform(1, 9, (300, 2))
    model = cvfit.fit_polynomial(x, 5 + 2 * x[:, 0] * x[:, 1] - x[:, 1] ** 2 + rng.normal(0, 0.01, 300), 3, prune=True)
    assert model.terms == ("1", "x1*x2", "x2^2")
    np.testing.assert_allclose(model.coef, (5, 2, -1), atol=0.01)


def test_exact_data_get_their_own_degree():
    x = np.linspace(2000, 2020, 30)
    assert [cvfit.fit_polynomial(x, y).degree for y in (0 * x + 3, 2 * x + 1, (x - 2005) ** 2)] == [0, 1, 2]
    assert str(cvfit.fit_polynomial([1, 2, 3], [-1, -3, -5], 1)) == "y = 1 - 2*x"


def test_few_points_and_a_formula_that_evaluates():
    assert cvfit.fit_polynomial([1, 2, 3, 4], [1, 4, 9, 16]).degree == 2
    assert cvfit.fit_polynomial([1, 2, 3, 4], [1.1, 1.9, 3.2, 3.9]).degree == 1
    formula = str(cvfit.fit_polynomial(np.arange(2000, 2020), (np.arange(20) - 3.1) ** 3, 3))
    assert eval(formula[4:].replace("^", "**"), {"x": 2010}) == pytest.approx(6.9**3, rel=1e-4)


def test_nearly_collinear_columns_are_refined_to_full_precision(rng):
    a, b, y = rng.normal(size=(3, 30))
    x = np.c_[a, a + 1e-11 * b]
    coef, _ = exact_fit(lambda: np.c_[np.ones(30), x].tolist(), y)
    np.testing.assert_allclose(cvfit.fit_linear(x, y).estimates()[0], coef, rtol=1e-12)


def test_tls_errors_allow_for_noise_in_x_as_a_lines_do(rng):
    points = rng.normal(0, (2, 1), (60, 2)) @ ((0.8, 0.6), (-0.6, 0.8))
    assert cvfit.fit_linear(*points.T, method="tls").coef_std[0] == pytest.approx(cvfit.fit_line(points).slope_std)
