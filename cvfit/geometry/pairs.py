"""What can be measured between lines: two, one and many, or many and many."""

from typing import Any

import numpy as np

from cvfit.core.compiled import Array, frozen
from cvfit.geometry import record as r
from cvfit.geometry.estimate import Estimate, from_errors
from cvfit.geometry.moments import across, along, axis_of, crossing_of
from cvfit.geometry.quantities import Quantities
from cvfit.geometry.uncertainty import offset_std_at

_PARALLEL = 1e-15  # the sine of an angle that rounding alone can make


class Pairs(Quantities):
    """The lines are taken to be fitted independently.

    With `Lines`, results have an axis for these lines and then one for the others, each against each.
    `paired=True` takes them row by row instead.
    """

    __slots__ = ()

    def intersect(self, other: "Pairs", *, paired: bool = False) -> Estimate:
        """The point where two lines cross. Two that are parallel are an error; among `Lines` they give NaN."""
        mine, theirs = self._with(other, paired)
        point = crossing(mine, theirs)
        if point.value.ndim == 1 and np.isnan(point.value[0]):
            if np.isnan(mine[r.DX] + theirs[r.DX]):
                raise ValueError("one of the two lines is not valid")
            raise ValueError("other is parallel to this line, so they do not intersect")
        return point

    def angle_to(self, other: "Pairs", *, paired: bool = False) -> Estimate:
        """The angle between two lines, from 0 to 90 degrees."""
        mine, theirs = self._with(other, paired)
        sine, cosine = _turn(mine, theirs)
        errors = ((np.degrees(np.sqrt(own[r.ANGLE_VARIANCE])), own[r.DOF]) for own in (mine, theirs))
        return from_errors(np.degrees(np.arctan2(np.abs(sine), np.abs(cosine))), *errors)

    def gap_to(self, other: "Pairs", *, paired: bool = False) -> Estimate:
        """The distance across two roughly parallel lines, taken midway between their middles."""
        mine, theirs = self._with(other, paired)
        x, y = ((a + b) / 2 for a, b in zip(_middle(mine), _middle(theirs), strict=True))
        side = np.copysign(1, _turn(mine, theirs)[1])
        gap = np.abs(across(axis_of(mine), x, y) - side * across(axis_of(theirs), x, y))
        return from_errors(gap, _sideways(mine, x, y), _sideways(theirs, x, y))

    def _with(self, other: Any, paired: bool) -> tuple[Array, Array]:
        """The fields of both, shaped to broadcast."""
        if not isinstance(other, Pairs):
            raise ValueError(f"other must be a Line or Lines, not {type(other).__name__}; see Lines.from_endpoints")
        if paired and self._record.shape != other._record.shape:
            counts = (lines._record.size // r.SIZE for lines in (self, other))
            raise ValueError("paired needs Lines of one length, not of {} and {}".format(*counts))
        return self._fields(0 if paired else other._record.ndim - 1), other._record.T


def crossing(mine: Array, theirs: Array) -> Estimate:
    """From fields. The points have (x, y) as their last axis."""
    sine = _turn(mine, theirs)[0]
    known = np.where(np.abs(sine) > _PARALLEL, 1, np.nan)
    x, y = crossing_of(axis_of(mine)._replace(dx=mine[r.DX] * known), axis_of(theirs))
    own, other = _sideways(mine, x, y), _sideways(theirs, x, y)
    # Moving one line sideways slides the crossing along the other.
    std = np.stack([np.hypot(own[0] * theirs[d], other[0] * mine[d]) / np.abs(sine) for d in (r.DX, r.DY)], axis=-1)
    dof = from_errors(None, own, other).dof
    return Estimate(frozen(np.stack([x, y], axis=-1)), frozen(std), dof[..., None] if np.ndim(dof) else dof)


def _turn(mine: Array, theirs: Array) -> tuple[Any, Any]:
    """The sine and cosine of the angle from theirs to mine."""
    return mine[r.DY] * theirs[r.DX] - mine[r.DX] * theirs[r.DY], mine[r.DX] * theirs[r.DX] + mine[r.DY] * theirs[r.DY]


def _middle(fields: Array) -> tuple[Any, Any]:
    half = (fields[r.START] + fields[r.END]) / 2
    return fields[r.X] + half * fields[r.DX], fields[r.Y] + half * fields[r.DY]


def _sideways(fields: Array, x: Any, y: Any) -> tuple[Any, Any]:
    """The line's standard error where it passes (x, y), and its degrees of freedom."""
    return offset_std_at(fields, along(axis_of(fields), x, y)), fields[r.DOF]
