"""The settings that every classifier has, and their checks."""

import os
from collections import ChainMap
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, TypeVar, dataclass_transform

import numpy as np
import optax
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions

from ketformer.backends import Backend
from ketformer.estimators.tokens import PASSTHROUGH
from ketformer.training.loop import Schedule

T = TypeVar("T")


class _Count(Interval):
    def is_satisfied_by(self, value: Any) -> bool:
        return not isinstance(value, bool) and super().is_satisfied_by(value)


def count(lowest: int = 1, highest: int | None = None) -> Interval:
    return _Count(Integral, lowest, highest, closed="left" if highest is None else "both")


@dataclass_transform(kw_only_default=True, eq_default=False)
def settings(cls: type[T]) -> type[T]:
    """Turn a class's fields, inherited ones too, into the `__init__` that scikit-learn wants: it only stores.

    Its constraints join those that it inherits.
    """
    own = (vars(base).get("_parameter_constraints", {}) for base in cls.__mro__)
    cls._parameter_constraints = dict(ChainMap(*own))  # type: ignore[attr-defined]
    return dataclass(cls, kw_only=True, eq=False, repr=False)


@settings
class Settings(BaseEstimator):
    """A model adds its own fields to these.

    Args:
        n_tokens: the patches of an image, or the groups of a table's columns.
        n_features: keep this many PCA features of the whole sample, in place of patches or columns.
        tokenizer: "passthrough" for ready tokens (samples, tokens, width), or a scikit-learn transformer.
        epochs: passes over the data. By default, enough for a few thousand steps.
        batch_size, learning_rate, weight_decay: AdamW's.
        input_noise: Gaussian noise on the tokens while training, as a share of the widest feature's spread.
        schedule: "cosine" lowers the learning rate to 0 over the run, and "constant" keeps it.
        optimizer: an optax optimiser, in place of AdamW and its settings.
        patience: stop after this many epochs without a lower validation loss, and keep the best epoch.
            Without `validation_data`, a tenth of the training data is held out.
        warm_start: let `fit` go on from the fitted weights, keeping the tokenizer, classes and sizes.
        checkpoint: a file that keeps the run, from which the same `fit` goes on to the same result.
        backend: how measurements are made; `Exact()` by default. It can be changed after fitting.
        dtype: "float32" or "float64".
        random_state: seeds weights, batches and noise.
        verbose: show a progress bar. By default, only terminals and notebooks get one.
    """

    n_tokens: int | None = None
    n_features: int | None = None
    tokenizer: Any = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    input_noise: float | None = None
    schedule: Schedule = "cosine"
    optimizer: optax.GradientTransformation | None = None
    patience: int | None = None
    warm_start: bool = False
    checkpoint: str | os.PathLike | None = None
    backend: Backend | None = None
    dtype: str = "float32"
    random_state: int | np.random.RandomState | None = None
    verbose: bool | None = None

    _parameter_constraints: ClassVar[dict[str, list]] = {
        "n_tokens": [count(), None],
        "n_features": [count(), None],
        "tokenizer": [StrOptions({PASSTHROUGH}), HasMethods(["fit", "transform"]), None],
        "epochs": [count(), None],
        "batch_size": [count(), None],
        "learning_rate": [Interval(Real, 0, None, closed="neither"), None],
        "weight_decay": [Interval(Real, 0, None, closed="left"), None],
        "input_noise": [Interval(Real, 0, None, closed="left"), None],
        "warm_start": ["boolean"],
        "checkpoint": [str, os.PathLike, None],
        "schedule": [StrOptions({"cosine", "constant"})],
        "optimizer": [HasMethods(["init", "update"]), None],
        "patience": [count(), None],
        "backend": [Backend, None],
        "dtype": [StrOptions({"float32", "float64"})],
        "random_state": ["random_state"],
        "verbose": ["verbose", None],
    }
