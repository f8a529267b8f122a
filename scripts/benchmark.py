"""Time every public function and command beside its fastest peer, or a stated baseline, as Markdown.

python scripts/benchmark.py [--only GROUP]... [--data DIR]

DIR holds photos NAME.jpg with their labelled segments in NAME.csv (x1,y1,x2,y2); they add a score.
OpenCV's contrib wheel adds EDLines as a peer. Without it, LSD stands in.
The package `deskew` is a peer if it is installed.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import contextlib
import itertools
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial as p
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import av
import cv2
import numpy as np
import scenes
import skimage.data
import tifffile
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy.optimize import least_squares, linear_sum_assignment
from skimage import measure
from timing import Process, compare, peak_bytes

import cvfit

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
outlines, pages = import_module("outlines"), import_module("pages")
deskew = find_spec("deskew") and import_module("deskew")

RNG = np.random.default_rng(2027)
PHOTOS = [skimage.data.rocket(), skimage.data.coffee(), skimage.data.astronaut(), skimage.data.chelsea()]
GREYS = [cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY) for photo in PHOTOS]
DETECTOR = "EDLines" if hasattr(cv2, "ximgproc") else "LSD"
PEER_DETECT = """
import sys, cv2, numpy as np
def detect(grey, finder=cv2.ximgproc.createEdgeDrawing() if hasattr(cv2, "ximgproc") else None):
    if finder is None:
        found = cv2.createLineSegmentDetector().detect(grey)[0]
    else:
        finder.detectEdges(grey)
        found = finder.detectLines()
    return np.empty((0, 4)) if found is None else found.reshape(-1, 4)
"""
PEER_FIT = """
import sys, numpy as np
from skimage import feature, io, measure
points = np.argwhere(feature.canny(io.imread(sys.argv[1], as_gray=True)))[:, ::-1]
print(measure.ransac(points, measure.LineModelND, 2, 1, max_trials=1000, stop_probability=0.999, rng=0)[0])
"""
PEER_STRAIGHTEN = """
import sys
from deskew.cli import main
for page in sys.argv[1:]:
    sys.argv[1:] = "--output", "level.png", page
    main()
