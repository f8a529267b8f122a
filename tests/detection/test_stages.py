"""Each stage of the detector on its own, against exact or naive answers."""

import numpy as np
import pictures
import pytest
import scenes
from scenes import bar, step

import cvfit
from cvfit.core.compiled import f32, kernel
from cvfit.detection import chance, tracks
from cvfit.detection.follow import POINT, Lead, follow
from cvfit.detection.gauges import NOTHING, EdgeGauge, StrokeGauge
from cvfit.detection.handover import PROBE, PROBES, outlook_of
from cvfit.detection.lanes import cells_needed, crest_near, lanes_of
from cvfit.detection.overlap import distinct
from cvfit.detection.radon import strong_segments
from cvfit.detection.seeds import enter_all, seed_lead
from cvfit.detection.trails import Summary, break_in, firm_end, summary_of
from cvfit.features.crests import CREST, Sieve, fill_crests
from cvfit.features.image import as_picture
from cvfit.features.pyramid import pyramids
from cvfit.geometry.moments import Moments

Y, X = np.indices((240, 60))


def upright_lanes(image):
    layer, crests = next(pyramids(as_picture(image), None))[0], np.empty(image.size, CREST)
    count = 1 + fill_crests(layer, True, Sieve(2, 2.0, 2.0, 0.0), crests[1:])
    return layer, _entered(layer, crests[:count], np.empty(cells_needed(*image.shape, 2), np.int32))


@kernel
def _entered(layer, crests, cells):
    lanes = lanes_of(layer, True, 2, crests, cells)
    enter_all(lanes, np.empty(len(crests), np.int32))
    return lanes


@kernel
def _near(lanes, station, guess, sign, widely):
    return crest_near(lanes, station, f32(guess), sign, widely)


@pytest.mark.parametrize(("widely", "reach"), [(False, 1), (True, 3)])
def test_a_look_finds_a_crest_whenever_one_is_within_reach(rng, widely, reach):
    lanes = upright_lanes(rng.normal(size=(60, 101)))[1]
    crests, found = lanes.crests, 0
    for station, guess, sign in zip(
        rng.integers(30, size=3000), rng.uniform(-3, 104, 3000), [-1, 0, 1] * 1000, strict=True
    ):
        fits = (crests["u"] == 2 * station) & (crests["rise"] != 0) & (sign * crests["rise"] >= 0)
        row = _near(lanes, station, guess, sign, widely)
        assert fits[row] if row else not (fits & (abs(crests["v"] - guess) <= reach)).any()
        found += row > 0
    assert found > 100


@kernel
def _followed(layer, lanes, gauge, sign, max_gap):
    trail, row = np.empty(lanes.stations, POINT), crest_near(lanes, 20, f32(29), sign, True)
    first, last, _ = follow(lanes, gauge, seed_lead(layer, lanes, gauge, row, 0.0), max_gap, trail)
    return trail[first : last + 1]


@pytest.mark.parametrize(("max_gap", "last"), [(3, 96), (20, 238)])
@pytest.mark.parametrize("gauge", [EdgeGauge(False), StrokeGauge(False)])
def test_following_stops_at_a_gap_unless_it_is_allowed(rng, gauge, max_gap, last):
    image = 50 + 100 * bar(X - 32.3 - 0.02 * (Y - 40), 6) * (1 - bar(Y - 104, 16)) + rng.normal(0, 1, X.shape)
    trail = _followed(*upright_lanes(image), gauge, 1, float(max_gap))
    assert 2 * trail["station"][[0, -1]] == pytest.approx([2, last], abs=2.1)
    middle = 32.3 + 0.02 * (2 * trail["station"] - 40)
    assert np.median(trail["v"] - middle) == pytest.approx(-3 * gauge.has_tilt(), abs=0.1)


def test_following_passes_a_burr_and_leaves_it_out(rng):
    image = 50 + 100 * step(X - 29 - 1.6 * bar(Y - 170, 14, 2), 0.7) + rng.normal(0, 1, X.shape)
    trail = _followed(*upright_lanes(image), EdgeGauge(False), 1, 3.0)
    assert trail["station"][-1] == 119
    assert not (abs(2 * trail["station"] - 170) < 3).any()


@kernel
def _outlook(layer, lanes, table, points):
    return outlook_of(layer, lanes, EdgeGauge(False), table[0], points, np.empty(PROBES, PROBE), np.empty(PROBES, f32))


def straight_track(v, slope=0.0, low=0, high=238, sign=1, evidence=100.0, size=1):
    row, u = np.zeros(1, tracks.TRACK), np.arange(low, high + 1, 2 * size)
    row[["v", "slope", "low", "high", "sign", "evidence", "needed", "size", "upright"]] = (
        v, slope, low - 1, high + 1, sign, evidence, 10, size, True,
    )  # fmt: skip
    return row, np.c_[u, v + slope * u].astype(np.float32)


def test_a_finer_layer_tells_rough_from_bent_and_sharp_from_soft(rng):
    def outlook(ideal):
        return _outlook(*upright_lanes(50 + 100 * ideal + rng.normal(0, 1, X.shape)), *straight_track(30, size=3))

    rough = outlook(step(X - 30 + 0.8 * pictures.wiggle(rng, Y, 2)))
    bent, shifted = outlook(step(X - 28 - 0.033 * abs(Y - 120))), outlook(step(X - 31))
    assert rough.roughness == pytest.approx(0.8, abs=0.35)
    assert (bent.roughness, shifted.roughness, shifted.offset) == pytest.approx((0, 0, 1), abs=0.1)
    assert bent.weight < 0.2 * shifted.weight
    assert (shifted.is_plain, outlook(step(X - 30, 6)).is_plain) == (True, False)


