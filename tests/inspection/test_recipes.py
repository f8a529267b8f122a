import csv
import json
import shutil
import statistics
from pathlib import Path

import cv2
import numpy as np
import pytest
from scenes import bar, coordinates, on_belt, photograph, plate, step

import cvfit
from cvfit.inspection import dimensions
from cvfit.overlay.shapes import RED

BELT = Path(__file__).resolve().parents[2] / "images/belt"
RECIPE = "images/belt/plate.toml"
TRUTH = {"top": 0, "left": 90, "slot": 2.5, "pins": 4, "square": 90, "height": 18.75, "length": 32.5}


@pytest.fixture(scope="module")
def recipe():
    return cvfit.Recipe.read(BELT / "plate.toml")


def part(rng, **sizes):
    return on_belt(rng, plate, rng.uniform((280, 200), (360, 280)), rng.uniform(-180, 180), **sizes)


def table(path):
    return list(csv.DictReader(Path(path).open(encoding="utf-8", newline="")))


def edited(old, new):
    text = Path(RECIPE).read_text()
    assert old in text
    Path(RECIPE).write_text(text.replace(old, new))


def test_good_parts_pass_with_true_values_and_error_bars_that_hold(recipe, rng):
    results = [recipe.run(part(rng)) for _ in range(20)]
    assert all(result.passed for result in results)
    for name, truth in TRUTH.items():
        misses = [abs(result.values[name].value - truth) - result.values[name].margin() for result in results]
        assert np.count_nonzero(np.array(misses) > 0) <= 4, name


@pytest.mark.parametrize(
    ("fault", "name", "value"),
    [
        ({"slot": 21}, "slot", 2.625),
        ({"height": 148.5}, "height", 18.5625),
        ({"lean": 1}, "square", 91),
        ({"lean": -1}, "square", 89),
        ({"burr": 3}, "flat", 0.375),
        ({"burr": -3}, "flat", 0.375),
        ({"pins": 3}, "pins", 3),
        ({"pins": 5}, "pins", 5),
    ],
)
def test_a_fault_fails_its_own_check(recipe, fault, name, value, rng):
    result = recipe.run(part(rng, **fault))
    assert (result.passed, result.failed) == (False, [name])
    assert result.values[name].value == pytest.approx(value, abs=0.04)


def test_one_bent_pin_fails_the_pitch(recipe, rng):
    def bent(u, v):
        return plate(u, v, pins=3) + bar(u + 32, 8) * step(v - 75) * step(120 - v)

    result = recipe.run(on_belt(rng, bent, (320, 240), 50))
    assert (result.failed, result.values["spacing"].value) == (["spacing"], pytest.approx(3, abs=0.01))


def test_the_reference_says_which_stripes_are_meant(recipe, rng):
    def spoilt(u, v):  # The pin under the guide is gone, and the slot has a glint along it.
        return plate(u, v) - bar(u + 56, 8) * step(v - 75) + 0.25 * bar(v + 25, 4) * bar(u + 30, 130)

    values = recipe.run(on_belt(rng, spoilt, (320, 240), 50)).values
    assert [values[name].value for name in ("pins", "spacing", "slot")] == pytest.approx([3, 5.5, 2.5], abs=0.03)


def test_a_count_whose_guide_lies_in_a_gap_counts_the_pins(here, rng):
    edited("from = [184, 255]\nto = [184, 282]", "from = [173, 255]\nto = [173, 282]")
    assert cvfit.Recipe.read(RECIPE).run(part(rng)).values["pins"].value == 4


@pytest.mark.parametrize(("place", "width"), [(0, 7), (116, 14)])
def test_a_deep_slit_or_chip_is_not_straight(recipe, place, width, rng):
    def cut(u, v):
        return plate(u, v) * (1 - bar(u - place, width) * bar(v + 75, 60))

    assert all("flat" in recipe.run(on_belt(rng, cut, (320, 240), degrees)).failed for degrees in range(0, 90, 17))


def test_a_masked_burr_or_pin_is_no_pass(recipe, rng):
    image, mask = on_belt(rng, plate, (320, 240), 0, burr=4, pins=5), np.ones((480, 640), bool)
    mask[140:190, 345:375] = mask[318:380, 298:330] = False
    for result in (recipe.run(image, mask=mask), recipe.run(np.where(mask, image, np.nan))):
        assert {"flat", "pins"} <= set(result.failed)
    assert "outside the picture" in repr(recipe.run(on_belt(rng, plate, (105, 240), 0)).checks[5].problem)


def test_what_cannot_be_seen_fails_and_raises_nothing(recipe, rng):
    empty = recipe.run(np.zeros((480, 640)))
    assert (empty.failed, empty.pose, "not found" in repr(empty)) == ([*empty.values], None, True)
    assert np.isnan([estimate.value for estimate in empty.values.values()]).all()
    assert recipe.run(on_belt(rng, plate, (540, 240), 0)).failed == ["right", "length", "flat"]
    for place in (np.s_[140:190, 300:330], np.s_[140:190, 410:445]):  # in the top edge's middle, and at its end
        covered = on_belt(rng, plate, (320, 240), 0)
        covered[place] = 120
        assert "flat" in recipe.run(covered).failed


