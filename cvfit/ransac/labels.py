"""From segments to each point's line, and on to the fitted lines: assigning, joining and splitting."""

import math

import numpy as np

from cvfit.core.compiled import Array, kernel
from cvfit.fitting.groups import fit_lines
from cvfit.geometry import record as r
from cvfit.geometry.lattice import grain_across
from cvfit.geometry.moments import across, along, axis_of
from cvfit.geometry.uncertainty import offset_variance
from cvfit.ransac.segments import Segment

_MARGIN = 3.0  # spacings: a line may have lost its last points to one that meets it there
_SIGMAS = 3.0  # standard errors, by which the ends of a piece may miss its line, besides half its noise
_FEWEST = 3  # Any two points lie on a line.


@kernel
def claim(points: Array, segment: Segment, threshold: float, label: int, labels: Array, best: Array) -> None:
    """Label the points for which this segment is likelier than the `best` so far."""
    spacing = (segment.high - segment.low) / segment.size
    low, high = segment.low - _MARGIN * spacing, segment.high + _MARGIN * spacing
    peak = -math.log(spacing) - math.log(segment.sigma)
    for i in range(len(points)):
        distance = across(segment.axis, points[i, 0], points[i, 1])
        if abs(distance) <= threshold and low <= along(segment.axis, points[i, 0], points[i, 1]) <= high:
            density = peak - 0.5 * (distance / segment.sigma) ** 2
            if density > best[i]:
                labels[i], best[i] = label, density


def joined(points: Array, labels: Array) -> Array:
    """One label for the pieces of a line that a gap in clutter, or a change of its noise, has parted."""
    return _first_in_line(fit_lines(points, labels)._record)[labels]


@kernel
def _first_in_line(records: Array) -> Array:
    """For each line, the first that is the same but for its ends. The last entry is for the label -1."""
    firsts = np.full(len(records) + 1, -1)
    for k in range(len(records)):
        firsts[k] = k
        for j in range(k):
            if firsts[k] == k and _lies_on(records[k], records[j]) and _lies_on(records[j], records[k]):
                firsts[k] = firsts[j]
    return firsts


@kernel
def _lies_on(piece: Array, line: Array) -> bool:
    own, other, slack = axis_of(piece), axis_of(line), max(piece[r.RMS], line[r.RMS]) / 2
    for end in (piece[r.START], piece[r.END]):
        x, y = own.x + end * own.dx, own.y + end * own.dy
        error = math.sqrt(offset_variance(piece, end) + offset_variance(line, along(other, x, y)))
        if not abs(across(other, x, y)) <= _SIGMAS * error + slack + grain_across(other, abs(along(other, x, y))):
            return False
    return True


def split(points: Array, labels: Array, max_gap: float) -> Array:
    """New labels, for the pieces between gaps. Those of too few distinct points get none."""
    lines, rows, result = fit_lines(points, labels), np.flatnonzero(labels >= 0), np.full(len(points), -1)
    positions = np.einsum("ij,ij->i", points[rows] - lines.center[labels[rows]], lines.direction[labels[rows]])
    order = np.lexsort((positions, labels[rows]))
    rows, gaps = rows[order], np.diff(positions[order], prepend=-np.inf)
    starts = (gaps > max_gap) | (np.diff(labels[rows], prepend=-1) > 0)
    pieces = np.cumsum(starts) - 1
    result[rows] = np.where(np.bincount(pieces, starts | (gaps > 0))[pieces] >= _FEWEST, pieces, -1)
    return result
