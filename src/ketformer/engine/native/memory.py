"""Raw pointers for Numba. Kernels use them in place of arrays, which would need allocation and reference counts."""

from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ketformer.engine.native.bounds import CHECKED, WORD, bare, bounded, moved, narrowed, pointer_type

Pointer = Any  # indexed like an array, but unchecked outside the checked mode of `bounds`

kernel = numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)
inlined = numba.njit(
    error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, forceinline=not CHECKED
)


def pointer_to(element: Any, *, in_job: bool = True) -> Any:
    """Make the function that reads an address as a pointer to `element`.

    In the checked mode, a job gives the address of each buffer's two bounds in place of the buffer's own.
    """
    kind = pointer_type(element)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not CHECKED:
            return builder.inttoptr(args[0], context.get_value_type(kind))
        if not in_job:
            return bounded(builder, args[0], WORD(0), WORD(2**63 - 1))
        limits = builder.inttoptr(args[0], WORD.as_pointer())
        low = builder.load(limits)
        return bounded(builder, low, low, builder.load(builder.gep(limits, [WORD(1)])))

    return intrinsic(lambda _, address: (kind(types.int64), emit))


floats, integers, words = pointer_to(types.float32), pointer_to(types.int32), pointer_to(types.int64, in_job=False)


@intrinsic
def skip(_: Any, pointer: Any, count: Any) -> Any:
    """The pointer `count` elements further on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return moved(builder, args[0], builder.gep(bare(context, builder, pointer, args[0]), [args[1]]))

    return pointer(pointer, types.int64), emit


@intrinsic
def region(_: Any, pointer: Any, start: Any, count: Any) -> Any:
    """Like `skip`, with a promise to touch only `count` elements from there, which the checked mode holds it to."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.gep(bare(context, builder, pointer, args[0]), [args[1]])
        return narrowed(builder, args[0], first, builder.gep(first, [args[2]]))

    return pointer(pointer, types.int64, types.int64), emit


@intrinsic
def skip_bytes(_: Any, pointer: Any, count: Any) -> Any:
    """Like `skip`, for inner loops: a processor adds a byte count for free, but not a multiple of a vector's size."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = bare(context, builder, pointer, args[0])
        as_bytes = builder.bitcast(start, ir.IntType(8).as_pointer())
        return moved(builder, args[0], builder.bitcast(builder.gep(as_bytes, [args[1]]), start.type))

    return pointer(pointer, types.int64), emit


@intrinsic
def as_number(_: Any, pointer: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(bare(context, builder, pointer, args[0]), WORD)

    return types.int64(pointer), emit


@inlined
def next_subset(index: int, mask: int) -> int:
    """Count through the numbers whose bits all lie in `mask`. After the last comes 0."""
    return (index - mask) & mask


@intrinsic
def bit_count(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def fetch_add(_: Any, pointer: Any, amount: Any) -> Any:
    """Add to a word atomically, and return what it held."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", bare(context, builder, pointer, args[0]), args[1], "seq_cst")

    return types.int64(pointer, types.int64), emit


@intrinsic
def call_address(_: Any, function: Any, argument: Any) -> Any:
    """Call the C function at an address with one word."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.call(builder.inttoptr(args[0], ir.FunctionType(WORD, [WORD]).as_pointer()), [args[1]])

    return types.int64(types.int64, types.int64), emit


def address_of(symbol: str) -> Any:
    """Make the function that gives a C function's address. It is resolved on loading, so callers can be cached."""

    @intrinsic
    def address(_: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(WORD, [WORD]), symbol)
            return builder.ptrtoint(function, WORD)

        return types.int64(), emit

    return address
