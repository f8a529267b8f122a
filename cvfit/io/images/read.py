"""`read_image` and `read_frames`: any picture file, as upright RGB or grey at full depth."""

import contextlib
import functools
import sys
import zlib
from collections.abc import Generator, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from cvfit.core.compiled import Array
from cvfit.core.errors import positive
from cvfit.features.tones import Gamma, as_light
from cvfit.io.files import MAX_PIXELS, PathLike, open_file
from cvfit.io.images import stills
from cvfit.io.images.pixels import Stored, Unreadable, finished
from cvfit.io.images.video.containers import HEAD, container_of

ALL_FRAMES = range(sys.maxsize)
_DICOM_PREAMBLE = 128  # bytes that may hold anything
_GZIP_WINDOW = zlib.MAX_WBITS + 16  # With 16 added, zlib expects the header of gzip.
_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_VIDEO = "video.read"
_FITS, _GZIP = b"SIMPLE  =", b"\x1f\x8b\x08"


class Decoding(NamedTuple):
    """The options of `read_image`."""

    max_pixels: float = MAX_PIXELS
    linear: bool = False
    stretch: bool = True


class Frame(NamedTuple):
    number: int
    content: Array | None  # None for a damaged frame of a video
    gamma: Gamma | None = None  # the encoding that the pixels are known to be in
    time: float | None = None  # seconds from a video's first frame
    near_damage: bool = False  # It may be predicted from a damaged frame.
    stretch: tuple[float, float] = (1, 1)  # along x and y, to make its pixels square
    orientation: int = 1  # how it was stored, as in EXIF

    @property
    def pixels(self) -> Array:
        if self.content is None:
            raise ValueError("the frame is damaged")
        return self.content


def read_image(path: PathLike, *, linear: bool = False, stretch: bool = True, max_pixels: float = MAX_PIXELS) -> Array:
    """The picture in a file (its first, if there are several): `(H, W)` grey or `(H, W, 3)` RGB.

    It is turned upright and keeps its full depth. Transparency is laid on white, or on black
    if the picture is itself bright. The calipers know a white that the file states, such as 4095.

    Args:
        linear: undo the gamma of a camera's photo, without which edges lie too far to their dark side. Such a
            picture becomes float32 from 0 to 1. Any other is as without this.
        stretch: make pixels square if the file states that they are not, so that angles are true.

    Raises:
        ValueError: the file is missing, truncated, not a picture, or over `max_pixels`.
    """
    frame = one_frame(path, as_decoding(max_pixels, linear, stretch))
    return _handed_over(path, False, frame)  # type: ignore[no-any-return]


def one_frame(path: PathLike, decoding: Decoding, number: int = 0) -> Frame:
    with contextlib.closing(numbered_frames(path, range(number, number + 1), decoding)) as frames:
        return next(frames)


def read_frames(
    path: PathLike,
    *,
    frames: slice | range | None = None,
    times: bool = False,
    linear: bool = False,
    stretch: bool = True,
    max_pixels: float = MAX_PIXELS,
) -> Iterator[Any]:
    """Each page of a stack or frame of a video, read one at a time. The other options are those of `read_image`.

    Args:
        frames: picks some, counting from 0.
        times: give pairs of the seconds since a video's first frame (None for a stack) and the picture.

    Raises:
        ValueError: after the last good frame of a truncated file, and in the place of a damaged
            frame. After that, the iterator goes on with the next.
    """
    found = numbered_frames(path, as_frames(frames), as_decoding(max_pixels, linear, stretch))
    return map(functools.partial(_handed_over, path, times), found)  # A generator would end at its first error.


def _handed_over(path: PathLike, with_time: bool, frame: Frame) -> Any:
    if frame.content is None:
        raise ValueError(f"{path}: frame {frame.number} is damaged; later frames can still be read")
    return (frame.time, frame.pixels) if with_time else frame.pixels


def as_decoding(max_pixels: Any, linear: bool = False, stretch: bool = True) -> Decoding:
    return Decoding(positive("max_pixels", max_pixels), bool(linear), bool(stretch))


