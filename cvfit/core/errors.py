"""The errors that cvfit raises, and the argument checks that every layer shares."""

import math
from collections.abc import Sequence
from typing import Any


class NoLineError(ValueError):
    """The data hold no line. The message gives the reason.

    A caliper sets `search` to what it looked at, so that `draw(image, error)` can show it.
    """

    search: Any = None


def choice(name: str, value: object, options: Sequence[str]) -> int:
    """The position of `value` among `options`, which is how kernels receive it."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return options.index(value)


def positive(name: str, value: Any, *, or_zero: bool = False, at_most: float = math.inf) -> float:
    """`value` as a finite float above zero."""
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not (math.isfinite(number) and (number > 0 or (or_zero and number == 0))):
        raise ValueError(f"{name} must be a number {'from' if or_zero else 'above'} 0, not {value!r}")
    if number > at_most:
        raise ValueError(f"{name} must be at most {at_most:g}, not {value!r}")
    return number
