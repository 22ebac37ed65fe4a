"""Stages run here on small states with tiny tiles, so that Qiskit and finite differences can check them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from oracles import qiskit_state, random_circuit

from ketformer.backends import Exact
from ketformer.circuit import Circuit, Gate, from_amplitudes, prepare, templates
from ketformer.engine.qubits.blocks import distinct_blocks, with_blocks
from ketformer.engine.qubits.stages import schedule

N_QUBITS = 11  # the fewest that run in stages
PAULIS = "Z", "XYZIXYZIXYZ", "IIIIIIIYYXX", "IIIY", "ZZZZZZZZZZZ", "XXXXXXXXXXX", "YIIIIIIIIIY", ""


@pytest.fixture(autouse=True)
def _tiny_tiles_and_groups(monkeypatch):
    from ketformer.engine.qubits.kernel import large

    assert large.suits(N_QUBITS, [], 3)
    monkeypatch.setattr(large, "TILE_WIRES", 5)
    monkeypatch.setattr(large, "GROUP_QUBITS", N_QUBITS + 1)


def mixed_circuit(rng):
    """Every kind of gate, couplings of all pairs, and shared gates that are worth a matrix."""
    couplings = [Gate("rzz", (0, 10), 0.4), *templates.embedding(N_QUBITS, 1).gates]
    crowd = random_circuit(rng, 3, 40, 2).on((9, 1, 4), n_qubits=N_QUBITS)
    return Circuit(
        N_QUBITS,
        [*random_circuit(rng, N_QUBITS, 20).gates, *crowd.gates, *couplings, *random_circuit(rng, N_QUBITS, 30).gates],
    )


@pytest.mark.parametrize("start", [False, True])
def test_stages_agree_with_qiskit_and_with_gradients_in_float64(start):
    rng = np.random.default_rng(start)
    circuit = mixed_circuit(rng)
    assert distinct_blocks(with_blocks(circuit, (False,) * 3 + (True,) * (circuit.n_angles - 3), 3))
    point = rng.normal(size=3), rng.normal(size=(3, circuit.n_angles - 3)), rng.normal(size=(3, 2**N_QUBITS))
    probe, weights = rng.normal(size=(2**N_QUBITS, 2)) @ [1, 1j], rng.normal(size=(3, len(PAULIS)))

    def answers(engine):
        def loss(shared, varying, initial):
            state = (
                from_amplitudes(initial).then(circuit, shared, varying) if start else prepare(circuit, shared, varying)
            )
            amplitudes, expectations = Exact(engine).amplitudes(state), Exact(engine).expectations(state, PAULIS)
            return jnp.sum(amplitudes * probe).real + jnp.sum(expectations * weights), (amplitudes, expectations)

        return jax.tree.leaves(jax.jit(jax.grad(loss, (0, 1, 2), has_aux=True))(*point))

    ours, initial = answers("kernel"), point[2][-1] / np.linalg.norm(point[2][-1]) if start else None
    np.testing.assert_allclose(ours[3][-1], qiskit_state(circuit, [*point[0], *point[1][-1]], initial), atol=1e-6)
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

    assert max(n_states(1), n_states(6)) < 4


@pytest.mark.parametrize("n_lane_wires", [2, 3, 4])
def test_a_layer_takes_few_stages_even_if_it_couples_all_pairs(n_lane_wires):
    for circuit in templates.embedding(20, 4), templates.feed_forward(20, 4):
        assert len(schedule(20, circuit.gates, circuit.n_angles, True, 10, n_lane_wires).stages) <= 10
