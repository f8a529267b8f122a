import json
import pickle
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from scipy.special import ndtr

import cvfit

MATRIX = np.array([[500.0, 0, 322], [0, 505, 238], [0, 0, 1]])
USUAL, FISHEYE = [-0.2, 0.05, 1e-3, -2e-05, 0.01], [-0.02, 0.01, -0.003, 0.0005]
FOLDED = cvfit.Camera(MATRIX, [-0.4, 0.25, 0, 0, -0.15])
PIXELS = np.moveaxis(np.indices((480, 640), float)[::-1], 0, -1)


def rays(points):
    return np.column_stack([points, np.ones(len(points))]) @ np.linalg.inv(MATRIX).T


@pytest.mark.parametrize("count", [4, 5, 8, 12, 14])
def test_the_usual_model_is_opencvs(rng, count):
    sizes = np.array([0.15, 0.03, 0.003, 0.003, 0.01, 0.1, 0.02, 0.005, *[0.003] * 4, 0.03, 0.03])
    for _ in range(20):
        camera, ideal = (
            cvfit.Camera(MATRIX, (sizes * rng.uniform(-1, 1, 14))[:count]),
            rng.uniform(0, (640, 480), (99, 2)),
        )
        taken = cv2.projectPoints(rays(ideal), np.zeros(3), np.zeros(3), MATRIX, camera.distortion)[0].reshape(-1, 2)
        np.testing.assert_allclose(camera.distort(ideal), taken, atol=1e-8)
        np.testing.assert_allclose(camera.undistort(taken), ideal, atol=1e-6)


@pytest.mark.parametrize("skew", [0, 12])
def test_a_fisheye_is_opencvs(rng, skew):
    matrix, ideal = MATRIX + np.array([[0, skew, 0], [0, 0, 0], [0, 0, 0]]), rng.uniform(-2000, 2600, (99, 2))
    directions = np.column_stack([ideal, np.ones(99)]) @ np.linalg.inv(matrix).T
    taken = cv2.fisheye.distortPoints(directions[None, :, :2].copy(), MATRIX, np.array(FISHEYE), alpha=skew / 500)[0]
    camera = cvfit.Camera(matrix, FISHEYE, model="fisheye")
    np.testing.assert_allclose(camera.distort(ideal), taken, atol=1e-8)
    np.testing.assert_allclose(camera.undistort(taken), ideal, atol=1e-5)
    with pytest.raises(ValueError, match="folds or ends"):
        camera.undistort([(1200, 238)])  # over 90 degrees off the axis


def test_skew_alone_moves_no_point():
    camera = cvfit.Camera([[500, 30, 320], [0, 500, 240], [0, 0, 1]], np.zeros(5))
    np.testing.assert_allclose(camera.undistort(PIXELS[::40, ::40]), PIXELS[::40, ::40], atol=1e-9)


def test_any_lens_gives_the_right_point_or_none(rng):
    for _ in range(100):
        k1, k2, k3 = terms = rng.normal(0, (0.4, 0.4, 0.3))
        camera, radii = cvfit.Camera(np.diag([1.0, 1, 1]), [k1, k2, 0, 0, k3]), np.linspace(0, 3, 3000)
        bent = radii * np.polyval([*terms[::-1], 1], radii**2)
        fold = np.append(np.diff(bent) < 0, True).argmax()
        found = camera.undistort(np.outer(bent[: int(0.97 * fold)], (0.6, -0.8)))
        np.testing.assert_allclose(np.hypot(*found.T), radii[: len(found)], atol=1e-7)
        if fold < 2900 and bent[fold : fold + 50].min() < 0.999 * bent[fold]:
            assert np.isnan(camera.undistort([(1.01 * bent[fold], 0), (3 * bent[fold], 0)], strict=False)).all()
            assert np.isnan(camera.distort([(radii[fold + 40], 0)], strict=False)).all()


