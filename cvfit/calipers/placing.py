"""Where in its mean profile an edge truly lies, and how far that can be trusted.

Optics blur symmetrically, so a clean step is at its middle, whatever its shape. A lopsided one has a chamfer, a
shadow or a gamma in it, and no one place. It is then taken where it is steepest, and the doubt joins its error.
"""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cvfit.calipers import model as m
from cvfit.calipers.curve import DISTANCE, VALUE
from cvfit.calipers.trace import Trace, core_of, flank_of
from cvfit.core.compiled import Array, kernel
from cvfit.core.errors import NoLineError
from cvfit.core.statistics import WIDTH_AT_HALF

# Standard errors of skew that a symmetric step exceeds one time in 5,000; and one time in 100.
_LOPSIDED, _SUSPECT = 3.7, 2.6
_WIDER, _SHAPED = 12.0, 22.0  # gains in chi squared that chance gives a width one time in 2,000, a shape in 10,000
_MISFIT, _EXACT = 0.01, 0.002  # of the contrast: the model follows any optics to the first, and its own to the second
_RESOLVED = 0.12  # A step that is hidden by a neighbour or by clipping is known if its contrast is, to this share.
_AGREE, _AGREE_ERRORS = 0.08, 10.0  # The steepest point is within these blurs, plus these errors, of a step's middle.
_CROWDED, _OVERLAPPING = 4.0, 6.0  # blurs between two steps: too few for a flat top; for each to show its whole shape
_PIXEL_BLUR, _THINNEST = 0.6, 1.2  # px. What the pixels themselves do cannot be told from less blur, or less width.
_NARROWEST = 1.6  # blurs: below this, a stripe looks like any fainter and wider one
_QUIETEST = 0.001  # of the strip's range, as rounding to 8 bits is. The model is no more exact.
_SHOWN = 0.12  # of the contrast: the middle of a clipped step must be this far inside what the sensor shows
_DRAWN = 0.7  # of the pixels equal to the next along the edge: more than noise leaves, even with one side clipped
_THIN, _SAMPLES = 0.2, 8  # a line's width as a share of its width at half height; samples of the model in a blur
# Doubts in blurs, fitted to rendered chamfers, shadows, gammas and clipping. The skew itself is no measure of the
# first: 0.02 px of it can hide a second step 0.7 px away. The last two are for all of the contrast.
_DOUBT, _CLIPPED_DOUBT, _MISFIT_DOUBT, _LOST_DOUBT = 0.3, 1.0, 15.0, 1.3


class ClippedError(NoLineError):
    """The edge is there, but the exposure hides its place."""


class Place(NamedTuple):
    """A distance from a trace's line, with its variance from noise, if that is known, and the doubt beyond that."""

    distance: float
    variance: float = 0.0
    doubt: float = 0.0
    turn: float = 0.0  # the doubt about its angle, in radians


@dataclass(slots=True)
class Fit:
    """The model of a profile. `own` are the positions of the traced steps among its parameters."""

    bins: Array
    sensor: m.Sensor
    freedom: m.Freedom
    own: range
    p: list[float]
    covariance: Array
    fitted: Array
    skews: list[float]  # of its own steps
    chi2: float
    misfit: float  # as a share of the contrast
    gap: float  # the least between two steps
    clipped: bool
    symmetric: bool = False
    suspicion: float = 0.0  # from 0 to 1 as the skew nears what counts as lopsided

    @property
    def resolved(self) -> bool:
        return all(self.covariance[k, k] < (_RESOLVED * self.p[k]) ** 2 for k in self.own)

    def variance(self, first: float, last: float) -> float:
        """Of a weighted sum of the first and the last step's place."""
        a, b, c = self.own[0] + m.PLACE, self.own[-1] + m.PLACE, self.covariance.item
        return max(first * first * c(a, a) + 2 * first * last * c(a, b) + last * last * c(b, b), 0.0)


class Shape(NamedTuple):
    contrast: float  # in the strip's values
    blur: float
    fit: Fit


class Width(NamedTuple):
    gap: Place  # NaN if the blur hides it
    fwhm: float
    response: float  # how far the sides appear to move for each pixel that they do


def place_edge(trace: Trace) -> tuple[Place, Shape]:
    fit, (_, _, blur, _, rise, _, _) = best_fit(trace), trace.course
    (contrast, place), turn = fit.p[fit.own[0] : fit.own[0] + 2], trace.plan.before.pull + trace.plan.after.pull
    variance, resolved, crowded = fit.variance(1, 0), fit.resolved, fit.gap < _CROWDED * max(blur, _PIXEL_BLUR)
    if fit.misfit < _MISFIT and not _shows(fit):
        raise ClippedError("too much of the edge is clipped to place it: change the exposure")
    if crowded:
        plausible = resolved and fit.freedom is m.GAUSSIAN and fit.gap > 2 * max(blur, _THINNEST)
    elif fit.clipped:
        plausible = resolved and abs(place) < core_of(blur)
    else:
        plausible = abs(place) < _AGREE * blur + _AGREE_ERRORS * math.sqrt(variance)
    if fit.symmetric and plausible and contrast * rise > 0:
        shape = Shape(contrast if resolved else rise, _blur(fit, blur), fit)
        return Place(place, variance, _model_doubt(fit, blur, rise), turn), shape
    return Place(0.0, 0.0, _doubt(fit, blur) * (2 if crowded else 1), turn), Shape(rise, blur, fit)


