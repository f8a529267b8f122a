"""Finding a line and its inlier threshold together, when the caller gives no threshold."""

import math

import numpy as np

from cvfit.core.compiled import Array, kernel
from cvfit.fitting.chance import bar
from cvfit.geometry.moments import across, along
from cvfit.ransac.search import Candidate, Rules, search


def thinnest_line(points: Array, rules: Rules) -> Candidate | None:
    """The most evident band, or the thinner line inside it. None if chance explains it.

    Close parallels, or the steps of a stair, make one thick band that outscores each of them.
    """
    found = search(points, rules)
    if found.band.score <= bar(len(points)):
        return None
    while True:
        distance = across(found.axis, *points.T)
        inside = (np.abs(distance) <= 1.25 * found.band.width) & within(found, points)
        thickness = float(np.sqrt(np.mean(distance[inside] ** 2)))
        if inside.sum() < 12 or 0.6 * thickness < rules.scales.finest or looks_gaussian(found, points[inside]):
            return found
        scales = rules.scales._replace(widest=0.6 * thickness, flank=1.8 * thickness, ring=0.4)
        around = points[(np.abs(distance) <= 3 * found.band.width) & within(found, points)]
        inner = search(around, rules._replace(scales=scales, miss=0.05))
        if inner.band.score <= bar(len(around)) + 6:  # Splitting a true line costs more than a miss.
            # A thick band that is evenly filled is only the shape of the clutter.
            thick = thickness > rules.scales.cloud / 12 and inside.sum() >= max(60, 0.8 * len(points))
            return None if thick and np.mean(distance[inside] ** 4) < 2.15 * thickness**4 else found
        found = inner


def looks_gaussian(found: Candidate, points: Array) -> bool:
    """Whether the band is one bell across, all along its length, so that nothing thinner is in it."""
    order = np.argsort(along(found.axis, *points.T))
    v = across(found.axis, *points.T)[order]
    v = v - v.mean()
    variance, error = np.mean(v * v), 2.5 / math.sqrt(len(v))
    flat = np.mean(v**4) / variance**2 < 2.1
    return not flat and np.mean(v[1:] * v[:-1]) / variance < error


def without_heaps(points: Array) -> Array:
    """With a point that is repeated far more than the rest, such as a logger's dropout value, only once."""
    _, first, which, counts = np.unique(points[:, 0] + 1j * points[:, 1], True, True, True)
    keep = counts[which] <= 5 * np.median(counts) + 2
    keep[first] = True
    return points if keep.all() or len(counts) < 3 else points[keep]


def within(found: Candidate, points: Array) -> Array:
    position = along(found.axis, *points.T)
    return (position >= found.low) & (position <= found.high)


@kernel
def bell_over_floor(distances: Array, band: float, finest: float) -> tuple[float, float]:
    """Fit a Gaussian over a uniform floor, by EM, to the distances near a band.

    Returns its standard deviation, and the distance at which it sinks below the floor.
    """
    window, sigma = 4 * band, band / 2
    near, count = np.empty(len(distances)), 0
    for distance in distances:
        near[count] = distance
        count += abs(distance) <= window
    share = 0.7
    for _ in range(25):
        floor = (1 - share) / (2 * window) * sigma * math.sqrt(2 * math.pi) / share
        members = squares = 0.0
        for i in range(count):
            bell = math.exp(-0.5 * (near[i] / sigma) ** 2)
            belief = bell / (bell + floor)
            members, squares = members + belief, squares + belief * near[i] ** 2
        share, previous = min(max(members / count, 0.01), 1 - 1e-6), sigma
        sigma = min(max(math.sqrt(squares / max(members - 2, 1.0)), finest / 2.5), band)
        if abs(sigma - previous) < 2e-3 * sigma and floor < 1e-4:
            break
    return sigma, sigma * min(math.sqrt(max(-2 * math.log(floor), 2.5**2)), 4.5)
