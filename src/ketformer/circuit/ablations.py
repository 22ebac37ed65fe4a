"""Weakened circuits, to show whether the quantum part of a model matters."""

from dataclasses import replace

from ketformer.circuit.circuit import Circuit
from ketformer.circuit.gates import Slot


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
