"""Input past a stated limit is refused before memory is spent on it."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import cvfit
from cvfit.inspection.recipe_files import read_recipe

IMAGE, X = np.eye(40), np.random.default_rng(0).random((2000, 8))


def sparse_file(size):
    with Path("big").open("wb") as file:
        file.truncate(size)
    return Path("big")


LIMITS = {
    "2,000,000,000 pixels": lambda: cvfit.detect_lines(np.broadcast_to(np.uint8(0), (50_000, 50_000))),
    "limit of 0.1 MP": lambda: cvfit.read_image("images/part.png", max_pixels=1e5),
    "at most 1 GB": lambda: cvfit.read_points(sparse_file(2**30 + 1)),
    "at most 1 MB": lambda: read_recipe(sparse_file(2**28)),
    "number the groups": lambda: cvfit.fit_lines([(0, 0), (1, 1)], [0, 10**12]),
    "from 0 to 50": lambda: cvfit.fit_polynomial(X[:, 0], X[:, 1], 10**9),
    "the limit is 1000": lambda: cvfit.fit_polynomial(X, X[:, 1], 5),
    "up to 150 terms": lambda: cvfit.fit_polynomial(X, X[:, 1], 3, prune=True),
    "smoothing must be at most": lambda: cvfit.find_edges(IMAGE, smoothing=1e9),
    "search must be at most": lambda: cvfit.measure_edge(IMAGE, (0, 0), (30, 30), search=1e9),
    "zoom must be at most": lambda: cvfit.draw(IMAGE, [], zoom=1e9),
}


@pytest.mark.parametrize("message", LIMITS)
def test_refused_in_little_memory(here, message):
    with pytest.raises(ValueError, match=message):
        LIMITS[message]()  # The first call may import and compile.
    tracemalloc.start()
    with pytest.raises(ValueError, match=message):
        LIMITS[message]()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
