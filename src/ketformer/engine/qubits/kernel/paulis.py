"""Passes for Pauli expectations. Tiles are laid out as in `passes`.

On those reals a Pauli string only moves entries and flips signs: entry r goes to r ^ flips, with the sign of the
parity of r & signs, and one more sign for the whole string.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ketformer.engine.native.memory import Pointer, bit_count, kernel
from ketformer.engine.native.simd import Vector, splat
from ketformer.engine.native.sums import TERMS, carry

PAULI_WIDTH = 3


def pauli_table(paulis: Sequence[str], n_qubits: int) -> NDArray[np.int32]:
    def row(pauli: str) -> tuple[int, int, int]:
        pairs, odd = divmod(pauli.count("Y"), 2)  # each Y brings a factor of i
        flips, signs = (
            sum(2 << n_qubits - 1 - wire for wire, letter in enumerate(pauli) if letter in own) for own in ("XY", "YZ")
        )
        return flips + odd, signs + odd, (-1) ** pairs

    return np.array(list(map(row, paulis)), np.int32).reshape(-1, PAULI_WIDTH)


@kernel
def expectation(psi: Pointer, bra: Pointer, height: int, flips: int, signs: int, factors: Pointer) -> Vector:
    """Re <bra|P|psi>, without the whole string's sign. `factors` is room for two vectors."""
    whole, real = splat(0.0), splat(0.0)
    factors[0], factors[1] = splat(1.0), splat(-1.0)
    for first in range(0, height, TERMS):
        imaginary = splat(0.0)
        for row in range(first, min(first + TERMS, height), 2):
            factor, partner = factors[bit_count(row & signs) & 1], row ^ flips
            real += factor * psi[row] * bra[partner]
            imaginary += factor * psi[row + 1] * bra[partner ^ 1]
        whole, real = carry(whole, real + factors[signs & 1] * imaginary)
    return whole


@kernel
def add_gradient(
    psi: Pointer, lam: Pointer, height: int, flips: int, signs: int, factors: Pointer, gradient: Vector
) -> None:
    """`gradient` is that of the expectation, times the whole string's sign."""
    factors[0], factors[1] = 2 * gradient, -2 * gradient
    for row in range(0, height, 2):
        parity, partner = bit_count(row & signs) & 1, row ^ flips
        lam[partner] += factors[parity] * psi[row]
        lam[partner ^ 1] += factors[parity ^ signs & 1] * psi[row + 1]
