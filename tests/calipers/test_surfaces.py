"""Edges that are not an evenly lit, symmetric step. Each family draws its severity at random."""

import contextlib

import numpy as np
import pictures
import pytest
import scenes
import skimage.data
from scenes import bar, step

import cvfit


def angle(rng):
    """One in three lies near an axis or a diagonal, where the pixel grid does most harm."""
    return 45 * rng.integers(8) + rng.uniform(-0.5, 0.5) if rng.random() < 1 / 3 else rng.uniform(0, 360)


def measured(rng, paint, count=24, noise=2.0, spoil=lambda image: image, **options):
    for _ in range(count):
        image, truth = scenes.scene(rng, paint, noise=noise, degrees=angle(rng))
        yield cvfit.measure_edge(spoil(image), *truth + rng.uniform(-1.5, 1.5, (2, 2)), **options), truth


def errors_and_bars(results):
    pairs = [
        (line.distance(truth), cvfit.Estimate(0, line.offset_std(truth), line.dof).margin()) for line, truth in results
    ]
    return np.moveaxis(pairs, 1, 0)


def specks(rng, u, v, count, size):
    places = rng.uniform(-1, 1, (count, 2)) * (80, 12)
    return sum(np.exp(-((u - a) ** 2 + (v - b) ** 2) / (2 * size**2)) for a, b in places)


CLEAN = {  # paint, and the error that it allows
    "sharpened": (lambda r, u, v: 80 + 100 * (step(v) + r.uniform(0.3, 1) * (step(v) - step(v, 2.2))), 0.01),
    "soft": (lambda r, u, v: 40 + 180 * step(v, r.uniform(3, 15)), 0.025),
    "uneven light": (lambda r, u, v: (70 + 90 * step(v)) * (1 + r.uniform(-3, 3) * 1e-3 * v + 0.002 * u), 0.014),
    "glare": (lambda r, u, v: 80 + 80 * step(v) + r.choice((-1, 1)) * r.uniform(0.4, 0.7) * v, 0.014),
    "a shadow along it": (lambda r, u, v: (60 + 120 * step(v)) * (1 - r.uniform(0.3, 0.6) * step(u + v / 2, 3)), 0.02),
    "dust": (lambda r, u, v: (90 + 100 * step(v)) * (1 - 0.6 * specks(r, u, v, 6, r.uniform(1, 2))), 0.016),
    "burrs": (lambda r, u, v: 70 + 100 * step(v - r.uniform(1, 3) * bar(u - 30, 6) + 3 * bar(u + 50, 6)), 0.013),
    "a jog": (lambda r, u, v: 60 + 120 * step(v - r.uniform(1.5, 3) * step(u - r.uniform(35, 60), 0.7)), 0.015),
    "a neighbour": (lambda r, u, v: 60 + 100 * step(v) - 60 * step(v - r.uniform(3, 8)), 0.018),
    "its end": (lambda r, u, v: 60 + 140 * step(v) * step(r.uniform(10, 60) - u), 0.015),
    "dashes": (lambda r, u, v: 60 + 120 * step(v) * (np.sin(u / r.uniform(4, 8)) > 0), 0.02),
    "texture on one side": (
        lambda r, u, v: 60 + 120 * step(v) + 15 * step(v - 6) * pictures.texture(r, 2, u.shape),
        0.015,
    ),
    "clipped white": (lambda r, u, v: 50 + r.uniform(210, 260) * step(v, 1.5), 0.03),
}


@pytest.mark.parametrize("family", CLEAN)
def test_stays_near_the_noise_limit_under(rng, family):
    paint, limit = CLEAN[family]
    errors, bars = errors_and_bars(measured(rng, lambda u, v: paint(rng, u, v)))
    assert scenes.rms(errors) < limit
    assert np.mean(np.abs(errors) < bars) > 0.8
    assert np.median(bars) < 5 * limit


def test_impulses_and_clusters_of_hot_pixels_change_nothing(rng):
    def spoil(image):
        image = image.astype(np.uint16)
        for row, column in rng.integers(0, 198, (40, 2)):
            image[row : row + 2, column : column + 2] = 65535
        return np.where(rng.random(image.shape) < 0.01, 0, image)

    assert scenes.rms(errors_and_bars(measured(rng, lambda u, v: 60 + 120 * step(v), spoil=spoil))[0]) < 0.016


@pytest.mark.parametrize("blur", [0.9, 2.5])
def test_dim_ends_are_no_bow_but_a_bow_is(rng, blur):
    def scatter(paint):
        return scenes.rms([line.rms for line, _ in measured(rng, paint, 8, noise=1)])

    even = scatter(lambda u, v: 40 + 130 * step(v, blur))
    assert scatter(lambda u, v: (40 + 130 * step(v, blur)) * (1 - 0.25 * (u / 80) ** 2)) < 1.3 * even
    assert scatter(lambda u, v: 40 + 130 * step(v + 0.5 * (u / 80) ** 2, blur)) == pytest.approx(0.149, abs=0.01)


@pytest.mark.parametrize("second_blur", [0.9, 2])
def test_the_bar_of_a_double_step_reaches_one_of_them(rng, second_blur):
    honest = []
    for gap, height in rng.uniform((1.8, 35), (5, 60), (20, 2)):
        image, truth = scenes.scene(
            rng, lambda u, v, g=gap, h=height: 25 + h * step(v) + 90 * step(v - g, second_blur), noise=1
        )
        line = cvfit.measure_edge(image, *truth)
        here, reach = line.distance(truth.mean(axis=0)), 3 * line.offset_std(line.center)
        honest.append(min(abs(here), abs(here + gap)) < reach + 0.03 and reach < 1.2 * gap)
    assert np.mean(honest) >= 0.9


