"""A PNG with other pixels. Every other chunk stays, and with them its depth, palette, resolution and notes."""

import struct
import zlib

import imagecodecs
import numpy as np

from cvfit.core.compiled import Array
from cvfit.io.images.copies.pages import Change, Page
from cvfit.io.images.png import SIGNATURE, chunks_of

_HEADER = struct.Struct(">IIBBBBB")  # width, height, bits, colour type, compression, filter, interlace
_GREY, _RGB, _PALETTE = 0, 2, 3  # colour types
_UP = 2  # a filter


def changed(data: bytes, change: Change, decoded: Array | None) -> bytes:
    """`decoded` is its picture, if that is at hand as it is stored."""
    chunks = [(kind, bytes(whole[8:-4])) for kind, whole in chunks_of(data)]
    width, height, bits, colours, *rest = _HEADER.unpack(chunks[0][1])
    has_key = b"tRNS" in dict(chunks)
    if decoded is None or colours not in (_GREY, _RGB) or has_key:
        # Without a palette or a transparent colour to apply, the decoder gives the samples themselves.
        header = _HEADER.pack(width, height, bits, _GREY if colours == _PALETTE else colours, *rest)
        decoded = imagecodecs.png_decode(_file([(b"IHDR", header), *(own for own in chunks if own[0] == b"IDAT")]))
    palette = np.frombuffer(dict(chunks)[b"PLTE"], np.uint8).reshape(-1, 3) if colours == _PALETTE else None
    samples = change(
        Page(decoded >> 8 - bits, bits, palette, has_key) if bits < 8 else Page(decoded, 0, palette, has_key)
    )

    header, first = (
        _HEADER.pack(*samples.shape[1::-1], bits, colours, 0, 0, 0),
        [kind for kind, _ in chunks].index(b"IDAT"),
    )
    after = [own for own in chunks[first:] if own[0] not in (b"IDAT", b"IEND")]
    return _file([(b"IHDR", header), *chunks[1:first], (b"IDAT", _coded(_packed(samples, bits))), *after])


def _packed(samples: Array, bits: int) -> Array:
    """Each row's bytes."""
    if bits >= 8:
        return np.ascontiguousarray(samples, f">u{bits // 8}").view(np.uint8).reshape(len(samples), -1)
    each = samples if bits == 1 else np.unpackbits(samples[..., None], axis=2)[..., -bits:]
    return np.packbits(each.reshape(len(samples), -1), axis=1)


def _coded(rows: Array) -> bytes:
    """Each row less the one above. With libdeflate that is about as small as libpng's, in a quarter of the time."""
    filtered = np.full((len(rows), rows.shape[1] + 1), _UP, np.uint8)
    filtered[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    return bytes(imagecodecs.deflate_encode(filtered, level=1))  # type: ignore[arg-type, unused-ignore]


def _file(chunks: list[tuple[bytes, bytes]]) -> bytes:
    whole = (
        len(content).to_bytes(4) + kind + content + zlib.crc32(content, zlib.crc32(kind)).to_bytes(4)
        for kind, content in [*chunks, (b"IEND", b"")]
    )
    return SIGNATURE + b"".join(whole)
