"""`Recipe`: locate a part, move the calipers with it, and judge what they measure. See docs/inspection.md."""

import hashlib
import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cvfit.core.errors import NoLineError
from cvfit.geometry.camera import Camera
from cvfit.geometry.estimate import Estimate, rounded
from cvfit.inspection.measuring import Part, stripes_in
from cvfit.inspection.recipe_files import Entry, RecipeFile, read_recipe
from cvfit.inspection.results import Check, Inspection
from cvfit.inspection.templates import Template
from cvfit.io.files import PathLike
from cvfit.io.images.optics import for_calipers, with_camera
from cvfit.io.images.read import Decoding, Frame, one_frame

_OF_ALL_CALIPERS = ("search", "gamma", "white_level", "camera")
_NOT_LENGTHS = {"edge": "deg", "angle": "deg", "corner": "deg", "count": ""}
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
        part = Part(frame.pixels, pose, options, self.pixel_size, self.learnt)
        checks = tuple(self._check(entry, part) for entry in self.entries)
        return Inspection(checks, part.lines, pose, camera=options.get("camera"))

    def _check(self, entry: Entry, part: Part) -> Check:
        try:
            estimate, mark = part.measure(entry)
        except NoLineError as error:
            return self._unmeasured(entry, str(error))
        scale = 1.0 if entry.kind in _NOT_LENGTHS else self.pixel_size
        # Judged as they are printed, so that no row contradicts its verdict.
        value, std = (rounded(number * scale) for number in (estimate.value, estimate.std))
        value = round(value) if entry.kind == "count" else value
        return self._unmeasured(entry, "")._replace(estimate=Estimate(value, std, estimate.dof), mark=mark)

    def _unmeasured(self, entry: Entry, problem: str) -> Check:
        unit, of = _NOT_LENGTHS.get(entry.kind, self.unit or "px"), entry.values.get("of", entry.name)
        return Check(entry.name, entry.kind, _UNKNOWN, unit, entry.limits, problem, of)

    def __repr__(self) -> str:
        return f"Recipe({', '.join(f'{entry.kind}.{entry.name}' for entry in self.entries)})"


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
    return others | {"reference": digest}, template, stripes_in(frame, entries, options)
