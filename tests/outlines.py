"""Masks and contours of known polygons, each family with a severity drawn at random."""

import cv2
import numpy as np
from scipy import ndimage
from skimage.measure import find_contours, grid_points_in_poly

SHAPES = {
    "card": [(-1, -0.63), (1, -0.63), (1, 0.63), (-1, 0.63)],
    "page": [(-0.6, -0.8), (0.55, -0.9), (0.9, 0.8), (-0.8, 0.7)],
    "ell": [(-0.8, -0.8), (0, -0.8), (0, 0.1), (0.8, 0.1), (0.8, 0.8), (-0.8, 0.8)],
    "arrow": [(-1, -0.3), (0.1, -0.3), (0.1, -0.8), (1, 0), (0.1, 0.8), (0.1, 0.3), (-1, 0.3)],
    "wedge": [(-1, -0.5), (1, 0), (-1, 0.5)],
    "star": [(np.cos(k * np.pi / 5) / (1 + k % 2), np.sin(k * np.pi / 5) / (1 + k % 2)) for k in range(10)],
    "octagon": [(np.cos(k * np.pi / 4), np.sin(k * np.pi / 4)) for k in range(8)],
}


def placed(rng, shape=None, radius=None, turn=None):
    """Corners, clockwise on the screen, and the side of a square picture that holds them."""
    shape = SHAPES[rng.choice(list(SHAPES))] if shape is None else SHAPES[shape] if isinstance(shape, str) else shape
    radius, turn = radius or rng.uniform(90, 220), rng.uniform(0, 360) if turn is None else turn
    corners = np.array(shape) @ (1, 1j) * radius * np.exp(1j * np.radians(turn))
    size = int(2 * abs(corners).max()) + 40
    return np.c_[corners.real, corners.imag] + size / 2 + rng.uniform(-3, 3, 2), size


def filled(corners, size, block=1.0):
    """The pixels whose centres are inside; or the same for a smaller mask, which is then enlarged."""
    small = round(size / block)
    mask = grid_points_in_poly((small, small), (corners[:, ::-1] + 0.5) * small / size - 0.5)
    return cv2.resize(mask.astype(np.uint8), (size, size), interpolation=cv2.INTER_NEAREST_EXACT) > 0


def covered(corners, size):
    """The share of each pixel that is inside."""
    fine = cv2.fillPoly(np.zeros((8 * size,) * 2, np.uint8), [np.rint(64 * corners + 28).astype(int)], 255, shift=3)
    return cv2.resize(fine, (size, size), interpolation=cv2.INTER_AREA)


def signed_distance(mask):
    return ndimage.distance_transform_edt(mask) - ndimage.distance_transform_edt(~mask) + 0.5 - mask


def rounded(mask, radius):
    """At its convex corners."""
    return ndimage.distance_transform_edt(ndimage.distance_transform_edt(mask) <= radius) <= radius


def clean(rng):
    corners, size = placed(rng)
    return filled(corners, size), corners


def tiny(rng):
    corners, size = placed(rng, rng.choice(["card", "page", "ell", "wedge"]), rng.uniform(12, 30))
    return filled(corners, size), corners


def nearly_level(rng):
    corners, size = placed(rng, rng.choice(["card", "ell", "octagon"]), turn=rng.choice([0, 45]) + rng.normal(0, 0.5))
    return filled(corners, size), corners


def blocky(rng):
    corners, size = placed(rng)
    return filled(corners, size, rng.uniform(2, size / 45)), corners


def blocky_and_level(rng):
    corners, size = placed(rng, rng.choice(["card", "ell", "arrow"]), turn=rng.choice([-1, 1]) * rng.uniform(3, 6))
    return filled(corners, size, rng.integers(2, 9)), corners


def soft(rng):
    """A network's probabilities: small, and then smoothly enlarged."""
    corners, size = placed(rng)
    small = round(size / rng.uniform(1, 6))
    shares = cv2.resize(filled(corners, size).astype(np.float32), (small, small), interpolation=cv2.INTER_AREA)
    return cv2.resize(ndimage.gaussian_filter(shares, rng.uniform(0, 1.2)), (size, size)), corners


def soft_and_cut(rng):
    shares, corners = soft(rng)
    return shares > 0.5, corners


def wavy(rng):
    corners, size = placed(rng)
    waves = ndimage.gaussian_filter(rng.normal(size=(size, size)), rng.uniform(1, 8))
    return signed_distance(filled(corners, size)) + waves / waves.std() * rng.uniform(0.3, size / 300) > 0, corners


