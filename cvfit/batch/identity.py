"""Telling whether a user's job is the one that wrote a folder, in any later process.

The job is pickled by value, with the user's own modules, and the pickle is hashed. What differs between two
runs of the same job is left out: where its files lie, the order of sets, and which equal strings are one object.
"""

import contextlib
import functools
import hashlib
import re
import site
import sys
import sysconfig
import threading
import types
from collections.abc import Iterator
from typing import Any

import cloudpickle

_REGISTRY = threading.Lock()  # cloudpickle's list of modules is global.
_CLASS_TOKEN = re.compile(r"[0-9a-f]{32}")  # which cloudpickle draws at random for each class


class Unidentified(Exception):
    """The job holds something that has no value to compare, such as a lock or an OpenCV object."""


def identity_of(job: Any) -> str:
    """Changes with the job's code, its settings and state, and those of the user's modules that it uses."""
    with _by_value(job) as modules:
        try:
            return _Hasher(modules).digest(job)
        except Exception as error:  # A user's own way of pickling may raise anything.
            raise Unidentified(str(error)) from None


@contextlib.contextmanager
def _by_value(job: Any) -> Iterator[dict[str, types.ModuleType]]:
    """The job's module, and all that are not installed libraries. cvfit itself is known by its version."""
    while isinstance(job, functools.partial):
        job = job.func
    paths = sysconfig.get_paths()
    libraries = (paths["stdlib"], paths["platstdlib"], *site.getsitepackages(), site.getusersitepackages())
    modules = {}
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, types.ModuleType) else None
        is_users = isinstance(file, str) and file.endswith(".py") and not file.startswith(libraries)
        if (is_users or (file and name == getattr(job, "__module__", None))) and name.partition(".")[0] != "cvfit":
            modules[name] = module
    with _REGISTRY:
        added = {module.__name__ for module in modules.values()} & sys.modules.keys()
        added -= cloudpickle.list_registry_pickle_by_value()
        for name in added:
            cloudpickle.register_pickle_by_value(sys.modules[name])
        try:
            yield modules
        finally:
            for name in added:
                cloudpickle.unregister_pickle_by_value(sys.modules[name])


class _Hasher(cloudpickle.Pickler):
    def __init__(self, modules: dict[str, types.ModuleType]) -> None:
        self._hash, self._modules = hashlib.sha256(), modules
        self._files = {module.__file__ for module in modules.values()}
        super().__init__(types.SimpleNamespace(write=self._hash.update))

    def digest(self, value: Any) -> str:
        self.dump(value)
        return self._hash.hexdigest()

    def persistent_id(self, value: Any) -> bytes | None:
        """A stand-in for a plain value, which the pickler would not let `reducer_override` see."""
        if type(value) is str:
            return b"" if value in self._files else value.encode(errors="surrogatepass")
        if type(value) in (set, frozenset):
            return repr(sorted(_Hasher(self._modules).digest(item) for item in value)).encode()
        return None

    def reducer_override(self, value: Any) -> Any:
        """Nothing is unpickled, so `tuple` stands for any constructor."""
        if isinstance(value, types.CodeType):  # without its file and lines, so that a new comment changes nothing
            arguments = value.co_varnames, value.co_argcount, value.co_kwonlyargcount, value.co_exceptiontable
            return tuple, ([value.co_code, *value.co_consts], [*value.co_names], [*map(repr, arguments)])
        if isinstance(value, types.ModuleType) and value.__name__ in self._modules:
            return tuple, (value.__name__,), {name: item for name, item in vars(value).items() if name[:2] != "__"}
        if (wrapped := _wrapped(value)) is not None:
            return tuple, (), [wrapped]
        reduced = super().reducer_override(value)
        if isinstance(value, type) and isinstance(reduced, tuple):
            parts = (part for part in reduced[1] if not (isinstance(part, str) and _CLASS_TOKEN.fullmatch(part)))
            return reduced[0], tuple(parts), *reduced[2:]
        return reduced


def _wrapped(value: Any) -> types.FunctionType | None:
    """The function inside a cache or numba's wrapper. The one is pickled by name, and the other with a random token."""
    wrapped = (
        None if isinstance(value, types.FunctionType | type) else getattr(value, "__dict__", {}).get("__wrapped__")
    )
    is_known = type(value).__module__.partition(".")[0] in ("functools", "numba")
    return wrapped if is_known and isinstance(wrapped, types.FunctionType) else None