def test_a_pole_that_a_zero_cancels_is_no_fold():
    camera = cvfit.Camera(MATRIX, [-4.0, 0, 0, 0, 0, -4.00001, 0, 0])
    np.testing.assert_allclose(camera.undistort([(5, 5)]), [(5, 5)], atol=0.01)


def scene(camera, a, b):
    normal = np.subtract(b, a)[::-1] * (1, -1) / np.hypot(*np.subtract(b, a))
    return np.nan_to_num(ndtr((camera.undistort(PIXELS, strict=False) - a) @ normal / 1.5), nan=0.5)


@pytest.mark.parametrize(
    "camera",
    [
        FOLDED,
        cvfit.Camera(MATRIX, FISHEYE, model="fisheye"),
        cvfit.Camera([[500, 20, 320], [0, 500, 240], [0, 0, 1]], USUAL),
    ],
)
def test_lines_are_straight_through_each_lens(camera):
    ends = np.array([(80, 90), (560, 120)])
    image = scene(camera, *ends)
    detected = min(cvfit.detect_lines(image, camera=camera, min_length=300), key=lambda line: line.rms)
    measured = cvfit.measure_edge(image, *camera.distort(ends + 2), camera=pickle.loads(pickle.dumps(camera)))
    assert np.abs([detected.distance(ends), measured.distance(ends)]).max() < 0.05
    assert cvfit.draw(image, [detected, measured], magnify=1e5).shape[1] >= 640


@pytest.mark.parametrize("kind", ["edges", "ridges"])
def test_a_fisheyes_rim_makes_no_lines_of_noise(rng, kind):
    for focal in rng.uniform(150, 400, 3):
        camera = cvfit.Camera([[focal, 0, 320], [0, focal, 240], [0, 0, 1]], FISHEYE, model="fisheye")
        assert len(cvfit.detect_lines(rng.normal(128, 3, (480, 640)).round(), camera=camera, kind=kind)) <= 1


