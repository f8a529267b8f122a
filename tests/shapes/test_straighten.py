import functools
import io
import json
import os
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pages
import pytest
import tifffile
from PIL import Image, PngImagePlugin

import cvfit

RAMP = np.uint16([np.pad(4369 * np.arange(16), (0, 240))] * 3)
DPI = {"dpi": (150, 150)}


@functools.cache
def page(skew=4.0):
    rng = np.random.default_rng(3)
    ink = pages.write(pages.sheet(), rng, 230, 250, 1010, 1500, 28)
    return cv2.resize(pages.scanned(rng, ink, skew)[0], (413, 585), interpolation=cv2.INTER_AREA)


def coloured(grey):
    return np.dstack([grey, grey // 8 * 7, grey // 4 * 3])


def picture(mode):
    if mode in ("P", "P16"):
        return Image.fromarray(coloured(page())).quantize(200 if mode == "P" else 16)
    return Image.fromarray(page() > 170) if mode == "1" else Image.fromarray(coloured(page())).convert(mode)


def skews(path):
    return [cvfit.find_skew(frame).value for frame in cvfit.read_frames(path)]


def straightened(cli, name, *options):
    run = cli("straighten", name, "--out", "level", *options)
    assert run.status == 0, run.err
    return Path("level", name)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        *(("a.png", mode, DPI) for mode in ("1", "L", "LA", "P", "P16", "RGB", "RGBA")),
        *(("a.JPG", mode, DPI | {"quality": 70, "comment": b"box 7"}) for mode in ("L", "RGB", "CMYK")),
        ("a.jpg", "RGB", {"progressive": True, "subsampling": 0}),
        *(("a.bmp", mode, DPI) for mode in ("1", "L", "P", "RGB")),
        *(("a.pnm", mode, {}) for mode in ("1", "L", "RGB")),
        ("a.gif", "P", {}),
        ("a.webp", "RGB", {"lossless": True}),
        ("a.jp2", "L", {}),
        ("a.avif", "RGB", {}),
        *(("a.tif", "1", DPI | {"compression": how}) for how in ("group4", "group3", "packbits", "tiff_lzw", None)),
        *(("a.tif", mode, DPI | {"compression": "tiff_lzw"}) for mode in ("L", "LA", "P", "RGB", "RGBA", "CMYK", "F")),
        *(("a.tif", mode, DPI | {"compression": "jpeg"}) for mode in ("L", "RGB", "YCbCr")),
    ],
)
def test_a_copy_is_level_and_of_the_same_kind(cli, name, mode, options):
    picture(mode).save(name, **options)
    before = Path(name).read_bytes()
    copy = straightened(cli, name)
    assert skews(copy) == pytest.approx([0], abs=0.05)
    assert Path(name).read_bytes() == before
    with Image.open(name) as old, Image.open(copy) as new:
        assert (new.format, new.mode, new.size) == (old.format, old.mode, old.size)
        for note in ("dpi", "compression", "comment", "progressive"):
            assert new.info.get(note) == old.info.get(note)
        assert getattr(new, "quantization", None) == getattr(old, "quantization", None)
    np.testing.assert_allclose(*(cvfit.read_image(own).mean(axis=(0, 1)) for own in (name, copy)), atol=2.5)


