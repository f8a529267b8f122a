"""Where in its mean profile an edge truly lies, and how far that can be trusted.

Optics blur symmetrically, so a clean step is at its middle, whatever its shape. A lopsided one has a chamfer, a
shadow or a gamma in it, and no one place. It is then taken where it is steepest, and the doubt joins its error.
"""

import math
from typing import NamedTuple

from cvfit.calipers import model as m
from cvfit.calipers.fits import Fit, best_fit
from cvfit.calipers.trace import Course, Trace, core_of
from cvfit.core.errors import NoLineError

CROWDED = 4.0  # blurs between two steps: too few for either to reach its level
PIXEL_BLUR, THINNEST = 0.6, 1.2  # px. What the pixels themselves do cannot be told from less blur, or less width.
_CRAMPED = 0.75  # of its core: the least that a step needs to itself on either side
_AGREE, _AGREE_ERRORS = 0.08, 10.0  # The steepest point is within these blurs, plus these errors, of a step's middle.
# Doubts in blurs, fitted to rendered chamfers, shadows, gammas and clipping. The skew itself is no measure of the
# first: 0.02 px of it can hide a second step 0.7 px away.
_LOPSIDED_DOUBT, _CLIPPED_DOUBT = 0.3, 1.0
MISFIT_DOUBT, _LOST_DOUBT = 15.0, 1.3  # for a misfit, or a loss to clipping, of the whole contrast


class ClippedError(NoLineError):
    """The edge is there, but the exposure hides its place."""


class Place(NamedTuple):
    """A distance from a trace's line, with its variance from noise, if that is known, and the doubt beyond that."""

    distance: float
    variance: float = 0.0
    doubt: float = 0.0
    turn: float = 0.0  # the doubt about its angle, in radians


class Shape(NamedTuple):
    contrast: float  # in the strip's values
    blur: float
    fit: Fit


def place_edge(trace: Trace) -> tuple[Place, Shape]:
    fit, course = best_fit(trace), trace.course
    if fit.follows and not fit.shown:
        raise ClippedError("too much of the edge is clipped to place it: change the exposure")
    (contrast, place), variance = fit.p[fit.own[0] : fit.own[0] + 2], fit.variance(1, 0)
    resolved, crowded = fit.resolved, fit.gap < CROWDED * max(course.blur, PIXEL_BLUR)
    if crowded:  # Only plain optics tell it from its neighbour.
        plausible = resolved and fit.freedom is m.GAUSSIAN and fit.gap > 2 * max(course.blur, THINNEST)
    elif fit.clipped:  # What is left of it is steepest elsewhere.
        plausible = resolved and abs(place) < core_of(course.blur)
    elif min(-trace.plan.before.end, trace.plan.after.end) < _CRAMPED * core_of(course.blur):  # It shows no level.
        plausible = False
    else:
        plausible = abs(place) < min(_AGREE * course.blur + _AGREE_ERRORS * math.sqrt(variance), course.blur / 3)
    if fit.symmetric and plausible and contrast * course.rise > 0:
        shape = Shape(contrast if resolved else course.rise, model_blur(fit, course), fit)
        return Place(place, variance, model_doubt(fit, course), trace.plan.pull), shape
    doubt = steepest_doubt(fit, course) * (2 if crowded else 1)
    return Place(0.0, 0.0, doubt, trace.plan.pull), Shape(course.rise, course.blur, fit)


def steepest_doubt(fit: Fit, course: Course) -> float:
    return course.blur * (_CLIPPED_DOUBT if fit.clipped else _LOPSIDED_DOUBT)


def model_doubt(fit: Fit, course: Course) -> float:
    """What a misfit or some skew leaves open, and the guess at what was clipped, which plain optics make better."""
    lost = max(1 - course.rise / fit.p[fit.own[0]], 0.0) if fit.clipped else 0.0
    guess = _LOST_DOUBT * (lost**2 if fit.freedom is m.GAUSSIAN else lost)
    if fit.clipped and course.blur < PIXEL_BLUR:  # The pixels are too coarse to show how much was lost.
        guess = max(guess, _CLIPPED_DOUBT)
    return course.blur * (MISFIT_DOUBT * fit.misfit + _LOPSIDED_DOUBT * fit.suspicion + guess)


def model_blur(fit: Fit, course: Course) -> float:
    """A noisy shape may be nearly flat in its middle. Then the curve knows better."""
    blur = m.blur_of(fit.p)
    return blur if blur < 2 * course.blur else course.blur
