import numpy as np
import pytest
import scenes

import cvfit


@pytest.mark.parametrize("degrees", [0, 0.3, 27, 45, 90, 200])
def test_edge_points_lie_on_the_edge_and_face_its_bright_side(degrees):
    v = scenes.coordinates((120, 120), (60.3, 59.8), degrees)[1]
    edges, normal = cvfit.find_edges(scenes.step(v)), scenes.heading(degrees + 90)
    assert len(edges) > 100
    assert scenes.rms((edges.points - (60.3, 59.8)) @ normal) < 0.01
    assert (edges.normals @ normal).min() > 0.999


@pytest.mark.parametrize("blur", [1, 3, 9])
def test_a_soft_edge_has_one_point_for_each_pixel(rng, blur):
    edges = cvfit.find_edges(scenes.edge(rng, 120, blur, size=300, degrees=0)[0])
    on_edge = edges[abs(edges.points[:, 1] - 150) < 3]
    assert len(on_edge) == pytest.approx(300, rel=0.2)
    assert len(edges) - len(on_edge) < 8 * blur  # Noise on its slope gives a few more.
    assert 0.25 * blur < np.median(on_edge.scales) < blur


def test_smoothing_fixes_one_scale(rng):
    image = scenes.edge(rng, 120, 3)[0]
    for smoothing in (0.5, 2, 6):
        assert np.unique(cvfit.find_edges(image, smoothing=smoothing).scales) == pytest.approx([smoothing], abs=0.01)


def test_strength_is_in_the_images_units():
    image = np.where(np.arange(40) < 20, 1000, 1300).astype(np.uint16) * np.ones((30, 1), np.uint16)
    np.testing.assert_allclose(cvfit.find_edges(image).strength, 300, rtol=0.1)
    assert len(cvfit.find_edges(image, min_contrast=400)) == 0


@pytest.mark.parametrize("hue", [(1, -0.509, 0), (1, 0, -1), (1, -1, 1)])
def test_colours_of_equal_brightness_make_an_edge(rng, hue):
    v = scenes.coordinates((100, 100), (50, 50), 20)[1]
    image = scenes.photograph(128 + 70 * (scenes.step(v)[..., None] - 0.5) * hue, 2, rng)
    rgb, bgr = cvfit.find_edges(image), cvfit.find_edges(image[..., ::-1])
    np.testing.assert_allclose(rgb.points, bgr.points, atol=1e-3)
    (line,) = cvfit.detect_lines(image)
    assert (line.angle, line.length) == (pytest.approx(20, abs=0.1), pytest.approx(106.4, abs=2))


@pytest.mark.parametrize("outside", [0, 1e9, np.nan])
def test_a_masks_outline_is_no_edge(rng, outside):
    u, v = scenes.coordinates((150, 150), (75, 75), 10)
    mask = np.hypot(u, v) < 50
    image = np.where(mask, 100 + 50 * scenes.step(v) + rng.normal(0, 1, v.shape), outside)
    edges = cvfit.find_edges(image, mask=None if np.isnan(outside) else mask)
    off = np.abs((edges.points - 75) @ scenes.heading(100))
    assert (off < 0.3).sum() > 85
    assert (off >= 0.3).sum() <= 1
    assert len(cvfit.find_keypoints(np.where(mask, 100, outside), mask=mask)) == 0


def test_even_shading_has_no_edges():
    ramp = np.add.outer(0.11 * np.arange(200), 0.3 * np.arange(300))
    assert [len(cvfit.find_edges(image)) for image in (ramp, ramp.astype(np.uint8))] == [0, 0]


@pytest.mark.parametrize("width", [1, 3, 8, 15])
@pytest.mark.parametrize("contrast", [-90, 90])
def test_ridge_points_lie_on_the_strokes_middle(rng, width, contrast):
    image, truth = scenes.scene(rng, lambda u, v: 128 + contrast * scenes.bar(v, width, 0.7), noise=2)
    ridges = cvfit.find_ridges(image)
    assert len(ridges) > 180
    assert np.percentile(np.abs(cvfit.fit_line(truth).distance(ridges)), 98) < 0.3
    assert len(cvfit.find_ridges(image, stroke="dark" if contrast > 0 else "bright")) < 4


@pytest.mark.parametrize("degrees", [0, 17, 45])
def test_corners_are_sub_pixel(rng, degrees):
    u, v = scenes.coordinates((200, 200), (100.3, 99.6), degrees)
    found = cvfit.find_keypoints(scenes.photograph(60 + 120 * scenes.bar(u, 100) * scenes.bar(v, 60), 2, rng)).points
    truth = [
        (100.3, 99.6) + a * scenes.heading(degrees) + b * scenes.heading(degrees + 90)
        for a in (-50, 50)
        for b in (-30, 30)
    ]
    assert len(found) == 4
    assert np.linalg.norm(found[:, None] - truth, axis=2).min(axis=0).max() < 0.3


@pytest.mark.parametrize("radius", [2, 5, 14])
@pytest.mark.parametrize("contrast", [-90, 90])
def test_blobs_are_found_once_at_their_centres(rng, radius, contrast):
    (y, x), truth = np.indices((160, 400)), np.array([(70.3, 80.6), (200.5, 70.1), (330.8, 90.4)])
    spots = sum(scenes.step(radius - np.hypot(x - a, y - b)) for a, b in truth)
    found = cvfit.find_keypoints(scenes.photograph(128 + contrast * spots, 2, rng), kind="blobs").points
    np.testing.assert_allclose(found[found[:, 0].argsort()], truth, atol=0.15)


@pytest.mark.parametrize("kind", ["corners", "blobs"])
def test_noise_and_a_plain_edge_have_no_keypoints(rng, kind):
    assert len(cvfit.find_keypoints(rng.normal(size=(300, 300)), kind=kind)) == 0
    assert len(cvfit.find_keypoints(scenes.edge(rng, degrees=25)[0], kind=kind)) == 0


@pytest.mark.parametrize(
    "discs",
    [
        [(x, y, 10) for x in range(60, 341, 30) for y in range(60, 241, 30)],
        [(49, 150, 45)],
        [(150, 150, 30), (215, 150, 30)],
        [(150, 150, 30), (190, 150, 4)],
    ],
)
def test_crowded_blobs_keep_their_count_and_places(rng, discs):
    y, x = np.indices((300, 400))
    image = scenes.photograph(200 - 140 * sum(scenes.step(r - np.hypot(x - a, y - b)) for a, b, r in discs), 2, rng)
    found = cvfit.find_keypoints(image, kind="blobs").points
    assert len(found) == len(discs)
    assert np.linalg.norm(found[:, None] - np.array(discs)[:, :2], axis=2).min(axis=0).max() < 0.4
