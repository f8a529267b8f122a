"""How finely coordinates were recorded. Points that line up more exactly than that do so by rounding."""

from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, inline, kernel, step
from cvfit.core.order import random_index
from cvfit.geometry.moments import Axis, across
from cvfit.geometry.solve import EPSILON

_ARITHMETIC = 16 * EPSILON  # the relative error that a few operations leave in a coordinate
_PROBES = 256  # values that must all lie on a lattice
_REMAINDER = 1e-9  # of a difference: less is what Euclid's algorithm makes of float errors
_FINEST_STEP = 1e3  # remainders: the algorithm takes any two numbers down to a few
# Rounding that has split the readings between two values scatters them by up to half a step, and by 0.29 if they
# are spread evenly.
_STEPS_OF_NOISE = 0.4
_FEW, _FEW_SHARE = 2, 0.05  # So many points one step off an exact line are strays. More are rounding.


class Lattice(NamedTuple):
    """The step that each coordinate's values are spaced by, or 0. Whole pixels have 1."""

    x: float
    y: float


NO_LATTICE = Lattice(0.0, 0.0)


@step
def _common_step(points: Array, column: int) -> float:
    """The greatest common divisor of the differences, by Euclid's algorithm."""
    common, first = 0.0, points[0, column]
    for k in range(min(len(points), _PROBES)):
        rest = abs(points[k if len(points) <= _PROBES else random_index(0, k, len(points)), column] - first)
        remainder = _REMAINDER * max(rest, common) + _ARITHMETIC * abs(first)
        while rest > remainder:
            common, rest = rest, abs(common - rest * np.rint(common / rest))
        if 0 < common < _FINEST_STEP * remainder:
            return 0.0
    return common


@kernel
def lattice_of(points: Array) -> Lattice:
    return Lattice(_common_step(points, 0), _common_step(points, 1))


@inline
def step_across(lattice: Lattice, axis: Axis, length: float) -> float:
    """How far apart the lattice's own lines can be, in this direction and over this length."""
    in_x, in_y = lattice.x * abs(axis.dy), lattice.y * abs(axis.dx)
    if length * abs(axis.dy) < lattice.y / 2:  # It stays in one row,
        return in_y
    if length * abs(axis.dx) < lattice.x / 2:  # or in one column.
        return in_x
    return min(in_x, in_y)  # Otherwise the finer coordinate fills the gaps of the other.


@inline
def grain_across(axis: Axis, length: float) -> float:
    """The float error of a distance from this line. Each coordinate counts only as far as it points across."""
    x, y = abs(axis.x) + length * abs(axis.dx), abs(axis.y) + length * abs(axis.dy)
    return _ARITHMETIC * max(x * abs(axis.dy) + y * abs(axis.dx), EPSILON * EPSILON * length)


@step
def least_noise(points: Array, lattice: Lattice, axis: Axis, length: float) -> float:
    """The noise that the recording alone gives these points, even if most lie exactly on the line."""
    grain, spacing, off = grain_across(axis, length), step_across(lattice, axis, length), 0
    for i in range(len(points) if spacing > 0 else 0):
        off += grain < abs(across(axis, points[i, 0], points[i, 1])) <= spacing + grain
    return max(_STEPS_OF_NOISE * spacing if off > max(_FEW_SHARE * len(points), _FEW) else 0.0, grain)