def _shows(fit: Fit) -> bool:
    """Whether the middle of the first step is well among the levels that the sensor shows."""
    if not fit.clipped:
        return True
    contrast, place = fit.p[fit.own[0] : fit.own[0] + 2]
    middle = m.predict(np.array([place]), np.array(fit.p), (0.0, -math.inf, math.inf, 1.0))[0]
    return bool(min(middle - fit.sensor.floor, fit.sensor.ceiling - middle) > _SHOWN * abs(contrast))


def place_stripe(trace: Trace) -> tuple[Place, Shape, Width]:
    """For a stripe whose sides overlap."""
    fit, (_, _, blur, half, rise, _, _) = best_fit(trace), trace.course
    first_contrast, first, last_contrast, last = fit.p[fit.own[0] : fit.own[-1] + 2]
    follows = fit.misfit < _MISFIT and max(abs(first), abs(last)) < half + blur
    if follows and not trace.strip.exposure.two_valued:
        fwhm, height = _half_height(trace, fit, 0.0)
    else:
        fwhm, height = _peak(fit.bins[:, DISTANCE].copy(), fit.bins[:, VALUE].copy(), half, rise)
    turn = trace.plan.before.pull + trace.plan.after.pull
    centre = Place(0.0, 0.0, _doubt(fit, blur) / 2, turn)
    if follows and abs(fit.skews[0] - fit.skews[1]) < _LOPSIDED * math.sqrt(2):  # Mirrored flaws leave the centre.
        centre = Place((first + last) / 2, fit.variance(0.5, 0.5), 0.0, turn)
    doubt = 2 * (_model_doubt(fit, blur, rise) if fit.symmetric else _doubt(fit, blur))
    flat_top = 2 * half > _OVERLAPPING * max(blur, _PIXEL_BLUR) and not fit.clipped
    if follows and fit.resolved and _shows(fit) and (fit.symmetric if flat_top else _wider_than_a_line(fit, fwhm)):
        width = Width(Place(last - first, fit.variance(-1, 1), doubt), fwhm, 1.0 if flat_top else _response(trace, fit))
        return centre, Shape((first_contrast - last_contrast) / 2, _blur(fit, blur), fit), width
    clear = flat_top or (not (follows or fit.clipped) and 2 * half > _CROWDED * max(blur, _PIXEL_BLUR))
    gap = Place(2 * half if clear else math.nan, 0.0, 2 * _doubt(fit, blur))
    return centre, Shape(height, blur, fit), Width(gap, fwhm, 1.0)


