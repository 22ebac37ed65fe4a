import jax
import numpy as np
import pytest
from oracles import finite_differences, random_circuit
from real_circuits import chances_on_aer

from ketformer.backends.lowering import Experiment
from ketformer.circuit import Circuit, templates
from ketformer.engine.density import noisy_chances, simulate
from ketformer.interop.qiskit_circuits import as_qiskit
from ketformer.interop.transcripts import runs

CIRCUIT = random_circuit(np.random.default_rng(1), 3, 12)
ANGLES = np.random.default_rng(0).normal(size=(19, 5)).astype(np.float32)
WIRES, BASES = (2, 0), ("ZZ", "XY")


@pytest.mark.parametrize("engine", ["kernel", "xla"])
def test_chances_agree_with_aers_density_matrices(engine):
    experiment = Experiment((ANGLES,), "measurement", CIRCUIT, (), WIRES, BASES, 4)
    expected = chances_on_aer([as_qiskit(experiment, run) for run in runs(experiment)], gate_error=0.004)
    chances = noisy_chances(CIRCUIT, [ANGLES], WIRES, BASES, 0.004, engine)
    np.testing.assert_allclose(np.swapaxes(chances, 1, 2).reshape(-1, 4), expected, atol=2e-6)


@pytest.mark.parametrize("rate", [0.004, 0.75])
def test_gradients_agree_with_finite_differences_even_when_noise_erases_the_state(rate):
    weights = np.random.default_rng(0).normal(size=(2, 4, 19)).astype(np.float32)

    def loss(angles, engine):
        return (weights * noisy_chances(CIRCUIT, [angles], WIRES, BASES, rate, engine)).sum()

    with jax.enable_x64():
        expected = finite_differences(lambda angles: float(loss(angles, "xla")), ANGLES)
    for engine in ("kernel", "xla"):
        np.testing.assert_allclose(jax.grad(loss)(ANGLES, engine), expected, atol=2e-5)


@pytest.mark.parametrize("engine", ["kernel", "xla"])
def test_a_circuit_without_gates_stays_in_zero(engine):
    np.testing.assert_allclose(noisy_chances(Circuit(1), [], [0], ["Z"], 0.1, engine), [[1, 0]])


def test_too_large_a_simulation_is_refused_with_the_size_that_fits(monkeypatch):
    monkeypatch.setattr(simulate, "available_bytes", lambda: 2 * 4**8 * simulate.VECTOR_BYTES)

    def loss(n_qubits, angles):
        return noisy_chances(templates.embedding(n_qubits, 0), [angles], [0], ["Z"], 0.1, "auto")[0, 0]

    with pytest.raises(MemoryError, match=r"circuit of 20 qubits.*up to 8 qubits fit"):
        loss(20, np.zeros(20, "f"))
    with pytest.raises(MemoryError, match=r"circuit of 8 qubits.*up to 6 qubits fit"):  # gradients need more
        jax.grad(loss, 1)(8, np.zeros(8, "f"))
