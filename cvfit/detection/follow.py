"""Following a line from station to station, both ways, for as long as it is there and stays straight."""

import math
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, f32, i64, inline, larger, step, u64
from cvfit.detection.gauges import Gauge, Reading
from cvfit.detection.lanes import Lanes

# These were fitted as docs/detection.md says. A line's doubt is its noise over its mean rise.
_FADED = f32(0.21)  # of its mean rise: below this, a line is absent
_JITTER = f32(1.4)  # pixels, times the doubt: how much further from its line noise may put a point
_TURN = f32(0.49)  # the tangent between a point and its line
_TURN_IF_ROUGH = f32(0.69)  # more, for each pixel of roughness
_BLURRED_GAP = f32(0.23)  # pixels that blur adds to a gap
_BAD_LUCK = f32(5.55)  # stations, times the doubt squared, that noise may hide in a row
_STEEP_WIGGLE = f32(0.76)  # stations, for each pixel of roughness, in which it may run too steeply to have a crest
_SURE = f32(9.5)  # noises: a point this clear makes up for one station that was missed; twice as clear, for four
_STRAY = f32(0.21)  # of its length: for so long a line may wander off its course, if it comes back
_CLEAR_INK = f32(4)  # noises: a fainter stroke cannot be told from its paper by one pixel
_CROSSING = f32(5)  # times its own width, with its blur: so far a stroke may be hidden
_TRUSTED = f32(1 / 16)  # the doubt squared, above which it may leap and stray less: noise has crests everywhere
_LEAST_GAP = f32(1.7)  # stations that any line may leap, if `max_gap` lets it
_LEAST_BAND = f32(3)  # pixels that any line may stray, if its band lets it
_RENEWAL, _RENEWAL_IF_WANDERING = f32(2), f32(1.15)  # times its points: a line is refitted when it has grown so
_SIDES = f32(3)  # pixels that blur adds to a stroke's width
_SETTLED = 4  # points: a leg that adds more than half of this and the rest has moved the line
_WIDTH_RATE = f32(0.125)  # A stroke may taper: each reading moves the expected width by this share.
_WANDERING = f32(1.5)  # pixels: in a wider band, the next point is sought near the last and not on the line

# A row of a trail: a `Reading` and its station.
POINT = np.dtype(
    [("station", np.int32), ("crest", np.int32), *((name, np.float32) for name in Reading._fields[1:])], align=True
)


class Lead(NamedTuple):
    """Where to start, and what is known of the line. Lengths are in the layer's pixels."""

    station: int
    seen: Reading
    v: float  # of the straight line at this station
    slope: float  # dv/du
    weight: float  # That line counts as this many points,
    steer: float  # and its slope as points with this sum of squares along it.
    band: float  # how far, along a lane, its points may lie from it
    noise: float
    roughness: float  # the standard deviation of its wiggles


class Tally(NamedTuple):
    """Sums over the points so far. t is u less the lead's, and e is v less the lead's line."""

    size: float
    t: float
    e: float
    tt: float
    te: float
    rise: float


class Course(NamedTuple):
    """The line so far, and what it asks of its next point."""

    v: float  # It runs along v + slope * t.
    slope: float
    least: float  # the rise of a point
    band: float
    turn: float
    patience: float  # the debt at which it ends: a station without it adds 1
    stray: float  # what one adds where it is seen, but off course
    renew_at: float  # the size at which to work these out again


@inline
def _added(s: Tally, t: float, e: float, rise: float) -> Tally:
    return Tally(s.size + f32(1), s.t + t, s.e + e, s.tt + t * t, s.te + t * e, s.rise + rise)


@inline
def _course(lead: Lead, s: Tally, gap: float) -> Course:
    share, doubt = f32(1) / (s.size + lead.weight), lead.noise * s.size / s.rise
    tilt = (s.te - s.t * s.e * share) / (s.tt - s.t * s.t * share + lead.steer)
    trust = min(_TRUSTED / (doubt * doubt), f32(1))
    patience = max(trust * gap, min(gap, _LEAST_GAP)) + _BAD_LUCK * doubt * doubt + _STEEP_WIGGLE * lead.roughness
    return Course(
        lead.v + (s.e - tilt * s.t) * share,
        lead.slope + tilt,
        _FADED * s.rise / s.size,
        max(trust * lead.band, min(lead.band, _LEAST_BAND)) + _JITTER * doubt,
        _TURN + _TURN_IF_ROUGH * lead.roughness,
        patience,
        patience / (patience + _STRAY * (f32(1) + lead.roughness) * s.size),
        (_RENEWAL_IF_WANDERING if lead.band > _WANDERING else _RENEWAL) * s.size + f32(1),
    )


@inline
def _store(trail: Array, row: int, station: int, seen: Reading) -> None:
    point = trail[u64(row)]
    point.station, point.crest, point.v, point.rise = station, seen.crest, seen.v, seen.rise
    point.step, point.tilt, point.sign, point.width = seen.step, seen.tilt, seen.sign, seen.width


