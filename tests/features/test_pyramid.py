"""Layers, their noise maps and their crests."""

import numpy as np
import pictures
import pytest
import scenes
import skimage.data
from scipy import ndimage

import cvfit
from cvfit.features import pyramid
from cvfit.features.blur import blur, gaussian_taps
from cvfit.features.crests import CREST, Sieve, fill_crests
from cvfit.features.image import as_picture
from cvfit.features.noise import roughness_map


def layers_of(image, smoothing=None):
    return next(pyramid.pyramids(as_picture(image), smoothing))


@pytest.mark.parametrize("sigma", [0.8, 2.0])
def test_blur_matches_scipy(rng, sigma):
    image, taps, out = rng.integers(256, size=(37, 53), dtype=np.uint8), gaussian_taps(sigma), np.empty((37, 53), "f4")
    blur(image, 0, taps, out)
    expected = ndimage.gaussian_filter(image.astype(float), sigma, mode="nearest", radius=np.count_nonzero(taps) - 1)
    np.testing.assert_allclose(out, expected, atol=1e-3)


def test_bands_leave_no_seam(rng, monkeypatch):
    image = rng.random((200, 150, 3))
    whole = [layer.values.copy() for layer in layers_of(image)]
    monkeypatch.setattr(pyramid, "_BAND", 1)
    for layer, expected in zip(layers_of(image), whole, strict=True):
        np.testing.assert_array_equal(layer.values, expected)


@pytest.mark.parametrize("smoothing", [None, 0.5, 2, 7])
def test_each_layer_knows_its_place_and_its_blur(smoothing):
    x = np.arange(400)
    for layer in layers_of(np.tile(scenes.step(x - 201.3, 6), (400, 1)), smoothing)[:3]:
        slopes = np.diff(layer.values[len(layer.values) // 2])
        places = pyramid.in_picture(layer, np.arange(len(slopes)) + 0.5)
        centre = np.average(places, weights=slopes)
        variance = np.average((places - centre) ** 2, weights=slopes) - 36 - layer.size**2 / 12
        assert (centre, variance**0.5) == pytest.approx(
            (201.3, smoothing or layer.blur * layer.size), abs=0.03 * layer.size + 0.1
        )


def test_white_noise_reads_as_its_slopes_do_and_stripes_as_none(rng):
    noise = layers_of(rng.normal(size=(300, 300)))[0]
    assert noise.noise.mean() == pytest.approx((noise.values[:, 2:] - noise.values[:, :-2]).std(), rel=0.1)
    stripes = np.sin(scenes.coordinates((100, 100), (0, 0), 30)[1]).astype(np.float32)
    assert np.median(roughness_map(stripes)) < 0.01


def test_noise_is_local(rng):
    noise = layers_of(rng.normal(size=(100, 900)) * np.where(np.arange(900) < 450, 1, 10))[0].noise
    assert noise[:, -1].mean() / noise[:, 0].mean() == pytest.approx(10, rel=0.15)
    assert noise[:, 29].mean() > 0.7 * noise[:, -1].mean()  # just inside the noisy half


@pytest.mark.parametrize("spacing", [1, 2])
@pytest.mark.parametrize("upright", [True, False])
def test_crests_match_a_naive_search(rng, upright, spacing):
    layer, table = layers_of(pictures.texture(rng, 1, (70, 131)))[0], np.empty(10_000, CREST)
    crests = table[: fill_crests(layer, upright, Sieve(spacing, 1.0, 1.0, 0.0), table)]
    values, least = layer.values, np.kron(layer.texture, np.ones((16, 16)))[:70, :131]
    values, least = (values, least) if upright else (values.T, least.T)
    sideways, slope = (np.roll(values, -1, axis) - np.roll(values, 1, axis) for axis in (0, 1))
    before, after = (np.sign(slope) * np.roll(slope, shift, 1) for shift in (1, -1))
    is_peak = (abs(slope) > np.maximum(before, least)) & (abs(slope) >= np.maximum(after, abs(sideways)))
    u, v = np.nonzero(is_peak[1:-1, 2:-2])
    expected = np.c_[u + 1, v + 2][(u + 1) % spacing == 0]
    found = crests[np.lexsort((crests["v"], crests["u"]))]
    np.testing.assert_array_equal(found["u"], expected[:, 0])
    assert abs(found["v"] - expected[:, 1]).max() < 1
    np.testing.assert_allclose(found["tilt"], -(sideways / slope)[*expected.T], atol=1e-5)


FINDERS = [cvfit.find_edges, cvfit.find_ridges, cvfit.find_keypoints, lambda i: cvfit.find_keypoints(i, kind="blobs")]


@pytest.mark.parametrize("find", [*FINDERS, cvfit.detect_lines])
@pytest.mark.parametrize("hot", [65535, 1e9])
def test_a_hot_pixel_changes_nothing_far_away(find, hot):
    photo = skimage.data.camera().astype(np.uint16 if hot < 1e6 else float) * 4
    spoiled = photo.copy()
    spoiled[20, 20] = hot
    far = [np.sum(find(image).points[:, 1] > 260) for image in (photo, spoiled)]
    assert far[0] > 20
    assert far[1] == pytest.approx(far[0], rel=0.01)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, float])
def test_a_label_of_one_beside_a_label_of_two_hundred(dtype):
    labels = np.zeros((160, 330), dtype)
    labels[40:120, 40:120], labels[40:120, 210:290] = 1, 200
    assert sorted(cvfit.detect_lines(labels).contrast) == pytest.approx([1] * 4 + [200] * 4, rel=0.05)
    assert len(cvfit.find_keypoints(labels)) == 8


def test_noise_under_a_thin_mask_is_no_edge(rng):
    for width in (3, 7, 24):
        rim = np.ones((500, 500), bool)
        rim[width:-width, width:-width] = False
        image = rng.normal(128, 5, rim.shape)
        assert len(cvfit.detect_lines(image, mask=rim)) == 0
        assert len(cvfit.find_edges(image, mask=rim)) < 20
