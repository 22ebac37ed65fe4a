"""A circuit whose angles are functions of a sample's features and of trainable weights."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from ketformer.circuit.circuit import Circuit
from ketformer.circuit.expressions import Value, factored, symbols, total
from ketformer.circuit.formulas import Formula, is_index, is_number
from ketformer.circuit.gates import Gate, Slot
from ketformer.circuit.readouts import Readout, Unreadable
from ketformer.circuit.states import State, from_amplitudes, prepare

MAX_GATES = 100_000


class SymbolicGate(NamedTuple):
    """A `Gate` whose angle may be an expression."""

    name: str
    wires: tuple[int, ...]
    angle: Value | None = None
    controls: tuple[int, ...] = ()
    inverted: bool = False


def controlled(gates: Iterable[SymbolicGate], values: Mapping[int, bool]) -> list[SymbolicGate]:
    """Apply `gates` only where each control wire has its value."""
    nots = [SymbolicGate("x", (wire,)) for wire, value in values.items() if not value]
    return [*nots, *(gate._replace(controls=(*values, *gate.controls)) for gate in _limited(gates)), *nots]


def inverted(gates: Iterable[SymbolicGate]) -> list[SymbolicGate]:
    return [gate._replace(inverted=not gate.inverted) for gate in reversed(_limited(gates))]


def _limited(gates: Iterable[SymbolicGate]) -> list[SymbolicGate]:
    if len(listed := list(islice(gates, MAX_GATES + 1))) > MAX_GATES:
        raise ValueError(f"The circuit decomposes into more than {MAX_GATES:,} gates, which is the limit.")
    return listed


def _with_one_phase(gates: Iterable[SymbolicGate]) -> list[SymbolicGate]:
    """Add up the global phases. Their sum is kept, as it becomes a relative phase in a sum of states."""
    kept, phases = list[SymbolicGate](), list[Value]()
    for gate in _limited(gates):
        if gate.angle is not None and not gate.wires and not gate.controls:
            phases.append(-gate.angle if gate.inverted else gate.angle)
        else:
            kept.append(gate)
    phase = total(*phases)
    return [*kept, SymbolicGate("gphase", (), phase)] if factored(phase)[0] else kept


@dataclass(frozen=True, eq=False, repr=False)
class ParametricCircuit:
    """What `from_qiskit`, `from_pennylane` and `from_qasm` return. It is hashable data, and holds no code.

    Attributes:
        circuit: the gates, with a slot for each distinct expression.
        formula: computes the expressions from the features and the weights.
        angles: for each slot, its step of the formula.
        amplitudes: for each amplitude of the initial state, its step of the formula. Empty means |0...0>.
        readout: what a QNode measured, as the default of a `CircuitLayer`. It is neither stored nor compared.
    """

    circuit: Circuit
    formula: Formula
    angles: tuple[int, ...]
    amplitudes: tuple[int, ...] = ()
    readout: Readout | Unreadable | None = None

    def __post_init__(self) -> None:
        steps, count = (*self.angles, *self.amplitudes), len(self.amplitudes)
        if len(self.angles) != self.circuit.n_angles or not all(is_index(s, len(self.formula.steps)) for s in steps):
            raise ValueError("Each slot and amplitude needs a step of the formula.")
        if count and (count.bit_count(), count.bit_length() - 1) != (1, self.n_qubits):
            raise ValueError(f"{count} amplitudes are not a state of {self.n_qubits} qubits.")

    @classmethod
    def of_gates(
        cls,
        n_qubits: int,
        gates: Iterable[SymbolicGate],
        n_features: int,
        n_weights: int,
        amplitudes: Sequence[Value] = (),
    ) -> "ParametricCircuit":
        """Give each distinct expression a slot. Those that read features come first, as a block of their own."""
        gates = _with_one_phase(gates)
        factors = [factored(0.0 if gate.angle is None else gate.angle) for gate in gates]
        symbolic = [expression for _, expression in factors if expression is not None]
        formula, steps = Formula.of([*symbolic, *amplitudes], n_features, n_weights)
        angles = sorted(set(steps[: len(symbolic)]), key=lambda s: (not formula.reads_features[s], formula.steps[s]))
        slots, supply = {step: slot for slot, step in enumerate(angles)}, iter(steps)
        placed = (
            Gate(*gate._replace(angle=gate.angle if expression is None else Slot(slots[next(supply)], scale)))  # type: ignore[arg-type]
            for gate, (scale, expression) in zip(gates, factors, strict=True)
        )
        return cls(Circuit(n_qubits, placed), formula, tuple(angles), tuple(steps[len(symbolic) :]))

    @classmethod
    def of_slots(cls, circuit: Circuit, n_features: int) -> "ParametricCircuit":
        """Read the first `n_features` slots of `circuit` as features, and the rest as weights."""
        if not 0 <= n_features <= circuit.n_angles:
            raise ValueError(f"A circuit with {circuit.n_angles} angles cannot take {n_features} features.")
        n_features, n_weights = int(n_features), int(circuit.n_angles - n_features)
        values = [*symbols("feature", n_features), *symbols("weight", n_weights)]
        formula, steps = Formula.of(values, n_features, n_weights)
        return cls(circuit, formula, tuple(steps))

    @property
    def n_qubits(self) -> int:
        return self.circuit.n_qubits

    @property
    def n_features(self) -> int:
        return self.formula.n_features

    @property
    def n_weights(self) -> int:
        return self.formula.n_weights

    def prepare(self, features: ArrayLike, weights: ArrayLike) -> State:
        """The circuit's state. The leading axes of `features` and `weights` broadcast to its shape."""
        *blocks, amplitudes = self._evaluated(features, weights)
        return (
            from_amplitudes(amplitudes).then(self.circuit, *blocks)
            if self.amplitudes
            else prepare(self.circuit, *blocks)
        )

    def blocks(self, features: ArrayLike, weights: ArrayLike) -> list[Array]:
        """The angles of `circuit`, for `state.then`: those that read features, and those that all samples share."""
        if self.amplitudes:
            raise ValueError("A circuit that starts with an amplitude embedding cannot be applied to another state.")
        return self._evaluated(features, weights)[:2]

    def angles_for(self, weights: ArrayLike) -> Array:
        """The angles of `circuit`, if it reads no features."""
        return self.blocks(np.zeros(0, np.int8), weights)[1]

    def applied_to(self, state: State, weights: ArrayLike) -> State:
        """Apply a circuit that reads no features to `state`."""
        return state.then(self.circuit, self.angles_for(weights))

    def _evaluated(self, features: ArrayLike, weights: ArrayLike) -> list[Array]:
        given = features, weights = jnp.asarray(features), jnp.asarray(weights)
        if (features.shape[-1:], weights.shape[-1:]) != ((self.n_features,), (self.n_weights,)):
            raise ValueError(
                f"The circuit takes {self.n_features} features and {self.n_weights} weights on the last axis, "
                f"but got shapes {features.shape} and {weights.shape}."
            )
        if any(map(jnp.iscomplexobj, given)):
            raise ValueError("Features and weights must be real, but got complex numbers.")
        split = max((slot + 1 for slot, step in enumerate(self.angles) if self.formula.reads_features[step]), default=0)
        *blocks, amplitudes = self.formula.evaluate(*given, self.angles[:split], self.angles[split:], self.amplitudes)
        # An empty block still carries its leading axes, so that the state's shape does not depend on the gates.
        for number, source in enumerate(given):
            batch = jnp.broadcast_shapes(source.shape[:-1], blocks[number].shape[:-1])
            blocks[number] = jnp.broadcast_to(blocks[number], (*batch, blocks[number].shape[-1]))
        return [*blocks, amplitudes]

    def to_dict(self) -> dict[str, Any]:
        """Lists, numbers and names that JSON can hold. docs/model-file.md describes them."""
        return {
            "n_qubits": self.n_qubits,
            "n_features": self.n_features,
            "n_weights": self.n_weights,
            "gates": [_gate_entry(gate) for gate in self.circuit.gates],
            "steps": [list(step) for step in self.formula.steps],
            "angles": list(self.angles),
            "amplitudes": list(self.amplitudes),
        }

    @classmethod
    def from_dict(cls, entries: Mapping[str, Any]) -> "ParametricCircuit":
        """Read what `to_dict` gave. Every entry is checked, and names are only looked up in fixed tables."""
        try:
            if not is_index(entries["n_qubits"]) or len(entries["gates"]) > MAX_GATES + 1:
                raise ValueError("its size is not valid")
            return cls(
                Circuit(entries["n_qubits"], (_read_gate(*entry) for entry in entries["gates"])),
                Formula(entries["n_features"], entries["n_weights"], tuple(map(tuple, entries["steps"]))),
                tuple(entries["angles"]),
                tuple(entries["amplitudes"]),
            )
        except (LookupError, TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"This is not a stored circuit: {error}") from error

    @cached_property
    def _digest(self) -> str:
        """Compiled calls compare their circuits each time, and this is quicker than comparing every gate."""
        return hashlib.sha256(json.dumps(self.to_dict()).encode()).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ParametricCircuit) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    def __repr__(self) -> str:
        sizes = f"{self.n_qubits} qubits, {self.n_features} features, {self.n_weights} weights"
        return f"<ParametricCircuit {self._digest[:12]}: {sizes}>"


def _gate_entry(gate: Gate) -> list[Any]:
    angle: Any = gate.angle
    if angle is not None:
        angle = [int(angle.index), float(angle.scale)] if isinstance(angle, Slot) else float(angle)
    return [str(gate.name), [*map(int, gate.wires)], angle, [*map(int, gate.controls)], bool(gate.inverted)]


def _read_gate(name: Any, wires: Any, angle: Any, controls: Any, is_inverted: Any) -> Gate:
    angle = Slot(*angle) if isinstance(angle, list | tuple) else angle
    indices = (*wires, *controls, *([angle.index] if isinstance(angle, Slot) else []))
    number = angle.scale if isinstance(angle, Slot) else 0 if angle is None else angle
    if not (all(map(is_index, indices)) and is_number(number) and isinstance(is_inverted, bool)):
        raise ValueError(f"a gate {name!r} is not valid")
    return Gate(name, wires, angle, controls, is_inverted)
