"""The table of straight pieces that tracing makes and merging joins."""

from cvfit.core.compiled import Array, inline
from cvfit.geometry.moments import Moments

# Columns 0 to 5 are the moments of the piece's points.
COUNT = 0
X1, Y1, X2, Y2 = 6, 7, 8, 9  # its ends
STRENGTH = 10  # summed over its points
# Summed over its points: the normals that face a brighter side or, for strokes, (1, 0) if bright
# and (-1, 0) if dark. Two pieces have the same polarity when these point the same way.
SIDE_X, SIDE_Y = 11, 12
WIDTH = 13  # of a stroke, summed over its points
COLUMNS = 14


@inline
def moments_of(pieces: Array, k: int) -> Moments:
    return Moments(pieces[k, 0], pieces[k, 1], pieces[k, 2], pieces[k, 3], pieces[k, 4], pieces[k, 5])


@inline
def store_moments(pieces: Array, k: int, m: Moments) -> None:
    pieces[k, 0], pieces[k, 1], pieces[k, 2], pieces[k, 3], pieces[k, 4], pieces[k, 5] = m
