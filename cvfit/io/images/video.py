"""Video, frame by frame, through PyAV."""

import contextlib
import heapq
import itertools
import math
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import av
import av.filter
import numpy as np
from av.video.frame import PictureType

from cvfit.core.compiled import Array
from cvfit.io.files import PathLike, open_file
from cvfit.io.images import seeking
from cvfit.io.images.containers import HEAD, container_of, is_cut_short, packets_of
from cvfit.io.images.pixels import Damaged, Stored, Unreadable, aspect_of, check_size

_TIME_DECIMALS = 6
_SECOND_FIELD = 0.6  # of a frame's duration: a packet within that may be its second field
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
        return self.failed or (self.is_frame and self.stamp > shown)


class _Suspect(Exception):
    """Something is damaged. Which frame, only a single thread can tell."""


@contextlib.contextmanager
def _stream(file: BinaryIO, threads: bool = False) -> Iterator[Any]:
    file.seek(0)
    name = container_of(file.read(HEAD))
    by_index = {"fflags": "+sortdts"} if name == "avi" else {}  # Or a damaged header would lose its frame unnoticed.
    with av.open(f"file:{file.name}", "r", name, container_options=by_index, metadata_errors="replace") as container:
        stream: Any = container.streams.best("video")
        if stream is None or stream.codec_context is None:
            raise Unreadable("the file is truncated, or holds no video in a codec that FFmpeg knows")
        codec = stream.codec_context
        codec.thread_type, codec.thread_count = "AUTO", 0 if threads else 1
        # Strictness costs a predicted frame's neighbours too, and such codecs flag what they patch up.
        codec.options = {"err_detect": "explode" if threads or codec.codec.intra_only else "0"}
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
    cut, following = is_cut_short(file), wanted.start
    try:
        for number, frame in _frames(file, wanted, limit, cut, threads=len(wanted[:2]) > 1):
            yield number, frame
            following = number + wanted.step
    except _Suspect:
        yield from _frames(file, range(following, wanted.stop, wanted.step), limit, cut, threads=False)


def _frames(
    file: BinaryIO, wanted: range, limit: float, cut: bool, threads: bool
) -> Iterator[tuple[int, Stored | Damaged]]:
    with _stream(file, threads) as stream:
        check_size(stream.width, stream.height, limit)
        first, start, decoded = _begin(stream, wanted.start, cut, threads)
        orientation, aspect = _orientation(first.frame), aspect_of(stream.sample_aspect_ratio, 1)
        number, converter = start - 1, _Converter()
        for number, (stamp, frame, remark) in enumerate(_with_remarks(decoded, threads), start):
            if number in wanted:
                time = _seconds(stream, number, stamp, first.stamp)
                if frame is None:
                    yield number, Damaged(time)
                else:
                    check_size(frame.width, frame.height, limit)
                    pixels, white = converter.pixels(frame)
                    yield number, Stored(pixels, orientation, aspect, white, time=time, remark=remark)
            if number >= wanted[-1]:
                return
    if cut:
        raise Unreadable(f"the video is truncated: it ends after {number + 1} frames")


def _begin(stream: Any, goal: int, cut: bool, threads: bool) -> tuple[Decoded, int, Iterator[Decoded]]:
    """The video's first stamp and first good frame; and the frames from `goal` or before, after the first's number."""

    def noted() -> Iterator[Any]:
        for packet in packets:
            if not seen or seen[-1].frame is None:
                sent.append(packet)
            yield packet

    packets, sent, seen = packets_of(stream, cut), list[Any](), list[Decoded]()
    decoded = _decoded(stream, noted(), -math.inf, threads)
    for item in decoded:
        seen.append(item)
        if item.frame is not None:
            break
    else:
        raise Unreadable("the video is truncated or damaged: none of its frames can be decoded")
    first = item._replace(stamp=seen[0].stamp)
    if not goal or first.stamp is None or item.frame.interlaced_frame or not seeking.is_countable(stream):
        return first, 0, itertools.chain(seen, decoded)
    stream.codec_context.flush_buffers()
    start = seeking.start_before(stream, itertools.chain(sent, packets), goal, first.stamp)
    return first, start.number, _decoded(stream, start.packets, start.stamp, threads)


def _orientation(frame: Any) -> int:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    signs = _TURNS[0] if matrix is None else tuple(np.sign(np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]]))
    if signs not in _TURNS and any(signs):
        raise Unreadable("the video is to be shown turned by other than a right angle, which cvfit does not do")
    return _TURNS.index(signs) + 1 if any(signs) else 1


def _decoded(stream: Any, packets: Iterator[Any], earliest: float, threads: bool) -> Iterator[Decoded]:
    """Frames as they are shown. A packet that fails, or gives no frame where each should, takes its turn as damaged."""
    due: list[Sent] = []
    begun, last, shown, countable = False, 0.0, math.inf, seeking.is_countable(stream)
    for packet in packets:
        begun, last = begun or packet.is_keyframe, last if packet.pts is None else packet.pts
        made = _frames_of(packet, threads)
        if begun and packet.size and not packet.is_discard and last >= earliest:  # A stream may start anywhere.
            heapq.heappush(
                due, Sent(last, made is None or packet.is_corrupt, countable and packet.size > seeking.NO_PICTURE)
            )
        for frame in made or ():
            stamp, damaged = last if frame.pts is None else frame.pts, frame.is_corrupt
            while due and due[0].stamp <= stamp:
                if (sent := heapq.heappop(due)).stamp == stamp:
                    damaged = damaged or sent.failed
                elif sent.is_lost(shown):
                    yield Decoded(sent.stamp, None)
            if stamp >= earliest:
                yield Decoded(frame.pts, None if damaged else frame)
            shown, countable = stamp + _SECOND_FIELD * frame.duration, countable and not frame.interlaced_frame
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


def _seconds(stream: Any, number: int, stamp: float | None, first: float | None) -> float:
    if stamp is None or first is None or not seeking.has_stamps(stream):
        return round(number / float(stream.guessed_rate or math.nan), _TIME_DECIMALS)
    return round((stamp - first) * stream.time_base.numerator / stream.time_base.denominator, _TIME_DECIMALS)


class _Converter:
    """Frames to arrays. A filter graph reuses its memory, where `reformat` has fresh pages cleared for each frame."""

    def __init__(self) -> None:
        self._kind: object = None
        self._graph: Any = None

    def pixels(self, frame: Any) -> tuple[Array, int | None]:
        """At full depth, and their white. Grey keeps its values."""
        form = frame.format
        if not (grey := form.name.startswith("gray")):
            if (kind := (frame.width, frame.height, form.name)) != self._kind:
                self._kind, self._graph = kind, _graph_for(frame)
            self._graph.vpush(frame)
            frame = self._graph.vpull()
        frame.make_writable()  # The decoder may still predict from it.
        return frame.to_ndarray(), 2 ** form.components[0].bits - 1 if grey else None


def _graph_for(frame: Any) -> Any:
    deep, alpha = frame.format.components[0].bits > 8, any(part.is_alpha for part in frame.format.components)
    graph = av.filter.Graph()
    graph.threads = 1  # The decoder has the other cores.
    source = f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1"
    graph.link_nodes(
        graph.add("buffer", f"{source}:colorspace={int(frame.colorspace)}:range={int(frame.color_range)}"),
        graph.add("format", ("rgba64le" if alpha else "rgb48le") if deep else ("rgba" if alpha else "rgb24")),
        graph.add("buffersink"),
    ).configure()
    return graph
