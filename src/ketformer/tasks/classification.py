"""One class for each sample."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from numpy.typing import NDArray
from scipy.special import log_softmax
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from ketformer.data import limits
from ketformer.tasks import probabilities as scores
from ketformer.tasks.task import Metric, PerSample, Task


def cross_entropy(log_probabilities: Float[Array, "*batch classes"], labels: Int[Array, "*batch"]) -> Array:
    return -jnp.where(labels[..., None] == jnp.arange(log_probabilities.shape[-1]), log_probabilities, 0).sum(-1)


def _softmax_cross_entropy(logits: Float[Array, "*batch classes"], labels: Int[Array, "*batch"]) -> Array:
    return cross_entropy(jax.nn.log_softmax(logits), labels)


def is_right(outputs: Float[Array, "*batch classes"], labels: Int[Array, "*batch"]) -> Array:
    return outputs.argmax(-1) == labels


def _columns(labels: NDArray, answers: NDArray) -> NDArray:
    return labels[:, None] == np.arange(answers.shape[1])


def _true_and_chosen(labels: NDArray, answers: NDArray) -> tuple[NDArray, NDArray]:
    return _columns(labels, answers), _columns(answers.argmax(1), answers)


def _auc(labels: NDArray, answers: NDArray) -> float:
    """Of two probabilities, the larger rounds to 1 long before the smaller rounds to 0, so rank their log-odds."""
    if answers.shape[1] > 2:
        return scores.mean_auc(_columns(labels, answers), answers)
    logs = np.log(np.maximum(answers.astype(float), np.finfo(float).tiny))
    return scores.mean_auc(labels[:, None] == 1, logs[:, 1:] - logs[:, :1])


@dataclass(frozen=True, eq=False)
class Classification(Task):
    """Targets are indices into `classes`, and a module gives their log-probabilities, or with `logits`, any scores."""

    classes: NDArray
    logits: bool = False

    name = "classification"
    metrics: ClassVar[dict[str, Metric]] = {
        "accuracy": Metric("accuracy", lambda y, p: np.mean(p.argmax(1) == y), in_percent=True),
        "balanced_accuracy": Metric(
            "balanced accuracy", lambda y, p: scores.mean_recall(*_true_and_chosen(y, p)), in_percent=True
        ),
        "macro_f1": Metric("macro F1", lambda y, p: scores.mean_f1(*_true_and_chosen(y, p))),
        "auc": Metric("AUC", _auc),
        "log_loss": Metric("log loss", lambda y, p: scores.log_loss(p[np.arange(len(y)), y]), False),
        "calibration_error": Metric(
            "calibration error", lambda y, p: scores.calibration_error(p.argmax(1) == y, p.max(1)), False
        ),
    }

    @classmethod
    def of(cls, y: NDArray) -> Self:
        check_classification_targets(y)
        if len(classes := np.unique(y)) < 2:
            raise ValueError(f"Training needs at least two classes, but y holds only one class: {classes[0]}.")
        limits.CLASSES.check(len(classes), "y")
        return cls(classes)

    @property
    def head(self) -> dict[str, int]:
        return {"n_classes": len(self.classes)}

    @property
    def loss(self) -> PerSample:
        return _softmax_cross_entropy if self.logits else cross_entropy

    @property
    def loss_of_scores(self) -> PerSample:
        return _softmax_cross_entropy

    @property
    def accuracy(self) -> PerSample:
        return is_right

    def truth(self, y: NDArray) -> NDArray:
        if y.shape[1:] not in ((), (1,)):
            raise ValueError(f"Expected one label for each sample, but got labels of shape {y.shape}.")
        found, places = np.unique(y.ravel(), return_inverse=True)
        numbers = {label: number for number, label in enumerate(self.classes.tolist())}
        if unknown := [label for label in found.tolist() if label not in numbers]:
            raise ValueError(f"These labels are not among those that the model was trained on: {unknown[:12]}.")
        return np.array([numbers[label] for label in found.tolist()], np.int32)[places]

    def strata(self, targets: NDArray) -> NDArray:
        return targets

    def class_weights(self, class_weight: Any, targets: NDArray, sample_weight: NDArray | None) -> NDArray:
        """Each sample's class weight, as scikit-learn defines it. Classes that `targets` lacks do not count."""
        present, places = np.unique(targets, return_inverse=True)
        if not isinstance(class_weight, dict):
            return compute_class_weight(class_weight, classes=present, y=targets, sample_weight=sample_weight)[places]
        if unknown := [label for label in class_weight if label not in self.classes.tolist()]:
            raise ValueError(f"class_weight names {unknown[0]!r}, but the classes are {self.classes.tolist()[:12]}.")
        return np.array([class_weight.get(label, 1.0) for label in self.classes.tolist()], float)[targets]

    def log_probabilities(self, outputs: NDArray) -> NDArray:
        return np.ascontiguousarray(log_softmax(np.asfortranarray(outputs), -1))  # NumPy is slow along a short axis

    def answers(self, outputs: NDArray) -> NDArray:
        return np.exp(self.log_probabilities(outputs))

    def predictions(self, answers: NDArray) -> NDArray:
        return self.classes[answers.argmax(1)]

    def decoded(self, outputs: NDArray) -> NDArray:
        return self.predictions(outputs)  # the largest score has the largest probability

    def to_data(self) -> dict[str, Any]:
        if not all(isinstance(label, str | int | float) for label in self.classes.tolist()):
            raise ValueError(f"A file holds labels that are numbers or text, but these are {self.classes.dtype}.")
        return {"classes": self.classes.tolist(), "dtype": self.classes.dtype.str, "logits": self.logits}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        return cls(np.array(data["classes"], data["dtype"]), data["logits"])
