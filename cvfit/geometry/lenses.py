"""OpenCV's two lens models, and their inverse.

OpenCV's own inverse is a fixed-point iteration that says nothing when it fails, and it ignores skew.
Rays are (x, y) on the plane at distance 1. With a measuring plane, undistorted pixels are those of its view.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, exact, exact_kernel

_ANGLES = np.radians(np.linspace(0, 89.5, 896))  # off the axis, at which a model is looked at: every 0.1 degrees
_BLIP = 9  # of those. A rational model's pole and zero often all but cancel, which is no fold.
_ROUNDS, _CLOSE, _NUDGE = 30, 1e-12, 1e-7  # Newton's method: its limit, its goal, and the step of its differences


class Lens(NamedTuple):
    fisheye: bool
    terms: tuple[float, ...]  # k1 k2 p1 p2 k3 k4 k5 k6 s1 s2 s3 s4, or a fisheye's k1 to k4 and zeros
    tilt: tuple[float, ...]  # the sensor's, as a 3x3 homography
    matrix: tuple[float, ...]  # fx, skew, cx, fy, cy
    to_pixel: tuple[float, ...]  # the homography from rays to undistorted pixels
    to_ray: tuple[float, ...]  # and back
    farthest: float  # depth of the measuring plane that is used, as a multiple of the board's
    reach: float  # the rays' radius at which the model folds back on itself
    radii: Array  # of rays within that
    bent_radii: Array  # and where the radial terms put them


def lens_of(matrix: Array, distortion: Array, fisheye: bool, view: Array) -> Lens:
    *terms, tilt_x, tilt_y = np.pad(distortion, (0, 14 - len(distortion))).tolist()
    radii = np.tan(_ANGLES)
    with np.errstate(all="ignore"):
        bent = _fisheye_radius(_ANGLES, terms) if fisheye else radii * _radial_gain(radii * radii, terms)
    smooth = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(bent, _BLIP // 2, "edge"), _BLIP), axis=1)
    falls = np.flatnonzero(~(np.diff(smooth) >= 0))
    end = int(smooth[: falls[0] + 1].argmax()) + 1 if len(falls) else len(radii)
    own = tuple(matrix.ravel()[[0, 1, 2, 4, 5]].tolist())
    reach = float(radii[end - 1]) if len(falls) else math.inf
    to_pixel, to_ray = (tuple(each.ravel().tolist()) for each in (view @ matrix, np.linalg.inv(view @ matrix)))
    tilt = _tilt(tilt_x, tilt_y)
    return Lens(fisheye, tuple(terms), tilt, own, to_pixel, to_ray, math.inf, reach, radii[:end], smooth[:end])


def up_to_stretch(lens: Lens, most: float) -> Lens:
    """The lens, ending where undistorting would draw pixels out by more than this."""
    rays, taken = (np.diff(radii[:: 2 * _BLIP]) for radii in (lens.radii, lens.bent_radii))
    beyond = np.flatnonzero(rays > most * taken)
    lens = lens._replace(farthest=math.sqrt(most))  # A plane's far pixels are drawn out by the square of their depth.
    return lens._replace(reach=float(lens.radii[_BLIP + 2 * _BLIP * beyond[0]])) if len(beyond) else lens


def _tilt(about_x: float, about_y: float) -> tuple[float, ...]:
    cx, sx, cy, sy = math.cos(about_x), math.sin(about_x), math.cos(about_y), math.sin(about_y)
    return cx, 0.0, 0.0, -sx * sy, cy, 0.0, sy, -cy * sx, cy * cx


@exact
def _radial_gain(r2: Any, k: Any) -> Any:
    return (1 + r2 * (k[0] + r2 * (k[1] + r2 * k[4]))) / (1 + r2 * (k[5] + r2 * (k[6] + r2 * k[7])))


@exact
def _fisheye_radius(angle: Any, k: Any) -> Any:
    a2 = angle * angle
    return angle * (1 + a2 * (k[0] + a2 * (k[1] + a2 * (k[2] + a2 * k[3]))))


@exact
def _bent(x: float, y: float, lens: Lens) -> tuple[float, float]:
    k, t, r2 = lens.terms, lens.tilt, x * x + y * y
    if lens.fisheye:
        gain = _fisheye_radius(math.atan(math.sqrt(r2)), k) / math.sqrt(r2) if r2 else 1.0
        return gain * x, gain * y
    gain = _radial_gain(r2, k)
    u = gain * x + 2 * k[2] * x * y + k[3] * (r2 + 2 * x * x) + r2 * (k[8] + r2 * k[9])
    v = gain * y + 2 * k[3] * x * y + k[2] * (r2 + 2 * y * y) + r2 * (k[10] + r2 * k[11])
    depth = t[6] * u + t[7] * v + t[8]
    return t[0] * u / depth, (t[3] * u + t[4] * v) / depth


@exact
def _straightened(u: float, v: float, gain: float, lens: Lens) -> tuple[float, float]:
    """The ray within reach that is bent to (u, v), by Newton's method from `gain` times that. NaN if there is none."""
    x, y = gain * u, gain * v
    for _ in range(_ROUNDS):
        nudge = _NUDGE * (1 + abs(x) + abs(y))
        (a, b), (ax, bx), (ay, by) = _bent(x, y, lens), _bent(x + nudge, y, lens), _bent(x, y + nudge, lens)
        area = (ax - a) * (by - b) - (ay - a) * (bx - b)
        if abs(u - a) + abs(v - b) < _CLOSE * (1 + abs(u) + abs(v)):
            return (x, y) if area > 0 and x * x + y * y <= lens.reach**2 else (math.nan, math.nan)
        x += nudge * ((by - b) * (u - a) - (ay - a) * (v - b)) / area
        y += nudge * ((ax - a) * (v - b) - (bx - b) * (u - a)) / area
    return math.nan, math.nan


