"""Writing overlays to files, each signed so that it is never taken for an input."""

import io
import threading
import warnings
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, PngImagePlugin

from cvfit.core.compiled import Array
from cvfit.io.files import SIGNATURE, replacing

_MATPLOTLIB = threading.Lock()  # It is not safe in two threads at once.


def encoded(picture: Array, suffix: str) -> bytes:
    """An RGB picture as PNG or JPEG."""
    file = io.BytesIO()
    if suffix == ".png":
        info = PngImagePlugin.PngInfo()
        info.add_text("Software", SIGNATURE.decode())
        Image.fromarray(picture).save(file, "PNG", pnginfo=info, compress_level=1)
    else:
        Image.fromarray(picture).save(file, "JPEG", quality=90, subsampling=0, comment=SIGNATURE)
    return file.getvalue()


def plotted(result: Any, suffix: str, labels: tuple[str, ...] = (), **options: Any) -> bytes:
    """What `plot` draws, as PNG, JPEG or SVG. `labels` name the main axes."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    from cvfit.overlay.panels import plain
    from cvfit.overlay.plotting import plot

    with _MATPLOTLIB, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a column's name in a script that the font lacks
        figure = Figure((8, 6), dpi=110, layout="constrained")
        plot(result, figure=figure, **options).set(**dict(zip(("ylabel", "xlabel"), map(plain, labels), strict=False)))
        if suffix == ".svg":
            figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
            return b"<!-- " + SIGNATURE + b" -->\n" + file.getvalue()[file.getvalue().index(b"<svg") :]
        canvas: Any = FigureCanvasAgg(figure)
        canvas.draw()
        return encoded(np.ascontiguousarray(np.asarray(canvas.buffer_rgba())[..., :3]), suffix)


def write_file(path: Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(data)


class VideoFile:
    """An MP4 that is written frame by frame, at the size of the first."""

    def __init__(self, path: Path, rate: float) -> None:
        self.path, self.rate, self.size = path, rate, (0, 0)
        self.writer: cv2.VideoWriter | None = None

    def add(self, picture: Array) -> None:
        if self.writer is None:
            self.size = (
                max(picture.shape[1] // 2 * 2, 2),
                max(picture.shape[0] // 2 * 2, 2),
            )  # The codec needs even sizes.
            self.writer = cv2.VideoWriter(
                str(self.path.absolute()), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"mp4v"), self.rate, self.size
            )
            if not self.writer.isOpened():
                raise ValueError(
                    f"a video of {self.size[0]} x {self.size[1]} pixels cannot be written in {self.path.parent}"
                )
        even = picture[: picture.shape[0] // 2 * 2 or 1, : picture.shape[1] // 2 * 2 or 1]
        self.writer.write(cv2.cvtColor(cv2.resize(even, self.size), cv2.COLOR_RGB2BGR))

    def close(self) -> None:
        if self.writer is not None:
            self.writer.release()
            with self.path.open("ab") as file:  # Players skip a box of the type "free".
                file.write((8 + len(SIGNATURE)).to_bytes(4) + b"free" + SIGNATURE)
