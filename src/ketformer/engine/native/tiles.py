"""Matrix products in tiles whose sums stay in registers.

A matrix is a tuple: a pointer, the step between rows, and for an operand also the step between columns. Entries are
vectors, of any alignment. An operand may hold floats in their place, each of which then counts for every lane.
"""

from functools import cache
from itertools import product
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ketformer.engine.native.bounds import WORD, accessed, pointer_type
from ketformer.engine.native.memory import Pointer, inlined, skip
from ketformer.engine.native.simd import LANES, REGISTER, VECTOR, widen
from ketformer.engine.native.subroutines import subroutine
from ketformer.engine.native.sums import TERMS

Rows = tuple[Pointer, int]
Operand = tuple[Pointer, int, int]

_WIDE = 4 if LANES == 16 else 2  # columns: four rows of sums then fill half of the registers
_PANEL = 16  # columns that stay in the first-level cache while the rows pass


def _tile(n_rows: int, n_columns: int) -> Any:
    """Make the function that computes one tile. Python's loops unroll it, which Numba cannot be asked to do."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def address(matrix: int, row: Any, column: Any) -> Any:
            pointer, row_step, *others = cgutils.unpack_tuple(builder, args[matrix])
            row, column = (WORD(own) if isinstance(own, int) else own for own in (row, column))
            index = builder.add(builder.mul(row, row_step), builder.mul(column, others[0]) if others else column)
            return accessed(context, builder, signature.args[matrix][0], pointer, index)

        def entry(matrix: int, row: Any, column: Any) -> Any:
            value = builder.load(address(matrix, row, column), align=4)
            return widen(context, builder, signature.args[matrix][0].dtype, value)

        places = product(range(n_rows), range(n_columns))
        sums = {place: cgutils.alloca_once_value(builder, REGISTER(None)) for place in places}
        with cgutils.for_range(builder, args[4]) as loop:
            right = [entry(3, loop.index, column) for column in range(n_columns)]
            for row in range(n_rows):
                left = entry(2, row, loop.index)
                for column in range(n_columns):
                    term, own = builder.fmul(left, right[column], flags=("contract",)), sums[row, column]
                    builder.store(builder.fadd(builder.load(own), term, flags=("contract",)), own)
        for place, own in sums.items():
            builder.store(builder.fadd(entry(1, *place), builder.load(own)), address(0, *place), align=4)
        return context.get_dummy_value()

    return intrinsic(lambda _, result, start, left, right, n: (types.none(result, start, left, right, n), emit))


def _columns(height: int, width: int) -> Any:
    """Make the function that computes columns `first` to `stop`, in tiles of this size and then row by row."""
    whole_tile, one_row = _tile(height, width), _tile(1, width)

    @inlined
    def columns(
        result: Rows, start: Rows, left: Operand, right: Operand, n_rows: int, first: int, stop: int, n_terms: int
    ) -> None:
        row = 0
        while row < n_rows:
            is_whole, rows = row + height <= n_rows, (skip(left[0], row * left[1]), left[1], left[2])
            for column in range(first, stop, width):
                target = skip(result[0], row * result[1] + column), result[1]
                addend = skip(start[0], row * start[1] + column), start[1]
                own = skip(right[0], column * right[2]), right[1], right[2]
                if is_whole:
                    whole_tile(target, addend, rows, own, n_terms)
                else:
                    one_row(target, addend, rows, own, n_terms)
            row += height if is_whole else 1

    return columns


_wide_columns, _single_columns = _columns(4, _WIDE), _columns(8, 1)


def _multiply(
    result: Rows, start: Rows, left: Operand, right: Operand, n_rows: int, n_columns: int, n_terms: int
) -> None:
    """result = start + left @ right, for at least one term. `start` may be `result`, or one row with a step of 0."""
    whole = n_columns & -_WIDE
    for first in range(0, n_terms, TERMS):  # in parts, so that a long sum keeps its digits
        count, so_far = min(TERMS, n_terms - first), result if first else start
        a = skip(left[0], first * left[2]), left[1], left[2]
        b = skip(right[0], first * right[1]), right[1], right[2]
        for column in range(0, whole, _PANEL):
            _wide_columns(result, so_far, a, b, n_rows, column, min(column + _PANEL, whole), count)
        if whole < n_columns:
            _single_columns(result, so_far, a, b, n_rows, whole, n_columns, count)


@cache
def multiplier(left: str, right: str) -> Any:
    """The product for operands that hold "vectors" or "floats", as a function that kernels call."""
    entries, word = {"vectors": pointer_type(VECTOR), "floats": pointer_type(types.float32)}, types.int64
    rows, operands = (entries["vectors"], word), ((entries[own], word, word) for own in (left, right))
    return subroutine(f"{left}_times_{right}", _multiply, *map(types.Tuple, (rows, rows, *operands)), word, word, word)
