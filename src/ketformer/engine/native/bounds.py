"""The kernels' checked mode, in which every pointer carries the bounds of its memory.

Set KETFORMER_CHECK_KERNELS=1 before importing ketformer. A kernel cannot raise, so the first access out of bounds
prints its position and ends the process. Without that variable, a pointer is a bare address, and checks cost nothing.
"""

import ctypes
import operator
import os
import sys
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

CHECKED = os.environ.get("KETFORMER_CHECK_KERNELS") == "1"

WORD = ir.IntType(64)
_BOUNDED = ir.LiteralStructType([WORD] * 3)  # the address, the first byte allowed, and one past the last


class _BoundedPointer(types.Type):
    def __init__(self, element: Any) -> None:
        self.dtype = element
        super().__init__(f"bounded {element}*")


register_model(_BoundedPointer)(lambda manager, kind: models.PrimitiveModel(manager, kind, _BOUNDED))
pointer_type = _BoundedPointer if CHECKED else types.CPointer


@ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)
def _check_failed(address: int, n_bytes: int, low: int, high: int) -> None:
    touched = f"{address - low} to {address + n_bytes - low}"
    print(f"ketformer: a kernel touched bytes {touched} of {max(high - low, 0)}.", file=sys.stderr, flush=True)
    os._exit(1)


binding.add_symbol("ketformer_check_failed", ctypes.cast(_check_failed, ctypes.c_void_p).value)


def bare(context: Any, builder: Any, kind: Any, pointer: Any) -> Any:
    """The LLVM pointer within a pointer of the Numba type `kind`."""
    if not CHECKED:
        return pointer
    return builder.inttoptr(builder.extract_value(pointer, 0), context.get_value_type(kind.dtype).as_pointer())


def bounded(builder: Any, address: Any, low: Any, high: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, [address, low, high], _BOUNDED)


def moved(builder: Any, pointer: Any, target: Any) -> Any:
    """The LLVM pointer `target`, with the bounds of `pointer`."""
    return builder.insert_value(pointer, builder.ptrtoint(target, WORD), 0) if CHECKED else target


def narrowed(builder: Any, pointer: Any, start: Any, end: Any) -> Any:
    """The LLVM pointer `start`, allowed up to `end` and never beyond the bounds of `pointer`."""
    if not CHECKED:
        return start
    start, end = builder.ptrtoint(start, WORD), builder.ptrtoint(end, WORD)
    low, high = builder.extract_value(pointer, 1), builder.extract_value(pointer, 2)
    low = builder.select(builder.icmp_signed("<", low, start), start, low)
    return bounded(builder, start, low, builder.select(builder.icmp_signed("<", end, high), end, high))


def _checker(module: Any) -> Any:
    """One function serves all accesses, which keeps checked kernels quick to compile."""
    kind = ir.FunctionType(ir.VoidType(), [WORD] * 4)
    function = cgutils.get_or_insert_function(module, kind, "ketformer_check")
    if function.is_declaration:
        function.linkage = "internal"
        function.attributes.add("noinline")
        builder, (address, n_bytes, low, high) = ir.IRBuilder(function.append_basic_block()), function.args
        is_past = builder.icmp_signed(">", builder.add(address, n_bytes), high)
        with builder.if_then(builder.or_(builder.icmp_signed("<", address, low), is_past)):
            builder.call(cgutils.get_or_insert_function(module, kind, "ketformer_check_failed"), function.args)
        builder.ret_void()
    return function


def accessed(context: Any, builder: Any, kind: Any, pointer: Any, index: Any, n_elements: int = 1) -> Any:
    """The LLVM pointer to `pointer[index]`, from which `n_elements` are about to be read or written."""
    target = builder.gep(bare(context, builder, kind, pointer), [index])
    if CHECKED:
        n_bytes = WORD(n_elements * context.get_abi_sizeof(context.get_value_type(kind.dtype)))
        limits = builder.extract_value(pointer, 1), builder.extract_value(pointer, 2)
        builder.call(_checker(builder.module), [builder.ptrtoint(target, WORD), n_bytes, *limits])
    return target


def _indexed(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    index = context.cast(builder, args[1], signature.args[1], types.int64)
    return accessed(context, builder, signature.args[0], args[0], index)


def _set_item(context: Any, builder: Any, signature: Any, args: Any) -> None:
    value = context.cast(builder, args[2], signature.args[2], signature.args[0].dtype)
    builder.store(value, _indexed(context, builder, signature, args))


if CHECKED:
    type_callable(operator.getitem)(lambda _: lambda a, _: a.dtype if isinstance(a, _BoundedPointer) else None)
    type_callable(operator.setitem)(lambda _: lambda a, _, __: types.none if isinstance(a, _BoundedPointer) else None)
    lower_builtin(operator.getitem, _BoundedPointer, types.Integer)(lambda *call: call[1].load(_indexed(*call)))
    lower_builtin(operator.setitem, _BoundedPointer, types.Integer, types.Any)(_set_item)
