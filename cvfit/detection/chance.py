"""Whether noise, texture or a codec could have made a trail."""

from cvfit.core.compiled import inline
from cvfit.core.statistics import count_evidence, evidence_needed
from cvfit.detection.lanes import tile_at
from cvfit.detection.trails import Summary
from cvfit.features.blur import SHRINK
from cvfit.features.pyramid import Layer, in_picture
from cvfit.features.thresholds import REAL_SHARE

_LEAST_PIXELS = 20_000  # A small layer knows its noise poorly, so it is held to the standard of a larger one.
_SOFTNESS = 0.7  # times step over rise: 1 for an edge that is blurred by about a pixel
_LEVEL, _ON_SLOPE = 1.5, 1.6  # pixels that a seam may drift; the softness of a ripple on a slope
_WAVE, _ALIKE_BLOCKS = 0.6, 3  # of a seam's step: the slope of a wave in a block; blocks in which chance lines one up
_BLOCK, _ON_SEAM = 8, 0.6  # px of a JPEG block; pixels of a layer from its border
# These were fitted as docs/detection.md says.
_FALSE_ALARMS = 0.06  # in each layer
_STRETCH, _STRETCH_IF_SOFT = 1.05, 3.3  # pixels over which a crest in noise keeps its course; more for each of softness
_EVER_STRAIGHT = 0.02  # The chance that a stretch is as straight is this,
_PER_SCATTER, _PER_TURN = 0.21, 0.11  # and so much more for scatter over softness, and for turns of its tilt.
# On a slope all the crests of noise face one way, and are soft. Some lie near any line: at this rms times softness,
# up to that of a plain slope, the chance is 1.
_ANY_CRESTS, _ALL_SLOPE = 1.05, 2.5
_ORDINARY, _ORDINARY_CLUTTER = 1.8, 0.65  # noises, here and in the next layer: a rise that any stretch may have
_RAREST = 0.21  # Beyond five times that, strength is no further evidence: spots and letters are strong too.
_MISS_WEIGHT = 1.2  # of a station that was missed, against one that was found


@inline
def softness_of(s: Summary) -> float:
    return _SOFTNESS * s.step / s.rise


@inline
def needed_in(layer: Layer) -> float:
    """The evidence that a line needs. One could start at any pixel."""
    return evidence_needed(layer.values.size + _LEAST_PIXELS, _FALSE_ALARMS)


@inline
def ordinary_rise(layer: Layer, upright: bool, u: float, v: float, noise: float) -> float:
    return max(_ORDINARY * noise, _ORDINARY_CLUTTER * tile_at(layer.clutter, upright, u / SHRINK, v / SHRINK))


@inline
def evidence_of(s: Summary, length: float, covered: float, rms: float, turn: float, ordinary: float) -> float:
    """In noise a crest takes a new turn every few pixels. Each such stretch is as straight and as strong as this
    line with some small chance, so weak points count, and only the whole line has to be evident.
    """
    stretch = _STRETCH + _STRETCH_IF_SOFT * softness_of(s)
    as_straight = _EVER_STRAIGHT + _PER_SCATTER * rms / softness_of(s) + _PER_TURN * turn
    as_straight += (rms * min(softness_of(s), _ALL_SLOPE) / _ANY_CRESTS) ** 4
    as_strong = min(max(ordinary / s.typical, _RAREST), 1.0) ** 3
    signs = 2 - abs(s.sign)  # A line that may flip its polarity finds twice as many crests.
    chance = min(signs * as_straight, 1.0) * as_strong
    return count_evidence(covered / stretch, _MISS_WEIGHT * (length - covered) / stretch, chance)


@inline
def _is_on_seam(layer: Layer, upright: bool, v: float) -> bool:
    place = in_picture(layer, v) + layer.origin[0 if upright else 1]
    return abs((place + 0.5 + _BLOCK / 2) % _BLOCK - _BLOCK / 2) < _ON_SEAM * layer.size  # type: ignore[no-any-return]


@inline
def is_blocking(layer: Layer, upright: bool, s: Summary, v: float, slope: float, lanes: int, value: float) -> bool:
    """Whether a line over so many lanes is a low step along a row or a column, such as JPEG's blocks leave."""
    highest = min(layer.seam, REAL_SHARE * abs(value - layer.zero))
    if not abs(slope) * lanes < _LEVEL:
        return False
    if softness_of(s) > _ON_SLOPE or lanes * layer.size <= _ALIKE_BLOCKS * _BLOCK:  # Its waves lie anywhere in a block.
        return s.rise < _WAVE * highest
    sides = v - s.width / 2, v + s.width / 2
    return s.step < highest and (_is_on_seam(layer, upright, sides[0]) or _is_on_seam(layer, upright, sides[1]))
