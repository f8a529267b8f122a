"""The source of a user's own modules, for those that a job uses whole or imports only once it runs."""

import ast
import dis
import importlib.util
import site
import sysconfig
import types
from collections.abc import Iterator
from pathlib import Path

_PATHS = sysconfig.get_paths()
_LIBRARIES = (_PATHS["stdlib"], _PATHS["platstdlib"], *site.getsitepackages(), site.getusersitepackages())


def is_users(file: object) -> bool:
    return isinstance(file, str) and file.endswith(".py") and not file.startswith(_LIBRARIES)


def imported_by(function: types.FunctionType) -> set[str]:
    """The modules in its own import statements. A relative one stands for the function's package."""
    package = function.__globals__.get("__package__") or ""
    return {package if level else name for name, level in _imports(function.__code__)}


def _imports(code: types.CodeType) -> Iterator[tuple[str, int]]:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    # An import's level and its names are loaded just before it.
    yield from ((step.argval, steps[k - 2].argval) for k, step in enumerate(steps) if step.opname == "IMPORT_NAME")
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _imports(constant)


def sources_of(modules: set[str]) -> list[str]:
    """Without comments: of the user's packages that these belong to, and of those that they import in turn."""
    sources, waiting = dict[str, list[str]](), [*modules]
    while waiting:
        if (top := waiting.pop().partition(".")[0]) not in sources:
            trees = [ast.parse(file.read_bytes()) for file in _files_of(top)]
            sources[top] = [*map(ast.dump, trees)]
            for node in (node for tree in trees for node in ast.walk(tree)):
                if isinstance(node, ast.Import):
                    waiting += (alias.name for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    waiting.append(node.module or "")
    return [source for top in sorted(sources) for source in sources[top]]


def _files_of(top: str) -> list[Path]:
    """Found without importing anything."""
    spec = None if top in ("", "__main__", "cvfit") else importlib.util.find_spec(top)
    if spec is None:
        return []
    if spec.submodule_search_locations is None:
        return [Path(str(spec.origin))] if is_users(spec.origin) else []
    folders = (Path(folder) for folder in spec.submodule_search_locations if not folder.startswith(_LIBRARIES))
    return sorted(file for folder in folders for file in folder.rglob("*.py"))