def speckled(rng):
    mask, corners = clean(rng)
    return mask ^ (rng.random(mask.shape) < rng.uniform(0.002, 0.04)), corners


def round_corners(rng):
    corners, size = placed(rng, rng.choice(["card", "page"]))
    return rounded(filled(corners, size), rng.uniform(3, size / 12)), corners


def jpeg(rng):
    mask, corners = clean(rng)
    data = cv2.imencode(".jpg", 255 * mask.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 98))])[1]
    return cv2.imdecode(data, cv2.IMREAD_GRAYSCALE), corners


def skimage_contour(rng):
    mask, corners = (clean, blocky)[rng.integers(2)](rng)
    return max(find_contours(mask, 0.5), key=len)[:, ::-1], corners


def noisy_contour(rng):
    """In any unit, about any origin."""
    corners, size = placed(rng)
    ends = zip(corners, np.roll(corners, -1, axis=0), strict=True)
    step = rng.uniform(0.5, 5)
    points = np.vstack([np.linspace(a, b, int(np.hypot(*(b - a)) / step), endpoint=False) for a, b in ends])
    return np.roll(rng.normal(points, rng.uniform(0, 1)), rng.integers(size), axis=0), corners


def under_thumbs(rng):
    """For `sides=4`. One or two thumbs take bites from it or stick out of it, at a side or a corner."""
    corners, size = placed(rng, rng.choice(["card", "page"]))
    mask = rounded(filled(corners, size), rng.uniform(1, size / 20)).astype(np.uint8)
    for side in rng.choice(4, rng.integers(1, 3), replace=False):
        place = corners[side] + rng.uniform(0, 1) * (corners[side - 1] - corners[side])
        cv2.circle(mask, np.rint(place).astype(int).tolist(), int(rng.uniform(8, size / 13)), int(rng.integers(2)), -1)
    return mask, corners


def in_a_hand(rng):
    """For `sides=4`. Fingers or a whole arm are part of the mask, up to the picture's border."""
    corners, size = placed(rng, "card", rng.uniform(70, 150))
    corners, size = corners + (margin := int(rng.integers(300))), size + 2 * margin
    mask, side = rounded(filled(corners, size), rng.uniform(1, 15)).astype(np.uint8), rng.integers(4)
    along = corners[side] - corners[side - 1]
    start = corners[side - 1] + rng.uniform(0.25, 0.75) * along
    end = start + rng.uniform(0.3, 5) * (along[::-1] * (1, -1) + rng.uniform(-0.4, 0.4) * along)
    cv2.line(mask, *np.rint([start, end]).astype(int).tolist(), 1, int(rng.uniform(0.1, 0.45) * np.hypot(*along)))
    return mask, corners


def cut_off(rng):
    """For `sides=4`. One corner lies outside the picture."""
    corners, size = placed(rng, rng.choice(["card", "page"]), turn=rng.uniform(15, 75))
    first, second = np.sort(corners[:, 1])[:2]
    top = int(first + rng.uniform(0.1, 0.7) * (second - first))
    return filled(corners, size)[top:], corners - (0, top)


def receipt(rng):
    """For `sides=4`. A thumb hides up to half of its narrow end."""
    width = rng.uniform(0.12, 0.3)
    corners, size = placed(rng, [(-1, -width), (1, -width), (1, width), (-1, width)], rng.uniform(200, 300))
    end, mask = corners[2] - corners[1], filled(corners, size).astype(np.uint8)
    start = corners[1] + rng.uniform(0.4, 0.6) * end
    line = np.rint([start, start + rng.uniform(0, 1) * end[::-1] * (-1, 1)]).astype(int).tolist()
    return cv2.line(mask, *line, 0, int(rng.uniform(0.2, 0.5) * np.hypot(*end))), corners


OF_FOUR = (under_thumbs, in_a_hand, cut_off, receipt)
FAMILIES = (
    *(clean, tiny, nearly_level, blocky, blocky_and_level, soft, soft_and_cut, wavy, speckled, round_corners, jpeg),
    *(skimage_contour, noisy_contour, *OF_FOUR),
)


def errors(polygon, corners):
    """Of each of its corners, from the true ones in the same order."""
    return polygon.corners - np.roll(corners, -np.hypot(*(corners - polygon.corners[0]).T).argmin(), axis=0)
