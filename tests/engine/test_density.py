import jax
import numpy as np
import pytest
from oracles import finite_differences, random_circuit
from real_circuits import chances_on_aer

from ketformer.backends.lowering import Experiment
from ketformer.circuit import Circuit, Gate, Slot, cnot, templates
from ketformer.engine.density import call, memory, noisy_probabilities
from ketformer.interop.qiskit_circuits import as_qiskit
from ketformer.interop.transcripts import runs

CIRCUIT = random_circuit(np.random.default_rng(1), 3, 12)
ANGLES = np.random.default_rng(0).normal(size=(19, 5)).astype(np.float32)
WIRES, BASES = (2, 0), ("ZZ", "XY")


@pytest.mark.parametrize("engine", ["kernel", "xla"])
def test_probabilities_agree_with_aers_density_matrices(engine):
    experiment = Experiment((ANGLES,), "measurement", CIRCUIT, (), WIRES, BASES, 4)
    expected = chances_on_aer([as_qiskit(experiment, run) for run in runs(experiment)], gate_error=0.004)
    probabilities = noisy_probabilities(CIRCUIT, [ANGLES], WIRES, BASES, 0.004, engine)
    np.testing.assert_allclose(np.swapaxes(probabilities, 1, 2).reshape(-1, 4), expected, atol=2e-6)


@pytest.mark.parametrize("rate", [0.004, 0.75])
def test_gradients_agree_with_finite_differences_even_when_noise_erases_the_state(rate):
    weights = np.random.default_rng(0).normal(size=(2, 4, 19)).astype(np.float32)

    def loss(angles, engine):
        return (weights * noisy_probabilities(CIRCUIT, [angles], WIRES, BASES, rate, engine)).sum()

    with jax.enable_x64():
        expected = finite_differences(lambda angles: float(loss(angles, "xla")), ANGLES)
    for engine in ("kernel", "xla"):
        np.testing.assert_allclose(jax.grad(loss)(ANGLES, engine), expected, atol=2e-5)


@pytest.mark.parametrize("engine", ["kernel", "xla"])
def test_a_circuit_without_gates_stays_in_zero(engine):
    np.testing.assert_allclose(noisy_probabilities(Circuit(1), [], (0,), ("Z",), 0.1, engine), [[1, 0]])


def test_too_large_a_simulation_is_refused_with_the_size_that_fits(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 2 * 4**8 * call.VECTOR_BYTES)

    def loss(n_qubits, angles):
        chain = [cnot(wire, wire + 1) for wire in range(n_qubits - 1)]
        circuit = templates.embedding(n_qubits, 0).then(Circuit(n_qubits, chain + chain[::-1]))
        return noisy_probabilities(circuit, [angles], (0,), ("Z",), 0.1, "auto")[0, 0]

    with pytest.raises(MemoryError, match=r"circuit of 20 qubits.*Up to 8 qubits fit for prediction"):
        loss(20, np.zeros(20, "f"))
    with pytest.raises(MemoryError, match=r"circuit of 8 qubits.*and 6 for training"):  # gradients need more
        jax.grad(loss, 1)(8, np.zeros(8, "f"))


@pytest.mark.parametrize("engine", ["kernel", "xla"])
def test_wires_that_are_done_with_take_no_memory(engine):
    chain = [cnot(wire, wire + 1) for wire in range(39)]
    circuit = Circuit(40, [Gate("ry", (0,), Slot(0)), *chain])
    zero = noisy_probabilities(circuit, [np.float32([0.8])], (39,), ("Z",), 0.003, engine)[0, 0]
    assert 2 * zero - 1 == pytest.approx(np.cos(0.8) * (1 - 0.003 * 4 / 3) * (1 - 0.003 * 16 / 15) ** 39, abs=2e-6)
