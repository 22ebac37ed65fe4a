import pickle

import numpy as np
import pytest
from oracles import qiskit_state, random_circuit

from ketformer.backends import Exact
from ketformer.circuit import Circuit, Gate, Slot, combine, from_amplitudes, prepare, templates


def test_circuits_are_plain_data():
    circuit = templates.embedding(3, 2)
    assert {circuit: 1}[pickle.loads(pickle.dumps(circuit))] == 1
    assert circuit.n_angles == 3 + 2 * (3 + 3)


def test_a_circuit_then_its_inverse_does_nothing():
    rng = np.random.default_rng(0)
    circuit, angles = random_circuit(rng, 3, 30), rng.normal(size=5)
    there_and_back = prepare(circuit.then(circuit.inverse()), angles, angles)
    np.testing.assert_allclose(Exact().amplitudes(there_and_back), np.eye(8)[0], atol=3e-6)


def test_a_control_turns_a_global_phase_into_a_relative_one():
    rng = np.random.default_rng(1)
    circuit, angles = random_circuit(rng, 2, 20), rng.normal(size=5)
    controlled = Circuit(3, [Gate("h", (0,))]).then(circuit.on([1, 2], n_qubits=3, controls=[0]))
    expected = np.concatenate([np.eye(4)[0], qiskit_state(circuit, angles)]) / np.sqrt(2)
    np.testing.assert_allclose(Exact().amplitudes(prepare(controlled, angles)), expected, atol=3e-6)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Gate("cnot", (0, 1)), "Unknown gate 'cnot'"),
        (lambda: Gate("rzz", (0,), 0.1), "acts on 2 wires"),
        (lambda: Gate("x", (0,), controls=(0,)), "wire twice"),
        (lambda: Gate("rx", (0,)), "takes an angle"),
        (lambda: Gate("h", (0,), 0.1), "takes no angle"),
        (lambda: Gate("rx", (0,), Slot(-1)), "count from 0"),
        (lambda: Circuit(2, [Gate("x", (2,))]), "outside 0 to 1"),
        (lambda: Circuit(0), "at least one qubit"),
        (lambda: Circuit(2).on([1, 1], n_qubits=3), "distinct wires"),
        (lambda: prepare(templates.embedding(2, 1), np.zeros(4)), "takes 5 angles"),
        (lambda: prepare(Circuit(2)).then(Circuit(3)), "cannot act on 2 qubits"),
        (lambda: from_amplitudes(np.ones(3)), "2, 4, 8"),
        (lambda: combine(from_amplitudes(np.eye(4)), np.ones((1, 3))), "combine states"),
    ],
)
def test_mistakes_are_named_when_the_description_is_built(build, message):
    with pytest.raises(ValueError, match=message):
        build()
