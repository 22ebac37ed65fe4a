import equinox as eqx
import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from oracles import finite_differences
from scipy.special import log_softmax, softmax

from ketformer import nn
from ketformer.backends import Exact

KEY = jax.random.key(0)
SOURCE, TARGET = np.array([[3, 1, 4, 1, -1], [2, 6, 5, 3, 5]]), np.array([[2, 6, 1, 0, 2, 5], [1, 4, 1, 4, 2, 1]])


@pytest.fixture
def seq2seq():
    return nn.PGKETSeq2Seq(n_symbols=7, n_modes=8, n_heads=2, n_layers=2, n_decoder_layers=2, key=KEY)


def test_the_classifier_follows_the_papers_equations():
    model = nn.PGKET(n_tokens=4, token_width=3, n_classes=5, n_modes=8, key=KEY)
    (encoder,), (decoder,), tokens = model.encoder, model.decoder, np.random.default_rng(0).normal(size=(2, 4, 3))

    def norm(x):
        return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)

    def feed_forward(x, block):
        return norm(x + np.maximum(x @ block.feed_forward.weights + block.feed_forward.bias, 0))

    x = np.einsum("ti,tiw->tw", tokens[1], model.embedding) + model.positions
    scores = Exact().no_click(encoder.attention.circuit(), x[None], x[None])[0]
    x = feed_forward(norm(x + scores / scores.sum(1, keepdims=True) @ x @ encoder.attention.value), encoder)
    y, cross = norm(model.query + model.query @ decoder.masked_attention.value), decoder.cross_attention
    y = feed_forward(norm(y + softmax(y @ cross.query @ (x @ cross.key).T / 8**0.5) @ x @ cross.value), decoder)
    np.testing.assert_allclose(eqx.filter_jit(model)(tokens)[1], log_softmax(y[0] @ model.head), atol=1e-5)


def test_gradients_agree_with_finite_differences():
    model = nn.PGKET(n_tokens=3, token_width=2, n_classes=3, n_modes=4, n_heads=2, n_layers=2, key=KEY)
    tokens = np.random.default_rng(0).normal(size=(5, 3, 2))
    slopes = eqx.filter_jit(eqx.filter_grad(lambda model: model(tokens)[:, 0].mean()))(model)
    with jax.enable_x64():
        flat, unravel = ravel_pytree(jax.tree.map(lambda leaf: np.asarray(leaf, float), model))
        expected = finite_differences(jax.jit(lambda flat: unravel(flat)(tokens.copy())[:, 0].mean()), flat)
    np.testing.assert_allclose(ravel_pytree(slopes)[0], expected, atol=2e-5)
    assert abs(slopes.encoder[0].attention.theta).max() > 1e-4


def test_the_decoder_sees_neither_later_symbols_nor_the_one_it_predicts(seq2seq):
    changed = np.concatenate([TARGET[:, :3], (TARGET[:, 3:] + 1) % 7], 1)
    before, after = (eqx.filter_jit(seq2seq)((SOURCE, target)) for target in (TARGET, changed))
    np.testing.assert_array_equal(before[:, :4], after[:, :4])
    assert abs(before[:, 4] - after[:, 4]).max() > 0.01


def test_the_source_reaches_the_output_but_its_padding_does_not(seq2seq):
    run = eqx.filter_jit(lambda source: seq2seq((source, TARGET[0])))
    np.testing.assert_allclose(run(SOURCE[0]), run(SOURCE[0, :4]), atol=1e-5)
    assert abs(run(SOURCE[0]) - run(SOURCE[1])).max() > 0.01
    assert np.isnan(run(SOURCE[1] + 1)).all()  # 7 is no symbol


def test_greedy_decoding_picks_the_best_symbol_at_each_step(seq2seq):
    answers = eqx.filter_jit(seq2seq.generate)(SOURCE, 9)
    assert len(np.unique(answers)) > 1
    np.testing.assert_array_equal(eqx.filter_jit(seq2seq)((SOURCE, answers)).argmax(-1), answers)
