"""What must hold for every model in the registry."""

import json
import pickle
from functools import cache

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from oracles import finite_differences
from real_circuits import answered_by_aer
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

import ketformer as kf
from ketformer.backends import EXACT, Noisy
from ketformer.estimators.named import estimator_named
from ketformer.estimators.registry import MODELS
from ketformer.interop import export
from ketformer.nn.circuit_weights import is_classical

CLASSICAL = ["gksam", "external", "transformer"]
ON_QUBITS = [name for name in MODELS if name not in (*CLASSICAL, "pgket")]
ON_TEXT = [name for name, entry in MODELS.items() if entry.takes_text]
TEXTS = ["a good film", "a bad film", "so good", "so very bad, sadly", "good good", "bad", "it's good", "it's bad"] * 4

every_model = pytest.mark.parametrize("name", MODELS)


@cache
def _fitted(name, samples, labels):
    sizes = {"n_qubits": 3} if name == "quixer" else {}  # Aer must also simulate its nine ancillas
    return estimator_named(name)(epochs=100, random_state=0, **sizes).fit(pickle.loads(samples), pickle.loads(labels))


@pytest.fixture
def fitted(name, images):
    return pickle.loads(pickle.dumps(_fitted(name, *map(pickle.dumps, images))))


def test_the_registry_says_what_each_class_says():
    for name, entry in MODELS.items():
        assert estimator_named(name)().recipe.takes_text == entry.takes_text
        for suffix, task in ("Classifier", "classification"), ("Regressor", "regression"):
            assert getattr(kf, entry.stem + suffix) is estimator_named(name, task)
            assert entry.stem + suffix in kf.__all__


@pytest.mark.parametrize("model", [kf.EQSAMClassifier(epochs=20), kf.PGKETRegressor(epochs=20)], ids=repr)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks_pass(model):
    """All models share the code that is checked. benchmarks/estimator_checks.py checks every one."""
    check_estimator(model, expected_failed_checks={"check_sample_weight_equivalence_on_dense_data": "batches differ"})


@every_model
def test_it_regresses_two_targets_in_their_own_units(name, images, tmp_path):
    targets = np.array([[1000, -0.002], [3000, 0.001], [2000, 0.003]])[images[1]]
    sizes = {"n_qubits": 3} if name == "quixer" else {}
    model = estimator_named(name, "regression")(epochs=150, random_state=0, **sizes).fit(images[0], targets)
    model.save(tmp_path / "model.safetensors")
    assert kf.load(tmp_path / "model.safetensors").score(images[0], targets) == model.score(images[0], targets) > 0.8


@pytest.mark.parametrize("name", [name for name in (*ON_QUBITS, "pgket") if name not in ("trvqc", "qcsam")])
def test_it_tells_its_circuits_weights_from_classical_ones(fitted):
    """TRVQC has no classical weights, and nor has QCSAM with up to three classes."""
    assert set(jax.tree.leaves(is_classical(fitted.model_))) == {False, True}


@every_model
def test_it_learns_replays_from_its_seed_and_is_saved_whole(fitted, images, tmp_path):
    assert fitted.score(*images) > 0.95
    assert fitted.history_.epochs == 100
    fitted.save(tmp_path / "model.safetensors")
    for copy in kf.load(tmp_path / "model.safetensors"), clone(fitted).fit(*images):
        assert (type(copy), copy.get_params(), copy.history_) == (type(fitted), fitted.get_params(), fitted.history_)
        np.testing.assert_array_equal(copy.predict_proba(images[0]), fitted.predict_proba(images[0]))


@pytest.mark.parametrize("name", [name for name in ON_TEXT if name != "quixer"])
def test_attention_has_a_row_for_each_token_that_sums_to_one(fitted, images):
    attention = fitted.attention(images[0])
    assert attention.shape[:2] == (60, fitted.tokenizer_.token_shape[0])
    assert attention.min() >= 0
    np.testing.assert_allclose(attention.sum(-1), 1, atol=1e-5)


@every_model
def test_blank_images_train_and_predict(fitted, images):
    blank = np.zeros_like(images[0])
    for model in fitted, clone(fitted).fit(blank, images[1]):
        np.testing.assert_allclose(model.predict_proba(blank).sum(1), 1, atol=1e-5)


