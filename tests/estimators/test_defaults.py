"""What EQSAM and PGKET choose from the data."""

import numpy as np
import pytest
from sklearn.datasets import load_iris

import ketformer as kf
from ketformer.studies.papers import paper_study
from ketformer.studies.plan import _on_task


def untrained(samples, n_classes, **settings):
    model = kf.EQSAMClassifier(**settings)
    model.classes_ = np.arange(n_classes)
    model._choose_sizes(samples)
    return model


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


@pytest.mark.parametrize(
    ("samples", "n_classes", "settings", "expected"),
    [
        (noise(999, 8, 8), 3, {}, (False, 4, 4, 4, 3)),
        (noise(1000, 8, 8), 3, {}, (True, 6, 6, 8, 1)),
        (noise(10_000, 8, 8), 2, {}, (True, 6, 8, 32, 1)),
        (noise(99, 8, 8), 10, {}, (True, 6, 6, 32, 1)),
        (noise(99, 2, 2), 10, {}, (True, 4, 6, 32, 1)),
        (noise(99, 8, 8), 10, {"free_memories": False}, (False, 4, 6, 32, 3)),
        (noise(99, 8, 8), 2, {"free_memories": True, "n_layers": 2}, (True, 6, 6, 8, 2)),
        (np.array(["a b c"] * 1000, object), 2, {}, (False, 3, 4, 4, 3)),
    ],
)
def test_sizes_follow_the_data(samples, n_classes, settings, expected):
    sizes = untrained(samples, n_classes, **settings).sizes_
    assert tuple(map(sizes.get, ("free_memories", "n_tokens", "n_qubits", "n_memories", "n_layers"))) == expected
    assert sizes["temperature"]


def test_the_papers_settings_give_the_papers_model():
    study = paper_study("eqsam")
    reproduced = _on_task(study, study.models[3], study.tasks[3]).settings
    for settings in reproduced, {"n_layers": 3}, {"trainable_scale": False}:
        model = untrained(noise(1536, 8, 8), 3, **settings)
        module = model._outline()
        assert (module.key.weights.shape, module.value.weights.shape) == ((4, 30), (4, 30))
        assert (module.pooling.shape, module.readout.log_sharpness) == ((4,), None)
        assert model._training_defaults(1536)["input_noise"] == 0


def test_the_control_for_free_memories_has_the_same_tokens_and_product_states():
    model, control = (untrained(noise(99, 8, 8), 10, entangle=entangle) for entangle in (True, False))
    np.testing.assert_array_equal(model.tokenizer_.weights, control.tokenizer_.weights)
    module = control._outline()
    circuits = module.query.circuit, module.key.circuit, module.value.circuit, module.feed_forward_circuit
    assert {len(gate.touched) for circuit in circuits for gate in circuit.gates} == {1}


def test_ten_digits_are_learned_saved_and_kept_under_shots(tmp_path):
    data = kf.load_dataset("digits")
    kf.EQSAMClassifier(epochs=40, random_state=0).fit(data.x_train, data.y_train).save(tmp_path / "model")
    model = kf.load(tmp_path / "model")
    exact = model.score(data.x_test, data.y_test)
    assert exact > 0.95
    assert model.predict_proba(data.x_test).max(1).mean() == pytest.approx(exact, abs=0.05)
    assert model.set_params(backend=kf.backends.Noisy(shots=10_000)).score(data.x_test, data.y_test) > exact - 0.02


@pytest.mark.parametrize("classifier", [kf.EQSAMClassifier, kf.PGKETClassifier])
def test_three_classes_get_confident_answers_in_any_units(classifier):
    X, y = load_iris(return_X_y=True)
    plain, stretched = (
        classifier(random_state=0).fit(table, y).predict_proba(table) for table in (X, X * [1e-6, 1, 1e3, 1e9] + 7)
    )
    np.testing.assert_allclose(stretched, plain, atol=0.02)
    assert plain[np.arange(len(y)), y].mean() > 0.85


@pytest.mark.parametrize("classifier", [kf.EQSAMClassifier, kf.PGKETClassifier])
def test_a_handful_of_texts_gets_enough_steps(classifier):
    texts = [f"a {word} {thing}" for word in ("good", "fine", "bad", "poor") for thing in ("film", "meal")]
    model = classifier(random_state=0).fit(texts, [1, 1, 1, 1, 0, 0, 0, 0])
    assert model.predict(["a good day", "a poor day"]).tolist() == [1, 0]
