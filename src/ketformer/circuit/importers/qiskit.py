"""Qiskit's circuits. Qubit i is wire i."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import mul
from typing import Any

from ketformer.circuit.expressions import UNARY, Expression, Value, as_value, total
from ketformer.circuit.extras import import_extra
from ketformer.circuit.gates import WIRE_COUNTS
from ketformer.circuit.parametric import ParametricCircuit, SymbolicGate, controlled, inverted

_INVERSES = {"sdg": "s", "tdg": "t", "sxdg": "sx"}
_IDLE = {"barrier", "delay", "id"}
_SYMPY_NAMES = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "Abs": "abs"}
_REASONS = {
    "reset": "a reset is not unitary",
    "initialize": "it starts with a reset, which is not unitary; use prepare_state",
    "measure": "a measurement may only come after the last gate on its qubit",
    **dict.fromkeys(["if_else", "while_loop", "switch_case", "store"], "classical control is not supported"),
    **dict.fromkeys(["break_loop", "continue_loop"], "classical control is not supported"),
}


def from_qiskit(circuit: Any, features: str | Sequence[Any] = "x") -> ParametricCircuit:
    """Import a `QuantumCircuit`, with its global phase. Qubit i becomes wire i, and final measurements are dropped.

    Args:
        features: the name of the `ParameterVector` that holds the features, or a list of those parameters.
            The other parameters are the weights, in the order of `circuit.parameters`.
    """
    if not isinstance(circuit, import_extra("qiskit", "qiskit").QuantumCircuit):
        raise ValueError(f"Expected a Qiskit QuantumCircuit, but got a {type(circuit).__name__}.")
    names = [parameter.name for parameter in circuit.parameters]
    if not isinstance(features, str):
        return imported(circuit, listed_features(features, names), names)
    indices = vector_indices(names, rf"{re.escape(features)}\[(\d+)\]")
    vectors = (getattr(parameter, "vector", ()) for parameter in circuit.parameters if parameter.name in indices)
    return imported(circuit, indices, names, max(map(len, vectors), default=0))


def vector_indices(names: Sequence[str], pattern: str) -> dict[str, int]:
    """The names that match `pattern`, with the number that its group finds in each."""
    return {name: int(found[1]) for name in names if (found := re.fullmatch(pattern, name))}


def listed_features(features: Sequence[Any], names: Sequence[str]) -> dict[str, int]:
    listed = [getattr(parameter, "name", parameter) for parameter in features]
    if len(set(listed)) != len(listed) or not set(listed) <= set(names):
        raise ValueError(f"features must be distinct parameters of the circuit, but got {listed}.")
    return {name: index for index, name in enumerate(listed)}


def imported(circuit: Any, features: Mapping[str, int], names: Sequence[str], width: int = 0) -> ParametricCircuit:
    """`names` lists every parameter, in the order that the weights take. There are at least `width` features."""
    weights = [name for name in names if name not in features]
    parameters = {name: Expression("feature", (index,)) for name, index in features.items()}
    parameters |= {name: Expression("weight", (index,)) for index, name in enumerate(weights)}
    gates = _Reader(parameters).gates(_without_final_measurements(circuit), range(circuit.num_qubits))
    n_features = max([width, *(index + 1 for index in features.values())])
    return ParametricCircuit.of_gates(circuit.num_qubits, gates, n_features, len(weights))


def _without_final_measurements(circuit: Any) -> Any:
    """Qiskit's own method would reorder the gates, and the engine fuses them best in the order they were written."""
    kept, busy = [], set[Any]()
    for instruction in reversed(circuit.data):
        if instruction.name in _IDLE or (instruction.name == "measure" and busy.isdisjoint(instruction.qubits)):
            continue
        busy.update(instruction.qubits)
        kept.append(instruction)
    stripped = circuit.copy_empty_like()
    for instruction in reversed(kept):
        stripped.append(instruction, copy=False)
    return stripped


