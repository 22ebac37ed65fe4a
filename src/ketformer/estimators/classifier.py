"""What every classifier shares: tokenizing, training and predicting."""

import math
import os
import warnings
import zlib
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from numbers import Integral
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.model_selection import train_test_split
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ketformer.backends import EXACT, Noisy
from ketformer.data.words import WordTokenizer, join_windows
from ketformer.engine.free_memory import require_memory
from ketformer.estimators.checks import InputChecks
from ketformer.estimators.inputs import from_torch, plain_labels
from ketformer.estimators.tokens import TokenRequest, fit_tokenizer
from ketformer.nn.words import OnWords
from ketformer.training import in_chunks, log_probabilities, resumed_seed, train
from ketformer.training.inference import Question

SMALL, LARGE = 1000, 10_000  # numbers of training samples at which defaults change
QUBIT_NOISES = frozenset({"shots", "depolarizing", "gate_error", "readout_error"})
_DEFAULT_STEPS = 5000
_VALIDATION_FRACTION = 0.1
_COPIES_OF_WEIGHTS = 8  # the weights, their gradient and Adam's two moments, before and after a call


class Classifier(ClassifierMixin, InputChecks, ABC):
    """The base of every model. A subclass adds its own settings, and says what tokens and module it wants.

    Attributes:
        classes_: the labels, in the order of `predict_proba`'s columns.
        tokenizer_: maps samples to tokens with `transform`.
        model_: the trained Equinox module.
        sizes_: the arguments that `model_` was built with, those chosen from the data included.
        history_: loss and accuracy by epoch.
        label_column_, text_column_, brightest_: the names of `y` and of a column of texts, and the training images'
            largest value, or None. The command line finds columns with them, and refuses images on another scale.
    """

    model_: Any
    tokenizer_: Any
    _module: ClassVar[Any]
    noises: ClassVar[frozenset[str]] = frozenset()  # the settings of `Noisy` that can change this model's answers
    takes_text: ClassVar[bool] = True  # then its module takes a `mask`

    @abstractmethod
    def _token_request(self, samples: NDArray) -> TokenRequest: ...

    @abstractmethod
    def _sizes(self, token_shape: tuple[int, int], n_samples: int) -> dict[str, Any]:
        """The module's arguments, but for its key."""

    @property
    def _reads_text(self) -> bool:
        """Whether the fitted tokenizer numbers words, so that the module needs vectors for them."""
        return isinstance(self.tokenizer_, WordTokenizer)

    def _training_defaults(self, n_samples: int) -> dict[str, Any]:
        """For the settings of `train` that the user left as None."""
        batch_size = int(self.batch_size or 0) or (32 if n_samples < LARGE else 128)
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
            self._check_settings()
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
        if not isinstance(self.random_state, Integral):
            self.seed_ = resumed_seed(self.checkpoint, self.seed_)
        if validation_data is not None and not (
            isinstance(validation_data, tuple | list) and len(validation_data) == 2
        ):
            raise ValueError("validation_data is a pair: (X, y).")
        held_out = None if validation_data is None else self._labelled("validation_data", *validation_data)
        if held_out is None and self.patience is not None:
            size = max(len(self.classes_), round(_VALIDATION_FRACTION * len(labels)))
            parts = train_test_split(samples, labels, test_size=size, stratify=labels, random_state=self.seed_)
            samples, labels, held_out = parts[0], parts[2], (parts[1], parts[3])
        if goes_on:
            self._check_unchanged()
            self.model_ = jax.tree.map(lambda weights: weights.astype(self.dtype), self.model_)
        else:
            self._choose_sizes(samples)
            self.model_ = self._build()

        tokens, labels = self._examples(samples, labels)
        chosen = self._training_defaults(len(labels))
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
            validation=held_out and self._examples(*held_out),
            patience=self.patience,
            checkpoint=self.checkpoint,
            progress=None if self.verbose is None else bool(self.verbose),
        )
        self.model_ = jax.device_get(model)  # NumPy weights unpickle in their own precision, on any machine

    def _check_settings(self) -> None:
        self._validate_params()
        if isinstance(self.backend, Noisy) and (ignored := self.backend.noises - self.noises):
            warnings.warn(
                f"{type(self).__name__} ignores {', '.join(sorted(ignored))}: no such circuits run.", stacklevel=3
            )

    def _choose_sizes(self, samples: NDArray) -> None:
        if samples.ndim == 1 and self.tokenizer is None and not self.takes_text:
            raise ValueError(
                f"{type(self).__name__} reads a fixed set of features, not a sequence of words. "
                "`ketformer models` lists the models that take text."
            )
        request = self._token_request(samples)
        n_places = (request.n_tokens or 1) * (request.width or request.default_width) * len(samples)
        n_weights = (request.width or 1) * math.prod(samples.shape[1:])
        require_memory(16 * (n_places + n_weights), "Tokenizing", "Use fewer or narrower tokens.")
        self.tokenizer_ = fit_tokenizer(self.tokenizer, samples, request)
        sizes = self._sizes(self.tokenizer_.token_shape, len(samples))
        self.sizes_ = {name: size.item() if isinstance(size, np.generic) else size for name, size in sizes.items()}

    def _check_unchanged(self) -> None:
        for name, size in self.sizes_.items():
            if getattr(self, name, None) not in (None, size):
                raise ValueError(f"warm_start keeps the fitted {name}={size}, but it is now {getattr(self, name)}.")

    def predict_log_proba(self, X: ArrayLike) -> NDArray:
        check_is_fitted(self)
        if not self._reads_text:
            return self._ask(log_probabilities, self._tokens(self._checked(X)))
        rows, owners = self.tokenizer_.windows(self._checked(X))
        return join_windows(self._ask(log_probabilities, rows), rows, owners)

    def predict_proba(self, X: ArrayLike) -> NDArray:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: ArrayLike) -> NDArray:
        best = self.predict_log_proba(X).argmax(1)
        return self.classes_[best]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        return super().score(X, plain_labels(y), from_torch(sample_weight))

    def save(self, path: str | os.PathLike) -> None:
        """Write all that prediction needs to a safetensors file, which `ketformer.load` reads."""
        from ketformer.estimators.model_file import save

        check_is_fitted(self)
        save(self, path)

    def _build(self) -> eqx.Module:
        n_bytes = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(self._outline()))
        require_memory(_COPIES_OF_WEIGHTS * n_bytes, "Training these weights", "Use a smaller model.")
        return self._new_module(np.array([0, self.seed_], np.uint32))  # a raw key compiles nothing

    def _new_module(self, key: Any) -> eqx.Module:
        module = self._module(**self.sizes_, key=key)
        if not isinstance(words := self.tokenizer_, WordTokenizer):
            return module
        return OnWords(module, n_words=len(words.vocabulary), width=words.token_shape[1], key=~key)

    def _outline(self) -> eqx.Module:
        """The module with shapes in place of weights."""
        return jax.eval_shape(lambda key: self._new_module(key), jax.ShapeDtypeStruct((2,), np.uint32))

    def _precision(self) -> AbstractContextManager:
        return jax.enable_x64(self.dtype == "float64")

    def _tokens(self, samples: NDArray) -> NDArray:
        with np.errstate(over="ignore", invalid="ignore"):
            tokens = self.tokenizer_.transform(samples, np.dtype(self.dtype).type)
        if not np.isfinite(tokens).all():
            raise ValueError(f"The tokens hold NaN or infinity: X has values too large for {self.dtype}.")
        return tokens

    def _examples(self, samples: NDArray, labels: NDArray) -> tuple[NDArray, NDArray]:
        """Tokens and labels to train or validate on. A long text gives several."""
        if not self._reads_text:
            return self._tokens(samples), labels
        rows, owners = self.tokenizer_.windows(samples)
        return rows, labels[owners]

    def _ask(self, question: Question, tokens: NDArray) -> NDArray:
        if self.backend is not None:  # `set_params` may have changed it since the fit
            self._check_settings()
        with self._precision():
            return in_chunks(question, self.model_, tokens, self.backend or EXACT, self._noise_seed(tokens))

    def _noise_seed(self, tokens: NDArray) -> int:
        """A whole-number `random_state` replays a call on the same samples. All other calls draw fresh noise."""
        if not isinstance(self.backend, Noisy):
            return 0
        if isinstance(self.random_state, Integral):
            return zlib.crc32(np.ascontiguousarray(tokens).data, int(self.random_state))
        return int(check_random_state(self.random_state).randint(2**31))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
