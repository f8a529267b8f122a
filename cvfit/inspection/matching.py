"""Laying an outline on a picture's edges: a robust Gauss-Newton fit to distances along its normals."""

import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, inline, kernel, step
from cvfit.core.solving import dot, invert_in_place
from cvfit.core.statistics import robust_scale
from cvfit.geometry.refit import TUKEY, TUNING, loss_weight
from cvfit.inspection.outlines import ALIKE_SAMPLES, EdgeIndex, nearest, offset_to_edge

_NARROWING = 0.6  # of the reach, from one round to the next
_ROUNDS, _SETTLED = 12, 0.02  # at most, and the step in slacks that ends them
_NARROW_ROUNDS = 3
_LEAST_NOISE = 0.05  # px: an edge point's place errs by a few hundredths with its phase on the pixel grid
_DAMPING = 0.01  # samples' worth of pull to stay put, which settles what no sample does
_UNKNOWNS = 4  # x, y, the turn as an arc at the rim, and how far exposure has moved every edge to its bright side


class Motion(NamedTuple):
    """An outline is turned about its centre, by radians, which then goes to (x, y)."""

    x: float
    y: float
    turn: float

    def after(self, first: "Motion") -> "Motion":
        cosine, sine = math.cos(self.turn), math.sin(self.turn)
        x, y = self.x + cosine * first.x - sine * first.y, self.y + sine * first.x + cosine * first.y
        return Motion(x, y, math.remainder(self.turn + first.turn, math.tau))

    def undone(self) -> "Motion":
        return Motion(0.0, 0.0, -self.turn).after(Motion(-self.x, -self.y, 0.0))


STILL = Motion(0.0, 0.0, 0.0)


class Outline(NamedTuple):
    samples: Array  # `EDGE` records about their centre
    radius: float
    slack: float  # px by which a part's edge may differ from the reference's, and still be that edge


@inline
def moved(sample: Any, motion: Motion, cosine: float, sine: float) -> tuple[float, float, float, float]:
    """Its place and its normal."""
    x, y = motion.x + cosine * sample.x - sine * sample.y, motion.y + sine * sample.x + cosine * sample.y
    return x, y, cosine * sample.nx - sine * sample.ny, sine * sample.nx + cosine * sample.ny


@step
def _fill_offsets(index: EdgeIndex, samples: Array, motion: Motion, reach: float, offsets: Array) -> None:
    cosine, sine = math.cos(motion.turn), math.sin(motion.turn)
    for i in range(len(samples)):
        x, y, nx, ny = moved(samples[i], motion, cosine, sine)
        offsets[i] = offset_to_edge(index, x, y, nx, ny, reach)


@kernel
def offsets_of(edges: Any, samples: Array, motion: Any, reach: float) -> Array:
    """From each moved sample to its edge; infinite if it has none."""
    offsets = np.empty(len(samples))
    _fill_offsets(EdgeIndex(*edges), samples, Motion(*motion), reach, offsets)
    return offsets


@kernel
def match_of(offsets: Array, slack: float) -> float:
    """The share of samples that have an edge. One counts the less, the further off it is than the others."""
    total, count, match = 0.0, 0, 0.0
    for offset in offsets:
        if offset < math.inf:
            total, count = total + offset, count + 1
    for offset in offsets:
        if offset < math.inf:
            match += loss_weight(TUKEY, (offset - total / count) / slack)
    return match / len(offsets)


@kernel
def drawn_in(edges: Any, shape: Any, start: Any, reach: float) -> tuple[float, Any]:
    """From up to `reach` away to within the slack. Returns the outline's match, and the motion."""
    index, outline, motion = EdgeIndex(*edges), Outline(*shape), Motion(*start)
    offsets, system = np.empty(len(outline.samples)), np.empty((_UNKNOWNS + 1, _UNKNOWNS))
    while reach > _NARROWING * outline.slack:
        _fill_offsets(index, outline.samples, motion, reach, offsets)
        motion, reach = _stepped(outline, motion, offsets, reach, True, system), _NARROWING * reach
    _fill_offsets(index, outline.samples, motion, outline.slack, offsets)
    return match_of(offsets, outline.slack), motion[:]


@kernel
def settled(edges: Any, shape: Any, start: Any, may_turn: bool) -> tuple[Any, Array]:
    """The best motion near a start, and each sample's offset from there.

    The loss stays wide, as a few samples alone may fix the turn, and be the last to come into place.
    """
    index, outline, motion = EdgeIndex(*edges), Outline(*shape), Motion(*start)
    offsets, system = np.empty(len(outline.samples)), np.empty((_UNKNOWNS + 1, _UNKNOWNS))
    for _ in range(_ROUNDS):
        _fill_offsets(index, outline.samples, motion, 2 * outline.slack, offsets)
        last, motion = motion, _stepped(outline, motion, offsets, 2 * outline.slack, may_turn, system)
        if apart(last, motion, outline.radius) < _SETTLED * outline.slack:
            break
    _fill_offsets(index, outline.samples, motion, outline.slack, offsets)
    return motion[:], offsets


