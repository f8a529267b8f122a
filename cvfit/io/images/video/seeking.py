"""Getting to a video's frame without decoding those before it. Frames are counted, as their times may be uneven."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

MOST_REORDERED = 16  # frames that may be stored after one that is shown later: the limit of H.264 and HEVC
NO_PICTURE = 8  # bytes. A packet no larger is an order to repeat a frame, of which the decoder may make none.
_CHUNK_HEADER = 8  # bytes before a packet, to which an AVI's index points
_MOST_HELD = 1 << 27  # bytes of packets since the last key frame, beyond which they are decoded after all


Counted = tuple[int, Any]  # a packet, after the number of frames stored before it


class Start(NamedTuple):
    packets: Iterator[Any]
    number: int  # of the first frame that they give
    stamp: float  # that frame's. Those shown before it cannot be decoded from here.


def is_countable(stream: Any) -> bool:
    """Whether each packet is one frame and has its time, unless it is interlaced.

    VP8 has hidden frames, and an MPEG program stream states only some of its times.
    """
    return has_stamps(stream) and stream.codec_context.name != "vp8" and stream.container.format.name != "mpeg"


def has_stamps(stream: Any) -> bool:
    """AVI only numbers its packets, which says nothing if they are shown in another order."""
    return not (stream.container.format.name == "avi" and stream.codec_context.has_b_frames)


def start_before(stream: Any, every_packet: Iterator[Any], frame: int, first_stamp: float) -> Start:
    """From the last key frame that is shown no later than `frame`."""
    margin = MOST_REORDERED if stream.codec_context.has_b_frames else 0
    counted = _counted(stream, every_packet, frame - margin, first_stamp)
    held, last = _last_stretch(counted, frame, margin, first_stamp)
    packets = [packet for _, packet in (*held, *last, *itertools.islice(counted, margin))]
    rest = (packet for _, packet in counted)
    for k, (count, key) in reversed([*enumerate(held)]):
        if _is_entry(count, key, first_stamp):
            leading = itertools.takewhile(lambda later: not later.is_keyframe, packets[k + 1 :])
            number = count + sum(_is_shown(later, first_stamp) and later.pts < key.pts for later in leading)
            if number <= frame:
                return Start(itertools.chain(packets[k:], rest), number, key.pts)
    return Start(itertools.chain(packets, rest), 0, -math.inf)


def _last_stretch(counted: Iterator[Counted], frame: int, margin: int, first_stamp: float) -> tuple[list[Counted], ...]:
    """The packets from a key frame that will surely do, up to `frame`; and one at which counting had to end sooner."""
    held, size = list[Counted](), 0
    for count, packet in counted:
        if packet.pts is None or packet.size <= NO_PICTURE or (held and _starts_again(held[-1][1], packet)):
            return held, [(count, packet)]
        if _is_entry(count, packet, first_stamp) and count <= frame - margin:
            held, size = [], 0
        held.append((count, packet))
        size += packet.size
        if count >= frame or size > _MOST_HELD:
            break
    return held, []


def _starts_again(before: Any, packet: Any) -> bool:
    """As where two recordings were joined."""
    return None not in (before.dts, packet.dts) and packet.dts < before.dts


def _is_entry(count: int, packet: Any, first_stamp: float) -> bool:
    """Whether decoding can begin here, past the video's start."""
    return count > 0 and packet.is_keyframe and _is_shown(packet, first_stamp)


def _is_shown(packet: Any, first_stamp: float) -> bool:
    return not packet.is_discard and packet.pts is not None and packet.pts >= first_stamp


def _counted(stream: Any, packets: Iterator[Any], goal: int, first_stamp: float) -> Iterator[Counted]:
    """An index of all the packets spares reading them up to `goal`."""
    count = 0
    for packet in packets:
        yield count, packet
        count += _is_shown(packet, first_stamp)
        if count == 2 * MOST_REORDERED and goal > 2 * count:  # past any that the first frames need
            between, packets = _leap(stream, packet, goal - count) or (0, packets)
            count += between
            break
    for packet in packets:
        yield count, packet
        count += _is_shown(packet, first_stamp)


def _leap(stream: Any, packet: Any, most: int) -> tuple[int, Iterator[Any]] | None:
    """To a key frame at most so many packets after this one: how many lie between, and the packets from there."""
    entries = stream.index_entries
    if not 0 < len(entries) == stream.frames or entries[-1].pos + entries[-1].size > stream.container.size:
        return None
    here = next(k for k, entry in enumerate(entries) if _is_at(entry, packet))
    ahead = itertools.takewhile(_is_plain, entries[here + 1 : here + 1 + most])
    keys = [(between, entry) for between, entry in enumerate(ahead) if entry.is_keyframe]
    if len(keys) < 2:  # An index may be in order of decoding, and seeking in order of showing: one key frame earlier.
        return None
    stream.container.seek(keys[-1][1].timestamp, stream=stream)
    packets = stream.container.demux(stream)
    landed = next(packets)
    return next(between for between, entry in keys[::-1] if _is_at(entry, landed)), itertools.chain([landed], packets)


def _is_at(entry: Any, packet: Any) -> bool:
    return bool(0 <= packet.pos - entry.pos <= _CHUNK_HEADER)


def _is_plain(entry: Any) -> bool:
    return not entry.is_discard and entry.size > NO_PICTURE
