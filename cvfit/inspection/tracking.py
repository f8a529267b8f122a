"""Moving a guide with its edge or stripe from frame to frame. Places are undistorted, as complex numbers x + iy."""

import cmath
import contextlib
import functools
import itertools
import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from cvfit.calipers.caliper import MOST_SEARCH, SHORTEST_GUIDE, GuideOutside
from cvfit.calipers.edge import SEARCH, measure_edges
from cvfit.calipers.results import Measurement, Stripe
from cvfit.calipers.width import measure_widths
from cvfit.core.compiled import Array
from cvfit.core.errors import NoLineError

_REMEMBERED = 8  # sightings, which tell the speed and how steady it is
_WIDEST = 8  # searches. The band widens by one for each frame without the edge, and takes as long as its square.
_UNLIKE = 2.5  # times the first or the last contrast or width: it is another edge
_RELIT = 2.0  # that, to this power, if it is just where expected: the light may have changed
_SAME = 0.75  # px between two measurements of a thing that has not moved, in a poor video
_MERGED = 5.0  # px within which the tracked edge hides another from the calipers
_FIRST, _LAST = 0, 1  # of the two sightings whose pictures are kept
_PIVOTING = math.pi / 4  # radians. Near a half turn, where two lines cross says nothing of how one became the other.


class Look(NamedTuple):
    """What tells an edge or a stripe from its neighbours."""

    contrast: float
    fwhm: float  # NaN for an edge

    def unlike(self, other: "Look") -> float:
        """Up to 1 for the same thing in another frame."""
        ratios = (abs(mine / theirs) for mine, theirs in zip(self, other, strict=True) if theirs)
        return max((abs(math.log(ratio, _UNLIKE)) for ratio in ratios if ratio > 0), default=0.0)


class Guide(NamedTuple):
    middle: complex
    angle: float  # radians, unwrapped

    def onto(self, ends: Array, near: float) -> "Guide":
        """Turned onto a line about their crossing, which keeps it on the same piece of a pendulum or a beam."""
        start, end = (complex(*point) for point in ends)
        angle = near + math.remainder(cmath.phase(end - start) - near, math.pi)
        way, back = cmath.rect(1, (self.angle + angle + math.pi) / 2), cmath.rect(1, -angle)
        return Guide(self.middle + way * ((start - self.middle) * back).imag / (way * back).imag, angle)

    def ends(self, half: float) -> Array:
        places = self.middle + cmath.rect(half, self.angle) * np.array([-1, 1])
        return np.column_stack([places.real, places.imag])


class Sighting(NamedTuple):
    frame: int  # counted from the first that was looked at
    guide: Guide
    look: Look
    rises: bool  # whether the line runs with its guide. An edge's bright side is on its own right.


class Track:
    """Where it was. All comes through `note` and `skip`, so that stored rows bring it back to the same state."""

    def __init__(self, guide: Array) -> None:
        start, end = (complex(*point) for point in guide)
        self.half, self._anchor = abs(end - start) / 2, Guide((start + end) / 2, cmath.phase(end - start))
        self.first: Sighting | None = None
        self._recent, self._frame = deque[Sighting](maxlen=_REMEMBERED), 0

    @property
    def last(self) -> Sighting:
        return self._recent[-1]

    @property
    def missed(self) -> int:
        return self._frame - self.last.frame - 1

    def skip(self) -> None:
        """A frame without the edge."""
        self._frame += 1

    def note(self, ends: Array, look: Look) -> tuple[float, float]:
        """A frame with it. Returns the line's shift in px from where the guide's middle first lay, and its turn."""
        guide = self._anchor.onto(ends, self._anchor.angle if self.first is None else self.last.guide.angle)
        # From a fixed anchor, no error adds up to slide the guide along the edge.
        if self.first is None or abs(guide.angle - self._anchor.angle) > _PIVOTING:
            self._anchor = guide
        back = cmath.rect(1, -guide.angle)
        self._recent.append(Sighting(self._frame, guide, look, (complex(*(ends[1] - ends[0])) * back).real > 0))
        self.first, self._frame = self.first or self.last, self._frame + 1
        return ((guide.middle - self.first.guide.middle) * back).imag, math.degrees(
            guide.angle - self.first.guide.angle
        )

    def expected(self) -> Guide:
        """It keeps as much of its last step as recent steps kept of theirs: all if it glides, none if it shakes."""
        steps = [
            np.array([b.guide.middle - a.guide.middle, self.half * (b.guide.angle - a.guide.angle)])
            / (b.frame - a.frame)
            for a, b in itertools.pairwise(self._recent)
        ]
        if not steps:
            return self.last.guide
        kept = sum(np.vdot(a, b).real for a, b in itertools.pairwise(steps))
        steadiness = min(max(kept / (sum(np.vdot(a, a).real for a in steps[:-1]) + _SAME**2), 0.0), 1.0)
        move, swing = steps[-1] * sum(steadiness**k for k in range(1, min(self.missed, _WIDEST) + 2))
        return Guide(self.last.guide.middle + complex(move), self.last.guide.angle + swing.real / self.half)


