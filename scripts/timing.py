"""Fair timing and peak memory, for benchmark.py."""

import os
import subprocess
import sys
import time
import tracemalloc

import numpy as np


def seconds(call, repeats=1):
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def compare(ours, other):
    """Our median time, and the median of the other's time over ours, warm and in alternating rounds."""
    ours(), other()
    first = [seconds(call) for call in (ours, other)]
    mine, theirs = (int(0.03 / taken) + 1 for taken in first)
    rounds = [(seconds(ours, mine), seconds(other, theirs)) for _ in range(7 if sum(first) < 0.3 else 2)]
    own, others = np.transpose(rounds if sum(first) < 0.3 else [first, *rounds])
    return np.median(own), np.median(others / own)


def peak_bytes(call):
    """Allocated during the call: by numpy and numba, or in all by the process that it ran."""
    tracemalloc.start()
    result = call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result.peak if isinstance(result, Process) else peak


class Process:
    """Runs Python to its end."""

    # A child starts with its parent's peak memory, so a small process in between does the asking.
    _WATCH = (
        "import resource, subprocess, sys; status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(status)"
    )

    def __init__(self, *words):
        watcher = [sys.executable, "-S", "-c", self._WATCH] if tracemalloc.is_tracing() and os.name == "posix" else []
        done = subprocess.run([*watcher, sys.executable, *map(str, words)], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        self.peak = int(done.stdout) * (1 if sys.platform == "darwin" else 1024) if watcher else 0
