"""Move numbers between lanes: give each row of a matrix a lane of its own, or add up many vectors at once."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ketformer.engine.native.bounds import WORD, accessed, pointer_type
from ketformer.engine.native.memory import Pointer, inlined, skip
from ketformer.engine.native.simd import LANES, REGISTER, VECTOR, lanes_of, load_some, splat, store_some
from ketformer.engine.native.subroutines import subroutine

_DISTANCES = [1 << bit for bit in range(LANES.bit_length() - 1)]
_INDICES = ir.VectorType(ir.IntType(32), LANES)


def _butterfly(builder: Any, a: Any, b: Any, distance: int) -> list[Any]:
    """In each run of 2 * `distance` lanes, swap the second half of a with the first half of b."""
    firsts = [LANES + lane - distance if lane & distance else lane for lane in range(LANES)]
    return [builder.shuffle_vector(a, b, _INDICES([own + shift for own in firsts])) for shift in (0, distance)]


def _square(context: Any, builder: Any, kind: Any, pointer: Any, step: Any) -> list[Any]:
    """The addresses of LANES vectors that lie `step` floats apart."""
    rows = (accessed(context, builder, kind, pointer, builder.mul(step, WORD(row)), LANES) for row in range(LANES))
    return [builder.bitcast(row, REGISTER.as_pointer()) for row in rows]


@intrinsic
def _transpose(_: Any, target: Any, target_step: Any, source: Any, source_step: Any) -> Any:
    """A square of LANES floats a side. It may be its own target."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rows = [builder.load(row, align=4) for row in _square(context, builder, source, *args[2:])]
        for distance in _DISTANCES:
            for row in (row for row in range(LANES) if not row & distance):
                rows[row], rows[row + distance] = _butterfly(builder, rows[row], rows[row + distance], distance)
        for row, address in zip(rows, _square(context, builder, target, *args[:2]), strict=True):
            builder.store(row, address, align=4)
        return context.get_dummy_value()

    return types.none(target, types.int64, source, types.int64), emit


@intrinsic
def totals(_: Any, source: Any) -> Any:
    """The vector whose lane i is the sum of the lanes of `source[i]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rows = [builder.load(accessed(context, builder, source, args[0], WORD(row))) for row in range(LANES)]
        for distance in _DISTANCES:
            pairs = zip(rows[::2], rows[1::2], strict=True)
            rows = [builder.fadd(*_butterfly(builder, a, b, distance)) for a, b in pairs]
        return rows[0]

    return VECTOR(source), emit


@inlined
def padded(width: int) -> int:
    """The step between rows of vectors. A power of two would crowd a column into a few sets of the cache."""
    return width if width % LANES else width + 1


def _to_lanes(target: Pointer, source: Pointer, count: int, n_rows: int, width: int, spare: Pointer) -> None:
    """Give a lane to each of `count` matrices, and 0 to the other lanes. `spare` has room for LANES vectors."""
    size, gap = n_rows * width, padded(width) - width
    run = width if gap else size
    for number in range(n_rows if gap else min(size, 1)):
        for at in range(number * run, (number + 1) * run, LANES):
            own, rest = skip(target, at + number), (number + 1) * run - at
            if count == LANES and rest >= LANES:
                _transpose(lanes_of(own), LANES, skip(source, at), size)
                continue
            for lane in range(LANES):
                spare[lane] = load_some(source, lane * size + at, rest) if lane < count else splat(0.0)
            _transpose(lanes_of(spare), LANES, lanes_of(spare), LANES)
            for index in range(min(rest, LANES)):
                own[index] = spare[index]


def _from_lanes(target: Pointer, source: Pointer, count: int, n_rows: int, width: int, spare: Pointer) -> None:
    """Undo `to_lanes`."""
    size, gap = n_rows * width, padded(width) - width
    run = width if gap else size
    for number in range(n_rows if gap else min(size, 1)):
        for at in range(number * run, (number + 1) * run, LANES):
            own, rest = skip(source, at + number), (number + 1) * run - at
            if count == LANES and rest >= LANES:
                _transpose(skip(target, at), size, lanes_of(own), LANES)
                continue
            for index in range(LANES):
                spare[index] = own[min(index, rest - 1)]
            _transpose(lanes_of(spare), LANES, lanes_of(spare), LANES)
            for lane in range(count):
                store_some(target, lane * size + at, rest, spare[lane])


_FLOATS, _VECTORS, _SIZES = pointer_type(types.float32), pointer_type(VECTOR), [types.int64] * 3
to_lanes = subroutine("to_lanes", _to_lanes, _VECTORS, _FLOATS, *_SIZES, _VECTORS)
from_lanes = subroutine("from_lanes", _from_lanes, _FLOATS, _VECTORS, *_SIZES, _VECTORS)
