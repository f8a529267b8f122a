"""A stripe from its two sides: the centre line, the width, and the taper."""

import contextlib
import math

import numpy as np

from cvfit.calipers.assemble import line_of, measurement
from cvfit.calipers.bars import Bar, place_bar
from cvfit.calipers.caliper import Caliper
from cvfit.calipers.flaws import find_flaws
from cvfit.calipers.neighbours import overlap
from cvfit.calipers.placing import ClippedError, Place
from cvfit.calipers.results import Details, Measurement, Sizes, Stripe
from cvfit.calipers.strays import line_through
from cvfit.calipers.stretches import TRUSTED, Window, follow
from cvfit.calipers.trace import FEWEST_STRETCHES, Trace, core_of, frame_along, trace
from cvfit.core.compiled import Array
from cvfit.core.errors import NoLineError
from cvfit.geometry import record as r
from cvfit.geometry.estimate import Estimate
from cvfit.geometry.line import Evidence
from cvfit.geometry.moments import Axis, across, along, axis_of
from cvfit.geometry.uncertainty import offset_variance

_EVEN, _SHORTEST = 0.8, 12.0  # blurs that a width may change along what is modelled; px that this has at least
_UNKNOWN = Estimate(math.nan, math.nan)


def measure_stripe(caliper: Caliper, first: int, last: int) -> Stripe:
    try:
        stripe = (_narrow if overlap(caliper.edges[first], caliper.edges[last]) else _wide)(caliper, first, last)
    except ClippedError:  # That hides each side's place, but not their centre.
        stripe = _narrow(caliper, first, last)
    if not caliper.contains(stripe):
        raise NoLineError(f"the stripe leaves the band of {caliper.search.reach:g} px beside the guide")
    return stripe


def _narrow(caliper: Caliper, first: int, last: int) -> Stripe:
    """Traced as one profile, whose model takes out what each side does to the other."""
    found, search = caliper.traced(first, last, 0, caliper.depths[0]), caliper.search
    (before, before_slope), (after, after_slope) = _side(found, -1), _side(found, 1)
    bar, middle = _bar_of(caliper, found, after_slope - before_slope)
    size = next(size for size in (bar.width.distance, bar.fwhm, 2 * found.course.half) if not math.isnan(size))
    _set_apart(before, after, size, middle, bar.response)
    variance, doubt = bar.centre.variance + bar.width.variance / 4, math.hypot(bar.centre.doubt, bar.width.doubt / 2)
    own = Place(bar.centre.distance, variance, doubt)
    sides = [
        measurement(stretches, found.strip, own, bar.shape._replace(contrast=rise), search, rise)
        for stretches, rise in zip((before, after), bar.steps, strict=True)
    ]
    lost = found.stretches["trust"] == 0  # There the sides may have found a burr.
    found.stretches["v"][lost] = (before["v"] + after["v"])[lost] / 2
    found.stretches["variance"][lost] = (before["variance"] + after["variance"])[lost] / 4
    centre = measurement(found.stretches, found.strip, bar.centre, bar.shape, search, 0.0)
    gaps = _combined(before, after, -1, 1)
    if math.isnan(before_slope + after_slope) or np.count_nonzero(gaps["trust"] >= TRUSTED) < FEWEST_STRETCHES:
        width, taper = Estimate(size, math.sqrt(bar.width.variance + bar.width.doubt**2), centre.dof), _UNKNOWN
    else:
        width, taper = _width(centre, gaps, found.strip.frame, bar.width._replace(distance=0.0))
    centre._record[r.WIDTH] = width.value
    return _stripe(centre, sides, _UNKNOWN if math.isnan(bar.width.distance) else width, bar.fwhm, taper)


def _side(found: Trace, heading: int) -> tuple[Array, float]:
    """One side's stretches and slope, from its half of the profile. If that is too faint: the centre's, and NaN."""
    course, grid, origin = found.course, found.strip.grid, heading * found.course.half
    stretches, curve = found.stretches.copy(), found.curve._replace(start=found.curve.start - origin)
    stretches["at"] += origin
    low, high = (-core_of(course.blur), course.half) if heading < 0 else (-course.half, core_of(course.blur))
    follow(grid, stretches, curve, Window(low, high, course.blur), course.slope)
    _, slope, trusted = line_through(stretches, 0.0, course.offset + origin, course.slope, grid.grain)
    if trusted < FEWEST_STRETCHES:
        stretches, slope = found.stretches.copy(), math.nan
        stretches["v"] += origin
    else:
        find_flaws(found, stretches, origin, low, high)
    return stretches, slope


def _bar_of(caliper: Caliper, found: Trace, opening: float) -> tuple[Bar, float]:
    """The bar, and the u at which it holds. A taper smears the mean profile, so then only the middle is modelled."""
    course, stretches = found.course, found.stretches
    bar, middle = place_bar(found), float(stretches["u"] @ stretches["weight"] / stretches["weight"].sum())
    if abs(opening) * found.plan.length > _EVEN * course.blur:
        length = max(_EVEN * course.blur / abs(opening), _SHORTEST)
        frame = frame_along(found.strip.frame, course.offset + course.slope * middle, course.slope, middle)
        plan = found.plan._replace(length=min(length, found.plan.length), blur=course.blur, half=course.half)
        with contextlib.suppress(NoLineError):
            short = place_bar(trace(caliper.source, frame, plan, found.strip.hue))
            centre, shape = bar.centre._replace(doubt=short.centre.doubt), short.shape._replace(fit=bar.shape.fit)
            bar = short._replace(centre=centre, shape=shape)
    return bar, middle


