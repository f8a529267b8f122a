"""`cvfit calibrate`: reading the views, saying what became of each, and writing the camera."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cvfit.batch.inputs import Listing
from cvfit.cli.messages import Misuse, announce_compiling, progress, say, shown
from cvfit.geometry.calibration_files import camera_text
from cvfit.geometry.camera import Camera
from cvfit.inspection.calibration import Calibration, calibrate
from cvfit.inspection.chessboards import Board, View, shows_board, view_of
from cvfit.io.files import replacing, suffix
from cvfit.io.images.read import Decoding, Frame, as_frames, has_many_frames, numbered_frames

MOST_VIEWS = 100  # The time of OpenCV's solver grows as their cube, and 20 are plenty.
_NOTABLE = 0.005  # of a length: more than most tolerances
_SUFFIXES = (".yml", ".yaml", ".json", ".xml")


def run_calibration(
    inputs: list[str],
    board: Board,
    square: float,
    unit: str,
    out: Path,
    frames: Any,
    decoding: Decoding,
    overwrite: bool,
) -> None:
    _check_target(out, overwrite)
    announce_compiling()
    with contextlib.closing(Listing(inputs)) as listing:
        names, views, size, tried = _views(listing, as_frames(frames), decoding, board)
    result = calibrate(views, square, unit, size)
    for position, reason in result.left_out.items():
        say(f"left out {names[position]}: {reason}")
    with replacing(out) as draft:
        draft.write_text(camera_text(result.camera, suffix(out), result.residual), encoding="utf-8")
        Camera.read(draft)  # OpenCV cannot read back every unit's name.
    print(*map(shown, _report(result, names[0], len(views) - len(result.left_out), tried, out)), sep="\n")


def _check_target(out: Path, overwrite: bool) -> None:
    if suffix(out) not in _SUFFIXES:
        raise Misuse(f"the camera file {out} must end in .yml, .json or .xml")
    if out.is_dir() or not out.parent.is_dir():
        raise Misuse(
            f"{out} cannot be written: {'it is a folder' if out.is_dir() else f'there is no folder {out.parent}'}"
        )
    if out.exists() and not overwrite:
        raise Misuse(f"{out} exists; choose another name, or give --overwrite")


def _views(listing: Listing, wanted: range, decoding: Decoding, board: Board) -> tuple[list[str], list[View], Any, int]:
    """Those that show the board, with their names; their size; and how many pictures were tried."""
    names, views, size, tried = list[str](), list[View](), None, 0
    if len(listing) > MOST_VIEWS:
        raise Misuse(f"there are {len(listing)} pictures; give at most {MOST_VIEWS}")
    with progress(None if listing.has_video else len(listing), True) as advance:
        for tried, (name, frame) in enumerate(_frames(listing, wanted, decoding), 1):
            if tried > MOST_VIEWS:
                raise Misuse(f"there are over {MOST_VIEWS} views; pick fewer, as with --frames ::30")
            try:
                views.append(_view(frame, board, size))
                names, size = [*names, name], size or frame.pixels.shape[1::-1]  # type: ignore[union-attr]
            except ValueError as error:
                if not views:
                    raise ValueError(
                        f"{name} is first, and so gives the plane, but {error}{_hint(frame, board)}"
                    ) from None
                say(f"left out {name}: {error}")
            advance()
    return names, views, size, tried


def _frames(listing: Listing, wanted: range, decoding: Decoding) -> Iterator[tuple[str, Frame | ValueError]]:
    for source in listing:
        try:
            for frame in numbered_frames(source.path, wanted if has_many_frames(source.path) else range(1), decoding):
                yield source.name + (f", frame {frame.number}" if frame.number else ""), frame
        except ValueError as error:
            yield source.name, ValueError(f"it cannot be read ({str(error).removeprefix(f'{source.path}: ')})")


def _view(frame: Frame | ValueError, board: Board, size: tuple[int, int] | None) -> View:
    if isinstance(frame, ValueError):
        raise frame
    height, width = frame.pixels.shape[:2]
    if size not in (None, (width, height)):
        raise ValueError(f"it is {width} x {height}, unlike the first")
    return view_of(frame, board)


def _hint(frame: Frame | ValueError, board: Board) -> str:
    """People count the squares."""
    fewer = board[0] - 1, board[1] - 1
    if isinstance(frame, Frame) and frame.content is not None and shows_board(frame, fewer):
        return f". --board counts the corners between squares: try --board {fewer[0]}x{fewer[1]}"
    return ""


def _report(result: Calibration, first: str, used: int, tried: int, out: Path) -> Iterator[str]:
    camera, doubts = result.camera, result.length_doubts
    assert camera.plane is not None
    yield f"views     {used} of {tried} used"
    yield f"residual  {result.residual:.3f} px"
    if used > 1:
        yield f"lens      focal length {camera.matrix[0, 0]:.1f} px, to {result.focal_doubt:.2%}"
    else:
        yield "lens      radial distortion only, as one view cannot give the focal length"
    yield f"plane     that of {first}, where a pixel is {camera.plane.pixel_size:.5g} {camera.plane.unit}"
    yield f"lengths   standard error {np.nanmedian(doubts):.3%} at a typical place, {np.nanmax(doubts):.3%} at worst"
    if np.isnan(doubts).any():
        yield f"          unknown in {np.isnan(doubts).mean():.0%} of the picture, which the views do not reach"
    if not doubts.max() <= _NOTABLE:
        yield "          the worst is far from the board: measure near it, or add views that reach there"
    yield f"camera    {out}"
