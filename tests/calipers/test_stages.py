"""Each stage by itself, against exact scenes and naive versions."""

import itertools

import numpy as np
import pytest
import scenes
from scenes import bar, step

from cvfit.calipers import model
from cvfit.calipers.curve import DISTANCE, VALUE, WEIGHT, curve_through, pool
from cvfit.calipers.flanks import steady_by_flank
from cvfit.calipers.search import find_candidates
from cvfit.calipers.strays import line_through
from cvfit.calipers.stretches import STRETCH, Window, cut, follow
from cvfit.calipers.strips import Source
from cvfit.core.solving import invert_in_place, solve_banded
from cvfit.geometry.moments import Axis
from cvfit.geometry.zone import minimum_zone


def strip_of(paint, degrees=23.0, reach=16.0, noise=0.0):
    image = np.random.default_rng(0).normal(paint(*scenes.coordinates((240, 240), (120.3, 119.6), degrees)), noise)
    frame = Axis(120.3, 119.6, *scenes.heading(degrees).tolist())
    return Source(image, None, None, None, None).strip(frame, 160.0, reach)


def brightness(strip, values):
    return strip.exposure.low + strip.exposure.span * values


@pytest.mark.parametrize("degrees", [0, 17, 45, 71, 90, 133, 180, 250, 315])
def test_a_strip_holds_each_pixel_once_and_knows_its_place(degrees):
    across, along = strip_of(lambda u, v: v, degrees), strip_of(lambda u, v: u, degrees)
    values, u, v, pitch, _ = across.grid
    np.testing.assert_allclose(brightness(across, values), v, atol=1e-4)
    np.testing.assert_allclose(brightness(along, along.grid.values), u, atol=1e-4)
    assert len(np.unique(np.c_[u.ravel(), v.ravel()].round(2), axis=0)) == u.size
    assert np.abs(v - pitch * (np.arange(v.shape[1]) - v.shape[1] // 2)).max() <= pitch / 2 + 1e-4
    assert np.ptp(u, axis=1).max() < 2.2


def test_specks_go_and_a_thin_crossing_line_stays():
    strip = strip_of(lambda u, v: 10 + 500 * (np.hypot(u + 40, v) < 1.2) + 500 * (abs(u - v) < 0.8), noise=1)
    values, u, v = strip.grid[:3]
    assert np.isnan(values[np.hypot(u + 40, v) < 1.1]).all()
    assert (brightness(strip, values[abs(u - v) < 0.7]) > 400).all()


@pytest.mark.parametrize(
    ("paint", "limits"),
    [
        (lambda v, noise: np.minimum(50 + 200 * step(v) + noise, 200), (-np.inf, 1)),
        (lambda v, noise: np.maximum(200 * step(v) - 20 + noise, 0), (0, np.inf)),
        (lambda v, noise: 50 + 200 * step(v) + noise, (-np.inf, np.inf)),
        (lambda v, noise: np.rint(50 + 200 * step(v)), (-np.inf, np.inf)),
    ],
)
def test_clipping_is_where_one_side_piles_up(rng, paint, limits):
    assert strip_of(lambda u, v: paint(v, rng.normal(0, 2, v.shape))).exposure[2:4] == limits


def test_the_search_lists_place_lean_contrast_and_blur():
    band = strip_of(
        lambda u, v: 100 * step(v + 22 - 0.1 * u) - 50 * step(v - 15, 3) + 8 * step(v - 35), reach=50, noise=2
    )
    offsets, leans, contrasts, blurs = np.transpose(find_candidates(band, 45))
    np.testing.assert_allclose(offsets, (-22, 15, 35), atol=0.4)
    np.testing.assert_allclose(leans, (8, 0, 0), atol=0.55)
    np.testing.assert_allclose(contrasts * band.exposure.span, (100, -50, 8), rtol=0.15)
    np.testing.assert_allclose(blurs, (1, 3, 1), atol=0.4)


@pytest.mark.parametrize("paint", [lambda u, v: 2 * v, lambda u, v: 80 * (np.hypot(abs(u) - 40, v) < 4)])
def test_the_search_passes_over_a_ramp_and_blobs_in_a_row(paint):
    assert find_candidates(strip_of(paint, noise=1), 10) == []


def traced(paint, noise=0.0):
    strip = strip_of(paint, noise=noise)
    stretches, cells = cut(strip.grid, 40)
    bins = pool(strip.grid, stretches, cells, 0.0, -5.0, 5.0, 1.0)
    return strip, stretches, cells, bins, curve_through(bins, 5.0, 1.0, 0.0)


def test_the_curve_is_the_profile_whatever_its_shape():
    def profile(v):
        return 60 * step(v) + 40 * step(v - 2, 1.5)

    strip, _, _, bins, curve = traced(lambda u, v: profile(v))
    assert (np.diff(bins[:, DISTANCE]) > 0).all()
    np.testing.assert_allclose(brightness(strip, bins[:, VALUE]), profile(bins[:, DISTANCE]), atol=0.15)
    distances = curve.start + np.arange(len(curve.heights)) / curve.per_px
    inner = np.abs(distances) < 4.5
    np.testing.assert_allclose(brightness(strip, curve.heights)[inner], profile(distances)[inner], atol=0.3)
    np.testing.assert_allclose(curve.slopes[inner], np.gradient(curve.heights, distances)[inner], atol=1e-3)


def test_a_stretch_has_its_own_shift_gain_and_level():
    strip, stretches, *_, curve = traced(lambda u, v: 50 + 0.1 * u + (100 + 0.4 * u) * step(v - 0.2 * np.sin(u / 20)))
    follow(strip.grid, stretches, curve, Window(-4.0, 4.0, 1.0), 0.0)
    shifts = stretches["v"] - 0.2 * np.sin(stretches["u"] / 20)
    assert np.ptp(shifts) < 0.02
    np.testing.assert_allclose(stretches["gain"], 1 + 0.004 * stretches["u"], atol=0.01)


def test_a_stretch_with_a_speck_counts_for_less():
    strip, stretches, *_, curve = traced(lambda u, v: 100 * step(v) + 60 * (np.hypot(u - 2, v + 3) < 1), noise=1)
    follow(strip.grid, stretches, curve, Window(-4.0, 4.0, 1.0), 0.0)
    assert stretches["variance"][20] > 20 * np.median(stretches["variance"])


@pytest.mark.parametrize(("texture", "low", "high"), [(0, 0.6, 0.85), (20, 0.95, 1.05)])
def test_flanks_help_only_if_they_are_clean(texture, low, high):
    strip, stretches, cells, _, curve = traced(lambda u, v: 100 * step(v) + texture * (abs(v) > 6) * np.sin(u / 3), 3)
    noise = follow(strip.grid, stretches, curve, Window(-4.0, 4.0, 1.0), 0.0)
    before = stretches.copy()
    for flank in ((-14.0, -3.5), (3.5, 14.0)):
        steady_by_flank(strip.grid, stretches, cells, *flank, noise)
    assert noise * strip.exposure.span == pytest.approx(3, rel=0.06)
    assert low < np.sqrt(np.mean(stretches["variance"] / before["variance"])) < high
    assert stretches["v"].std() < 1.05 * before["v"].std()


def test_the_line_drops_strays_and_their_spill(rng):
    stretches = np.zeros(40, STRETCH)
    stretches["u"], stretches["variance"], stretches["clean"] = np.linspace(-80, 80, 40), 0.01**2, 1
    stretches["v"] = 0.3 + 0.002 * stretches["u"] + rng.uniform(-0.01, 0.01, 40)
    stretches["v"][[9, 10, 30]] += 0.035, 2, -1
    stretches["variance"][20] = np.inf
    offset, slope, trusted = line_through(stretches, 0.0, 0.0, 0.0, 0.003)
    assert (offset, 80 * slope) == pytest.approx((0.3, 0.16), abs=0.005)
    assert (np.flatnonzero(stretches["trust"] < 0.5).tolist(), trusted) == ([9, 10, 20, 30], 36)


def fitted(profile, steps, ceiling=np.inf):
    bins = np.zeros((60, 4))
    bins[:, DISTANCE], bins[:, WEIGHT] = np.linspace(-12, 12, 60), 50
    bins[:, VALUE] = profile(bins[:, DISTANCE])
    optics = model.ANY_OPTICS if ceiling == np.inf else model.GAUSSIAN
    return model.fit_steps(bins, np.array(steps), 1.0, (-np.inf, -np.inf, ceiling, 0.003), tuple(optics))


def test_the_model_finds_overlapping_and_clipped_steps():
    p, *_, misfit = fitted(lambda d: 0.1 + 0.8 * bar(d - 0.2, 3, 1.1), [(0.6, -1.8), (-0.6, 1.8)])
    assert (*p[model.STEPS :], model.blur_of(p), misfit) == pytest.approx((0.8, -1.3, -0.8, 1.7, 1.1, 0), abs=0.01)
    p = fitted(lambda d: np.minimum(1.3 * step(d - 0.3, 1.2), 1), [(1.0, 0.0)], ceiling=1.0)[0]
    assert p[model.STEPS :] == pytest.approx((1.3, 0.3), abs=0.005)


def test_the_model_sees_skew_but_not_in_symmetric_optics():
    assert abs(fitted(lambda d: 1.6 * step(d) - 0.6 * step(d, 2.2), [(1.0, 0.0)])[3][0]) < 0.5
    assert abs(fitted(lambda d: 0.3 * step(d + 1.2) + 0.7 * step(d - 0.5), [(1.0, 0.0)])[3][0]) > 8


def test_small_systems_agree_with_lapack(rng):
    root, right = np.tril(np.triu(rng.normal(size=(9, 9))), 3), rng.normal(size=9)
    matrix = root.T @ root + np.eye(9)
    inverse, solution = matrix.copy(), right.copy()
    invert_in_place(inverse)
    solve_banded(np.column_stack([np.pad(matrix.diagonal(k), (0, k)) for k in range(4)]), solution)
    np.testing.assert_allclose(inverse, np.linalg.inv(matrix), atol=1e-12)
    np.testing.assert_allclose(solution, np.linalg.solve(matrix, right))


def test_the_minimum_zone_is_the_least_over_all_pairs(rng):
    for _ in range(20):
        u, v = rng.uniform(-80, 80, 15), rng.exponential(1, 15)
        slopes = [(v[a] - v[b]) / (u[a] - u[b]) for a, b in itertools.combinations(range(15), 2)]
        least = min(np.ptp(v - slope * u) / np.hypot(1, slope) for slope in slopes if abs(slope) < 0.3)
        assert minimum_zone(u, v) == pytest.approx(least, rel=1e-4)
