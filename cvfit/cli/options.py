"""The options that commands share, and parsers for values such as X,Y."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from cvfit.core import words

INPUT, OUTPUT, BATCH = "Input", "Output", "Many inputs"


def _listed(text: str) -> tuple[float, ...]:
    """Finite numbers between commas, semicolons or spaces, whatever brackets are about them; or none."""
    try:
        values = tuple(map(float, re.split(r"\s*[,;]\s*|\s+", re.sub(r"[][()]", " ", text).strip())))
    except ValueError:
        return ()
    return values if all(map(math.isfinite, values)) else ()


def numbers(shape: str) -> Callable[[str], tuple[float, ...]]:
    def parse(text: str) -> tuple[float, ...]:
        values = _listed(text)
        if len(values) != shape.count(",") + 1:
            raise BadParameter(f"expected {shape}, not {text!r}")
        return values

    return parse


def as_number(text: str) -> float | None:
    """For an option that takes a number or a column's name: None for the name."""
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None


def above_zero(text: str) -> float:
    (value,) = numbers("a number")(str(text))
    if value <= 0:
        raise BadParameter(f"must be above 0, not {text}")
    return value


def size_option(text: str, *names: str, panel: str | None = None) -> Any:
    return Option(*names, parser=above_zero, metavar="NUMBER", help=text, rich_help_panel=panel)


def numbers_option(shape: str, text: str, *names: str, panel: str | None = None) -> Any:
    return Option(*names, parser=numbers(shape), metavar=shape, help=text, rich_help_panel=panel)


def _region(text: str) -> tuple[int, ...]:
    values = numbers("X,Y,W,H")(text)
    if min(values[2:]) < 1:
        raise BadParameter(f"the width and height must be at least 1, not {text!r}")
    return tuple(map(round, values))


def _region_or_polygon(text: str) -> tuple[int, ...]:
    values = _listed(text)
    if len(values) == 4:
        return _region(text)
    if len(values) < 6 or len(values) % 2:
        raise BadParameter(f"expected X,Y,W,H, or X,Y for each of three corners or more, not {text!r}")
    (x0, y0), *others = zip(map(round, values[::2]), map(round, values[1::2]), strict=True)
    if not any((x1 - x0) * (y2 - y0) != (x2 - x0) * (y1 - y0) for x1, y1 in others for x2, y2 in others):
        raise BadParameter(f"the corners {text!r} lie on one line, so they enclose nothing")
    return tuple(map(round, values))


def _frames(text: str) -> slice:
    match = re.fullmatch(r"(\d*)(?:([:-])(\d*)(?::(0*[1-9]\d*)?)?)?", text)
    if not match or not text or text.startswith("-"):
        raise BadParameter(f"expected a frame, START:STOP or START:STOP:STEP, counting from 0, not {text!r}")
    start, stop = int(match[1] or 0), int(match[3]) + (match[2] == "-") if match[3] else None
    if stop is not None and stop <= start:
        raise BadParameter(f"{text} picks no frame")
    return slice(start, stop if match[2] else start + 1, int(match[4] or 1))


def _zoom(text: str) -> Any:
    return True if text == "fit" else _region(text) if "," in text else above_zero(text)


def word_or_count(word: str, least: int) -> Callable[[str], int | str]:
    def parse(text: str) -> int | str:
        if text != word and not (text.isdecimal() and int(text) >= least):
            raise BadParameter(f"expected {word} or a whole number from {least}, not {text!r}")
        return text if text == word else int(text)

    return parse


def board(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,3})\s*[xX×*, ]\s*(\d{1,3})", text.strip())
    if not match or min(int(match[1]), int(match[2])) < 3:
        raise BadParameter(f"expected the inner corners along each side, from 3 to 999, such as 9x6, not {text!r}")
    return int(match[1]), int(match[2])


def _gamma(text: str) -> float | str:
    return "srgb" if text.lower() == "srgb" else above_zero(text)


