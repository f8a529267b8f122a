"""From views of a chessboard to a camera with a measuring plane, and how well they determine it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np
from scipy.optimize import least_squares

from cvfit.core.compiled import Array
from cvfit.geometry.camera import Camera
from cvfit.geometry.plane import Plane, mapped
from cvfit.inspection.chessboards import View

_WORTHWHILE = 1.05  # A model with more terms must lower the residual by this factor, as it runs wilder off the board.
_STRAY, _CLOSE = 3.0, 0.3  # A view is left out at this many times the median residual, unless it is within these px.
_ROUGHEST = (0.5, 0.02)  # the largest residual: in px or squares, whichever is more
_LEAST_TILT = 5.0  # degrees between two views. Parallel ones say nothing of the focal length.
_MOST_FOCAL_DOUBT, _MOST_LENGTH_DOUBT = 0.05, 0.02  # standard errors, as shares
_REDRAWS = 12  # of the corners' noise: they tell a standard error to a fifth
_PROBES = np.linspace(0.05, 0.95, 9)  # of the picture's sides: the grid on which lengths are judged
_DECENTRED, _MOST_SIGMAS = 0.02, 6.0  # of the picture's size: how far lenses' centres are from its middle; at most
_USUAL = np.zeros(3)  # A usual lens is centred, and its k2 is the square of its k1, give or take half.
_FOLDED = 1e3  # px: the residual of a corner that a trial lens cannot reach
_FEWER_TERMS = (cv2.CALIB_FIX_K3, 0)


class Target(NamedTuple):
    points: Array  # the board's inner corners, in `unit`
    unit: str
    size: tuple[int, int]  # of the pictures


class Fit(NamedTuple):
    camera: Camera
    residuals: Array  # each view's root mean square, in px
    tilt: float = math.nan  # the most between two views, in degrees

    @property
    def residual(self) -> float:
        return math.sqrt(np.mean(self.residuals**2))


Model = Callable[..., Fit]  # from the target, each view's corners, and guesses at what those do not show


class Calibration(NamedTuple):
    camera: Camera
    residual: float
    left_out: dict[int, str]  # why, by the view's position
    length_doubts: Array  # standard errors of short lengths all over the picture, as shares; NaN past the model's fold
    focal_doubt: float


def calibrate(views: Sequence[View], square: float, unit: str, size: tuple[int, int]) -> Calibration:
    """The first view gives the plane. Raises `ValueError` for what the views cannot determine."""
    points = square * np.indices(views[0].rough.shape[:2], float)[::-1].reshape(2, -1).T
    target, kept, left_out = Target(points, unit, size), list(range(len(views))), dict[int, str]()
    while True:
        rough = _simplest(target, [views[k].rough.reshape(-1, 2) for k in kept])[1]
        corners = [views[k].corners(rough.camera) for k in kept]
        model, fit = _simplest(target, corners)
        worst, usual = int(fit.residuals.argmax()), float(np.median(fit.residuals))
        if fit.residuals[worst] <= max(_STRAY * usual, _CLOSE):
            break
        reason = f"its corners are {fit.residuals[worst]:.2f} px off, the others' {usual:.2f}; it may be bent"
        if worst == 0:
            raise ValueError(f"the first view cannot give the measuring plane: {reason}")
        left_out[kept.pop(worst)] = reason
    _check_fit(fit, views[0].side)
    lengths, focal = _doubts(model, target, corners, fit)
    _check_doubts(lengths, focal)
    return Calibration(fit.camera, fit.residual, left_out, lengths, focal)


def _simplest(target: Target, corners: Sequence[Array]) -> tuple[Model, Fit]:
    """The fit of the first model that does about as well as any; and a model that is as free, or more.

    A lens that shows no distortion on the board may yet have some beside it, so the freer one is never the simplest.
    """
    models: list[Model] = (
        [partial(_of_several, flags) for flags in _FEWER_TERMS]
        if len(corners) > 1
        else [partial(_of_one, terms) for terms in (0, 1, 4)]
    )
    fits = [model(target, corners) for model in models]
    least = min(fit.residual for fit in fits)
    first = next(k for k, fit in enumerate(fits) if fit.residual <= _WORTHWHILE * least)
    return models[max(first, 1)], fits[first]


def _of_several(flags: int, target: Target, corners: Sequence[Array], guesses: Array = _USUAL) -> Fit:
    """Zhang's method, by OpenCV. It needs no guesses."""
    board: Any = [np.pad(target.points, ((0, 0), (0, 1))).astype(np.float32)] * len(corners)
    seen, none = [each.astype(np.float32) for each in corners], np.empty(0)
    try:
        found = cv2.calibrateCameraExtended(board, seen, target.size, none, none, flags=flags | cv2.CALIB_USE_LU)
        lens = Camera(found[1], found[2], target.size)
        camera = _with_plane(target, corners[0], lambda _: lens, np.empty(0)).camera
    except (cv2.error, ValueError):
        raise ValueError(_too_alike("no lens explains them")) from None
    normals = np.array([cv2.Rodrigues(turn)[0][:, 2] for turn in found[3]])
    tilt = math.degrees(math.acos(min(np.abs(normals @ normals.T).min(), 1.0)))
    return Fit(camera, np.ravel(found[7]), tilt)


