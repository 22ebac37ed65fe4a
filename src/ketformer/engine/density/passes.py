"""Passes over the Pauli coefficients of LANES circuits side by side, for the steps of `tables`.

A one-wire map is twelve vectors: the rows of Z, X and Y in its transfer matrix. The row of I is always (1, 0, 0, 0).
"""

from ketformer.engine.density.tables import Step
from ketformer.engine.native.memory import Pointer, inlined, kernel, next_subset, skip
from ketformer.engine.native.simd import Vector, clear, splat
from ketformer.engine.native.sums import TERMS, add_all, carry_all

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
def map_gradient(step: Step, old: Pointer, d_new: Pointer, d_matrix: Pointer) -> None:
    """`d_matrix` is room for two maps, of which the first gets the gradient."""
    base, wholes = 0, skip(d_matrix, MAP_SIZE)
    clear(d_matrix, 2 * MAP_SIZE)
    while True:
        row_z, row_x, row_y = _read(d_matrix, 1, 2), _read(skip(d_matrix, 4), 1, 2), _read(skip(d_matrix, 8), 1, 2)
        while True:
            digit = _read(skip(old, base), step.old_z, step.old_x)
            _, z, x, y = _read(skip(d_new, base), step.new_z, step.new_x)
            row_z, row_x, row_y = _add(row_z, z, digit), _add(row_x, x, digit), _add(row_y, y, digit)
            base = next_subset(base, step.free)
            if base & TERMS - 1 == 0:
                break
        _write(d_matrix, 1, 2, row_z)
        _write(skip(d_matrix, 4), 1, 2, row_x)
        _write(skip(d_matrix, 8), 1, 2, row_y)
        if base == 0:
            add_all(d_matrix, wholes, MAP_SIZE)
            return
        carry_all(wholes, d_matrix, MAP_SIZE)


@kernel
def permute(free: int, targets: Pointer, sources: Pointer, factors: Pointer, old: Pointer, new: Pointer) -> None:
    """With `targets` and `sources` exchanged, this is its own transpose."""
    base = 0
    while True:
        read, written = skip(old, base), skip(new, base)
        for pair in range(N_PAIRS):
            written[targets[pair]] = factors[pair] * read[sources[pair]]
        base = next_subset(base, free)
        if base == 0:
            return
