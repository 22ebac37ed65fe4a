"""The kernel's entry points for Pauli expectations in stored states, which are laid out as in `tiles`.

They walk a state in segments. A Pauli string pairs each segment with one other, or with itself.
"""

from ketformer.engine.native.memory import Pointer, bit_count, floats, inlined, integers, kernel, skip
from ketformer.engine.native.simd import LANES, Vector, clear, load, store, total
from ketformer.engine.native.sums import TERMS
from ketformer.engine.qubits.kernel import lanes, paulis
from ketformer.engine.qubits.kernel.lanes import LANE_BITS

_HEIGHT, _N_PAULIS, _SEGMENTS_PER_CHUNK, _CHUNKS_PER_STATE = range(4)  # the header. A segment has HEIGHT vectors.
_OWN, _PARTNER, _GRADIENT, _FACTORS, _SUMS = 0, TERMS, 2 * TERMS, 3 * TERMS, 3 * TERMS + 2  # the scratch
MAX_HEIGHT = TERMS


def scratch_size(n_paulis: int) -> int:
    return _SUMS + n_paulis


@kernel
def _read(target: Pointer, states: Pointer, segment: int, height: int) -> None:
    for row in range(height):
        target[row] = load(states, (segment * height + row) * LANES)


@inlined
def _split(mask: int, height: int) -> tuple[int, int, int]:
    """A mask of `pauli_table` as its bits for the segment, the row and the lane."""
    rows = (mask >> LANE_BITS & ~1) | (mask & 1)
    return rows // height, rows % height, mask >> 1 & LANES - 1


@inlined
def _partner(
    states: Pointer, segment: int, height: int, pauli: Pointer, scratch: Pointer
) -> tuple[Pointer, int, int, Vector]:
    """What the string maps onto the segment in the scratch, its flips and signs of rows, and a sign for each lane."""
    segment_flips, flips, lane_flips = _split(pauli[0], height)
    segment_signs, signs, lane_signs = _split(pauli[1], height)
    source, spare = skip(scratch, _OWN), skip(scratch, _PARTNER)
    if segment_flips:
        _read(spare, states, segment ^ segment_flips, height)
        source = spare
    for bit in range(LANE_BITS):
        if lane_flips >> bit & 1:
            lanes.flip(spare, source, height, bit)
            source = spare
    parity = bit_count((segment ^ segment_flips) & segment_signs) + bit_count(lane_flips & lane_signs) & 1
    return source, flips, signs, lanes.parity_signs(lane_signs) * (pauli[2] * (1 - 2 * parity))


@kernel
def forward(header: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Takes the strings and the states. Gives each chunk's part of each expectation."""
    table, states, parts = integers(buffers[0]), floats(buffers[1]), floats(buffers[2])
    height, count, length = header[_HEIGHT], header[_N_PAULIS], header[_SEGMENTS_PER_CHUNK]
    own, factors, sums = skip(scratch, _OWN), skip(scratch, _FACTORS), skip(scratch, _SUMS)
    clear(sums, count)
    for segment in range(chunk * length, (chunk + 1) * length):
        _read(own, states, segment, height)
        for number in range(count):
            pauli = skip(table, paulis.PAULI_WIDTH * number)
            source, flips, signs, sign = _partner(states, segment, height, pauli, scratch)
            sums[number] += sign * paulis.expectation(source, own, height, flips, signs, factors)
    for number in range(count):
        parts[chunk * count + number] = total(sums[number])


@kernel
def backward(header: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Takes the same and the expectations' gradients. Gives the states' gradients."""
    table, states, d_states = integers(buffers[0]), floats(buffers[1]), floats(buffers[3])
    height, count, length = header[_HEIGHT], header[_N_PAULIS], header[_SEGMENTS_PER_CHUNK]
    gradients = skip(floats(buffers[2]), chunk // header[_CHUNKS_PER_STATE] * count)
    lam, factors = skip(scratch, _GRADIENT), skip(scratch, _FACTORS)
    for segment in range(chunk * length, (chunk + 1) * length):
        _read(skip(scratch, _OWN), states, segment, height)
        clear(lam, height)
        for number in range(count):
            pauli = skip(table, paulis.PAULI_WIDTH * number)
            source, flips, signs, sign = _partner(states, segment, height, pauli, scratch)
            paulis.add_gradient(source, lam, height, flips, signs, factors, sign * gradients[number])
        for row in range(height):
            store(d_states, (segment * height + row) * LANES, lam[row])
