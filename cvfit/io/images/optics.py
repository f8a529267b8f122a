"""The gamma and the camera with which a frame is to be measured."""

from typing import Any

from cvfit.features.tones import Gamma
from cvfit.geometry.camera import for_stretched
from cvfit.io.images.read import Frame


def gamma_for(frame: Frame, given: Gamma | None) -> Gamma:
    """The encoding that calipers undo: as given, or that of a camera's photo, or else 1."""
    gamma = given or frame.gamma or 1
    return 1 if gamma == 1 else gamma  # not 1.0 in a row


def with_camera(frame: Frame, options: dict[str, Any]) -> dict[str, Any]:
    """The options, with their camera fitted to a frame that was stretched."""
    if options.get("camera") is None or frame.stretch == (1, 1):
        return options
    return options | {"camera": for_stretched(options["camera"], frame.stretch, frame.pixels.shape)}


def for_calipers(frame: Frame, options: dict[str, Any]) -> dict[str, Any]:
    return with_camera(frame, options) | {"gamma": gamma_for(frame, options.get("gamma"))}
