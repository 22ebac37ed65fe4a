"""A noisy circuit as constant channels and rotations about Z.

A state is the real vector of <P> for all Pauli strings P, and a channel is the matrix that multiplies it: its Pauli
transfer matrix. Strings are numbered in base 4, with a digit for each wire from LETTERS and the first wire highest.
"""

import math
from collections.abc import Iterator
from functools import cache, reduce
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ketformer.circuit import Circuit, Slot
from ketformer.engine.qubits.basis_gates import in_basis_gates

LETTERS = "IZXY"  # so a measurement in Z needs a digit's low bit only

_PAULIS = np.array([[[1, 0], [0, 1]], [[1, 0], [0, -1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]]])
_AXIS_TO_Z = {"x": ("y", -math.pi / 2), "y": ("x", math.pi / 2), "z": ("z", 0.0)}


class Channel(NamedTuple):
    """On two wires, the matrix has one entry in each row and column: a Clifford gate with Pauli noise."""

    wires: tuple[int, ...]
    matrix: NDArray[np.float64]
    has_gate_error: bool = False  # whether depolarising noise follows, at a rate that is given when the circuit runs


class RotationZ(NamedTuple):
    wire: int
    angle: Slot

    @property
    def wires(self) -> tuple[int]:
        return (self.wire,)


Operation = Channel | RotationZ


@cache
def _strings(n_wires: int) -> NDArray:
    return np.array([reduce(np.kron, factors) for factors in product(_PAULIS, repeat=n_wires)])


def transfer_matrix(unitary: NDArray) -> NDArray[np.float64]:
    strings = _strings(len(unitary).bit_length() - 1)
    matrix = np.einsum("pij,qji->pq", strings, unitary @ strings @ unitary.conj().T).real / len(unitary)
    return matrix.round(14)  # so that a Clifford gate's zeros are exact


_HADAMARD = transfer_matrix((_PAULIS[1] + _PAULIS[2]) / math.sqrt(2))
_CNOT = transfer_matrix(np.eye(4)[[0, 1, 3, 2]])


@cache
def _fixed_rotation(axis: str, angle: float) -> NDArray[np.float64]:
    pauli = _PAULIS[LETTERS.index(axis.upper())]
    return transfer_matrix(math.cos(angle / 2) * _PAULIS[0] - 1j * math.sin(angle / 2) * pauli)


def rotation(axis: str, wire: int, angle: Slot | float) -> list[Operation]:
    """A noiseless rotation about "x", "y" or "z"."""
    if not isinstance(angle, Slot):
        return [Channel((wire,), _fixed_rotation(axis, angle))]
    to_z = _fixed_rotation(*_AXIS_TO_Z[axis])
    return [Channel((wire,), to_z), RotationZ(wire, angle), Channel((wire,), to_z.T)]


def with_gate_errors(circuit: Circuit) -> Iterator[Operation]:
    """The circuit in basis gates, with depolarising noise after each."""
    for gate in in_basis_gates(circuit).gates:
        if gate.angle is None:
            yield Channel(gate.touched, _CNOT if gate.controls else _HADAMARD, has_gate_error=True)
        else:
            yield from rotation(gate.name[1], gate.wires[0], gate.angle)
            yield Channel(gate.wires, np.eye(4), has_gate_error=True)
