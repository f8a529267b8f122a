"""What is measured between lines: corners, distances, straightness and pitches. Lengths are in pixels."""

import math
from typing import NamedTuple

import numpy as np

from cvfit.calipers.results import Measurement, Measurements
from cvfit.core.compiled import Array, kernel
from cvfit.core.errors import NoLineError
from cvfit.core.statistics import robust_scale
from cvfit.geometry.estimate import Estimate, from_errors
from cvfit.geometry.line import Line

_SKEW = 10.0  # degrees between two lines, beyond which they have no one distance
_PARALLEL = 3.0  # standard errors: lines at a smaller angle may cross on either side
_ARC, _ARC_STEPS = 0.4, 16  # of the shorter ray: the radius of the arc that marks a corner; and its points


class Dimension(NamedTuple):
    estimate: Estimate
    mark: Array | None = None  # a path that shows it


class Corner(NamedTuple):
    first: Line
    second: Line
    point: Array


def corner_of(first: Line, second: Line) -> Corner:
    angle = first.angle_to(second)
    if not angle.value > _PARALLEL * angle.std:
        raise NoLineError("its lines are parallel, so they make no corner")
    return Corner(first, second, first.intersect(second).value)


def corner_angle(corner: Corner) -> Dimension:
    """From 0 to 180 degrees, between the rays from the crossing to each line's middle."""
    a, b = (complex(*(line.endpoints.mean(axis=0) - corner.point)) for line in corner[:2])
    turn, errors = float(np.angle(b * a.conjugate())), corner.first.angle_to(corner.second)
    arc = _ARC * min(abs(a), abs(b)) * np.exp(1j * (np.angle(a) + np.linspace(0, turn, _ARC_STEPS)))
    mark = corner.point + np.column_stack([arc.real, arc.imag])
    return Dimension(Estimate(abs(math.degrees(turn)), errors.std, errors.dof), mark)


def angle_between(first: Line, second: Line) -> Dimension:
    return Dimension(first.angle_to(second), np.array([first.center, second.center]))


def distance(first: Line | Corner, second: Line | Corner) -> Dimension:
    if isinstance(first, Corner):
        return _from_corner(first, second)
    if isinstance(second, Corner):
        return _from_corner(second, first)
    if (angle := first.angle_to(second).value) > _SKEW:
        raise NoLineError(f"its lines are {angle:.0f} degrees apart, so they have no one distance")
    between = (first.endpoints + second.endpoints).mean(axis=0) / 2
    return Dimension(first.gap_to(second), np.array([first.project(between), second.project(between)]))


def _from_corner(corner: Corner, other: Line | Corner) -> Dimension:
    """Two corners may share a line, whose error then moves both."""
    end = other.point if isinstance(other, Corner) else other.project(corner.point)
    length = math.dist(corner.point, end)
    heading = other.normal if isinstance(other, Line) else (end - corner.point) / (length or 1)
    shifts = _shifts(corner, -heading) + (_shifts(other, heading) if isinstance(other, Corner) else [(other, end, 1.0)])
    parts = []
    for line in {id(line): line for line, _, _ in shifts}.values():
        levers = sum(
            gain * np.array([1, (at - line.center) @ line.direction]) for own, at, gain in shifts if own is line
        )
        parts.append((math.sqrt(max(float(levers @ line.covariance @ levers), 0.0)), line.dof))
    return Dimension(from_errors(length, *parts), np.array([corner.point, end]))


def _shifts(corner: Corner, heading: Array) -> list[tuple[Line, Array, float]]:
    """For each of its lines: the place where a sideways shift counts, and how far that moves it along `heading`."""
    gains = np.linalg.solve(np.column_stack([corner.first.normal, corner.second.normal]), heading)
    return [(corner.first, corner.point, gains[0]), (corner.second, corner.point, gains[1])]


def straightness(line: Measurement) -> Dimension:
    """The minimum zone. Its error is that of the two points that bound it."""
    if not line.seen.all():  # A deep chip or a slit leaves no more trace than that.
        raise NoLineError(f"the edge is broken, covered or masked along {1 - line.seen.mean():.0%} of its guide")
    used = line._evidence.points[line._evidence.inliers]
    return Dimension(Estimate(line.straightness, _noise_of_two(line.distance(used)), max(len(used) // 2, 1)))


@kernel
def _noise_of_two(distances: Array) -> float:
    """From the steps between neighbours, which a bend hardly changes."""
    steps = np.empty(len(distances) - 1)
    for k in range(len(steps)):
        steps[k] = abs(distances[k + 1] - distances[k])
    return robust_scale(steps, 0)


def pitch(stripes: Measurements, limits: tuple[float, float]) -> Dimension:
    """The one nearest to a limit, or furthest beyond it. Without limits, the mean."""
    if len(stripes) < 2:
        raise NoLineError(f"a pitch needs two stripes, and {len(stripes)} were found")
    if limits == (-math.inf, math.inf):
        whole, steps = distance(stripes[0], stripes[-1]), len(stripes) - 1
        return Dimension(
            Estimate(whole.estimate.value / steps, whole.estimate.std / steps, whole.estimate.dof), whole.mark
        )
    pitches = stripes.pitch[1:]
    worst = int(np.maximum(limits[0] - pitches, pitches - limits[1]).argmax())
    return distance(stripes[worst], stripes[worst + 1])
