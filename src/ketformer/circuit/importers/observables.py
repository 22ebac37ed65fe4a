"""Observables in any library's form, as sums of our Pauli strings."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ketformer.circuit.importers.conversion import is_instance
from ketformer.circuit.readouts import PauliSum


def pauli_sum(observable: Any, n_qubits: int) -> PauliSum:
    """Read a Pauli string, a dictionary of strings and coefficients, or an operator of Qiskit or PennyLane."""
    terms = dict[str, complex]()
    for string, coefficient in _terms(observable, n_qubits):
        if not (isinstance(string, str) and set(string) <= set("IXYZ") and len(string) <= n_qubits):
            raise ValueError(f"Expected a Pauli string of up to {n_qubits} letters from IXYZ, but got {string!r}.")
        string = string.ljust(n_qubits, "I")
        terms[string] = terms.get(string, 0) + complex(coefficient)
    coefficients = np.array(list(terms.values()))
    if not (np.isfinite(coefficients).all() and np.allclose(coefficients.imag, 0)):
        raise ValueError(f"An observable is Hermitian, so its coefficients are real, but got {terms}.")
    return tuple((string, coefficient.real) for string, coefficient in terms.items())


def _terms(observable: Any, n_qubits: int) -> list[tuple[Any, Any]]:
    if isinstance(observable, str):
        return [(observable, 1)]
    if isinstance(observable, Mapping):
        return list(observable.items())
    if any(is_instance(observable, "qiskit.quantum_info", name) for name in ("Pauli", "SparsePauliOp")):
        from qiskit.quantum_info import SparsePauliOp

        return [(label[::-1], value) for label, value in SparsePauliOp(observable).to_list()]  # qubit 0 comes last
    if is_instance(observable, "pennylane.operation", "Operator"):
        return _pennylane_terms(observable, n_qubits)
    raise ValueError(
        'Expected an observable such as "ZI", {"ZZ": 0.5, "XI": 1}, a SparsePauliOp or a PennyLane operator, '
        f"but got {observable!r}."
    )


def _pennylane_terms(operator: Any, n_qubits: int) -> list[tuple[Any, Any]]:
    import pennylane as qml

    if not set(operator.wires) <= set(range(n_qubits)):
        raise ValueError(f"An observable's wires are numbers from 0 to {n_qubits - 1}, but got {operator}.")
    if (words := operator.pauli_rep) is None:
        words = qml.pauli_decompose(operator.matrix(), wire_order=operator.wires, pauli=True)
    return [("".join(word[wire] for wire in range(n_qubits)), value) for word, value in words.items()]