@exact
def _ray(points: Array, i: int, lens: Lens) -> tuple[float, float]:
    fx, skew, cx, fy, cy = lens.matrix
    y = (points[i, 1] - cy) / fy
    return (points[i, 0] - cx - skew * y) / fx, y


@exact
def _place(ray: tuple[float, float], lens: Lens, points: Array, i: int) -> None:
    fx, skew, cx, fy, cy = lens.matrix
    points[i, 0], points[i, 1] = fx * ray[0] + skew * ray[1] + cx, fy * ray[1] + cy


@exact
def _mapped(x: float, y: float, h: tuple[float, ...], farthest: float) -> tuple[float, float]:
    """By a homography. NaN beyond its horizon, or beyond the `farthest` depth."""
    depth = h[6] * x + h[7] * y + h[8]
    depth = depth if 0 < depth <= farthest else math.nan
    return (h[0] * x + h[1] * y + h[2]) / depth, (h[3] * x + h[4] * y + h[5]) / depth


@exact
def _first_gain(radius: float, lens: Lens) -> float:
    """What undoes the radial terms alone, from their table."""
    low, high = 0, len(lens.radii) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if lens.bent_radii[middle] < radius else (low, middle)
    return lens.radii[low] / lens.bent_radii[low] if low else 1.0


@exact_kernel
def bend(points: Array, lens: Lens, beyond: float) -> Array:
    """Where undistorted pixels were taken. Those past the fold are moved onto it, and multiplied by `beyond`."""
    taken = np.empty((len(points), 2))
    for i in range(len(points)):
        x, y = _mapped(points[i, 0], points[i, 1], lens.to_ray, lens.farthest)
        if x * x + y * y > lens.reach**2:
            share = beyond * lens.reach / math.sqrt(x * x + y * y)
            x, y = share * x, share * y
        _place(_bent(x, y, lens), lens, taken, i)
    return taken


@exact_kernel
def unbend(points: Array, lens: Lens) -> Array:
    """The reverse. NaN where no ray within reach arrives."""
    ideal = np.empty((len(points), 2))
    for i in range(len(points)):
        u, v = _ray(points, i, lens)
        x, y = _straightened(u, v, _first_gain(math.sqrt(u * u + v * v), lens), lens)
        ideal[i, 0], ideal[i, 1] = _mapped(x, y, lens.to_pixel, math.inf)
    return ideal
