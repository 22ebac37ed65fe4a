"""Classical estimators beside the models: three on a model's own features, and a strong one on the raw data."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import loguniform
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.utils import get_tags
from sklearn.utils.class_weight import compute_sample_weight

from ketformer.data import Dataset
from ketformer.data.targets import CLASSIFICATION, MULTI_LABEL, REGRESSION
from ketformer.data.words import is_text
from ketformer.estimators.estimator import Estimator
from ketformer.recipes.defaults import LARGE, SMALL
from ketformer.recipes.spec import Summary
from ketformer.studies.entries import Settings
from ketformer.studies.features import Features, PixelRows, RawMatrix
from ketformer.studies.network_estimators import NetworkClassifier, NetworkRegressor
from ketformer.studies.networks import SmallCNN

_CNN_STEPS, _CNN_BATCH = 3000, 64
_FEWEST_OF_A_CLASS = 20  # for boosting to stop on held-out samples
_FEWEST_TO_CALIBRATE = 100
_MLP = {"hidden_layer_sizes": (32,), "alpha": 0.1, "learning_rate_init": 0.01, "tol": 1e-3}


class Baseline(NamedTuple):
    label: str
    classifier: Callable[..., Any] | None
    regressor: Callable[..., Any] | None
    search: dict[str, Any]
    standardise: bool = False  # the SVM's kernel finds its own scale


ON_FEATURES = {
    "logistic": Baseline(
        "logistic regression", partial(LogisticRegression, max_iter=1000), None, {"C": loguniform(1e-3, 1e3)}, True
    ),
    "ridge": Baseline("ridge regression", None, Ridge, {"alpha": loguniform(1e-3, 1e3)}, True),
    "svm": Baseline("SVM", SVC, SVR, {"C": loguniform(1e-1, 1e3)}),
    "mlp": Baseline(
        "MLP",
        partial(MLPClassifier, **_MLP),
        partial(MLPRegressor, **_MLP),
        {"alpha": loguniform(1e-4, 1e1), "learning_rate_init": loguniform(1e-3, 1e-1)},
        True,
    ),
}
ON_RAW_DATA = {
    "boosting": Baseline(
        "gradient boosting, raw data",
        HistGradientBoostingClassifier,
        HistGradientBoostingRegressor,
        {
            "learning_rate": loguniform(1e-2, 0.3),
            "max_leaf_nodes": [4, 8, 16, 31],
            "l2_regularization": loguniform(1e-2, 1e2),
        },
    ),
    "cnn": Baseline(
        "small CNN, raw data",
        partial(NetworkClassifier, SmallCNN),
        partial(NetworkRegressor, SmallCNN),
        {
            "learning_rate": loguniform(3e-4, 1e-2),
            "weight_decay": loguniform(1e-3, 3.0),
            "input_noise": loguniform(1e-2, 1.0),
        },
    ),
    "tfidf": Baseline(
        "TF-IDF, raw data", partial(LogisticRegression, C=10, max_iter=1000), None, {"C": loguniform(1e-1, 1e3)}
    ),
    "tfidf-ridge": Baseline("TF-IDF and ridge, raw data", None, Ridge, {"alpha": loguniform(1e-2, 1e2)}),
}
BASELINES = ON_FEATURES | ON_RAW_DATA


def _maker(name: str, task: str) -> Any:
    return BASELINES[name].regressor if task == REGRESSION else BASELINES[name].classifier


def feature_baselines(task: str) -> list[str]:
    return [name for name in ON_FEATURES if _maker(name, task)]


def raw_baseline(data: Dataset) -> str:
    if is_text(data.x_train):
        return "tfidf-ridge" if data.task == REGRESSION else "tfidf"
    return "cnn" if data.x_train.ndim > 2 else "boosting"


def _boosting_settings(data: Dataset) -> Settings:
    """scikit-learn's defaults learn a small table by heart, which would make the baseline easy to beat."""
    n_samples, labels = len(data.y_train), data.y_train
    counts = np.unique_counts(labels).counts if data.task == CLASSIFICATION else np.atleast_1d(labels.sum(0))
    can_hold_out = data.task == REGRESSION or counts.min() >= _FEWEST_OF_A_CLASS
    trees = {"max_leaf_nodes": 8 if n_samples < LARGE else 31, "min_samples_leaf": int(np.clip(n_samples // 20, 2, 20))}
    if n_samples >= SMALL and can_hold_out:
        length = {"learning_rate": 0.07, "max_iter": 500, "early_stopping": True, "n_iter_no_change": 20}
        return trees | length | {"max_features": 0.3, "l2_regularization": 1.0, "validation_fraction": 0.15}
    length = {"learning_rate": 0.05, "max_iter": 150, "early_stopping": False}
    return trees | length | {"max_features": 0.3, "l2_regularization": min(10.0, n_samples / 50)}


def _sized(name: str, data: Dataset) -> Settings:
    """From all of a run's training data, so that tuning scores the baseline that is then trained."""
    n_samples, shape = len(data.y_train), data.x_train.shape
    if name == "boosting":
        return _boosting_settings(data)
    if name == "cnn":
        epochs = int(np.clip(_CNN_STEPS * _CNN_BATCH // n_samples, 3, 30))
        training = {"epochs": epochs, "batch_size": _CNN_BATCH, "learning_rate": 0.003, "weight_decay": 0.1}
        training["calibrate"] = _FEWEST_TO_CALIBRATE <= n_samples < LARGE  # it would be far too sure of itself
        channels = {"n_channels": shape[3] if len(shape) > 3 else 1}
        return training | {"module_settings": channels, "tokenizer": PixelRows(), "verbose": False}
    return {}


def _for_columns(estimator: Any, data: Dataset, class_weight: Any) -> Any:
    """Most estimators take one column of labels, and their defaults suit standardised targets."""
    if data.task == REGRESSION:
        is_lacking = data.y_train.ndim > 1 and not get_tags(estimator).target_tags.multi_output
        inner = MultiOutputRegressor(estimator) if is_lacking else estimator
        return TransformedTargetRegressor(inner, transformer=StandardScaler())
    if data.task == MULTI_LABEL and not isinstance(estimator, MLPClassifier):
        return OneVsRestClassifier(estimator.set_params(class_weight=class_weight))
    return estimator


def fit_baseline(
    name: str,
    data: Dataset,
    *,
    seed: int,
    features_of: Estimator | None = None,
    sized_for: Summary | None = None,
    whole: Dataset | None = None,
    class_weight: Any = None,
    image_shift: float = 0.0,
    tuned: Settings | None = None,
) -> Any:
    """Train on the training part of `data`, which in tuning is a part of `whole`."""
    last = _maker(name, data.task)(**_sized(name, whole or data) | (tuned or {}))
    settings = {"random_state": seed} | (
        {"class_weight": class_weight, "image_shift": image_shift} if name == "cnn" else {}
    )
    last.set_params(**{key: value for key, value in settings.items() if key in last.get_params()})
    if name == "cnn":
        return last.fit(data.x_train, data.y_train)
    first = RawMatrix() if features_of is None else Features(features_of, sized_for, BASELINES[name].standardise)
    weights = {}
    if class_weight and data.task == CLASSIFICATION:
        weights[f"{name}__sample_weight"] = compute_sample_weight(class_weight, data.y_train)
    pipeline = Pipeline([("features", first), (name, _for_columns(last, data, class_weight))])
    return pipeline.fit(data.x_train, data.y_train, **weights)
