"""Handing a line down from a coarser layer: what this one shows of it, and leads to follow it from.

A rough, jagged or dotted line cannot be started from one crest. A coarser layer sees it smooth, and tells this one
its course and how far to let it wander. Here a gap or a bend is plain again.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, f32, i64, inline, larger, step
from cvfit.core.order import median
from cvfit.detection.follow import Lead
from cvfit.detection.gauges import Gauge, Reading
from cvfit.detection.lanes import Lanes, tile_at
from cvfit.detection.seeds import STEER, band_of, roughness_of
from cvfit.detection.trails import NOISY
from cvfit.features.pyramid import Layer, in_layer, in_picture

PROBES = 32  # at most, for one track: enough to tell its roughness to a fifth
# A reading at one of the coarser track's points. `miss` is its distance from that track.
PROBE = np.dtype(
    [("station", np.int32), ("crest", np.int32), ("miss", np.float32), ("rise", np.float32), ("width", np.float32)],
    align=True,
)
_SECOND_DIFFERENCE = 1.65  # standard deviations: the median size of one, among independent errors
_FEWEST_FOR_ROUGHNESS = 7
# These were fitted as docs/detection.md says.
_SHARP = 0.24  # rise over step: a softer line stays in the coarser layer
_VISIBLE, _PLAIN = 0.36, 0.66  # its mean rise in noises: to follow it here at all; to forget the coarser track
_AS_CLEAR = 0.32  # of the coarser track's rise in noises: with less, that stays as a rival
_FADED = 0.7  # of the usual rise: a weaker probe has not found it
_TOO_ROUGH = 1.1  # pixels: a rougher line may break up in this layer, so the coarser track stays as a rival
_WHOLE = 0.45  # of the probes must find a rough line. One with more gaps is several smooth ones.
_SMOOTH = 0.11  # pixels of roughness that any line has
_ROUGH_BAND = 3.4  # roughnesses
_AGREES = 0.78  # pixels: while the probes scatter less about the coarser line, its course is held firmly
_ALIKE = 10.1  # stations that wander together


class Outlook(NamedTuple):
    """What a layer shows of a coarser track."""

    is_plain: bool  # so that the coarser track adds nothing
    found: int  # probes, at the front
    like: Reading
    noise: float
    roughness: float
    weight: float  # of the coarser line, in points
    offset: float  # from it


class Seen(NamedTuple):
    """Sums over the probes."""

    rise: float
    squares: float  # of the rises
    step: float
    noise: float


@inline
def _on_track(layer: Layer, track: Any, lanes: Lanes, station: int) -> float:
    return in_layer(layer, track.v + track.slope * in_picture(layer, station * lanes.spacing))  # type: ignore[no-any-return]


@inline
def _read(layer: Layer, lanes: Lanes, gauge: Gauge, track: Any, points: Array, like: Reading, probes: Array) -> Seen:
    """Spread the probes evenly over the track's points."""
    rise = squares = height = noise = f32(0)
    for k in range(len(probes)):
        point, probe = points[int((k + 0.5) * (len(points) / len(probes)))], probes[k]
        station = min(int(in_layer(layer, point[0]) / lanes.spacing + 0.5), lanes.stations - 1)
        on_line = _on_track(layer, track, lanes, station)
        guess = f32(on_line + (point[1] - track.v - track.slope * point[0]) / layer.size)
        seen = gauge.read(lanes, station, guess, like, True)
        probe.station, probe.crest, probe.miss = station, seen.crest, seen.v - on_line
        probe.rise, probe.width = seen.rise, seen.width
        rise, squares = rise + seen.rise, squares + seen.rise * seen.rise
        height += larger(seen.step, track.contrast) * f32(seen.rise > 0)
        noise += tile_at(layer.noise, lanes.upright, f32(station * lanes.spacing), guess)
    return Seen(rise, squares, height, noise)


@step
def _scatter(probes: Array, spare: Array) -> tuple[float, float, float]:
    """Their mean, their variance, and their roughness: a bend or a jump has hardly any second differences."""
    count, mean, squares = len(probes), 0.0, 0.0
    for k in range(count):
        mean, squares = mean + probes[k].miss / count, squares + probes[k].miss * probes[k].miss / count
    for k in range(count - 2):
        spare[k] = abs(probes[k].miss - 2 * probes[k + 1].miss + probes[k + 2].miss)
    roughness = median(spare[: count - 2]) / _SECOND_DIFFERENCE if count >= _FEWEST_FOR_ROUGHNESS else 0.0
    variance = max(squares - mean * mean, 0.0)
    return mean, variance, min(roughness, math.sqrt(variance))


@inline
def outlook_of(
    layer: Layer, lanes: Lanes, gauge: Gauge, track: Any, points: Array, probes: Array, spare: Array
) -> Outlook:
    zero, count, found = f32(0), min(len(points), PROBES), 0
    like = Reading(0, zero, zero, zero, zero, f32(math.copysign(1, track.sign)), f32(track.width / layer.size))
    seen = _read(layer, lanes, gauge, track, points, like, probes[:count])
    if not seen.rise > max(_VISIBLE * seen.noise, _SHARP * seen.step / math.sqrt(1 + track.slope * track.slope)):
        return Outlook(False, 0, like, zero, zero, zero, zero)
    for k in range(count):
        probes[found] = probes[k]
        found += (probes[k].rise > _FADED * seen.squares / seen.rise) & (probes[k].crest > 0)
    offset, variance, roughness = _scatter(probes[:found], spare)
    # What roughness does not explain of their scatter is the coarser line's error, and that sets its weight.
    explained, stations = max(roughness, _AGREES) ** 2, (track.high - track.low) / (layer.size * lanes.spacing)
    weight = min(_ALIKE * explained / max(variance - explained, 1e-6), stations)
    roughness = math.sqrt(max(roughness**2 - _SMOOTH**2, 0.0)) if found >= _WHOLE * count else 0.0
    enough = min(max(_PLAIN, _AS_CLEAR * track.clarity), NOISY)
    is_plain = seen.rise > enough * seen.noise and roughness < _TOO_ROUGH
    return Outlook(is_plain, found, like, seen.noise / f32(count), f32(roughness), f32(weight), f32(offset))


@inline
def probe_lead(
    layer: Layer, lanes: Lanes, gauge: Gauge, track: Any, outlook: Outlook, probe: Any, tolerance: float
) -> Lead:
    station, length = i64(probe.station), (track.high - track.low) / layer.size
    v = _on_track(layer, track, lanes, station)
    return Lead(
        station,
        gauge.read(lanes, station, f32(v + probe.miss), outlook.like, True),
        f32(v + outlook.offset),
        f32(track.slope),
        outlook.weight,
        f32(max(outlook.weight * length * length / 12, STEER)),
        max(band_of(layer, tolerance, track.slope), f32(_ROUGH_BAND) * outlook.roughness),
        outlook.noise,
        max(outlook.roughness, roughness_of(tolerance)),
    )
