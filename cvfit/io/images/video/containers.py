"""A video's container: which it is, and whether a part of it is lost. FFmpeg only logs that, and reads on."""

import itertools
import math
import os
from collections.abc import Iterator
from typing import Any, BinaryIO

HEAD = 1024  # bytes that show a file's format
_MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
_MATROSKA, _SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
_MAGIC = {_MATROSKA: "matroska", b"\0\0\x01\xba": "mpeg", b"\x30\x26\xb2\x75": "asf", b"OggS": "ogg"}
_STREAM_PACKETS = ((0, 188), (4, 192))  # where each begins with a G, and its size: broadcasts, and camcorders
_MOST_FRAMING = 64  # bytes of headers between two of Matroska's packets
_LATE = 1.5  # frames after the last: one is missing
_WORD, _LONGEST_SIZE = 4, 8  # bytes of a part's name or usual size, and of the longest size
_VALUE_BITS = 7  # in each byte of a Matroska size
_UNSTATED = 0xFFFFFFFF  # the size of an AVI that was written to a pipe


def container_of(head: bytes) -> str | None:
    """FFmpeg's name for it. Left to guess, FFmpeg would also follow a playlist to other files or hosts."""
    if head[4:8] in _MP4_BOXES:
        return "mov"
    if head[8:12] == b"AVI ":
        return "avi"
    return "mpegts" if _stream_packet_size(head) else _MAGIC.get(head[:4])


def _stream_packet_size(head: bytes) -> int:
    sizes = (size for start, size in _STREAM_PACKETS if head[start : start + 2 * size : size] == b"GG")
    return next(sizes, 0) if b"\xff\xff" in head else 0


def packets_of(stream: Any, cut: bool) -> Iterator[Any]:
    """The stream's. One that follows a hole is flagged as corrupt, and the part of a cut file's last is left out."""
    name = stream.container.format.name
    packets = _flagged(stream) if name.startswith("matroska") else stream.container.demux(stream)
    return _without_last(packets, always=name == "mpegts") if cut else packets


def _without_last(packets: Iterator[Any], always: bool) -> Iterator[Any]:
    """If it is flagged as partial. An MPEG stream does not know. The empty packet that ends them all stays."""
    ended: Iterator[Any] = itertools.chain(packets, [None])
    for packet, following in itertools.pairwise(ended):
        is_last = packet.size and following is not None and not following.size
        if not (is_last and (always or packet.is_corrupt)):
            yield packet


def _flagged(stream: Any) -> Iterator[Any]:
    """After damage, Matroska's reader passes over bytes to the next cluster, and so time jumps too."""
    place, end, latest, hole = -1, math.inf, -math.inf, False
    for packet in stream.container.demux():
        if packet.pos is not None:
            hole |= packet.pos > end + _MOST_FRAMING
            place, end = packet.pos, (end if packet.pos == place else packet.pos) + packet.size  # Laced ones share it.
        if packet.stream is stream:
            if packet.pts is not None:
                packet.is_corrupt |= hole and packet.pts - latest > _LATE * packet.duration
                latest, hole = max(latest, packet.pts), False
            yield packet


def is_cut_short(file: BinaryIO) -> bool:
    """Whether the top-level parts claim more bytes than the file has."""
    head, size, place = file.read(HEAD), file.seek(0, os.SEEK_END), 0
    if container_of(head) == "mpegts":
        return size % _stream_packet_size(head) > 0
    while place < size:
        file.seek(place)
        if not (length := _length(file.read(2 * _WORD + _LONGEST_SIZE))):
            return False
        place += length
    return place > size


def _length(head: bytes) -> int:
    """Of the part that begins so, or 0 if that is not stated."""
    name, after = head[:_WORD], head[_WORD : 2 * _WORD]
    if name == b"RIFF":  # Its size leaves out these two words.
        stated = int.from_bytes(after, "little")
        return 0 if stated in (0, _UNSTATED) else 2 * _WORD + stated
    if name in (_MATROSKA, _SEGMENT) and len(head) > _WORD + _LONGEST_SIZE:
        return _matroska_length(head[_WORD:])
    if after in (*_MP4_BOXES, b"moof", b"uuid"):  # Its size comes first. 1 means that a longer one follows the name.
        stated = int.from_bytes(name)
        return int.from_bytes(head[2 * _WORD :]) if stated == 1 else stated
    return 0


def _matroska_length(size: bytes) -> int:
    """The place of the first set bit says how many bytes the size has. The bits after it are its value."""
    width = _LONGEST_SIZE + 1 - size[0].bit_length()
    marker = 1 << _VALUE_BITS * width
    stated = int.from_bytes(size[:width]) - marker
    return _WORD + width + stated if 0 < stated < marker - 1 else 0  # All ones: unknown.