def as_frames(frames: Any) -> range:
    if frames is None:
        return ALL_FRAMES
    if not isinstance(frames, slice | range) or min(frames.start or 0, frames.stop or 0, (frames.step or 1) - 1) < 0:
        raise ValueError(f"frames must be a slice or range that counts up from 0 or later, not {frames!r}")
    chosen = ALL_FRAMES[frames.start : frames.stop : frames.step]
    if not chosen:
        raise ValueError(f"frames picks nothing: {frames!r}")
    return chosen


def numbered_frames(
    path: PathLike, wanted: range, decoding: Decoding, may_be_none: bool = False
) -> Generator[Frame, None, None]:
    found = may_be_none
    if not wanted:
        return
    with open_file(path) as file:
        try:
            with contextlib.closing(_reader(file).frames(file, wanted, decoding.max_pixels)) as frames:
                for number, stored in frames:
                    found = True
                    yield _frame(number, stored, decoding)
        except MemoryError:
            raise ValueError(f"{path}: there is not enough memory to decode it") from None
        except Unreadable as error:
            raise ValueError(f"{path}: {error}") from None
        except NotImplementedError as error:
            raise ValueError(f"{path}: this kind of file is not supported ({error})") from None
        except Exception as error:  # Decoders raise every kind on damaged data.
            cause = " ".join(str(getattr(error, "strerror", None) or error).split())
            raise ValueError(f"{path}: the file is truncated or damaged ({cause})") from None
    if not found:
        raise ValueError(f"{path}: there is no frame {wanted.start}")


def _frame(number: int, stored: Stored | None, decoding: Decoding) -> Frame:
    if stored is None:
        return Frame(number, None)
    pixels = finished(stored, decoding.stretch, decoding.max_pixels)
    gamma = stored.gamma if pixels.dtype in (np.uint8, np.uint16) else None  # Editors write floats as light.
    if decoding.linear and gamma is not None:
        pixels, gamma = as_light(pixels, gamma), None
    stretch = stored.stretch if decoding.stretch else (1, 1)
    return Frame(number, pixels, gamma, stored.time, stored.near_damage, stretch, stored.orientation)


def _kind(file: BinaryIO) -> str:
    """The name of the module that reads it. The content decides."""
    head = file.read(HEAD)
    file.seek(0)
    if not head:
        raise Unreadable("the file is empty")
    if head.startswith(b"DICM", _DICOM_PREAMBLE):  # It may begin as a TIFF does.
        return "dicom"
    if head[:4] in _TIFF_MAGIC:
        return "tiff"
    if stills.format_of(head):
        return "stills"
    if head[4:8] == b"ftyp" and head[8:12] in _HEIC_BRANDS:  # words of 4 bytes: a size, a name, a brand
        return "heic"
    if container_of(head):
        return _VIDEO
    unpacked = zlib.decompressobj(_GZIP_WINDOW).decompress(head, HEAD) if head.startswith(_GZIP) else head
    if unpacked.startswith(_FITS):
        return "fits"
    raise Unreadable("not an image or video in a format that cvfit reads")


def _reader(file: BinaryIO) -> Any:
    """A module with `frames` and `has_many_frames`. Their libraries take a while to import."""
    return import_module(f"cvfit.io.images.{_kind(file)}")


def has_many_frames(path: PathLike) -> bool:
    """From the header alone. False for a file that cannot be read."""
    with contextlib.suppress(Exception), open_file(path) as file:
        return bool(_reader(file).has_many_frames(file))
    return False


def is_video(path: PathLike) -> bool:
    return kind_of(path) == _VIDEO


def is_picture(path: PathLike) -> bool:
    return kind_of(path) is not None


def kind_of(path: PathLike) -> str | None:
    with contextlib.suppress(Exception):
        if Path(path).is_file():  # To look into a pipe would use it up.
            with open_file(path) as file:
                return _kind(file)
    return None
