from pathlib import Path

import cv2
import numpy as np
import pytest
from scenes import bar, chessboard, coordinates, heading, photograph, plate, segment

import cvfit
from cvfit.geometry.camera import for_stretched

MATRIX, BARREL = np.array([[700.0, 0, 324], [0, 700, 236], [0, 0, 1]]), np.array([-0.2, 0.05, 0, 0, 0])
BOARD = ("--board", "9x6", "--square", 10, "--unit", "mm", "--out", "camera.yml")
TILTS = [(0.45, 0, 0.1), (-0.45, 0.1, 0), (0, 0.5, 0.3), (0.1, -0.5, -0.2), (0.3, 0.3, 1.0)]


class Table:
    """A plane in mm under a camera, by OpenCV's own projection."""

    def __init__(self, tilt=(0.4, -0.15, 0.05), distortion=BARREL, distance=190):
        self.pose, self.distortion = (np.array(tilt, float), np.array([0, 0, distance], float)), distortion
        pixels = np.dstack(coordinates((480, 640), (0, 0), 0)).reshape(-1, 1, 2)
        rays = (pixels - MATRIX[:2, 2]) / 700
        ideal = rays.copy()
        for _ in range(12):
            r2 = (ideal**2).sum(axis=2, keepdims=True)
            ideal = rays / (1 + distortion[0] * r2 + distortion[1] * r2**2)
        to_rays = np.column_stack([cv2.Rodrigues(self.pose[0])[0][:, :2], self.pose[1]])
        self.x, self.y = cv2.perspectiveTransform(ideal, np.linalg.inv(to_rays)).reshape(480, 640, 2).transpose(2, 0, 1)

    def pixels(self, points):
        return cv2.projectPoints(np.pad(points, ((0, 0), (0, 1))), *self.pose, MATRIX, self.distortion)[0].reshape(
            -1, 2
        )

    def turned(self, centre, degrees):
        (c, s), x, y = heading(degrees), self.x - centre[0], self.y - centre[1]
        return x * c + y * s, y * c - x * s

    def save_board(self, name, rng, bend=0.0, side=10):
        ideal = chessboard(self.x + bend * np.sin(self.y / 9), self.y, side, 0.28)
        cv2.imwrite(name, photograph(ideal, 1.5, rng))
        return name


def guide(table, centre, degrees, length):
    start, end = table.pixels(segment(centre, degrees, length))
    return "--from", "{:.0f},{:.0f}".format(*start), "--to", "{:.0f},{:.0f}".format(*end)


@pytest.mark.parametrize(
    ("distortion", "more", "within"), [(0 * BARREL, 0, 0.003), (BARREL, 0, 0.01), (BARREL, 5, 0.004)]
)
def test_a_tilted_camera_gives_true_lengths_and_angles(cli, rng, distortion, more, within):
    table = Table(distortion=distortion)
    views = [table, *(Table(tilt) for tilt in TILTS[:more])]
    run = cli("calibrate", *(view.save_board(f"{k}.png", rng) for k, view in enumerate(views)), *BOARD)
    assert (run.status, f"{more + 1} of {more + 1} used" in run.out, "residual  0.0" in run.out) == (0, True, True)
    if more:
        np.testing.assert_allclose(cvfit.Camera.read("camera.yml").matrix, MATRIX, atol=0.7)
    turns = []
    for centre, degrees in (((0, -32), 0), ((0, 32), 0), ((-45, 0), 90), ((10, 0), 40)):
        cv2.imwrite("bar.png", photograph(200 - 150 * bar(table.turned(centre, degrees)[1], 12, 0.3), 1.5, rng))
        (row,) = cli("measure", "bar.png", *guide(table, centre, degrees, 60), "--width", "--camera", "camera.yml").rows
        assert (float(row["width"]), row["unit"]) == (pytest.approx(12, abs=within), "mm")
        turns.append((float(row["angle"]) - degrees + 90) % 180)
    assert np.ptp(turns) < 0.02


