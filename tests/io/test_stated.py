"""What a file states about its picture changes the numbers: its white, its gamma and the shape of its pixels."""

import io
import json
import math
import pickle
import struct
from fractions import Fraction
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pydicom
import pytest
import tifffile
from astropy.io import fits
from footage import write_video
from PIL import ExifTags, Image, ImageCms, PngImagePlugin
from scipy.special import ndtr

import cvfit

GUIDE, PLACE = ((20, 56), (180, 64)), (100, 60.3)
WORDS = ("--from", "20,56", "--to", "180,64")


def step(angle=3.0, aspect=1.0):
    """From 0 to 1 across a line through PLACE, on pixels so many times as wide as tall."""
    y, x = np.indices((120, 200))
    turn = math.radians(angle)
    return ndtr(((y - PLACE[1]) * math.cos(turn) - aspect * (x - PLACE[0]) * math.sin(turn)) / 1.5)


LIGHT = 0.03 + 0.8 * step()
SRGB = 1.055 * LIGHT ** (1 / 2.4) - 0.055


def levels(values, white):
    return np.rint(white * values).astype(np.uint8 if white < 256 else np.uint16)


def miss(image, **options):
    return abs(cvfit.measure_edge(image, *GUIDE, **options).distance([PLACE])[0])


def miss_of(row):
    x1, y1, x2, y2 = (float(row[name]) for name in ("x1", "y1", "x2", "y2"))
    return abs(y1 + (y2 - y1) * (PLACE[0] - x1) / (x2 - x1) - PLACE[1])


def write_dicom(path, data, **more):
    file = pydicom.Dataset()
    file.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    file.set_pixel_data(data, "MONOCHROME2", 12 if data.itemsize == 2 else 8)
    file.update(more)
    file.save_as(path, enforce_file_format=True)


def write_packed(path, data):
    bits = np.unpackbits(data.astype(">u2")[..., None].view("u1"), axis=2)[..., 4:]
    tifffile.imwrite(path, np.packbits(bits.reshape(len(data), -1), axis=1), metadata=None)
    with tifffile.TiffFile(path, mode="r+") as file:
        for name, value in (("ImageWidth", data.shape[1]), ("BitsPerSample", 12)):
            file.pages[0].tags[name].overwrite(value)


TWELVE_BITS = {
    "stated.tif": lambda path, data: tifffile.imwrite(path, data, extratags=[(281, "H", 1, 4095, True)]),
    "packed.tif": write_packed,
    "a.pgm": lambda path, data: path.write_bytes(b"P5 200 120 4095\n" + data.astype(">u2").tobytes()),
    "a.jp2": lambda path, data: path.write_bytes(imagecodecs.jpeg2k_encode(data, level=0, bitspersample=12)),
    "a.avif": lambda path, data: path.write_bytes(imagecodecs.avif_encode(data, level=100, bitspersample=12)),
    "a.dcm": write_dicom,
    "a.mkv": lambda path, data: write_video(path, "ffv1", [data], pixels="gray12le"),
}


@pytest.mark.parametrize("name", TWELVE_BITS)
def test_a_stated_white_is_known_to_the_calipers(cli, name):
    TWELVE_BITS[name](Path(name), levels(SRGB, 4095))
    image = cvfit.read_image(name)
    assert np.array_equal(image, levels(SRGB, 4095))
    for same in (image, image[:100, :190].copy(), pickle.loads(pickle.dumps(image)), image * 16):
        assert miss(same, gamma="srgb") < 0.01
    assert miss_of(cli("measure", name, *WORDS, "--gamma", "srgb").rows[0]) < 0.01


def test_clipping_at_a_stated_white_is_seen(tmp_path, rng):
    data = levels(np.clip(0.2 + 0.83 * step() + rng.normal(0, 0.03, (120, 200)), 0.2, 1), 4095)
    TWELVE_BITS["stated.tif"](tmp_path / "a.tif", data)
    stated, told, unknown = (
        cvfit.measure_edge(image, *GUIDE, white_level=white).distance([PLACE])[0]
        for image, white in ((cvfit.read_image(tmp_path / "a.tif"), None), (data, 4095), (data, None))
    )
    assert stated == told != unknown


