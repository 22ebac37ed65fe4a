import jax
import numpy as np
import pytest
from oracles import qiskit_state, random_circuit

from ketformer.circuit import templates
from ketformer.engine.qubits.basis_gates import in_basis_gates

RNG = np.random.default_rng(0)
preparation_angles, lcu_angles = jax.jit(templates.state_preparation_angles), jax.jit(templates.lcu_angles)
multiplexed_angles = jax.jit(templates.multiplexed_angles)


@pytest.mark.parametrize(
    "amplitudes",
    [[-2.0], [1.0, 0, 0, 0], [0, 0, 0, -1e-30], [1e30, -2e30, 3e30], [0.1, 0, 0, -0.5, 0.3], [1j, -0.5, 0, 1 - 1j, 2]],
)
def test_state_preparation_gives_any_amplitudes_with_their_signs_and_phases(amplitudes):
    amplitudes = np.array(amplitudes)
    n_qubits = max(1, (len(amplitudes) - 1).bit_length())
    circuit = templates.state_preparation(n_qubits, phases=np.iscomplexobj(amplitudes))
    expected = np.pad(amplitudes / np.linalg.norm(amplitudes), (0, 2**n_qubits - len(amplitudes)))
    np.testing.assert_allclose(qiskit_state(circuit, np.asarray(preparation_angles(amplitudes))), expected, atol=1e-6)


def test_zeros_give_finite_angles_and_slopes():
    vectors = np.float32([[0, 0, 0], [1, 0, 0], [0, -1, 2]])
    assert not preparation_angles(vectors)[0].any()
    assert np.isfinite(jax.jit(jax.grad(lambda x: (lcu_angles(x) ** 2).sum()))(vectors)).all()


@pytest.mark.parametrize("coefficients", [[-0.3], [1, -1], [0.5, 0, -2], [1j, -1, 0.3 + 0.4j, 0.1, -2j]])
def test_the_lcu_leaves_the_weighted_sum_of_any_circuit_with_its_phase(coefficients):
    coefficients = np.array(coefficients) * 1.0
    term, angles = random_circuit(RNG, 3, 25), RNG.normal(size=(len(coefficients), 5))
    slots = np.concatenate([multiplexed_angles(angles), lcu_angles(coefficients)])
    kept = qiskit_state(templates.lcu(term, len(coefficients)), slots).reshape(8, -1)[:, 0]
    expected = coefficients @ [qiskit_state(term, own) for own in angles] / np.abs(coefficients).sum()
    np.testing.assert_allclose(kept, expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_basis_gates_give_the_same_state(seed):
    circuit, angles = random_circuit(np.random.default_rng(seed), 4, 30), RNG.normal(size=5)
    rewritten = in_basis_gates(circuit)
    assert {(gate.name, len(gate.controls), gate.inverted) for gate in rewritten.gates} <= {
        *((name, 0, False) for name in ("rx", "ry", "rz", "h")),
        ("x", 1, False),
    }
    assert abs(np.vdot(qiskit_state(circuit, angles), qiskit_state(rewritten, angles))) == pytest.approx(1)
