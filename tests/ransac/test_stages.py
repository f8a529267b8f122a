"""Each stage of RANSAC against its own truth."""

import numpy as np
import pytest
import scenes

from cvfit.core.compiled import kernel
from cvfit.fitting.search import Effort, Pairs, search
from cvfit.geometry.angles import ANY_ANGLE
from cvfit.geometry.lattice import NO_LATTICE
from cvfit.geometry.moments import UPRIGHT, Axis, across, along
from cvfit.ransac import labels, point_grid, sample, scorers, segments
from cvfit.ransac.fan import Fan
from cvfit.ransac.peel import peel
from cvfit.ransac.rules import rules_of
from cvfit.ransac.verdict import Judge


@kernel
def draw(sampler, trial):
    return sampler.draw(0, trial, 0.01)


@kernel
def score(scorer, axis, rival):
    return scorer.score(axis, rival)


@kernel
def best(sampler, scorer, effort):
    return search(sampler, scorer, effort)


@kernel
def gather(grid, free, axis, low, high, band, cosine):
    found = np.empty(len(free) + 1, np.int64)
    return found[: point_grid.gather(grid, free, axis, low, high, band, 1.0, cosine, found)]


def axis_through(ends):
    return Axis(*ends.mean(axis=0).tolist(), *((ends[1] - ends[0]) / np.linalg.norm(ends[1] - ends[0])).tolist())


def consensus(points, threshold, method=0):
    return scorers.Consensus(points, np.zeros(len(points)), threshold, method, ANY_ANGLE)


def level_line(rng, count=300, clutter=300, sigma=1.0):
    """Along y = 0 from x = 200 to 600, in a square of 1000."""
    line = np.c_[rng.uniform(200, 600, count), rng.normal(0, sigma, count)]
    return rng.permutation(np.vstack([line, rng.uniform((0, -500), (1000, 500), (clutter, 2))]))


def test_distinct_points_are_those_of_numpy_in_a_fair_order(rng):
    for count in (1, 2, 12, 1000):
        points = rng.integers(-6, 6, (count, 2)) * rng.choice([1.0, -1.0], (count, 2))
        found = sample.distinct_points(points, count, 3)
        assert sorted(found.tolist()) == sorted(map(list, set(map(tuple, points.tolist()))))
    first = sample.distinct_points(np.c_[np.arange(6000.0), np.arange(6000) % 3], 60, 0)
    assert np.diff(np.sort(first[:, 0])).max() < 300
    assert np.bincount(first[:, 1].astype(int)).min() > 10


def test_the_bulk_leaves_out_only_what_is_far(rng):
    points = rng.random((200, 2))
    kept, length = sample.bulk(points)
    assert (len(kept), length) == (200, pytest.approx(1.5, abs=0.3))
    points[[5, 90]] = (1e30, 0), (3, -1e4)
    kept, length = sample.bulk(points)
    assert (len(kept), length < 20) == (198, True)


def test_pairs_are_two_different_points_each_as_likely():
    points = np.array([(0, 0), (1, 0), (3, 7.0)])
    _, counts = np.unique([draw(Pairs(points), trial) for trial in range(3000)], axis=0, return_counts=True)
    np.testing.assert_allclose(counts, [500] * 6, atol=80)


def test_a_fan_sees_a_faint_line_from_most_of_its_points(rng):
    hits = []
    for _ in range(20):
        points, truth, _ = scenes.points_on_line(rng, 1000, 0.94)
        buffers = np.zeros(1000), np.zeros(1000, np.int32), np.zeros(1100, np.int32)
        fan = Fan(rng.permutation(points), ANY_ANGLE, UPRIGHT, 1.0, *buffers)
        hits += [np.abs(across(draw(fan, trial), *truth.T)).max() < 5 for trial in range(200)]
    assert np.mean(hits) > 0.7 * 0.06


