import jax
import jax.numpy as jnp
import numpy as np
import pytest
from oracles import finite_differences, qiskit_state, random_circuit
from qiskit.quantum_info import Pauli, Statevector

from ketformer.backends import Exact
from ketformer.circuit import Circuit, combine, from_amplitudes, prepare, templates

PAULIS = ["X", "IYZ", "ZXY"]


def normalised(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


# The sizes reach each way of evaluating sums: directly, by fused arithmetic, and by matrix products.
@pytest.mark.parametrize(
    ("n_terms", "batch", "n_sums", "is_complex"),
    [(20, 1, 2, False), (3, 12, 1, False), (3, 2, 1, False), (9, 10, 9, False), (3, 12, 2, True)],
)
def test_measurements_of_nested_sums_agree_with_qiskit(n_terms, batch, n_sums, is_complex):
    rng = np.random.default_rng(0)
    first, last = random_circuit(rng, 3, 15), random_circuit(rng, 3, 15)
    angles, final_angles = rng.normal(size=(n_terms, 5)), rng.normal(size=5)
    inner, outer = rng.normal(size=(batch, 4, n_terms)), rng.normal(size=(n_sums, 4))
    inner = inner + 1j * rng.normal(size=inner.shape) if is_complex else inner

    @jax.jit
    def ours():
        state = combine(combine(prepare(first, angles), inner), outer).then(last, final_angles)
        return Exact().amplitudes(state), Exact().expectations(state, PAULIS), Exact().probabilities(state, [2, 0])

    sums = normalised(outer @ normalised(inner @ [qiskit_state(first, own) for own in angles]))
    state = Statevector(qiskit_state(last, final_angles, sums[-1, -1]))
    expectations = [state.expectation_value(Pauli(pauli.ljust(3, "I"))).real for pauli in PAULIS]
    for answer, expected in zip(ours(), [state.data, expectations, state.probabilities([2, 0])], strict=True):
        assert answer.shape[:2] == (batch, n_sums)
        np.testing.assert_allclose(answer[-1, -1], expected, atol=1e-5)


@pytest.mark.parametrize("engine", ["kernel", "xla"])
@pytest.mark.parametrize("bras_shape", [(5,), (2, 5)])
def test_inner_products_agree_with_qiskit(engine, bras_shape):
    rng = np.random.default_rng(0)
    circuit, ket_angles, bra_angles = (
        random_circuit(rng, 3, 20),
        rng.normal(size=(2, 3, 5)),
        rng.normal(size=(*bras_shape, 5)),
    )
    kets, bras = (np.apply_along_axis(lambda own: qiskit_state(circuit, own), -1, a) for a in (ket_angles, bra_angles))
    states, expected = (prepare(circuit, ket_angles), prepare(circuit, bra_angles)), kets @ bras.conj().mT
    np.testing.assert_allclose(Exact(engine).inner(*states), expected, atol=3e-6)
    np.testing.assert_allclose(Exact(engine).overlap(*states), abs(expected), atol=3e-6)


@pytest.mark.parametrize(("n_qubits", "n_kets", "n_bras"), [(1, 3, 1), (3, 21, 11), (8, 70, 3)])
def test_the_fused_overlap_has_the_gradients_of_the_unfused_one(n_qubits, n_kets, n_bras):
    rng, circuit = np.random.default_rng(0), templates.embedding(n_qubits, 2)
    shapes = (n_kets, n_qubits), (circuit.n_angles - n_qubits,), (n_bras, 2**n_qubits), (n_kets, 2**n_qubits)
    point, weights = [rng.normal(size=shape) for shape in shapes], rng.normal(size=(n_kets, n_bras))

    def loss(engine, x, shared, bras, initial):
        kets = from_amplitudes(initial).then(circuit, x, shared)
        return jnp.sum(Exact(engine).overlap(kets, from_amplitudes(bras)) * weights)

    slopes = jax.jit(jax.grad(loss, (1, 2, 3, 4)), static_argnums=0)
    for ours, expected in zip(slopes("kernel", *point), slopes("xla", *point), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-4)


def test_angles_at_which_a_cosine_vanishes_keep_values_and_gradients():
    circuit, bras = templates.embedding(6, 3), from_amplitudes(np.random.default_rng(0).normal(size=(2, 64)))
    angles = np.full((2, circuit.n_angles), np.pi)
    angles[1, ::3] = 3.0

    def loss(angles, engine="auto"):
        return Exact(engine).inner(prepare(circuit, angles), bras).real.sum()

    value, slopes = jax.value_and_grad(loss)(angles)
    with jax.enable_x64():
        precise = jax.jit(loss)
        assert value == pytest.approx(float(precise(angles)), abs=1e-5)
        np.testing.assert_allclose(slopes, finite_differences(precise, angles), atol=1e-5)


@pytest.mark.parametrize("batch", [1, 40])
@pytest.mark.parametrize("weights", [[0.0, 0.0], [1.0, -1.0]])
def test_a_sum_that_cancels_is_fully_mixed_and_has_finite_gradients(batch, weights):
    def answers(weights, angles):
        state = combine(prepare(templates.embedding(2, 0), angles), jnp.broadcast_to(weights, (batch, 1, 2)))
        return jnp.concatenate([Exact().expectations(state, ["Z"]), Exact().probabilities(state, [0])], -1)[0, 0]

    point = jnp.array(weights), jnp.zeros((2, 2))
    np.testing.assert_allclose(jax.jit(answers)(*point), [0, 0.5, 0.5], atol=1e-5)
    assert all(
        np.isfinite(slope).all() for slope in jax.jit(jax.grad(lambda *a: answers(*a)[:2].sum(), (0, 1)))(*point)
    )


def test_orthogonal_states_have_a_finite_gradient():
    def overlap(angles):
        return Exact().overlap(prepare(templates.embedding(1, 0), angles), from_amplitudes([[0, 1]]))[0, 0]

    value, slope = jax.value_and_grad(overlap)(jnp.zeros((1, 1)))
    assert value < 1e-6
    assert np.isfinite(slope).all()


def test_blank_tiny_and_huge_amplitudes_are_normalised():
    states = Exact().amplitudes(from_amplitudes([[0, 0], [3e-30, 4e-30], [3e30, 4e30]]))
    np.testing.assert_allclose(states, [[1, 0], [0.6, 0.8], [0.6, 0.8]], atol=1e-6)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda state: Exact().expectations(state, ["XYZ"]), "up to 2 letters"),
        (lambda state: Exact().expectations(state, "XY"), "a list of strings"),
        (lambda state: Exact().probabilities(state, [2]), "wires from 0 to 1"),
        (lambda state: Exact().overlap(state, state), "two batches"),
        (lambda state: Exact("gpu"), "Unknown engine"),
    ],
)
def test_bad_questions_are_refused(ask, message):
    with pytest.raises(ValueError, match=message):
        ask(prepare(Circuit(2)))
