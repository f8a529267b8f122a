import pickle

import cv2
import numpy as np
import parts
import pytest
import skimage.data
from scenes import bar, coordinates, on_belt, photograph, plate, segment, step

import cvfit
from cvfit.inspection import outlines, voting

MIDDLE = np.array([320.0, 240.0])


def anywhere(rng):
    return MIDDLE + rng.uniform(-60, 60, 2), rng.uniform(-180, 180)


def miss(pose, centre, degrees, length=200):
    """Of the worse of two points of the part."""
    return np.linalg.norm(pose.apply(segment(MIDDLE, 0, length)) - segment(centre, degrees, length), axis=1).max()


@pytest.fixture(scope="module")
def template():
    return cvfit.Template(on_belt(np.random.default_rng(0), plate, MIDDLE, 0))


@pytest.mark.parametrize("shape", parts.ORDERS, ids=lambda shape: shape.__name__)
def test_any_shape_at_any_pose_gets_the_smallest_turn_that_fits(shape, rng):
    own, period = cvfit.Template(on_belt(rng, shape, MIDDLE, 0)), 360 / parts.ORDERS[shape]
    for _ in range(5):
        (centre, degrees), contrast = anywhere(rng), rng.choice([-1, 1]) * rng.uniform(70, 110)
        image = on_belt(rng, shape, centre, degrees, levels=(128, 128 + contrast), grain=rng.uniform(0, 4))
        pose = own.locate(image)
        assert np.linalg.norm(pose.apply(MIDDLE) - centre) < 0.4
        assert pose.angle == pytest.approx((degrees + period / 2) % period - period / 2, abs=0.6)


def test_to_a_twentieth_of_a_pixel_with_a_third_out_of_sight(template, rng):
    for _ in range(8):
        centre, degrees = anywhere(rng)
        image = on_belt(rng, plate, centre, degrees)
        image[:, : int(centre[0]) - 70] = rng.integers(256)
        assert miss(template.locate(image), centre, degrees) < 0.06


def test_the_turns_error_bar_holds(rng):
    scores = []
    for shape in (plate, parts.ring_with_flat, parts.small) * 4:
        own = cvfit.Template(on_belt(rng, shape, MIDDLE, 0))
        for degrees in rng.uniform(-170, 170, 3):
            pose = own.locate(on_belt(rng, shape, MIDDLE, degrees))
            scores.append((pose.angle - degrees) / pose.angle_std)
    assert 0.6 < np.std(scores) < 1.3


@pytest.mark.parametrize("shape", [parts.ring_with_flat, parts.labelled])
def test_dust_and_a_glint_in_the_reference_are_no_part_of_it(shape, rng):
    reference = on_belt(rng, shape, MIDDLE, 0) * np.uint16(16)
    for x, y in rng.integers(0, 480, (25, 2)):
        cv2.circle(reference, (int(x), int(y)), 2, 3500, -1)
    reference[280:283, 260:263] = 65535
    own = cvfit.Template(reference)
    for centre, degrees in (anywhere(rng) for _ in range(5)):
        assert miss(own.locate(on_belt(rng, shape, centre, degrees)), centre, degrees) < 0.8


def test_a_connector_that_lacks_pins(rng):
    own = cvfit.Template(on_belt(rng, parts.connector, MIDDLE, 0))
    for centre, degrees in (anywhere(rng) for _ in range(12)):
        image = on_belt(rng, parts.connector, centre, degrees, missing=rng.integers(0, 8, 2))
        assert miss(own.locate(image), centre, degrees) < 0.1


def test_exposure_that_moves_every_edge_moves_no_pose(template, rng):
    centre, degrees = np.array([70.0, 240.0]), 20
    image = on_belt(rng, plate, centre, degrees, blur=1.5) / 255
    assert miss(template.locate(image**0.4), centre, degrees) < 0.15


def test_beside_other_kinds_and_on_a_photo(rng):
    kinds, size = (parts.bracket, parts.ring_with_flat, parts.oblong), (480, 900)
    photo = cv2.resize(skimage.data.camera(), size[::-1], interpolation=cv2.INTER_CUBIC) * 0.6
    poses = [((150 + 300 * k, rng.uniform(200, 280)), rng.uniform(-80, 80)) for k in range(3)]
    cover = sum(kind(*coordinates(size, *pose)) for kind, pose in zip(kinds, poses, strict=True))
    image = photograph(photo * (1 - cover) + 210 * cover, 2, rng)
    for kind, pose in zip(kinds, poses, strict=True):
        assert miss(cvfit.Template(on_belt(rng, kind, MIDDLE, 0)).locate(image), *pose, 100) < 0.6


@pytest.mark.parametrize(
    "scene",
    [
        lambda rng: np.zeros((480, 640)),
        lambda rng: np.zeros((1, 1)),
        lambda rng: rng.normal(size=(480, 640)),
        lambda rng: on_belt(rng, plate, (9999, 0), 0, grain=15),
        lambda rng: on_belt(rng, plate, (-30, 240), 0),
        lambda rng: on_belt(rng, parts.gear, MIDDLE, 0),
        lambda rng: skimage.data.astronaut(),
        lambda rng: skimage.data.brick(),
    ],
)
def test_no_part(template, scene, rng):
    with pytest.raises(cvfit.NoLineError, match="the part was not found"):
        template.locate(scene(rng))


