"""PennyLane's circuits. They are recorded on a tape with symbolic parameters, which needs no JAX interface."""

import math
import traceback
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from inspect import Parameter, signature
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ketformer.circuit.expressions import Expression, Value, as_value, symbols
from ketformer.circuit.extras import import_extra
from ketformer.circuit.importers.observables import pauli_sum
from ketformer.circuit.parametric import ParametricCircuit, SymbolicGate, controlled, inverted
from ketformer.circuit.readouts import Probabilities, Readout, Unreadable

Shape = int | Sequence[int]

_GATES = {
    **{"Hadamard": "h", "PauliX": "x", "PauliY": "y", "PauliZ": "z", "S": "s", "T": "t", "SX": "sx", "SWAP": "swap"},
    **{"RX": "rx", "RY": "ry", "RZ": "rz", "PhaseShift": "p", "IsingXX": "rxx", "IsingYY": "ryy", "IsingZZ": "rzz"},
}


def from_pennylane(
    circuit: Any,
    weight_shapes: Mapping[str, Shape] | None = None,
    *,
    n_features: int = 0,
    wires: int | Sequence[Any] | None = None,
) -> ParametricCircuit:
    """Import a QNode, a quantum function or a tape, with its global phase.

    Its measurements become the default observables of a `CircuitLayer`. A model makes its own.

    Args:
        weight_shapes: the shape of each trainable argument, as `TorchLayer` takes them. The weights are these arrays,
            flattened and joined in this order. A tape needs none: its weights are its trainable parameters.
        n_features: the length of the one other argument. For a tape, how many trainable parameters are features.
        wires: the labels that become wires 0, 1, ..., or their number. By default they are the device's wires,
            or else 0 to the highest number, or else the labels in the order of their first use.
    """
    qml = import_extra("pennylane", "pennylane")
    import_extra("autoray", "pennylane").register_backend(Expression, "numpy")  # so that qml.math accepts symbols
    with qml.QueuingManager.stop_recording():
        if isinstance(circuit, qml.tape.QuantumScript):
            tape, n_weights = _rebound(circuit, n_features)
        else:
            tape, n_weights = _recorded(qml, circuit, weight_shapes or {}, n_features)
        labels = _labels(tape, circuit.device.wires if wires is None and isinstance(circuit, qml.QNode) else wires)
        wire_of, operations = {label: wire for wire, label in enumerate(labels)}, list(tape.operations)
        embeds = bool(operations) and isinstance(operations[0], qml.StatePrep) and _is_symbolic(operations[0])
        amplitudes = _amplitudes(operations.pop(0), wire_of) if embeds else []
        gates = (gate for operation in operations for gate in _gates(qml, operation, wire_of))
        imported = ParametricCircuit.of_gates(len(labels), gates, n_features, n_weights, amplitudes)
        return replace(imported, readout=_readout(qml, tape.measurements, wire_of))


def _readout(qml: Any, measurements: Sequence[Any], wire_of: Mapping[Any, int]) -> Readout | Unreadable | None:
    if not measurements:
        return None
    first, kinds = measurements[0], qml.measurements
    if len(measurements) == 1 and isinstance(first, kinds.ProbabilityMP) and first.obs is None:
        return Probabilities(tuple(wire_of[label] for label in first.wires or wire_of))
    if not all(isinstance(one, kinds.ExpectationMP) and one.obs is not None for one in measurements):
        return Unreadable(str(list(measurements)))
    try:
        return tuple(pauli_sum(one.obs.map_wires(wire_of), len(wire_of)) for one in measurements)
    except (TypeError, ValueError, AttributeError):
        return Unreadable("an observable that depends on its parameters, or is not a sum of Pauli strings")


def _arrays(values: Sequence[Value], shapes: Sequence[tuple[int, ...]]) -> list[Any]:
    """Split `values` into arrays of these shapes. An array with no axes becomes its one entry."""
    parts = np.split(np.array(values, object), np.cumsum([math.prod(shape) for shape in shapes], dtype=int))
    return [part.reshape(shape)[()] for part, shape in zip(parts, shapes, strict=False)]


def _rebound(tape: Any, n_features: int) -> tuple[Any, int]:
    shapes = [np.shape(parameter) for parameter in tape.get_parameters(operations_only=True)]
    if (n_weights := sum(map(math.prod, shapes)) - n_features) < 0:
        raise ValueError(f"The tape has fewer trainable parameters than n_features={n_features}.")
    arrays = _arrays([*symbols("feature", n_features), *symbols("weight", n_weights)], shapes)
    try:
        return tape.bind_new_parameters(arrays, sorted(tape.trainable_params)[: len(arrays)]), n_weights
    except (TypeError, ValueError) as error:
        raise ValueError(f"Cannot import the tape: {error}. List only its angles in tape.trainable_params.") from error


