import csv
import io
import shutil
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
import pytest
from hypothesis import settings
from typer.testing import CliRunner

from cvfit.cli.commands import app

ROOT = Path(__file__).resolve().parents[1]
matplotlib.use("agg")
settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("quick")


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder with a copy of images/."""
    shutil.copytree(ROOT / "images", tmp_path / "images")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(here):
    def run(*words, stdin=None):
        result = CliRunner().invoke(app, list(map(str, words)), input=stdin, catch_exceptions=False)
        return Run(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")
