"""OpenQASM 3 for a circuit in basis gates. It needs only the standard library's gates, so every importer reads it."""

from collections.abc import Sequence

from ketformer.circuit import Circuit, Slot


def to_qasm(circuit: Circuit, measured: Sequence[int], angles: Sequence[float]) -> str:
    """`angles` has an entry for each gate that reads a slot. The first measured wire is the highest bit."""
    lines = ["OPENQASM 3.0;", 'include "stdgates.inc";', f"qubit[{circuit.n_qubits}] q;", f"bit[{len(measured)}] c;"]
    supply = iter(angles)
    for gate in circuit.gates:
        angle = next(supply) if isinstance(gate.angle, Slot) else gate.angle
        name = "cx" if gate.controls else gate.name if angle is None else f"{gate.name}({float(angle)!r})"
        lines.append(f"{name} {', '.join(f'q[{wire}]' for wire in gate.touched)};")
    lines += [f"c[{bit}] = measure q[{wire}];" for bit, wire in enumerate(reversed(measured))]
    return "\n".join(lines) + "\n"
