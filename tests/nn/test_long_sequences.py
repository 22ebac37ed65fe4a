"""The parts that are ours, and let a model pick a few tokens out of many."""

import equinox as eqx
import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from oracles import finite_differences, qiskit_state
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector
from real_circuits import answered_by_aer
from scipy.special import softmax

import ketformer as kf
from ketformer import nn
from ketformer.backends import Exact
from ketformer.circuit import templates
from ketformer.data.generated import recall
from ketformer.nn.attention import UniformAttention

KEY = jax.random.key(0)
TOKENS = np.random.default_rng(0).normal(size=(2, 3, 4)).astype(np.float32)
DENSE = {"n_qubits": 2, "n_layers": 1, "n_classes": 2, "dense_encoding": True, "token_width": 4, "key": KEY}
POOLED = DENSE | {"shared_embedding": True, "pooling_sharpness": 3.0}


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def dense_state(angles, weight):
    circuit = QuantumCircuit(2)
    for number, gate in enumerate([circuit.rx] * 2 + [circuit.ry] * 2 + [circuit.rx] * 2):
        if number == 2:
            circuit.rzz(float(weight), 0, 1)
        gate(float(angles[number]), number % 2)
    return Statevector(circuit).reverse_qargs().data


def test_dense_encoding_and_attention_pooling_agree_with_qiskit_and_with_their_real_circuits():
    model = nn.EQSAM(n_tokens=3, n_memories=2, free_memories=True, **POOLED)
    angles = TOKENS[0][:, [0, 1, 2, 3, 0, 1]] * np.asarray(model.scale) + np.asarray(model.offset)
    queries = np.array([dense_state(token, model.query.weights[0]) for token in angles])
    overlaps = abs(queries @ unit(model.key.real + 1j * model.key.imaginary).conj().T)
    pooled = np.asarray(unit(softmax(3 * overlaps, 0).sum(1) @ unit(overlaps @ unit(model.value.real))))
    expected = (abs(qiskit_state(templates.feed_forward(4, 1), model.feed_forward, pooled)) ** 2).reshape(2, 8).sum(1)
    for answer in eqx.filter_jit(model)(TOKENS[:1]), answered_by_aer(model, TOKENS[:1]):
        np.testing.assert_allclose(np.exp(answer[0]), expected, atol=1e-4)


def test_gradients_of_pooling_and_positions_agree_with_finite_differences():
    model = nn.EQSAM(n_tokens=3, n_memories=2, free_memories=True, **POOLED)
    gradients = eqx.filter_jit(eqx.filter_grad(lambda model: model(TOKENS)[:, 0].mean()))(model)
    with jax.enable_x64():
        flat, unravel = ravel_pytree(jax.tree.map(lambda leaf: np.asarray(leaf, float), model))
        expected = finite_differences(jax.jit(lambda flat: unravel(flat)(TOKENS.astype(float))[:, 0].mean()), flat)
    np.testing.assert_allclose(ravel_pytree(gradients)[0], expected, atol=2e-4)
    assert min(abs(gradients.pooling.log_sharpness), abs(gradients.positions.gain).max()) > 1e-3


def test_padding_has_no_say_in_attention_pooling():
    padded, short = (eqx.filter_jit(nn.Pairwise(n_tokens=count, **POOLED)) for count in (3, 2))
    np.testing.assert_allclose(padded(TOKENS, mask=np.array([True, True, False])), short(TOKENS[:, :2]), atol=1e-5)


def test_a_query_map_moves_only_the_queries_displacements():
    layer, change = nn.PhotonicAttention(4, query_map=True, key=KEY), TOKENS.reshape(6, 4)[:4]
    layer, x = eqx.tree_at(lambda own: own.query, layer, change), TOKENS[:1]
    scores = Exact().no_click(layer.circuit(), x + x @ change, x)
    np.testing.assert_allclose(layer.attention(x[0]), scores / scores.sum(-1, keepdims=True), atol=1e-5)


def test_the_heads_of_a_lone_query_follow_the_definition():
    layer, x, y = nn.SoftmaxAttention(4, n_heads=2, sharpness=3.0, key=KEY), TOKENS[:, :1], TOKENS[::-1]
    mask = np.array([[True, False, True], [True, True, True]])
    queries, keys, values = (
        np.stack(np.split(np.asarray(part), 2, -1), 1) for part in (x @ layer.query, y @ layer.key, y @ layer.value)
    )
    weights = softmax(np.where(mask[:, None, None], 3 * queries @ keys.mT / 2**0.5, -np.inf), -1)
    expected = (weights @ values).reshape(2, 1, 4) @ layer.output
    np.testing.assert_allclose(eqx.filter_jit(layer)(x, sources=y, mask=mask), expected, atol=1e-5)


@pytest.mark.parametrize(("ablation", "decoder"), [(True, UniformAttention), ("encoder", nn.SoftmaxAttention)])
def test_the_ablation_is_uniform_everywhere_unless_it_names_the_encoder(ablation, decoder):
    model = nn.PGKET(n_tokens=3, token_width=4, n_classes=2, query_map=True, uniform_attention=ablation, key=KEY)
    assert (type(model.encoder[0].attention), type(model.decoder[0].cross_attention)) == (UniformAttention, decoder)


@pytest.mark.parametrize("sizes", [{"token_width": 7}, {"dense_encoding": False}])
def test_tokens_must_fit_the_embedding(sizes):
    with pytest.raises(ValueError, match="token_width is"):
        nn.Pairwise(n_tokens=3, **DENSE | sizes)


def test_default_pgket_recalls_and_its_file_does_too(tmp_path):
    kf.PGKETClassifier(epochs=4, random_state=0).fit(*recall(20_000, random_state=0)).save(tmp_path / "model")
    assert kf.load(tmp_path / "model").score(*recall(500, random_state=1)) > 0.95
