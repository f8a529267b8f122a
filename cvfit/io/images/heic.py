"""A phone's HEIC: its main picture, without the depth maps and previews."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from PIL import Image

from cvfit.io.images.metadata import stated_by
from cvfit.io.images.pixels import Stored, aspect_of, check_size, from_extra


def has_many_frames(file: BinaryIO) -> bool:
    return False


def frames(file: BinaryIO, wanted: range, limit: float) -> Iterator[tuple[int, Stored]]:
    pictures = from_extra("pillow_heif", "heic").open_heif(file, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    picture = pictures[pictures.primary_index]
    check_size(picture.size[0], picture.size[1], limit)
    if 0 in wanted:
        header = Image.Image()
        header.info = {name: value for name, value in picture.info.items() if value}
        yield (
            0,
            Stored(  # The decoder has turned it upright, so the orientation in its EXIF is not applied again.
                np.asarray(picture),
                aspect=aspect_of(*picture.info.get("pixel_aspect_ratio", (1, 1))),
                white=2 ** picture.info["bit_depth"] - 1,
                premultiplied=picture.premultiplied_alpha,
                gamma=stated_by(header).get("gamma"),
            ),
        )
