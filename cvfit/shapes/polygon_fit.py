"""From an outline to its polygon, step by step. docs/shapes.md has the method."""

from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, frozen, kernel
from cvfit.core.errors import NoLineError
from cvfit.geometry.line import Evidence
from cvfit.geometry.lines import Lines
from cvfit.shapes.bands import roughness_of
from cvfit.shapes.choosing import SPARE_RUNS, best_of, candidates_of, cuts_between
from cvfit.shapes.fillets import without_fillets
from cvfit.shapes.outlines import ROUNDING, Outline, enclosed
from cvfit.shapes.polygon import Polygon
from cvfit.shapes.rings import FEWEST, TRIANGLE, Ring, ring_of
from cvfit.shapes.runs import closed, reduced, split, thinned
from cvfit.shapes.sides import Sides, are_corners, fit_sides, lines_of

# These, and those of the steps, were set on the families of tests/outlines.py.
_GRAINS = 0.75  # A straight edge's pixels lie within half of one from it, and its fit errs a little too.
_ROUGHNESSES = 4.0  # standard deviations, within which a rough side stays
# Shares of the shape's thickness, which is a square's side or twice a strip's width.
_FINEST, _COARSEST = 1e-4, 0.05  # A tolerance lies between these, where the grain allows.
_LEEWAY = 3.0  # bands of a chosen line, within which its side may yet bend away
_FIRST_SPLIT, _FIRST_POINTS = 0.25, 64  # It only has to find the main corners.


class Wanted(NamedTuple):
    sides: int | None
    tolerance: float | None


class Overview(NamedTuple):
    """What a first, coarse polygon tells of an outline."""

    ring: Ring
    starts: Array  # of its runs
    tolerance: float
    finest: float  # the least tolerance that makes sense
    grain: float
    rounding: float


def polygon_of(outline: Outline, wanted: Wanted, label: int | None = None) -> Polygon:
    seen = _overview(outline, wanted.tolerance)
    starts, sides = _own_sides(seen) if wanted.sides is None else _so_many_sides(seen, wanted.sides, outline)
    return _assembled(seen.ring, starts, sides, label)


def _overview(outline: Outline, tolerance: float | None) -> Overview:
    area, perimeter = enclosed(outline.points)
    if not area > _FINEST**2 * perimeter**2:
        raise NoLineError("the contour encloses nothing")
    ring, thickness = ring_of(outline.points, perimeter), 4 * area / perimeter
    finest = max(_GRAINS * outline.grain, _FINEST * thickness)
    coarsest = max(_COARSEST * thickness, finest, tolerance or 0.0)
    starts = split(ring, _first_split(outline.points, _FIRST_SPLIT * thickness), coarsest)
    noise = max(roughness_of(ring, starts), outline.rounding)
    tolerance = tolerance or min(max(_ROUGHNESSES * noise, finest), coarsest)
    grain, rounding = (noise / ROUNDING, noise) if outline.hides_blocks else (outline.grain, outline.rounding)
    return Overview(ring, starts, tolerance, min(finest, tolerance), grain, rounding)


def _first_split(points: Array, tolerance: float) -> Array:
    """The starts of Douglas and Peucker's runs, on some of the points."""
    from skimage.measure import approximate_polygon

    stride = max(len(points) // _FIRST_POINTS, FEWEST)
    some = np.concatenate([points[: len(points) - FEWEST + 1 : stride], points[:1]])
    some = (some - points[0]) / tolerance
    return stride * _rows_of(approximate_polygon(some, 1.0)[:-1], some)


@kernel
def _rows_of(chosen: Array, points: Array) -> Array:
    """Where some of the points, in their order, are among them all."""
    rows, row = np.empty(len(chosen), np.int64), 0
    for k in range(len(chosen)):
        while points[row, 0] != chosen[k, 0] or points[row, 1] != chosen[k, 1]:
            row += 1
        rows[k], row = row, row + 1
    return rows


def _own_sides(seen: Overview) -> tuple[Array, Sides]:
    starts = without_fillets(seen.ring, _runs(seen, seen.tolerance), seen.tolerance * ROUNDING)
    while True:
        sides = _fitted(seen, starts, TRIANGLE)
        fewer = starts[are_corners(seen.ring, starts, sides.records, seen.tolerance)]
        if not TRIANGLE <= len(fewer) < len(starts):
            return starts, sides
        starts = fewer


def _so_many_sides(seen: Overview, count: int, outline: Outline) -> tuple[Array, Sides]:
    ring, starts, on_border = seen.ring, _runs(seen, seen.tolerance), outline.on_border()
    starts = starts if len(starts) >= count else _runs(seen, seen.finest)
    if len(starts) <= count:
        return starts, _fitted(seen, starts, count)
    starts = reduced(ring, starts, min(count + SPARE_RUNS, len(starts)))
    found = candidates_of(ring, starts, seen.tolerance, on_border, np.array(outline.size, float))
    if len(chosen := best_of(found, count, ring.size * ring.spacing)):
        # The border is no evidence for a side that only runs out of the picture.
        usable = ~on_border | np.isin(_run_of_each(ring, starts), chosen)
        starts, lines, bands = cuts_between(ring, starts, found.lines, chosen), found.lines[chosen], found.bands[chosen]
        sides = fit_sides(ring, starts, lines, _LEEWAY * bands, usable, seen.tolerance, seen.grain, seen.rounding)
        if enclosed(sides.corners)[0] > 0:
            return starts, sides
    raise NoLineError(f"no {count} of the outline's straight sides make a polygon")


def _run_of_each(ring: Ring, starts: Array) -> Array:
    order = np.argsort(starts)
    return order[np.searchsorted(starts[order], np.arange(ring.size), "right") - 1]


def _runs(seen: Overview, tolerance: float) -> Array:
    ring = seen.ring
    return thinned(ring, closed(ring, split(ring, seen.starts, tolerance), tolerance), tolerance)


def _fitted(seen: Overview, starts: Array, fewest: int) -> Sides:
    if len(starts) < fewest:
        raise NoLineError(f"the outline has only {len(starts)} straight sides")
    lines, bands, every = lines_of(seen.ring, starts), np.full(len(starts), np.inf), np.ones(seen.ring.size, bool)
    return fit_sides(seen.ring, starts, lines, bands, every, seen.tolerance, seen.grain, seen.rounding)


def _assembled(ring: Ring, starts: Array, sides: Sides, label: int | None) -> Polygon:
    """From the corner nearest the top left."""
    first = int(sides.corners.sum(axis=1).argmin())
    order, rows = np.arange(first - len(starts), first), slice(starts[first], starts[first] + ring.size)
    bounds = np.append((starts[order] - starts[first]) % ring.size, ring.size)
    evidence = Evidence(ring.points[rows].copy(), sides.used[rows])
    return Polygon(Lines(sides.records[order], evidence, bounds), frozen(sides.corners[order]), label)
