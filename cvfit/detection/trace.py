"""Growing straight pieces along crest points, by running sums.

A piece starts at a free point and walks along its own fitted line, one cell of the map at a time.
"""

import math
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, f32, f64, i64, inline, kernel, u32, u64
from cvfit.detection import pieces as p
from cvfit.detection.blocks import cell_of, cells_at, in_cells, walk_of
from cvfit.features.gradient import COLUMNS, NX, NY, STRENGTH, X, Y
from cvfit.geometry.moments import Moments, centred

FEWEST_POINTS = 3
_FACING = math.cos(math.radians(26))  # between a point's normal and its line's
_SEED_FACING = math.cos(math.radians(10.5))
_SKIPS = 1  # More steps than this without a point end the walk.
_STEER = 12.0  # px²: the seed's normal counts like a few points


class Tolerance(NamedTuple):
    noise: float  # A point of strength s may be off by a further noise / s pixels.
    base: float  # how far even a strong point may lie from its line


class Course(NamedTuple):
    """The line that a walk follows: a point on it and its unit normal."""

    x: float
    y: float
    nx: float
    ny: float


class Sums(NamedTuple):
    """Over a piece's points, from its first: u runs along the walk's major axis, v along the other."""

    n: float
    u: float
    v: float
    uu: float
    uv: float
    vv: float


@inline
def _added(s: Sums, u: float, v: float) -> Sums:
    return Sums(s.n + 1, s.u + u, s.v + v, s.uu + u * u, s.uv + u * v, s.vv + v * v)


@inline
def _regress(sums: Sums, seed_slope: float) -> tuple[float, float]:
    """Where to walk: v at u = 0, and dv/du. While the points are few, the seed's own normal steers."""
    m = centred(*sums)
    slope = (m.xy + _STEER * seed_slope) / (m.xx + _STEER)
    return m.y - slope * m.x, slope


@inline
def _continues(table: Array, owner: int, course: Course, two_sided: bool, facing: float, rule: Tolerance) -> bool:
    """Whether a cell holds a free point that lies on the course and faces like it."""
    if owner <= 0:
        return False
    i = u32(owner - 1)
    cosine = table[i, NX] * course.nx + table[i, NY] * course.ny
    if cosine < facing and not (two_sided and -cosine >= facing):
        return False
    distance = abs((table[i, X] - course.x) * course.nx + (table[i, Y] - course.y) * course.ny)
    return (distance - rule.base) * abs(table[i, STRENGTH]) <= rule.noise


@inline
def _grow(
    table: Array, cells: Array, shape: tuple[int, int], seed: int, rule: Tolerance, members: Array
) -> tuple[Sums, int, int]:
    """Claim the seed's piece and list it in `members`. Returns its sums and its two end points."""
    nx, ny, two_sided = table[seed, NX], table[seed, NY], table[seed, STRENGTH] < 0
    wide = abs(ny) >= abs(nx)
    column_u, column_v = u64(not wide), u64(wide)
    u0, v0, side = table[seed, column_u], table[seed, column_v], table[seed, u64(NX) + column_v]
    slope = f64(-table[seed, u64(NX) + column_u] / side)
    sums, seed_slope, walk = Sums(1.0, 0.0, 0.0, 0.0, 0.0, 0.0), slope, walk_of(u0, v0, slope, wide, shape)
    here = there = (seed, int(in_cells(u0)))  # each end's point and its step
    # Most seeds lie in texture or on curves, and one strict look ahead is enough to tell.
    first, second = cells_at(walk, here[1] + 1)
    course = Course(table[seed, X], table[seed, Y], nx, ny)
    if not (
        _continues(table, cells[first], course, two_sided, _SEED_FACING, rule)
        or _continues(table, cells[second], course, two_sided, _SEED_FACING, rule)
    ):
        return sums, seed, seed
    members[0], count, refit_at, heading, legs = seed, 1, 3, 1, 0
    while True:
        before, major, last = count, here[1], here[1]
        while (major - last) * heading <= _SKIPS:
            major += heading
            first, second = cells_at(walk, major)
            if not _continues(table, cells[first], course, two_sided, _FACING, rule):
                first, second = second, first
                if not _continues(table, cells[first], course, two_sided, _FACING, rule):
                    continue
            elif abs(course.nx * course.ny) > 0.35 and _continues(
                table, cells[second], course, two_sided, _FACING, rule
            ):
                cells[second] = 0  # A diagonal edge passes through both.
            i, cells[first] = u32(cells[first] - 1), 0
            u, v = f64(table[i, column_u] - u0), f64(table[i, column_v] - v0)
            sums, members[u64(count)], count, last = _added(sums, u, v), i, count + 1, major
            if count == refit_at:
                (offset, slope), refit_at = _regress(sums, seed_slope), 2 * count
                walk = walk_of(u0, v0 + offset, slope, wide, shape)
                v1, normal_v = f32(v0 + offset), math.copysign(f32(1 / math.sqrt(1 + slope * slope)), side)
                normal_u = f32(-slope) * normal_v
                course = Course(u0, v1, normal_u, normal_v) if wide else Course(v1, u0, normal_v, normal_u)
        here = (i64(members[count - 1]), last) if count > before else here
        here, there, heading, legs = there, here, -heading, legs + 1
        if legs >= 2 and count <= before + 3:  # Otherwise the line has moved: try its other end again.
            break
    return (sums if wide else Sums(sums.n, sums.v, sums.u, sums.vv, sums.uv, sums.uu)), here[0], there[0]


