"""A matrix of numbers times a column of vectors: the one matrix product that kernels need."""

from ketformer.engine.native.memory import Pointer, kernel, skip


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
