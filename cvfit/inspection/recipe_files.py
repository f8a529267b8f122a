"""A recipe's file: its sections and keys, and what is wrong with them. docs/inspection.md lists them."""

import difflib
import math
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from cvfit.core.words import POLARITIES, SELECTIONS, STROKES
from cvfit.io.files import PathLike, open_file

FORMAT = 2
MOST_BYTES = 1 << 20


class Entry(NamedTuple):
    kind: str  # its section's
    name: str
    values: dict[str, Any]

    @property
    def limits(self) -> tuple[float, float]:
        low, high = self.values.get("min", -math.inf), self.values.get("max", math.inf)
        if "nominal" in self.values:
            low, high = (self.values["nominal"] + sign * self.values.get("tolerance", 0) for sign in (-1, 1))
        return float(f"{low:.12g}"), float(f"{high:.12g}")  # so that 0.3 - 0.1 is 0.2

    @property
    def names(self) -> list[str]:
        """Of the entries that it is measured on."""
        return [self.values["of"]] if "of" in self.values else self.values.get("between", [])


class RecipeFile(NamedTuple):
    path: Path
    settings: dict[str, Any]
    entries: list[Entry]  # each after those that it names
    others: list[Path]  # the files that it names


class Kind(NamedTuple):
    needed: dict[str, Any]  # rules, by key
    optional: dict[str, Any]
    names: tuple[str, ...] = ()  # the kinds that it may be measured on


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e100


def _is_pair(test: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list) and len(value) == 2 and all(map(test, value))


def _is_region(value: Any) -> bool:
    return isinstance(value, list) and (all(map(_is_number, value)) or all(map(_is_pair(_is_number), value)))


def _one_of(*words: str) -> tuple[str, Callable[[Any], bool]]:
    return f"one of {', '.join(words)}", lambda value: value in words


_NUMBER, _TEXT = (
    ("a number", _is_number),
    ("text in quotes", lambda value: isinstance(value, str) and bool(value.strip())),
)
_SIZE = ("a number above 0", lambda value: _is_number(value) and value > 0)
_POINT = ("a point such as [120, 80.5]", _is_pair(_is_number))
_LIMITS = {"min": _NUMBER, "max": _NUMBER, "nominal": _NUMBER, "tolerance": _SIZE}
_GUIDE = {"from": _POINT, "to": _POINT}
_OF_EDGES = {"search": _SIZE, "polarity": _one_of(*POLARITIES), "select": _one_of(*SELECTIONS)}
_OF_STRIPES = {"search": _SIZE, "stroke": _one_of(*STROKES)}
_BETWEEN = {"between": ('two names such as ["top", "left"]', _is_pair(_TEXT[1]))}
_LINES = ("edge", "width")
_KINDS = {
    "edge": Kind(_GUIDE, _OF_EDGES),
    "width": Kind(_GUIDE, _OF_STRIPES),
    "count": Kind(
        _GUIDE | {"search": _SIZE}, _OF_STRIPES | {"tolerance": ("a number from 0", lambda n: _is_number(n) and n >= 0)}
    ),
    "angle": Kind(_BETWEEN, {}, _LINES),
    "corner": Kind(_BETWEEN, {}, _LINES),
    "distance": Kind(_BETWEEN, {}, (*_LINES, "corner")),
    "straightness": Kind({"of": _TEXT}, {}, _LINES),
    "pitch": Kind({"of": _TEXT}, {}, ("count",)),
}
_LOCATE = {
    "reference": _TEXT,
    "region": ("[x, y, width, height], or three corners or more such as [[0, 0], [90, 0], [0, 70]]", _is_region),
    "min_match": ("a share above 0 and up to 1", lambda value: _SIZE[1](value) and value <= 1),
}
_SETTINGS = {
    "format": (
        f"1 or {FORMAT} (a higher one needs a newer cvfit)",
        lambda value: type(value) is int and 1 <= value <= FORMAT,
    ),
    "pixel_size": _SIZE,
    "unit": _TEXT,
    "gamma": ('a number up to 10, or "srgb"', lambda value: value == "srgb" or (_SIZE[1](value) and value <= 10)),
    "white_level": _SIZE,
    "camera": _TEXT,
    "locate": ("a section, [locate]", lambda value: isinstance(value, dict)),
}


