"""Point sets with known lines. Each family draws its size, pose and severity at random."""

from typing import NamedTuple

import numpy as np
import scenes


class Scene(NamedTuple):
    points: np.ndarray
    truth: np.ndarray  # (lines, 2, 2) ends
    tolerance: float  # by which a fit may miss them


def readings(rng, x, noise, tolerance, strays=0.0, slope=None, step=0.0):
    """y against x from 0 to 100, with a share of the readings far off. `noise` and `tolerance` are vertical."""
    slope, level = rng.uniform(-1.5, 1.5) if slope is None else slope, rng.uniform(-50, 50)
    astray = rng.random(len(x)) < strays
    y = level + slope * x + noise + astray * rng.choice((-1, 1), len(x)) * rng.uniform(15, 60, len(x))
    ends = np.array([[(at, level + slope * at) for at in (x.min(), x.max())]])
    return Scene(np.c_[x, step * np.rint(y / step) if step else y], ends, tolerance / np.hypot(1, slope))


def anywhere(rng, low=60, high=1500):
    return rng.uniform(0, 100, int(np.exp(rng.uniform(np.log(low), np.log(high)))))


def replicates(rng):
    levels = rng.choice([np.linspace(0, 100, 5), np.linspace(0, 100, 5) + rng.uniform(-9, 9, 5), (0, 10, 20, 50, 100)])
    x, noise = np.repeat(levels, rng.integers(4, 60)), rng.uniform(0.05, 1)
    return readings(rng, x, rng.normal(0, noise, len(x)), 1.5 * noise, rng.uniform(0, 0.2))


def replicates_in_clutter(rng):
    points, truth, tolerance = replicates(rng)
    clutter = rng.uniform(points.min(axis=0) - 5, points.max(axis=0) + 5, (int(len(points) * rng.uniform(0.1, 1)), 2))
    return Scene(np.vstack([points, clutter]), truth, 1.3 * tolerance)


def rounded(rng):
    x, step = anywhere(rng), rng.choice([0.25, 1, 2, 0.4887])
    slope = rng.choice((-1, 1)) * step * np.exp(rng.uniform(np.log(0.02), np.log(0.4)))
    x = rng.choice([x, np.linspace(0, 100, len(x))])
    return readings(
        rng, x, rng.normal(0, step * rng.uniform(0, 0.7), len(x)), 0.4 * step, rng.uniform(0, 0.2), slope, step
    )


def level_and_rounded(rng):
    x, step = anywhere(rng), rng.choice([0.1, 0.25, 1])
    return readings(
        rng, x, rng.normal(0, step * rng.uniform(0.4, 1.2), len(x)), 0.6 * step, rng.uniform(0, 0.2), 0, step
    )


def logged(rng):
    """A slow drift read to three decimals, maybe in single precision, with a code or zeros for missing readings."""
    t, digit = np.arange(len(anywhere(rng, 30))), 0.001
    slope, noise = rng.choice([0, 1]) * rng.uniform(-1, 1) * 300 * digit / len(t), digit * rng.uniform(0.4, 3)
    points = np.c_[t, rng.normal(3.3 + slope * t, noise).round(3)]
    lost = (rng.random(len(t)) if rng.random() < 0.5 else t / len(t)) < rng.uniform(0, 0.3)
    points[lost, 1] = rng.choice([0, -999, 5])
    truth = np.array([[(at, 3.3 + slope * at) for at in t[~lost][[0, -1]]]])
    return Scene(points.astype(rng.choice(["f4", "f8"])), truth, 1.5 * noise + digit / 2)


def standards(rng):
    """A few standards, each read a few times to about the last digit."""
    x = np.repeat(rng.choice([(1, 2, 5, 10, 20, 50), (0, 2, 4, 6, 8, 10), (1, 2, 4, 8, 16, 32)]), rng.integers(2, 6))
    slope, noise = rng.uniform(0.05, 0.15), rng.uniform(0.001, 0.003)
    points = np.c_[x, rng.normal(slope * x, noise).round(3)].astype(rng.choice(["f4", "f8"]))
    return Scene(points, np.array([[(at, slope * at) for at in (x[0], x[-1])]]), 2 * noise)


def repeated(rng):
    x = anywhere(rng)
    points, truth, _ = readings(rng, x, rng.normal(0, 1, len(x)), 0, rng.uniform(0, 0.4))
    return Scene(rng.choice(points, int(len(x) * rng.uniform(1, 4))), truth, 1.0)


def even_noise(rng):
    x, reach = anywhere(rng), rng.uniform(0.1, 3)
    return readings(rng, x, rng.uniform(-reach, reach, len(x)), 0.6 * reach, rng.choice([0, 0.2]))


