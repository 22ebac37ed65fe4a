"""Gates, circuits and states, as data."""

from ketformer.circuit import templates
from ketformer.circuit.circuit import Circuit
from ketformer.circuit.gates import Gate, Slot, cnot
from ketformer.circuit.importers import as_parametric, from_pennylane, from_qasm, from_qiskit
from ketformer.circuit.parametric import ParametricCircuit
from ketformer.circuit.states import State, combine, from_amplitudes, polynomial, prepare, tensor_ring

__all__ = [
    "Circuit",
    "Gate",
    "ParametricCircuit",
    "Slot",
    "State",
    "as_parametric",
    "cnot",
    "combine",
    "from_amplitudes",
    "from_pennylane",
    "from_qasm",
    "from_qiskit",
    "polynomial",
    "prepare",
    "templates",
    "tensor_ring",
]
