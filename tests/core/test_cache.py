"""The compile cache never gives old or damaged code. Each run is a process, on a small copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cvfit

pytestmark = pytest.mark.slow

KERNEL = """
from cvfit.core.compiled import kernel
from cvfit.new.factor import FACTOR

@kernel
def scaled(x):
    return FACTOR * x
"""
RUN = """
from cvfit.core import cache
cache.on_compile.append(lambda: print("compiled", end=" "))
{before}
from cvfit.new.scale import scaled
{after}
print(scaled(10))
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(Path(cvfit.__file__).with_name("core"), "cvfit/core", ignore=shutil.ignore_patterns("__pycache__"))
    Path("cvfit/new").mkdir()
    for name, text in {"__init__": "", "new/scale": KERNEL, "new/factor": "FACTOR = 2"}.items():
        Path(f"cvfit/{name}.py").write_text(text)
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}

    def run(before="", after=""):
        words = [sys.executable, "-c", RUN.format(before=before, after=after)]
        return subprocess.check_output(words, env=variables, text=True).strip()

    assert run() == "compiled 20"
    return run


def test_a_change_in_any_folder_compiles_again_even_after_a_failed_write(run):
    assert run() == "20"
    Path("cvfit/new/factor.py").write_text("FACTOR = 3")
    assert run("import pathlib; pathlib.Path.write_bytes = None") == "compiled 30"
    assert [run(), run()] == ["compiled 30", "30"]
    assert len(list(Path("cache").rglob("*.*"))) == 1


def test_a_damaged_entry_is_made_again(run):
    (entry,) = Path("cache").rglob("*.nbc")
    whole = entry.read_bytes()
    half = len(whole) // 2
    for damaged in (whole[:half], whole[:half] + bytes([whole[half] ^ 1]) + whole[half + 1 :]):
        entry.write_bytes(damaged)
        assert run() == "compiled 20"
    assert run() == "20"


def test_code_that_changed_while_it_ran_is_not_kept(run):
    shutil.rmtree("cache")
    change = "cache._stamp_at_import(); open('cvfit/new/factor.py', 'w').write('FACTOR = 3')"
    assert run(change) == "compiled 30"
    Path("cvfit/new/factor.py").write_text("FACTOR = 2")
    assert run() == "compiled 20"


def test_another_numba_means_no_cache(run):
    assert run("from numba.core import caching; del caching.CompileResultCacheImpl") == "20"
    assert run(after="from numba.core import caching; caching.CompileResultCacheImpl.rebuild = None") == "compiled 20"
