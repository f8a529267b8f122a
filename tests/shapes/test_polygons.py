import json
import pickle

import cv2
import numpy as np
import outlines
import pytest
import scenes
from skimage.measure import find_contours

import cvfit
from cvfit.shapes.cracks import largest_outline

# Each family's rms error at a corner, px
LIMITS = {"tiny": 0.3, "nearly_level": 0.3, "blocky": 2.2, "blocky_and_level": 2.5, "wavy": 1.3}
LIMITS |= {"skimage_contour": 1.8, "noisy_contour": 0.5, "cut_off": 1.5}
BOX = np.array([(9.5, 19.5), (129.5, 19.5), (129.5, 89.5), (9.5, 89.5)])


def box(inside=True, outside=False):
    mask = np.full((110, 150, *np.shape(inside)), outside, np.asarray(inside).dtype)
    mask[20:90, 10:130] = inside
    return mask


def sides_found(rng, shape, **options):
    return len(cvfit.fit_polygon(outlines.filled(*outlines.placed(rng, shape, 1)), **options).sides)


@pytest.mark.parametrize("family", outlines.FAMILIES, ids=lambda family: family.__name__)
def test_sides_corners_and_error_bars(rng, family):
    errors, covered, right = [], [], 0
    for given, corners in (family(rng) for _ in range(30)):
        polygon = cvfit.fit_polygon(given, 4 if family in outlines.OF_FOUR else None)
        if len(polygon.corners) == len(corners):
            own, right = outlines.errors(polygon, corners), right + 1
            margins = cvfit.Estimate(0, polygon.corners_std, polygon.corners_dof[:, None]).margin()
            errors, covered = [*errors, *np.hypot(*own.T)], [*covered, *(abs(own) < margins).ravel()]
    assert right >= (25 if family is outlines.soft else 28)  # Heavy blur leaves a sharp tip blunt.
    assert scenes.rms(errors) < LIMITS.get(family.__name__, 0.22)
    assert np.mean(covered) > 0.88


def test_the_parts_of_a_polygon_agree(rng):
    corners, size = outlines.placed(rng, "ell", 100)
    polygon = pickle.loads(pickle.dumps(cvfit.fit_polygon(mask := outlines.filled(corners, size))))
    sides = polygon.sides
    np.testing.assert_allclose(sides.endpoints, np.stack([polygon.corners, np.roll(polygon.corners, -1, 0)], 1))
    np.testing.assert_allclose(sides[-1].intersect(sides[0]).std, polygon.corners_std[0])
    assert polygon.corners.sum(axis=1).argmin() == 0
    assert mask[tuple(np.rint(sides.center + 3 * sides.normal).astype(int).T[::-1])].all()
    assert np.sort(polygon.angles.value) == pytest.approx([90] * 5 + [270], abs=1)
    assert polygon.area.value == pytest.approx(160 * 160 - 80 * 90, abs=polygon.area.margin())
    for side in sides:
        assert cvfit.fit_line(side.points[side.inliers]).angle == pytest.approx(side.angle)
    assert json.loads(json.dumps(polygon.to_dict(), allow_nan=False))["x1_std"] == polygon.corners_std[:, 0].tolist()
    assert polygon._repr_html_().count("<tr>") == 7 and "6 sides" in repr(polygon)


@pytest.mark.parametrize(
    "given",
    [
        box(),
        box().tolist(),
        np.asfortranarray(box()),
        box(np.uint8(255), 0),
        box(np.int16(200), 30),
        box(0.3, 0.0),
        box(4.0, -4.0),
        box(1.0, np.nan),
        box(np.uint8([255, 0, 0]), 0),
        box(np.uint8([0, 0, 0, 255]), 0),
        np.ma.masked_array(np.ones((110, 150), bool), ~box()),
        BOX,
        BOX[::-1].tolist(),
        np.float32([*BOX, BOX[0]])[:, None],
    ],
)
def test_every_way_to_give_a_box(given):
    np.testing.assert_allclose(cvfit.fit_polygon(given).corners, BOX, atol=1e-6)