def test_a_white_below_the_pixels_is_not_believed(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", levels(SRGB, 65535), extratags=[(281, "H", 1, 255, True)])
    assert miss(cvfit.read_image(tmp_path / "a.tif"), gamma="srgb") < 0.01


def exif_of(make="Canon", space=1, index=None):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.ColorSpace] = space
    if make:
        exif[ExifTags.Base.Make] = make
    if index:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.IFD.Interop] = {1: index}
    return exif.tobytes()


def profile(gamma=None):
    """sRGB's, or with a plain power in the place of its curve."""
    data = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    at = data.index(b"para")
    return data if gamma is None else data[: at + 8] + struct.pack(">HHi", 0, 0, round(gamma * 65536)) + data[at + 16 :]


def windows_png():
    (chunks := PngImagePlugin.PngInfo()).add(b"sRGB", b"\0")
    return chunks


PHOTOS = {
    "camera.jpg": (SRGB, "srgb", {"exif": exif_of()}),
    "camera.png": (SRGB, "srgb", {"exif": exif_of()}),
    "camera.tif": (SRGB, "srgb", {"exif": exif_of()}),
    "phone.jpg": (SRGB, "srgb", {"exif": exif_of(space=65535), "icc_profile": profile()}),
    "phone.heic": (SRGB, "srgb", {"exif": exif_of(space=65535), "icc_profile": profile()}),
    "coded.heic": (SRGB, "srgb", {"exif": exif_of(space=65535), "transfer_characteristics": 13}),
    "coded_linear.heic": (LIGHT, "1", {"exif": exif_of(), "transfer_characteristics": 8}),
    "adobe.jpg": (LIGHT ** (1 / 2.2), "2.2", {"exif": exif_of(space=65535, index="R03")}),
    "prophoto.tif": (LIGHT ** (1 / 1.8), "1.8", {"exif": exif_of(), "icc_profile": profile(1.8)}),
    "developed_linear.tif": (LIGHT, "1", {"exif": exif_of(), "icc_profile": profile(1)}),
    "uncalibrated.jpg": (LIGHT, "1", {"exif": exif_of(space=65535)}),
    "no_camera.jpg": (LIGHT, "1", {"exif": exif_of(make=None), "icc_profile": profile()}),
    "windows.png": (LIGHT, "1", {"pnginfo": windows_png()}),
}


def write_photo(name):
    values, _, options = PHOTOS[name]
    picture = Image.fromarray(levels(values, 255)).convert("RGB")
    if name.endswith("heic"):
        pillow_heif.from_pillow(picture).save(name, quality=95, **options)
    else:
        picture.save(name, **options, **{} if name.endswith("tif") else {"quality": 98})


@pytest.mark.parametrize("name", PHOTOS)
def test_only_a_cameras_gamma_is_undone(cli, name):
    write_photo(name)
    (row,), linear = cli("measure", name, *WORDS).rows, cvfit.read_image(name, linear=True)
    assert (row["gamma"], linear.dtype) == (PHOTOS[name][1], np.uint8 if row["gamma"] == "1" else np.float32)
    assert max(miss_of(row), miss(linear)) < 0.03
    assert cvfit.read_image(name).dtype == np.uint8


def test_every_caliper_of_the_commands_undoes_it_unless_told(cli):
    write_photo("camera.jpg")
    Path("r.toml").write_text("[edge.a]\nfrom = [20, 56]\nto = [180, 64]\n")
    Path("own.toml").write_text("gamma = 1\n" + Path("r.toml").read_text())
    for words in (("measure", *WORDS, "--all"), ("measure", "--recipe", "r.toml"), ("detect", "--refine")):
        undone, kept = (cli(*words, "camera.jpg", *more).rows[0] for more in ([], ["--gamma", 1]))
        assert (undone["gamma"], kept["gamma"]) == ("srgb", "1")
        assert miss_of(undone) < 0.03 < 0.4 < miss_of(kept)
    assert cli("measure", "camera.jpg", "--recipe", "own.toml").rows[0]["gamma"] == "1"


