"""Passes over a tile: LANES state vectors side by side, with amplitude a's real part at 2a and imaginary at 2a + 1.

`psi` is the state. Going backward, `lam` is the loss's gradient at the same point of the circuit, and a rotation
about P there has the slope Im <lam|P|psi> / 2 (adjoint differentiation).
"""

from ketformer.engine.native.memory import Pointer, inlined, kernel, skip
from ketformer.engine.native.simd import Vector, splat

Quaternion = tuple[Vector, Vector, Vector, Vector]  # (w, x, y, z) is the matrix w - i (x X + y Y + z Z)


@inlined
def _next_subset(index: int, mask: int) -> int:
    """Count through the numbers whose bits all lie in `mask`. After the last comes 0."""
    return (index - mask) & mask


@inlined
def _turn_pair(tile: Pointer, i: int, j: int, matrix: Quaternion) -> None:
    w, x, y, z = matrix
    ar, ai, br, bi = tile[i], tile[i + 1], tile[j], tile[j + 1]
    tile[i] = w * ar + z * ai - y * br + x * bi
    tile[i + 1] = w * ai - z * ar - y * bi - x * br
    tile[j] = y * ar + x * ai + w * br - z * bi
    tile[j + 1] = y * ai - x * ar + w * bi + z * br


@inlined
def turn(psi: Pointer, target: int, controls: int, free: int, matrix: Quaternion) -> None:
    psi, i = skip(psi, 2 * controls), 0
    while True:
        _turn_pair(psi, i, i + 2 * target, matrix)
        i = _next_subset(i, 2 * free)
        if i == 0:
            return


@inlined
def pauli_slopes(psi: Pointer, lam: Pointer, target: int, controls: int, free: int) -> tuple[Vector, Vector, Vector]:
    """Im <lam|P|psi> for X, Y and Z on the target."""
    psi, lam, i = skip(psi, 2 * controls), skip(lam, 2 * controls), 0
    x0 = x1 = y0 = y1 = z0 = z1 = splat(0.0)  # two sums each, so that additions need not wait for each other
    while True:
        j = i + 2 * target
        ar, ai, br, bi = psi[i], psi[i + 1], psi[j], psi[j + 1]
        ur, ui, vr, vi = lam[i], lam[i + 1], lam[j], lam[j + 1]
        x0, y0, z0 = x0 + ur * bi - ui * br, y0 + ur * br + ui * bi, z0 + ur * ai - ui * ar
        x1, y1, z1 = x1 + vr * ai - vi * ar, y1 + vr * ar + vi * ai, z1 + vr * bi - vi * br
        i = _next_subset(i, 2 * free)
        if i == 0:
            return x0 + x1, y1 - y0, z0 - z1


@kernel
def flip(psi: Pointer, target: int, controls: int, free: int) -> None:
    psi, i = skip(psi, 2 * controls), 0
    while True:
        j = i + 2 * target
        psi[i], psi[i + 1], psi[j], psi[j + 1] = psi[j], psi[j + 1], psi[i], psi[i + 1]
        i = _next_subset(i, 2 * free)
        if i == 0:
            return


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
def shift(psi: Pointer, diagonal: Pointer, size: int) -> None:
    for index in range(size):
        multiply(psi, index, diagonal[2 * index], diagonal[2 * index + 1])


@inlined
def unshift(psi: Pointer, lam: Pointer, diagonal: Pointer, slopes: Pointer, size: int) -> None:
    """Undo a diagonal, and add each amplitude's share of Im <lam|psi> to `slopes`."""
    for index in range(size):
        slopes[index] = slopes[index] + lam[2 * index] * psi[2 * index + 1] - lam[2 * index + 1] * psi[2 * index]
        real, imaginary = diagonal[2 * index], -diagonal[2 * index + 1]
        multiply(psi, index, real, imaginary)
        multiply(lam, index, real, imaginary)


@kernel
def fold_slopes(string_slopes: Pointer, slopes: Pointer, n_qubits: int) -> None:
    """Sum `slopes` with the signs of each Z string, retracing `build_diagonal`. This overwrites `slopes`."""
    for high in range(n_qubits - 1, -1, -1):
        upper = skip(slopes, 1 << high)
        for index in range(1 << high):
            slopes[index], upper[index] = slopes[index] + upper[index], slopes[index] - upper[index]
        for low in range(high - 1, -1, -1):
            signed = splat(0.0)
            for index in range(1 << low):
                zero, one = upper[index], upper[index + (1 << low)]
                upper[index], signed = zero + one, signed + (zero - one)
            string_slopes[high * n_qubits + low] = signed
        string_slopes[high * n_qubits + high] = upper[0]
    string_slopes[n_qubits * n_qubits] = slopes[0]
