"""Sorting out what `draw` and `plot` were given, and which region of the image to show."""

import itertools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cvfit.calipers.results import Measurement, Measurements, Search, Stripe
from cvfit.core.compiled import Array
from cvfit.core.errors import NoLineError, positive
from cvfit.geometry.camera import in_image
from cvfit.geometry.line import Line
from cvfit.geometry.lines import Lines
from cvfit.geometry.points import Features, as_points, finite_rows
from cvfit.inspection.results import Inspection
from cvfit.overlay.checks import check_shapes, lines_of, searches_of
from cvfit.overlay.shapes import View
from cvfit.shapes.polygon import Polygon

_ZOOMED_SIZE, _LARGEST_ZOOMED_SIZE = 1000, 2000  # output pixels
_SOME = 8  # lines of a series tell how close all are


class Fit(NamedTuple):
    line: Line
    used: Array
    rejected: Array


class Subjects(NamedTuple):
    named: list[tuple[str, Line]]  # single lines, each with a row in the legend
    fits: list[Fit]  # lines with their points
    crowds: list[Lines]
    loose: Array  # points that belong to no line
    searches: list[Search]
    refusals: list[str]
    notes: list[str]
    gaps: list[float]  # between the neighbours of a series
    inspections: list[Inspection]
    polygons: list[Polygon]

    @property
    def in_image(self) -> bool:
        """Whether they are known to come from an image."""
        return bool(self.searches or self.inspections or self.polygons)

    @property
    def shares_points(self) -> bool:
        """Whether these are rival fits to the same points."""
        return len(self.fits) > 1 and all(np.array_equal(fit.used, self.fits[0].used) for fit in self.fits[1:])


def subjects_of(result: Any, points: Any, inliers: Any) -> Subjects:
    if isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], np.ndarray) and inliers is None:
        result, inliers = result  # as RANSAC returns them
    if isinstance(result, Features):
        result, points = [], result
    listed = result if isinstance(result, list | tuple) else [result]
    items = list(result.items()) if isinstance(result, Mapping) else [("", item) for item in listed]
    given = np.empty((0, 2)) if points is None else as_points(points)
    labels = np.zeros(len(given), int) if inliers is None else np.asarray(inliers)
    if (points is not None and labels.shape != (len(given),)) or labels.dtype.kind not in "biu":
        raise ValueError(f"inliers must be a mask or labels for the {len(given)} points, not of shape {labels.shape}")
    labels = np.zeros(0, int) if points is None else labels.astype(int) - (labels.dtype == bool)
    _, given, finite = finite_rows(given)  # RANSAC lets such rows keep their places, but they cannot be drawn.
    labels = labels if finite is None else labels[finite]

    found = Subjects([], [], [], given[labels < 0], [], [], [], [], [], [])
    for name, item in items:
        if isinstance(item, Inspection):
            _add_inspection(found, item)
        elif isinstance(item, Polygon):
            found.polygons.append(item)
        elif isinstance(item, NoLineError):
            found.refusals.append(f"{name}: {item}" if name else str(item))
        elif isinstance(item, Measurements):
            found.named.extend((f"{name} {k}".lstrip(), line) for k, line in enumerate(item) if line.valid)
            found.notes.append(f"{name} {len(item)} found, numbered across the band".lstrip())
            fits = [fit for line in item if line.valid for fit in own_fits(line)]
            found.fits.extend(fits)
            found.gaps.extend(abs(a.line.distance(b.line.center)) for a, b in itertools.combinations(fits[:_SOME], 2))
        elif isinstance(item, Lines):
            found.crowds.append(item[item.valid])
            if inliers is not None and len(given):
                order, none = np.argsort(labels, kind="stable"), np.empty((0, 2))
                bounds = np.searchsorted(labels[order], np.arange(len(item) + 1))
                found.fits.extend(
                    Fit(item[k], given[order[bounds[k] : bounds[k + 1]]], none) for k in np.flatnonzero(item.valid)
                )
        elif isinstance(item, Line):
            if item.valid:
                found.named.append((str(name), item))
                found.fits.extend(own_fits(item) if points is None else [Fit(item, given[labels >= 0], given[:0])])
        else:
            raise ValueError(
                f"result must be a Line, Lines, Features, Polygon, Inspection or a list, not {type(item).__name__}"
            )
        if isinstance(item, NoLineError | Measurement | Measurements) and item.search is not None:
            found.searches.append(item.search)
    return found if found.fits else found._replace(loose=given)


