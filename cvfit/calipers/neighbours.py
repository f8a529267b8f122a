"""What the edges of one band mean for each other: which are only artefacts of another, and how much room each has."""

import math
from typing import NamedTuple

from cvfit.calipers.curve import SHARPEST
from cvfit.calipers.search import Candidate
from cvfit.calipers.trace import Beside, core_of

_HALO = 0.3  # of an edge: the most that sharpening leaves right beside it, facing the other way
_TAIL, _PIXELS = 4.0, 3.0  # Sharpening and glow carry an edge this many blurs, and two of them this many px more.
_SLIGHT = 0.1  # of an edge: a weaker neighbour is texture on its flank
_LEAN_ERROR = 0.05  # px, of the search on clean edges
_LEAST_SEEN = 0.3  # of a wedge: close edges lean each other, so the search sees only a part of it
_MOST_JOINT = 2  # neighbours in the model, on each side
_NOTHING = {heading: Beside(heading * math.inf, heading * math.inf) for heading in (-1, 1)}


class Viewpoint(NamedTuple):
    """How a trace sees its band."""

    origin: float  # its own offset
    norm: float  # Offsets over this are distances across it.
    unit: float  # the contrast of its first step
    length: float  # of the guide
    reach: float  # of all that the search read


def genuine(edges: list[Candidate]) -> list[Candidate]:
    """Without the halos that sharpening leaves on both sides of an edge, and without smears."""
    edges, halos = [edge for edge in edges if not any(_is_smear(edge, other) for other in edges)], set()
    for before, edge, after in zip(edges, edges[1:], edges[2:], strict=False):
        if all(other.contrast * edge.contrast < 0 and overlap(edge, other) for other in (before, after)):
            halos |= {e for e in (before, after) if abs(e.contrast / edge.contrast) < _HALO * overlap(edge, e)}
    return [edge for edge in edges if edge not in halos]


def _is_smear(edge: Candidate, other: Candidate) -> bool:
    """A path that crosses a sharper edge sees the tails of that as one soft edge."""
    sharper = other.blur < edge.blur / 2 and other.contrast / edge.contrast > 1
    return sharper and abs(edge.offset - other.offset) < abs(edge.lean - other.lean) < _TAIL * edge.blur


def overlap(first: Candidate, second: Candidate) -> float:
    """How far one edge's profile reaches into the other's: from 0, if they are clear of each other, to 1."""
    return max(1 - abs(first.offset - second.offset) / (_PIXELS + _TAIL * (_blur(first) + _blur(second))), 0.0)


def closest(first: Candidate, second: Candidate) -> float:
    """Their least distance along the guide; negative if they cross."""
    return abs(first.offset - second.offset) - abs(first.lean - second.lean)


def beside(edges: list[Candidate], heading: int, view: Viewpoint) -> Beside:
    """What lies beyond the first of these edges, which are in order from it."""
    chain, count = [edges[0], *[edge for edge in edges[1:] if abs(edge.contrast) > _SLIGHT * abs(view.unit)]], 1
    if len(chain) == 1:
        return _NOTHING[heading]
    while count < min(len(chain), _MOST_JOINT + 1) and _joins(chain[count - 1], chain[count]):
        count += 1
    last = chain[count - 1]
    if count < len(chain):
        end = _halfway(last, chain[count], heading)
    else:  # The last may have a neighbour of its own, just beyond what the search saw.
        end = heading * max(view.reach - 2 * core_of(last.blur), heading * last.offset + last.blur)
    steps = tuple((edge.contrast / view.unit, (edge.offset - view.origin) / view.norm) for edge in chain[1:count])
    room, end = ((offset - view.origin) / view.norm for offset in (_halfway(chain[0], chain[1], heading), end))
    return Beside(room, end, steps, steps[-1][1] if steps else 0.0, _pull(chain[0], chain[1]) / (view.length / 2))


def _blur(edge: Candidate) -> float:
    return max(edge.blur, SHARPEST)


def _halfway(edge: Candidate, other: Candidate, heading: int) -> float:
    return edge.offset + heading * max(closest(edge, other), 0.0) / 2


def _joins(edge: Candidate, other: Candidate) -> bool:
    """Whether a neighbour belongs in the model. One that leans has no one place in the mean profile."""
    return overlap(edge, other) > 0 and abs(edge.lean - other.lean) < 2 * _blur(other)


def _pull(edge: Candidate, other: Candidate) -> float:
    """How far a neighbour that is not parallel may lean an edge. The end where it is closer counts for more."""
    gap, wedge = abs(edge.offset - other.offset), abs(edge.lean - other.lean)
    share = _in_core(edge, other, gap - wedge / 4) / (1 + abs(edge.contrast / other.contrast))
    return share * max(wedge - _LEAN_ERROR, 0.0) / max(1 - _in_core(edge, other, gap), _LEAST_SEEN)


def _in_core(edge: Candidate, other: Candidate, gap: float) -> float:
    """The share of a neighbour's rise that lies in the pixels of an edge's core."""
    return math.erfc((gap - core_of(_blur(edge)) - 0.5) / _blur(other) / math.sqrt(2)) / 2
