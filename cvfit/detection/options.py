"""Checking the options of `detect_lines` and `find_ridges`."""

import math
from typing import Any

from cvfit.core.errors import choice, positive
from cvfit.core.words import LINE_KINDS, STROKES
from cvfit.detection.strokes import Wanted
from cvfit.detection.tracking import Request
from cvfit.features.pyramid import checked_smoothing

_SPACING = 2  # After the blur, a point in every lane would add almost nothing.
_ANY = 1e6  # px: a greater length means no more, and could overflow
_GAPS = {False: 3.0, True: 10.0}  # px, by whether polarity is ignored: where it flips, blur wipes out the edge


def _optional(name: str, value: Any, or_zero: bool = True) -> float | None:
    return None if value is None else positive(name, value, or_zero=or_zero)


def as_request(
    kind: str,
    stroke: str,
    max_width: Any,
    max_gap: Any,
    tolerance: Any,
    ignore_polarity: bool,
    smoothing: Any,
    min_contrast: Any,
    faint: bool,
) -> Request:
    either_sign, bend = bool(ignore_polarity), min(_optional("tolerance", tolerance) or 0.0, _ANY)
    gap = _GAPS[either_sign] if max_gap is None else min(positive("max_gap", max_gap, or_zero=True), _ANY)
    widest = min(_optional("max_width", max_width, False) or 0.0, _ANY)
    wanted = Wanted(choice("stroke", stroke, STROKES), widest, math.inf if bend else gap)  # A crop row is patchy.
    return Request(
        wanted if LINE_KINDS[choice("kind", kind, LINE_KINDS)] == "ridges" else None,
        _SPACING,
        gap,
        bend,
        either_sign,
        checked_smoothing(smoothing),
        _optional("min_contrast", min_contrast),
        bool(faint),
    )
