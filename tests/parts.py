"""Parts to locate, as the share of each pixel that they cover. Each comes with its number of like turns."""

import numpy as np
from scenes import bar, heading, plate, step


def ring_with_flat(u, v, depth=5):
    r = np.hypot(u, v)
    return step(100 - r) * step(r - 55) * step(100 - depth - u)


def keyed_ring(u, v):
    r = np.hypot(u, v)
    return step(110 - r) * step(r - 50) * (1 - bar(v, 12) * bar(u - 45, 26))


def bracket(u, v):
    return bar(u, 200) * bar(v, 140) * (1 - step(u + 55) * step(30 - v))


def gear(u, v):
    r, turn = np.hypot(u, v), np.arctan2(v, u)
    return step(92 + 7 * np.tanh(2 * np.sin(18 * turn)) - r, 1.5) * step(r - 30) * (1 - bar(v, 12) * bar(u - 28, 20))


def needle(u, v):
    return bar(u, 330) * bar(v, 12) * step((165 - u) / 6 - v - 3)


def comb(u, v):
    return bar(u, 300) * bar(v, 70) * (1 - step(v) * bar(u % 20 - 10, 9))


def finned(u, v):
    return bar(u, 300) * bar(v, 200) * (1 - 0.6 * bar(u % 10 - 5, 4)) * step((215 - u - v) / 2**0.5)


def perforated(u, v):
    return bar(u, 300) * bar(v, 200) * step(np.hypot(u % 20 - 10, v % 20 - 10) - 5) * step((215 - u - v) / 2**0.5)


def grille(u, v):
    holes = step(3.5 - np.hypot(u % 12 - 6, v % 12 - 6)) * (1 - step(-84 - u) * step(-48 - v))
    return bar(u, 240) * bar(v, 168) * (1 - holes)


def wire(u, v):
    return np.maximum(
        bar(u, 240) * bar(v, 2), np.maximum(bar(u + 120, 2) * bar(v - 50, 100), bar(u - 20, 2) * bar(v, 90))
    )


def labelled(u, v):
    return 0.25 * bracket(u, v) + 0.75 * bar(u - 20, 50) * bar(v - 50, 24)


def connector(u, v, missing=()):
    pins = sum(bar(u + 105 - 30 * k, 12) for k in range(8) if k not in missing)
    return bar(u, 270) * bar(v + 45, 90) * step((u + v + 205) / 2**0.5) + pins * bar(v - 42, 84)


def small(u, v):
    return bracket(4 * u, 4 * v)


def oblong(u, v):
    return bar(u, 220) * bar(v, 120)


def square(u, v):
    return bar(u, 150) * bar(v, 150)


def nut(u, v):
    sides = [step(80 - u * c - v * s) for c, s in map(heading, range(0, 360, 60))]
    return np.prod(sides, axis=0) * step(np.hypot(u, v) - 40)


def washer(u, v):
    return bar(np.hypot(u, v) - 70, 50)


ORDERS = dict.fromkeys(
    [
        plate,
        ring_with_flat,
        keyed_ring,
        bracket,
        gear,
        needle,
        comb,
        connector,
        finned,
        perforated,
        grille,
        wire,
        small,
    ],
    1,
)
ORDERS |= {oblong: 2, square: 4, nut: 6, washer: 10**9}
