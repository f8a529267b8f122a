"""Sorting, order statistics and random choices for kernels."""

import numpy as np

from cvfit.core.compiled import Array, i64, inline, kernel, step, u64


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
def sort_by(keys: Array, items: Array) -> None:
    """Sort the keys in place, and the first items with them. Shell's sort needs no room, and is quick for a few."""
    stride = len(keys)
    while stride > 1:
        stride = stride // 3 + 1
        for k in range(stride, len(keys)):
            key, item, place = keys[k], items[k], k
            while place >= stride and keys[place - stride] > key:
                keys[place], items[place], place = keys[place - stride], items[place - stride], place - stride
            keys[place], items[place] = key, item


@step
def best_run(gains: Array) -> tuple[int, int, float]:
    """The first and last index of the stretch with the greatest sum, and that sum (Kadane's algorithm)."""
    best, first, last, gain, start = 0.0, 0, -1, 0.0, 0
    for k in range(len(gains)):
        gain, start = (gain + gains[k], start) if gain > 0 else (gains[k], k)
        if gain > best:
            best, first, last = gain, start, k
    return first, last, best


@kernel
def counting_sort(labels: Array, groups: int) -> tuple[Array, Array]:
    """The rows in order of label, without those of -1, and where each label's rows start."""
    bounds = np.zeros(groups + 2, np.int64)
    for label in labels:
        bounds[label + 2] += label >= 0
    for k in range(1, groups + 2):
        bounds[k] += bounds[k - 1]
    rows = np.empty(bounds[-1], np.int64)
    for i in range(len(labels)):
        if labels[i] >= 0:
            rows[bounds[labels[i] + 1]] = i
            bounds[labels[i] + 1] += 1
    return rows, bounds[:-1]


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
