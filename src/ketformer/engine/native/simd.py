"""A Numba value that holds LANES floats in one register, with arithmetic on all of them at once."""

import operator
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ketformer.engine.native.bounds import accessed, bare, moved, pointer_type
from ketformer.engine.native.memory import Pointer, inlined, pointer_to

LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8
VECTOR_BYTES = 4 * LANES

Vector = Any  # LANES floats
_REGISTER = ir.VectorType(ir.FloatType(), LANES)


class _VectorType(types.Type):
    pass


_vector = _VectorType(f"float32x{LANES}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _REGISTER)


vectors = pointer_to(_vector)  # the address must be a multiple of VECTOR_BYTES


def _widen(context: Any, builder: Any, numba_type: Any, value: Any) -> Any:
    if numba_type == _vector:
        return value
    scalar = context.cast(builder, value, numba_type, types.float32)
    first = builder.insert_element(_REGISTER(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _define(operation: Any, instruction: str) -> None:
    """Let `operation` take two vectors, or a vector and a number."""
    type_callable(operation)(lambda _: lambda a, b: _vector if _vector in (a, b) else None)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = (_widen(context, builder, *pair) for pair in zip(signature.args, args, strict=True))
        # Fused multiply-adds only: other fast-math licences would hide NaN and undo `sin_cos`'s reduction.
        return getattr(builder, instruction)(*operands, flags=("contract",))

    for pair in ((_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)):
        lower_builtin(operation, *pair)(emit)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, "i" + _name), _instruction)

type_callable(operator.neg)(lambda _: lambda a: _vector if a == _vector else None)
lower_builtin(operator.neg, _VectorType)(lambda _, builder, __, args: builder.fneg(args[0]))


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """The same number in every lane."""
    return _vector(number), lambda context, builder, _, args: _widen(context, builder, number, args[0])


@intrinsic
def lane_numbers(_: Any) -> Any:
    return _vector(), lambda *_: _REGISTER([float(lane) for lane in range(LANES)])


@intrinsic
def load(_: Any, source: Any, offset: Any) -> Any:
    """LANES floats from `source[offset]` on, at any alignment."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = accessed(context, builder, source, args[0], args[1], LANES)
        return builder.load(builder.bitcast(first, _REGISTER.as_pointer()), align=4)

    return _vector(source, types.int64), emit


@intrinsic
def store(_: Any, target: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = accessed(context, builder, target, args[0], args[1], LANES)
        builder.store(args[2], builder.bitcast(first, _REGISTER.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.none(target, types.int64, _vector), emit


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
        name, kind = f"llvm.vector.reduce.fadd.v{LANES}f32", ir.FunctionType(scalar, [scalar, _REGISTER])
        reduce = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(reduce, [scalar(-0.0), args[0]], fastmath=("reassoc",))

    return types.float32(_vector), emit


def _in_each_lane(name: str) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_REGISTER, [_REGISTER])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32"), args)

    return intrinsic(lambda _, value: (_vector(_vector), emit))


nearest = _in_each_lane("rint")  # the nearest whole number
library_sin, library_cos = _in_each_lane("sin"), _in_each_lane("cos")  # the C library's: slow, but right for any angle


@intrinsic
def where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a < b, and `otherwise` in the rest, those with NaN included."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b, then, otherwise = (_widen(context, builder, *pair) for pair in zip(signature.args, args, strict=True))
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return _vector(a, b, then, otherwise), emit


@intrinsic
def any_less(_: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b = (_widen(context, builder, *pair) for pair in zip(signature.args, args, strict=True))
        bits = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(a, b), emit


@intrinsic
def low_bits_as_exponent(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = ir.VectorType(ir.IntType(32), LANES)
        return builder.bitcast(builder.shl(builder.bitcast(args[0], bits), bits([23] * LANES)), _REGISTER)

    return _vector(_vector), emit


@inlined
def clear(target: Pointer, count: int) -> None:
    for index in range(count):
        target[index] = splat(0.0)
