"""A routed circuit as noisy operations, in the model that Qiskit Aer builds from a device.

Each gate is followed by depolarising noise and then by its qubits' relaxation. Together they make up the gate's
reported error. Idle qubits do not decay, and there is no crosstalk or leakage.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ketformer.backends.device_noise.calibration import Calibration, Qubit
from ketformer.circuit import Slot
from ketformer.engine.density.channels import Channel, Operation, rotation, transfer_matrix

# For each gate, its rotations in the order they act: the axis, and which of its angles it takes.
_ROTATIONS = {f"r{axis}": [(axis, 0)] for axis in "xyz"} | {"p": [("z", 0)], "u": [("z", 2), ("y", 0), ("z", 1)]}


def _summands(angle: Any, slots: Sequence[Slot]) -> Iterator[Slot | float]:
    """A transpiler leaves each angle as a constant plus multiples of the parameters."""
    parameters = sorted(getattr(angle, "parameters", ()), key=lambda parameter: parameter.index)
    yield float(angle.bind(dict.fromkeys(parameters, 0)) if parameters else angle)
    for parameter in parameters:
        yield slots[parameter.index] * complex(angle.gradient(parameter)).real


def _noiseless(gate: Any, qubits: tuple[int, ...], slots: Sequence[Slot]) -> Iterator[Operation]:
    if gate.name in _ROTATIONS:
        for axis, number in _ROTATIONS[gate.name]:
            for angle in _summands(gate.params[number], slots):
                yield from rotation(axis, qubits[0], angle)
        return
    if len(qubits) <= 2 and not gate.is_parameterized():
        matrix = transfer_matrix(gate.to_matrix())
        if len(qubits) == 1 or np.count_nonzero(matrix) == len(matrix):
            yield Channel(qubits[::-1], matrix)  # Qiskit's first qubit is the lowest bit
            return
    for part in gate.definition.data:
        own = tuple(qubits[gate.definition.find_bit(qubit).index] for qubit in part.qubits)
        yield from _noiseless(part.operation, own, slots)


def _relaxation(qubit: Qubit, duration: float) -> NDArray[np.float64]:
    t1 = qubit.t1 or math.inf
    population, coherence = math.exp(-duration / t1), math.exp(-duration / min(qubit.t2 or math.inf, 2 * t1))
    matrix = np.diag([1, population, coherence, coherence])
    matrix[1, 0] = 1 - population
    return matrix


def _depolarising(error: float, relaxations: Sequence[NDArray]) -> NDArray[np.float64]:
    """The channel that adds what `relaxations` lack of the gate's average `error`."""
    size = 2 ** len(relaxations)
    fidelity = (math.prod(map(np.trace, relaxations)) / size + 1) / (size + 1)
    lacking = min(error, size / (size + 1)) - (1 - fidelity)
    strength = min(size * lacking / (size * fidelity - 1), size**2 / (size**2 - 1)) if lacking > 0 else 0
    return np.diag([1] + [1 - strength or 1e-30] * (size**2 - 1))  # never 0, which would lose a permutation's entries


def _noisy(gate: Any, qubits: tuple[int, ...], slots: Sequence[Slot], device: Calibration) -> list[Operation]:
    if len(qubits) > 2:
        raise ValueError(f"Noise is modelled for gates on one or two qubits, but {device.name} runs {gate.name!r}.")
    operations, (error, duration) = list(_noiseless(gate, qubits, slots)), device.quality(gate.name, qubits)
    relaxations = [_relaxation(device.qubits[qubit], duration or 0) for qubit in qubits]
    last, noise = operations[-1] if operations else None, _depolarising(error or 0, relaxations)
    if isinstance(last, Channel) and len(last.wires) == len(qubits):
        operations[-1] = Channel(last.wires, noise @ last.matrix)
    else:
        operations.append(Channel(qubits, noise))
    return operations + [Channel((qubit,), matrix) for qubit, matrix in zip(qubits, relaxations, strict=True)]


def _readout(qubit: Qubit) -> NDArray[np.float64]:
    up, down = qubit.reads_one_for_zero or 0, qubit.reads_zero_for_one or 0
    matrix = np.diag([1, 1 - up - down, 0, 0.0])
    matrix[1, 0] = down - up
    return matrix


def noisy_operations(circuit: Any, slots: Sequence[Slot], device: Calibration) -> tuple[list[Operation], list[int]]:
    """Also give the measured qubits, highest bit first. Parameter k of the circuit stands for `slots[k]`."""
    operations, measured = list[Operation](), dict[int, int]()
    for part in circuit.data:
        qubits = tuple(circuit.find_bit(qubit).index for qubit in part.qubits)
        if part.name == "measure":
            measured[circuit.find_bit(part.clbits[0]).index] = qubits[0]
            operations.append(Channel(qubits, _readout(device.qubits[qubits[0]])))
        elif part.name != "barrier":
            operations += _noisy(part.operation, qubits, slots, device)
    return operations, [measured[bit] for bit in sorted(measured, reverse=True)]
