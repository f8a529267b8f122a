"""Getting to a video's frame without decoding those before it. Frames are counted, as their times may be uneven."""

import bisect
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

MOST_REORDERED = 16  # frames that may be stored after one that is shown later: the limit of H.264 and HEVC
NO_PICTURE = 8  # bytes. A packet no larger is an order to repeat a frame, of which the decoder may make none.
_MOST_HELD = 1 << 27  # bytes of packets since the last key frame, beyond which they are decoded after all


class Start(NamedTuple):
    packets: Iterator[Any]
    number: int  # of the first frame that they give
    stamp: float  # that frame's. Those shown before it cannot be decoded from here.


def is_countable(stream: Any) -> bool:
    """Whether each packet is one frame and has its time, unless it is interlaced. VP8 has hidden frames."""
    return has_stamps(stream) and stream.codec_context.name != "vp8"


def has_stamps(stream: Any) -> bool:
    """AVI only numbers its packets, which says nothing if they are shown in another order."""
    return not (stream.container.format.name == "avi" and stream.codec_context.has_b_frames)


def start_before(stream: Any, every_packet: Iterator[Any], frame: int, first_stamp: float) -> Start:
    """From the last key frame that is shown no later than `frame`."""
    margin = MOST_REORDERED if stream.codec_context.has_b_frames else 0
    counted, held, size = _counted(stream, every_packet, frame - margin, first_stamp), list[tuple[int, Any]](), 0
    for count, packet in counted:
        if _is_entry(count, packet, first_stamp) and count <= frame - margin:  # It will do, whatever follows.
            held, size = [], 0
        held.append((count, packet))
        size += packet.size
        if count >= frame or packet.pts is None or packet.size <= NO_PICTURE or size > _MOST_HELD:
            break
    packets = [packet for _, packet in (*held, *itertools.islice(counted, margin))]
    rest = (packet for _, packet in counted)
    for k, (count, key) in reversed([*enumerate(held)]):
        if _is_entry(count, key, first_stamp):
            number = count + sum(_is_shown(later, first_stamp) and later.pts < key.pts for later in packets[k:])
            if number <= frame:
                return Start(itertools.chain(packets[k:], rest), number, key.pts)
    return Start(itertools.chain(packets, rest), 0, -math.inf)


def _is_entry(count: int, packet: Any, first_stamp: float) -> bool:
    """Whether decoding can begin here, past the video's start."""
    return count > 0 and packet.is_keyframe and _is_shown(packet, first_stamp)


def _is_shown(packet: Any, first_stamp: float) -> bool:
    return not packet.is_discard and packet.pts is not None and packet.pts >= first_stamp


def _counted(stream: Any, packets: Iterator[Any], goal: int, first_stamp: float) -> Iterator[tuple[int, Any]]:
    """Each packet, after the number of frames stored before it. An index of them all spares reading up to `goal`."""
    count = 0
    for packet in packets:
        yield count, packet
        count += _is_shown(packet, first_stamp)
        if count == 2 * MOST_REORDERED and goal > 2 * count:  # past any that the first frames need
            count += (leap := _leap(stream, packet, goal - count))[0]
            packets = leap[1] or packets
            break
    for packet in packets:
        yield count, packet
        count += _is_shown(packet, first_stamp)


def _leap(stream: Any, packet: Any, most: int) -> tuple[int, Iterator[Any] | None]:
    """To a key frame at most so many packets after this one: how many lie between, and the packets from there."""
    entries = stream.index_entries
    if not 0 < len(entries) == stream.frames or entries[-1].pos + entries[-1].size > stream.container.size:
        return 0, None
    here = bisect.bisect_right(entries, packet.pos, key=lambda entry: entry.pos) - 1
    ahead = [*itertools.takewhile(_is_plain, entries[here + 1 : here + 1 + most])]
    keys = [entry for entry in ahead if entry.is_keyframe]
    if len(keys) < 2:  # An index may be in order of decoding, and seeking in order of showing: one key frame earlier.
        return 0, None
    stream.container.seek(keys[-1].timestamp, stream=stream)
    packets = stream.container.demux(stream)
    landed = next(packets)
    return bisect.bisect_right(ahead, landed.pos, key=lambda entry: entry.pos) - 1, itertools.chain([landed], packets)


def _is_plain(entry: Any) -> bool:
    return not entry.is_discard and entry.size > NO_PICTURE
