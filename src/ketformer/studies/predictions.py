"""What a model said about each test sample, and the metrics that follow from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from ketformer.data.frames import Samples
from ketformer.data.targets import CLASSIFICATION, MULTI_LABEL, REGRESSION
from ketformer.studies.influence import SENSITIVITIES, Outcomes
from ketformer.studies.statistics import Score
from ketformer.tasks import TASKS, Classification

_OF_PROBABILITIES = ("log_loss", "calibration_error")


@dataclass(frozen=True, eq=False)
class Predictions:
    """A class is its place among the task's classes. Several labels, and real targets, have a column each.

    Attributes:
        samples: each sample's row in its file or split, from 0. None in folders of format version 1.
        probabilities: a column for each class or label.
        scores: in their place, from a model that only ranks, as an SVM does. They are squashed into [0, 1].
        folds: each sample's fold, where these are all the folds of a seed.
    """

    truth: NDArray
    predicted: NDArray
    samples: NDArray | None = None
    probabilities: NDArray | None = None
    scores: NDArray | None = None
    folds: NDArray | None = None

    @classmethod
    def from_confusion(cls, confusion: list[list[int]]) -> Self:
        truth, predicted = np.divmod(np.repeat(np.arange(len(confusion) ** 2), np.ravel(confusion)), len(confusion))
        return cls(truth, predicted)

    @classmethod
    def of_folds(cls, folds: Sequence[Self]) -> Self:
        if len(folds) == 1:
            return folds[0]
        names = set.intersection(*(set(fold.arrays()) for fold in folds))
        numbers = np.repeat(np.arange(len(folds)), [len(fold.truth) for fold in folds])
        return cls(**{name: np.concatenate([getattr(fold, name) for fold in folds]) for name in names}, folds=numbers)

    def arrays(self) -> dict[str, NDArray]:
        return {name: array for name, array in vars(self).items() if array is not None}

    @property
    def task(self) -> str:
        return CLASSIFICATION if self.truth.ndim == 1 else MULTI_LABEL if self.truth.dtype == bool else REGRESSION

    @property
    def ranking(self) -> NDArray | None:
        return self.scores if self.probabilities is None else self.probabilities

    def confusion(self, n_classes: int) -> NDArray:
        return np.bincount(self.truth * n_classes + self.predicted, minlength=n_classes**2).reshape(n_classes, -1)

    def as_columns(self, labels: NDArray) -> NDArray:
        if self.task != CLASSIFICATION:
            return labels
        n_classes = max(self.truth.max(), self.predicted.max()) + 1 if self.ranking is None else self.ranking.shape[1]
        return labels[:, None] == np.arange(n_classes)

    def _answers(self, metric: str) -> NDArray | None:
        """An estimator may predict by a threshold of its own, so its predictions need not follow its probabilities."""
        if metric == "auc" or metric in _OF_PROBABILITIES:
            return self.ranking if metric == "auc" else self.probabilities
        return self.as_columns(self.predicted)

    def measure(self, metric: str) -> float | None:
        """None if the model does not give what the metric needs, or if the samples leave it undefined."""
        if (answers := self._answers(metric)) is None or metric not in TASKS[self.task].metrics:
            return None
        value = float(TASKS[self.task].metrics[metric].measure(self.truth, answers.astype(float)))
        return value if math.isfinite(value) else None

    def measure_all(self) -> dict[str, float]:
        return {name: value for name in TASKS[self.task].metrics if (value := self.measure(name)) is not None}

    def score(self, metric: str) -> Score | None:
        if metric not in SENSITIVITIES or (value := self.measure(metric)) is None:
            return None
        columns = self.as_columns(self.truth), self.as_columns(self.predicted)
        found = Outcomes(*columns, np.asarray(self._answers(metric), float), self.task == CLASSIFICATION)
        influence, _, weights = SENSITIVITIES[metric]
        return Score(value, influence(found), self.samples, self.folds, weights(found) if weights else None)


def _by_class(columns: NDArray, estimator: Any, task: Classification) -> NDArray:
    """A fold may not have trained on every class."""
    known = getattr(estimator, "classes_", task.classes)
    everything = np.zeros((len(columns), len(task.classes)), columns.dtype)
    everything[:, task.truth(np.asarray(known))] = columns
    return everything


def _ranking(estimator: Any, samples: Samples, task: Any) -> dict[str, NDArray]:
    if hasattr(estimator, "predict_proba"):
        name, columns = "probabilities", estimator.predict_proba(samples)
        if isinstance(columns, list):  # a forest gives each of several labels a matrix of its own
            pairs = zip(columns, estimator.classes_, strict=True)
            columns = np.column_stack([own[:, classes == 1].sum(1) for own, classes in pairs])
    elif hasattr(estimator, "decision_function"):
        name, margins = "scores", np.asarray(estimator.decision_function(samples), float)
        margins = np.column_stack([0 * margins, margins]) if margins.ndim == 1 else margins
        columns = softmax(margins, 1) if task.name == CLASSIFICATION else expit(margins)
    else:
        return {}
    columns = np.asarray(columns)
    return {name: _by_class(columns, estimator, task) if task.name == CLASSIFICATION else columns}


def predict(estimator: Any, samples: Samples, labels: NDArray, task: Any, rows: NDArray | None = None) -> Predictions:
    """Our own estimators are run once, since shots differ between passes."""
    ranking = {} if task.name == REGRESSION else _ranking(estimator, samples, task)
    if ranking and hasattr(estimator, "task_"):
        predicted = task.predictions(ranking["probabilities"])
    else:
        predicted = np.asarray(estimator.predict(samples))
    if len(predicted) != len(labels) or not all(np.isfinite(columns).all() for columns in ranking.values()):
        raise ValueError("The estimator must give one finite prediction for each sample.")
    return Predictions(task.truth(labels), task.truth(predicted), rows, **ranking)
