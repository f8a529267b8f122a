"""How finely coordinates were recorded. Points that line up more exactly than that do so by rounding."""

import math
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, f32, inline, kernel, step
from cvfit.core.order import random_index
from cvfit.geometry.moments import Axis, across
from cvfit.geometry.solve import EPSILON

_ARITHMETIC = 16 * EPSILON  # the relative error that a few operations leave in a coordinate
_SINGLE = 2.0**-24  # the same, for one that has been in single precision
_PROBES = 64  # values
_LEVELS, _ON_LEVELS = 3, 0.75  # So many repeated values, with this share of the probes, were set or rounded.
_FAR = 1000.0  # least gaps: a value beyond such a gap is a code for no reading, such as -999
_CLEAR = 16.0  # A step is this many times its own float error. Euclid's algorithm takes any numbers down to less.
_FINE = 1 / 20  # of the values: a coarser step may be only what a few round numbers have in common
# Rounding that has split the readings between two values scatters them by up to half a step, and by 0.29 if they
# are spread evenly.
_STEPS_OF_NOISE = 0.4
_EXACT, _OFF = 5, 0.05  # So many points exactly in line, with no more than this share one step off, are not rounded.


class Lattice(NamedTuple):
    """The step that each coordinate's values are spaced by, or 0. Whole pixels have 1."""

    x: float
    y: float


NO_LATTICE = Lattice(0.0, 0.0)


@kernel
def lattice_of(points: Array) -> Lattice:
    values, steps = np.empty(min(len(points), _PROBES)), np.zeros(2)
    for column in range(2):
        _sorted_probes(points, column, values)
        steps[column] = _level_gap(values) or _common_step(values)
    return Lattice(steps[0], steps[1])


@step
def _sorted_probes(points: Array, column: int, values: Array) -> None:
    for k in range(len(values)):
        first, last = k * len(points) // len(values), (k + 1) * len(points) // len(values)
        value, place = points[first + random_index(0, k, last - first), column], k
        while place and values[place - 1] > value:
            values[place], place = values[place - 1], place - 1
        values[place] = value


@step
def _level_gap(values: Array) -> float:
    """The least gap between repeated values, if most are. This needs no even spacing, which printing spoils."""
    least, last, levels, repeats = math.inf, -math.inf, 0, 0
    for k in range(1, len(values)):
        if values[k] == values[k - 1]:
            repeats += 1
            if values[k] > last:
                least, last, levels = min(least, values[k] - last), values[k], levels + 1
    return least if levels >= _LEVELS and levels + repeats >= _ON_LEVELS * len(values) else 0.0


@step
def _common_step(values: Array) -> float:
    """The greatest common divisor of the gaps between sorted values."""
    least, whole, single = math.inf, True, True
    for k in range(len(values)):
        whole, single = whole and values[k] == np.rint(values[k]), single and values[k] == f32(values[k])
        if k and values[k] > values[k - 1]:
            least = min(least, values[k] - values[k - 1])
    precision = _SINGLE if single and not whole else EPSILON
    common, error = 0.0, 0.0
    for k in range(1, len(values)):
        gap, gap_error = values[k] - values[k - 1], precision * (abs(values[k]) + abs(values[k - 1]))
        if 0 < gap <= _FAR * least:
            common, error = _euclid(gap, gap_error, common, error)
            if not common:
                return 0.0
            steps = np.rint(gap / common)
            if gap_error < error * steps:  # A gap of many steps tells one more precisely.
                common, error = gap / steps, gap_error / steps
    coarse = common > _FINE * abs(values[len(values) // 2])
    return _euclid(1.0, 0.0, common, error)[0] if coarse else common  # That is the unit of their last digit.


@step
def _euclid(a: float, a_error: float, b: float, b_error: float) -> tuple[float, float]:
    """The greatest common divisor of two numbers with float errors, and its own error. 0 if it is lost in that."""
    while b > b_error:
        times = np.rint(a / b)
        a, a_error, b, b_error = b, b_error, abs(a - times * b), a_error + times * b_error + EPSILON * a
    return (a, a_error) if a > _CLEAR * b_error else (0.0, 0.0)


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
    """The noise that the recording alone gives these points, even if many lie exactly on the line."""
    grain, spacing, exact, off = grain_across(axis, length), step_across(lattice, axis, length), 0, 0
    if not spacing:
        return grain
    for i in range(len(points)):
        distance = abs(across(axis, points[i, 0], points[i, 1]))
        exact, off = exact + (distance <= grain), off + (grain < distance < 2 * spacing - grain)
    return grain if exact >= _EXACT and off <= max(_OFF * exact, 1) else max(_STEPS_OF_NOISE * spacing, grain)
