"""TIFF, page by page."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from cvfit.core.compiled import Array
from cvfit.io.images.pixels import Unreadable, check_size, finished

_JPEG = (6, 7, 33007, 34892)  # compressions whose YCbCr tifffile turns into RGB


def _open(file: BinaryIO) -> tifffile.TiffFile:
    return tifffile.TiffFile(file, is_lsm=False, is_ndpi=False, is_scanimage=False)


def has_many_pages(file: BinaryIO) -> bool:
    with _open(file) as tiff:
        return tiff.pages.is_multipage or _breaks_off(tiff)


def pages(file: BinaryIO, wanted: range, limit: float) -> Iterator[tuple[int, Array]]:
    with _open(file) as tiff:
        index = 0
        for page in tiff.pages:
            page = page.aspage()
            if index and (page.is_reduced or page.is_mask):  # a thumbnail
                continue
            if index in wanted:
                check_size(page.imagewidth, page.imagelength, limit)
                if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))) > tiff.filehandle.size:
                    raise Unreadable(f"the file is truncated: it ends inside page {index}")
                yield index, finished(_pixels(page), page.tags.valueof("Orientation", 1))
            index += 1
            if index > wanted[-1]:
                return
        if not index or _breaks_off(tiff):
            raise Unreadable(f"the file is truncated: it ends after {index} pages")
        if (tiff.imagej_metadata or {}).get("images", 0) > index:
            raise Unreadable("this ImageJ stack lists only its first page; save it as a BigTIFF or a sequence")


def _breaks_off(tiff: tifffile.TiffFile) -> bool:
    """Whether the last readable page points to a further one."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    return tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize)


def _pixels(page: Any) -> Array:
    """`(H, W, channels)`: grey or RGB, and then alpha if there is one."""
    planes, depth, height, width, samples = page.shaped
    if depth > 1 or planes * samples > 5 or page.dtype is None or page.dtype.kind == "c":
        raise Unreadable(f"a TIFF page of shape {page.shape} and type {page.dtype} is not a grey or colour picture")
    data = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    data = data[0] if planes == 1 else np.moveaxis(data[..., 0], 0, -1)
    kind = page.photometric if "PhotometricInterpretation" in page.tags else PHOTOMETRIC.MINISBLACK
    if kind == PHOTOMETRIC.PALETTE:
        colours = page.colormap.T
        return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)[data[..., 0].astype(np.intp)]
    bits = page.bitspersample if isinstance(page.bitspersample, int) else 8
    if bits < 8:
        data, bits = (data * (255 / (2**bits - 1)) + 0.5).astype(np.uint8), 8
    alpha = page.extrasamples[-1:] in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
    colour, cover = (data[..., :-1], data[..., -1:]) if alpha else (data, data[..., :0])
    if kind == PHOTOMETRIC.MINISWHITE:
        colour = -colour if data.dtype.kind == "f" else ~colour if data.dtype.kind == "i" else 2**bits - 1 - colour
    elif kind == PHOTOMETRIC.SEPARATED and colour.shape[2] >= 4:
        paper = 1.0 if data.dtype.kind == "f" else 2.0**bits - 1
        colour = ((paper - colour[..., :3]) * (1 - colour[..., 3:4] / paper)).astype(data.dtype)
    elif (kind == PHOTOMETRIC.YCBCR and page.compression not in _JPEG) or kind == PHOTOMETRIC.CIELAB:
        colour = colour[..., :1]  # its brightness
    elif kind not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR):
        raise Unreadable(f"TIFF colour model {getattr(kind, 'name', kind)} is not supported")
    if colour.shape[2] == 2:  # two channels of a microscope
        colour = np.dstack([colour, np.zeros((height, width), colour.dtype)])
    if colour.shape[2] > 3 and kind != PHOTOMETRIC.RGB:
        raise Unreadable(f"the TIFF has {colour.shape[2]} channels; save the ones to search as a picture of their own")
    return np.dstack([colour[..., :3], cover]) if alpha else colour[..., :3]
