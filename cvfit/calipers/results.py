"""What the calipers return. With a camera, all coordinates are undistorted ones."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, frozen
from cvfit.geometry import record as r
from cvfit.geometry.camera import Camera
from cvfit.geometry.estimate import Estimate
from cvfit.geometry.line import Evidence, Line
from cvfit.geometry.lines import Lines
from cvfit.geometry.zone import minimum_zone

_LEAST_DEFECT, _DEFECT_SIGMAS = 0.3, 4.0  # A defect is at least this many px, and this many times the edge's rms.
SEEN, LOST, HIDDEN = range(3)  # A stretch shows the edge, does not, or is masked.
_GAP = 2  # beside the signs of burrs and chips
_MEASURED = ("width", "width_std", "width_dof", "fwhm", "blur", "peak_to_valley", "straightness")  # for `to_dict`


class Search(NamedTuple):
    """Where a caliper looked: up to `reach` pixels each side of the `(2, 2)` `guide`."""

    guide: Array
    reach: float
    camera: Camera | None = None


class Profile(NamedTuple):
    """Mean brightness and the symmetric model of it, by distance along the line's normal."""

    distance: Array
    observed: Array
    model: Array


class Defect(NamedTuple):
    """A burr or a chip: its farthest point, that point's signed distance from the line, and its length along it.

    The `size` of a gap is NaN: there the edge is covered, or over 40 px off.
    """

    x: float
    y: float
    size: float
    length: float


class Details(NamedTuple):
    search: Search
    profile: Array
    blur: float
    seen: Array  # for each point, used or not: SEEN, LOST or HIDDEN


