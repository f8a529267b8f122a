"""Scanned pages of a known skew, each family with a severity drawn at random."""

import functools
import importlib.util
from pathlib import Path

import cv2
import numpy as np
import skimage.data
from PIL import Image, ImageDraw, ImageFont

FONTS = Path(importlib.util.find_spec("matplotlib").origin).parent / "mpl-data/fonts/ttf"
FACES = ("DejaVuSans", "DejaVuSerif", "DejaVuSansMono", "STIXGeneral", "STIXGeneralItalic")
LETTERS = list("eeeeettttaaaooiinnsshhrrddllcumwfgypbvkTASI,.")
WIDTH, HEIGHT = 1240, 1754  # A4 at 150 dpi


@functools.cache
def word_of(face, size, number):
    """Ink from 0 to 255. Pages are set from a few words of each font, as drawing each would take long."""
    rng, font = np.random.default_rng(number), ImageFont.truetype(FONTS / f"{face}.ttf", size)
    text = "".join(rng.choice(LETTERS, rng.integers(2, 10))) + " "
    word = Image.new("L", (round(font.getlength(text)), round(1.3 * size)))
    ImageDraw.Draw(word).text((0, size), text, 255, font, "ls")
    return np.asarray(word)


def write(ink, rng, left, top, right, bottom, size=None):
    face, size = rng.choice(FACES), size or 4 * int(rng.integers(4, 8))
    for y in range(top, bottom - 2 * size, round(size * rng.uniform(1.3, 2))):
        x, end = left, right - (rng.random() < 0.2) * rng.uniform(0, 0.7) * (right - left)
        while x + (word := word_of(face, size, rng.integers(60))).shape[1] < end:
            ink[y : y + len(word), x : x + word.shape[1]] |= word
            x += word.shape[1]
    return ink


def sheet():
    return np.zeros((HEIGHT, WIDTH), np.uint8)


def scanned(rng, ink, skew=None, lid=235.0, contrast=200.0):
    """The grey scan, and its skew."""
    skew = rng.uniform(-1, 1) * rng.choice([0.3, 3, 15, 44]) if skew is None else skew
    scale = rng.uniform(0.45, 1)
    turn = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), -skew, 1)
    page = cv2.warpAffine(235 - ink.astype(np.float32) * (contrast / 255), turn, (WIDTH, HEIGHT), borderValue=lid)
    page = cv2.resize(cv2.GaussianBlur(page, None, rng.uniform(0.5, 1.2)), None, fx=scale, fy=scale, interpolation=3)
    noise = rng.uniform(0, 6) * rng.standard_normal(page.shape, np.float32)
    return np.rint(page + noise).clip(0, 255).astype(np.uint8), skew


def text(rng, **options):
    return scanned(rng, write(sheet(), rng, 130, 150, 1110, 1600), **options)


def columns(rng):
    """Their rows are out of step."""
    ink, count, size = sheet(), rng.integers(2, 5), 4 * int(rng.integers(4, 6))
    for left in np.linspace(100, 1170, count + 1)[:-1].astype(int):
        write(ink, rng, left, 150 + rng.integers(30), left + 1070 // count - 30, 1600, size)
    return scanned(rng, ink)


def few_rows(rng, **options):
    top = rng.integers(400, 1100)
    return scanned(
        rng, write(sheet(), rng, 300, top, rng.integers(700, 1000), top + rng.integers(60, 250), 24), **options
    )


def form(rng):
    ink = sheet()
    for y in rng.integers(200, 1550, rng.integers(2, 20)):
        ink[y : y + rng.integers(1, 4), 150 : rng.integers(600, 1100)] = 255
    for x in rng.integers(150, 1100, rng.integers(0, 6)):
        ink[200:1550, x : x + 2] = 255
    return scanned(rng, ink)


def framed(rng):
    """By the scanner, on any of its sides, with little or faint print inside."""
    page, skew = (few_rows, text)[rng.integers(2)](rng, contrast=rng.uniform(50, 200))
    for side in range(4):
        np.rot90(page, side)[: rng.integers(0, 60) * (rng.random() < 0.8)] = 10
    return cv2.GaussianBlur(page, None, rng.uniform(0.3, 1)), skew


def black_lid(rng):
    return text(rng, lid=15.0)


def two_tone(rng):
    page, skew = text(rng)
    return (page > rng.uniform(140, 190)) ^ (rng.random(page.shape) < rng.uniform(0, 0.01)), skew


def illustrated(rng):
    """With a photo in a halftone screen."""
    ink, (y, x) = write(sheet(), rng, 130, 1150, 1110, 1600), np.indices((900, 900)) * rng.uniform(0.4, 1)
    photo = cv2.resize((skimage.data.camera, skimage.data.moon)[rng.integers(2)](), (900, 900))
    ink[180:1080, 170:1070] = 255 * (photo < 128 + 64 * (np.sin(x + y) + np.sin(x - y)))
    return scanned(rng, ink)


def sideways_in_shade(rng):
    page, skew = text(rng)
    light = np.linspace(rng.uniform(0.2, 1), 1, len(page))[:, None] * np.linspace(1, rng.uniform(0.4, 1), page.shape[1])
    data = cv2.imencode(".jpg", np.rot90(page * light).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 40])[1]
    return cv2.imdecode(data, cv2.IMREAD_COLOR), skew


def negative(rng):
    page, skew = few_rows(rng)
    return 255 - page, skew


def horizon(rng):
    """One edge, between two textures."""
    ink = cv2.GaussianBlur(rng.uniform(0, 130, (HEIGHT, WIDTH)), None, rng.uniform(1, 4))
    ink[rng.integers(700, 1100) :] += rng.uniform(30, 120)
    page, skew = scanned(rng, ink, rng.uniform(-12, 12))
    return page[len(page) // 4 : -len(page) // 4, len(page) // 8 : -len(page) // 8], skew


FAMILIES = (
    text,
    columns,
    few_rows,
    form,
    framed,
    black_lid,
    two_tone,
    illustrated,
    sideways_in_shade,
    negative,
    horizon,
)


def blank(rng):
    """With any of dust, shade, a scanner's border and JPEG's blocks."""
    ink = sheet()
    for place in rng.integers(0, (WIDTH, HEIGHT), (rng.choice([0, 2, 5, 40]), 2)):
        cv2.circle(ink, place.tolist(), int(rng.integers(1, 5)), 255, -1)
    page = scanned(rng, ink)[0]
    page = (page * np.linspace(rng.choice([0.7, 1]), 1, len(page))[:, None]).astype(np.uint8)
    page[: rng.choice([0, 20])] = 10
    data = cv2.imencode(".jpg", page, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 95))])[1]
    return cv2.imdecode(data, cv2.IMREAD_GRAYSCALE) if rng.integers(2) else page
