"""A line's angle, which repeats every half turn, and the `angle=(low, high)` limit."""

import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, inline
from cvfit.geometry.moments import Axis


class AngleLimit(NamedTuple):
    """Directions within `reach` radians of (dx, dy) or of its opposite."""

    dx: float
    dy: float
    reach: float


ANY_ANGLE = AngleLimit(1.0, 0.0, math.pi)
LEEWAY = 0.05  # radians outside a limit, in which noise may put the direction between two points of a line inside it


def angle_limit(angle: Any) -> AngleLimit:
    """The limit runs from low up to high and wraps, so (80, 100) and (80, -80) are the same."""
    if angle is None:
        return ANY_ANGLE
    try:
        low, high = (math.nan, math.nan) if isinstance(angle, str) else map(float, angle)
    except (TypeError, ValueError):
        low = high = math.nan
    if not math.isfinite(high - low):
        raise ValueError(f"angle must be a pair (low, high) in degrees, not {angle!r}")
    if high - low >= 180:
        return ANY_ANGLE
    reach = math.radians((high - low) % 180) / 2
    return AngleLimit(math.cos(math.radians(low) + reach), math.sin(math.radians(low) + reach), reach)


@inline
def _turn(limit: AngleLimit, axis: Axis) -> float:
    sine, cosine = axis.dy * limit.dx - axis.dx * limit.dy, axis.dx * limit.dx + axis.dy * limit.dy
    return math.atan2(-sine if cosine < 0 else sine, abs(cosine))


@inline
def excess(limit: AngleLimit, axis: Axis) -> float:
    """By how many radians the axis lies outside the limit; negative inside."""
    return -1.0 if limit.reach > 2 else abs(_turn(limit, axis)) - limit.reach


def within(limit: AngleLimit, directions: Array) -> Array:
    """Which of these `(N, 2)` directions lie inside the limit."""
    sines, cosines = directions @ (-limit.dy, limit.dx), directions @ (limit.dx, limit.dy)
    return np.arctan2(np.abs(sines), np.abs(cosines)) <= limit.reach + 1e-12


def clamped(limit: AngleLimit, axis: Axis) -> Axis:
    """The axis turned onto the nearer end of the limit, just inside so that rounding keeps it there."""
    turn = math.atan2(limit.dy, limit.dx) + math.copysign(max(limit.reach - 1e-13, 0), _turn(limit, axis))
    return Axis(axis.x, axis.y, math.cos(turn), math.sin(turn))


def nearest_angle(degrees: float, about: float) -> float:
    """The same line's angle, above `about` - 90 and up to `about` + 90."""
    return degrees + 180 * math.floor((about - degrees) / 180 + 0.5)
