"""A PNG's chunks, so that its notes cannot get in the way of its picture."""

import io
import logging
import struct

from PIL.PngImagePlugin import PngImageFile

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER = (b"IHDR", b"PLTE", b"tRNS", b"acTL", b"pHYs", b"eXIf")
_NOTES = (b"tEXt", b"zTXt", b"iTXt", b"iCCP")  # which may hold an orientation or a gamma
_PICTURE = (b"IDAT", b"fdAT", b"fcTL", b"IEND")
_NO_PICTURE = b"\0\0\0\0IDAT"

# It says this of every interlaced picture, and decodes it rightly.
logging.getLogger("imagecodecs").addFilter(lambda record: "Interlace handling" not in record.getMessage())


def chunks_of(data: bytes) -> list[tuple[bytes, memoryview]]:
    """Each one's type, and all of it. One that is cut short is the last."""
    chunks, start = list[tuple[bytes, memoryview]](), len(SIGNATURE)
    while start + 8 <= len(data) and not (chunks and chunks[-1][0] == b"IEND"):
        length, kind = struct.unpack_from(">I4s", data, start)
        chunks.append((kind, memoryview(data)[start : (start := start + length + 12)]))
    return chunks


def header(data: bytes) -> PngImageFile:
    """With what is stated after the picture too. Without the notes if Pillow refuses them, as it does from 1 MB."""
    chunks = chunks_of(data)
    try:
        return PngImageFile(io.BytesIO(_joined(chunks, _HEADER + _NOTES) + _NO_PICTURE))
    except (ValueError, SyntaxError):
        return PngImageFile(io.BytesIO(_joined(chunks, _HEADER) + _NO_PICTURE))


def without_notes(data: bytes) -> bytes:
    return _joined(chunks_of(data), _HEADER + _PICTURE)


def _joined(chunks: list[tuple[bytes, memoryview]], kinds: tuple[bytes, ...]) -> bytes:
    return b"".join([SIGNATURE, *(chunk for kind, chunk in chunks if kind in kinds)])