def test_a_limit_inside_the_interval_is_marginal(here, rng):
    image = part(rng)
    height = cvfit.Recipe.read(RECIPE).run(image).values["height"]
    for share, marginal, passed in ((-1.1, False, False), (-0.9, True, False), (0.9, True, True), (1.1, False, True)):
        shutil.copy(BELT / "plate.toml", RECIPE)
        edited("nominal = 18.75\ntolerance = 0.06", f"max = {height.value + share * height.margin()}")
        result = cvfit.Recipe.read(RECIPE).run(image)
        assert ("height" in result.marginal, result.passed) == (marginal, passed)


@pytest.mark.parametrize("degrees", [20, 89, 91, 135, 170])
def test_a_corner_runs_from_0_to_180(degrees, rng):
    turn, steps = rng.uniform(0, 2 * np.pi), np.linspace(10, 90, 20)[:, None]
    rays = [steps * (np.cos(a), np.sin(a)) + (5, 7) for a in (turn, turn + np.radians(degrees))]
    corner = dimensions.corner_of(*(cvfit.fit_line(rng.normal(ray, 1e-4)) for ray in rays))
    assert dimensions.corner_angle(corner).estimate.value == pytest.approx(degrees, abs=1e-3)


def test_the_errors_of_distances_from_corners_allow_for_a_shared_line(rng):
    sides = np.linspace([(40, 0), (0, 10), (100, 20)], [(60, 0), (20, 60), (130, 50)], 12, axis=1)
    found = []
    for _ in range(400):
        base, left, right = (cvfit.fit_line(rng.normal(side, 0.05), sigma=0.05) for side in sides)
        first = dimensions.corner_of(base, left)
        found.append(
            [dimensions.distance(first, other).estimate for other in (dimensions.corner_of(base, right), right)]
        )
    for estimates, truth in zip(zip(*found, strict=True), (84, 84 / 2**0.5), strict=True):
        values = [estimate.value for estimate in estimates]
        assert np.mean(values) == pytest.approx(truth, abs=0.05)
        assert np.std(values) == pytest.approx(np.mean([estimate.std for estimate in estimates]), rel=0.12)


def test_red_shows_only_where_a_check_fails(recipe, rng):
    for faults, is_red in (({}, False), ({"lean": 1}, True), ({"slot": 22}, True), ({"burr": 3}, True)):
        image = part(rng, **faults)
        picture = cvfit.draw(image, result := recipe.run(image), zoom=True)
        assert (np.abs(picture - np.array(RED)).max(axis=2) < 30).any() == is_red
    assert any("flat 0.3" in text.get_text() for text in cvfit.plot(result, image=image).texts)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[locate]", "[locat]", "did you mean locate"),
        ("reference =", "referance =", "locate.referance is not a known key; did you mean reference"),
        ("reference.png", "gone.png", "plate.toml: locate: images/belt/gone.png: no such file"),
        ("[locate]", "[locate]\nregion = [400, 0, 100, 100]", "reaches outside the 480 x 360 image"),
        ("[locate]", '[locate]\nregion = "all"', "locate.region must be"),
        ("[straightness.", "[straightnes.", "did you mean straightness"),
        ('of = "top"', 'of = "tpo"', "straightness.flat.of names 'tpo', which is no edge or width; did you mean top"),
        ('of = "pins"', 'of = "slot"', "which is no count"),
        ('["square", "right"]', '["square", "left"]', "a corner and one of its own lines"),
        ('["top", "left"]', '["top", "top"]', "the same thing twice"),
        ("[corner.square]", "[angle.square]", "91 degrees would read 89"),
        ("search = 56", "", "count.pins.search is missing"),
        ("tolerance = 0.04", "", "either nominal with tolerance"),
        ("pixel_size = 0.125", "", "unit needs a pixel_size"),
    ],
)
def test_mistakes_name_their_cause(here, old, new, cause):
    edited(old, new)
    with pytest.raises(ValueError, match=cause):
        cvfit.Recipe.read(RECIPE)


def test_a_recipe_of_format_1_reads_as_it_did(cli):
    text = Path("images/part.toml").read_text().replace("format = 2", "format = 1").replace("[corner.", "[angle.")
    Path("old.toml").write_text(text)
    values = [float(row["value"]) for row in cli("measure", "images/part.png", "--recipe", "old.toml").rows]
    assert values == pytest.approx([8, 8, -82, 1.225, 90, 13], abs=0.01)


