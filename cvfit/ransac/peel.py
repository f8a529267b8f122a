"""The lines among plain points, one after another: search, grow, look inside, judge, and set the points aside."""

import math
from collections.abc import Iterator

import numpy as np

from cvfit.core.compiled import Array, kernel
from cvfit.fitting.search import Candidate, Effort, Pairs, search
from cvfit.geometry.angles import AngleLimit
from cvfit.geometry.lattice import NO_LATTICE
from cvfit.geometry.moments import UPRIGHT, Axis
from cvfit.ransac.fan import FEWEST_SECTORS, Fan
from cvfit.ransac.rules import Rules
from cvfit.ransac.sample import SAMPLE, bulk
from cvfit.ransac.scorers import Consensus, Scales, band_about, evidence_for_a_line, make_bands
from cvfit.ransac.segments import Segment, grow, outline, select
from cvfit.ransac.verdict import SURELY_THIN, Judge

_FAINTEST, _FEWEST = 0.01, 8  # A line is waited for if it has this share of the points, and this many,
_FAIR_SHARE = 0.2  # or else this share, of a handful.
_PROMISING = 100.0  # false alarms: a band gains that much by being fitted and cut to its ends
_WIDEST = 0.1  # of the length: a wider band would stand out from an evenly filled square, by its corners
_THINNER = 2.0  # times, for a line inside a band to be more than that band's own middle
_MOST_ZOOMS = 10  # Each sees bands from a half to a millionth as wide as the last.
# Inside a line, a quick look is enough: for a fair share of a thin bell that is to be the only line, else less.
_FAINTEST_INSIDE, _MISS_INSIDE, _POINTS_INSIDE = 0.04, 0.05, 50
_FALSE_SPLITS = 0.05  # Splitting a true line costs more than a miss.


def peel(points: Array, rules: Rules) -> Iterator[tuple[Segment, int]]:
    """Each line among distinct, shuffled points, with the size of the band in which it was found."""
    if len(points) < 3:
        return
    judge, free, aside = Judge(points, rules), points, list[Array]()
    while len(free) > 2 and (found := _next_segment(free, judge, rules)):
        segment, good = found[0], judge.accepts(found[0], free)
        if good:
            yield found
        box = segment.axis, segment.low, segment.high, max(segment.threshold, rules.threshold)
        taken, free = select(free, *box, True), select(free, *box, False)
        if not len(taken):
            return
        if not good:
            aside.append(taken)
        elif aside:  # With this line gone, they may stand out after all.
            free, aside = np.concatenate([free, *aside]), []


def _next_segment(free: Array, judge: Judge, rules: Rules) -> tuple[Segment, int] | None:
    sample, length = bulk(free[:SAMPLE])
    effort = Effort(min(max(_FAINTEST, _FEWEST / len(sample)), _FAIR_SHARE), rules.miss, rules.seed + len(free))
    scales = Scales(length, min(*judge.lattice, _WIDEST * length / 2) / 2, _WIDEST * length)
    if rules.single and rules.threshold:
        found = _best_consensus(sample, rules, scales, effort)
    else:
        found = _best_band(sample, UPRIGHT, 1.0, rules.limit, scales, _PROMISING, effort)
    if not found.merit > 0:
        return None
    if rules.single and found.width <= rules.threshold:
        segment = outline(free, found.axis, found.width)
        return segment, segment.size
    outer = grow(free, found.axis, found.width, NO_LATTICE if rules.threshold else judge.lattice)
    return _innermost(outer, found.width, free, judge, effort), outer.size


def _innermost(outer: Segment, width: float, free: Array, judge: Judge, effort: Effort) -> Segment:
    """Close parallels, the steps of a stair, and a line with its strays in unlike units are one fat band at first."""
    for _ in range(_MOST_ZOOMS):
        is_line = judge.is_thin(outer)
        if outer.exact or (is_line and _THINNER * outer.sigma <= judge.rules.threshold):
            break
        found = _look_inside(outer, min(outer.sigma, width) / _THINNER, is_line, free, judge.rules, effort)
        if not found.merit > 0:
            break
        inner, width = grow(free, found.axis, found.width, NO_LATTICE), found.width
        if _THINNER * inner.sigma <= outer.sigma and (not is_line or judge.replaces(inner, outer, free)):
            outer, width = inner, math.inf
        elif is_line:
            break
    return outer


def _look_inside(band: Segment, widest: float, is_line: bool, free: Array, rules: Rules, effort: Effort) -> Candidate:
    size, false_alarms = SAMPLE, _PROMISING
    if is_line:
        doubtful = band.even or band.spread < SURELY_THIN * band.sigma or not rules.single
        effort = Effort(_FAINTEST_INSIDE if doubtful else _FAIR_SHARE, _MISS_INSIDE, effort.seed)
        size, false_alarms = int(_POINTS_INSIDE / effort.faintest), _FALSE_SPLITS
    own = select(free, band.axis, band.low, band.high, band.threshold, True)[:size]
    scales = Scales(3 * band.sigma, 0.0, widest)  # Flanks must not reach out of the band's bulk.
    return _best_band(own, band.axis, max(band.spread / band.sigma, 1.0), rules.limit, scales, false_alarms, effort)


@kernel
def _best_band(
    points: Array, frame: Axis, stretch: float, limit: AngleLimit, scales: Scales, false_alarms: float, effort: Effort
) -> Candidate:
    bands = make_bands(points, scales, evidence_for_a_line(len(points), false_alarms))
    votes = np.empty(len(points) + FEWEST_SECTORS + 1, np.int32)
    return search(Fan(points, limit, frame, stretch, bands.weights, bands.places, votes), bands, effort)


@kernel
def _best_consensus(points: Array, rules: Rules, scales: Scales, effort: Effort) -> Candidate:
    """The best line at the threshold, with a band that shows it: a wider one if the threshold cuts into its noise."""
    scorer = Consensus(points, np.empty(len(points)), rules.threshold, rules.method, rules.limit)
    best, needed = search(Pairs(points), scorer, effort), evidence_for_a_line(len(points), _PROMISING)
    narrow = Scales(scales.length, 0.0, min(best.width, scales.widest))
    if not best.merit > 0 or band_about(points, best.axis, -math.inf, math.inf, narrow, needed).merit > 0:
        return best
    return band_about(points, best.axis, -math.inf, math.inf, scales, needed)
