"""Passes for a unitary matrix on two to four wires, which all lanes share. Tiles are laid out as in `passes`.

A matrix is floats, laid out (row, real or imaginary, column). `mask` holds its wires' bits.
"""

from ketformer.engine.native.memory import Pointer, inlined, kernel, next_subset, skip
from ketformer.engine.native.simd import Vector, splat, total
from ketformer.engine.native.sums import carry
from ketformer.engine.qubits.kernel.passes import CARRY_BITS

Complex = tuple[Vector, Vector]


@inlined
def _add_entry(held: Complex, matrix: Pointer, size: int, row: int, column: int, x: Pointer, adjoint: bool) -> Complex:
    at = 2 * size * column + row if adjoint else 2 * size * row + column
    real, imaginary, a, b = splat(matrix[at]), splat(matrix[at + size]), x[2 * column], x[2 * column + 1]
    if adjoint:
        return held[0] + real * a + imaginary * b, held[1] + real * b - imaginary * a
    return held[0] + real * a - imaginary * b, held[1] + real * b + imaginary * a


@inlined
def _put(tile: Pointer, offset: int, mask: int, value: Complex) -> int:
    tile[offset], tile[offset + 1] = value
    return next_subset(offset, 2 * mask)


@inlined
def _multiply(tile: Pointer, mask: int, free: int, matrix: Pointer, spare: Pointer, size: int, adjoint: bool) -> None:
    base = 0
    while True:
        part, offset = skip(tile, base), 0
        for index in range(size):
            spare[2 * index], spare[2 * index + 1] = part[offset], part[offset + 1]
            offset = next_subset(offset, 2 * mask)
        for row in range(0, size, 4):  # four sums at once keep both multipliers busy
            p = q = r = s = splat(0.0), splat(0.0)
            for column in range(size):
                p = _add_entry(p, matrix, size, row, column, spare, adjoint)
                q = _add_entry(q, matrix, size, row + 1, column, spare, adjoint)
                r = _add_entry(r, matrix, size, row + 2, column, spare, adjoint)
                s = _add_entry(s, matrix, size, row + 3, column, spare, adjoint)
            offset = _put(part, _put(part, _put(part, _put(part, offset, mask, p), mask, q), mask, r), mask, s)
        base = next_subset(base, 2 * free)
        if base == 0:
            return


@kernel
def multiply(tile: Pointer, mask: int, free: int, matrix: Pointer, spare: Pointer, size: int) -> None:
    if size == 4:  # a constant size unrolls
        _multiply(tile, mask, free, matrix, spare, 4, False)
    else:
        _multiply(tile, mask, free, matrix, spare, size, False)


@kernel
def multiply_adjoint(tile: Pointer, mask: int, free: int, matrix: Pointer, spare: Pointer, size: int) -> None:
    if size == 4:
        _multiply(tile, mask, free, matrix, spare, 4, True)
    else:
        _multiply(tile, mask, free, matrix, spare, size, True)


@inlined
def _add_conjugate_product(held: Complex, a: Vector, b: Vector, psi: Pointer) -> Complex:
    return held[0] + a * psi[0] + b * psi[1], held[1] + b * psi[0] - a * psi[1]


@inlined
def _carry(whole: Complex, part: Complex) -> tuple[Complex, Complex]:
    real, imaginary = carry(whole[0], part[0]), carry(whole[1], part[1])
    return (real[0], imaginary[0]), (real[1], imaginary[1])


@inlined
def _add_gradient(gradients: Pointer, size: int, whole: Complex, part: Complex, weight: Vector) -> None:
    gradients[0] += total((whole[0] + part[0]) * weight)
    gradients[size] += total((whole[1] + part[1]) * weight)


@kernel
def add_gradients(
    psi: Pointer, lam: Pointer, mask: int, free: int, gradients: Pointer, size: int, weight: Vector
) -> None:
    """Add the gradient of each entry, from `psi` before the matrix and `lam` after it."""
    row_offset = 0
    for row in range(size):
        first = 0
        for column in range(0, size, 4):
            second = next_subset(first, 2 * mask)
            third = next_subset(second, 2 * mask)
            fourth, base = next_subset(third, 2 * mask), 0
            p = q = r = s = whole_p = whole_q = whole_r = whole_s = splat(0.0), splat(0.0)
            while True:
                while True:
                    a, b, part = lam[base + row_offset], lam[base + row_offset + 1], skip(psi, base)
                    p = _add_conjugate_product(p, a, b, skip(part, first))
                    q = _add_conjugate_product(q, a, b, skip(part, second))
                    r = _add_conjugate_product(r, a, b, skip(part, third))
                    s = _add_conjugate_product(s, a, b, skip(part, fourth))
                    base = next_subset(base, 2 * free)
                    if base & CARRY_BITS == 0:
                        break
                if base == 0:
                    break
                (whole_p, p), (whole_q, q) = _carry(whole_p, p), _carry(whole_q, q)
                (whole_r, r), (whole_s, s) = _carry(whole_r, r), _carry(whole_s, s)
            own = skip(gradients, 2 * size * row + column)
            _add_gradient(own, size, whole_p, p, weight)
            _add_gradient(skip(own, 1), size, whole_q, q, weight)
            _add_gradient(skip(own, 2), size, whole_r, r, weight)
            _add_gradient(skip(own, 3), size, whole_s, s, weight)
            first = next_subset(fourth, 2 * mask)
        row_offset = next_subset(row_offset, 2 * mask)