class _Reader:
    """Follows the definitions of Qiskit's gates down to ours."""

    def __init__(self, parameters: Mapping[str, Value]) -> None:
        self._qiskit, self._parameters = import_extra("qiskit", "qiskit"), parameters
        standard = import_extra("qiskit.circuit.library", "qiskit").get_standard_gate_name_mapping()
        self._standard = {gate.base_class: name for name, gate in standard.items()}  # a user's gate may reuse a name

    def gates(self, circuit: Any, wires: Sequence[int]) -> Iterator[SymbolicGate]:
        wire_of = dict(zip(circuit.qubits, wires, strict=True))
        yield SymbolicGate("gphase", (), self._angle(circuit.global_phase, "global phase"))
        for instruction in circuit.data:
            yield from self._operation(instruction.operation, tuple(wire_of[qubit] for qubit in instruction.qubits))

    def _operation(self, operation: Any, wires: tuple[int, ...]) -> Iterator[SymbolicGate]:
        kinds, name = self._qiskit.circuit, self._standard.get(getattr(operation, "base_class", None))
        if name in _IDLE or isinstance(operation, kinds.Barrier):
            return
        if operation.name in _REASONS:
            raise ValueError(f"Cannot import {operation.name!r} on qubits {list(wires)}: {_REASONS[operation.name]}.")
        if name in WIRE_COUNTS or name in _INVERSES or name == "global_phase":
            angle = self._angle(operation.params[0], name) if operation.params else None
            ours = "gphase" if name == "global_phase" else _INVERSES.get(name, name)
            yield SymbolicGate(ours, wires, angle, inverted=name in _INVERSES)
        elif name == "u":  # the one gate that Qiskit does not define by others
            theta, phi, lam = (self._angle(angle, name) for angle in operation.params)
            yield from (SymbolicGate(*gate) for gate in [("p", wires, lam), ("ry", wires, theta), ("p", wires, phi)])
        elif isinstance(operation, kinds.ControlledGate) and self._controls_one_of_ours(operation):
            yield from self._controlled(operation.base_gate, wires, operation)
        elif isinstance(operation, kinds.AnnotatedOperation):
            yield from self._annotated(operation, wires)
        else:
            yield from self.gates(self._definition(operation), wires)

    def _controls_one_of_ours(self, gate: Any) -> bool:
        """Others go by their own definition: some hold ancillas, and binding does not reach their base's."""
        name = self._standard.get(getattr(gate.base_gate, "base_class", None))
        return name in WIRE_COUNTS and gate.num_qubits == gate.num_ctrl_qubits + WIRE_COUNTS[name]

    def _controlled(self, base: Any, wires: tuple[int, ...], control: Any) -> list[SymbolicGate]:
        count = control.num_ctrl_qubits
        values = {wire: bool(control.ctrl_state >> bit & 1) for bit, wire in enumerate(wires[:count])}
        return controlled(self._operation(base, wires[count:]), values)

    def _annotated(self, operation: Any, wires: tuple[int, ...]) -> list[SymbolicGate]:
        """The last modifier is the outermost."""
        kinds, (*inner, last) = self._qiskit.circuit, operation.modifiers or [None]
        base = kinds.AnnotatedOperation(operation.base_op, inner) if inner else operation.base_op
        if isinstance(last, kinds.ControlModifier):
            return self._controlled(base, wires, last)
        if isinstance(last, kinds.PowerModifier):
            return list(self.gates(self._definition(operation), wires))
        return (list if last is None else inverted)(self._operation(base, wires))

    def _definition(self, operation: Any) -> Any:
        try:
            if (definition := getattr(operation, "definition", None)) is not None:
                return definition
            alone = self._qiskit.QuantumCircuit(operation.num_qubits, operation.num_clbits)
            alone.append(operation, alone.qubits, alone.clbits)
            if operation.name == "for_loop":
                return import_extra("qiskit.transpiler.passes", "qiskit").UnrollForLoops()(alone, property_set={})
            return self._qiskit.transpile(
                alone, basis_gates=["u", "cx"], optimization_level=0, qubits_initially_zero=False
            )
        except (self._qiskit.QiskitError, TypeError) as error:
            raise ValueError(f"Cannot import {operation.name!r}: Qiskit cannot decompose it. {error}") from error

    def _angle(self, angle: Any, gate: str) -> Value:
        try:
            if isinstance(angle, self._qiskit.circuit.Parameter):
                return self._parameters[angle.name]
            if not getattr(angle, "parameters", None):
                return as_value(complex(angle))
            import_extra("sympy", "qiskit")
            return self._value(angle.sympify())
        except ValueError as error:
            raise ValueError(f"Cannot import the angle {angle} of {gate!r}: {error}.") from error

    def _value(self, node: Any) -> Value:
        """Convert a SymPy expression, in which every parameter is real."""
        if node.is_number:
            return as_value(complex(node))
        if node.is_Symbol:
            return self._parameters[node.name]
        name, operands = type(node).__name__, [self._value(operand) for operand in node.args]
        name = _SYMPY_NAMES.get(name, name)
        if name in UNARY or name == "Pow":
            return Expression("power" if name == "Pow" else name, tuple(operands))
        if name in ("re", "conjugate", "im"):
            return 0.0 if name == "im" else operands[0]
        if name not in ("Add", "Mul"):
            raise ValueError(f"the function {name} is not supported")
        return total(*operands) if name == "Add" else reduce(mul, operands)
