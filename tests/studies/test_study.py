from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from small_studies import DIGITS, SMALL, own_data, small_study

import ketformer as kf
from ketformer.estimators import fitting
from ketformer.recipes import defaults
from ketformer.studies import Model, Task, run_study, runs, tuning
from ketformer.studies.features import Features
from ketformer.studies.local import Backlog
from ketformer.studies.models import check_models
from ketformer.studies.papers import eqsam, paper_study
from ketformer.studies.plan import plan
from ketformer.studies.splits import draw_splits, with_pixel_noise


def planned(study):
    return plan(study, *draw_splits(study))


def test_a_run_is_what_the_classifier_gives_by_hand(tmp_path):
    record = run_study(small_study(seeds=[7]), tmp_path, jobs=1).records[0]
    data = kf.load_dataset("digits", classes=[0, 1, 2], train_per_class=15, test_per_class=10, random_state=7)
    model = kf.EQSAMClassifier(**SMALL, random_state=7).fit(data.x_train, data.y_train)
    assert record.test_accuracy == model.score(data.x_test, data.y_test) == np.trace(record.confusion) / 30
    assert record.test_loss == pytest.approx(-model.predict_log_proba(data.x_test)[range(30), data.y_test].mean())
    assert record.curves["train_loss"] == model.history_.loss
    np.testing.assert_allclose(record.attention[1], model.attention(data.x_test[data.y_test == 1]).mean(0), atol=1e-4)
    features = Features(kf.EQSAMClassifier(**SMALL)).fit(data.x_train, data.y_train).transform(data.x_test)
    np.testing.assert_array_equal(features, model.tokenizer_.transform(data.x_test).reshape(30, -1))


def test_test_labels_choose_nothing_even_with_tuning_and_early_stopping(tmp_path):
    models = ["eqsam", Model("eqsam", {"patience": 1, "epochs": 10})]
    data = own_data()
    honest, shifted = (
        run_study(small_study(models, each, 1, tune=3), tmp_path / name, jobs=1).records
        for name, each in {"a": data, "b": replace(data, y_test=(data.y_test + 1) % 3)}.items()
    )
    assert any(record.tuned for record in honest)
    for one, other in zip(honest, shifted, strict=True):
        assert (one.tuned, one.train_accuracy, one.train_loss) == (other.tuned, other.train_accuracy, other.train_loss)
        assert np.roll(one.confusion, 1, 0).tolist() == other.confusion
    assert honest[1].best_epoch_test_accuracy is None


def test_tuning_gives_every_model_the_same_number_of_candidates_and_keeps_given_settings(tmp_path, monkeypatch):
    offered = []
    monkeypatch.setattr(runs, "best_settings", lambda _, options, *rest: offered.append(options) or options[-1])
    models = [
        "eqsam",
        Model("eqsam", {"learning_rate": 0.02}, search={"epochs": [1, 2, 4, 5]}),
    ]
    records = run_study(small_study(models, seeds=1, tune=4), tmp_path, jobs=1).records
    assert [len(options) for options in offered] == [4] * 5
    assert records[1].settings["learning_rate"] == 0.02
    assert len(records[1].curves["train_loss"]) == records[1].tuned["epochs"]


@pytest.mark.parametrize(("metric", "best"), [("accuracy", "prior"), ("log_loss", "prior"), ("macro_f1", "stratified")])
def test_tuning_takes_the_candidate_that_is_best_by_the_metric(metric, best):
    numbers = np.arange(600)
    data = kf.Dataset("rare", numbers[:, None], numbers % 4 == 0, numbers[:1, None], [False])

    def fit(settings, part):
        return DummyClassifier(**settings, random_state=0).fit(part.x_train, part.y_train)

    options = [{"strategy": "constant", "constant": 1}, {"strategy": "stratified"}, {"strategy": "prior"}]
    assert tuning.best_settings(fit, options, data, metric, 0) == {"strategy": best}


def test_tuning_scores_the_very_model_that_is_then_trained(tmp_path, monkeypatch):
    monkeypatch.setattr(defaults, "SMALL", 40)  # a fold has 30 samples, and the whole 45
    trained = []

    def train(module, tokens, targets, *, epochs, batch_size, **others):
        trained.append((len(targets), jax.tree.structure(module), epochs, batch_size))
        return module, kf.training.History()

    monkeypatch.setattr(fitting, "train", train)
    run_study(small_study(seeds=1, tune=2, settings={"n_qubits": 2, "n_tokens": 2}), tmp_path, jobs=1)
    assert {count for count, *_ in trained} >= {30, 45}
    assert len({tuple(shape) for _, *shape in trained}) == 1


