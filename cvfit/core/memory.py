"""Sparing the system's work on memory that is used again and again."""

import numpy as np

_KEPT_BLOCK = 30 << 20  # bytes: just under the largest that glibc takes notice of


def keep_freed_memory() -> None:
    """Before many pictures. glibc hands back each one's memory, and getting it again costs a seventh of a run or more.

    Once a block has been freed, it keeps up to twice that size (see mallopt(3)). This one is never touched.
    """
    np.empty(_KEPT_BLOCK, np.uint8)
