"""A value with its standard error."""

import functools
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

# Of Python's format specification: what lays out the whole text, and what shapes each number in it.
_SPECIFICATION = re.compile(r"(?P<align>.?[<>=^])?(?P<sign>[-+ ]?)(?P<flags>z?#?)0?(?P<width>\d*)(?P<digits>.*)")
_MOST_SHOWN = 1000  # values, as numpy shows


def coverage_factor(dof: Any, level: float = 0.95) -> Any:
    """How many standard errors each side cover `level`, by Student's t. NaN with no freedom."""
    from scipy.special import stdtrit

    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, not {level!r}")
    return stdtrit(np.minimum(dof, 1e9), (1 + level) / 2)


def rounded(value: float) -> float:
    """To far more digits than are ever known, and none that are an accident of arithmetic."""
    return float(f"{value:z.8g}")


def plus_minus(value: float, margin: float) -> str:
    """`value ± margin`, with the margin to two digits and the value to match."""
    if not (math.isfinite(margin) and math.isfinite(value)) or margin <= 1e-13 * abs(value):
        return f"{value:.6g}"
    decimals = 1 - math.floor(math.log10(margin))
    if not -6 < decimals < 10:
        return f"{value:.9g} ± {margin:.2g}"
    return f"{round(value, decimals):z.{max(decimals, 0)}f} ± {round(margin, decimals):.{max(decimals, 0)}f}"


def _operator(rule: Callable[[Any, Any], tuple[Any, Any, Any]], reflected: bool = False) -> Any:
    """From a rule that gives the result, and its derivatives by either operand."""

    def method(self: "Estimate", other: Any) -> Any:
        if not isinstance(other, Estimate):
            if np.asarray(other).dtype.kind not in "biuf":
                return NotImplemented
            other = Estimate(other, 0.0)
        a, b = (other, self) if reflected else (self, other)
        with np.errstate(all="ignore"):
            value, by_a, by_b = rule(np.asarray(a.value, float), np.asarray(b.value, float))
            slopes = [(a, by_a + by_b)] if a is b else [(a, by_a), (b, by_b)]
            # An exact operand adds nothing, even where the derivative by it does not exist.
            parts = [(np.where(np.equal(own.std, 0), 0, slope * np.asarray(own.std)), own.dof) for own, slope in slopes]
        error = from_errors(value, *parts)
        return _plain(value, np.broadcast_to(error.std, value.shape), error.dof)

    return method


def _both_ways(rule: Callable[[Any, Any], tuple[Any, Any, Any]]) -> tuple[Any, Any]:
    return _operator(rule), _operator(rule, reflected=True)


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A number, a point or an array (`value`), its standard error (`std`) and the freedom behind that.

    Arithmetic carries the error along, to first order. Two different estimates are taken to be independent.

    >>> print(f"{Estimate(10.0, 0.1) * 2.54 + 1:.2f}")
    26.40 ± 0.50
    """

    value: Any
    std: Any
    dof: Any = math.inf

    __array_ufunc__ = None  # An array on the left then leaves the arithmetic to this class.
    __add__, __radd__ = _both_ways(lambda a, b: (a + b, 1, 1))
    __sub__, __rsub__ = _both_ways(lambda a, b: (a - b, 1, -1))
    __mul__, __rmul__ = _both_ways(lambda a, b: (a * b, b, a))
    __truediv__, __rtruediv__ = _both_ways(lambda a, b: (a / b, 1 / b, -a / b / b))
    __pow__, __rpow__ = _both_ways(lambda a, b: (a**b, b * a ** (b - 1), a**b * np.log(a)))

    def __neg__(self) -> "Estimate":
        return _plain(np.negative(self.value), self.std, self.dof)

    def __abs__(self) -> "Estimate":
        return _plain(np.abs(self.value), self.std, self.dof)

    def __len__(self) -> int:
        if not np.ndim(self.value):
            raise TypeError("this estimate is a single number")
        return len(self.value)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator["Estimate"]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, which: Any) -> "Estimate":
        return _plain(*(part[which] for part in np.broadcast_arrays(self.value, self.std, self.dof)))

    def margin(self, level: float = 0.95) -> Any:
        """Half the width of the confidence interval."""
        return coverage_factor(self.dof, level) * self.std

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        margin = self.margin(level)
        return self.value - margin, self.value + margin

    def __float__(self) -> float:
        return float(self.value)

    def __format__(self, specification: str) -> str:
        """The value with its 95% interval. Digits apply to both, and a width to the whole."""
        parts = _SPECIFICATION.fullmatch(specification)
        assert parts is not None

        def write(value: float, margin: float) -> str:
            if not parts["digits"]:
                return ("" if value < 0 else parts["sign"].strip("-")) + plus_minus(value, margin)
            text = format(value, parts["sign"] + parts["flags"] + parts["digits"])
            error = format(margin, parts["digits"])
            error = f"{margin:.1g}" if margin and not error.strip("0.") else error  # It must not seem exact.
            return f"{text} ± {error}" if math.isfinite(margin) else text

        layout = (parts["align"] or ">") + parts["width"]
        return format(_nested(write, *np.broadcast_arrays(self.value, self.margin())), layout)

    def __str__(self) -> str:
        return format(self)

    def __repr__(self) -> str:
        return f"Estimate({self}, 95%)"


def _nested(write: Callable[[float, float], str], values: Any, margins: Any) -> str:
    if values.size == 1:
        return write(values.item(), margins.item())
    rows = range(len(values) if values.size <= _MOST_SHOWN else min(len(values), 3))
    parts = [_nested(write, values[k], margins[k]) for k in rows] + ["..."] * (len(rows) < len(values))
    return f"({', '.join(parts)})"


def from_errors(value: Any, *parts: tuple[Any, Any]) -> Estimate:
    """A value whose error is the sum of independent (standard error, dof) parts, which may be arrays.

    Its degrees of freedom are Welch's.
    """
    std = functools.reduce(np.hypot, (error for error, _ in parts), 0.0)
    with np.errstate(all="ignore"):
        pooled = 1 / sum(np.where(error == 0, 0, (error / std) ** 4 / dof) for error, dof in parts)
    return _plain(value, std, np.where(std > 0, pooled, functools.reduce(np.minimum, (dof for _, dof in parts))))


def _plain(*fields: Any) -> Estimate:
    """Single numbers as Python's own, which JSON and YAML take."""
    return Estimate(*(field if field is None or np.ndim(field) else float(field) for field in fields))