def _recorded(qml: Any, circuit: Any, weight_shapes: Mapping[str, Shape], n_features: int) -> tuple[Any, int]:
    if not callable(circuit):
        raise ValueError(f"Expected a QNode, a quantum function or a tape, but got a {type(circuit).__name__}.")
    is_qnode = isinstance(circuit, qml.QNode)
    # TorchLayer reads the size 1 as a scalar.
    shapes = [() if shape == 1 else tuple(np.atleast_1d(shape).astype(int)) for shape in weight_shapes.values()]
    n_weights = int(sum(map(math.prod, shapes)))
    arguments = dict(zip(weight_shapes, _arrays(symbols("weight", n_weights), shapes), strict=True))
    others = [
        name
        for name, argument in signature(circuit.func if is_qnode else circuit).parameters.items()
        if name not in arguments and argument.kind not in (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL)
        if argument.default is Parameter.empty
    ]
    if len(others) != bool(n_features):
        raise ValueError(
            "Each argument needs an entry in weight_shapes, except one for the features, whose length is n_features. "
            f"Got n_features={n_features}, and the arguments without an entry are {others}."
        )
    arguments |= dict.fromkeys(others, np.array(symbols("feature", n_features), object))
    try:
        record = qml.workflow.construct_tape(circuit) if is_qnode else qml.tape.make_qscript(circuit)
        return record(**arguments), n_weights
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        raise ValueError(f"Cannot record {_culprit(qml, error)} with symbolic parameters: {error}") from error


def _culprit(qml: Any, error: Exception) -> str:
    """The operation whose constructor raised `error`, if there is one."""
    owners = (frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__))
    return next((type(owner).__name__ for owner in owners if isinstance(owner, qml.operation.Operator)), "the circuit")


def _labels(tape: Any, wires: int | Sequence[Any] | None) -> list[Any]:
    used = tape.wires.tolist()
    if wires is None and used and all(isinstance(label, int | np.integer) and label >= 0 for label in used):
        wires = int(max(used)) + 1
    labels = used if wires is None else list(range(wires) if isinstance(wires, int) else wires)
    if len(set(labels)) != len(labels) or not set(used) <= set(labels):
        raise ValueError(f"The wires must be distinct and include the circuit's {used}, but got {labels}.")
    return labels


def _is_symbolic(operation: Any) -> bool:
    return getattr(operation.data[0], "dtype", None) == np.dtype(object)


def _amplitudes(embedding: Any, wire_of: Mapping[Any, int]) -> list[Value]:
    """The embedded state among all the wires, the rest of which are 0."""
    indices: NDArray = np.zeros(1, int)
    for label in embedding.wires:
        indices = (indices[:, None] + [0, 1 << (len(wire_of) - 1 - wire_of[label])]).ravel()
    given = dict(zip(indices.tolist(), map(as_value, embedding.data[0]), strict=True))
    return [given.get(index, 0.0) for index in range(2 ** len(wire_of))]


def _gates(qml: Any, operation: Any, wire_of: Mapping[Any, int]) -> Iterator[SymbolicGate]:
    name, wires = operation.name, tuple(wire_of[label] for label in operation.wires)
    if isinstance(operation, qml.ops.Controlled):
        controls = (wire_of[label] for label in operation.control_wires)
        values = dict(zip(controls, operation.control_values, strict=True))
        yield from controlled(_gates(qml, operation.base, wire_of), values)
    elif isinstance(operation, qml.ops.Adjoint):
        yield from inverted(_gates(qml, operation.base, wire_of))
    elif name in _GATES and isinstance(operation, getattr(qml, name)):
        yield SymbolicGate(_GATES[name], wires, _angle(operation) if operation.data else None)
    elif isinstance(operation, qml.MultiRZ) and len(wires) == 2:
        yield SymbolicGate("rzz", wires, _angle(operation))
    elif isinstance(operation, qml.GlobalPhase):  # which is exp(-i angle)
        yield SymbolicGate("gphase", (), -_angle(operation))
    else:
        for part in _decomposition(qml, operation):
            yield from _gates(qml, part, wire_of)


def _angle(operation: Any) -> Value:
    try:
        return as_value(operation.data[0])
    except ValueError as error:
        raise ValueError(f"Cannot import {operation.name}: {error}.") from error


def _decomposition(qml: Any, operation: Any) -> list[Any]:
    refusal = f"Cannot import {operation.name} on wires {operation.wires.tolist()}"
    if isinstance(operation, qml.ops.Conditional | qml.ops.MidMeasure):
        raise ValueError(f"{refusal}: mid-circuit measurements, resets and classical control are not supported.")
    if not operation.has_decomposition:
        raise ValueError(f"{refusal}: PennyLane does not decompose it into unitary gates on qubits.")
    try:
        return operation.decomposition()
    except (TypeError, ValueError, AttributeError, qml.exceptions.DecompositionUndefinedError) as error:
        raise ValueError(f"{refusal}: PennyLane cannot decompose it with symbolic parameters ({error}).") from error
