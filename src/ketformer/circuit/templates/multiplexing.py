"""Run one circuit with angles that an index register chooses.

An angle that depends on the index j is a sum of terms w_m (-1)^(m . j), one for each mask m. CNOTs from the index
flip a rotation's sign, so a walk through the masks in Gray-code order costs one CNOT a term.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import NDArray

from ketformer.circuit.circuit import Circuit
from ketformer.circuit.gates import Angle, Gate, Slot, cnot


def index_wires(n_choices: int) -> int:
    return (n_choices - 1).bit_length()


def parities(n_bits: int) -> NDArray[np.int8]:
    """(-1)^(m . j) for all pairs of numbers with `n_bits` bits."""
    numbers = np.arange(2**n_bits)
    return 1 - 2 * (np.bitwise_count(numbers[:, None] & numbers) % 2).astype(np.int8)


def multiplexed_angles(choices: Float[Array, "*shape choices angles"]) -> Float[Array, "*shape slots"]:
    """The slots that give each index its own row of angles. Indices past the last row get zeros."""
    *shape, n_choices, n_angles = choices.shape
    signs = parities(index_wires(n_choices))[:n_choices].astype(choices.dtype)
    terms = jnp.einsum("...ja,jm->...am", choices, signs / signs.shape[1], precision="highest")
    return terms.reshape(*shape, n_angles * signs.shape[1])


def multiplexed_gate(gate: Gate, index: Sequence[int], terms: Sequence[Angle]) -> Iterator[Gate]:
    """`gate`, with the angle that the `index` wires choose. `terms` has an entry for each mask."""
    name, wires = gate.name, gate.wires
    if not index:
        yield replace(gate, angle=terms[0])
    elif name == "p":
        yield from multiplexed_gate(replace(gate, name="gphase", wires=(), controls=gate.touched), index, terms)
    elif name == "gphase":  # the masks that hold the last index wire rotate that wire about Z
        rotation = replace(gate, name="rz", wires=(index[-1],))
        yield from multiplexed_gate(rotation, index[:-1], [term * -2 for term in terms[1::2]])
        yield from multiplexed_gate(gate, index[:-1], terms[::2])
    elif name == "rzz":
        rotation = replace(gate, name="rz", wires=wires[1:])
        yield from (cnot(*wires), *multiplexed_gate(rotation, index, terms), cnot(*wires))
    elif name.startswith("rx"):  # a CNOT would commute with it
        rotation, hadamard = replace(gate, name="rz" + name[2:]), Gate("h", wires[:1])
        yield from (hadamard, *multiplexed_gate(rotation, index, terms), hadamard)
    else:
        masks = [step ^ step >> 1 for step in range(len(terms))]
        for mask, following in zip(masks, [*masks[1:], 0], strict=True):
            yield replace(gate, angle=terms[mask])
            yield cnot(index[-(mask ^ following).bit_length()], wires[0])


@lru_cache(maxsize=256)
def multiplexed(circuit: Circuit, n_index: int, chosen: tuple[bool, ...] | None = None) -> Circuit:
    """SELECT: `circuit`, followed by `n_index` wires that choose its angles. Gates without a choice stay as they are.

    Each `chosen` slot, and by default every slot, becomes 2 ** n_index slots, which `multiplexed_angles` fills.
    """
    chosen = (True,) * circuit.n_angles if chosen is None else chosen
    starts = [0, *accumulate(2**n_index if is_chosen else 1 for is_chosen in chosen)]
    index, gates = range(circuit.n_qubits, circuit.n_qubits + n_index), list[Gate]()
    for gate in circuit.gates:
        if isinstance(slot := gate.angle, Slot):
            terms = [Slot(number, slot.scale) for number in range(*starts[slot.index : slot.index + 2])]
            gates += multiplexed_gate(gate, index if chosen[slot.index] else (), terms)
        else:
            gates.append(gate)
    return Circuit(circuit.n_qubits + n_index, gates)
