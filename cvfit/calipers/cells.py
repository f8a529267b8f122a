"""Pooling the band's pixels by stretch along the edge and by distance from it.

Each cell keeps its pixels' mean position, so the fit loses nothing that it could have used, and
has a tenth of the work.
"""

import numpy as np

from cvfit.compiled import Array, kernel

U, V, VALUE, COUNT = range(4)
_FINE_BINS, _COARSE_BINS = 8, 4  # each side of an edge
BIN = 0.5  # the width of a fine bin, in blurs


@kernel
def pool(
    u: Array, v: Array, values: Array, lines: Array, blur: float, low: float, high: float, length: float, stretches: int
) -> tuple[Array, Array]:
    """Cells as columns, stretch after stretch, and where each stretch starts.

    `lines` holds each edge's offset and slope. The window runs from `low` px before the first to
    `high` px past the last.
    """
    side, fine = _FINE_BINS + _COARSE_BINS, 1 / (BIN * blur)
    coarse = _COARSE_BINS / max(max(low, high) - _FINE_BINS / fine, 1.0)
    sums, last = np.zeros((stretches, len(lines) * 2 * side, 4)), len(lines) - 1
    for i in range(len(u)):
        edge, distance = 0, v[i] - lines[0, 0] - lines[0, 1] * u[i]
        if distance < -low or v[i] - lines[last, 0] - lines[last, 1] * u[i] > high:
            continue
        for other in range(1, len(lines)):
            if abs(v[i] - lines[other, 0] - lines[other, 1] * u[i]) < abs(distance):
                edge, distance = other, v[i] - lines[other, 0] - lines[other, 1] * u[i]
        step = min(min(abs(distance) * fine, _FINE_BINS + max(abs(distance) - _FINE_BINS / fine, 0.0) * coarse), side - 0.5)
        column = np.uint64((2 * edge + (distance > 0)) * side + int(step))
        cell = sums[np.uint64(min(int((u[i] / length + 0.5) * stretches), stretches - 1)), column]
        cell[U], cell[V], cell[VALUE], cell[COUNT] = cell[U] + u[i], cell[V] + v[i], cell[VALUE] + values[i], cell[COUNT] + 1
    cells, starts, count = np.empty((4, sums.size // 4)), np.zeros(stretches + 1, np.int64), 0
    for stretch in range(stretches):
        for k in range(sums.shape[1]):
            size = sums[stretch, k, COUNT]
            for field in (U, V, VALUE):
                cells[field, count] = sums[stretch, k, field] / size
            cells[COUNT, count], count = size, count + (size > 0)
        starts[stretch + 1] = count
    return cells, starts
