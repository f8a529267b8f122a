import numpy as np
import pytest
import scenes
from scenes import bar, step

import cvfit


def test_segments_become_as_accurate_as_a_caliper(rng):
    image, truth = scenes.boxes(rng)
    rough = truth + rng.uniform(-1, 1, truth.shape)
    rough[::2] = rough[::2, ::-1].copy()
    refined = cvfit.refine_lines(image, rough)
    assert scenes.rms([line.distance(side) for line, side in zip(refined, truth, strict=True)]) < 0.025
    np.testing.assert_allclose(refined.length, np.linalg.norm(rough[:, 1] - rough[:, 0], axis=1), rtol=1e-3)
    np.testing.assert_allclose(refined.contrast, 80, rtol=0.05)
    for shape in ((-1, 4), (-1, 1, 4)):
        np.testing.assert_array_equal(cvfit.refine_lines(image, rough.reshape(shape)).center, refined.center)


def test_a_row_that_cannot_be_measured_is_not_valid_and_does_not_jump(rng):
    image, truth = scenes.edge(rng, degrees=0)
    rows = [truth, truth + np.array((0, 6)), truth * np.nan, truth + 900, [truth[0], truth[0] + 3]]
    refined = cvfit.refine_lines(image, rows)
    assert refined.valid.tolist() == [True, False, False, False, False]
    assert (refined.count[1:] == 0).all()
    assert cvfit.refine_lines(image, rows, search=7).valid[1]


def test_a_weak_edge_beside_a_strong_one_stays(rng):
    image, truth = scenes.scene(rng, lambda u, v: 40 + 30 * step(v, 0.7) + 150 * step(v - 5, 0.7), noise=1)
    assert np.abs(cvfit.refine_lines(image, [truth], search=6)[0].distance(truth)).max() < 0.05


def test_strokes_are_refined_as_strokes(rng):
    image, truth = scenes.scene(rng, lambda u, v: 200 - 120 * bar(v, 5))
    for lines, kind in ((cvfit.detect_lines(image, kind="ridges"), None), ([truth + 1], "ridges")):
        (line,) = cvfit.refine_lines(image, lines, kind=kind)
        assert np.abs(line.distance(truth)).max() < 0.03
        assert line.width == pytest.approx(5, abs=0.05)
    assert not cvfit.refine_lines(image, [truth + 6 * line.normal], kind="ridges").valid.any()


def test_lines_keep_their_camera(rng):
    camera = cvfit.Camera([[400, 0, 240], [0, 400, 180], [0, 0, 1]], [-0.25, 0.05, 0, 0, 0])
    ideal = camera.undistort(np.moveaxis(np.indices((360, 480))[::-1], 0, -1))
    image = scenes.photograph(60 + 120 * step(ideal[..., 1] - 60 - 0.05 * ideal[..., 0]), 2, rng)
    refined = cvfit.refine_lines(image, cvfit.detect_lines(image, camera=camera))
    assert refined.camera is camera
    assert np.abs(refined.distance([(40, 62), (440, 82)])).max() < 0.02


def test_no_lines_and_wrong_ones():
    assert [len(cvfit.refine_lines(np.eye(30), lines)) for lines in ([], None, cvfit.Lines.of([]))] == [0, 0, 0]
    with pytest.raises(ValueError, match="lines must be"):
        cvfit.refine_lines(np.eye(30), np.zeros((5, 3)))


def test_a_thin_stroke_stays_a_stroke_however_often_it_is_refined(rng):
    image, truth = scenes.scene(rng, lambda u, v: 200 - 150 * bar(v, 0.8))
    twice = cvfit.refine_lines(image, cvfit.refine_lines(image, [cvfit.measure_width(image, *truth)]))
    assert np.abs(twice.distance(truth)).max() < 0.05
