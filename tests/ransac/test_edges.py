import numpy as np
import pytest
import scenes
import skimage.data
from scipy import ndimage

import cvfit


@pytest.mark.parametrize("min_contrast", [None, 0])
def test_an_image_of_noise_has_no_line(rng, min_contrast):
    with pytest.raises(cvfit.NoLineError):
        cvfit.ransac_line(cvfit.find_edges(rng.normal(size=(300, 300)), min_contrast=min_contrast))


def test_an_edge_in_texture_ends_where_it_does(rng):
    u, v = scenes.coordinates((512, 512), (250, 260), 25)
    patch = scenes.bar(u, 200) * scenes.step(v) * np.exp(-((v / 25) ** 2))
    image = 0.4 * skimage.data.gravel() * (1 - np.exp(-((v / 6) ** 2)) * scenes.bar(u, 200)) + 120 * patch
    line, _ = cvfit.ransac_line(cvfit.find_edges(image))
    np.testing.assert_allclose(line.endpoints, scenes.segment((250, 260), 25, 200), atol=8)


def test_on_a_photo_the_line_is_a_real_edge():
    photo = skimage.data.camera().astype(float)
    line, _ = cvfit.ransac_line(cvfit.find_edges(photo))
    places = np.linspace(*line.endpoints, 100)
    left, right = (
        ndimage.map_coordinates(photo, (places + side * line.normal).T[::-1], order=1) for side in (1.5, -1.5)
    )
    assert line.length > 100
    assert (left - right > 10).mean() > 0.9


def test_every_edge_once_or_the_first_few(rng):
    image, truth = scenes.boxes(rng, 1, 2)
    assert all(len(found) == 1 for found in scenes.matches(cvfit.ransac_lines(cvfit.find_edges(image))[0], truth))
    assert len(cvfit.ransac_lines(cvfit.find_edges(image), max_lines=3)[0]) == 3


def test_normals_face_the_brighter_side(rng):
    image = scenes.boxes(rng, 1, 2)[0]
    for line in (*cvfit.ransac_lines(cvfit.find_edges(image))[0], cvfit.ransac_line(cvfit.find_edges(image))[0]):
        ahead, behind = (image[tuple(np.rint(line.center + side * line.normal)[::-1].astype(int))] for side in (4, -4))
        assert ahead > behind


def test_a_gap_bridges_dashes_and_rows_that_are_not_finite_are_left_out(rng):
    image, truth = scenes.scene(
        rng, lambda u, v: 200 - 120 * scenes.bar(v, 3) * ((u + 35) % 130 < 70), size=400, degrees=10
    )
    found = cvfit.find_ridges(image)
    points = np.where(np.arange(len(found))[:, None] == 9, np.nan, found.points)
    strokes = cvfit.Features(points, found.normals, found.strength, found.smoothing, True)
    assert len(cvfit.ransac_lines(strokes, max_gap=40)[0]) == 3
    (line,), labels = cvfit.ransac_lines(strokes, max_gap=80)
    assert (np.abs(line.distance(truth)).max() < 0.1, line.length > 320, labels[9]) == (True, True, -1)


@pytest.mark.parametrize("step", [0.01, 0.3, 1, 70])
def test_oriented_points_in_any_unit_and_of_any_extent(step):
    for count in range(20, 130):
        t = step * np.arange(count)
        corner = np.r_[np.c_[t, 0 * t], np.c_[0 * t - 3 * step, t]], np.repeat([(0, 1), (1, 0)], count, axis=0)
        assert cvfit.ransac_lines(cvfit.Features(*corner))[0].count.tolist() == [count] * 2
