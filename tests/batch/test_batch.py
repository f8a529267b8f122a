import contextlib
import csv
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
import scenes
from footage import write_frames

import cvfit


def rows(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


def tables(folder):
    return [Path(folder, name).read_bytes() for name in ("lines.csv", "status.csv")]


@pytest.fixture
def folder(here, rng):
    for name in ("10.png", "2.PNG", "sub/2.PNG", "=1+1.png"):
        Path("in", name).parent.mkdir(exist_ok=True)
        Path("in", name).write_bytes(cv2.imencode(".png", scenes.edge(rng)[0])[1].tobytes())
    cv2.imwrite("in/blank.png", np.zeros((30, 30), np.uint8))
    for name in ("bad.jpg", "notes.txt", "._2.png"):
        Path("in", name).write_text("no picture")
    return "in"


def test_each_file_has_a_result_or_a_reason_in_natural_order(cli, folder):
    cli("fit", "in/10.png", "--overlay", "in/overlay.png")
    for _ in range(2):
        assert cli("detect", folder, "in/10.png", "-r", "--out", "in/out", "--report").status == 1
        found = [(row["source"][3:], row["status"], bool(row["reason"])) for row in rows("in/out/status.csv")]
        assert found == [
            ("2.PNG", "ok", False),
            ("10.png", "ok", False),
            ("=1+1.png", "ok", False),
            ("bad.jpg", "error", True),
            ("blank.png", "no_line", True),
            ("sub/2.PNG", "ok", False),
        ]
    assert len(list(Path("in/out/overlays").rglob("*.svg"))) == 5
    assert (
        Path("in/out/lines.csv").read_text()
        == cli("detect", folder, "-r", "-j", 1).out
        == cli("detect", folder, "-r", "-j", 5).out
    )


def test_a_name_like_a_formula_stays_text(cli, folder, monkeypatch):
    monkeypatch.chdir(folder)
    assert cli("detect", "=1+1.png").rows[0]["source"] == "./=1+1.png"


def test_a_second_run_does_only_what_changed(folder):
    def run():
        return [Path(outcome.source).name for outcome in cvfit.run_batch(folder, cvfit.detect_lines, out="out")]

    assert len(run()) == 5
    assert run() == ["bad.jpg"]
    shutil.copy("images/form.png", "in/2.PNG")
    shutil.copy("images/part.png", "in/3.png")
    Path("in/10.png").unlink()
    assert run() == ["2.PNG", "3.png", "bad.jpg"]
    list(cvfit.run_batch(folder, cvfit.detect_lines, out="fresh"))
    assert tables("out") == tables("fresh")


def test_other_inputs_and_unreachable_files_keep_their_results(cli, folder):
    cli("detect", "in/2.PNG", "--out", "out")
    Path("in/2.PNG").rename("away.png")
    cli("detect", "in/2.PNG", "in/10.png", "--out", "out")
    cli("detect", "images/form.png", "--out", "out")
    assert [row["status"] for row in rows("out/status.csv")] == ["ok"] * 3


def test_a_video_resumes_at_its_frame(here):
    write_frames(here / "a.mp4")
    with contextlib.closing(cvfit.run_batch("a.mp4", cvfit.detect_lines, out="out")) as run:
        assert [next(run).frame for _ in range(7)] == list(range(7))
    assert [outcome.frame for outcome in cvfit.run_batch("a.mp4", cvfit.detect_lines, out="out")] == list(range(7, 20))
    list(cvfit.run_batch("a.mp4", cvfit.detect_lines, out="fresh"))
    assert tables("out") == tables("fresh")


@pytest.mark.parametrize("name", ["a.mp4", "images/part.png"])
def test_doing_a_file_again_for_its_pictures_risks_none_of_its_rows(here, name):
    write_frames(here / "a.mp4")
    list(cvfit.run_batch(name, cvfit.detect_lines, out="out", job_id="1"))
    before = tables("out")
    failing = cvfit.run_batch(name, lambda _: 1 / 0, out="out", job_id="1", report=True)
    assert {outcome.status for outcome in failing} == {"error"}
    assert tables("out") == before
    with contextlib.closing(cvfit.run_batch(name, cvfit.detect_lines, out="out", job_id="1", report=True)) as stopped:
        next(stopped)
    assert tables("out") == before
    list(cvfit.run_batch(name, cvfit.detect_lines, out="out", job_id="1", report=True))
    assert (tables("out"), len([*Path("out").rglob("*.svg")])) == (before, len(rows("out/status.csv")))


def test_trying_failed_frames_again_keeps_the_later_ones(here):
    frames = write_frames(here / "a.tif", 8)

    def run(*bad):
        def job(image):
            return 1 / all((image != frames[k]).any() for k in bad)

        return cvfit.run_batch("a.tif", job, out="out", job_id="1")

    def failed():
        statuses = [row["status"] for row in rows("out/status.csv")]
        assert len(statuses) == 8
        return [k for k, status in enumerate(statuses) if status == "error"]

    list(run(2, 5))
    with contextlib.closing(run()) as stopped:
        assert next(stopped).frame == 2
    assert failed() == [5]
    list(run(6))
    assert failed() == []


def test_any_result_or_exception_of_a_users_job(folder):
    def job(image):
        return {"ratio": 200 / int(image.max())}

    outcomes = list(cvfit.run_batch(["in/blank.png", "images/form.png"], job, out="out"))
    assert outcomes[0].reason == "ZeroDivisionError: division by zero"
    assert rows("out/lines.csv")[0]["value"] == f'{{"ratio":{outcomes[1].result["ratio"]}}}'
    with pytest.raises(ValueError, match="by another job"):
        list(cvfit.run_batch(folder, lambda image: 1, out="out"))


def test_folders_are_not_mixed(cli, folder):
    cli("detect", folder, "--out", "out")
    before = tables("out")
    for words, cause in ((["--out", "out", "--min-length", 50], "min_length"), (["--out", "images"], "did not write")):
        run = cli("detect", folder, *words)
        assert (run.status, cause in run.err, tables("out")) == (2, True, before)
    with contextlib.closing(cvfit.run_batch(folder, cvfit.detect_lines, out="busy")) as going:
        next(going)
        assert "still going" in cli("detect", folder, "--out", "busy", "--overwrite").err
    Path("out/mine.txt").write_text("keep")
    cli("detect", folder, "--out", "out", "--min-length", 500, "--overwrite")
    assert (rows("out/lines.csv"), Path("out/mine.txt").read_text()) == ([], "keep")


def many_files(count=150):
    Path("many").mkdir()
    for k in range(count):
        shutil.copy("images/part.png", f"many/{k}.png")


def start(*words, **options):
    return subprocess.Popen([sys.executable, "-m", "cvfit", *words], stderr=subprocess.PIPE, text=True, **options)


def wait_for(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs signals and file size limits")
@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT", "full disk"])
def test_an_interrupted_run_loses_nothing(cli, how):
    import resource

    many_files()
    cli("detect", "many", "--out", "whole")
    if how == "full disk":
        process = start(
            "detect",
            "many",
            "--out",
            "out",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000,) * 2),
        )
    else:
        process, log = (
            start("detect", "many", "--out", "out", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)),
            Path("out/cvfit.sqlite-wal"),
        )
        wait_for(lambda: log.exists() and log.stat().st_size > 1_000_000)
        process.send_signal(getattr(signal, how))
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    assert "from an earlier run" in cli("detect", "many", "--out", "out").err
    assert tables("out") == tables("whole")


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker(cli):
    import distributed

    many_files(200)
    cli("detect", "many", "--out", "local")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        victim, log = next(iter(client.run(os.getpid).values())), Path("out/cvfit.sqlite-wal")
        process = start("detect", "many", "--out", "out", "--scheduler", cluster.scheduler_address)
        wait_for(lambda: process.poll() is not None or (log.exists() and log.stat().st_size > 1_000_000))
        assert process.poll() is None
        os.kill(victim, signal.SIGKILL)
        assert "200 ok" in process.communicate(timeout=200)[1]
    assert tables("out") == tables("local")


@pytest.mark.parametrize("value", [-1e-7, -2.5e20, -3, 0.5])
def test_a_jobs_number_stays_a_number(here, value):
    list(cvfit.run_batch("images/part.png", lambda _: value, out="out"))
    assert float(rows("out/lines.csv")[0]["value"]) == value


def test_text_like_a_number_but_for_a_formula_stays_text(cli):
    Path("t.csv").write_text("g,x,y\n" + "".join(f"{g},{k},{k * k}\n" for g in ("-1e-7", "-1+A1") for k in range(3)))
    assert [row["group"] for row in cli("fit", "t.csv", "--group", "g", "--columns", "x,y").rows] == ["-1e-7", "'-1+A1"]


def test_a_table_may_have_any_ending(cli):
    shutil.copy("images/points.csv", "run.lvm")
    shutil.copy("images/part.png", "part.dump")
    for name, usual in (("run.lvm", "points.csv"), ("part.dump", "part.png")):
        assert cli("fit", name).rows[0]["angle"] == cli("fit", f"images/{usual}").rows[0]["angle"]
