"""Telling a video's container from its first bytes, and whether it was cut short."""

import os
from typing import BinaryIO

_MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
_MATROSKA, _SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
_MAGIC = {_MATROSKA: "matroska", b"\0\0\x01\xba": "mpeg", b"\x30\x26\xb2\x75": "asf", b"OggS": "ogg"}
_STREAM_PACKETS = ((0, 188), (4, 192))  # where each begins with a G, and its size: broadcasts, and camcorders
_UNSTATED = 0xFFFFFFFF  # the size of an AVI that was written to a pipe


def container_of(head: bytes) -> str | None:
    """FFmpeg's name for it. Left to guess, FFmpeg would also follow a playlist to other files or hosts."""
    if head[4:8] in _MP4_BOXES:
        return "mov"
    if head[8:12] == b"AVI ":
        return "avi"
    if any(head[start : start + 2 * size : size] == b"GG" for start, size in _STREAM_PACKETS) and b"\xff\xff" in head:
        return "mpegts"
    return _MAGIC.get(head[:4])


def is_cut_short(file: BinaryIO) -> bool:
    """Whether the top-level parts claim more bytes than the file has. FFmpeg only ends early."""
    size, place = file.seek(0, os.SEEK_END), 0
    while place < size:
        file.seek(place)
        if not (length := _length(file.read(16))):
            return False
        place += length
    return place > size


def _length(head: bytes) -> int:
    """Of the part that begins so, or 0 if that is not stated."""
    if head[:4] == b"RIFF":
        stated = int.from_bytes(head[4:8], "little")
        return 0 if stated in (0, _UNSTATED) else 8 + stated
    if head[:4] in (_MATROSKA, _SEGMENT) and len(head) > 12:
        width = 9 - head[4].bit_length()
        stated = int.from_bytes(head[4 : 4 + width]) - (1 << 7 * width)
        return 4 + width + stated if 0 < stated < (1 << 7 * width) - 1 else 0  # All ones: unknown.
    if head[4:8] in (*_MP4_BOXES, b"moof", b"uuid"):
        return int.from_bytes(head[8:16] if head[:4] == b"\0\0\0\1" else head[:4])
    return 0
