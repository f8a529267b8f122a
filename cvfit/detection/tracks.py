"""The table of lines as they were followed, and the memory that one picture's search works in."""

from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array
from cvfit.detection.lanes import cells_needed
from cvfit.features.crests import CREST

# Places and lengths are in the picture's pixels. u and v are y and x for an upright track, else x and y.
TRACK = np.dtype(
    [
        ("start", np.int64),  # Its points are rows `start` to `stop`, in order of u.
        ("stop", np.int64),
        ("v", np.float64),  # It runs along v + slope * u,
        ("slope", np.float64),
        ("low", np.float64),  # between these u.
        ("high", np.float64),
        ("fit_low", np.float32),  # Between these, its points are clear of corners.
        ("fit_high", np.float32),
        ("rms", np.float32),
        ("size", np.float32),  # of its layer's pixels
        ("blur", np.float32),  # that makes its points' errors alike
        ("sign", np.float32),  # the mean of its readings'
        ("width", np.float32),  # 0 for an edge; along a lane until it is measured, then across
        ("contrast", np.float32),  # its readings' mean step until it is measured
        ("softness", np.float32),  # about the blur of its sides, in its layer's pixels
        ("clarity", np.float32),  # its readings' mean rise, in noises
        ("bias", np.float32),  # the doubt in its place that its scatter does not show
        ("evidence", np.float32),  # 0 once it is replaced or refused
        ("needed", np.float32),  # evidence, for chance not to explain it
        ("upright", np.bool_),
        ("is_hue", np.bool_),  # Its sign then says nothing about brightness.
    ],
    align=True,
)
_PIXELS_PER = {"track": 200, "point": 10, "crest": 12}  # room for a busy photo, at every second lane
_LEAST_ROWS = 1024


class Tracks(NamedTuple):
    table: Array
    points: Array  # (u, v)
    used: Array  # how many rows of each


class Workspace:
    """The tracks so far, and room for the crests of any one layer. It grows when a search runs out."""

    def __init__(self, shape: tuple[int, ...], spacing: int) -> None:
        rows = {
            name: 2 * shape[0] * shape[1] // (spacing * pixels) + _LEAST_ROWS for name, pixels in _PIXELS_PER.items()
        }
        self.table, self.points = np.empty(rows["track"], TRACK), np.empty((rows["point"], 2), np.float32)
        self.crests, self.cells = (
            np.empty(rows["crest"], CREST),
            np.empty(cells_needed(shape[0], shape[1], spacing), np.int32),
        )
        self.used = np.zeros(2, np.int64)

    @property
    def count(self) -> int:
        return int(self.used[0])

    @property
    def tracks(self) -> Tracks:
        return Tracks(self.table, self.points, self.used)

    def enlarged(self, crests: int, rows: int, points: int) -> bool:
        """Whether a search ran out of room. If so, there is now more, and only the rows from before it are kept."""
        is_full, is_short = self.count == len(self.table), crests > len(self.crests)
        if is_short:
            del self.crests  # first, so that both are never held
            self.crests = np.empty(crests, CREST)
        if is_full:
            self.table, self.points = _doubled(self.table, rows), _doubled(self.points, points)
        if is_full or is_short:
            self.used[:] = rows, points
        return is_full or is_short

    def append(self, track: Array, points: Array) -> slice:
        """Add one row and its points. Returns where they lie."""
        row, start = self.used.tolist()
        while row + 1 >= len(self.table) or start + len(points) > len(self.points):
            self.table, self.points = _doubled(self.table, row), _doubled(self.points, start)
        track["start"], track["stop"] = start, start + len(points)
        self.table[row], self.points[start : start + len(points)] = track[0], points
        self.used[:] = row + 1, start + len(points)
        return slice(start, start + len(points))


def _doubled(array: Array, kept: int) -> Array:
    longer = np.empty((2 * len(array), *array.shape[1:]), array.dtype)
    longer[:kept] = array[:kept]
    return longer


def ends_of(track: Any) -> Array:
    """As (x, y)."""
    u = np.array([track["low"], track["high"]])
    return np.column_stack([u, track["v"] + track["slope"] * u][:: -1 if track["upright"] else 1])