@kernel
def polished(shape: Any, start: Any, measured: Array, may_turn: bool) -> tuple[float, float, Any]:
    """The noise of these offsets, the standard error of the turn, and the motion. The loss narrows to that noise."""
    outline, motion, offsets = Outline(*shape), Motion(*start), measured.copy()
    sizes, system, noise = np.empty(len(offsets)), np.empty((_UNKNOWNS + 1, _UNKNOWNS)), math.inf
    for _ in range(_NARROW_ROUNDS):
        noise = _noise(offsets, sizes)
        corner = min(TUNING[TUKEY] * max(noise, _LEAST_NOISE), outline.slack)
        motion = _stepped(outline, motion, offsets, corner, may_turn, system)
    return noise, noise * math.sqrt(ALIKE_SAMPLES * system[2, 2]) / outline.radius, motion[:]


@kernel
def levers_at(edges: Any, shape: Any, way: Any) -> Array:
    """`(2, matched samples, 3)`: how far a shift in x and in y, and a turn, move each across its edge.

    By its own normal, and by that of the picture's edge. The turn is about their middle, and moves them by 1 in all.
    """
    index, outline, motion = EdgeIndex(*edges), Outline(*shape), Motion(*way)
    levers, places = np.empty((2, len(outline.samples), 3)), np.empty(len(outline.samples), np.complex128)
    cosine, sine, count, total, squares = math.cos(motion.turn), math.sin(motion.turn), 0, 0j, 0.0
    for s in outline.samples:
        x, y, nx, ny = moved(s, motion, cosine, sine)
        found = nearest(index, x, y, nx, ny, outline.slack)
        if found >= 0:
            levers[0, count, 0], levers[0, count, 1], places[count] = nx, ny, complex(x, y)
            levers[1, count, 0], levers[1, count, 1] = index.edges[found].nx, index.edges[found].ny
            count, total, squares = count + 1, total + complex(x, y), squares + x * x + y * y
    middle = total / max(count, 1)
    spread = math.sqrt(max(squares / max(count, 1) - abs(middle) ** 2, 1.0))
    for i in range(count):
        arm = (places[i] - middle) / spread
        for k in range(2):
            levers[k, i, 2] = arm.real * levers[k, i, 1] - arm.imag * levers[k, i, 0]
    return levers[:, :count]


@kernel
def places_of(samples: Array, way: Any, offsets: Array) -> Array:
    """Rows of x, y, nx and ny: the moved samples, each shifted by its offset."""
    places, motion = np.empty((len(samples), 4)), Motion(*way)
    cosine, sine = math.cos(motion.turn), math.sin(motion.turn)
    for i in range(len(samples)):
        x, y, nx, ny = moved(samples[i], motion, cosine, sine)
        places[i, 0], places[i, 1], places[i, 2], places[i, 3] = x + offsets[i] * nx, y + offsets[i] * ny, nx, ny
    return places


@inline
def apart(first: Motion, second: Motion, radius: float) -> float:
    """At most, between where two motions put a point within `radius` of the centre."""
    swing = 2 * radius * abs(math.sin((first.turn - second.turn) / 2))
    return math.hypot(first.x - second.x, first.y - second.y) + swing


@step
def _noise(offsets: Array, sizes: Array) -> float:
    """Infinite unless most are finite."""
    for i in range(len(offsets)):
        sizes[i] = abs(offsets[i])
    return robust_scale(sizes, 0)


@inline
def _pulls(outline: Outline, i: int, may_turn: bool) -> tuple[float, float, float, float]:
    """How far each of the unknowns moves a sample across its edge."""
    s = outline.samples[i]
    return s.nx, s.ny, may_turn * (s.x * s.ny - s.y * s.nx) / outline.radius, 1.0


@step
def _stepped(outline: Outline, motion: Motion, offsets: Array, corner: float, may_turn: bool, system: Array) -> Motion:
    """One weighted least-squares step, taken in the outline's own frame. What it explains leaves the offsets.

    `system` then begins with the inverse of the normal matrix.
    """
    matrix, right = system[:_UNKNOWNS], system[_UNKNOWNS]
    for a in range(_UNKNOWNS):
        right[a] = 0.0
        for b in range(_UNKNOWNS):
            matrix[a, b] = _DAMPING * (a == b)
    matrix[3, 3] = 1.0  # Where two sides alone show, they have moved rather than grown.
    for i in range(len(offsets)):
        if abs(offsets[i]) < corner:
            row, weight = _pulls(outline, i, may_turn), loss_weight(TUKEY, offsets[i] / corner)
            for a in range(_UNKNOWNS):
                right[a] += weight * row[a] * offsets[i]
                for b in range(_UNKNOWNS):
                    matrix[a, b] += weight * row[a] * row[b]
    invert_in_place(matrix)
    x, y, arc, growth = dot(matrix[0], right), dot(matrix[1], right), dot(matrix[2], right), dot(matrix[3], right)
    for i in range(len(offsets)):
        row = _pulls(outline, i, may_turn)
        offsets[i] -= x * row[0] + y * row[1] + arc * row[2] + growth
    cosine, sine = math.cos(motion.turn), math.sin(motion.turn)
    turn = motion.turn + arc / outline.radius
    return Motion(motion.x + cosine * x - sine * y, motion.y + sine * x + cosine * y, turn)
