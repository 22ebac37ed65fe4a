import csv
import io
import json
import os
import subprocess
import sys

import numpy as np
import pytest

import ketformer as kf


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | environment)


@pytest.mark.optimised
def test_the_default_run_learns_all_ten_digits_and_a_fresh_process_predicts_the_same(run, tmp_path):
    status, out, err = run("train", "eqsam", "--json", "--out", tmp_path / "model")
    result = json.loads(out)
    assert (status, result["n_classes"]) == (0, 10)
    assert result["test_accuracy"] >= 0.9
    assert "accuracy" in err
    rows = list(csv.DictReader(io.StringIO(python("-m", "ketformer", "predict", tmp_path / "model", "digits").stdout)))
    assert np.mean([row["prediction"] == row["label"] for row in rows]) == result["test_accuracy"]


def test_options_reach_the_data_and_the_model(run):
    options = "--classes 3,8 --train-per-class 20 --test-per-class 7 --epochs 3 --seed 4 --json"
    _, out, _ = run("train", "Pairwise", *options.split(), "--set", "n_qubits=2", "--set", "trainable_scale=FALSE")
    expected = {"n_classes": 2, "n_train": 40, "n_test": 14, "epochs": 3, "n_qubits": 2, "trainable_scale": False}
    assert json.loads(out).items() >= expected.items()


def test_a_label_that_looks_like_a_formula_stays_text(run, images, tmp_path):
    kf.EQSAMClassifier(epochs=30, random_state=0).fit(images[0], np.array(["=1+1", "a,b", "c"])[images[1]]).save(
        tmp_path / "m"
    )
    np.save(tmp_path / "images.npy", images[0][:3])
    _, out, _ = run("predict", tmp_path / "m", tmp_path / "images.npy")
    assert [row["prediction"] for row in csv.DictReader(io.StringIO(out))] == ["'=1+1", "a,b", "c"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train eqsan", "Unknown model 'eqsan'"),
        ("train eqsam --data nothing", "Unknown data set"),
        ("train eqsam --classes 1", "only one class"),
        ("train eqsam --classes one,two", "The classes of digits are"),
        ("train eqsam --set qubits=4", "no setting 'qubits'"),
        ("train eqsam --set n_qubits", "NAME=VALUE"),
        ("train eqsam --set n_qubits=many", "'n_qubits' parameter"),
        ("train eqsam --set n_qubits=64", "do not fit in memory"),
        ("train eqsam --out no/such/folder", "Cannot write"),
        ("train pgket --set token_width=10000000000", "Tokenizing needs"),
        ("compare pgket --noise gate_error=0.1 --out unused", "would look immune"),
        ("compare pgket:n_modes=6,n_heads=4 --out unused", "multiple of the heads"),
        ("predict no-such-file digits", "no model file"),
    ],
)
def test_bad_input_gets_a_message_and_a_failing_status(run, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, err = run(*arguments.split())
    assert (status, out) == (1, "")
    assert message in err
    assert not list(tmp_path.iterdir())


def test_listing_the_models_imports_no_numerical_library():
    listed = python("-X", "importtime", "-m", "ketformer", "models")
    assert "eqsam" in listed.stdout
    assert "numpy" not in listed.stderr


def test_only_the_first_run_compiles_and_it_says_so(tmp_path):
    script = "from ketformer import backends as b, circuit as c; b.Exact('kernel').amplitudes(c.prepare(c.Circuit(1)))"
    first, second = (python("-c", script, NUMBA_CACHE_DIR=str(tmp_path)).stderr for _ in range(2))
    assert "compiling" in first
    assert "compiling" not in second
