"""Telling whether a user's job is the one that wrote a folder, in any later process.

The job is pickled by value, with the user's own modules, and the pickle is hashed. What differs between two runs
of the same job is left out: where its files lie, the order of sets, and which equal values are one object.
"""

import contextlib
import functools
import hashlib
import os
import random
import re
import sys
import threading
import types
import typing
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

import cloudpickle
import numpy as np

from cvfit.batch.user_code import imported_by, is_users, sources_of

_REGISTRY = threading.Lock()  # cloudpickle's list of modules is global.
_CLASS_TOKEN = re.compile(r"[0-9a-f]{32}")  # which cloudpickle draws at random for each class
# They are seeded anew in each process, and libraries' objects refer to them.
_GLOBAL_GENERATORS = [getattr(function, "__self__", None) for function in (random.random, np.random.random)]


class Unidentified(Exception):
    """The job holds something that has no value to compare, such as a lock or an OpenCV object."""


def identity_of(job: Any) -> str:
    """Changes with the job's code, its settings and state, and those of the user's modules that it uses."""
    inner = job
    while isinstance(inner, functools.partial):
        inner = inner.func
    home = sys.modules.get(getattr(inner, "__module__", ""))
    with _by_value(home) as modules:
        try:
            return _Hasher(modules, getattr(home, "__file__", None) or "").digest(job)
        except Exception as error:  # A user's own way of pickling may raise anything.
            raise Unidentified(str(error)) from None


@contextlib.contextmanager
def _by_value(home: types.ModuleType | None) -> Iterator[set[str]]:
    """The job's module, and all that are not installed libraries. cvfit itself is known by its version."""
    modules = {
        name
        for name, module in list(sys.modules.items())
        if isinstance(module, types.ModuleType) and module.__name__ == name and name.partition(".")[0] != "cvfit"
        if (file := vars(module).get("__file__")) and (module is home or is_users(file))
    }
    with _REGISTRY:
        added = [sys.modules[name] for name in modules - cloudpickle.list_registry_pickle_by_value()]
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        try:
            yield modules
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)


class _Hasher(cloudpickle.Pickler):
    """Nothing is unpickled, so a stand-in may be any value, and `tuple` stands for any constructor."""

    def __init__(self, modules: set[str], home_file: str) -> None:
        self._hash, self._modules, self._home_file = hashlib.sha256(), modules, home_file
        self._files = {sys.modules[name].__file__ for name in modules}
        self._folder = os.path.dirname(home_file)  # noqa: PTH120
        self._names, self._used, self._imported = set[str](), set[str](), set[str]()
        super().__init__(types.SimpleNamespace(write=self._hash.update))

    def digest(self, value: Any) -> str:
        """Of a module that is used whole, its source counts, and the values whose names occur in the code."""
        self.dump(value)
        done: set[tuple[str, str]] = set()
        while new := {(m, name) for m in self._used for name in self._names & vars(sys.modules[m]).keys()} - done:
            self.dump([(name, getattr(sys.modules[module], name)) for module, name in sorted(new)])
            done |= new
        self.dump(sources_of(self._used | self._imported))
        return self._hash.hexdigest()

    def persistent_id(self, value: Any) -> Any:
        """A stand-in for a plain value, which the pickler would not let `reducer_override` see."""
        if type(value) is str or isinstance(value, PurePath):
            return b"text " + self._placeless(str(value)).encode(errors="surrogatepass")
        if type(value) is bytes:
            return hashlib.sha256(value).digest()
        if type(value) is tuple:
            return [None, *value]
        if type(value) in (set, frozenset):
            return [*sorted(_Hasher(self._modules, self._home_file).digest(item) for item in value)]
        return 0 if any(value is generator for generator in _GLOBAL_GENERATORS if generator) else None

    def _placeless(self, text: str) -> str:
        """A path in the job's own folder moves with it."""
        if text in self._files:
            return ""
        return text if self._folder == os.sep else text.removeprefix(self._folder)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.CodeType):  # without its file and lines, so that a new comment changes nothing
            self._names.update(name for name in value.co_names if not name.startswith("__"))
            layout = (
                value.co_varnames,
                value.co_argcount,
                value.co_kwonlyargcount,
                value.co_flags,
                value.co_exceptiontable,
            )
            return tuple, (value.co_code, value.co_consts, value.co_names, layout)
        if isinstance(value, typing.TypeVar):
            return tuple, (value.__name__,)
        if isinstance(value, types.ModuleType) and value.__name__ in self._modules:
            self._used.add(value.__name__)
            return tuple, (value.__name__,)
        if isinstance(value, functools.cached_property):  # It holds a lock.
            return tuple, (), [value.func]
        if (wrapped := _wrapped(value)) is not None:
            return tuple, (), [wrapped, getattr(value, "targetoptions", None)]
        reduced = super().reducer_override(value)
        if isinstance(value, types.FunctionType) and reduced is not NotImplemented:
            self._imported |= imported_by(value)
        return _timeless(reduced) if isinstance(value, type) and isinstance(reduced, tuple) else reduced


def _timeless(reduced: tuple[Any, ...]) -> tuple[Any, ...]:
    """A class as cloudpickle reduces it, without its random token and its line."""
    arguments = [part for part in reduced[1] if not (isinstance(part, str) and _CLASS_TOKEN.fullmatch(part))]
    for part in (*arguments, *(reduced[2] if len(reduced) > 2 else ())):
        if isinstance(part, dict):
            part.pop("__firstlineno__", None)
    return reduced[0], tuple(arguments), *reduced[2:]


def _wrapped(value: Any) -> types.FunctionType | None:
    """The function inside a cache or numba's wrapper. The one is pickled by name, and the other with a random token."""
    is_wrapper = type(value).__module__.partition(".")[0] in ("functools", "numba")
    wrapped = getattr(value, "__wrapped__", None) if is_wrapper else None
    return wrapped if isinstance(wrapped, types.FunctionType) else None
