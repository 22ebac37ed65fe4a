"""Weakened circuits, to show whether the quantum part of a model matters."""

from dataclasses import replace

from ketformer.circuit.circuit import Circuit
from ketformer.circuit.gates import Gate, Slot


def without_entanglers(circuit: Circuit) -> Circuit:
    """Keep the one-qubit gates. Their slots close up, in their old order."""
    gates = [gate for gate in circuit.gates if len(gate.touched) < 2]
    used = sorted({gate.angle.index for gate in gates if isinstance(gate.angle, Slot)})
    place = {index: position for position, index in enumerate(used)}
    return Circuit(
        circuit.n_qubits,
        (
            replace(g, angle=Slot(place[g.angle.index], g.angle.scale)) if isinstance(g.angle, Slot) else g
            for g in gates
        ),
    )


def _localised(gate: Gate) -> Gate:
    if not gate.wires:  # a controlled global phase is a phase on its controls
        return replace(gate, name="p", wires=gate.controls[-1:], controls=())
    name = gate.name if len(gate.wires) == 1 else "r" + gate.name[-1]
    return replace(gate, name=name, wires=gate.wires[-1:], controls=())


def with_local_gates(circuit: Circuit) -> Circuit:
    """No entanglement, but every angle: a rotation of several qubits acts on its last alone, and CNOTs are dropped."""
    gates = (gate for gate in circuit.gates if len(gate.touched) < 2 or gate.angle is not None)
    return Circuit(circuit.n_qubits, (gate if len(gate.touched) < 2 else _localised(gate) for gate in gates))
