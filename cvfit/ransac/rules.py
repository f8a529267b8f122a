"""The options that both RANSAC functions share."""

from typing import Any, NamedTuple

from cvfit.core.errors import choice, positive
from cvfit.core.order import as_seed
from cvfit.core.words import METHODS
from cvfit.geometry.angles import AngleLimit, angle_limit


class Rules(NamedTuple):
    threshold: float  # Points this near a line are its own. 0 to go by its noise alone.
    method: int
    limit: AngleLimit
    seed: int
    miss: float  # the accepted chance of stopping a search too soon
    single: bool  # Only the dominant line is wanted.


def rules_of(threshold: float | None, method: str, angle: Any, rng: Any, miss: float, single: bool) -> Rules:
    cutoff = 0.0 if threshold is None else positive("threshold", threshold)
    return Rules(cutoff, choice("method", method, METHODS), angle_limit(angle), as_seed(rng), miss, single)