@inline
def _summarise(
    table: Array, widths: Array, members: Array, points: Array, piece: Array, cells: Array, columns: int, label: int
) -> None:
    """Copy the members' positions to `points`, and sum what merging needs to know of them."""
    strength = side_x = side_y = width = 0.0
    for k in range(len(members)):
        i = u64(members[k])
        points[k, 0], points[k, 1], sided = table[i, X], table[i, Y], f32(table[i, STRENGTH] > 0)
        cells[u64(cell_of(table, i, columns))] = label
        strength += abs(table[i, STRENGTH])
        side_x, side_y = side_x + sided * table[i, NX], side_y + sided * table[i, NY]
        if len(widths):
            side_x, width = side_x + math.copysign(1.0, widths[i]), width + abs(widths[i])
    piece[p.STRENGTH], piece[p.SIDE_X], piece[p.SIDE_Y], piece[p.WIDTH] = strength, side_x, side_y, width


@kernel
def trace(
    table: Array,
    widths: Array,
    seeds: Array,
    owners: Array,
    rule: Tolerance,
    points: Array,
    pieces: Array,
    starts: Array,
    state: Array,
) -> bool:
    """Fill `pieces`; piece k's points are `points[starts[k]:starts[k + 1]]`.

    `state` holds the next seed and the number of pieces. Returns False, to be called again with a
    longer table, when `pieces` is full.
    """
    cells, members = owners.reshape(-1), np.empty(max(owners.shape) + 1, np.int32)
    for n in range(state[0], len(seeds) if table.shape[1] == COLUMNS else 0):
        seed, k = u32(seeds[n]), state[1]
        cell = u64(cell_of(table, seed, owners.shape[1]))
        if cells[cell] != seed + 1:
            continue
        if k == len(pieces):
            state[0] = n
            return False
        sums, first, last = _grow(table, cells, owners.shape, i64(seed), rule, members)
        count = int(sums.n)
        if count < FEWEST_POINTS:
            continue
        m = centred(*sums)
        p.store_moments(pieces, k, Moments(m.weight, m.x + table[seed, X], m.y + table[seed, Y], m.xx, m.xy, m.yy))
        pieces[k, p.X1], pieces[k, p.Y1] = table[first, X], table[first, Y]
        pieces[k, p.X2], pieces[k, p.Y2] = table[last, X], table[last, Y]
        _summarise(table, widths, members[:count], points[starts[k] :], pieces[k], cells, owners.shape[1], -(k + 1))
        starts[k + 1], state[1] = starts[k] + count, k + 1
    return True
