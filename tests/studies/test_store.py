import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from small_studies import SMALL, own_data, small_study, untimed

from ketformer.studies import Model, local, open_results, run_study


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def finished(tmp_path):
    return run_study(small_study(tasks=own_data()), tmp_path, jobs=1)


def test_only_missing_and_damaged_runs_are_repeated(finished, tmp_path, monkeypatch):
    missing, cut, altered, *_ = (tmp_path / "runs").iterdir()
    missing.unlink()
    cut.write_bytes(cut.read_bytes()[:50])
    altered.write_text(altered.read_text().replace('"n_parameters": ', '"n_parameters": 1'))
    done, execute = [], local.execute
    monkeypatch.setattr(local, "execute", lambda *job: done.append(job) or execute(*job))
    for _ in range(2):
        assert untimed(run_study(small_study(tasks=own_data()), tmp_path, jobs=1)) == untimed(finished)
        assert len(done) == 3


def test_other_settings_or_other_data_are_refused_and_change_nothing(finished, tmp_path):
    before, data = contents(tmp_path), own_data()
    with pytest.raises(ValueError, match=r"study\.settings\.epochs is 3 there, and 4 here"):
        run_study(small_study(tasks=data, settings=SMALL | {"epochs": 4}), tmp_path)
    retouched = data.x_test.copy()
    retouched[0, 0, 0] += 1
    with pytest.raises(ValueError, match="other data"):
        run_study(small_study(tasks=replace(data, x_test=retouched)), tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["results.csv", "report.html", "runs", "study.json"])
def test_a_file_of_the_users_is_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises((FileExistsError, ValueError), match=name):
        run_study(small_study(), tmp_path)
    assert contents(tmp_path) == {tmp_path / name: b"mine"}


def test_a_newer_format_is_refused_by_name(finished, tmp_path):
    (tmp_path / "study.json").write_text(json.dumps({"format": "ketformer-study", "format_version": 2}))
    with pytest.raises(ValueError, match="newer ketformer"):
        open_results(tmp_path)


def test_a_folder_of_format_1_opens(run, tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "old")
    assert [record.label for record in open_results(folder).records] == ["eqsam", "logistic regression", "SVM", "MLP"]
    status, out, _ = run("report", folder)
    assert status == 0
    assert "Paired differences" in out


def test_an_older_releases_study_goes_on_unless_its_defaults_have_changed(tmp_path, monkeypatch):
    folder = shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "old")
    study = open_results(folder).study
    next(path for path in (folder / "runs").iterdir() if '"SVM"' in path.read_text()).unlink()
    with monkeypatch.context() as patch:
        patch.setattr("ketformer.EQSAMClassifier._follows_paper", False)
        with pytest.raises(ValueError, match=r"from ketformer 0\.1\.0, which chose another temperature"):
            run_study(study, folder, jobs=1)
    assert len(run_study(study, folder, jobs=1).records) == 4


def test_a_failed_run_is_reported_and_the_others_go_on(tmp_path):
    results = run_study(
        small_study([Model("eqsam", {"learning_rate": 1e300}, label="wild"), "eqsam"]), tmp_path, jobs=1
    )
    assert [(failure.label, failure.seed) for failure in results.failures] == [("wild", 0), ("wild", 1)]
    assert (len(results.records), results.n_planned) == (8, 10)
