"""What a recipe found in one picture."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from cvfit.core.compiled import Array
from cvfit.core.notebook import html_table
from cvfit.geometry.camera import Camera
from cvfit.geometry.estimate import Estimate
from cvfit.inspection.poses import Pose

PASS, FAIL = "pass", "fail"


class Check(NamedTuple):
    """One section of a recipe, with its value in `unit`."""

    name: str
    kind: str
    estimate: Estimate
    unit: str
    limits: tuple[float, float]
    problem: str = ""  # why it has no value
    of: str = ""  # the caliper that it judges
    mark: Array | None = None  # or else a path that shows what was measured, in undistorted coordinates

    @property
    def verdict(self) -> str | None:
        """None for what was found and has no limits."""
        low, high = self.limits
        if not self.problem and (low, high) == (-math.inf, math.inf):
            return None
        return PASS if low <= self.estimate.value <= high else FAIL

    @property
    def marginal(self) -> bool:
        """Whether its 95% interval holds a limit, so that another picture might give the other verdict."""
        value = self.estimate.value
        return any(abs(value - limit) < self.estimate.margin() for limit in self.limits if math.isfinite(limit))

    def __str__(self) -> str:
        if self.problem:
            return f"FAIL {self.name}: {self.problem}"
        value = f"{self.name}: {self.estimate} {self.unit}".rstrip()
        if self.verdict is None:
            return value
        return f"{self.verdict.upper()} {value} ({_range(*self.limits)}{', marginal' * self.marginal})"


def _cells(check: Check) -> dict[str, Any]:
    limits = _range(*check.limits) if any(map(math.isfinite, check.limits)) else ""
    cells = {"check": check.name, "value ± 95%": check.estimate, "unit": check.unit, "limits": limits}
    return cells | {"verdict": check.verdict, "note": check.problem or "marginal" * check.marginal}


def _range(low: float, high: float) -> str:
    if math.isinf(low) or math.isinf(high):
        return f"at most {high:g}" if math.isinf(low) else f"at least {low:g}"
    return f"exactly {low:g}" if low == high else f"{low:g} to {high:g}"


@dataclass(frozen=True, eq=False, repr=False)
class Inspection:
    """The result of `Recipe.run`. `draw` takes it.

    Attributes:
        checks: each section's `name`, `kind`, `estimate`, `unit`, `limits`, `verdict`, `marginal` and `problem`.
        lines: what each caliper gave, by name, in pixels: its measurements, or its `NoLineError`.
        pose: where the part lies; None without `[locate]`, or if it is missing.
        missing: why the part was not found. Every check then fails.
    """

    checks: tuple[Check, ...]
    lines: dict[str, Any]
    pose: Pose | None = None
    missing: str = ""
    camera: Camera | None = None

    @property
    def values(self) -> dict[str, Estimate]:
        """By name, in degrees or the recipe's unit. What could not be measured is NaN."""
        return {check.name: check.estimate for check in self.checks}

    @property
    def failed(self) -> list[str]:
        """The names of what is out of tolerance, or could not be measured."""
        return [check.name for check in self.checks if check.verdict == FAIL]

    @property
    def marginal(self) -> list[str]:
        """The names of the values whose 95% interval holds a limit."""
        return [check.name for check in self.checks if check.marginal]

    @property
    def passed(self) -> bool:
        return not self.failed

    def __repr__(self) -> str:
        return "\n  ".join([self._title(), *map(str, () if self.missing else self.checks)])

    def _repr_html_(self) -> str:
        return html_table(self._title(), len(self.checks), lambda k: _cells(self.checks[k]), whole=True)

    def _title(self) -> str:
        return f"Inspection({self.missing or ('passed' if self.passed else 'failed')})"
