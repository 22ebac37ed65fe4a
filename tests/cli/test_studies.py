import csv

import pytest
from small_studies import OPTIONS


def rows_in(folder):
    return list(csv.DictReader((folder / "results.csv").read_text("utf-8").splitlines()))


def test_compare_reports_models_ablations_baselines_and_cost(run, tmp_path):
    pytest.importorskip("qiskit")
    status, out, _ = run("compare", "eqsam", *OPTIONS, "--seeds", 1, "--controls", "--jobs", 1, "--out", tmp_path)
    assert status == 0
    assert all(title in out for title in ("Accuracy", "Paired differences", "Hardware cost", "uniform attention"))
    assert [row["model"] for row in rows_in(tmp_path)] == ["eqsam"] * 4 + ["twin", "logistic", "svm", "mlp"]
    weights = [int(row["n_parameters"]) for row in rows_in(tmp_path)[:5]]
    assert weights == pytest.approx([weights[0]] * 5, rel=0.05)
    assert (tmp_path / "figures" / "cost.pdf").exists()


def test_a_sweep_gives_a_table_and_a_curve_and_repeats_no_work(run, tmp_path):
    status, out, err = run(
        "compare", "eqsam", *OPTIONS, "--seeds", 1, "--sweep", "shots=1,50", "--jobs", 1, "--out", tmp_path
    )
    assert status == 0
    assert "8 to do, in 5 fits" in err
    assert all(text in out for text in ("Sweep of shots", "shots=1 ", "shots=50"))
    assert [(row["shots"], row["value"]) for row in rows_in(tmp_path)[::4]] == [("1", "1"), ("50", "50")]
    assert ">shots</text>" in (tmp_path / "figures" / "sweep.svg").read_text("utf-8")


def test_a_failed_run_fails_the_command_and_the_rest_is_still_reported(run, tmp_path):
    models = "eqsam", "eqsam:learning_rate=1e300,n_memories=4"
    status, out, err = run("compare", *models, *OPTIONS, "--seeds", 1, "--budget", 2, "--jobs", 1, "--out", tmp_path)
    assert status == 1
    assert "Failed: eqsam (learning_rate=1e+300, n_memories=4) on digits (0, 1, 2), seed 0" in err
    assert "1 of 5 runs failed" in out
    assert len(rows_in(tmp_path)) == 4


@pytest.mark.real_data
def test_reproduce_shows_claims_beside_results(run, tmp_path):
    quick = "--data", "retinamnist", "--seeds", 2, "--epochs", 2, "--jobs", 1
    status, out, _ = run("reproduce", "pgket", *quick, "--out", tmp_path)
    assert status == 0
    assert all(
        text in out
        for text in ("Table III", "Table V", "84.5", "75.6", "Quixer: ours", "not the paper's full protocol")
    )
    rows = [row for row in rows_in(tmp_path) if row["model"] == "pgket" and row["seed"] == "0"]
    assert [(row["pixel_noise"], row["shots"]) for row in rows] == [
        ("0", "0"),
        ("0", "16"),
        ("0.4", "0"),
        ("0.4", "16"),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare", "at least one model"),
        ("compare eqsan", "Unknown model"),
        ("compare eqsam:4", "NAME=VALUE"),
        ("compare eqsam --noise shots=many", "shots must be"),
        ("compare eqsam --noise depolarizing=some", "Error: eqsam"),
        ("compare eqsam --sweep n_qubits", "its values"),
        ("compare eqsam --data nothing", "Unknown data set"),
        ("compare eqsam --jobs 2 --scheduler tcp://127.0.0.1:0", "cannot go with"),
        ("compare eqsam --study bad.toml", "only --out"),
        ("compare --study bad.toml", "bad.toml is not a valid study"),
        ("compare --study missing.toml", "missing.toml"),
        ("reproduce quixer", "The papers are"),
        ("reproduce eqsam --data digits", "does not use"),
        ("reproduce eqsam --set n_layers=2", "for each of its cells"),
    ],
)
def test_bad_input_gets_a_message_and_writes_nothing(run, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.toml").write_text("models = [")
    status, out, err = run(*arguments.split(), "--out", "out")
    assert (status, out) == (1, "")
    assert message in err
    assert not (tmp_path / "out").exists()
