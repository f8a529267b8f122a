"""Where compiled kernels are kept between runs. Any doubt about an entry means compiling again.

numba's own cache misses a change to a step in another file, and keeps an index apart from the code, so that
a failed write pairs the two wrongly. Here an entry is one file, sealed with a digest of its code and of
everything that the code was made from. This leans on numba's private parts, which no other module does.
"""

import contextlib
import functools
import hashlib
import pickle
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np

#: Called before a kernel is compiled because the cache does not hold it.
on_compile: list[Callable[[], None]] = []


def source_stamp() -> bytes:
    """A digest of the compiler's versions and of every source file of the package, as they are on disk now."""
    digest = hashlib.sha256(repr((sys.version, numba.__version__, llvmlite.__version__, np.__version__)).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


_stamp_at_import = functools.cache(source_stamp)


def _seal(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(_stamp_at_import() + path.name.encode() + code).hexdigest().encode()


class Cache:
    """What a numba dispatcher asks of its cache. numba picks the folder: beside the source, else the user's."""

    def __init__(self, function: Callable[..., Any]) -> None:
        from numba.core.caching import CompileResultCacheImpl

        self._numba = CompileResultCacheImpl(function)
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._folder = self._numba.locator.get_cache_path()
        _stamp_at_import()

    def _path(self, signature: Any, codegen: Any) -> Path:
        variant = repr((signature, codegen.magic_tuple(), sys.version_info[:2], numba.config.BOUNDSCHECK))
        return Path(self._folder, f"{self._name}-{hashlib.sha256(variant.encode()).hexdigest()[:16]}.nbc")

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(Exception):
            from numba.core.runtime import rtsys

            path = self._path(signature, context.codegen())
            seal, _, code = path.read_bytes().partition(b"\n")
            if seal == _seal(path, code):
                rtsys.initialize(context)  # Finished code needs only numba's runtime, not its whole compiler.
                return self._numba.rebuild(context, pickle.loads(code))
        for listener in on_compile:
            listener()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):  # A full disk costs a recompile, not the result.
            from numba.core.serialize import dumps

            # If a file changed since the first import, nobody knows which version was compiled.
            if source_stamp() == _stamp_at_import() and self._numba.check_cachable(compiled):
                path, code = self._path(signature, compiled.codegen), dumps(self._numba.reduce(compiled))
                _write_whole(path, _seal(path, code) + b"\n" + code)


def _write_whole(path: Path, data: bytes) -> None:
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def attach_cache(dispatcher: Any, function: Callable[..., Any]) -> None:
    """With no writable folder, or a numba whose insides differ, the kernel is compiled in every process."""
    with contextlib.suppress(Exception):
        cache = Cache(function)
        # numba's own stand-in for "no cache" answers whatever else a dispatcher may ask.
        unused = dispatcher._cache
        unused.load_overload, unused.save_overload = cache.load_overload, cache.save_overload
