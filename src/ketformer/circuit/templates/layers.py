"""Trainable circuits that several models share."""

from functools import cache
from itertools import combinations, count, pairwise
from typing import Literal, get_args

from ketformer.circuit.circuit import Circuit
from ketformer.circuit.gates import Gate, Slot, cnot

Layout = Literal["all", "ring", "chain"]
LAYOUTS = get_args(Layout)


def pairs(n_qubits: int, layout: Layout) -> list[tuple[int, int]]:
    """Pairs of wires, each once. A ring of two wires is therefore one pair."""
    if layout not in LAYOUTS:
        raise ValueError(f"Unknown layout {layout!r}. The layouts are: {', '.join(LAYOUTS)}.")
    if layout == "all":
        return list(combinations(range(n_qubits), 2))
    return [*pairwise(range(n_qubits)), *[(n_qubits - 1, 0)] * (layout == "ring" and n_qubits > 2)]


@cache
def rotations(n_qubits: int, *names: str) -> Circuit:
    """The named rotations on wire 0, then on wire 1, and so on, each with an angle of its own."""
    angles = map(Slot, count())
    return Circuit(n_qubits, (Gate(name, (wire,), next(angles)) for wire in range(n_qubits) for name in names))


@cache
def hadamards(n_qubits: int) -> Circuit:
    return Circuit(n_qubits, (Gate("h", (wire,)) for wire in range(n_qubits)))


@cache
def cnot_chain(n_qubits: int) -> Circuit:
    return Circuit(n_qubits, (cnot(*pair) for pair in pairs(n_qubits, "chain")))


@cache
def cnot_ring(n_qubits: int) -> Circuit:
    """A CNOT from every wire to the next, and from the last to the first."""
    return Circuit(n_qubits, (*cnot_chain(n_qubits).gates, *([cnot(n_qubits - 1, 0)] if n_qubits > 1 else [])))


@cache
def embedding(n_qubits: int, n_layers: int, layout: Layout = "all") -> Circuit:
    """Emb(x; w) of EQSAM's Eq. 5. The first `n_qubits` angles are x, and the rest are w in gate order."""
    upload, weights = rotations(n_qubits, "rx").gates, map(Slot, count(n_qubits))
    gates = list(upload)
    for _ in range(n_layers):
        gates += [Gate("rzz", pair, next(weights)) for pair in pairs(n_qubits, layout)]
        gates += [Gate("ry", (wire,), next(weights)) for wire in range(n_qubits)]
        gates += upload
    return Circuit(n_qubits, gates).named("embedding")


@cache
def feed_forward(n_qubits: int, n_layers: int) -> Circuit:
    """EQSAM's Eq. 26: a chain of CNOTs, then Rz, Ry, Rz on each wire."""
    return cnot_chain(n_qubits).then(rotations(n_qubits, "rz", "ry", "rz")).repeated(n_layers).named("feed-forward")
