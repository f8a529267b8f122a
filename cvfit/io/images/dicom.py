"""DICOM: each frame in its modality's units, with bright as high."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from cvfit.core.compiled import Array
from cvfit.io.images.pixels import Stored, Unreadable, aspect_of, check_size, from_extra

# Each lists the step between rows, and then between columns.
_SPACINGS = (
    "PixelSpacing",
    "ImagePlanePixelSpacing",
    "ImagerPixelSpacing",
    "NominalScannedPixelSpacing",
    "PixelAspectRatio",
)


def _header(file: BinaryIO) -> Any:
    return from_extra("pydicom", "dicom").dcmread(file, stop_before_pixels=True)


def _count(header: Any) -> int:
    return int(header.get("NumberOfFrames") or 1)


def has_many_frames(file: BinaryIO) -> bool:
    return _count(_header(file)) > 1


def frames(file: BinaryIO, wanted: range, limit: float) -> Iterator[tuple[int, Stored]]:
    header = _header(file)
    if "Rows" not in header:
        raise Unreadable("the DICOM file holds no picture")
    check_size(header.Columns, header.Rows, limit)
    indices = range(wanted.start, min(wanted.stop, _count(header)), wanted.step)
    for index, stored in zip(indices, _decoded(file, header, indices), strict=False):
        sizes = _of_frame(header, index, "PixelMeasuresSequence")
        spacing = next((sizes.get(name) for name in _SPACINGS if sizes.get(name)), (1, 1))
        pixels, white = _values(stored, header, _of_frame(header, index, "PixelValueTransformationSequence"))
        yield index, Stored(pixels, aspect=aspect_of(spacing[1], spacing[0]), white=white)


def _decoded(file: BinaryIO, header: Any, indices: range) -> Iterator[Array]:
    from pydicom import dcmread, pixels

    syntax = header.file_meta.TransferSyntaxUID
    file.seek(0)
    try:
        yield from pixels.iter_pixels(dcmread(file) if syntax.is_deflated else file, indices=indices)
    except RuntimeError:  # No plugin that is installed could do it.
        if not (missing := pixels.get_decoder(syntax).missing_dependencies):
            raise
        raise Unreadable(f"it is damaged, or its {syntax.name} needs one of these: {'; '.join(missing)}") from None


def _of_frame(header: Any, index: int, group: str) -> Any:
    """Where a frame's settings are: enhanced files keep them in groups, for each frame or for all."""
    own, shared = header.get("PerFrameFunctionalGroupsSequence", ()), header.get("SharedFunctionalGroupsSequence", ())
    return next((item.get(group)[0] for item in (*own[index : index + 1], *shared) if item.get(group)), header)


def _values(stored: Array, header: Any, scaling: Any) -> tuple[Array, float | None]:
    """And their white, if they are as stored."""
    from pydicom.pixels import apply_color_lut, apply_modality_lut

    if header.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(stored, header), None
    low = -(2 ** (header.BitsStored - 1)) if stored.dtype.kind == "i" else 0
    ends = np.array([low, low + 2 ** header.get("BitsStored", 0) - 1], stored.dtype)
    slope, intercept = float(scaling.get("RescaleSlope") or 1), float(scaling.get("RescaleIntercept") or 0)
    has_table = bool(scaling.get("ModalityLUTSequence"))
    as_stored, values = (slope, intercept) == (1, 0) and not has_table, stored
    if not as_stored:
        values, ends = (apply_modality_lut(x, scaling) if has_table else slope * x + intercept for x in (stored, ends))
    if header.PhotometricInterpretation == "MONOCHROME1":
        values = ends[1] - values + ends[0]
    return values, float(ends[1]) if as_stored else None