def read_recipe(path: PathLike) -> RecipeFile:
    with open_file(path) as file:
        data = file.read(MOST_BYTES + 1)
    try:
        if len(data) > MOST_BYTES:
            raise ValueError(f"a recipe may have at most {MOST_BYTES >> 20} MB")
        settings, entries = _parsed(tomllib.loads(data.decode("utf-8-sig")))
    except UnicodeError:
        raise ValueError(f"{path}: a recipe must be saved as UTF-8 text") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from None
    others = []
    for table, key in ((settings, "camera"), (settings.get("locate", {}), "reference")):
        if key in table:
            table[key] = Path(path).parent / table[key]
            others.append(table[key])
    return RecipeFile(Path(path), settings, entries, others)


def _fail(key: str, problem: str) -> NoReturn:
    raise ValueError(f"{key} {problem}")


def _suggestion(word: str, known: Any) -> str:
    if not known:
        return "the recipe has none"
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


def _parsed(document: dict[str, Any]) -> tuple[dict[str, Any], list[Entry]]:
    sections = {
        kind: ("sections such as [" + kind + ".name]", lambda value: isinstance(value, dict)) for kind in _KINDS
    }
    settings, entries = _checked(document, _SETTINGS | sections, ""), dict[str, Entry]()
    if "pixel_size" in settings and "unit" not in settings:
        _fail("pixel_size and unit", "go together")
    if "locate" in settings:
        settings["locate"] = _checked(settings["locate"], _LOCATE, "locate.")
        if "reference" not in settings["locate"]:
            _fail("locate.reference", "is missing")
    for kind, (needed, optional, _) in _KINDS.items():
        for name, table in settings.pop(kind, {}).items():
            if not isinstance(table, dict):
                _fail(f"{kind}.{name}", f"must be inside a named section such as [{kind}.top]")
            if name in entries:
                _fail(f"{kind}.{name}", f"has the same name as {entries[name].kind}.{name}")
            entries[name] = Entry(kind, name, _checked(table, needed | _LIMITS | optional, f"{kind}.{name}."))
            _check_values(entries[name])
            _check_names(entries[name], entries)
            if kind == "angle" and settings.get("format", 1) > 1 and 90 < entries[name].limits[1] < math.inf:
                _fail(f"angle.{name}", f"is never above 90, so 91 degrees would read 89; use [corner.{name}]")
    if not entries:
        _fail("the recipe", "has no [edge.NAME], [width.NAME] or [count.NAME]")
    return settings, list(entries.values())


def _check_values(entry: Entry) -> None:
    key, values = f"{entry.kind}.{entry.name}", entry.values
    for needed in _KINDS[entry.kind].needed:
        if needed not in values:
            _fail(f"{key}.{needed}", "is missing")
    if "from" in values and math.dist(values["from"], values["to"]) < 8:
        _fail(f"{key}.to", "must be at least 8 px from its from")
    given = values.keys() & _LIMITS.keys()
    if not (
        given <= {"min", "max"} or given == {"nominal", "tolerance"} or (given == {"nominal"} and entry.kind == "count")
    ):
        _fail(key, "takes either nominal with tolerance, or min and max")
    if entry.limits[0] > entry.limits[1]:
        _fail(f"{key}.min", "is above its max")


def _check_names(entry: Entry, earlier: dict[str, Entry]) -> None:
    key, kinds = f"{entry.kind}.{entry.name}.{'of' if 'of' in entry.values else 'between'}", _KINDS[entry.kind].names
    for name in entry.names:
        if name not in earlier or earlier[name].kind not in kinds:
            allowed = [other.name for other in earlier.values() if other.kind in kinds]
            _fail(key, f"names {name!r}, which is no {' or '.join(kinds)}; {_suggestion(name, allowed)}")
    if len(entry.names) == 2:
        first, second = ({*earlier[name].names} or {name} for name in entry.names)
        if first <= second or second <= first:
            _fail(key, "names the same thing twice" if first == second else "names a corner and one of its own lines")
