"""A Numba value that holds LANES floats in one register, with arithmetic on all of them at once."""

import operator
import os
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ketformer.engine.native.bounds import WORD, accessed, bare, moved, pointer_type
from ketformer.engine.native.memory import Pointer, inlined, pointer_to


def _has_avx512() -> bool:
    try:
        return bool(binding.get_host_cpu_features().get("avx512f"))
    except RuntimeError:  # LLVM cannot list the features on every system
        return False


# LLVM splits a vector that is wider than the registers, so with KETFORMER_LANES any machine can test either width.
LANES = {"8": 8, "16": 16}.get(os.environ.get("KETFORMER_LANES", ""), 16 if _has_avx512() else 8)
VECTOR_BYTES = 4 * LANES

Vector = Any  # LANES floats
REGISTER = ir.VectorType(ir.FloatType(), LANES)
_LANE_NUMBERS = REGISTER([float(lane) for lane in range(LANES)])


class _VectorType(types.Type):
    pass


VECTOR = _VectorType(f"float32x{LANES}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, REGISTER)


vectors = pointer_to(VECTOR)  # the address must be a multiple of VECTOR_BYTES


def widen(context: Any, builder: Any, numba_type: Any, value: Any) -> Any:
    """The LLVM register for a vector, or for a number in every lane."""
    if numba_type == VECTOR:
        return value
    scalar = context.cast(builder, value, numba_type, types.float32)
    first = builder.insert_element(REGISTER(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _define(operation: Any, instruction: str) -> None:
    """Let `operation` take two vectors, or a vector and a number."""
    type_callable(operation)(lambda _: lambda a, b: VECTOR if VECTOR in (a, b) else None)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = (widen(context, builder, *pair) for pair in zip(signature.args, args, strict=True))
        # Fused multiply-adds only: other fast-math licences would hide NaN and undo `sin_cos`'s reduction.
        return getattr(builder, instruction)(*operands, flags=("contract",))

    for pair in ((_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)):
        lower_builtin(operation, *pair)(emit)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, "i" + _name), _instruction)

type_callable(operator.neg)(lambda _: lambda a: VECTOR if a == VECTOR else None)
lower_builtin(operator.neg, _VectorType)(lambda _, builder, __, args: builder.fneg(args[0]))


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """The same number in every lane."""
    return VECTOR(number), lambda context, builder, _, args: widen(context, builder, number, args[0])


@intrinsic
def lane_numbers(_: Any) -> Any:
    return VECTOR(), lambda *_: _LANE_NUMBERS


@intrinsic
def load(_: Any, source: Any, offset: Any) -> Any:
    """LANES floats from `source[offset]` on, at any alignment."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = accessed(context, builder, source, args[0], args[1], LANES)
        return builder.load(builder.bitcast(first, REGISTER.as_pointer()), align=4)

    return VECTOR(source, types.int64), emit


@intrinsic
def store(_: Any, target: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = accessed(context, builder, target, args[0], args[1], LANES)
        builder.store(args[2], builder.bitcast(first, REGISTER.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.none(target, types.int64, VECTOR), emit


def _masked(context: Any, builder: Any, kind: Any, pointer: Any, offset: Any, count: Any, *value: Any) -> Any:
    """Load the first `count` lanes, or store those of `value`."""
    first = builder.bitcast(accessed(context, builder, kind, pointer, offset), REGISTER.as_pointer())
    accessed(context, builder, kind, pointer, builder.add(offset, builder.sub(count, WORD(1))))
    mask = builder.fcmp_ordered("<", _LANE_NUMBERS, widen(context, builder, types.int64, count))
    arguments = [*value, first, ir.IntType(32)(4), mask, *([] if value else [REGISTER(None)])]
    signature = ir.FunctionType(ir.VoidType() if value else REGISTER, [argument.type for argument in arguments])
    name = f"llvm.masked.{'store' if value else 'load'}.v{LANES}f32.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


@intrinsic
def _load_first(_: Any, source: Any, offset: Any, count: Any) -> Any:
    return VECTOR(source, types.int64, types.int64), lambda *call: _masked(*call[:2], source, *call[3])


@intrinsic
def _store_first(_: Any, target: Any, offset: Any, count: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _masked(context, builder, target, *args)
        return context.get_dummy_value()

    return types.none(target, types.int64, types.int64, VECTOR), emit


@inlined
def load_some(source: Pointer, offset: int, count: int) -> Vector:
    """Like `load`, but it reads at most `count` floats, which is at least 1. The other lanes are 0."""
    return load(source, offset) if count >= LANES else _load_first(source, offset, count)


@inlined
def store_some(target: Pointer, offset: int, count: int, value: Vector) -> None:
    if count >= LANES:
        store(target, offset, value)
    else:
        _store_first(target, offset, count, value)


@intrinsic
def lanes_of(_: Any, source: Any) -> Any:
    """A pointer to vectors, read as a pointer to their floats."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = bare(context, builder, source, args[0])
        return moved(builder, args[0], builder.bitcast(first, ir.FloatType().as_pointer()))

    return pointer_type(types.float32)(source), emit


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of all lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        scalar = ir.FloatType()
        name, kind = f"llvm.vector.reduce.fadd.v{LANES}f32", ir.FunctionType(scalar, [scalar, REGISTER])
        reduce = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(reduce, [scalar(-0.0), args[0]], fastmath=("reassoc",))

    return types.float32(VECTOR), emit


def _in_each_lane(name: str) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(REGISTER, [REGISTER])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32"), args)

    return intrinsic(lambda _, value: (VECTOR(VECTOR), emit))


nearest = _in_each_lane("rint")  # the nearest whole number
square_root = _in_each_lane("sqrt")
library_sin, library_cos = _in_each_lane("sin"), _in_each_lane("cos")  # the C library's: slow, but right for any angle


@intrinsic
def where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a < b, and `otherwise` in the rest, those with NaN included."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b, then, otherwise = (widen(context, builder, *pair) for pair in zip(signature.args, args, strict=True))
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return VECTOR(a, b, then, otherwise), emit


@intrinsic
def any_less(_: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b = (widen(context, builder, *pair) for pair in zip(signature.args, args, strict=True))
        bits = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(a, b), emit


@intrinsic
def low_bits_as_exponent(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = ir.VectorType(ir.IntType(32), LANES)
        return builder.bitcast(builder.shl(builder.bitcast(args[0], bits), bits([23] * LANES)), REGISTER)

    return VECTOR(VECTOR), emit


@inlined
def clear(target: Pointer, count: int) -> None:
    for index in range(count):
        target[index] = splat(0.0)
