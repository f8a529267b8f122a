"""TIFF, page by page."""

import contextlib
import functools
import itertools
import math
import mmap
import struct
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import cv2
import imagecodecs
import numpy as np
import tifffile
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from cvfit.core.compiled import Array
from cvfit.features.tones import Gamma
from cvfit.io.images.metadata import photo_gamma
from cvfit.io.images.pixels import Stored, Unreadable, aspect_of, check_size, from_inks

_GROUP_4_FAX = 4  # a compression whose name differs between versions of tifffile
JPEGS = (6, 7, 33007, 34892)  # compressions whose YCbCr tifffile turns into RGB
# Compressions, with their bits a sample, that libtiff decodes up to twice as fast as tifffile does.
_FOR_LIBTIFF: dict[int, tuple[int, ...]] = dict.fromkeys(
    [COMPRESSION.LZW, COMPRESSION.PACKBITS, COMPRESSION.ADOBE_DEFLATE], (8, 16, 32)
)
_FOR_LIBTIFF[_GROUP_4_FAX] = (1,)
_BYTE = 255
_MOST_MAPPED = 1 << 31  # bytes. A system may refuse a private map of more than its memory.


def open_tiff(file: BinaryIO) -> tifffile.TiffFile:
    return tifffile.TiffFile(file, is_lsm=False, is_ndpi=False, is_scanimage=False)


def has_many_frames(file: BinaryIO) -> bool:
    with open_tiff(file) as tiff:
        return len([*itertools.islice(pictures(tiff, file), 2)]) > 1 or _breaks_off(tiff)


def frames(file: BinaryIO, wanted: range, limit: float) -> Iterator[tuple[int, Stored]]:
    with open_tiff(file) as tiff:
        count = 0
        for count, (page, read) in enumerate(pictures(tiff, file), 1):
            if count - 1 in wanted:
                _check(page, limit)
                try:
                    yield count - 1, _stored(page, read(), file)
                except EOFError:
                    raise Unreadable(f"the file is truncated: it ends inside page {count - 1}") from None
            if count > wanted[-1]:
                return
        if not count or _breaks_off(tiff):
            raise Unreadable(f"the file is truncated: it ends after {count} pages")


def pictures(tiff: Any, file: BinaryIO) -> Iterator[tuple[Any, Callable[[], Array]]]:
    """Each picture's directory, and the function that reads its samples."""
    count = 0
    for count, page in enumerate(_full_pages(tiff), 1):  # noqa: B007
        yield page, functools.partial(_decoded, page, file)
    if count == 1:  # Microscopes' programs write one directory for a whole stack.
        for plane in range(1, _planes(tiff, page)):
            yield page, functools.partial(_plane, page, plane)


def _full_pages(tiff: Any) -> Iterator[Any]:
    """Without thumbnails, masks and the smaller levels of a pyramid, unless there is nothing else."""
    last = None
    for listed in tiff.pages:
        page = listed.aspage()
        # A thumbnail may hold its picture as a subdirectory.
        for own in (page.pages or ()) if _is_small(page) and last is None else [page]:
            if not (_is_small(own) or (last is not None and _is_level_of(last, own))):
                yield (last := own)
    if last is None:
        yield from (page.aspage() for page in tiff.pages)


def _is_small(page: Any) -> bool:
    return bool(page.is_reduced or page.is_mask)


def _is_level_of(full: Any, page: Any) -> bool:
    """Slide scanners do not flag their levels: they follow a tiled page, in its shape, at half its size or less."""
    scale = max(page.imagewidth, page.imagelength) / max(full.imagewidth, full.imagelength)
    misses = page.imagewidth - scale * full.imagewidth, page.imagelength - scale * full.imagelength
    return bool(full.is_tiled and 2 * page.imagewidth <= full.imagewidth + 1 and max(map(abs, misses)) < 2)


def _planes(tiff: Any, page: Any) -> int:
    """How many pictures the first directory stands for."""
    if tiff.is_imagej:
        return int(tiff.imagej_metadata.get("images", 1))
    if tiff.is_stk:
        return int(page.tags["UIC2tag"].count)
    shaped = tiff.shaped_metadata[0] if tiff.is_shaped and "truncated" in page.description else {}
    return math.prod(shaped["shape"]) // page.size if shaped.get("truncated") else 1


