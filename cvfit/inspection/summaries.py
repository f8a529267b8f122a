"""A batch's answer: each check's spread and capability, and the yield. Memory does not grow with the parts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from cvfit.geometry.angles import nearest_angle
from cvfit.geometry.estimate import rounded
from cvfit.inspection.recipe_files import Entry

SUMMARY_COLUMNS = ("name", "count", "failed", "mean", "std", "min", "max", "cpk")


class Reading(NamedTuple):
    value: float  # NaN if there is none
    failed: bool
    marginal: bool


@dataclass
class Spread:
    """Of one check's values, by Welford's update."""

    entry: Entry
    count: int = 0
    failed: int = 0
    mean: float = 0.0
    squares: float = 0.0  # about the mean
    least: float = math.inf
    greatest: float = -math.inf

    def add(self, reading: Reading) -> None:
        self.failed += reading.failed
        if not math.isnan(value := reading.value):
            if self.entry.kind == "edge" and self.count:  # An upright one reads 89.9 and -89.9 by turns.
                value = nearest_angle(value, self.mean)
            self.count, step = self.count + 1, value - self.mean
            self.mean += step / self.count
            self.squares += step * (value - self.mean)
            self.least, self.greatest = min(self.least, value), max(self.greatest, value)

    def row(self) -> tuple[Any, ...]:
        """Under `SUMMARY_COLUMNS`. Cpk is the mean's distance from the nearer limit, in three standard deviations."""
        std = math.sqrt(self.squares / (self.count - 1)) if self.count > 1 else math.nan
        room = min(self.mean - self.entry.limits[0], self.entry.limits[1] - self.mean)
        cpk = room / (3 * std) if std > 0 and room < math.inf and self.entry.kind != "count" else math.nan
        numbers = (self.mean, std, self.least, self.greatest, cpk) if self.count else (math.nan,) * 5
        return self.entry.name, self.count, self.failed, *map(rounded, numbers)


class Summary:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self.spreads = [Spread(entry) for entry in entries]
        self.passed = self.rejected = self.unread = self.marginal = 0

    def add(self, readings: Sequence[Reading]) -> bool:
        """One for each check, or none for a picture that could not be read. Returns whether the part passed."""
        for spread, reading in zip(self.spreads, readings, strict=False):
            spread.add(reading)
        rejected = any(reading.failed for reading in readings)
        self.unread, self.rejected = self.unread + (not readings), self.rejected + rejected
        self.marginal += any(reading.marginal for reading in readings)
        self.passed += (passed := bool(readings) and not rejected)
        return passed

    @property
    def parts(self) -> int:
        return self.passed + self.rejected + self.unread
