"""Any number of labels for each sample."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import jax
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import NDArray
from scipy.special import expit, log_expit

from ketformer.data import limits
from ketformer.tasks import probabilities as scores
from ketformer.tasks.task import Metric, PerSample, Task

Labels = Float[Array, "batch labels"]


def _binary_cross_entropy(logits: Labels, targets: Labels) -> Labels:
    return jax.nn.softplus(logits) - targets * logits


def _is_right(logits: Labels, targets: Labels) -> Labels:
    return (logits > 0) == (targets > 0)


def _balanced_accuracy(truth: NDArray, answers: NDArray) -> float:
    varies = truth.any(0) & ~truth.all(0)
    truth, chosen = truth[:, varies], answers[:, varies] > 0.5
    return (scores.mean_recall(truth, chosen) + scores.mean_recall(~truth, ~chosen)) / 2


@dataclass(frozen=True, eq=False)
class MultiLabel(Task):
    """Labels are a matrix of 0 and 1, and a module gives each column's log-odds. Metrics are means over columns."""

    n_labels: int
    dtype: str = "<i8"

    name = "multi-label"
    metrics: ClassVar[dict[str, Metric]] = {
        "accuracy": Metric("accuracy", lambda y, p: np.mean((p > 0.5) == y), in_percent=True),
        "balanced_accuracy": Metric("balanced accuracy", _balanced_accuracy, in_percent=True),
        "macro_f1": Metric("macro F1", lambda y, p: scores.mean_f1(y, p > 0.5)),
        "auc": Metric("AUC", scores.mean_auc),
        "log_loss": Metric("log loss", lambda y, p: scores.log_loss(np.where(y, p, 1 - p)), False),
        "calibration_error": Metric(
            "calibration error", lambda y, p: scores.calibration_error((p > 0.5) == y, np.maximum(p, 1 - p)), False
        ),
    }

    @classmethod
    def of(cls, y: NDArray) -> Self:
        limits.CLASSES.check(y.shape[1], "y")
        return cls(y.shape[1], y.dtype.str)

    @property
    def classes(self) -> NDArray:
        return np.arange(self.n_labels)

    @property
    def head(self) -> dict[str, int]:
        return {"n_targets": self.n_labels}

    @property
    def loss(self) -> PerSample:
        return _binary_cross_entropy

    @property
    def accuracy(self) -> PerSample:
        return _is_right

    def truth(self, y: NDArray) -> NDArray:
        if y.shape[1:] != (self.n_labels,) or not ((y == 0) | (y == 1)).all():
            raise ValueError(
                f"Several labels a sample are a matrix of 0 and 1, here with {self.n_labels} columns, but got "
                f"labels of shape {y.shape} such as {y[:1].tolist()!r:.60}. For real values, use a regressor."
            )
        return y == 1

    def targets(self, y: NDArray) -> NDArray:
        return self.truth(y).astype(np.int8)

    def class_weights(self, class_weight: Any, targets: NDArray, sample_weight: NDArray | None) -> NDArray:
        """A weight for each sample and label. "balanced" weighs a label's ones and zeros alike, in sum."""
        if not isinstance(class_weight, dict):
            share = np.average(targets, 0, sample_weight)
            return 0.5 / np.where(targets, share, 1 - share)
        if class_weight.keys() - {0, 1}:
            raise ValueError(f"With several labels, class_weight weighs 0 and 1, but got {class_weight}.")
        return np.where(targets, float(class_weight.get(1, 1)), float(class_weight.get(0, 1)))

    def log_probabilities(self, outputs: NDArray) -> NDArray:
        return log_expit(outputs.astype(float))

    def answers(self, outputs: NDArray) -> NDArray:
        return expit(outputs.astype(float))  # in float32, a sure label's probability would round to 1

    def predictions(self, answers: NDArray) -> NDArray:
        return (answers > 0.5).astype(self.dtype)

    def to_data(self) -> dict[str, Any]:
        return vars(self).copy()

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        return cls(**data)
