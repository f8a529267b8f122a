"""Polygons on the picture: their sides and corners, numbered as the rows are."""

import numpy as np

from cvfit.overlay import shapes as s
from cvfit.overlay.shapes import Entry, Marks, Shape, Tag
from cvfit.shapes.polygon import Polygon

_MOST_TAGS = 60  # More would hide the picture.


def polygon_marks(polygons: list[Polygon], pixel_size: float, unit: str) -> Marks:
    if not polygons:
        return Marks([], [], [])
    return Marks(_shapes(polygons, pixel_size, unit), _legend(polygons, pixel_size, unit), _tags(polygons))


def _shapes(polygons: list[Polygon], pixel_size: float, unit: str) -> list[Shape]:
    titles = [
        f"region {region}, side {side}: {angle:.3f}°, length {length * pixel_size:.5g} {unit}"
        for region, polygon in enumerate(polygons)
        for side, (angle, length) in enumerate(zip(polygon.sides.angle, polygon.sides.length, strict=True))
    ]
    sides = np.concatenate([polygon.sides.endpoints for polygon in polygons])
    corners = np.concatenate([polygon.corners for polygon in polygons])
    return [
        Shape("path", sides, s.ORANGE, 1.5, "lines", titles=tuple(titles)),
        Shape("dot", corners, s.YELLOW, 2.5 if len(corners) <= 10 * _MOST_TAGS else 1.2, "guides"),
    ]


def _tags(polygons: list[Polygon]) -> list[Tag]:
    """One polygon's corners, or else each polygon, at its first corner."""
    places = polygons[0].corners if len(polygons) == 1 else [polygon.corners[0] for polygon in polygons]
    return [Tag(place, str(k)) for k, place in enumerate(places)] if len(places) <= _MOST_TAGS else []


def _legend(polygons: list[Polygon], pixel_size: float, unit: str) -> list[Entry]:
    sides = f"{sum(len(polygon.sides) for polygon in polygons)} sides"
    if len(polygons) > 1:
        return [Entry(f"{len(polygons)} regions, {sides}", "path", s.ORANGE), Entry("corners", "dot", s.YELLOW)]
    area = f"{sides}, area {polygons[0].area * pixel_size**2}{f' {unit}²' if unit else ''}"
    return [Entry(area, "path", s.ORANGE), Entry("corners", "dot", s.YELLOW)]
