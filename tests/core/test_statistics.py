import itertools

import numpy as np
import pytest
from scipy import stats

from cvfit.core import order, statistics
from cvfit.core.compiled import kernel


@kernel
def kth_smallest(values, k):
    return order.kth_smallest(values, k)


@kernel
def robust_scale(sizes, fitted):
    return statistics.robust_scale(sizes, fitted)


@kernel
def bell_over_floor(sizes, sigma, window, least):
    return statistics.bell_over_floor(sizes, sigma, window, least)


@kernel
def random_index(seed, draw, count):
    return order.random_index(seed, draw, count)


def test_quickselect_matches_sorting(rng):
    for values in (rng.random(101), rng.integers(0, 3, 50).astype(float), np.zeros(5)):
        assert [kth_smallest(values.copy(), k) for k in range(len(values))] == sorted(values)


def test_the_best_run_is_the_best_of_all_stretches(rng):
    for gains in rng.normal(size=(50, 12)):
        sums = {(a, b - 1): gains[a:b].sum() for a, b in itertools.combinations(range(13), 2)}
        first, last, gain = order.best_run(gains)
        assert (first, last) == max(sums, key=sums.get)
        assert gain == pytest.approx(max(sums.values()))
    assert order.best_run(-np.ones(3)) == (0, -1, 0)


def test_counting_sort_is_a_stable_sort_without_the_skipped(rng):
    labels = rng.integers(-1, 6, 100)
    rows, bounds = order.counting_sort(labels, 8)
    np.testing.assert_array_equal(rows, np.argsort(labels, kind="stable")[(labels < 0).sum() :])
    np.testing.assert_array_equal(np.diff(bounds), np.bincount(labels[labels >= 0], minlength=8))


def test_random_indices_are_even_and_follow_their_seed():
    draws = np.array([[random_index(seed, k, 10) for k in range(3000)] for seed in (0, 1)])
    assert stats.chisquare(np.bincount(10 * draws[0] + draws[1], minlength=100)).pvalue > 0.01
    assert stats.chisquare(np.bincount(10 * draws[0, 1:] + draws[0, :-1], minlength=100)).pvalue > 0.01


def test_the_robust_scale_is_the_standard_deviation_of_the_majority(rng):
    sizes = np.abs(rng.normal(0, 3, 40_001))
    assert robust_scale(sizes.copy(), 0) == pytest.approx(np.median(sizes) / stats.norm.ppf(0.75), rel=1e-4)
    sizes[:19_000] = 1e30
    assert robust_scale(sizes, 0) < 10


@pytest.mark.parametrize("count", [6, 10, 30])
def test_the_robust_scale_allows_for_a_line_chosen_to_fit(rng, count):
    x, scales = np.arange(count), []
    for y in rng.normal(size=(200, count)):
        pairs = itertools.islice(itertools.combinations(rng.permutation(count), 2), 60)
        scales.append(min(robust_scale(np.abs(y - y[i] - (y[j] - y[i]) / (j - i) * (x - i)), 2) for i, j in pairs))
    assert 0.9 < np.median(scales) < (1.25 if count >= 10 else 1.7)


@pytest.mark.parametrize("clutter", [0, 500, 8000])
def test_a_bell_is_told_from_its_floor(rng, clutter):
    sizes = np.abs(np.r_[rng.normal(0, 2, 4000), rng.uniform(0, 30, clutter)])
    sigma, threshold = bell_over_floor(sizes, 3.0, 30.0, 0.0)
    crossing = np.sqrt(2 * np.log(4000 * 60 / (2 * np.sqrt(2 * np.pi) * max(clutter, 1e-9))))
    assert (sigma, threshold / sigma) == pytest.approx((2, np.clip(crossing, 2.5, 4.5)), rel=0.04)
    assert bell_over_floor(np.zeros(9), 1.0, 30.0, 0.25)[0] == 0.25


def test_evidence_is_a_close_bound_on_the_binomial_tail(rng):
    for _ in range(500):
        hits, misses, chance = rng.integers(1, 80), rng.integers(0, 80), rng.uniform(0.01, 0.6)
        exact = -stats.binom.logsf(hits - 1, hits + misses, chance)
        evidence = statistics.count_evidence(hits, misses, chance)
        assert exact - (0.2 if exact > 6 else 1.5) <= evidence <= exact + 1e-9
    assert statistics.count_evidence(3, 97, 0.5) == 0


@pytest.mark.parametrize("sigmas", [0, 1, -3, 30, 100])
def test_gaussian_evidence_is_two_sided(sigmas):
    exact = -stats.norm.logsf(abs(sigmas)) - np.log(2)
    assert statistics.gaussian_evidence(sigmas) == pytest.approx(exact, rel=1e-3, abs=1e-12)


def test_noise_raises_as_many_false_alarms_as_were_allowed(rng):
    needed = statistics.evidence_needed(20_000, 200)
    assert sum(statistics.gaussian_evidence(z) > needed for z in rng.normal(size=20_000)) == pytest.approx(200, abs=40)
