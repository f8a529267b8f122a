"""Every 95% interval covers the truth about 95% of the time."""

import numpy as np
import pytest
import scenes
from scipy import ndimage

import cvfit


def covers(line, truth):
    return [abs(line.distance(end)) <= cvfit.Estimate(0, line.offset_std(end), line.dof).margin() for end in truth]


def holds(estimate, truth):
    return np.abs(estimate.value - truth) <= estimate.margin()


def assert_rate(hits, low=0.92, high=0.98):
    assert low <= np.mean(hits) <= high


@pytest.mark.parametrize(
    ("count", "outliers", "fit"),
    [
        (5, 0, cvfit.fit_line),
        (100, 0, cvfit.fit_line),
        (4, 0, lambda p: cvfit.fit_line(p, sigma=1)),
        (100, 0.2, lambda p: cvfit.fit_line(p, loss="tukey")),
        (7, 0, lambda p: cvfit.fit_line(p, loss="tukey")),
        (100, 0, lambda p: cvfit.fit_line(p, loss="huber")),
        (100, 0, lambda p: cvfit.fit_line(p, loss="cauchy")),
        (300, 0.4, lambda p: cvfit.ransac_line(p)[0]),
        (1000, 0.2, lambda p: cvfit.ransac_line(p, 2)[0]),
    ],
)
def test_fits_to_points(rng, count, outliers, fit):
    cases = (scenes.points_on_line(rng, count, outliers) for _ in range(600))
    assert_rate([covers(fit(points), truth) for points, truth, _ in cases])


FINDERS = {
    "ransac": lambda image, guide: cvfit.ransac_line(cvfit.find_edges(image))[0],
    "detect": lambda image, guide: cvfit.detect_lines(image)[0],
    "caliper": lambda image, guide: cvfit.measure_edge(image, *guide),
}


@pytest.mark.parametrize("finder", FINDERS)
@pytest.mark.parametrize("camera", [(150, 0.8), (60, 1.5)])
def test_edges(rng, finder, camera):
    cases = (scenes.edge(rng, *camera) for _ in range(300))
    assert_rate([covers(FINDERS[finder](image, truth), truth) for image, truth in cases], high=0.99)


@pytest.mark.parametrize("finder", FINDERS)
def test_rough_edges(rng, finder):
    def paint(u, v):
        return 70 + 100 * scenes.step(
            v - np.interp(u, np.arange(-200, 200), ndimage.gaussian_filter(rng.normal(0, 0.4, 400), 3))
        )

    cases = (scenes.scene(rng, paint) for _ in range(500))
    assert_rate([covers(FINDERS[finder](image, truth), truth) for image, truth in cases], low=0.89, high=0.99)


def test_strokes_and_widths(rng):
    cases = [scenes.scene(rng, lambda u, v: 190 - 100 * scenes.bar(v, 5)) for _ in range(300)]
    assert_rate([covers(cvfit.detect_lines(image, kind="ridges")[0], truth) for image, truth in cases], high=0.99)
    stripes = [cvfit.measure_width(image, *truth) for image, truth in cases]
    assert_rate([holds(cvfit.Estimate(s.width, s.width_std, s.width_dof), 5) for s in stripes], high=0.99)
    assert_rate([holds(s.taper, 0) for s in stripes], high=0.99)


def test_between_two_lines(rng):
    truths = (
        scenes.segment((0, 0), 10, 100),
        scenes.segment(70 * scenes.heading(50), 50, 60),
        scenes.segment(20 * scenes.heading(100), 10, 50),
    )
    fits = [[cvfit.fit_line(rng.normal(np.linspace(*truth, 8), 0.3)) for truth in truths] for _ in range(800)]
    assert_rate([holds(a.intersect(b), 0) for a, b, _ in fits])
    assert_rate([holds(a.angle_to(b), 40) for a, b, _ in fits])
    assert_rate([holds(a.gap_to(c), 20) for a, _, c in fits])
