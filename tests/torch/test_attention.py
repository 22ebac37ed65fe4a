import copy
import inspect
import pickle
from functools import partial

import numpy as np
import pytest

import ketformer as kf
from ketformer.engine.attention import softmax_attention

torch = pytest.importorskip("torch")

KINDS = {"photonic": {}, "eqsam": {"n_qubits": 2, "n_memories": 3}, "swap": {"n_qubits": 2}}
PADDING = torch.tensor([[False, False, False], [False, False, True]])
LATER = torch.ones(3, 3, dtype=torch.bool).triu(1)


def attention(kind, **settings):
    return kf.torch.MultiheadAttention(4, 2, kind=kind, batch_first=True, **KINDS[kind], **settings)


@pytest.fixture
def x():
    return torch.randn(2, 3, 4, generator=torch.manual_seed(0))


@pytest.fixture
def twins(monkeypatch):
    """Builds PyTorch's layer, and ours with the same weights and dot products for circuits."""
    from ketformer.torch import heads

    class DotProducts(heads.Heads):
        def compare(self, queries, keys, values, backend):
            scaled = queries / queries.shape[-1] ** 0.5
            return partial(softmax_attention, scaled[..., None, :, :], keys[..., None, :, :]), values

    def build(**settings):
        ours = kf.torch.MultiheadAttention(4, 2, kind="dot", **settings)
        theirs = torch.nn.MultiheadAttention(4, 2, **settings)
        ours.load_state_dict({name: own.normal_() for name, own in theirs.state_dict().items()})
        return ours, theirs

    monkeypatch.setitem(heads.KINDS, "dot", lambda width, key: DotProducts())
    return build


def test_the_signatures_are_pytorchs():
    for method in "__init__", "forward":
        ours, theirs = (
            [(own.name, own.default) for own in inspect.signature(getattr(owner, method)).parameters.values()]
            for owner in (kf.torch.MultiheadAttention, torch.nn.MultiheadAttention)
        )
        assert ours[: len(theirs)] == theirs


RANDOM = partial(torch.randn, generator=torch.Generator().manual_seed(1))
CALLS = {
    "boolean masks": ({"batch_first": True}, (2, 3), (2, 3), {"key_padding_mask": PADDING, "attn_mask": LATER}),
    "float masks": (
        {"kdim": 3, "vdim": 5, "bias": False},
        (5, 2),
        (3, 2),
        {"key_padding_mask": RANDOM(2, 3), "attn_mask": RANDOM(4, 5, 3), "average_attn_weights": False},
    ),
    "float padding": ({}, (5, 2), (3, 2), {"key_padding_mask": RANDOM(2, 3) - 1e9 * PADDING, "need_weights": False}),
    "causal": ({}, (3, 2), (3, 2), {"attn_mask": LATER, "is_causal": True, "need_weights": False}),
    "extra keys": ({"add_bias_kv": True, "add_zero_attn": True}, (3,), (3,), {"key_padding_mask": PADDING[1]}),
}


@pytest.mark.parametrize("name", CALLS)
def test_with_dot_products_for_circuits_it_is_pytorchs_layer(name, twins, x):
    settings, queries, keys, options = CALLS[name]
    ours, theirs = twins(**settings)
    inputs = [torch.randn(*queries, 4), torch.randn(*keys, ours.kdim), torch.randn(*keys, ours.vdim)]
    floats = [own for own in [*inputs, *options.values()] if torch.is_tensor(own) and own.is_floating_point()]
    floats = [own.requires_grad_() for own in floats]
    results = [layer(*inputs, **options) for layer in (ours, theirs)]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(*(torch.autograd.grad(own[0].sum(), floats) for own in results), atol=1e-4, rtol=1e-4)


