import csv
import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import ketformer as kf
from ketformer.studies.splits import draw_splits


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def table(images, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(
        {"id": range(60), "top": images[0][:, 0, 0], "low": images[0][:, 5, 0], "town": ["Oslo", None] * 30}
    )
    frame["seen"] = ["2024-01-05"] * 30 + ["2024-02-05"] * 30
    frame["kind"] = np.array(["cat", "dog", "fox"])[images[1]]
    frame.to_csv("pets.csv", index=False)
    return frame


def test_a_table_is_trained_on_and_predicted_by_column_name(run, table):
    status, out, _ = run("train", "eqsam", "--data", "pets.csv", "--label", "kind", "--out", "model")
    assert status == 0
    assert "on 12 samples, held out" in out
    rows = rows_of(run("predict", "model", "pets.csv")[1])
    assert [row["label"] for row in rows] == table["kind"].tolist()
    assert np.mean([row["prediction"] == row["label"] for row in rows]) > 0.9
    table[["town", "low", "seen", "top"]][::-1].to_csv("new.csv", sep=";", index=False)
    unlabelled = rows_of(run("predict", "model", "new.csv")[1])
    assert [row["prediction"] for row in unlabelled[::-1]] == [row["prediction"] for row in rows]
    assert "label" not in unlabelled[0]
    table.drop(columns="low").to_csv("new.csv")
    status, out, err = run("predict", "model", "new.csv")
    assert (status, out) == (1, "")
    assert "new.csv: The table has no column 'low'" in err


def test_the_order_of_a_files_columns_changes_nothing(table):
    table.iloc[:, ::-1].to_csv("reversed.csv", index=False)
    one, other = (kf.load_dataset(path, label="kind") for path in ("pets.csv", "reversed.csv"))
    models = [kf.EQSAMClassifier(epochs=2, random_state=0).fit(data.x_train, data.y_train) for data in (one, other)]
    np.testing.assert_array_equal(*(model.predict_proba(one.x_test) for model in models))


def test_the_model_never_overwrites_its_data(run, table):
    assert "overwrite the data" in run("train", "eqsam", "--data", "pets.csv", "--out", "./pets.csv")[2]


def test_images_of_any_size_are_predicted_with_their_names(run, images, tmp_path):
    for number, (image, label) in enumerate(zip(*images, strict=True)):
        (folder := tmp_path / "pets" / ["cat", "dog", "fox"][label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{number}.png")
    result = json.loads(run("train", "eqsam", "--data", tmp_path / "pets", "--json", "--out", tmp_path / "model")[1])
    assert (result["held_out"], result["test_accuracy"]) == (True, 1)
    (tmp_path / "new").mkdir()
    for number, name in enumerate(["2.jpg", "10.png", "=11.png"]):
        Image.fromarray(images[0][number]).resize((90, 50)).convert("RGB").save(tmp_path / "new" / name)
    rows = rows_of(run("predict", tmp_path / "model", tmp_path / "new")[1])
    assert [(row["file"], row["prediction"]) for row in rows] == [
        ("2.jpg", "cat"),
        ("10.png", "dog"),
        ("'=11.png", "fox"),
    ]


def test_a_comparison_takes_a_table(run, table):
    options = "--data pets.csv --label kind --seeds 1 --epochs 2 --jobs 1 --out study"
    assert run("compare", "eqsam", *options.split())[0] == 0
    scores = pd.read_csv("study/results.csv").set_index("model")["test_accuracy"]
    assert scores["logistic"].tolist() == [1] * 5


def test_a_study_file_finds_its_table_from_any_folder(table, tmp_path, monkeypatch):
    task = '{data = "pets.csv", label_column = "kind", classes = ["cat", "fox"], ignore = ["town"]}'
    (tmp_path / "study.toml").write_text(f'models = ["eqsam"]\nvalidation = true\ntasks = [{task}]')
    monkeypatch.chdir(tmp_path.parent)
    split = draw_splits(kf.Study.from_toml(tmp_path / "study.toml"))[0]["pets.csv (cat, fox)", 0, 0].dataset()
    assert (split.x_train.shape, split.x_test.shape) == ((25, 3), (7, 3))  # the first of five folds


def test_a_named_data_set_imports_no_reader_of_tables_or_images():
    script = """
import sys
from ketformer.cli import run_command
try:
    run_command("train eqsam --classes 1".split())
finally:
    print([name for name in ("clevercsv", "PIL", "python_calamine") if name in sys.modules])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "only one class" in done.stderr
    assert done.stdout == "[]\n"


def test_predict_reads_the_column_of_text_that_the_model_was_trained_on(run, tmp_path):
    (tmp_path / "old.csv").write_text("review,mood\n" + "so good,glad\nso bad,sad\nvery good,glad\nvery bad,sad\n" * 5)
    assert run("train", "qsann", "--data", tmp_path / "old.csv", "--label", "mood", "--out", tmp_path / "model")[0] == 0
    (tmp_path / "new.csv").write_text("title,Review\nso very very bad,so good\nso very very good,so bad\n")
    rows = run("predict", tmp_path / "model", tmp_path / "new.csv")[1].splitlines()[1:]
    assert [row.split(",")[0] for row in rows] == ["glad", "sad"]
    (tmp_path / "new.csv").write_text("title,body\nso very very bad,so good\n" + "so very good,so bad\n" * 3)
    status, _, messages = run("predict", tmp_path / "model", tmp_path / "new.csv")
    assert status == 1
    assert "Several columns hold text" in messages
