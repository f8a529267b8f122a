"""Error bars for points whose errors are not independent, as along any edge in an image."""

import math
from typing import Any

import numpy as np

from cvfit.core.compiled import Array, inline, rows_of, step
from cvfit.geometry import record as r
from cvfit.geometry.moments import across, along, axis_of

WAVES, SLOW_WAVES = 8, 3  # Legendre polynomials of degree 2 to 9, and to 4
# Positions on a gradient crest also err with the edge's phase on the pixel grid. Along an
# axis every point has the same phase, so this much never averages out.
PHASE_ERROR = 0.004


@inline
def widen(record: Array, factor: float) -> None:
    """Multiply the covariance by `factor`."""
    for field in (r.OFFSET_VARIANCE, r.COVARIANCE, r.ANGLE_VARIANCE):
        record[field] *= factor


@inline
def offset_variance(record: Array, position: Any) -> Any:
    """Of the line's sideways place, this far along it from its centre. From Python, of arrays too."""
    return record[r.OFFSET_VARIANCE] + position * (2 * record[r.COVARIANCE] + position * record[r.ANGLE_VARIANCE])


def offset_std_at(fields: Array, position: Any) -> Any:
    return np.sqrt(np.maximum(offset_variance(fields, position), 0))


@inline
def _legendre(degree: int, t: float, previous: float, before: float) -> float:
    return (2 * degree - 1) / degree * t * previous - (degree - 1) / degree * before


@step
def waves(record: Array, points: Array, weights: Array) -> tuple[float, float]:
    """The variance that independent errors would need, to make the residuals wander as they do: slowly; at all.

    Offset and angle are the errors' projections on the polynomials of degree 0 and 1. The fit
    removes those, but the next few degrees remain, and measure the same slow part of the noise.
    """
    axis, middle = axis_of(record), (record[r.START] + record[r.END]) / 2
    scale = 2 / (record[r.END] - record[r.START])
    total = s2 = s3 = s4 = s5 = s6 = s7 = s8 = s9 = 0.0
    for i in range(rows_of(points)):
        t = min(max((along(axis, points[i, 0], points[i, 1]) - middle) * scale, -1.0), 1.0)
        p0 = weights[i] * across(axis, points[i, 0], points[i, 1])
        p2 = _legendre(2, t, t * p0, p0)
        p3 = _legendre(3, t, p2, t * p0)
        p4 = _legendre(4, t, p3, p2)
        p5 = _legendre(5, t, p4, p3)
        p6 = _legendre(6, t, p5, p4)
        p7 = _legendre(7, t, p6, p5)
        p8 = _legendre(8, t, p7, p6)
        p9 = _legendre(9, t, p8, p7)
        total, s2, s3, s4, s5 = total + weights[i], s2 + p2, s3 + p3, s4 + p4, s5 + p5
        s6, s7, s8, s9 = s6 + p6, s7 + p7, s8 + p8, s9 + p9
    slow = 5 * s2 * s2 + 7 * s3 * s3 + 9 * s4 * s4
    fast = 11 * s5 * s5 + 13 * s6 * s6 + 15 * s7 * s7 + 17 * s8 * s8 + 19 * s9 * s9
    return slow / (SLOW_WAVES * total), (slow + fast) / (WAVES * total)


@step
def allow_for_smoothing(record: Array, points: Array, weights: Array, smoothing: float, spacing: float) -> None:
    """Widen the textbook covariance of a fit to points found after a blur, on every `spacing`-th row or column."""
    count = record[r.COUNT]
    # A Gaussian blur gives the points of a stretch this long one error between them.
    stretch = 2 * math.sqrt(math.pi) * smoothing
    alike = max(stretch * max(abs(record[r.DX]), abs(record[r.DY])) / spacing, 1.0)
    freedom = max(count / alike - 2, 1.0)
    factor = (count - 2) / freedom
    variance = record[r.OFFSET_VARIANCE] * count
    wander = waves(record, points, weights)[1] / variance if variance > 0 and freedom > 4 else 0.0
    widen(record, max(factor, wander))
    record[r.DOF] = min(freedom, WAVES) if wander > 2 * factor else freedom
    add_phase_error(record, PHASE_ERROR)


@inline
def add_phase_error(record: Array, size: float, pixel: float = 1.0) -> None:
    """Allow for an error of `size` that depends on where the edge falls between two pixels."""
    # The phase turns once for each pixel that the line drifts off an axis or a diagonal.
    slant = min(abs(record[r.DX]), abs(record[r.DY]), abs(abs(record[r.DX]) - abs(record[r.DY])))
    length = record[r.END] - record[r.START]
    bias = size / max(slant * length / pixel, 1.0)
    record[r.OFFSET_VARIANCE] += bias * bias
    record[r.ANGLE_VARIANCE] += (2 * bias / length) ** 2