def test_a_png_keeps_its_depth_and_notes(cli):
    Path("deep.png").write_bytes(imagecodecs.png_encode(coloured(page()).astype(np.uint16) * 251))
    deep = cvfit.read_image(straightened(cli, "deep.png"))
    assert deep.dtype == np.uint16 and len(np.unique(deep)) > 5000
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Title", "Minutes")
    picture("P16").save("few.png", pnginfo=notes, bits=4)
    copy = straightened(cli, "few.png")
    assert copy.read_bytes()[:33] == Path("few.png").read_bytes()[:33]
    with Image.open(copy) as image:
        assert image.info["Title"] == "Minutes"


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (lambda grey: grey.astype(np.uint16) * 257, {"compression": "zlib", "predictor": True, "byteorder": ">"}),
        (lambda grey: grey.astype(np.uint16) * 16, {"bitspersample": 12}),
        (lambda grey: grey // 16, {"bitspersample": 4}),
        (lambda grey: grey // 16, {"bitspersample": 4, "photometric": "palette", "colormap": RAMP}),
        (lambda grey: grey.astype(np.int32) - 99, {"tile": (64, 64), "bigtiff": True}),
        (lambda grey: grey < 170, {"photometric": "miniswhite"}),
        (lambda grey: np.moveaxis(coloured(grey), 2, 0), {"photometric": "rgb", "planarconfig": "separate"}),
        (coloured, {"compression": "jpeg"}),
    ],
)
def test_every_page_of_a_tiff_is_kept_and_a_blank_one_is_not_touched(cli, samples, options):
    of_file = {name: options[name] for name in ("byteorder", "bigtiff") if name in options}
    own = {name: value for name, value in options.items() if name not in of_file}
    with tifffile.TiffWriter("book.tif", **of_file) as book:
        for k, grey in enumerate([page(), np.full((300, 200), 230, np.uint8), page(-2.0)]):
            tags = [("Artist", "s", 0, f"clerk {k}", False)]
            book.write(samples(grey), resolution=(100 * k + 100,) * 2, extratags=tags, metadata=None, **own)
    rows = cli("straighten", "book.tif", "--out", "level").rows
    assert [row["status"] for row in rows] == ["turned", "copied", "turned"]
    assert [float(row["skew"] or 0) for row in rows] == pytest.approx([4, 0, -2], abs=0.05)
    with tifffile.TiffFile("book.tif") as old, tifffile.TiffFile("level/book.tif") as new:
        for a, b in zip(old.pages, new.pages, strict=True):
            for name in ("dtype", "bitspersample", "photometric", "compression", "resolution", "imagewidth"):
                assert getattr(a, name) == getattr(b, name)
            assert a.tags.valueof("Artist") == b.tags.valueof("Artist")
        assert old.pages[1].databytecounts == new.pages[1].databytecounts
        np.testing.assert_array_equal(old.pages[1].asarray(), new.pages[1].asarray())
    first, _, last = cvfit.read_frames("level/book.tif")
    assert [cvfit.find_skew(own).value for own in (first, last)] == pytest.approx([0, 0], abs=0.05)


@pytest.mark.parametrize("compression", ["group3", "group4"])
def test_a_fax_has_pixels_twice_as_tall_as_wide(cli, compression):
    fine = cv2.resize(page(), None, fx=2, fy=1) > 170
    blank = Image.fromarray(np.ones_like(fine))
    Image.fromarray(fine).save("fax.tif", dpi=(200, 100), compression=compression, save_all=True, append_images=[blank])
    first, second = cvfit.read_frames(straightened(cli, "fax.tif"))
    assert second.min() == 255
    lines = cvfit.find_skew(first), cvfit.find_skew(cv2.transpose(first))
    assert [own.value for own in lines] == pytest.approx([0, 0], abs=0.05)


@pytest.mark.parametrize(
    ("mode", "compression", "bit_order"),
    [
        *(("1", how, order) for how in ("group3", "group4", "tiff_lzw", "packbits") for order in (1, 2)),
        *((mode, "jpeg", 1) for mode in ("L", "RGB", "YCbCr", "CMYK")),
    ],
)
def test_libtiff_reads_a_level_page_as_it_was(cli, mode, compression, bit_order):
    level = Image.fromarray(page(0.0) > 170) if mode == "1" else Image.fromarray(coloured(page(0.0))).convert(mode)
    picture(mode).save(
        "a.tif", compression=compression, tiffinfo={266: bit_order}, save_all=True, append_images=[level]
    )
    copy = straightened(cli, "a.tif")
    assert skews(copy) == pytest.approx([0, 0], abs=0.05)
    with Image.open("a.tif") as old, Image.open(copy) as new:
        np.testing.assert_allclose(*(np.mean(own.convert("L")) for own in (old, new)), atol=2)
        old.seek(1), new.seek(1)
        np.testing.assert_array_equal(old, new)