def test_gamma_is_undone_or_doubted(rng):
    def paint(u, v):
        return 255 * (1.055 * (0.05 + 0.8 * step(v, 1.5)) ** (1 / 2.4) - 0.055)

    assert scenes.rms(errors_and_bars(measured(rng, paint, gamma="srgb"))[0]) < 0.012
    errors, bars = errors_and_bars(measured(rng, paint))
    assert (np.abs(errors) > 0.3).all()
    assert (np.abs(errors) < bars).all()


@pytest.mark.parametrize(
    ("gap", "wedge", "contrast"), [(5, 0.02, -60), (5, 0.005, -60), (3, 0.008, -60), (5, 0.01, 50)]
)
def test_a_wedge_widens_the_angles_bar(rng, gap, wedge, contrast):
    for line, truth in measured(rng, lambda u, v: 60 + 100 * step(v) + contrast * step(v - gap - wedge * u), 10):
        assert line.angle_to(cvfit.fit_line(truth)).value < 2.5 * line.angle_std < 3 * np.degrees(wedge)


def test_a_parallel_neighbour_leaves_the_angles_bar_narrow(rng):
    bars = [line.angle_std for line, _ in measured(rng, lambda u, v: 60 + 100 * step(v) - 60 * step(v - 4), 10)]
    assert np.median(bars) < 0.006  # The bound for an edge alone is 0.003.


def test_faint_edges_reach_the_bound(rng):
    information = 160 * 25**2 / (2 * np.sqrt(np.pi)) / 8**2
    errors, bars = errors_and_bars(measured(rng, lambda u, v: 100 + 25 * step(v), 200, noise=8))
    assert scenes.rms(errors) < 1.2 * 2 / np.sqrt(information)
    assert np.mean(np.abs(errors) < bars) > 0.91


def test_a_masks_stairs_are_not_jogs(rng):
    for drift in rng.uniform(1.2, 4, 10):
        v = scenes.coordinates((200, 200), (100, 100.3), np.degrees(drift / 160))[1]
        truth = scenes.segment((100, 100.3), np.degrees(drift / 160), 160)
        line = cvfit.measure_edge(v > 0, *truth)
        assert np.abs(line.distance(truth)).max() < 0.45
        assert not line.defects


@pytest.mark.parametrize("lean", [15, 30, 50])
def test_any_lean_in_the_band_is_found(rng, lean):
    image, truth = scenes.edge(rng, degrees=20, size=300)
    line = cvfit.measure_edge(image, *scenes.segment((150, 150), 20 - lean, 120), search=100)
    assert np.abs(line.distance(truth)).max() < 0.04


@pytest.mark.parametrize("size", [0, 1, 2, 4])
def test_grain_holds_no_edge_and_no_stripe(rng, size):
    for _ in range(8):
        image = 128 + 20 * pictures.texture(rng, size, (200, 200))
        guide = scenes.segment((100, 100), angle(rng), 160)
        assert len(cvfit.measure_edges(image, *guide)) == len(cvfit.measure_widths(image, *guide)) == 0


def test_real_edges_are_steady(rng):
    moves = []
    for photo in (skimage.data.camera(), skimage.data.brick(), skimage.data.rocket(), skimage.data.astronaut()):
        for line in cvfit.detect_lines(photo, min_length=50)[:15]:
            guides = line.endpoints + rng.uniform(-1, 1, (2, 2, 1)) * line.normal
            moves.append(np.inf)
            with contextlib.suppress(cvfit.NoLineError):
                a, b = (
                    cvfit.measure_edge(photo, *g, search=4, select="nearest", polarity="dark_to_light") for g in guides
                )
                moves[-1] = np.abs(b.distance(a.endpoints)).max()
                assert a.contrast < 330
    assert len(moves) > 40
    assert np.mean(np.array(moves) < 0.1) > 0.8


def test_a_glint_or_the_border_hides_no_edge(rng):
    y, x = np.indices((120, 200))
    glint = rng.normal(50 + 10 * step(y - 60) + 2000 * (abs(x - 90) < 3) * (abs(y - 67) < 3), 0.5)
    assert cvfit.measure_edge(glint, (20, 60), (180, 60)).center[1] == pytest.approx(60, abs=0.04)
    border = rng.normal(50 + 100 * step(y - 2, 0.6), 1)
    assert cvfit.measure_edge(border, (20, 2), (180, 2)).center[1] == pytest.approx(2, abs=0.02)


def test_slow_wander_is_told_by_the_slowest_waves(rng):
    ((line, _),) = measured(rng, lambda u, v: 60 + 120 * step(v - 0.3 * (u / 80) ** 2), 1)
    assert line.dof == 3


def test_the_tails_of_an_edge_are_no_second_edge(rng):
    guide = scenes.segment((200, 200), 3, 300)
    image = rng.normal(np.arctan(scenes.coordinates((400, 400), guide.mean(axis=0), 3)[1] / 1.5), 0.002)
    (edge,) = cvfit.measure_edges(image, *guide, search=150)
    assert edge.angle_std < 0.001


def test_grain_beside_an_edge_widens_its_error_bar_and_is_not_taken_for_a_chamfer(rng):
    errors, margins = [], []
    for _ in range(120):
        degrees, grain = rng.uniform(0, 360), rng.uniform(2, 6)
        image = scenes.on_belt(rng, lambda u, v: scenes.step(v), (80, 80), degrees, size=(160, 160), grain=grain)
        edge = cvfit.measure_edge(image, *scenes.segment((80, 80), degrees, 120))
        errors.append(abs(edge.distance((80, 80))))
        margins.append(cvfit.Estimate(0, edge.offset_std((80, 80)), edge.dof).margin())
    assert np.mean(np.less(errors, margins)) > 0.9
    assert np.mean(np.greater(margins, 0.1)) < 0.08
