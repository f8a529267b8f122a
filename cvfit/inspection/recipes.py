"""`Recipe`: locate a part, move the calipers with it, and judge what they measure. See docs/inspection.md."""

import contextlib
import hashlib
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cvfit.calipers.caliper import MOST_SEARCH, GuideOutside, is_in_sight
from cvfit.calipers.edge import SEARCH, measure_edge
from cvfit.calipers.width import measure_width, measure_widths
from cvfit.core.errors import NoLineError
from cvfit.geometry.angles import nearest_angle
from cvfit.geometry.camera import Camera
from cvfit.geometry.estimate import Estimate
from cvfit.inspection import dimensions as d
from cvfit.inspection.dimensions import Dimension
from cvfit.inspection.poses import Pose
from cvfit.inspection.recipe_files import Entry, RecipeFile, read_recipe
from cvfit.inspection.results import Check, Inspection
from cvfit.inspection.templates import Template
from cvfit.io.files import PathLike
from cvfit.io.images.optics import for_calipers, with_camera
from cvfit.io.images.read import Decoding, Frame, one_frame

_CALIPERS: dict[str, Callable[..., Any]] = {"edge": measure_edge, "width": measure_width, "count": measure_widths}
_OF_A_CALIPER = ("search", "polarity", "select", "stroke")
_OF_ALL_CALIPERS = ("search", "gamma", "white_level", "camera")
_NOT_LENGTHS = {"edge": "deg", "angle": "deg", "corner": "deg", "count": ""}
_WIDER = 1.25  # A part's stripe is sought up to this many times as wide as the reference's, and a usual search beyond.
_UNKNOWN = Estimate(math.nan, math.nan)


@dataclass(frozen=True, eq=False, repr=False)
class Recipe:
    """Named calipers and checks, from a TOML file. Make one with `Recipe.read`."""

    entries: list[Entry]
    options: dict[str, Any]  # of every caliper
    pixel_size: float = 1.0
    unit: str | None = None
    locate: dict[str, Any] | None = None  # that section, with a digest of the reference for its name
    template: Template | None = field(default=None, compare=False)
    learnt: dict[str, dict[str, Any]] = field(default_factory=dict, compare=False)  # defaults of each stripe's caliper

    @classmethod
    def read(cls, path: PathLike) -> "Recipe":
        """Also reads the camera that it names, and learns the part from its reference picture.

        Raises:
            ValueError: with the file's name and the key at fault.
        """
        return recipe_from(read_recipe(path), {}, Decoding())

    def run(self, image: Any, *, mask: Any = None) -> Inspection:
        """Inspect the part in an image or a picture file. A part or an edge that is missing fails, and raises nothing.

        Only a file says whether it is a camera's photo, whose gamma is then undone as the command does.
        """
        is_file = isinstance(image, str | os.PathLike)
        return self.run_on(one_frame(image, Decoding()) if is_file else Frame(0, np.asanyarray(image)), mask)

    def run_on(self, frame: Frame, mask: Any) -> Inspection:
        try:
            pose = None if self.template is None else self.template.locate(frame.pixels, mask=mask)
        except NoLineError as error:
            checks = tuple(self._unmeasured(entry, "the part was not found") for entry in self.entries)
            return Inspection(checks, {}, missing=str(error))
        options = for_calipers(frame, self.options) | {"mask": mask}
        part = _Part(frame.pixels, pose, options, self.pixel_size, self.learnt)
        checks = tuple(self._check(entry, part) for entry in self.entries)
        return Inspection(checks, part.lines, pose, camera=options.get("camera"))

    def _check(self, entry: Entry, part: "_Part") -> Check:
        try:
            estimate, mark = part.measure(entry)
        except NoLineError as error:
            return self._unmeasured(entry, str(error))
        scale = 1.0 if entry.kind in _NOT_LENGTHS else self.pixel_size
        # Judged as they are printed, so that no row contradicts its verdict.
        value, std = (float(f"{number * scale:.8g}") for number in (estimate.value, estimate.std))
        value = round(value) if entry.kind == "count" else value
        return self._unmeasured(entry, "")._replace(estimate=Estimate(value, std, estimate.dof), mark=mark)

    def _unmeasured(self, entry: Entry, problem: str) -> Check:
        unit, of = _NOT_LENGTHS.get(entry.kind, self.unit or "px"), entry.values.get("of", entry.name)
        return Check(entry.name, entry.kind, _UNKNOWN, unit, entry.limits, problem, of)

    def __repr__(self) -> str:
        return f"Recipe({', '.join(f'{entry.kind}.{entry.name}' for entry in self.entries)})"


