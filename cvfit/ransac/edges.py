"""The sampler and the scorer for edge points. A point and its normal are a whole sample.

A point supports only a line that runs along its edge, and a line scores only its best unbroken run:
aligned points scattered through a texture add up to nothing. Lengths are in spacings between points.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, f64, frozen, kernel, step, with_steps
from cvfit.core.order import best_run, random_index
from cvfit.core.statistics import count_evidence, evidence_needed, robust_scale
from cvfit.fitting.search import NO_AXIS, NO_CANDIDATE, Candidate, Effort, search
from cvfit.geometry.angles import AngleLimit, excess
from cvfit.geometry.moments import Axis, across, along
from cvfit.geometry.points import Features, require_finite
from cvfit.geometry.refit import refit_within
from cvfit.ransac.point_grid import Grid, gather, leeway, make_grid
from cvfit.ransac.rules import Rules

# Where no reason is given, a value was fitted to rendered edges and to the photos that ship with scikit-image.
_BY_CHANCE = 0.25  # the share of random normals that pass for a line's own: those within 22.5 degrees
_ALIGNED = math.cos(_BY_CHANCE * math.pi / 2)
_SLOT, _GAP_COST = 1.5, 0.5  # Along a diagonal, points lie √2 apart. A filled slot gains up to 1.
_FIRST_REACH, _GROWTH, _LEAST_GAIN = 8.0, 1.25, 0.25  # as far as one normal can be trusted, then times the run so far
_FIRST_BAND, _THINNEST_BAND, _WIDEST_BAND, _BAND_SIGMAS = 1.1, 0.3, 2.0, 3.5
_FEWEST, _FAINTEST = 4, 16  # points: that a run needs; that one must have to be waited for
_SUCCESS = 0.5  # the share of a run's points that lead to the whole of it
_RETRIED = 16  # One in so many of a run's points may be drawn again, as it may lead elsewhere.
_NORMAL_ERROR = 0.2  # radians
_MIXED = 2.5  # the most leeway of any point in a run from a sharp one: that of the next coarser scale
_CONTRAST_POWER = 0.25  # Length decides. Contrast settles near ties, such as an edge and its JPEG ringing.
_BLUR_POWER = 0.1  # Of an edge that shows at two scales, the finer is placed better.
_STRETCH = 2.5  # smoothings: over this length, the crests of noise keep their direction
_FALSE_ALARMS, _LAST_MISS = 0.01, 0.01


def edge_runs(edges: Features, rules: Rules) -> Iterator[Array]:
    """The rows of one edge after another, among finite points. Normals keep crossing edges apart, so that is enough."""
    assert edges.normals is not None
    require_finite(edges.normals, "normals")
    points, strength = (frozen(np.ascontiguousarray(part)) for part in (edges.points, edges.strength))
    grid = make_grid(points, frozen(np.ascontiguousarray(edges.normals, np.float32)), strength, edges.scales)
    free, miss = np.ones(len(points), bool), rules.miss
    while grid is not None:
        effort = Effort(min(_FAINTEST / len(points), 1.0), miss, rules.seed + int(free.sum()))
        rows = _take_edge(grid, free, rules.threshold, rules.limit, effort)
        if len(rows):
            yield grid.rows[rows]
        elif miss <= _LAST_MISS:
            return
        miss = rules.miss if len(rows) else _LAST_MISS  # A hasty search may fail by bad luck.


class Run(NamedTuple):
    gain: float  # filled slots, less the cost of gaps
    size: int
    axis: Axis
    low: float
    high: float


@with_steps
class Runs(NamedTuple):
    """Both sampler and scorer. A candidate's `width` is how far its run reaches along the axis."""

    grid: Grid
    free: Array  # No earlier edge has taken them.
    untried: Array  # They would not just find a known run again.
    limit: AngleLimit
    band: float
    rows: Array  # of the last run's points
    near: Array  # their positions
    weights: Array
    slots: Array
    leeways: Array  # the most that a point may have: in the run being followed, and in the best so far

    def draw(self, seed: int, trial: int, share: float) -> Axis:
        i, points, normals = random_index(seed, trial, len(self.free)), self.grid.points, self.grid.normals
        axis, untried = Axis(points[i, 0], points[i, 1], f64(normals[i, 1]), -f64(normals[i, 0])), self.untried[i]
        self.untried[i], self.leeways[0] = False, max(1.01 * leeway(self.grid.blurs[i]), _MIXED)
        return axis if untried and excess(self.limit, axis) <= _NORMAL_ERROR else NO_AXIS

    def success(self, share: float) -> float:
        return _SUCCESS * share

    def score(self, axis: Axis, rival: float) -> Candidate:
        reach = _FIRST_REACH * self.grid.spacing * self.leeways[0] / _MIXED
        run, contrast = _follow(self, axis, reach, self.band), 0.0
        for k in range(run.size):
            contrast += abs(self.grid.strength[self.grid.rows[self.rows[k]]]) / run.size
            self.untried[self.rows[k]] &= k % _RETRIED == _FEWEST
        if run.size < _FEWEST or excess(self.limit, run.axis) > self.band / 2 / (run.high - run.low):
            return NO_CANDIDATE
        merit = run.gain * (contrast or 1.0) ** _CONTRAST_POWER / self.leeways[0] ** _BLUR_POWER
        if not (merit > rival and _evidence(self, run) > evidence_needed(len(self.free), _FALSE_ALARMS)):
            return NO_CANDIDATE
        self.leeways[1] = self.leeways[0]
        return Candidate(merit, run.size / len(self.free), run.axis, max(-run.low, run.high))

    def refit(self, found: Candidate) -> Axis:
        return NO_AXIS  # Following a run has refitted it.


