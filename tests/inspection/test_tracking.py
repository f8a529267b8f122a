from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from scenes import bar, coordinates, photograph, segment, step

from cvfit.batch.store import Store
from cvfit.inspection.tracking import Look, Track

SIZE = (240, 320)


def save(rng, ideals, name="in.tif"):
    tifffile.imwrite(name, np.array([photograph(ideal, 2, rng) for ideal in ideals]), photometric="minisblack")
    return name


def column(run, name):
    return np.array([float(row[name]) for row in run.rows])


def level(y, contrast=80):
    return contrast * step(coordinates(SIZE, (0, y), 0)[1])


def spoke(degrees):
    u, v = coordinates(SIZE, (160, 120), degrees)
    return 200 - 120 * bar(v, 6) * bar(u - 60, 100)


def test_a_spoke_turns_on_and_its_guide_keeps_to_it(cli, rng):
    turns = 450 * np.linspace(0, 1, 130) ** 1.5
    run = cli("measure", save(rng, map(spoke, turns)), "--from", "195,120", "--to", "255,120", "--width", "--track")
    np.testing.assert_allclose(column(run, "turn"), turns, atol=0.1)
    np.testing.assert_allclose(column(run, "shift"), 65 * np.sin(np.radians(turns)), atol=0.2)


def test_a_guide_does_not_creep_along_a_beam_that_swings_in_two_modes():
    track, middles = Track(np.array([(100.0, 0), (200, 0)])), []
    for phase in np.arange(0, 600, 0.2):
        track.note(segment((150, 10 * np.sin(phase)), 10 * np.cos(phase), 100), Look(1, np.nan))
        middles.append(track.last.guide.middle.real)
    assert np.ptp(middles) < 3


def test_through_a_gap_and_past_other_edges(cli, rng):
    heights, hidden = 30 + 2.0 * np.arange(70) + 0.01 * np.arange(70) ** 2, [0, *range(20, 27)]
    fixed = 60 + level(90, -30) + level(170, 8)
    frames = [fixed + level(y) * (k not in hidden) for k, y in enumerate(heights)]
    words = ("--from", "40,32", "--to", "280,32", "--track", "--pixel-size", 0.5, "--unit", "mm")
    run = cli("measure", save(rng, frames), *words)
    seen = np.setdiff1d(np.arange(70), hidden)
    assert (run.status, column(run, "frame").tolist(), run.err.count("nothing like")) == (1, seen.tolist(), 7)
    np.testing.assert_allclose(column(run, "shift"), (heights[seen] - heights[1]) / 2, atol=0.3)


def stripes(*places):
    return 40 + 100 * sum(bar(coordinates(SIZE, (0, y), 0)[1], 4) for y in places)


