"""A result folder spares its inputs, follows its project, and knows its job."""

import csv
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import cvfit

TABLE = "x,y\n0,0\n1,1\n2,2.1\n"


def sources(path="out/status.csv"):
    return [row["source"] for row in csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines())]


@pytest.mark.parametrize("name", ["lines.csv", "status.csv"])
@pytest.mark.parametrize("given", ["{}", "./images/../{}", "link.csv", "*.csv", "."])
def test_no_table_that_is_read_is_replaced(cli, name, given):
    Path(name).write_text(TABLE)
    Path("link.csv").symlink_to(name)
    run = cli("fit", given.format(name), "--out", ".", "--overwrite")
    assert (run.status, "is an input" in run.err, Path(name).read_text()) == (2, True, TABLE)


def test_nor_one_on_standard_input(here):
    Path("lines.csv").write_text(TABLE)
    with Path("lines.csv").open() as table:
        words = sys.executable, "-m", "cvfit", "fit", "-", "--out", ".", "--overwrite"
        assert subprocess.run(words, stdin=table, capture_output=True).returncode == 2
    assert Path("lines.csv").read_text() == TABLE


def test_nor_an_earlier_runs_output_that_is_now_read(cli):
    cli("detect", "images/form.png", "--out", "out", "--report")
    thumbnail, before = next(Path("out").rglob("*.jpg")), Path("out/lines.csv").read_bytes()
    for words in (("detect", thumbnail), ("detect", "images/form.png", "--mask", thumbnail), ("fit", "out/lines.csv")):
        assert "is an input" in cli(*words, "--out", "out", "--overwrite").err
    assert (thumbnail.exists(), Path("out/lines.csv").read_bytes()) == (True, before)


@pytest.fixture
def project(here, monkeypatch):
    Path("project/in").mkdir(parents=True)
    for name in "abc":
        shutil.copy("images/part.png", f"project/in/{name}.png")
    monkeypatch.chdir("project")
    return here / "project"


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("how", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_project_keeps_its_rows_once(project, monkeypatch, how, absolute):
    def run(pattern):
        home = Path.cwd() if absolute else Path()
        return [Path(outcome.source).name for outcome in cvfit.run_batch(home / pattern, len, out=home / "out")]

    run("in")
    monkeypatch.chdir(how(project, project.with_name("moved")))
    assert (run("in/a.png"), len(sources())) == ([], 3)
    Path("in/c.png").unlink()
    os.utime("in/b.png", (0, 0))
    assert (run("in"), [Path(name).name for name in sources()]) == (["b.png"], ["a.png", "b.png"])


def test_inputs_or_results_may_move_alone(cli, project, monkeypatch):
    monkeypatch.chdir(project)
    cli("detect", "in", "--out", "out")
    Path("in").rename("renamed")
    cli("detect", "renamed", "--out", "out")
    Path("archive").mkdir()
    Path("out").rename("archive/out")
    assert "3 from an earlier run" in cli("detect", "renamed", "--out", "archive/out").err
    assert sources("archive/out/status.csv") == [f"renamed/{name}.png" for name in "abc"]


def test_results_that_moved_alone_keep_their_own_sources(cli, here, monkeypatch):
    for place, slope in (("a", 1), ("b", 2)):
        Path(place).mkdir()
        Path(place, "t.csv").write_text(f"x,y\n0,0\n1,{slope}\n")
        os.utime(f"{place}/t.csv", (0, 0))
    cli("fit", "a/t.csv", "--out", "a/out")
    Path("a/out").rename("b/out")
    assert "earlier run" not in cli("fit", "b/t.csv", "--out", "b/out").err
    assert sources("b/out/status.csv") == ["a/t.csv", "b/t.csv"]


def test_equal_names_from_two_places_are_two_sources(cli, project, monkeypatch):
    for place in ("in", shutil.copytree("in", "other")):
        monkeypatch.chdir(project / place)
        cli("detect", ".", "--out", "../out")
    assert len(sources("../out/status.csv")) == 6


def test_a_table_that_is_open_elsewhere_loses_nothing(cli, monkeypatch):
    def replace(draft, target):
        if Path(target).name == "lines.csv":
            raise PermissionError(13, "Access is denied", str(draft))
        return os.replace(draft, target)  # noqa: PTH105

    cli("detect", "images/form.png", "--out", "out")
    before = Path("out/lines.csv").read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace)
        patch.setattr("cvfit.batch.store.time.monotonic", iter(range(0, 10**9, 99)).__next__)  # Every result exports.
        run = cli("detect", "images/part.png", "--out", "out", "--report")
    assert (run.status, "open in another program" in run.err, Path("out/lines.csv").read_bytes()) == (1, True, before)
    spare = Path("out/cvfit-lines.csv").read_bytes()
    assert "1 from an earlier run" in cli("detect", "images/part.png", "--out", "out").err
    assert (Path("out/lines.csv").read_bytes(), [*Path("out").glob("cvfit-*")]) == (spare, [])
    assert set(sources("out/lines.csv")) == {"images/form.png", "images/part.png"}