@kernel
def _take_edge(grid: Grid, free: Array, threshold: float, limit: AngleLimit, effort: Effort) -> Array:
    """The best edge's places in the grid, which are then no longer free. None if chance explains it."""
    count, band = len(free), threshold or _FIRST_BAND * grid.spacing
    rows, slots = np.empty(count + 1, np.int64), np.empty(int(2 * grid.longest / (_SLOT * grid.spacing)) + 2)
    runs = Runs(grid, free, free.copy(), limit, band, rows, np.empty((count, 2)), np.empty(count), slots, np.ones(2))
    best = search(runs, runs, effort)
    if not best.merit > 0:
        return rows[:0]
    runs.leeways[0] = runs.leeways[1]
    run = _follow(runs, best.axis, 2 * best.width, band)
    if run.size < _FEWEST:
        return rows[:0]
    for _ in range(2):  # The second time, the noise is that of the points that the first kept.
        run = _follow(runs, run.axis, 2 * max(-run.low, run.high), threshold or _own_band(runs, run))
        if run.size < _FEWEST:
            return rows[:0]
    own = rows[: run.size].copy()
    # Its strays, whichever way they face, must not come back as a second line.
    for taken in (
        own,
        rows[: gather(grid, free, run.axis, run.low, run.high, grid.spacing, grid.most_leeway, 0.0, rows)],
    ):
        for row in taken:
            free[row] = False
    return own


@step
def _follow(runs: Runs, axis: Axis, reach: float, band: float) -> Run:
    """Gather, refit and look farther, until the run stops growing."""
    before = 0.0
    while True:
        run = _unbroken(runs, axis, min(reach, runs.grid.longest), band)
        if run.gain <= before + _LEAST_GAIN or run.size < _FEWEST:
            return run
        axis = refit_within(runs.near[: run.size], runs.weights[: run.size], axis, math.inf)
        before, reach = run.gain, _GROWTH * (run.high - run.low)


@step
def _unbroken(runs: Runs, axis: Axis, reach: float, band: float) -> Run:
    """The best stretch within reach. Its points end up in `runs`."""
    points, rows, places, slot = runs.grid.points, runs.rows, runs.weights, _SLOT * runs.grid.spacing
    count = gather(runs.grid, runs.free, axis, -reach, reach, band, runs.leeways[0], _ALIGNED, rows)
    slots = runs.slots[: int(2 * reach / slot) + 1]
    for k in range(len(slots)):
        slots[k] = -_GAP_COST
    for i in range(count):
        x, y = points[rows[i], 0], points[rows[i], 1]
        places[i] = k = min(int((along(axis, x, y) + reach) / slot), len(slots) - 1)
        slots[k] = max(slots[k], 1 - 0.5 * (across(axis, x, y) / (band * leeway(runs.grid.blurs[rows[i]]))) ** 2)
    (first, last, gain), size, low, high = best_run(slots), 0, math.inf, -math.inf
    for i in range(count):
        if first <= places[i] <= last:
            x, y = points[rows[i], 0], points[rows[i], 1]
            rows[size], runs.near[size, 0], runs.near[size, 1] = rows[i], x, y
            size, low, high = size + 1, min(low, along(axis, x, y)), max(high, along(axis, x, y))
    return Run(gain, size, axis, low, high)


@step
def _own_band(runs: Runs, run: Run) -> float:
    for i in range(run.size):
        unit = runs.grid.spacing * leeway(runs.grid.blurs[runs.rows[i]])
        runs.weights[i] = abs(across(run.axis, runs.near[i, 0], runs.near[i, 1])) / unit
    band = _BAND_SIGMAS * robust_scale(runs.weights[: run.size], 0)
    return min(max(band, _THINNEST_BAND), _WIDEST_BAND) * runs.grid.spacing


@step
def _evidence(runs: Runs, run: Run) -> float:
    """In noise a crest takes a new direction every stretch. Where they are dense, one on either side may take over."""
    grid, blur = runs.grid, 0.0
    for k in range(run.size):
        blur += grid.blurs[runs.rows[k]] / run.size
    return count_evidence(run.gain * _SLOT / (_STRETCH * blur), 0.0, max(_BY_CHANCE, 2 * grid.cover))
