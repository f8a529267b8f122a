import math

import numpy as np
import pytest
import scenes
from scenes import bar, step

import cvfit


def stripes_of(rng, paint, count=12, noise=2.0, **options):
    cases = [scenes.scene(rng, paint, noise=noise, **options) for _ in range(count)]
    return [cvfit.measure_width(image, *truth + 1) for image, truth in cases], [truth for _, truth in cases]


@pytest.mark.parametrize("width", [2.5, 4, 6, 25, 150])
def test_widths_are_unbiased(rng, width):
    stripes, _ = stripes_of(rng, lambda u, v: 190 - 120 * bar(v, width), 20, noise=0.5, size=300)
    assert np.mean([stripe.width for stripe in stripes]) == pytest.approx(width, abs=0.01 if width < 4 else 0.002)
    assert stripes[0].contrast == pytest.approx(-120, rel=0.03)


@pytest.mark.parametrize("width", [3, 4, 6, 8])
def test_sharpening_does_not_bias_a_width(rng, width):
    stripes, _ = stripes_of(rng, lambda u, v: 90 + 60 * (2 * bar(v, width, 0.8) - bar(v, width, 2.2)))
    assert np.mean([stripe.width for stripe in stripes]) == pytest.approx(width, abs=0.015)


def test_a_gamma_widens_the_bar_of_a_width(rng):
    for stripe in stripes_of(rng, lambda u, v: 255 * (0.05 + 0.55 * bar(v, 8)) ** (1 / 2.2), noise=1)[0]:
        assert 0.5 < stripe.width - 8 < 2 * stripe.width_std


LINES = {  # the profile, and its width at half height
    "sharp": (lambda v: 180 * np.exp(-(v**2) / 2), 2.355),
    "wide": (lambda v: 180 * np.exp(-(v**2) / 72), 14.13),
    "with wings": (lambda v: 200 / (1 + v**2 / 9), 5.9),
    "saturated": (lambda v: 600 * np.exp(-(v**2) / 8), 4.71),
    "sharpened": (lambda v: 400 * (bar(v, 0.5) - 0.4 * bar(v, 0.5, 2)) + 10, 2.25),
}


@pytest.mark.parametrize("kind", LINES)
def test_a_laser_line_has_a_centre_and_no_width(rng, kind):
    profile, fwhm = LINES[kind]
    for stripe, truth in zip(*stripes_of(rng, lambda u, v: 20 + profile(v)), strict=True):
        assert math.isnan(stripe.width)
        assert math.isnan(stripe.width_std)
        assert stripe.fwhm == pytest.approx(fwhm, rel=0.08)
        assert np.abs(stripe.distance(truth)).max() < 0.03
        assert stripe.offset_std(stripe.center) < 0.1
        assert "fwhm" in repr(stripe)


@pytest.mark.parametrize("width", [1, 2, 3, 8])
def test_a_drawn_rule_is_as_wide_as_its_pixels(width):
    image = np.full((60, 60), 220, np.uint8)
    image[:, 28 : 28 + width] = 20
    stripe = cvfit.measure_width(image, (29, 5), (30, 55))
    assert (stripe.center[0], stripe.fwhm) == pytest.approx((27.5 + width / 2, width), abs=0.01)


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize(("width", "taper"), [(3, 0.3), (6, 1), (8, 2), (12, 1), (30, -2)])
def test_sides_and_taper(rng, way, width, taper):
    def paint(u, v):
        return 50 + 130 * bar(v, width + u * np.radians(taper))

    image, truth = scenes.scene(rng, paint, degrees=20, noise=1)
    stripe = cvfit.measure_width(image, *truth[::way])
    width += np.radians(taper) * (stripe.center - truth.mean(axis=0)) @ stripe.direction
    assert (stripe.width, stripe.taper.value) == (pytest.approx(width, abs=0.05), pytest.approx(taper, rel=0.06))
    assert [stripe.distance(side.center) for side in stripe.sides] == pytest.approx([-width / 2, width / 2], abs=0.04)
    assert stripe.profile.distance[0] < -width / 2 < width / 2 < stripe.profile.distance[-1]


def test_a_wedge_has_the_width_of_its_middle(rng):
    for stripe, truth in zip(
        *stripes_of(rng, lambda u, v: 50 + 150 * bar(v, 8 + u / 20, 1.5), 4, noise=1), strict=True
    ):
        along = (stripe.center - truth.mean(axis=0)) @ (truth[1] - truth[0]) / 160
        assert stripe.width == pytest.approx(8 + along / 20, abs=0.12)


def test_a_width_has_its_own_freedom(rng):
    """A wavy wire of even width wanders, but its width does not."""
    (wire,), _ = stripes_of(rng, lambda u, v: 50 + 130 * bar(v - 0.3 * np.sin(u / 9), 14), 1)
    assert wire.dof <= 8 < wire.width_dof
    assert wire.width_std < 0.01 < wire.offset_std(wire.center)


def test_a_distant_stripe_is_not_measured_in_place_of_a_missing_one(rng):
    image, truth = scenes.scene(rng, lambda u, v: 200 - 120 * bar(v - 60, 6), size=300)
    with pytest.raises(cvfit.NoLineError, match="no stripe"):
        cvfit.measure_width(image, *truth)
    assert cvfit.measure_width(image, *truth, search=80).width == pytest.approx(6, abs=0.03)