def test_a_small_file_gets_stratified_folds_that_test_each_row_once_and_a_balanced_metric(tmp_path):
    rows = [f"{row % 7},{row * 0.37},{'ill' if row % 5 == 0 else 'well'}" for row in range(50)]
    (path := tmp_path / "table.csv").write_text("\n".join(["a,b,label", *rows]))
    splits, data = draw_splits(kf.Study("eqsam", {"data": path, "label": "t"}, 2))
    assert (data["t"].n_folds, data["t"].metric, data["t"].n_test) == (5, "balanced_accuracy", 50)
    folds = [splits["t", 1, fold].dataset() for fold in range(5)]
    assert sorted(np.concatenate([fold.test_rows for fold in folds])) == list(range(50))
    for fold in folds:
        assert (fold.y_test == "ill").sum() == 2
        assert sorted([*fold.train_rows, *fold.test_rows]) == list(range(50))
        np.testing.assert_allclose(fold.x_test["b"], fold.test_rows * 0.37)
    assert set(folds[0].test_rows) != set(splits["t", 0, 0].dataset().test_rows)
    assert draw_splits(kf.Study("eqsam", {"data": path, "label": "t"}, folds=1))[1]["t"].n_test == 10
    untouched = kf.load_dataset(path).test_rows
    for split in draw_splits(kf.Study("eqsam", path, validation=True))[0].values():
        assert not np.isin([*split.dataset().train_rows, *split.dataset().test_rows], untouched).any()


def test_a_named_data_set_without_an_official_split_gets_folds_unless_it_is_drawn_from():
    data = draw_splits(kf.Study("eqsam", ["diabetes", DIGITS], 1))[1]
    assert [(each.n_folds, each.n_test) for each in data.values()] == [(5, 442), (1, 30)]


def test_copies_of_a_row_stay_in_one_fold():
    generator = np.random.default_rng(0)
    samples, labels = np.tile(generator.normal(size=(40, 2)), (3, 1)), np.tile(generator.integers(2, size=40), 3)
    data = kf.Dataset("copies", samples[:100], labels[:100], samples[100:], labels[100:])
    for split in draw_splits(kf.Study("eqsam", data, 2, folds=4))[0].values():
        assert not np.isin(split.dataset().x_test, split.dataset().x_train).any()


def test_a_sweep_sets_a_setting_a_noise_or_the_training_size():
    sweep = {"n_memories": [2, 3], "shots": [10, 20], "train_size": [6, 30]}
    study = small_study(["eqsam", DummyClassifier()], DIGITS | {"label": "t"}, 1, sweep=sweep)
    by_task = {run.task: run.model for run in planned(study)[1] if run.label == "eqsam"}
    assert by_task["t, n_memories=3"].settings == SMALL | {"n_memories": 3}
    assert (by_task["t, shots=20"].noise, by_task["t, shots=20"].settings) == ({"shots": 20}, SMALL)
    few, many = (draw_splits(study)[0][f"t, train_size={size}", 0, 0].dataset() for size in (6, 30))
    assert (np.bincount(few.y_train).tolist(), np.bincount(many.y_train).tolist()) == ([2] * 3, [10] * 3)
    assert set(few.train_rows) < set(many.train_rows)


def test_models_with_other_features_get_baselines_of_their_own():
    entrants, _ = planned(small_study(["eqsam", "pairwise", Model("eqsam", {"n_features": 4}, label="whole")]))
    assert [entrant.features for entrant in entrants] == ["eqsam", "eqsam", "whole", *["eqsam"] * 3, *["whole"] * 3]
    assert entrants[-2].label == "SVM, features of whole"


def test_ablations_change_one_setting_of_the_models_that_have_it():
    _, all_runs = planned(small_study(["eqsam", Model("pairwise", {"entangle": False})], seeds=1, controls=True))
    assert {run.label: run.model.settings for run in all_runs if not run.stand_in} == {
        "eqsam": SMALL,
        "eqsam, no entangling gates": SMALL | {"entangle": False},
        "eqsam, uniform attention": SMALL | {"uniform_attention": True},
        "eqsam, frozen circuits": SMALL | {"frozen_circuits": True},
        "pairwise (entangle=False), frozen circuits": SMALL | {"entangle": False, "frozen_circuits": True},
        "pairwise (entangle=False)": SMALL | {"entangle": False},
        "pairwise (entangle=False), uniform attention": SMALL | {"entangle": False, "uniform_attention": True},
    }


@pytest.mark.parametrize("per_class", [None, 5])
def test_validation_holds_out_training_samples(per_class):
    numbers = np.arange(100)
    data = kf.Dataset("numbers", numbers[:, None], numbers % 2, -1 - numbers[:, None], numbers % 2)
    split = draw_splits(kf.Study("eqsam", Task(data, train_per_class=per_class, label="t"), 1, validation=True))[0][
        "t", 0, 0
    ].dataset()
    assert sorted([*split.x_train[:, 0], *split.x_test[:, 0]]) == numbers.tolist()
    assert len(split.y_train) == (80 if per_class is None else 10)
    assert (split.x_test[:, 0] % 2 == split.y_test).all()


