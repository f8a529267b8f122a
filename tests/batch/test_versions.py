"""Result folders outlive new columns and new defaults."""

import contextlib
import csv
import hashlib
import json
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest
from footage import write_frames

import cvfit
from cvfit.batch.runs import in_columns

FIT = ("fit", "t.csv", "--group", "g", "--out", "out")
# What release 0.1 stored for that command.
OPTIONS_1 = dict.fromkeys(["frames", "roi", "mask", "unit", "threshold", "lines", "angle", "loss", "rng", "smoothing"])
OPTIONS_1 |= dict.fromkeys(["min_contrast", "columns", "weights", "sigma", "decimal", "sheet"])
OPTIONS_1 |= {"command": "FitJob", "pixel_size": 1.0, "features": "edges", "method": "tls", "ransac": False}
OPTIONS_1 |= {"solver": "svd", "stroke": "auto", "max_width": 16.0, "group": "g"}
ROW_1 = b'0,0,0,2,2,45,0.5,0.125,3,2.75,tls,1.0,-1e-05,"a,""1"\0'


def rows(path="out/lines.csv"):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


@contextlib.contextmanager
def record():
    with contextlib.closing(sqlite3.connect("out/cvfit.sqlite")) as db, db:
        yield db


@pytest.fixture
def format_1(here):
    Path("out").mkdir()
    with record() as db:
        db.executescript(Path(__file__).with_name("format_1.sql").read_text())


@pytest.fixture
def stored_fit(format_1):
    table = Path("t.csv").resolve()
    table.write_text("g,x,y\na,0,0\na,1,1.2\na,2,2\n")
    with record() as db:
        db.execute("UPDATE options SET json = ?", (json.dumps(OPTIONS_1),))
        db.execute("UPDATE results SET rows = ?", (ROW_1,))
        stamp = bytes(table), b"t.csv", table.stat().st_size, table.stat().st_mtime_ns
        db.execute("UPDATE sources SET path = ?, name = ?, size = ?, modified = ?", stamp)


def test_a_format_1_folder_takes_new_files(cli, format_1):
    assert cli("detect", "images/form.png", "--out", "out").status == 0
    old, new = rows()[:2]
    assert (old["source"], old["x2"], old["count"], new["source"]) == ("old.png", "90.5", "41", "images/form.png")


def test_earlier_rows_stay_until_they_are_overwritten(cli, stored_fit):
    for more in ([], ["--report"], ["--method", "tls"]):
        run = cli(*FIT, *more)
        assert (run.status, "earlier version" in run.err, "--overwrite" in run.err) == (0, True, True)
        assert Path("out/lines.csv").read_bytes().splitlines()[1] == b"t.csv,0," + ROW_1[:-1] + b",,"
    assert (rows()[0]["group"], rows()[0]["slope_std"]) == ('a,"1', "")
    assert "earlier version" in Path("out/report.html").read_text()
    assert len(list(Path("out/overlays").rglob("*.svg"))) == 1
    assert "earlier version" not in cli(*FIT, "--overwrite").err
    assert float(rows()[0]["slope_std"]) > 0


def test_asking_for_what_release_0_1_did_is_no_conflict(cli, stored_fit):
    assert cli(*FIT, "--no-stretch").status == 0


def test_a_changed_file_is_done_by_this_version(cli, stored_fit):
    Path("t.csv").write_text("g,x,y\nb,0,0\nb,1,2.2\nb,2,4\n")
    cli(*FIT)
    assert [(row["group"], bool(row["slope_std"])) for row in rows()] == [("b", True)]
    assert "earlier version" not in cli(*FIT).err


def test_a_refused_folder_keeps_its_format(cli, stored_fit):
    for words, cause in (((*FIT, "--method", "ols"), "method"), (("fit", "t.csv", "--out", "out"), "group")):
        run = cli(*words)
        assert (run.status, cause in run.err) == (2, True)
    with record() as db:
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
        db.execute("PRAGMA user_version = 99")
    assert "newer cvfit" in cli(*FIT).err


@pytest.mark.parametrize(("first", "status"), [([], 0), (["--max-width", 16], 2)])
def test_only_a_default_may_have_changed(cli, first, status):
    cli("detect", "images/form.png", "--out", "out", *first)
    before = rows()
    with record() as db:
        db.execute("UPDATE runs SET options = json_set(options, '$.max_width', 12)")
    run = cli("detect", "images/form.png", "--out", "out")
    assert (run.status, "earlier version" in run.err, rows()) == (status, status == 0, before)


def test_an_error_is_tried_again_between_kept_frames(here):
    def run(**options):
        return cvfit.run_batch("a.tif", cvfit.detect_lines, out="out", **options)

    write_frames(here / "a.tif", 4)
    list(run())
    with record() as db:
        db.execute("UPDATE runs SET version = '0.0.1'")
        db.execute("UPDATE results SET rows = ?", (b"0,1,2,3,4,5,6,7,8,9,\0",))
        db.execute("UPDATE results SET status = 'error', rows = X'' WHERE frame = 1")
    for options in ({}, {"report": True}):
        with pytest.warns(UserWarning, match="3 results.*overwrite=True"):
            list(run(**options))
        assert [row["frame"] for row in rows() if row["length"] == "9"] == ["0", "2", "3"]
        assert [row["status"] for row in rows("out/status.csv")] == ["ok"] * 4


def test_cells_move_to_their_own_columns():
    numbers = b",".join(b"%d" % k for k in range(10))
    stored = numbers + b',"x,\n""y",7\0' + numbers + b",,8\0"
    assert in_columns(stored, ["a", "b"], ["b", "new", "a"]) == numbers + b',7,,"x,\n""y"\0' + numbers + b",8,,\0"


@pytest.mark.parametrize("copied", [False, True])
def test_a_format_1_project_may_have_moved(cli, stored_fit, here, monkeypatch, copied):
    moved = here.with_name(here.name + " moved")
    (shutil.copytree if copied else shutil.move)(here, moved)
    monkeypatch.chdir(moved)
    assert (cli(*FIT).status, [row["length"] for row in rows()]) == (0, ["2.75"])


def test_a_format_1_folder_of_a_users_job_is_refused_and_kept(format_1):
    with record() as db:
        db.execute("UPDATE options SET json = ?", (json.dumps({"job": "detect_lines", "frames": None}),))
    before = Path("out/lines.csv").write_text("its rows")
    with pytest.raises(ValueError, match="no telling whether this job"):
        list(cvfit.run_batch("images/form.png", cvfit.detect_lines, out="out"))
    with record() as db:
        assert (db.execute("PRAGMA user_version").fetchone(), len(db.execute("SELECT * FROM results").fetchall())) == (
            (1,),
            1,
        )
    assert Path("out/lines.csv").stat().st_size == before


def test_a_format_1_folder_keeps_its_camera(cli, format_1):
    lens = {"K": [[900.0, 0, 360], [0, 900, 240], [0, 0, 1]], "D": [-0.1, 0, 0, 0, 0]}
    Path("lens.json").write_text(json.dumps(lens))
    arrays = {"matrix": np.array(lens["K"]), "distortion": np.array(lens["D"])}
    stored = {name: hashlib.sha256(repr(a.shape).encode() + a.tobytes()).hexdigest()[:16] for name, a in arrays.items()}
    with record() as db:
        db.execute(
            "UPDATE options SET json = json_set(json, '$.camera', json(?))", (json.dumps(stored | {"size": None}),)
        )
    assert cli("detect", "images/part.png", "--camera", "lens.json", "--out", "out").status == 0
    assert rows()[0]["source"] == "old.png"
