"""Each comparison model against values computed from its specification, with the angles sin(1), sin(2), ..."""

import equinox as eqx
import jax
import numpy as np
import pytest

from ketformer import nn
from ketformer.backends import EXACT, Noisy
from ketformer.circuit import prepare, templates
from ketformer.nn.sqnn import block

KEY = np.zeros(2, np.uint32)
X = np.array([0.3, 0.6, 0.9, 1.2])


def t(first, last):
    return np.sin(np.arange(first, last + 1.0))


def having(model, **weights):
    def shaped(name):
        return jax.numpy.asarray(weights[name]).reshape(getattr(model, name).shape).astype(getattr(model, name).dtype)

    return eqx.tree_at(lambda model: [getattr(model, name) for name in weights], model, list(map(shaped, weights)))


def qcnn():
    model = having(nn.QCNN(n_classes=2, key=KEY), weights=t(1, 51))
    return model.outputs(0.3 * np.arange(1, 9)[None] / np.pi), [-0.161961]


def sqnn():
    found = [block(X, t(1, 4 * len(couplings)), couplings, EXACT) for couplings in ("XYY", "XYZ", "Y")]
    return found, [0.153710, -0.047707, 0.584315]


def trvqc():
    model = having(nn.TRVQC(n_qubits=4, n_classes=2, n_layers=2, bond=4, key=KEY), weights=t(1, 24))
    return model.scores(X[None] / np.pi), [0.034216, 0.010364]


def qksan():
    model = having(nn.QKSAN(n_classes=2, key=KEY), weights=t(1, 9), link=t(10, 11))
    return model.outputs(np.arange(1.0, 5)[None]), [0.806258]


def gqhan():
    models = (nn.GQHAN(n_classes=2, n_rounds=rounds, key=KEY) for rounds in (1, 7))
    found = [having(model, oracle=t(1, 8), diffusion=t(9, 14)).outputs(np.arange(1.0, 9)[None])[0] for model in models]
    return found, [0.209737, -0.696423]


def qsann():
    model = having(nn.QSANN(n_classes=2, n_qubits=2, key=KEY), value=t(7, 12))
    return model.values(t(1, 6)), [0.392089, 0.512633, -0.450632, -0.100319, -0.093145, -0.304339]


def qmsan():
    model = having(nn.QMSAN(n_classes=2, positions=False, key=KEY), query=t(1, 10), key=t(11, 20))
    return model.scores(np.stack([X, X[::-1]]))[0, 1], 0.064497


def qcsam():
    model = having(nn.QCSAM(n_layers=1, n_tokens=2, n_classes=2, key=KEY), query=t(1, 10), key=t(11, 20))
    return model.scores(np.stack([X, X[::-1]]))[0, 0, 1], -0.040990 + 0.001713j


def hqvit():
    layer = having(nn.SwapTestAttention(4, depth=1, key=KEY), query=t(1, 8), key=t(9, 16))
    return layer.scores(np.arange(1.0, 9).reshape(2, 4)), [[0.006704, 0.037968], [0.042431, 0.203622]]


def quixer():
    model = nn.Quixer(n_tokens=2, token_width=1, n_classes=2, n_qubits=3, degree=2, key=KEY)
    model = having(model, mixing=[[0.5, 0], [0, 0.5]], coefficients=[0.2, 0.3, 0.5], feed_forward=t(25, 36))
    state = model.state(t(1, 24).reshape(2, 12))
    return [Noisy().kept_shots(state), *EXACT.expectations(state, ["X", "Y", "Z"])], [
        0.191615,
        0.2996,
        0.00041,
        0.419922,
    ]


@pytest.mark.parametrize("x64", [False, True], ids=["kernel", "xla"])
@pytest.mark.parametrize("case", [qcnn, sqnn, trvqc, qksan, gqhan, qsann, qmsan, qcsam, hqvit, quixer])
def test_the_check_value_holds(case, x64):
    with jax.enable_x64(x64):
        found, expected = eqx.filter_jit(case)()
    np.testing.assert_allclose(found, expected, atol=1e-6 if x64 else 2e-5)


def test_qsan_has_its_closed_form():
    model, x = nn.QSAN(n_classes=2, key=KEY), np.float32([[0.2, 0.9, 0.4, 0.6]])
    layers = templates.hadamards(2).then(templates.rotations(2, "ry").then(templates.cnot_chain(2)).repeated(2))
    registers = prepare(
        templates.state_preparation(2).then(layers), templates.state_preparation_angles(x), model.weights
    )
    value, query, key = np.asarray(EXACT.probabilities(registers, [0, 1]))[:, 0]
    signs = (-1.0) ** np.bitwise_count(np.arange(4)[:, None] & np.arange(4))
    np.testing.assert_allclose(model.outputs(x), value @ [1, -1, 1, -1] * (query @ signs @ key), atol=1e-6)
    np.testing.assert_allclose(model.similarity(x)[0] @ np.array([1, -1, 1, -1]), query @ signs @ key, atol=1e-6)


def test_qksan_mixes_two_values_by_its_kernel():
    model, x = nn.QKSAN(n_classes=2, key=KEY), np.float32([[0.2, 0.9, 0.4, 0.6]])
    always = having(model, weights=np.asarray(model.weights)[[0, 0, 2]])
    never = having(model, link=[0, 0])
    np.testing.assert_allclose(always.kernel(x), 1, atol=1e-5)
    kernel = model.kernel(x)
    np.testing.assert_allclose(
        model.outputs(x), kernel * always.outputs(x) + (1 - kernel) * never.outputs(x), atol=1e-5
    )


def test_external_attention_normalises_over_tokens_and_then_over_memories():
    layer, x = nn.ExternalAttention(4, n_heads=2, n_memories=3, key=KEY), np.float32(t(1, 20).reshape(5, 4))
    heads = (x @ layer.expand.weights + layer.expand.bias).reshape(5, 8, 2)
    scores = np.exp(heads @ layer.memory_keys)
    scores /= scores.sum(0)
    mixed = (scores / scores.sum(-1, keepdims=True)) @ layer.memory_values
    np.testing.assert_allclose(layer(x), mixed.reshape(5, 16) @ layer.project.weights, atol=1e-5)
