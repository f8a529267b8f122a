"""Telling whether a job is the one that wrote a folder, in any later process."""

import dataclasses
import functools
import hashlib
import types
from pathlib import PurePath
from typing import Any

import numpy as np

_PLAIN = (str, bytes, int, float, range, slice, PurePath, np.generic, type(None))


def identity_of(value: Any, depth: int = 0) -> Any:
    """A description in JSON terms that changes when an option, or the code of a user's job, does."""
    if isinstance(value, _PLAIN):
        return value if isinstance(value, str | int | float | None) else repr(value)
    if isinstance(value, np.ndarray):
        return hashlib.sha256(repr(value.shape).encode() + value.tobytes()).hexdigest()[:16]
    if depth > 8:
        return None
    inner = functools.partial(identity_of, depth=depth + 1)
    if isinstance(value, dict):
        return {str(key): inner(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(inner, value)]
    if isinstance(value, functools.partial):
        return inner([value.func, value.args, value.keywords])
    if isinstance(value, types.CodeType):
        return [hashlib.sha256(value.co_code).hexdigest()[:16], inner(value.co_consts), value.co_names]
    if isinstance(value, types.FunctionType) and not value.__module__.startswith("cvfit."):
        used = [cell.cell_contents for cell in value.__closure__ or ()]
        used += [value.__globals__.get(name) for name in value.__code__.co_names]
        # Lists and dicts that a job reaches for are as likely its notes as its settings.
        settings = [
            item for item in used if isinstance(item, (*_PLAIN, tuple, np.ndarray)) or dataclasses.is_dataclass(item)
        ]
        return inner([value.__code__, value.__defaults__, value.__kwdefaults__, settings])
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return inner({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
    return getattr(value, "__qualname__", type(value).__qualname__)
