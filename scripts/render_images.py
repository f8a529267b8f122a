"""Render the pictures in images/, with their true lines in images/truth.json, and the manual's figures."""

import json
from pathlib import Path

import numpy as np
from PIL import Image
from scenes import bar, chessboard, coordinates, heading, on_belt, photograph, segment, step
from scenes import plate as pinned_plate
from skimage.measure import grid_points_in_poly

import cvfit
from cvfit.overlay.saving import encoded, plotted

ROOT = Path(__file__).resolve().parents[1]


def part(rng):
    """A 520 x 260 plate at 8 degrees, with a slot 24.5 wide, two holes, a notch and a burr."""
    centre, degrees = np.array([360.3, 240.6]), 8.0
    u, v = coordinates((480, 720), centre, degrees)
    plate = bar(u, 520) * step(v + 130 + 2.5 * bar(u - 90, 7)) * step(130 - v)
    plate *= (1 - bar(u, 240) * bar(v - 10, 24.5)) * (1 - bar(u - 150, 110) * step(v - 85))
    for x in (-195, 195):
        plate *= step(np.hypot(u - x, v + 50) - 28)
    ideal = (45 + 140 * plate) * (1 + 0.0003 * u)
    normal, along = heading(degrees + 90), heading(degrees)
    truth = {
        "top": segment(centre - 130 * normal, degrees, 520),
        "bottom": segment(centre + 130 * normal, degrees, 520),
        "left": segment(centre - 260 * along, degrees + 90, 260),
        "slot": segment(centre + 10 * normal, degrees, 240),
    }
    return photograph(ideal, 3, rng), truth


def form(rng):
    """A ruled form scanned 2.5 degrees askew: eight rules across and four down."""
    centre, degrees = np.array([320.0, 240.0]), -2.5
    u, v = coordinates((480, 640), centre, degrees)
    rows, columns = np.linspace(-175, 175, 8), (-260, -120, 130, 260)
    across = sum(bar(v - y, 4 if y == rows[1] else 1.6, 0.7) for y in rows) * bar(u, 522, 0.7)
    down = sum(bar(u - x, 1.6, 0.7) for x in columns) * bar(v, 352, 0.7)
    truth = {f"row {k}": segment(centre + y * heading(degrees + 90), degrees, 522) for k, y in enumerate(rows)}
    truth |= {f"column {k}": segment(centre + x * heading(degrees), degrees + 90, 352) for k, x in enumerate(columns)}
    return photograph(40 + 195 * (1 - across) * (1 - down), 2, rng), truth


def spots(rng):
    """Fourteen spots that scatter by 0.3 px about a line, and three strays."""
    ends = segment((240.0, 160.0), -24.0, 400)
    y, x = np.indices((320, 480))
    centres = [*rng.normal(np.linspace(*ends, 14), 0.3), (120, 70), (330, 250), (400, 200)]
    light = sum(np.exp(-((x - a) ** 2 + (y - b) ** 2) / 24) for a, b in centres)
    return photograph(30 + 180 * light, 3, rng), {"row": ends}


def masks(rng):
    """A label image: a card with round corners under a thumb, a bracket, and an arrow in blocks of 4 px."""
    size, ell = (360, 640), [(0, 0), (60, 0), (60, 90), (150, 90), (150, 140), (0, 140)]
    u, v = coordinates(size, (170.3, 130.6), -12.0)
    card = np.hypot(np.maximum(abs(u) - 104, 0), np.maximum(abs(v) - 59, 0)) < 16
    arrow = [(0, 20), (130, 20), (130, -10), (200, 45), (130, 100), (130, 70), (0, 70)]
    polygons = {"bracket": placed(ell, (440, 30), 17.0), "arrow": placed(arrow, (210, 255), -8.0)}
    blocks = np.kron(grid_points_in_poly((90, 160), (polygons["arrow"][:, ::-1] - 1.5) / 4), np.ones((4, 4), bool))
    labels = 80 * (card & (np.hypot(u + 40, v - 80) > 24)) + 160 * grid_points_in_poly(
        size, polygons["bracket"][:, ::-1]
    )
    card_corners = placed([(-120, -75), (120, -75), (120, 75), (-120, 75)], (170.3, 130.6), -12.0)
    return (labels + 240 * blocks).astype(np.uint8), {"card": card_corners} | polygons


def placed(corners, origin, degrees):
    return np.array(corners) @ [heading(degrees), heading(degrees + 90)] + origin


def belt(rng):
    """The worked example: a reference, a chessboard of 5 mm squares, and six parts. Three have a fault."""
    size, middle = (360, 480), np.array([240.0, 170.0])
    options = {"size": size, "grain": 2.0, "noise": 0.7}
    pictures = {"reference": on_belt(rng, pinned_plate, middle, 0, **options)}
    pictures["board"] = photograph(chessboard(*coordinates(size, (240, 180), 3), side=40), 0.7, rng)
    faults = {3: {"burr": 3.0}, 5: {"lean": 1.0}, 6: {"pins": 3}}
    for k in range(1, 7):
        sizes = {"slot": rng.normal(20, 0.06), "height": rng.normal(150, 0.1), "lean": rng.normal(0, 0.04)}
        place, turn = (240, 180) + rng.uniform(-1, 1, 2) * (50, 12), rng.uniform(-180, 180)
        pictures[f"parts/{k}"] = on_belt(rng, pinned_plate, place, turn, **options, **sizes | faults.get(k, {}))
    return pictures


def figures(images):
    edges = cvfit.find_edges(images["part"])
    line, inliers = cvfit.ransac_line(edges)
    rules = cvfit.detect_lines(images["form"], kind="ridges")
    slot = cvfit.measure_width(images["part"], (255, 236), (465, 266))
    recipe, burred = (
        cvfit.Recipe.read(ROOT / "images/belt/plate.toml"),
        cvfit.read_image(ROOT / "images/belt/parts/3.png"),
    )
    return {
        "inspect.jpg": encoded(cvfit.draw(burred, recipe.run(burred), zoom=(0, 0, 480, 360)), ".jpg"),
        "fit.jpg": encoded(cvfit.draw(images["part"], line, points=edges, inliers=inliers), ".jpg"),
        "detect.jpg": encoded(cvfit.draw(images["form"], rules), ".jpg"),
        "outline.jpg": encoded(cvfit.draw(images["masks"], cvfit.fit_polygons(images["masks"])), ".jpg"),
        "measure.jpg": plotted(slot, ".jpg", image=images["part"]),
    }


if __name__ == "__main__":
    pictures, truths = {}, {}
    for render in (part, form, spots, masks):
        pictures[render.__name__], truth = render(np.random.default_rng(1))
        Image.fromarray(pictures[render.__name__]).save(ROOT / f"images/{render.__name__}.png", optimize=True)
        truths[f"{render.__name__}.png"] = {name: ends.round(4).tolist() for name, ends in truth.items()}
    rows = (f"  {json.dumps(name)}: {json.dumps(truth)}" for name, truth in truths.items())
    (ROOT / "images/truth.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")
    for name, picture in belt(np.random.default_rng(1)).items():
        Image.fromarray(picture).save(ROOT / f"images/belt/{name}.png", optimize=True)
    for name, data in figures(pictures).items():
        (ROOT / "docs/figures" / name).write_bytes(data)