def test_a_scratch_on_a_stripe_is_not_the_stripe(rng):
    (stripe,), _ = stripes_of(rng, lambda u, v: 50 + 150 * bar(v, 70) - 6 * bar(v, 3), 1, noise=0.5)
    assert stripe.width == pytest.approx(70, abs=0.02)


def test_streaks_are_no_stripes_but_a_lone_mark_is_unless_a_search_is_given(rng):
    image, guide = scenes.scene(rng, lambda u, v: 50 + bar(v, 24) * (130 + 10 * np.sin(1.3 * v)))
    assert cvfit.measure_width(image, *guide).width == pytest.approx(24, abs=0.5)
    image, guide = scenes.scene(rng, lambda u, v: 50 + 130 * bar(v, 24) + 25 * bar(v, 5), noise=1)
    widths = [cvfit.measure_width(image, *guide, search=search).width for search in (None, 20)]
    assert widths == pytest.approx([5, 24], abs=0.1)


def test_a_weak_pin_between_strong_ones_is_listed(rng):
    image, guide = scenes.scene(rng, lambda u, v: 30 + 150 * bar(abs(v) - 18, 7) + 25 * bar(v, 7), noise=1)
    assert cvfit.measure_widths(image, *guide, stroke="bright").pitch[1:] == pytest.approx([18, 18], abs=0.05)


def test_each_side_has_its_own_contrast(rng):
    (stripe,), _ = stripes_of(rng, lambda u, v: 20 + 150 * step(v + 3) - 45 * step(v - 3), 1)
    assert sorted(side.contrast for side in stripe.sides) == pytest.approx([45, 150], rel=0.03)


@pytest.mark.parametrize(("width", "blur", "height"), [(120, 1, 1500), (8, 0.65, 420), (8, 1, 300)])
def test_a_clipped_stripe_has_a_centre_and_no_false_width(rng, width, blur, height):
    for stripe, truth in zip(*stripes_of(rng, lambda u, v: 30 + height * bar(v, width, blur), 8), strict=True):
        assert np.abs(stripe.distance(truth)).max() < 0.1
        assert not abs(stripe.width - width) > 3 * stripe.width_std


@pytest.fixture
def pins(rng):
    """Nine bright pins, 7 px wide and 18 apart, with the guide along the middle one."""
    return scenes.scene(
        rng, lambda u, v: 30 + 140 * sum(bar(v - 18 * k, 7) for k in range(-4, 5)), size=260, length=100
    )


def across(lines, guide):
    direction = (guide[1] - guide[0]) / np.linalg.norm(guide[1] - guide[0])
    return (lines.center - guide[0]) @ (direction[::-1] * (-1, 1))


def test_a_wide_search_does_not_change_a_pin(pins):
    image, guide = pins
    widths = [cvfit.measure_width(image, *guide, search=search).width for search in (None, 50, 400)]
    assert np.ptp(widths) < 0.01
    assert widths[0] == pytest.approx(7, abs=0.03)


def test_every_pin_and_edge_comes_in_the_searchs_order(pins):
    image, guide = pins
    middles = 18.0 * np.arange(-4, 5)
    found, edges = cvfit.measure_widths(image, *guide), cvfit.measure_edges(image, *guide, search=90)
    np.testing.assert_allclose(across(found, guide), middles, atol=0.03)
    np.testing.assert_allclose([found.width, found.fwhm], 7, atol=0.05)
    np.testing.assert_allclose(found.pitch, [np.nan] + 8 * [18], atol=0.03)
    assert (np.abs(found.pitch - 18) < 4 * found.pitch_std)[1:].all()
    np.testing.assert_allclose(across(edges, guide), np.add.outer(middles, (-3.5, 3.5)).ravel(), atol=0.03)
    np.testing.assert_allclose(edges[::2].pitch[1:], 18, atol=0.04)
    assert (type(found[0]), type(edges[-1]), len(edges.labels)) == (cvfit.Stripe, cvfit.Measurement, len(edges.points))


def test_stroke_and_polarity_choose_among_them(pins):
    image, guide = pins
    assert [len(cvfit.measure_widths(image, *guide, stroke=stroke)) for stroke in ("dark", "both")] == [8, 17]
    falling = cvfit.measure_edges(image, *guide, search=90, polarity="light_to_dark")
    np.testing.assert_allclose(across(falling, guide), 18 * np.arange(-4, 5) + 3.5, atol=0.03)


def test_halos_are_no_edges_and_a_clipped_edge_keeps_its_row(rng):
    image, guide = scenes.scene(rng, lambda u, v: 80 + 100 * (1.7 * step(v) - 0.7 * step(v, 2)), noise=1)
    assert len(cvfit.measure_edges(image, *guide)) == 1
    image, guide = scenes.scene(rng, lambda u, v: 20 + 60 * step(v + 25) + 900 * step(v - 25, 1.5), noise=1)
    assert cvfit.measure_edges(image, *guide, search=40).valid.tolist() == [True, False]
