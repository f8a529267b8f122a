"""The last look at an edge: its contrast and, where nothing lies beside it, its points through a wider filter."""

import math
from typing import Any

import numpy as np

from cvfit.core.compiled import Array, f32, inline, kernel, larger, smaller, step, u64
from cvfit.detection.lanes import tile_at, value_in
from cvfit.detection.profiles import ONE_SIGN, in_lanes, mean_profile, samples_for, shoulder
from cvfit.features.pyramid import Layer

_SOFT = 1.2  # A crest sees all of a sharper edge's step.
_PROFILE, _SAMPLES = 25, 4  # pixels across; points along
_FLANK, _SHOULDERS = 4, 5.0  # pixels that tell a side's slope; blurs from one shoulder to the other
# The wide filter: a bump as broad as a usual edge, less an even floor. It comes within a fifth of the noise limit.
_REACH, _TAPS, _BUMP = 7.5, 16, 2.35  # pixels
_SHORTEST = 16  # points: corners reach too far into a shorter line
_NEAR, _FAR = 5, 9  # pixels from the edge, between which its sides must be level:
_LEVEL, _LEVEL_IN_NOISE, _NEVER_LEVEL = 0.03, 0.9, 0.15  # to this share of its step, and so many noises, up to this
_MOST_OF_STEP = 0.85  # of it must be left at _NEAR, or it is one side of a stroke
_INTRUDED = 2.0  # standard deviations by which a corner changes the step in its lane


@inline
def _is_alone(layer: Layer, lanes: Array, track: Any, points: Array) -> bool:
    """Whether the edge is one step between two level sides, at three of its points."""
    unevenness = height = f32(0)
    for k in range(1, 4):
        u, v = in_lanes(layer, points, k * len(points) // 4)
        pixel = int(v + 0.5)
        before, after = value_in(lanes, u, pixel - _NEAR), value_in(lanes, u, pixel + _NEAR)
        unevenness += abs(value_in(lanes, u, pixel + _FAR) - after) + abs(value_in(lanes, u, pixel - _FAR) - before)
        height += after - before
    allowed = _LEVEL * track.contrast + _LEVEL_IN_NOISE * tile_at(layer.noise, track.upright, f32(u), v)
    is_level = unevenness / 6 < min(allowed, _NEVER_LEVEL * track.contrast)
    return bool(is_level and track.sign * height / 3 > _MOST_OF_STEP * track.contrast)


@inline
def _pull(lanes: Array, u: int, v: float, bump: float, window: Array) -> tuple[float, float, float]:
    """The pull of the slopes within reach of v, how fast it falls as v follows it, and their sum."""
    first, pull, stiffness = int(v + f32(0.5)) - _TAPS // 2, f32(0), f32(0)
    if not (0 <= first < lanes.shape[1] - _TAPS and 0 <= u < len(lanes)):
        return f32(0), f32(0), f32(0)
    for j in range(_TAPS + 1):
        window[j] = lanes[u64(u), u64(first + j)]
    start, narrower = f32(first) + f32(0.5) - v, f32(_REACH) / bump
    for j in range(_TAPS):
        x, slope = smaller(larger((start + f32(j)) * f32(1 / _REACH), -1), 1), window[j + 1] - window[j]
        z = smaller(larger(x * narrower, -1), 1)
        pull += slope * (z * (f32(1.5) - f32(0.5) * z * z) - x)
        stiffness += slope * (f32(1.5) * narrower * (f32(1) - z * z) - f32(abs(x) < 1))
    return pull * f32(_REACH), stiffness, window[_TAPS] - window[0]


@inline
def _clear_of_corners(steps: Array) -> tuple[int, int]:
    """The first and the last point whose lane has the same step as those of the middle half."""
    count, quarter, usual, squares = len(steps), len(steps) // 4, 0.0, 0.0
    for i in range(quarter, count - quarter):
        usual, squares = usual + steps[i] / (count - 2 * quarter), squares + steps[i] ** 2 / (count - 2 * quarter)
    allowed, first, last = _INTRUDED * math.sqrt(max(squares - usual * usual, 0.0)) + 0.01 * abs(usual), 1, count - 2
    while first < quarter and abs(steps[first] - usual) > allowed:
        first += 1
    while last >= count - quarter and abs(steps[last] - usual) > allowed:
        last -= 1
    return first, last


@step
def _place_again(layer: Layer, lanes: Array, track: Any, points: Array, room: Array, window: Array) -> None:
    """One Newton step for each point. They share their stiffness, which is too noisy in any one lane."""
    pulls, steps, stiffness = room[0, : len(points)], room[1, : len(points)], f32(0)
    bump = f32(_BUMP * math.sqrt(1 + track.slope * track.slope))
    for i in range(len(points)):
        u, v = in_lanes(layer, points, i)
        pulls[i], own, steps[i] = _pull(lanes, u, v, bump, window)
        stiffness += own
    if abs(stiffness) > 0:  # It is NaN beside a mask.
        for i in range(len(points)):
            points[i, 1] += pulls[i] * len(points) / stiffness * layer.size
        first, last = _clear_of_corners(steps)
        track.fit_low, track.fit_high = points[first, 0], points[last, 0]


@step
def _measure_profile(layer: Layer, lanes: Array, track: Any, points: Array, profile: Array) -> None:
    """The whole step of a soft edge. If the light slopes more on one side, the steepest place is off its middle."""
    mean_profile(layer, lanes, points, samples_for(track, _SAMPLES), profile)
    low, high = shoulder(profile, _PROFILE // 2, -1, -track.sign), shoulder(profile, _PROFILE // 2, 1, track.sign)
    track.contrast = max(track.contrast, abs(profile[high] - profile[low]))
    if low >= _FLANK and high < _PROFILE - _FLANK:
        before, after = profile[low - 1] - profile[0], profile[_PROFILE - 1] - profile[high + 1]
        unlike = abs(after / (_PROFILE - 2 - high) - before / (low - 1)) / track.contrast
        track.bias = unlike * ((high - low) / _SHOULDERS) ** 2 * layer.size if unlike > 0 else 0.0  # NaN by a mask


@step
def _measure_each(layer: Layer, by_columns: Array, table: Array, points: Array, room: Array, profile: Array) -> None:
    for row in range(len(table)):
        track = table[row]
        if track.evidence > 0 and abs(track.sign) > ONE_SIGN:
            lanes, own = layer.values if track.upright else by_columns, points[track.start : track.stop]
            if track.softness > _SOFT:
                _measure_profile(layer, lanes, track, own, profile)
            if len(own) >= _SHORTEST and _is_alone(layer, lanes, track, own):
                _place_again(layer, lanes, track, own, room, profile)


@kernel
def measure_steps(layer: Layer, table: Array, points: Array) -> None:
    room = np.empty((2, max(layer.values.shape)), np.float32)
    _measure_each(layer, layer.values.T, table, points, room, np.empty(_PROFILE, np.float32))
