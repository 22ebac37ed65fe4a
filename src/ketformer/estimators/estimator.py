"""What classifiers and regressors share: resolving a recipe, fitting it, and running the fitted module."""

import os
import warnings
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import equinox as eqx
import jax
import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ketformer.backends import EXACT, Backend, Noisy
from ketformer.data.frames import take
from ketformer.data.notes import tell
from ketformer.data.splits import held_out
from ketformer.data.tokenizers.features import Tokenizer
from ketformer.data.tokenizers.fitting import explanation, fit_tokenizer
from ketformer.data.tokenizers.reading import Reading, are_smooth, read
from ketformer.data.words import WordTokenizer
from ketformer.estimators import fitting, model_file
from ketformer.estimators.calibration import calibrated
from ketformer.estimators.examples import Labelled, mean_of_windows, tokenized
from ketformer.estimators.inputs import checked_labels, converted, name_of
from ketformer.estimators.samples import checked_samples, learn_samples
from ketformer.estimators.settings import Settings
from ketformer.nn.sharpness import sharpened
from ketformer.recipes.constraints import check_settings
from ketformer.recipes.spec import Spec, Summary
from ketformer.tasks import Task
from ketformer.training import in_chunks, outputs, resumed_seed
from ketformer.training.objective import checked_weights

_VALIDATION_SHARE = 0.1


def _attention(model: Any, tokens: jax.Array, backend: Backend) -> jax.Array:
    return model.attention(tokens, backend)


