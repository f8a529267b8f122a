import io
import re
import struct
import sys
import zlib

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pydicom
import pytest
import tifffile
from astropy.io import fits
from footage import RGB, write_frames
from PIL import Image, ImageFile, ImageOps, PngImagePlugin

import cvfit

GREY, DEEP = RGB[..., 1], RGB.astype(np.uint16) * 16 + 3


def tiff(data, **options):
    return lambda path: tifffile.imwrite(path, data, **options)


def encoded(codec, data, **options):
    return lambda path: path.write_bytes(getattr(imagecodecs, f"{codec}_encode")(np.ascontiguousarray(data), **options))


def netpbm(kind, white, data):
    binary = data.astype(">u2" if white > 255 else "u1").tobytes()
    content = binary if kind > 3 else " ".join(map(str, data.ravel())).encode()
    return lambda path: path.write_bytes(b"P%d\n# by hand\n%d %d\n%d\n" % (kind, *data.shape[1::-1], white) + content)


def with_notes(path, **options):
    notes = PngImagePlugin.PngInfo()
    notes.add_itxt("XML:com.adobe.xmp", "<li>x</li>" * 200_000, zip=True)
    notes.add_text("History", "x" * 3_000_000, zip=True)
    Image.fromarray(GREY).save(path, pnginfo=notes, **options)


def dicom(data, photometric="MONOCHROME2", **more):
    def write(path):
        file = pydicom.Dataset()
        file.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
        file.set_pixel_data(np.ascontiguousarray(data), photometric, 12 if data.itemsize == 2 else 8)
        file.update(more)
        file.save_as(path, enforce_file_format=True)

    return write


def heic(data, mode="RGB", **options):
    picture = pillow_heif.from_bytes(mode, data.shape[1::-1], data.tobytes())
    return lambda path: picture.save(path, quality=-1, chroma=444, matrix_coefficients=0, **options)


def altered(write, change):
    return lambda path: (write(path), path.write_bytes(change(path.read_bytes())))


def saved(picture, **options):
    return lambda path: picture.save(path, **options)


