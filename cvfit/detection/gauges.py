"""What is read where a line crosses a lane: one crest for an edge, two facing ones for a stroke."""

import math
from typing import NamedTuple, Protocol

from cvfit.core.compiled import f32, inline, u32, with_steps
from cvfit.detection.lanes import NOWHERE, Lanes, crest_near, value_in

_SEED_WIDTH = 25  # pixels along a lane: 16 on a diagonal. A wider stroke is seeded in a coarser layer.
_ALIKE, _NO_NOISE = f32(0.4), f32(3)  # A second side has this share of the first, or this many times the least rise.
_WIDTH_WEIGHT = f32(0.25)  # A change of width counts as a move this many times as large.
_OVER_WEAKER = f32(1.3)  # Noise makes one of two like sides weaker by about this. An edge and noise are no stroke.
_INK_LOST = f32(0.78)  # of a stroke's contrast: where less is lost, it has dimmed or is crossed, and has no gap


class Reading(NamedTuple):
    crest: int  # its row, or that of a stroke's first side; 0 if there is no such line
    v: float
    rise: float
    step: float
    tilt: float
    sign: float  # 1 if the lane brightens at that crest
    width: float  # along the lane; 0 for an edge


NOTHING = Reading(0, NOWHERE, f32(0), f32(0), f32(0), f32(0), f32(0))


class Gauge(Protocol):
    def begin(self, lanes: Lanes, station: int, crest: int) -> Reading:
        """The reading that starts with this crest."""

    def read(self, lanes: Lanes, station: int, guess: float, like: Reading, widely: bool) -> Reading:
        """The nearest one that is like an earlier one."""

    def has_tilt(self) -> bool:
        """Whether a reading's tilt must agree with its line."""

    def distance_from(self, seen: Reading, expected: float, like: Reading) -> float:
        """How far a reading lies from where it was expected."""

    def is_hidden(self, lanes: Lanes, station: int, guess: float, known_at: int, known: Reading) -> bool:
        """Whether a line with a reading at another station may well go on here, though it cannot be read."""


@inline
def _of_edge(lanes: Lanes, row: int) -> Reading:
    crest = lanes.crests[u32(row)]
    return Reading(row, crest.v, abs(crest.rise), crest.step, crest.tilt, math.copysign(f32(1), crest.rise), f32(0))


@with_steps
class EdgeGauge(NamedTuple):
    either_sign: bool

    def begin(self, lanes: Lanes, station: int, crest: int) -> Reading:
        return _of_edge(lanes, crest)

    def read(self, lanes: Lanes, station: int, guess: float, like: Reading, widely: bool) -> Reading:
        return _of_edge(lanes, crest_near(lanes, station, guess, 0 if self.either_sign else int(like.sign), widely))

    def has_tilt(self) -> bool:
        return True

    def distance_from(self, seen: Reading, expected: float, like: Reading) -> float:
        return abs(seen.v - expected)

    def is_hidden(self, lanes: Lanes, station: int, guess: float, known_at: int, known: Reading) -> bool:
        return False


@inline
def _harmonic(a: float, b: float) -> float:
    return f32(2) * a * b / (a + b)


@inline
def _value(lanes: Lanes, station: int, v: float) -> float:
    return value_in(lanes.values, station * lanes.spacing, int(v + f32(0.5)))


@inline
def _of_stroke(lanes: Lanes, station: int, first: Reading, second: Reading) -> Reading:
    """Two sides make a stroke if ink fills it. They may differ, and it is little more evident than the weaker."""
    if not (first.rise > 0 and second.rise > 0 and first.v < second.v):
        return NOTHING
    rise = min(_harmonic(first.rise, second.rise), _OVER_WEAKER * min(first.rise, second.rise))
    sign, height = first.sign, _harmonic(first.step, second.step)
    rim = min(sign * _value(lanes, station, first.v), sign * _value(lanes, station, second.v))
    for inside in range(2, int(second.v - first.v) - 1):
        if not sign * _value(lanes, station, first.v + f32(inside)) > rim:
            return Reading(0, NOWHERE, rise, height, f32(0), sign, f32(0))  # The sides are plain, but of a bundle.
    tilt = (first.tilt * first.rise + second.tilt * second.rise) / (first.rise + second.rise)
    return Reading(first.crest, f32(0.5) * (first.v + second.v), rise, height, tilt, sign, second.v - first.v)


@with_steps
class StrokeGauge(NamedTuple):
    either_sign: bool

    def begin(self, lanes: Lanes, station: int, crest: int) -> Reading:
        first = _of_edge(lanes, crest)
        least = min(_ALIKE * first.rise, _NO_NOISE * lanes.crests[u32(crest)].least)
        for width in range(2, _SEED_WIDTH, 2):
            second = _of_edge(lanes, crest_near(lanes, station, first.v + f32(width), -int(first.sign), False))
            if second.v > first.v and second.rise > least:
                return _of_stroke(lanes, station, first, second)
        return NOTHING

    def read(self, lanes: Lanes, station: int, guess: float, like: Reading, widely: bool) -> Reading:
        half, sign = f32(0.5) * like.width, 0 if self.either_sign else int(like.sign)
        first = _of_edge(lanes, crest_near(lanes, station, guess - half, sign, True))
        second = _of_edge(lanes, crest_near(lanes, station, guess + half, -int(first.sign), True))
        return _of_stroke(lanes, station, first, second)

    def has_tilt(self) -> bool:
        return False  # The sides of a dot face every way.

    def distance_from(self, seen: Reading, expected: float, like: Reading) -> float:
        return abs(seen.v - expected) + _WIDTH_WEIGHT * abs(seen.width - like.width)

    def is_hidden(self, lanes: Lanes, station: int, guess: float, known_at: int, known: Reading) -> bool:
        """Where another stroke crosses, the sides are gone but the ink is not."""
        lost = known.sign * (_value(lanes, known_at, known.v) - _value(lanes, station, guess))
        return lost < _INK_LOST * known.step
