"""`fit_polygon` and `fit_polygons`: the straight sides of outlines."""

import math
from typing import Any

import numpy as np

from cvfit.core.errors import NoLineError, positive
from cvfit.core.words import MIN_AREA
from cvfit.shapes.masks import Source, as_source
from cvfit.shapes.outlines import from_contour, traced
from cvfit.shapes.polygon import Polygon
from cvfit.shapes.polygon_fit import Wanted, polygon_of
from cvfit.shapes.regions import largest_of, regions_of
from cvfit.shapes.rings import TRIANGLE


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
    return polygon_of(traced(region, wanted.tolerance), wanted, region.label)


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
            found.append(polygon_of(traced(region, wanted.tolerance), wanted, region.label))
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
    first = given[0] if isinstance(given, list | tuple) and given else None
    if isinstance(first, np.ndarray) and first.shape[1:] in ((2,), (1, 2)):
        raise ValueError(f"these are {len(given)} contours: give fit_polygon one of them, or give the mask itself")
    try:
        return np.shape(given)[1:] in ((2,), (1, 2)) and getattr(given, "dtype", None) != np.bool_
    except ValueError:  # Its rows differ in length, which `as_source` says.
        return False