@pytest.mark.parametrize("method", [0, 1])
def test_consensus_is_msac(rng, method):
    points, axis = rng.normal(0, 3, (500, 2)), Axis(1.0, 0.0, 0.6, 0.8)
    z = (points[:, 1] - (points[:, 0] - 1) * 4 / 3) * (1 if method else 0.6) / 2
    found = score(consensus(points, 2.0, method), axis, 0.0)
    assert (found.merit, found.share) == pytest.approx((np.maximum(1 - z * z, 0).sum(), np.mean(np.abs(z) <= 1)))


def test_the_search_misses_no_more_often_than_it_may(rng):
    points = rng.permutation(np.vstack([np.c_[rng.random(20), np.zeros(20)], rng.uniform(1, 2, (180, 2))]))
    for miss in (0.5, 0.05):
        found = [best(Pairs(points), consensus(points, 1e-6), Effort(0.1, miss, seed)) for seed in range(400)]
        # Exact points spoil no pairs, so twice as many succeed as the search counts on.
        assert np.mean([candidate.share < 0.1 for candidate in found]) == pytest.approx(miss**2, abs=0.1 * miss + 0.02)


def test_bands_count_like_numpy_and_choose_one_that_holds_the_line(rng):
    points = level_line(rng)
    bands = scorers.make_bands(points, scorers.Scales(1000.0, 0.0, 128.0), 15.0)
    found = score(bands, UPRIGHT, 0.0)
    assert 1.5 <= found.width <= 3
    assert found.share == pytest.approx(np.mean(np.abs(points[:, 1]) < found.width))
    for band, width in ((36, 128), (35, 96), (22, 1)):
        expected = [np.count_nonzero((y > 0) & (y < width)) for y in (points[:, 1], -points[:, 1])]
        assert bands.counts[band].tolist() == expected


def test_the_edge_of_a_cloud_is_no_band_and_nor_is_a_gentle_rise(rng):
    scales = scorers.Scales(1000.0, 0.0, 100.0)
    half = rng.uniform((0, 0), (1000, 500), (4000, 2))
    rise = rng.uniform((0, -500), (1000, 500), (40_000, 2))
    rise = np.vstack([rise, rng.uniform((0, -20), (1000, 20), (800, 2))])
    for points in (half, rise):
        assert not score(scorers.make_bands(points, scales, 10.0), UPRIGHT, 0.0).merit > 0


@pytest.mark.parametrize("clutter", [0, 300, 3000])
@pytest.mark.parametrize("width", [0.7, 2.0, 8.0])
def test_a_band_grows_to_the_true_noise_and_ends(rng, clutter, width):
    found = [segments.grow(level_line(rng, clutter=clutter), UPRIGHT, width, NO_LATTICE) for _ in range(20)]
    ends = [sorted(s.axis.x + t * s.axis.dx for t in (s.low, s.high)) for s in found]
    np.testing.assert_allclose(np.median(ends, axis=0), (200, 600), atol=3)
    assert np.percentile(np.abs(np.subtract(ends, (200, 600))), 90) < 20
    assert np.mean([(s.sigma, s.size / 300, s.spread * 12**0.5 / 400) for s in found], axis=0) == pytest.approx(
        1, abs=0.08
    )


def test_an_outline_knows_even_exact_and_tied_points(rng):
    x = rng.uniform(0, 100, 200)
    for y, turn, expected in (
        (rng.normal(0, 1, 200), 0, (False, False, False)),
        (rng.uniform(-1, 1, 200), 0, (True, False, False)),
        (0 * x + 0.3, 0, (False, True, True)),
        (x, 45, (False, True, False)),
    ):
        segment = segments.outline(np.c_[x, y], Axis(x.mean(), y.mean(), *scenes.heading(turn)), 9.0)
        assert (segment.even, segment.exact, segment.tied) == expected


