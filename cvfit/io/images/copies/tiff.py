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
_FRACTIONS, _IMAGEJ_NOTES = {5: "u4", 10: "i4"}, 50839  # types of tag; a tag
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
            in_one_block = tiff.is_imagej and page.compression == COMPRESSION.NONE  # ImageJ reads no directories.
            cannot_pass = page is last or in_one_block or page.compression == COMPRESSION.OJPEG or _is_packed(page)
            if number in changes or cannot_pass:
                options, label = _anew(page, _interleaved(page, read()), changes.get(number))
            else:
                options, label = _described(page, set()) | _as_coded(page), _label(page)
            out.write(**options, contiguous=in_one_block)
            labels.append(label)
            last = page
        if sum(not (page.is_reduced or page.is_mask) for page in map(_as_page, tiff.pages)) > len(labels):
            raise ValueError("some of its pages look like smaller levels of the first, and a copy would lack them")
    with tifffile.TiffFile(target, mode="r+") as copy:
        for page, label in zip(copy.pages, labels, strict=True):
            for name, value in label.items():
                _as_page(page).tags[name].overwrite(value)


def _as_page(listed: Any) -> Any:
    return listed.aspage()


def _anew(page: Any, samples: Array, change: Change | None) -> tuple[dict[str, Any], dict[str, Any]]:
    moved, options = samples if change is None else change(_page_of(page, samples)), _described(page, _OF_A_FAX)
    if moved.shape != samples.shape:
        if page.parent.is_imagej or page.parent.is_ome:
            raise ValueError("the pages of an ImageJ or OME stack must keep their size: leave out --expand")
        options["description"] = None if page.parent.is_shaped else options["description"]  # That is the old size.
    if page.compression not in _FAXES:
        return options | _coded(page, moved), {}
    strip = (page.rowsperstrip or len(moved)) * -(-moved.shape[1] // 8)
    Image.fromarray(moved).save(fax := io.BytesIO(), "TIFF", compression=_FAXES[page.compression], strip_size=strip)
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
    skipped = (
        _NOT_COPIED | outdated | {tag.code for tag in tags.values() if isinstance(tag.value, dict)} - {_IMAGEJ_NOTES}
    )
    return options | {
        "photometric": page.photometric if "PhotometricInterpretation" in tags else PHOTOMETRIC.MINISBLACK,
        "colormap": page.colormap,
        "extrasamples": page.extrasamples or None,
        "description": tags["ImageDescription"].astuple()[3].rstrip(b"\0") if "ImageDescription" in tags else None,
        "software": tags["Software"].astuple()[3].rstrip(b"\0") if "Software" in tags else False,
        "extratags": [_as_extra(tag) for tag in tags.values() if tag.code not in skipped],
    }


def _as_extra(tag: Any) -> tuple[Any, ...]:
    code, kind, count, value = tag.astuple()[:4]
    if kind in _FRACTIONS:  # From bytes, tifffile would count each as two.
        value = np.frombuffer(value, tag.parent.byteorder + _FRACTIONS[kind]).tolist()
    return code, kind, count, value, False


def _layout(page: Any) -> dict[str, Any]:
    """Readers take pages for one stack only if they agree in this."""
    pieces = {"tile": (page.tilelength, page.tilewidth)} if page.is_tiled else {"rowsperstrip": page.rowsperstrip}
    return pieces | {"planarconfig": page.planarconfig if page.samplesperpixel > 1 else None}


def _as_coded(page: Any) -> dict[str, Any]:
    """Its strips or tiles, byte for byte."""
    return {
        "data": _segments(page),
        "shape": page.shape,
        "dtype": page.dtype,
        "compression": COMPRESSION.LZW,
        "predictor": page.predictor,
        "jpegtables": page.jpegtables,
        **_layout(page),
    }


def _segments(page: Any) -> Iterator[bytes]:
    """With their bits in the usual order, as tifffile writes no other."""
    handle = page.parent.filehandle
    for offset, size in zip(page.dataoffsets, page.databytecounts, strict=True):
        handle.seek(offset)
        data = handle.read(size)
        is_reversed = page.fillorder == 2 and page.compression not in JPEGS
        yield bytes(imagecodecs.bitorder_decode(data)) if is_reversed else data


def _coded(page: Any, samples: Array) -> dict[str, Any]:
    options = _layout(page) | {"data": np.moveaxis(samples, -1, 0) if page.shaped[0] > 1 else samples, "maxworkers": 1}
    if page.compression in JPEGS:
        return options | _as_jpeg(page)
    if _is_packed(page):
        return options | {"bitspersample": _page_of(page, samples).bits or None}
    return options | {"compression": page.compression, "predictor": page.predictor}


def _as_jpeg(page: Any) -> dict[str, Any]:
    """Or by deflate, where common JPEG cannot hold it. The decoder has turned YCbCr into RGB."""
    is_ycbcr, is_rgb = page.photometric == PHOTOMETRIC.YCBCR, page.photometric == PHOTOMETRIC.RGB
    options: dict[str, Any] = {"photometric": PHOTOMETRIC.RGB} if is_ycbcr else {}
    is_lossless = _LOSSLESS_JPEG in next(_segments(page)).partition(_SCAN)[0]
    if is_lossless or page.bitspersample != 8 or page.extrasamples or page.photometric > PHOTOMETRIC.YCBCR:
        return options | {"compression": COMPRESSION.ADOBE_DEFLATE}
    coding = {"level": _JPEG_QUALITY, **({"outcolorspace": "RGB"} if is_rgb else {})}
    subsampling = (1, 1) if is_rgb else page.subsampling if is_ycbcr else None
    return options | {"compression": COMPRESSION.JPEG, "compressionargs": coding, "subsampling": subsampling}