def heavy_tails(rng):
    x, noise = anywhere(rng, 100), rng.uniform(0.1, 1)
    return readings(rng, x, noise * rng.standard_t(rng.uniform(1, 4), len(x)), 1.5 * noise)


def one_sided(rng):
    x, noise = anywhere(rng, 100), rng.uniform(0.1, 2)
    return readings(rng, x, noise * (rng.gamma(rng.uniform(1, 2), 1, len(x)) - 1), 1.5 * noise)


def growing_noise(rng):
    x, noise = anywhere(rng, 100), rng.uniform(0.2, 3)
    return readings(
        rng, x, rng.normal(0, noise * (x / 100) ** rng.uniform(0.5, 1.5)), 0.7 * noise, rng.choice([0, 0.1])
    )


def with_a_gap(rng):
    x, noise, gap = anywhere(rng), rng.uniform(0.1, 1), rng.uniform(0.2, 0.7)
    x = (1 - gap) * x + 100 * gap * (x > rng.uniform(25, 75))
    points, truth, tolerance = readings(rng, x, rng.normal(0, noise, len(x)), noise)
    clutter = rng.uniform(points.min(axis=0) - 20, points.max(axis=0) + 20, (int(len(x) * rng.choice([0, 0.3, 1])), 2))
    return Scene(np.vstack([points, clutter]), truth, tolerance)


def in_clutter(rng):
    noise = np.exp(rng.uniform(-3, 1.5))
    points, truth, _ = scenes.points_on_line(rng, rng.integers(400, 3000), rng.uniform(0, 0.9), noise)
    return Scene(points, truth[None], 1.2 * noise)


def with_a_heap(rng):
    """A logger's dropout value, or a scanner's missed rays: one point many times over, or nearly one."""
    x = anywhere(rng)
    points, truth, tolerance = readings(rng, x, rng.normal(0, 0.5, len(x)), 0.5, 0.1)
    place = truth[0].mean(axis=0) + np.array([rng.uniform(-40, 40), rng.choice((-1, 1)) * rng.uniform(90, 200)])
    return Scene(np.vstack([points, np.tile(place, (int(len(x) * rng.uniform(0.5, 20)), 1))]), truth, tolerance)


def with_far_strays(rng):
    x = anywhere(rng)
    points, truth, tolerance = readings(rng, x, rng.normal(0, 0.5, len(x)), 0.5, rng.uniform(0, 0.4))
    far = rng.choice(len(x), rng.integers(1, 4), replace=False)
    points[far, rng.integers(2)] = rng.choice((-1, 1)) * 10 ** rng.uniform(4, 30)
    return Scene(points, truth, tolerance)


def unlike_units(rng):
    x, units = anywhere(rng, 200), 10 ** rng.uniform((0, -9), (12, 9))
    points, truth, _ = readings(rng, x, rng.normal(0, 0.5, len(x)), 0, slope=(slope := rng.uniform(0.5, 1.5)))
    astray, origin = rng.random(len(x)) < rng.uniform(0, 0.8), (rng.choice([0, 1e7]), 0)
    points[astray, 1] = rng.uniform(truth[0, 0, 1] - 30, truth[0, 1, 1] + 30, astray.sum())
    return Scene(
        (points + origin) * units, (truth + origin) * units, 0.6 * units.prod() / np.hypot(*units * (1, slope))
    )


def few(rng):
    x, noise = np.linspace(0, 100, rng.integers(7, 20)), rng.uniform(0.01, 0.5)
    points, truth, tolerance = readings(rng, x, rng.normal(0, noise, len(x)), 2.5 * noise)
    points[rng.integers(len(x)), 1] += rng.choice((-1, 1)) * rng.uniform(20, 100) * noise
    return Scene(points, truth, tolerance)


def exact(rng):
    x = rng.choice([rng.uniform(0, 100, 400), rng.permutation(400) / 4])[: rng.integers(8, 400)]
    return readings(rng, x, 0, 1e-9, rng.uniform(0, 0.3), rng.choice([0, 1, -2, rng.normal()]))


ONE_LINE = [
    replicates, replicates_in_clutter, rounded, level_and_rounded, standards, repeated, even_noise, heavy_tails,
    one_sided, growing_noise, with_a_gap, in_clutter, with_a_heap, with_far_strays, unlike_units, few, exact,
]  # fmt: skip