def _breaks_off(tiff: tifffile.TiffFile) -> bool:
    """Whether the last readable page points to a further one."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    return tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize)


def _check(page: Any, limit: float) -> None:
    check_size(page.imagewidth, page.imagelength, limit)
    planes, depth, _, _, samples = page.shaped
    if depth > 1 or planes * samples > 5 or page.dtype is None or page.dtype.kind == "c":
        raise Unreadable(f"a TIFF page of shape {page.shape} and type {page.dtype} is not a grey or colour picture")


def _decoded(page: Any, file: BinaryIO) -> Array:
    size = page.parent.filehandle.size
    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))) > size:
        raise EOFError
    # libtiff would convert other colour models.
    plain = page.photometric <= PHOTOMETRIC.PALETTE and all(page.databytecounts)
    if not (plain and page.bitspersample in _FOR_LIBTIFF.get(page.compression, ()) and size < _MOST_MAPPED):
        return np.asarray(page.asarray(maxworkers=1))
    # libtiff would walk to the page through all before it. In a private view of the file, it is the first.
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as view:
        struct.pack_into(page.parent.tiff.offsetformat, view, page.parent.tiff.offsetsize, page.offset)
        return np.asarray(imagecodecs.tiff_decode(view))


def _plane(page: Any, plane: int) -> Array:
    handle = page.parent.filehandle
    if not page.is_final or page.dataoffsets[0] + (plane + 1) * page.nbytes > handle.size:
        raise EOFError
    handle.seek(page.dataoffsets[0] + plane * page.nbytes)
    return np.asarray(handle.read_array(page.parent.byteorder + page.dtype.char, page.size))


def _stored(page: Any, samples: Array, file: BinaryIO) -> Stored:
    tags, alpha = page.tags, page.extrasamples[-1:] in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
    planes, _, height, width, _ = page.shaped
    data = _interleaved(samples.reshape(planes, height, width)) if planes > 1 else samples
    colour, white = _colours(page, data.reshape(height, width, -1), alpha)
    (x_dots, x_length), (y_dots, y_length) = (tags.valueof(name, (0, 1))[:2] for name in ("XResolution", "YResolution"))
    return Stored(
        colour,
        tags.valueof("Orientation", 1),
        aspect_of(y_dots * x_length, x_dots * y_length),
        white,
        premultiplied=page.extrasamples[-1:] == (EXTRASAMPLE.ASSOCALPHA,),
        gamma=_gamma(page, file) if "Make" in tags or "Model" in tags else None,
    )


def _gamma(page: Any, file: BinaryIO) -> Gamma | None:
    with contextlib.suppress(Exception):  # Broken EXIF says nothing.
        exif = Image.Exif()
        exif.bigtiff, exif.endian = page.parent.is_bigtiff, page.parent.byteorder
        exif.load_from_fp(file, page.offset)
        return photo_gamma(exif, page.iccprofile)
    return None


def _interleaved(planes: Array) -> Array:
    return cv2.merge(list(planes)) if planes.dtype in (np.uint8, np.uint16) else np.moveaxis(planes, 0, -1)


def _colours(page: Any, data: Array, alpha: bool) -> tuple[Array, float | None]:
    """Grey or RGB, and then alpha if there is one; and their white."""
    kind = page.photometric if "PhotometricInterpretation" in page.tags else PHOTOMETRIC.MINISBLACK
    if kind == PHOTOMETRIC.PALETTE:
        colours = page.colormap.T  # of 16 bits, though some programs write 8
        return _looked_up(data[..., 0], (colours >> 8 if colours.max() > _BYTE else colours).astype(np.uint8)), None
    data, white = _in_whole_bytes(page, data)
    if kind == PHOTOMETRIC.RGB and data.shape[2] == 3 + alpha:
        return data, _stated_white(page, white)
    colour = _grey_or_rgb(page, kind, data[..., :-1] if alpha else data, white)
    stated = _stated_white(page, white) if kind in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB) else white
    return np.dstack([colour, data[..., -1:]]) if alpha else colour, stated


def _in_whole_bytes(page: Any, data: Array) -> tuple[Array, float]:
    """And the largest value that its bits can hold. Fewer than eight are spread over a byte."""
    if data.dtype.kind == "f":
        return data, 1.0
    most = 2**page.bitspersample - 1 if isinstance(page.bitspersample, int) else _BYTE  # tifffile spreads 5-6-5.
    if most >= _BYTE:
        return data, most
    return _looked_up(data.reshape(len(data), -1), np.linspace(0, _BYTE, most + 1).round()).reshape(data.shape), _BYTE


def _stated_white(page: Any, most: float) -> float:
    stated = page.tags.valueof("MaxSampleValue", most) if np.min(page.bitspersample) >= 8 else most
    return min(most, float(np.max(stated)))


def _grey_or_rgb(page: Any, kind: int, colour: Array, white: float) -> Array:
    channels = colour.shape[2]
    if kind == PHOTOMETRIC.SEPARATED and channels >= 4:
        return from_inks(white - colour[..., :4], white)
    if kind == PHOTOMETRIC.CIELAB or (kind == PHOTOMETRIC.YCBCR and page.compression not in JPEGS):
        return colour[..., :1]  # its brightness
    if kind == PHOTOMETRIC.MINISWHITE:
        colour = -colour if colour.dtype.kind == "f" else ~colour if colour.dtype.kind == "i" else white - colour
    elif kind not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR):
        raise Unreadable(f"TIFF colour model {getattr(kind, 'name', kind)} is not supported")
    if channels > 3 and kind != PHOTOMETRIC.RGB:
        raise Unreadable(f"the TIFF has {channels} channels; save the ones to search as a picture of their own")
    # Two are a microscope's.
    return np.dstack([colour, np.zeros_like(colour[..., 0])]) if channels == 2 else colour[..., :3]


def _looked_up(indices: Array, palette: Array) -> Array:
    """The 8-bit colours, or greys, that `(H, W)` indices stand for."""
    if indices.itemsize > 1:
        return np.asarray(palette[indices])
    table = np.zeros((256, 1, *palette.shape[1:]), np.uint8)
    table[: len(palette), 0] = palette[:256]
    indices = indices.view(np.uint8)
    return cv2.LUT(indices, table) if palette.ndim == 1 else cv2.applyColorMap(indices, table)
