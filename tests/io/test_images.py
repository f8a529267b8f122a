import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from footage import RGB, write_frames
from PIL import Image, ImageFile, ImageOps

import cvfit

GREY, DEEP = RGB[..., 1], RGB.astype(np.uint16) * 16 + 3


def tiff(data, **options):
    return lambda path: tifffile.imwrite(path, data, **options)


FORMS = {
    "Ünïcode 線.PNG": (Image.fromarray(RGB).save, RGB),
    "grey.bmp": (Image.fromarray(GREY).save, GREY),
    "lossless.webp": (lambda path: Image.fromarray(RGB).save(path, lossless=True), RGB),
    "bits.png": (Image.fromarray(GREY > 99).save, (GREY > 99) * np.uint8(255)),
    "deep_grey.png": (Image.fromarray(DEEP[..., 0]).save, DEEP[..., 0]),
    "deep.png": (lambda path: cv2.imwrite(str(path), DEEP[..., ::-1]), DEEP),
    "deep.ppm": (lambda path: cv2.imwrite(str(path), DEEP[..., ::-1]), DEEP),
    "dark_ink.png": (
        Image.fromarray(np.dstack([0 * GREY, (GREY > 99) * np.uint8(255)])).save,
        (GREY <= 99) * np.uint8(255),
    ),
    "white_ink.png": (
        Image.fromarray(np.dstack([0 * GREY + 255, (GREY > 99) * np.uint8(255)])).save,
        (GREY > 99) * np.uint8(255),
    ),
    "big_endian.tif": (tiff(DEEP, byteorder=">", compression="lzw"), DEEP),
    "planar.tif": (tiff(np.moveaxis(DEEP, 2, 0), photometric="rgb", planarconfig="separate"), DEEP),
    "min_is_white.tif": (tiff(255 - GREY, photometric="miniswhite"), GREY),
    "cmyk.tif": (tiff(np.dstack([255 - RGB, 0 * GREY]), photometric="separated"), RGB),
    "float.tif": (tiff(np.where(GREY > 99, np.nan, GREY).astype("f4")), np.where(GREY > 99, np.nan, GREY).astype("f4")),
    "palette.tif": (
        Image.fromarray(RGB).quantize(16).save,
        np.asarray(Image.fromarray(RGB).quantize(16).convert("RGB")),
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_reads_exactly(tmp_path, name):
    write, expected = FORMS[name]
    write(tmp_path / name)
    np.testing.assert_array_equal(cvfit.read_image(tmp_path / name), expected, strict=True)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_turns_upright(tmp_path, orientation, suffix):
    picture, path = Image.fromarray(RGB), tmp_path / f"a.{suffix}"
    picture.getexif()[274] = orientation
    picture.save(path, exif=picture.getexif(), **{"quality": 98} if suffix == "jpg" else {})
    assert np.abs(cvfit.read_image(path) - np.asarray(ImageOps.exif_transpose(picture), int)).mean() < 3


@pytest.mark.parametrize("lenient", [False, True])
@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "ppm", "tif", "webp"])
def test_truncation_is_an_error(tmp_path, monkeypatch, suffix, lenient):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", lenient)
    Image.fromarray(RGB).save(path := tmp_path / f"a.{suffix}")
    assert cvfit.read_image(path).shape == RGB.shape
    whole = path.read_bytes()
    for share in (0.05, 0.6, 0.95):
        path.write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(ValueError, match="truncated"):
            cvfit.read_image(path)


def test_other_bad_files_name_their_cause(tmp_path):
    header = b"IHDR" + struct.pack(">IIBBBBB", 30_000, 30_000, 8, 0, 0, 0, 0)
    huge = b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"
    for content, cause in ((b"", "empty"), (b"#EXTM3U\n", "not an image"), (huge, "30000 x 30000.*500 MP")):
        (tmp_path / "a.png").write_bytes(content)
        with pytest.raises(ValueError, match=cause):
            cvfit.read_image(tmp_path / "a.png")
    with pytest.raises(ValueError, match="no such file"):
        cvfit.read_image(tmp_path / "missing.png")


@pytest.mark.parametrize("suffix", ["tif", "mp4", "avi", "mkv"])
def test_frames_and_a_cut_file(tmp_path, suffix):
    frames = write_frames(path := tmp_path / f"a.{suffix}")
    assert np.abs(np.array([*cvfit.read_frames(path)], int) - frames).mean() < 6
    assert np.abs(np.array([*cvfit.read_frames(path, frames=slice(3, 12, 4))], int) - frames[3:12:4]).mean() < 6
    with pytest.raises(ValueError, match="no frame 50"):
        next(cvfit.read_frames(path, frames=range(50, 60)))
    path.write_bytes(path.read_bytes()[: int(0.93 * path.stat().st_size)])
    with pytest.raises(ValueError, match="truncated"):
        list(cvfit.read_frames(path))
