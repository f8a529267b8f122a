"""One layer's upright or flat crests, indexed by place, so that a line finds its next point in two looks."""

from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, f32, i64, inline, kernel, larger, prefetch, smaller, step, u32, u64
from cvfit.features.pyramid import Layer, in_tile

NOWHERE = f32(-1e9)  # the v of a crest that is not there
_MARGIN = 2  # empty cells at both ends of a lane, so that a look may go beyond it
_FETCHED_ROWS = 50  # of pixels: about as far as most lines go
_WIDEST_MARK = 254  # pixels: what fits in a byte
_SAME_WIDTH, _SAME_SHARE = f32(3), f32(0.25)  # Widths that differ by less than so many pixels and this share are one.


class Lanes(NamedTuple):
    """Lanes are the rows that cut upright edges, or the columns that cut flat ones. Stations number those in use."""

    upright: bool
    spacing: int  # lanes from one station to the next
    stations: int
    length: int  # pixels in a lane
    crests: Array  # Row 0 stands for none.
    cells: Array  # for each station and each two pixels of its lane: a row of `crests`, with that crest's sign
    cell_strides: tuple[int, int]  # from one station to the next, and along a lane
    tried: Array  # for each crest: 0, or 1 more than the width of the last line to pass it
    values: Array  # the layer's, with a row for each lane


def cells_needed(height: int, width: int, spacing: int) -> int:
    return (height // 2 + 1 + 2 * _MARGIN) * (width // 2 + 1 + 2 * _MARGIN) * 2 // spacing


@kernel
def lanes_of(layer: Layer, upright: bool, spacing: int, crests: Array, cells: Array) -> Lanes:
    """Empty lanes. The cells lie as the pixels do, so that neighbours in the picture are so in memory."""
    values = layer.values if upright else layer.values.T
    stations, per_lane = (len(values) - 1) // spacing + 1, (values.shape[1] + 1) // 2 + 2 * _MARGIN
    strides, tried = (per_lane, 1) if upright else (1, stations), np.zeros(len(crests), np.uint8)
    cells[: stations * per_lane].fill(0)
    crests[0].v, crests[0].rise, crests[0].step, crests[0].tilt = NOWHERE, 0, 0, 0
    return Lanes(upright, spacing, stations, values.shape[1], crests, cells, strides, tried, values)


@inline
def station_of(lanes: Lanes, row: int) -> int:
    return int(lanes.crests[u32(row)].u * f32(1 / lanes.spacing))


@inline
def enter(lanes: Lanes, row: int) -> None:
    """Put a crest in its cell."""
    crest, (per_station, per_cell) = lanes.crests[u32(row)], lanes.cell_strides
    cell = station_of(lanes, row) * per_station + (int(crest.v * f32(0.5)) + _MARGIN) * per_cell
    sign = i64(crest.rise > 0) - i64(crest.rise < 0)
    lanes.cells[u64(cell)] = row * sign + lanes.cells[u64(cell)] * (sign == 0)


@inline
def _in_cell(lanes: Lanes, cell: int, sign: int) -> int:
    row = i64(lanes.cells[u64(cell)])
    return abs(row) if sign == 0 else (sign * row) & ((-sign * row) >> 63)


@inline
def _or_else(first: int, second: int) -> int:
    """By arithmetic, as a branch here would be mispredicted."""
    return first | (second & ((first - 1) >> 63))


@inline
def crest_near(lanes: Lanes, station: int, guess: float, sign: int, widely: bool) -> int:
    """The row of a crest of this sign, or of any for 0. It finds all within a pixel of the guess, or `widely` three."""
    pixel = int(smaller(larger(guess, 0), lanes.length - 1))
    own = station * lanes.cell_strides[0] + ((pixel >> 1) + _MARGIN) * lanes.cell_strides[1]
    nearer = (2 * (pixel & 1) - 1) * lanes.cell_strides[1]
    found = _or_else(_in_cell(lanes, own, sign), _in_cell(lanes, own + nearer, sign))
    if widely:
        return _or_else(found, _or_else(_in_cell(lanes, own - nearer, sign), _in_cell(lanes, own + 2 * nearer, sign)))
    return found


@inline
def mark_tried(lanes: Lanes, crest: int, width: float) -> None:
    lanes.tried[u32(crest)] = 1 + int(smaller(width, _WIDEST_MARK))


@inline
def was_tried(lanes: Lanes, crest: int, width: float) -> bool:
    """Whether a line of about this width has passed the crest. A thin rule may share a side with a wide band."""
    mark = f32(lanes.tried[u32(crest)])
    return (mark > 0) & (abs(mark - smaller(width, _WIDEST_MARK)) < _SAME_WIDTH + _SAME_SHARE * width)


@inline
def value_in(values: Array, u: int, v: int) -> float:
    """Of values with a row for each lane. Beyond the border, the border's."""
    return values[u64(min(max(u, 0), values.shape[0] - 1)), u64(min(max(v, 0), values.shape[1] - 1))]


@inline
def tile_at(tiles: Array, upright: bool, u: float, v: float) -> float:
    return in_tile(tiles, v, u) if upright else in_tile(tiles, u, v)


@step
def fetch_ahead(lanes: Lanes, row: int, fetched: tuple[int, int]) -> tuple[int, int]:
    """Fetch the crests and cells that lines from this crest may run into. `fetched` is how far each has got.

    A large picture's do not fit in the cache, and would arrive one at a time.
    """
    crest = lanes.crests[u64(row)]
    y, height = (crest.u, lanes.stations * lanes.spacing) if lanes.upright else (crest.v, lanes.length)
    crests = min(row + _FETCHED_ROWS * len(lanes.crests) // height, len(lanes.crests))
    cells = int(min(y + _FETCHED_ROWS, height) * lanes.stations * lanes.length / (2 * height))
    for k in range(fetched[0], crests, 2):
        prefetch(lanes.crests, k)
    for k in range(fetched[1], cells, 16):
        prefetch(lanes.cells, k)
    return max(crests, fetched[0]), max(cells, fetched[1])
