"""From coarse candidates to edges at the noise limit."""

import math
from typing import NamedTuple

import numpy as np

from cvfit.calipers import model as m
from cvfit.calipers.band import Band
from cvfit.calipers.candidates import Candidate
from cvfit.calipers.cells import BIN, COUNT, VALUE, U, V, pool
from cvfit.calipers.screening import sound_stretches, without_specks
from cvfit.compiled import Array
from cvfit.errors import NoLineError

STRETCH = 6.0  # px along the edge for each point
_MOST_STRETCHES = 500
_MOST_JOINT = 6  # edges in one model


class Fit(NamedTuple):
    """Close edges fitted together, in the guide's frame and on a brightness scale of about 1."""

    p: Array
    covariance: Array
    edges: list[Candidate]
    places: Array  # u of each stretch
    shifts: Array  # (edges, stretches)
    precisions: Array
    sound: Array
    cells: Array
    weights: Array
    sensor: m.Sensor
    mixed: bool
    origin: float  # brightness = origin + scale * value
    scale: float
    blur: float


def window_of(blur: float) -> float:
    """How far to each side the model reaches. Less, and doubt about the levels would show in the position."""
    return 6 + 8 * blur


def are_close(first: Candidate, second: Candidate) -> bool:
    return abs(first.offset - second.offset) < 3 + 4 * (first.blur + second.blur)


def refine(band: Band, length: float, edges: list[Candidate], first: int, last: int) -> Fit:
    """Fit `edges[first:last + 1]`, with any so close that they overlap. The window stops short of the rest."""
    wanted = edges[first : last + 1]
    while last - first + 1 < _MOST_JOINT and first > 0 and are_close(edges[first - 1], edges[first]):
        first -= 1
    while last - first + 1 < _MOST_JOINT and last + 1 < len(edges) and are_close(edges[last], edges[last + 1]):
        last += 1
    group, blur = edges[first : last + 1], min(edge.blur for edge in wanted)
    low = _room(group[0], edges[first - 1] if first else None, length, blur)
    high = _room(group[-1], edges[last + 1] if last + 1 < len(edges) else None, length, blur)
    stretches = min(max(round(length / STRETCH), 4), _MOST_STRETCHES)
    lines = np.array([(edge.offset, edge.slope) for edge in group])
    cells, starts = pool(band.u, band.v, band.values, lines, blur, low, high, length, stretches)
    sizes, scale = np.diff(starts), max(abs(edge.contrast) for edge in group)
    values = cells[VALUE, : starts[-1]]
    origin = float(values.sum()) / max(len(values), 1)
    values -= origin
    values /= scale

    middles = (np.arange(stretches) + 0.5) / stretches
    sound, places = sizes > 0, (middles - 0.5) * length
    for edge in wanted:
        sound &= edge.present[(middles * len(edge.present)).astype(int)]
    p = np.zeros(m.EDGES + 3 * len(group))
    p[m.LOG_BLUR] = math.log(blur)
    p[m.EDGES :] = [value for edge in group for value in (edge.contrast / scale, edge.offset, edge.slope)]
    free = np.ones(len(p), bool)
    free[m.FADE_V] = free[m.MIX : m.EDGES] = False

    # First a Gaussian profile, blind to clipping, to get near.
    weights = cells[COUNT, : starts[-1]] * np.repeat(_enough(sound), sizes)
    _, residuals, noise = m.fit_model(cells, weights, p, free, m.Sensor(-math.inf, math.inf, 0.1), 1.0, length / 2, 0.1)
    sensor = m.Sensor((band.floor - origin) / scale, (band.ceiling - origin) / scale, noise)
    clipped = math.isfinite(sensor.floor) or math.isfinite(sensor.ceiling)
    if clipped and _is_drawing(cells, residuals, p):
        sensor, clipped = m.Sensor(-math.inf, math.inf, noise), False
    if clipped:
        _, residuals, noise = m.fit_model(cells, weights, p, free, sensor, 1.0, length / 2, 0.01)

    # Then the whole profile, on the stretches that agree. Overlapping edges cannot show its shape.
    chosen, mixed = [k for k, edge in enumerate(group) if any(edge is other for other in wanted)], False
    apart = len(group) == 1 or np.diff(p[m.EDGES + m.OFFSET :: 3]).min() > 5 * math.exp(p[m.LOG_BLUR])
    for attempt in range(4):
        sensor, clean = sensor._replace(noise=noise), without_specks(cells, residuals, weights, p)
        shifts, precisions, misfits = m.stretch_shifts(cells, starts, clean, p, mixed, sensor)
        slack = (0.02 / noise) ** 2
        before, sound = sound, _enough(sound_stretches(places, shifts[chosen], precisions[chosen], misfits, sound, slack))
        if attempt and (sound == before).all():
            break
        mixed = free[m.MIX : m.EDGES] = apart and math.exp(p[m.LOG_BLUR]) > 0.35
        free[m.LOG_BLUR] = not mixed or clipped or attempt > 0
        weights, previous = clean * np.repeat(sound, sizes), p.copy()
        covariance, residuals, noise = m.fit_model(cells, weights, p, free, sensor, 0.3 if clipped else 1.0, length / 2, 0.03)
        moved = (p - previous)[m.EDGES :].reshape(-1, 3)
        shifts -= moved[:, m.OFFSET, None] + moved[:, m.SLOPE, None] * places
        if attempt == 0 and sound.all() and not clipped and noise > 0.7 * sensor.noise:
            break
    if not np.isfinite(p).all():
        raise NoLineError("the brightness beside the guide does not fit a blurred edge")
    sensor = sensor._replace(noise=noise)
    if abs(p[m.LEVEL_V]) > 3 * math.sqrt(covariance[m.LEVEL_V, m.LEVEL_V]) and not clipped:
        p, covariance = _with_uneven_light(cells, weights, p, free, sensor, length, origin / scale)
    if clipped:
        _check_clipping(p, covariance, sensor)
    steepness = 1 + sum(p[m.MIX + k] * (1 / width - 1) for k, width in enumerate(m.WIDTHS))
    own_blur = math.sqrt(max((math.exp(p[m.LOG_BLUR]) / max(steepness, 0.2)) ** 2 - (BIN * blur) ** 2 / 16, 0.01))
    return Fit(p, covariance, group, places, shifts, precisions, sound, cells, weights, sensor, mixed, origin, scale, own_blur)