class Estimator(Settings, ABC):
    """The base of every model. A recipe says which module it trains, and a task what that predicts.

    Attributes:
        task_: the classes, or the targets' scale, with the loss and the metrics.
        tokenizer_: maps samples to tokens with `transform`.
        model_: the trained Equinox module.
        sizes_: the arguments that `model_` was built with, those chosen from the data included.
        reading_: the kind of samples: "table", "image", "series", "sequence", "text", "features" or "tokens".
        training_: the training settings that were used, those chosen from the data included.
        history_: loss and accuracy by epoch.
        label_column_, text_column_, brightest_: the names of `y` and of a column of texts, and the training images'
            largest value, or None. The command line finds columns with them, and refuses images on another scale.
    """

    task_: Any
    tokenizer_: Any
    model_: Any
    training_: Any

    @abstractmethod
    def _task_of(self, y: NDArray) -> Task: ...

    def _weights(self, targets: NDArray, sample_weight: NDArray) -> NDArray:
        return sample_weight

    def check_settings(self) -> None:
        check_settings(type(self), self.get_params(deep=False))
        if isinstance(self.backend, Noisy) and (ignored := self.backend.noises - self.recipe_class.noises):
            warnings.warn(
                f"{type(self).__name__} ignores {', '.join(sorted(ignored))}: no such circuits run.", stacklevel=3
            )

    def resolve(self, X: ArrayLike, y: ArrayLike) -> Spec:
        """The sizes and training settings that `fit` would choose. This estimator stays as it is."""
        self.check_settings()
        probe = clone(self)
        return probe._read(probe._learn(X, y, None), None)[1]  # noqa: SLF001 - of this same class

    def prepare(self, X: ArrayLike, y: ArrayLike, sized_for: Summary | None = None) -> Self:
        """All of `fit` but the training: `tokenizer_` is fitted, and `model_` has its initial weights."""
        with self._fitting(keep=False):
            data = self._learn(X, y, None)
            self._prepare(data, *self._read(data, sized_for))
        return self

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        validation_data: tuple[ArrayLike, ArrayLike] | None = None,
        sample_weight: ArrayLike | None = None,
        sized_for: Summary | None = None,
    ) -> Self:
        """Train.

        Args:
            validation_data: is scored after each epoch, and drives `patience`.
            sample_weight: how much each sample's loss counts. A sample with no weight is left out altogether.
            sized_for: choose the defaults for this data, not for `X`. Pass `resolve(X, y).data` of the whole data to
                the fit of each fold, so that cross-validation scores the model that you then train.
        """
        if validation_data is not None and not (
            isinstance(validation_data, tuple | list) and len(validation_data) == 2
        ):
            raise ValueError("validation_data is a pair: (X, y).")
        continues = bool(self.warm_start) and hasattr(self, "model_")
        with self._fitting(keep=continues), self._keeping_seed():
            data = self._labelled(X, y, sample_weight) if continues else self._learn(X, y, sample_weight)
            validation = None if validation_data is None else self._labelled(*validation_data, None)
            reading, spec = self._read(data, sized_for)
            if validation is None and spec.training.patience is not None:
                is_held = held_out(data.samples, self.task_.strata(data.targets), _VALIDATION_SHARE, self.seed_)
                data, validation = data.rows(~is_held), data.rows(is_held)
                reading = read(data.samples, self.recipe.tokenizer, reading.kind)
            if continues:
                self._keep_module()
            else:
                self._prepare(data, reading, spec)
            self._train(data, validation, reading, spec, continues)
        return self

    def _train(
        self, data: Labelled, validation: Labelled | None, reading: Reading, spec: Spec, continues: bool
    ) -> None:
        def tokenizer_for(fold: Labelled) -> Tokenizer:
            """Those of tables and series may have seen labels, so each fold needs its own."""
            if reading.kind in ("table", "series", "sequence"):
                return fit_tokenizer(reading, spec.tokens, fold.samples, fold.targets)
            return self.tokenizer_

        examples = data.examples(self.tokenizer_, self.dtype)
        held = validation.examples(self.tokenizer_, self.dtype) if validation else None
        fitting.check_outputs(self.model_, examples.inputs, spec.data.n_outputs)
        trainer = fitting.Trainer(self.task_, spec.training, self, self.seed_, spec.tokens.spread)
        noise, sharpness = spec.training.input_noise, 1.0
        if continues and np.ndim(noise):
            noise = self.training_.input_noise if getattr(self, "training_", None) else np.median(noise)
        elif not continues and (spec.training.calibrate or np.ndim(noise)):
            _, noise, sharpness = calibrated(trainer, self.model_, data, tokenizer_for)
        self.training_ = replace(spec.training, input_noise=noise)
        trainer = replace(trainer, training=self.training_).augmenting(data, self.tokenizer_)
        module = self.model_ if continues else trainer.started(self.model_, examples)
        module, self.history_ = trainer.trained(module, examples, held, warms_up=not continues)
        was_cut_short = self.history_.epochs < spec.training.epochs and spec.training.patience is None
        if spec.training.calibrate and not (continues or was_cut_short):
            module = sharpened(module, sharpness)
        self.model_ = jax.device_get(module)  # NumPy weights unpickle in their own precision, on any machine

    @contextmanager
    def _fitting(self, keep: bool) -> Iterator[None]:
        """A fit that fails leaves the earlier one whole, never half of each."""

        def forget() -> dict[str, Any]:
            return {name: self.__dict__.pop(name) for name in list(vars(self)) if name.endswith("_")}

        self.check_settings()
        fitted = forget()
        try:
            self.__dict__.update(fitted if keep else {})
            self.seed_ = int(check_random_state(self.random_state).randint(2**31))
            if not isinstance(self.random_state, Integral):
                self.seed_ = resumed_seed(self.checkpoint, self.seed_)
            with self.precision():
                yield
        except BaseException:
            forget()
            self.__dict__.update(fitted)
            raise

    @contextmanager
    def _keeping_seed(self) -> Iterator[None]:
        """A drawn seed outlives a failed fit on a paid sampler, so that the next one asks for the same circuits."""
        backend = EXACT if isinstance(self.random_state, Integral) else self.backend or EXACT
        with backend.keeping_seed(self.seed_, repr(self) if backend.submits_jobs else "") as self.seed_:
            yield

    def _learn(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> Labelled:
        samples, self.label_column_ = learn_samples(self, X), name_of(converted(y))
        samples, labels, weights = _weighted(samples, y, sample_weight)
        self.task_ = self._task_of(labels)
        return Labelled(samples, targets := self.task_.targets(labels), self._weights(targets, weights))

    def _labelled(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> Labelled:
        """More samples of the known kind, for the known task."""
        samples, labels, weights = _weighted(checked_samples(self, X), y, sample_weight)
        return Labelled(samples, targets := self.task_.targets(labels), self._weights(targets, weights))

    def _read(self, data: Labelled, sized_for: Summary | None) -> tuple[Reading, Spec]:
        reading = read(data.samples, self.recipe.tokenizer, sized_for.kind if sized_for else vars(self).get("reading_"))
        is_smooth = reading.kind == "image" and are_smooth(data.samples)
        own = Summary(kind=reading.kind, shape=reading.shape, n_samples=len(data.targets), is_smooth=is_smooth)
        head: dict[str, Any] = {"n_classes": None, "n_targets": None} | self.task_.head
        return reading, self.recipe.resolve(replace(sized_for or own, **head))

    def _prepare(self, data: Labelled, reading: Reading, spec: Spec) -> None:
        fitting.require_room_for_tokens(spec, len(data.targets))
        if self.verbose not in (False, 0) and (note := explanation(reading, spec.tokens, data.samples)):
            tell(note)
        self.reading_, self.sizes_ = reading.kind, spec.sizes
        self.tokenizer_ = fit_tokenizer(reading, spec.tokens, data.samples, data.targets)
        self.model_ = fitting.initial_module(self.recipe, self.sizes_, self.tokenizer_, self.seed_)

    def _keep_module(self) -> None:
        for name, size in self.sizes_.items():
            if (wanted := getattr(self.recipe, name, None)) is not None and wanted != size:
                raise ValueError(f"warm_start keeps the fitted {name}={size}, but it is now {wanted}.")
        self.model_ = jax.tree.map(lambda x: x.astype(self.dtype) if eqx.is_inexact_array(x) else x, self.model_)

    def precision(self) -> AbstractContextManager:
        """A context in which JAX computes in this estimator's `dtype`."""
        return jax.enable_x64(self.dtype == "float64")

    def tokenize(self, X: ArrayLike) -> NDArray:
        """What `model_` reads of each sample. Of a long text, that is the first window."""
        check_is_fitted(self)
        return tokenized(self.tokenizer_, checked_samples(self, X), self.dtype)

    def answers(self, X: ArrayLike) -> NDArray:
        """Probabilities or predicted values, with a column for each class or target, as `task_.measure` takes them."""
        found = self._outputs(X)
        return self.task_.answers(found)

    def predict(self, X: ArrayLike) -> NDArray:
        found = self._outputs(X)
        return self.task_.decoded(found)

    @available_if(lambda self: hasattr(self.recipe.module_class, "attention"))
    def attention(self, X: ArrayLike) -> NDArray:
        """Attention weights of shape (samples, tokens, memories or tokens). Each row sums to 1."""
        return self._run(_attention, self.tokenize(X))

    def save(self, path: str | os.PathLike) -> None:
        """Write all that prediction needs to a safetensors file, which `ketformer.load` reads."""
        check_is_fitted(self)
        model_file.save(self, path)

    def _outputs(self, X: ArrayLike) -> NDArray:
        check_is_fitted(self)
        samples = checked_samples(self, X)
        if not isinstance(self.tokenizer_, WordTokenizer):
            return self._run(outputs, tokenized(self.tokenizer_, samples, self.dtype))
        rows, owners = self.tokenizer_.windows(samples)
        return mean_of_windows(self._run(outputs, rows), rows, owners)

    def _run(self, function: Any, tokens: NDArray) -> NDArray:
        if self.backend is not None:  # `set_params` may have changed it since the fit
            self.check_settings()
        with self.precision():
            return in_chunks(function, self.model_, tokens, self.backend or EXACT, self._noise_seed(tokens))

    def _noise_seed(self, tokens: NDArray) -> int:
        """A whole-number `random_state` replays a call on the same samples. All other calls draw fresh noise."""
        if self.backend is None or not self.backend.takes_key:
            return 0
        if isinstance(self.random_state, Integral):
            return zlib.crc32(np.ascontiguousarray(tokens).data, int(self.random_state))
        return int(check_random_state(self.random_state).randint(2**31))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def _weighted(samples: Any, y: ArrayLike, sample_weight: ArrayLike | None) -> tuple[Any, NDArray, NDArray]:
    labels = checked_labels(y, len(samples))
    if (weights := checked_weights(converted(sample_weight), len(samples))).ndim > 1:
        raise ValueError(f"sample_weight has one number for each sample, but got shape {weights.shape}.")
    return (
        (samples, labels, weights)
        if weights.all()
        else (take(samples, kept := weights > 0), labels[kept], weights[kept])
    )
