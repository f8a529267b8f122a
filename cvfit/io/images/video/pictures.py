"""A decoded frame as an array, and which way up it is to be shown."""

from typing import Any

import av.filter
import numpy as np

from cvfit.core.compiled import Array
from cvfit.io.images.pixels import Unreadable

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
    matrix = frame.side_data.get("DISPLAYMATRIX")
    signs = _TURNS[0] if matrix is None else tuple(np.sign(np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]]))
    if signs not in _TURNS and any(signs):
        raise Unreadable("the video is to be shown turned by other than a right angle, which cvfit does not do")
    return _TURNS.index(signs) + 1 if any(signs) else 1


class Converter:
    """Frames to arrays. A filter graph reuses its memory, where `reformat` has fresh pages cleared for each frame."""

    def __init__(self) -> None:
        self._kind: object = None
        self._graph: Any = None

    def pixels(self, frame: Any) -> tuple[Array, int | None]:
        """At full depth, and their white. Grey keeps its values."""
        form = frame.format
        if not (grey := form.name.startswith("gray")):
            if (kind := (frame.width, frame.height, form.name)) != self._kind:
                self._kind, self._graph = kind, _graph_for(frame)
            self._graph.vpush(frame)
            frame = self._graph.vpull()
        frame.make_writable()  # The decoder may still predict from it.
        return frame.to_ndarray(), 2 ** form.components[0].bits - 1 if grey else None


def _graph_for(frame: Any) -> Any:
    deep, alpha = frame.format.components[0].bits > 8, any(part.is_alpha for part in frame.format.components)
    graph = av.filter.Graph()
    graph.threads = 1  # The decoder has the other cores.
    source = f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1"
    graph.link_nodes(
        graph.add("buffer", f"{source}:colorspace={int(frame.colorspace)}:range={int(frame.color_range)}"),
        graph.add("format", ("rgba64le" if alpha else "rgb48le") if deep else ("rgba" if alpha else "rgb24")),
        graph.add("buffersink"),
    ).configure()
    return graph
