"""The last look at a stroke: its width, contrast and ends, and whether it is a stroke at all."""

import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, inline, kernel, step
from cvfit.core.order import median
from cvfit.core.statistics import WIDTH_AT_HALF
from cvfit.core.words import AUTO, BRIGHT, DARK
from cvfit.detection.lanes import value_in
from cvfit.detection.profiles import ONE_SIGN, in_lanes, mean_profile, samples_for, shoulder
from cvfit.features.pyramid import Layer, in_layer

_WIDEST, _SLENDER = 16.0, 10.0  # By default a stroke is up to so many px wide, or so many times as long as wide.
_STUBBIEST = 1.5  # length over width: a shorter one is a spot
_POWER = 3.5  # The widths of a bar and of a blur add in this power, to within 3%.
_PHASE_ERROR = 0.02  # of the blur
_SHOULDER = 10  # pixels, and its width again, within which each side levels out
_OFF_CENTRE = 1 / 8  # of its width, and a pixel: a profile whose middle is further off shows another stroke
_HOLLOW = 0.45  # of its depth: a band whose middle is shallower than its rim by more is a box with ruled sides
# A row of marks is blank, to within this share of its contrast, at this share of so many places. Noise also puts
# some beyond blank, and is taken to explain this many blanks for each.
_BLANK, _PATCHY, _LOOKS, _NOISY = 0.3, 0.22, 48, 3
_BESIDE, _DOTTED = 0.6, 1.5  # of its width: where its paper is read; times `max_gap`: the widest dots that join
_SAMPLES, _VOTERS = 12, 7  # points, for its profile; lanes, for its surroundings
_SURROUNDINGS = 64.0  # px to each side, at least, that show what the background is
_VISIBLE = 2.0  # noises: one lane shows nothing of a fainter stroke
# The depth of its shallower side, over the other's. Sharpening leaves fringes of up to a third; a grey rule beside a
# shaded row has a seventh.
_NO_FRINGE, _LEAST_SIDE = 0.4, 0.08


class Wanted(NamedTuple):
    stroke: int  # in STROKES
    max_width: float  # 0 for the default
    max_gap: float  # Separate marks make a stroke only if it is about as narrow as this.


class Side(NamedTuple):
    end: int  # in the profile: where the side has levelled out
    depth: float  # from there to the ink
    half: float  # the place at which it is half as deep


@inline
def _side(profile: Array, peak: int, edge: int, side: int, sign: float) -> Side:
    end = shoulder(profile, edge, side, -sign)
    depth, at = sign * (profile[peak] - profile[end]), end
    if not depth > 0:
        return Side(end, 0.0, 0.0)
    while sign * (profile[at - side] - profile[end]) < depth / 2:
        at -= side
    below, above = sign * (profile[at] - profile[end]), sign * (profile[at - side] - profile[end])
    return Side(end, depth, at - side * (depth / 2 - below) / (above - below))


@inline
def _comes_back(profile: Array, start: int, side: int, sign: float, reach: int) -> float:
    """How far, within reach of `start`, the profile returns towards the ink."""
    farthest, back = sign * profile[start], 0.0
    for k in range(1, min(reach, start if side < 0 else len(profile) - 1 - start) + 1):
        value = sign * profile[start + side * k]
        farthest, back = min(farthest, value), max(back, value - farthest)
    return back


@inline
def _is_fringe(profile: Array, left: Side, right: Side, sign: float, reach: int) -> bool:
    """Whether this is the overshoot beside a sharpened edge, which has another on the edge's far side."""
    shallow, deep, side = (left, right, 1) if left.depth < right.depth else (right, left, -1)
    least = max(_LEAST_SIDE * deep.depth, 2 * _comes_back(profile, deep.end, side, sign, reach))
    return shallow.depth < min(_NO_FRINGE * deep.depth, least)


@inline
def _unblurred(seen: float, blur: float) -> tuple[float, float]:
    """The width of the sharp bar that this blur makes as wide as `seen`, and the share of its peak that is left."""
    width = max(seen**_POWER - (WIDTH_AT_HALF * blur) ** _POWER, 1.0) ** (1 / _POWER)
    return width, math.erf(width / (2 * math.sqrt(2) * blur))


