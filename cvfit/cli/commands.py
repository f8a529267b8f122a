"""The commands and their help. Each only gathers its options into a job."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, BadParameter, Option

import cvfit
from cvfit.cli import options as o
from cvfit.cli.shared import Shared, command
from cvfit.core import words
from cvfit.io.files import MAX_PIXELS

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Features = Annotated[Literal[words.LineKind, words.KeypointKind], Option(help="The points to take from an image.")]
Methods = Annotated[
    Literal[words.Method, "both"], Option(help="Perpendicular residuals, vertical ones, or a row for each.")
]
Method = Annotated[words.Method, Option(help="Errors in y only, or in every column.")]
Loss = Annotated[words.Loss | None, Option(help="A robust loss, in place of RANSAC.")]
Kind = Annotated[words.LineKind, Option(help="Edges, or the centre lines of strokes.")]
_DASHED: Any = tuple(word.replace("_", "-") for word in words.POLARITIES)
Polarity = Annotated[Literal[_DASHED], Option(help="Crossing the guide from its left to its right.")]  # type: ignore[valid-type]
Select = Annotated[words.Selection, Option(help="Among several edges.")]


def _table_option(shape: str, text: str) -> Any:
    return Option(metavar=shape, help=text, rich_help_panel="Tables")


def _version(wanted: bool) -> None:
    if wanted:
        print(f"cvfit {cvfit.__version__}")
        raise typer.Exit


@app.callback()
def _cvfit(
    version: Annotated[bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")] = False,
) -> None:
    """Straight lines from images and points: sub-pixel, fast, with error bars.

    \b
    cvfit fit photo.jpg --overlay out.png
    cvfit detect photos/ --out results --report
    cvfit measure part.png --from 120,80 --to 480,90
    cvfit outline mask.png --overlay out.png
    cvfit straighten scans/ --out level
    cvfit regress data.csv --y force --degree auto
    """


@app.command()
@command
def fit(
    shared: Shared,
    features: Features = "edges",
    method: Methods = "tls",
    ransac: Annotated[
        bool | None, Option("--ransac/--no-ransac", help="Default: on for images, off for tables.", show_default=False)
    ] = None,
    threshold: Annotated[float | None, o.size_option("RANSAC's largest residual. Default: from the data.")] = None,
    lines: Annotated[
        Any, Option(parser=o.word_or_count("auto", 1), metavar="N|auto", help="Find up to N lines, or all.")
    ] = None,
    max_gap: Annotated[float | None, o.size_option("With --lines, split a line at a longer gap.")] = None,
    min_length: Annotated[
        float | None, Option(min=0, metavar="NUMBER", help="With --lines, drop shorter ones.")
    ] = None,
    angle: o.Angle = None,
    loss: Loss = None,
    solver: o.Solver = "svd",
    rng: Annotated[int | None, Option(min=0, metavar="SEED", help="Another seed for RANSAC.")] = None,
    smoothing: o.Smoothing = None,
    min_contrast: o.MinContrast = None,
    stroke: o.Stroke = "auto",
    max_width: o.MaxWidth = None,
    columns: Annotated[str | None, _table_option("X,Y", "Names, or positions from 1.")] = None,
    group: Annotated[str | None, _table_option("COLUMN", "Fit one line for each value of this column.")] = None,
    weights: Annotated[str | None, _table_option("COLUMN", "Each row's weight.")] = None,
    sigma: Annotated[str | None, _table_option("S|SX,SY", "Known errors: numbers, or names of columns.")] = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
) -> None:
    """Fit a line to an image's features or a table's rows ("-" reads a table from standard input).

    \b
    cvfit fit photo.jpg --overlay out.png --zoom fit
    cvfit fit photo.jpg --roi 100,50,300,200 --angle 80,100
    cvfit fit spots.tif --features blobs --method both
    cvfit fit points.csv --loss tukey --overlay plot.png
    """
    options = {name: value for name, value in locals().items() if name != "shared"}
    given: dict[str, Any] = {
        "--loss": loss,
        "--group": group,
        "--weights": weights,
        "--sigma": sigma,
        "--no-ransac": ransac is False or None,
    }
    plain = next((flag for flag, value in given.items() if value is not None), None)
    given = {"--ransac": ransac or None, "--threshold": threshold, "--lines": lines, "--angle": angle}
    sampled = next((flag for flag, value in given.items() if value is not None), None)
    if plain and sampled:
        raise BadParameter(f"{sampled} is for RANSAC and {plain} is for a fit to all the points: give one of them")
    if lines is None and (max_gap, min_length) != (None, None):
        raise BadParameter("--max-gap and --min-length need --lines N or --lines auto")
    from cvfit.cli import driver
    from cvfit.cli.fit_job import FitJob

    options["ransac"] = True if sampled else False if plain else None
    job = FitJob(driver.scope_of(shared), **options)
    driver.run(shared, job, job.table)


@app.command()
@command
def detect(
    shared: Shared,
    kind: Kind = "edges",
    min_length: Annotated[float | None, Option(min=0, metavar="PX", help="The shortest line. Default: 9.")] = None,
    max_gap: Annotated[
        float | None,
        Option(
            min=0, metavar="PX", help="Join collinear pieces across this. Default: 3, or 10 with --ignore-polarity."
        ),
    ] = None,
    tolerance: Annotated[
        float | None, o.size_option("How far, in pixels, an edge may stray from its line, as on a bent page.")
    ] = None,
    faint: Annotated[bool, Option("--faint", help="Also find lines that no single pixel shows.")] = False,
    refine: Annotated[bool, Option("--refine", help="Measure each line again with a caliper.")] = False,
    ignore_polarity: Annotated[bool, Option("--ignore-polarity", help="Join pieces whose bright side flips.")] = False,
    angle: o.Angle = None,
    stroke: o.Stroke = "auto",
    max_width: o.MaxWidth = None,
    smoothing: o.Smoothing = None,
    min_contrast: o.MinContrast = None,
    gamma: o.Gamma = None,
    camera: o.CameraFile = None,
) -> None:
    """Find every straight edge or stroke, once, longest first.

    \b
    cvfit detect photo.jpg --overlay out.svg
    cvfit detect form.png --kind ridges --min-length 100
    cvfit detect part.png --min-length 50 --refine
    cvfit detect sky.tif --kind ridges --faint
    cvfit detect drive.mp4 --frames ::5 --overlay out.mp4
    cvfit detect scans/ --recursive --out results --report
    """
    options = {name: value for name, value in locals().items() if name not in ("shared", "camera", "refine", "gamma")}
    if gamma is not None and not refine:
        raise BadParameter("--gamma is for the calipers of --refine")
    from cvfit.cli import driver
    from cvfit.cli.jobs import DetectJob

    shared = driver.with_unit_of(lens := driver.camera_of(camera), shared)
    job = DetectJob(driver.scope_of(shared), options | {"camera": lens}, refine, gamma)
    driver.run(shared, job, lines_expected=False, also_read=[camera])


@app.command()
@command
def measure(
    shared: Shared,
    start: Annotated[Any, o.numbers_option("X,Y", "One end of a rough guide along the edge.", "--from")] = None,
    end: Annotated[Any, o.numbers_option("X,Y", "Its other end.", "--to")] = None,
    width: Annotated[bool, Option("--width", help="Measure a stripe or gap, with the guide along its middle.")] = False,
    all: Annotated[
        bool, Option("--all", help="Every edge or stripe in the band, each with its pitch from the last.")
    ] = False,
    track: Annotated[
        bool, Option("--track", help="Move the guide with the edge or stripe from frame to frame.")
    ] = False,
    recipe: Annotated[
        Path | None, Option(metavar="FILE.toml", help="Find a part, and check its sizes and angles against limits.")
    ] = None,
    fail_on_reject: Annotated[
        bool, Option("--fail-on-reject", help="With --recipe, exit with status 3 if a part fails.")
    ] = False,
    search: Annotated[
        float | None, o.size_option("Pixels to each side of the guide. Default: 10; for --width, as the stripe needs.")
    ] = None,
    polarity: Polarity = "any",
    select: Select = "strongest",
    stroke: o.Stroke = "auto",
    gamma: o.Gamma = None,
    white_level: Annotated[float | None, o.size_option("The value of white, such as 4095.", panel=o.INPUT)] = None,
    camera: o.CameraFile = None,
) -> None:
    """Measure an edge or a width to a hundredth of a pixel, with its error.

    \b
    cvfit measure part.png --from 120,80 --to 480,90 --overlay out.png
    cvfit measure wire.tif --from 20,50 --to 300,50 --width --pixel-size 2.5 --unit um
    cvfit measure pins.png --from 300,40 --to 300,120 --all --width --search 250
    cvfit measure beam.mp4 --from 400,210 --to 560,215 --track --out results
    cvfit measure parts/ --recipe part.toml --out results --report
    """
    if (start is None or end is None) if recipe is None else (start or end or width or all):
        raise BadParameter("give --from X,Y and --to X,Y, or else --recipe FILE.toml")
    if (polarity, select) != ("any", "strongest") and (width or recipe):
        raise BadParameter("--polarity and --select are for one edge; a width takes --stroke, and a recipe has its own")
    if all and select != "strongest":
        raise BadParameter("--select picks one edge, and --all gives every one: give one of them")
    if track and (all or recipe or shared.scheduler):
        raise BadParameter("--track follows one edge or stripe, in order: not with --all, --recipe or --scheduler")
    if fail_on_reject and recipe is None:
        raise BadParameter("--fail-on-reject needs --recipe FILE.toml")
    from cvfit.cli import driver
    from cvfit.cli.jobs import MeasureJob
    from cvfit.cli.track_job import TrackJob

    lens = driver.camera_of(camera)
    options = {"search": search, "gamma": gamma, "white_level": white_level, "camera": lens}
    options = {name: value for name, value in options.items() if value is not None}
    if recipe is not None:
        from cvfit.cli.recipe_job import recipe_job

        job, shared, named = recipe_job(recipe, shared, options)
        also_read = [camera, recipe, *named]
        driver.run(shared, job, also_read=also_read, checks=job.recipe.entries, fail_on_reject=fail_on_reject)
    else:
        options |= {"stroke": stroke} if width else {"polarity": polarity} | ({} if all else {"select": select})
        shared, kind = driver.with_unit_of(lens, shared), TrackJob if track else MeasureJob
        driver.run(shared, kind(driver.scope_of(shared), start, end, width, options, all), also_read=[camera])


@app.command()
@command
def outline(
    shared: Shared,
    sides: Annotated[
        int | None, Option(min=3, metavar="N", help="So many, whatever else sticks out. Default: as many as it has.")
    ] = None,
    tolerance: Annotated[
        float | None, o.size_option("How far, in pixels, an outline may stray from a side. Default: by its roughness.")
    ] = None,
    level: Annotated[
        float | None, Option(metavar="VALUE", help="Regions are above this. Default: halfway, or each label by itself.")
    ] = None,
    dark: Annotated[bool, Option("--dark", help="Regions are dark, on a bright ground.")] = False,
    min_area: Annotated[float, Option(min=0, metavar="PIXELS", help="Leave out smaller regions.")] = words.MIN_AREA,
    largest: Annotated[bool, Option("--largest", help="Only the largest region.")] = False,
) -> None:
    """Fit a polygon to each region of a mask or label image. A row is a side, which starts at a corner.

    \b
    cvfit outline mask.png --overlay out.png
    cvfit outline cards/ --sides 4 --largest --out results --report
    cvfit outline backlit.tif --dark --pixel-size 0.05 --unit mm
    """
    options = {name: value for name, value in locals().items() if name != "shared"}
    from cvfit.cli import driver
    from cvfit.cli.outline_job import OutlineJob

    driver.run(shared, OutlineJob(driver.scope_of(shared), **options), lines_expected=False)


@app.command()
@command
def straighten(
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Files, folders or patterns.", show_default=False)],
    out: Annotated[Path, Option(metavar="DIR", help="Where the copies go, under their own names.", show_default=False)],
    max_skew: Annotated[
        float, Option(min=0, max=45, metavar="DEGREES", help="Copy a page as it is if it seems to lean more.")
    ] = 45,
    expand: Annotated[bool, Option("--expand", help="Enlarge each page, so that its corners are not cut off.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files in DIR, but never an input.")] = False,
    max_pixels: o.MaxPixels = MAX_PIXELS,
    stretch: o.Stretch = True,
    layout: o.Format = None,
    recursive: o.Recursive = False,
    jobs: o.Jobs = None,
) -> None:
    """Write level copies of scans or photos, in the same format, depth and resolution.

    \b
    cvfit straighten scan.tif --out level
    cvfit straighten scans/ --recursive --out level --max-skew 10
    """
    from cvfit.batch.run import cores
    from cvfit.cli.straighten import Settings, run_straighten
    from cvfit.io.images.read import Decoding

    settings = Settings(Decoding(max_pixels, stretch=stretch), max_skew, expand, overwrite)
    run_straighten(inputs, out, recursive, jobs or cores(), layout, settings)


@app.command()
@command
def calibrate(
    pictures: Annotated[
        list[str],
        Argument(
            metavar="PICTURES...",
            help="Files, folders, patterns or videos. The first shows the board where the parts will lie.",
            show_default=False,
        ),
    ],
    board: Annotated[
        Any, Option(parser=o.board, metavar="COLUMNSxROWS", help="Its inner corners: 9x6 for 10 by 7 squares.")
    ],
    square: Annotated[float, o.size_option("The side of a square, in --unit.")],
    unit: Annotated[str, Option(metavar="NAME", help="Such as mm.")],
    out: Annotated[Path, Option(metavar="FILE.yml", help="The camera file to write: .yml, .json or .xml.")],
    frames: o.Frames = None,
    max_pixels: o.MaxPixels = MAX_PIXELS,
    stretch: o.Stretch = True,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier camera file.")] = False,
) -> None:
    """Find the lens and the measuring plane from pictures of a chessboard, for --camera.

    \b
    cvfit calibrate flat.png --board 9x6 --square 10 --unit mm --out camera.yml
    cvfit calibrate flat.png tilted/ --board 9x6 --square 10 --unit mm --out camera.yml
    """
    if not (unit.strip() and unit.isprintable()):
        raise BadParameter("--unit must be a name such as mm")
    from cvfit.cli.calibration import run_calibration
    from cvfit.io.images.read import Decoding

    run_calibration(
        pictures, board, square, unit.strip(), out, frames, Decoding(max_pixels, stretch=stretch), overwrite
    )


@app.command()
@command
def regress(
    table: Annotated[
        str, Argument(metavar="TABLE", help='CSV, TSV, text or xlsx; "-" for standard input.', show_default=False)
    ],
    y: Annotated[
        str, Option("--y", metavar="COLUMN", help="The response: a name, or a position from 1.", show_default=False)
    ],
    x: Annotated[
        list[str] | None,
        Option("--x", metavar="COLUMN", help="A predictor; repeat for more. Default: all other numeric columns."),
    ] = None,
    degree: Annotated[
        Any, Option(parser=o.word_or_count("auto", 0), metavar="N|auto", help="Fit a polynomial. Default: linear.")
    ] = None,
    prune: Annotated[bool, Option("--prune", help="Drop terms that do not earn their place.")] = False,
    method: Method = "ols",
    solver: o.Solver = "svd",
    intercept: Annotated[bool, Option(help="Fit a constant term.")] = True,
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="Each row's weight: 1 / variance, to any scale.")
    ] = None,
    sigma: Annotated[str | None, Option(metavar="S|COLUMN", help="The known standard deviation of y.")] = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    layout: o.Format = None,
    overlay: Annotated[
        Path | None, Option(metavar="FILE", help="Plot the fit: .png, .jpg or .svg.", rich_help_panel=o.OUTPUT)
    ] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Fit a linear or polynomial model to a table.

    \b
    cvfit regress data.csv --y force --x strain --degree auto --overlay fit.png
    cvfit regress runs.xlsx --y yield --x time --x heat --degree 2 --prune
    """
    polynomial = prune or degree not in (None, 1)
    if polynomial and (method == "tls" or not intercept):
        raise BadParameter("--method tls and --no-intercept are for linear models, not with --degree or --prune")
    from cvfit.cli.regression import run_regression

    options = (
        {"degree": 1 if degree is None else degree, "prune": prune}
        if polynomial
        else {"method": method, "solver": solver, "intercept": intercept}
    )
    run_regression(table, y, x, options, weights, sigma, decimal, sheet, layout, overlay, overwrite)
