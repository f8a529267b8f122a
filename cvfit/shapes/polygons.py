"""`fit_polygon` and `fit_polygons`: the straight sides of outlines. docs/shapes.md has the method."""

import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, frozen, kernel
from cvfit.core.errors import NoLineError, positive
from cvfit.core.words import MIN_AREA
from cvfit.geometry.line import Evidence
from cvfit.geometry.lines import Lines
from cvfit.shapes.fillets import without_fillets
from cvfit.shapes.outlines import ROUNDING, Outline, enclosed, from_contour, traced
from cvfit.shapes.polygon import Polygon
from cvfit.shapes.regions import Source, as_source, largest_of, regions_of
from cvfit.shapes.rings import FEWEST, Ring, ring_of
from cvfit.shapes.runs import TRIANGLE, closed, roughness_of, split, thinned
from cvfit.shapes.sides import are_corners, fit_sides

_GRAINS = 0.75  # A straight edge's pixels lie within half of one from it, and its fit errs a little too.
_ROUGHNESSES = 4.0  # standard deviations, within which a rough side stays
# Shares of the shape's thickness, which is a square's side or twice a strip's width.
_FINEST, _COARSEST = 1e-4, 0.05  # A tolerance lies between these, where the grain allows.
_FIRST_SPLIT, _FIRST_POINTS = 0.25, 64  # It only has to find the main corners.


class Wanted(NamedTuple):
    sides: int | None
    tolerance: float | None


def fit_polygon(
    mask_or_contour: Any, sides: int | None = None, *, tolerance: float | None = None, level: float | None = None
) -> Polygon:
    """The polygon of a mask's largest region, or of a contour: each side a TLS fit, each corner a crossing.

    Round corners are carried on to their tips, and holes are passed over.

    Args:
        mask_or_contour: a mask, label image or map of probabilities; or `(N, 2)` points (x, y), in order either way.
        sides: how many. The fit then passes over all that is not on them, such as a thumb. By default, as many
            as the outline has.
        tolerance: how far the outline may stray from a side. By default, from its pixels, blocks and roughness.
        level: the mask is inside above this. By default 0.5 for probabilities, 0 for logits, or else halfway.

    Raises:
        NoLineError: the mask is empty, or the outline has fewer sides.

    >>> mask = np.zeros((40, 60), bool)
    >>> mask[10:30, 10:50] = True
    >>> fit_polygon(mask).corners.round(3).tolist()
    [[9.5, 9.5], [49.5, 9.5], [49.5, 29.5], [9.5, 29.5]]
    """
    wanted = as_wanted(sides, tolerance)
    if _is_contour(mask_or_contour):
        return polygon_of(from_contour(mask_or_contour), wanted)
    source = as_source(mask_or_contour, _as_level(level))
    region = largest_of(source)
    if region is None:
        raise NoLineError("the mask is empty" + ("" if source.shades is None else ": no value is above its level"))
    return polygon_of(traced(region), wanted, region.label)


def fit_polygons(
    mask: Any,
    sides: int | None = None,
    *,
    tolerance: float | None = None,
    level: float | None = None,
    min_area: float = MIN_AREA,
) -> list[Polygon]:
    """`fit_polygon` for each region of at least `min_area` pixels, in order of `label` and then from the top.

    A region that has fewer than `sides` sides is left out.
    """
    if _is_contour(mask):
        raise ValueError("mask must be an image; fit_polygon takes a contour")
    return polygons_of(as_source(mask, _as_level(level)), as_wanted(sides, tolerance), min_area)[0]


def polygons_of(source: Source, wanted: Wanted, min_area: float, largest: bool = False) -> tuple[list[Polygon], int]:
    """And how many regions gave none."""
    found, failed = [], 0
    for region in regions_of(source, positive("min_area", min_area, or_zero=True), largest):
        try:
            found.append(polygon_of(traced(region), wanted, region.label))
        except NoLineError:
            failed += 1
    return found, failed