def test_pixel_noise_has_its_spread_on_the_unit_scale():
    data = own_data()
    noisy = with_pixel_noise(data, 0.4, seed=0)
    assert (noisy.x_test - data.x_test / 255).std() == pytest.approx(0.4, rel=0.05)
    assert abs((noisy.x_train - data.x_train / 255).mean()) < 0.03
    np.testing.assert_array_equal(noisy.x_test, with_pixel_noise(data, 0.4, seed=0).x_test)


def test_workers_keep_to_different_programs_and_share_out_every_run():
    study = small_study(["eqsam", "pairwise"], seeds=3)
    all_runs = planned(study)[1]
    backlog = Backlog(all_runs)
    taken = [backlog.take(turn % 2) for turn in range(len(all_runs))]
    assert [run.label for run in taken[:6]] == ["eqsam", "pairwise"] * 3
    assert sorted(map(id, taken)) == sorted(map(id, all_runs))
    assert backlog.take(0) is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": []}, "at least one"),
        ({"models": ["eqsam", "EQSAM"]}, "Two entries"),
        ({"models": ["eqsam", "svm"]}, "includes the baselines"),
        ({"models": Model("eqsam", label="SVM")}, "Two entries"),
        ({"models": {"name": "eqsam", "setings": {}}}, "no 'setings'"),
        ({"models": {"label": "x"}}, "needs 'name'"),
        ({"models": Model("eqsam", {"random_state": 3})}, "no setting 'random_state'"),
        ({"models": Model("eqsam", {"n_memories": 0})}, "n_memories"),
        ({"models": Model("eqsam", noise={"shot": 3})}, "no noise named"),
        ({"models": Model("eqsam", noise={"shots": -1})}, "shots must be"),
        ({"models": Model("eqsam", search={"n_layers": [1]})}, "needs `tune`"),
        ({"models": Model("eqsam", search={"n_layers": [1, -1]}), "tune": 2}, "n_layers"),
        ({"settings": {"qubits": 4}}, "No model of the study"),
        ({"settings": {"tokenizer": object()}}, "tokenizer"),
        ({"models": DummyClassifier}, "an instance"),
        ({"models": Model(DummyClassifier(), noise={"shots": 9}), "settings": {}}, "look immune"),
        ({"folds": 0}, "folds must be"),
        ({"folds": 3}, "cannot go with test_per_class"),
        ({"metric": "calibration_error"}, "metric must be"),
        ({"metric": "r2"}, "not a metric of classification"),
        ({"sweep": {"qubits": [2]}}, "No model of the study"),
        ({"sweep": {"n_memories": [2, 0]}}, "n_memories"),
        ({"sweep": {"n_memories": [2, 2]}}, "Two entries"),
        ({"sweep": {"train_size": [46]}}, "from 3 to 45"),
        ({"settings": {"n_features": 1000}}, "only 64 values"),
        ({"seeds": 0}, "seeds must be"),
        ({"seeds": [1, 1]}, "distinct"),
        ({"tune": True}, "number of candidates"),
        ({"controls": "no"}, "true or false"),
        ({"tasks": DIGITS | {"classes": [1]}}, "two classes"),
        ({"tasks": DIGITS | {"classes": "0,1"}}, "list of labels"),
        ({"tasks": DIGITS | {"pixel_noise": float("nan")}}, "pixel_noise"),
        ({"tasks": DIGITS | {"settings": {"eqsan": {}}}}, "one of"),
        ({"tasks": DIGITS | {"train_per_class": 2}, "tune": 2}, "at least 3 training samples"),
        ({"tasks": kf.Dataset("d", [[0], [1]], [0, 1], [[np.nan]], [0])}, "NaN"),
        ({"tasks": kf.Dataset("d", [[0], [1]], [0, 1], [[0], [1]], [0, 2])}, "no training sample"),
    ],
)
def test_a_bad_study_is_refused_before_anything_is_written(tmp_path, arguments, message):
    with pytest.raises(ValueError, match=message):
        run_study(small_study(**arguments), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_example_files_are_valid_studies():
    examples = list((Path(__file__).parents[2] / "examples").glob("*.toml"))
    assert examples
    assert all(planned(kf.Study.from_toml(path))[1] for path in examples)


def test_the_papers_grids_have_their_size_and_a_claim_for_each_cell():
    study, photonic = paper_study("eqsam"), paper_study("pgket")
    for each in (study, photonic):
        check_models(each, {task.label: "classification" for task in each.tasks})
        assert each.settings["preset"] == "paper"
    cells = {(task.label, model.label) for task in study.tasks for model in study.models if model not in eqsam.RIVALS}
    assert cells == (eqsam.TABLE_2_CLAIMS | eqsam.TABLE_4_CLAIMS).keys()
    assert len(cells) * len(study.seeds) == 160
    assert study.tasks[2].settings["EQSAM 3S, noisy"] == {"n_layers": 2, "n_ffn_layers": 4}
    assert (len(photonic.tasks), len(photonic.models), len(photonic.seeds)) == (11, 4, 10)
    assert {label for _, label in eqsam.TABLE_3_CLAIMS} == {"EQSAM 3S", *(model.label for model in eqsam.RIVALS)}
