"""Working memory that each thread keeps between calls.

Fresh memory costs a page fault every 4 KB, which on a small photo is a third of the whole job.
"""

import math
import threading
from typing import Any

import numpy as np

from cvfit.core.compiled import Array

_LARGEST_KEPT = 8 << 20  # bytes for each name
_kept = threading.local()


def scratch(name: str, shape: tuple[int, ...], dtype: Any) -> Array:
    """An array of arbitrary content, valid until this thread next asks for `name`. Never return one."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size > _LARGEST_KEPT:
        return np.empty(shape, dtype)
    buffer = getattr(_kept, name, None)
    if buffer is None or len(buffer) < size:
        buffer = np.empty(min(size + size // 4, _LARGEST_KEPT), np.uint8)
        setattr(_kept, name, buffer)
    return np.ndarray(shape, dtype, buffer)


def lengthened(array: Array, size: int) -> Array:
    """A copy with room for `size` rows."""
    longer = np.empty((size, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
