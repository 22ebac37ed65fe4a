import numpy as np
import optax
import pytest
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ketformer as kf


def quick(**settings):
    return kf.EQSAMClassifier(**{"epochs": 30, "random_state": 0} | settings)


def test_a_pipeline_in_a_parallel_grid_search():
    pipeline = make_pipeline(StandardScaler(), quick())
    search = GridSearchCV(pipeline, {"eqsamclassifier__n_memories": [1, 4]}, cv=2, n_jobs=2).fit(
        *load_iris(return_X_y=True)
    )
    assert search.best_params_ == {"eqsamclassifier__n_memories": 4}
    assert search.best_score_ > 0.85


@pytest.mark.parametrize("names", [[6, 8, -1], ["cat", "dog", "émeu"], [True, False, False], [0, 1, 2, 3]])
def test_any_labels_come_back_unchanged(images, names):
    labels = np.array(names)[images[1]]
    labels[0] = names[-1]
    predictions = quick().fit(images[0], labels).predict(images[0])
    assert predictions.dtype == labels.dtype
    assert np.mean(predictions == labels) > 0.9


def test_the_pixels_type_does_not_matter(images):
    first, *others = (
        quick().fit(x, images[1]).predict_proba(x) for x in map(images[0].astype, ["u1", "i8", "f4", "f8"])
    )
    for other in others:
        np.testing.assert_array_equal(other, first)


@pytest.mark.parametrize(
    ("reshape", "settings", "token_shape"),
    [
        (lambda x: np.stack([x, x, 255 - x], -1), {"n_tokens": 9, "n_qubits": 2}, (9, 2)),
        (lambda x: x.reshape(60, 36), {}, (9, 4)),
        (lambda x: x, {"n_features": 6, "n_qubits": 3, "n_tokens": 2}, (2, 3)),
        (lambda x: x[:, :, :3] / 128 - 1, {"tokenizer": "passthrough"}, (6, 3)),
        (lambda x: x.reshape(60, 36) / 512, {"tokenizer": PCA(6, random_state=0)}, (4, 4)),
    ],
)
def test_every_kind_of_input_trains(images, reshape, settings, token_shape):
    samples = reshape(images[0])
    model = quick(epochs=200, **settings).fit(samples, images[1])
    assert model.tokenizer_.transform(samples).shape == (60, *token_shape)
    assert model.score(samples, images[1]) > 0.9


def test_float64_follows_float32_and_leaves_jax_as_it_was(images):
    import jax

    single, double = (
        quick(epochs=2, dtype=dtype).fit(*images).predict_proba(images[0]) for dtype in ("float32", "float64")
    )
    assert (single.dtype, double.dtype, jax.config.jax_enable_x64) == (np.float32, np.float64, False)
    np.testing.assert_allclose(single, double, atol=1e-3)


def test_any_optax_optimiser_and_batches_of_one(images):
    assert quick(optimizer=optax.sgd(0.05, momentum=0.5), batch_size=1).fit(*images).score(*images) > 0.9


def test_patience_holds_out_data_that_the_tokenizer_never_sees(images):
    model = quick(epochs=200, patience=2).fit(images[0], np.random.default_rng(0).permutation(images[1]))
    assert len(model.history_.validation_loss) == model.history_.epochs < 200
    assert not np.allclose(model.tokenizer_.mean, images[0].mean(0))


def test_a_warm_start_continues_from_the_fitted_weights_and_tokenizer(images):
    model = quick().fit(*images)
    tokenizer, losses = model.tokenizer_, model.history_.loss
    model.set_params(warm_start=True, epochs=1, learning_rate=1e-6).fit(images[0][:30], images[1][:30])
    assert model.tokenizer_ is tokenizer
    assert model.history_.loss[0] == pytest.approx(losses[-1], abs=0.05) != losses[0]


def test_a_warm_start_may_change_the_precision_but_not_the_model(images):
    model = quick(warm_start=True, epochs=2).fit(*images)
    with pytest.raises(ValueError, match="keeps the fitted n_layers=3"):
        model.set_params(n_layers=2).fit(*images)
    assert model.set_params(n_layers=3, dtype="float64").fit(*images).model_.pooling.dtype == np.float64