def _wider_than_a_line(fit: Fit, fwhm: float) -> bool:
    """Whether the stripe fits clearly better than one of next to no width behind the same kind of optics."""
    steps = np.reshape(fit.p[m.STEPS :], (-1, 2))
    own = steps[(fit.own[0] - m.STEPS) // 2 :][:2]
    first, last = own[:, m.PLACE].tolist()
    if not last - first > max(_THINNEST, _NARROWEST * m.blur_of(fit.p)):
        return False
    own[:, m.CONTRAST] *= (last - first) / (_THIN * fwhm)
    own[:, m.PLACE] = (first + last - _THIN * fwhm) / 2, (first + last + _THIN * fwhm) / 2
    line = m.fit_steps(fit.bins, steps, fwhm / WIDTH_AT_HALF, tuple(fit.sensor), (m.FIXED, fit.freedom.wide, m.FIXED))
    return bool(line[-2] > fit.chi2 + (_WIDER if fit.freedom is m.GAUSSIAN else _SHAPED))


def _response(trace: Trace, fit: Fit) -> float:
    """A thin stripe that widens also gets stronger, and its sides seem to move less than they do."""
    wider = trace.course.blur / _SAMPLES
    return max((_half_height(trace, fit, wider)[0] - _half_height(trace, fit, 0.0)[0]) / wider, _THIN)


def _half_height(trace: Trace, fit: Fit, wider: float) -> tuple[float, float]:
    """`_peak` of the model, with its stripe made this much wider."""
    p, low, high = np.array(fit.p), fit.bins[0, DISTANCE], fit.bins[-1, DISTANCE]
    distances = np.arange(low, high, trace.course.blur / _SAMPLES)
    p[fit.own[-1] + m.PLACE] += wider
    return _peak(distances, m.predict(distances, p, tuple(fit.sensor)), trace.course.half, trace.course.rise)


@kernel
def _peak(distances: Array, values: Array, half: float, sign: float) -> tuple[float, float]:
    """The width at half height, and the height, of the peak within `half` of 0 over the lowest value on each side."""
    top, width, height = 0, 0.0, 0.0
    for k in range(len(values)):
        if distances[top] < -half or (distances[k] <= half and sign * values[k] > sign * values[top]):
            top = k
    for heading, end in ((-1, -1), (1, len(values))):
        base = values[top]
        for k in range(top, end, heading):
            base = values[k] if sign * values[k] < sign * base else base
        level, inner, outer = (values[top] + base) / 2, top, top
        while sign * values[outer] > sign * level:
            inner, outer = outer, outer + heading
        share = (level - values[outer]) / (values[inner] - values[outer])
        width += heading * (distances[outer] + share * (distances[inner] - distances[outer]))
        height += (values[top] - base) / 2
    return width, height


def _doubt(fit: Fit, blur: float) -> float:
    return blur * (_CLIPPED_DOUBT if fit.clipped else _DOUBT)


def _model_doubt(fit: Fit, blur: float, rise: float) -> float:
    """What a misfit or some skew leaves open, and the guess at the shape of what was clipped."""
    lost = max(1 - rise / fit.p[fit.own[0]], 0.0) if fit.clipped else 0.0
    guess = _LOST_DOUBT * (lost if fit.freedom is m.GAUSSIAN else 1.0)
    return blur * (_MISFIT_DOUBT * fit.misfit + guess * lost + _DOUBT * fit.suspicion)


def _blur(fit: Fit, seen: float) -> float:
    blur = m.blur_of(fit.p)
    return blur if blur < 2 * seen else seen


def best_fit(trace: Trace) -> Fit:
    """With the flanks, which is more precise if they are clean, or else without: the first that is symmetric."""
    before, after, (_, _, blur, half, rise, _, _) = trace.plan.before, trace.plan.after, trace.course
    shares = [*reversed(before.steps), *([(1.0, -half), (-1.0, half)] if half else [(1.0, 0.0)]), *after.steps]
    steps, least = np.array([(share * rise, place) for share, place in shares]), half + core_of(blur) / 2
    own = range(m.STEPS + 2 * len(before.steps), m.STEPS + 2 * (len(shares) - len(after.steps)), 2)
    for reach, limit in ((flank_of(blur), _LOPSIDED), (core_of(blur) + 1, _SUSPECT)):
        low = min(max(shares[0][1] - reach, before.end), -least)
        high = max(min(shares[-1][1] + reach, after.end), least)
        start, end = trace.bins[:, DISTANCE].searchsorted((low, high)).tolist()
        for sensor in _sensors(trace, uneven=limit == _LOPSIDED):
            fit = _simplest(trace, trace.bins[start:end], steps, sensor, own)
            skew = max(*map(abs, fit.skews), abs(sum(fit.skews)) / math.sqrt(len(own)))  # A gamma skews both sides.
            fit.symmetric = fit.misfit < _MISFIT and skew < limit
            fit.suspicion = max(skew - _SUSPECT, 0.0) / (_LOPSIDED - _SUSPECT)
            if fit.symmetric:
                return fit
    return fit


def _simplest(trace: Trace, bins: Array, steps: Array, sensor: m.Sensor, own: range) -> Fit:
    """Where part of a step is hidden, a free shape could stand in for it, so there it must earn its place."""
    fit = _fitted(trace, bins, steps, sensor, own, m.ANY_OPTICS)
    if fit.clipped or (fit.misfit < _MISFIT and fit.gap < _OVERLAPPING * trace.course.blur):
        plain = _fitted(trace, bins, steps, sensor, own, m.GAUSSIAN)
        if not fit.chi2 + _SHAPED < plain.chi2 or (
            fit.clipped and plain.misfit < (_EXACT if _shows(plain) else _MISFIT)
        ):
            return plain
    return fit


def _fitted(trace: Trace, bins: Array, steps: Array, sensor: m.Sensor, own: range, freedom: m.Freedom) -> Fit:
    found = m.fit_steps(bins, steps, trace.course.blur, tuple(sensor), tuple(freedom))
    p, skews = found[0].tolist(), found[3].tolist()[(own.start - m.STEPS) // 2 : (own.stop - m.STEPS) // 2]
    gap = min([math.inf] + [b - a for a, b in itertools.pairwise(p[m.STEPS + m.PLACE :: 2])])
    misfit, clipped = found[5] / abs(trace.course.rise), sensor.ceiling < math.inf or sensor.floor > -math.inf
    return Fit(bins, sensor, freedom, own, p, found[1], found[2], skews, found[4], misfit, gap, clipped)


def _sensors(trace: Trace, uneven: bool) -> list[m.Sensor]:
    """Pure black or white in a picture without noise may be paint, so there a sensor that does not clip comes first."""
    (low, span, floor, ceiling, _), values, noise = (
        trace.strip.exposure,
        trace.strip.grid.values,
        max(trace.course.noise, _QUIETEST),
    )
    linear = m.Sensor(-low / span if uneven else -math.inf, -math.inf, math.inf, noise)
    if floor == -math.inf and ceiling == math.inf:
        return [linear]
    noisy = np.count_nonzero((values > floor) & (values < ceiling)) / np.count_nonzero(values == values)
    clipping = m.Sensor(-math.inf, floor, ceiling, noise / math.sqrt(max(noisy, 1 - _DRAWN)))
    return [linear, clipping] if (np.abs(values[1:] - values[:-1]) < _QUIETEST / 2).mean() > _DRAWN else [clipping]
