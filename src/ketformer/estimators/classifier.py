"""What every classifier shares: checking, tokenizing, training and predicting."""

import os
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import equinox as eqx
import jax
import numpy as np
import optax
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import train_test_split
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ketformer.backends import EXACT, Backend
from ketformer.engine.free_memory import require_memory
from ketformer.estimators.tokens import PASSTHROUGH, TokenRequest, fit_tokenizer
from ketformer.training import in_chunks, log_probabilities, train
from ketformer.training.inference import Question
from ketformer.training.loop import SCHEDULES, Schedule

T = TypeVar("T")

SMALL, LARGE = 1000, 10_000  # numbers of training samples at which defaults change
_DEFAULT_STEPS = 5000
_VALIDATION_FRACTION = 0.1
_COPIES_OF_WEIGHTS = 8  # the weights, their gradient and Adam's two moments, before and after a call


def count(lowest: int = 1, highest: int | None = None) -> Interval:
    return Interval(Integral, lowest, highest, closed="left" if highest is None else "both")


def _attention(model: Any, tokens: jax.Array, backend: Backend) -> jax.Array:
    return model.attention(tokens, backend)


@dataclass_transform(kw_only_default=True, eq_default=False)
def settings(cls: type[T]) -> type[T]:
    """Turn a class's fields, inherited ones too, into the `__init__` that scikit-learn wants: it only stores."""
    return dataclass(cls, kw_only=True, eq=False, repr=False)