def test_dropout_acts_on_the_weights_in_training_only(twins, x):
    layer, _ = twins(dropout=0.5, batch_first=True)
    with torch.no_grad():
        dropped, whole = (layer.train(mode)(x, x, x, average_attn_weights=False)[1] for mode in (True, False))
    assert 0.2 < (dropped == 0).float().mean() < 0.8
    torch.testing.assert_close(dropped, 2 * whole * (dropped > 0))


@pytest.mark.parametrize("kind", KINDS)
def test_masked_tokens_have_no_weight_and_every_parameter_trains(kind, x):
    layer, masks = attention(kind), {"key_padding_mask": PADDING, "attn_mask": LATER}
    output, weights = layer(x, x, x, **masks)
    assert torch.equal(weights > 0, ~(PADDING[:, None] | LATER))
    torch.testing.assert_close(weights.sum(-1), torch.ones(2, 3))
    other = x.index_fill(1, torch.tensor(2), 5.0)
    torch.testing.assert_close(layer(other, other, other, **masks)[0][:, :2], output[:, :2])
    output.square().sum().backward()
    assert all(own.grad.isfinite().all() and own.grad.any() for own in layer.parameters())


def test_a_query_that_sees_nothing_gets_zeros_and_finite_gradients(x):
    layer = attention("photonic")
    output, weights = layer(x, x, x, torch.ones(2, 3, dtype=torch.bool), attn_mask=LATER)
    output.sum().backward()
    assert not weights.any()
    assert not output.any()
    assert all(own.grad.isfinite().all() for own in layer.parameters())


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@pytest.mark.parametrize("kind", KINDS)
def test_an_encoder_runs_the_circuits_in_eval_too(kind, x):
    layer = torch.nn.TransformerEncoderLayer(4, 2, 8, dropout=0.0, batch_first=True)
    layer.self_attn = attention(kind)
    encoder = torch.nn.TransformerEncoder(layer, 2)
    with torch.no_grad():
        for network in layer, encoder, pickle.loads(pickle.dumps(encoder)):
            trained, evaluated = (network.train(mode)(x, src_key_padding_mask=PADDING) for mode in (True, False))
            torch.testing.assert_close(evaluated[~PADDING], trained[~PADDING])


def test_pytorchs_seed_decides_the_weights_and_each_copy_has_its_own_backend(x):
    first, second, third = (torch.manual_seed(seed) and attention("photonic") for seed in (0, 0, 1))
    torch.testing.assert_close(first.state_dict(), second.state_dict())
    assert not torch.equal(first.heads.layer.theta, third.heads.layer.theta)
    noisy = copy.deepcopy(first)
    noisy.backend = kf.backends.Noisy(shots=10_000)
    with torch.no_grad():
        difference = (noisy(x, x, x)[1] - first(x, x, x)[1]).abs().max()
    assert 0 < difference < 0.05


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")  # PyTorch's, about itself
def test_it_compiles_as_one_graph(x):
    layer, masks = attention("photonic"), {"key_padding_mask": PADDING, "attn_mask": LATER}
    compiled = torch.compile(layer, fullgraph=True, backend="eager")
    torch.testing.assert_close(compiled(x, x, x, **masks), layer(x, x, x, **masks))


def test_mistakes_get_a_message(x):
    with pytest.raises(ValueError, match="The kinds are: photonic, eqsam, swap"):
        kf.torch.MultiheadAttention(4, 2, kind="softmax")
    with pytest.raises(ValueError, match="multiple of num_heads"):
        kf.torch.MultiheadAttention(4, 3)
    with pytest.raises(ValueError, match='kind="eqsam" only'):
        attention("swap", n_memories=4)
    layer = attention("photonic")
    with pytest.raises(ValueError, match="a value for each key"):
        layer(x, x, x[:, :2])
    with pytest.raises(ValueError, match=r"key_padding_mask of shape \(2, 3\), but got \(3, 2\)"):
        layer(x, x, x, PADDING.T)
    with pytest.raises(ValueError, match="True for what to ignore"):
        layer(x, x, x, attn_mask=torch.tensor(np.eye(3, dtype=int)))
