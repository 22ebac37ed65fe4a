"""Passes for a layer of commuting Z rotations, which is one diagonal matrix. Tiles are laid out as in `passes`.

A diagonal that all lanes share is packed: its lanes stand for an amplitude's lowest bits, not for different circuits.
"""

from ketformer.engine.native.memory import Pointer, inlined, kernel, skip
from ketformer.engine.native.simd import LANES, Vector, lanes_of, splat
from ketformer.engine.native.sums import TERMS, carry
from ketformer.engine.qubits.kernel.lanes import LANE_BITS, lane_signs


@inlined
def pack_string(key: int, n_qubits: int) -> tuple[int, Vector]:
    """A Z string's key among the bits that are not packed, and its sign in each lane."""
    high, low, n_left = key // n_qubits, key % n_qubits, n_qubits - LANE_BITS
    if high == n_qubits:
        return n_left * n_left, splat(1.0)
    signs = lane_signs(high) if high == low else lane_signs(high) * lane_signs(low)
    if high < LANE_BITS:
        return n_left * n_left, signs
    return (high - LANE_BITS) * n_left + (high if low < LANE_BITS else low) - LANE_BITS, signs


@inlined
def multiply(values: Pointer, index: int, real: Vector, imaginary: Vector) -> None:
    a, b = values[2 * index], values[2 * index + 1]
    values[2 * index], values[2 * index + 1] = a * real - b * imaginary, a * imaginary + b * real


@inlined
def _split(values: Pointer, index: int, size: int, real: Vector, imaginary: Vector) -> None:
    """Give an entry one more bit: it gains the factor where that bit is 0, and the conjugate where it is 1."""
    a, b, high = values[2 * index], values[2 * index + 1], 2 * (index + size)
    values[2 * index], values[2 * index + 1] = a * real - b * imaginary, b * real + a * imaginary
    values[high], values[high + 1] = a * real + b * imaginary, b * real - a * imaginary


@kernel
def build_diagonal(diagonal: Pointer, factors: Pointer, n_qubits: int) -> None:
    """Multiply out the Z strings' `factors`, laid out by `pair_key`, one bit at a time: no sine per amplitude."""
    diagonal[0], diagonal[1] = factors[2 * n_qubits * n_qubits], factors[2 * n_qubits * n_qubits + 1]
    for high in range(n_qubits):
        size, row = 1 << high, skip(factors, 2 * high * n_qubits)
        upper = skip(diagonal, 2 * size)  # first holds what the strings that end on this bit contribute
        upper[0], upper[1] = row[2 * high], row[2 * high + 1]
        for low in range(high):
            real, imaginary = row[2 * low], row[2 * low + 1]
            for index in range(1 << low):
                _split(upper, index, 1 << low, real, imaginary)
        for index in range(size):
            _split(diagonal, index, size, upper[2 * index], upper[2 * index + 1])


@inlined
def apply_diagonal(psi: Pointer, diagonal: Pointer, packed: bool, size: int) -> None:
    if not packed:
        for index in range(size):
            multiply(psi, index, diagonal[2 * index], diagonal[2 * index + 1])
        return
    for high in range(size >> LANE_BITS):
        entries, part = lanes_of(skip(diagonal, 2 * high)), skip(psi, 2 * LANES * high)
        for low in range(LANES):
            multiply(part, low, splat(entries[low]), splat(entries[LANES + low]))


@inlined
def _undo_entry(psi: Pointer, lam: Pointer, index: int, real: Vector, imaginary: Vector) -> Vector:
    share = lam[2 * index] * psi[2 * index + 1] - lam[2 * index + 1] * psi[2 * index]
    multiply(psi, index, real, -imaginary)
    multiply(lam, index, real, -imaginary)
    return share


@inlined
def undo_diagonal(
    psi: Pointer, lam: Pointer, diagonal: Pointer, packed: bool, gradients: Pointer, size: int, weight: Vector
) -> None:
    """Undo a diagonal, and add each amplitude's weighted share of Im <lam|psi> to `gradients`."""
    if not packed:
        for index in range(size):
            gradients[index] += weight * _undo_entry(psi, lam, index, diagonal[2 * index], diagonal[2 * index + 1])
        return
    for high in range(size >> LANE_BITS):
        entries = lanes_of(skip(diagonal, 2 * high))
        for low in range(LANES):
            index = high * LANES + low
            gradients[index] += weight * _undo_entry(psi, lam, index, splat(entries[low]), splat(entries[LANES + low]))


@kernel
def fold_gradients(string_gradients: Pointer, gradients: Pointer, n_qubits: int) -> None:
    """Sum `gradients` with the signs of each Z string, retracing `build_diagonal`. This overwrites `gradients`."""
    for high in range(n_qubits - 1, -1, -1):
        upper = skip(gradients, 1 << high)
        for index in range(1 << high):
            gradients[index], upper[index] = gradients[index] + upper[index], gradients[index] - upper[index]
        for low in range(high - 1, -1, -1):
            whole = signed = splat(0.0)
            for first in range(0, 1 << low, TERMS):
                for index in range(first, min(first + TERMS, 1 << low)):
                    zero, one = upper[index], upper[index + (1 << low)]
                    upper[index], signed = zero + one, signed + (zero - one)
                whole, signed = carry(whole, signed)
            string_gradients[high * n_qubits + low] = whole
        string_gradients[high * n_qubits + high] = upper[0]
    string_gradients[n_qubits * n_qubits] = gradients[0]
