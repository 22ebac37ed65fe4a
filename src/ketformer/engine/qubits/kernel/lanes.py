"""Passes for a state whose lanes stand for wires, not for different circuits."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ketformer.engine.native.memory import Pointer, inlined, kernel, next_subset
from ketformer.engine.native.simd import LANES, Vector, lane_numbers, nearest, splat

LANE_BITS = LANES.bit_length() - 1


@inlined
def lane_signs(bit: int) -> Vector:
    """Z's eigenvalue in each lane, or 1 for a bit that does not number the lanes."""
    shifted = nearest(lane_numbers() * (1.0 / (1 << bit)) - 0.49)
    return 1.0 - 2.0 * (shifted - 2.0 * nearest(0.5 * shifted - 0.25))


@inlined
def parity_signs(mask: int) -> Vector:
    signs = splat(1.0)
    for bit in range(LANE_BITS):
        if mask >> bit & 1:
            signs *= lane_signs(bit)
    return signs


@intrinsic
def _transposed(_: Any, zero: Any, one: Any, bit: Any) -> Any:
    """Swap the lanes of `zero` in which `bit` is 1 with the lanes of `one` in which it is 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        results = [cgutils.alloca_once_value(builder, own) for own in args[:2]]
        for number in range(LANE_BITS):  # a shuffle's pattern must be a constant
            mask = 1 << number
            low = [lane - mask + LANES if lane & mask else lane for lane in range(LANES)]
            with builder.if_then(builder.icmp_signed("==", args[2], args[2].type(number))):
                for result, pattern in zip(results, (low, [lane + mask for lane in low]), strict=True):
                    builder.store(
                        builder.shuffle_vector(*args[:2], ir.VectorType(ir.IntType(32), LANES)(pattern)), result
                    )
        return context.make_tuple(builder, signature.return_type, list(map(builder.load, results)))

    return types.UniTuple(zero, 2)(zero, one, types.int64), emit


@kernel
def exchange(tile: Pointer, height: int, lane_bit: int, tile_bit: int) -> None:
    """Let two wires change places. This is its own inverse."""
    target, i = 2 << tile_bit, 0
    while True:
        j = i + target
        tile[i], tile[j] = _transposed(tile[i], tile[j], lane_bit)
        tile[i + 1], tile[j + 1] = _transposed(tile[i + 1], tile[j + 1], lane_bit)
        i = next_subset(i, height - 2 - target)
        if i == 0:
            return


@kernel
def flip(target: Pointer, source: Pointer, height: int, bit: int) -> None:
    """X on the wire at a lane's bit. `target` may be `source`."""
    for row in range(height):
        zeros, ones = _transposed(source[row], source[row], bit)
        target[row] = _transposed(ones, zeros, bit)[0]
