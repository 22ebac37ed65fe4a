"""Check a circuit, ours or the user's, against the place in a model that it is to fill."""

from dataclasses import replace
from typing import Any

from ketformer.circuit import Circuit, ParametricCircuit, as_parametric

AnyCircuit = Any  # a Qiskit QuantumCircuit, a Circuit or a ParametricCircuit: whatever `as_parametric` takes


def as_embedding(circuit: AnyCircuit, n_qubits: int | None = None) -> ParametricCircuit:
    """A circuit that reads a token's features. Those of a `Circuit` are its first slots, one for each qubit."""
    n_features = circuit.n_qubits if isinstance(circuit, Circuit) else 0
    embedding = _placed(as_parametric(circuit, n_features), "embedding", n_qubits)
    if not embedding.n_features:
        raise ValueError(
            'The embedding reads no features. In Qiskit, they are the ParameterVector that is named "x": '
            "put a feature map before the ansatz, as in z_feature_map(n).compose(ansatz)."
        )
    return embedding


def as_ansatz(circuit: AnyCircuit, n_qubits: int | None = None, name: str = "ansatz") -> ParametricCircuit:
    """A circuit whose parameters are all weights."""
    ansatz = _placed(as_parametric(circuit), name, n_qubits)
    if ansatz.n_features or ansatz.amplitudes:
        raise ValueError(f'The {name} circuit takes only weights, but it reads {ansatz.n_features} features ("x").')
    return ansatz


def as_feed_forward(circuit: AnyCircuit, n_qubits: int | None = None) -> ParametricCircuit:
    return as_ansatz(circuit, n_qubits, "feed-forward")


def _placed(circuit: ParametricCircuit, name: str, n_qubits: int | None) -> ParametricCircuit:
    if n_qubits not in (None, circuit.n_qubits):
        raise ValueError(f"The {name} circuit has {circuit.n_qubits} qubits, but this model has n_qubits={n_qubits}.")
    return replace(circuit, circuit=circuit.circuit.named(name))