HELPER = """
import functools, numba, time, typing
from random import shuffle
LIMITS, START, T = {"low": 1}, time.time(), typing.TypeVar("T")
def same(value: T, one=(1, "a"), other=(1, "a")): return value
@functools.lru_cache
def cached(): return 2
@numba.njit
def compiled(): return 3
"""
SCRIPT = """
import dataclasses, enum, functools, logging, re, sys
import numpy as np
import cvfit, helper
from numpy.random import normal
from pathlib import Path
HERE = Path(__file__).resolve().parent / "data"
from helper import cached, compiled
log, NAMES, WEIGHTS = logging.getLogger(__name__), {"a", "b", "c", "d"}, np.array([4.0])
class Side(enum.Enum):
    LEFT = 1
@dataclasses.dataclass
class Job:
    least: float
    side: Side = Side.LEFT
    def __call__(self, image, scale):
        import late
        log.debug(re.compile("x"), cached, compiled, normal, HERE, helper.same)
        return self.more + scale * helper.LIMITS["low"] * ("a" in NAMES) * ("b" in {"p", "q", "r"}) + WEIGHTS[0]
    @functools.cached_property
    def more(self):
        return self.least + 5
print(len(list(cvfit.run_batch(sys.argv[1], functools.partial(Job(6), scale=7), out="out"))))
"""
EDITS = ['"low": 1', "return 2", "return 3", "[4.0", "+ 5", "Job(6", "scale=7", '"d"', "LEFT = 1", "LATE = 1"]


@pytest.mark.slow
def test_a_job_is_known_in_a_later_process_until_it_is_edited(here):
    def run(folder, old="", new=""):
        for name, text in (("helper.py", HELPER), ("late.py", "LATE = 1"), ("job.py", SCRIPT)):
            if not (path := Path(folder, name)).exists() or path.read_text() != text.replace(old, new, 1):
                path.write_text(text.replace(old, new, 1))
        words = sys.executable, "job.py", here / "images/part.png"
        done = subprocess.run(
            words,
            cwd=folder,
            capture_output=True,
            text=True,
            env=os.environ | {"PYTHONHASHSEED": "random", "PYTHONDONTWRITEBYTECODE": ""},
        )
        return done.stdout.strip() or done.stderr.splitlines()[-1]

    Path("a").mkdir()
    assert (run("a"), run("a"), run(Path("a").rename("b"), "\n", "\n# A comment moves every line.\n")) == (
        "1",
        "0",
        "0",
    )
    for old in EDITS:
        assert "by another job" in run("b", old, old[:-1] + "9" + old[-1]), old


def test_a_job_that_cannot_be_identified_runs_once_or_takes_a_name(here):
    def run(out, **options):
        return len(list(cvfit.run_batch("images/part.png", lambda image: lock.locked(), out=out, **options)))

    lock = threading.Lock()
    with pytest.warns(UserWarning, match="job_id="):
        assert run("out") == 1
        with pytest.raises(ValueError, match="cannot be resumed"):
            run("out")
    assert (sources(), run("named", job_id="v1"), run("named", job_id="v1")) == (["images/part.png"], 1, 0)
    with pytest.raises(ValueError, match="by another job"):
        run("named", job_id="v2")
