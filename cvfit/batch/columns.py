"""The columns of numbers in a result's rows: how each is read off a line, and how it is written."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple


class Column(NamedTuple):
    read: Callable[[Any], Any] | None = None  # by default, the line's attribute of the column's name
    decimals: int = 0  # that a standard column keeps for an image: far below its error
    is_length: bool = False  # `--pixel-size` scales it.
    digits: int = 6  # in a table for people


def _end(which: int, coordinate: int) -> Column:
    return Column(lambda lines: lines.endpoints[..., which, coordinate], 4)


def _worst(field: str, is_length: bool = False) -> Column:
    """Of a measurement's largest defect. A gap, whose size is unknown, counts as the largest."""

    def read(line: Any) -> float:
        worst = max(line.defects, key=lambda flaw: math.inf if math.isnan(flaw.size) else abs(flaw.size), default=None)
        return getattr(worst, field, math.nan)

    return Column(read, is_length=is_length, digits=4)


STANDARD = {
    "x1": _end(0, 0),
    "y1": _end(0, 1),
    "x2": _end(1, 0),
    "y2": _end(1, 1),
    "angle": Column(decimals=6),
    "angle_std": Column(decimals=7),
    "rms": Column(decimals=6, is_length=True, digits=3),
    "count": Column(),
    "length": Column(decimals=4, is_length=True),
}
OF_STRIPES = {
    "width": Column(is_length=True),
    "width_std": Column(is_length=True),
    "taper": Column(lambda stripe: stripe.taper.value, digits=3),
}
OF_CALIPERS = {
    "offset_std": Column(lambda line: line.offset_std(line.center), is_length=True),
    "peak_to_valley": Column(is_length=True, digits=3),
    "contrast": Column(),
    "blur": Column(digits=3),
}
OF_FLAWS = {
    "straightness": Column(is_length=True, digits=3),
    "defects": Column(lambda line: len(line.defects) if line.valid else None),
    "defect_size": _worst("size", is_length=True),
    "defect_x": _worst("x"),
    "defect_y": _worst("y"),
}
FWHM = {"fwhm": Column(is_length=True, digits=4)}
OF_SERIES = {"pitch": Column(is_length=True), "pitch_std": Column(is_length=True)}
OF_POSES = ("part_x", "part_y", "part_angle", "match")
OF_TRACKS = ("shift", "turn")
MEASURED = OF_STRIPES | OF_CALIPERS | OF_FLAWS | FWHM
OF_VIDEO = ("near_damage", "time")  # the last columns, if there is a video among the inputs
NUMBERS = ("line", *STANDARD)  # Every row has these, after its source and frame.
_ALL = STANDARD | MEASURED | OF_SERIES


def column(name: str) -> Column:
    return _ALL.get(name, Column())


def value_of(line: Any, name: str) -> Any:
    """Of a `Line`, or as an array of `Lines`, in pixels."""
    read = column(name).read
    return getattr(line, name) if read is None else read(line)
