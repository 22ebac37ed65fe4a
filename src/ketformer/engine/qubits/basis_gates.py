"""Rewrite any circuit in the gates that noise, cost and export count: Rx, Ry, Rz, H and CNOT."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

from ketformer.circuit import Circuit, Gate, cnot
from ketformer.circuit.templates.multiplexing import multiplexed_gate, parities
from ketformer.engine.qubits.plan import elementary

TO_Z = {"X": ("h", None), "Y": ("rx", math.pi / 2)}  # the gate that comes before a measurement in each basis


def _rewritten(gate: Gate) -> Iterator[Gate]:
    if gate.name == "h" and not gate.controls:
        yield Gate("h", gate.wires)
        return
    if gate.name == "x" and not gate.controls:
        yield Gate("rx", gate.wires, math.pi)
        return
    for part in elementary(gate):
        name, wires, controls, angle = part.name, part.wires, part.controls, part.angle
        if angle is None and len(controls) == 1:
            yield cnot(*controls, *wires)
        elif angle is None:
            yield from (Gate("h", wires), *_rewritten(Gate("z", wires, controls=controls)), Gate("h", wires))
        elif name == "rzz":
            yield from (cnot(*wires), Gate("rz", wires[1:], angle), cnot(*wires))
        elif name != "gphase":  # a control is an index that chooses the angle 0 unless it is all ones
            terms = [angle * (int(sign) / 2 ** len(controls)) for sign in parities(len(controls))[-1]]
            yield from multiplexed_gate(Gate(name, wires, angle), controls, terms)


@lru_cache(maxsize=256)
def in_basis_gates(circuit: Circuit) -> Circuit:
    """The same circuit up to a global phase, so this comes last: nothing may control the result."""
    return Circuit(circuit.n_qubits, chain.from_iterable(map(_rewritten, circuit.gates)))