def test_past_the_fold_is_an_error():
    mask = np.zeros((480, 640), bool)
    mask[:9, :9] = True
    for call in (
        lambda: FOLDED.undistort([(2, 2)]),
        lambda: FOLDED.distort([(-400, 0)]),
        lambda: cvfit.measure_edge(PIXELS[..., 0], (2, 2), (300, 200), camera=FOLDED),
        lambda: cvfit.detect_lines(PIXELS[..., 0], mask=mask, camera=FOLDED),
    ):
        with pytest.raises(ValueError, match="lens model folds"):
            call()
    assert np.isnan(FOLDED.undistort([(np.nan, 2)])).all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((MATRIX.T, USUAL), "transposed"),
        ((2 * MATRIX, USUAL), "the form"),
        ((MATRIX, USUAL, (320, 240)), "principal point"),
        ((MATRIX / [[640], [480], [1]], USUAL, (640, 480)), "principal point"),
        ((MATRIX, USUAL, None, "fisheye"), "fisheye camera's distortion must be 4"),
    ],
)
def test_impossible_cameras(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        cvfit.Camera(*arguments)


@pytest.mark.parametrize("shape", [(240, 320), (960, 1280), (720, 960), (640, 480)])
def test_a_picture_of_another_size_is_refused(shape):
    with pytest.raises(ValueError, match="principal point"):
        cvfit.detect_lines(np.zeros(shape), camera=(MATRIX, USUAL))
    if shape[1] > 322:
        assert not len(cvfit.detect_lines(np.zeros(shape), camera=cvfit.Camera(MATRIX, USUAL, shape[::-1])))


def by_opencv(path, terms, model):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    entries = {"image_width": 640, "image_height": 480, "camera_matrix": MATRIX, "fisheye_model": int(len(terms) == 4)}
    for name, value in (entries | {"distortion_coefficients": np.array(terms), "views": np.ones((99, 6))}).items():
        storage.write(name, value)
    storage.release()


def by_ros(path, terms, model):
    path.write_text(
        "image_width: 640\nimage_height: 480\ncamera_name: Kamera für Band 1\n"
        f"camera_matrix:\n  rows: 3\n  cols: 3\n  data: {MATRIX.ravel().tolist()}\ndistortion_model: {model}\n"
        f"distortion_coefficients:\n  rows: 1\n  cols: {len(terms)}\n  data: {terms}\n",
        encoding="utf-8",
    )


def echoed(path, terms, model):
    entries = {"height": 480, "width": 640, "distortion_model": model, "D": terms, "K": MATRIX.ravel().tolist()}
    path.write_text(yaml.dump(entries | {"roi": {"width": 0}}) + "---\n")


def by_kalibr(path, terms, model):
    entries = {"camera_model": "pinhole", "intrinsics": [500, 505, 322, 238], "resolution": [640, 480]}
    path.write_text(yaml.dump({"cam0": entries | {"distortion_model": model, "distortion_coeffs": terms}}))


def as_json(path, terms, model):
    entries = {"mtx": MATRIX.tolist(), "dist": [terms], "imageSize": [640, 480], "fisheye": len(terms) == 4}
    path.write_text(json.dumps(entries, indent="\t"), encoding="utf-8-sig")


def as_npz(path, terms, model):
    np.savez(path, K=MATRIX, D=np.array([terms]).T, DIM=(640, 480), distortion_model=model, rvecs=np.array([None]))


FILES = {"a.yml": by_opencv, "a.xml": by_opencv, "a.json": by_opencv, "ros.yaml": by_ros, "info.txt": echoed}
FILES |= {"chain.yaml": by_kalibr, "plain.json": as_json, "a.npz": as_npz}


@pytest.mark.parametrize(("terms", "model"), [(USUAL, "plumb_bob"), (FISHEYE, "equidistant")])
@pytest.mark.parametrize("name", FILES)
def test_files_give_the_same_camera(tmp_path, name, terms, model):
    FILES[name](tmp_path / name, terms, model)
    camera = cvfit.Camera.read(tmp_path / name)
    assert (camera.matrix.tolist(), camera.distortion.tolist()) == (MATRIX.tolist(), terms)
    assert (camera.size, camera.model) == ((640, 480), "fisheye" if terms is FISHEYE else "pinhole")


K = f"K: {MATRIX.tolist()}\n"


@pytest.mark.parametrize("more", ["camera_model: Basler acA1300", "resolution: 720p", "width: 9\nheight: 6"])
def test_keys_that_mean_something_else(here, more):
    Path("a.yaml").write_text(f"{K}D: {[*FISHEYE, 0]}\ndistortion_model: equidistant\n{more}")
    camera = cvfit.Camera.read("a.yaml")
    assert (camera.size, camera.model, camera.distortion.tolist()) == (None, "fisheye", FISHEYE)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (K + f"D: {FISHEYE}", "either lens model"),
        (K + f"D: {USUAL}\ndistortion_model: double_sphere", "'double_sphere' is not supported"),
        (f"K: {MATRIX.T.tolist()}\nD: {USUAL}", "transposed"),
        (K + "D: [-0.03, 0.004, 0, 0]", "either lens model"),
        (K + "D: [0.9, 0, 0, 0]\nmodel: FOV", "'FOV' is not supported"),
        (K + f"D: {USUAL}\nimage_size: [320, 200]", "principal point"),
        (K, "needs camera_matrix and distortion_coefficients"),
        (K + "D: [a, b]", "entry d must be"),
        (K + "D: !!python/object/apply:os.getpid []", "coefficients"),
        (f"left:\n  {K}right:\n  {K}", r"several cameras \(left, right\)"),
        ("{", "not a calibration file"),
        ("", "not a calibration file"),
    ],
)
def test_bad_files_name_their_cause(here, text, cause):
    Path("a.yaml").write_text(text)
    with pytest.raises(ValueError, match=f"camera file a.yaml: .*{cause}"):
        cvfit.Camera.read("a.yaml")
