"""Where a trail's line really ends: not in the noise beyond it, nor past a bend or a jump."""

import math
from typing import Any, NamedTuple

from cvfit.core.compiled import Array, f32, f64, i64, inline, larger, smaller, u64
from cvfit.detection.follow import Lead
from cvfit.detection.lanes import Lanes, value_in
from cvfit.features.crests import BORDER
from cvfit.geometry.moments import Moments, centred

FEWEST = 3  # points
NOISY = f32(5)  # noises: the crests of noise hardly ever rise more
_DOUBTFUL = 6  # points at each end
_BENDABLE = 24  # points of the finest layer: fewer do not tell a bend from a rounded corner
_STRAIGHT, _CURVED = 0.1, 0.3  # pixels rms: a line with less scatter is never cut; one with more, also where it bows
_WITHIN = 0.6  # of a tolerance: the rms of a bend that stays within it
_BOW, _KINK = 0.9, 0.955  # of the scatter that a cut must explain. For an even bow it explains 15/16.
_LEAST_JUMP = 1.4  # pixels: more than the stair of a drawing
_BEYOND, _BESIDE_BORDER = 3, 11  # lanes past its last point for which a line's pixels are read
# These were fitted as docs/detection.md says.
_WEAK_END = f32(0.27)  # of the mean rise: an end point that has less counts against its line
_GAP_COST = f32(1.2)  # noises: so does each station that was missed on the way to it
_FADING = f32(0.51)  # of the mean rise: the slope at which a line ends


class Summary(NamedTuple):
    """Of a trail. Its moments are in stations from its lead, and in pixels from the lead's line."""

    moments: Moments
    rise: float  # These are means.
    typical: float  # the harmonic one of the rises, which a star or a crossing hardly moves
    step: float
    sign: float
    width: float
    taper: float  # the change of width from one station to the next
    turn: float  # of the tilt, from one point to the next


@inline
def _place(point: Any, lead: Lead, spacing: int) -> tuple[float, float]:
    along = f64(point.station - lead.station)
    return along, f64(point.v - lead.v) - f64(lead.slope) * spacing * along


@inline
def summary_of(trail: Array, lead: Lead, spacing: int) -> Summary:
    t = e = tt = te = ee = tw = 0.0
    rise = weakness = height = sign = width = turn = f32(0)
    tilt, share = trail[0].tilt, f32(1) / f32(len(trail))
    for k in range(len(trail)):
        point = trail[k]
        along, miss = _place(point, lead, spacing)
        t, e, tt, te, ee = t + along, e + miss, tt + along * along, te + along * miss, ee + miss * miss
        tw += along * point.width
        rise, weakness, height = rise + point.rise, weakness + f32(1) / point.rise, height + point.step
        sign, width, turn, tilt = sign + point.sign, width + point.width, turn + abs(point.tilt - tilt), point.tilt
    moments, typical = centred(f64(len(trail)), t, e, tt, te, ee), f32(1) / (weakness * share)
    taper = (tw - moments.x * width) / moments.xx
    return Summary(moments, rise * share, typical, height * share, sign * share, width * share, taper, turn * share)


@inline
def scatter_of(m: Moments) -> float:
    """The sum of squares along the lanes, about the line that makes it least."""
    return max(m.yy - m.xy * m.xy / m.xx, 0.0)


@inline
def firm_end(trail: Array, end: int, inward: int, usual: float, noise: float) -> int:
    """The end's row, without the last points if they look more like no line than like this one.

    They are few, unless the trail began in noise and then ran into a line.
    """
    dropped, loss, worst, last = 0, f32(0), f32(0), len(trail) - 1
    for k in range(len(trail)):
        point, following = trail[u64(end + inward * k)], trail[u64(end + inward * min(k + 1, last))]
        if k >= _DOUBTFUL and point.rise > min(_WEAK_END * usual, NOISY * noise):
            break
        missed = f32(abs(following.station - point.station) - 1)
        loss += _WEAK_END * usual + _GAP_COST * missed * noise - point.rise
        dropped, worst = max(dropped, (k + 1) * (loss > worst)), larger(worst, loss)
    return end + inward * dropped


@inline
def break_in(trail: Array, lead: Lead, spacing: int, size: float, tolerance: float, m: Moments) -> int:
    """The row at which a bend or a jump would explain nearly all of its scatter; 0 if there is none."""
    tilt, scatter, best, previous = m.xy / m.xx, scatter_of(m), 0, 0.0
    if len(trail) < _BENDABLE / math.sqrt(size) or scatter < m.weight * max(_STRAIGHT, _WITHIN * tolerance) ** 2:
        return 0
    gain = scatter * (_BOW if scatter > m.weight * _CURVED**2 else _KINK)
    h = hh = r = hr = 0.0  # sums over the points so far: h is their distance back from here, and r their residual
    for k in range(len(trail)):
        along, miss = _place(trail[k], lead, spacing)
        d, previous = along - previous, along
        hh, h, hr = hh + d * (2 * h + k * d), h + k * d, hr + r * d
        # The sums of squares of a hinge and of a jump here, less what a straight line has of them.
        hinge = larger(hh - h * h / m.weight - (h * (along - m.x) - hh) ** 2 / m.xx, 0.5)
        jump = larger(k - k * k / m.weight - (k * (along - m.x) - h) ** 2 / m.xx, 0.5)
        taken = larger(hr * hr / hinge, r * r / jump if abs(r) > _LEAST_JUMP * jump else 0.0)
        best, gain = k if taken > gain else best, larger(gain, taken)
        r += miss - m.y - tilt * (along - m.x)
    return best


@inline
def fading_end(lanes: Lanes, point: Any, heading: int, slope: float, rise: float) -> float:
    """The u at which the line fades. Its pixels go on where its crests do not: into a corner, and to the border."""
    u, side = i64(point.station) * lanes.spacing, point.v - f32(0.5) * point.width
    is_inside = BORDER + 2 < point.v + f32(2 * heading * slope) < lanes.length - BORDER - 3
    share, lanes_beyond = f32(1), f32(0.2)
    for k in range(1, 1 + (_BEYOND if is_inside else _BESIDE_BORDER)):
        pixel = int(smaller(larger(side + f32(k * heading * slope + 0.5), 1), lanes.length - 2))
        after, before = (
            value_in(lanes.values, u + k * heading, pixel + 1),
            value_in(lanes.values, u + k * heading, pixel - 1),
        )
        left = point.sign * (after - before) / (_FADING * rise) - f32(0.5)
        share = smaller(share, left if left > 0 else f32(0))  # It is NaN under a mask.
        lanes_beyond += share
    return u + heading * lanes_beyond