@every_model
def test_gradients_match_finite_differences(fitted, images):
    """The kernels' gradient, along random directions, against differences on the float64 path."""
    tokens, (weights, unravel) = fitted.tokenize(images[0][:2]), ravel_pytree(fitted.model_)
    directions = np.random.default_rng(0).normal(size=(4, len(weights))) / np.sqrt(len(weights))
    gradient = jax.jit(jax.grad(lambda flat: unravel(flat)(tokens, EXACT).mean()))(weights)
    with jax.enable_x64():
        weights, unravel = ravel_pytree(jax.tree.map(lambda leaf: leaf.astype(float), fitted.model_))
        loss = jax.jit(lambda steps: unravel(weights + steps @ directions)(tokens.astype(float), EXACT).mean())
        expected = finite_differences(loss, np.zeros(4), step=1e-6)
    np.testing.assert_allclose(directions @ np.asarray(gradient), expected, atol=2e-3 * np.abs(expected).max())


@pytest.mark.parametrize("name", [*ON_QUBITS, "pgket"])
def test_shots_scatter_around_the_exact_answer(fitted, images):
    exact = fitted.predict_proba(images[0])
    noisy = fitted.set_params(backend=Noisy(shots=10**6)).predict_proba(images[0])
    assert 0 < np.abs(noisy - exact).max() < 0.05


@pytest.mark.parametrize("name", ON_QUBITS)
def test_its_real_circuits_give_its_answer_and_are_exported_and_counted(fitted, images, tmp_path):
    sample = images[0][:1]
    measured = answered_by_aer(fitted.model_, fitted.tokenize(sample))
    np.testing.assert_allclose(np.exp(measured), fitted.predict_proba(sample), atol=1e-4)
    export(fitted, sample, tmp_path)
    steps, cost = json.loads((tmp_path / "manifest.json").read_text())["steps"], kf.cost(fitted, sample)
    programs = [path.read_text() for path in tmp_path.glob("*.qasm")]
    assert cost.circuits_per_prediction == len(programs) == sum(len(step["circuits"]) for step in steps)
    assert cost.qubits == max(step["qubits"] for step in steps)
    assert cost.two_qubit_gates == max(program.count("\ncx ") for program in programs)


@pytest.mark.parametrize("name", CLASSICAL)
def test_a_classical_model_says_why_it_has_no_shots_or_cost(fitted, images):
    with pytest.raises(ValueError, match="classical: it runs no circuits"):
        kf.cost(fitted, images[0][:1])
    with pytest.warns(UserWarning, match="ignores shots"):
        fitted.set_params(backend=Noisy(shots=10)).predict(images[0])


@pytest.mark.parametrize("name", ON_TEXT)
def test_it_learns_texts_and_padding_changes_nothing(name, tmp_path):
    labels = ["bad" if "bad" in text else "good" for text in TEXTS]
    estimator_named(name)(epochs=150, random_state=0).fit(TEXTS, labels).save(tmp_path / "model.safetensors")
    model = kf.load(tmp_path / "model.safetensors")
    assert model.score(TEXTS, labels) == 1
    np.testing.assert_allclose(model.predict_proba(["", "unheard-of", "a " * 50] * 10).sum(1), 1, atol=1e-5)

    words = model.tokenize(["so good", "bad"])
    vectors, mask = np.asarray(model.model_.embed(words)), words > 0
    answer = jax.jit(lambda vectors: model.model_.model(vectors, EXACT, mask=mask))
    np.testing.assert_allclose(answer(np.where(mask[..., None], vectors, np.float32(0.7))), answer(vectors), atol=2e-5)


@pytest.mark.parametrize("name", [name for name in MODELS if name not in ON_TEXT])
def test_a_model_of_fixed_features_says_why_it_takes_no_text(name):
    with pytest.raises(ValueError, match="not a sequence of words"):
        estimator_named(name)().fit(TEXTS, np.arange(len(TEXTS)) % 2)


@pytest.mark.parametrize("name", ["qsan", "qksan", "gqhan"])
def test_amplitudes_keep_the_size_of_a_lone_feature(name):
    x = np.linspace(0, 1, 64)[:, None]
    assert estimator_named(name)(random_state=0).fit(x, x[:, 0] > 0.5).score(x, x[:, 0] > 0.5) > 0.9


@pytest.mark.parametrize("name", ["eqsam", "pgket", "qcnn"])
@pytest.mark.real_data
def test_its_defaults_tell_zeros_from_ones(name):
    """benchmarks/every_model.py has every model's accuracy."""
    data = kf.load_dataset("mnist", classes=[0, 1], train_per_class=256, test_per_class=500)
    score = estimator_named(name)(random_state=0).fit(data.x_train, data.y_train).score(data.x_test, data.y_test)
    assert score > (0.98 if name == "qcnn" else 0.9)


@pytest.mark.real_data
def test_qsann_reads_reviews():
    data = kf.load_dataset("yelp")
    assert kf.QSANNClassifier(random_state=0).fit(data.x_train, data.y_train).score(data.x_test, data.y_test) >= 0.75
