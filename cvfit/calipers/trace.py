"""From a candidate to the course of its edge: the profile and the stretches' places, each improved by the other."""

import math
from typing import Any, NamedTuple

from cvfit.calipers.curve import DISTANCE, SCATTER, SHARPEST, WEIGHT, Curve, Step, curve_through, pool, steepest
from cvfit.calipers.flanks import graininess, steady_by_flank
from cvfit.calipers.strays import line_through
from cvfit.calipers.stretches import BY_CHANCE, Window, cut, follow
from cvfit.calipers.strips import Grid, Source, Strip
from cvfit.core.compiled import Array, inline, kernel, step
from cvfit.core.errors import NoLineError
from cvfit.geometry.moments import Axis, from_frame

FEWEST_STRETCHES = 3
_STRETCH = 3.5  # px, or one blur if that is more
_NOISIEST = 0.25  # blurs. Stretches grow until they place the edge this well, as the fit is linear only so far.
_MOST_ROUNDS, _MOST_READS = 8, 4
_SETTLED, _STALE = 0.1, 5.0  # A profile stands if its stretches changed by less: in blurs; in its own noises.
_LIGHT_NOISE = 8.0  # over a stretch's pixels: the variance of its gain and level, for a noise of one rise
_SHORT_FLANK = 1.3  # A strip serves unless its flanks should have been this much wider.
_LEAST_ROOM = 1.5  # px for a step, however close the next


@inline
def core_of(blur: float) -> float:
    """How far to each side an edge is still rising. A wider window is less steady on real edges."""
    return 2.5 * blur + 1.5


@inline
def flank_of(blur: float) -> float:
    """How far its flanks are read. With less, doubt about their levels would add over a tenth to the error."""
    return 10 * blur + 3


class Beside(NamedTuple):
    """The other edges on one side of what is traced. Distances are from its line."""

    room: float  # up to which there is none
    end: float  # up to which there are only `steps`
    steps: tuple[tuple[float, float], ...] = ()  # that overlap it: contrast as a share of its first, and distance
    farthest: float = 0.0  # of those
    pull: float = 0.0  # how far, in radians, the nearest may turn its line


class Plan(NamedTuple):
    """What to trace: an edge, or a stripe whose sides lie `half` to either side of the line."""

    length: float
    sign: float  # of the first slope
    blur: float
    half: float
    stretches: int  # how many; 0 for as many as suit
    depth: float  # of the burrs and chips to look for
    before: Beside
    after: Beside

    @property
    def pull(self) -> float:
        return self.before.pull + self.after.pull


class Course(NamedTuple):
    """The edge is v = offset + slope * u in its strip: where its curve is steepest, or midway between two such."""

    offset: float
    slope: float
    blur: float
    half: float
    rise: float  # of the first step
    noise: float
    grain: float  # see `graininess`
    trusted: int  # stretches


class Trace(NamedTuple):
    strip: Strip
    plan: Plan
    course: Course
    stretches: Array
    bins: Array
    curve: Curve


def frame_along(guide: Axis, offset: float, slope: float, u: float = 0.0) -> Axis:
    norm = math.hypot(1, slope)
    return from_frame(guide, Axis(u, offset, 1 / norm, slope / norm))


def trace(source: Source, frame: Axis, plan: Plan, hue: Any) -> Trace:
    """Follow the edge on a strip along it. That is read again if the edge turns out to be elsewhere, or softer."""
    length, sign, blur, half, count, depth, before, after = plan
    farthest = max(half + depth, -before.farthest, after.farthest)
    for _ in range(_MOST_READS):
        reach = max(half + flank_of(blur), farthest + core_of(blur))
        strip = source.strip(frame, length, reach, hue)
        rounds = 2 if strip.exposure.clipped else 1  # The first profile is a little smeared, which rounds a kink.
        limits = before.room, after.room, before.farthest, after.farthest, rounds
        fields, stretches, bins, curve = _settled(tuple(strip.grid), length, sign, blur, half, count, limits)
        offset, slope, blur, half, *_, trusted = fields
        if trusted < FEWEST_STRETCHES:
            break
        if abs(offset) + abs(slope) * length / 2 < core_of(blur) / 2 and flank_of(blur) < _SHORT_FLANK * reach:
            return Trace(strip, plan, Course(*fields), stretches, bins, Curve(*curve))
        frame = frame_along(frame, offset, slope)
    raise NoLineError("too little of the edge beside the guide is straight and clean")


