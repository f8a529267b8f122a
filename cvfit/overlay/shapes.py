"""The shapes of an overlay. They are computed once; raster, SVG and matplotlib only render them."""

from typing import NamedTuple

from cvfit.core.compiled import Array

Colour = tuple[int, int, int]

# After Okabe and Ito, for colour-blind readers. What shares a picture also differs in dash or marker.
ORANGE, SKY, GREEN, YELLOW, PINK = (255, 150, 0), (86, 180, 233), (0, 190, 140), (240, 228, 66), (214, 60, 140)
WHITE, HALO = (255, 255, 255), (20, 20, 20)
RED, PALE_RED = (235, 30, 30), (255, 90, 90)  # for what fails: its marks, and its text on a dark box
CYCLE = (ORANGE, SKY, GREEN, YELLOW, PINK)

LAYERS = ("lines", "points", "residuals", "guides")


class Shape(NamedTuple):
    """Many marks of one style, in image coordinates. `size` is a width or radius in the scene's units."""

    kind: str  # "path" or "area": (N, K, 2) vertices; "dot" or "cross": (N, 2) places
    places: Array
    colour: Colour
    size: float
    layer: str
    dash: str = ""  # "dashed" or "dotted"
    halo: bool = True  # a dark outline, for legibility on any background
    titles: tuple[str, ...] = ()  # one for each path


class View(NamedTuple):
    """The region that is shown, by the outer edges of its pixels, and how much it is enlarged."""

    left: float
    top: float
    width: float
    height: float
    scale: float

    @property
    def size(self) -> tuple[int, int]:
        return max(round(self.width * self.scale), 1), max(round(self.height * self.scale), 1)

    @property
    def unit(self) -> float:
        """The thinnest stroke, in output pixels: it grows with the picture."""
        return max(max(self.size) / 1000, 1.0)


class Entry(NamedTuple):
    """A row of the legend. `kind` is a shape's kind, "dashed", or "" for text alone, which then has the colour."""

    text: str
    kind: str = ""
    colour: Colour = WHITE


class Tag(NamedTuple):
    """Text beside a place in the image."""

    place: Array
    text: str
    colour: Colour = WHITE


class Marks(NamedTuple):
    """What one kind of result adds to a scene."""

    shapes: list[Shape]
    legend: list[Entry]
    tags: list[Tag]


class Scene(NamedTuple):
    view: View
    shapes: list[Shape]
    legend: list[Entry]
    tags: list[Tag]