def with_dpi(path, data, aspect, **options):
    Image.fromarray(data).save(path, dpi=(120, round(120 * aspect)), **options)


def in_exif(path, data, aspect):
    (exif := Image.Exif()).update({282: 120, 283: 120 * aspect})
    Image.fromarray(data).save(path, exif=exif, quality=95)


def anamorphic(path, data, aspect):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)

    write_video(path, frames=[np.dstack([data] * 3)], prepare=prepare, crf=5)


NOT_SQUARE = {
    "a.tif": with_dpi,
    "a.png": with_dpi,
    "a.bmp": with_dpi,
    "a.jpg": lambda *given: with_dpi(*given, quality=95),
    "exif.jpg": in_exif,
    "a.mp4": anamorphic,
    "a.dcm": lambda path, data, aspect: write_dicom(path, data, PixelSpacing=[0.4, 0.4 * aspect]),
    "a.fits": lambda path, data, aspect: fits.writeto(path, data, fits.Header({"XPIXSZ": 6 * aspect, "YPIXSZ": 6})),
}


@pytest.mark.parametrize("aspect", [0.5, 1.25])
@pytest.mark.parametrize("name", NOT_SQUARE)
def test_angles_are_true_on_pixels_that_are_not_square(cli, name, aspect):
    NOT_SQUARE[name](Path(name), levels(0.2 + 0.6 * step(20, aspect), 255), aspect)
    run, as_stored = cli("fit", name), math.degrees(math.atan(aspect * math.tan(math.radians(20))))
    assert (float(run.rows[0]["angle"]), "not square" in run.err) == (pytest.approx(20, abs=0.03), True)
    assert float(cli("fit", name, "--no-stretch").rows[0]["angle"]) == pytest.approx(as_stored, abs=0.03)


def test_the_shape_of_pixels_is_that_before_turning(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((10, 30), "i4"), resolution=(200, 100), extratags=[(274, "H", 1, 6)])
    image = cvfit.read_image(tmp_path / "a.tif")
    assert (image.shape, image.dtype) == ((30, 20), np.int32)


def test_rounded_resolutions_are_square_and_wild_ones_refused(tmp_path):
    Image.fromarray(data := levels(LIGHT, 255)).save(file := io.BytesIO(), "PNG", dpi=(72, 71.98))
    (path := tmp_path / "a.png").write_bytes(file.getvalue())
    assert np.array_equal(cvfit.read_image(path), data)
    with_dpi(path, data, 50)
    with pytest.raises(ValueError, match=r"50 times as wide.*stretch=False"):
        cvfit.read_image(path)
    assert np.array_equal(cvfit.read_image(path, stretch=False), data)


@pytest.mark.parametrize("sized", [False, True])
@pytest.mark.parametrize(("fx", "width"), [(240, 200), (300, 250)])
def test_a_camera_may_be_of_the_stored_or_the_stretched_pixels(cli, fx, width, sized):
    y, x = np.indices((120, 200))
    stored = cvfit.Camera([[240, 0, 99.5], [0, 300, 60], [0, 0, 1]], [-0.3, 0, 0, 0, 0])
    u, v = np.moveaxis(stored.undistort(np.dstack([x, y])), 2, 0)
    with_dpi("a.png", levels(0.2 + 0.6 * ndtr((v - 20 - 0.1 * 1.25 * (u - 100)) / 1.5), 255), 1.25)
    lens = {"K": [[fx, 0, (width - 1) / 2], [0, 300, 60], [0, 0, 1]], "D": [-0.3, 0, 0, 0, 0]}
    Path("lens.json").write_text(json.dumps(lens | ({"image_size": [width, 120]} if sized else {})))
    for words in (["detect"], ["measure", "--from", "25,14", "--to", "225,31"]):
        row = cli(*words, "a.png", "--camera", "lens.json").rows[0]
        assert (float(row["angle"]), float(row["rms"])) == pytest.approx((math.degrees(math.atan(0.1)), 0), abs=0.02)