@pytest.mark.parametrize(("scale", "origin"), [(1e-9, 0), (1e-3, 0), (1, 5e6), (1e7, 0)])
def test_a_contour_may_be_in_any_unit(rng, scale, origin):
    points, _ = outlines.noisy_contour(rng)
    expected, found = cvfit.fit_polygon(points), cvfit.fit_polygon(points * scale + origin)
    np.testing.assert_allclose((found.corners - origin) / scale, expected.corners, atol=0.02)
    np.testing.assert_allclose(found.corners_std / scale, expected.corners_std, rtol=0.1)


def test_cracks_are_what_marching_squares_trace(rng):
    for _ in range(20):
        mask = np.pad(cv2.blur(rng.random((40, 50)), (3, 3)) > 0.5, 1)
        areas = [(cv2.contourArea(np.float32(own)), own) for own in find_contours(mask, 0.5)]
        expected = max(areas, key=lambda pair: pair[0])[1][1:]
        assert sorted(largest_outline(mask.astype(np.uint8)).tolist()) == sorted(expected.tolist())


def test_what_counts_as_a_side(rng):
    top = [(100, 70), (-100, 70), (-100, -70)]
    assert sides_found(rng, [*top, (88, -70), (100, -58)]) == 5  # a chamfer
    assert sides_found(rng, [*top, (0, -78), (100, -70)]) == 5  # a shallow kink
    assert sides_found(rng, [*top, (0, -78), (100, -70)], tolerance=6) == 4
    assert sides_found(rng, [*top, *((x, -72.5 + x * x / 4000) for x in range(-90, 101, 10))]) == 4  # a bow
    assert sides_found(rng, [*top, (-10, -70), (-10, -60), (10, -60), (10, -70), (100, -70)]) == 8
    assert sides_found(rng, [(-200, -1.5), (200, -1.5), (200, 1.5), (-200, 1.5)]) == 4
    assert sides_found(rng, [100 * scenes.heading(turn) for turn in range(0, 360, 30)]) == 12
    assert sides_found(rng, [100 * scenes.heading(turn) for turn in range(360)]) > 12


def test_an_exact_drawings_steps_are_sides(rng):
    for _ in range(100):
        shaft, (step, half), (left, middle) = (
            np.zeros((200, 400), bool),
            rng.integers(6, 40, 2),
            rng.integers(50, 150, 2),
        )
        shaft[100 - half : 100 + half, left:390] = shaft[
            100 - half - step : 100 + half + step, left : left + middle
        ] = 1
        assert len(cvfit.fit_polygon(shaft).sides) == 8


def test_labels_that_look_like_shades():
    labels = box(np.uint8(1), 0)
    labels[5, 5], labels[100, 9] = 3, 5
    outlined = np.where(cv2.dilate(labels, np.ones((3, 3))) > labels, 255, labels)
    for given in (labels, outlined):
        np.testing.assert_allclose(cvfit.fit_polygon(given).corners, BOX)


def test_shades_that_look_like_logits_or_labels(rng):
    corners, size = outlines.placed(rng, "card", 100)
    mask = outlines.filled(corners, size)
    shares = cv2.resize(
        cv2.resize(np.float32(mask), None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA),
        None,
        fx=4,
        fy=4,
        interpolation=cv2.INTER_CUBIC,
    )
    jpegs = [cv2.imencode(".jpg", np.uint8(255 * mask), [cv2.IMWRITE_JPEG_QUALITY, own])[1] for own in (98, 100)]
    quiet = [
        scenes.photograph(30 + 180 * own, noise, rng) for noise in (0.25, 0.4) for own in (mask, shares.clip(0, 1))
    ]
    hot = (1000 + 9000 * shares).astype(np.uint16)
    hot[3, 3] = 65535
    for given in (
        shares,
        255 * shares,
        1e200 * shares.astype(float),
        hot,
        np.clip(40 * shares - 20, -3, None),
        *(cv2.imdecode(own, cv2.IMREAD_GRAYSCALE) for own in jpegs),
        *quiet,
    ):
        assert abs(outlines.errors(cvfit.fit_polygon(given), corners)).max() < 0.5


