"""The final fit to the points that RANSAC chose."""

from typing import Any

import numpy as np

from cvfit.core.compiled import Array, frozen, kernel
from cvfit.core.words import METHODS
from cvfit.fitting.groups import fit_lines
from cvfit.geometry import record as r
from cvfit.geometry import solve
from cvfit.geometry.angles import ANY_ANGLE, clamped, excess
from cvfit.geometry.moments import Axis, axis_of
from cvfit.geometry.points import as_points, has_normals
from cvfit.ransac.rules import Rules

_ONE_SIDED = 0.8  # An edge has a brighter side if nine in ten of its normals agree.


def fitted(points: Any, labels: Array, rules: Rules) -> Array:
    """A record for each label, which is NaN if its points hold no line."""
    records, rows = fit_lines(points, labels, method=METHODS[rules.method])._record.copy(), labels >= 0
    if rules.limit is not ANY_ANGLE:
        for k, record in enumerate(records):
            keep_within_limit(record, as_points(points)[labels == k], rules)
    if has_normals(points) and not points.strokes:
        normals, labels = points.normals[rows], labels[rows]
        sides = np.sign(normals[:, 1] * records[labels, r.DX] - normals[:, 0] * records[labels, r.DY])
        for record, lead in zip(records, np.bincount(labels, sides), strict=True):
            if lead < -_ONE_SIDED * record[r.COUNT]:
                solve.face(record, record[r.DY], -record[r.DX])
    return records


def keep_within_limit(record: Array, own: Array, rules: Rules) -> None:
    """Turn a line onto its angle limit, if noise has put it just outside."""
    if excess(rules.limit, axis_of(record)) > 0:
        _turn(record, frozen(own), clamped(rules.limit, axis_of(record)), rules.method)


@kernel
def _turn(record: Array, points: Array, axis: Axis, method: int) -> None:
    solve.redescribe(record, points, None, axis, method)
