import numpy as np
import pytest
from oracles import qiskit_state, random_circuit
from qiskit.quantum_info import Pauli, Statevector

from ketformer.circuit import Circuit, Gate, Slot, cnot, templates
from ketformer.engine.qubits.light_cone import light_cone
from ketformer.engine.qubits.observables import Paulis


def qiskit_expectations(circuit, angles, initial, paulis):
    state = Statevector(qiskit_state(circuit, angles, initial))
    return [state.expectation_value(Pauli(string.ljust(4, "I"))).real for string in paulis.strings]


@pytest.mark.parametrize("strings", [("Z",), ("IZ", "ZIZ"), ("IIX",), ("YZ", "IIIX"), ("",)])
def test_the_shorter_circuit_has_the_same_expectations_on_qiskit(strings):
    rng = np.random.default_rng(0)
    for _ in range(12):
        cnots = [cnot(*rng.permutation(4)[:2].tolist()) for _ in range(rng.integers(4))]
        circuit = Circuit(4, [*random_circuit(rng, 4, 5).gates, *cnots, *random_circuit(rng, 4, 1).gates[1:]])
        angles, initial = rng.normal(size=5), rng.normal(size=(16, 2)) @ [1, 1j]
        shorter, moved = light_cone(circuit, Paulis(strings))
        expected = qiskit_expectations(circuit, angles, initial, Paulis(strings))
        np.testing.assert_allclose(qiskit_expectations(shorter, angles, initial, moved), expected, atol=1e-10)


def test_last_cnots_and_phases_and_unmeasured_wires_cost_nothing():
    circuit = templates.rotations(4, "ry", "rz").then(templates.cnot_chain(4))
    shorter, moved = light_cone(circuit, Paulis(("IZ",)))
    assert (shorter.gates, moved.strings) == ((Gate("ry", (0,), Slot(0)), Gate("ry", (1,), Slot(2))), ("ZZII",))
