"""Where the line lost its edge, look for it again: on top of a burr, or down in a chip."""

import math
from typing import Any

import numpy as np

from cvfit.calipers.curve import DISTANCE, VALUE, Curve
from cvfit.calipers.stretches import TRUSTED, Window, settle, solve, span, sums_at, usual
from cvfit.calipers.strips import Grid
from cvfit.calipers.trace import FEWEST_STRETCHES, Trace, core_of
from cvfit.core.compiled import Array, kernel, step

_STRIDE, _PIECES = 1.5, 3  # blurs between the places that are tried; pieces of a stretch, as a flaw may be shorter
_SURELY = 3.0  # standard deviations
_SHADOW = 4.0  # A shadow that slants across the edge seems to shift it by these blurs for all of its gain, up to one.
_MATCH = 0.4  # for the edge to be found again: its share of the usual gain, times that of the variance explained
_SPOILT = 0.25  # A stretch that is no cleaner may hold a narrow flaw beside its edge.


def find_flaws(found: Trace, stretches: Array, origin: float, low: float, high: float) -> bool:
    """For the step at `origin` and its window. Returns whether it stays lost between two trusted stretches."""
    plan, course, (heights, slopes, start, per_px) = found.plan, found.course, found.curve
    if not plan.depth or (stretches["clean"] * stretches["trust"]).min() > _SPOILT:
        return False
    first = -2 * origin if origin > 0 else -min(plan.depth, _clear(found, -1) + origin)
    last = -2 * origin if origin < 0 else min(plan.depth, _clear(found, 1) - origin)
    curve, window = (heights, slopes, start - origin, per_px), (low, high, course.blur)
    return _find_again(tuple(found.strip.grid), stretches, curve, window, course.slope, (first, last))


def _clear(found: Trace, heading: int) -> float:
    """How far to one side no other edge runs beside the trusted stretches. The search takes a long chip for one."""
    course, core = found.course, core_of(found.course.blur)
    distances, values = heading * found.bins[::heading, DISTANCE], found.bins[::heading, VALUE]
    flank = distances > course.half + core
    other = distances[flank][np.abs(values[flank] - values[flank][:1]) > _MATCH * abs(course.rise) / 2]
    return float(other[0] - core) if len(other) else math.inf


@kernel
def _find_again(pixels: Any, stretches: Array, table: Any, frame: Any, slope: float, depths: Any) -> bool:
    grid, curve, window, piece = Grid(*pixels), Curve(*table), Window(*frame), stretches[:1].copy()
    gain, variance = usual(stretches, np.empty(len(stretches)))
    spare = -FEWEST_STRETCHES  # trusted stretches that the line can do without
    for s in stretches:
        spare += s.trust >= TRUSTED
    begun = lost = gap = False  # a trusted stretch was met; a lost one after it; and a trusted one after that
    for s in stretches:
        if not s.hidden and (not s.trust or (s.clean < _SPOILT and spare > 0)):
            off, u, v, own = _farthest(grid, s, piece[0], curve, window, slope, (*depths, gain, variance))
            if not s.trust or off > window.blur:
                spare -= s.trust >= TRUSTED
                s.u, s.v, s.variance, s.trust, s.weight = u, v, own, 0.0, 0.0
        if s.trust:
            begun, gap = True, gap or lost
            gain = s.gain if s.clean > _SPOILT else gain
        lost |= begun and s.variance == math.inf and not s.hidden
    return gap


@step
def _farthest(
    grid: Grid, s: np.record, piece: np.record, curve: Curve, window: Window, slope: float, sought: Any
) -> tuple[float, float, float, float]:
    """Of a stretch's pieces, the one that is surely farthest from the line: how far, its u and v, and its variance."""
    (low, high, gain, variance), scans, line = sought, s.last - s.first, s.at - slope * s.u
    farthest, pieces = (-math.inf, s.u, s.at, math.inf), min(scans, _PIECES)
    for k in range(pieces):
        span(grid, piece, s.first + k * scans // pieces, s.first + (k + 1) * scans // pieces)
        on_line = line + slope * piece.u
        piece.at = _best_match(grid, piece, curve, window, slope, (on_line + low, on_line + high, gain))
        if not math.isnan(piece.at):
            settle(grid, piece, curve, window, slope)
            own = piece.variance * max(variance, piece.misfit)
            off = abs(piece.v - on_line) - _SURELY * math.sqrt(own)
            off -= window.blur * min(_SHADOW * abs(piece.gain / gain - 1), 1.0)
            if off > farthest[0]:
                farthest = (off, piece.u, piece.v if off > 0 else on_line, own)
    return farthest


@step
def _best_match(grid: Grid, s: np.record, curve: Curve, window: Window, slope: float, sought: Any) -> float:
    """The v at which a stretch looks most like the curve at its usual gain; NaN if it does nowhere."""
    (low, high, gain), best, place, stride = sought, _MATCH, math.nan, _STRIDE * window.blur
    for k in range(int((high - low) / stride) + 1):
        sums = sums_at(grid, s, curve, window, low + k * stride, slope)
        found = solve(sums)
        explained = 1 - found.misfit * sums.n / (sums.yy - sums.y**2 / sums.n)
        match = explained * min(found.gain / gain, gain / found.gain)
        if abs(found.shift) < stride and match > best:
            best, place = match, low + k * stride + found.shift
    return place
