"""The minimum zone: the narrowest pair of parallel lines that holds some points, as ISO 1101 measures straightness."""

import math

from cvfit.core.compiled import Array, kernel

_HALVINGS = 60  # of the range of slopes: to the last digit


@kernel
def minimum_zone(along: Array, across: Array) -> float:
    """Its width, for points that lie along the first axis. The width is convex in the slope, so bisect on that."""
    low, high, width, slope = -1.0, 1.0, 0.0, 0.0
    for _ in range(_HALVINGS):
        slope, top, bottom = (low + high) / 2, 0, 0
        for k in range(len(along)):
            height = across[k] - slope * along[k]
            top = k if height > across[top] - slope * along[top] else top
            bottom = k if height < across[bottom] - slope * along[bottom] else bottom
        width = across[top] - across[bottom] - slope * (along[top] - along[bottom])
        low, high = (slope, high) if along[top] > along[bottom] else (low, slope)
    return width / math.hypot(1, slope)
