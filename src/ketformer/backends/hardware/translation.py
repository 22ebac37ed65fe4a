"""Experiments as Qiskit circuits. Wire w is Qiskit's qubit w, and the first measured wire is the highest bit."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from itertools import count
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ketformer.circuit import Circuit, Slot


def register_name(copy: int) -> str:
    """The classical register of one of the circuits that run side by side."""
    return f"c{copy or ''}"


def import_extra(name: str = "qiskit") -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise ImportError(
            f'This needs {name}, from the extra "qiskit". In the source folder, run: pip install ".[qiskit]"'
        ) from error


def slots(circuit: Circuit) -> list[Slot]:
    """The slot of each gate that reads one."""
    return [gate.angle for gate in circuit.gates if isinstance(gate.angle, Slot)]


def gate_angles(circuit: Circuit, rows: Any) -> Any:
    """For each row of slot values, the angle of each gate that reads a slot."""
    read = slots(circuit)
    return rows[..., np.array([slot.index for slot in read], int)] * np.array([slot.scale for slot in read])


def with_own_slots(circuit: Circuit) -> Circuit:
    """The circuit whose slots are its `gate_angles`."""
    own = map(Slot, count())
    gates = (replace(gate, angle=next(own)) if isinstance(gate.angle, Slot) else gate for gate in circuit.gates)
    return Circuit(circuit.n_qubits, gates)


def to_qiskit(circuit: Circuit, measured: Sequence[int], angles: Sequence[Any] | None = None) -> Any:
    """`circuit` is in basis gates. Without `angles`, a row of `gate_angles`, each of its entries is a parameter."""
    qiskit = import_extra()
    if angles is None:
        angles = qiskit.circuit.ParameterVector("angle", len(slots(circuit)))
    built = qiskit.QuantumCircuit(
        qiskit.QuantumRegister(circuit.n_qubits, "q"), qiskit.ClassicalRegister(len(measured), register_name(0))
    )
    supply = iter(angles)
    for gate in circuit.gates:
        arguments = [] if gate.angle is None else [next(supply) if isinstance(gate.angle, Slot) else gate.angle]
        getattr(built, "cx" if gate.controls else gate.name)(*arguments, *gate.touched)
    built.measure(measured, range(len(measured))[::-1])
    return built


def transpiled(circuit: Any, device: Any, **options: Any) -> Any:
    """For a `Target`, or for a Qiskit backend with its plugins. `options` are `transpile`'s."""
    kind = "target" if isinstance(device, import_extra("qiskit.transpiler").Target) else "backend"
    return import_extra().transpile(circuit, **{kind: device, "seed_transpiler": 0} | options)


def routed(circuit: Circuit, measured: Sequence[int], device: Any, **options: Any) -> Any:
    return transpiled(to_qiskit(circuit, measured), device, **options)


def measured_bits(result: Any, copy: int) -> NDArray[np.uint8]:
    """Shaped (circuits, shots, bits), with the highest bit first, from one entry of a sampler's result."""
    register = result.data[register_name(copy)]
    bits = np.unpackbits(register.array, axis=-1)[..., -register.num_bits :]
    return bits.reshape(-1, *bits.shape[-2:])
