"""Accept a circuit in any of the forms that a user may pass."""

import sys
from collections.abc import Mapping
from typing import Any

from ketformer.circuit.circuit import Circuit
from ketformer.circuit.importers.qiskit import from_qiskit
from ketformer.circuit.parametric import ParametricCircuit


def is_instance(value: Any, module: str, name: str) -> bool:
    """`isinstance` for a class of an optional package, which is not imported just to ask."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def as_parametric(circuit: Any, n_features: int = 0) -> ParametricCircuit:
    """Convert a Qiskit `QuantumCircuit`, a `Circuit`, or the result of `to_dict`. An imported circuit stays as it is.

    Args:
        n_features: how many of a `Circuit`'s first slots are features. The other forms say so themselves.
    """
    if isinstance(circuit, ParametricCircuit):
        return circuit
    if isinstance(circuit, Circuit):
        return ParametricCircuit.of_slots(circuit, n_features)
    if isinstance(circuit, Mapping):
        return ParametricCircuit.from_dict(circuit)
    if is_instance(circuit, "qiskit", "QuantumCircuit"):
        return from_qiskit(circuit)
    if is_instance(circuit, "pennylane", "QNode"):
        raise ValueError(
            "A QNode does not say how large its arguments are. "
            "Pass kf.circuit.from_pennylane(qnode, weight_shapes, n_features=...) instead."
        )
    raise ValueError(
        "Expected a Qiskit QuantumCircuit, a kf.circuit.Circuit, or what kf.circuit.from_pennylane or from_qasm "
        f"returns, but got a {type(circuit).__name__}."
    )
