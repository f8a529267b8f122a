import numpy as np
import pytest
import scenes

import cvfit


def dashes(rng, ends, count, noise=0.0):
    """Pieces of a segment, from end to end, with gaps of a quarter of their spacing."""
    shares = (np.arange(count)[:, None] + (0, 0.75)) / (count - 0.25)
    return rng.normal(ends[0] + shares[..., None] * (ends[1] - ends[0]), noise)


def jumbled(rng, pieces):
    return np.array([piece[:: rng.choice([1, -1])] for piece in rng.permutation(pieces)])


def unsigned(lines):
    return np.sort(lines.endpoints @ (1, 1j), axis=1)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e9])
def test_dashed_lines_that_cross_come_out_whole(rng, scale):
    truths = [scenes.segment(rng.uniform(0, 300, 2), 17 * k, 800 - 30 * k) for k in range(10)]
    pieces = np.vstack([dashes(rng, ends, 20, 0.25) for ends in truths])
    lines = cvfit.merge_lines(scale * jumbled(rng, pieces), max_gap=12 * scale, tolerance=1.5 * scale)
    np.testing.assert_allclose(unsigned(lines) / scale, unsigned(cvfit.Lines.from_endpoints(truths)), atol=1)
    assert np.isnan(lines.angle_std).all()


def test_any_segments_in_any_order(rng):
    """Whole numbers, so that many lengths are equal."""
    starts = rng.integers(0, 150, (1500, 1, 2))
    pieces = starts + [[0], [1]] * rng.integers(-12, 13, (1500, 1, 2))
    lines, valid = cvfit.merge_lines(pieces, max_gap=4, tolerance=1), cvfit.Lines.from_endpoints(pieces).valid
    assert 300 < len(lines) < 1200 and (np.diff(lines.length) <= 0).all() and lines.count.sum() == 2 * valid.sum()
    along = np.einsum("lpek,lk->lpe", pieces[valid] - lines.endpoints[:, :1, None], lines.direction)
    is_on = (
        (abs(lines.distance(pieces[valid])) < 1 + 1e-6) & (along > -0.2) & (along < lines.length[:, None, None] + 0.2)
    )
    assert is_on.all(axis=2).any(axis=0).all()
    again = cvfit.merge_lines(jumbled(rng, pieces), max_gap=4, tolerance=1)
    np.testing.assert_allclose(np.sort(again.length), np.sort(lines.length), atol=1e-9)


@pytest.mark.parametrize(
    ("other", "options", "count"),
    [
        ((110, 0, 150, 0), {}, 1),
        ((110.1, 0, 150, 0), {}, 2),
        ((100, 0, 150, 0), {"max_gap": 0}, 1),
        ((1e7, 0, 1e7 + 50, 0), {"max_gap": np.inf}, 1),
        ((40, 1, 60, 1), {}, 1),
        ((0, 3.1, 100, 3.1), {}, 2),
        ((50, -1, 50, 1), {}, 2),
        ((102, 0, 200, 9), {}, 2),
        ((102, 0, 200, 9), {"tolerance": 3}, 1),
    ],
)
def test_what_joins(other, options, count):
    assert len(cvfit.merge_lines([(0, 0, 100, 0), other], **options)) == count


def test_an_arc_does_not_creep_into_one_line():
    points = np.array([500 * scenes.heading(turn) for turn in np.arange(0, 90, 0.5)])
    lines = cvfit.merge_lines(np.stack([points[:-1], points[1:]], axis=1))
    assert abs(np.hypot(*lines.endpoints.T) - 500).max() <= 1.5 and len(lines) < 14


def test_a_line_is_the_fit_to_its_pieces_and_its_errors_match_simulation(rng):
    found = []
    for _ in range(400):
        x = np.r_[0:30, 40:50, 55:120].astype(float)
        points, labels = np.c_[x, rng.normal(0.1 * x, 0.2)], np.searchsorted([35, 52], x)
        (line,) = cvfit.merge_lines(cvfit.fit_lines(points, labels), max_gap=12)
        assert line.angle == pytest.approx(cvfit.fit_line(points).angle, abs=0.01) and line.count == len(x)
        found.append(line)
    lines = cvfit.Lines.of(found)
    assert 0.8 < lines.angle.std() / scenes.rms(lines.angle_std) < 1.05
    assert 0.8 < lines.y_at(0).value.std() / scenes.rms(lines.y_at(0).std) < 1.05


def test_detected_lines_keep_their_evidence(rng):
    image, _ = scenes.scene(rng, lambda u, v: 60 + 100 * scenes.step(v) * (1 - scenes.bar(u, 20)), degrees=10)
    pieces = cvfit.detect_lines(image)
    lines = cvfit.merge_lines(pieces, max_gap=30)
    assert len(lines) == len(pieces) - 1 and len(lines.points) == len(pieces.points)
    assert abs(lines[0].distance(lines[0].points)).max() < 1.5 and lines[0].normal[1] > 0.9
    assert lines[0].contrast == pytest.approx(100, rel=0.1) and lines[0].angle == pytest.approx(10, abs=0.05)


def test_nothing_and_nonsense():
    for nothing in (None, [], np.empty((0, 1, 4)), [(1, 1, 1, 1)], [(np.nan, 0, 1, 1)]):
        assert len(cvfit.merge_lines(nothing)) == 0
    for given, options, cause in (
        ([0, 0, 1, 1], {}, "in a list"),
        ([(0, 0, np.inf, 1)], {}, r"segments\[0\]"),
        ([], {"tolerance": -1}, "tolerance"),
    ):
        with pytest.raises(ValueError, match=cause):
            cvfit.merge_lines(given, **options)
