"""`faint=True`: lines that no single pixel shows, found by summing a filter's response along every segment."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from cvfit.core.compiled import Array
from cvfit.core.statistics import evidence_needed, gaussian_evidence
from cvfit.detection.radon import LONGEST, SHORTEST, strong_segments
from cvfit.detection.sums import Summed, response_of, settle, shifts_along
from cvfit.detection.tracks import TRACK, ends_of
from cvfit.features.pyramid import Layer, in_layer, in_picture

_LAYERS = 3  # Down to a ninth of the size: strokes about 30 px wide.
_PROMISING = 4.6  # sigmas. The best block of the transform holds about two thirds of a line's.
_MOST_SEGMENTS = 4096  # of one length, in one band
_MOST_TRIED = 2000  # segments in all: a blank picture has some tens, a photo without end
_TESTS = 20  # distinct segments, over the picture's pixels times those on a side. Fitted to white and smooth noise.
_FALSE_ALARMS = 0.01  # in a picture
_ACROSS, _SPOTTED = 8, 2.0  # pixels to each side; times the lower quartile of their span, which noise rarely passes
_CLEARED = 8.0  # pixels of each layer, to either side of a line, that its response reaches


class View(NamedTuple):
    """A layer's response across its upright or its flat lines, with a row for each lane."""

    layer: Layer
    upright: bool
    response: Array


class FaintLine(NamedTuple):
    layer: Layer
    track: Array  # one row of TRACK
    points: Array  # on the line
    places: Array  # the v that each station alone would give


def faint_lines(layers: list[Layer], of_strokes: bool, plain: Array, spacing: int) -> list[FaintLine]:
    """The lines that chance does not explain, most evident first, apart from the `plain` tracks."""
    views = [
        View(layer, upright, response_of(layer, upright, of_strokes))
        for layer in layers[:_LAYERS]
        for upright in (True, False)
    ]
    for track in plain:
        _clear(views, track)
    needed, found = evidence_needed(_TESTS * layers[0].values.size ** 1.5, _FALSE_ALARMS), []
    for view, segment in _segments(views):
        summed = settle(view.response, *segment)
        if gaussian_evidence(summed.sigmas) > needed:
            is_calm, summed = _without_spots(view, summed, spacing)
            if gaussian_evidence(summed.sigmas) > needed:
                line = _as_track(view, summed, is_calm, of_strokes, spacing)
                line.track["needed"] = needed / 2  # It may lose half to another line, and stay.
                _clear(views, line.track[0])
                found += [line] if np.isfinite(line.places).all() else []  # A response without a peak has no place.
    return found


def _segments(views: list[View]) -> list[tuple[View, tuple[float, float, float, float, int]]]:
    """The promising segments of all views, the most promising first."""
    parts, owners = [], []
    for k, view in enumerate(views):
        for first in range(0, len(view.response) - SHORTEST // 2, LONGEST):
            band = view.response[first : first + LONGEST]
            rising = strong_segments(band, _PROMISING, _MOST_SEGMENTS)
            falling = strong_segments(band[:, ::-1].copy(), _PROMISING, _MOST_SEGMENTS)
            falling["v"], falling["slope"] = band.shape[1] - 1 - falling["v"], -falling["slope"]
            parts.append(np.concatenate([rising, falling]))
            parts[-1]["u"] += first
            owners += [k] * len(parts[-1])
    if not parts:
        return []
    segments = np.concatenate(parts)
    return [(views[owners[i]], segments[i].item()) for i in np.argsort(-np.abs(segments["sigmas"]))[:_MOST_TRIED]]


def _clear(views: list[View], track: np.void) -> None:
    """So that a line is not found again, at another scale or beside itself."""
    ends = ends_of(track)
    for layer, upright, response in views:
        start, end = np.rint(in_layer(layer, ends if upright else ends[:, ::-1])).astype(int).tolist()
        reach = _CLEARED * max(track["size"] / layer.size / 2, 1) + track["width"] / (2 * layer.size)
        cv2.line(response.view(np.uint8), start, end, (0,), 2 * math.ceil(reach) + 1)


def _without_spots(view: View, summed: Summed, spacing: int) -> tuple[Array, Summed]:
    """Which stations have no star, crossing or mask beside them; and the line with the sigmas of those alone."""
    values = view.layer.values if view.upright else view.layer.values.T
    lanes = np.arange(summed.first, summed.last + 1)
    places = np.rint(summed.v + summed.slope * lanes).astype(int)[:, None] + np.arange(-_ACROSS, _ACROSS + 1)
    places = places.clip(0, values.shape[1] - 1)
    spans = np.ptp(values[lanes[:, None], places], axis=1)
    is_calm = spans <= _SPOTTED * np.sort(spans)[len(spans) // 4]
    gains = view.response[lanes, places[:, _ACROSS]] * math.copysign(1, summed.sigmas)
    share = gains[is_calm].sum() / max(gains.sum(), 1) / math.sqrt(is_calm.mean()) if is_calm[::spacing].any() else 0
    return is_calm[::spacing], summed._replace(sigmas=summed.sigmas * min(max(share, 0), 1))


def _as_track(view: View, summed: Summed, is_calm: Array, of_strokes: bool, spacing: int) -> FaintLine:
    layer, row = view.layer, np.zeros(1, TRACK)
    lanes = np.arange(summed.first, summed.last + 1, spacing)[is_calm]
    points = in_picture(layer, np.column_stack([lanes, summed.v + summed.slope * lanes])).astype(np.float32)
    shifts = shifts_along(view.response, summed, spacing)[is_calm] * layer.size
    track = row[0]
    track["upright"], track["slope"], track["stop"] = view.upright, summed.slope, len(points)
    track["low"], track["high"] = in_picture(layer, summed.first - 0.5), in_picture(layer, summed.last + 0.5)
    track["v"] = in_picture(layer, summed.v) - summed.slope * in_picture(layer, 0)
    track["size"], track["blur"] = layer.size, layer.blur * layer.size
    track["sign"], track["evidence"] = math.copysign(1, summed.sigmas), gaussian_evidence(summed.sigmas)
    track["width"] = 2 * layer.size * of_strokes
    track["fit_low"], track["fit_high"], track["rms"] = track["low"], track["high"], shifts.std()
    track["softness"], track["is_hue"] = np.inf, layer.is_hue
    return FaintLine(layer, row, points, points[:, 1] + shifts)
