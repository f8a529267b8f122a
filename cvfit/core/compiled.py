"""How loops are compiled. No other module sets numba options.

A `kernel` is called from Python and may allocate. A `step` is called from kernels: it allocates
nothing and returns no array, which lets it skip reference counting. Called from Python, a step
is the plain function. All are serial and release the GIL; threads go around them.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic, overload_method, register_jitable
from numpy.typing import NDArray

from cvfit.core.cache import attach_cache

Function = TypeVar("Function", bound=Callable[..., Any])
Record = TypeVar("Record", bound=type)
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
_method_names: set[str] = set()


def _compile(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **options)(function)
    attach_cache(dispatcher, function)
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


def with_steps(record: Record) -> Record:
    """Make steps of a named tuple's methods. A kernel can then take any tuple that has the methods it calls.

    That is how behaviour is passed to a kernel: a function as an argument would defeat the cache.
    """
    for name, method in vars(record).items():
        if inspect.isfunction(method) and not name.startswith("_") and name not in _method_names:
            _method_names.add(name)
            options = {"_nrt": False, "forceinline": True, **_OPTIONS}
            overload_method(numba.types.BaseNamedTuple, name, strict=False, jit_options=options)(_look_up(method))
    return record


def _look_up(method: Callable[..., Any]) -> Callable[..., Any]:
    """Finds the method of this name in a tuple's own class. numba reads the arguments off the wrapped one."""
    return functools.wraps(method)(lambda record, *_: getattr(record.instance_class, method.__name__, None))


@inline
def rows_of(points: Array) -> int:
    """`len` of `(N, 2)` points. A loop up to this vectorises, as the compiler then knows their stride."""
    if points.shape[1] != 2:
        raise AssertionError
    return len(points)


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
    view: Any = np.asarray(array).view()
    view.setflags(False)  # Not writeable. By position, as the keyword would cost twice as much.
    return view


def _emit_bits(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data, flags = (
        context.make_array(signature.args[0])(context, builder, args[0]).data,
        ir.VectorType(ir.IntType(8), 64),
    )
    loaded = builder.load(builder.bitcast(builder.gep(data, [args[1]]), flags.as_pointer()), align=1)
    return builder.bitcast(builder.icmp_unsigned("!=", loaded, ir.Constant(flags, None)), ir.IntType(64))


# 64 bytes of an array, from a start that the caller has checked, as the bits of one number: set where not 0.
as_bits: Callable[[Array, int], int] = intrinsic(lambda _, a, i: (numba.uint64(a, numba.intp), _emit_bits))


def _emit_prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    byte, number = ir.IntType(8).as_pointer(), ir.IntType(32)
    address = builder.gep(context.make_array(signature.args[0])(context, builder, args[0]).data, [args[1]])
    function = builder.module.declare_intrinsic(
        "llvm.prefetch", [byte], ir.FunctionType(ir.VoidType(), [byte, *[number] * 3])
    )
    builder.call(function, [builder.bitcast(address, byte), number(0), number(2), number(1)])  # read, to L2, data
    return context.get_dummy_value()


# Start to fetch an element of a contiguous array into the cache. An index beyond the array does no harm.
prefetch: Callable[[Array, int], None] = intrinsic(lambda _, a, i: (numba.void(a, numba.intp), _emit_prefetch))
