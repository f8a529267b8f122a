"""Choosing the model of a trace's profile: its window, its optics and its sensor."""

import math
import operator

import numpy as np

from cvfit.calipers import model as m
from cvfit.calipers.curve import DISTANCE, WEIGHT
from cvfit.calipers.trace import Trace, core_of, flank_of
from cvfit.core.compiled import Array

LOPSIDED, _SUSPECT = 3.7, 2.6  # standard errors of skew that a symmetric step exceeds one time in 5,000; and in 100
SHAPED = 22.0  # in chi squared: what chance gives a free shape one time in 10,000
OVERLAPPING = 6.0  # blurs between two steps, for each to show its whole shape
_MISFIT, _EXACT = 0.01, 0.002  # of the contrast: the model follows any optics to the first, and its own to the second
_RESOLVED = 0.12  # A step that is hidden by a neighbour or by clipping is known if its contrast is, to this share.
_QUIETEST = 0.001  # of the strip's range, as rounding to 8 bits is. The model is no more exact.
_SHOWN = 0.12  # of the contrast: the middle of a clipped step must be this far inside what the sensor shows
_DRAWN = 0.7  # of a row's pixels equal to the next: more than any noise leaves
_FLANKED = 0.25  # Flanks with less of the weight are busy, and have hardly counted already.
_UNCLIPPED = 0.3  # At least this share of a step's core shows noise.


class Fit:
    """The model of some bins. `own` are the positions of the traced steps among its parameters `p`."""

    def __init__(self, trace: Trace, bins: Array, steps: Array, sensor: m.Sensor, freedom: m.Freedom) -> None:
        self.bins, self.sensor, self.freedom = bins, sensor, freedom
        found = m.fit_steps(bins, steps, trace.course.blur, tuple(sensor), tuple(freedom))
        p, self.covariance, self.fitted, skews, self.chi2, misfit = found
        first, last = len(trace.plan.before.steps), len(steps) - len(trace.plan.after.steps)
        self.p, self.own = p.tolist(), range(m.STEPS + 2 * first, m.STEPS + 2 * last, 2)
        self.skews = [skew / trace.course.grain for skew in skews.tolist()[first:last]]
        alike = abs(sum(self.skews)) / math.sqrt(last - first)  # A gamma skews both sides.
        self.skew = max(abs(self.skews[0]), abs(self.skews[-1]), alike)
        self.misfit = misfit / abs(trace.course.rise)
        self.follows, self.clipped = self.misfit < _MISFIT, sensor.ceiling < math.inf or sensor.floor > -math.inf
        places = self.p[m.STEPS + m.PLACE :: 2]
        self.gap = min(map(operator.sub, places[1:], places), default=math.inf)
        self.symmetric = False
        # Grain is alike across the edge as well as along it. In rendered belts that doubles what it adds.
        self._widening = 2 * trace.course.grain**2 - 1

    @property
    def suspicion(self) -> float:
        """From 0 to 1 as the skew nears what counts as lopsided."""
        return max(self.skew - _SUSPECT, 0.0) / (LOPSIDED - _SUSPECT)

    @property
    def resolved(self) -> bool:
        a, b, variance = self.own[0], self.own[-1], self.covariance.item
        return variance(a, a) < (_RESOLVED * self.p[a]) ** 2 and variance(b, b) < (_RESOLVED * self.p[b]) ** 2

    @property
    def shown(self) -> bool:
        """Whether the middle of the first step is well among the levels that the sensor shows."""
        if not self.clipped:
            return True
        contrast, place = self.p[self.own[0] : self.own[0] + 2]
        middle = m.predict(np.array([place]), np.array(self.p))[0]
        return bool(min(middle - self.sensor.floor, self.sensor.ceiling - middle) > _SHOWN * abs(contrast))

    def variance(self, first: float, last: float) -> float:
        """Of a weighted sum of the first and the last step's place."""
        a, b, c = self.own[0] + m.PLACE, self.own[-1] + m.PLACE, self.covariance.item
        return self._widening * max(first * first * c(a, a) + 2 * first * last * c(a, b) + last * last * c(b, b), 0.0)


def best_fit(trace: Trace) -> Fit:
    """With the flanks, which is more precise if they are clean, or else without: the first that is symmetric."""
    before, after, course = trace.plan.before, trace.plan.after, trace.course
    own = [(1.0, -course.half), (-1.0, course.half)] if course.half else [(1.0, 0.0)]
    shares, core = [*reversed(before.steps), *own, *after.steps], core_of(course.blur)
    steps, least = np.array([(share * course.rise, place) for share, place in shares]), course.half + core / 2
    for with_flanks, most_skew in ((True, LOPSIDED), (False, _SUSPECT)):  # A second try is judged harder.
        reach = flank_of(course.blur) if with_flanks else core + 1
        low = min(max(shares[0][1] - reach, before.end), -least)
        high = max(min(shares[-1][1] + reach, after.end), least)
        start, end = trace.bins[:, DISTANCE].searchsorted((low, high)).tolist()
        for sensor in _sensors(trace, with_flanks):
            fit = _simplest(trace, trace.bins[start:end], steps, sensor)
            fit.symmetric = fit.follows and fit.skew < most_skew
            if fit.symmetric:
                return fit
        distances, weights = fit.bins[:, DISTANCE], fit.bins[:, WEIGHT]
        in_flanks = (distances < shares[0][1] - core - 1) | (distances > shares[-1][1] + core + 1)
        if not fit.follows and weights @ in_flanks < _FLANKED * weights.sum():
            break
    return fit


def _simplest(trace: Trace, bins: Array, steps: Array, sensor: m.Sensor) -> Fit:
    """Where part of a step is hidden, a free shape could stand in for it, so there it must earn its place."""
    free = Fit(trace, bins, steps, sensor, m.ANY_OPTICS)
    overlapped = free.follows and free.gap < OVERLAPPING * trace.course.blur
    if not (overlapped or free.clipped):
        return free
    plain = Fit(trace, bins, steps, sensor, m.GAUSSIAN)
    if free.clipped and (plain.misfit < _EXACT or (plain.follows and not plain.shown)):
        return plain  # The kink of clipping spoils chi squared, and a free shape would hide how much is lost.
    return free if free.chi2 + SHAPED < plain.chi2 else plain


def _sensors(trace: Trace, with_flanks: bool) -> list[m.Sensor]:
    """Pure black or white in a picture without noise may be paint, so there a sensor that does not clip comes first."""
    exposure, noise = trace.strip.exposure, max(trace.course.noise, _QUIETEST)
    linear = m.Sensor(-exposure.low / exposure.span if with_flanks else -math.inf, -math.inf, math.inf, noise)
    if not exposure.clipped:
        return [linear]
    values = trace.strip.grid.values
    shown = (values > exposure.floor) & (values < exposure.ceiling)
    noisy = np.count_nonzero(shown) / np.count_nonzero(~np.isnan(values))
    clipping = m.Sensor(-math.inf, exposure.floor, exposure.ceiling, noise / math.sqrt(max(noisy, _UNCLIPPED)))
    flat = values[:, [0, -1, values.shape[1] // 2 if trace.course.half > core_of(trace.course.blur) else 0]]
    drawn = (np.abs(np.diff(flat, axis=0)) > _QUIETEST / 2).mean(axis=0).max() < 1 - _DRAWN
    return [linear, clipping] if drawn else [clipping]
