"""The jobs of `detect` and `measure`, and what all jobs share. Jobs are picklable, to go to workers."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

import cvfit
from cvfit.batch.columns import FWHM, MEASURED, OF_CALIPERS, OF_FLAWS, OF_SERIES, OF_STRIPES, column, value_of
from cvfit.batch.findings import Block, Finding, block_of
from cvfit.calipers.results import table_of
from cvfit.core.compiled import Array
from cvfit.features.regions import region_mask
from cvfit.features.tones import Gamma
from cvfit.geometry.estimate import rounded
from cvfit.geometry.line import Line
from cvfit.geometry.lines import Lines
from cvfit.io.images.optics import for_calipers, gamma_for, with_camera
from cvfit.io.images.read import Frame


class Job(Protocol):
    @property
    def extra_columns(self) -> tuple[str, ...]: ...

    def __call__(self, frame: Frame) -> Finding: ...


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
        region = region_mask(self.roi, width, height)
        return region if self.mask is None else region & self.mask

    def with_unit(self, *columns: str) -> tuple[str, ...]:
        return (*columns, "unit") if self.unit else columns

    def block(self, lines: Line | Lines, first: int = 0, **extras: Any) -> Block:
        return block_of(lines, first, self.pixel_size, unit=self.unit, **extras)


@dataclass(frozen=True)
class DetectJob:
    scope: Scope
    options: dict[str, Any]
    refine: bool = False
    gamma: Gamma | None = None

    @property
    def extra_columns(self) -> tuple[str, ...]:
        optional = {"width": self.options["kind"] == "ridges", "refined": self.refine, "gamma": self.refine}
        return *self.scope.with_unit(), "contrast", *(name for name, wanted in optional.items() if wanted)

    def __call__(self, frame: Frame) -> Finding:
        image, gamma = frame.pixels, gamma_for(frame, self.gamma)
        mask = self.scope.mask_for(image)
        lines, own = cvfit.detect_lines(image, mask=mask, **with_camera(frame, self.options)), dict[str, Any]()
        if self.refine:
            refined = cvfit.refine_lines(image, lines, kind=self.options["kind"], gamma=gamma, mask=mask)
            lines, own = either(refined, lines), {"refined": refined.valid.astype(np.uint8), "gamma": gamma}
        own |= {"contrast": lines.contrast.astype(np.float32)}
        own |= {"width": (lines.width * self.scope.pixel_size).astype(np.float32)}
        return Finding([self.scope.block(lines, **own)], "" if len(lines) else "no line was found", drawn=lines)


def either(refined: Lines, detected: Lines) -> Lines:
    """A line that no caliper could measure stays as it was detected."""
    rows = [new if new.valid else old for new, old in zip(refined, detected, strict=True)]
    return Lines(*table_of(rows, detected.camera))


@dataclass(frozen=True)
class MeasureJob:
    scope: Scope
    start: tuple[float, ...]
    end: tuple[float, ...]
    width: bool
    options: dict[str, Any]
    all: bool = False

    @property
    def extra_columns(self) -> tuple[str, ...]:
        first = self.scope.with_unit(*(OF_STRIPES if self.width else ()), *OF_CALIPERS)
        return *first, *OF_FLAWS, *(FWHM if self.width else ()), *(OF_SERIES if self.all else ()), "gamma"

    def measure(self, frame: Frame) -> Any:
        image, options = frame.pixels, for_calipers(frame, self.options)
        caliper = getattr(cvfit, f"measure_{'width' if self.width else 'edge'}{'s' if self.all else ''}")
        return caliper(image, self.start, self.end, mask=self.scope.mask_for(image), **options)

    def __call__(self, frame: Frame) -> Finding:
        return self.finding(self.measure(frame), frame)

    def finding(self, found: Any, frame: Frame) -> Finding:
        size, gamma = self.scope.pixel_size, gamma_for(frame, self.options.get("gamma"))
        if not self.all:
            return Finding([self.scope.block(found, gamma=gamma, **measured(found, size))], drawn=found)
        blocks, pitches = [], zip(found.pitch * size, found.pitch_std * size, found.pitch_dof, strict=True)
        for number, (line, (pitch, std, dof)) in enumerate(zip(found, pitches, strict=True)):
            own = {"pitch": rounded(pitch), "pitch_std": rounded(std), "pitch_dof": dof, "gamma": gamma}
            blocks.append(self.scope.block(line, number, **measured(line, size), **own))
        if not found.valid.all():
            return Finding(blocks, "too much of an edge is clipped to place it: change the exposure", drawn=found)
        return Finding(blocks, "" if blocks else f"no {'stripe' if self.width else 'edge'} was found", drawn=found)


def measured(line: Any, pixel_size: float) -> dict[str, Any]:
    """The further columns of a measurement."""
    is_stripe = isinstance(line, cvfit.Stripe)
    values = {name: value_of(line, name) for name in (MEASURED if is_stripe else OF_CALIPERS | OF_FLAWS)}
    for name, value in values.items():
        if isinstance(value, float):
            values[name] = rounded(value * pixel_size if column(name).is_length else value)
    return values | ({"width_dof": line.width_dof} if is_stripe else {})
