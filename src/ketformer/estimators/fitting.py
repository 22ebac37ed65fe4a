"""From a `Spec` and labelled samples to a trained module."""

import math
from dataclasses import astuple, dataclass, replace
from typing import Any, Self

import equinox as eqx
import jax
import numpy as np
from numpy.typing import NDArray

from ketformer.backends import EXACT, Exact
from ketformer.data import RandomShifts, WordDropout
from ketformer.data.tokenizers.features import Tokenizer
from ketformer.engine.free_memory import require_memory
from ketformer.estimators.examples import Examples, Labelled, tokenized
from ketformer.estimators.settings import Settings
from ketformer.estimators.word_vectors import with_counted_vectors
from ketformer.nn import OnWords
from ketformer.nn.circuit_weights import is_classical
from ketformer.recipes.recipe import Recipe
from ketformer.recipes.spec import Spec, Training
from ketformer.tasks import Task
from ketformer.training import History, in_chunks, outputs, train
from ketformer.training.batches import Augment
from ketformer.training.inference import output_outline
from ketformer.training.resources import shaped

_COPIES_OF_WEIGHTS = 8  # the weights, their gradient and Adam's two moments, before and after a call
_WARM_UP_SHARE = 2 / 3  # of the epochs, on a backend that has a cheaper one to warm up on


def require_room_for_tokens(spec: Spec, n_samples: int) -> None:
    n_tokens, width = spec.tokens.shape
    n_values = width * (n_tokens * n_samples + math.prod(spec.data.shape))
    require_memory(16 * n_values, "Tokenizing", "Use fewer or narrower tokens.")


def outline(recipe: Recipe, sizes: dict[str, Any], tokenizer: Tokenizer) -> Any:
    """The module, with shapes in place of weights."""
    return eqx.filter_eval_shape(lambda key: recipe.build(sizes, tokenizer, key), jax.ShapeDtypeStruct((2,), np.uint32))


def initial_module(recipe: Recipe, sizes: dict[str, Any], tokenizer: Tokenizer, seed: int) -> Any:
    leaves = jax.tree.leaves(outline(recipe, sizes, tokenizer))
    n_bytes = sum(leaf.size * leaf.dtype.itemsize for leaf in leaves if isinstance(leaf, jax.ShapeDtypeStruct))
    require_memory(_COPIES_OF_WEIGHTS * n_bytes, "Training these weights", "Use a smaller model.")
    return recipe.build(sizes, tokenizer, np.array([0, seed], np.uint32))  # a raw key compiles nothing


def check_outputs(module: Any, tokens: NDArray, n_outputs: int) -> None:
    if (shape := getattr(output_outline(module, shaped(tokens, 2)), "shape", ())[1:]) != (n_outputs,):
        raise ValueError(f"The module should give each sample {n_outputs} outputs, but gives {shape}.")


@dataclass(frozen=True)
class _Unfrozen:
    """From a module to the mask of its weights that train. Equal ones share a compiled program."""

    frozen_circuits: bool
    frozen_words: bool

    def __call__(self, module: Any) -> Any:
        mask = is_classical(module) if self.frozen_circuits else jax.tree.map(lambda _: True, module)
        return eqx.tree_at(lambda own: own.vectors, mask, False) if self.frozen_words else mask


@dataclass(frozen=True)
class Trainer:
    """Hands an estimator's settings to the training loop. Examples are tokens, targets and weights."""

    task: Task
    training: Training
    settings: Settings
    seed: int
    spread: float  # of the tokens
    augment: Augment | None = None

    def augmenting(self, data: Labelled, tokenizer: Tokenizer) -> Self:
        """A trainer for the examples of `data` alone, which draws them afresh if the settings say so."""
        dtype = self.settings.dtype
        if share := self.training.word_dropout:
            return replace(self, augment=WordDropout(data.examples(tokenizer, dtype).inputs, share))
        if not (spread := self.training.image_shift):
            return self
        return replace(self, augment=RandomShifts(data.samples, spread, lambda x: tokenized(tokenizer, x, dtype)))

    def started(self, module: Any, examples: Examples) -> Any:
        """With the initial weights that come from the examples."""
        if self.training.word_vectors == "random" or not isinstance(module, OnWords):
            return module
        return with_counted_vectors(module, examples, self.spread, self.seed)

    def _train(self, module: Any, examples: Examples, **choices: Any) -> tuple[Any, History]:
        training, (tokens, targets, weights) = self.training, examples
        if training.frozen_circuits and all(jax.tree.leaves(is_classical(module))):
            raise ValueError("frozen_circuits needs a module that names some of its fields in `circuit_weights`.")
        (noise,) = np.atleast_1d(training.input_noise).tolist()
        frozen = training.frozen_circuits, training.word_vectors == "frozen" and isinstance(module, OnWords)
        return train(
            module,
            tokens,
            targets,
            loss=self.task.loss,
            accuracy=self.task.accuracy,
            sample_weight=weights,
            trainable=_Unfrozen(*frozen) if any(frozen) else None,
            batch_size=training.batch_size,
            learning_rate=training.learning_rate,
            schedule=training.schedule,
            weight_decay=training.weight_decay,
            input_noise=noise and noise * float(tokens.std(0, dtype=float).max()),
            augment=self.augment,
            optimizer=self.settings.optimizer,
            seed=self.seed,
            **choices,
        )

    def held_out_outputs(self, module: Any, examples: Examples, held_out: Examples) -> NDArray:
        """A quiet run on exact simulation, which costs no device time."""
        backend, patience = self.settings.backend, self.training.patience
        backend = backend if isinstance(backend, Exact) else EXACT
        stopping = {"patience": patience, "validation": held_out} if patience else {}
        module = self.started(module, examples)
        module, _ = self._train(
            module, examples, epochs=self.training.epochs, backend=backend, progress=False, **stopping
        )
        return in_chunks(outputs, module, held_out[0], backend)

    def trained(
        self, module: Any, examples: Examples, validation: Examples | None, warms_up: bool
    ) -> tuple[Any, History]:
        settings, epochs = self.settings, self.training.epochs
        progress = None if settings.verbose is None else bool(settings.verbose)
        common = {"validation": validation, "callbacks": settings.callbacks or (), "progress": progress}
        backend, earlier = settings.backend or EXACT, History()
        if (cheaper := backend.warm_up()) and (first := int(warms_up * _WARM_UP_SHARE * epochs)):
            module, earlier = self._train(module, examples, epochs=first, backend=cheaper, **common)
            if earlier.epochs < first:  # a callback has stopped it
                return module, earlier
        last = {"backend": backend, "patience": self.training.patience, "checkpoint": settings.checkpoint}
        module, later = self._train(module, examples, epochs=epochs - earlier.epochs, **last, **common)
        return module, History(*map(list.__add__, astuple(earlier), astuple(later)))
