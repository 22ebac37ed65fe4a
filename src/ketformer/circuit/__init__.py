"""Gates, circuits and states, as data."""

from ketformer.circuit import templates
from ketformer.circuit.circuit import Circuit
from ketformer.circuit.gates import Gate, Slot, cnot
from ketformer.circuit.states import State, combine, from_amplitudes, polynomial, prepare, tensor_ring

__all__ = [
    "Circuit",
    "Gate",
    "Slot",
    "State",
    "cnot",
    "combine",
    "from_amplitudes",
    "polynomial",
    "prepare",
    "templates",
    "tensor_ring",
]
