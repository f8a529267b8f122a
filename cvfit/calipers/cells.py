"""Pooling the band's pixels by stretch along the edge and by distance from it.

Each cell keeps its pixels' mean position, so the fit loses almost nothing, and has a tenth of the work.
"""

import numpy as np

from cvfit.core.compiled import Array, inline, kernel, larger, smaller, step, u32

U, V, VALUE, COUNT = range(4)
_COARSE = 0.3  # This share of the bins, farthest from the edge, widens to fill the window.


@inline
def place_of(stretch: float, stretches: int, length: float) -> float:
    """u at the middle of a stretch."""
    return ((stretch + 0.5) / stretches - 0.5) * length


@step
def _bins(u: Array, v: Array, lines: Array, width: float, side: int, before: float, after: float, bins: Array) -> None:
    """Number each pixel by its nearest edge and its distance from that; -1 outside the window."""
    fine, fine_bins = 1 / width, (1 - _COARSE) * side
    coarse = min((side - fine_bins) / max(max(before, after) - fine_bins * width, 1.0), fine)
    for e in range(len(lines)):
        offset, slope, previous = lines[e, 1], lines[e, 2], max(e - 1, 0)
        # An edge takes the pixels from halfway after the one before it.
        start, start_slope = (offset + lines[previous, 1]) / 2 - (e == 0) * before, (slope + lines[previous, 2]) / 2
        end = after if e == len(lines) - 1 else 1e300
        for i in range(len(u)):
            distance = v[i] - offset - slope * u[i]
            near = abs(distance) * fine
            steps = smaller(smaller(near, fine_bins + larger(near - fine_bins, 0.0) * (coarse / fine)), side - 0.5)
            own = np.int32((2 * e + 1) * side + np.copysign(steps, distance)) if distance <= end else np.int32(-1)
            bins[i] = own if v[i] - start - start_slope * u[i] >= 0 else bins[i]


@kernel
def pool(
    u: Array, v: Array, values: Array, lines: Array, width: float, side: int, before: float, after: float,
    length: float, stretches: int, scale: float,
) -> tuple[Array, Array, float]:  # fmt: skip
    """Cells as columns, stretch after stretch; where each stretch starts; and the values' origin.

    `lines` holds each edge's contrast, offset and slope. The window runs from `before` px before the
    first to `after` px past the last. The cells' values are in units of `scale`.
    Each edge has `side` bins on either side, `width` px wide near it.
    """
    bins, columns = np.full(len(u), -1, np.int32), 2 * side * len(lines) + 1
    _bins(u, v, lines, width, side, before, after, bins)
    for i in range(len(u)):
        bins[i] += 1 + columns * np.int32(smaller((u[i] / length + 0.5) * stretches, stretches - 0.5))
    sums, origin = np.zeros(4 * stretches * columns), 0.0
    for i in range(len(u)):
        cell, x, y, value = sums[4 * u32(bins[i]) :], u[i], v[i], values[i]
        cell[U], cell[V], cell[VALUE], cell[COUNT] = cell[U] + x, cell[V] + y, cell[VALUE] + value, cell[COUNT] + 1
    cells, starts, count = np.empty((4, stretches * columns)), np.zeros(stretches + 1, np.int64), 0
    for stretch in range(stretches):
        for column in range(1, columns):
            cell = sums[4 * (stretch * columns + column) :]
            if cell[COUNT]:
                share = 1 / cell[COUNT]
                cells[U, count], cells[V, count], cells[VALUE, count] = (
                    cell[U] * share,
                    cell[V] * share,
                    cell[VALUE] * share,
                )
                cells[COUNT, count], origin, count = cell[COUNT], origin + cell[VALUE] * share, count + 1
        starts[stretch + 1] = count
    origin /= max(count, 1)
    for k in range(count):
        cells[VALUE, k] = (cells[VALUE, k] - origin) / scale
    return cells, starts, origin