@kernel
def _settled(pixels: Any, length: float, sign: float, blur: float, half: float, count: int, limits: Any) -> Any:
    """The fields of a `Course`, the stretches, the bins, and the fields of the curve."""
    grid, (low, high, first, last, least_rounds), offset, slope, relative_noise = Grid(*pixels), limits, 0.0, 0.0, 0.0
    suited = max(round(length / max(_STRETCH, blur)), FEWEST_STRETCHES + 1)
    stretches, cells = cut(grid, min(count or suited, len(grid.values)))
    for attempt in range(_MOST_ROUNDS):
        core, far, pooled = core_of(blur), half + flank_of(blur), stretches.copy()
        bins = pool(grid, stretches, cells, slope, min(first, -half) - core - 1, max(last, half) + core + 1, blur)
        curve = curve_through(bins, half + core + 1, blur, relative_noise)
        edge, half = _step_of(curve, sign, half, max(low, -half - core), min(high, half + core))
        window, noise, trusted = Window(-half - core, half + core, blur), math.nan, 0
        if not edge.blur > 0:
            break
        noise = follow(grid, stretches, curve, window, slope)
        fewer = len(stretches) if attempt or count else _quiet_count(stretches, blur)
        if fewer < len(stretches):
            stretches, cells = cut(grid, fewer)
            continue
        for start, end in ((max(-far, low), window.low + 0.5), (window.high - 0.5, min(far, high))):
            steady_by_flank(grid, stretches, cells, start, end, noise)
        offset, slope, trusted = line_through(stretches, edge.place, offset, slope, grid.grain)
        change, relative_noise = _change(pooled, stretches, blur, edge, noise), noise / abs(edge.rise)
        window_moved = max(abs(edge.blur - blur), abs(edge.place)) / blur / 2
        unsettled = max(change, window_moved) > _SETTLED / (1 + attempt) ** 2  # Slow progress needs smaller steps.
        stale, blur = change > _STALE * relative_noise * _tolerance(grid), min(edge.blur, 2 * blur)
        if trusted < FEWEST_STRETCHES or not (unsettled or stale or attempt + 1 < least_rounds):
            break
    for b in range(len(bins)):
        bins[b, DISTANCE] -= edge.place
        bins[b, WEIGHT] /= max(bins[b, SCATTER] / (BY_CHANCE * noise**2), 1.0) ** 2  # Texture does not average out.
    course = (
        offset,
        slope,
        blur,
        half,
        edge.rise,
        noise,
        graininess(grid, stretches, cells, half + core, noise),
        trusted,
    )
    return course, stretches, bins, (curve.heights, curve.slopes, curve.start - edge.place, curve.per_px)


@step
def _step_of(curve: Curve, sign: float, half: float, low: float, high: float) -> tuple[Step, float]:
    """The curve's step, or the mean of a stripe's two and half their distance. The blur is NaN if there is none."""
    low, high = min(low, -half - _LEAST_ROOM), max(high, half + _LEAST_ROOM)
    first = steepest(curve, -half, sign, low, high)
    last = steepest(curve, half, -sign, low, high) if half else Step(first.place, -first.rise, first.blur)
    found = sign * first.rise > 0 > sign * last.rise and (last.place > first.place or not half)
    blur = max((first.blur + last.blur) / 2, SHARPEST) if found else math.nan
    return Step((first.place + last.place) / 2, first.rise, blur), (last.place - first.place) / 2


@step
def _quiet_count(stretches: Array, blur: float) -> int:
    """Halve the count of stretches until they are quiet enough."""
    count, precision = len(stretches), 0.0
    for s in stretches:
        precision += (_NOISIEST * blur) ** 2 / s.variance
    while count > precision and count >= 2 * (FEWEST_STRETCHES + 1):
        count //= 2
    return count


@step
def _change(before: Array, after: Array, blur: float, edge: Step, noise: float) -> float:
    """Of all that the profile was pooled by, beyond noise and relative to the edge: a root mean square."""
    squares = 0.0
    for k in range(len(after)):
        a, b = before[k], after[k]
        level = (a.level - b.level + (a.gain - b.gain) / 2) / edge.rise
        by_noise = _LIGHT_NOISE * (noise / edge.rise) ** 2 / b.sums[0]
        squares += b.trust * (((b.at - a.at - edge.place) / blur) ** 2 + (a.gain - b.gain) ** 2 + level**2)
        squares += ((a.trust * a.clean - b.trust * b.clean) / 2) ** 2 - (by_noise if b.trust else 0.0)
    return math.sqrt(max(squares / len(after), 0.0))


@step
def _tolerance(grid: Grid) -> float:
    """The change in the stretches that moves the profile by its own noise, for a pixel noise of one rise.

    Along an axis or a diagonal, each bin holds just one part of the edge. Otherwise it holds one for each pixel that
    the edge drifts off them, and their changes average out.
    """
    scans, slant = len(grid.values), math.sqrt(1 - grid.pitch**2)
    return max(min(slant, grid.pitch - slant) * scans, 1.0) / math.sqrt(scans)
