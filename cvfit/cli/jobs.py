"""The jobs of `detect` and `measure`, and what all jobs share. Jobs are picklable, to go to workers."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

import cvfit
from cvfit.batch.columns import OF_CALIPERS, OF_STRIPES, value_of
from cvfit.batch.findings import Block, Finding, block_of
from cvfit.core.compiled import Array
from cvfit.geometry.line import Line
from cvfit.geometry.lines import Lines


class Job(Protocol):
    @property
    def extra_columns(self) -> tuple[str, ...]: ...

    def __call__(self, image: Array) -> Finding: ...


@dataclass(frozen=True)
class Scope:
    """Where in an image to look, and in what unit to give lengths."""

    roi: tuple[int, ...] | None  # x, y, width and height, or the x and y of three corners or more
    mask: Array | None
    pixel_size: float
    unit: str | None

    def mask_for(self, image: Array) -> Array | None:
        height, width = image.shape[:2]
        if self.mask is not None and self.mask.shape != (height, width):
            raise ValueError(
                f"the mask is {self.mask.shape[1]} x {self.mask.shape[0]}, but the image is {width} x {height}"
            )
        if self.roi is None:
            return self.mask
        region = (_rectangle if len(self.roi) == 4 else _polygon)(self.roi, width, height)
        return region if self.mask is None else region & self.mask

    def with_unit(self, *columns: str) -> tuple[str, ...]:
        return (*columns, "unit") if self.unit else columns

    def block(self, lines: Line | Lines, first: int = 0, **extras: Any) -> Block:
        return block_of(lines, first, self.pixel_size, unit=self.unit, **extras)


def _rectangle(roi: tuple[int, ...], width: int, height: int) -> Array:
    x, y, w, h = roi
    if min(x, y) < 0 or x + w > width or y + h > height:
        raise ValueError(f"the region {x},{y},{w},{h} reaches outside the {width} x {height} image")
    region = np.zeros((height, width), bool)
    region[y : y + h, x : x + w] = True
    return region


def _polygon(roi: tuple[int, ...], width: int, height: int) -> Array:
    """With its outline. A corner may lie at the width or the height, as a rectangle's does."""
    import cv2

    corners = np.reshape(roi, (-1, 2))
    for x, y in corners:
        if not (0 <= x <= width and 0 <= y <= height):
            raise ValueError(f"the region's corner {x},{y} lies outside the {width} x {height} image")
    region: Any = np.zeros((height, width), np.uint8)
    return np.asarray(cv2.fillPoly(region, [corners.astype(np.int32)], (1,))).view(bool)


@dataclass(frozen=True)
class DetectJob:
    scope: Scope
    options: dict[str, Any]

    @property
    def extra_columns(self) -> tuple[str, ...]:
        return *self.scope.with_unit(), "contrast", *(("width",) if self.options["kind"] == "ridges" else ())

    def __call__(self, image: Array) -> Finding:
        lines = cvfit.detect_lines(image, mask=self.scope.mask_for(image), **self.options)
        own = {"contrast": lines.contrast, "width": lines.width * self.scope.pixel_size}
        block = self.scope.block(lines, **{name: values.astype(np.float32) for name, values in own.items()})
        return Finding([block], "" if len(lines) else "no line was found", drawn=lines)


@dataclass(frozen=True)
class MeasureJob:
    scope: Scope
    start: tuple[float, ...]
    end: tuple[float, ...]
    width: bool
    options: dict[str, Any]

    @property
    def extra_columns(self) -> tuple[str, ...]:
        return self.scope.with_unit(*(OF_STRIPES if self.width else ()), *OF_CALIPERS)

    def measure(self, image: Array) -> "cvfit.Measurement":
        caliper = cvfit.measure_width if self.width else cvfit.measure_edge
        return caliper(image, self.start, self.end, mask=self.scope.mask_for(image), **self.options)

    def __call__(self, image: Array) -> Finding:
        line = self.measure(image)
        return Finding([self.scope.block(line, **measured(line, self.scope.pixel_size))], drawn=line)


def measured(line: Any, pixel_size: float) -> dict[str, Any]:
    """The further columns of a measurement."""
    columns = OF_CALIPERS | (OF_STRIPES if isinstance(line, cvfit.Stripe) else {})
    values = {name: value_of(line, name) * (pixel_size if own.is_length else 1) for name, own in columns.items()}
    return {name: float(f"{value:.8g}") for name, value in values.items()}
