"""RANSAC's loop over edge points. A point and its normal are a whole sample.

A point supports only a line that runs along its edge, and a line scores only its best unbroken run:
aligned points scattered through a texture add up to nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, kernel, step
from cvfit.core.order import kth_smallest, random_index
from cvfit.fitting.sampling import trials_needed
from cvfit.geometry import record as r
from cvfit.geometry.angles import AngleLimit, excess
from cvfit.geometry.moments import Axis, across, along
from cvfit.geometry.refit import CUTOFF, Loss, refit
from cvfit.ransac.point_grid import Grid, gather, make_grid, typical_spacing

_SLOT = 1.5  # in point spacings: along a diagonal, points lie √2 apart
_GAP_COST = 0.5  # An empty slot costs this much of what a filled one gains.
_MOST_TRIALS = 1_000_000


class Run(NamedTuple):
    gain: float  # filled slots, less the cost of gaps
    size: int
    axis: Axis
    low: float
    high: float


class Workspace(NamedTuple):
    rows: Array  # of the gathered points
    near: Array  # their positions
    weights: Array
    slots: Array


@step
def _best_run(work: Workspace, count: int, axis: Axis, low: float, high: float, band: float, slot: float) -> Run:
    """The stretch with the greatest gain (Kadane's algorithm). Its points move to the front of `work`."""
    slots = work.slots[: int((high - low) / slot) + 1]
    for k in range(len(slots)):
        slots[k] = -_GAP_COST
    for i in range(count):
        x, y = work.near[i, 0], work.near[i, 1]
        k = min(int((along(axis, x, y) - low) / slot), len(slots) - 1)
        slots[k] = max(slots[k], 1 - 0.5 * (across(axis, x, y) / band) ** 2)
    best, first, last, gain, start = 0.0, 0, -1, 0.0, 0
    for k in range(len(slots)):
        gain, start = (gain + slots[k], start) if gain > 0 else (slots[k], k)
        if gain > best:
            best, first, last = gain, start, k
    size, least, most = 0, math.inf, -math.inf
    for i in range(count):
        position = along(axis, work.near[i, 0], work.near[i, 1])
        if first <= min(int((position - low) / slot), len(slots) - 1) <= last:
            work.rows[size], work.near[size, 0], work.near[size, 1] = work.rows[i], work.near[i, 0], work.near[i, 1]
            size, least, most = size + 1, min(least, position), max(most, position)
    return Run(best, size, axis, least, most)


@step
def _follow(grid: Grid, work: Workspace, axis: Axis, reach: float, band: float, spacing: float) -> Run:
    """Gather, refit and look farther, until the run stops growing. Its points end up in `work`."""
    before, low, high = 0.0, -reach, reach
    while True:
        count = gather(grid, axis, low, high, band, work.rows, work.near)
        run = _best_run(work, count, axis, low, high, band, _SLOT * spacing)
        if run.gain <= before + 0.25 or run.size < 4:
            return run
        loss = Loss(CUTOFF, band, math.inf)
        axis = refit(work.near[: run.size], None, work.weights[: run.size], axis, r.TLS, loss, 1)
        reach = min(1.5 * (run.high - run.low), grid.diagonal)
        before, low, high = run.gain, -reach, reach


@step
def _own_band(work: Workspace, run: Run, spacing: float) -> float:
    """3.5 standard deviations of the run's residuals, within sensible limits."""
    for i in range(run.size):
        work.weights[i] = abs(across(run.axis, work.near[i, 0], work.near[i, 1]))
    sigma = 1.4826 * kth_smallest(work.weights[: run.size], run.size // 2)
    return min(max(3.5 * sigma, 0.3 * spacing), 2 * spacing)


@kernel
def search_edges(
    points: Array, normals: Array, strength: Array, threshold: float, limit: AngleLimit, seed: int, miss: float
) -> tuple[Array, float, float]:
    """The rows that support the best edge, its gain in point spacings, and the threshold used."""
    count, spacing = len(points), typical_spacing(points)
    grid = make_grid(points, normals, spacing)
    slots = np.empty(int(2 * grid.diagonal / (_SLOT * spacing)) + 32)
    work = Workspace(np.empty(count, np.int64), np.empty((count, 2)), np.zeros(count), slots)
    band = threshold if threshold > 0 else 1.1 * spacing
    best, best_score = Run(0.0, 0, Axis(0.0, 0.0, 1.0, 0.0), 0.0, 0.0), 0.0
    trial, needed = 0, trials_needed(8 / count, miss)
    tried = np.zeros(count, np.bool_)
    while trial < min(needed, _MOST_TRIALS):
        i = random_index(seed, trial, count)
        trial, norm = trial + 1, math.hypot(normals[i, 0], normals[i, 1])
        axis = Axis(points[i, 0], points[i, 1], normals[i, 1] / norm, -normals[i, 0] / norm)
        if tried[i] or not norm > 0 or excess(limit, axis) > 0.2:
            continue
        run = _follow(grid, work, axis, 8 * spacing, band, spacing)
        tried[i], contrast = True, 0.0
        for k in range(run.size):
            contrast += abs(strength[work.rows[k]]) / run.size
            tried[work.rows[k]] |= k % 4 > 0  # Most of its points would only find it again.
        # Length decides. Contrast settles near ties, such as an edge and its JPEG ringing.
        score = run.gain * (contrast + 1e-30) ** 0.25
        if score > best_score and excess(limit, run.axis) <= 0.5 * band / (run.high - run.low):
            best, best_score = run, score
            needed = trials_needed(max(0.5 * run.size, 8.0) / count, miss)
    gain = best.gain * _SLOT
    for attempt in range(3):
        if best.size >= 4:
            band = band if threshold > 0 or attempt == 0 else _own_band(work, best, spacing)
            reach = min(2 * max(-best.low, best.high), grid.diagonal)
            best = _follow(grid, work, best.axis, reach, band, spacing)
    return work.rows[: best.size], gain, band
