import numpy as np
import pytest
import scenes
from scenes import bar, step
from scipy import ndimage

import cvfit


def test_reaches_the_cramer_rao_bound(rng):
    information, errors = 160 * 100**2 / (2 * np.sqrt(np.pi) * 1.0) / (3**2 + 1 / 12), []
    for image, truth in (scenes.edge(rng) for _ in range(300)):
        errors.append(cvfit.measure_edge(image, *truth + rng.uniform(-1.5, 1.5, (2, 2))).distance(truth))
    assert scenes.rms(errors) < 1.18 * 2 / np.sqrt(information)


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


def test_nearest_passes_over_texture(rng):
    image, truth = scenes.scene(rng, lambda u, v: 40 + 25 * step(v) + 150 * step(v - 8), noise=1)
    found = [cvfit.measure_edge(image, *truth, select=select).contrast for select in ("nearest", "first")]
    assert found == pytest.approx([150, 25], rel=0.05)


@pytest.mark.parametrize(("size", "length"), [(0.6, 8), (-2, 6), (3, 3), (-8, 20)])
def test_a_burr_or_chip_is_left_out_and_reported(rng, size, length):
    image, truth = scenes.scene(rng, lambda u, v: 60 + 120 * step(v - size * bar(u - 20, length, 0.4)), noise=2)
    edge = cvfit.measure_edge(image, *truth)
    (defect,) = edge.defects
    assert np.abs(edge.distance(truth)).max() < 0.03
    assert edge.peak_to_valley < 0.15
    assert (defect.size, edge.straightness) == pytest.approx((size, abs(size)), abs=0.15)
    assert (np.array(defect[:2]) - truth.mean(axis=0)) @ edge.direction == pytest.approx(20, abs=length / 2 + 1)
    assert defect.length == pytest.approx(length, abs=6)


@pytest.mark.parametrize(("depth", "length"), [(7, 2.5), (9, 55), (25, 20), (60, 20)])
def test_deep_and_narrow_flaws_are_found_or_are_gaps(rng, depth, length):
    def paint(u, v):
        return ndimage.gaussian_filter(60 + 120 * step(v - depth * (abs(u) < length / 2), 0.3), 0.8)

    for _ in range(6):
        image, truth = scenes.scene(rng, paint, noise=1, degrees=rng.uniform(-2, 2))
        edge = cvfit.measure_edge(image, *truth)
        sizes = np.array([defect.size for defect in edge.defects])
        assert np.isnan(sizes).sum() == (depth > 40)
        assert depth > 40 or (sizes.max(), edge.straightness) == pytest.approx((depth, depth), abs=0.5)


def test_an_end_a_mask_and_a_shadow_are_no_defects(rng):
    image, truth = scenes.scene(
        rng, lambda u, v: (60 + 120 * step(v) * step(55 - u)) * (1 - 0.5 * step(u + v + 40, 4)), degrees=0
    )
    mask = abs(np.indices(image.shape)[1] - 110) > 12
    assert cvfit.measure_edge(image, *truth, mask=mask).defects == ()


def test_a_third_of_the_guide_is_enough(rng):
    image, truth = scenes.edge(rng, degrees=0)
    x = np.indices(image.shape)[1]
    assert cvfit.measure_edge(image, *truth, mask=x < 75).length == pytest.approx(55, abs=5)
    with pytest.raises(cvfit.NoLineError, match="most of the guide is masked"):
        cvfit.measure_edge(image, *truth, mask=x < 10)


@pytest.mark.parametrize("colours", [((120, 120, 120), (280, 280, 60)), ((280, -20, -20), (-20, 280, 280))])
def test_polarity_is_that_of_brightness_when_channels_clip(rng, colours):
    dark, light = np.array(colours)
    image, truth = scenes.scene(rng, lambda u, v: dark + (light - dark) * step(v)[..., None], noise=2)
    assert np.abs(cvfit.measure_edge(image, *truth, polarity="dark_to_light").distance(truth)).max() < 0.1


@pytest.mark.parametrize("width", [8, 30])
def test_a_stripe_reports_its_sides_burrs(rng, width):
    image, truth = scenes.scene(
        rng, lambda u, v: 50 + 130 * (step(v + width / 2) - step(v - width / 2 - 2 * bar(u, 8)))
    )
    stripe = cvfit.measure_width(image, *truth)
    assert [defect.size for defect in stripe.defects] == pytest.approx([-2], abs=0.2)
    assert (stripe.width, stripe.straightness) == (pytest.approx(width, abs=0.03), pytest.approx(1, abs=0.2))


@pytest.mark.parametrize(
    "colours", [((200, 60, 60), (60, 130, 60)), ((40, 90, 0), (180, 90, 0)), ((90, 60, 30), (400, 170, 80))]
)
def test_colour_with_equal_brightness_a_flat_channel_or_a_clipped_one(rng, colours):
    dark, light = np.array(colours)
    image, truth = scenes.scene(rng, lambda u, v: dark + (light - dark) * step(v)[..., None], noise=2)
    image[..., dark == 0] = 0
    assert np.abs(cvfit.measure_edge(image, *truth).distance(truth)).max() < 0.03


@pytest.mark.parametrize(
    ("caliper", "paint", "reason"),
    [
        (cvfit.measure_edge, lambda u, v: 128 + 0.3 * v, "no edge"),
        (cvfit.measure_edge, lambda u, v: 50 + 700 * step(v, 1.5), "clipped"),
        (cvfit.measure_width, lambda u, v: 60 + 100 * step(v), "no stripe"),
        (cvfit.measure_edge, lambda u, v: 60 + 100 * step(v - 14), "no edge"),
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
