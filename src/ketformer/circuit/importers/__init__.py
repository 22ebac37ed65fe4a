"""Circuits and observables of other libraries, as ours. Each library decomposes its own gates."""

from ketformer.circuit.importers.conversion import as_parametric
from ketformer.circuit.importers.pennylane import from_pennylane
from ketformer.circuit.importers.qasm import from_qasm
from ketformer.circuit.importers.qiskit import from_qiskit

__all__ = ["as_parametric", "from_pennylane", "from_qasm", "from_qiskit"]
