import equinox as eqx
import jax
import numpy as np
import pytest
from oracles import qiskit_state
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from real_circuits import answered_by_aer, ask

import ketformer as kf
from ketformer.backends import EXACT, Noisy
from ketformer.estimators import fitting

SIZES = {"n_tokens": 3, "width": 5, "n_qubits": 3, "n_layers": 2, "n_ffn_layers": 2, "key": np.uint32([0, 1])}
TOKENS = np.random.default_rng(0).normal(size=(2, 3, 5)).astype(np.float32)


def compact(**settings):
    model = kf.nn.CompactEQSAM(**SIZES, **settings)
    return eqx.tree_at(lambda model: model.pooling, model, np.float32([1, -0.5, 0.7]))


def by_the_equations(model, tokens):
    """One sample's overlaps, and its output's probabilities, from Qiskit's state vectors."""
    angles = np.array([np.resize(token, model.query_circuit.n_angles) for token in tokens]) * model.scale + model.offset
    overlaps = np.abs([qiskit_state(model.query_circuit, row) for row in angles])
    pooled = model.pooling @ overlaps
    output = qiskit_state(model.feed_forward_circuit, model.feed_forward, pooled / np.linalg.norm(pooled))
    return overlaps, np.abs(output) ** 2


def test_attention_and_classes_follow_the_equations():
    model = compact(n_classes=5)
    overlaps, probabilities = by_the_equations(model, TOKENS[1])
    scores = probabilities[:5] ** np.exp(model.readout.log_sharpness)
    np.testing.assert_allclose(model.attention(TOKENS)[1], overlaps / overlaps.sum(1, keepdims=True), atol=1e-4)
    np.testing.assert_allclose(np.exp(ask(model, TOKENS, EXACT))[1], scores / scores.sum(), atol=1e-4)


def test_a_target_is_a_scaled_expectation_of_z():
    model = compact(n_targets=1)
    zero, one = by_the_equations(model, TOKENS[1])[1].reshape(2, 4).sum(1)
    np.testing.assert_allclose(ask(model, TOKENS, EXACT)[1], model.readout.scale(np.float32([zero - one])), atol=1e-4)


def test_the_real_circuits_need_no_ancilla_and_give_the_same_classes():
    model = compact(n_classes=5)
    np.testing.assert_allclose(np.exp(answered_by_aer(model, TOKENS)), np.exp(ask(model, TOKENS, EXACT)), atol=1e-5)
    cost = kf.cost(model, TOKENS)
    assert (cost.qubits, cost.circuits_per_prediction, cost.post_selection_probability) == (3, 3 + 1, 1)


def test_each_ablation_removes_only_what_it_names():
    whole, local, uniform = (compact(n_classes=5, **own) for own in ({}, {"entangle": False}, {"uniform_attention": 1}))
    for model in local, uniform:
        assert all(map(np.array_equal, jax.tree.leaves(model), jax.tree.leaves(whole)))
    assert not any(gate.controls for gate in local.query_circuit.gates + local.feed_forward_circuit.gates)
    assert np.linalg.matrix_rank(local.attention(TOKENS)[0, 0].reshape(2, 4), tol=1e-4) == 1  # a product state
    np.testing.assert_allclose(uniform.attention(TOKENS), np.full((2, 3, 8), 1 / 8))


def test_tokens_too_wide_for_the_query_circuit_are_refused():
    with pytest.raises(ValueError, match="16 features, but the query circuit has only 15 angles"):
        kf.nn.CompactEQSAM(**SIZES | {"width": 16}, n_classes=2)


def test_one_fit_warms_up_under_shots_and_ends_under_the_device_which_is_saved(images, tmp_path, monkeypatch):
    phases, train, noise = [], fitting.train, Noisy.from_device(FakeManilaV2(), shots=500)

    def recorded(*arguments, **settings):
        phases.append((settings["backend"].device, settings["epochs"]))
        return train(*arguments, **settings)

    monkeypatch.setattr(fitting, "train", recorded)
    model = kf.CompactEQSAMClassifier(n_qubits=3, n_layers=2, n_ffn_layers=2, epochs=30, backend=noise, random_state=0)
    model.set_params(learning_rate=0.04).fit(*images).save(tmp_path / "model")
    assert phases == [(None, 20), (noise.device, 10)]
    assert model.history_.epochs == 30
    assert model.score(*images) > 0.9
    np.testing.assert_array_equal(kf.load(tmp_path / "model").predict_proba(images[0]), model.predict_proba(images[0]))
