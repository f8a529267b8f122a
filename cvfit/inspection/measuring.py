"""A recipe's entries on one picture: each caliper where the part lies, and then what is measured between them."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cvfit.calipers.caliper import MOST_SEARCH, GuideOutside, is_in_sight
from cvfit.calipers.edge import SEARCH, measure_edge
from cvfit.calipers.width import measure_width, measure_widths
from cvfit.core.errors import NoLineError
from cvfit.geometry.angles import nearest_angle
from cvfit.geometry.estimate import Estimate
from cvfit.inspection import dimensions as d
from cvfit.inspection.dimensions import Dimension
from cvfit.inspection.poses import Pose
from cvfit.inspection.recipe_files import Entry
from cvfit.io.images.optics import for_calipers
from cvfit.io.images.read import Frame

_CALIPERS: dict[str, Callable[..., Any]] = {"edge": measure_edge, "width": measure_width, "count": measure_widths}
_OF_A_CALIPER = ("search", "polarity", "select", "stroke")
_WIDER = 1.25  # A part's stripe is sought up to this many times as wide as the reference's, and a usual search beyond.


class Part:
    """One picture's measurements so far. Later entries name earlier ones."""

    def __init__(self, image: Any, pose: Pose | None, options: dict[str, Any], pixel_size: float, learnt: Any) -> None:
        self.image, self.pose, self.options, self.pixel_size, self.learnt = image, pose, options, pixel_size, learnt
        self.lines, self.corners, self.cut_off = dict[str, Any](), dict[str, d.Corner](), set[str]()

    def measure(self, entry: Entry) -> Dimension:
        if entry.kind in _CALIPERS:
            self.apply_caliper(entry)
        named = [self._found(name) for name in entry.names or [entry.name]]
        match entry.kind:
            case "edge":
                return Dimension(_angle_on_part(named[0], self.pose, entry))
            case "width":
                if math.isnan(named[0].width) and any(map(math.isfinite, entry.limits)):
                    raise NoLineError("the stripe is too thin for its blur to show a width")
                return Dimension(Estimate(named[0].width, named[0].width_std, named[0].width_dof))
            case "count":
                if entry.name in self.cut_off or not is_in_sight(self.image, named[0].search, self.options["mask"]):
                    raise NoLineError("some of its band is masked, or lies outside the picture")
                return Dimension(Estimate(len(named[0]), 0.0))
            case "angle":
                return d.angle_between(*named)
            case "corner":
                self.corners[entry.name] = d.corner_of(*named)
                return d.corner_angle(self.corners[entry.name])
            case "distance":
                return d.distance(*named)
            case "straightness":
                if entry.names[0] in self.cut_off:
                    raise NoLineError("some of its edge lies outside the picture")
                return d.straightness(*named)
            case "pitch":
                return d.pitch(named[0], (entry.limits[0] / self.pixel_size, entry.limits[1] / self.pixel_size))
        raise AssertionError(entry.kind)

    def _found(self, name: str) -> Any:
        found = self.corners.get(name, self.lines.get(name))
        if found is None or isinstance(found, NoLineError):
            raise NoLineError(f"{name} was not found")
        return found

    def apply_caliper(self, entry: Entry) -> None:
        guide = np.array([entry.values["from"], entry.values["to"]], float)
        guide = guide if self.pose is None else self.pose.apply(guide)
        if not ((guide > -1) & (guide < np.shape(self.image)[1::-1])).all():
            self.cut_off.add(entry.name)
        own = {key: entry.values[key] for key in _OF_A_CALIPER if key in entry.values}
        options = self.learnt.get(entry.name, {}) | self.options | own
        try:
            self.lines[entry.name] = _CALIPERS[entry.kind](self.image, *guide, **options)
        except NoLineError as error:
            self.lines[entry.name] = error
            raise
        except ValueError as error:
            if self.pose is not None and (isinstance(error, GuideOutside) or np.isnan(guide).any()):
                raise NoLineError("its guide lies outside the picture") from None
            raise ValueError(f"{entry.kind}.{entry.name}: {error}") from None


def _angle_on_part(line: Any, pose: Pose | None, entry: Entry) -> Estimate:
    """As the edge would lie in the reference. About limits or a located guide at 90 degrees, -89.9 is 90.1."""
    angle, std, about = line.angle, line.angle_std, sum(entry.limits) / 2
    if pose is not None:
        (x1, y1), (x2, y2) = entry.values["from"], entry.values["to"]
        angle, guide = angle - pose.angle, nearest_angle(math.degrees(math.atan2(y2 - y1, x2 - x1)), 0.0)
        std = math.hypot(std, pose.angle_std)
        about = next((each for each in (about, *entry.limits) if math.isfinite(each)), guide)
    return Estimate(nearest_angle(angle, about if math.isfinite(about) else 0.0), std, line.dof)


def stripes_in(reference: Frame, entries: list[Entry], options: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Whether each is dark or bright, and how wide. Otherwise a glint could be taken for it, or gaps for pins."""
    part, learnt = Part(reference.pixels, None, for_calipers(reference, options), 1.0, {}), dict[str, Any]()
    for entry in (entry for entry in entries if entry.kind in ("width", "count")):
        with contextlib.suppress(NoLineError, IndexError):  # A recipe may ask that there be none.
            stripe = _first_stripe(part, entry)
            learnt[entry.name] = {"stroke": "bright" if stripe.contrast > 0 else "dark"}
            if entry.kind == "width":
                reach = max(np.abs(side.distance(stripe.search.guide)).max() for side in stripe.sides)
                learnt[entry.name] |= {"search": min(_WIDER * float(reach) + SEARCH, MOST_SEARCH)}
    return learnt


def _first_stripe(part: Part, entry: Entry) -> Any:
    part.apply_caliper(entry)
    if entry.kind == "width":
        return part.lines[entry.name]
    (low, high), stripes = entry.limits, part.lines[entry.name]
    if not low <= len(stripes) <= high:  # Its guide may lie in a gap.
        other = "dark" if stripes[0].contrast > 0 else "bright"
        part.apply_caliper(entry._replace(values={"stroke": other} | entry.values))
        stripes = part.lines[entry.name] if low <= len(part.lines[entry.name]) <= high else stripes
    return stripes[0]
