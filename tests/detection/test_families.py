"""At one default, each line of each family is found once and whole, and its error bar reaches the truth."""

import numpy as np
import pictures
import pytest
import scenes
import skimage.data
from scenes import bar, step

import cvfit

RIDGES = {"kind": "ridges"}
FAMILIES = {
    pictures.drawn_polygon: {},
    pictures.defocused_edge: {},
    pictures.torn_edge: {},
    pictures.edge_into_shade: {},
    pictures.edge_in_noise: {},
    pictures.edge_on_a_jpeg_gradient: {},
    pictures.wide_stroke: RIDGES,
    pictures.speckled_beam: RIDGES,
    pictures.tapered_stroke: RIDGES,
    pictures.dotted_rule: RIDGES | {"max_gap": 8},
    pictures.rule_beside_a_shaded_row: RIDGES,
    pictures.scratch_on_grain: RIDGES,
    pictures.flickering_trail: RIDGES,
}
CASES = 20


def reaches(line, truth):
    """Whether the truth lies within one and a half 95% margins, at both ends."""
    return all(
        abs(line.distance(end)) < 1.5 * cvfit.Estimate(0, line.offset_std(end), line.dof).margin() for end in truth
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_found_once_and_whole(rng, family):
    whole, honest, others, total = 0, 0, 0, 0
    for image, truth in (family(rng) for _ in range(CASES)):
        lines = cvfit.detect_lines(image, min_length=40, **FAMILIES[family])
        found = [(line, ends) for line in lines for ends in truth if pictures.is_whole(line, ends)]
        whole, others, total = whole + len(found), others + len(lines) - len(found), total + len(truth)
        honest += sum(reaches(*pair) for pair in found)
    assert whole >= 0.9 * total
    assert others <= 0.2 * total
    if family is not pictures.drawn_polygon:  # fillPoly paints the outline too, so its sides lie half a pixel out.
        assert honest >= 0.85 * whole


@pytest.mark.parametrize(
    ("family", "find"),
    [
        (pictures.defocused_edge, cvfit.find_edges),
        (pictures.torn_edge, cvfit.find_edges),
        (pictures.edge_in_noise, cvfit.find_edges),
        (pictures.speckled_beam, cvfit.find_ridges),
        (pictures.scratch_on_grain, cvfit.find_ridges),
    ],
)
def test_the_dominant_line(rng, family, find):
    cases = [(cvfit.ransac_line(find(image))[0], truth[0]) for image, truth in (family(rng) for _ in range(CASES))]
    assert np.mean([pictures.is_whole(*case) and reaches(*case) for case in cases]) >= 0.85


@pytest.mark.parametrize("kind", ["edges", "ridges"])
def test_textures_clouds_and_gradients_hold_no_line(rng, kind):
    images = [scenes.photograph(128 + 15 * pictures.texture(rng, size), 1, rng) for size in (0, 0.7, 1.5, 3, 6) * 2]
    images += [pictures.clouds(rng) for _ in range(5)]
    for slope in (0.03, 0.1, 0.3):
        ramp = pictures.painted(rng, lambda u, v: 128 + slope * v, 0)[0]  # noqa: B023
        images += [ramp, pictures.as_jpeg(ramp, 60), ramp / 255]
    patch = bar(np.hypot(*np.indices(images[0].shape) - 180), 200, 4)
    images += [scenes.photograph(128 + 20 * patch * pictures.texture(rng, 1), 1, rng)]
    assert sum(len(cvfit.detect_lines(image, kind=kind)) for image in images) <= len(images) / 5


@pytest.mark.parametrize(("radius", "blur"), [(100, 1), (900, 1), (140, 7)])
def test_a_curve_comes_out_as_short_chords(rng, radius, blur):
    image = pictures.painted(rng, lambda u, v: 60 + 120 * step(np.hypot(u, v - radius + 100) - radius, blur))[0]
    lines = cvfit.detect_lines(image)
    assert lines.length.sum() > 300 / np.sqrt(blur)
    assert lines.length.max() ** 2 / (8 * radius) < 3 + 1.5 * blur  # how far the curve bows from its chord


@pytest.mark.parametrize(("degrees", "blur"), [(1.5, 1), (3, 1), (8, 1), (3, 4), (8, 4)])
def test_a_bend_is_found_where_it_is(rng, degrees, blur):
    for _ in range(5):
        image, truth = pictures.painted(rng, lambda u, v: 60 + 120 * step(v - np.radians(degrees) * u.clip(0), blur))
        first, second = cvfit.detect_lines(image)
        assert first.angle_to(second).value == pytest.approx(degrees, rel=0.15)
        assert np.linalg.norm(first.intersect(second).value - truth[0].mean(axis=0)) < 15


@pytest.mark.parametrize("jump", [2, 4])
def test_a_jump_and_a_slit_part_a_line(rng, jump):
    for _ in range(5):
        assert len(cvfit.detect_lines(pictures.painted(rng, lambda u, v: 60 + 120 * step(v - jump * step(u)))[0])) == 2
        slit = pictures.painted(rng, lambda u, v: 60 + 120 * bar(v, 80) * (bar(u, 240) - bar(u, 5 + jump)))[0]
        assert len(cvfit.detect_lines(slit)) == 8


def test_tolerance_takes_a_bent_line_whole(rng):
    for paint, kind in ((step, "edges"), (lambda v: bar(v, 3), "ridges")):
        image = pictures.painted(rng, lambda u, v: 60 + 120 * paint(v - 5 * np.sin(u / 70)))[0]  # noqa: B023
        assert len(cvfit.detect_lines(image, kind=kind)) > 2
        (line,) = cvfit.detect_lines(image, kind=kind, tolerance=12)
        assert line.length > 340
        assert 1 < line.rms < 4.5


def test_an_enlarged_photo_has_its_long_lines_where_they_were():
    def covers(line, ends):
        near = np.linalg.norm(line.center - ends.mean(axis=0)) < line.length / 2
        return near and line.length > np.linalg.norm(ends[1] - ends[0]) / 2 and abs(line.distance(ends)).max() < 5

    photo = skimage.data.camera()
    enlarged = np.kron(photo, np.ones((3, 3)))
    own, large = (
        cvfit.detect_lines(photo, min_length=60),
        cvfit.detect_lines(pictures.ndimage.gaussian_filter(enlarged, 2)),
    )
    again = [any(covers(line, 3 * ends + 1) for line in large) for ends in own.endpoints]
    assert len(own) > 8
    assert np.mean(again) > 0.7