def as_wanted(sides: Any, tolerance: Any) -> Wanted:
    if sides is not None and not (isinstance(sides, int | np.integer) and sides >= TRIANGLE):
        raise ValueError(f"sides must be a whole number from 3, or None, not {sides!r}")
    return Wanted(
        None if sides is None else int(sides), None if tolerance is None else positive("tolerance", tolerance)
    )


def _as_level(level: Any) -> float | None:
    if level is not None and not (isinstance(level, int | float | np.number) and math.isfinite(level)):
        raise ValueError(f"level must be a number, not {level!r}")
    return None if level is None else float(level)


def _is_contour(given: Any) -> bool:
    if (
        isinstance(given, list | tuple)
        and given
        and isinstance(given[0], np.ndarray)
        and given[0].shape[1:] in ((2,), (1, 2))
    ):
        raise ValueError(f"these are {len(given)} contours: give fit_polygon one of them, or give the mask itself")
    try:
        return np.shape(given)[1:] in ((2,), (1, 2)) and getattr(given, "dtype", None) != np.bool_
    except ValueError:  # Its rows differ in length, which `as_source` says.
        return False


def polygon_of(outline: Outline, wanted: Wanted, label: int | None = None) -> Polygon:
    area, perimeter = enclosed(outline.points)
    if not area > _FINEST**2 * perimeter**2:
        raise NoLineError("the contour encloses nothing")
    ring, thickness = ring_of(outline.points, perimeter), 4 * area / perimeter
    finest = max(_GRAINS * outline.grain, _FINEST * thickness)
    coarsest = max(_COARSEST * thickness, finest, wanted.tolerance or 0.0)
    starts = split(ring, _first_split(outline.points, _FIRST_SPLIT * thickness), coarsest)
    noise = max(roughness_of(ring, starts), outline.rounding)
    tolerance = wanted.tolerance or min(max(_ROUGHNESSES * noise, finest), coarsest)
    if wanted.sides is None:
        starts = without_fillets(ring, _runs(ring, starts, tolerance), tolerance * ROUNDING)
    else:
        starts = _so_many(ring, starts, wanted.sides, (tolerance, min(finest, tolerance)))
    if len(starts) < (wanted.sides or TRIANGLE):
        raise NoLineError(f"the outline has only {len(starts)} straight sides")
    rounding = (noise / ROUNDING, noise) if outline.hides_blocks else (outline.grain, outline.rounding)
    while True:
        records, corners, used = fit_sides(ring, starts, tolerance, *rounding)
        fewer = starts if wanted.sides else starts[are_corners(ring, starts, records, tolerance)]
        if not TRIANGLE <= len(fewer) < len(starts):
            return _assembled(ring, starts, records, corners, used, label)
        starts = fewer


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


def _runs(ring: Ring, first: Array, tolerance: float) -> Array:
    return thinned(ring, closed(ring, split(ring, first, tolerance), tolerance), tolerance, TRIANGLE)


def _so_many(ring: Ring, first: Array, sides: int, tolerances: tuple[float, ...]) -> Array:
    """From the runs at the first tolerance that gives enough."""
    for tolerance in tolerances:
        if len(starts := _runs(ring, first, tolerance)) >= sides:
            break
    return thinned(ring, starts, math.inf, min(sides, len(starts) + 1))


def _assembled(ring: Ring, starts: Array, records: Array, corners: Array, used: Array, label: int | None) -> Polygon:
    first = int(corners.sum(axis=1).argmin())
    order = np.arange(first - len(starts), first)
    bounds, rows = (
        np.append((starts[order] - starts[first]) % ring.size, ring.size),
        slice(starts[first], starts[first] + ring.size),
    )
    evidence = Evidence(ring.points[rows].copy(), used[rows])
    return Polygon(Lines(records[order], evidence, bounds), frozen(corners[order]), label)
