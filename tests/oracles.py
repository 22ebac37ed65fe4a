"""Independent answers to compare with: Qiskit's simulator, and finite differences."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import library
from qiskit.quantum_info import Operator, Pauli, Statevector
from scipy.linalg import expm

from ketformer.circuit import Circuit, Gate, Slot
from ketformer.circuit.gates import FIXED, WIRE_COUNTS


def random_circuit(rng, n_qubits, n_gates, n_angles=5):
    """Every kind of gate, with controls, inverses, constants and reused slots."""
    gates = [Gate("ry", (0,), Slot(n_angles - 1))]
    for name in rng.choice([name for name, count in WIRE_COUNTS.items() if count <= n_qubits], n_gates):
        wires, count = rng.permutation(n_qubits).tolist(), WIRE_COUNTS[name]
        slot = Slot(int(rng.integers(n_angles)), float(rng.choice([1, 1, -1, 0.3])))
        angle = None if name in FIXED else slot if rng.random() < 0.8 else float(rng.normal())
        controls = wires[count:][: rng.choice([0, 0, 0, 1, 2, 3])]
        gates.append(Gate(str(name), wires[:count], angle, controls, inverted=bool(rng.random() < 0.3)))
    return Circuit(n_qubits, gates)


def qiskit_state(circuit, angles, initial=None):
    """Qiskit's qubit 0 is the least significant bit, so wire w is its qubit n - 1 - w."""
    n, standard = circuit.n_qubits, library.get_standard_gate_name_mapping()
    built = QuantumCircuit(n)
    for gate in circuit.gates:
        angle = gate.angle.scale * float(angles[gate.angle.index]) if isinstance(gate.angle, Slot) else gate.angle
        name = "global_phase" if gate.name == "gphase" else gate.name
        if name in standard:
            matrix = Operator(standard[name].base_class(*([] if angle is None else [angle]))).data
        else:
            matrix = expm(-0.5j * angle * Pauli(name[:0:-1].upper()).to_matrix())
        whole = np.eye(len(matrix) << len(gate.controls), dtype=complex)
        whole[-len(matrix) :, -len(matrix) :] = matrix.conj().T if gate.inverted else matrix
        if gate.touched:
            built.unitary(whole, [n - 1 - wire for wire in gate.wires + gate.controls])
        else:
            built.global_phase += np.angle(whole[0, 0])
    return (Statevector.from_int(0, 2**n) if initial is None else Statevector(initial)).evolve(built).data


def finite_differences(function, point, step=1e-5):
    point = np.asarray(point, np.float64)
    nudges = step * np.eye(point.size).reshape(-1, *point.shape)
    return np.reshape([(function(point + d) - function(point - d)) / (2 * step) for d in nudges], point.shape)
