"""The manual's examples run, and what it lists is what there is."""

import doctest
import inspect
import re
import runpy
import shlex
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

import cvfit

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FUNCTIONS = [name for name in cvfit.__all__ if name.islower()]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, cli):
    exec("\n".join(blocks(page, "python")), {"__name__": "example"})
    for line in "".join(blocks(page, "sh")).splitlines():
        run = cli(*shlex.split(line)[1:])
        assert run.status == 0 or "1 without a line" in run.err, f"{line}: {run.err}"
    for target in re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_docstrings_and_the_api_page(name):
    function, runner = getattr(cvfit, name), doctest.DocTestRunner()
    for example in doctest.DocTestFinder().find(function, globs={"np": np, name: function}):
        assert runner.run(example).failed == 0
    (listed,) = re.findall(rf"`{name}\((.*?)\)`", (ROOT / "docs/api.md").read_text())
    assert [word for word in listed.split(", ") if word != "*"] == list(inspect.signature(function).parameters)


def script(monkeypatch, name, *words):
    monkeypatch.setattr(sys, "argv", [name, *words])
    runpy.run_path(str(ROOT / "scripts" / name), run_name="__main__")


def test_textbook_scripts(here, monkeypatch, capsys):
    script(monkeypatch, "compare_tls_ols.py")
    script(monkeypatch, "sine_example.py")
    printed = capsys.readouterr().out
    for expected in ("TLS: y = 1.886412 x + 2.706608", "OLS: y = 1.772555 x + 3.275895", "rmse 0.5203", "rmse 0.0853"):
        assert expected in printed


def test_lane_lines(here, monkeypatch, capsys):
    road = np.full((540, 960), 90, np.uint8)
    for foot in (192, 864):
        cv2.line(road, (foot, 540), ((foot + 3 * 500) // 4, 330), 230, 6, cv2.LINE_AA)
    cv2.imwrite("road.png", road)
    script(monkeypatch, "lane_lines.py", "road.png")
    assert [*map(float, capsys.readouterr().out.splitlines()[1].split(","))][1:3] == pytest.approx(
        [0.2, 0.9], abs=0.003
    )
