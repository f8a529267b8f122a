"""What the calipers return. With a camera, all coordinates are undistorted ones."""

from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array
from cvfit.geometry.camera import Camera
from cvfit.geometry.estimate import Estimate
from cvfit.geometry.line import Evidence, Line


class Search(NamedTuple):
    """Where a caliper looked: up to `reach` pixels each side of the `(2, 2)` `guide`."""

    guide: Array
    reach: float
    camera: Camera | None = None


class Profile(NamedTuple):
    """Mean brightness and the fitted model, by distance along the line's normal."""

    distance: Array
    observed: Array
    model: Array


class Measurement(Line):
    """A measured edge. Each of `points` is the edge's position in one short stretch."""

    __slots__ = ("_blur", "_contrast", "_profile", "_search")

    def __init__(
        self, record: Array, evidence: Evidence, search: Search, profile: Profile, contrast: float, blur: float
    ) -> None:
        super().__init__(record, evidence)
        self._search, self._profile, self._contrast, self._blur = search, profile, contrast, blur

    @property
    def search(self) -> Search:
        return self._search

    @property
    def profile(self) -> Profile:
        return self._profile

    @property
    def contrast(self) -> float:
        """The step in brightness, in the image's units (linear ones after `gamma=`)."""
        return self._contrast

    @property
    def blur(self) -> float:
        """The standard deviation, in pixels, of the Gaussian blur that is as steep as this edge."""
        return self._blur

    @property
    def peak_to_valley(self) -> float:
        """Straightness: the range of the used points' distances. `rms` is their spread."""
        assert self._evidence is not None
        return float(np.ptp(self.distance(self._evidence.points[self._evidence.inliers])))

    def _summary(self) -> list[str]:
        return [*super()._summary()[:-1], f"contrast {self.contrast:.4g}", f"blur {self.blur:.2f}"]

    def _parts(self) -> tuple[Any, ...]:
        return self._record, self._evidence, self._search, self._profile, self._contrast, self._blur

    def __reduce__(self) -> tuple[Any, ...]:
        return Measurement, self._parts()


class Stripe(Measurement):
    """The centre line of a measured stripe or gap. `contrast` is negative for a dark one."""

    __slots__ = ("_sides", "_taper", "_width")

    def __init__(self, centre: Measurement, sides: tuple[Line, Line], width: Estimate, taper: Estimate) -> None:
        super().__init__(*centre._parts())
        self._sides, self._width, self._taper = sides, width, taper

    @property
    def width(self) -> float:
        """Perpendicular to the centre line, at its `center`."""
        return float(self._width.value)

    @property
    def width_std(self) -> float:
        return float(self._width.std)

    @property
    def sides(self) -> tuple[Line, Line]:
        """The two edges with their own points; the second lies on the side of `normal`."""
        return self._sides

    @property
    def taper(self) -> Estimate:
        """The angle between the sides in degrees, positive when they open along `direction`."""
        return self._taper

    def _summary(self) -> list[str]:
        return [f"width {self._width}", *super()._summary()]

    def __reduce__(self) -> tuple[Any, ...]:
        return Stripe, (Measurement(*self._parts()), self._sides, self._width, self._taper)
