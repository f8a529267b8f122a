"""Checking the options of `detect_lines` and `find_ridges`."""

from typing import Any

from cvfit.core.errors import choice, positive
from cvfit.core.words import LINE_KINDS, STROKES
from cvfit.detection.strokes import Wanted
from cvfit.detection.tracking import Request
from cvfit.features.pyramid import checked_smoothing

_SPACING = 2  # After the blur, a point in every lane would add almost nothing.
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
    wanted = Wanted(choice("stroke", stroke, STROKES), _optional("max_width", max_width, False) or 0.0)
    gap, either_sign = _optional("max_gap", max_gap), bool(ignore_polarity)
    return Request(
        wanted if LINE_KINDS[choice("kind", kind, LINE_KINDS)] == "ridges" else None,
        _SPACING,
        _GAPS[either_sign] if gap is None else gap,
        _optional("tolerance", tolerance) or 0.0,
        either_sign,
        checked_smoothing(smoothing),
        _optional("min_contrast", min_contrast),
        bool(faint),
    )
