"""A TIFF with other pixels on some pages. Each keeps its depth, colours, compression, resolution and notes."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC

from cvfit.core.compiled import Array
from cvfit.io.images.copies.pages import Change, Page
from cvfit.io.images.tiff import JPEGS, open_tiff, pictures

_FAXES = {2: "tiff_ccitt", 3: "group3", 4: "group4"}  # compressions that tifffile cannot make, by Pillow's names
_JPEG_QUALITY = 95
_OF_THE_CODING = {266, 292, 293}  # tags: the order of bits, and a fax's options
# Tags that hold places in the file, or that tifffile writes from its options.
_NOT_COPIED = {*range(254, 260), 262, 270, 273, *range(277, 280), *range(282, 285), 288, 289, 296, 305, 317, 320}
_NOT_COPIED |= {*range(322, 326), 330, 338, 339, 347, *range(512, 522), 530, 532, 32997, 32998}


def write_changed(file: BinaryIO, target: Path, changes: Mapping[int, Change]) -> None:
    faxes = {}  # tifffile refuses to write even their finished strips, so they are labelled LZW at first.
    with open_tiff(file) as tiff, tifffile.TiffWriter(target, bigtiff=tiff.is_bigtiff, byteorder=tiff.byteorder) as out:
        last = None
        for number, (page, read) in enumerate(pictures(tiff, file)):
            if number in changes or page is last or page.compression == COMPRESSION.OJPEG:
                samples = _interleaved(page, read())
                samples = changes[number](_page_of(page, samples)) if number in changes else samples
                options = _described(page, _OF_THE_CODING) | _coded(page, samples)
            else:
                options = _described(page, set()) | _as_coded(page)
            if page.compression in _FAXES:
                faxes[number], options["compression"] = page.compression, COMPRESSION.LZW
            out.write(**options)
            last = page
    with tifffile.TiffFile(target, mode="r+") as copy:
        for number, compression in faxes.items():
            copy.pages[number].aspage().tags["Compression"].overwrite(compression)


def _interleaved(page: Any, samples: Array) -> Array:
    planes, _, height, width, _ = page.shaped
    samples = np.moveaxis(samples.reshape(planes, height, width, -1), 0, -1).reshape(height, width, -1)
    return np.require(samples[..., 0] if samples.shape[2] == 1 else samples, samples.dtype.newbyteorder("="))


def _page_of(page: Any, samples: Array) -> Page:
    is_indexed = page.photometric == PHOTOMETRIC.PALETTE
    bits = page.bitspersample if isinstance(page.bitspersample, int) and page.bitspersample % 8 else 0
    colours = page.colormap.T if is_indexed else None
    return Page(samples, bits, None if colours is None else (colours >> 8 * (colours.max() > 255)).astype(np.uint8))


def _described(page: Any, outdated: set[int]) -> dict[str, Any]:
    """Options of `TiffWriter.write` that do not depend on the pixels."""
    tags, options = page.tags, {"metadata": None, "subfiletype": page.subfiletype or None}
    if "XResolution" in tags and "YResolution" in tags:
        options["resolution"] = tags.valueof("XResolution")[:2], tags.valueof("YResolution")[:2]
        options["resolutionunit"] = page.resolutionunit
    skipped = _NOT_COPIED | outdated | {tag.code for tag in tags.values() if isinstance(tag.value, dict)}
    return options | {
        "photometric": page.photometric if "PhotometricInterpretation" in tags else PHOTOMETRIC.MINISBLACK,
        "colormap": page.colormap,
        "extrasamples": page.extrasamples or None,
        "description": tags["ImageDescription"].astuple()[3].rstrip(b"\0") if "ImageDescription" in tags else None,
        "software": tags["Software"].astuple()[3].rstrip(b"\0") if "Software" in tags else False,
        "extratags": [(*tag.astuple()[:4], False) for tag in tags.values() if tag.code not in skipped],
    }


def _as_coded(page: Any) -> dict[str, Any]:
    """Its strips or tiles, byte for byte."""
    return {
        "data": _segments(page),
        "shape": page.shape,
        "dtype": page.dtype,
        "bitspersample": page.bitspersample if page.bitspersample != 8 * page.dtype.itemsize else None,
        "planarconfig": page.planarconfig if page.samplesperpixel > 1 else None,
        "compression": page.compression,
        "predictor": page.predictor,
        "jpegtables": page.jpegtables,
        "subsampling": page.subsampling,
        **({"tile": (page.tilelength, page.tilewidth)} if page.is_tiled else {"rowsperstrip": page.rowsperstrip}),
    }


def _segments(page: Any) -> Iterator[bytes]:
    handle = page.parent.filehandle
    for offset, size in zip(page.dataoffsets, page.databytecounts, strict=True):
        handle.seek(offset)
        yield handle.read(size)


def _coded(page: Any, samples: Array) -> dict[str, Any]:
    if page.compression in _FAXES:
        Image.fromarray(samples).save(fax := io.BytesIO(), "TIFF", compression=_FAXES[page.compression])
        return _as_coded(tifffile.TiffFile(io.BytesIO(fax.getvalue())).pages.first)
    options = {"data": samples, "planarconfig": "contig" if samples.ndim == 3 else None, "maxworkers": 1}
    if page.compression in JPEGS:
        colours = {"photometric": PHOTOMETRIC.RGB} if page.photometric == PHOTOMETRIC.YCBCR else {}
        return options | colours | {"compression": COMPRESSION.JPEG, "compressionargs": {"level": _JPEG_QUALITY}}
    return options | {
        "bitspersample": _page_of(page, samples).bits or None,
        "compression": page.compression,
        "predictor": page.predictor,
    }
