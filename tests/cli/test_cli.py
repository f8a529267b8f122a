import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import scenes
from footage import write_frames

import cvfit


def column(run, name):
    return [float(row[name]) for row in run.rows]


@pytest.mark.parametrize("suffix", ["png", "jpg", "svg"])
def test_the_main_job(cli, suffix):
    for _ in range(2):  # Its own overlay may be replaced.
        run = cli("fit", "images/part.png", "--method", "both", "--overlay", f"out.{suffix}")
        assert (run.status, [row["method"] for row in run.rows]) == (0, ["tls", "ols"])
    assert run.out.startswith("source,frame,line,x1,y1,x2,y2,angle,angle_std,rms,count,")
    ends = [column(run, name)[0] for name in ("x1", "y1", "x2", "y2")]
    np.testing.assert_allclose(
        ends, np.ravel(json.loads(Path("images/truth.json").read_text())["part.png"]["top"]), atol=3
    )
    assert Path(f"out.{suffix}").stat().st_size > 10_000


def test_features_regions_masks_and_angles(cli):
    cv2.imwrite("mask.png", np.uint8(np.indices((480, 720))[1] < 140) * 255)
    for words, angle in (
        (["images/spots.png", "--features", "blobs"], -24),
        (["images/form.png", "--features", "ridges"], -2.5),
        (["images/part.png", "--angle", "80,100"], -82),
        (["images/part.png", "--mask", "mask.png"], -82),
    ):
        assert column(cli("fit", *words), "angle") == pytest.approx([angle], abs=0.1)
    assert column(cli("fit", "images/part.png", "--roi", "560,150,100,200"), "x1")[0] > 560


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("fit missing.png", 1, "missing.png: no such file"),
        ("fit images/part.toml", 1, "not an image"),
        ("fit images/part.png --roi 700,0,50,50", 1, "outside the 720 x 480"),
        ("fit images/part.png --roi 300,150,30,30", 1, "no edges"),
        ("fit images/part.png --overlay ./images/../images/part.png --overwrite", 2, "overwrite an input"),
        ("fit images/part.png --overlay images/form.png", 2, "not one of cvfit's overlays"),
        ("fit images --overlay out.png", 2, "one input"),
        ("fit images/part.png --overlay no/out.png", 2, "no folder"),
        ("fit nothing*.png", 1, "no image or video matches"),
        ("measure images/part.png --from 900,9 --to 990,9", 1, "outside"),
        ("detect images/part.png --camera images/part.toml", 2, "not a calibration file"),
        ("regress images/points.csv --y z", 1, "no column 'z'"),
    ],
)
def test_errors_are_one_line(cli, words, status, cause):
    run = cli(*words.split())
    assert (run.status, run.err.count("\n")) == (status, 1)
    assert cause in run.err


@pytest.mark.parametrize(
    "words",
    ["fit a --roi 1,2", "fit a --loss huber --ransac", "measure a", "detect a --report", "detect a --frames 5:2"],
)
def test_misuse(cli, words):
    assert cli(*words.split()).status == 2


def test_tables_groups_and_valid_json(cli):
    table = "part;x;y\n=A1;3;0\n=A1;3;1\nb;0;0\nb;2;1\nb;4;2\nlone;1;1\n"
    run = cli("fit", "-", "--group", "part", stdin=table)
    assert [(row["group"], row["count"]) for row in run.rows] == [("'=A1", "2"), ("b", "3"), ("lone", "1")]
    assert [row["slope"] and float(row["slope"]) for row in run.rows] == [np.inf, pytest.approx(0.5), ""]
    assert (run.status, "lone" in run.err) == (1, True)
    lines = cli("fit", "-", "--group", "part", "--format", "jsonl", stdin=table).out.splitlines()
    first = json.loads(lines[0], parse_constant=pytest.fail)
    assert (first["angle"], first["slope"], first["group"]) == (90, None, "=A1")
    assert "±" in cli("fit", "images/points.csv", "--format", "table").out


def test_regress(cli):
    rows = [f"{a},{b},{1 + 2 * a - 3 * a * b}" for a in range(4) for b in range(4)]
    run = cli(
        "regress", "-", "--y", "z", "--degree", 2, "--prune", "--overlay", "m.svg", stdin="\n".join(["a,b,Z", *rows])
    )
    assert [row["term"] for row in run.rows] == ["1", "a", "a*b"]
    assert column(run, "coef") == pytest.approx([1, 2, -3])
    assert Path("m.svg").exists()