Inputs = Annotated[
    list[str], Argument(metavar="INPUT...", help="Files, folders, patterns or videos.", show_default=False)
]
Roi = Annotated[
    Any,
    Option(
        parser=_region_or_polygon,
        metavar="X,Y,W,H|X1,Y1,X2,Y2,X3,Y3...",
        help="Look only in this rectangle or polygon. Results stay in whole-image coordinates.",
        rich_help_panel=INPUT,
    ),
]
Mask = Annotated[
    Path | None, Option(metavar="FILE", help="Look only where this image is bright.", rich_help_panel=INPUT)
]
Frames = Annotated[
    Any,
    Option(
        parser=_frames,
        metavar="START:STOP:STEP",
        help="Frames of a video or pages of a stack, from 0 and up to but not including STOP: 7, 100:200, ::10.",
        rich_help_panel=INPUT,
    ),
]
MaxPixels = Annotated[float, size_option("Refuse larger images.", panel=INPUT)]
Stretch = Annotated[bool, Option(help="Make pixels square if a file states that they are not.", rich_help_panel=INPUT)]
CameraFile = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="From cvfit calibrate, which also gives the unit, or from OpenCV or ROS. Results are undistorted.",
        rich_help_panel=INPUT,
    ),
]
Gamma = Annotated[
    Any,
    Option(
        parser=_gamma,
        metavar="NUMBER|srgb",
        help="Undo this encoding first. Default: that of a camera's photo; 1 for none.",
        rich_help_panel=INPUT,
    ),
]
Decimal = Annotated[
    words.DecimalMark | None,
    Option(help="A table's decimal mark, where 1,234 could mean either.", rich_help_panel=INPUT),
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.", rich_help_panel=INPUT)]

Angle = Annotated[Any, numbers_option("LOW,HIGH", "Only lines within these degrees; 80,100 is near vertical.")]
Smoothing = Annotated[
    float | None, Option(min=0, max=50, metavar="PX", help="Look at this one scale, a blur. Default: at all.")
]
MinContrast = Annotated[
    float | None, Option(min=0, metavar="LEVELS", help="The faintest edge. Default: from the image's noise.")
]
Stroke = Annotated[words.Stroke, Option(help="Which strokes or stripes.")]
MaxWidth = Annotated[float | None, size_option("The widest stroke, in pixels. Default: 16, or a tenth of its length.")]
Solver = Annotated[words.Solver, Option(help="For TLS.")]

Format = Annotated[
    Literal["table", "csv", "jsonl"] | None,
    Option("--format", help="Default: a table on a terminal, CSV in a pipe.", rich_help_panel=OUTPUT),
]
Overlay = Annotated[
    Path | None,
    Option(metavar="FILE", help="Draw the result: .png, .jpg or .svg, or .mp4 for a video.", rich_help_panel=OUTPUT),
]
Magnify = Annotated[
    float | None, size_option("Stretch the drawn residuals. Default: until they can be seen.", panel=OUTPUT)
]
Zoom = Annotated[
    Any,
    Option(
        parser=_zoom,
        metavar="fit|FACTOR|X,Y,W,H",
        help="Enlarge the overlay around the result, or a region.",
        rich_help_panel=OUTPUT,
    ),
]
Residuals = Annotated[bool, Option(help="Draw the residuals.", rich_help_panel=OUTPUT)]
PixelSize = Annotated[float | None, size_option("The size of a pixel, to give lengths in --unit.", panel=OUTPUT)]
Unit = Annotated[
    str | None, Option(metavar="NAME", help="The unit of --pixel-size, such as mm.", rich_help_panel=OUTPUT)
]
Overwrite = Annotated[
    bool,
    Option(
        "--overwrite",
        help="Replace results made with other options, or a file that cvfit did not draw.",
        rich_help_panel=OUTPUT,
    ),
]

Out = Annotated[
    Path | None,
    Option(
        metavar="DIR",
        help="Write lines.csv and status.csv here. Run again to finish or update them.",
        rich_help_panel=BATCH,
    ),
]
Report = Annotated[bool, Option("--report", help="Add overlays and report.html to --out.", rich_help_panel=BATCH)]
Recursive = Annotated[bool, Option("--recursive", "-r", help="Look in subfolders too.", rich_help_panel=BATCH)]
Jobs = Annotated[
    int | None,
    Option(
        "--jobs", "-j", min=1, max=1024, metavar="N", help="Workers. Default: one for each core.", rich_help_panel=BATCH
    ),
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.", rich_help_panel=BATCH)]
