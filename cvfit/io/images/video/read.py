"""A video's frames, numbered and timed."""

import contextlib
import itertools
import math
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import av
from av.video.reformatter import VideoReformatter

from cvfit.core.memory import keep_freed_memory
from cvfit.io.files import PathLike, open_file
from cvfit.io.images.pixels import Stored, Unreadable, aspect_of, check_size
from cvfit.io.images.video import seeking
from cvfit.io.images.video.containers import HEAD, container_of, is_cut_short, packets_of
from cvfit.io.images.video.decoding import Decoded, Suspect, decoded, marked
from cvfit.io.images.video.pictures import orientation_of, pixels_of

_TIME_DECIMALS = 6
# PyAV 18, the last for Python 3.11, must be told to accept tags that are not UTF-8.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


class Way(NamedTuple):
    cut: bool  # The file ends too early.
    threads: bool
    seeks: bool


class _NoEntry(Exception):
    """A key frame gave no picture by itself: it is damaged, or only begins a gradual refresh."""


@contextlib.contextmanager
def _stream(file: BinaryIO, threads: bool = False) -> Iterator[Any]:
    file.seek(0)
    name = container_of(file.read(HEAD))
    by_index = {"fflags": "+sortdts"} if name == "avi" else {}  # Or a damaged header would lose its frame unnoticed.
    with av.open(f"file:{file.name}", "r", name, container_options=by_index, **_ANY_TAGS) as container:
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


def frames(file: BinaryIO, wanted: range, limit: float) -> Iterator[tuple[int, Stored | None]]:
    """The quick way for as long as that is sure, and from there on the slow way. A damaged frame is None."""
    way = Way(cut=is_cut_short(file), threads=len(wanted[:2]) > 1, seeks=True)
    keep_freed_memory()
    while wanted:
        try:
            for number, frame in _frames(file, wanted, limit, way):
                yield number, frame
                wanted = wanted[1:]
            return
        except Suspect:
            way = way._replace(threads=False)
        except _NoEntry:
            way = way._replace(seeks=False)


def _frames(file: BinaryIO, wanted: range, limit: float, way: Way) -> Iterator[tuple[int, Stored | None]]:
    with _stream(file, way.threads) as stream:
        check_size(stream.codec_context.width, stream.codec_context.height, limit)
        first, start, items = _begin(stream, wanted.start if way.seeks else 0, way)
        orientation, aspect = orientation_of(first.frame), aspect_of(stream.sample_aspect_ratio, 1)
        number, clock, converter = start - 1, _Clock(stream, first.stamp), VideoReformatter()
        for number, (stamp, frame, near_damage) in enumerate(marked(items, way.threads), start):
            time = clock.seconds(number, stamp)
            if number in wanted and frame is None:
                yield number, None
            elif number in wanted:
                check_size(frame.width, frame.height, limit)
                pixels, white = pixels_of(frame, converter)
                yield number, Stored(pixels, orientation, aspect, white, time=time, near_damage=near_damage)
            if number >= wanted[-1]:
                return
    if way.cut:
        raise Unreadable(f"the video is truncated: it ends after {number + 1} frames")


def _begin(stream: Any, goal: int, way: Way) -> tuple[Decoded, int, Iterator[Decoded]]:
    """The first good frame, with the video's first stamp; a frame number up to `goal`; and the frames from there."""

    def noted() -> Iterator[Any]:
        """The packets, keeping those up to the first good frame, which a seek must count too."""
        for packet in packets:
            if not seen or seen[-1].frame is None:
                sent.append(packet)
            yield packet

    packets, sent, seen = packets_of(stream, way.cut), list[Any](), list[Decoded]()
    items = decoded(stream, noted(), -math.inf, way.threads)
    for item in items:
        seen.append(item)
        if item.frame is not None:
            break
    else:
        raise Unreadable("the video is truncated or damaged: none of its frames can be decoded")
    first = item._replace(stamp=seen[0].stamp)
    if not goal or first.stamp is None or item.frame.interlaced_frame or not seeking.is_countable(stream):
        return first, 0, itertools.chain(seen, items)
    start = seeking.start_before(stream, itertools.chain(sent, packets), goal, first.stamp)
    return first, start.number, _from(stream, start, way.threads)


def _from(stream: Any, start: seeking.Start, threads: bool) -> Iterator[Decoded]:
    stream.codec_context.flush_buffers()
    items = decoded(stream, start.packets, start.stamp, threads)
    entry = [*itertools.islice(items, 1)]
    if start.number and not (entry and entry[0].stamp == start.stamp and entry[0].frame is not None):
        raise _NoEntry
    return itertools.chain(entry, items)


class _Clock:
    """Seconds from the first frame. Where two recordings were joined and their stamps start again, it runs on."""

    def __init__(self, stream: Any, first: float | None) -> None:
        self._period = float(1 / stream.guessed_rate) if stream.guessed_rate else math.nan
        self._tick = float(stream.time_base)
        self._zero, self._latest = first if seeking.has_stamps(stream) else None, -math.inf

    def seconds(self, number: int, stamp: float | None) -> float:
        if self._zero is None or stamp is None:
            return round(number * self._period, _TIME_DECIMALS)
        if stamp < self._latest - seeking.MOST_REORDERED * self._period / self._tick:
            self._zero += stamp - self._latest - self._period / self._tick
        self._latest = stamp
        return round((stamp - self._zero) * self._tick, _TIME_DECIMALS)