def test_units_and_a_calibration_file(cli):
    storage = cv2.FileStorage("lens.yml", cv2.FILE_STORAGE_WRITE)
    storage.write("camera_matrix", np.array([[900.0, 0, 360], [0, 900, 240], [0, 0, 1]]))
    storage.write("distortion_coefficients", np.zeros((5, 1)))
    storage.release()
    words = "measure images/part.png --from 255,236 --to 465,266 --width --camera lens.yml --pixel-size 0.1 --unit mm"
    run = cli(*words.split())
    assert (column(run, "width"), run.rows[0]["unit"]) == (pytest.approx([2.45], abs=0.002), "mm")


def test_all_edges_or_stripes_with_their_pitch(cli):
    y = np.indices((120, 100))[0]
    cv2.imwrite("pins.png", np.rint(30 + 150 * sum(scenes.bar(y - k, 8) for k in (30, 55, 80))).astype(np.uint8))
    words = "measure pins.png --from 10,55 --to 90,55 --all --search 40 --pixel-size 0.1 --unit mm"
    pins, edges = cli(*words.split(), "--width", "--overlay", "o.svg"), cli(*words.split())
    assert [row["pitch"] and float(row["pitch"]) for row in pins.rows] == pytest.approx(["", 2.5, 2.5], abs=0.001)
    assert column(pins, "width") + column(pins, "fwhm") == pytest.approx([0.8] * 6, abs=0.002)
    assert (column(edges, "line"), column(edges, "defects")) == ([0, 1, 2, 3, 4, 5], [0] * 6)
    assert cli("measure", "pins.png", "--from", "10,110", "--to", "90,110", "--all").status == 1
    assert cli(*words.split(), "--select", "first").status == 2


def test_the_largest_defect_is_in_the_row(cli):
    y, x = np.indices((60, 200))
    edge = 30 + scenes.bar(x - 60, 8, 0.4) - 3 * scenes.bar(x - 140, 8, 0.4)
    cv2.imwrite("chips.png", np.rint(40 + 150 * scenes.step(y - edge)).astype(np.uint8))
    (row,) = cli("measure", "chips.png", "--from", "10,30", "--to", "190,30", "--pixel-size", 2, "--unit", "um").rows
    found = [float(row[name]) for name in ("defects", "straightness", "defect_size", "defect_y")]
    assert (found, float(row["defect_x"])) == (pytest.approx([2, 6.8, -6, 27], rel=0.03), pytest.approx(140, abs=4))


def test_a_laser_line_has_no_width_to_hold_to_a_limit(cli):
    cv2.imwrite("laser.png", np.rint(20 + 200 * np.exp(-((np.indices((60, 100))[0] - 30) ** 2) / 8)).astype(np.uint8))
    run = cli("measure", "laser.png", "--from", "10,30", "--to", "90,30", "--width", "--overlay", "o.png")
    assert (run.status, run.rows[0]["width"], column(run, "fwhm")) == (0, "", pytest.approx([4.71], abs=0.1))
    for limit, verdict in (("", ""), ("max = 9", "fail")):
        Path("r.toml").write_text(f"[width.beam]\nfrom = [10, 30]\nto = [90, 30]\n{limit}")
        assert cli("measure", "laser.png", "--recipe", "r.toml").rows[0]["verdict"] == verdict


def test_refining_keeps_every_detected_line(cli):
    plain, refined = (cli("detect", "images/part.png", "--min-length", "5", *more) for more in ((), ("--refine",)))
    assert column(refined, "length") == pytest.approx(column(plain, "length"), abs=0.1)
    assert column(refined, "refined")[:4] == [1] * 4
    assert column(refined, "angle")[:4] != column(plain, "angle")[:4]


def test_a_recipe_passes_and_fails(cli):
    recipe = Path("images/part.toml")
    run = cli("measure", "images/part.png", "--recipe", recipe)
    assert column(run, "value") == pytest.approx([8, 8, -82, 1.225, 90, 13], abs=0.01)
    assert {row["overall"] for row in run.rows} == {"pass"}
    recipe.write_text(recipe.read_text().replace("13.0", "13.1"))
    run = cli("measure", "images/part.png", "images/form.png", "--recipe", recipe)
    assert [row["verdict"] for row in run.rows[:6]] == ["", "", "", "pass", "pass", "fail"]
    assert {row["overall"] for row in run.rows} == {"fail"}


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        ("tolerance = 0.01", "tolerence = 0.01", "width.slot.tolerence is not a known key; did you mean tolerance"),
        ('"left"]', '"lefty"]', "corner.square.between names 'lefty'"),
        ("to = [89, 315]", "", "edge.left.to is missing"),
        ("[140, 79]", '"140, 79"', "edge.top.from must be a point"),
        ("format = 2", "format = 3", "needs a newer cvfit"),
    ],
)
def test_recipe_mistakes_name_their_key(cli, old, new, key):
    Path("r.toml").write_text(Path("images/part.toml").read_text().replace(old, new))
    run = cli("measure", "images/part.png", "--recipe", "r.toml")
    assert (run.status, key in run.err) == (2, True)


