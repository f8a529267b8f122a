"""Order statistics and random choices for kernels."""

import numpy as np

from cvfit.core.compiled import Array, i64, inline, step, u64


@inline
def _partition(values: Array, low: int, high: int, pivot: float, or_equal: bool) -> int:
    """Move what is below the pivot to the front of `values[low:high]`; returns where that ends."""
    for i in range(low, high):
        value = values[i]
        values[i] = values[low]
        values[low] = value
        low += (value <= pivot) if or_equal else (value < pivot)  # No branch, so none is mispredicted.
    return low


@step
def kth_smallest(values: Array, k: int) -> float:
    """Quickselect, counting from 0. Reorders `values`. Compiles far faster than `np.partition`."""
    low, high = 0, len(values)
    while high - low > 1:
        pivot = values[low + random_index(low, high, high - low)]
        split = _partition(values, low, high, pivot, False)
        if split == low:
            split = _partition(values, low, high, pivot, True)
            if k < split or split == low:
                return pivot
        low, high = (low, split) if k < split else (split, high)
    return values[low]


@inline
def median(values: Array) -> float:
    """The upper one, of an even count. Reorders `values`."""
    return kth_smallest(values, len(values) // 2)


@inline
def random_index(seed: int, draw: int, count: int) -> int:
    """The `draw`-th number of the SplitMix64 sequence `seed`, brought into `range(count)`."""
    z = u64(seed) + u64(draw + 1) * u64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u64(27))) * u64(0x94D049BB133111EB)
    return i64(((z >> u64(32)) * u64(count)) >> u64(32))


def as_seed(rng: object) -> int:
    """The `rng=` argument as a seed for `random_index`. None means the fixed default."""
    if rng is None:
        return 0
    try:
        return int(np.random.default_rng(rng).integers(1 << 62))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise ValueError(f"rng must be a seed from 0 or a numpy Generator, not {rng!r}") from None
