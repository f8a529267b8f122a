"""What the light and the sensor do to an edge: uneven lighting, and clipping."""

import math

import numpy as np

from cvfit.calipers import model as m
from cvfit.calipers.cells import VALUE, U, V
from cvfit.core.compiled import Array, inline, kernel, step


@inline
def _tie(p: Array, covariance: Array, ratio: float) -> tuple[float, float]:
    """The value and variance of FADE_V - ratio * LEVEL_V."""
    a, b = m.FADE_V, m.LEVEL_V
    return p[a] - ratio * p[b], covariance[a, a] - 2 * ratio * covariance[a, b] + ratio**2 * covariance[b, b]


@kernel
def with_uneven_light(
    cells: Array, weights: Array, p: Array, free: Array, sensor: m.Sensor, half: float, origin: float
) -> Array:
    """Refit in place for light that slopes across the edge. Returns the covariance.

    Such light scales the contrast too, while glare only adds. Leaving the contrast's slope free is
    always right but costs a third of the precision, so it is tied to whichever the pixels allow.
    """
    free[m.FADE_V] = True
    covariance = m.fit_model(cells, weights, p, free, sensor, 1.0, half, 0.03)[0]
    ratio = 1 / (origin + p[m.LEVEL]) if origin + p[m.LEVEL] > 0.4 else 0.0
    (value, variance), glare = _tie(p, covariance, ratio), _tie(p, covariance, 0.0)
    if glare[0] ** 2 / glare[1] + 6 < value**2 / variance:
        (value, variance), ratio = glare, 0.0
    if value**2 / variance < 10:
        lever = np.empty(len(p))
        for k in range(len(p)):
            lever[k] = covariance[k, m.FADE_V] - ratio * covariance[k, m.LEVEL_V]
        for k in range(len(p)):
            p[k] -= lever[k] * value / variance
            for j in range(len(p)):
                covariance[k, j] -= lever[k] * lever[j] / variance
    return covariance


@step
def is_drawing(cells: Array, count: int, p: Array) -> bool:
    """Pure black or white in a sharp picture without noise is paint, not clipping."""
    flat = repeats = 0
    for i in range(1, count):
        if m.nearest_edge(p, cells[U, i], cells[V, i]) > 1.5:
            flat, repeats = flat + 1, repeats + (abs(cells[VALUE, i] - cells[VALUE, i - 1]) < 1e-9)
    return p[m.LOG_BLUR] < math.log(0.55) and repeats > 0.6 * flat


@step
def shows_middles(p: Array, covariance: Array, floor: float, ceiling: float) -> bool:
    """Whether each edge's contrast is known, and its middle well among the levels that the sensor shows."""
    level, shown = p[m.LEVEL], True
    for k in range(m.EDGES, len(p), 3):
        level -= p[k] / 2
    for k in range(m.EDGES, len(p), 3):
        margin = (0.47 if floor > -math.inf and ceiling < math.inf else 0.22) * abs(p[k])
        shown &= floor + margin < level + p[k] / 2 < ceiling - margin and covariance[k, k] < (0.05 * p[k]) ** 2
        level += p[k]
    return shown
