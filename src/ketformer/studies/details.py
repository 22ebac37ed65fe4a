"""What a run records beside its predictions: sizes, curves, attention, hardware cost and the model's file."""

import dataclasses
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from ketformer.data import Dataset
from ketformer.data.frames import take
from ketformer.estimators.estimator import Estimator
from ketformer.interop import cost
from ketformer.studies.ablations import n_weights
from ketformer.studies.description import describe
from ketformer.studies.results import Record

_SAMPLES = 32  # of each class for attention maps, and in all for hardware cost
_LARGEST_ATTENTION_MAP = 64 * 64
_WEIGHTS = (("support_vectors_", "dual_coef_", "intercept_"), ("coef_", "intercept_"), ("coefs_", "intercepts_"))


def n_parameters(fitted: Any) -> int | None:
    """None for an estimator whose weights are not known, such as a forest."""
    if isinstance(fitted, Estimator):
        return n_weights(fitted.model_)
    if isinstance(fitted, Pipeline) or hasattr(fitted, "regressor_"):
        return n_parameters(fitted[-1] if isinstance(fitted, Pipeline) else fitted.regressor_)
    for names in _WEIGHTS:
        if all(hasattr(fitted, name) for name in names):
            parts = (getattr(fitted, name) for name in names)
            return int(sum(np.size(array) for part in parts for array in (part if isinstance(part, list) else [part])))
    counts = [n_parameters(each) for each in getattr(fitted, "estimators_", [])]
    return sum(filter(None, counts)) if counts and None not in counts else None


def add_training(record: Record, fitted: Estimator) -> None:
    history = fitted.history_
    record.settings |= describe(fitted.sizes_ | dataclasses.asdict(fitted.training_))
    if class_weight := getattr(fitted, "class_weight", None):
        record.settings["class_weight"] = describe(class_weight)
    curves = {"train_accuracy": history.accuracy, "train_loss": history.loss}
    if fitted.training_.patience is None and history.validation_loss:  # otherwise it watched training data, if any
        curves["test_loss"] = history.validation_loss
        if history.validation_accuracy:  # under shots each pass differs, so end on the one that is reported
            curves["test_accuracy"] = [*history.validation_accuracy[:-1], record.scores["test_accuracy"]]
    record.curves = {name: describe(curve) for name, curve in curves.items() if curve}


def mean_attention(fitted: Estimator, data: Dataset, classes: list[Any]) -> list | None:
    chosen = [np.flatnonzero(data.y_test == label)[:_SAMPLES] for label in classes]
    n_tokens = fitted.tokenizer_.token_shape[0]
    if not hasattr(fitted, "attention") or n_tokens**2 > _LARGEST_ATTENTION_MAP or not all(map(len, chosen)):
        return None
    maps = fitted.attention(take(data.x_test, np.concatenate(chosen))).astype(float)
    by_class = np.split(maps, np.cumsum(list(map(len, chosen)))[:-1])
    return [own.mean(0).round(4).tolist() for own in by_class] if maps.ndim == 3 else None


def add_cost(record: Record, fitted: Estimator, data: Dataset) -> None:
    try:
        record.cost = describe(dataclasses.asdict(cost(fitted, take(data.x_test, slice(_SAMPLES)))))
    except (ImportError, ValueError, MemoryError) as error:  # the scores stand without it
        record.why_no_cost = str(error)


def model_file(record: Record, fitted: Estimator) -> bytes | None:
    """As bytes, since a cluster's workers may not see the study's folder."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            fitted.save(path := Path(folder) / "model.safetensors")
        except ValueError as error:
            record.why_no_model = str(error)
            return None
        return path.read_bytes()
