"""Passes over the Pauli coefficients of LANES circuits side by side, for the steps of `tables`.

A one-wire map is twelve vectors: the rows of Z, X and Y in its transfer matrix. The row of I is always (1, 0, 0, 0).
"""

from ketformer.engine.density.tables import Step
from ketformer.engine.native.memory import Pointer, inlined, kernel, next_subset, skip
from ketformer.engine.native.simd import Vector, splat
from ketformer.engine.native.sums import carry_all

MAP_SIZE, N_PAIRS = 12, 16

Digit = tuple[Vector, Vector, Vector, Vector]  # a value for each of I, Z, X and Y


@inlined
def _read(values: Pointer, z: int, x: int) -> Digit:
    return values[0], values[z], values[x], values[x + z]


@inlined
def _write(values: Pointer, z: int, x: int, digit: Digit) -> None:
    """Where a stride is 0, the coefficient that exists is written last."""
    values[x + z], values[x], values[z], values[0] = digit[3], digit[2], digit[1], digit[0]


@inlined
def _dot(row: Pointer, digit: Digit) -> Vector:
    return row[0] * digit[0] + row[1] * digit[1] + row[2] * digit[2] + row[3] * digit[3]


@inlined
def _add(sums: Digit, factor: Vector, digit: Digit) -> Digit:
    return (
        sums[0] + factor * digit[0],
        sums[1] + factor * digit[1],
        sums[2] + factor * digit[2],
        sums[3] + factor * digit[3],
    )


@kernel
def apply_map(step: Step, matrix: Pointer, old: Pointer, new: Pointer) -> None:
    base = 0
    while True:
        digit = _read(skip(old, base), step.old_z, step.old_x)
        mapped = digit[0], _dot(matrix, digit), _dot(skip(matrix, 4), digit), _dot(skip(matrix, 8), digit)
        _write(skip(new, base), step.new_z, step.new_x, mapped)
        base = next_subset(base, step.free)
        if base == 0:
            return


@kernel
def pull_back_map(step: Step, matrix: Pointer, d_new: Pointer, d_old: Pointer) -> None:
    base, zero = 0, splat(0.0)
    while True:
        i, z, x, y = _read(skip(d_new, base), step.new_z, step.new_x)
        sums = _add((i, zero, zero, zero), z, _read(matrix, 1, 2))
        sums = _add(_add(sums, x, _read(skip(matrix, 4), 1, 2)), y, _read(skip(matrix, 8), 1, 2))
        _write(skip(d_old, base), step.old_z, step.old_x, sums)
        base = next_subset(base, step.free)
        if base == 0:
            return


@kernel
def add_map_gradient(step: Step, old: Pointer, d_new: Pointer, sums: Pointer) -> None:
    """Add one block's share to a long sum: `sums` holds its parts, and then its wholes."""
    base, row_z, row_x, row_y = 0, _read(sums, 1, 2), _read(skip(sums, 4), 1, 2), _read(skip(sums, 8), 1, 2)
    while True:
        digit = _read(skip(old, base), step.old_z, step.old_x)
        _, z, x, y = _read(skip(d_new, base), step.new_z, step.new_x)
        row_z, row_x, row_y = _add(row_z, z, digit), _add(row_x, x, digit), _add(row_y, y, digit)
        base = next_subset(base, step.free)
        if base == 0:
            break
    _write(sums, 1, 2, row_z)
    _write(skip(sums, 4), 1, 2, row_x)
    _write(skip(sums, 8), 1, 2, row_y)
    carry_all(skip(sums, MAP_SIZE), sums, MAP_SIZE)


@kernel
def permute(
    step: Step, outer: int, targets: Pointer, sources: Pointer, factors: Pointer, old: Pointer, new: Pointer
) -> None:
    """With `targets` and `sources` exchanged, this is its own transpose.

    If the first wire's X bit is one of the block's `outer` bits, only the half of the pairs with its value applies.
    """
    first = N_PAIRS // 2 if outer & step.old_x else 0
    for pair in range(first, first + (N_PAIRS // 2 if step.old_x else N_PAIRS), 4):  # four fit in registers
        source, target, factor = skip(sources, pair), skip(targets, pair), skip(factors, pair)
        reads = skip(old, source[0]), skip(old, source[1]), skip(old, source[2]), skip(old, source[3])
        writes = skip(new, target[0]), skip(new, target[1]), skip(new, target[2]), skip(new, target[3])
        a, b, c, d, base = splat(factor[0]), splat(factor[1]), splat(factor[2]), splat(factor[3]), 0
        while True:
            moved = a * reads[0][base], b * reads[1][base], c * reads[2][base], d * reads[3][base]
            writes[0][base], writes[1][base], writes[2][base], writes[3][base] = moved
            base = next_subset(base, step.free)
            if base == 0:
                break


@kernel
def copy(source: Pointer, source_bits: int, target: Pointer, target_bits: int) -> None:
    """The coefficients whose numbers lie within one mask, in order, to those within another that has as many bits."""
    read, written = 0, 0
    while True:
        target[written] = source[read]
        read, written = next_subset(read, source_bits), next_subset(written, target_bits)
        if read == 0:
            return
