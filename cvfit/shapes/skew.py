"""`find_skew`: how far a page or a picture is tilted. docs/shapes.md has the method."""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np

from cvfit.core.compiled import Array
from cvfit.core.errors import NoLineError
from cvfit.features.halving import for_opencv, shrunk
from cvfit.features.image import as_image, as_picture, brightness, normalised
from cvfit.geometry.estimate import Estimate, from_errors
from cvfit.shapes.spectrum import rough_directions
from cvfit.shapes.strips import slope_of, support_of

_MOST_PIXELS = 1_500_000  # A page is then at 60 to 120 dpi, where its rows are plain and more adds nothing.
_MOST_ROUGH_PIXELS = 400_000  # and there at 30 to 60 dpi
_SMALLEST = 16  # px along a side
_LUMA = np.array([[0.25, 0.5, 0.25]])  # `brightness`, for OpenCV to take of whole numbers
_MARGIN = 0.2  # of the picture, on each side: so far in a scanner's border may reach
_PROBES, _PLAIN = 64, 6.0  # pixels of a row that tell its median step; times the usual one, which make it an edge
# The next four were set on the families of tests/pages.py, on five real scans and on photos of streets and horizons.
_FAINTEST = 0.03  # of the picture's range: a border with less would not outweigh its print
_PLAINER, _PLAINEST = 1.7, 0.7  # times the share of detail that lines up; and a share that only drawings exceed
_LEAST_SHARE = 0.035  # Blurred noise and JPEG's blocks reach 0.03.
_USUAL = 25.0  # degrees, in which a direction loses 63% of its weight: a slanting stroke is likelier than such a page
_BLUR = 2  # pixels beside a border's edge that still show it


class Direction(NamedTuple):
    """One in which things line up, with the picture as lanes that cut across it."""

    support: float  # less, the farther it is from level
    share: float
    lanes: Array
    slope: float
    sense: int  # Swapping x and y reverses a turn.

    def skew_at(self, slope: float) -> float:
        return _folded(self.sense * math.degrees(math.atan(slope)))


def find_skew(image: Any, *, mask: Any = None) -> Estimate:
    """The tilt of a page or a picture, from its rows of text, rules and edges.

    It is in degrees, clockwise on the screen, from -45 to 45. Its error holds how much the page's parts disagree.

    Args:
        image: grey or colour, dark on bright or bright on dark. A scanner's level border is passed over.
        mask: look only where it is true.

    Raises:
        NoLineError: the page is blank, or nothing in it lines up.

    >>> y, x = np.indices((300, 400))
    >>> round(find_skew(np.sin((y - 0.05 * x) / 3) > 0.8).value, 1)
    2.9
    """
    grey, quantum = working_grey(image, mask)
    found = _directions(grey, quantum)
    if (needed := _PLAINER * found[0].share if found else 0.0) < _PLAINEST:
        # Edges whose bright side flips, as a chessboard's, cancel out. Their strength does not, but is less exact.
        strength = cv2.magnitude(*(cv2.Scharr(grey, -1, *order, scale=1 / 16) for order in ((1, 0), (0, 1))))
        of_strength = _directions(strength, quantum)
        found = of_strength if of_strength and of_strength[0].share > needed else found
    for k, best in enumerate(found):
        if (slope := slope_of(best.lanes, best.slope)) is not None:
            skew = Estimate(best.skew_at(slope.value), math.degrees(slope.std / (1 + slope.value**2)), slope.dof)
            return _despite_rivals(skew, best, found[:k] + found[k + 1 :])
    raise NoLineError("no rows, rules or edges line up: the picture may be blank")


def _directions(grey: Array, quantum: float) -> list[Direction]:
    """Best supported first."""
    found, columns = [], cv2.transpose(grey)
    for degrees in rough_directions(shrunk(grey, None, _halvings(grey, _MOST_ROUGH_PIXELS))[0], quantum):
        lanes, tilt, sense = (grey, 90 - degrees, -1) if 45 < degrees < 135 else (columns, degrees, 1)
        slope = math.tan(math.radians(tilt))
        support, share = support_of(lanes, slope, quantum)
        found.append(Direction(support * math.exp(-abs(_folded(tilt)) / _USUAL), share, lanes, slope, sense))
    return sorted((own for own in found if own.share > _LEAST_SHARE), key=lambda own: -own.support)


def _despite_rivals(skew: Estimate, best: Direction, rivals: list[Direction]) -> Estimate:
    """In perspective, other lines lean otherwise. Half the support adds no doubt, and as much adds half the way."""
    odds = (min(max(2 * rival.support / best.support - 1, 0), 1) ** 2 for rival in rivals)
    doubts = [
        own / 2 * _folded(rival.skew_at(rival.slope) - skew.value) for own, rival in zip(odds, rivals, strict=True)
    ]
    return from_errors(skew.value, (skew.std, skew.dof), (math.hypot(*doubts), math.inf))


def _folded(degrees: float) -> float:
    return (degrees + 45) % 90 - 45


def _halvings(pixels: Array, most: int) -> int:
    """The power of two by which it must shrink."""
    height, width, factor = *pixels.shape[:2], 1
    while height * width > most * factor**2 and min(height, width) >= 2 * factor * _SMALLEST:
        factor *= 2
    return factor


def working_grey(image: Any, mask: Any = None) -> tuple[Array, float]:
    """Shrunk, from 0 to 1, and NaN where it is masked or a border. And the step to which its values were rounded."""
    pixels = as_image(image)
    if pixels.dtype == bool and not np.ma.isMaskedArray(image):
        image = pixels.view(np.uint8) * np.uint8(255)  # Floats would cost eight times the memory.
    small, known = shrunk(image, mask, _halvings(pixels, _MOST_PIXELS))
    if np.shape(small)[2:] == (3,) and np.size(small) and not np.ma.isMaskedArray(small):
        small = cv2.transform(for_opencv(np.asarray(small)), _LUMA)
    picture = as_picture(small, known)
    if min(picture.pixels.shape[:2]) < _SMALLEST:
        raise NoLineError(f"a skew needs at least {_SMALLEST} x {_SMALLEST} pixels")
    if not picture.span:
        raise NoLineError("the picture is blank")
    grey = brightness(normalised(picture, picture.pixels))
    if picture.valid is not None:
        grey[~picture.valid] = np.nan
    _hide_borders(grey)
    return np.ascontiguousarray(grey), picture.quantum * picture.unit / picture.span


def _hide_borders(grey: Array) -> None:
    """Mask the exactly level and upright edges that run along most of the picture, near its sides."""
    for lanes, edges in [(lanes, _border_rows(lanes)) for lanes in (grey, grey.T)]:
        lanes[edges] = np.nan


def _border_rows(grey: Array) -> Array:
    probes = grey[:, :: grey.shape[1] // _PROBES + 1]
    steps = np.sort(np.nan_to_num(probes[2:] - probes[:-2]), axis=1)
    sizes = np.abs(steps[:, steps.shape[1] // 2])
    is_edge, inner = sizes > max(_PLAIN * np.median(sizes), _FAINTEST), round(_MARGIN * len(grey))
    is_edge[inner:-inner] = False
    return np.convolve(is_edge, np.ones(2 * _BLUR + 3))[_BLUR:-_BLUR] > 0
