"""A finding as the files that a batch keeps: an overlay, and the report's SVG and thumbnail."""

import io
from typing import Any

import numpy as np
from PIL import Image

from cvfit.batch.findings import Finding
from cvfit.core.compiled import Array
from cvfit.overlay import raster, saving, svg
from cvfit.overlay.backdrop import drawable
from cvfit.overlay.scene import Style

_THUMBNAIL = 240  # px


class Drawn:
    """On its image. `style` holds the options of `draw`."""

    def __init__(self, image: Array, finding: Finding, zoom: Any = None, **style: Any) -> None:
        self.pixels = drawable(image)
        self.scene = raster.image_scene(
            self.pixels, finding.drawn, finding.points, finding.inliers, zoom, Style(**style)
        )

    def overlay(self, suffix: str) -> bytes | Array:
        """The file's bytes; for a video, the frame's pixels."""
        if suffix == ".svg":
            return svg.as_svg(self.pixels, self.scene)
        picture = raster.render(self.pixels, self.scene)
        return picture if suffix == ".mp4" else saving.encoded(picture, suffix)

    def report(self) -> tuple[bytes, bytes]:
        view = self.scene.view
        lines = [
            shape._replace(halo=len(shape.places) < 20, size=2 if len(shape.places) < 3 else 1)
            for shape in self.scene.shapes
            if shape.layer == "lines"
        ]
        small = self.scene._replace(view=view._replace(scale=_THUMBNAIL / max(view.width, view.height)), shapes=lines)
        thumbnail = saving.encoded(raster.render(self.pixels, small, with_legend=False), ".jpg")
        return svg.as_svg(self.pixels, self.scene, lossless=self.pixels.size < 100_000), thumbnail


class Plotted:
    """On axes, for a table. Only some options of `draw` apply."""

    def __init__(self, finding: Finding, **style: Any) -> None:
        self.finding = finding
        self.options = {name: style[name] for name in ("residuals", "magnify") if name in style}

    def overlay(self, suffix: str) -> bytes:
        found = self.finding
        return saving.plotted(
            found.drawn, suffix, found.labels, points=found.points, inliers=found.inliers, **self.options
        )

    def report(self) -> tuple[bytes, bytes]:
        small = np.asarray(Image.open(io.BytesIO(self.overlay(".png"))).reduce(3))
        return self.overlay(".svg"), saving.encoded(small, ".jpg")
