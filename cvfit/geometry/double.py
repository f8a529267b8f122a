"""Arithmetic on pairs (high, low) of floats, good to about 32 digits."""

from typing import Any

from cvfit.core.compiled import exact, fused

Pair = tuple[float, float]


@exact
def two_sum(a: Any, b: Any) -> Pair:
    """a + b, and the error of rounding it."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@exact
def plus(a: Pair, b: Pair) -> Pair:
    high, low = two_sum(a[0], b[0])
    return high, low + (a[1] + b[1])


@exact
def times(a: Pair, b: Pair) -> Pair:
    high = a[0] * b[0]
    return high, fused(a[0], b[1], fused(a[1], b[0], fused(a[0], b[0], -high)))
