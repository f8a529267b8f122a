"""Pictures and point sets whose true lines are known exactly, for the tests, benchmarks and examples."""

import numpy as np
from scipy.ndimage import gaussian_filter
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


def plate(u, v, *, slot=20.0, height=150.0, lean=0.0, burr=0.0, pins=4, blur=1.0):
    """How much of each pixel a 260 px plate covers. It has a slot, a cut corner, a hole, and pins 8 wide every 22."""
    top, left = v + 75 + burr * bar(u - 40, 6, blur), u + 130 + np.tan(np.radians(lean)) * (v + 75)
    body = step(top, blur) * step(left, blur) * step(130 - u, blur) * step(height - 75 - v, blur)
    body *= step((170 - u - v) / 2**0.5, blur) * step(np.hypot(u - 85, v + 30) - 16, blur)
    body *= 1 - bar(u + 30, 130, blur) * bar(v + 25, slot, blur)
    legs = sum(bar(u + 100 - 22 * k, 8, blur) for k in range(pins))
    return body + legs * step(v - height + 75, blur) * step(120 - v, blur)


def on_belt(rng, shape, centre, degrees, *, size=(480, 640), grain=4.0, noise=2.0, levels=(50, 190), **sizes):
    """A photograph of `shape(u, v)` on a grainy belt, under light that falls off to one side."""
    specks = gaussian_filter(rng.standard_normal(size, np.float32), 1.5)
    belt = levels[0] + grain * specks / specks.std()
    light = np.linspace(1, 0.8, size[1])
    return photograph(
        light * (belt + (levels[1] - belt) * shape(*coordinates(size, centre, degrees), **sizes)), noise, rng
    )


def chessboard(u, v, side=10.0, blur=1.0):
    """The brightness of one with 10 by 7 squares, on white."""
    waves = [
        sum((-1) ** k * bar(d - side * (k - (n - 1) / 2), side, blur) for k in range(n)) for d, n in ((u, 10), (v, 7))
    ]
    return 210 - 85 * (bar(u, 10 * side, blur) * bar(v, 7 * side, blur) + waves[0] * waves[1])
