"""scikit-learn's metrics are the oracle."""

import numpy as np
import pytest
from sklearn import metrics

from ketformer.tasks import Classification, MultiLabel, Regression

rng = np.random.default_rng(0)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_classification(n_classes):
    y = np.array(list("dcba"))[rng.integers(n_classes, size=200)]
    task, answers = Classification.of(y), rng.dirichlet(np.ones(n_classes), 20)[np.arange(200) % 20]  # with ties
    chosen, measured = task.predictions(answers), task.measure(y, answers)
    del measured["calibration_error"]
    assert measured == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, chosen),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, chosen),
            "macro_f1": metrics.f1_score(y, chosen, average="macro"),
            "auc": metrics.roc_auc_score(y, answers[:, 1] if n_classes == 2 else answers, multi_class="ovr"),
            "log_loss": metrics.log_loss(y, answers),
        }
    )


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    y, answers = np.array([0, 0, 0, 1, 1, 1]), np.array([[0.9, 0.1]] * 4 + [[0.4, 0.6]] * 2)
    assert Classification.of(y).measure(y, answers)["calibration_error"] == pytest.approx((4 * 0.15 + 2 * 0.4) / 6)


def test_an_auc_of_one_class_is_not_a_number():
    assert np.isnan(Classification(np.arange(2)).measure(np.zeros(3), np.full((3, 2), 0.5))["auc"])


def test_several_labels():
    y, answers = rng.integers(2, size=(200, 3)), rng.random((200, 3))
    measured, chosen = MultiLabel.of(y).measure(y, answers), answers > 0.5
    del measured["calibration_error"]
    assert measured == pytest.approx(
        {
            "accuracy": 1 - metrics.hamming_loss(y, chosen),
            "balanced_accuracy": np.mean(list(map(metrics.balanced_accuracy_score, y.T, chosen.T))),
            "macro_f1": metrics.f1_score(y, chosen, average="macro"),
            "auc": metrics.roc_auc_score(y, answers),
            "log_loss": metrics.log_loss(y.ravel(), answers.ravel()),
        }
    )


@pytest.mark.parametrize("shape", [(50,), (50, 1), (50, 3)])
def test_regression(shape):
    y = 1e6 + 30 * rng.normal(size=shape)
    task = Regression.of(y)
    np.testing.assert_allclose(task.predictions(task.answers(task.targets(y))), y)
    answers = task.answers(task.targets(y) / 2)
    assert task.measure(y, answers) == pytest.approx(
        {
            "r2": metrics.r2_score(y, answers),
            "rmse": metrics.root_mean_squared_error(y, answers),
            "mae": metrics.mean_absolute_error(y, answers),
        }
    )
