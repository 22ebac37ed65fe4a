import equinox as eqx
import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from oracles import finite_differences, qiskit_state
from qiskit.quantum_info import Pauli, Statevector
from real_circuits import answered_by_aer, random_model

from ketformer import nn
from ketformer.backends import Exact
from ketformer.circuit import templates

KEY = jax.random.key(0)
TOKENS = np.array([[0.3, 0.6, 0.9, 1.2], [-1.2, 0.9, -0.6, 0.3]], np.float32)


def unit(vectors):
    vectors = np.asarray(vectors, complex)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def check_value_model(pooling):
    """Angles sin(1), sin(2), ... go in gate order to the query, each key, each value and the feed-forward layers."""
    model = nn.EQSAM(n_qubits=4, n_memories=3, n_tokens=2, n_classes=3, n_layers=2, n_ffn_layers=2, key=KEY)
    query, keys, values, last = np.split(np.sin(np.arange(1, 189, dtype=np.float32)), [20, 92, 164])
    keys, values = keys.reshape(3, 24), values.reshape(3, 24)
    return eqx.tree_at(
        lambda m: (
            m.query.weights,
            m.key.uploads,
            m.key.weights,
            m.value.uploads,
            m.value.weights,
            m.feed_forward,
            m.pooling,
        ),
        model,
        (query, keys[:, :4], keys[:, 4:], values[:, :4], values[:, 4:], last, np.float32(pooling)),
    )


@pytest.mark.parametrize("engine", ["kernel", "xla"])
@pytest.mark.parametrize("batch", [(), (20,)])
@pytest.mark.parametrize(
    ("pooling", "paulis"), [((1, -0.5), (0.631515, -0.179696, 0.544700)), ((1, -1), (0.186974, -0.405510, -0.212234))]
)
def test_the_check_value_from_explicit_swap_test_and_lcu_circuits(engine, batch, pooling, paulis):
    model, tokens = check_value_model(pooling), np.broadcast_to(TOKENS, (*batch, 2, 4))
    answers = eqx.filter_jit(lambda m, x: (m(x, Exact(engine)), m.attention(x, Exact(engine))))(model, tokens)
    overlaps = np.array([[0.202425, 0.214266, 0.411780], [0.205601, 0.165077, 0.136007]])
    scores = 1 + np.array(paulis)
    assert abs(np.exp(answers[0]) - scores / scores.sum()).max() < 3e-6
    assert abs(answers[1] - overlaps / overlaps.sum(1, keepdims=True)).max() < 3e-6


@pytest.mark.parametrize("n_classes", [2, 5])
def test_pairwise_agrees_with_qiskit(n_classes):
    model = nn.Pairwise(n_qubits=4, n_tokens=2, n_classes=n_classes, n_layers=1, key=KEY)
    queries, keys, values = (
        np.array([qiskit_state(templates.embedding(4, 1), [*token, *part.weights]) for token in TOKENS])
        for part in (model.query, model.key, model.value)
    )
    attended = abs(queries @ keys.conj().T) @ values
    pooled = (attended / np.linalg.norm(attended, axis=1, keepdims=True)).sum(0)
    chances = abs(qiskit_state(templates.feed_forward(4, 1), model.feed_forward, pooled / np.linalg.norm(pooled))) ** 2
    scores = chances.reshape(2, 8).sum(1) if n_classes == 2 else chances.reshape(8, 2).sum(1)[:5] ** np.e
    np.testing.assert_allclose(np.exp(eqx.filter_jit(model)(TOKENS)), scores / scores.sum(), atol=1e-5)


def test_free_memories_and_a_temperature_agree_with_qiskit_and_with_their_real_circuits():
    model, tokens = random_model(3, free_memories=True, temperature=True)
    angles = tokens[0] * model.scale + model.offset
    queries = np.array([qiskit_state(templates.embedding(2, 1), [*token, *model.query.weights]) for token in angles])
    keys, values = unit(model.key.real + 1j * model.key.imaginary), unit(model.value.real)
    pooled = unit(model.pooling @ unit(abs(queries @ keys.conj().T) @ values))
    output = Statevector(qiskit_state(templates.feed_forward(4, 1), model.feed_forward, pooled))
    scores = np.array([1 + output.expectation_value(Pauli(letter + "III")).real for letter in "XYZ"]) ** np.e
    for answer in eqx.filter_jit(model)(tokens[:1]), answered_by_aer(model, tokens[:1]):
        np.testing.assert_allclose(np.exp(answer[0]), scores / scores.sum(), atol=1e-4)


@pytest.mark.parametrize(
    ("module", "sizes"),
    [
        (nn.EQSAM, {"n_memories": 3, "n_classes": 3}),
        (nn.EQSAM, {"n_memories": 9, "n_classes": 5}),
        (nn.EQSAM, {"n_memories": 3, "n_classes": 3, "free_memories": True, "temperature": True}),
        (nn.Pairwise, {"n_classes": 2}),
    ],
)
def test_gradients_agree_with_finite_differences(module, sizes):
    model = module(n_qubits=3, n_tokens=2, n_layers=1, key=KEY, **sizes)
    tokens = np.random.default_rng(0).normal(size=(12, 2, 3))
    slopes = ravel_pytree(eqx.filter_jit(eqx.filter_grad(lambda model: model(tokens)[:, 0].mean()))(model))[0]
    with jax.enable_x64():
        flat, unravel = ravel_pytree(jax.tree.map(lambda leaf: np.asarray(leaf, float), model))
        expected = finite_differences(jax.jit(lambda flat: unravel(flat)(tokens.copy())[:, 0].mean()), flat)
    assert abs(expected).max() > 0.01
    np.testing.assert_allclose(slopes, expected, atol=2e-4)


def test_one_memory_ignores_the_input():
    model = nn.EQSAM(n_qubits=2, n_memories=1, n_tokens=3, n_classes=2, key=KEY)
    assert np.ptp(eqx.filter_jit(model)(np.random.default_rng(0).normal(size=(9, 3, 2))), axis=0).max() < 1e-5


def test_vmap_over_samples_equals_a_batch():
    model = nn.EQSAM(n_qubits=3, n_memories=2, n_tokens=2, n_classes=3, key=KEY)
    tokens = np.random.default_rng(0).normal(size=(5, 2, 3))
    mapped, batched = (
        ravel_pytree(eqx.filter_jit(eqx.filter_value_and_grad(loss))(model))[0]
        for loss in (lambda model: jax.vmap(model)(tokens)[:, 0].sum(), lambda model: model(tokens)[:, 0].sum())
    )
    np.testing.assert_allclose(mapped, batched, atol=1e-5)


def test_vmap_builds_and_runs_an_ensemble():
    def build(key):
        return nn.EQSAM(n_qubits=4, n_memories=2, n_tokens=2, n_classes=2, key=key)

    keys = jax.random.split(KEY, 3)
    answers = jax.jit(jax.vmap(lambda key: build(key)(TOKENS)))(keys)
    np.testing.assert_allclose(answers[2], eqx.filter_jit(build(keys[2]))(TOKENS), atol=1e-5)
    assert abs(answers[0] - answers[2]).max() > 0.01


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="10 classes are read from 4 qubits"):
        nn.EQSAM(n_qubits=3, n_memories=2, n_tokens=2, n_classes=10, key=KEY)
    with pytest.raises(ValueError, match=r"last axes are \(2, 4\)"):
        check_value_model((1, 1))(TOKENS[:1])
