"""A recipe's checks on the picture: what each measured, with its value beside it, in red where it fails."""

from typing import Any

import numpy as np

from cvfit.calipers.results import Measurements, Search
from cvfit.core.compiled import Array
from cvfit.geometry.camera import in_image
from cvfit.geometry.line import Line
from cvfit.inspection.results import FAIL, PASS, Check, Inspection
from cvfit.overlay import shapes as s
from cvfit.overlay.shapes import Entry, Shape, Tag

_COLOURS = {PASS: s.GREEN, FAIL: s.RED, None: s.WHITE}
_TEXT_COLOURS = {PASS: s.WHITE, FAIL: s.PALE_RED, None: s.WHITE}


def lines_of(result: Inspection, name: str) -> list[Line]:
    found = result.lines.get(name)
    return [line for line in (found if isinstance(found, Measurements) else [found]) if isinstance(line, Line)]


def searches_of(result: Inspection) -> list[Search]:
    """Where the calipers looked that found nothing, or have a check of their own that fails."""
    names = dict.fromkeys(check.of for check in result.checks if check.verdict == FAIL)
    return [search for name in names if (search := getattr(result.lines.get(name), "search", None)) is not None]


def line_colours(result: Inspection) -> list[tuple[Line, s.Colour]]:
    """For the lines that a check judges by themselves. A failure comes first."""
    judged = sorted(
        (check for check in result.checks if check.verdict and check.mark is None), key=lambda c: c.verdict or ""
    )
    return [(line, _COLOURS[check.verdict]) for check in judged for line in lines_of(result, check.of)]


def check_shapes(result: Inspection) -> list[Shape]:
    shapes = []
    for check in result.checks:
        if check.mark is not None:
            path, colour = in_image(check.mark, result.camera), _COLOURS[check.verdict]
            shapes.append(Shape("path", path[None], colour, 1.5, "lines", titles=(str(check),)))
            shapes.append(Shape("dot", path[[0, -1]], colour, 2.0, "guides"))
        elif (worst := _worst_point(result, check)) is not None:
            shapes.append(Shape("cross", in_image(worst, result.camera)[None], s.RED, 5.0, "points"))
    return shapes


def check_tags(result: Inspection) -> list[Tag]:
    tags = []
    for check in result.checks:
        if (place := _place(result, check)) is not None:
            value = "" if check.problem or (check.kind == "edge" and not check.verdict) else _value(check)
            tags.append(
                Tag(in_image(place, result.camera), f"{check.name} {value}".rstrip(), _TEXT_COLOURS[check.verdict])
            )
    return tags


def check_legend(result: Inspection) -> list[Entry]:
    """The verdict, and the checks that call for a look. The others' values are in their tags."""
    if result.missing:
        return [Entry(f"FAIL: {result.missing}", colour=s.PALE_RED)]
    verdict, pose = PASS if result.passed else FAIL, result.pose
    title = verdict.upper() + ("" if pose is None else f", turned {pose.angle:.2f}°, match {pose.match:.0%}")
    notable = (check for check in result.checks if check.verdict == FAIL or check.marginal)
    rows = [Entry(str(check), colour=_TEXT_COLOURS[check.verdict]) for check in notable]
    return [Entry(title, colour=_TEXT_COLOURS[verdict]), *rows]


def _value(check: Check) -> str:
    """To the digits of its interval."""
    return f"{str(check.estimate).partition(' ±')[0]}{'°' if check.unit == 'deg' else f' {check.unit}'}"


def _place(result: Inspection, check: Check) -> Array | None:
    if check.mark is not None:
        return np.asarray(check.mark.mean(axis=0))
    if (worst := _worst_point(result, check)) is not None:
        return worst
    search: Any = getattr(result.lines.get(check.of), "search", None)
    share = 0.5 if check.of == check.name else 0.8  # Its caliper's own tag is in the middle.
    return None if search is None else search.guide[0] + share * (search.guide[1] - search.guide[0])


def _worst_point(result: Inspection, check: Check) -> Array | None:
    """Of an edge that is not straight enough."""
    if check.kind != "straightness" or check.verdict != FAIL or check.problem:
        return None
    line = result.lines[check.of]
    points = line.points[line.seen]
    return np.asarray(points[np.abs(line.distance(points)).argmax()])
