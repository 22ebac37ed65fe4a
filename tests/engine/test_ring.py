import jax
import numpy as np
import pytest
from oracles import finite_differences, qiskit_state

from ketformer.backends import EXACT
from ketformer.circuit import Circuit, Gate, cnot, templates, tensor_ring
from ketformer.engine.qubits.ring import ring_probabilities


def layered(n_qubits, n_layers):
    turns = templates.rotations(n_qubits, "rx", "ry")
    circuit = turns.then(templates.cnot_ring(n_qubits).then(turns).repeated(n_layers))
    return circuit, np.random.default_rng(0).normal(size=circuit.n_angles)


def by_textbook(circuit, angles, bond):
    """The paper's recipe for the one CNOT that passes the limit, by an SVD of the two-wire state."""
    left, values, right = np.linalg.svd(qiskit_state(circuit, angles).reshape(2, 2))
    return ((left[:, :bond] * values[:bond]) @ right[:bond]).ravel()


def test_a_wide_enough_ring_is_qiskits_state():
    circuit, angles = layered(4, 2)
    circuit = circuit.then(Circuit(4, [Gate("h", (2,)), cnot(3, 2), cnot(0, 3)]))
    found = jax.jit(lambda: ring_probabilities(tensor_ring(circuit, angles, bond=8), range(16)))()
    np.testing.assert_allclose(found, abs(qiskit_state(circuit, angles)) ** 2, atol=1e-6)


def test_truncation_keeps_the_largest_singular_value_and_loses_norm():
    circuit, angles = templates.rotations(2, "ry", "rx").then(Circuit(2, [cnot(0, 1)])), np.array([1.1, 0.4, 0.5, 2])
    state, expected = tensor_ring(circuit, angles, bond=1), by_textbook(circuit, angles, 1)
    assert np.sum(abs(expected) ** 2) < 0.99
    chances, vector = jax.jit(lambda: (EXACT.chances(state, range(4)), EXACT.amplitudes(state)))()
    np.testing.assert_allclose(chances, abs(expected) ** 2, atol=1e-6)
    np.testing.assert_allclose(vector, expected / np.linalg.norm(expected), atol=1e-6)


def test_gradients_through_truncation_match_finite_differences():
    circuit, angles = layered(3, 2)
    with jax.enable_x64():
        loss = jax.jit(jax.value_and_grad(lambda x: EXACT.chances(tensor_ring(circuit, x, bond=2), [0, 5]).prod()))
        np.testing.assert_allclose(loss(angles)[1], finite_differences(lambda x: loss(x)[0], angles), atol=1e-7)
        assert np.isfinite(loss(0 * angles)[1]).all()  # all singular values but one are 0 there


def test_forty_qubits_need_no_state_vector():
    ghz = Circuit(40, [Gate("ry", (0,), np.pi / 2), *templates.cnot_chain(40).gates])
    found = jax.jit(lambda: EXACT.chances(tensor_ring(ghz, bond=2), [0, 1, 2**40 - 1]))()
    np.testing.assert_allclose(found, [0.5, 0, 0.5], atol=1e-6)


def test_gates_between_distant_wires_are_refused():
    with pytest.raises(ValueError, match="between neighbours"):
        EXACT.chances(tensor_ring(Circuit(4, [cnot(0, 2)]), bond=2), [0])
