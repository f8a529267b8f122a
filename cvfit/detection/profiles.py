"""A track's mean profile: the values across it, averaged along it."""

import math
from typing import Any

from cvfit.core.compiled import Array, f32, inline
from cvfit.detection.lanes import value_in
from cvfit.features.pyramid import Layer, in_layer

ONE_SIGN = 0.99  # A track whose mean sign is less flips its polarity, so that its mean profile shows nothing.
_CLARITY = 20.0  # noises that a mean profile should rise
_LEVEL = 0.08  # of its steepest slope: a profile that is flatter has reached its shoulder. A Gaussian has 1% left.
_PAST_CREST = 0.8  # of its steepest slope: a profile that steepens again from below this has met the next edge


@inline
def samples_for(track: Any, least: int) -> int:
    """How many of a track's points make a clear profile."""
    return least + int((_CLARITY / max(track.clarity, 0.1)) ** 2)


@inline
def in_lanes(layer: Layer, points: Array, row: int) -> tuple[int, float]:
    """A point's lane, and its place in that."""
    return int(in_layer(layer, points[row, 0]) + 0.5), f32(in_layer(layer, points[row, 1]))


@inline
def mean_profile(layer: Layer, lanes: Array, points: Array, samples: int, profile: Array) -> float:
    """Fill `profile`, a pixel to each element, from some of the points. They lie at its middle.

    Returns the variance of the blur that interpolation has added.
    """
    count, middle, smear = min(samples, len(points)), len(profile) // 2, 0.0
    for j in range(len(profile)):
        profile[j] = 0
    for k in range(count):
        u, v = in_lanes(layer, points, int((k + 0.5) * (len(points) / count)))
        first, share = int(v) - middle, f32(v - int(v))
        before, smear = value_in(lanes, u, first), smear + share * (1 - share) / count
        for j in range(len(profile)):
            after = value_in(lanes, u, first + j + 1)
            profile[j], before = profile[j] + (before + share * (after - before)) * f32(1 / count), after
    return smear


@inline
def shoulder(profile: Array, start: int, side: int, sign: float) -> int:
    """Where the step at `start` levels out, or meets the next. Towards `side`, the profile goes the way of `sign`."""
    at, steepest, before = start, 0.0, math.inf
    while 0 <= at + side < len(profile):
        slope = sign * (profile[at + side] - profile[at])
        if not slope > _LEVEL * steepest or (before < _PAST_CREST * steepest and slope > before):
            break
        at, steepest, before = at + side, max(steepest, slope), slope
    return at