def along_each(rng, truth, counts, noise, clutter):
    groups = [rng.normal(a + rng.random((n, 1)) * (b - a), noise) for (a, b), n in zip(truth, counts, strict=True)]
    return Scene(np.vstack([*groups, rng.uniform(0, 1000, (int(clutter * sum(counts)), 2))]), truth, 2 * noise)


def crossing(rng):
    count = rng.integers(2, 9)
    angles = (np.arange(count) + rng.uniform(0, 0.6, count)) * 180 / count
    truth = np.array([scenes.segment(rng.uniform(350, 650, 2), angle, rng.uniform(400, 700)) for angle in angles])
    return along_each(rng, truth, rng.integers(50, 200, count), rng.uniform(0.2, 4), rng.uniform(0, 1.5))


def parallels(rng):
    count, noise, angle = rng.integers(2, 6), rng.uniform(0.2, 3), rng.choice([0, rng.uniform(0, 180)])
    offsets = np.arange(count) * noise * rng.uniform(9, 30)
    truth = np.array([scenes.segment(400 + offset * scenes.heading(angle + 90), angle, 700) for offset in offsets])
    return along_each(rng, truth, rng.integers(60, 200, count), noise, rng.choice([0, 0.5]))


def ruled_rows(rng):
    """The pixels of a mask."""
    rows, length = 50 + rng.integers(4, 40) * np.arange(rng.integers(2, 7)), rng.integers(100, 900)
    points = np.array([(x, y) for y in rows for x in range(length)], float)
    truth, order = np.array([[(0, y), (length - 1, y)] for y in rows], float), rng.permutation(2)
    return Scene(points[:, order], truth[..., order], 1e-9)


def polygon(rng):
    count = rng.integers(3, 9)
    angles = (np.arange(count) + rng.uniform(0, 0.4, count)) * 360 / count + rng.uniform(0, 90)
    corners = 500 + 400 * scenes.heading(angles).T
    truth = np.stack([corners, np.roll(corners, 1, axis=0)], axis=1)
    return along_each(rng, truth, rng.integers(40, 300, count), rng.uniform(0.1, 3), rng.choice([0, 0.5]))


def scattered_segments(rng):
    cells = rng.permutation(25)[: rng.integers(5, 25)]
    truth = np.array([scenes.segment(100 + 200 * np.array(divmod(k, 5)), rng.uniform(0, 180), 150) for k in cells])
    return along_each(rng, truth, rng.integers(30, 80, len(cells)), rng.uniform(0.1, 1), rng.uniform(0, 0.5))


MANY_LINES = [crossing, parallels, ruled_rows, polygon, scattered_segments]


def _count(rng):
    return len(anywhere(rng, 20, 3000))


NO_LINE = {
    "square": lambda rng: rng.random((_count(rng), 2)),
    "gaussian": lambda rng: rng.normal(0, (1, rng.uniform(1, 2)), (_count(rng), 2)),
    "heavy tails": lambda rng: rng.normal(size=(500, 2)) / np.sqrt(rng.exponential(size=(500, 1))),
    "tripled": lambda rng: np.tile(rng.random((_count(rng), 2)), (3, 1)),
    "whole numbers": lambda rng: rng.integers(0, rng.integers(10, 300), (_count(rng), 2)).astype(float),
    "strip": lambda rng: rng.random((rng.integers(150, 2000), 2)) * (rng.uniform(3, 7), 1),
    "clump": lambda rng: np.vstack([rng.random((200, 2)), rng.normal(0.5, rng.uniform(1e-3, 0.05), (_count(rng), 2))]),
}


def misses(lines, scene):
    """For each found line, and each true one, how far it passes from the true ends, in tolerances."""
    return np.array([np.abs(lines.distance(ends)).max(axis=-1) for ends in scene.truth]).T / scene.tolerance


def all_found(lines, scene):
    return len(lines) == len(scene.truth) and (misses(lines, scene).min(axis=0) <= 1).all()


def scan(rng, walls, step=0.25, noise=0.01):
    """A laser scan from the origin: each ray's direction, and its range, which is infinite if it meets no wall."""
    rays = scenes.heading(np.arange(-180, 180, step)).T
    ranges = np.full(len(rays), np.inf)
    for start, end in np.asarray(walls, float):
        # start + share * (end - start) = reach * ray
        with np.errstate(divide="ignore", invalid="ignore"):
            across = rays @ ((end - start)[::-1] * (1, -1))
            reach, share = start @ ((end - start)[::-1] * (1, -1)) / across, rays @ (start[::-1] * (-1, 1)) / across
        ranges = np.where((reach > 0) & (share >= 0) & (share <= 1), np.minimum(ranges, reach), ranges)
    return rays, ranges + rng.normal(0, noise, len(rays))
