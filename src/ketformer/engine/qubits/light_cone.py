"""Leave out the gates that cannot change a set of Pauli expectations."""

from collections.abc import Sequence
from functools import lru_cache

from ketformer.circuit import Circuit, Gate
from ketformer.engine.qubits.observables import Paulis
from ketformer.engine.qubits.plan import elementary


def _commutes(gate: Gate, string: Sequence[str]) -> bool:
    """For an elementary gate, whose name ends in its axes. A control commutes with Z."""
    axes = "Z" * len(gate.controls) + gate.name[-len(gate.wires) :].upper()
    return all(string[wire] in ("I", axis) for wire, axis in zip(gate.touched, axes, strict=True))


@lru_cache(maxsize=256)
def light_cone(circuit: Circuit, paulis: Paulis) -> tuple[Circuit, Paulis]:
    """A shorter circuit, and the strings that have the same expectations after it. Slots keep their numbers.

    The strings move backward through the circuit. Until a gate is kept on its wires, a gate that commutes with all of
    them is dropped, and so is a CNOT that meets only I and Z: it turns Z on its target into Z on both wires.
    """
    strings = [list(string.ljust(circuit.n_qubits, "I")) for string in paulis.strings]
    kept, blocked = list[Gate](), set[int]()
    gates = [part for gate in circuit.gates for part in elementary(gate) if part.name != "gphase"]
    for gate in reversed(gates):
        is_last = blocked.isdisjoint(gate.touched)
        if is_last and all(_commutes(gate, string) for string in strings):
            continue
        is_cnot = gate.name == "x" and len(gate.controls) == 1
        if is_last and is_cnot and all(string[wire] in "IZ" for string in strings for wire in gate.touched):
            control, target = gate.touched
            for string in strings:
                string[control] = "IZ"[string[control] != string[target]]
        else:
            kept.append(gate)
            blocked.update(gate.touched)
    return Circuit(circuit.n_qubits, reversed(kept)), Paulis(tuple(map("".join, strings)))
