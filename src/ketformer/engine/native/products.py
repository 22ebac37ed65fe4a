"""A matrix of numbers times columns of vectors."""

from ketformer.engine.native.memory import Pointer, inlined, kernel, skip
from ketformer.engine.native.simd import Vector, clear, splat
from ketformer.engine.native.sums import TERMS, add_all, carry_all


@kernel
def add_product(
    result: Pointer, matrix: Pointer, row_step: int, column_step: int, column: Pointer, n_rows: int, n_columns: int
) -> None:
    """result[i] += sum over k of matrix[i * row_step + k * column_step] * column[k]."""
    whole = n_rows - n_rows % 8
    for first in range(0, whole, 8):  # eight sums at once keep the multipliers busy
        out = skip(result, first)
        a, b, c, d, e, f, g, h = out[0], out[1], out[2], out[3], out[4], out[5], out[6], out[7]
        for k in range(n_columns):
            m, v = skip(matrix, first * row_step + k * column_step), column[k]
            a, b, c, d = a + m[0] * v, b + m[row_step] * v, c + m[2 * row_step] * v, d + m[3 * row_step] * v
            m = skip(m, 4 * row_step)
            e, f, g, h = e + m[0] * v, f + m[row_step] * v, g + m[2 * row_step] * v, h + m[3 * row_step] * v
        out[0], out[1], out[2], out[3], out[4], out[5], out[6], out[7] = a, b, c, d, e, f, g, h
    for row in range(whole, n_rows):
        a = result[row]
        for k in range(n_columns):
            a += matrix[row * row_step + k * column_step] * column[k]
        result[row] = a


@inlined
def long_product(
    result: Pointer, matrix: Pointer, row_step: int, column_step: int, column: Pointer, n_rows: int, n_columns: int
) -> None:
    """Set `result` to the product, for any number of columns. It needs room for twice `n_rows`."""
    wholes, n_wholes = skip(result, n_rows), n_rows if n_columns > TERMS else 0
    clear(result, n_rows + n_wholes)
    for first in range(0, n_columns, TERMS):
        count = min(TERMS, n_columns - first)
        add_product(
            result, skip(matrix, first * column_step), row_step, column_step, skip(column, first), n_rows, count
        )
        if n_wholes:
            carry_all(wholes, result, n_rows)
    add_all(result, wholes, n_wholes)


WIDE = 3  # with four rows, twelve sums: as many as AVX2's sixteen registers allow

Triple = tuple[Vector, Vector, Vector]


@inlined
def _start(result: Pointer, row: int, accumulate: bool) -> Triple:
    if accumulate:
        return result[WIDE * row], result[WIDE * row + 1], result[WIDE * row + 2]
    return splat(0.0), splat(0.0), splat(0.0)


@inlined
def _add(sums: Triple, number: float, columns: Triple) -> Triple:
    return sums[0] + number * columns[0], sums[1] + number * columns[1], sums[2] + number * columns[2]


@inlined
def _finish(result: Pointer, row: int, sums: Triple) -> None:
    result[WIDE * row], result[WIDE * row + 1], result[WIDE * row + 2] = sums


@inlined
def wide_product(
    result: Pointer,
    matrix: Pointer,
    row_step: int,
    column_step: int,
    columns: Pointer,
    n_rows: int,
    n_columns: int,
    accumulate: bool,
) -> None:
    """`add_product` on WIDE interleaved columns at once, which needs fewer loads. It can also overwrite `result`."""
    whole = n_rows - n_rows % 4
    for first in range(0, whole, 4):
        out = skip(result, WIDE * first)
        a, b, c, d = (
            _start(out, 0, accumulate),
            _start(out, 1, accumulate),
            _start(out, 2, accumulate),
            _start(out, 3, accumulate),
        )
        for k in range(n_columns):
            m, v = skip(matrix, first * row_step + k * column_step), _start(columns, k, True)
            a, b, c, d = (
                _add(a, m[0], v),
                _add(b, m[row_step], v),
                _add(c, m[2 * row_step], v),
                _add(d, m[3 * row_step], v),
            )
        _finish(out, 0, a)
        _finish(out, 1, b)
        _finish(out, 2, c)
        _finish(out, 3, d)
    for row in range(whole, n_rows):
        a = _start(result, row, accumulate)
        for k in range(n_columns):
            a = _add(a, matrix[row * row_step + k * column_step], _start(columns, k, True))
        _finish(result, row, a)
