"""`read_image` and `read_frames`: any picture file, as upright RGB or grey at full depth."""

import contextlib
import sys
from collections.abc import Generator, Iterator
from typing import Any

from cvfit.core.compiled import Array
from cvfit.core.errors import positive
from cvfit.io.files import MAX_PIXELS, PathLike, open_file
from cvfit.io.images import stills, video
from cvfit.io.images.pixels import Unreadable

ALL_FRAMES = range(sys.maxsize)
_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def read_image(path: PathLike, *, max_pixels: float = MAX_PIXELS) -> Array:
    """The picture in a file (its first, if there are several): `(H, W)` grey or `(H, W, 3)` RGB.

    It is turned upright and keeps its full depth. Transparency is laid on white, or on black
    if the picture is itself bright.

    Raises:
        ValueError: the file is missing, truncated, not a picture, or over `max_pixels`.
    """
    with contextlib.closing(numbered_frames(path, range(1), max_pixels)) as frames:
        return next(frames)[1]


def read_frames(
    path: PathLike, *, frames: slice | range | None = None, max_pixels: float = MAX_PIXELS
) -> Iterator[Array]:
    """Each page of a TIFF or frame of a video, read one at a time. `frames` picks some, counting from 0.

    A truncated file raises `ValueError` after its last good frame.
    """
    return (image for _, image in numbered_frames(path, as_frames(frames), max_pixels))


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
    path: PathLike, wanted: range, max_pixels: float, may_be_none: bool = False
) -> Generator[tuple[int, Array], None, None]:
    limit, found = positive("max_pixels", max_pixels), may_be_none
    if not wanted:
        return
    with open_file(path) as file:
        head = file.read(400)
        file.seek(0)
        try:
            if not head:
                raise Unreadable("the file is empty")
            if head[:4] in _TIFF_MAGIC:
                from cvfit.io.images import tiff  # tifffile takes a while to import

                frames = tiff.pages(file, wanted, limit)
            elif (opener := stills.opener_for(head)) is not None:
                frames = stills.frames(opener, file, wanted, limit)
            elif video.is_video(head):
                frames = video.frames(path, file, wanted, limit)
            else:
                raise Unreadable("not an image or video in a format that cvfit reads")
            for frame in frames:
                found = True
                yield frame
        except MemoryError:
            raise ValueError(f"{path}: there is not enough memory to decode it") from None
        except Unreadable as error:
            raise ValueError(f"{path}: {error}") from None
        except Exception as error:  # Decoders raise every kind on damaged data.
            raise ValueError(f"{path}: the file is truncated or damaged ({' '.join(str(error).split())})") from None
    if not found:
        raise ValueError(f"{path}: there is no frame {wanted.start}")


def has_many_frames(path: PathLike) -> bool:
    """From the header alone. False for a file that cannot be read."""
    with contextlib.suppress(Exception), open_file(path) as file:
        head = file.read(400)
        file.seek(0)
        if head[:4] in _TIFF_MAGIC:
            from cvfit.io.images import tiff

            return tiff.has_many_pages(file)
        opener = stills.opener_for(head)
        return video.is_video(head) if opener is None else stills.is_animated(opener(file))
    return False
