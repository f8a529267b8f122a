"""Video, frame by frame."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import cv2

from cvfit.core.compiled import Array
from cvfit.io.files import PathLike
from cvfit.io.images.pixels import Unreadable, check_size

_MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
_MATROSKA = b"\x1a\x45\xdf\xa3"


def is_video(head: bytes) -> bool:
    """Only real containers reach FFmpeg, which would also follow a playlist to other files or hosts."""
    if head[4:8] in _MP4_BOXES:
        return head[8:12] not in (b"heic", b"heix", b"mif1")
    stream = any(head[start : start + 2 * size : size] == b"GG" for start, size in ((0, 188), (4, 192)))
    magic = head[:4] in (_MATROSKA, b"\0\0\x01\xba", b"\x30\x26\xb2\x75", b"OggS")
    return magic or head[8:12] == b"AVI " or (stream and b"\xff\xff" in head)


def _capture(path: PathLike) -> cv2.VideoCapture:
    name = str(Path(path).absolute())
    if name.encode(errors="replace").decode() != name:
        raise Unreadable("the video's name is not valid Unicode: rename it")
    capture = cv2.VideoCapture(name, cv2.CAP_FFMPEG)
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    return capture


def rate_and_count(path: PathLike) -> tuple[float, int]:
    """Frames a second and in all, as the header states them; 0 where it does not."""
    capture = _capture(path)
    try:
        return max(capture.get(cv2.CAP_PROP_FPS), 0.0), int(max(capture.get(cv2.CAP_PROP_FRAME_COUNT), 0))
    finally:
        capture.release()


def frames(path: PathLike, file: BinaryIO, wanted: range, limit: float) -> Iterator[tuple[int, Array]]:
    capture, index, seconds = _capture(path), 0, 0.0
    try:
        if not capture.isOpened():
            raise Unreadable("the video is truncated or damaged, or its codec is unknown")
        check_size(int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)), limit)
        count, rate = capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)
        cut, held = _is_cut_short(file), None
        while capture.grab():
            if held is not None:
                yield held
            seconds, held = max(seconds, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000), None
            if index in wanted:
                held = index, cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB)
                if not cut:  # Otherwise wait for the next: the last frame of a cut file is only partly there.
                    yield held
                    held = None
            if index >= wanted[-1] and held is None:
                return
            index += 1
        # The header's count is only an estimate, above all when the frame rate varies.
        if cut or not index or (index < 0.9 * count - 2 and seconds * rate < 0.9 * count - 2):
            raise Unreadable(f"the video is truncated or damaged: it ends after {index} of {count:.0f} frames")
    finally:
        capture.release()


def _is_cut_short(file: BinaryIO) -> bool:
    """Whether the container's top-level parts claim more bytes than the file has."""
    size, place = file.seek(0, os.SEEK_END), 0
    while place < size:
        file.seek(place)
        head = file.read(64)
        if head[:4] == b"RIFF":
            length = 8 + int.from_bytes(head[4:8], "little")
        elif head[:4] in (_MATROSKA, b"\x18\x53\x80\x67") and len(head) > 12:
            width = 9 - head[4].bit_length()
            stated = int.from_bytes(head[4 : 4 + width]) - (1 << 7 * width)
            length = 0 if stated == (1 << 7 * width) - 1 else 4 + width + stated  # All ones: unknown.
        elif head[4:8] in (*_MP4_BOXES, b"moof", b"uuid"):
            length = int.from_bytes(head[8:16] if head[:4] == b"\0\0\0\1" else head[:4])
        else:
            return False
        if length < 5:
            return False
        place += length
    return place > size