def test_a_shared_point_goes_to_the_likelier_segment():
    points = np.array([(0, 0.05), (0, 0.6), (0, 2.9), (0, 3.1), (52, 0), (54, 0.0)])
    found, likelihood = np.full(6, -1), np.full(6, -np.inf)
    for label, sigma in enumerate((0.1, 1.0)):
        segment = segments.Segment(UPRIGHT, -50.0, 50.0, 3.0, 100, sigma, 29.0, False, False, False)
        labels.claim(points, segment, 3.0, label, found, likelihood)
    assert found.tolist() == [0, 1, 1, -1, 0, -1]


def test_pieces_join_only_if_they_are_in_line(rng):
    pieces = [rng.normal(np.linspace(*ends, 60), 0.3) for ends in [((0, 0), (50, 0)), ((90, 0), (140, 0))] * 2]
    pieces[2] += (0, 2)
    pieces[3][:, 1] = pieces[3][:, 1] + np.linspace(-3, 3, 60)
    assert labels.joined(np.vstack(pieces), np.arange(240) // 60)[::60].tolist() == [0, 0, 2, 3]


def test_splitting_cuts_at_gaps_and_drops_scraps():
    x = np.array([0, 1, 2, 4, 7, 8, 9, 20, 21, 21, 21, 40, 1, 2, 3.0])
    found = labels.split(np.c_[x, np.arange(15) > 11], np.r_[[0] * 11, -1, 1, 1, 1], 2.0)
    assert np.unique(found, return_inverse=True)[1].tolist() == [1, 1, 1, 1, 2, 2, 2, 0, 0, 0, 0, 0, 3, 3, 3]


def test_the_grid_gathers_what_a_full_search_does(rng):
    points, normals = rng.uniform(0, 300, (3000, 2)), rng.normal(size=(3000, 2))
    grid, free = point_grid.make_grid(points, normals, np.ones(3000), np.zeros(3000)), rng.random(3000) < 0.9
    for degrees in (0, 90, 180, *rng.uniform(0, 360, 60)):
        axis, band = Axis(*rng.uniform(-20, 320, 2), *scenes.heading(degrees).round(15)), rng.uniform(1, 60)
        facing = np.abs(normals @ scenes.heading(degrees + 90)) >= 0.5 * np.hypot(*normals.T)
        wanted = facing & (np.abs(across(axis, *points.T)) <= band) & (np.abs(along(axis, *points.T) - 20) <= 110)
        rows = grid.rows[gather(grid, free, axis, -90.0, 130.0, band, 0.5)]
        assert sorted(rows) == sorted(grid.rows[wanted[grid.rows] & free])


def test_the_search_waits_for_a_line_only_a_little_better(rng):
    points = np.c_[rng.random(200), np.r_[[0] * 30, [1] * 36, rng.uniform(2, 3, 134)]]
    found = [best(Pairs(points), consensus(points, 1e-6), Effort(0.01, 0.05, seed)) for seed in range(300)]
    assert np.mean([candidate.share < 0.17 for candidate in found]) < 0.05


def test_a_valley_is_evidence_even_if_much_lies_beyond_it(rng):
    points = np.c_[rng.random(80), np.r_[rng.uniform(-0.9, 0.9, 40), rng.uniform(3.1, 3.9, 40)]]
    bands = scorers.make_bands(points, scorers.Scales(8.0, 0.0, 1.0), 25.0)  # 38 hits in 38 at even odds
    assert score(bands, UPRIGHT, 0.0).share == pytest.approx(0.5)


def test_a_band_that_was_refused_gets_another_turn_after_the_next_line(rng):
    verdicts = iter([False])

    class Doubter(Judge):
        def is_line(self, segment, free):
            return next(verdicts, True) and super().is_line(segment, free)

    t = rng.random(150)
    points = rng.permutation(rng.normal(np.r_[np.c_[t, t][:100], np.c_[t, 3 - t][100:]], 0.001))
    found = peel(Doubter(points, rules_of(None, "tls", None, None, 0.01, False)))
    assert [segment.size for segment, _ in found] == [50, 100]