class Measurement(Line):
    """A measured edge. Each of `points` is the edge's position in one short stretch."""

    __slots__ = ("_details",)
    _evidence: Evidence

    def __init__(self, record: Array, evidence: Evidence, details: Details) -> None:
        super().__init__(record, evidence)
        self._details = details

    @property
    def search(self) -> Search:
        return self._details.search

    @property
    def profile(self) -> Profile:
        return Profile(*frozen(self._details.profile))

    @property
    def blur(self) -> float:
        """The standard deviation, in pixels, of the Gaussian blur that is as steep as this edge."""
        return self._details.blur

    @property
    def seen(self) -> Array:
        """Which of `points` are on the edge, be it on a burr. At the others it is masked, covered or missing."""
        return frozen(self._details.seen == SEEN)

    @property
    def peak_to_valley(self) -> float:
        """The range of the used points' distances, without burrs and chips. `rms` is their spread."""
        return float(np.ptp(self.distance(self._evidence.points[self._evidence.inliers]))) if self.valid else math.nan

    @property
    def straightness(self) -> float:
        """The width of the narrowest zone that holds every point on the edge, burrs and chips included."""
        along, across, _ = self._coordinates(self._evidence.points[self.seen])
        return minimum_zone(along, across) if self.valid else math.nan

    @property
    def defects(self) -> tuple[Defect, ...]:
        """The burrs, chips and gaps that the fit left out, in order along the guide."""
        (points, used, _), seen, found = self._evidence, self._details.seen, []
        distances = np.where(seen == SEEN, self.distance(points), math.nan)
        least, inner = max(_LEAST_DEFECT, _DEFECT_SIGMAS * self.rms), np.flatnonzero(used)
        sides = np.where(seen == LOST, _GAP, 1 * (distances > least) - (distances < -least)) * ~used
        for side, run in itertools.groupby(range(len(points)), sides.__getitem__):
            rows = list(run)
            # A single lost stretch is dust or the wall of a chip, and beyond the used ones the edge has ended.
            is_gap = side == _GAP and len(rows) > 1 and inner[0] < rows[0] < inner[-1]
            if is_gap or abs(side) == 1:
                row = rows[len(rows) // 2 if is_gap else np.abs(distances[rows]).argmax()]
                spacing = abs((points[-1] - points[0]) @ self.direction) / (len(points) - 1)
                found.append(Defect._make(map(float, (*points[row], distances[row], len(rows) * spacing))))
        return tuple(found)

    def _columns(self) -> dict[str, Any]:
        return super()._columns() | {name: getattr(self, name, math.nan) for name in _MEASURED}

    def _cells(self) -> dict[str, Any]:
        return super()._cells() | {"blur": self.blur, "straightness": self.straightness}

    def _summary(self) -> list[str]:
        return [*super()._summary()[:-1], f"contrast {self.contrast:.4g}", f"blur {self.blur:.2f}"]

    def __reduce__(self) -> tuple[Any, ...]:
        return Measurement, (self._record, self._evidence, self._details)


class Sizes(NamedTuple):
    sides: tuple[Measurement, ...]
    width: Estimate
    fwhm: float
    taper: Estimate


class Stripe(Measurement):
    """The centre line of a measured stripe or gap. `contrast` is negative for a dark one."""

    __slots__ = ("_sizes",)

    def __init__(self, centre: Measurement, sizes: Sizes) -> None:
        super().__init__(centre._record, centre._evidence, centre._details)
        self._sizes = sizes

    @property
    def width(self) -> float:
        """Perpendicular to the centre line, at its `center`. NaN if the stripe is too thin for its blur."""
        return float(self._sizes.width.value)

    @property
    def width_std(self) -> float:
        return float(self._sizes.width.std)

    @property
    def width_dof(self) -> float:
        """The degrees of freedom behind `width_std`. `dof` is the centre line's."""
        return float(self._sizes.width.dof)

    @property
    def fwhm(self) -> float:
        """The full width at half height, blur included."""
        return self._sizes.fwhm

    @property
    def sides(self) -> tuple[Measurement, ...]:
        """The two edges with their own points; the second lies on the side of `normal`."""
        return self._sizes.sides

    @property
    def taper(self) -> Estimate:
        """The angle between the sides in degrees, positive when they open along `direction`."""
        return self._sizes.taper

    @property
    def defects(self) -> tuple[Defect, ...]:
        """Those of the first side, then the second's."""
        return tuple(defect for side in self.sides for defect in side.defects)

    def _cells(self) -> dict[str, Any]:
        return super()._cells() | {"width": self._sizes.width, "fwhm": self.fwhm}

    def _summary(self) -> list[str]:
        size = f"fwhm {self.fwhm:.3g}" if math.isnan(self.width) else f"width {self._sizes.width}"
        return [size, *super()._summary()]

    def __reduce__(self) -> tuple[Any, ...]:
        return Stripe, (Measurement(self._record, self._evidence, self._details), self._sizes)


def _each(name: str) -> property:
    def values(self: "Measurements") -> Array:
        return frozen(np.array([getattr(item, name, math.nan) for item in self._items], float))

    return property(values, doc=f"Each one's `{name}`.")


class Measurements(Lines):
    """The edges or stripes of one band. An integer index gives the `Measurement` or `Stripe` itself."""

    __slots__ = ("_items", "_search")

    def __init__(self, items: Sequence[Measurement], search: Search) -> None:
        super().__init__(*table_of(items, search.camera))
        self._items, self._search = tuple(items), search

    blur, peak_to_valley, straightness = map(_each, ("blur", "peak_to_valley", "straightness"))
    width, width_std, width_dof, fwhm = map(_each, ("width", "width_std", "width_dof", "fwhm"))  # NaN for edges

    @property
    def search(self) -> Search:
        return self._search

    @property
    def defects(self) -> tuple[tuple[Defect, ...], ...]:
        return tuple(item.defects for item in self._items)

    def _pitches(self) -> Array:
        gaps = Lines(self._record[:-1]).gap_to(Lines(self._record[1:]), paired=True)
        table = np.full((3, len(self)), np.nan)
        table[:, 1:] = gaps.value, gaps.std, gaps.dof
        return frozen(table)

    def _columns(self) -> dict[str, Any]:
        return super()._columns() | {
            name: getattr(self, name) for name in (*_MEASURED, "pitch", "pitch_std", "pitch_dof")
        }

    @property
    def pitch(self) -> Array:
        """Each one's distance from the one before; NaN for the first."""
        return self._pitches()[0]

    @property
    def pitch_std(self) -> Array:
        return self._pitches()[1]

    @property
    def pitch_dof(self) -> Array:
        return self._pitches()[2]

    def __getitem__(self, which: Any) -> Any:
        if isinstance(which, int | np.integer):
            return self._items[which]
        return Measurements([self._items[k] for k in np.arange(len(self))[which]], self._search)

    def __reduce__(self) -> tuple[Any, ...]:
        return Measurements, (self._items, self._search)


def table_of(items: Sequence[Line], camera: Camera | None) -> tuple[Array, Evidence, Array]:
    """The arguments of `Lines`, with each one's points."""
    none = Evidence(np.empty((0, 2)), np.empty(0, bool))
    own = [none, *(item._evidence or none for item in items)]
    points, inliers = np.concatenate([part.points for part in own]), np.concatenate([part.inliers for part in own])
    bounds = np.cumsum([len(part.points) for part in own])
    return Lines.of(items)._record, Evidence(points, inliers, camera), bounds


def unmeasured(search: Search) -> Measurement:
    """The row that is not `valid`."""
    record, none = np.full(r.SIZE, math.nan), np.empty(0, bool)
    record[r.COUNT], record[r.METHOD] = 0, r.TLS
    return Measurement(
        record, Evidence(np.empty((0, 2)), none, search.camera), Details(search, np.empty((3, 0)), math.nan, none)
    )
