import equinox as eqx
import jax
import numpy as np
import pytest
from scipy.special import softmax

from ketformer import nn
from ketformer.backends import Exact, Noisy

KEY = jax.random.key(0)
every_layer = pytest.mark.parametrize("make", [nn.PhotonicAttention, nn.GaussianAttention, nn.SoftmaxAttention])


def tokens(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=(*shape, 6)).astype(np.float32)


@eqx.filter_jit
def call(layer, *arguments, **options):
    return layer(*arguments, **options)


def scores(layer, x, y):
    """(heads, tokens, sources), from each layer's definition."""
    if isinstance(layer, nn.PhotonicAttention):
        return np.asarray(Exact().no_click(layer.circuit(), x[None], y[None]))
    if isinstance(layer, nn.GaussianAttention):
        return np.exp(-0.5 * (np.einsum("hij,tsj->htsi", layer.projection, x[:, None] - y) ** 2).sum(-1))
    queries, keys = (np.stack(np.split(part, layer.n_heads, 1)) for part in (x @ layer.query, y @ layer.key))
    return softmax(queries @ keys.mT / np.sqrt(queries.shape[-1]), -1)


@every_layer
@pytest.mark.parametrize(("n_heads", "n_tokens", "n_sources"), [(1, 4, 4), (2, 1, 5), (3, 20, 14), (2, 2, 30)])
def test_heads_and_cross_attention_follow_the_definition(make, n_heads, n_tokens, n_sources):
    layer, x, y = make(6, n_heads=n_heads, key=KEY), tokens(2, n_tokens), tokens(2, n_sources, seed=1)
    weights = scores(layer, x[1], y[1])
    weights = weights / weights.sum(-1, keepdims=True)
    mixed = np.hstack(weights @ np.stack(np.split(y[1] @ layer.value, n_heads, 1)))
    np.testing.assert_allclose(call(layer.attention, x, sources=y)[1], weights, atol=1e-5)
    np.testing.assert_allclose(call(layer, x, sources=y)[1], mixed @ layer.output if n_heads > 1 else mixed, atol=1e-5)


@every_layer
@pytest.mark.parametrize("length", [5, 30])
def test_padding_changes_nothing_whatever_it_holds_and_an_empty_row_gives_zeros(make, length):
    layer, x = make(6, n_heads=2, key=KEY), tokens(2, length)
    mask = np.arange(length) < [[length - 2], [0]]
    padded = np.where(mask[..., None], x, np.nan)
    output = call(layer, padded, mask=mask)
    np.testing.assert_allclose(output[0, :-2], call(layer, x[0, :-2]), atol=1e-5)
    assert not output[1].any()
    slopes = eqx.filter_jit(eqx.filter_grad(lambda layer: layer(padded, mask=mask).sum()))(layer)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(slopes))


@every_layer
@pytest.mark.parametrize("length", [5, 70])
def test_a_causal_layer_cannot_see_later_tokens(make, length):
    layer, x = make(6, key=KEY), tokens(length)
    changed = np.concatenate([x[:-2], 1000 * x[-2:]])
    np.testing.assert_array_equal(call(layer, x, causal=True)[:-2], call(layer, changed, causal=True)[:-2])
    np.testing.assert_allclose(
        call(layer, x, causal=True), call(layer, x, pair_mask=np.tri(length, dtype=bool)), atol=1e-5
    )


@every_layer
def test_a_single_token_gets_its_own_value(make):
    layer = make(6, key=KEY)
    np.testing.assert_allclose(call(layer, tokens(1)), tokens(1) @ layer.value, atol=1e-6)


@pytest.mark.parametrize("length", [4, 20])
def test_vmap_equals_a_batch(length):
    layer, x = nn.PhotonicAttention(6, n_heads=2, key=KEY), tokens(3, length)
    mapped, batched = (
        jax.tree.leaves(eqx.filter_jit(eqx.filter_value_and_grad(loss))(layer))
        for loss in (lambda layer: (jax.vmap(layer)(x) ** 2).mean(), lambda layer: (layer(x) ** 2).mean())
    )
    for ours, expected in zip(mapped, batched, strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-6)


def test_a_pair_mask_serves_every_sample_even_if_there_are_as_many_as_tokens():
    layer, x = nn.PhotonicAttention(6, key=KEY), tokens(4, 4)
    np.testing.assert_allclose(call(layer, x, pair_mask=np.tri(4, dtype=bool)), call(layer, x, causal=True), atol=1e-5)


def test_with_memories_each_token_sees_only_those():
    layer, x = nn.PhotonicAttention(6, n_memories=13, key=KEY), tokens(50)
    weights = scores(layer, x, layer.memory_keys)[0]
    np.testing.assert_allclose(call(layer, x), weights / weights.sum(1, keepdims=True) @ layer.value, atol=1e-5)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda layer: layer(np.zeros((3, 5))), r"Expected tokens of shape \(..., at least one token, 6\)"),
        (lambda layer: layer(tokens(0)), "at least one token"),
        (lambda layer: layer(tokens(3), mask=np.ones(4, bool)), "does not fit"),
        (lambda layer: layer(tokens(1, 3), mask=np.tri(3, dtype=bool)), "does not fit"),
        (lambda layer: layer(tokens(3), mask=np.zeros(3)), "got floats"),
        (lambda layer: layer(tokens(3), Noisy(shots=16)), r"backend\.bind\(key\)"),
        (lambda _: nn.PhotonicAttention(6, n_heads=4, key=KEY), "multiple of the heads"),
        (lambda _: nn.PhotonicAttention(6, n_memories=2, key=KEY)(tokens(3), sources=tokens(3)), "no sources"),
    ],
)
def test_mistakes_are_named(act, message):
    with pytest.raises(ValueError, match=message):
        act(nn.PhotonicAttention(6, key=KEY))
