"""Calibration files as OpenCV, ROS, Kalibr and people's own scripts write them. docs/formats.md lists their keys."""

import contextlib
import io
import json
import os
import re
import zipfile
from typing import Any

import numpy as np
import yaml

from cvfit.core.compiled import Array
from cvfit.geometry.plane import Plane

MOST_BYTES = 1 << 24  # OpenCV's sample also stores every corner of every view.
_MOST_NUMBERS = 14  # in any entry that is used
_SMALL_ARRAY = 4096  # bytes: ample for those numbers and their header
_OF_OPENCV = re.compile(r"^%YAML:|opencv-matrix|<opencv_storage")
_MATRIX = ("cameramatrix", "k", "mtx", "intrinsicmatrix", "intrinsics", "matrix")
_DISTORTION = (
    "distortioncoefficients",
    "distortioncoeffs",
    "distcoeffs",
    "distcoeff",
    "distcoefs",
    "distortion",
    "dist",
    "d",
)
_PLANE = ("planeview", "planepixelsize", "planeunit")
_MODELS = dict.fromkeys(["equidistant", "equi", "fisheye", "opencvfisheye", "kannalabrandt"], "fisheye")
_MODELS |= dict.fromkeys(["pinhole", "plumbbob", "rationalpolynomial", "radtan", "opencv", "brownconrady"], "pinhole")

_OTHER_MODELS = ("fov", "omni", "omnidirectional", "mei", "ucm", "eucm", "ds", "doublesphere", "division")


def camera_arguments(path: str | os.PathLike[str]) -> tuple[Array, Array, Any, str, Plane | None]:
    """Those of `Camera`."""
    with open(path, "rb") as file:  # noqa: PTH123
        data = file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise ValueError(f"it may have at most {MOST_BYTES >> 20} MB")
    entries = _of_one_camera(_plain_keys(_document(data)))
    matrix, distortion = _numbers(entries, _MATRIX), _numbers(entries, _DISTORTION)
    if matrix is None or distortion is None:
        raise ValueError("it needs camera_matrix and distortion_coefficients")
    if len(matrix) == 4:  # Kalibr's fx, fy, cx, cy
        matrix = np.array([matrix[0], 0, matrix[2], 0, matrix[1], matrix[3], 0, 0, 1])
    if len(matrix) != 9:
        raise ValueError(f"its camera matrix must have 9 numbers, not {len(matrix)}")
    model = _model(entries, distortion)
    distortion = distortion[:4] if model == "fisheye" and not distortion[4:].any() else distortion  # Drivers pad it.
    return matrix.reshape(3, 3), distortion, _size(entries, matrix[[2, 5]]), model, _plane(entries)


def camera_text(camera: Any, suffix: str, residual: float) -> str:
    """A pinhole `Camera` with a plane, as OpenCV's own sample would write it in a file with this ending."""
    import cv2

    entries = {"image_width": camera.size[0], "image_height": camera.size[1], "camera_matrix": camera.matrix}
    entries |= {"distortion_coefficients": camera.distortion[:, None], "avg_reprojection_error": residual}
    entries |= {"plane_view": camera.plane.view, "plane_pixel_size": camera.plane.pixel_size}
    storage = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for name, value in (entries | {"plane_unit": camera.plane.unit}).items():
        storage.write(name, value)
    return storage.releaseAndGetString()


def _document(data: bytes) -> Any:
    try:
        if data.startswith(b"PK"):
            return _arrays(data)
        text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read().lstrip()
        if _OF_OPENCV.search(text):
            return _of_opencv(text)
        if text.startswith("{"):
            return json.loads(text)
        # This loader builds nothing but text, lists and dicts, whatever tags the file has.
        return next(yaml.load_all(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)), None)  # ROS echoes several.
    except UnicodeError:
        raise ValueError("it must be saved as UTF-8 text, or as an .npz") from None
    except (ValueError, yaml.YAMLError, zipfile.BadZipFile, RecursionError) as error:
        raise ValueError(
            f"not a calibration file in YAML, JSON, XML or .npz ({' '.join(str(error).split())})"
        ) from None


