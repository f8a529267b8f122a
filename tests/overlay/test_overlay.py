from xml.etree import ElementTree

import numpy as np
import pytest
import scenes

import cvfit
from cvfit.overlay.raster import image_scene, render
from cvfit.overlay.scene import Style
from cvfit.overlay.svg import as_svg

BLANK = np.full((200, 300), 128, np.uint8)


def scene_of(result, points=None, inliers=None, zoom=None, **style):
    return image_scene(BLANK[..., None], result, points, inliers, zoom, Style(**style))


def layer(scene, name):
    return [shape for shape in scene.shapes if shape.layer == name]


@pytest.fixture
def points(rng):
    return rng.normal(np.linspace((30, 40), (270, 160), 1000), 0.05)


def test_lines_are_drawn_at_sub_pixel_positions():
    for y in (100, 100.25, 100.5):
        picture = cvfit.draw(BLANK, cvfit.fit_line([(20, y), (280, y)])).astype(float)
        orange = (picture[90:110, 150, 0] - picture[90:110, 150, 2]).clip(0)
        assert np.average(np.arange(90, 110), weights=orange) == pytest.approx(y, abs=0.12)


def test_residuals_are_perpendicular_or_vertical_stretched_and_thinned(points):
    tls, ols = (cvfit.fit_line(points, method=method) for method in ("tls", "ols"))
    scene = scene_of([tls, ols], points)
    across, upright = (np.diff(shape.places, axis=1)[:, 0] for shape in layer(scene, "residuals"))
    assert np.abs(across @ tls.direction).max() < 1e-9
    assert np.abs(upright[:, 0]).max() == 0
    assert 30 < len(across) < 60
    assert scenes.rms(across @ tls.normal) == pytest.approx(100 * 0.05, rel=0.3)
    texts = [entry.text for entry in scene.legend]
    assert [texts[0][:3], texts[1][:3], texts[-1]] == ["TLS", "OLS", "residuals ×100"]
    assert not layer(scene_of(tls, points, residuals=False), "residuals")


def test_used_and_rejected_points_differ(points):
    everything = np.vstack([points, [(60, 170)]])
    line, inliers = cvfit.ransac_line(everything)
    crosses = [shape for shape in layer(scene_of(line, everything, inliers), "points") if shape.kind == "cross"]
    assert [60, 170] in crosses[0].places.tolist()
    picture = render(BLANK[..., None], scene_of(line, everything, inliers), with_legend=False)
    red, green, _ = picture[170, 60].astype(int)
    assert red > green + 80


def test_zoom_channel_order_and_depth(rng, points):
    line, colour = cvfit.fit_line(points[:200]), rng.integers(0, 255, (200, 300, 3), np.uint8)
    np.testing.assert_array_equal(cvfit.draw(colour[..., ::-1], line, bgr=True)[..., ::-1], cvfit.draw(colour, line))
    assert cvfit.draw(colour, line, zoom=(10, 20, 100, 50)).shape == (500, 1000, 3)
    view = scene_of(line, zoom=True).view
    assert view.scale > 8
    assert view.left < 30 < 78 < view.left + view.width
    assert cvfit.draw(colour.astype(np.uint16) * 4, []).max() == 255
    assert cvfit.draw(BLANK, cvfit.fit_line([(-1e9, -1e9), (1e9, 1e9)]))[150, 150, 0] > 200


def test_many_lines_show_points_only_up_close(rng):
    lines = cvfit.detect_lines(scenes.boxes(rng, 1, 2)[0])
    assert [
        bool(layer(s, "residuals"))
        for s in (scene_of(lines), scene_of(lines[0]), scene_of(lines, zoom=(0, 0, 150, 150)))
    ] == [False, True, True]


def test_svg_keeps_text_as_text(points):
    name = '<script>alert("&")</script>\x01'
    svg = ElementTree.fromstring(as_svg(BLANK[..., None], scene_of({name: cvfit.fit_line(points)}, points)))
    assert svg.find(".//{*}script") is None
    assert svg.find(".//{*}title").text.startswith(name[:-1])
    assert "pixelated" in svg.find(".//{*}image").get("style")


def test_plots(rng, points):
    assert cvfit.plot(cvfit.fit_line(points), points=points).get_aspect() == 1
    image, guide = scenes.edge(rng)
    assert len(cvfit.plot(cvfit.measure_edge(image, *guide), image=image).figure.axes) == 3
    model = cvfit.fit_polynomial(*points.T, names=["$a_{$"])
    ax = cvfit.plot(model, points=points)
    ax.figure.canvas.draw()
    np.testing.assert_allclose(ax.lines[-1].get_ydata(), model.predict(ax.lines[-1].get_xdata()))
    assert len(ax.figure.axes) == 3


def test_a_plot_in_unlike_units_shows_the_readings(rng):
    points = np.c_[1e9 * np.arange(100), rng.normal(3.3, 0.01, 100)]
    ax = cvfit.plot(cvfit.fit_line(points), points=points)
    assert (ax.get_aspect(), ax.get_ylim()) == ("auto", pytest.approx((3.3, 3.3), abs=0.05))
