"""Trainable circuits that several models share."""

from functools import cache
from itertools import combinations, count

from ketformer.circuit.circuit import Circuit
from ketformer.circuit.gates import Gate, Slot, cnot


@cache
def embedding(n_qubits: int, n_layers: int) -> Circuit:
    """Emb(x; w) of EQSAM's Eq. 5. The first `n_qubits` angles are x, and the rest are w in gate order."""
    wires, weights = range(n_qubits), map(Slot, count(n_qubits))
    upload = [Gate("rx", (wire,), Slot(wire)) for wire in wires]
    gates = list(upload)
    for _ in range(n_layers):
        gates += [Gate("rzz", pair, next(weights)) for pair in combinations(wires, 2)]
        gates += [Gate("ry", (wire,), next(weights)) for wire in wires]
        gates += upload
    return Circuit(n_qubits, gates)


@cache
def feed_forward(n_qubits: int, n_layers: int) -> Circuit:
    """EQSAM's Eq. 26: a chain of CNOTs, then Rz, Ry, Rz on each wire."""
    gates, weights = [], map(Slot, count())
    for _ in range(n_layers):
        gates += [cnot(wire, wire + 1) for wire in range(n_qubits - 1)]
        gates += [Gate(name, (wire,), next(weights)) for wire in range(n_qubits) for name in ("rz", "ry", "rz")]
    return Circuit(n_qubits, gates)