FRAMES = np.arange(30)
MOTIONS = {  # its shifts, what a frame shows, the frames that hide it, and whether it is a stripe
    "shaking among like ones": (2.5 * np.sin(2.6 * FRAMES), lambda k, y: stripes(y - 12, y, y + 12), [], True),
    "stopping unseen": (
        np.minimum(3 * FRAMES, 15),
        lambda k, y: stripes(145, *[y] * (not 6 <= k < 14)),
        range(6, 14),
        True,
    ),
    "hidden by a neighbour": (
        0 * FRAMES,
        lambda k, y: 40 + level(108, 50) + level(y) * (k // 3 != 3),
        [9, 10, 11],
        False,
    ),
    "turning back unseen": (
        25 * np.sin(FRAMES / 6),
        lambda k, y: 40 + level(y) * (not 8 <= k < 20),
        range(8, 20),
        False,
    ),
    "with a twin": (12 * np.sin(FRAMES / 5), lambda k, y: stripes(y, y + 10), [], True),
    "in a flash": (0.3 * FRAMES, lambda k, y: (20 + level(y, 30)) * {3: 2, 4: 4.5}.get(k, 1), [], False),
    "faster than the search": (0.15 * FRAMES**2, lambda k, y: 40 + level(y), [], False),
}


@pytest.mark.parametrize("motion", MOTIONS)
def test_it_keeps_to_its_own_line(cli, rng, motion):
    shifts, show, hidden, is_stripe = MOTIONS[motion]
    name = save(rng, [show(k, 100 + shift) for k, shift in enumerate(shifts)])
    words = ("--width", "--search", 5) if is_stripe else ("--search", 5)
    run, seen = (
        cli("measure", name, "--from", "60,100", "--to", "260,100", "--track", *words),
        np.setdiff1d(FRAMES, hidden),
    )
    assert column(run, "frame").tolist() == seen.tolist()
    np.testing.assert_allclose(column(run, "shift"), shifts[seen], atol=0.1)


def test_it_crosses_a_like_stripe(cli, rng):
    name = save(rng, [np.maximum(stripes(100 + 3 * k), stripes(145)) for k in FRAMES])
    run = cli("measure", name, "--from", "60,100", "--to", "260,100", "--track", "--width")
    np.testing.assert_allclose(column(run, "shift"), 3 * column(run, "frame"), atol=1.6)
    assert len(run.rows) > 27


def test_an_edge_that_leaves_the_picture_is_picked_up_on_its_return(cli, rng):
    heights = 200 + 60 * np.sin(np.linspace(0, np.pi, 60))
    run = cli("measure", save(rng, [60 + level(y) for y in heights]), "--from", "280,200", "--to", "40,200", "--track")
    assert set(np.flatnonzero(heights < 230)) <= set(column(run, "frame")) and "0 with an error" in run.err
    assert column(run, "shift")[5] == pytest.approx(200 - heights[5], abs=0.02)  # This guide's right is up.


@pytest.mark.parametrize("stop", [1, 12, 14, 30])
def test_an_interrupted_run_resumes_to_the_same_rows(cli, rng, monkeypatch, stop):
    name = save(rng, [np.full(SIZE, 200) if 11 <= k < 14 else spoke(3 * k) for k in range(40)])
    words = (
        "measure",
        name,
        "--from",
        "195,120",
        "--to",
        "255,120",
        "--width",
        "--track",
        "--pixel-size",
        0.3,
        "--unit",
        "mm",
    )
    cli(*words, "--out", "whole")
    add = Store.add

    def interrupted(store, source, done, last):
        if done.outcome.frame == stop:
            raise KeyboardInterrupt
        add(store, source, done, last)

    with monkeypatch.context() as patch:
        patch.setattr(Store, "add", interrupted)
        assert cli(*words, "--out", "cut").status == 130
    assert f"37 ok, 3 without a line, 0 with an error ({stop} from an earlier run)" in cli(*words, "--out", "cut").err
    assert Path("cut/lines.csv").read_bytes() == Path("whole/lines.csv").read_bytes()


def test_single_pictures_are_one_sequence_and_each_video_another(cli, rng):
    frames = [60 + level(50 + 4 * k) for k in range(12)]
    for k, ideal in enumerate(frames):
        cv2.imwrite(f"{k}.png", photograph(ideal, 2, rng))
    words = (
        "measure",
        "*.png",
        save(rng, frames, "a.tif"),
        save(rng, frames, "b.tif"),
        "--from",
        "40,52",
        "--to",
        "280,52",
        "--track",
    )
    np.testing.assert_allclose(column(cli(*words, "--jobs", 4), "shift"), np.tile(4 * np.arange(12), 3), atol=0.03)
    cli(*words, "--out", "out")
    run = cli(words[0], "3.png", "4.png", *words[4:], "--out", "out")
    assert (run.status, "which these inputs lack" in run.err) == (2, True)
    Path("0.png").rename("first")
    cli(*words, "--out", "out")
    assert Path("out/lines.csv").read_text().splitlines()[1].endswith(",0.0,0.0")


@pytest.mark.parametrize("words", [("--all",), ("--scheduler", "tcp://127.0.0.1:1"), ("--fail-on-reject",)])
def test_options_that_do_not_go_with_it(cli, words):
    assert cli("measure", "images/part.png", "--from", "1,1", "--to", "50,1", "--track", *words).status == 2
