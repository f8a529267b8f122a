"""Writing a copy in the file's own format. Pillow does JPEG and the rarer ones."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, JpegImagePlugin

from cvfit.io.files import open_file, replacing
from cvfit.io.images import stills
from cvfit.io.images.copies import png
from cvfit.io.images.copies.pages import Change, Page
from cvfit.io.images.read import Frame, kind_of

_NOTES = ("dpi", "exif", "icc_profile", "xmp", "comment", "transparency", "progressive")
_WHITES = (None, 255, 65535)  # Pillow would stretch any other to one of these.
_QUALITY = 95  # for a lossy format that does not state its own


def check_format(path: str) -> None:
    """A file that cannot be read at all passes, as its reader has the better message."""
    kind = kind_of(path)
    if kind not in (None, "tiff", "stills"):
        name = "video" if kind and "video" in kind else str(kind).upper()
        raise ValueError(f"cvfit does not write {name}; save the picture as TIFF or PNG first")


def write_copy(path: str, target: Path, changes: Mapping[int, Change], last: Frame) -> None:
    """With these changes to its pages; with none, byte for byte. Its `last` frame may spare a second decoding."""
    with replacing(target) as draft, open_file(path) as file:
        if not changes:
            shutil.copyfile(path, draft)
        elif kind_of(path) == "tiff":
            from cvfit.io.images.copies import tiff  # tifffile takes a while to import.

            tiff.write_changed(file, draft, changes)
        elif stills.has_many_frames(file):
            raise ValueError("cvfit does not write animations; save the pages as a TIFF first")
        elif stills.opened(file).format == "PNG":
            as_stored = last.pixels if (last.orientation, last.stretch) == (1, (1, 1)) else None
            draft.write_bytes(png.changed(Path(path).read_bytes(), changes[0], as_stored))
        else:
            _by_pillow(file, draft, changes[0])


def _by_pillow(file: BinaryIO, target: Path, change: Change) -> None:
    file.seek(0)
    coding = re.search(rb"VP8[ L]", file.read())  # WebP's
    _, stored = next(stills.frames(file, range(1), np.inf))
    samples = np.asarray(image := stills.opened(file))
    if samples.itemsize < stored.pixels.itemsize or stored.white not in _WHITES:
        raise ValueError(f"cvfit does not write {image.format} of this depth; save the picture as TIFF or PNG first")
    palette = np.array(image.getpalette(), np.uint8).reshape(-1, 3) if image.mode == "P" else None
    samples = change(
        Page(samples > 0, 1) if image.mode == "1" else Page(samples, 0, palette, "transparency" in image.info)
    )
    copy = Image.fromarray(samples) if image.mode == "1" else Image.frombytes(image.mode, samples.shape[1::-1], samples)
    if palette is not None:
        copy.putpalette(palette.tobytes())
    options: dict[str, Any] = {name: image.info[name] for name in _NOTES if name in image.info}
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        copy.save(
            target, "JPEG", qtables=image.quantization, subsampling=JpegImagePlugin.get_sampling(image), **options
        )
    else:
        copy.save(target, image.format, quality=_QUALITY, lossless=bool(coding and coding[0] == b"VP8L"), **options)