def test_a_videos_overlay(cli, here):
    write_frames(here / "in.mp4")
    run = cli("detect", "in.mp4", "--frames", "2::3", "--overlay", "out.mp4")
    assert sorted({int(row["frame"]) for row in run.rows}) == [2, 5, 8, 11, 14, 17]
    assert len(list(cvfit.read_frames("out.mp4"))) == 6
    assert {row["source"] for row in cli("detect", "*.mp4").rows} == {"in.mp4"}


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "cvfit", "fit", "--help"], capture_output=True, text=True
    )
    assert "cvfit fit photo.jpg" in done.stdout
    assert not {line.split("|")[-1].strip() for line in done.stderr.splitlines()} & {"numba", "cv2", "numpy"}


def as_table(**columns):
    return "\n".join(",".join(map(str, row)) for row in [columns, *zip(*columns.values(), strict=True)])


def test_a_fit_has_the_errors_of_its_slope_and_intercept(cli):
    run, line = cli("fit", "images/points.csv"), cvfit.fit_line(cvfit.read_points("images/points.csv"))
    assert column(run, "slope_std") + column(run, "intercept_std") == pytest.approx(
        [line.slope_std, line.intercept_std]
    )


def test_ransac_takes_gaps_in_a_table_and_in_a_line(cli):
    x = [*range(12), *range(20, 30), 31, 32, 33, 34, 35]
    table = as_table(x=x, y=[2 * v + 1 for v in x[:-5]] + ["", "NaN", "-inf", "#N/A", "NA"])
    assert column(cli("fit", "-", "--ransac", "--overlay", "out.svg", stdin=table), "count") == [22]
    assert column(cli("fit", "-", "--lines", "auto", "--max-gap", 5, stdin=table), "count") == [12, 10]
    assert column(cli("fit", "-", "--lines", "auto", "--max-gap", 5, "--min-length", 22, stdin=table), "count") == [12]
    assert "row 24, column y: the cell is empty" in cli("fit", "-", stdin=table).err
    assert "'oops' is not a number" in cli("fit", "-", "--ransac", stdin=table + "\n1,oops").err
    assert cli("fit", "-", "--max-gap", 5, stdin=table).status == 2


@pytest.mark.parametrize(("option", "value"), [("weights", "e"), ("sigma", "e"), ("sigma", 0.5)])
def test_regress_with_errors(cli, rng, option, value):
    x, y, e = rng.uniform(1, 2, (3, 12))
    run = cli(
        "regress", "-", "--y", "y", f"--{option}", value, stdin=as_table(x=x, y=y, **{"e": e} if value == "e" else {})
    )
    model = cvfit.fit_linear(x, y, **{option: e if value == "e" else value})
    np.testing.assert_allclose([column(run, "coef"), column(run, "coef_std")], model.estimates())
    assert ("reduced_chi2" in run.rows[0]) == (option == "sigma")


def test_detected_rows_have_contrast_and_strokes_a_width(cli):
    lines = cvfit.detect_lines(cvfit.read_image("images/form.png"), kind="ridges")
    words = ["detect", "images/form.png", "--kind", "ridges", "--pixel-size", 0.5, "--unit", "mm"]
    run = cli(*words)
    assert run.out.splitlines()[0].endswith("length,unit,contrast,width")
    np.testing.assert_allclose([column(run, "contrast"), column(run, "width")], [lines.contrast, lines.width / 2], 1e-6)
    assert json.loads(cli(*words, "--format", "jsonl").out.splitlines()[3])["width"] == column(run, "width")[3]
    assert cli("detect", "images/part.png", "--faint", "--tolerance", 2).out.splitlines()[0].endswith("length,contrast")


@pytest.mark.parametrize("roi", ["60,0,200,0,130,100", "(60, 0), (200, 0), (130, 100)", "60,0 200,0 130,100"])
def test_a_polygon_is_a_region_in_every_command(cli, roi):
    cv2.imwrite("steps.png", np.uint8(40 + 80 * (np.indices((200, 200))[0] > 49) + 90 * (np.arange(200) < 20)))
    assert column(cli("detect", "steps.png", "--roi", roi), "length") == pytest.approx([70], abs=8)
    assert column(cli("fit", "steps.png", "--roi", roi), "y1") == pytest.approx([49.5], abs=0.05)
    assert cli("measure", "steps.png", "--roi", roi, "--from", "20,120", "--to", "20,180").status == 1
    assert "corner 201,0 lies outside" in cli("detect", "steps.png", "--roi", roi.replace("200", "201")).err
    assert [cli("detect", "steps.png", "--roi", bad).status for bad in ("1,2,3,4,5", "0,0,5,5,9,9")] == [2, 2]
