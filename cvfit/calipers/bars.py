"""A narrow stripe's mean profile as a blurred bar: its centre, its width if that shows, and its half height."""

import math
from typing import NamedTuple

import numpy as np

from cvfit.calipers import model as m
from cvfit.calipers.curve import DISTANCE, VALUE
from cvfit.calipers.fits import LOPSIDED, OVERLAPPING, SHAPED, Fit, best_fit
from cvfit.calipers.placing import (
    CROWDED,
    MISFIT_DOUBT,
    PIXEL_BLUR,
    THINNEST,
    Place,
    Shape,
    model_blur,
    model_doubt,
    steepest_doubt,
)
from cvfit.calipers.trace import Course, Trace
from cvfit.core.compiled import Array, kernel
from cvfit.core.statistics import WIDTH_AT_HALF

_WIDER = 12.0  # in chi squared: what chance gives a line's width one time in 2,000
_NARROWEST = 1.6  # blurs: below this, a stripe looks like any fainter and wider one
_MOST_CLIPPED = 3.0  # times what the sensor shows of a stripe: of a higher one, the half height is a guess
_THIN, _SAMPLES = 0.2, 8  # a line's width as a share of its width at half height; samples of the model in a blur


class Bar(NamedTuple):
    centre: Place
    width: Place  # NaN if the blur hides it
    fwhm: float
    shape: Shape
    steps: tuple[float, float]  # the contrasts of its sides
    response: float = 1.0  # how far those appear to move for each pixel that they do


def place_bar(trace: Trace) -> Bar:
    fit, course = best_fit(trace), trace.course
    rise, first, fall, last = fit.p[fit.own[0] : fit.own[-1] + 2]
    follows = fit.follows and max(abs(first), abs(last)) < course.half + course.blur
    fwhm, height = _half_height(trace, fit, follows)
    if follows and abs(fit.skews[0] - fit.skews[1]) < LOPSIDED * math.sqrt(2):  # Mirrored flaws leave the centre.
        centre = Place((first + last) / 2, fit.variance(0.5, 0.5), 0.0, trace.plan.pull)
    else:
        doubt = min(steepest_doubt(fit, course) / 2, math.inf if follows else _asymmetry(fit.bins, course))
        centre = Place(0.0, 0.0, doubt, trace.plan.pull)

    blurs = 0.0 if fit.clipped else 2 * course.half / max(course.blur, PIXEL_BLUR)  # Clipping flattens any top.
    flat_top, modelled = blurs > OVERLAPPING, follows and fit.resolved and fit.shown
    if modelled and (fit.symmetric if flat_top else _wider_than_a_line(fit, fwhm)):
        doubt = model_doubt(fit, course) if fit.symmetric else steepest_doubt(fit, course)
        width = Place(last - first, fit.variance(-1, 1), 2 * doubt)
        shape = Shape((rise - fall) / 2, model_blur(fit, course), fit)
        return Bar(centre, width, fwhm, shape, (rise, fall), 1.0 if flat_top else _response(fit, course))
    apart = flat_top or (blurs > CROWDED and not follows)  # Then each side is where it is steepest.
    width = Place(2 * course.half if apart else math.nan, 0.0, 2 * steepest_doubt(fit, course))
    return Bar(centre, width, fwhm, Shape(height, course.blur, fit), (course.rise, course.rise - 2 * height))


def _asymmetry(bins: Array, course: Course) -> float:
    """The doubt about the centre of a profile that no model follows, from how it differs from its mirror image."""
    distances = np.linspace(0, course.half + course.blur, 2 * _SAMPLES)
    before, after = (np.interp(side * distances, bins[:, DISTANCE], bins[:, VALUE]) for side in (-1, 1))
    return MISFIT_DOUBT * course.blur * float(np.sqrt(np.mean((after - before) ** 2)) / 2 / abs(course.rise))


def _half_height(trace: Trace, fit: Fit, follows: bool) -> tuple[float, float]:
    """The width there, and the height. The model sees between the pixels, and beyond the sensor's limits."""
    course = trace.course
    fwhm, seen = _peak(fit.bins[:, DISTANCE].copy(), fit.bins[:, VALUE].copy(), course.half, course.rise)
    if trace.strip.exposure.two_valued:
        return fwhm, seen
    if not follows:
        return math.nan if fit.clipped else fwhm, seen
    fwhm, height = _model_peak(fit, course, 0.0)
    return fwhm if abs(height) < _MOST_CLIPPED * abs(seen) else math.nan, height


def _wider_than_a_line(fit: Fit, fwhm: float) -> bool:
    """Whether the stripe fits clearly better than one of next to no width behind the same kind of optics."""
    steps = np.reshape(fit.p[m.STEPS :], (-1, 2))
    own = steps[(fit.own[0] - m.STEPS) // 2 :][:2]
    first, last = own[:, m.PLACE].tolist()
    if not (last - first > max(THINNEST, _NARROWEST * m.blur_of(fit.p)) and fwhm > 0):
        return False
    own[:, m.CONTRAST] *= (last - first) / (_THIN * fwhm)
    own[:, m.PLACE] = (first + last - _THIN * fwhm) / 2, (first + last + _THIN * fwhm) / 2
    freedom = m.FIXED, fit.freedom.wide, m.FIXED
    *_, chi2, _ = m.fit_steps(fit.bins, steps, fwhm / WIDTH_AT_HALF, tuple(fit.sensor), freedom)
    return bool(chi2 > fit.chi2 + (_WIDER if fit.freedom is m.GAUSSIAN else SHAPED))


def _response(fit: Fit, course: Course) -> float:
    """A thin stripe that widens also gets stronger, and its sides seem to move less than they do."""
    wider = course.blur / _SAMPLES
    return max((_model_peak(fit, course, wider)[0] - _model_peak(fit, course, -wider)[0]) / (2 * wider), _THIN)


def _model_peak(fit: Fit, course: Course, wider: float) -> tuple[float, float]:
    p, distances = np.array(fit.p), np.arange(fit.bins[0, DISTANCE], fit.bins[-1, DISTANCE], course.blur / _SAMPLES)
    p[fit.own[-1] + m.PLACE] += wider
    return _peak(distances, m.predict(distances, p), course.half, course.rise)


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
