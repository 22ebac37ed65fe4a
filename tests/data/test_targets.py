import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes

import ketformer as kf

X = np.random.default_rng(0).normal(size=(60, 2))


@pytest.fixture(params=["csv", "npz"])
def load(request, tmp_path):
    def load(labels, **options):
        samples = np.random.default_rng(0).normal(size=(len(labels), 2))
        np.savez(tmp_path / "own.npz", x=samples, y=labels)
        pd.DataFrame(samples, columns=["a", "b"]).assign(target=labels).to_csv(tmp_path / "own.csv", index=False)
        return kf.load_dataset(tmp_path / f"own.{request.param}", **options)

    return load


def test_fractional_labels_mean_regression(load):
    data = load(np.arange(2000) / 4)
    assert (data.task, data.y_train.dtype, len(data.y_test)) == ("regression", float, 400)
    assert sorted([*data.y_train, *data.y_test]) == list(np.arange(2000) / 4)
    np.testing.assert_array_equal(data.y_test, data.test_rows / 4)
    assert len(data.draw(validation=True).y_test) == 320
    with pytest.raises(ValueError, match="no classes to choose"):
        data.draw(train_per_class=5)


def test_whole_numbers_that_mostly_differ_need_a_task(load):
    progression = load_diabetes().target
    with pytest.raises(ValueError, match=r"214 classes\. Choose with --task"):
        load(progression)
    assert sorted((data := load(progression, task="regression")).y_train.tolist() + data.y_test.tolist()) == sorted(
        progression
    )
    assert len(set(load(progression, task="classification").y_train)) == 214
    assert load(np.arange(400) % 40).task == "classification"


def test_the_task_that_is_asked_for_is_given_or_refused(load):
    assert set(load(np.array([0.5, 1.5] * 5), task="classification").y_train) == {"0.5", "1.5"}
    assert load(np.array([0, 1] * 5), task="regression").y_train.dtype == float
    with pytest.raises(ValueError, match="'cat'"):
        load(np.array(["cat", "dog"] * 5), task="regression")
    with pytest.raises(ValueError, match="but got 'ranking'"):
        load(np.array([0, 1] * 5), task="ranking")


@pytest.mark.parametrize(("labels", "task"), [(X > 0, "multi-label"), (X, "regression")])
def test_a_matrix_of_labels_is_kept(tmp_path, labels, task):
    np.savez(tmp_path / "own.npz", x=X, y=labels)
    data = kf.load_dataset(tmp_path / "own.npz")
    assert data.task == kf.Dataset("mine", X, labels, X, labels).task == task
    np.testing.assert_array_equal(data.y_test, data.x_test > 0 if task == "multi-label" else data.x_test)


def test_named_data_sets_know_their_task_and_their_classes(tmp_path, monkeypatch):
    diabetes = kf.load_dataset("diabetes")
    assert (diabetes.task, diabetes.x_train.shape, diabetes.y_test.dtype) == ("regression", (354, 10), float)
    monkeypatch.setenv("KETFORMER_DATA", str(tmp_path))
    (tmp_path / "chestmnist").mkdir()
    images, labels = np.zeros((5, 28, 28), np.uint8), np.tri(5, 14, dtype=np.uint8)
    arrays = {"train_images": images, "train_labels": labels, "test_images": images, "test_labels": labels}
    np.savez(tmp_path / "chestmnist/chestmnist.npz", **arrays)
    chest = kf.load_dataset("chestmnist")
    assert (chest.task, chest.y_train.tolist(), chest.class_names[13]) == ("multi-label", labels.tolist(), "hernia")
