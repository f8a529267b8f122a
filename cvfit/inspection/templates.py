"""`Template`: finding a part again, at any place and turn, by its edges. docs/inspection.md has the method."""

import math
from typing import Any

import numpy as np

from cvfit.core.compiled import Array, frozen
from cvfit.core.errors import positive
from cvfit.features.image import as_image, as_mask
from cvfit.features.regions import region_mask
from cvfit.geometry.camera import Camera, as_camera
from cvfit.inspection.crossings import crossings
from cvfit.inspection.matching import Motion, places_of, polished
from cvfit.inspection.outlines import edges_of
from cvfit.inspection.patterns import Pattern, Sighting
from cvfit.inspection.poses import Pose

MIN_MATCH = 0.55
_SMALLEST = 48  # px: the radius to which a part is shrunk at most. Below it, clutter begins to match.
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
        self._pattern = pattern = _coarsest_pattern(reference, mask, self.camera)
        at_rest = Motion(float(pattern.origin[0]), float(pattern.origin[1]), 0.0)
        samples = pattern.outline.samples
        own = self._crossings(reference, samples, at_rest, np.zeros(len(samples)))
        self._corrections = np.where(own < math.inf, -own, math.inf)  # from the samples' places at full size

    def locate(self, image: Any, *, mask: Any = None) -> Pose:
        """The pose of the part that matches best. Of turns that fit equally well, it has the smallest.

        Raises:
            NoLineError: there is no such part, or too little of it shows.
        """
        shape, pattern = as_image(image).shape, self._pattern
        edges = edges_of(image, mask, as_camera(self.camera, shape), pattern.shrink)
        sighting = pattern.find(edges, shape[0] * shape[1] / pattern.shrink**2, self.min_match)
        motion = self._sharpened(image, sighting)
        origin, center = (frozen(pattern.shrink * np.array(place)) for place in (pattern.origin, motion[:2]))
        return Pose(origin, center, 180 - (180 - math.degrees(motion.turn)) % 360, sighting.match, self.camera)

    def _sharpened(self, image: Any, sighting: Sighting) -> Motion:
        """By the edges' places at full size; or as they were found, if those scatter less, as soft edges' do."""
        (motion, offsets, may_turn, _), outline = sighting, self._pattern.outline
        seen = offsets < math.inf
        samples, found = outline.samples[seen], offsets[seen]
        sharp = found + self._crossings(image, samples, motion, found) + self._corrections[seen]
        fits = [polished((samples, *outline[1:]), tuple(motion), each, may_turn) for each in (found, sharp)]
        return Motion(*min(fits)[1])

    def _crossings(self, image: Any, samples: Array, motion: Motion, offsets: Array) -> Array:
        places = places_of(samples, tuple(motion), offsets)
        return crossings(as_image(image), self.camera, places, self._pattern.shrink)


def _coarsest_pattern(reference: Any, mask: Any, camera: Camera | None) -> Pattern:
    """Most of a search's time goes into the picture's edges. So halve it while the part loses nothing by that."""
    pattern = finest = Pattern(edges_of(reference, mask, camera, 1), 1)
    while pattern.outline.radius >= 2 * _SMALLEST and (shrink := 2 * pattern.shrink) <= _MOST_SHRINK:
        try:
            coarser = Pattern(edges_of(reference, mask, camera, shrink), shrink)
        except ValueError:
            break
        if not coarser.stands_for(finest):
            break
        pattern = coarser
    return pattern
