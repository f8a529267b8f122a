"""How loops are compiled and where the machine code is kept. No other module sets numba options.

A `kernel` is called from Python and may allocate. A `step` is called from kernels: it allocates
nothing and returns no array, which lets it skip reference counting. Called from Python, a step
is the plain function. All are serial and release the GIL; threads go around them.
"""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import caching
from numba.core.runtime import rtsys
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])
Array = NDArray[Any]
# Casts for kernels, where they choose the machine type of what is still a plain number to the reader.
# An unsigned index spares the test for a negative one.
f32: Callable[[Any], Any] = np.float32
f64: Callable[[Any], Any] = np.float64
i64: Callable[[Any], Any] = np.int64
u32: Callable[[Any], Any] = np.uint32
u64: Callable[[Any], Any] = np.uint64

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz", "arcp"}}

#: Called before a kernel is compiled because the cache does not hold it.
on_compile: list[Callable[[], None]] = []


@functools.cache
def _source_stamp() -> str:
    """A digest of every file with compiled code: numba alone misses a change to a step elsewhere."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


class _Cache(caching.FunctionCache):
    """numba's cache (beside the source, else in the user's cache folder), with the stamp above."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name = self._impl.filename_base + ("-checked" if numba.config.BOUNDSCHECK else "")
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, name, _source_stamp())

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Finished code needs only numba's runtime. The base class would load the whole compiler.
        rtsys.initialize(target_context)
        with contextlib.suppress(OSError):
            if (loaded := self._load_overload(sig, target_context)) is not None:
                return loaded
        for listener in on_compile:
            listener()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # A full disk costs a recompile, not the result.
            super().save_overload(sig, data)


def _compile(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **options)(function)
    with contextlib.suppress(RuntimeError):  # No folder is writable: compile in every process.
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    return _compile(function, **_OPTIONS)


def exact_kernel(function: Function) -> Function:
    """A kernel whose arithmetic runs as written, for compensated sums and the like."""
    return _compile(function, error_model="numpy")


def step(function: Function) -> Function:
    return cast(Function, register_jitable(_nrt=False, **_OPTIONS)(function))


def inline(function: Function) -> Function:
    """A step small or hot enough to be copied into each caller's loop."""
    return cast(Function, register_jitable(_nrt=False, forceinline=True, **_OPTIONS)(function))


def exact(function: Function) -> Function:
    """An inline step for an `exact_kernel`."""
    return cast(Function, register_jitable(_nrt=False, forceinline=True, error_model="numpy")(function))


def _call_llvm(name: str, flags: tuple[str, ...]) -> Callable[..., Any]:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        kind = args[0].type
        function = builder.module.declare_intrinsic(name, [kind], ir.FunctionType(kind, [kind] * len(args)))
        return builder.call(function, args, fastmath=flags)

    return emit


# `min` and `max` for floats that are not NaN, in the first one's type. A running one vectorises, unlike theirs.
smaller: Callable[[Any, Any], float] = intrinsic(lambda _, a, b: (a(a, a), _call_llvm("llvm.minnum", ("nnan", "nsz"))))
larger: Callable[[Any, Any], float] = intrinsic(lambda _, a, b: (a(a, a), _call_llvm("llvm.maxnum", ("nnan", "nsz"))))
# a * b + c, rounded once.
fused: Callable[[float, float, float], float] = intrinsic(lambda _, a, b, c: (a(a, a, a), _call_llvm("llvm.fma", ())))


def frozen(array: Array) -> Array:
    """A read-only view. Results hold these, and kernels compile once for a caller's arrays."""
    view: Array = np.asarray(array).view()
    view.setflags(write=False)
    return view