class Pursuit(NamedTuple):
    """The search of one frame. `before` are the pictures of the track's first and last sightings."""

    track: Track
    before: tuple[Array, Array]
    is_stripe: bool
    options: dict[str, Any]  # the calipers'

    def find(self, image: Array) -> Measurement:
        """What is nearest to where it should be, and most like it, but no fixture such as a scale's mark."""
        track, search = self.track, self.options.get("search", SEARCH)
        expected, reach = track.expected(), search * min(1 + track.missed, _WIDEST)
        refusal = NoLineError(
            f"nothing like the {'stripe' if self.is_stripe else 'edge'} shows within {reach:g} px of where it should "
            "be; if it is not hidden, raise --search"
        )
        for guide in dict.fromkeys([expected, track.last.guide]):
            found = self._candidates(image, guide.ends(track.half), reach)
            refusal.search = refusal.search or getattr(found, "search", None)
            lines = [line for line in found if line.valid]
            if len(lines) > 1:
                lines.sort(key=functools.partial(self._cost, place=guide.ends(0), reach=reach))
            for line in lines:
                if self._is_it(line, expected):
                    return line
        raise refusal

    def _cost(self, line: Measurement, place: Array, reach: float) -> float:
        """What stood there at first costs more, as an edge that has just crossed it is dragged its way."""
        return math.hypot((_apart(line, place) + _MERGED * self._stood_there(line, _FIRST)) / reach, self._unlike(line))

    def _unlike(self, line: Measurement) -> float:
        look = Look(line.contrast, line.fwhm if isinstance(line, Stripe) else math.nan)
        return min(look.unlike(sighting.look) for sighting in self._sightings())

    def _sightings(self) -> tuple[Sighting, Sighting]:
        return self.track.first or self.track.last, self.track.last

    def _is_it(self, line: Measurement, expected: Guide) -> bool:
        if not self.track.missed and _apart(line, expected.ends(self.track.half)) < _SAME:
            return self._unlike(line) <= _RELIT
        return self._unlike(line) <= 1 and not self._is_fixture(line)

    def _is_fixture(self, line: Measurement) -> bool:
        """Whether it stood in the same place both at first and at last, when the tracked edge may have hidden it."""
        from_last = _apart(line, self.track.last.guide.ends(self.track.half))
        was_hidden = self.track.missed > 0 and 2 * _SAME < from_last < _MERGED
        return self._stood_there(line, _FIRST) and (was_hidden or self._stood_there(line, _LAST))

    def _stood_there(self, line: Measurement, when: int) -> bool:
        """Whether the first or the last sighting's picture shows it in the same place, beside what is tracked."""
        if _apart(line, self._sightings()[when].guide.ends(self.track.half)) < 2 * _SAME:
            return False
        found = self._candidates(self.before[when], line.endpoints, 2 * _SAME)
        return any(other.valid and _apart(other, line.endpoints) < _SAME for other in found)

    def _candidates(self, image: Array, ends: Array, reach: float) -> Any:
        """Those with the tracked one's bright side, between ends that run either way."""
        last, camera = self.track.last, self.options.get("camera")
        ends = ends if (complex(*(ends[1] - ends[0])) * cmath.rect(1, -last.guide.angle)).real > 0 else ends[::-1]
        ends = ends if camera is None else camera.distort(ends, strict=False)
        options = {name: value for name, value in self.options.items() if name not in ("polarity", "select", "stroke")}
        if self.is_stripe:
            options |= {"stroke": "bright" if last.look.contrast > 0 else "dark"}
            reach += np.nan_to_num(last.look.fwhm) / 2
        else:
            options |= {"polarity": "dark_to_light" if last.rises else "light_to_dark"}
        with contextlib.suppress(GuideOutside):
            if math.dist(*ends) >= SHORTEST_GUIDE:  # and not NaN
                caliper: Any = measure_widths if self.is_stripe else measure_edges
                return caliper(image, *ends, **options | {"search": min(reach, MOST_SEARCH)})
        return []


def _apart(line: Measurement, places: Array) -> float:
    return float(np.abs(line.distance(places)).max())
