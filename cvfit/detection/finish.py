"""Which merged lines to keep, and the final fit of each."""

import math

import numpy as np

from cvfit.core.compiled import Array, f64, inline, kernel, rows_of, step, u64
from cvfit.core.statistics import count_evidence, evidence_needed
from cvfit.detection import pieces as p
from cvfit.detection.blocks import BLOCK
from cvfit.geometry import record as r
from cvfit.geometry.moments import Axis, Moments, along, principal_axis, spread, survey
from cvfit.geometry.refit import CUTOFF, Loss, reweigh
from cvfit.geometry.solve import best_axis, face, write_record
from cvfit.geometry.uncertainty import allow_for_smoothing

_FALSE_ALARMS = 0.05  # lines in a picture of noise
_LEAST_PIXELS = 10_000  # A tiny picture knows its noise poorly, so it is held to the standard of a larger one.


@inline
def _rms(m: Moments, axis: Axis) -> float:
    return math.sqrt(spread(m, -axis.dy, axis.dx) / m.weight)


@kernel
def lengths_if_meaningful(pieces: Array, smoothing: float, threshold: float, pixels: int) -> Array:
    """Each line's length, or 0 where chance explains it.

    In noise or texture a crest takes a new random turn every few pixels. Each such stretch is as straight
    and as strong as this line with some small probability, and a line could have started at any pixel.
    """
    lengths, needed = np.zeros(len(pieces)), evidence_needed(pixels + _LEAST_PIXELS, _FALSE_ALARMS)
    for k in range(len(pieces)):
        m = p.moments_of(pieces, k)
        if m.weight:
            axis = principal_axis(m)
            rms = _rms(m, axis)
            length = abs(along(axis, pieces[k, p.X2], pieces[k, p.Y2]) - along(axis, pieces[k, p.X1], pieces[k, p.Y1]))
            covered = min(BLOCK * m.weight / max(abs(axis.dx), abs(axis.dy)), length)
            straight = min(rms / max(smoothing / 1.25, 1.0) + 0.05, 1.0)
            chance = straight * (threshold * m.weight / pieces[k, p.STRENGTH]) ** 0.7
            stretches = covered / max(1.6 * smoothing, 2.0)
            lengths[k] = length if count_evidence(stretches, 0.0, chance) > needed else 0.0
    return lengths


@inline
def _collect(points: Array, starts: Array, rings: Array, line: int, out: Array) -> None:
    count, k = 0, line
    while count < len(out):
        for i in range(starts[k], starts[k + 1]):
            out[u64(count), 0], out[u64(count), 1] = points[u64(i), 0], points[u64(i), 1]
            count += 1
        k = rings[k]


@step
def _fit(record: Array, points: Array, weights: Array, piece: Array, axis: Axis, rms: float, smoothing: float) -> None:
    """Fit without the strays, nor the points near the ends, which corners pull off the line."""
    first, last = along(axis, piece[p.X1], piece[p.Y1]), along(axis, piece[p.X2], piece[p.Y2])
    middle, half = (first + last) / 2, abs(last - first) / 2
    inner = max(half - 1 - 2 * smoothing, 0.7 * half)
    reweigh(points, None, weights, axis, r.TLS, Loss(CUTOFF, 3 * rms + 0.02, math.inf))
    for i in range(rows_of(points)):
        weights[i] *= f64(abs(along(axis, points[i, 0], points[i, 1]) - middle) <= inner)
    seen = survey(points, weights, axis)
    if seen.used < max(len(points) / 2, 3):
        reweigh(points, None, weights, axis, r.TLS, Loss(CUTOFF, math.inf, math.inf))
        seen = survey(points, weights, axis)
    fitted = best_axis(seen.moments, axis, r.TLS)
    write_record(record, seen, axis, fitted, r.TLS)
    allow_for_smoothing(record, points, weights, smoothing, float(BLOCK))
    fitted = Axis(fitted.x, fitted.y, record[r.DX], record[r.DY])
    middle = along(fitted, axis.x + middle * axis.dx, axis.y + middle * axis.dy)
    record[r.START], record[r.END] = middle - half, middle + half


@kernel
def fit_all(
    pieces: Array, points: Array, starts: Array, rings: Array, lines: Array, smoothing: float
) -> tuple[Array, Array, Array, Array]:
    """The records of these lines, their points one line after another, which were used, and the bounds."""
    bounds = np.zeros(len(lines) + 1, np.int64)
    for k in range(len(lines)):
        bounds[k + 1] = bounds[k] + int(pieces[lines[k], p.COUNT])
    records, evidence = np.empty((len(lines), r.SIZE)), np.empty((bounds[-1], 2))
    used, weights = np.empty(bounds[-1], np.bool_), np.zeros(bounds[-1])
    for k in range(len(lines)):
        piece, m, own = pieces[lines[k]], p.moments_of(pieces, lines[k]), evidence[bounds[k] : bounds[k + 1]]
        _collect(points, starts, rings, lines[k], own)
        axis = principal_axis(m)
        _fit(records[k], own, weights[bounds[k] : bounds[k + 1]], piece, axis, _rms(m, axis), smoothing)
        if piece[p.WIDTH] == 0 and piece[p.SIDE_X] ** 2 + piece[p.SIDE_Y] ** 2 > (0.7 * m.weight) ** 2:
            face(records[k], piece[p.SIDE_X], piece[p.SIDE_Y])
    for i in range(len(used)):
        used[i] = weights[i] > 0
    return records, evidence, used, bounds
