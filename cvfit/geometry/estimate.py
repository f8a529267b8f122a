"""A value with its standard error."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np


def coverage_factor(dof: Any, level: float = 0.95) -> Any:
    """How many standard errors each side cover `level`, by Student's t. NaN with no freedom."""
    from scipy.special import stdtrit

    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, not {level!r}")
    return stdtrit(np.minimum(dof, 1e9), (1 + level) / 2)


def plus_minus(value: float, margin: float) -> str:
    """`value ± margin`, with the margin to two digits and the value to match."""
    if not (math.isfinite(margin) and math.isfinite(value)) or margin <= 1e-13 * abs(value):
        return f"{value:.6g}"
    decimals = 1 - math.floor(math.log10(margin))
    if not -6 < decimals < 10:
        return f"{value:.9g} ± {margin:.2g}"
    return f"{round(value, decimals):z.{max(decimals, 0)}f} ± {round(margin, decimals):.{max(decimals, 0)}f}"


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A number, a point or an array (`value`), its standard error (`std`) and the freedom behind that."""

    value: Any
    std: Any
    dof: Any = math.inf

    def margin(self, level: float = 0.95) -> Any:
        """Half the width of the confidence interval."""
        return coverage_factor(self.dof, level) * self.std

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        margin = self.margin(level)
        return self.value - margin, self.value + margin

    def __float__(self) -> float:
        return float(self.value)

    def __str__(self) -> str:
        """The value with its 95% interval."""
        parts = list(map(plus_minus, np.ravel(self.value), np.ravel(self.margin())))
        return parts[0] if len(parts) == 1 else f"({', '.join(parts)})"

    def __repr__(self) -> str:
        return f"Estimate({self}, 95%)"


def pooled_dof(*parts: tuple[float, float]) -> float:
    """Welch's degrees of freedom for a sum of independent (variance, dof) parts."""
    total = sum(variance for variance, _ in parts)
    if not total > 0:
        return min(dof for _, dof in parts)
    spread = sum((variance / total) ** 2 / dof for variance, dof in parts)
    return 1 / spread if spread else math.inf
