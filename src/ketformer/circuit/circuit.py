"""A circuit: gates on numbered wires, with slots for the angles that change between runs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ketformer.circuit.gates import Gate, Slot


@dataclass(frozen=True, init=False)
class Circuit:
    """Gates in the order they act. Circuits are hashable, so they can be static arguments under `jax.jit`."""

    n_qubits: int
    gates: tuple[Gate, ...]

    def __init__(self, n_qubits: int, gates: Iterable[Gate] = ()) -> None:
        object.__setattr__(self, "n_qubits", int(n_qubits))
        object.__setattr__(self, "gates", tuple(gates))
        if n_qubits < 1:
            raise ValueError(f"A circuit needs at least one qubit, but got n_qubits={n_qubits}.")
        for gate in self.gates:
            if not all(0 <= wire < n_qubits for wire in gate.touched):
                raise ValueError(f"Gate {gate.name!r} uses wires {gate.touched}, outside 0 to {n_qubits - 1}.")

    @cached_property
    def n_angles(self) -> int:
        return 1 + max((gate.angle.index for gate in self.gates if isinstance(gate.angle, Slot)), default=-1)

    def then(self, later: "Circuit") -> "Circuit":
        """Run `later` after this circuit. Its angles follow this circuit's."""
        return Circuit(max(self.n_qubits, later.n_qubits), (*self.gates, *later._shifted(self.n_angles)))  # noqa: SLF001

    def repeated(self, times: int) -> "Circuit":
        """Run this circuit `times` times, each with angles of its own."""
        return Circuit(self.n_qubits, (gate for time in range(times) for gate in self._shifted(time * self.n_angles)))

    def _shifted(self, n_slots: int) -> Iterator[Gate]:
        for gate in self.gates:
            slot = gate.angle
            yield replace(gate, angle=replace(slot, index=slot.index + n_slots)) if isinstance(slot, Slot) else gate

    def beside(self, other: "Circuit") -> "Circuit":
        """Run `other` on wires of its own, after this circuit's. Its angles follow this circuit's."""
        total = self.n_qubits + other.n_qubits
        return self.then(other.on(range(self.n_qubits, total), n_qubits=total))

    def named(self, block: str) -> "Circuit":
        """The same gates, which drawings show as one box with this name."""
        return Circuit(self.n_qubits, (replace(gate, block=block) for gate in self.gates))

    def inverse(self) -> "Circuit":
        return Circuit(self.n_qubits, (gate.inverse() for gate in reversed(self.gates)))

    def on(self, wires: Sequence[int], *, n_qubits: int, controls: Sequence[int] = ()) -> "Circuit":
        """Place this circuit on `wires` of a larger one, acting only where all `controls` are 1."""
        if len(set(wires)) != self.n_qubits or len(wires) != self.n_qubits:
            raise ValueError(f"A circuit on {self.n_qubits} qubits needs as many distinct wires, but got {wires}.")
        placed = (
            replace(
                gate,
                wires=tuple(wires[wire] for wire in gate.wires),
                controls=(*controls, *(wires[wire] for wire in gate.controls)),
            )
            for gate in self.gates
        )
        return Circuit(n_qubits, placed)