@settings
class Classifier(ClassifierMixin, BaseEstimator, ABC):
    """The base of every model. A subclass adds its own settings, and says what tokens and module it wants.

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
        uniform_attention: a control, in which attention weighs everything alike.
        backend: how measurements are made; `Exact()` by default. It can be changed after fitting.
        dtype: "float32" or "float64".
        random_state: seeds weights, batches and noise.
        verbose: show a progress bar. By default, only terminals and notebooks get one.

    Attributes:
        classes_: the labels, in the order of `predict_proba`'s columns.
        tokenizer_: maps samples to tokens with `transform`.
        model_: the trained Equinox module.
        sizes_: the arguments that `model_` was built with, those chosen from the data included.
        history_: loss and accuracy by epoch.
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
    uniform_attention: bool = False
    backend: Backend | None = None
    dtype: str = "float32"
    random_state: int | np.random.RandomState | None = None
    verbose: bool | None = None

    _module: ClassVar[Any]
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
        "uniform_attention": ["boolean"],
        "schedule": [StrOptions(set(SCHEDULES))],
        "optimizer": [optax.GradientTransformation, None],
        "patience": [count(), None],
        "backend": [Backend, None],
        "dtype": [StrOptions({"float32", "float64"})],
        "random_state": ["random_state"],
        "verbose": ["verbose", None],
    }

    @abstractmethod
    def _token_request(self, samples: NDArray) -> TokenRequest: ...

    @abstractmethod
    def _sizes(self, token_shape: tuple[int, int], n_samples: int) -> dict[str, Any]:
        """The module's arguments, but for its key."""

    def _training_defaults(self, n_samples: int) -> dict[str, Any]:
        """For the settings of `train` that the user left as None."""
        batch_size = self.batch_size or (32 if n_samples < LARGE else 128)
        epochs = int(np.clip(_DEFAULT_STEPS // -(-n_samples // batch_size), 5, 200))
        return {
            "epochs": epochs,
            "batch_size": batch_size,
            "learning_rate": 0.01,
            "weight_decay": 0.0,
            "input_noise": 0.0,
        }

    def fit(self, X: ArrayLike, y: ArrayLike, validation_data: tuple[ArrayLike, ArrayLike] | None = None) -> Self:
        """Train. `validation_data` is scored after each epoch, and drives `patience`."""
        fitted = {name: value for name, value in vars(self).items() if name.endswith("_")}
        try:
            self._validate_params()
            with self._precision():
                self._fit(X, y, validation_data)
        except BaseException:  # keep the earlier fit whole, never half of each
            for name in [name for name in vars(self) if name.endswith("_")]:
                delattr(self, name)
            self.__dict__.update(fitted)
            raise
        return self

    def _fit(self, X: ArrayLike, y: ArrayLike, validation_data: tuple[ArrayLike, ArrayLike] | None) -> None:
        goes_on = self.warm_start and hasattr(self, "model_")
        samples, labels = self._labelled("y", X, y) if goes_on else self._learn_classes(X, y)
        self.seed_ = int(check_random_state(self.random_state).randint(2**31))
        held_out = None if validation_data is None else self._labelled("validation_data", *validation_data)
        if held_out is None and self.patience is not None:
            size = max(len(self.classes_), round(_VALIDATION_FRACTION * len(labels)))
            parts = train_test_split(samples, labels, test_size=size, stratify=labels, random_state=self.seed_)
            samples, labels, held_out = parts[0], parts[2], (parts[1], parts[3])
        if not goes_on:
            self.tokenizer_ = fit_tokenizer(self.tokenizer, samples, self._token_request(samples))
            self.sizes_ = self._sizes(self.tokenizer_.token_shape, len(samples))
            self.model_ = self._build()

        tokens, chosen = self._tokens(samples), self._training_defaults(len(samples))
        chosen |= {name: value for name in chosen if (value := getattr(self, name)) is not None}
        if chosen["input_noise"]:
            chosen["input_noise"] *= float(tokens.std(0, dtype=float).max())
        model, self.history_ = train(
            self.model_,
            tokens,
            labels,
            **chosen,
            schedule=self.schedule,
            optimizer=self.optimizer,
            backend=self.backend or EXACT,
            seed=self.seed_,
            validation=held_out and (self._tokens(held_out[0]), held_out[1]),
            patience=self.patience,
            progress=None if self.verbose is None else bool(self.verbose),
        )
        self.model_ = jax.device_get(model)  # NumPy weights unpickle in their own precision, on any machine

    def _learn_classes(self, X: ArrayLike, y: ArrayLike) -> tuple[NDArray, NDArray]:
        samples, y = validate_data(self, X, y, allow_nd=True)
        if samples[0].size == 0:
            raise ValueError(f"The samples hold no values: X has the shape {samples.shape}.")
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"Training needs at least two classes, but y holds only one class: {self.classes_[0]}.")
        self.sample_shape_ = samples.shape[1:]
        return samples, labels

    def _labelled(self, name: str, X: ArrayLike, y: ArrayLike) -> tuple[NDArray, NDArray]:
        """More samples of the known classes, with the classes' indices."""
        samples, labels = self._checked(X), column_or_1d(y)
        if unknown := set(labels.tolist()) - set(self.classes_.tolist()):
            raise ValueError(f"{name} holds labels that the first y does not: {sorted(unknown, key=str)}.")
        if len(samples) != len(labels):
            raise ValueError(f"{name} has {len(labels)} labels for {len(samples)} samples.")
        return samples, np.searchsorted(self.classes_, labels)

    def predict_log_proba(self, X: ArrayLike) -> NDArray:
        return self._ask(log_probabilities, X)

    def predict_proba(self, X: ArrayLike) -> NDArray:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: ArrayLike) -> NDArray:
        best = self.predict_log_proba(X).argmax(1)
        return self.classes_[best]

    def attention(self, X: ArrayLike) -> NDArray:
        """Attention weights of shape (samples, tokens, memories or tokens). Each row sums to 1."""
        return self._ask(_attention, X)

    def save(self, path: str | os.PathLike) -> None:
        """Write all that prediction needs to a safetensors file, which `ketformer.load` reads."""
        from ketformer.estimators.model_file import save

        check_is_fitted(self)
        save(self, path)

    def _build(self) -> eqx.Module:
        n_bytes = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(self._outline()))
        require_memory(_COPIES_OF_WEIGHTS * n_bytes, "Training these weights", "Use a smaller model.")
        return self._module(**self.sizes_, key=np.array([0, self.seed_], np.uint32))  # a raw key compiles nothing

    def _outline(self) -> eqx.Module:
        """The module with shapes in place of weights."""
        return jax.eval_shape(lambda key: self._module(**self.sizes_, key=key), jax.ShapeDtypeStruct((2,), np.uint32))

    def _precision(self) -> AbstractContextManager:
        return jax.enable_x64(self.dtype == "float64")

    def _checked(self, X: ArrayLike) -> NDArray:
        if len(self.sample_shape_) > 1 and (shape := np.shape(X))[1:] != self.sample_shape_:
            raise ValueError(f"The model takes samples of shape {self.sample_shape_}, but X has the shape {shape}.")
        return validate_data(self, X, reset=False, allow_nd=len(self.sample_shape_) > 1)

    def _tokens(self, samples: NDArray) -> NDArray:
        with np.errstate(over="ignore", invalid="ignore"):
            tokens = self.tokenizer_.transform(samples, np.dtype(self.dtype).type)
        if not np.isfinite(tokens).all():
            raise ValueError(f"The tokens hold NaN or infinity: X has values too large for {self.dtype}.")
        return tokens

    def _ask(self, question: Question, X: ArrayLike) -> NDArray:
        check_is_fitted(self)
        with self._precision():
            return in_chunks(question, self.model_, self._tokens(self._checked(X)), self.backend or EXACT, self.seed_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
