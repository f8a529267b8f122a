"""From coarse candidates to edges at the noise limit."""

import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.calipers import model as m
from cvfit.calipers.band import Band
from cvfit.calipers.candidates import Candidate
from cvfit.calipers.cells import COUNT, pool
from cvfit.calipers.exposure import is_drawing, shows_middles, with_uneven_light
from cvfit.calipers.screening import sound_stretches, without_specks
from cvfit.core.compiled import Array, kernel, step
from cvfit.core.errors import NoLineError

STRETCH = 5.0  # px along the edge for each point
_MOST_STRETCHES = 500
_MOST_JOINT = 6  # edges in one model
_FITTED, _TOO_LITTLE, _NO_FIT, _CLIPPED = range(4)
_REASONS = {
    _TOO_LITTLE: "too little of the edge beside the guide is straight and clean",
    _NO_FIT: "the brightness beside the guide does not fit a blurred edge",
    _CLIPPED: "too much of the edge is clipped to place it: change the exposure",
}


class Fit(NamedTuple):
    """Close edges fitted together, in the guide's frame. Brightness is `origin + scale * value`."""

    first: int  # which candidate is the model's first edge
    cells: Array
    origin: float
    scale: float
    blur: float
    p: Array
    covariance: Array
    weights: Array  # of the cells
    sound: Array  # which stretches were used
    shifts: Array  # (edges, stretches)
    precisions: Array
    sensor: tuple[float, float, float]

    def contrast(self, candidate: int) -> float:
        return float(self.scale * self.p[m.EDGES + 3 * (candidate - self.first) + m.CONTRAST])


def window_of(blur: float) -> float:
    """How far to each side the model reaches. Less, and doubt about the levels would show in the position."""
    return 10 + 8 * blur


def are_close(first: Candidate, second: Candidate) -> bool:
    return abs(first.offset - second.offset) < 3 + 4 * (first.blur + second.blur)


def refine(band: Band, length: float, edges: list[Candidate], first: int, last: int) -> Fit:
    """Fit `edges[first:last + 1]`, with any so close that they overlap. The window stops short of the rest."""
    wanted, low, high = edges[first : last + 1], first, last
    while high - low + 1 < _MOST_JOINT and low > 0 and are_close(edges[low - 1], edges[low]):
        low -= 1
    while high - low + 1 < _MOST_JOINT and high + 1 < len(edges) and are_close(edges[high], edges[high + 1]):
        high += 1
    group, blur = edges[low : high + 1], min(edge.blur for edge in wanted)
    before = _room(group[0], edges[low - 1] if low else None, length, blur)
    after = _room(group[-1], edges[high + 1] if high + 1 < len(edges) else None, length, blur)
    stretches = min(max(round(length / STRETCH), 4), _MOST_STRETCHES)
    scale = max(abs(edge.contrast) for edge in group)
    lines = np.array([(edge.contrast / scale, edge.offset, edge.slope) for edge in group])
    # Clipping puts a kink in the profile, and between close edges its tails matter: both need more bins.
    width, side = (blur / 8, 60) if band.clipped else (blur / 2.5, 11 * min(len(group), 2))
    cells, starts, origin = pool(
        band.u, band.v, band.values, lines, width, side, before, after, length, stretches, scale
    )
    present = wanted[0].present if first == last else wanted[0].present & wanted[-1].present
    limits = (band.floor - origin) / scale, (band.ceiling - origin) / scale
    status, steepness, *fitted = _refine(
        cells, starts, lines, present, first - low, last - low, blur, limits, length, origin / scale
    )
    if status != _FITTED:
        raise NoLineError(_REASONS[status])
    own_blur = math.sqrt(max(steepness**-2 - width**2 / 16, 0.01))  # Pooling added a little.
    return Fit(low, cells, origin, scale, own_blur, *fitted)


def _room(edge: Candidate, neighbour: Candidate | None, length: float, blur: float) -> float:
    if neighbour is None:
        return window_of(blur)
    gap = abs(edge.offset - neighbour.offset) - abs(edge.slope - neighbour.slope) * length / 2
    return min(window_of(blur), max(gap / 2, 2 * blur + 1))


@step
def _keep_stretches(weights: Array, starts: Array, sound: Array) -> int:
    """Zero the weights of the other stretches' cells. Returns how many stretches stay."""
    count = 0
    for s in range(len(sound)):
        count += sound[s]
        for i in range(starts[s], starts[s] if sound[s] else starts[s + 1]):
            weights[i] = 0.0
    return count


@step
def _overlap(p: Array) -> bool:
    close = False
    for offset in range(m.EDGES + 3 + m.OFFSET, len(p), 3):
        close |= p[offset] - p[offset - 3] < 5 * math.exp(p[m.LOG_BLUR])
    return close


@step
def _steepness(p: Array) -> float:
    """One over the blur of the Gaussian that is as steep as the profile."""
    steepness = 1.0
    for k in range(len(m.WIDTHS)):
        steepness += p[m.MIX + k] * (1 / m.WIDTHS[k] - 1)
    return max(steepness, 0.2) * math.exp(-p[m.LOG_BLUR])