def test_a_recipe_and_detection_under_a_tilted_camera(cli, rng):
    table = Table()
    cli("calibrate", table.save_board("board.png", rng), *BOARD)
    for name, pose in (("reference", ((0, 0), 0)), ("part", ((14, -3), 125))):
        u, v = table.turned(*pose)
        cv2.imwrite(f"{name}.png", photograph(50 + 140 * plate(4 * u, 4 * v), 1.5, rng))
    text = 'camera = "camera.yml"\n[locate]\nreference = "reference.png"\n[distance.length]\nbetween = ["a", "b"]\n'
    for name, x in (("a", -32.5), ("b", 32.5)):
        start, end = table.pixels(np.array([(x, -15), (x, 5)])).tolist()
        text += f"[edge.{name}]\nfrom = {start}\nto = {end}\n"
    Path("r.toml").write_text(text)
    result = cvfit.Recipe.read("r.toml").run("part.png")
    assert (result.values["length"].value, result.pose.angle) == pytest.approx((65, 125), abs=0.03)
    np.testing.assert_allclose(result.pose.apply(table.pixels(np.zeros((1, 2)))), table.pixels([(14.0, -3)]), atol=0.1)
    longest = cli("detect", "part.png", "--camera", "camera.yml").rows[0]
    assert (float(longest["length"]), longest["unit"]) == (pytest.approx(65, abs=1.5), "mm")
    Path("r.toml").write_text('unit = "in"\n' + text)
    assert "calibrated in mm" in cli("measure", "part.png", "--recipe", "r.toml").err
    assert cli("detect", "part.png", "--camera", "camera.yml", "--pixel-size", 1, "--unit", "mm").status == 2


def test_views_are_left_out_with_their_reasons(cli, rng):
    names = [Table(tilt).save_board(f"{k}.png", rng, bend=0.4 * (k == 2)) for k, tilt in enumerate(TILTS)]
    cv2.imwrite("blank.png", np.zeros((480, 640), np.uint8))
    run = cli("calibrate", *names, "blank.png", "images/part.png", "images/part.toml", *BOARD)
    assert (run.status, "4 of 8 used" in run.out) == (0, True)
    for reason in (
        "2.png: its corners are",
        "blank.png: no whole board",
        "part.png: it is 720 x 480",
        "toml: it cannot be read",
    ):
        assert reason in run.err
    assert "first view cannot give" in cli("calibrate", "2.png", *names, *BOARD, "--overwrite").err


def test_what_the_views_cannot_determine_is_refused(cli, rng):
    def refusal(*words):
        run = cli("calibrate", *BOARD, *words)
        assert (run.status, Path("camera.yml").exists()) == (1, False)
        return run.err

    flat = [Table((0, 0, turn), distance=190 + 50 * turn).save_board(f"{turn}.png", rng) for turn in (0, 0.3, 0.6)]
    assert "cannot determine the lens" in refusal(*flat)
    assert "try --board 9x6" in refusal(flat[0], "--board", "10x7")
    assert "is first, and so gives the plane" in refusal("images/form.png", *flat)
    assert "must be flat" in refusal(Table().save_board("bent.png", rng, bend=0.7))
    assert "fills more of it" in refusal(Table().save_board("small.png", rng, side=3.5))


@pytest.mark.parametrize(("name", "unit"), [("a.yml", "µm"), ("a.json", 'a"b'), ("a.XML", "<in>"), ("a.yaml", "1")])
def test_the_file_reads_back_and_is_not_replaced_unasked(cli, name, unit):
    words = ("calibrate", "images/belt/board.png", "--board", "6x9", "--square", 5, "--unit", unit, "--out", name)
    assert [cli(*words, *more).status for more in ((), (), ("--overwrite",))] == [0, 2, 0]
    plane = cvfit.Camera.read(name).plane
    assert (plane.unit, plane.pixel_size) == (unit, pytest.approx(0.125, rel=1e-4))
    np.testing.assert_allclose(plane.view, np.eye(3), atol=0.02)


def test_a_plane_both_ways_stretched_and_at_its_horizon(cli, rng):
    cli("calibrate", Table((0.7, 0, 0), 0 * BARREL).save_board("board.png", rng), *BOARD)
    camera, points = cvfit.Camera.read("camera.yml"), rng.uniform(0, 480, (50, 2))
    np.testing.assert_allclose(camera.distort(camera.undistort(points)), points, atol=1e-8)
    wide = for_stretched(camera, (2, 1), (480, 1280))
    np.testing.assert_allclose(wide.undistort(points * (2, 1) + (0.5, 0)), camera.undistort(points), atol=1e-8)
    with pytest.raises(ValueError, match="horizon"):
        camera.undistort([(320, -2000), (320, 2000)])
    Path("cut.yml").write_text(Path("camera.yml").read_text().replace("plane_unit", "unit"))
    with pytest.raises(ValueError, match="plane_unit"):
        cvfit.Camera.read("cut.yml")
