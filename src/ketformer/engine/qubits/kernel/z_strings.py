"""Passes for all the Pauli strings that have only I and Z, at once. Tiles are laid out as in `passes`.

The Walsh-Hadamard transform of a run of probabilities gives their sum under every pattern of signs. A string then
costs one term for each run, not one for each amplitude.
"""

from ketformer.engine.native.memory import Pointer, bit_count, inlined, kernel, skip
from ketformer.engine.native.simd import clear, splat
from ketformer.engine.qubits.kernel.paulis import PAULI_WIDTH

RUN = 16  # amplitudes
SPARE = RUN + 2  # vectors


@inlined
def serves(pauli: Pointer, height: int) -> bool:
    return pauli[0] == 0 and height >= 2 * RUN


@inlined
def serves_any(table: Pointer, count: int, height: int) -> bool:
    found = False
    for number in range(count):
        found |= serves(skip(table, PAULI_WIDTH * number), height)
    return found


@inlined
def _butterflies(values: Pointer, bit: int) -> None:
    for pair in range(RUN // 2):
        low = pair + (pair & -bit)
        zero, one = values[low], values[low + bit]
        values[low], values[low + bit] = zero + one, zero - one


@inlined
def _transform(values: Pointer) -> None:
    _butterflies(values, 1)
    _butterflies(values, 2)
    _butterflies(values, 4)
    _butterflies(values, 8)


@kernel
def add_expectations(
    psi: Pointer, height: int, first: int, table: Pointer, count: int, shift: int, sums: Pointer, spare: Pointer
) -> None:
    """`psi` starts at amplitude `first` of its state. Shifted right, a string's signs are a mask of amplitudes."""
    spare[RUN], spare[RUN + 1] = splat(1.0), splat(-1.0)  # a look-up, since a branch on parity would be mispredicted
    for start in range(0, height // 2, RUN):
        part = skip(psi, 2 * start)
        for index in range(RUN):
            spare[index] = part[2 * index] * part[2 * index] + part[2 * index + 1] * part[2 * index + 1]
        _transform(spare)
        for number in range(count):
            if table[PAULI_WIDTH * number] == 0:
                mask = table[PAULI_WIDTH * number + 1] >> shift
                sums[number] += spare[RUN + (bit_count(first + start & mask) & 1)] * spare[mask & RUN - 1]


@kernel
def set_gradients(
    psi: Pointer,
    lam: Pointer,
    height: int,
    first: int,
    table: Pointer,
    count: int,
    shift: int,
    gradients: Pointer,
    spare: Pointer,
) -> None:
    """Fill `lam` from the `gradients` of the expectations."""
    spare[RUN], spare[RUN + 1] = splat(2.0), splat(-2.0)
    for start in range(0, height // 2, RUN):
        clear(spare, RUN)
        for number in range(count):
            if table[PAULI_WIDTH * number] == 0:
                mask = table[PAULI_WIDTH * number + 1] >> shift
                spare[mask & RUN - 1] += spare[RUN + (bit_count(first + start & mask) & 1)] * gradients[number]
        _transform(spare)
        source, target = skip(psi, 2 * start), skip(lam, 2 * start)
        for index in range(RUN):
            factor = spare[index]
            target[2 * index], target[2 * index + 1] = factor * source[2 * index], factor * source[2 * index + 1]