def test_lengths_have_their_errors(rng):
    corners, _ = outlines.placed(rng, "page", 100)
    points = np.vstack(
        [np.linspace(a, b, 100, endpoint=False) for a, b in zip(corners, np.roll(corners, -1, 0), strict=True)]
    )
    found = [cvfit.fit_polygon(rng.normal(points, 0.3), 4) for _ in range(200)]
    for values in ([own.lengths for own in found], [own.area for own in found], [own.angles for own in found]):
        ratio = np.std([own.value for own in values], axis=0) / np.mean([own.std for own in values], axis=0)
        assert np.all((ratio > 0.6) & (ratio < 1.15))
    assert found[0].support.min() > 0.85


def test_a_combs_teeth_are_no_blocks():
    comb = np.zeros((120, 320), bool)
    comb[60:100, 10:300] = True
    comb[30:60, 10:300] = np.arange(290) // 10 % 2 == 0
    corners = cvfit.fit_polygon(comb).corners
    assert len(corners) == 60
    np.testing.assert_allclose((corners + 0.5) / 10, np.rint(corners / 10), atol=1e-6)


def test_regions_of_labels_and_of_a_mask():
    labels = np.zeros((100, 200), np.int32)
    labels[:40, :50], labels[:40, 50:120], labels[60:90, 150:], labels[50:53, 5:8], labels[20, 20] = 7, 3, 7, 9, 0
    found = cvfit.fit_polygons(labels)
    assert [(own.label, round(own.area.value)) for own in found] == [(3, 2800), (7, 2000), (7, 1500)]
    assert found[1].corners[0] == pytest.approx((-0.5, -0.5))
    assert cvfit.fit_polygon(labels).label == 3 and cvfit.fit_polygon(np.pad(labels, 2) + 1).label == 4
    assert [own.label for own in cvfit.fit_polygons(labels, min_area=0)] == [3, 7, 7, 9]
    assert [(own.label, round(own.area.value)) for own in cvfit.fit_polygons(labels > 0)] == [
        (None, 4800),
        (None, 1500),
    ]
    assert len(cvfit.fit_polygons(labels, level=5)) == 2
    colours = np.uint8([(0, 0, 0), (128, 0, 0), (0, 128, 0)])[np.minimum(labels // 3, 2)]
    assert [own.label for own in cvfit.fit_polygons(colours)] == [0x008000, 0x008000, 0x800000]
    assert len(cvfit.fit_polygons(np.pad(colours, ((3,), (3,), (0,))) + np.uint8([68, 1, 84]))) == 3  # as a colour map
    assert cvfit.fit_polygons(labels, sides=5) == cvfit.fit_polygons(0 * labels) == cvfit.fit_polygons(labels[:0]) == []


def test_shades_place_a_side_between_pixels(rng):
    corners, size = outlines.placed(rng, "card", 100, 0)
    distances = -np.array(
        [
            side.distance(np.indices((size, size)).T)
            for side in cvfit.Lines.from_endpoints(np.stack([corners, np.roll(corners, -1, 0)], 1))
        ]
    )
    logits = -distances.max(axis=0)
    for given in (logits, scenes.step(logits), scenes.photograph(20 + 200 * scenes.step(logits), 0, rng)):
        assert abs(outlines.errors(cvfit.fit_polygon(given), corners)).max() < 0.04


@pytest.mark.parametrize(
    ("given", "options", "kind", "cause"),
    [
        (np.zeros((9, 9)), {}, cvfit.NoLineError, "empty"),
        (np.linspace(0, 0.4, 81).reshape(9, 9), {}, cvfit.NoLineError, "level"),
        ([(0, 0), (5, 5), (9, 9)], {}, cvfit.NoLineError, "encloses nothing"),
        (np.empty((0, 2)), {}, cvfit.NoLineError, "encloses nothing"),
        (box(), {"sides": 5}, cvfit.NoLineError, "only 4"),
        (box(), {"sides": 3}, cvfit.NoLineError, "no 3"),
        (np.dstack([box(0.9, 0.1), box(0.1, 0.9)]), {}, ValueError, "two channels"),
        (box(), {"sides": 2}, ValueError, "sides"),
        (box(), {"tolerance": 0}, ValueError, "tolerance"),
        (box(), {"level": "high"}, ValueError, "level"),
        ([(0, 0), (5, np.nan), (9, 0)], {}, ValueError, r"contour\[1\]"),
        (np.argwhere(box() ^ np.roll(box(), 1, 1)), {}, ValueError, "in order"),
        ((BOX[:, None], BOX[:, None]), {}, ValueError, "2 contours"),
        ("mask.png", {}, ValueError, "read_image"),
    ],
)
def test_refusals(given, options, kind, cause):
    with pytest.raises(kind, match=cause):
        cvfit.fit_polygon(given, **options)


def test_any_blob_gives_a_finite_polygon(rng):
    for blur in (0.5, 1, 3, 8):
        noise = cv2.GaussianBlur(rng.normal(size=(150, 150)), None, blur)
        for given, sides in ((noise > 0, None), (noise, None), (noise > 0, 4)):
            polygons = cvfit.fit_polygons(given, sides, min_area=0)
            assert (polygons or sides) and all(np.isfinite([own.corners, own.corners_std]).all() for own in polygons)


def test_the_command(cli, here):
    truth = json.loads((here / "images/truth.json").read_text())["masks.png"]
    rows = cli("outline", "images/masks.png", "--overlay", "out.svg").rows
    assert [row["line"] for row in rows] == list(map(str, range(len(rows))))
    bracket = [(float(row["x1"]), float(row["y1"])) for row in rows if row["label"] == "160"]
    np.testing.assert_allclose(bracket, truth["bracket"], atol=0.2)
    assert [row["side"] for row in rows if row["region"] == "2"] == list("0123456")
    polygons = cvfit.fit_polygons(cvfit.read_image("images/masks.png"))
    for name in ("x1_std", "corner", "length_std", "support", "area", "area_std"):
        expected = np.concatenate([polygon.to_dict()[name] for polygon in polygons])
        np.testing.assert_allclose([float(row[name]) for row in rows], expected, rtol=1e-6)
    assert (here / "out.svg").read_text().count("<title>region") == len(rows)
    words = "outline", "images/masks.png", "--sides", 4, "--largest", "--pixel-size", 0.1, "--unit", "mm"
    rows = cli(*words).rows
    assert [float(row["length"]) for row in rows] == pytest.approx([24, 15, 24, 15], abs=0.02)
    assert float(rows[0]["area"]) == pytest.approx(360, abs=0.5)
    assert "x1 ± 95%" in cli(*words, "--format", "table").out
    assert cli(*words, "--out", "results", "--report").status == 0 and (here / "results/report.html").exists()
    cv2.imwrite("dark.png", box(np.uint8(10), 240))
    assert [
        float(row["x1"]) for row in cli("outline", "dark.png", "--dark", "--roi", "0,0,100,110").rows
    ] == pytest.approx([9.5, 99.5, 99.5, 9.5])
    assert "no region" in cli("outline", "dark.png", "--dark", "--min-area", 1e6).err
    assert "give --dark" in cli("outline", "dark.png").err


def test_polygons_in_a_batch_and_on_axes(here):
    (outcome,) = cvfit.run_batch("images/masks.png", cvfit.fit_polygons, out="results", report=True)
    rows = (here / "results/lines.csv").read_text().splitlines()
    assert len(rows) - 1 == sum(len(own.sides) for own in outcome.result) and '""label"":240' in rows[-1]
    assert cvfit.plot(outcome.result[0]).yaxis_inverted()
