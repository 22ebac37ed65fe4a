"""Stages run here on small states with tiny tiles, so that Qiskit and float64 can check them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from oracles import qiskit_state, random_circuit
from qiskit.quantum_info import Pauli, Statevector

from ketformer.backends import Exact
from ketformer.circuit import Circuit, Gate, from_amplitudes, prepare, templates
from ketformer.engine.qubits.blocks import distinct_blocks, with_blocks
from ketformer.engine.qubits.kernel import large, segments
from ketformer.engine.qubits.stages import schedule

N_QUBITS = 10
PAULIS = "Z", "XYZIXYZIXY", "IIIIIIYYXX", "IIIY", "IZIIIIIIZI", "ZZZZZZZZZZ", "XXXXXXXXXX", "YIIIIIIIIY", ""


@pytest.fixture
def _tiny_tiles(monkeypatch):
    monkeypatch.setattr(large, "ALWAYS_FROM_QUBITS", N_QUBITS)
    monkeypatch.setattr(large, "TILE_WIRES", 5)
    monkeypatch.setattr(large, "GROUP_QUBITS", N_QUBITS + 2)
    monkeypatch.setattr(segments, "MAX_HEIGHT", 32)


@pytest.mark.usefixtures("_tiny_tiles")
@pytest.mark.parametrize("measured", [True, False], ids=["expectations from zero", "amplitudes from given states"])
def test_stages_agree_with_qiskit_and_with_gradients_in_float64(measured):
    rng = np.random.default_rng(0)
    couplings = [Gate("rzz", (0, 9), 0.4), *templates.embedding(N_QUBITS, 1).gates]
    crowd = random_circuit(rng, 3, 40 * measured, 2).on((9, 1, 4), n_qubits=N_QUBITS).gates  # worth a matrix
    before, after = (random_circuit(rng, N_QUBITS, 15).gates for _ in range(2))
    circuit = Circuit(N_QUBITS, [*before, *crowd, *couplings, *after])
    point = rng.normal(size=3), rng.normal(size=(7, circuit.n_angles - 3)), rng.normal(size=(7, 2**N_QUBITS))
    probe = rng.normal(size=(7, len(PAULIS) if measured else 2**N_QUBITS, 2)) @ [1, 1j]
    assert bool(distinct_blocks(with_blocks(circuit, (False,) * 3 + (True,) * (circuit.n_angles - 3), 7))) == measured

    def answers(engine):
        def loss(shared, varying, initial):
            if measured:
                found = Exact(engine).expectations(prepare(circuit, shared, varying), PAULIS)
            else:
                found = Exact(engine).amplitudes(from_amplitudes(initial).then(circuit, shared, varying))
            return jnp.sum(found * probe).real, found

        return jax.tree.leaves(jax.jit(jax.grad(loss, (0, 1, 2), has_aux=True))(*point))

    ours, initial = answers("kernel"), None if measured else point[2][-1] / np.linalg.norm(point[2][-1])
    state = Statevector(qiskit_state(circuit, [*point[0], *point[1][-1]], initial))
    expectations = [state.expectation_value(Pauli(string.ljust(N_QUBITS, "I"))).real for string in PAULIS]
    np.testing.assert_allclose(ours[-1][-1], expectations if measured else state.data, atol=1e-5)
    with jax.enable_x64():
        for own, expected in zip(ours, answers("xla"), strict=True):
            np.testing.assert_allclose(own, expected, atol=2e-5 * max(1, np.abs(expected).max()))


def test_a_gradient_holds_few_states_at_any_depth():
    def n_states(n_layers):
        circuit = templates.feed_forward(18, n_layers)
        gradient = jax.grad(lambda angles: Exact().expectations(prepare(circuit, angles), ["X" * 18])[0])
        return (
            jax.jit(gradient).lower(np.zeros(circuit.n_angles)).compile().memory_analysis().temp_size_in_bytes / 2**21
        )

    assert max(n_states(1), n_states(6)) < 6


@pytest.mark.parametrize("n_lane_wires", [2, 3, 4])
def test_a_layer_takes_few_stages_even_if_it_couples_all_pairs(n_lane_wires):
    for circuit in templates.embedding(20, 4), templates.feed_forward(20, 4):
        assert len(schedule(20, circuit.gates, circuit.n_angles, True, 10, n_lane_wires).stages) <= 10
