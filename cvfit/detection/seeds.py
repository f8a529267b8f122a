"""Where a layer's own lines are started: at strong crests that the next station bears out."""

import math
from typing import Any

from cvfit.core.compiled import Array, f32, i64, inline, larger, step, u32, u64
from cvfit.detection.follow import Lead
from cvfit.detection.gauges import Gauge, Reading
from cvfit.detection.lanes import Lanes, enter, station_of, tile_at, was_tried
from cvfit.features.pyramid import Layer

# These were fitted as docs/detection.md says.
_STRONG = f32(1.75)  # times the rise that any crest needs
_SHARP = f32(0.24)  # rise over step: a softer crest is a seed in the next layer
_BOTH_SIDES = f32(0.85)  # of that, for the two sides of a stroke together
_STEEPEST = f32(1.05)  # tilt: a steeper one is a seed in the other lanes
_TURN, _MISS = f32(0.19), f32(0.7)  # from a seed to the next station: a tangent, and pixels
_BAND = f32(1.15)  # px of the picture: covers the staircase of a drawing, and the bow that a lens gives
_LEAST_BAND = f32(0.22)  # pixels of any layer
_MOST_ROUGHNESS = 1.5  # pixels: with this, a line may turn as far as crests do
STEER = f32(10)  # px²: a seed's own tilt counts like three points


@inline
def band_of(layer: Layer, tolerance: float, slope: float) -> float:
    """How far, along a lane, the points of a smooth line may lie from it."""
    return max(_BAND / f32(layer.size), _LEAST_BAND, f32(tolerance)) * math.sqrt(f32(1) + f32(slope * slope))


@inline
def roughness_of(tolerance: float) -> float:
    """A line that may stray so far may also wiggle."""
    return f32(min(max(tolerance - 2, 0.0) / 4, _MOST_ROUGHNESS))  # type: ignore[no-any-return]


@inline
def _is_seed(crest: Any) -> bool:
    weakness = larger(_STRONG * crest.least, _SHARP * crest.step) - abs(crest.rise)
    return larger(weakness, abs(crest.tilt) - _STEEPEST) < 0


@step
def enter_all(lanes: Lanes, seeds: Array) -> int:
    """Put the crests in their cells, and list the seeds among them: at every second station. Returns how many."""
    count = 0
    for row in range(1, len(lanes.crests)):
        enter(lanes, row)
        seeds[u64(count)] = row
        count += _is_seed(lanes.crests[row]) & (station_of(lanes, row) & 1 == 0)
    return count


@inline
def _first_two(lanes: Lanes, gauge: Gauge, row: int) -> tuple[Reading, Reading]:
    station = station_of(lanes, row)
    seen = gauge.begin(lanes, station, row)
    guess = seen.v + seen.tilt * f32(lanes.spacing)
    return seen, gauge.read(lanes, min(station + 1, lanes.stations - 1), guess, seen, False)


@inline
def is_borne_out(lanes: Lanes, gauge: Gauge, row: int) -> bool:
    """Whether the next station shows the same line. Most seeds lie in texture or on curves."""
    seen, ahead = _first_two(lanes, gauge, row)
    turn = abs(ahead.tilt - seen.tilt) - _TURN * (f32(1) + seen.tilt * seen.tilt)
    miss = abs(ahead.v - seen.v - f32(0.5 * lanes.spacing) * (seen.tilt + ahead.tilt)) - _MISS
    weakness = _BOTH_SIDES * _STRONG * lanes.crests[u32(row)].least - seen.rise
    is_read = min(seen.crest, ahead.crest) > 0
    return (larger(larger(turn, miss), weakness) < 0) & is_read & (not was_tried(lanes, row, seen.width))


@inline
def seed_lead(layer: Layer, lanes: Lanes, gauge: Gauge, row: int, tolerance: float) -> Lead:
    station, (seen, ahead) = station_of(lanes, row), _first_two(lanes, gauge, row)
    noise = tile_at(layer.noise, lanes.upright, f32(station * lanes.spacing), seen.v)
    slope = f32(0.5) * (seen.tilt + ahead.tilt)
    band, roughness = band_of(layer, tolerance, slope), roughness_of(tolerance)
    return Lead(i64(station), seen, seen.v, slope, f32(0), STEER, band, noise, roughness)
