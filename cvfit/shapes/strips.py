"""The exact slope of a picture's rows: the one at which narrow strips across them agree best with their neighbours.

Only strips within a fifth of the picture are compared, so two columns whose rows are out of step mislead little.
"""

import math

import cv2
import numpy as np

from cvfit.core.compiled import Array, f32, kernel
from cvfit.geometry.estimate import Estimate

_TILES, _NEIGHBOURS = 5, 10  # along the longer side; strips in a tile, and as many on that each is compared with
_DOUBT = math.radians(1.5)  # in the rough direction, which columns out of step may mislead
# px. With less, sharp print agrees best at whole shifts, which pulls a small skew to 0 by up to 0.03 degrees.
_BLUR = 1.15
_SMOOTHING, _TAPS = 0.9, 7  # px, of profiles at a rough slope, so that a miss of a fifth of a degree does no harm
_ROUNDED = 0.9  # quanta: what that leaves of a step of two, as rounding and JPEG make in smooth shade
_LOOKS, _ROUNDS = 3, 3  # each from the best slope of the last; of Newton's method
_PHASE = 0.1  # px over the picture's length: pixels hide so much of a tilt, even where all tiles agree


def _width_for(lanes: Array) -> int:
    return max(min(round(max(lanes.shape) / (_TILES * _NEIGHBOURS)), len(lanes) // _NEIGHBOURS), 1)


def support_of(lanes: Array, slope: float, quantum: float) -> tuple[float, float]:
    """About the length of all that runs at this slope, times its contrast; and its share of all detail."""
    width = _width_for(lanes)
    profiles = cv2.GaussianBlur(_profiles(lanes, slope, width), (_TAPS, 1), _SMOOTHING)
    _even_out(profiles, _ROUNDED * quantum * width)
    sums = [float(np.vdot(profiles[k:], profiles[: len(profiles) - k])) for k in range(_NEIGHBOURS)]
    # A row agrees at every distance between strips, and two specks at only one.
    support = float(np.median(sums[1:]))
    return support, support / (sums[0] or 1.0)


def slope_of(lanes: Array, rough: float) -> Estimate | None:
    """In pixels along a lane, from one lane to the next. None if agreement has no peak near the rough slope."""
    width, doubt = _width_for(lanes), _DOUBT * (1 + rough * rough)
    levers = width * np.arange(1, _NEIGHBOURS + 1)[:, None] / _BLUR
    reach = math.ceil(width * _NEIGHBOURS * doubt + 4 * _BLUR)
    shifts, trials = np.arange(-reach, reach + 1) / _BLUR, np.linspace(-doubt, doubt, 4 * reach + 1)
    bells = np.exp(-0.5 * (shifts - trials[:, None, None] * levers) ** 2)
    for _ in range(_LOOKS):
        products = _products(_profiles(lanes, rough, width), reach, width * _NEIGHBOURS, width * doubt)
        change = trials[np.tensordot(bells, products.sum(axis=0)).argmax()]
        if abs(change) < doubt / 2:
            return _at_peak(products, shifts - change * levers, levers, rough + change, _PHASE / len(lanes))
        rough += change
    return None


def _at_peak(products: Array, misses: Array, levers: Array, slope: float, least: float) -> Estimate | None:
    """Newton's method. The error is from how hard the tiles then pull against each other (a sandwich estimate)."""
    for _ in range(_ROUNDS):
        bell = np.exp(-0.5 * misses**2)
        pulls = np.tensordot(products, bell * misses * levers)
        stiffnesses = np.tensordot(products, bell * (1 - misses**2) * levers**2)
        if not stiffnesses.sum() > abs(pulls.sum()) * levers.max():  # It would move by more than the blur.
            return None
        change = pulls.sum() / stiffnesses.sum()
        slope, misses = slope + change, misses - change * levers
    weights = np.maximum(stiffnesses, 0)
    dof = max(float(weights.sum() ** 2 / (weights @ weights)) - 1, 1.0)
    return Estimate(slope, math.hypot(math.sqrt(pulls @ pulls * (dof + 1) / dof) / stiffnesses.sum(), least), dof)


@kernel
def _profiles(lanes: Array, slope: float, width: int) -> Array:
    """For each strip of so many lanes, their steps in brightness, summed along the slope."""
    count, length = lanes.shape
    spare = abs(slope) * count
    profiles, steps = np.zeros((count // width, length + int(spare) + 2), np.float32), np.zeros(length + 1, np.float32)
    for u in range(len(profiles) * width):
        lane, shift = lanes[u], (spare if slope > 0 else 0.0) - slope * u
        for v in range(length - 1):
            step = lane[v + 1] - lane[v]
            steps[v + 1] = step if abs(step) < math.inf else 0
        out, share = profiles[u // width, int(shift) :], f32(shift - int(shift))
        for v in range(length):
            out[v] += steps[v + 1] + share * (steps[v] - steps[v + 1])
    return profiles


@kernel
def _even_out(profiles: Array, least: float) -> None:
    """Take roots, so that many faint rows count for more than one black edge."""
    for profile in profiles:
        for v in range(len(profile)):
            profile[v] = math.copysign(math.sqrt(max(abs(profile[v]) - f32(least), f32(0))), profile[v])


@kernel
def _products(profiles: Array, reach: int, tile: int, drift: float) -> Array:
    """For each tile, distance between two strips and shift of the second: the sum of their profiles' products."""
    count, length = profiles.shape
    down = (length - 1) // tile + 1
    products = np.zeros((((count - 1) // _NEIGHBOURS + 1) * down, _NEIGHBOURS, 2 * reach + 1))
    for first in range(count):
        for apart in range(1, min(_NEIGHBOURS + 1, count - first)):
            own_reach = min(math.ceil(apart * drift + 4 * _BLUR), reach)
            weight = 1 - apart / (_NEIGHBOURS + 1)  # Far strips are likelier to be of two columns.
            for part in range(down):
                out = products[(first + apart // 2) // _NEIGHBOURS * down + part, apart - 1]
                for shift in range(-own_reach, own_reach + 1):
                    low, high = max(part * tile, -shift), min((part + 1) * tile, length, length - shift)
                    a, b, total = profiles[first, low:high], profiles[first + apart, low + shift :], f32(0)
                    for v in range(len(a)):
                        total += a[v] * b[v]
                    out[shift + reach] += total * weight
    return products
