"""Joining pieces into lines, best match first, while one line fits their points together."""

import math

import numpy as np

from cvfit.core.compiled import Array, inline, kernel, step
from cvfit.detection import pieces as p
from cvfit.geometry.moments import Axis, Moments, across, along, combined, least_spread, principal_axis, spread

# How far (rms, px) a joint line may stray from each part's own. The least covers the staircase of a
# jagged drawing; parts with more scatter are allowed more.
_LEAST_STRAIN, _MOST_STRAIN = 0.3, 0.55


@inline
def _strain(m: Moments, own: float, axis: Axis) -> float:
    """The mean square by which `axis` fits these points worse than their own line does."""
    return across(axis, m.x, m.y) ** 2 + (spread(m, -axis.dy, axis.dx) - own) / m.weight


@step
def _misfit(pieces: Array, a: int, b: int, ignore_polarity: bool) -> float:
    """How badly one line fits two pieces; up to 1 is acceptable."""
    agreement = pieces[a, p.SIDE_X] * pieces[b, p.SIDE_X] + pieces[a, p.SIDE_Y] * pieces[b, p.SIDE_Y]
    first, second = p.moments_of(pieces, a), p.moments_of(pieces, b)
    if agreement < -0.25 * first.weight * second.weight and not ignore_polarity:
        return math.inf
    axis = principal_axis(combined(first, second))
    own_a, own_b = least_spread(first.xx, first.xy, first.yy), least_spread(second.xx, second.xy, second.yy)
    noise = (own_a + own_b) / (first.weight + second.weight)
    # A ruled line on a curled page is still one line, while a straight one would stay on or by its ink.
    width = (pieces[a, p.WIDTH] + pieces[b, p.WIDTH]) / (first.weight + second.weight)
    allowed = min(_LEAST_STRAIN**2 + (30 if width else 4) * noise, (_MOST_STRAIN + 0.3 * min(width, 4.0)) ** 2)
    # A short piece knows its own line poorly, and is often bent by the corner beside it.
    misfit_a = _strain(first, own_a, axis) / (allowed + 2.5 / first.weight)
    return max(misfit_a, _strain(second, own_b, axis) / (allowed + 2.5 / second.weight))


@kernel
def misfits(pieces: Array, pairs: Array, ignore_polarity: bool) -> Array:
    costs = np.empty(len(pairs))
    for k in range(len(pairs)):
        costs[k] = _misfit(pieces, pairs[k, 0], pairs[k, 1], ignore_polarity)
    return costs


@inline
def _root(parents: Array, k: int) -> int:
    while parents[k] != k:
        parents[k] = parents[parents[k]]
        k = parents[k]
    return k


@step
def _absorb(pieces: Array, a: int, b: int) -> None:
    """Piece a becomes the two together, ending at the outermost of their ends."""
    m = combined(p.moments_of(pieces, a), p.moments_of(pieces, b))
    axis, low, high = principal_axis(m), (math.inf, 0.0, 0.0), (-math.inf, 0.0, 0.0)
    for k in (a, b):
        for column in (p.X1, p.X2):
            end = (along(axis, pieces[k, column], pieces[k, column + 1]), pieces[k, column], pieces[k, column + 1])
            low, high = (end if end[0] < low[0] else low), (end if end[0] > high[0] else high)
    p.store_moments(pieces, a, m)
    pieces[a, p.X1], pieces[a, p.Y1], pieces[a, p.X2], pieces[a, p.Y2] = low[1], low[2], high[1], high[2]
    for column in range(p.STRENGTH, p.COLUMNS):
        pieces[a, column] += pieces[b, column]
    pieces[b, p.COUNT] = 0


@step
def _covers(pieces: Array, a: int, b: int) -> bool:
    """Whether b is only a stub on the much longer line a, bent by a junction or thickened by a crossing."""
    if 4 * pieces[b, p.COUNT] > pieces[a, p.COUNT]:
        return False
    axis, band = principal_axis(p.moments_of(pieces, a)), 1 + 0.5 * pieces[b, p.WIDTH] / pieces[b, p.COUNT]
    first, last = along(axis, pieces[a, p.X1], pieces[a, p.Y1]), along(axis, pieces[a, p.X2], pieces[a, p.Y2])
    for column in (p.X1, p.X2):
        x, y = pieces[b, column], pieces[b, column + 1]
        if abs(across(axis, x, y)) > band or not min(first, last) - 3 <= along(axis, x, y) <= max(first, last) + 3:
            return False
    return True


@kernel
def merge(pieces: Array, pairs: Array, order: Array, ignore_polarity: bool) -> Array:
    """Join in place; an absorbed piece's count becomes 0. Returns rings: each piece's next in its line."""
    parents, rings = np.empty(len(pieces), np.int64), np.empty(len(pieces), np.int64)
    for k in range(len(pieces)):
        parents[k] = rings[k] = k
    for sweep in range(2 * len(order)):  # Two pieces may fit only once each has grown.
        pair = order[sweep if sweep < len(order) else sweep - len(order)]
        a, b = _root(parents, pairs[pair, 0]), _root(parents, pairs[pair, 1])
        if a != b and _misfit(pieces, a, b, ignore_polarity) <= 1:
            _absorb(pieces, a, b)
            parents[b], rings[a], rings[b] = a, rings[b], rings[a]
    for pair in range(len(pairs)):
        a, b = _root(parents, pairs[pair, 0]), _root(parents, pairs[pair, 1])
        a, b = (a, b) if pieces[a, p.COUNT] > pieces[b, p.COUNT] else (b, a)
        if a != b and pieces[b, p.COUNT] > 0 and _covers(pieces, a, b):
            pieces[b, p.COUNT] = 0
    return rings
