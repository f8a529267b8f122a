"""Recipes: named calipers, the angles and distances between them, and tolerances. See docs/measuring.md."""

import difflib
import math
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from cvfit.core.words import POLARITIES, SELECTIONS, STROKES
from cvfit.io.files import open_file

FORMAT = 1
MOST_BYTES = 1 << 20


class Entry(NamedTuple):
    kind: str  # "edge", "width", "angle" or "distance"
    name: str
    values: dict[str, Any]

    @property
    def limits(self) -> tuple[float, float]:
        if "tolerance" in self.values:
            return self.values["nominal"] - self.values["tolerance"], self.values["nominal"] + self.values["tolerance"]
        return self.values.get("min", -math.inf), self.values.get("max", math.inf)


class Recipe(NamedTuple):
    settings: dict[str, Any]
    entries: list[Entry]  # calipers first


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e100


def _is_pair(test: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list) and len(value) == 2 and all(map(test, value))


def _one_of(*words: str) -> tuple[str, Callable[[Any], bool]]:
    return f"one of {', '.join(words)}", lambda value: value in words


_NUMBER, _TEXT = (
    ("a number", _is_number),
    ("text in quotes", lambda value: isinstance(value, str) and bool(value.strip())),
)
_SIZE = ("a number above 0", lambda value: _is_number(value) and value > 0)
_POINT = ("a point such as [120, 80.5]", _is_pair(_is_number))
_LIMITS = {"min": _NUMBER, "max": _NUMBER, "nominal": _NUMBER, "tolerance": _SIZE}
_GUIDE = {"from": _POINT, "to": _POINT, "search": _SIZE}
_BETWEEN = {"between": ('two names such as ["top", "left"]', _is_pair(_TEXT[1]))} | _LIMITS
_KINDS = {
    "edge": _GUIDE
    | _LIMITS
    | {
        "polarity": _one_of(*POLARITIES),
        "select": _one_of(*SELECTIONS),
    },
    "width": _GUIDE | _LIMITS | {"stroke": _one_of(*STROKES)},
    "angle": _BETWEEN,
    "distance": _BETWEEN,
}
_SETTINGS = {
    "format": (
        f"the number {FORMAT} (a higher one needs a newer cvfit)",
        lambda value: type(value) is int and value == FORMAT,
    ),
    "pixel_size": _SIZE,
    "unit": _TEXT,
    "gamma": ('a number up to 10, or "srgb"', lambda value: value == "srgb" or (_SIZE[1](value) and value <= 10)),
    "white_level": _SIZE,
    "camera": _TEXT,
}


def read_recipe(path: Path) -> Recipe:
    with open_file(path) as file:
        data = file.read(MOST_BYTES + 1)
    try:
        if len(data) > MOST_BYTES:
            raise ValueError(f"a recipe may have at most {MOST_BYTES >> 20} MB")
        recipe = _parsed(tomllib.loads(data.decode("utf-8-sig")))
    except UnicodeError:
        raise ValueError(f"{path}: a recipe must be saved as UTF-8 text") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from None
    if "camera" in recipe.settings:
        recipe.settings["camera"] = path.parent / recipe.settings["camera"]
    return recipe


def _fail(key: str, problem: str) -> NoReturn:
    raise ValueError(f"{key} {problem}")


def _suggestion(word: str, known: Any) -> str:
    close = difflib.get_close_matches(word, list(known), 1)
    return f"did you mean {close[0]}?" if close else f"expected one of {', '.join(known)}"


def _plain(word: str) -> str:
    return word.strip().lower().replace("-", "_").replace(" ", "_")


def _checked(table: dict[str, Any], rules: dict[str, Any], prefix: str) -> dict[str, Any]:
    """Keys and fixed words may be in any letter case."""
    values = {}
    for given, value in table.items():
        key = _plain(given)
        if key not in rules or key in values:
            _fail(
                prefix + given, "is given twice" if key in values else f"is not a known key; {_suggestion(key, rules)}"
            )
        values[key] = _plain(value) if isinstance(value, str) and rules[key] is not _TEXT else value
        if not rules[key][1](values[key]):
            _fail(prefix + given, f"must be {rules[key][0]}, not {value!r}")
    return values


def _parsed(document: dict[str, Any]) -> Recipe:
    sections = {
        kind: ("sections such as [" + kind + ".name]", lambda value: isinstance(value, dict)) for kind in _KINDS
    }
    settings, entries = _checked(document, _SETTINGS | sections, ""), dict[str, Entry]()
    if ("pixel_size" in settings) != ("unit" in settings):
        _fail("pixel_size and unit", "go together")
    for kind, rules in _KINDS.items():
        for name, table in settings.pop(kind, {}).items():
            if not isinstance(table, dict):
                _fail(f"{kind}.{name}", f"must be inside a named section such as [{kind}.top]")
            if name in entries:
                _fail(f"{kind}.{name}", f"has the same name as {entries[name].kind}.{name}")
            entries[name] = Entry(kind, name, _checked(table, rules, f"{kind}.{name}."))
            _check_entry(entries[name], entries)
    if not entries:
        _fail("the recipe", "has no [edge.NAME] or [width.NAME]")
    return Recipe(settings, list(entries.values()))


def _check_entry(entry: Entry, earlier: dict[str, Entry]) -> None:
    key, values = f"{entry.kind}.{entry.name}", entry.values
    for needed in ("from", "to") if entry.kind in ("edge", "width") else ("between",):
        if needed not in values:
            _fail(f"{key}.{needed}", "is missing")
    calipers = [name for name, other in earlier.items() if other.kind in ("edge", "width")]
    for name in values.get("between", ()):
        if name not in calipers:
            _fail(f"{key}.between", f"names {name!r}, which is no edge or width; {_suggestion(name, calipers)}")
    if "between" in values and len(set(values["between"])) == 1:
        _fail(f"{key}.between", "names the same caliper twice")
    if "from" in values and math.dist(values["from"], values["to"]) < 8:
        _fail(f"{key}.to", "must be at least 8 px from its from")
    if ("nominal" in values) != ("tolerance" in values) or ("nominal" in values and values.keys() & {"min", "max"}):
        _fail(key, "takes either nominal with tolerance, or min and max")
    if entry.limits[0] > entry.limits[1]:
        _fail(f"{key}.min", "is above its max")
