"""Weights, known errors and named columns."""

import numpy as np
import pandas as pd
import pytest

import cvfit


@pytest.mark.parametrize("count", [25, 20_000])
def test_weights_and_sigma_match_polyfit(rng, count):
    x, sigma = rng.uniform(-2, 5, count), 10 ** rng.uniform(-2, 1, count)
    y = rng.normal(1 - x + 0.5 * x**2, 1.5 * sigma)
    for options, kind in (({"weights": 7 / sigma**2}, True), ({"sigma": sigma}, "unscaled")):
        coef, covariance = np.polyfit(x, y, 2, w=1 / sigma, cov=kind)
        for model in (cvfit.fit_polynomial(x, y, 2, **options), cvfit.fit_linear(np.c_[x, x * x], y, **options)):
            np.testing.assert_allclose(model.estimates()[0], coef[::-1], rtol=1e-9)
            np.testing.assert_allclose(model.covariance, covariance[::-1, ::-1], rtol=1e-7)
    squares = ((y - np.polyval(coef, x)) / sigma) ** 2
    assert (model.reduced_chi2, model.dof) == pytest.approx((squares.sum() / (count - 3), np.inf))
    assert model.rmse**2 == pytest.approx(squares.sum() / (sigma**-2).sum())
    assert model.predict_std([2, 4]) ** 2 == pytest.approx((4, 2, 1) @ covariance @ (4, 2, 1))


@pytest.mark.parametrize("method", ["ols", "tls"])
@pytest.mark.parametrize(
    "options", [{"weights": np.arange(20) % 4}, {"sigma": 0.3}, {"sigma": 2, "weights": np.arange(20)}]
)
def test_one_predictor_is_fit_line(rng, method, options):
    x = np.linspace(0, 100, 20)
    points = rng.normal(np.c_[x, 3 - 2 * x], 0.3)
    model, line = (
        cvfit.fit_linear(*points.T, method=method, **options),
        cvfit.fit_line(points, method=method, **options),
    )
    assert (model.coef[0], model.intercept, model.count) == pytest.approx((line.slope, line.intercept, line.count))
    assert (model.coef_std[0], model.intercept_std, model.reduced_chi2, model.dof) == pytest.approx(
        (line.slope_std, line.intercept_std, line.reduced_chi2, line.dof), rel=1e-3, nan_ok=True
    )


def test_the_choice_of_terms_goes_by_the_weights(rng):
    x, sigma = rng.uniform(-1, 1, 60), np.tile((0.01, 5), 30)
    y = rng.normal(x - x**3, sigma)
    model = cvfit.fit_polynomial(x, y, sigma=sigma)
    assert (model.degree, cvfit.fit_polynomial(x, y, 4, prune=True, sigma=sigma).terms) == (3, ("1", "x", "x^3"))
    others = [[np.delete(values, k) for values in (x, y, 1 / sigma)] for k in range(60)]
    left_out = y - [np.polyval(np.polyfit(a, b, 3, w=w), at) for (a, b, w), at in zip(others, x, strict=True)]
    assert model.candidates.loo_rmse[3] ** 2 == pytest.approx(np.average(left_out**2, weights=sigma**-2))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sigma": [1, 0, 1, 1]}, r"sigma\[1\] is 0"),
        ({"sigma": np.nan}, "sigma must be above 0"),
        ({"sigma": (1, 2)}, r"shape \(4,\)"),
        ({"weights": [1, 1, -1, 1]}, r"weights\[2\]"),
        ({"weights": [0, 0, 0, 1]}, "only 1 points"),
    ],
)
def test_bad_errors_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        cvfit.fit_linear([1, 2, 3, 4], [1, 2, 3, 5], **options)


@pytest.mark.parametrize("names", [None, ["A", "B"]])
def test_a_model_predicts_by_column_name(rng, names):
    frame = pd.DataFrame(rng.normal(size=(30, 3)), columns=["a", "b", "other"])
    y = (3 * frame.a - frame.b).to_numpy()
    model = cvfit.fit_linear(frame[["a", "b"]], y, names=names)
    for x in (frame[["b", "a"]], frame, {"b": frame.b, "a": frame.a}, frame[["a", "b"]].to_numpy()):
        np.testing.assert_allclose(model.predict(x), y)
    assert model.predict(frame.iloc[4][::-1]) == pytest.approx(y[4])
    with pytest.raises(ValueError, match=r"\(a, b\), but it has a, other"):
        model.predict(frame[["a", "other"]])


def test_a_model_of_plain_arrays_goes_by_position_unless_the_names_are_its_own(rng):
    frame = pd.DataFrame(rng.normal(size=(30, 2)), columns=["a", "b"])
    y = (3 * frame.a - frame.b).to_numpy()
    np.testing.assert_allclose(cvfit.fit_linear(frame.to_numpy(), y).predict(frame), y)
    np.testing.assert_allclose(cvfit.fit_linear(frame.to_numpy(), y, names=["a", "b"]).predict(frame[["b", "a"]]), y)
    np.testing.assert_allclose(
        cvfit.fit_polynomial(frame[["a"]], frame.a**2, 2).predict(frame.a), frame.a**2, atol=1e-12
    )


def test_a_model_of_one_variable_knows_its_name_and_invents_none(rng):
    frame = pd.DataFrame(rng.normal(size=(30, 3)), columns=["x2", "x1", "c"])
    for x in (frame.x1, frame[["x1"]]):
        model = cvfit.fit_linear(x, 2 * frame.x1)
        np.testing.assert_allclose(model.predict(frame), 2 * frame.x1)
        assert model.predict(frame.iloc[3]) == pytest.approx(2 * frame.x1[3])
    np.testing.assert_allclose(cvfit.fit_linear(frame.to_numpy(), frame.x2).predict(frame), frame.x2)
