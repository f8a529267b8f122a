"""Moving a guide with its edge or stripe from frame to frame. Places are undistorted, as complex numbers x + iy."""

import cmath
import contextlib
import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.calipers.caliper import GuideOutside
from cvfit.calipers.edge import SEARCH, measure_edges
from cvfit.calipers.results import Measurement, Stripe
from cvfit.calipers.width import measure_widths
from cvfit.core.compiled import Array
from cvfit.core.errors import NoLineError

_COASTING = 12  # frames for which a hidden edge is taken to keep its speed. It is also sought where it was last seen.
_UNLIKE = 2.5  # times the last contrast or width: it is another edge
_PIVOTING = math.pi / 4  # radians. Near a half turn, where two lines cross says nothing of how one became the other.


class Look(NamedTuple):
    """What tells an edge or a stripe from its neighbours."""

    contrast: float
    fwhm: float  # NaN for an edge

    def unlike(self, other: "Look") -> float:
        """Up to 1 for the same thing in another frame."""
        ratios = (abs(mine / theirs) for mine, theirs in zip(self, other, strict=True))
        return max((abs(math.log(ratio, _UNLIKE)) for ratio in ratios if ratio > 0), default=0.0)


class Guide(NamedTuple):
    middle: complex
    angle: float  # radians, unwrapped
    frame: int

    def onto(self, ends: Array, frame: int, near: float) -> "Guide":
        """Turned onto a line about their crossing, which keeps it on the same piece of a pendulum or a beam."""
        start, end = (complex(*point) for point in ends)
        angle = near + math.remainder(cmath.phase(end - start) - near, math.pi)
        way, back = cmath.rect(1, (self.angle + angle + math.pi) / 2), cmath.rect(1, -angle)
        return Guide(self.middle + way * ((start - self.middle) * back).imag / (way * back).imag, angle, frame)


class Track:
    """All that it knows comes through `note`, so that stored rows bring it back to where it was."""

    def __init__(self, guide: Array) -> None:
        start, end = (complex(*point) for point in guide)
        self._half, self._anchor = abs(end - start) / 2, Guide((start + end) / 2, cmath.phase(end - start), 0)
        self._seen: list[Guide] = []  # the first, and the last two
        self._frame, self._look, self._rises = 0, Look(math.nan, math.nan), True

    @property
    def has_begun(self) -> bool:
        return bool(self._seen)

    def skip(self) -> None:
        """A frame without the edge."""
        self._frame += 1

    def note(self, ends: Array, look: Look) -> tuple[float, float]:
        """A frame with it. Returns the line's shift in px from where the guide's middle first lay, and its turn."""
        guide = self._anchor.onto(ends, self._frame, (self._seen or [self._anchor])[-1].angle)
        # From a fixed anchor, no error adds up to slide the guide along the edge.
        if not self._seen or abs(guide.angle - self._anchor.angle) > _PIVOTING:
            self._anchor = guide
        first = (self._seen or [guide])[0]
        self._seen, self._look, self._frame = [first, *self._seen[-1:], guide], look, self._frame + 1
        # An edge runs with its bright side on its right.
        self._rises = (complex(*(ends[1] - ends[0])) * cmath.rect(1, -guide.angle)).real > 0
        shift = ((guide.middle - first.middle) * cmath.rect(1, -guide.angle)).imag
        return shift, math.degrees(guide.angle - first.angle)

    def follow(self, image: Array, is_stripe: bool, options: dict[str, Any]) -> Measurement:
        """What is nearest to where it should be, and most like it. `options` are the calipers'."""
        refusal = NoLineError(f"the {'stripe' if is_stripe else 'edge'} is not where it was, nor where it was heading")
        search = options.get("search", SEARCH)
        for guide in self._expected():
            with contextlib.suppress(GuideOutside):
                found = self._candidates(image, guide, is_stripe, options | {"search": search})
                refusal.search, place = found.search, (guide.middle.real, guide.middle.imag)
                alike = [
                    (line, unlike) for line in found if line.valid and (unlike := self._look.unlike(look_of(line))) <= 1
                ]
                if alike:
                    return min(alike, key=lambda pair: math.hypot(pair[0].distance(place) / search, pair[1]))[0]
        raise refusal

    def _expected(self) -> list[Guide]:
        before, last = self._seen[-2:]
        if before is last or self._frame - last.frame > _COASTING:
            return [last]
        ahead = (self._frame - last.frame) / (last.frame - before.frame)
        middle, angle = (now + ahead * (now - then) for now, then in zip(last[:2], before[:2], strict=True))
        return [Guide(middle, angle.real, self._frame), last]

    def _candidates(self, image: Array, guide: Guide, is_stripe: bool, options: dict[str, Any]) -> Any:
        places = guide.middle + cmath.rect(self._half, guide.angle) * np.array([-1, 1])
        ends, camera = np.column_stack([places.real, places.imag]), options.get("camera")
        if np.isnan(ends := ends if camera is None else camera.distort(ends, strict=False)).any():
            raise GuideOutside
        common = {name: value for name, value in options.items() if name not in ("polarity", "select", "stroke")}
        if not is_stripe:
            return measure_edges(image, *ends, polarity="dark_to_light" if self._rises else "light_to_dark", **common)
        common["search"] += np.nan_to_num(self._look.fwhm) / 2
        return measure_widths(image, *ends, stroke="bright" if self._look.contrast > 0 else "dark", **common)


def look_of(line: Measurement) -> Look:
    return Look(line.contrast, line.fwhm if isinstance(line, Stripe) else math.nan)