def test_shot_noise_repeats_only_for_a_given_seed_and_the_same_samples(images):
    model = quick().fit(*images).set_params(backend=kf.backends.Noisy(shots=np.int64(100)))
    first, again, beside_another = (model.predict_proba(images[0][rows])[0] for rows in ([0, 1], [0, 1], [0, 2]))
    assert (first == again).all()
    assert (first != beside_another).any()
    model.set_params(random_state=None)
    assert (model.predict_proba(images[0][:2]) != model.predict_proba(images[0][:2])).any()


def test_noise_that_cannot_reach_the_model_is_named(images):
    with pytest.warns(UserWarning, match="ignores photon_loss"):
        quick().fit(*images).set_params(backend=kf.backends.Noisy(photon_loss=0.5)).predict(images[0])


def test_the_ablations_remove_entanglement_and_attention(images):
    assert quick(uniform_attention=True).fit(*images).score(*images) == pytest.approx(1 / 3)
    model = quick(product_states=True).fit(*images).model_
    assert {
        len(gate.touched) for gate in model.query.circuit.circuit.gates + model.feed_forward_circuit.circuit.gates
    } == {1}
    assert model.query.weights.shape == (3 * 4,)


def test_validation_data_is_scored_each_epoch(images):
    model = quick().fit(*images, validation_data=(images[0][:9], images[1][:9]))
    assert model.history_.validation_accuracy[-1] == model.score(images[0][:9], images[1][:9])


def spoil(x, value):
    x = x.astype(float)
    x[3, 2, 1] = value
    return x


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda x, y: quick().fit(spoil(x, np.nan), y), "contains NaN"),
        (lambda x, y: quick().fit(spoil(x, np.inf), y), "contains infinity"),
        (lambda x, y: quick(tokenizer="passthrough").fit(spoil(x, 1e300), y), "too large for float32"),
        (lambda x, y: quick().fit(x[:, 0, 0], y), "Expected 2D array"),
        (lambda x, y: quick().fit(x[..., None, None], y), r"but got shape \(60, 6, 6, 1, 1\)"),
        (lambda x, y: quick().fit(x[:, :0], y), "hold no values"),
        (lambda x, y: quick().fit(x[:0], y[:0]), "0 sample"),
        (lambda x, y: quick().fit(x, y[:9]), "inconsistent numbers of samples"),
        (lambda x, y: quick().fit(x, 0 * y), "only one class"),
        (lambda x, y: quick().fit(x, y, validation_data=(x, y + 1)), r"trained on: \[3\]"),
        (lambda x, y: quick().fit(x, y, validation_data=x), "is a pair"),
        (lambda x, y: quick().fit(x, y).set_params(backend="noisy").predict(x), "'backend' parameter"),
        (lambda x, y: quick(n_qubits=True).fit(x, y), "'n_qubits' parameter"),
        (lambda x, y: quick(n_qubits=0).fit(x, y), "'n_qubits' parameter"),
        (lambda x, y: quick(tokenizer="patches").fit(x, y), "'tokenizer' parameter"),
        (lambda x, y: quick(tokenizer="passthrough", n_qubits=4).fit(x, y), r"n_qubits is 4, but the tokens"),
        (lambda x, y: quick(n_features=99).fit(x, y), "only 36 values"),
        (lambda x, y: quick(n_features=9, n_tokens=2, n_qubits=4).fit(x, y), "9 features do not fit"),
        (lambda x, y: quick().fit(x, y).predict(x[:, :, :5]), r"takes samples of shape \(6, 6\)"),
        (lambda x, y: quick().fit(x, y).predict(spoil(x, np.nan)), "contains NaN"),
    ],
)
def test_bad_input_names_the_cause(images, fit, message):
    with pytest.raises(ValueError, match=message):
        fit(*images)


@pytest.mark.parametrize("sizes", [{"n_qubits": 1000}, {"n_memories": 10**10}, {"n_qubits": 25, "n_memories": 4096}])
def test_sizes_that_cannot_fit_are_refused_before_training(images, sizes):
    with pytest.raises(MemoryError, match="memory"):
        quick(**sizes).fit(*images)


def test_a_failed_fit_changes_nothing(images):
    model = quick(n_features=99)
    with pytest.raises(ValueError, match="n_features"):
        model.fit(*images)
    with pytest.raises(NotFittedError):
        model.predict(images[0])
    before = model.set_params(n_features=None).fit(*images).predict(images[0])
    with pytest.raises(ValueError, match="n_features"):
        model.set_params(n_features=99).fit(images[0], images[1] + 10)
    np.testing.assert_array_equal(model.predict(images[0]), before)
