"""Drawing RANSAC's samples, and knowing when there have been enough."""

import math

from cvfit.core.compiled import Array, inline
from cvfit.core.order import random_index
from cvfit.geometry.moments import Axis


@inline
def pair_axis(points: Array, seed: int, trial: int) -> tuple[Axis, float]:
    """The line through two random points, starting at the first, and how far apart they are."""
    i = random_index(seed, 2 * trial, len(points))
    j = random_index(seed, 2 * trial + 1, len(points) - 1)
    j += j >= i
    dx, dy = points[j, 0] - points[i, 0], points[j, 1] - points[i, 1]
    norm = math.sqrt(dx * dx + dy * dy)
    return Axis(points[i, 0], points[i, 1], dx / norm, dy / norm), norm


@inline
def trials_needed(clean: float, miss: float) -> float:
    """Trials until the chance of having had no good sample falls to `miss`.

    `clean` is the chance that a sample holds only inliers. Noise spoils about half of those.
    """
    return max(-math.log(miss) / max(0.5 * clean, 1e-12), 20.0)