class _Part:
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
                if not is_in_sight(self.image, named[0].search, self.options["mask"]):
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
        try:
            self.lines[entry.name] = _CALIPERS[entry.kind](
                self.image, *guide, **self.learnt.get(entry.name, {}) | self.options | own
            )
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


def recipe_from(file: RecipeFile, flags: dict[str, Any], decoding: Decoding) -> Recipe:
    """`flags` take the place of the file's settings. Their camera is a `Camera`."""
    try:
        settings = file.settings | flags
        if isinstance(settings.get("camera"), Path):
            settings["camera"] = Camera.read(settings["camera"])
        options = {"camera": None} | {name: settings[name] for name in _OF_ALL_CALIPERS if name in settings}
        learnt = _taught(settings["locate"], file.entries, options, decoding) if "locate" in settings else ()
        return Recipe(file.entries, options, *_scale(settings, options["camera"]), *learnt)
    except ValueError as error:
        raise ValueError(f"{file.path}: {error}") from None


def _scale(settings: dict[str, Any], camera: Camera | None) -> tuple[float, str | None]:
    unit = settings.get("unit")
    if camera is not None and camera.plane is not None:
        if unit not in (None, camera.plane.unit):
            raise ValueError(f"its unit is {unit}, but the camera was calibrated in {camera.plane.unit}")
        return camera.plane.pixel_size, camera.plane.unit
    if unit is not None and "pixel_size" not in settings:
        raise ValueError("unit needs a pixel_size, or a camera from cvfit calibrate")
    return settings.get("pixel_size", 1.0), unit


def _taught(locate: dict[str, Any], entries: list[Entry], options: dict[str, Any], decoding: Decoding) -> Any:
    """The last three fields of a `Recipe`."""
    others = {key: value for key, value in locate.items() if key != "reference"}
    try:
        frame = one_frame(locate["reference"], decoding)
        template = Template(frame.pixels, camera=with_camera(frame, options)["camera"], **others)
    except ValueError as error:
        raise ValueError(f"locate: {error}") from None
    digest = hashlib.sha256(frame.pixels.tobytes()).hexdigest()[:16]
    return others | {"reference": digest}, template, _stripes_in(frame, entries, options)


def _stripes_in(reference: Frame, entries: list[Entry], options: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Whether each is dark or bright, and how wide. Otherwise a glint could be taken for it, or gaps for pins."""
    part, learnt = _Part(reference.pixels, None, for_calipers(reference, options), 1.0, {}), dict[str, Any]()
    for entry in (entry for entry in entries if entry.kind in ("width", "count")):
        with contextlib.suppress(NoLineError, IndexError):  # A recipe may ask that there be none.
            part.apply_caliper(entry)
            stripe = part.lines[entry.name] if entry.kind == "width" else part.lines[entry.name][0]
            learnt[entry.name] = {"stroke": "bright" if stripe.contrast > 0 else "dark"}
            if entry.kind == "width":
                reach = max(np.abs(side.distance(stripe.search.guide)).max() for side in stripe.sides)
                learnt[entry.name] |= {"search": min(_WIDER * float(reach) + SEARCH, MOST_SEARCH)}
    return learnt
