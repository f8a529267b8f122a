"""Checking where an overlay is to be written, before any work is done."""

from collections.abc import Iterable
from pathlib import Path

from cvfit.cli.messages import Misuse
from cvfit.io.files import is_overlay, suffix

_PICTURES = (".png", ".jpg", ".jpeg", ".svg")


def check_target(path: Path, inputs: Iterable[Path | None], overwrite: bool, video: bool = False) -> None:
    if path.exists() and any(other is not None and other.exists() and path.samefile(other) for other in inputs):
        raise Misuse(f"the overlay {path} would overwrite an input")
    if suffix(path) not in _PICTURES and not video:
        raise Misuse(f"the overlay {path} must end in .png, .jpg or .svg, or .mp4 for a video")
    if not path.parent.is_dir() or path.is_dir():
        raise Misuse(
            f"the overlay {path} cannot be written: "
            + ("it is a folder" if path.is_dir() else f"there is no folder {path.parent}")
        )
    # `--overlay *.jpg` must not cost a photo.
    if path.exists() and path.stat().st_size and not overwrite and not is_overlay(path):
        raise Misuse(f"{path} exists and is not one of cvfit's overlays; choose another name, or give --overwrite")