def _arrays(data: bytes) -> dict[str, Any]:
    """The small ones. Beside them may be each view's points, or objects, which could run code."""
    found = {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for part in archive.infolist():
            if part.file_size < _SMALL_ARRAY and b"'|O'" not in (content := archive.read(part)):
                found[part.filename.removesuffix(".npy")] = np.load(io.BytesIO(content)).tolist()
    return found


def _of_opencv(text: str) -> Any:
    """Its YAML and JSON are dialects that only it reads."""
    import cv2

    def content(node: Any) -> Any:
        if node.isMap():
            return {key: content(node.getNode(key)) for key in node.keys()}  # noqa: SIM118
        if node.isSeq():
            return [content(node.at(k)) for k in range(min(node.size(), _MOST_NUMBERS + 1))]
        return node.string() if node.isString() else None if node.isNone() else node.real()

    try:
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        return content(storage.root())
    except (cv2.error, SystemError):
        raise ValueError("OpenCV cannot read it") from None


def _plain(word: Any) -> str:
    return re.sub(r"[-_ ]", "", str(word).lower())


def _plain_keys(document: Any) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise ValueError("not a calibration file: it has no camera_matrix and distortion_coefficients")
    return {_plain(key): value for key, value in document.items()}


def _of_one_camera(entries: dict[str, Any]) -> dict[str, Any]:
    """Kalibr puts each camera under a name."""
    if any(name in entries for name in _MATRIX):
        return entries
    cameras = {name: _plain_keys(value) for name, value in entries.items() if isinstance(value, dict)}
    cameras = {name: own for name, own in cameras.items() if any(key in own for key in _MATRIX)}
    if len(cameras) > 1:
        raise ValueError(f"it holds several cameras ({', '.join(cameras)}): save the one to use in a file of its own")
    return entries | next(iter(cameras.values()), {})


def _numbers(entries: dict[str, Any], names: tuple[str, ...]) -> Array | None:
    """Of the first of these that is there, row by row."""
    if (name := next((name for name in names if name in entries), None)) is None:
        return None
    value = _plain_keys(entries[name]).get("data") if isinstance(entries[name], dict) else entries[name]
    rows: Any = [row if isinstance(row, list) else [row] for row in (value if isinstance(value, list) else [value])]
    try:
        return np.array([float(cell) for row in rows[: _MOST_NUMBERS + 1] for cell in row[: _MOST_NUMBERS + 1]])
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"its entry {name} must be a number or a list of them") from None


def _size(entries: dict[str, Any], centre: Array) -> Any:
    """Loose names may mean something else, such as the board's corners: they count only where they can be right."""
    if (size := _pair(entries, "imagewidth", "imageheight", ("imagesize",))) is not None:
        return size
    with contextlib.suppress(ValueError):
        size = _pair(entries, "width", "height", ("resolution", "dim"))
    return size if size is not None and len(size) == 2 and (centre < size).all() else None


def _pair(entries: dict[str, Any], first: str, second: str, both: tuple[str, ...]) -> list[float] | None:
    parts = [_numbers(entries, (name,)) for name in (first, second)] if first in entries else [_numbers(entries, both)]
    return [number for part in parts if part is not None for number in part.tolist()] or None


def _plane(entries: dict[str, Any]) -> Plane | None:
    if not any(name in entries for name in _PLANE):
        return None
    view, size = (_numbers(entries, (name,)) for name in _PLANE[:2])
    if view is None or size is None or (len(view), len(size)) != (9, 1) or _PLANE[2] not in entries:
        raise ValueError("its measuring plane needs plane_view (9 numbers), plane_pixel_size and plane_unit")
    return Plane(view.reshape(3, 3), size[0], entries[_PLANE[2]])


def _model(entries: dict[str, Any], distortion: Array) -> str:
    names = {
        key: _plain(entries[key]) for key in ("distortionmodel", "cameramodel", "model") if _is_word(entries.get(key))
    }
    for key, name in names.items():  # The last two keys may also hold the camera's make.
        if name not in _MODELS and (key == "distortionmodel" or name in _OTHER_MODELS):
            raise ValueError(
                f"its lens model {entries[key]!r} is not supported; plumb_bob, rational_polynomial and equidistant are"
            )
    models = {_MODELS[name] for name in names.values() if name in _MODELS}
    for flag in (str(entries[key]).lower() for key in ("fisheyemodel", "fisheye") if _is_word(entries.get(key))):
        models.add("pinhole" if flag in ("0", "0.0", "false", "no") else "fisheye")
    # OpenCV's usual calibration gives five coefficients or more, and that for a fisheye four.
    if not models and len(distortion) == 4 and distortion.any():
        raise ValueError(
            "four coefficients may be of either lens model: add distortion_model, as plumb_bob or equidistant"
        )
    return "fisheye" if "fisheye" in models else "pinhole"  # Kalibr's fisheye is a pinhole with equidistant terms.


def _is_word(value: Any) -> bool:
    return isinstance(value, str | int | float) and value != ""