@step
def _measure(layer: Layer, lanes: Array, track: Any, points: Array, room: Array) -> bool:
    """Set the width and the contrast from its mean profile. False if that shows no stroke here."""
    sign, edge = math.copysign(1.0, track.sign), int(track.width / layer.size / 2)
    half = min(3 * edge + _SHOULDER, (len(room) - 1) // 2)
    profile, peak = room[: 2 * half + 1], half
    smear = mean_profile(layer, lanes, points, samples_for(track, _SAMPLES), profile)
    for j in range(half - edge, half + edge + 1):
        peak = j if sign * profile[j] > sign * profile[peak] else peak
    left, right = _side(profile, peak, half - edge, -1, sign), _side(profile, peak, half + edge, 1, sign)
    seen = (right.half - left.half) / math.sqrt(1 + track.slope**2)
    if not (left.depth > 0 and right.depth > 0 and abs((left.half + right.half) / 2 - half) <= 1 + _OFF_CENTRE * seen):
        return False
    if sign * (profile[peak] - profile[half]) > _HOLLOW * min(left.depth, right.depth):
        return False
    own, peak_share = _unblurred(seen, math.sqrt(layer.blur**2 + smear))
    track.width, track.contrast = own * layer.size, sign * (left.depth + right.depth) / 2 / peak_share
    # Blur moves a narrow stroke towards its shallower side, and towards the grid if it runs along that.
    lopsided = abs(left.depth - right.depth) / (left.depth + right.depth) * min(WIDTH_AT_HALF / own, 1.0) ** 2
    track.bias = track.blur * (lopsided + _PHASE_ERROR / max(abs(track.slope) * (track.high - track.low), 1.0))
    return not _is_fringe(profile, left, right, sign, 2 * edge + 4)


@inline
def _usual_shade(profile: Array, first: int, last: int) -> float:
    """The median of these elements, as far as they are known. Reorders the profile."""
    count = 0
    for j in range(max(first, 0), min(last, len(profile))):
        profile[count] = profile[j]
        count += not math.isnan(profile[j])
    return median(profile[: max(count, 1)])


@inline
def _lies_between_strokes(layer: Layer, lanes: Array, track: Any, point: Array, widest: float, room: Array) -> bool:
    """Whether, in one lane, a stroke flanks it and it has the shade of its surroundings."""
    sign, depth, pace = math.copysign(1.0, track.sign), abs(track.contrast), math.sqrt(1 + track.slope**2) / layer.size
    half = min(int((max(_SURROUNDINGS, 3 * widest) + 4 * track.width) * pace), (len(room) - 1) // 2)
    edge, reach = min(int(track.width * pace / 2), half), int(widest * pace) + 4
    near = room[: 2 * min(edge + reach, half) + 1]
    mean_profile(layer, lanes, point, 1, near)
    before, after = len(near) // 2 - edge, len(near) // 2 + edge
    if not max(_comes_back(near, before, -1, sign, reach), _comes_back(near, after, 1, sign, reach)) > depth / 2:
        return False
    profile, first = room[: 2 * half + 1], half - int(in_lanes(layer, point, 0)[1])
    mean_profile(layer, lanes, point, 1, profile)
    ink = profile[half]
    return bool(sign * (ink - _usual_shade(profile, first, first + lanes.shape[1])) < depth / 3)


@step
def _is_background(layer: Layer, lanes: Array, track: Any, points: Array, widest: float, room: Array) -> bool:
    """Whether this is the strip of paper between two strokes, by a vote of some lanes."""
    votes = 0
    for k in range(_VOTERS if track.clarity > _VISIBLE else 0):
        row = (2 * k + 1) * len(points) // (2 * _VOTERS)
        votes += _lies_between_strokes(layer, lanes, track, points[row : row + 1], widest, room)
    return 2 * votes > _VOTERS


@inline
def _may_be_marks(track: Any, wanted: Wanted) -> bool:
    """Whether it is too wide for a dotted rule, and clear enough for single pixels to show its gaps."""
    return bool(abs(track.sign) > ONE_SIGN and track.clarity > _VISIBLE and track.width > _DOTTED * wanted.max_gap)


@step
def _is_row_of_marks(finest: Layer, track: Any) -> bool:
    """Whether it is really separate marks on clean paper, such as a row of text: its middle is often blank."""
    lanes, blank, stained = finest.values if track.upright else finest.values.T, 0, 0
    aside = (_BESIDE * track.width + 1) * math.sqrt(1 + track.slope**2) / finest.size
    for k in range(_LOOKS):
        place = track.low + (k + 0.5) / _LOOKS * (track.high - track.low)
        u, v = int(in_layer(finest, place) + 0.5), in_layer(finest, track.v + track.slope * place) + 0.5
        before, after = value_in(lanes, u, int(v - aside)), value_in(lanes, u, int(v + aside))
        ink = value_in(lanes, u, int(v))
        depth = max((ink - before) / track.contrast, (ink - after) / track.contrast)
        blank, stained = blank + (abs(depth) < _BLANK), stained + (depth < -_BLANK)
    return blank - _NOISY * stained > _PATCHY * _LOOKS


@inline
def _end_of_ink(layer: Layer, lanes: Array, track: Any, points: Array, height: float, heading: int) -> float:
    """The u to which the ink goes on past the last point, by up to its width: into a frame, or to a round tip."""
    last, inner = (len(points) - 1, max(len(points) - 3, 0)) if heading > 0 else (0, min(2, len(points) - 1))
    (u, v), (inner_u, inner_v) = in_lanes(layer, points, last), in_lanes(layer, points, inner)
    ink, beyond = value_in(lanes, inner_u, int(inner_v + 0.5)), 0
    while beyond < track.width / layer.size + 2:
        ahead = heading * (beyond + 1)
        if not track.sign * (ink - value_in(lanes, u + ahead, int(v + ahead * track.slope + 0.5))) < height / 2:
            break
        beyond += 1
    return points[last, 0] + heading * (beyond + 0.5) * layer.size  # type: ignore[no-any-return]


@step
def _is_wanted(layer: Layer, lanes: Array, track: Any, points: Array, wanted: Wanted, room: Array) -> bool:
    """Also measures it."""
    secant, height = math.sqrt(1 + track.slope**2), track.contrast
    length, has_one_sign = (track.high - track.low) * secant, abs(track.sign) > ONE_SIGN
    widest = wanted.max_width or max(_WIDEST, length / _SLENDER)
    if wanted.stroke == (DARK if track.sign > 0 else BRIGHT):
        return False
    if not has_one_sign:
        track.width /= secant
    elif not _measure(layer, lanes, track, points, room):
        return False
    if track.width > min(widest + 0.5, length / _STUBBIEST):
        return False
    if has_one_sign:
        track.low = min(track.low, _end_of_ink(layer, lanes, track, points, height, -1))
        track.high = max(track.high, _end_of_ink(layer, lanes, track, points, height, 1))
    return not (has_one_sign and wanted.stroke == AUTO and _is_background(layer, lanes, track, points, widest, room))


@kernel
def measure_strokes(layer: Layer, finest: Layer, table: Array, points: Array, wanted: Wanted) -> None:
    """Tracks that are not strokes of the wanted kind lose their evidence."""
    room = np.empty(2 * max(layer.values.shape) + 64, np.float32)
    for row in range(len(table)):
        track = table[row]
        if track.evidence > 0:
            lanes = layer.values if track.upright else layer.values.T
            own = points[track.start : track.stop]
            track.evidence *= _is_wanted(layer, lanes, track, own, wanted, room)
            if track.evidence > 0 and _may_be_marks(track, wanted):
                track.evidence *= not _is_row_of_marks(finest, track)
            track.contrast = abs(track.contrast) if track.is_hue else track.contrast
