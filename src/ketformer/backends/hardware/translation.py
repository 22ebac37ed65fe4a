"""Experiments as Qiskit circuits. Wire w is Qiskit's qubit w, and the first measured wire is the highest bit."""

from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ketformer.circuit import Circuit, Slot

REGISTER = "c"


def import_extra(name: str = "qiskit") -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise ImportError(
            f'This needs {name}, from the extra "qiskit". In the source folder, run: pip install ".[qiskit]"'
        ) from error


def gate_angles(circuit: Circuit, rows: NDArray) -> NDArray:
    """For each row of slot values, the angle of each gate that reads a slot."""
    slots = [gate.angle for gate in circuit.gates if isinstance(gate.angle, Slot)]
    return rows[:, [slot.index for slot in slots]] * np.array([slot.scale for slot in slots])


def to_qiskit(circuit: Circuit, measured: Sequence[int], angles: Sequence[Any] | None = None) -> Any:
    """`circuit` is in basis gates. Without `angles`, a row of `gate_angles`, each of its entries is a parameter."""
    qiskit = import_extra()
    if angles is None:
        angles = qiskit.circuit.ParameterVector("angle", sum(isinstance(gate.angle, Slot) for gate in circuit.gates))
    built = qiskit.QuantumCircuit(
        qiskit.QuantumRegister(circuit.n_qubits, "q"), qiskit.ClassicalRegister(len(measured), REGISTER)
    )
    supply = iter(angles)
    for gate in circuit.gates:
        arguments = [] if gate.angle is None else [next(supply) if isinstance(gate.angle, Slot) else gate.angle]
        getattr(built, "cx" if gate.controls else gate.name)(*arguments, *gate.touched)
    built.measure(measured, range(len(measured))[::-1])
    return built


def routed(circuit: Circuit, measured: Sequence[int], device: Any, **options: Any) -> Any:
    """`to_qiskit`, transpiled for a `Target`, or for a Qiskit backend with its plugins. `options` are `transpile`'s."""
    kind = "target" if isinstance(device, import_extra("qiskit.transpiler").Target) else "backend"
    return import_extra().transpile(to_qiskit(circuit, measured), **{kind: device, "seed_transpiler": 0} | options)


def readings(result: Any) -> NDArray[np.int64]:
    """What each shot of each circuit read, as a number, from one entry of a sampler's result."""
    octets = result.data[REGISTER].array.astype(np.int64)
    return octets @ 256 ** np.arange(octets.shape[-1])[::-1]
