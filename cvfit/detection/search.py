"""Every line that one layer shows: first those that the coarser layer found, then new ones from seeds."""

import math
from typing import Any, NamedTuple

import numpy as np

from cvfit.core.compiled import Array, i64, inline, kernel, step, u64
from cvfit.detection import chance
from cvfit.detection.follow import POINT, Lead, follow
from cvfit.detection.gauges import Gauge
from cvfit.detection.handover import PROBE, PROBES, outlook_of, probe_lead
from cvfit.detection.lanes import Lanes, fetch_ahead, lanes_of, mark_tried, value_in, was_tried
from cvfit.detection.seeds import enter_all, is_borne_out, seed_lead
from cvfit.detection.tracks import Tracks
from cvfit.detection.trails import FEWEST, NOISY, Summary, break_in, fading_end, firm_end, scatter_of, summary_of
from cvfit.features.crests import Sieve, fill_crests
from cvfit.features.pyramid import Layer, in_picture

_CHUNK = 32  # seeds that are sifted at once, which spares a mispredicted branch for each
_CORNER, _MOST_CORNER = 4.0, 0.15  # of a line's ends that corners pull aside: its layer's pixels; share of its length
_BOW = 1 / 30  # of its length: a tolerance excuses no more, or every letter would be a line


class Rules(NamedTuple):
    """In the layer's pixels."""

    sieve: Sieve
    max_gap: float
    tolerance: float


class Search(NamedTuple):
    """What the stages share while they search one layer's upright or flat lanes."""

    layer: Layer
    lanes: Lanes
    rules: Rules
    needed: float  # evidence
    trail: Array  # room for the line being followed
    tracks: Tracks


@kernel
def search_layer(
    layer: Layer, gauge: Gauge, rules: Rules, crests: Array, cells: Array, tracks: Tracks, coarser: int
) -> int:
    """Add the layer's tracks. Those from row `coarser` on are the last layer's, and lose their evidence if replaced.

    Returns how many rows `crests` needs. If it has fewer, or `tracks` is full, the search must be repeated.
    """
    earlier, trail, needed = tracks.table[coarser : tracks.used[0]], np.empty(max(layer.values.shape), POINT), 0
    probes, spare = np.empty(PROBES, PROBE), np.empty(PROBES, np.float32)
    for upright in (True, False):
        count = 1 + fill_crests(layer, upright, rules.sieve, crests[1:])
        needed = max(needed, count)
        if count <= len(crests):
            lanes, seeds = (
                lanes_of(layer, upright, rules.sieve.spacing, crests[:count], cells),
                np.empty(count, np.int32),
            )
            search, seeds = (
                Search(layer, lanes, rules, chance.needed_in(layer), trail, tracks),
                seeds[: enter_all(lanes, seeds)],
            )
            _take_over(search, gauge, earlier, probes, spare)
            _sow(search, gauge, seeds)
    return needed