def test_a_batch_by_part_and_by_check(cli):
    cv2.imwrite("images/belt/parts/7.png", np.zeros((360, 480), np.uint8))
    Path("images/belt/parts/10.png").write_text("no picture")
    run = cli("measure", "images/belt/parts", "--recipe", RECIPE, "--out", "out")
    parts, summary = table("out/parts.csv"), {row["name"]: row for row in table("out/summary.csv")}
    assert [row["overall"] for row in parts] == ["pass", "pass", "fail", "pass"] + ["fail"] * 4
    assert list(summary["slot"]) == ["name", "count", "failed", "mean", "std", "min", "max", "cpk"]
    recipe = cvfit.Recipe.read(RECIPE)
    slots = [recipe.run(row["source"]).values["slot"].value for row in parts[:6]]
    assert [float(row["slot"]) for row in parts[:6]] == slots
    mean, std = statistics.mean(slots), statistics.stdev(slots)
    expected = [6, 1, mean, std, min(slots), max(slots), (0.04 - abs(mean - 2.5)) / 3 / std]
    assert [*map(float, list(summary["slot"].values())[1:])] == pytest.approx(expected, rel=1e-6)
    assert (summary["flat"]["failed"], summary["top"]["cpk"]) == ("2", "")
    assert "yield 37.5%: 3 of 8 passed" in run.err and "1 could not be read" in run.err
    # Without a folder, and when nothing is left to do, the terminal says the same.
    for words in ((), ("--out", "out")):
        again = cli("measure", "images/belt/parts", "--recipe", RECIPE, *words)
        assert again.err.splitlines()[-13:] == run.err.splitlines()[-13:]


def test_the_exit_status_of_rejects(cli):
    def status(*words):
        return cli("measure", "--recipe", RECIPE, *words).status

    assert status("images/belt/parts") == 0
    assert status("images/belt/parts/1.png", "--fail-on-reject") == 0
    assert (status("images/spots.png"), status("images/spots.png", "--fail-on-reject")) == (1, 3)
    assert [status("images/belt/parts", "--fail-on-reject", "--out", "out") for _ in range(2)] == [3, 3]
    assert status("images/belt/parts/1.png", "--fail-on-reject", "--out", "out") == 0
    assert status("gone.png", "--fail-on-reject") == 1


def test_an_upright_edge_is_summed_up_across_the_vertical(cli, rng):
    Path("r.toml").write_text("[edge.overall]\nfrom = [50, 10]\nto = [50, 90]\n")
    for k, degrees in enumerate((89.5, 90.5, 90.3)):
        cv2.imwrite(f"{k}.png", photograph(50 + 100 * step(coordinates((100, 100), (50, 50), degrees)[1]), 1, rng))
    cli("measure", "*.png", "--recipe", "r.toml", "--out", "out")
    assert float(table("out/summary.csv")[0]["mean"]) == pytest.approx(90.1, abs=0.02)
    assert [(row["overall"], round(float(row["edge.overall"]))) for row in table("out/parts.csv")][2] == ("pass", -90)


def test_names_stay_text_in_the_tables(cli):
    edited("[width.slot]", '[width."=1+1,\\n"]')
    for _ in range(2):
        assert cli("measure", "images/belt/parts/1.png", "--recipe", RECIPE, "--out", "out", "--report").status == 0
    assert float(table("out/parts.csv")[0]["'=1+1,\n"]) == pytest.approx(2.5, abs=0.01)
    assert table("out/summary.csv")[4]["name"] == "'=1+1,\n"


def test_a_users_own_summary_is_never_lost(cli):
    words = ("measure", "images/belt/parts/1.png", "--recipe", RECIPE, "--out", "out")
    cli(*words)
    Path("out/summary.csv").write_text("x,y\n1,2\n2,3\n")
    for more in ((), ("--overwrite",)):
        run = cli(*words, *more)
        assert (run.status, "summary.csv is not one of cvfit's" in run.err) == (2, True)
    cli("detect", "images/part.png", "--out", "out", "--overwrite")
    assert (Path("out/summary.csv").read_text(), Path("out/parts.csv").exists()) == ("x,y\n1,2\n2,3\n", False)


def test_another_reference_is_another_job_and_no_overlay_replaces_it(cli):
    words = ("measure", "images/belt/parts/1.png", "--recipe", RECIPE)
    assert "overwrite an input" in cli(*words, "--overlay", "images/belt/reference.png", "--overwrite").err
    cli(*words, "--out", "out")
    shutil.copy("images/belt/parts/2.png", "images/belt/reference.png")
    assert "other options (locate)" in cli(*words, "--out", "out").err


def test_run_batch_stores_a_recipes_results_and_resumes(recipe, here):
    def run():
        return [
            outcome.result.passed for outcome in cvfit.run_batch(BELT / "parts", recipe.run, out="out", report=True)
        ]

    assert (run(), run()) == ([True, True, False, True, False, False], [])
    assert json.loads(table("out/lines.csv")[2]["value"])["failed"] == ["flat"]