@kernel
def _fit_profile(
    cells: Array, weights: Array, p: Array, free: Array, sensor: m.Sensor, clipped: bool, half: float
) -> tuple[Array, Array, float]:
    """Fit with the profile's shape free, unless that would only take the precision of a thin stripe."""
    sharp, overlap = p[m.LOG_BLUR] < math.log(0.35), _overlap(p)  # Pixels cannot show a sharper shape.
    if sharp or overlap:
        for k in range(m.MIX, m.EDGES):
            free[k], p[k], free[m.LOG_BLUR] = False, 0.0, True
        gaussian = m.fit_model(cells, weights, p, free, sensor, 1.0, half, 0.02)
        plain = p.copy()
        if sharp:
            return gaussian
    for k in range(m.MIX, m.EDGES):
        free[k] = True
    shaped = m.fit_model(
        cells, weights, p, free, sensor, 0.3 if clipped or overlap else 1.0, half, 0.02 if overlap else 0.05
    )
    if overlap and len(weights) * ((gaussian[2] / shaped[2]) ** 2 - 1) < 14:
        for k in range(len(p)):
            p[k], free[k] = plain[k], free[k] and not m.MIX <= k < m.EDGES
        return gaussian
    return shaped


@kernel
def _start(cells: Array, starts: Array, lines: Array, present: Array, blur: float) -> tuple[Array, Array, Array, Array]:
    """The first parameters, which of them are free, the stretches to trust, and the cells' weights."""
    stretches, size = len(starts) - 1, m.EDGES + lines.size
    p, free, sound = np.zeros(size), np.zeros(size, np.bool_), np.zeros(stretches, np.bool_)
    for k in range(size):
        free[k] = k != m.FADE_V and not m.MIX <= k < m.EDGES
        p[k] = lines[(k - m.EDGES) // 3, (k - m.EDGES) % 3] if k >= m.EDGES else 0.0
    p[m.LOG_BLUR] = math.log(blur)
    for s in range(stretches):
        sound[s] = starts[s + 1] > starts[s] and present[(2 * s + 1) * len(present) // (2 * stretches)]
    return p, free, sound, cells[COUNT, : starts[-1]].copy()


@kernel
def _refine(
    cells: Array, starts: Array, lines: Array, present: Array, first: int, last: int, blur: float,
    limits: tuple[float, float], length: float, origin: float,
) -> tuple[Any, ...]:  # fmt: skip
    """A Gaussian profile to get near; then the whole profile, on the stretches that agree."""
    (p, free, sound, weights), half = _start(cells, starts, lines, present, blur), length / 2
    status = _FITTED if _keep_stretches(weights, starts, sound) >= 3 else _TOO_LITTLE
    covariance, residuals, noise = m.fit_model(
        cells, weights, p, free, m.Sensor(-math.inf, math.inf, 0.1), 1.0, half, 0.15
    )
    clipped = (limits[0] > -math.inf or limits[1] < math.inf) and not is_drawing(cells, len(weights), p)
    floor, ceiling = limits if clipped else (-math.inf, math.inf)
    if clipped:
        covariance, residuals, noise = m.fit_model(
            cells, weights, p, free, m.Sensor(floor, ceiling, noise), 1.0, half, 0.01
        )
        status = status if shows_middles(p, covariance, floor, ceiling) else _CLIPPED
    for attempt in range(4):
        sensor, clean = m.Sensor(floor, ceiling, noise), without_specks(cells, residuals, weights, p)
        shifts, precisions, misfits = m.stretch_shifts(cells, starts, clean, p, sensor)
        changed = sound_stretches(shifts[first : last + 1], precisions[first : last + 1], misfits, sound, length, noise)
        if attempt and not changed:
            break
        weights, previous, free[m.LOG_BLUR] = clean, p.copy(), clipped or attempt > 0
        status = status if _keep_stretches(weights, starts, sound) >= 3 else _TOO_LITTLE
        covariance, residuals, noise = _fit_profile(cells, weights, p, free, sensor, clipped, half)
        m.rebase(shifts, previous, p, length)
        if not (changed or clipped or noise < 0.7 * sensor.noise):
            break
    if p[m.LEVEL_V] ** 2 > 9 * covariance[m.LEVEL_V, m.LEVEL_V] and not clipped:
        previous = p.copy()
        covariance = with_uneven_light(cells, weights, p, free, m.Sensor(floor, ceiling, noise), half, origin)
        m.rebase(shifts, previous, p, length)
    if status == _FITTED and clipped and not shows_middles(p, covariance, floor, ceiling):
        status = _CLIPPED
    for k in range(m.EDGES + 3 * first, m.EDGES + 3 * last + 3, 3):
        steady = p[k] * lines[(k - m.EDGES) // 3, m.CONTRAST] > 0 and covariance[k + m.OFFSET, k + m.OFFSET] < 1e4
        status = _NO_FIT if status == _FITTED and not steady else status
    return status, _steepness(p), p, covariance, weights, sound, shifts, precisions, (floor, ceiling, noise)
