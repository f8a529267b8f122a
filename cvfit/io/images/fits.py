"""FITS: every plane of every image in the file, in physical values, with the first row at the top."""

import itertools
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from cvfit.io.images.pixels import Stored, Unreadable, aspect_of, check_size, from_extra

_EXTENSION = b"XTENSION"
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
            if index == wanted[-1]:
                return
        if _breaks_off(units, file):
            raise Unreadable("the file is truncated: it ends inside a header")


def _aspect(header: Any) -> float:
    """World coordinates do not count: they describe the sky, and users will apply them to the pixels as stored."""
    return next((aspect_of(header[x], header[y]) for x, y in _SIDES if x in header and y in header), 1.0)


def _breaks_off(units: Any, file: BinaryIO) -> bool:
    """Whether a header begins after the last whole unit. astropy only warns of it."""
    place = units[-1].fileinfo()
    file.seek(place["datLoc"] + place["datSpan"])
    return file.read(len(_EXTENSION)) == _EXTENSION