def trail_of(v, rise=10.0):
    trail = np.zeros(len(v), POINT)
    trail["station"], trail["v"], trail["rise"], trail["step"], trail["sign"] = range(len(v)), v, rise, 15, 1
    return trail


@kernel
def _break(trail):
    lead = Lead(0, NOTHING, f32(0), f32(0), f32(0), f32(0), f32(1), f32(1), f32(0))
    return break_in(trail, lead, 2, 1.0, 0.0, summary_of(trail, lead, 2).moments)


K = np.arange(100)


@pytest.mark.parametrize(
    ("shape", "row"),
    [(0.3 * K, 0), (0.04 * (K - 70).clip(0), 70), (2.0 * (K >= 35), 35), (1.0 * (K >= 35), 0), (np.sin(K), 0)],
    ids=["straight", "bend", "jump", "stair", "rough"],
)
def test_where_a_trail_breaks(rng, shape, row):
    assert _break(trail_of(shape + rng.normal(0, 0.02, 100))) == pytest.approx(row, abs=1)


def test_a_slight_bow_is_kept_and_a_deep_one_is_halved():
    assert [round(_break(trail_of(depth * (K / 49.5 - 1) ** 2)), -1) for depth in (0.7, 2)] == [0, 50]


@kernel
def _ends(trail):
    return firm_end(trail, 0, 1, f32(10), f32(1)), firm_end(trail, len(trail) - 1, -1, f32(10), f32(1))


def test_weak_and_outlying_end_points_are_dropped():
    trail = trail_of(np.zeros(20), [2, 2, *[10] * 17, 5])
    assert _ends(trail) == (2, 19)
    trail["station"][-1] += 3
    assert _ends(trail) == (2, 18)


def test_evidence_grows_with_length_straightness_and_strength():
    def evidence(length=40.0, covered=40.0, rms=0.1, rise=5.0, softness=1.0):
        summary = Summary(Moments(*[0.0] * 6), rise, rise, softness * rise / 0.7, 1.0, 0.0, 0.0, 0.0)
        return chance.evidence_of(summary, length, covered, rms, 0.05, 3.0)

    assert evidence(80, 80) == pytest.approx(2 * evidence())
    assert evidence(rise=9) > evidence() > max(evidence(rms=0.5), evidence(60), evidence(rise=3), evidence(softness=2))
    assert evidence(rise=1e3) == evidence(rise=1e6)


@pytest.mark.parametrize(
    ("second", "kept"),
    [
        ({"v": 30.4, "low": 50, "high": 150}, [(0, 200)]),
        ({"v": 31, "size": 3, "high": 198}, [(0, 200)]),
        ({"v": 30, "low": 150, "high": 300}, [(0, 200), (202, 300)]),
        ({"v": 30, "sign": -1}, [(0, 200), (0, 238)]),
        ({"v": 35}, [(0, 200), (0, 238)]),
        ({"v": -60, "slope": 0.9, "low": 70, "high": 130}, [(0, 200), (70, 130)]),
    ],
    ids=["inside", "coarser", "overlapping", "opposite", "beside", "crossing"],
)
def test_the_first_track_takes_what_two_cover(second, kept):
    work = tracks.Workspace((320, 90), 2)
    work.append(*straight_track(30, high=200))
    work.append(*straight_track(**second))
    rows = distinct(work.table, work.points, np.arange(2), (320, 90), 2, False)
    assert [(track["low"] + 1, track["high"] - 1) for track in work.table[rows]] == kept


def test_a_search_that_runs_out_of_room_loses_nothing(rng, monkeypatch):
    image = scenes.boxes(rng)[0]
    roomy = cvfit.detect_lines(image)
    monkeypatch.setattr(tracks, "_PIXELS_PER", dict.fromkeys(tracks._PIXELS_PER, 10**9))
    monkeypatch.setattr(tracks, "_LEAST_ROWS", 2)
    np.testing.assert_array_equal(cvfit.detect_lines(image).endpoints, roomy.endpoints)


@pytest.mark.parametrize(("start", "shift"), [(20, 0), (5, 63), (-9, 37), (40, 22)])
def test_the_radon_transform_finds_a_segment_with_its_naive_sum(rng, start, shift):
    response, u = np.rint(rng.normal(0, 10, (64, 900))).astype(np.int8), np.arange(64)
    v = np.rint(start + shift * u / 63).astype(int)
    for aside in (-1, 0, 1):
        response[u[v + aside >= 0], v[v + aside >= 0] + aside] -= 22 - 6 * abs(aside)
    found = strong_segments(response, 5.0, 1000)
    best = found[found["sigmas"].argmin()]
    assert (best["lanes"], best["u"]) == (64, 31.5)
    assert (best["v"], 63 * best["slope"]) == pytest.approx((start + shift / 2, shift), abs=2.1)
    assert best["sigmas"] == pytest.approx(response[u[v >= 0], v[v >= 0]].sum(dtype=int) / (10 * 64**0.5), rel=0.25)
