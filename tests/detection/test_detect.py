import cv2
import numpy as np
import pytest
import scenes
import skimage.data
from scenes import bar, step

import cvfit


def assert_each_once(lines, truth, **options):
    assert [len(found) for found in scenes.matches(lines, truth, **options)] == [1] * len(truth)
    assert len(lines) == len(truth)


@pytest.mark.parametrize(
    "form", [np.asarray, lambda i: i / 255, lambda i: i.astype(">u2") * 9 + 700, lambda i: np.dstack([i] * 3)]
)
def test_each_side_once_longest_first(rng, form):
    image, truth = scenes.boxes(rng)
    lines = cvfit.detect_lines(form(image))
    assert_each_once(lines, truth, tolerance=0.15)
    assert (np.diff(lines.length) <= 1e-9).all()
    assert np.abs(lines.distance(lines.points)[lines.labels, np.arange(len(lines.points))])[lines.inliers].max() < 1
    np.testing.assert_array_equal(lines[3].points, lines[2:5][1].points)
    assert lines[3].count == lines[3].inliers.sum()


def test_faint_edges_beside_a_strong_one(rng):
    image, truth = scenes.boxes(rng, contrast=12)
    image[:, :6] = 255
    assert np.mean([len(found) == 1 for found in scenes.matches(cvfit.detect_lines(image), truth)]) > 0.85


@pytest.mark.parametrize("kind", ["edges", "ridges"])
def test_noise_and_shading_have_no_lines(rng, kind):
    shading = np.add.outer(np.arange(300), np.arange(400.0))
    for image in (rng.normal(size=(300, 400)), rng.normal(shading, 0.5), rng.random((300, 400, 3))):
        assert len(cvfit.detect_lines(image, kind=kind)) == 0


@pytest.mark.parametrize("degrees", [0, 0.5, 2, 26.6, 44, 45, 45.3, 89.5, 135])
def test_jagged_drawings(degrees):
    u, v = scenes.coordinates((300, 300), (150.2, 149.7), degrees)
    assert len(cvfit.detect_lines(v > 0)) == 1
    stroke = cvfit.detect_lines((abs(v) < 0.5) & (abs(u) < 110), kind="ridges")
    assert_each_once(stroke, scenes.segment((150.2, 149.7), degrees, 220)[None])


@pytest.mark.parametrize("blur", [3, 6])
def test_a_soft_edge_is_one_line(rng, blur):
    assert len(cvfit.detect_lines(scenes.edge(rng, 120, blur)[0])) == 1


def test_bends_and_parallels_stay_apart(rng):
    bend = scenes.scene(rng, lambda u, v: 70 + 100 * step(v - 0.03 * abs(u)), size=300)[0]
    parallels = scenes.scene(rng, lambda u, v: 40 + 70 * step(v, 0.7) + 70 * step(v - 5, 0.7))[0]
    offset = scenes.scene(rng, lambda u, v: 70 + 100 * step(v - 3 * step(u)), size=300)[0]
    assert [len(cvfit.detect_lines(image)) for image in (bend, parallels, offset)] == [2, 2, 2]


def test_gaps_and_polarity(rng):
    dashes = scenes.scene(rng, lambda u, v: 50 + 150 * bar(v, 3) * sum(bar(u - k, 30) for k in (-50, 0, 50)))[0]
    assert [len(cvfit.detect_lines(dashes, kind="ridges", max_gap=gap)) for gap in (None, 12, 22)] == [3, 3, 1]
    board = scenes.scene(rng, lambda u, v: 128 + 200 * (step(u) - 0.5) * (step(v) - 0.5))[0]
    assert [len(cvfit.detect_lines(board, ignore_polarity=flag)) for flag in (False, True)] == [4, 2]


@pytest.mark.parametrize(("width", "gap"), [(1, 4), (3, 3), (10, 4), (15, 10)])
def test_strips_between_strokes_are_not_strokes(rng, width, gap):
    def paint(u, v):
        return 200 - 120 * sum(bar(v - k * (width + gap), width, 0.7) for k in range(-2, 3)) * bar(u, 200)

    image = scenes.scene(rng, paint, size=300)[0]
    counts = [
        len(cvfit.detect_lines(i, kind="ridges", stroke=s, min_length=50))
        for i in (image, 255 - image)
        for s in ("auto", "both")
    ]
    assert counts == [5, 9, 5, 9]


