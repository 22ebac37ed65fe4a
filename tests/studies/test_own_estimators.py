"""Estimators that are not named in `ketformer models`, and the tasks and baselines beyond plain classification."""

import importlib
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from small_studies import SMALL, own_data, small_study, untimed

import ketformer as kf
from ketformer.estimators import fitting
from ketformer.studies import Model, open_results, run_study
from ketformer.studies.ablations import n_weights
from ketformer.studies.baselines import fit_baseline
from ketformer.studies.description import describe
from ketformer.studies.networks import Twin

OWN_MODULE = """
import equinox as eqx
import jax

class Product(eqx.Module):
    weights: jax.Array
    name: str = eqx.field(static=True, default="product")

    def __call__(self, rows):
        return rows @ self.weights

class Linear(eqx.Module):
    product: Product

    def __init__(self, *, n_tokens, width, n_outputs, key):
        super().__init__()
        self.product = Product(jax.numpy.zeros((n_tokens * width, n_outputs)))

    def __call__(self, tokens, backend):
        return self.product(tokens.reshape(len(tokens), -1))
"""


def forest(**settings):
    return RandomForestClassifier(3, **settings)


def halves(name, samples, labels, **others):
    return kf.Dataset(name, samples[::2], labels[::2], samples[1::2], labels[1::2], **others)


def test_the_users_module_and_a_forest_reach_workers_without_their_file_and_resume(tmp_path, monkeypatch):
    (source := tmp_path / "my_module.py").write_text(OWN_MODULE)
    with monkeypatch.context() as patch:  # the workers cannot import it, as on a cluster
        patch.syspath_prepend(tmp_path)
        module = importlib.import_module("my_module")
    monkeypatch.setitem(sys.modules, "my_module", sys.modules.pop("my_module"))

    def study():
        models = [kf.ModuleClassifier(module.Linear, epochs=30), forest()]
        return small_study(models, own_data(), settings={})

    shared, alone = run_study(study(), tmp_path / "a", jobs=2), run_study(study(), tmp_path / "b", jobs=1)
    assert shared.failures == []
    assert untimed(shared) == untimed(alone) == untimed(run_study(study(), tmp_path / "a", jobs=1))
    assert min(shared.values("mine", "Linear (epochs=30)").values()) > 0.7
    first, second = shared.predictions("mine", "RandomForestClassifier (n_estimators=3)").values()
    assert not np.array_equal(first.probabilities, second.probabilities)

    with pytest.raises(ValueError, match="pass the estimator again"):
        run_study(replace(open_results(tmp_path / "a").study, tasks=own_data()), tmp_path / "c")
    source.write_text(OWN_MODULE.replace("zeros", "ones"))
    with pytest.raises(ValueError, match=r"other settings: .*module\.source"):
        run_study(study(), tmp_path / "a")


def test_descriptions_tell_estimators_apart_and_are_the_same_for_equal_ones():
    def scaled(factor):
        return make_pipeline(FunctionTransformer(lambda x: x * factor), LogisticRegression())

    assert describe(scaled(2)) == describe(scaled(2)) != describe(scaled(3))
    library = pytest.importorskip("qiskit.circuit.library")
    circuits = [library.zz_feature_map(2, reps=reps) for reps in (1, 1, 2)]
    assert describe(circuits[0]) == describe(circuits[1]) != describe(circuits[2])


def test_an_estimator_gets_a_table_as_numbers_and_keeps_its_own_threshold(tmp_path):
    labels = np.arange(80) // 2 % 2
    frame = pd.DataFrame({"colour": np.array(["red", "blue"])[labels], "size": np.where(labels, 1.0, np.nan)})
    never = Model(FixedThresholdClassifier(LogisticRegression(), threshold=1.0), label="never")
    study = small_study([LogisticRegression(), never], halves("t", frame, labels), 1, settings={}, raw_baselines=True)
    records = run_study(study, tmp_path, jobs=1).records
    assert [(run.label, run.test_accuracy, run.test_auc) for run in records] == [
        ("LogisticRegression", 1, 1),
        ("never", 0.5, 1),
        ("gradient boosting, raw data", 1, 1),
    ]


