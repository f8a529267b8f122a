"""A TIFF with other pixels on some pages. Each keeps its depth, colours, compression, resolution and notes."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import tifffile
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC

from cvfit.core.compiled import Array
from cvfit.io.images.copies.pages import Change, Page
from cvfit.io.images.tiff import JPEGS, open_tiff, pictures

_FAXES = {2: "tiff_ccitt", 3: "group3", 4: "group4"}  # compressions that tifffile cannot make, by Pillow's names
_JPEG_QUALITY = 95
_LOSSLESS_JPEG, _SCAN = b"\xff\xc3", b"\xff\xda"  # markers
_OF_A_FAX = {292, 293}  # tags: the options of its coding
# Tags that hold places in the file, or that tifffile writes from its options.
_NOT_COPIED = {*range(254, 260), 262, 266, 270, 273, *range(277, 280), *range(282, 285), 288, 289, 296, 305, 317, 320}
_NOT_COPIED |= {*range(322, 326), 330, 338, 339, 347, *range(512, 522), 530, 532, 32997, 32998}


def write_changed(file: BinaryIO, target: Path, changes: Mapping[int, Change]) -> None:
    """tifffile would refuse or mislabel strips that are already coded, so those pass as LZW and are labelled after."""
    labels = []
    with open_tiff(file) as tiff, tifffile.TiffWriter(target, bigtiff=tiff.is_bigtiff, byteorder=tiff.byteorder) as out:
        last = None
        for number, (page, read) in enumerate(pictures(tiff, file)):
            if number in changes or page is last or page.compression == COMPRESSION.OJPEG or _is_packed(page):
                options, label = _anew(page, _interleaved(page, read()), changes.get(number))
            else:
                options, label = _described(page, set()) | _as_coded(page), _label(page)
            out.write(**options)
            labels.append(label)
            last = page
    with tifffile.TiffFile(target, mode="r+") as copy:
        for page, label in zip(copy.pages, labels, strict=True):
            for name, value in label.items():
                page.aspage().tags[name].overwrite(value)


def _anew(page: Any, samples: Array, change: Change | None) -> tuple[dict[str, Any], dict[str, Any]]:
    moved, options = samples if change is None else change(_page_of(page, samples)), _described(page, _OF_A_FAX)
    if moved.shape != samples.shape:
        if page.parent.is_imagej or page.parent.is_ome:
            raise ValueError("the pages of an ImageJ or OME stack must keep their size: leave out --expand")
        options["description"] = None if page.parent.is_shaped else options["description"]  # That is the old size.
    if page.compression not in _FAXES:
        return options | _coded(page, moved), {}
    Image.fromarray(moved).save(fax := io.BytesIO(), "TIFF", compression=_FAXES[page.compression])
    coded = tifffile.TiffFile(io.BytesIO(fax.getvalue())).pages.first
    return options | _as_coded(coded), _label(coded)


def _is_packed(page: Any) -> bool:
    """tifffile writes samples of such as 4 or 12 bits only uncompressed."""
    return page.bitspersample not in (1, 8 * page.dtype.itemsize)


def _label(page: Any) -> dict[str, Any]:
    """The tags that say how its strips are coded."""
    colours = {"YCbCrSubSampling": page.subsampling or (2, 2)} if page.photometric == PHOTOMETRIC.YCBCR else {}
    return {"Compression": int(page.compression)} | colours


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
        "planarconfig": page.planarconfig if page.samplesperpixel > 1 else None,
        "compression": COMPRESSION.LZW,
        "predictor": page.predictor,
        "jpegtables": page.jpegtables,
        **({"tile": (page.tilelength, page.tilewidth)} if page.is_tiled else {"rowsperstrip": page.rowsperstrip}),
    }


def _segments(page: Any) -> Iterator[bytes]:
    """With their bits in the usual order, as tifffile writes no other."""
    handle = page.parent.filehandle
    for offset, size in zip(page.dataoffsets, page.databytecounts, strict=True):
        handle.seek(offset)
        data = handle.read(size)
        yield (
            bytes(imagecodecs.bitorder_decode(data)) if page.fillorder == 2 and page.compression not in JPEGS else data
        )


def _coded(page: Any, samples: Array) -> dict[str, Any]:
    options: dict[str, Any] = {
        "data": samples,
        "planarconfig": "contig" if samples.ndim == 3 else None,
        "maxworkers": 1,
    }
    if page.compression not in JPEGS and _is_packed(page):
        return options | {"bitspersample": _page_of(page, samples).bits or None}
    if page.compression not in JPEGS:
        return options | {"compression": page.compression, "predictor": page.predictor}
    is_colour = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
    options |= {"photometric": PHOTOMETRIC.RGB} if is_colour else {}
    is_lossless = _LOSSLESS_JPEG in next(_segments(page)).partition(_SCAN)[0]
    if is_lossless or page.bitspersample != 8 or page.photometric > PHOTOMETRIC.YCBCR:  # such as Lab
        return options | {"compression": COMPRESSION.ADOBE_DEFLATE}
    return options | {"compression": COMPRESSION.JPEG, "compressionargs": {"level": _JPEG_QUALITY}}
