"""FITS: every plane of every image in the file, in physical values, with the first row at the top."""

import itertools
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from cvfit.io.images.pixels import Stored, Unreadable, aspect_of, check_size, from_extra

_SIDES = (("XPIXSZ", "YPIXSZ"), ("XBINNING", "YBINNING"))  # keywords for a pixel's size, the surest first


def _opened(file: BinaryIO) -> Any:
    return from_extra("astropy.io.fits", "fits").open(file, memmap=False)


def _planes(units: Any) -> Iterator[tuple[Any, tuple[int, ...]]]:
    for unit in units:
        if unit.is_image and len(unit.shape) >= 2:
            yield from ((unit, plane) for plane in np.ndindex(unit.shape[:-2]))


def has_many_frames(file: BinaryIO) -> bool:
    with _opened(file) as units:
        return len([*itertools.islice(_planes(units), 2)]) > 1


def frames(file: BinaryIO, wanted: range, limit: float) -> Iterator[tuple[int, Stored]]:
    with _opened(file) as units:
        if next(_planes(units), None) is None:
            raise Unreadable("the FITS file holds no picture, only tables or spectra")
        for index, (unit, plane) in itertools.islice(enumerate(_planes(units)), wanted.start, wanted.stop, wanted.step):
            check_size(unit.shape[-1], unit.shape[-2], limit)
            aspect = _aspect(unit.header)
            yield index, Stored(unit.section[plane] if plane else unit.data, aspect=aspect)
            del unit.data  # or the file would keep every picture


def _aspect(header: Any) -> float:
    """Steps along the axes count only on the sky: a spectrum's are in unlike units."""
    on_sky = str(header.get("CTYPE1", "")).startswith(("RA--", "GLON", "ELON", "HPLN"))
    pairs = (*_SIDES, ("CDELT1", "CDELT2")) if on_sky else _SIDES
    return next((aspect_of(header[x], header[y]) for x, y in pairs if x in header and y in header), 1.0)
