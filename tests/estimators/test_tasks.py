"""Regression, several labels and weights, through the estimators."""

import json

import jax
import numpy as np
import pytest
from real_circuits import answered_by_aer
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import balanced_accuracy_score

import ketformer as kf
from ketformer.backends import Noisy

X = np.random.default_rng(0).normal(size=(3000, 4))


@pytest.mark.optimised
@pytest.mark.parametrize("model", [kf.EQSAMRegressor, kf.PGKETRegressor])
def test_default_regressors_match_ridge_and_learn_what_is_not_linear(model):
    x, y = load_diabetes(return_X_y=True)
    ours, ridge = (own.fit(x[:330], y[:330]).score(x[330:], y[330:]) for own in (model(random_state=0), RidgeCV()))
    assert ours > ridge - 0.03
    x, y = make_friedman1(2000, noise=0.5, random_state=0)
    assert model(random_state=0).fit(x[:1500], y[:1500]).score(x[1500:], y[1500:]) > 0.9


def test_a_regressor_runs_as_real_circuits_with_shots_and_is_exported(tmp_path):
    samples, targets = X[:64, :2], X[:64, :2] @ [[1, 0, 1], [0, 1, 1]]
    model = kf.EQSAMRegressor(n_qubits=2, n_tokens=2, n_memories=2, n_layers=1, free_memories=False, epochs=20)
    exact = model.set_params(random_state=0).fit(samples, targets).predict(samples[:2])
    assert model.model_.readout.paulis == ("Z", "IZ", "ZZ")
    measured = answered_by_aer(model.model_, model.tokenize(samples[:2]))
    np.testing.assert_allclose(model.task_.answers(np.asarray(measured)), exact, atol=1e-3)
    assert kf.cost(model, samples[:1]).qubits >= 2
    assert kf.interop.export(model, samples[:1], tmp_path)["steps"][-1]["kind"] == "measurement"
    assert 0 < abs(model.set_params(backend=Noisy(shots=10**6)).predict(samples[:2]) - exact).max() < 0.1
    sampler = pytest.importorskip("qiskit_aer.primitives").SamplerV2()
    assert abs(model.set_params(backend=kf.backends.Qiskit(sampler, 20_000)).predict(samples[:2]) - exact).max() < 0.5


def test_several_labels_are_learned_weighted_and_saved(tmp_path):
    labels = X[:600, :3] > [0, -0.5, 1.5]
    model = kf.PGKETClassifier(class_weight="balanced", epochs=30, random_state=0).fit(X[:400], labels[:400])
    model.save(tmp_path / "model")
    predicted = kf.load(tmp_path / "model").predict(X[400:600])
    assert predicted.dtype == bool
    assert min(map(balanced_accuracy_score, labels[400:].T, predicted.T)) > 0.9
    with pytest.raises(ValueError, match="matrix of 0 and 1"):
        model.fit(X[:9], X[:9])


@pytest.mark.optimised
@pytest.mark.parametrize("model", [kf.EQSAMClassifier, kf.PGKETClassifier])
def test_balanced_weights_find_a_rare_class_as_logistic_regression_does(model):
    score = X[:, 0] + X[:, 1] + np.random.default_rng(1).logistic(0, 0.5, len(X))
    y = score > np.quantile(score, 0.95)
    ours, theirs = (
        balanced_accuracy_score(y[1500:], own.fit(X[:1500], y[:1500]).predict(X[1500:]))
        for own in (model(class_weight="balanced", random_state=0), LogisticRegression(class_weight="balanced"))
    )
    assert ours > theirs - 0.02


def test_class_weights_are_sample_weights_and_no_weight_leaves_a_sample_out(images, tmp_path):
    def fitted(samples, labels, weights=None, **settings):
        return kf.EQSAMClassifier(epochs=3, random_state=0, **settings).fit(samples, labels, sample_weight=weights)

    samples, labels = images
    fitted(samples[6:], labels[6:], class_weight={2: 5.0}).save(tmp_path / "model")
    by_class = kf.load(tmp_path / "model")
    by_sample = fitted(samples, labels, np.where(labels == 2, 5, 1) * (np.arange(60) >= 6))
    assert by_class.class_weight == {2: 5.0}
    np.testing.assert_array_equal(by_class.predict_proba(samples), by_sample.predict_proba(samples))
    assert by_class.history_ != fitted(samples[6:], labels[6:]).history_


def test_a_callback_stops_a_fit_and_frozen_circuits_keep_their_weights(images):
    model = kf.EQSAMClassifier(callbacks=[lambda _, history: history.epochs == 4], frozen_circuits=True, random_state=0)
    initial, trained = model.prepare(*images).model_, model.fit(*images).model_
    assert model.history_.epochs == 4
    assert jax.tree.all(jax.tree.map(np.array_equal, (initial.query, initial.key), (trained.query, trained.key)))
    assert not np.array_equal(initial.scale, trained.scale)


def test_the_command_line_regresses_and_asks_where_labels_are_ambiguous(run, tmp_path):
    rows = [f"{a:.3f},{b:.3f},{round(1000 * a)}" for a, b in X[:200, :2]]
    (table := tmp_path / "table.csv").write_text("\n".join(["a,b,price", *rows]))
    command = "train", "pgket", "--data", table, "--label", "price"
    status, _, message = run(*command)
    assert status != 0
    assert "--task" in message
    result = json.loads(run(*command, "--task", "regression", "--json", "--out", tmp_path / "model")[1])
    assert (result["test_r2"] > 0.9, result["test_rmse"] < 300) == (True, True)
    header, *lines = run("predict", tmp_path / "model", table)[1].splitlines()
    assert header == "prediction,label"
    assert np.corrcoef(np.array([line.split(",") for line in lines], float).T)[0, 1] > 0.95


def test_the_command_line_shows_when_a_rare_class_is_missed(run, tmp_path):
    rows = [f"{a:.3f},{b:.3f},{int(number % 20 == 0)}" for number, (a, b) in enumerate(X[:400, :2])]
    (table := tmp_path / "table.csv").write_text("\n".join(["a,b,stroke", *rows]))
    out = run("train", "pgket", "--data", table, "--label", "stroke")[1]
    assert "majority class scores 95.00%" in out
    assert "balanced accuracy 50.00%" in out
