"""Raw pointers for Numba. Kernels use them in place of arrays, which would need allocation and reference counts."""

from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

Pointer = Any  # a Numba CPointer, indexed like an array but unchecked

kernel = numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)
inlined = numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, forceinline=True)


def pointer_to(element: Any) -> Any:
    """Make the function that reads an address as a pointer to `element`."""
    pointer = types.CPointer(element)

    @intrinsic
    def cast(_: Any, address: Any) -> Any:
        return pointer(types.int64), lambda context, builder, _, args: builder.inttoptr(
            args[0], context.get_value_type(pointer)
        )

    return cast


floats, integers, words = pointer_to(types.float32), pointer_to(types.int32), pointer_to(types.int64)


@intrinsic
def skip(_: Any, pointer: Any, count: Any) -> Any:
    """The pointer `count` elements further on."""
    return pointer(pointer, types.int64), lambda _, builder, __, args: builder.gep(args[0], [args[1]])


@intrinsic
def skip_bytes(_: Any, pointer: Any, count: Any) -> Any:
    """Like `skip`, for inner loops: a processor adds a byte count for free, but not a multiple of a vector's size."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        as_bytes = builder.bitcast(args[0], ir.IntType(8).as_pointer())
        return builder.bitcast(builder.gep(as_bytes, [args[1]]), args[0].type)

    return pointer(pointer, types.int64), emit


@intrinsic
def bit_count(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def fetch_add(_: Any, pointer: Any, amount: Any) -> Any:
    """Add to a word atomically, and return what it held."""
    return types.int64(pointer, types.int64), lambda _, builder, __, args: builder.atomic_rmw("add", *args, "seq_cst")


@intrinsic
def call_address(_: Any, function: Any, argument: Any) -> Any:
    """Call the C function at an address with one word."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(64)
        return builder.call(builder.inttoptr(args[0], ir.FunctionType(word, [word]).as_pointer()), [args[1]])

    return types.int64(types.int64, types.int64), emit


def address_of(symbol: str) -> Any:
    """Make the function that gives a C function's address. It is resolved on loading, so callers can be cached."""

    @intrinsic
    def address(_: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            word = ir.IntType(64)
            function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(word, [word]), symbol)
            return builder.ptrtoint(function, word)

        return types.int64(), emit

    return address
