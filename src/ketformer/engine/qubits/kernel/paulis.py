"""The CPU kernel for Pauli expectations, on tiles laid out as in `passes`.

On those reals a Pauli string only moves entries and flips signs: entry r goes to r ^ flips, with the sign of the
parity of r & signs, and one more sign for the whole string.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Array, Float
from numpy.typing import NDArray

from ketformer.engine.native.launch import launch, share_out
from ketformer.engine.native.memory import Pointer, bit_count, floats, inlined, integers, kernel, skip
from ketformer.engine.native.simd import LANES, clear, splat
from ketformer.engine.native.strips import read_columns, write_columns


def _table(paulis: Sequence[str], n_qubits: int) -> NDArray[np.int32]:
    def mask(pauli: str, letters: str) -> int:
        return sum(2 << n_qubits - 1 - wire for wire, letter in enumerate(pauli) if letter in letters)

    halves = (divmod(pauli.count("Y"), 2) for pauli in paulis)  # each Y brings a factor of i
    rows = [
        (mask(p, "XY") + odd, mask(p, "YZ") + odd, (-1) ** pairs)
        for p, (pairs, odd) in zip(paulis, halves, strict=True)
    ]
    return np.array(rows, np.int32)


@inlined
def _columns(sizes: Pointer, chunk: int) -> range:
    return range(chunk * sizes[3] * LANES, min((chunk + 1) * sizes[3] * LANES, sizes[1]), LANES)


@kernel
def forward_kernel(sizes: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Takes the table and the states. Gives the expectations."""
    height, batch, count, table = sizes[0], sizes[1], sizes[2], integers(buffers[0])
    factors, psi, results = scratch, skip(scratch, 2), skip(scratch, 2 + height)
    factors[0], factors[1] = splat(1.0), splat(-1.0)
    for column in _columns(sizes, chunk):
        read_columns(psi, floats(buffers[1]), height, batch, column)
        for pauli in range(count):
            flips, signs, real, imaginary = table[3 * pauli], table[3 * pauli + 1], splat(0.0), splat(0.0)
            for row in range(0, height, 2):
                factor, partner = factors[bit_count(row & signs) & 1], row ^ flips
                real += factor * psi[row] * psi[partner]
                imaginary += factor * psi[row + 1] * psi[partner ^ 1]
            results[pauli] = table[3 * pauli + 2] * (real + factors[signs & 1] * imaginary)
        write_columns(floats(buffers[2]), results, count, batch, column)


@kernel
def backward_kernel(sizes: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Takes the table, the states and the expectations' gradient. Gives the states' gradient."""
    height, batch, count, table = sizes[0], sizes[1], sizes[2], integers(buffers[0])
    factors, psi, slopes, lam = scratch, skip(scratch, 2), skip(scratch, 2 + height), skip(scratch, 2 + height + count)
    for column in _columns(sizes, chunk):
        read_columns(psi, floats(buffers[1]), height, batch, column)
        read_columns(slopes, floats(buffers[2]), count, batch, column)
        clear(lam, height)
        for pauli in range(count):
            flips, signs, slope = table[3 * pauli], table[3 * pauli + 1], 2 * table[3 * pauli + 2] * slopes[pauli]
            factors[0], factors[1] = slope, -slope
            for row in range(0, height, 2):
                parity, partner = bit_count(row & signs) & 1, row ^ flips
                lam[partner] += factors[parity] * psi[row]
                lam[partner ^ 1] += factors[parity ^ signs & 1] * psi[row + 1]
        write_columns(floats(buffers[3]), lam, height, batch, column)


def _launch(paulis: Sequence[str], states: Float[Array, "2*amplitudes batch"], *d_result: Array) -> list[Array]:
    (height, batch), count = states.shape, len(paulis)
    per_chunk, n_chunks = share_out(-(-batch // LANES), 2 * height * (count + 1))
    return launch(
        backward_kernel if d_result else forward_kernel,
        [height, batch, count, per_chunk],
        [_table(paulis, height.bit_length() - 2), states, *d_result],
        [states.shape if d_result else (count, batch)],
        n_chunks=n_chunks,
        scratch=2 + (1 + len(d_result)) * height + count,
    )


def forward(paulis: Sequence[str], states: Array) -> list[Array]:
    return _launch(paulis, states)


def backward(paulis: Sequence[str], states: Array, _: Array, d_result: Array) -> list[Array]:
    return _launch(paulis, states, d_result)
