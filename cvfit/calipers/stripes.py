"""A stripe from its two sides: the centre line, the width, and the taper."""

import math

import numpy as np

from cvfit.calipers.assemble import line_of, measurement
from cvfit.calipers.caliper import Caliper, overlap
from cvfit.calipers.placing import ClippedError, Place, place_stripe
from cvfit.calipers.results import Details, Measurement, Sizes, Stripe
from cvfit.calipers.strays import line_through
from cvfit.calipers.stretches import Window, find_again, follow
from cvfit.calipers.trace import FEWEST_STRETCHES, Trace, core_of
from cvfit.core.compiled import Array
from cvfit.core.errors import NoLineError
from cvfit.geometry import record as r
from cvfit.geometry.estimate import Estimate
from cvfit.geometry.line import Evidence
from cvfit.geometry.moments import Axis, across, along, axis_of
from cvfit.geometry.uncertainty import offset_variance

_UNKNOWN = Estimate(math.nan, math.nan)


def measure_stripe(caliper: Caliper, first: int, last: int) -> Stripe:
    try:
        stripe = (_narrow if overlap(caliper.edges[first], caliper.edges[last]) else _wide)(caliper, first, last)
    except ClippedError:  # That hides each side's place, but not their centre.
        stripe = _narrow(caliper, first, last)
    caliper.require_inside(stripe)
    return stripe


def _narrow(caliper: Caliper, first: int, last: int) -> Stripe:
    """Traced as one profile, whose model takes out what each side does to the other."""
    found, search = caliper.traced(first, last), caliper.search
    place, shape, (gap, fwhm, response) = place_stripe(found)
    size, before, after = fwhm if math.isnan(gap.distance) else gap.distance, _side(found, -1), _side(found, 1)
    # The model gives the mean gap, and the sides how it varies.
    seen, weights = after["v"] - before["v"], before["weight"] * after["weight"]
    usual = seen @ weights / (weights.sum() or math.inf)
    missing = size + (seen - usual) / response - seen
    before["v"] -= missing / 2
    after["v"] += missing / 2
    own = Place(place.distance, place.variance + gap.variance / 4, math.hypot(place.doubt, gap.doubt / 2))
    sides = [
        measurement(s, found.strip, own, shape, search, sign * found.plan.sign)
        for s, sign in ((before, 1), (after, -1))
    ]
    lost = found.stretches["trust"] == 0  # There the sides may have found a burr.
    found.stretches["v"][lost] = (before["v"] + after["v"])[lost] / 2
    found.stretches["variance"][lost] = (before["variance"] + after["variance"])[lost] / 4
    centre = measurement(found.stretches, found.strip, place, shape, search, 0.0)
    width, taper = _width(centre, _combined(before, after, -1.0, 1.0), found.strip.frame, gap._replace(distance=0.0))
    if width is _UNKNOWN:  # The sides are too faint to follow, but their mean profile is not.
        width = Estimate(size, math.sqrt(gap.variance + gap.doubt**2), centre.dof)
    return _stripe(centre, sides, _UNKNOWN if math.isnan(gap.distance) else width, fwhm, taper)