@step
def _take_over(search: Search, gauge: Gauge, coarser: Array, probes: Array, spare: Array) -> None:
    """Follow each coarser track anew, if this layer shows it. It may turn out to be several lines, or none."""
    layer, lanes = search.layer, search.lanes
    for row in range(len(coarser)):
        track = coarser[row]
        if track.upright != lanes.upright:
            continue
        outlook = outlook_of(layer, lanes, gauge, track, search.tracks.points[track.start : track.stop], probes, spare)
        if outlook.is_plain:
            track.evidence = 0
        for turn in range(outlook.found):
            probe = probes[(turn + outlook.found // 2) % outlook.found]  # Its middle is where it is best known.
            if not was_tried(lanes, probe.crest, probe.width):
                lead = probe_lead(layer, lanes, gauge, track, outlook, probe, search.rules.tolerance)
                if lead.seen.crest:
                    _pursue(search, gauge, lead)


@step
def _sow(search: Search, gauge: Gauge, seeds: Array) -> None:
    """Follow the seeds that no line has passed yet."""
    lanes, fetched = search.lanes, (0, 0)
    for start in range(0, len(seeds), _CHUNK):
        chunk, count = seeds[start : start + _CHUNK], 0
        fetched = fetch_ahead(lanes, i64(chunk[len(chunk) - 1]), fetched)
        for row in chunk:
            chunk[u64(count)] = row
            count += is_borne_out(lanes, gauge, i64(row))
        for row in chunk[:count]:
            lead = seed_lead(search.layer, lanes, gauge, i64(row), search.rules.tolerance)
            if not was_tried(lanes, i64(row), lead.seen.width):
                _pursue(search, gauge, lead)


@step
def _pursue(search: Search, gauge: Gauge, lead: Lead) -> None:
    """Follow a lead, and cut its trail down to the straight part that holds the lead."""
    first, last, usual = follow(search.lanes, gauge, lead, search.rules.max_gap, search.trail)
    if last - first < FEWEST:
        return
    trail, spacing = search.trail[first : last + 1], search.lanes.spacing
    first, last = firm_end(trail, 0, 1, usual, lead.noise), firm_end(trail, len(trail) - 1, -1, usual, lead.noise)
    trail = trail[first : max(last + 1, 0)]
    while len(trail) >= FEWEST:
        summary = summary_of(trail, lead, spacing)
        row = break_in(trail, lead, spacing, search.layer.size, search.rules.tolerance, summary.moments)
        if row == 0:
            _keep_if_evident(search, lead, trail, summary)
            return
        trail = trail[row:] if lead.station >= trail[row].station else trail[:row]


@inline
def _keep_if_evident(search: Search, lead: Lead, trail: Array, s: Summary) -> None:
    """Mark the trail as tried, and add it to the tracks unless chance explains it."""
    layer, lanes, m, (table, points, used) = search.layer, search.lanes, s.moments, search.tracks
    if used[0] >= len(table) or used[1] + len(trail) > len(points):
        used[0] = len(table)
        return
    u, v = (lead.station + m.x) * lanes.spacing, lead.v + lead.slope * m.x * lanes.spacing + m.y
    slope = lead.slope + m.xy / m.xx / lanes.spacing
    secant, stations = math.sqrt(1 + slope * slope), trail[len(trail) - 1].station + 1 - trail[0].station
    skew = slope * s.taper / (4 * lanes.spacing * secant**2)  # A slanting lane does not halve a wedge on its middle.
    for k in range(len(trail)):
        point, row = trail[k], u64(used[1] + k)
        mark_tried(lanes, point.crest, point.width)
        points[row, 0] = in_picture(layer, point.station * lanes.spacing)
        points[row, 1] = in_picture(layer, point.v - skew * point.width)
    v -= skew * s.width
    rms, pace = math.sqrt(scatter_of(m) / (m.weight - 2)) / secant, lanes.spacing * secant
    ordinary = chance.ordinary_rise(layer, lanes.upright, u, v, lead.noise)
    is_clear = s.typical > max(ordinary, NOISY * lead.noise)  # A fainter line has only its straightness to show.
    excused = max(min(search.rules.tolerance, _BOW * stations * pace), 1.0) if is_clear else 1.0
    evidence = chance.evidence_of(s, stations * pace, len(trail) * pace, rms / excused, s.turn / secant**2, ordinary)
    if not evidence > search.needed:
        return
    value = value_in(lanes.values, int(u), int(v))
    if not chance.is_blocking(layer, lanes.upright, s, v, slope, stations * lanes.spacing, value):
        track = table[used[0]]
        track.start, track.stop, track.evidence, track.needed = used[1], used[1] + len(trail), evidence, search.needed
        track.v, track.slope, track.rms = in_picture(layer, v) - slope * in_picture(layer, u), slope, rms * layer.size
        _describe(track, search, lead, trail, s)
        used[0], used[1] = used[0] + 1, track.stop


@inline
def _describe(track: Any, search: Search, lead: Lead, trail: Array, s: Summary) -> None:
    """Fill in the track's ends, and what its readings were like."""
    layer, lanes = search.layer, search.lanes
    track.low = in_picture(layer, fading_end(lanes, trail[0], -1, track.slope, s.rise))
    track.high = in_picture(layer, fading_end(lanes, trail[len(trail) - 1], 1, track.slope, s.rise))
    corner = min(_CORNER * layer.size / math.sqrt(1 + track.slope**2), _MOST_CORNER * (track.high - track.low))
    track.fit_low, track.fit_high, track.bias = track.low + corner, track.high - corner, 0
    track.upright, track.is_hue = lanes.upright, layer.is_hue
    track.size, track.blur = layer.size, layer.blur * layer.size
    track.sign, track.width, track.contrast = s.sign, s.width * layer.size, s.step
    track.softness, track.clarity = chance.softness_of(s), s.typical / lead.noise