def test_a_rod_whose_ends_are_hidden_has_no_position(rng):
    rod = cvfit.Template(on_belt(rng, lambda u, v: bar(u, 400) * bar(v, 40), MIDDLE, 0))
    with pytest.raises(cvfit.NoLineError, match="run one way"):
        rod.locate(on_belt(rng, lambda u, v: bar(v, 40), MIDDLE, 10))


def test_min_match_tells_a_similar_kind_apart(rng):
    reference, other = on_belt(rng, plate, MIDDLE, 0), on_belt(rng, plate, MIDDLE, 30, slot=0, pins=2)
    assert 0.55 < cvfit.Template(reference).locate(other).match < 0.8
    with pytest.raises(cvfit.NoLineError, match="90% must"):
        cvfit.Template(reference, min_match=0.9).locate(other)


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image * np.uint16(257),
        lambda image: image.astype(np.int32) - 1000,
        lambda image: (image / 255).astype(np.float16),
        lambda image: np.dstack([image, np.full_like(image, 128), 255 - image]),
        lambda image: np.dstack([image, image, image, np.full_like(image, 255)]),
        lambda image: np.asfortranarray(image)[:-1, :-1],
        lambda image: np.where(np.indices(image.shape)[1] < 250, np.nan, image),
        lambda image: np.ma.masked_array(image, np.indices(image.shape)[1] < 250),
    ],
)
def test_any_kind_of_array(template, convert, rng):
    assert miss(template.locate(convert(on_belt(rng, plate, MIDDLE, 33))), MIDDLE, 33) < 0.1


def test_a_region_and_a_mask_choose_the_part(rng):
    def both(u, v):
        return parts.bracket(u + 160, v) + parts.bracket(v, 160 - u)

    image = on_belt(rng, both, MIDDLE, 0)
    for region in ((40, 150, 240, 180), [(40, 150), (280, 150), (280, 330), (40, 330)]):
        own = cvfit.Template(image, region=region)
        assert own.locate(image, mask=np.indices(image.shape)[1] > 320).angle == pytest.approx(90, abs=0.05)


def test_a_large_soft_part(rng):
    def large(u, v):
        return plate(u / 6, v / 6, blur=0.7)

    size, centre = (2000, 2400), np.array([1200.0, 1000.0])
    pose = cvfit.Template(on_belt(rng, large, centre, 0, size=size)).locate(
        on_belt(rng, large, centre + 9, -140, size=size)
    )
    np.testing.assert_allclose(pose.apply(segment(centre, 0, 1500)), segment(centre + 9, -140, 1500), atol=0.085)


@pytest.mark.parametrize(
    ("paint", "options", "cause"),
    [
        (lambda u, v: 0 * u, {}, "too few clear edges"),
        (lambda u, v: step(v), {}, "all run one way"),
        (plate, {"region": (600, 0, 100, 100)}, "reaches outside"),
        (plate, {"region": (1, 2, 3)}, "region must be"),
        (plate, {"min_match": 55}, "at most 1"),
    ],
)
def test_references_that_cannot_serve(paint, options, cause, rng):
    with pytest.raises(ValueError, match=cause):
        cvfit.Template(on_belt(rng, paint, MIDDLE, 0, grain=0), **options)


def test_a_template_pickles(template, rng):
    image = on_belt(rng, plate, *anywhere(rng))
    assert repr(pickle.loads(pickle.dumps(template)).locate(image)) == repr(template.locate(image))


def scattered(rng, count):
    angles = rng.uniform(0, 2 * np.pi, count)
    table = np.column_stack([rng.uniform(-50, 50, (count, 2)), np.cos(angles), np.sin(angles), np.ones((count, 2))])
    return table.view(outlines.EDGE)[:, 0]


def test_the_nearest_edge_is_that_of_a_naive_search(rng):
    edges = scattered(rng, 800)
    index = outlines.EdgeIndex(*outlines.indexed(edges, 4.0))
    index = index._replace(edges=index.edges.view(np.recarray))
    for (x, y, nx, ny, *_), reach in zip(scattered(rng, 200).tolist(), rng.uniform(1, 15, 200), strict=True):
        x, dx, dy = 1.3 * x, edges["x"] - 1.3 * x, edges["y"] - y
        distances = np.where(
            abs(edges["nx"] * nx + edges["ny"] * ny) > np.cos(np.radians(25)), np.hypot(dx, dy), np.inf
        )
        expected = (dx * nx + dy * ny)[distances.argmin()] if distances.min() < reach else np.inf
        assert outlines.offset_to_edge(index, x, y, nx, ny, reach) == pytest.approx(expected)


def test_votes_are_those_of_a_naive_count(rng):
    voters = voting.voters_of(scattered(rng, 300), 4.0)
    chart = voting.DirectionMap(*voting.direction_map(voting.marks_of(scattered(rng, 500), 2.0), 2.0))
    planes = np.pad(chart.planes.reshape(16, -1, chart.columns), ((0, 0), (0, 20), (0, 20)))
    for x, y, turn, votes in voting.best_poses(tuple(chart), tuple(voters), 0, voting.TURNS, 5):
        column, row = round((x - chart.left) / 2), round((y - chart.top) / 2)
        counts = planes[voters.direction, row + voters.down, column + voters.across].sum(axis=1)
        assert votes == counts.max() == counts[round(turn / 2 / np.pi * voting.TURNS)]
