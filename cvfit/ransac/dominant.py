"""Which line dominates a set of plain points, if any does, and which residuals belong to it."""

from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, frozen
from cvfit.fitting.chance import bar, judge, natural_scales
from cvfit.fitting.fit import fit_record, refuse
from cvfit.geometry import record as r
from cvfit.geometry import solve
from cvfit.geometry.angles import ANY_ANGLE, AngleLimit, excess
from cvfit.geometry.moments import Axis, across, axis_of
from cvfit.ransac.noise_scale import bell_over_floor, thinnest_line, without_heaps
from cvfit.ransac.search import Rules, sample_of, search

MISS = 1e-3  # the accepted chance of stopping before the best line
_HANDFUL = 6


class Dominant(NamedTuple):
    axis: Axis
    threshold: float  # vertical for OLS
    size: int  # its points in the sample


def dominant_line(points: Array, threshold: float, method: int, limit: AngleLimit, seed: int) -> Dominant | None:
    """`threshold` is 0 to find it too."""
    sample = sample_of(points, seed) if threshold else without_heaps(sample_of(points, seed))
    scales, grain = natural_scales(sample)
    if not scales.widest > 0:
        refuse(solve.ONE_POINT, points)
    rules = Rules(threshold, scales, limit, method if threshold else r.TLS, seed, MISS, False)
    if threshold:
        found = _within_threshold(points, sample, rules)
    else:
        found = _in_like_units(sample, rules) if method == r.OLS and limit is ANY_ANGLE else None
        found = found or _at_its_own_scale(sample, rules)
    if scales.finest > grain and not (threshold and found):
        # Whole numbers may be rounded, as was assumed so far, or they may be exact.
        exact = search(sample, rules._replace(threshold=grain, method=r.TLS, miss=0.05))
        if exact.band.size >= (0.8 * found.size if found else max(3, len(sample) // 2 + 1)):
            found = Dominant(exact.axis, threshold or grain, exact.band.size)
    found = found or _handful(points, threshold, limit)
    if found is None or method == r.TLS:
        return found
    if abs(found.axis.dx) < 1e-15:
        refuse(solve.VERTICAL, points)
    return found if threshold else found._replace(threshold=found.threshold / abs(found.axis.dx))


def _within_threshold(points: Array, sample: Array, rules: Rules) -> Dominant | None:
    best = search(sample, rules)
    for some in (frozen(sample[:512]), points) if best.band.size > 2 else ():
        if judge(some, best.axis, rules.scales).score > bar(len(some)):
            return Dominant(best.axis, rules.threshold, best.band.size)
    return None


def _at_its_own_scale(sample: Array, rules: Rules) -> Dominant | None:
    best = thinnest_line(sample, rules)
    if best is None:
        return None
    distances = across(best.axis, sample[:, 0], sample[:, 1])
    return Dominant(best.axis, bell_over_floor(distances, best.band.width, rules.scales.finest)[1], best.band.size)


def _in_like_units(sample: Array, rules: Rules) -> Dominant | None:
    """OLS does not care for the axes' units, so first look where x and y spread alike."""
    units = np.ptp(np.quantile(sample, (0.1, 0.9), axis=0), axis=0)
    if not units.min() > 0 or units.max() < 4 * units.min():
        return None
    scaled, rounding = sample / units, rules.scales.finest / units.min()
    scales = natural_scales(scaled)[0]
    found = _at_its_own_scale(scaled, rules._replace(scales=scales._replace(finest=max(scales.finest, rounding))))
    if found is None:
        return None
    (x, y), (dx, dy) = units * found.axis[:2], units * found.axis[2:]
    stretch = float(np.hypot(dx, dy))
    return Dominant(Axis(x, y, dx / stretch, dy / stretch), found.threshold * units.prod() / stretch, found.size)


def _handful(points: Array, threshold: float, limit: AngleLimit) -> Dominant | None:
    """Too few points to outweigh chance are still a line if all of them lie close to one."""
    record = np.empty(r.SIZE)
    if len(points) > _HANDFUL or fit_record(record, points, None, r.TLS, solve.SVD) != solve.FITTED:
        return None
    axis, length = axis_of(record), record[r.END] - record[r.START]
    farthest = np.abs(across(axis, points[:, 0], points[:, 1])).max()
    if farthest > min(0.04 * length, threshold or np.inf) or excess(limit, axis) > 0:
        return None
    return Dominant(axis, threshold or 3 * farthest + 1e-9 * length, len(points))