def _set_apart(before: Array, after: Array, size: float, middle: float, response: float) -> None:
    """The model gives the gap at `middle`, and the sides how it varies."""
    seen, weights, u = after["v"] - before["v"], before["weight"] * after["weight"], before["u"] - middle
    weights = weights / (weights.sum() or math.inf)
    lever = u - weights @ u
    usual = weights @ seen - (weights @ u) * (weights @ (lever * seen)) / (weights @ lever**2 or math.inf)
    missing = size + (seen - usual) / response - seen
    before["v"] -= missing / 2
    after["v"] += missing / 2


def _wide(caliper: Caliper, first: int, last: int) -> Stripe:
    """Two edges, cut into the same stretches."""
    a, a_place, a_side = caliper.placed(first)
    b, b_place, b_side = caliper.placed(last, len(a.stretches))
    (ax, ay, adx, ady), (bx, by, bdx, bdy), sides = a.strip.frame, b.strip.frame, [a_side, b_side]
    norm, count = math.hypot(adx + bdx, ady + bdy), min(len(a.stretches), len(b.stretches))
    frame = Axis((ax + bx) / 2, (ay + by) / 2, (adx + bdx) / norm, (ady + bdy) / norm)
    for found, side in zip((a, b), sides, strict=True):
        x, y = side._evidence.points.T
        found.stretches["u"], found.stretches["v"] = along(frame, x, y), across(frame, x, y)
    middles, gaps = (_combined(a.stretches[:count], b.stretches[:count], *terms) for terms in ((0.5, 0.5), (-1, 1)))
    if np.count_nonzero(middles["trust"] >= TRUSTED) < FEWEST_STRETCHES:
        raise NoLineError("the stripe's two sides are not both clean anywhere along the guide")
    variance, blur = a_place.variance + b_place.variance, (a_side.blur + b_side.blur) / 2
    place = 0.0, variance / 4, math.hypot(a_place.doubt, b_place.doubt) / 2, (a_place.turn + b_place.turn) / 2
    record, points, used, seen = line_of(middles, tuple(frame), place, 0.0, blur)
    record[r.CONTRAST] = a.plan.sign * (a_side.contrast + b_side.contrast) / 2
    details = Details(caliper.search, _joint_profile(sides, record), blur, seen)
    centre = Measurement(record, Evidence(points, used, caliper.search.camera), details)
    width, taper = _width(centre, gaps, frame, Place(0.0, variance, a_place.doubt + b_place.doubt, 2 * place[-1]))
    record[r.WIDTH] = width.value
    return _stripe(centre, sides, width, width.value, taper)


def _joint_profile(sides: list[Measurement], centre: Array) -> Array:
    """Both sides' profiles, by distance from their centre line."""
    profile = np.hstack([side.profile for side in sides])
    places = np.vstack([side.center + np.outer(side.profile.distance, side.normal) for side in sides])
    profile[0] = across(axis_of(centre), *places.T)
    return profile[:, profile[0].argsort()]


def _combined(first: Array, second: Array, a: float, b: float) -> Array:
    """Stretches at a weighted sum of two sides' places."""
    both = first.copy()
    both["u"], both["v"] = (first["u"] + second["u"]) / 2, a * first["v"] + b * second["v"]
    both["variance"] = a * a * first["variance"] + b * b * second["variance"]
    both["hidden"] |= second["hidden"]
    both["trust"] = np.minimum(first["trust"], second["trust"])
    with np.errstate(divide="ignore"):
        both["weight"] = 1 / (a * a / first["weight"] + b * b / second["weight"])
    return both


def _width(centre: Measurement, gaps: Array, frame: Axis, place: Place) -> tuple[Estimate, Estimate]:
    """At the centre's middle, and the taper: from the line through the gaps, as if they were points in the frame."""
    record = line_of(gaps, tuple(frame), tuple(place), 1.0, centre.blur)[0].tolist()
    (x, y, dx, dy), middle = record[: r.START], Axis(*centre._record[: r.START].tolist())
    slope = (dy * frame.dx - dx * frame.dy) / (dx * frame.dx + dy * frame.dy)
    position = along(frame, middle.x, middle.y) - along(frame, x, y)
    cosine = middle.dx * frame.dx + middle.dy * frame.dy
    size, std = (across(frame, x, y) + slope * position) * abs(cosine), math.sqrt(offset_variance(record, position))
    opening = math.copysign(2, cosine) * math.degrees(math.atan(slope / 2))
    taper = Estimate(opening, math.degrees(math.sqrt(record[r.ANGLE_VARIANCE])), record[r.DOF])
    return Estimate(size, std, record[r.DOF]), taper


def _stripe(centre: Measurement, sides: list[Measurement], width: Estimate, fwhm: float, taper: Estimate) -> Stripe:
    left, right = sorted(sides, key=lambda side: across(axis_of(centre._record), *side._record[: r.DX]))
    return Stripe(centre, Sizes((left, right), width, fwhm, taper))