def _side(found: Trace, heading: int) -> Array:
    """The stretches of one side, from its own half of the profile. If that is too faint, from the whole."""
    (offset, slope, blur, half, *_), grid, plan = found.course, found.strip.grid, found.plan
    stretches, curve = found.stretches.copy(), found.curve._replace(start=found.curve.start - heading * half)
    stretches["at"] += heading * half
    window = Window(-core_of(blur), half, blur) if heading < 0 else Window(-half, core_of(blur), blur)
    follow(grid, stretches, curve, window, slope)
    offset, slope, trusted = line_through(stretches, 0.0, offset + heading * half, slope, grid.grain)
    if trusted < FEWEST_STRETCHES:
        stretches = found.stretches.copy()
        stretches["v"] += heading * half
        stretches["clean"] = math.nan  # These say nothing of the gap.
    elif trusted < len(stretches):
        low, high = (plan.before.room + half, 2 * half) if heading < 0 else (-2 * half, plan.after.room - half)
        low, high = max(low, -plan.depth), min(high, plan.depth)
        find_again(tuple(grid), stretches, tuple(curve), tuple(window), slope, low, high)
    return stretches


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
    if np.count_nonzero(middles["trust"] >= 0.5) < FEWEST_STRETCHES:
        raise NoLineError("the stripe's two sides are not both clean anywhere along the guide")
    variance, blur = a_place.variance + b_place.variance, (a_side.blur + b_side.blur) / 2
    place = 0.0, variance / 4, math.hypot(a_place.doubt, b_place.doubt) / 2, (a_place.turn + b_place.turn) / 2
    record, points, used, seen = line_of(middles, tuple(frame), place, 0.0, blur)
    record[r.CONTRAST] = a.plan.sign * (a_side.contrast + b_side.contrast) / 2
    profile, normal = np.hstack([side.profile for side in sides]), (-record[r.DY], record[r.DX])
    profile[0] = np.hstack(
        [(side.center - record[:2] + np.outer(side.profile[0], side.normal)) @ normal for side in sides]
    )
    details = Details(caliper.search, profile[:, profile[0].argsort()], blur, seen)
    centre = Measurement(record, Evidence(points, used, caliper.search.camera), details)
    width, taper = _width(centre, gaps, frame, Place(0.0, variance, a_place.doubt + b_place.doubt, 2 * place[-1]))
    return _stripe(centre, sides, width, width.value, taper)


def _combined(first: Array, second: Array, a: float, b: float) -> Array:
    """Stretches at a weighted sum of two sides' places."""
    both = first.copy()
    both["u"], both["v"] = (first["u"] + second["u"]) / 2, a * first["v"] + b * second["v"]
    both["variance"] = a * a * first["variance"] + b * b * second["variance"]
    both["trust"] = np.minimum(first["trust"], second["trust"]) * ~np.isnan(first["clean"] + second["clean"])
    with np.errstate(divide="ignore"):
        both["weight"] = 1 / (a * a / first["weight"] + b * b / second["weight"])
    return both


def _width(centre: Measurement, gaps: Array, frame: Axis, place: Place) -> tuple[Estimate, Estimate]:
    """At the centre's middle, and the taper: from the line through the gaps, as if they were points in the frame."""
    if np.count_nonzero(gaps["trust"] >= 0.5) < FEWEST_STRETCHES:
        return _UNKNOWN, _UNKNOWN
    record = line_of(gaps, tuple(frame), tuple(place), 1.0, centre.blur)[0].tolist()
    (x, y, dx, dy), middle = record[: r.START], Axis(*centre._record[: r.START].tolist())
    slope = (dy * frame.dx - dx * frame.dy) / (dx * frame.dx + dy * frame.dy)
    position, cosine = (
        along(frame, middle.x, middle.y) - along(frame, x, y),
        middle.dx * frame.dx + middle.dy * frame.dy,
    )
    size, std = (across(frame, x, y) + slope * position) * abs(cosine), math.sqrt(offset_variance(record, position))
    opening = math.copysign(2, cosine) * math.degrees(math.atan(slope / 2))
    taper = Estimate(opening, math.degrees(math.sqrt(record[r.ANGLE_VARIANCE])), record[r.DOF])
    return Estimate(size, std, record[r.DOF]), taper


def _stripe(centre: Measurement, sides: list[Measurement], width: Estimate, fwhm: float, taper: Estimate) -> Stripe:
    centre._record[r.WIDTH] = width.value
    left, right = sorted(sides, key=lambda side: across(axis_of(centre._record), *side._record[: r.DX]))
    return Stripe(centre, Sizes((left, right), width, fwhm, taper))