def _room(edge: Candidate, neighbour: Candidate | None, length: float, blur: float) -> float:
    if neighbour is None:
        return window_of(blur)
    gap = abs(edge.offset - neighbour.offset) - abs(edge.slope - neighbour.slope) * length / 2
    return min(window_of(blur), max(gap / 2, 2 * blur + 1))


def _enough(sound: Array) -> Array:
    if np.count_nonzero(sound) < 3:
        raise NoLineError("too little of the edge beside the guide is straight and clean")
    return sound


def _is_drawing(cells: Array, residuals: Array, p: Array) -> bool:
    """Pure black or white in a sharp picture without noise is paint, not clipping."""
    u, v, values = cells[: VALUE + 1, : len(residuals)]
    distances = v - p[m.EDGES + m.OFFSET :: 3, None] - p[m.EDGES + m.SLOPE :: 3, None] * u
    steps = np.diff(values[np.abs(distances).min(axis=0) > 1.5])
    return p[m.LOG_BLUR] < math.log(0.55) and np.count_nonzero(np.abs(steps) < 1e-9) > 0.6 * len(steps)


def _with_uneven_light(
    cells: Array, weights: Array, p: Array, free: Array, sensor: m.Sensor, length: float, origin: float
) -> tuple[Array, Array]:
    """Light that slopes across the edge scales its contrast too; glare only adds. Take what the pixels allow.

    Leaving the contrast's slope free is always right, but costs a third of the precision.
    """
    p, free = p.copy(), free.copy()
    free[m.FADE_V] = True
    covariance = m.fit_model(cells, weights, p, free, sensor, 1.0, length / 2, 0.03)[0]
    level = origin + p[m.LEVEL]
    glare, light = np.zeros((2, len(p)))
    glare[m.FADE_V] = light[m.FADE_V] = 1
    light[m.LEVEL_V] = -1 / level if level > 0.4 else 0
    misfits = [(rule @ p) ** 2 / (rule @ covariance @ rule) for rule in (glare, light)]
    rule, misfit = (glare, misfits[0]) if misfits[0] + 6 < misfits[1] else (light, misfits[1])
    if misfit > 10:
        return p, covariance
    lever = covariance @ rule
    return p - lever * (rule @ p) / (rule @ lever), covariance - np.outer(lever, lever) / (rule @ lever)


def _check_clipping(p: Array, covariance: Array, sensor: m.Sensor) -> None:
    """An edge's middle must be among the levels that the sensor could show."""
    contrasts = p[m.EDGES + m.CONTRAST :: 3]
    middles = p[m.LEVEL] + np.cumsum(contrasts) - contrasts / 2 - contrasts.sum() / 2
    doubt = np.sqrt(covariance.diagonal()[m.EDGES + m.CONTRAST :: 3]) / np.abs(contrasts)
    if (middles < sensor.floor).any() or (middles > sensor.ceiling).any() or not (doubt < 0.1).all():
        raise NoLineError("too much of the edge is clipped to place it: change the exposure")
