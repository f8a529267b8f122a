"""The lines among plain points, one after another: search, grow, look inside, judge, and set the points aside."""

from collections.abc import Iterator

import numpy as np

from cvfit.core.compiled import Array, kernel
from cvfit.fitting.search import NO_CANDIDATE, Candidate, Effort, search
from cvfit.geometry.angles import AngleLimit
from cvfit.geometry.lattice import NO_LATTICE
from cvfit.geometry.moments import UPRIGHT, Axis
from cvfit.ransac.fan import FEWEST_SECTORS, Fan
from cvfit.ransac.sample import SAMPLE, bulk
from cvfit.ransac.scorers import Scales, evidence_for_a_line, make_bands
from cvfit.ransac.segments import Segment, grow, points_of, select
from cvfit.ransac.verdict import SURELY_THIN, Judge, is_a_group_of

_FAINTEST, _FEWEST = 0.01, 10  # A line is waited for if it has this share of the points, and this many,
_FAIR_SHARE = 0.2  # or else this share, of a handful.
_PROMISING = 100.0  # false alarms: a band gains that much by being fitted and cut to its ends
_WIDEST = 0.1  # of the length: a wider band would stand out from an evenly filled square, by its corners
_THINNER = 2.0  # times, for a line inside a band to be more than that band's own middle
_MOST_ZOOMS = 10  # Each sees bands from a half to a millionth as wide as the last.
_FLANKS_INSIDE = 3.0  # standard deviations, side to side: farther out, a bell thins out by itself
# Inside a line, a quick look is enough: for a fair share of a thin bell that is to be the only line, else less.
_FAINTEST_INSIDE, _MISS_INSIDE, _POINTS_INSIDE = 0.04, 0.05, 50
_FALSE_SPLITS = 0.005  # Splitting a true line costs more than a miss.


def peel(judge: Judge) -> Iterator[tuple[Segment, int]]:
    """Each line among the judge's distinct, shuffled points, with the size of the band in which it was found."""
    free, lines, aside = judge.points, list[Segment](), list[Array]()
    while len(free) > 2:
        (sample, length), rules = bulk(free[:SAMPLE]), judge.rules
        effort = Effort(min(max(_FAINTEST, _FEWEST / len(free)), _FAIR_SHARE), rules.miss, rules.seed + len(free))
        scales = Scales(length, min(*judge.lattice, _WIDEST * length / 2) / 2, _WIDEST * length)
        found = _best_band(sample, UPRIGHT, 1.0, rules.limit, scales, _PROMISING, effort)
        if not found.merit > 0:
            return
        band = grow(free, found.axis, found.width, NO_LATTICE if rules.threshold else judge.lattice)
        segment = _innermost(band, found.width, free, judge, effort)
        good = judge.is_line(segment, free) and (not (lines or aside) or judge.is_new(segment, lines))
        if good:
            lines.append(segment)
            yield segment, band.size
        box = segment.axis, segment.low, segment.high, max(segment.threshold, rules.threshold)
        taken, free = select(free, *box, True), select(free, *box, False)
        if not len(taken):
            return
        if not good:
            aside.append(taken)
        elif aside:  # With this line gone, they may stand out after all.
            free, aside = np.concatenate([free, *aside]), []


def _innermost(band: Segment, width: float, free: Array, judge: Judge, effort: Effort) -> Segment:
    """Close parallels, the steps of a stair, and a line with its strays in unlike units are one fat band at first."""
    for _ in range(_MOST_ZOOMS):
        if band.exact:
            break
        if judge.is_thin(band):
            inner = _inside_a_line(band, free, judge, effort.seed)
        else:
            inner = _inside_a_cloud(band, width, free, judge, effort)
        if inner is None:
            break
        band, width = inner, inner.sigma
    return band


def _inside_a_line(line: Segment, free: Array, judge: Judge, seed: int) -> Segment | None:
    """A thinner line that takes this one's place."""
    if _THINNER * line.sigma <= judge.rules.threshold:
        return None
    plain = judge.rules.single and not line.even and line.spread > SURELY_THIN * line.sigma
    effort = Effort(_FAIR_SHARE if plain else _FAINTEST_INSIDE, _MISS_INSIDE, seed)
    own = points_of(line, free)[: int(_POINTS_INSIDE / effort.faintest)]
    scales = Scales(_FLANKS_INSIDE * line.sigma, judge.rounding(line) / 2, line.sigma / _THINNER)
    found = _best_band(own, line.axis, line.spread / line.sigma, judge.rules.limit, scales, _FALSE_SPLITS, effort)
    if not found.merit > 0:
        return None
    parts = list(_grown(found, free, judge))
    for part in parts if judge.is_one_of_many_rows(parts[-1], line) else parts[:1]:
        if _THINNER * part.sigma <= line.sigma and not is_a_group_of(part, line) and judge.is_line(part, free):
            return part
    return None


def _inside_a_cloud(cloud: Segment, width: float, free: Array, judge: Judge, effort: Effort) -> Segment | None:
    """Anything thinner. A band that grows back into the whole cloud may still hide a thinner one."""
    own, stretch = points_of(cloud, free)[:SAMPLE], max(cloud.spread / cloud.sigma, 1.0)
    for _ in range(_MOST_ZOOMS):
        scales = Scales(_FLANKS_INSIDE * cloud.sigma, 0.0, min(width, cloud.sigma) / _THINNER)
        found = _best_band(own, cloud.axis, stretch, judge.rules.limit, scales, _PROMISING, effort)
        if not found.merit > 0:
            break
        for inner in _grown(found, free, judge):
            if _THINNER * inner.sigma <= cloud.sigma:
                return inner
        width = found.width
    return None


def _grown(found: Candidate, free: Array, judge: Judge) -> Iterator[Segment]:
    """Allowing for rounding and then, if there is any, without: evenly spaced rows look like it, and may be lines."""
    yield grow(free, found.axis, found.width, judge.lattice)
    if judge.lattice != NO_LATTICE:
        yield grow(free, found.axis, found.width, NO_LATTICE)


@kernel
def _best_band(
    points: Array, frame: Axis, stretch: float, limit: AngleLimit, scales: Scales, false_alarms: float, effort: Effort
) -> Candidate:
    if len(points) < 3 or not scales.widest > 0:
        return NO_CANDIDATE
    bands = make_bands(points, scales, evidence_for_a_line(len(points), false_alarms))
    votes = np.empty(len(points) + FEWEST_SECTORS + 1, np.int32)
    return search(Fan(points, limit, frame, stretch, bands.weights, bands.places, votes), bands, effort)
