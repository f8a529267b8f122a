"""Line segments in clutter, as `ransac_lines` models them: a bell across, even along, over a floor."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, frozen
from cvfit.fitting.fit import fit_record
from cvfit.geometry import record as r
from cvfit.geometry import solve
from cvfit.geometry.moments import Axis, across, along, axis_of
from cvfit.ransac.noise_scale import bell_over_floor


class Segment(NamedTuple):
    axis: Axis
    low: float
    high: float
    sigma: float
    threshold: float
    rate: float  # its points per unit of length

    def place(self, points: Array) -> tuple[Array, Array]:
        """Each point's distance across, and whether it lies between the ends or a few spacings past them."""
        x, y, margin = points[:, 0], points[:, 1], 3 / self.rate
        position = along(self.axis, x, y)
        return across(self.axis, x, y), (position >= self.low - margin) & (position <= self.high + margin)

    def holds(self, points: Array) -> Array:
        distance, beside = self.place(points)
        return beside & (np.abs(distance) <= self.threshold)


def settled(segment: Segment, points: Array, finest: float, extent: float) -> Segment | None:
    """One round of refitting a segment to these points: its ends, then its line, then its noise."""
    x, y = points[:, 0], points[:, 1]
    distance, position = across(segment.axis, x, y), along(segment.axis, x, y)
    near = np.flatnonzero(np.abs(distance) <= 5 * segment.threshold)
    points, size, position = points[near], np.abs(distance[near]), position[near]
    inside = size <= segment.threshold
    if np.count_nonzero(inside) < 3:
        return None
    low, high = max(segment.low, position[inside].min()), min(segment.high, position[inside].max())
    beside = (position >= low) & (position <= high)
    if not high > low:
        return None
    clutter = max(np.count_nonzero(beside & ~inside) / 4 / (high - low), 0.5 / extent)
    low, high = _dense_stretch(np.sort(position[inside]), np.count_nonzero(beside & inside) / (high - low), clutter)
    beside, record = (position >= low) & (position <= high), np.empty(r.SIZE)
    if fit_record(record, frozen(points), frozen((beside & inside).astype(float)), r.TLS, solve.SVD) != solve.FITTED:
        return None
    axis, rate = axis_of(record), record[r.COUNT] / (record[r.END] - record[r.START])
    distances = across(axis, points[beside, 0], points[beside, 1])
    sigma, threshold = bell_over_floor(distances, max(min(2 * segment.sigma, segment.threshold), finest), finest)
    return Segment(axis, record[r.START], record[r.END], sigma, threshold, rate)


def _dense_stretch(positions: Array, rate: float, clutter: float) -> tuple[float, float]:
    """The stretch of sorted positions most likely to hold the line's points as well as the clutter's."""
    rate = max(min(rate, max(8 * clutter, rate / 8)), 1.5 * clutter)  # Without clutter, allow long gaps.
    score = np.arange(len(positions)) * math.log(rate / clutter) - (rate - clutter) * positions
    last = int(np.argmax(score - np.minimum.accumulate(score)))
    return positions[np.argmin(score[: last + 1])], positions[last]


def assign(segments: list[Segment], points: Array) -> Array:
    """Each point's likeliest segment, or -1."""
    labels, best = np.full(len(points), -1), np.full(len(points), -np.inf)
    for k, segment in enumerate(segments):
        distance, beside = segment.place(points)
        rows = np.flatnonzero(beside & (np.abs(distance) <= segment.threshold))
        density = math.log(segment.rate / segment.sigma) - 0.5 * (distance[rows] / segment.sigma) ** 2
        better = density > best[rows]
        labels[rows[better]], best[rows[better]] = k, density[better]
    return labels


def pools(segments: list[Segment], points: Array) -> Iterator[Array]:
    """For each segment, the points that no rival holds. A far thicker segment is no rival."""
    held = [np.flatnonzero(segment.holds(points)) for segment in segments]
    thinnest, second = np.full((2, len(points)), np.inf)
    for segment, rows in zip(segments, held, strict=True):
        second[rows] = np.minimum(second[rows], np.maximum(thinnest[rows], segment.sigma))
        thinnest[rows] = np.minimum(thinnest[rows], segment.sigma)
    for segment, rows in zip(segments, held, strict=True):
        free = thinnest > 3 * segment.sigma
        free[rows] = (thinnest[rows] == segment.sigma) & (second[rows] > 3 * segment.sigma)
        yield points[free]
