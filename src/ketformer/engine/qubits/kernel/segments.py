"""The kernel's entry points for Pauli expectations in stored states, which are laid out as in `tiles`.

They walk a state in segments. A Pauli string pairs each segment with one other, or with itself.
"""

from ketformer.engine.native.memory import Pointer, bit_count, floats, inlined, integers, kernel, skip
from ketformer.engine.native.simd import LANES, Vector, clear, load, store, total
from ketformer.engine.native.sums import TERMS, carry_all
from ketformer.engine.qubits.kernel import lanes, paulis, z_strings
from ketformer.engine.qubits.kernel.lanes import LANE_BITS

_HEIGHT, _N_PAULIS, _SEGMENTS_PER_CHUNK, _CHUNKS_PER_STATE = range(4)  # the header. A segment has HEIGHT vectors.
_OWN, _PARTNER, _GRADIENT, _SPARE, _SUMS = 0, TERMS, 2 * TERMS, 3 * TERMS, 3 * TERMS + z_strings.SPARE  # the scratch
MAX_HEIGHT = TERMS


def scratch_size(n_paulis: int) -> int:
    return _SUMS + 2 * n_paulis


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
) -> tuple[Pointer, int, int, int]:
    """What the string maps onto the segment in the scratch, its flips and signs of rows, and the segment's sign."""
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
    return source, flips, signs, 1 - 2 * parity


@inlined
def _lane_signs(pauli: Pointer, height: int) -> Vector:
    return lanes.parity_signs(_split(pauli[1], height)[2]) * pauli[2]


@kernel
def forward(header: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Takes the strings and the states. Gives each chunk's part of each expectation."""
    table, states, results = integers(buffers[0]), floats(buffers[1]), floats(buffers[2])
    height, count, length = header[_HEIGHT], header[_N_PAULIS], header[_SEGMENTS_PER_CHUNK]
    own, spare, wholes, parts = (
        skip(scratch, _OWN),
        skip(scratch, _SPARE),
        skip(scratch, _SUMS),
        skip(scratch, _SUMS + count),
    )
    clear(wholes, 2 * count)
    for segment in range(chunk * length, (chunk + 1) * length):
        _read(own, states, segment, height)
        if z_strings.serves_any(table, count, height):
            z_strings.add_expectations(own, height, segment * height // 2, table, count, 1 + LANE_BITS, parts, spare)
        for number in range(count):
            pauli = skip(table, paulis.PAULI_WIDTH * number)
            if not z_strings.serves(pauli, height):
                source, flips, signs, sign = _partner(states, segment, height, pauli, scratch)
                parts[number] += sign * paulis.expectation(source, own, height, flips, signs, spare)
        carry_all(wholes, parts, count)
    for number in range(count):
        results[chunk * count + number] = total(
            wholes[number] * _lane_signs(skip(table, paulis.PAULI_WIDTH * number), height)
        )


@kernel
def backward(header: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Takes the same and the expectations' gradients. Gives the states' gradients."""
    table, states, d_states = integers(buffers[0]), floats(buffers[1]), floats(buffers[3])
    height, count, length = header[_HEIGHT], header[_N_PAULIS], header[_SEGMENTS_PER_CHUNK]
    own, lam, spare, gradients = (
        skip(scratch, _OWN),
        skip(scratch, _GRADIENT),
        skip(scratch, _SPARE),
        skip(scratch, _SUMS),
    )
    for number in range(count):
        gradient = floats(buffers[2])[chunk // header[_CHUNKS_PER_STATE] * count + number]
        gradients[number] = gradient * _lane_signs(skip(table, paulis.PAULI_WIDTH * number), height)
    for segment in range(chunk * length, (chunk + 1) * length):
        _read(own, states, segment, height)
        if z_strings.serves_any(table, count, height):
            z_strings.set_gradients(
                own, lam, height, segment * height // 2, table, count, 1 + LANE_BITS, gradients, spare
            )
        else:
            clear(lam, height)
        for number in range(count):
            pauli = skip(table, paulis.PAULI_WIDTH * number)
            if not z_strings.serves(pauli, height):
                source, flips, signs, sign = _partner(states, segment, height, pauli, scratch)
                paulis.add_gradient(source, lam, height, flips, signs, spare, sign * gradients[number])
        for row in range(height):
            store(d_states, (segment * height + row) * LANES, lam[row])
