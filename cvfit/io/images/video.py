"""Video, frame by frame, through PyAV."""

import contextlib
import heapq
import math
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from cvfit.core.compiled import Array
from cvfit.io.files import PathLike, open_file
from cvfit.io.images import seeking
from cvfit.io.images.containers import container_of, is_cut_short
from cvfit.io.images.pixels import Damaged, Stored, Unreadable, aspect_of, check_size

_BUFFER = 1 << 18  # bytes read at once
_TIME_DECIMALS = 6
_TAINTED = "it may be predicted from a damaged frame, and show some of the damage"
# The signs of the upper left of a display matrix, in the order of EXIF's orientations.
_TURNS = [
    (1, 0, 0, 1),
    (-1, 0, 0, 1),
    (-1, 0, 0, -1),
    (1, 0, 0, -1),
    (0, 1, 1, 0),
    (0, 1, -1, 0),
    (0, -1, -1, 0),
    (0, -1, 1, 0),
]


class Opening(NamedTuple):
    """What the first frame shows of the whole video."""

    stamp: float
    orientation: int
    aspect: float
    countable: bool


class Decoded(NamedTuple):
    stamp: float | None
    frame: Any  # None if it is damaged
    remark: str = ""


class Sent(NamedTuple):
    """A packet that the decoder was given."""

    stamp: float
    failed: bool
    is_frame: bool  # surely

    def is_lost(self, shown: float) -> bool:
        """Once its turn has passed. Where two recordings were joined, stamps start again below those `shown`."""
        return self.failed or (self.is_frame and self.stamp > shown > -math.inf)


class _Suspect(Exception):
    """Something is damaged. Which frame, only a single thread can tell."""


@contextlib.contextmanager
def _stream(file: BinaryIO, threads: bool = False) -> Iterator[Any]:
    file.seek(0)
    name = container_of(file.read(400))
    file.seek(0)
    with av.open(file, "r", format=name, buffer_size=_BUFFER, metadata_errors="replace") as container:
        stream: Any = container.streams.best("video")
        if stream is None or stream.codec_context is None:
            raise Unreadable("the file is truncated, or holds no video in a codec that FFmpeg knows")
        codec = stream.codec_context
        codec.thread_type, codec.thread_count = "AUTO", 0 if threads else 1
        # Strictness costs a predicted frame's neighbours too, and such codecs flag what they patch up.
        codec.options = {"err_detect": "crccheck+explode" if threads or codec.codec.intra_only else "crccheck"}
        yield stream


def has_many_frames(file: BinaryIO) -> bool:
    return True


def rate_and_count(path: PathLike) -> tuple[float, int]:
    """Frames a second and in all, as the header suggests them; 0 where it does not."""
    with contextlib.suppress(ValueError, Unreadable, av.FFmpegError), open_file(path) as file, _stream(file) as stream:
        rate, entries = float(stream.guessed_rate or 0), stream.index_entries
        if stream.frames:
            return rate, sum(not entry.is_discard for entry in entries)
        return rate, round(rate * (stream.container.duration or 0) / av.time_base)
    return 0.0, 0


def frames(file: BinaryIO, wanted: range, limit: float) -> Iterator[tuple[int, Stored | Damaged]]:
    """On all cores up to any damage, and from there on one."""
    cut, opening, following = is_cut_short(file), _opening(file, limit), wanted.start
    try:
        for index, frame in _frames(file, opening, wanted, limit, cut, threads=len(wanted[:2]) > 1):
            yield index, frame
            following = index + wanted.step
    except _Suspect:
        yield from _frames(file, opening, range(following, wanted.stop, wanted.step), limit, cut, threads=False)


def _opening(file: BinaryIO, limit: float) -> Opening:
    with _stream(file) as stream:
        check_size(stream.width, stream.height, limit)
        stamps = []
        for stamp, frame, _ in _decoded(stream.container.demux(stream), -math.inf, False, False):
            stamps.append(stamp or 0)
            if frame is not None:
                aspect = aspect_of(stream.sample_aspect_ratio, 1)
                return Opening(stamps[0], _orientation(frame), aspect, seeking.is_countable(stream, frame))
    raise Unreadable("the video is truncated or damaged: none of its frames can be decoded")


def _orientation(frame: Any) -> int:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    signs = _TURNS[0] if matrix is None else tuple(np.sign(np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]]))
    if signs not in _TURNS and any(signs):
        raise Unreadable("the video is to be shown turned by other than a right angle, which cvfit does not do")
    return _TURNS.index(signs) + 1 if any(signs) else 1


