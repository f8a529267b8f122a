"""`Template`: finding a part again, at any place and turn, by its edges. docs/inspection.md has the method."""

import contextlib
import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, frozen
from cvfit.core.errors import positive
from cvfit.features.edges import find_edges
from cvfit.features.halving import shrunk
from cvfit.features.image import as_image, as_mask
from cvfit.features.regions import region_mask
from cvfit.geometry.camera import Camera, as_camera
from cvfit.geometry.points import Features
from cvfit.inspection.crossings import crossings
from cvfit.inspection.matching import Motion, places_of, polished
from cvfit.inspection.outlines import edges_of, strong_edges
from cvfit.inspection.patterns import Pattern, Sighting
from cvfit.inspection.poses import Pose
from cvfit.inspection.scouts import Scout
from cvfit.inspection.teaching import Centred, edges_of_part

MIN_MATCH = 0.55
_SMALLEST = 48  # px: the radius to which a part is shrunk at most. Below it, clutter begins to match.
# Of a busy part's radius, in the order tried. With less than the first, some of a grille shows at some turns.
_BLURS = 1 / np.array([22, 16, 32, 64])
_HIDDEN = 2.0  # times as many strong edges as were found, in as much room: most were passed over
_MOST_SHRINK = 8  # From there on, reading the picture once takes most of the time.


class Template:
    """A part's edges, learnt from one picture of it.

    Args:
        reference: a picture of a good part: grey, colour or with alpha, of any real type.
        region: where the part is, if other things show too: `(x, y, width, height)`, or a polygon's corners.
        mask: learn only where it is true.
        camera: see `detect_lines`. With a measuring plane, the part may lie anywhere under a tilted camera.
        min_match: the share of its edges that must be found. Raise it to tell parts of similar kinds apart.

    Raises:
        ValueError: the reference shows no edges that could fix a position.
    """

    def __init__(
        self, reference: Any, *, region: Any = None, mask: Any = None, camera: Any = None, min_match: float = MIN_MATCH
    ) -> None:
        shape = as_image(reference).shape
        self.camera, self.min_match = as_camera(camera, shape), positive("min_match", min_match, at_most=1)
        if region is not None:
            mask = region_mask(region, shape[1], shape[0]) & (True if mask is None else as_mask(mask, shape))
        taught, part = _with_its_finder(Reference(reference, mask, self.camera))
        self._finder, pattern = taught.finder, _coarsest_pattern(taught, part)
        self._pattern = pattern
        at_rest = Motion(float(pattern.origin[0]), float(pattern.origin[1]), 0.0)
        samples = pattern.outline.samples
        own = self._crossings(reference, samples, at_rest, np.zeros(len(samples)))
        self._corrections = np.where(own < math.inf, -own, math.inf)  # from the samples' places at full size

    def locate(self, image: Any, *, mask: Any = None) -> Pose:
        """The pose of the part that matches best. Of turns that fit equally well, it has the smallest.

        Raises:
            NoLineError: there is no such part, or too little of it shows.
        """
        shape, pattern, scout = as_image(image).shape, self._pattern, self._pattern.scout
        camera, (small, known) = as_camera(self.camera, shape), shrunk(image, mask, pattern.shrink)
        edges = scouted = edges_of(self._finder(small, mask=known), camera, pattern.shrink, shape)
        if scout.smoothing is not None:
            small, known = shrunk(small, known, scout.shrink // pattern.shrink)
            scouted = edges_of(find_edges(small, mask=known, smoothing=scout.smoothing), camera, scout.shrink, shape)
        area = shape[0] * shape[1] / pattern.shrink**2
        sighting = pattern.find(edges, scout.candidates(scouted), area, self.min_match)
        motion, turn_std = self._sharpened(image, sighting)
        origin, center = (frozen(pattern.shrink * np.array(place)) for place in (pattern.origin, motion[:2]))
        angle = 180 - (180 - math.degrees(motion.turn)) % 360
        return Pose(origin, center, angle, math.degrees(turn_std), sighting.match, camera)

    def _sharpened(self, image: Any, sighting: Sighting) -> tuple[Motion, float]:
        """By the edges' places at full size; or as they were found, if those scatter less, as soft edges' do."""
        (motion, offsets, may_turn, _), outline = sighting, self._pattern.outline
        seen = offsets < math.inf
        samples, found = outline.samples[seen], offsets[seen]
        sharp = found + self._crossings(image, samples, motion, found) + self._corrections[seen]
        fits = [polished((samples, *outline[1:]), tuple(motion), each, may_turn) for each in (found, sharp)]
        _, turn_std, fields = min(fits)
        return Motion(*fields), turn_std if may_turn else 0.0

    def _crossings(self, image: Any, samples: Array, motion: Motion, offsets: Array) -> Array:
        places = places_of(samples, tuple(motion), offsets)
        return crossings(as_image(image), self.camera, places, self._pattern.shrink)


class Reference(NamedTuple):
    image: Any
    mask: Any
    camera: Camera | None
    finder: Callable[..., Features] = find_edges

    def part(self, shrink: int, finder: Callable[..., Features] | None = None) -> Centred:
        image, mask = shrunk(self.image, self.mask, shrink)
        found = (finder or self.finder)(image, mask=mask)
        return edges_of_part(edges_of(found, self.camera, shrink, np.shape(self.image)))


def _with_its_finder(reference: Reference) -> tuple[Reference, Centred]:
    """A fine grille passes for texture, and takes the outline beside it along. Its edges are told by their strength."""
    part = reference.part(1)
    with contextlib.suppress(ValueError):
        strong = reference.part(1, strong_edges)
        if len(strong.edges) > _HIDDEN * len(part.edges) * max(strong.radius / part.radius, 1) ** 2:
            return reference._replace(finder=strong_edges), strong
    return reference, part


def _coarsest_pattern(reference: Reference, part: Centred) -> Pattern:
    """Most of a search's time goes into the picture's edges. So halve it while the part loses nothing by that."""
    blurred = None if part.is_plain else _blurred_scout(reference, part.radius)
    pattern = finest = Pattern(part, 1, blurred or Scout(part, 1))
    most = _MOST_SHRINK if blurred is None else min(blurred.shrink, _MOST_SHRINK)
    with contextlib.suppress(ValueError):  # Too little of it is left.
        while pattern.outline.radius >= 2 * _SMALLEST and (shrink := 2 * pattern.shrink) <= most:
            part = reference.part(shrink)
            if not (coarser := Pattern(part, shrink, blurred or Scout(part, shrink))).stands_for(finest):
                break
            pattern = coarser
    return pattern


def _blurred_scout(reference: Reference, radius: float) -> Scout | None:
    """In the first blur that makes the part plain, and leaves it an outline. None if there is no such."""
    for blur in (blur for blur in (radius * _BLURS).tolist() if blur >= 1):
        shrink = 2 ** math.floor(math.log2(blur))
        with contextlib.suppress(ValueError):
            if (part := reference.part(shrink, partial(find_edges, smoothing=blur / shrink))).is_plain:
                return Scout(part, shrink, blur / shrink)
    return None
