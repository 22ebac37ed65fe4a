import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from small_studies import SMALL, own_data, small_study, untimed

import ketformer as kf
from ketformer.studies import Model, local, open_results, run_study


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def finished(tmp_path):
    return run_study(small_study(tasks=own_data()), tmp_path, jobs=1)


def test_only_missing_and_damaged_runs_are_repeated(finished, tmp_path, monkeypatch):
    missing, cut, altered, *rest = (tmp_path / "runs").glob("*.json")
    rest[0].with_suffix(".safetensors").write_bytes(rest[1].with_suffix(".safetensors").read_bytes()[:-1])
    missing.unlink()
    cut.write_bytes(cut.read_bytes()[:50])
    altered.write_text(altered.read_text().replace('"n_parameters": ', '"n_parameters": 1'))
    done, execute = [], local.execute
    monkeypatch.setattr(local, "execute", lambda *job: done.append(job) or execute(*job))
    for _ in range(2):
        assert untimed(run_study(small_study(tasks=own_data()), tmp_path, jobs=1)) == untimed(finished)
        assert len(done) == 4


def test_other_settings_or_other_data_are_refused_and_change_nothing(finished, tmp_path):
    before, data = contents(tmp_path), own_data()
    with pytest.raises(ValueError, match=r"study\.settings\.epochs is 3 there, and 4 here"):
        run_study(small_study(tasks=data, settings=SMALL | {"epochs": 4}), tmp_path)
    retouched = data.x_test.copy()
    retouched[0, 0, 0] += 1
    with pytest.raises(ValueError, match="other data"):
        run_study(small_study(tasks=replace(data, x_test=retouched)), tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["results.csv", "predictions.csv", "figures", "models", "runs", "study.json"])
def test_a_file_of_the_users_is_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises((FileExistsError, ValueError), match=name):
        run_study(small_study(), tmp_path)
    assert contents(tmp_path) == {tmp_path / name: b"mine"}


def test_a_newer_format_is_refused_by_name(finished, tmp_path):
    (tmp_path / "study.json").write_text(json.dumps({"format": "ketformer-study", "format_version": 3}))
    with pytest.raises(ValueError, match="newer ketformer"):
        open_results(tmp_path)


@pytest.mark.parametrize("name", ["format-1-of-0.2.0", "format-2"])
def test_a_released_folder_gives_the_answers_that_it_gave(name):
    results = open_results(folder := Path(__file__).with_name(name))
    answers = list(csv.DictReader((folder / "answers.csv").read_text().splitlines()))
    assert len(answers) == results.n_planned
    for row, answer in zip(results.rows(), answers, strict=True):
        assert {name: "" if row[name] is None else str(row[name]) for name in answer} == answer
    task, last = next(iter(results.data)), results.entrants[-1].label
    assert {seed: each.value for seed, each in results.scores(task, last, "macro_f1").items()} == results.values(
        task, last, "test_macro_f1"
    )


def test_a_folder_of_format_1_gets_a_report_that_spares_the_users_files(run, tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "old")
    (folder / "figures").mkdir()
    for name in ("predictions.csv", "figures/comparison.pdf"):
        (folder / name).write_text("mine")
    status, out, _ = run("report", folder)
    assert status == 0
    assert all(text in out for text in ("Paired differences", "Balanced accuracy", "without their predictions"))
    assert (folder / "predictions.csv").read_text() == (folder / "figures/comparison.pdf").read_text() == "mine"


def test_an_older_releases_study_resumes_with_its_own_rows_unless_its_defaults_have_changed(tmp_path):
    def without_an_svm(name):
        folder = shutil.copytree(Path(__file__).with_name(name), tmp_path / name)
        next(path for path in (folder / "runs").iterdir() if '"SVM"' in path.read_text()).unlink()
        return open_results(folder).study, folder

    with pytest.raises(ValueError, match=r"from ketformer 0\.1\.0, which chose another temperature"):
        run_study(*without_an_svm("format-1"), jobs=1)
    study, folder = without_an_svm("format-1-of-0.2.0")
    for path in (folder / "runs").iterdir():  # this ablation has more weights now
        if "no entangling" in path.read_text():
            path.unlink()
    assert len(run_study(study, folder, jobs=1).records) == 12


def test_kept_models_are_those_that_were_scored_even_if_asked_for_later(finished, tmp_path):
    results = run_study(small_study(tasks=own_data()), tmp_path, jobs=1, keep_models=True)
    assert [bool(record.model_file) for record in results.records] == [True] * 2 + [False] * 6
    model = kf.load(tmp_path / results.records[1].model_file)
    np.testing.assert_array_equal(model.predict_proba(own_data().x_test), finished.records[1].predictions.probabilities)


def test_a_failed_run_is_reported_and_the_others_go_on(tmp_path):
    results = run_study(
        small_study([Model("eqsam", {"learning_rate": 1e300}, label="wild"), "eqsam"]), tmp_path, jobs=1
    )
    assert [(failure.label, failure.seed) for failure in results.failures] == [("wild", 0), ("wild", 1)]
    assert (len(results.records), results.n_planned) == (8, 10)
