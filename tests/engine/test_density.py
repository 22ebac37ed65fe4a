import jax
import numpy as np
import pytest
from oracles import finite_differences, random_circuit
from real_circuits import chances_on_aer

from ketformer.backends.lowering import Experiment
from ketformer.circuit import Circuit, Gate, Slot, cnot, templates
from ketformer.engine.bit_flips import flip_bits
from ketformer.engine.density import call, memory, noisy_overlaps, noisy_probabilities, simulate
from ketformer.interop.qiskit_circuits import as_qiskit
from ketformer.interop.transcripts import runs

CIRCUIT = random_circuit(np.random.default_rng(1), 3, 12)
ANGLES = np.random.default_rng(0).normal(size=(19, 5)).astype(np.float32)
WIRES, BASES = (2, 0), ("ZZ", "XY")
SCRAMBLER = [*(Gate("ry", (wire,), Slot(wire % 5)) for wire in range(6)), *templates.cnot_ring(6).gates]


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


@pytest.mark.parametrize(("n_gates", "kept_bytes"), [(14, 2**24), (15, 0)])
def test_a_state_of_many_blocks_agrees_with_plain_jax_with_and_without_segments(n_gates, kept_bytes, monkeypatch):
    monkeypatch.setattr(call, "_KEPT_BYTES", kept_bytes)
    circuit = Circuit(6, [*SCRAMBLER, *random_circuit(np.random.default_rng(0), 6, n_gates).gates, *SCRAMBLER])

    def loss(angles, engine):
        return (noisy_probabilities(circuit, [angles], (5, 1), BASES, 0.004, engine) ** 2).sum()

    on_kernel, on_xla = (jax.value_and_grad(loss)(ANGLES[:2], engine) for engine in ("kernel", "xla"))
    np.testing.assert_allclose(np.append(*on_kernel), np.append(*on_xla), atol=1e-5)


@pytest.mark.parametrize(("bra_shape", "most"), [((3,), 2**24), ((5, 3), 300)], ids=["shared", "own, in chunks"])
def test_overlaps_and_their_gradients_are_those_of_the_whole_inverse_test(bra_shape, most, monkeypatch):
    monkeypatch.setattr(simulate, "_MOST_COEFFICIENTS", most)
    bra, rng = random_circuit(np.random.default_rng(2), 3, 8), np.random.default_rng(0)
    angles = [rng.normal(size=(*shape, 5)).astype(np.float32) for shape in ((5, 2), bra_shape)]

    def whole(kets, bras):
        circuit, blocks = templates.inverse_test(CIRCUIT, bra), [kets[..., None, :], bras[..., None, :, :]]
        return flip_bits(noisy_probabilities(circuit, blocks, (0, 1, 2), ("ZZZ",), 0.004, "auto")[0], [0.03] * 3, 0)[0]

    def factored(kets, bras):
        return noisy_overlaps(CIRCUIT, [kets], bra, [bras], 0.004, 0.03, "auto")

    def with_gradients(function):
        value, pull_back = jax.vjp(function, *angles)
        return value, *pull_back(np.arange(30, dtype=np.float32).reshape(5, 2, 3) / 30)

    for ours, expected in zip(*map(jax.jit(with_gradients, static_argnums=0), (factored, whole)), strict=True):
        np.testing.assert_allclose(ours, expected, atol=2e-6)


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
    with pytest.raises(MemoryError, match=r"circuit of 8 qubits.*and 7 for training"):  # gradients need more
        jax.grad(loss, 1)(8, np.zeros(8, "f"))


@pytest.mark.parametrize("engine", ["kernel", "xla"])
def test_wires_that_are_done_with_take_no_memory(engine):
    chain = [cnot(wire, wire + 1) for wire in range(39)]
    circuit = Circuit(40, [Gate("ry", (0,), Slot(0)), *chain])
    zero = noisy_probabilities(circuit, [np.float32([0.8])], (39,), ("Z",), 0.003, engine)[0, 0]
    assert 2 * zero - 1 == pytest.approx(np.cos(0.8) * (1 - 0.003 * 4 / 3) * (1 - 0.003 * 16 / 15) ** 39, abs=2e-6)