def _add_inspection(found: Subjects, result: Inspection) -> None:
    """Its checks bring their own tags and legend."""
    lines = [line for name in result.lines for line in lines_of(result, name)]
    found.inspections.append(result)
    found.named.extend(("", line) for line in lines)
    found.fits.extend(fit for line in lines for fit in own_fits(line))
    found.searches.extend(searches_of(result))


def own_fits(line: Line) -> list[Fit]:
    """A line with the evidence that it carries; for a stripe, its two sides."""
    if isinstance(line, Stripe):
        return [fit for side in line.sides for fit in own_fits(side)]
    if line.points is None or line.inliers is None:
        return [Fit(line, np.empty((0, 2)), np.empty((0, 2)))]
    return [Fit(line, line.points[line.inliers], line.points[~line.inliers])]


def band_outline(search: Search) -> Array:
    start, end = search.guide
    aside = (end - start)[::-1] * (-1, 1) * search.reach / math.dist(start, end)
    return np.array([start - aside, end - aside, end + aside, start + aside, start - aside])


def extent_of(subjects: Subjects) -> Array:
    """Points of the image that span the results."""
    parts = [in_image(fit.line.endpoints, fit.line.camera) for fit in subjects.fits]
    parts += [in_image(crowd.endpoints.reshape(-1, 2), crowd.camera) for crowd in subjects.crowds]
    parts += [polygon.corners for polygon in subjects.polygons]
    parts += [in_image(band_outline(search), search.camera) for search in subjects.searches]
    parts += [shape.places.reshape(-1, 2) for result in subjects.inspections for shape in check_shapes(result)]
    return np.concatenate([np.empty((0, 2)), *parts])


def view_of(shape: tuple[int, ...], subjects: Subjects, zoom: Any) -> View:
    """`zoom` is None, True (fill the picture with the result), a factor, or a region (x, y, width, height)."""
    size = np.array([shape[1], shape[0]])
    if zoom is None or zoom is False:
        return View(-0.5, -0.5, shape[1], shape[0], 1.0)
    if np.ndim(zoom) == 1:
        region = np.asarray(zoom, float)
        if region.shape != (4,) or not np.isfinite(region).all() or region[2:].min() < 1:
            raise ValueError(f"zoom must be True, a factor or a region (x, y, width, height), not {zoom!r}")
        low, high = region[:2], region[:2] + region[2:]
    else:
        places = extent_of(subjects)
        places = places.clip(0, size) if len(places) else np.array([(0, 0), size])
        half = np.ptp(places, axis=0) / 2
        half = np.maximum(half, 0.35 * half.max()) + max(0.15 * half.max(), 8)
        if zoom is not True:
            half = np.minimum(half, _LARGEST_ZOOMED_SIZE / 2 / positive("zoom", zoom, at_most=200))
        middle = (places.min(axis=0) + places.max(axis=0)) / 2
        low, high = middle - half, middle + half
    low, high = np.floor(low).clip(0, size), np.ceil(high).clip(0, size)
    if (high <= low).any():
        raise ValueError(f"the zoom region {zoom!r} lies outside the {shape[1]} x {shape[0]} image")
    scale = max(round(_ZOOMED_SIZE / (high - low).max()), 1) if zoom is True or np.ndim(zoom) else zoom
    (left, top), (width, height) = (low - 0.5).tolist(), (high - low).tolist()
    return View(left, top, width, height, float(scale))
