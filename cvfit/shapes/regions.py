"""The connected regions of what is inside."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from cvfit.core.compiled import Array
from cvfit.shapes.masks import Source

MOST_REGIONS = 100_000


class Region(NamedTuple):
    inside: Array  # booleans, with a row and a column to spare where the image has them
    shades: Array | None
    origin: tuple[int, int]  # (x, y) of those in the image
    size: tuple[int, int]  # the image's width and height
    label: int | None


def regions_of(source: Source, min_area: float, largest: bool = False) -> Iterator[Region]:
    """Those of at least so many pixels, by label and then from the top. Pixels that touch at a corner do not join."""
    from scipy.ndimage import find_objects
    from skimage.measure import label

    if not source.inside.size:
        return
    numbers = label(source.inside, connectivity=1)
    areas = np.bincount(numbers[numbers > 0], minlength=1)
    large = np.flatnonzero(areas >= max(min_area, 1))
    wanted: list[int] = (large[large == areas.argmax()] if largest else large).tolist()
    if len(wanted) > MOST_REGIONS:
        raise ValueError(f"the mask has {len(wanted):,} regions, over the limit of {MOST_REGIONS:,}; raise min_area")
    boxes = find_objects(numbers)
    labels = [_label_of(source, numbers, boxes[number - 1], number) for number in wanted]
    for own, number in sorted(zip(labels, wanted, strict=True), key=lambda pair: pair[0] or 0):
        box = _with_margin(*boxes[number - 1])
        yield _region(source, box, numbers[box] == number, own)


def _label_of(source: Source, numbers: Array, box: tuple[slice, slice], number: int) -> int | None:
    top = box[0].start, box[1]
    return None if source.inside.dtype == bool else int(source.inside[top][(numbers[top] == number).argmax()])


def largest_of(source: Source) -> Region | None:
    """It may hold smaller ones too: tracing tells them apart, which spares a mask its labelling."""
    if source.inside.dtype != bool or source.shades is not None:
        return next(regions_of(source, 0, largest=True), None)
    x, y, width, height = cv2.boundingRect(source.inside.view(np.uint8)) if source.inside.size else (0, 0, 0, 0)
    box = _with_margin(slice(y, y + height), slice(x, x + width))
    return _region(source, box, source.inside[box], None) if width else None


def _with_margin(rows: slice, columns: slice) -> tuple[slice, slice]:
    return slice(max(rows.start - 1, 0), rows.stop + 1), slice(max(columns.start - 1, 0), columns.stop + 1)


def _region(source: Source, box: tuple[slice, slice], inside: Array, label: int | None) -> Region:
    shades, (height, width) = None if source.shades is None else source.shades[box], source.inside.shape
    return Region(inside, shades, (box[1].start, box[0].start), (width, height), label)