def test_a_regression_study_has_regressors_and_their_metrics(tmp_path):
    samples = np.random.default_rng(0).normal(size=(80, 4))
    data = halves("line", samples, 1000 + 50 * samples[:, 0])
    study = small_study(["eqsam", LinearRegression()], data, 1, raw_baselines=True)
    results = kf.compare(study, out=tmp_path, jobs=1)
    scores = {row["model"]: row["test_r2"] for row in results.rows()}
    assert list(scores) == ["eqsam", "LinearRegression", "ridge", "svm", "mlp", "boosting"]
    assert min(list(scores.values())[1:]) > 0.6
    table = pd.read_csv(tmp_path / "predictions.csv").query("label == 'eqsam'")
    assert results.records[0].test_rmse == pytest.approx(np.sqrt(np.mean((table.true - table.predicted) ** 2)))
    assert (tmp_path / "figures" / "predicted.pdf").exists()
    with pytest.raises(ValueError, match="cannot do classification"):
        run_study(small_study(RandomForestRegressor(), settings={}), tmp_path / "wrong")


def test_a_study_of_several_labels_is_judged_by_auc(tmp_path):
    samples = np.random.default_rng(0).normal(size=(120, 4))
    study = small_study(forest(), halves("tags", samples, (samples[:, :3] > 0) * 1), 1, settings={}, raw_baselines=True)
    results = kf.compare(study, out=tmp_path, jobs=1)
    assert (results.data["tags"].metric, results.failures) == ("auc", [])
    assert min(run.test_auc for run in results.records) > 0.8
    assert "true_2,predicted_0" in (tmp_path / "predictions.csv").read_text()


def test_the_raw_baselines_learn_colour_images_and_text():
    generator, labels = np.random.default_rng(0), np.arange(80) // 2 % 2
    images = generator.integers(100, size=(80, 9, 8, 3)) + 100 * (labels[:, None, None, None] == np.arange(3))
    texts = np.array([f"number {row} was {('bad', 'good')[label]}" for row, label in enumerate(labels)], object)
    for name, samples in (("cnn", images.astype(np.uint8)), ("tfidf", texts)):
        data = halves(name, samples, labels)
        assert fit_baseline(name, data, seed=0).score(data.x_test, data.y_test) == 1


def test_the_cnn_and_the_twin_get_the_shifts_and_class_weights_of_the_models(tmp_path, monkeypatch):
    seen = {}

    def train(module, tokens, targets, *, augment, sample_weight, **others):
        moved = augment(np.arange(len(tokens)), np.random.default_rng(0))
        seen[type(module).__name__] = augment.spread, moved.shape == tokens.shape, sample_weight.max()
        return module, kf.training.History()

    monkeypatch.setattr(fitting, "train", train)
    model = Model("eqsam", {"image_shift": 0.7, "class_weight": {0: 3}})
    results = run_study(small_study([forest(), model], seeds=1, controls=True, raw_baselines=True), tmp_path, jobs=1)
    assert results.failures == []
    assert seen == dict.fromkeys(["EQSAM", "Twin", "SmallCNN"], (0.7, True, 3))


def test_baselines_weigh_the_classes_as_their_model_does():
    samples = np.random.default_rng(0).normal(size=(400, 4))
    data, model = halves("rare", samples, np.arange(400) // 2 % 10 == 0), kf.EQSAMClassifier(**SMALL)
    for name in ("logistic", "svm", "mlp"):
        plain, weighted = (
            fit_baseline(name, data, seed=0, features_of=model, class_weight=each).predict(data.x_test).mean()
            for each in (None, "balanced")
        )
        assert plain < 0.05 < 0.15 < weighted


@pytest.mark.parametrize(
    ("n_tokens", "width", "n_outputs", "wanted"), [(4, 4, 2, 60), (6, 6, 10, 2700), (16, 8, 5, 900)]
)
def test_a_twin_has_about_as_many_weights_as_asked(n_tokens, width, n_outputs, wanted):
    sizes = {"n_tokens": n_tokens, "width": width, "n_outputs": n_outputs, "is_text": False}
    assert n_weights(Twin(**sizes, n_weights=wanted, key=np.zeros(2, np.uint32))) == pytest.approx(wanted, rel=0.08)
