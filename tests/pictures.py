"""Families of pictures that are hard at any one scale or threshold. Each draws its severity at random.

A family returns the picture and the ends of its true lines.
"""

import cv2
import numpy as np
import scenes
from scenes import bar, step
from scipy import ndimage

SIZE = 360


def texture(rng, size, shape=(SIZE, SIZE)):
    """Gaussian, of variance 1, with blobs of this size."""
    field = ndimage.gaussian_filter(rng.normal(size=shape), size)
    return field / field.std()


def wiggle(rng, u, size):
    return np.interp(u, np.arange(-SIZE, SIZE), texture(rng, size, 2 * SIZE))


def as_jpeg(image, quality):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(quality)])[1], cv2.IMREAD_UNCHANGED)


def painted(rng, paint, noise=2.0, spans=((0, -130, 130),)):
    """`paint(u, v)` at a random place and angle. Each span is a true line's v and its two ends' u."""
    centre, degrees = SIZE / 2 + rng.uniform(-8, 8, 2), rng.choice([rng.uniform(0, 360), 45.0 * rng.integers(8) + 0.3])
    ideal = paint(*scenes.coordinates((SIZE, SIZE), centre, degrees))
    along, across = scenes.heading(degrees), scenes.heading(degrees + 90)
    truth = [[centre + v * across + u * along for u in ends] for v, *ends in spans]
    return scenes.photograph(ideal, noise, rng), np.array(truth)


def drawn_polygon(rng):
    turns = np.radians(rng.uniform(0, 360) + np.arange(count := rng.integers(3, 7)) * 360 / count)
    corners = np.rint(SIZE / 2 + rng.uniform(60, 160) * np.c_[np.cos(turns), np.sin(turns)])
    image = cv2.fillPoly(np.zeros((SIZE, SIZE), np.uint8), [corners.astype(np.int32)], 1)
    return image, np.stack([corners, np.roll(corners, 1, axis=0)], axis=1)


def defocused_edge(rng):
    return painted(rng, lambda u, v: 60 + rng.uniform(50, 140) * step(v, rng.uniform(2.5, 12)), rng.uniform(1, 4))


def torn_edge(rng):
    depth, size = rng.uniform(0.3, 1.1), rng.uniform(1.5, 4)
    return painted(rng, lambda u, v: 190 - 110 * step(v + depth * wiggle(rng, u, size)))


def edge_into_shade(rng):
    """Its light falls to a tenth along it."""
    return painted(rng, lambda u, v: (80 + 120 * step(v)) * (0.1 + 0.9 * step(u, rng.uniform(30, 60))), 1)


def edge_in_noise(rng):
    noise = rng.uniform(8, 25)
    return painted(rng, lambda u, v: 110 + noise * rng.uniform(2, 3) * step(v), noise)


def edge_on_a_jpeg_gradient(rng):
    image, truth = painted(rng, lambda u, v: rng.uniform(50, 140) + rng.uniform(0.04, 0.15) * u + 55 * step(v), 1)
    return as_jpeg(image, rng.uniform(35, 75)), truth


def wide_stroke(rng):
    width, blur = rng.uniform(10, 25), rng.uniform(0.7, 4)
    return painted(rng, lambda u, v: 128 + rng.choice([-90, 90]) * bar(v, width, blur) * bar(u, 260))


def speckled_beam(rng):
    def paint(u, v):
        return 20 + 170 * np.exp(0.1 * texture(rng, 1) - (v / rng.uniform(4, 9)) ** 2 / 2) * bar(u, 260, 3)

    return painted(rng, paint)


def tapered_stroke(rng):
    return painted(rng, lambda u, v: 60 + 150 * bar(v, 8 + u * rng.uniform(0.02, 0.045)) * bar(u, 260))


def dotted_rule(rng):
    size = rng.uniform(2, 4)
    pitch = size + rng.uniform(2, 6)
    return painted(
        rng, lambda u, v: 230 - 180 * bar(v, size, 0.6) * bar(u % pitch - pitch / 2, size, 0.6) * bar(u, 260)
    )


def rule_beside_a_shaded_row(rng):
    def paint(u, v):
        return 240 - (rng.uniform(15, 30) * step(v, 0.5) + rng.uniform(50, 80) * bar(v, 1, 0.5)) * bar(u, 260, 0.6)

    return painted(rng, paint, 1)


def scratch_on_grain(rng):
    depth = rng.choice([-10, 10]) * rng.uniform(3.5, 5)
    return painted(rng, lambda u, v: 120 + 10 * texture(rng, 1) + depth * np.exp(-(v**2) / 3) * bar(u, 260))


def flickering_trail(rng):
    def paint(u, v):
        glow = rng.uniform(40, 90) * np.exp(0.3 * wiggle(rng, u, 2) - (v + 0.6 * wiggle(rng, u, 2)) ** 2 / 4.5)
        return 40 + glow * bar(u, 260)

    return painted(rng, paint, 6)


def buried(rng, profile, sigmas):
    """A line of 260 px that its matched filter sees at so many standard deviations."""

    def paint(u, v):
        shape = profile(v) * bar(u, 260)
        return 128 + rng.choice([-20, 20]) * sigmas * shape / np.linalg.norm(shape)

    return painted(rng, paint, 20)


def clouds(rng):
    field = sum(size**0.7 * texture(rng, size) for size in (1, 2, 4, 8, 16, 32))
    return scenes.photograph(128 + 30 * field / field.std(), 1, rng)


def is_whole(line, truth, within=1.5):
    """Whether it lies on the true segment and covers it."""
    along = (line.endpoints - truth[0]) @ (truth[1] - truth[0]) / np.sum((truth[1] - truth[0]) ** 2)
    return np.abs(line.distance(truth)).max() < within and along.min() < 0.08 and along.max() > 0.92
