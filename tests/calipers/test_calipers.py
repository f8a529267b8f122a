import numpy as np
import pytest
import scenes
from scenes import bar, step

import cvfit


def errors_of(rng, paint, count=10, noise=3.0, **options):
    scenes_made = [scenes.scene(rng, paint, noise=noise) for _ in range(count)]
    lines = [
        cvfit.measure_edge(image, *truth + rng.uniform(-1.5, 1.5, (2, 2)), **options) for image, truth in scenes_made
    ]
    return np.array([line.distance(truth) for line, (_, truth) in zip(lines, scenes_made, strict=True)])


def test_reaches_the_cramer_rao_bound(rng):
    information = 160 * 100**2 / (2 * np.sqrt(np.pi) * 1.0) / (3**2 + 1 / 12)
    assert scenes.rms(errors_of(rng, lambda u, v: 70 + 100 * step(v), 200)) < 1.25 * 2 / np.sqrt(information)


FLAWS = {
    "sharpened": lambda u, v: 80 + 100 * (1.6 * step(v) - 0.6 * step(v, 2.2)),
    "soft": lambda u, v: 40 + 180 * step(v, 4),
    "uneven light": lambda u, v: (70 + 90 * step(v)) * (1 + 0.002 * v + 0.001 * u),
    "glare": lambda u, v: 80 + 80 * step(v) + 0.4 * v,
    "burrs": lambda u, v: 70 + 100 * step(v - 2 * bar(u - 30, 6) + 3 * bar(u + 50, 6)),
    "dust": lambda u, v: (
        90 + 100 * step(v) - sum(70 * np.exp(-((u - 9 * k) ** 2 + (v - 2 * k) ** 2) / 5) for k in range(-6, 7, 3))
    ),
    "a neighbour": lambda u, v: 60 + 100 * step(v) - 60 * step(v - 4),
    "the edge ends": lambda u, v: 60 + 140 * step(v) * step(20 - u),
    "clipped white": lambda u, v: 50 + 230 * step(v, 1.5),
}


@pytest.mark.parametrize("flaw", FLAWS)
def test_holds_up_under(rng, flaw):
    assert scenes.rms(errors_of(rng, FLAWS[flaw])) < 0.035


def test_gamma_is_undone(rng):
    def paint(u, v):
        return 255 * (1.055 * (0.05 + 0.8 * step(v, 1.5)) ** (1 / 2.4) - 0.055)

    assert scenes.rms(errors_of(rng, paint, gamma="srgb")) < 0.02 < 0.3 < scenes.rms(errors_of(rng, paint))


def test_polarity_and_select(rng):
    y = np.indices((60, 120))[0]
    image = scenes.photograph(30 + 40 * step(y - 22) + 150 * step(y - 28) - 80 * step(y - 36), 1, rng)
    choices = [{}, {"select": "first"}, {"select": "last"}, {"select": "nearest"}, {"polarity": "light to dark"}]
    found = [cvfit.measure_edge(image, (10, 29), (110, 30), **choice).center[1] for choice in choices]
    assert found == pytest.approx([28, 22, 36, 28, 36], abs=0.03)


def test_reports_what_it_saw_and_takes_a_guide_past_the_image(rng):
    image, truth = scenes.scene(rng, lambda u, v: 60 + 120 * step(v - 3 * bar(u, 6), 1.4), length=900)
    edge = cvfit.measure_edge(image, *truth)
    assert (edge.contrast, edge.blur) == pytest.approx((120, 1.4), rel=0.03)
    assert np.linalg.norm(edge.points[~edge.inliers] - 100, axis=1).min() < 5
    assert edge.rms < edge.peak_to_valley < 0.5
    assert np.abs(edge.profile.observed - edge.profile.model).mean() < 1
    assert edge.profile.model[-1] > edge.profile.model[0]


@pytest.mark.parametrize("width", [2.5, 6, 25, 150])
def test_widths_are_unbiased(rng, width):
    scenes_made = [scenes.scene(rng, lambda u, v: 190 - 120 * bar(v, width), noise=2, size=300) for _ in range(30)]
    stripes = [cvfit.measure_width(image, *truth + 1) for image, truth in scenes_made]
    assert np.mean([stripe.width for stripe in stripes]) == pytest.approx(width, abs=0.015)
    assert stripes[0].contrast == pytest.approx(-120, rel=0.05)


@pytest.mark.parametrize("way", [1, -1])
def test_sides_and_taper(rng, way):
    image, truth = scenes.scene(rng, lambda u, v: 50 + 130 * bar(v, 12 + u * np.radians(1)), degrees=20)
    stripe = cvfit.measure_width(image, *truth[::way])
    assert (stripe.width, stripe.taper.value) == pytest.approx((12, 1), abs=0.03)
    assert [stripe.distance(side.center) for side in stripe.sides] == pytest.approx([-6, 6], abs=0.03)


@pytest.mark.parametrize(
    ("caliper", "paint", "reason"),
    [
        (cvfit.measure_edge, lambda u, v: 128 + 0.3 * v, "no edge"),
        (cvfit.measure_edge, lambda u, v: 50 + 450 * step(v, 1.5), "clipped"),
        (cvfit.measure_width, lambda u, v: 60 + 100 * step(v), "no stripe"),
        (cvfit.measure_width, lambda u, v: 200 - 150 * bar(v, 1, 1.2), "too thin"),
    ],
)
def test_refusals_give_a_reason_and_can_be_drawn(rng, caliper, paint, reason):
    image, truth = scenes.scene(rng, paint)
    with pytest.raises(cvfit.NoLineError, match=reason) as refusal:
        caliper(image, *truth)
    assert (cvfit.draw(image, refusal.value)[..., 0] != image).sum() > 300


def test_reads_only_its_band():
    row = (50 + 100 * step(np.arange(40_000) - 20_000.25)).astype(np.float32)
    huge = np.broadcast_to(row, (40_000, 40_000))  # 6 GB, if anything copied it
    assert cvfit.measure_edge(huge, (20_002, 100), (19_999, 300)).center[0] == pytest.approx(20_000.25, abs=0.005)


def test_a_distant_stripe_is_not_measured_in_place_of_a_missing_one(rng):
    image, truth = scenes.scene(rng, lambda u, v: 200 - 120 * bar(v - 60, 6), size=300)
    with pytest.raises(cvfit.NoLineError, match="no stripe"):
        cvfit.measure_width(image, *truth)
    assert cvfit.measure_width(image, *truth, search=80).width == pytest.approx(6, abs=0.03)