def _frames(
    file: BinaryIO, opening: Opening, wanted: range, limit: float, cut: bool, threads: bool
) -> Iterator[tuple[int, Stored | Damaged]]:
    with _stream(file, threads) as stream:
        start = seeking.start_before(stream, wanted.start if opening.countable else 0, opening.stamp)
        packets = (packet for packet in start.packets if not (cut and packet.is_corrupt))  # the part of a last one
        decoded = _decoded(packets, start.stamp, opening.countable, threads)
        index, converter = start.number - 1, VideoReformatter()
        for index, (stamp, frame, remark) in enumerate(_with_remarks(decoded, threads), start.number):
            if index in wanted:
                time = _seconds(stream, index, None if stamp is None else stamp - opening.stamp)
                if frame is None:
                    yield index, Damaged(time)
                else:
                    check_size(frame.width, frame.height, limit)
                    pixels, white = _pixels(frame, converter)
                    yield index, Stored(pixels, opening.orientation, opening.aspect, white, time=time, remark=remark)
            if index >= wanted[-1]:
                return
    if cut:
        raise Unreadable(f"the video is truncated: it ends after {index + 1} frames")


def _decoded(packets: Iterator[Any], earliest: float, countable: bool, threads: bool) -> Iterator[Decoded]:
    """Frames as they are shown. A packet that fails, or gives no frame where each should, takes its turn as damaged."""
    due: list[Sent] = []
    begun, last, shown = False, 0.0, -math.inf
    for packet in packets:
        begun, last = begun or packet.is_keyframe, last if packet.pts is None else packet.pts
        made = _frames_of(packet, threads)
        if begun and packet.size and not packet.is_discard and last >= earliest:  # A stream may start anywhere.
            heapq.heappush(due, Sent(last, made is None, countable and packet.size > seeking.NO_PICTURE))
        for frame in made or ():
            stamp, damaged = last if frame.pts is None else frame.pts, frame.is_corrupt
            while due and due[0].stamp <= stamp:
                if (sent := heapq.heappop(due)).stamp == stamp:
                    damaged = damaged or sent.failed
                elif sent.is_lost(shown):
                    yield Decoded(sent.stamp, None)
            if stamp >= earliest:
                yield Decoded(frame.pts, None if damaged else frame)
            shown = stamp + frame.duration / 2  # past its second field
    # With threads, an error near the end takes the remaining frames with it unnoticed.
    lost = (sent for sent in sorted(due) if sent.is_lost(shown) or (threads and sent.stamp > shown))
    yield from (Decoded(sent.stamp, None) for sent in lost)


def _with_remarks(decoded: Iterator[Decoded], threads: bool) -> Iterator[Decoded]:
    """Damage passes to the frames up to the next key frame, and back to the B-frames just before it."""
    waiting, remark = list[Decoded](), ""
    for item in decoded:
        if item.frame is None and threads:
            raise _Suspect
        is_between = item.frame is not None and item.frame.pict_type == PictureType.B
        remark = _TAINTED if item.frame is None else remark
        if not is_between or len(waiting) == seeking.MOST_REORDERED:
            yield from (earlier._replace(remark=remark) for earlier in waiting)
            waiting.clear()
        if is_between:
            waiting.append(item)
        else:
            remark = "" if item.frame is not None and item.frame.key_frame else remark
            yield item._replace(remark=remark)
    yield from (earlier._replace(remark=remark) for earlier in waiting)


def _frames_of(packet: Any, threads: bool) -> list[Any] | None:
    try:
        return list(packet.decode())
    except av.FFmpegError:
        if threads:  # The error belongs to some earlier packet.
            raise _Suspect from None
        return None


def _seconds(stream: Any, index: int, ticks: float | None) -> float:
    if ticks is None or not seeking.has_stamps(stream):
        return round(index / float(stream.guessed_rate or math.nan), _TIME_DECIMALS)
    return round(ticks * stream.time_base.numerator / stream.time_base.denominator, _TIME_DECIMALS)


def _pixels(frame: Any, converter: VideoReformatter) -> tuple[Array, int | None]:
    """At full depth, and their white. Grey keeps its values."""
    form = frame.format
    if form.name.startswith("gray"):
        return frame.to_ndarray(), 2 ** form.components[0].bits - 1
    deep, alpha = form.components[0].bits > 8, any(component.is_alpha for component in form.components)
    name = ("rgba64le" if alpha else "rgb48le") if deep else ("rgba" if alpha else "rgb24")
    return converter.reformat(frame, format=name, threads=1).to_ndarray(), None
