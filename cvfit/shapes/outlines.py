"""An outline as evenly spread points, clockwise on the screen: traced about a region, or from a contour."""

import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, kernel
from cvfit.core.errors import NoLineError
from cvfit.geometry.points import finite_points
from cvfit.shapes.blocks import FEWEST_BLOCKS, Grid, by_blocks, in_pixels
from cvfit.shapes.cracks import largest_outline
from cvfit.shapes.regions import Region

ROUNDING = 1 / math.sqrt(12)  # the standard deviation of a place that is rounded to a whole step
_BETWEEN_SHADES = 0.04  # px: the same for one interpolated across a sharp edge, whose worst miss is 0.09
_FEWEST_POINTS, _MOST_POINTS = 256, 100_000  # that a contour's straight pieces are cut into
_LONGEST, _LONGEST_STEP = 20, 0.1  # diagonals of a contour, whole and from point to point: beyond both, it zigzags


class Outline(NamedTuple):
    points: Array
    grain: float  # the size of the pixels or blocks that it came from, or 0
    rounding: float  # the standard deviation that they give its points
    hides_blocks: bool = False  # A contour may have been traced about blocks, which then show only as roughness.
    size: tuple[float, float] = (math.nan, math.nan)  # of the mask; unknown for a contour

    def on_border(self) -> Array:
        """Where the picture ends, and the shape may go on."""
        half = np.divide(self.size, 2)
        return np.asarray((np.abs(self.points + 0.5 - half) > half - 0.25).any(axis=1))


def traced(region: Region, tolerance: float | None) -> Outline:
    """Of the largest part, without its holes. Points lie midway between inside and outside, or at the level."""
    if region.shades is None:
        cells, grid = by_blocks(region.inside, 2 * (tolerance or math.inf))  # Larger steps are wanted as sides.
        places, rounding = largest_outline(cells), grid.block * ROUNDING
    else:
        grid = Grid(1.0, *(np.arange(size + 1) - 0.5 for size in region.inside.shape[::-1]))
        places, rounding = _at_level(region.inside, region.shades), _BETWEEN_SHADES
    points = _clockwise(in_pixels(places, grid.x, grid.y, *region.origin))
    return Outline(points, grid.block, rounding, size=region.size)


def _at_level(inside: Array, shades: Array) -> Array:
    from skimage.measure import find_contours

    # All else counts as below the level. With a mirror image for a border, the image ends half a pixel out.
    values = np.pad(np.abs(shades, dtype=float), 1, "edge")
    np.negative(values, out=values, where=~np.pad(inside, 1))
    return max(find_contours(values, 0.0), key=lambda contour: abs(enclosed(contour)[0]))[1:]  # type: ignore[no-any-return]


def from_contour(contour: Any) -> Outline:
    """Its points, and more between those that lie far apart."""
    points = finite_points(contour, "contour")
    steps = np.roll(points, -1, axis=0) - points
    lengths, diagonal = np.hypot(*steps.T), math.hypot(*np.ptp(points, axis=0)) if len(points) else 0.0
    if not diagonal:
        raise NoLineError("the contour encloses nothing")
    if lengths.sum() > _LONGEST * diagonal and lengths.mean() > _LONGEST_STEP * diagonal:
        raise ValueError("contour must have its points in order along the outline; for loose points, see ransac_lines")
    # Whole and half numbers come from pixels, unless they are too coarse to be any.
    grain = float(diagonal >= FEWEST_BLOCKS and not (points % 0.5).any())
    spacing = max(min(lengths.sum() / _FEWEST_POINTS, grain or math.inf), lengths.sum() / _MOST_POINTS)
    counts = np.maximum(np.rint(lengths / spacing), lengths > 0).astype(int)
    rows = np.repeat(np.arange(len(points)), counts)
    shares = (np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]) / counts[rows]
    points = _clockwise(points[rows] + shares[:, None] * steps[rows])
    return Outline(points, grain, grain * ROUNDING, hides_blocks=grain > 0)


def _clockwise(points: Array) -> Array:
    return points if enclosed(points)[0] >= 0 else points[::-1].copy()


@kernel
def enclosed(points: Array) -> tuple[float, float]:
    """The area, which is positive for an outline that is clockwise on the screen, and the perimeter."""
    area = perimeter = 0.0
    for i in range(len(points)):
        dx, dy = points[i, 0] - points[i - 1, 0], points[i, 1] - points[i - 1, 1]
        area += ((points[i, 0] - points[0, 0]) * dy - (points[i, 1] - points[0, 1]) * dx) / 2
        perimeter += math.sqrt(dx * dx + dy * dy)
    return area, perimeter
