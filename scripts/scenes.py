"""Pictures and point sets whose true lines are known exactly, for the tests, benchmarks and examples."""

import numpy as np
from scipy.special import ndtr


def heading(degrees):
    return np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])


def segment(centre, degrees, length):
    return np.asarray(centre) + np.outer((-0.5, 0.5), length * heading(degrees))


def coordinates(shape, centre, degrees):
    """Each pixel's place along and across a line."""
    y, x = np.indices(shape[:2], float)
    (c, s), x, y = heading(degrees), x - centre[0], y - centre[1]
    return x * c + y * s, y * c - x * s


def step(distance, blur=1.0):
    return ndtr(distance / blur)


def bar(distance, width, blur=1.0):
    return step(distance + width / 2, blur) - step(distance - width / 2, blur)


def photograph(ideal, noise, rng):
    return np.rint(rng.normal(ideal, noise)).clip(0, 255).astype(np.uint8)


def scene(rng, paint, *, size=200, degrees=None, noise=3.0, length=160):
    """`paint(u, v)` at a random place and angle: the picture, and the segment along v = 0."""
    centre, degrees = size / 2 + rng.uniform(-0.5, 0.5, 2), rng.uniform(0, 360) if degrees is None else degrees
    return photograph(paint(*coordinates((size, size), centre, degrees)), noise, rng), segment(centre, degrees, length)


def edge(rng, contrast=100, blur=1.0, **options):
    return scene(rng, lambda u, v: 128 + contrast * (step(v, blur) - 0.5), **options)


def boxes(rng, rows=2, columns=3, contrast=80, noise=3.0):
    """Turned rectangles, one in each 160 px cell: the picture and their sides."""
    ideal, sides = np.full((160 * rows, 160 * columns), 128.0), []
    for row, column in np.ndindex(rows, columns):
        centre, degrees, size = 80 + rng.uniform(-3, 3, 2), rng.uniform(0, 180), rng.uniform(70, 95, 2)
        u, v = coordinates((160, 160), centre, degrees)
        cell = np.s_[160 * row : 160 * row + 160, 160 * column : 160 * column + 160]
        ideal[cell] += rng.choice((-1, 1)) * contrast * bar(u, size[0]) * bar(v, size[1])
        for k in range(4):
            middle = centre + (160 * column, 160 * row) + size[k % 2] / 2 * heading(degrees + 90 * k)
            sides.append(segment(middle, degrees + 90 * k + 90, size[1 - k % 2]))
    return photograph(ideal, noise, rng), np.array(sides)


def points_on_line(rng, count, outliers=0.0, noise=1.0):
    """Points along 800 units of a line, the first of them replaced by clutter: points, truth, inliers."""
    truth = segment(rng.uniform(400, 600, 2), rng.uniform(0, 180), 800)
    points = rng.normal(truth[0] + rng.random((count, 1)) * (truth[1] - truth[0]), noise)
    inliers = np.arange(count) >= outliers * count
    points[~inliers] = rng.uniform(0, 1000, (count - inliers.sum(), 2))
    return points, truth, inliers


def matches(lines, truth, share=0.85, tolerance=1.0):
    """For each true segment, the found lines that lie on it and agree with its length."""
    sizes, found = np.linalg.norm(truth[:, 1] - truth[:, 0], axis=1), []
    for ends, size in zip(truth, sizes, strict=True):
        close = np.abs(lines.distance(ends)).max(axis=1) < tolerance
        centred = np.linalg.norm(lines.endpoints.mean(axis=1) - ends.mean(axis=0), axis=1) < (1 - share) * size
        found.append(np.flatnonzero(close & centred & (np.abs(lines.length - size) < (1 - share) * size)).tolist())
    return found


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))
