"""Straight lines from images and points: sub-pixel, fast, with error bars."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cvfit.batch.run import run_batch as run_batch
    from cvfit.calipers.edge import measure_edge as measure_edge
    from cvfit.calipers.edge import measure_edges as measure_edges
    from cvfit.calipers.results import Measurement as Measurement
    from cvfit.calipers.results import Measurements as Measurements
    from cvfit.calipers.results import Stripe as Stripe
    from cvfit.calipers.segments import refine_lines as refine_lines
    from cvfit.calipers.width import measure_width as measure_width
    from cvfit.calipers.width import measure_widths as measure_widths
    from cvfit.core.errors import NoLineError as NoLineError
    from cvfit.detection.detect import detect_lines as detect_lines
    from cvfit.detection.merge import merge_lines as merge_lines
    from cvfit.detection.ridges import find_ridges as find_ridges
    from cvfit.features.edges import find_edges as find_edges
    from cvfit.features.keypoints import find_keypoints as find_keypoints
    from cvfit.fitting.fit import fit_line as fit_line
    from cvfit.fitting.groups import fit_lines as fit_lines
    from cvfit.geometry.camera import Camera as Camera
    from cvfit.geometry.estimate import Estimate as Estimate
    from cvfit.geometry.line import Line as Line
    from cvfit.geometry.lines import Lines as Lines
    from cvfit.geometry.points import Features as Features
    from cvfit.inspection.poses import Pose as Pose
    from cvfit.inspection.recipes import Recipe as Recipe
    from cvfit.inspection.results import Inspection as Inspection
    from cvfit.inspection.templates import Template as Template
    from cvfit.io.images.read import read_frames as read_frames
    from cvfit.io.images.read import read_image as read_image
    from cvfit.io.tables.read import read_points as read_points
    from cvfit.overlay.plotting import plot as plot
    from cvfit.overlay.raster import draw as draw
    from cvfit.ransac.many import ransac_lines as ransac_lines
    from cvfit.ransac.one import ransac_line as ransac_line
    from cvfit.regression.linear import fit_linear as fit_linear
    from cvfit.regression.polynomial import fit_polynomial as fit_polynomial
    from cvfit.shapes.polygon import Polygon as Polygon
    from cvfit.shapes.polygons import fit_polygon as fit_polygon
    from cvfit.shapes.polygons import fit_polygons as fit_polygons
    from cvfit.shapes.skew import find_skew as find_skew

# Each name loads on first use, so that `cvfit --help` pays for neither numba nor OpenCV.
_HOMES = {
    "Camera": "geometry.camera",
    "Estimate": "geometry.estimate",
    "Features": "geometry.points",
    "Inspection": "inspection.results",
    "Line": "geometry.line",
    "Lines": "geometry.lines",
    "Measurement": "calipers.results",
    "Measurements": "calipers.results",
    "NoLineError": "core.errors",
    "Polygon": "shapes.polygon",
    "Pose": "inspection.poses",
    "Recipe": "inspection.recipes",
    "Stripe": "calipers.results",
    "Template": "inspection.templates",
    "detect_lines": "detection.detect",
    "draw": "overlay.raster",
    "find_edges": "features.edges",
    "find_keypoints": "features.keypoints",
    "find_ridges": "detection.ridges",
    "find_skew": "shapes.skew",
    "fit_line": "fitting.fit",
    "fit_linear": "regression.linear",
    "fit_lines": "fitting.groups",
    "fit_polygon": "shapes.polygons",
    "fit_polygons": "shapes.polygons",
    "fit_polynomial": "regression.polynomial",
    "measure_edge": "calipers.edge",
    "measure_edges": "calipers.edge",
    "measure_width": "calipers.width",
    "measure_widths": "calipers.width",
    "merge_lines": "detection.merge",
    "plot": "overlay.plotting",
    "ransac_line": "ransac.one",
    "ransac_lines": "ransac.many",
    "read_frames": "io.images.read",
    "read_image": "io.images.read",
    "read_points": "io.tables.read",
    "refine_lines": "calipers.segments",
    "run_batch": "batch.run",
}
__all__ = list(_HOMES)
__version__ = "0.2.0.dev0"


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cvfit' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"cvfit.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