def _of_one(terms: int, target: Target, corners: Sequence[Array], guesses: Array = _USUAL) -> Fit:
    """One view cannot show the focal length, which no length on its plane depends on. It does show how lines bend.

    The terms are k1, k2 and the centre. Those that are not fitted lie `guesses` standard deviations from the usual.
    """
    size, diagonal = np.array(target.size), math.hypot(*target.size)

    def lens(numbers: Array) -> Camera:
        k1 = numbers[0] if terms else 0.0
        k2, *aside = numbers[1:] if terms > 1 else (k1 * k1 * (1 + guesses[0] / 2), *guesses[1:])
        cx, cy = (size - 1) / 2 + _DECENTRED * size * np.clip(aside, -_MOST_SIGMAS, _MOST_SIGMAS)
        matrix = np.array([[diagonal, 0, cx], [0, diagonal, cy], [0, 0, 1]])
        return Camera(matrix, np.array([k1, k2, 0, 0, 0]), target.size)

    return _with_plane(target, corners[0], lens, np.zeros(terms))


def _with_plane(target: Target, corners: Array, lens: Callable[[Array], Camera], numbers: Array) -> Fit:
    """Fit a homography from the board, and the numbers of a lens with it, to the corners as they were taken."""
    board = (target.points - target.points.mean(axis=0)) / (reach := np.ptp(target.points))
    start = cv2.findHomography(board, lens(numbers).undistort(corners))[0]

    def misses(unknowns: Array) -> Array:
        places = lens(unknowns[8:]).distort(mapped(np.append(unknowns[:8], 1).reshape(3, 3), board), strict=False)
        return np.nan_to_num(places - corners, nan=_FOLDED).ravel()

    best = least_squares(misses, [*start.ravel()[:8], *numbers], x_scale="jac")
    to_picture = np.append(best.x[:8], 1).reshape(3, 3)
    plane = Plane.facing(np.diag([reach, reach, 1]) @ np.linalg.inv(to_picture), to_picture[:2, 2], target.unit)
    return Fit(replace(lens(best.x[8:]), plane=plane), np.sqrt([2 * np.mean(best.fun**2)]))


def _doubts(model: Model, target: Target, corners: Sequence[Array], fit: Fit) -> tuple[Array, float]:
    """The relative errors of lengths and of the focal length: how far fits with noise and other guesses differ."""
    rng, probes = np.random.default_rng(0), np.dstack(np.meshgrid(_PROBES, _PROBES)) * target.size

    def sizes(camera: Camera) -> Array:
        assert camera.plane is not None
        places = camera.undistort(probes, strict=False) @ (1, 1j) * camera.plane.pixel_size
        return np.append(np.abs([np.diff(places), np.diff(places.T)]), camera.matrix[0, 0])

    noisy = ([rng.normal(each, fit.residual / math.sqrt(2)) for each in corners] for _ in range(_REDRAWS))
    redrawn = [sizes(model(target, each, rng.normal(_USUAL)).camera) for each in noisy]
    doubts = np.sqrt(np.mean(np.log(redrawn / sizes(fit.camera)) ** 2, axis=0))
    return doubts[:-1], float(doubts[-1])


def _too_alike(sign: str) -> str:
    return (
        f"the views cannot determine the lens: {sign}. Add views with the board tilted by 20 to 40 degrees, in "
        "different ways; or give the first alone, for its plane"
    )


def _check_fit(fit: Fit, side: float) -> None:
    if fit.residual > max(_ROUGHEST[0], _ROUGHEST[1] * side):
        raise ValueError(
            f"the corners are {fit.residual:.2f} px from where any camera would see them: the board must be flat and "
            "sharp, its squares square, the focus and zoom fixed, and the lens no fisheye"
        )
    if fit.tilt < _LEAST_TILT:
        raise ValueError(_too_alike("the board faces the same way in all of them"))


def _check_doubts(lengths: Array, focal: float) -> None:
    if focal > _MOST_FOCAL_DOUBT:
        raise ValueError(_too_alike(f"its focal length is uncertain by {focal:.0%}"))
    if not np.mean(lengths <= _MOST_LENGTH_DOUBT) > 0.5:
        raise ValueError(
            f"the views cannot determine lengths to {_MOST_LENGTH_DOUBT:.0%} over most of the picture: "
            "use a board that fills more of it"
        )