@pytest.mark.parametrize("width", [1, 5, 15])
def test_strokes_run_through_crossings(rng, width):
    def paint(u, v):
        return 200 - 120 * np.maximum(bar(v, width, 0.7) * bar(u, 160), bar(u, 15, 0.7) * bar(v, 160))

    assert cvfit.detect_lines(scenes.scene(rng, paint)[0], kind="ridges").length == pytest.approx([160, 160], abs=5)


@pytest.mark.parametrize("degrees", [0, 30, 45])
def test_min_length_is_true_length(rng, degrees):
    image = scenes.scene(rng, lambda u, v: 60 + 120 * bar(u, 60) * bar(v, 30), degrees=degrees)[0]
    assert [len(cvfit.detect_lines(image, min_length=size)) for size in (25, 35, 55, 65)] == [4, 2, 2, 0]
    assert len(cvfit.detect_lines(image, angle=(degrees + 80, degrees + 100))) == 2


def test_a_mask_keeps_whole_image_coordinates(rng):
    (image, truth), mask = scenes.boxes(rng), np.zeros((320, 480), bool)
    mask[160:, 320:] = True
    assert_each_once(cvfit.detect_lines(image, mask=mask), truth[-4:], tolerance=0.15)


def test_dense_texture_and_a_long_spiral_lose_nothing():
    y, x = np.indices((400, 640))
    assert len(cvfit.detect_lines((x // 16 + y // 16) % 2 > 0)) == 39 * 25 + 24 * 40
    turns = np.linspace(0, 2 * np.pi * 20, 20_000)
    spiral = np.c_[np.cos(turns), np.sin(turns)] * (100 + 2 * turns)[:, None] + 400
    image = cv2.polylines(np.zeros((800, 800), np.uint8), [np.int32(spiral * 16)], False, 255, 2, cv2.LINE_AA, 4)
    length = np.linalg.norm(np.diff(spiral, axis=0), axis=1).sum()
    assert cvfit.detect_lines(image, kind="ridges").length.sum() > 0.9 * length


def test_a_lens_bent_edge_is_one_straight_line(rng):
    camera = cvfit.Camera([[400, 0, 240], [0, 400, 180], [0, 0, 1]], [-0.25, 0.05, 0, 0, 0])
    ideal = camera.undistort(np.moveaxis(np.indices((360, 480))[::-1], 0, -1))
    image = scenes.photograph(60 + 120 * step(ideal[..., 1] - 60 - 0.05 * ideal[..., 0]), 2, rng)
    truth = np.array([(40, 62), (440, 82)])
    assert len(cvfit.detect_lines(image)) > 1
    (detected,) = cvfit.detect_lines(image, camera=camera)
    measured = cvfit.measure_edge(image, *camera.distort(truth + 2), camera=(camera.matrix, camera.distortion))
    assert np.abs([detected.distance(truth), measured.distance(truth)]).max() < 0.03
    assert measured.rms < 0.03


def test_a_photos_lines_lie_on_its_edges():
    photo = skimage.data.rocket()
    lines = cvfit.detect_lines(photo, min_length=30)
    near_edge = cv2.dilate(cv2.Canny(photo, 20, 50), np.ones((3, 3), np.uint8))
    x, y = np.rint(np.linspace(lines.endpoints[:, 0], lines.endpoints[:, 1], 20)[2:-2]).astype(int).T
    assert len(lines) > 30
    assert (near_edge[y, x] > 0).mean() > 0.9


def test_dead_pixels_do_not_break_an_edge(rng):
    image = np.where(rng.random((200, 200)) < 0.02, np.nan, scenes.edge(rng)[0])
    assert len(cvfit.detect_lines(image)) == 1


def test_min_length_and_angle_only_filter():
    photo = skimage.data.camera()
    every = cvfit.detect_lines(photo, min_length=0)
    for shortest in (9, 15.9, 16, every.length[40]):
        kept = cvfit.detect_lines(photo, min_length=shortest, angle=(-30, 30))
        np.testing.assert_array_equal(
            kept.endpoints, every[(every.length >= shortest) & (abs(every.angle) <= 30)].endpoints
        )


@pytest.mark.parametrize("blur", [0.6, 2, 8])
def test_an_edges_contrast_is_its_step(rng, blur):
    image = scenes.edge(rng, 100, blur, size=300)[0].astype(np.uint16) * 7 + 3000
    (line,) = cvfit.detect_lines(image)
    assert (line.contrast, line.width) == pytest.approx((700, np.nan), rel=0.08, nan_ok=True)
    assert [len(cvfit.detect_lines(image, min_contrast=least)) for least in (600, 800)] == [1, 0]
    assert np.isnan(cvfit.fit_line(line.points).contrast)


@pytest.mark.parametrize("width", [3, 6, 15, 24])
@pytest.mark.parametrize("contrast", [-90, 90])
def test_a_strokes_width_and_contrast(rng, width, contrast):
    image = scenes.scene(rng, lambda u, v: 128 + contrast * bar(v, width, 0.7) * bar(u, 260), size=320)[0]
    (line,) = cvfit.detect_lines(image, kind="ridges")
    assert (line.width, line.contrast) == (pytest.approx(width, abs=0.45), pytest.approx(contrast, rel=0.15))
    assert len(cvfit.detect_lines(image, kind="ridges", max_width=width - 1.5)) == 0


@pytest.mark.parametrize(("width", "length", "count"), [(14, 45, 1), (22, 120, 0), (22, 240, 1)])
def test_a_stroke_is_up_to_16_px_or_a_tenth_of_its_length(rng, width, length, count):
    image = scenes.scene(rng, lambda u, v: 200 - 120 * bar(v, width) * bar(u, length), size=300)[0]
    assert len(cvfit.detect_lines(image, kind="ridges")) == count


def test_a_pair_of_hairlines_is_no_wide_stroke_and_sharpening_makes_none(rng):
    pair = scenes.scene(rng, lambda u, v: 200 - 150 * bar(abs(v) - 3, 1.5, 0.6) * bar(u, 160))[0]
    assert cvfit.detect_lines(pair, kind="ridges").width.round().tolist() == [2, 2]
    sharpened = scenes.scene(rng, lambda u, v: 80 + 100 * (2 * step(v, 0.8) - step(v, 2)), noise=1)[0]
    assert len(cvfit.detect_lines(sharpened, kind="ridges")) == 0


@pytest.mark.parametrize("blur", [1, 5])
def test_a_line_reaches_the_border_only_if_its_edge_does(rng, blur):
    y, x = np.indices((200, 300))
    across = cvfit.detect_lines(scenes.photograph(60 + 120 * step(y - 90 - 0.1 * x, blur), 2, rng))
    assert sorted(across.endpoints[0, :, 0]) == pytest.approx([-0.5, 299.5], abs=1)
    short = cvfit.detect_lines(scenes.photograph(60 + 120 * step(y - 90, blur) * step(x - 4 * blur, blur), 2, rng))
    assert short.endpoints[0, :, 0].min() == pytest.approx(4 * blur, abs=2 * blur)


@pytest.mark.parametrize(
    ("name", "value"), [("tolerance", -1), ("max_width", 0), ("max_gap", np.nan), ("kind", "edge")]
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        cvfit.detect_lines(np.eye(20), **{name: value})


def test_any_small_or_spoiled_picture_gives_finite_lines(rng):
    for _ in range(60):
        shape = (*rng.integers(1, 70, 2), rng.choice([1, 3]))
        image = np.where(
            rng.random(shape) < rng.choice([0, 0.05, 0.6]), np.nan, rng.integers(2, size=shape).cumsum(1) // 4 % 2
        )
        options = {
            "kind": rng.choice(["edges", "ridges"]),
            "smoothing": rng.choice([None, 0, 5]),
            "faint": rng.random() < 0.3,
        }
        lines = cvfit.detect_lines(image * 10.0 ** rng.uniform(-100, 100), max_gap=rng.choice([0, 1e9]), **options)
        assert np.isfinite([lines.length, lines.contrast, lines.angle_std]).all()
        assert np.isfinite(cvfit.find_edges(image).points).all()
