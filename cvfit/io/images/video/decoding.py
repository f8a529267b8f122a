"""Packets to frames in the order in which they are shown, with a gap in the place of each damaged one."""

import heapq
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import av
from av.video.frame import PictureType

from cvfit.io.images.video.seeking import MOST_REORDERED, NO_PICTURE, is_countable

_SECOND_FIELD = 0.6  # of a frame's duration: a packet within that may be its second field


class Decoded(NamedTuple):
    stamp: float | None
    frame: Any  # None if it is damaged
    near_damage: bool = False


class Suspect(Exception):
    """Something is damaged. Which frame, only a single thread can tell."""


def decoded(stream: Any, packets: Iterator[Any], earliest: float, threads: bool) -> Iterator[Decoded]:
    """Those from the stamp `earliest` on. With `threads`, a decoder's error raises `Suspect`."""
    ledger = _Ledger(is_countable(stream), earliest)
    for packet in packets:
        try:
            frames = packet.decode()
        except av.FFmpegError:
            if threads:  # The error belongs to some earlier packet.
                raise Suspect from None
            frames = None
        ledger.enter(packet, failed=frames is None or packet.is_corrupt)
        for frame in frames or ():
            yield from ledger.settle(frame)
    # With threads, an error near the end takes the remaining frames with it unnoticed.
    yield from ledger.remaining(all_count=threads)


class _Due(NamedTuple):
    stamp: float
    failed: bool
    is_frame: bool  # surely


class _Ledger:
    """The packets whose frames are still to come. One that failed, or misses its turn, is a damaged frame."""

    def __init__(self, countable: bool, earliest: float) -> None:
        self._due: list[_Due] = []
        self._countable, self._earliest, self._begun = countable, earliest, False
        self._last_sent, self._shown_until = 0.0, math.inf

    def enter(self, packet: Any, failed: bool) -> None:
        self._begun |= packet.is_keyframe  # A stream may start anywhere.
        if packet.pts is not None:
            self._last_sent = packet.pts
        if self._begun and packet.size and not packet.is_discard and self._last_sent >= self._earliest:
            heapq.heappush(self._due, _Due(self._last_sent, failed, self._countable and packet.size > NO_PICTURE))

    def settle(self, frame: Any) -> Iterator[Decoded]:
        """The lost frames before this one, and then this one."""
        stamp, damaged = self._last_sent if frame.pts is None else frame.pts, frame.is_corrupt
        while self._due and self._due[0].stamp <= stamp:
            if (due := heapq.heappop(self._due)).stamp == stamp:
                damaged |= due.failed
            elif self._is_lost(due):
                yield Decoded(due.stamp, None)
        if stamp >= self._earliest:
            self._earliest = -math.inf  # Later stamps may start again.
            yield Decoded(frame.pts, None if damaged else frame)
        self._shown_until = stamp + _SECOND_FIELD * frame.duration
        self._countable &= not frame.interlaced_frame

    def remaining(self, all_count: bool) -> Iterator[Decoded]:
        dues = (due._replace(is_frame=True) if all_count else due for due in sorted(self._due))
        return (Decoded(due.stamp, None) for due in dues if self._is_lost(due))

    def _is_lost(self, due: _Due) -> bool:
        """Where two recordings were joined, stamps start again below those that were shown, and nothing is lost."""
        return due.failed or (due.is_frame and due.stamp > self._shown_until)


def marked(items: Iterator[Decoded], threads: bool) -> Iterator[Decoded]:
    """Damage passes to the frames up to the next key frame, and back to the B-frames just before it.

    With `threads`, a damaged frame raises `Suspect`.
    """
    waiting, near = list[Decoded](), False
    for item in items:
        if item.frame is None:
            if threads:
                raise Suspect
            near = True
        elif item.frame.pict_type == PictureType.B and len(waiting) < MOST_REORDERED:
            waiting.append(item)
            continue
        yield from (earlier._replace(near_damage=near) for earlier in waiting)
        waiting.clear()
        if item.frame is not None and item.frame.key_frame:
            near = False
        yield item._replace(near_damage=near)
    yield from (earlier._replace(near_damage=near) for earlier in waiting)