"""
GUIDES = {  # on `scenes.plate`
    "edge.top": [(-110, -75), (110, -75)],
    "edge.bottom": [(-20, 75), (80, 75)],
    "edge.left": [(-130, -65), (-130, 65)],
    "width.slot": [(-85, -25), (25, -25)],
}
CHECKS = """
[distance.height]
between = ["top", "bottom"]
[corner.square]
between = ["top", "left"]
[straightness.flat]
of = "top"
"""
exec(PEER_DETECT, peer := {})


def each(call, items, **options):
    return lambda: [call(item, **options) is None for item in items]


def mosaic(megapixels):
    side = int(1000 * megapixels**0.5)
    return np.pad(GREYS[0], ((0, side - GREYS[0].shape[0]), (0, side - GREYS[0].shape[1])), "symmetric")


def fit_line_cv(points, loss=cv2.DIST_L2):
    return cv2.fitLine(points, loss, 0, 0.01, 0.01)


def ransac_sk(points, lines=1):
    for _ in range(lines):
        points = points[
            ~measure.ransac(points, measure.LineModelND, 2, 3, max_trials=10_000, stop_probability=0.999, rng=0)[1]
        ]


def canny(image):
    return cv2.findNonZero(cv2.Canny(cv2.GaussianBlur(image, (5, 5), 1), 30, 60))


def fitting():
    points = scenes.points_on_line(RNG, 20)[0]
    yield (
        "`fit_line`, 20 points",
        p(cvfit.fit_line, points),
        "scikit-image",
        p(measure.LineModelND.from_estimate, points),
    )
    for count in (20, 1000, 100_000, 1_000_000):
        points = scenes.points_on_line(RNG, count)[0]
        yield f"`fit_line`, {count:,} points", p(cvfit.fit_line, points), "`cv2.fitLine`", p(fit_line_cv, points)
    for name, form in (("float32", points.astype("f4")), ("strided", points[::2])):
        yield f"`fit_line`, {len(form):,} {name}", p(cvfit.fit_line, form), "`cv2.fitLine`", p(fit_line_cv, form)
    for count in (100, 10_000):
        points = scenes.points_on_line(RNG, count, 0.2)[0]
        yield (
            f"Huber, {count:,} points",
            p(cvfit.fit_line, points, loss="huber"),
            "`cv2.fitLine`",
            p(fit_line_cv, points, cv2.DIST_HUBER),
        )
    (x, y), sigma = scenes.points_on_line(RNG, 1000)[0].T, RNG.uniform(0.5, 2, (1000, 2))
    york = p(
        least_squares,
        lambda b: (y - b[0] - b[1] * x) / np.hypot(b[1] * sigma[:, 0], sigma[:, 1]),
        np.polyfit(x, y, 1)[::-1],
    )
    yield "York, 1,000 points", p(cvfit.fit_line, np.c_[x, y], sigma=sigma), "scipy `least_squares`", york
    groups = [scenes.points_on_line(RNG, 30)[0] for _ in range(10_000)]
    ours = p(cvfit.fit_lines, np.vstack(groups), np.repeat(np.arange(10_000), 30))
    yield "`fit_lines`, 10,000 groups of 30", ours, "a `cv2.fitLine` loop", each(fit_line_cv, groups)


def ransac():
    cases = (1000, 0.5, 3), (1000, 0.5, None), (1000, 0.9, 3), (1000, 0.9, None), (100_000, 0.5, 3)
    for count, outliers, threshold in cases:
        points = scenes.points_on_line(RNG, count, outliers)[0]
        name = f"`ransac_line`, {count:,} points, {outliers:.0%} outliers{'' if threshold else ', no threshold'}"
        yield name, p(cvfit.ransac_line, points, threshold), "scikit-image", p(ransac_sk, points)
    distinct = scenes.points_on_line(RNG, 2000, 0.5)[0]
    twice = p(cvfit.ransac_line, np.repeat(distinct[::2], 2, axis=0))
    yield "`ransac_line`, 1,000 rows twice each", twice, "2,000 distinct rows", p(cvfit.ransac_line, distinct)
    for size, lines in ((100, 5), (2000, 5)):
        points = np.vstack([scenes.points_on_line(RNG, 2 * size, 0.5)[0] for _ in range(lines)])
        name = f"`ransac_lines`, {lines} lines in {len(points):,} points"
        for threshold in (3, None):
            ours, told = p(cvfit.ransac_lines, points, threshold), "" if threshold else ", no threshold"
            yield name + told, ours, "scikit-image, repeated", p(ransac_sk, points, lines)


def models():
    for count in (100, 1_000_000):
        x, y = RNG.random((count, 5)), RNG.random(count)
        cubic = p(np.polynomial.Polynomial.fit, x[:, 0].copy(), y, 3)
        yield f"cubic, {count:,} points", p(cvfit.fit_polynomial, x[:, 0].copy(), y, 3), "numpy `Polynomial.fit`", cubic
        plane = p(lambda x, y: np.linalg.lstsq(np.c_[np.ones(len(y)), x], y), x, y)
        yield f"`fit_linear`, {count:,} x 5", p(cvfit.fit_linear, x, y), "numpy `lstsq`", plane
    x, y = RNG.random((2, 100_000))
    degrees = each(lambda degree: np.polynomial.Polynomial.fit(x, y, degree), range(11))
    yield '`degree="auto"`, 100,000 points', p(cvfit.fit_polynomial, x, y), "11 numpy fits", degrees


def features():
    large = mosaic(12)
    for name, images in (("4 photos", GREYS), ("4 colour photos", PHOTOS), ("12 MP", [large])):
        yield f"`find_edges`, {name}", each(cvfit.find_edges, images), "blur, Canny, `findNonZero`", each(canny, images)
    yield "`find_ridges`, 4 photos", each(cvfit.find_ridges, GREYS), "`find_edges`", each(cvfit.find_edges, GREYS)

    def corners(grey):
        return cv2.cornerSubPix(grey, cv2.goodFeaturesToTrack(grey, 0, 0.01, 3), (5, 5), (-1, -1), (3, 20, 0.01))

    yield "corners, 4 photos", each(cvfit.find_keypoints, GREYS), "OpenCV, with `cornerSubPix`", each(corners, GREYS)
    blobs = each(cv2.SimpleBlobDetector.create().detect, GREYS)
    yield "blobs, 4 photos", each(cvfit.find_keypoints, GREYS, kind="blobs"), "`SimpleBlobDetector` (dark only)", blobs


def detection(photos=None):
    one, ten, grey = mosaic(1), mosaic(10), each(cvfit.detect_lines, GREYS)
    cases = {
        "4 photos": GREYS,
        "128 px square": [GREYS[2][:128, :128].copy()],
        "dense texture": [skimage.data.brick(), skimage.data.grass()],
        "10 MP": [ten],
    }
    for name, images in (cases | ({"labelled photos": photos} if photos else {})).items():
        yield f"`detect_lines`, {name}", each(cvfit.detect_lines, images), DETECTOR, each(peer["detect"], images)
    yield "colour", each(cvfit.detect_lines, PHOTOS), "grey", grey
    main_job = each(lambda image: cvfit.ransac_line(cvfit.find_edges(image)), GREYS)
    yield "`ransac_line(find_edges(photo))`, 4 photos", main_job, DETECTOR, each(peer["detect"], GREYS)
    yield "`faint=True`", each(cvfit.detect_lines, GREYS, faint=True), "without", grey
    yield "ridges", each(cvfit.detect_lines, GREYS, kind="ridges"), "edges", grey
    for name, form in (
        ("16-bit", lambda g: g * np.uint16(16)),
        ("float64", lambda g: g / 255),
        ("transposed", np.transpose),
    ):
        yield name, each(cvfit.detect_lines, [*map(form, GREYS)]), "8-bit", grey
    yield "10 MP", p(cvfit.detect_lines, ten), "10 of 1 MP", each(cvfit.detect_lines, [one] * 10)
    yield "100 MP", p(cvfit.detect_lines, mosaic(100)), "10 of 10 MP", each(cvfit.detect_lines, [ten] * 10)
    with ThreadPoolExecutor(2) as pool:
        pair = [ten, ten.copy()]
        yield (
            "two threads, two of 10 MP",
            lambda: [*pool.map(cvfit.detect_lines, pair)],
            "one thread",
            each(cvfit.detect_lines, pair),
        )


def calipers(labelled=()):
    def contours(image, count):
        for contour in sorted(measure.find_contours(image, 128), key=len)[-count:]:
            np.linalg.svd(contour - contour.mean(axis=0), full_matrices=False)

    for size in (200, 2000):
        image, guide = scenes.edge(RNG, 70, 1.3, size=size, length=0.8 * size)
        yield (
            f"`measure_edge`, {0.8 * size:,.0f} px",
            p(cvfit.measure_edge, image, *guide),
            "`find_contours`, SVD",
            p(contours, image, 1),
        )
    image, guide = scenes.scene(RNG, lambda u, v: 190 - 120 * scenes.bar(v, 7))
    ours = p(cvfit.measure_width, image, *guide)
    yield "`measure_width`, 160 px", ours, "`find_contours`, SVD", p(contours, image, 2)
    yield "the same in 25 MP", p(cvfit.measure_width, np.pad(image, (0, 4800)), *guide), "in 200 px square", ours
    image, guide = scenes.scene(RNG, lambda u, v: 30 + 150 * scenes.bar((v + 10) % 20 - 10, 7), size=500)
    ours = p(cvfit.measure_widths, image, *guide, search=210)
    yield (
        "`measure_widths`, 21 pins",
        ours,
        "21 of `measure_width`",
        lambda: [cvfit.measure_width(image, *guide) for _ in range(21)],
    )
    lsd = cv2.createLineSegmentDetector()
    for name, photos in (("four photos", GREYS), ("ten labelled photos", labelled[:10])):
        longest = [cvfit.detect_lines(photo)[:100] for photo in photos]
        if photos:
            ours = p(lambda *cases: list(map(cvfit.refine_lines, *cases)), photos, longest)
            yield (
                f"`refine_lines`, 100 longest, {name}",
                ours,
                "LSD",
                p(lambda some: list(map(lsd.detect, some)), photos),
            )


def inspection():
    def with_orb(reference, image, orb=cv2.ORB_create()):  # noqa: B008
        points, features = orb.detectAndCompute(image, None)
        pairs = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(reference[1], features)
        places = np.array([(reference[0][pair.queryIdx].pt, points[pair.trainIdx].pt) for pair in pairs])
        return cv2.estimateAffinePartial2D(*map(np.ascontiguousarray, places.swapaxes(0, 1)))

    def recipe_for(scale, size):
        """Of three edges, a width, a distance, a corner and a straightness; and a part for it."""
        middle, text = np.array(size[::-1]) / 2, 'locate.reference = "reference.png"\n'
        for name, place, degrees in (("reference", middle, 0), ("part", middle + 30, 125)):
            picture = scenes.on_belt(
                RNG, lambda u, v: scenes.plate(u / scale, v / scale, blur=1 / scale), place, degrees, size=size
            )
            cv2.imwrite(f"{name}.png", picture)
        for name, guide in GUIDES.items():
            text += "[{}]\nfrom = {}\nto = {}\n".format(name, *(middle + scale * np.array(guide)).tolist())
        Path("plate.toml").write_text(text + CHECKS)
        return cvfit.Recipe.read("plate.toml"), picture

    recipe, image = recipe_for(1, (480, 640))
    orb, locate, small = cv2.ORB_create(), p(recipe.template.locate, image), p(recipe.run, image)
    reference = cvfit.read_image("reference.png")
    yield "`locate`, 640 x 480", locate, "ORB's features alone", p(orb.detectAndCompute, image, None)
    yield "the same", locate, "ORB, matching and RANSAC", p(with_orb, orb.detectAndCompute(reference, None), image)
    yield "`Template`, 640 x 480", p(cvfit.Template, reference), "one `locate`", locate
    yield "a recipe of seven checks, located, 640 x 480", small, "`locate` alone", locate
    words = "-m", "cvfit", "measure", "--recipe", "plate.toml", "--out", "out", "--overwrite"
    Path("parts").mkdir()
    for k in range(500):
        os.link("part.png", f"parts/{k}.png")
    yield (
        "`cvfit measure --recipe`, 500 such PNGs",
        p(Process, *words, "parts"),
        "one of them",
        p(Process, *words, "part.png"),
    )
    wide = np.pad(image, ((0, 9 * 480 - 480), (0, 9 * 640 - 640)), constant_values=45)
    yield "the same part in 25 MP", p(recipe.run, wide), "81 of 640 x 480", lambda: [small() for _ in range(81)]
    for scale in (3, 9):
        large, image = recipe_for(scale, (480 * scale, 640 * scale))
        job = f"a part {scale} times as large, in {image.size / 1e6:.2g} MP"
        yield (
            job,
            p(large.run, image),
            f"{scale**2} of 640 x 480",
            lambda count=scale**2: [small() for _ in range(count)],
        )
    frames = [
        scenes.photograph(50 + 100 * scenes.step(np.mgrid[:360, :480][0] - 180 - 5 * np.sin(k / 9)), 2, RNG)
        for k in range(1000)
    ]
    tifffile.imwrite("beam.tif", np.array(frames), photometric="minisblack")
    fixed = p(Process, "-m", "cvfit", "measure", "beam.tif", "--from", "140,180", "--to", "340,180")
    yield "`cvfit measure --track`, 1,000 frames", p(fixed, "--track"), "a fixed guide", fixed


def contour_and_svds(mask):
    contour = max(measure.find_contours(mask, 0.5), key=len)
    picked = [(contour == corner).all(axis=1).argmax() for corner in measure.approximate_polygon(contour, 2)[:-1]]
    sides = np.split(contour, picked[1:])
    return [(side.mean(axis=0), np.linalg.svd(side - side.mean(axis=0), full_matrices=False)[2][0]) for side in sides]


def picked_corners(mask):
    contour = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0][0]
    return cv2.approxPolyDP(contour, 0.01 * cv2.arcLength(contour, True), True).reshape(-1, 2)


def corner_error(find, cases):
    """The rms distance from each true corner to the nearest that was found."""
    return scenes.rms([np.hypot(*(find(mask) - corner).T).min() for mask, corners in cases for corner in corners])


def shapes():
    for radius in (30, 150, 1000):
        cases = [outlines.placed(RNG, shape, radius) for shape in list(outlines.SHAPES) * (1 if radius > 500 else 6)]
        cases = [(outlines.filled(corners, size), corners) for corners, size in cases]
        own, picked = (
            corner_error(lambda mask: cvfit.fit_polygon(mask).corners, cases),
            corner_error(picked_corners, cases),
        )
        masks = [mask for mask, _ in cases[: len(outlines.SHAPES)]]
        yield (
            f"`fit_polygon`, {len(masks)} masks {2 * radius:,} px across: "
            f"corners within {own:.2f} px, and `approxPolyDP`'s within {picked:.2f}",
            each(cvfit.fit_polygon, masks),
            "`find_contours`, `approximate_polygon`, SVD",
            each(contour_and_svds, masks),
        )
    lsd = cv2.createLineSegmentDetector()
    found = [lsd.detect(grey)[0] for grey in GREYS]
    yield (
        f"`merge_lines`, {sum(map(len, found)):,} segments of 4 photos",
        each(cvfit.merge_lines, found),
        "LSD finding them",
        each(lsd.detect, GREYS),
    )
    many = np.vstack([found[1].reshape(-1, 4) + 600 * np.tile(divmod(k, 40), 2) for k in range(1600)])
    yield f"`merge_lines`, {len(many):,} segments", p(cvfit.merge_lines, many), "", None
    page = cv2.resize(pages.text(RNG, skew=2.0)[0], (2480, 3508), interpolation=cv2.INTER_CUBIC)
    cv2.imwrite("page.png", page)
    ours = p(Process, "-m", "cvfit", "straighten", "page.png", "--out", "level", "--overwrite")
    theirs = p(Process, "-c", "from deskew.cli import main; main()", "--output", "level.png", "page.png")
    yield "`find_skew`, A4 at 300 dpi", p(cvfit.find_skew, page), "`deskew`", deskew and p(deskew.determine_skew, page)
    yield "`cvfit straighten`, that page as PNG", ours, "`deskew`'s command", deskew and theirs
    Path("pages").mkdir()
    for k in range(10):
        cv2.imwrite(f"pages/{k}.png", page)
    ours = p(Process, "-m", "cvfit", "straighten", "pages", "--out", "level", "--overwrite", "--jobs", 2)
    theirs = p(Process, "-c", PEER_STRAIGHTEN, *Path("pages").iterdir())
    yield "ten of those, 2 jobs", ours, "that command's `main` in a loop", deskew and theirs


def files():
    for count in (100, 1_000_000):
        np.savetxt("table.csv", RNG.normal(0, 100, (count, 2)), "%.6f", ",")
        yield (
            f"`read_points`, {count:,} rows",
            p(cvfit.read_points, "table.csv"),
            "`numpy.loadtxt`",
            p(np.loadtxt, "table.csv", delimiter=","),
        )
    photo = cv2.resize(PHOTOS[0], (2000, 1500), interpolation=cv2.INTER_CUBIC)
    deep = (250.0 * photo + RNG.integers(250, size=photo.shape)).astype(np.uint16)
    kinds = [(kind, photo, []) for kind in ("JPG", "PNG", "BMP", "PPM", "JP2", "GIF", "AVIF")]
    kinds += [
        ("16-bit PNG", deep, []),
        ("16-bit PGM", deep[..., 1], []),
        ("WEBP", photo, [cv2.IMWRITE_WEBP_QUALITY, 90]),
    ]
    for kind, code in (("plain", 1), ("LZW", 5), ("deflate", 8), ("PackBits", 32773)):
        kinds.append((f"{kind} TIFF", photo, [cv2.IMWRITE_TIFF_COMPRESSION, code]))
    for kind, pixels, options in kinds:
        if cv2.haveImageWriter(name := f"photo.{kind.split()[-1].lower()}") and cv2.imwrite(name, pixels, options):
            other = p(cv2.imread, name, cv2.IMREAD_UNCHANGED)
            yield f"`read_image`, 3 MP {kind}", p(cvfit.read_image, name), "`cv2.imread`", other


def videos():
    """Both readers decode on all cores."""

    def write(name, codec, pixels, size, count):
        with av.open(name, "w") as container:
            stream = container.add_stream(codec, 25, {"g": "25", "preset": "veryfast"}, bit_rate=4 * size[0] * size[1])
            coder, photo = stream.codec_context, cv2.resize(PHOTOS[1], size)
            (coder.width, coder.height), coder.pix_fmt = size, pixels
            for k in range(count):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(photo, k, axis=1))))
            container.mux(stream.encode())

    def ours(name, start):
        return sum(1 for _ in cvfit.read_frames(name, frames=slice(start, None)))

    def capture(name, start):
        video = cv2.VideoCapture(name)
        if start:
            video.set(cv2.CAP_PROP_POS_FRAMES, start)
        while (frame := video.read()[1]) is not None:
            cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)

    for label, name, start, *settings in (
        ("100 frames of MPEG-4, 600 x 400", "a.mp4", 0, "mpeg4", "yuv420p", (600, 400), 100),
        ("100 of MJPEG, 1280 x 720", "a.avi", 0, "mjpeg", "yuvj422p", (1280, 720), 100),
        ("100 of H.264, 1920 x 1080", "b.mp4", 0, "libx264", "yuv420p", (1920, 1080), 100),
        ("the last 100 of 9,100, H.264", "c.mp4", 9000, "libx264", "yuv420p", (320, 240), 9100),
    ):
        write(name, *settings)
        yield f"`read_frames`, {label}", p(ours, name, start), "`VideoCapture`, to RGB", p(capture, name, start)


def drawing():
    def outlined(image, lines):
        picture = cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
        for (start, end), width in itertools.product(lines.endpoints.astype(int).tolist(), (2, 1)):
            cv2.line(picture, start, end, (255, 150, 0), width, cv2.LINE_AA)

    for image in (GREYS[0], mosaic(4)):
        lines = cvfit.detect_lines(image)
        yield (
            f"`draw`, {len(lines):,} lines",
            p(cvfit.draw, image, lines),
            "a `cv2.line` loop",
            p(outlined, image, lines),
        )
    points = scenes.points_on_line(RNG, 1000)[0]
    line = cvfit.fit_line(points)

    def by_hand(ax):
        ax.plot(*points.T, "o", *line.endpoints.T, "-", label="fit")
        ax.legend()

    def rendered(plot):
        plot((figure := Figure()).add_subplot())
        FigureCanvasAgg(figure).draw()

    yield (
        "`plot`, 1,000 points",
        p(rendered, lambda ax: cvfit.plot(line, points=points, ax=ax)),
        "matplotlib",
        p(rendered, by_hand),
    )


def commands():
    cv2.imwrite("photo.jpg", PHOTOS[0])
    cv2.imwrite("edge.png", scenes.edge(RNG, degrees=0)[0])
    np.savetxt("table.csv", RNG.random((1000, 2)), delimiter=",")
    run = p(p, Process, "-m", "cvfit")
    fit, imports = run("fit", "photo.jpg"), p(Process, "-c", "import numba, cv2")
    yield "`cvfit fit photo.jpg`", fit, "scikit-image script", p(Process, "-c", PEER_FIT, "photo.jpg")
    yield "with `--overlay`", run("fit", "photo.jpg", "--overlay", "out.png"), "without", fit
    for words in (
        "detect photo.jpg",
        "measure edge.png --from 20,100 --to 180,100",
        "regress table.csv --y 2",
        "--help",
    ):
        yield f"`cvfit {words.split()[0]}`", run(*words.split()), "importing numba and OpenCV", imports


def batches():
    def folder(name, count, pictures):
        Path(name).mkdir()
        for k, data in zip(
            range(count), itertools.cycle(cv2.imencode(".jpg", picture)[1].tobytes() for picture in pictures)
        ):
            Path(name, f"{k}.jpg").write_bytes(data)
        return lambda jobs: p(Process, "-m", "cvfit", "detect", name, "--out", "out", "--overwrite", "--jobs", jobs)

    photos = folder("photos", 1500, PHOTOS)
    script = PEER_DETECT + "import glob\ncv2.setNumThreads(1)\nfor name in glob.glob('photos/*'):\n"
    script += "    np.savetxt(sys.stdout, detect(cv2.imread(name, 0)), '%.3f', ',')"
    yield (
        "`cvfit detect`, 1,500 colour photos, 2 jobs",
        photos(2),
        f"a serial grey {DETECTOR} script",
        p(Process, "-c", script),
    )
    yield "the same", photos(2), "1 job", photos(1)
    names = sorted(Path("photos").iterdir())[:200]
    loop = each(lambda name: cvfit.detect_lines(cvfit.read_image(name)), names)
    yield (
        "`run_batch`, 200 photos, 2 jobs",
        lambda: sum(1 for _ in cvfit.run_batch(names, cvfit.detect_lines, jobs=2)),
        "a loop",
        loop,
    )


def scaling():
    """Timed once each, as they take a minute."""
    small = cv2.imencode(".png", scenes.edge(RNG, size=48)[0])[1].tobytes()
    for count in (5000, 50_000):
        Path(name := f"small{count}").mkdir()
        for k in range(count):
            Path(name, f"{k}.png").write_bytes(small)
        yield (
            f"`cvfit detect`, {count:,} small files",
            p(Process, "-m", "cvfit", "detect", name, "--out", f"out{count}"),
            "",
            None,
        )


def f_score(found, labelled):
    """By length, with segments paired one to one within 2 px and 10 degrees."""
    shared = total = 0.0
    for segments, truth in zip(found, labelled, strict=True):
        sizes = np.maximum(np.linalg.norm(truth[:, 1] - truth[:, 0], axis=1), 1e-9)
        ends = (
            (segments[:, None] - truth[:, :1])
            @ (1, 1j)
            / ((truth[:, 1] - truth[:, 0]) @ (1, 1j) / sizes + 1e-30)[:, None]
        )
        low, high = ends.real.min(axis=2).clip(0), np.minimum(ends.real.max(axis=2), sizes)
        slope = np.diff(ends.imag)[..., 0] / (np.diff(ends.real)[..., 0] + 1e-30)
        offset = ends.imag[..., 0] + slope * ((low + high) / 2 - ends.real[..., 0])
        overlap = (high - low).clip(0) * (abs(offset) <= 2) * (abs(slope) <= np.tan(np.radians(10)))
        shared += overlap[linear_sum_assignment(overlap, maximize=True)].sum()
        total += sizes.sum() + np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1).sum()
    return 2 * shared / total


def main():
    groups = {
        group.__name__: group
        for group in (
            fitting,
            ransac,
            models,
            features,
            detection,
            calipers,
            inspection,
            shapes,
            files,
            videos,
            drawing,
            commands,
            batches,
            scaling,
        )
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=groups)
    parser.add_argument("--data", type=Path)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    paths = sorted(options.data.glob("*.jpg")) if options.data else []
    photos = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths]
    labels = [np.loadtxt(path.with_suffix(".csv"), delimiter=",", skiprows=1).reshape(-1, 2, 2) for path in paths]
    groups |= {"detection": p(detection, photos), "calipers": p(calipers, photos)}

    print("| job | time | beside | speed ratio | peak memory |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for name in options.only or groups:
            for job, ours, baseline, other in groups[name]():
                taken, ratio = compare(ours, other) if other else (None, None)
                start, peak = time.perf_counter(), peak_bytes(ours)
                taken = taken or time.perf_counter() - start
                duration = f"{taken:.3g} s" if taken >= 1 else f"{1e3 * taken:.3g} ms"
                cells = job, duration, baseline, f"{ratio:.3g}" if ratio else "", f"{peak / 1e6:.{int(peak < 1e7)}f} MB"
                print(f"| {' | '.join(cells)} |", flush=True)
    if photos:
        ours = f_score([cvfit.detect_lines(photo).endpoints for photo in photos], labels)
        theirs = f_score([peer["detect"](photo).reshape(-1, 2, 2).astype(float) for photo in photos], labels)
        print(f"\nF on {len(photos)} labelled photos: cvfit {ours:.3f}, {DETECTOR} {theirs:.3f}.")


if __name__ == "__main__":
    main()