def test_print_in_a_corner_stays_on_the_page(cli, rng):
    card = pages.scanned(rng, pages.write(pages.sheet(), rng, 400, 700, 800, 950, 24), 9.0)[0]
    y, x = np.nonzero(card < 150)
    card = np.roll(card, (4 - y.min(), 4 - x.min()), (0, 1))
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[274] = orientation
        Image.fromarray(card).save(f"{orientation}.png", exif=exif)
        copy = cvfit.read_image(straightened(cli, f"{orientation}.png"))
        assert np.sum(copy < 180) > 0.97 * np.sum(card < 180)
        assert np.sum(copy < 150) == np.sum(copy[2:-2, 2:-2] < 150)


@pytest.mark.parametrize("name", ["a.png", "a.gif"])
def test_a_transparent_value_stays_so(cli, name):
    Image.fromarray(np.where(page() > 200, 200, page())).save(name, transparency=200)
    with Image.open(name) as old, Image.open(straightened(cli, name)) as new:
        np.testing.assert_allclose(*(np.mean(own.convert("LA"), axis=(0, 1)) for own in (old, new)), atol=1)


def test_a_dithered_picture_keeps_its_tone(cli):
    grey = page().copy()
    grey[20:70] = 190
    Image.fromarray(grey).convert("1").save("a.png")
    assert cvfit.read_image(straightened(cli, "a.png"))[35:55, 150:260].mean() == pytest.approx(190, abs=4)


def test_a_second_run_passes_over_its_own_folder_and_names_what_it_left_out(cli):
    Path("scans").mkdir()
    cv2.imwrite("scans/a.png", page())
    Path("scans/b.pdf").write_bytes(b"%PDF")
    runs = [cli("straighten", "scans", "-r", "--out", "scans/level") for _ in range(2)]
    assert [row["status"] for run in runs for row in run.rows] == ["turned", "skipped"] and "b.pdf" in runs[0].err


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"Labels": list("abc")}},
        {"ome": True, "tile": (64, 64)},
        {"compression": "zlib", "rowsperstrip": 16},
    ],
)
def test_a_stack_stays_one_stack_with_its_tags(cli, options):
    tags = [("XPosition", 5, 1, (1, 2), False), ("WhitePoint", 5, 2, (1, 3, 2, 7), False)]
    tifffile.imwrite(
        "a.tif", np.array([page(0.0), page(), page(0.0)]), photometric="minisblack", extratags=tags, **options
    )
    with tifffile.TiffFile("a.tif") as old, tifffile.TiffFile(straightened(cli, "a.tif")) as new:
        assert (old.asarray() == new.asarray()).all(axis=(1, 2)).tolist() == [True, False, True]
        assert (new.series[0].dataoffset is None) == (old.series[0].dataoffset is None)
        assert new.imagej_metadata == old.imagej_metadata
        assert [new.pages[0].tags[name].value for name, *_ in tags] == [(1, 2), (1, 3, 2, 7)]


def test_a_page_that_is_taken_for_a_pyramids_level_is_not_lost_in_silence(cli):
    with tifffile.TiffWriter("a.tif") as file:
        file.write(page(), tile=(64, 64), metadata=None)
        file.write(page()[::2, ::2], metadata=None)
    run = cli("straighten", "a.tif", "--out", "level")
    assert run.status == 1 and "smaller levels" in run.err and not any(Path("level").iterdir())


def test_a_page_number_is_kept_though_it_is_little_ink(cli):
    numbered = page().copy()
    cv2.putText(numbered, "17", (392, 580), cv2.FONT_HERSHEY_SIMPLEX, 0.4, 0)
    cv2.imwrite("a.png", numbered)
    assert np.sum(cvfit.read_image(straightened(cli, "a.png"))[530:, 350:] < 130) > 0.7 * np.sum(
        numbered[530:, 350:] < 130
    )


