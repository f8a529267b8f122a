"""Leaving out what is not the edge: specks beside it, and stretches with a burr or a gap."""

import math

import numpy as np

from cvfit.calipers.cells import COUNT, U, V, place_of
from cvfit.calipers.model import CONTRAST, EDGES, LOG_BLUR, nearest_edge
from cvfit.core.compiled import Array, kernel, step
from cvfit.core.order import median
from cvfit.core.statistics import robust_scale
from cvfit.geometry import record as r
from cvfit.geometry.moments import Axis, across
from cvfit.geometry.refit import TUKEY, TUNING, Loss, refit


@kernel
def without_specks(cells: Array, residuals: Array, weights: Array, p: Array) -> Array:
    """Each cell's weight: its count, or 0 for one that is clear of the edges and far off the model."""
    sizes, count, contrast = np.empty(len(residuals) // 3 + 1), 0, 0.0
    for i in range(0, len(residuals), 3):
        sizes[count] = abs(residuals[i]) * math.sqrt(cells[COUNT, i])
        count += weights[i] > 0
    noise, clear = robust_scale(sizes[: max(count, 1)], 0), 2.5 * math.exp(p[LOG_BLUR])
    for first in range(EDGES, len(p), 3):
        contrast = max(contrast, abs(p[first + CONTRAST]))
    kept = cells[COUNT, : len(residuals)].copy()
    for i in range(len(kept)):
        if abs(residuals[i]) > 4 * noise / math.sqrt(kept[i]) + 0.02 * contrast:
            nearest = nearest_edge(p, cells[U, i], cells[V, i])
            kept[i] *= nearest < clear / 2 or (nearest < clear + 0.5 and abs(residuals[i]) < 1.5 * contrast)
    return kept


@step
def _gather(values: Array, chosen: Array, scratch: Array) -> int:
    """Copy the chosen values to the front of `scratch`. Returns how many to read, which is never 0."""
    count = 0
    for k in range(len(values)):
        scratch[count] = values[k]
        count += chosen[k]
    return max(count, 1)


@step
def _median_where(values: Array, chosen: Array, scratch: Array) -> float:
    return median(scratch[: _gather(values, chosen, scratch)])


@step
def _strays(points: Array, precisions: Array, sound: Array, scores: Array, scratch: Array) -> None:
    """Raise each score to the stretch's distance from a robust line, in standard deviations.

    Those are the larger of what the pixel noise explains and the edge's own roughness.
    """
    axis, sizes, weights = Axis(0.0, _median_where(points[:, 1], sound, scratch[0]), 1.0, 0.0), scratch[1], scratch[2]
    noise = 1 / math.sqrt(_median_where(precisions, sound, scratch[0]))
    for attempt in range(4):
        for k in range(len(points)):
            sizes[k] = abs(across(axis, points[k, 0], points[k, 1]))
        rough = robust_scale(scratch[0, : _gather(sizes, sound, scratch[0])], 0)
        rough = max(rough if rough > 1.7 * noise else noise, 0.005)
        if attempt < 3:
            axis = refit(points, None, weights, axis, r.TLS, Loss(TUKEY, TUNING[TUKEY] * rough, math.inf), 2)
    for k in range(len(points)):
        scores[k] = max(scores[k], sizes[k] / max(rough, 1 / math.sqrt(precisions[k])))


@kernel
def sound_stretches(
    shifts: Array, precisions: Array, misfits: Array, trusted: Array, length: float, noise: float
) -> bool:
    """Set `trusted` to the stretches that show the edges as the trusted ones do. Returns whether it changed."""
    count, slack = len(misfits), (0.02 / noise) ** 2  # A misfit of 2% of the contrast is always forgiven.
    scratch, points, scores, sound = (
        np.empty((3, count)),
        np.empty((count, 2)),
        np.zeros(count),
        np.empty(count, np.bool_),
    )
    usual, changed = _median_where(misfits, trusted, scratch[0]), False
    for k in range(count):
        sound[k] = misfits[k] <= 3 * usual + slack
    for e in range(len(shifts)):
        least = 0.15 * _median_where(precisions[e], trusted, scratch[0])
        for k in range(count):
            sound[k] &= precisions[e, k] > least
    for e in range(len(shifts)):
        for k in range(count):
            points[k, 0], points[k, 1] = place_of(k, count, length), shifts[e, k] if sound[k] else 1e6
        _strays(points, precisions[e], sound, scores, scratch)
    for k in range(count):  # A flaw spills into the stretches beside it.
        beside_flaw = max(scores[max(k - 1, 0)], scores[min(k + 1, count - 1)]) > 6
        good = sound[k] and scores[k] <= (1.7 if beside_flaw else 3.6)
        changed, trusted[k] = changed or good != trusted[k], good
    return changed