PALETTE, ODD, GREY_12 = Image.fromarray(RGB).quantize(16), RGB[:51, :77], DEEP[..., 1]
BITS, FLOATS = (ODD[..., 0] > 99) * np.uint8(255), GREY.astype("f4") / 7 - 3
FORMS = {
    "deep.jp2": (encoded("jpeg2k", DEEP * 16, level=0), DEEP * 16),
    "twelve_bits.j2k": (encoded("jpeg2k", GREY_12, level=0, bitspersample=12, codecformat="j2k"), GREY_12),
    "twelve_bits.avif": (encoded("avif", DEEP, level=100, bitspersample=12), DEEP),
    "twelve_bits.pgm": (netpbm(5, 4095, GREY_12), GREY_12),
    "twelve_bits.ppm": (netpbm(6, 4095, DEEP), DEEP),
    "as_text.pgm": (netpbm(2, 4095, GREY_12), GREY_12),
    "as_text.ppm": (netpbm(3, 127, RGB // 2), RGB // 2),
    "bits.pbm": (Image.fromarray(BITS > 0).save, BITS),
    "as_text.pbm": (lambda path: path.write_text("P1 3 2\n010\n1 1 0"), np.uint8([[255, 0, 255], [0, 0, 255]])),
    "floats.pfm": (Image.fromarray(FLOATS).save, FLOATS),
    "odd.bmp": (Image.fromarray(ODD).save, ODD),
    "unpadded.bmp": (altered(Image.fromarray(ODD).save, lambda data: data[:-1]), ODD),
    "bad_note.png": (
        altered(Image.fromarray(ODD).save, lambda d: d[:-12] + b"\0\0\0\7tIME" + bytes(11) + d[-12:]),
        ODD,
    ),
    "wide_cmyk.tif": (tiff(np.dstack([~RGB.astype("u4"), 0 * GREY]), photometric="separated"), RGB.astype("u4")),
    "no_slope.dcm": (dicom(GREY_12, RescaleSlope=None, RescaleIntercept=-5), GREY_12 - 5.0),
    "four_bytes.bmp": (Image.fromarray(ODD).convert("RGBA").save, ODD),
    "palette.bmp": (PALETTE.save, np.asarray(PALETTE.convert("RGB"))),
    "bits.bmp": (Image.fromarray(BITS > 0).save, BITS),
    "palette.png": (PALETTE.save, np.asarray(PALETTE.convert("RGB"))),
    "palette.gif": (PALETTE.save, np.asarray(PALETTE.convert("RGB"))),
    "opaque.png": (Image.fromarray(RGB).convert("RGBA").save, RGB),
    "keyed.png": (saved(Image.fromarray(BITS // 2), transparency=0), np.where(BITS, BITS // 2, 255)),
    "long_notes.png": (with_notes, GREY),
    "fax.tif": (saved(Image.fromarray(BITS > 0), compression="group4"), BITS),
    "bits.tif": (tiff(BITS == 0, photometric="miniswhite", compression="packbits"), BITS),
    "palette_lzw.tif": (saved(PALETTE, compression="tiff_lzw"), np.asarray(PALETTE.convert("RGB"))),
    "packed.tif": (tiff(DEEP, compression="packbits", bigtiff=True), DEEP),
    "tiled.tif": (tiff(DEEP, compression="lzw", predictor=True, tile=(32, 48)), DEEP),
    "planar_lzw.tif": (
        tiff(np.moveaxis(RGB, 2, 0), photometric="rgb", planarconfig="separate", compression="lzw"),
        RGB,
    ),
    "float_lzw.tif": (tiff(FLOATS, compression="lzw", predictor=True, byteorder=">"), FLOATS),
    "sky.fits": (fits.PrimaryHDU(GREY_12).writeto, GREY_12),
    "sky.fits.gz": (fits.PrimaryHDU(FLOATS).writeto, FLOATS),
    "sky.fz": (
        fits.HDUList([fits.PrimaryHDU(), fits.CompImageHDU(GREY_12.astype("i2"))]).writeto,
        GREY_12.astype("i2"),
    ),
    "plain.dcm": (dicom(GREY_12), GREY_12),
    "colour.dcm": (dicom(RGB, "RGB"), RGB),
    "film.dcm": (dicom(4095 - GREY_12, "MONOCHROME1"), GREY_12),
    "ct.dcm": (dicom(GREY_12, RescaleSlope=0.5, RescaleIntercept=-1024), GREY_12 / 2 - 1024),
    "scaled_film.dcm": (dicom(4095 - GREY_12, "MONOCHROME1", RescaleSlope=2, RescaleIntercept=5), GREY_12 * 2.0 + 5),
    "phone.heic": (heic(RGB), RGB),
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
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif"])
def test_turns_upright(tmp_path, orientation, suffix):
    picture, path = Image.fromarray(RGB), tmp_path / f"a.{suffix}"
    picture.getexif()[274] = orientation
    upright, options = np.asarray(ImageOps.exif_transpose(picture), int), {"quality": 98, "subsampling": "4:4:4"}
    picture.save(path, exif=picture.getexif(), **{} if suffix == "tif" else options)
    assert np.abs(cvfit.read_image(path) - upright).mean() < 3


@pytest.mark.parametrize("lenient", [False, True])
@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "ppm", "tif", "webp", "jp2", "avif"])
def test_truncation_is_an_error(tmp_path, monkeypatch, suffix, lenient):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", lenient)
    Image.fromarray(RGB).save(path := tmp_path / f"a.{suffix}")
    assert cvfit.read_image(path).shape == RGB.shape
    whole = path.read_bytes()
    for share in (0.05, 0.6, 0.95):
        path.write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(ValueError, match="truncated"):
            cvfit.read_image(path)


@pytest.mark.filterwarnings("ignore:File may have been truncated")
@pytest.mark.parametrize("name", ["sky.fits", "plain.dcm", "phone.heic", "twelve_bits.pgm", "as_text.pgm", "tiled.tif"])
def test_truncation_of_other_kinds(tmp_path, name):
    FORMS[name][0](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(ValueError, match="truncated"):
        cvfit.read_image(path)


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("flaw", [b"", b"\1\2\3"])
def test_a_jpeg_is_whole_or_an_error_whatever_its_end_marker(tmp_path, mode, options, flaw):
    def read(content):
        (tmp_path / "a.jpg").write_bytes(content)
        return cvfit.read_image(tmp_path / "a.jpg")

    Image.fromarray(RGB).convert(mode).save(file := io.BytesIO(), "JPEG", quality=95, **options)
    truth = np.asarray(Image.open(file).convert("L" if mode == "L" else "RGB"), int)
    whole = file.getvalue().replace(b"\xff\xdb", flaw + b"\xff\xdb", 1)
    for content in (whole, whole[:-2], whole + b"a phone's trailer", whole[:-2] + bytes(30) + whole[-2:]):
        assert np.abs(read(content) - truth).max() <= 2
    seams = [match.start() for match in re.finditer(rb"\xff[\xd0-\xd7\xda]", whole)][1:]  # restarts and later scans
    for end in (*(int(share * len(whole)) for share in (0.3, 0.7, 0.98)), *seams):
        for tail in (b"", whole[-2:], whole[-2:] + bytes(99)):
            with pytest.raises(ValueError, match="truncated"):
                read(whole[:end] + tail)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize("exif", [bytes(40), b"II*\0\xff\xff\0\0", b"MM\0*\0\0\0\x08\0\x09junk"])
def test_broken_exif_spoils_no_picture(tmp_path, suffix, exif):
    Image.fromarray(RGB).save(path := tmp_path / f"a.{suffix}", exif=b"Exif\0\0" + exif, dpi=(72, 72), quality=98)
    assert np.abs(cvfit.read_image(path) - RGB.astype(int)).mean() < 3


def test_long_notes_cost_no_frame_or_orientation(tmp_path):
    (exif := Image.Exif())[274] = 3
    with_notes(tmp_path / "a.png", exif=exif, save_all=True, append_images=[Image.fromarray(255 - GREY)])
    assert np.array_equal([*cvfit.read_frames(tmp_path / "a.png")], [GREY[::-1, ::-1], 255 - GREY[::-1, ::-1]])


def test_premultiplied_alpha_gives_the_same_picture(tmp_path):
    colour, cover = RGB // 2, GREY[..., None]
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([colour, cover]), extrasamples=["unassalpha"])
    layers = np.dstack([np.rint(colour * (cover / cover.max())).astype("u1"), cover])
    tifffile.imwrite(tmp_path / "b.tif", layers, extrasamples=["assocalpha"], compression="lzw")
    assert np.abs(cvfit.read_image(tmp_path / "a.tif").astype(int) - cvfit.read_image(tmp_path / "b.tif")).max() <= 1


STACK = np.stack([GREY_12 + k for k in range(5)])


def pages(*written):
    def write(path):
        with tifffile.TiffWriter(path) as file:
            for data, options in written:
                file.write(data, metadata=None, **options)

    return write


SMALL, TILED = (GREY_12[::4, ::4], {"subfiletype": 1}), {"tile": (32, 32)}
STACKS = {
    "imagej.tif": (tiff(STACK, imagej=True, truncate=True, byteorder=">", metadata={"axes": "TYX"}), STACK),
    "one_directory.tif": (tiff(STACK, truncate=True), STACK),
    "lzw.tif": (tiff(STACK, compression="lzw"), STACK),
    "thumbnail_first.tif": (pages(SMALL, (GREY_12, {})), [GREY_12]),
    "thumbnails.tif": (pages((STACK[0], {}), SMALL, (STACK[1], {}), SMALL), STACK[:2]),
    "below_its_thumbnail.tif": (pages((SMALL[0], SMALL[1] | {"subifds": 1}), (GREY_12, {})), [GREY_12]),
    "only_a_thumbnail.tif": (pages(SMALL), [SMALL[0]]),
    "slide.tif": (pages((GREY_12, TILED), (GREY_12[::8, ::8], {}), (GREY_12[::2, ::2], TILED)), [GREY_12]),
    "two_sizes.tif": (pages((GREY_12, {}), (GREY_12[::2, ::2], {})), [GREY_12, GREY_12[::2, ::2]]),
    "cube.fits": (fits.HDUList([fits.PrimaryHDU(STACK[:3]), *map(fits.ImageHDU, STACK[3:])]).writeto, STACK),
    "series.dcm": (dicom(STACK), STACK),
}


@pytest.mark.parametrize("name", STACKS)
def test_a_stacks_frames_are_its_full_pictures(tmp_path, name):
    write, expected = STACKS[name]
    write(path := tmp_path / name)
    assert [frame.tolist() for frame in cvfit.read_frames(path)] == [frame.tolist() for frame in expected]
    assert [outcome.frame for outcome in cvfit.run_batch(tmp_path, np.max)] == [*range(len(expected))]
    assert np.array_equal(next(cvfit.read_frames(path, frames=slice(len(expected) - 1, None))), expected[-1])


def test_a_cut_stack_with_one_directory_ends_in_an_error(tmp_path):
    STACKS["imagej.tif"][0](path := tmp_path / "a.tif")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert [outcome.status for outcome in cvfit.run_batch(path, np.max)] == ["ok", "ok", "error"]


@pytest.mark.filterwarnings("ignore:Error validating header")
def test_a_fits_file_that_is_cut_in_a_later_header(tmp_path):
    STACKS["cube.fits"][0](path := tmp_path / "a.fits")
    path.write_bytes(path.read_bytes()[: path.read_bytes().rindex(b"XTENSION") + 500])
    assert [outcome.status for outcome in cvfit.run_batch(path, np.max)] == ["ok"] * 4 + ["error"]


def test_a_turned_heic_is_turned_once(tmp_path):
    (exif := Image.Exif())[274] = 6
    heic(RGB, exif=exif.tobytes())(tmp_path / "a.heic")
    assert np.array_equal(cvfit.read_image(tmp_path / "a.heic"), np.rot90(RGB, -1))


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("sky.fits", "astropy.io.fits", "fits"), ("plain.dcm", "pydicom", "dicom"), ("phone.heic", "pillow_heif", "heic")],
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, name, module, extra):
    FORMS[name][0](tmp_path / name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ValueError, match=rf'pip install ".\[{extra}]"'):
        cvfit.read_image(tmp_path / name)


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
