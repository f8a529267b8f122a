"""From points to a line's record: least squares, orthogonal or vertical, with its covariance."""

import math

from cvfit.core.compiled import Array, f64, inline, step
from cvfit.geometry import record as r
from cvfit.geometry.moments import (
    Axis,
    Moments,
    Survey,
    along,
    elongation,
    from_frame,
    principal_axis,
    shape_of,
    spread,
    survey,
)

SVD, EVD = 0, 1
FITTED, ONE_POINT, NO_DIRECTION, VERTICAL, OUT_OF_RANGE = range(5)
EPSILON = 2.220446049250313e-16


@inline
def best_axis(m: Moments, frame: Axis, method: int) -> Axis:
    """The least-squares line, from moments taken in `frame`."""
    if method == r.TLS:
        return from_frame(frame, principal_axis(m))
    # Regression on x runs along the scatter matrix times the x axis, which here is (dx, -dy).
    dx, dy = m.xx * frame.dx - m.xy * frame.dy, m.xy * frame.dx - m.yy * frame.dy
    norm = math.hypot(dx, dy)
    return from_frame(frame, Axis(m.x, m.y, dx / norm, dy / norm) if norm > 0 else Axis(m.x, m.y, 1.0, 0.0))


@step
def write_record(record: Array, seen: Survey, frame: Axis, axis: Axis, method: int) -> None:
    """Describe `axis` from a survey made in `frame`, which must run very nearly along it."""
    m = seen.moments
    if axis.dx < 0 or (axis.dx < EPSILON and axis.dy < 0):
        axis = Axis(axis.x, axis.y, -axis.dx, -axis.dy)
    cosine, sine = axis.dx * frame.dx + axis.dy * frame.dy, axis.dy * frame.dx - axis.dx * frame.dy
    major, minor = spread(m, cosine, sine), spread(m, -sine, cosine)
    freedom = seen.used - 2 if seen.used > 2 else math.nan
    # Only ratios of the sums are multiplied: a product of two would overflow at coordinates of 1e77.
    if method == r.TLS:
        # Noise also spreads the points along the line, and that part says nothing about the angle.
        angle_variance = minor / major / (freedom * (1 - minor / major) ** 2)
        rms = math.sqrt(minor / m.weight)
    else:
        angle_variance = minor / spread(m, frame.dx, -frame.dy) * (axis.dx * axis.dx / freedom)
        rms = math.sqrt(minor / m.weight) / abs(axis.dx)
    record[r.X], record[r.Y], record[r.DX], record[r.DY] = axis.x, axis.y, axis.dx, axis.dy
    centre = along(frame, axis.x, axis.y)
    first, last = (seen.low - centre) * cosine, (seen.high - centre) * cosine
    record[r.START], record[r.END] = min(first, last), max(first, last)
    record[r.COUNT], record[r.DOF], record[r.RMS] = seen.used, seen.used - 2, rms
    record[r.OFFSET_VARIANCE], record[r.ANGLE_VARIANCE] = minor / (freedom * m.weight), angle_variance
    record[r.COVARIANCE], record[r.CHI2], record[r.METHOD] = 0.0, math.nan, method
    record[r.CONTRAST] = record[r.WIDTH] = math.nan


@inline
def _span_x(record: Array, upright: Survey, origin_x: float) -> None:
    """An OLS line ends at the least and greatest x, where its vertical residuals do."""
    record[r.START] = (upright.low - (record[r.X] - origin_x)) / record[r.DX]
    record[r.END] = (upright.high - (record[r.X] - origin_x)) / record[r.DX]


@step
def describe(record: Array, points: Array, weights: Array | None, axis: Axis, method: int) -> None:
    """Write the record of a line that is already known."""
    write_record(record, survey(points, weights, axis), axis, axis, method)
    if method == r.OLS:
        _span_x(record, survey(points, weights, Axis(axis.x, axis.y, 1.0, 0.0)), axis.x)


@step
def redescribe(record: Array, points: Array, weights: Array | None, axis: Axis, method: int) -> None:
    """Take the line's place, ends, count and rms anew, and keep its errors."""
    a, b, c = record[r.OFFSET_VARIANCE], record[r.COVARIANCE], record[r.ANGLE_VARIANCE]
    dof, chi2 = record[r.DOF], record[r.CHI2]
    describe(record, points, weights, axis, method)
    record[r.OFFSET_VARIANCE], record[r.COVARIANCE], record[r.ANGLE_VARIANCE] = a, b, c
    record[r.DOF], record[r.CHI2] = dof, chi2


@inline
def _diagnose(upright: Survey, origin: Axis, method: int) -> int:
    m = upright.moments
    trace = m.xx + m.yy
    if not (abs(trace) < 1e250 and abs(origin.x) + abs(origin.y) <= 2e100) or 0 < trace < 1e-250:
        return OUT_OF_RANGE
    size, grain = math.sqrt(max(trace, 0.0) / m.weight), EPSILON * (abs(origin.x) + abs(origin.y))
    if upright.used < 2 or size <= grain / 4:
        return ONE_POINT
    if method == r.OLS:
        # Turning a horizontal line by 90 degrees leaves x this far from constant.
        blur = 4 * EPSILON * abs(origin.x)
        return VERTICAL if upright.high - upright.low <= blur or m.xx <= (EPSILON / 2) ** 2 * m.yy else FITTED
    gap = 2 * elongation(*shape_of(m))
    return NO_DIRECTION if gap <= min(1e-13 + 4 * grain / size, 0.5) else FITTED


@step
def fit(record: Array, points: Array, weights: Array | None, method: int, solver: int) -> int:
    """Fit in two passes with no copy. Returns FITTED, or why not.

    The first pass gives the scatter matrix, whose eigenvector is the EVD answer. The second centres
    the points and turns them into that frame, and one more rotation makes the two columns orthogonal:
    a one-sided Jacobi SVD. The short column is summed by itself, so it keeps its digits.
    """
    if len(points) == 0:
        return ONE_POINT
    first = 0
    if weights is not None:
        while first < len(points) - 1 and weights[first] == 0:
            first += 1
    origin = Axis(f64(points[first, 0]), f64(points[first, 1]), 1.0, 0.0)
    upright = survey(points, weights, origin)
    status = _diagnose(upright, origin, method)
    if status != FITTED:
        return status
    frame = best_axis(upright.moments, origin, method)
    seen = survey(points, weights, frame)
    axis = best_axis(seen.moments, frame, method) if method == r.TLS else frame
    if solver == EVD and method == r.TLS:
        m, axis = upright.moments, frame
        major, minor = spread(m, frame.dx, frame.dy), spread(m, -frame.dy, frame.dx)
        seen = Survey(Moments(m.weight, 0.0, 0.0, major, 0.0, minor), seen.low, seen.high, seen.used)
    write_record(record, seen, frame, axis, method)
    if method == r.OLS:
        _span_x(record, upright, origin.x)
    return FITTED


@inline
def face(record: Array, nx: float, ny: float) -> None:
    """Reverse the line, if need be, so that its normal faces (nx, ny)."""
    if ny * record[r.DX] - nx * record[r.DY] < 0:
        record[r.DX], record[r.DY] = -record[r.DX], -record[r.DY]
        record[r.START], record[r.END] = -record[r.END], -record[r.START]
        # The offset changes sign with the normal, and the angle does not.
        record[r.COVARIANCE] = -record[r.COVARIANCE]
