"""A PNG with other pixels. Every other chunk stays, and with them its depth, palette, resolution and notes."""

import struct
import zlib

import imagecodecs
import numpy as np

from cvfit.core.compiled import Array
from cvfit.io.images.copies.pages import Change, Page
from cvfit.io.images.png import SIGNATURE, chunks_of

_HEADER = struct.Struct(">IIBBBBB")  # width, height, bits, colour type, compression, filter, interlace
_GREY, _PALETTE = 0, 3  # colour types
_EFFORT = 3  # of zlib's 9: on scans, a tenth larger than its usual 6, and three times as fast


def changed(data: bytes, change: Change) -> bytes:
    chunks = [(kind, bytes(whole[8:-4])) for kind, whole in chunks_of(data)]
    width, height, bits, colours, *rest = _HEADER.unpack(chunks[0][1])
    # Without a palette or a transparent colour to apply, the decoder gives the samples themselves.
    header = _HEADER.pack(width, height, bits, _GREY if colours == _PALETTE else colours, *rest)
    samples = imagecodecs.png_decode(_file([(b"IHDR", header), *(own for own in chunks if own[0] == b"IDAT")]))
    palette = _palette(dict(chunks)) if colours == _PALETTE else None
    samples = change(Page(samples >> max(8 - bits, 0), bits if bits < 8 else 0, palette))

    coded = imagecodecs.png_encode(_packed(samples, bits), level=_EFFORT)
    new = [(kind, bytes(whole[8:-4])) for kind, whole in chunks_of(bytes(coded)) if kind == b"IDAT"]
    first = [kind for kind, _ in chunks].index(b"IDAT")
    after = [own for own in chunks[first:] if own[0] not in (b"IDAT", b"IEND", b"acTL", b"fcTL", b"fdAT")]
    return _file(
        [(b"IHDR", _HEADER.pack(*samples.shape[1::-1], bits, colours, 0, 0, 0)), *chunks[1:first], *new, *after]
    )


def _palette(chunks: dict[bytes, bytes]) -> Array:
    colours = np.frombuffer(chunks[b"PLTE"], np.uint8).reshape(-1, 3)
    alpha = np.frombuffer(chunks.get(b"tRNS", b"").ljust(len(colours), b"\xff")[: len(colours)], np.uint8)
    return colours if alpha.min() == 255 else np.column_stack([colours, alpha])


def _packed(samples: Array, bits: int) -> Array:
    """Rows of several samples to a byte are coded just as rows of 8-bit grey are."""
    if bits >= 8:
        return samples
    if bits == 1:
        return np.packbits(samples, axis=1)
    return np.packbits(np.unpackbits(samples[..., None], axis=2)[..., -bits:].reshape(len(samples), -1), axis=1)


def _file(chunks: list[tuple[bytes, bytes]]) -> bytes:
    whole = (
        len(content).to_bytes(4) + kind + content + zlib.crc32(kind + content).to_bytes(4)
        for kind, content in [*chunks, (b"IEND", b"")]
    )
    return SIGNATURE + b"".join(whole)
