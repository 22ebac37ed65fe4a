"""What recipes choose from the data, and what a setting leaves alone."""

from dataclasses import asdict

import numpy as np
import pytest
from sklearn.datasets import load_iris

import ketformer as kf
from ketformer.estimators.named import estimator_named
from ketformer.estimators.registry import MODELS
from ketformer.recipes.spec import Summary


def resolved(samples, n_classes, **settings):
    return kf.EQSAMClassifier(**settings).resolve(samples, np.arange(len(samples)) % n_classes)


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
        (noise(99, 8, 8), 10, {"free_memories": False}, (False, 6, 6, 32, 1)),
        (noise(99, 8, 8), 2, {"free_memories": True, "n_layers": 2}, (True, 4, 4, 4, 2)),
        (np.array(["a b c"] * 1000, object), 2, {}, (False, 3, 4, 4, 3)),
    ],
)
def test_sizes_follow_the_data(samples, n_classes, settings, expected):
    sizes = resolved(samples, n_classes, **settings).sizes
    assert tuple(map(sizes.get, ("free_memories", "n_tokens", "n_qubits", "n_memories", "n_layers"))) == expected
    assert sizes["temperature"]


def choices(spec):
    return spec.sizes | asdict(spec.training)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("kind", ["image", "table", "series"])
@pytest.mark.parametrize(
    ("n_samples", "head"), [(99, {"n_classes": 2}), (20_000, {"n_classes": 10}), (999, {"n_targets": 2})]
)
def test_setting_what_the_default_chose_changes_nothing(name, kind, n_samples, head):
    shape = {"image": (28, 28), "table": (30,), "series": (24, 3)}[kind]
    data, model = Summary(kind=kind, shape=shape, n_samples=n_samples, **head), estimator_named(name)
    default = choices(model().recipe.resolve(data))
    for setting in default.keys() & model().get_params().keys():
        assert choices(model(**{setting: default[setting]}).recipe.resolve(data)) == default


@pytest.mark.parametrize("model", [kf.EQSAMClassifier, kf.PGKETClassifier])
@pytest.mark.parametrize(
    "setting", [{"n_layers": 2}, {"batch_size": 7}, {"n_memories": 3}, {"uniform_attention": True}]
)
def test_a_setting_changes_only_what_it_names(model, setting):
    data = Summary(kind="image", shape=(8, 8), n_samples=1400, n_classes=10)
    assert choices(model(**setting).recipe.resolve(data)) == choices(model().recipe.resolve(data)) | setting


def test_the_preset_gives_the_papers_model_where_settings_are_unset():
    samples, labels = noise(1536, 8, 8), np.arange(1536) % 3
    module = kf.EQSAMClassifier(preset="paper").prepare(samples, labels).model_
    assert (module.key.weights.shape, module.value.weights.shape) == ((4, 30), (4, 30))
    assert (module.pooling.shape, module.readout.log_sharpness, module.scale) == ((4,), None, None)
    spec = resolved(samples, 3, preset="paper", trainable_scale=True, epochs=7)
    assert (spec.sizes["trainable_scale"], spec.training.epochs, spec.training.input_noise) == (True, 7, 0)
    spec = kf.PGKETClassifier(preset="paper").resolve(samples, labels)
    assert (spec.sizes["n_modes"], spec.tokens.shape, spec.training.learning_rate) == (16, (4, 4), 0.009)


def test_a_fold_that_is_sized_for_the_whole_data_gets_its_model():
    samples, labels = noise(1200, 8, 8), np.arange(1200) % 2
    model = kf.PGKETClassifier()
    spec = model.resolve(samples, labels)
    assert model.prepare(samples[:800], labels[:800]).sizes_ != spec.sizes
    assert model.prepare(samples[:800], labels[:800], sized_for=spec.data).sizes_ == spec.sizes


@pytest.mark.optimised
def test_ten_digits_are_learned_saved_and_kept_under_shots(tmp_path):
    data = kf.load_dataset("digits")
    kf.EQSAMClassifier(epochs=40, random_state=0).fit(data.x_train, data.y_train).save(tmp_path / "model")
    model = kf.load(tmp_path / "model")
    exact = model.score(data.x_test, data.y_test)
    assert exact > 0.95
    assert model.predict_proba(data.x_test).max(1).mean() == pytest.approx(exact, abs=0.05)
    assert model.set_params(backend=kf.backends.Noisy(shots=10_000)).score(data.x_test, data.y_test) > exact - 0.02


@pytest.mark.parametrize("classifier", [kf.EQSAMClassifier, kf.PGKETClassifier])
@pytest.mark.optimised
def test_three_classes_get_confident_answers_in_any_units(classifier):
    X, y = load_iris(return_X_y=True)
    plain, stretched = (
        classifier(random_state=0).fit(table, y).predict_proba(table) for table in (X, X * [1e-6, 1, 1e3, 1e9] + 7)
    )
    np.testing.assert_allclose(stretched, plain, atol=0.02)
    assert plain[np.arange(len(y)), y].mean() > 0.85


@pytest.mark.optimised
def test_compact_eqsam_does_not_diverge_on_small_data():
    """At a learning rate of 0.04, this seed ends at 53 %."""
    data = kf.load_dataset("digits")
    model = kf.CompactEQSAMClassifier(random_state=0).fit(data.x_train, data.y_train)
    assert model.score(data.x_train, data.y_train) > 0.97


@pytest.mark.parametrize("classifier", [kf.EQSAMClassifier, kf.PGKETClassifier])
def test_a_handful_of_texts_gets_enough_steps(classifier):
    texts = [f"a {word} {thing}" for word in ("good", "fine", "bad", "poor") for thing in ("film", "meal")]
    model = classifier(random_state=0).fit(texts, [1, 1, 1, 1, 0, 0, 0, 0])
    assert model.predict(["a good day", "a poor day"]).tolist() == [1, 0]
