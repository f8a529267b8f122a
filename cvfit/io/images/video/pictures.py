"""A decoded frame as an array, and which way up it is to be shown."""

from typing import Any

import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import VideoReformatter

from cvfit.core.compiled import Array
from cvfit.io.images.pixels import Unreadable

# By whether a frame is deep, and has alpha.
_FORMS = {(False, False): "rgb24", (False, True): "rgba", (True, False): "rgb48le", (True, True): "rgba64le"}
# The signs of the upper left of a display matrix, in the order of EXIF's orientations.
_TURNS = [
    (1, 0, 0, 1),
    (-1, 0, 0, 1),
    (-1, 0, 0, -1),
    (1, 0, 0, -1),
    (0, 1, 1, 0),
    (0, 1, -1, 0),
    (0, -1, -1, 0),
    (0, -1, 1, 0),
]


def orientation_of(frame: Any) -> int:
    # `frame.side_data` would make a cycle, which keeps the frame's memory.
    matrix: Any = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    signs = _TURNS[0] if matrix is None else tuple(np.sign(np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]]))
    if signs not in _TURNS and any(signs):
        raise Unreadable("the video is to be shown turned by other than a right angle, which cvfit does not do")
    return _TURNS.index(signs) + 1 if any(signs) else 1


def pixels_of(frame: Any, converter: VideoReformatter) -> tuple[Array, int | None]:
    """At full depth, and their white. Grey keeps its values."""
    parts, grey = frame.format.components, frame.format.name.startswith("gray")
    if not grey:
        form = _FORMS[parts[0].bits > 8, any(part.is_alpha for part in parts)]
        frame = converter.reformat(frame, format=form, threads=1)  # The decoder has the other cores.
    frame.make_writable()  # The decoder may still predict from it.
    return frame.to_ndarray(), 2 ** parts[0].bits - 1 if grey else None