@inline
def _stored(trail: Array, row: int) -> tuple[int, Reading]:
    point = trail[u64(row)]
    return i64(point.station), Reading(
        i64(point.crest), point.v, point.rise, point.step, point.tilt, point.sign, point.width
    )


@inline
def _towards(like: Reading, other: Reading) -> Reading:
    width = like.width + _WIDTH_RATE * (other.width - like.width)
    return Reading(like.crest, like.v, like.rise, like.step, like.tilt, like.sign, width)


@inline
def _absence(gauge: Gauge, course: Course, seen: Reading) -> float:
    """Negative if the reading is strong enough, and faces the right way, to be the line."""
    if gauge.has_tilt():
        turned = abs(seen.tilt - course.slope) - course.turn * (f32(1) + seen.tilt * course.slope)
        return larger(course.least - seen.rise, turned)
    return course.least - seen.rise


@inline
def _may_be_hidden(
    lanes: Lanes, gauge: Gauge, lead: Lead, course: Course, station: int, guess: float, latest: tuple[int, Reading]
) -> bool:
    """By the ink at its lead, or at its latest point, as the light may have changed."""
    by_lead = gauge.is_hidden(lanes, station, guess, lead.station, lead.seen)
    is_clear = course.least > _FADED * _CLEAR_INK * lead.noise
    return (by_lead or gauge.is_hidden(lanes, station, guess, latest[0], latest[1])) and is_clear


class Walker(NamedTuple):
    """What lasts from one leg of a line to the next."""

    end: int  # the trail's last row at which the line surely still is
    tally: Tally
    course: Course


@inline
def _walk(
    lanes: Lanes, gauge: Gauge, lead: Lead, gap: float, trail: Array, walker: Walker, heading: int, wanders: bool
) -> Walker:
    """Lengthen the trail beyond its end, as far as the line goes.

    Each station without it adds to a debt, which later ones repay: at once if they are clear, slowly if faint.
    Stations are read one ahead, so that the processor has the next in hand when it mispredicts this one.
    """
    end, tally, course = walker
    row, (station, like), debt, last = end, _stored(trail, end), f32(0), lanes.stations - 1 if heading > 0 else 0
    t, pace = f32((station - lead.station) * lanes.spacing), f32(heading * lanes.spacing)
    worth = f32(1) / (_SURE * lead.noise * _SURE * lead.noise)
    drift = like.v - (course.v + course.slope * t) if wanders else f32(0)
    guess = course.v + course.slope * (t + pace) + drift
    ahead = gauge.read(lanes, station + heading * (station != last), guess, like, wanders)
    while station != last and debt <= course.patience:
        station, t = station + heading, t + pace
        expected = course.v + course.slope * t
        guess = expected + drift + course.slope * pace
        seen, ahead = ahead, gauge.read(lanes, station + heading * (station != last), guess, like, wanders)
        absence = _absence(gauge, course, seen)
        if larger(absence, gauge.distance_from(seen, expected, like) - course.band) < 0:
            row, like = row + heading, _towards(like, seen)
            _store(trail, row, station, seen)
            debt = larger(debt - larger(seen.rise * seen.rise * worth, 1), 0)
            end, tally = end if debt > 0 else row, _added(tally, t, seen.v - (lead.v + lead.slope * t), seen.rise)
            if tally.size >= course.renew_at:
                course = _course(lead, tally, gap)
            drift = seen.v - (course.v + course.slope * t) if wanders else f32(0)
        elif _may_be_hidden(lanes, gauge, lead, course, station, expected + drift, _stored(trail, row)):
            debt += course.patience * f32(lanes.spacing) / (_CROSSING * (like.width + _SIDES))
            like = _towards(like, lead.seen)
        else:
            debt += course.stray if absence < 0 else f32(1)
    return Walker(end, tally, course)


@step
def follow(lanes: Lanes, gauge: Gauge, lead: Lead, max_gap: float, trail: Array) -> tuple[int, int, float]:
    """Write the line's points to the trail. Returns their first and last row, and their mean rise."""
    gap = (f32(max_gap) / math.sqrt(f32(1) + lead.slope * lead.slope) + _BLURRED_GAP) / f32(lanes.spacing)
    tally = Tally(f32(1), f32(0), lead.seen.v - lead.v, f32(0), f32(0), lead.seen.rise)
    _store(trail, lead.station, lead.station, lead.seen)
    walker, other, heading, legs = Walker(lead.station, tally, _course(lead, tally, gap)), lead.station, 1, 0
    while True:
        start, legs = walker.end, legs + 1
        if lead.band > _WANDERING:  # Each call is compiled for its own case.
            walker = _walk(lanes, gauge, lead, gap, trail, walker, heading, True)
        else:
            walker = _walk(lanes, gauge, lead, gap, trail, walker, heading, False)
        end, tally, course = walker
        if legs >= 2 and 2 * abs(end - start) <= abs(start - other) + _SETTLED:  # Else try its other end again.
            return min(end, other), max(end, other), tally.rise / tally.size
        walker, other, heading = Walker(other, tally, course), end, -heading