def test_a_stack_with_one_directory_keeps_its_planes(cli):
    tifffile.imwrite("stack.tif", np.array([page(0.0), page(), page(0.0)]), imagej=True, truncate=True)
    assert skews(straightened(cli, "stack.tif")) == pytest.approx([0, 0, 0], abs=0.05)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["photo.jpg", "photo.tif"])
def test_a_picture_that_is_stored_turned_or_mirrored_stays_so(cli, name, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    picture("L").save(name, exif=exif)
    copy = straightened(cli, name)
    assert skews(copy) == pytest.approx([0], abs=0.05)
    assert cvfit.read_image(copy).shape == cvfit.read_image(name).shape


def test_what_has_no_skew_is_copied_byte_for_byte(cli, rng):
    Path("scans/box").mkdir(parents=True)
    for name, grey in (("blank.jpg", pages.blank(rng)), ("box/level.jpg", page(0.0)), ("box/steep.jpg", page(20.0))):
        cv2.imwrite(f"scans/{name}", grey)
    run = cli("straighten", "scans", "-r", "--out", "level", "--max-skew", 10, "--format", "jsonl")
    rows = list(map(json.loads, run.out.splitlines()))
    assert run.status == 0 and [row["status"] for row in rows] == ["copied"] * 3 and rows[0]["skew"] is None
    for name in ("blank.jpg", "box/level.jpg", "box/steep.jpg"):
        assert Path("level", name).read_bytes() == Path("scans", name).read_bytes()


def test_expand_keeps_the_corners(cli):
    marked = page().copy()
    marked[:9, :9] = marked[-9:, -9:] = marked[:9, -9:] = marked[-9:, :9] = 0
    cv2.imwrite("a.png", marked)
    for option, marks in (("--expand", 4), ("--overwrite", 0)):
        black = cv2.dilate(cvfit.read_image(straightened(cli, "a.png", option)), np.ones((6, 6))) < 20
        assert cv2.connectedComponents(black.astype(np.uint8))[0] - 1 == marks


def test_no_file_is_lost(cli):
    for name in ("one/a.png", "two/a.png", "level/a.png"):
        Path(name).parent.mkdir()
        cv2.imwrite(name, page())
    Path("links").mkdir()
    os.link("one/a.png", "links/a.png")
    before = Path("one/a.png").read_bytes()
    for words in (("one", "--out", "one"), ("one", "--out", "links"), ("one", "two", "--out", "new")):
        assert cli("straighten", *words, "--overwrite").status == 2
    run = cli("straighten", "one", "--out", "level")
    assert run.status == 1 and "--overwrite" in run.err
    assert {path.read_bytes() for path in Path().glob("*/a.png")} == {before}
    assert cli("straighten", "one", "--out", "level", "--overwrite").status == 0
    assert skews("level/a.png") == pytest.approx([0], abs=0.05)


def test_a_bad_file_leaves_nothing_and_stops_nothing(cli):
    Path("scans").mkdir()
    picture("L").save(whole := io.BytesIO(), "PNG")
    Path("scans/1.png").write_bytes(whole.getvalue()[:9000])
    Path("scans/2.ppm").write_bytes(cv2.imencode(".ppm", coloured(page()).astype(np.uint16) * 257)[1])
    picture("L").save("scans/3.gif", save_all=True, append_images=[Image.fromarray(page(-2.0))])
    Path("scans/4.png").write_bytes(whole.getvalue())
    run = cli("straighten", "scans", "--out", "level")
    assert run.status == 1 and [path.name for path in Path("level").iterdir()] == ["4.png"]
    for row, cause in zip(run.rows, ["truncated", "of this depth", "animations", ""], strict=True):
        assert cause in row["reason"]
