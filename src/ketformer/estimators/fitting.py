"""From a `Spec` and labelled samples to a trained module."""

import math
from dataclasses import astuple
from typing import Any

import equinox as eqx
import jax
import numpy as np

from ketformer.backends import EXACT
from ketformer.data.tokenizers.features import Tokenizer
from ketformer.engine.free_memory import require_memory
from ketformer.estimators.examples import Labelled
from ketformer.estimators.settings import Settings
from ketformer.nn.circuit_weights import is_classical
from ketformer.recipes.recipe import Recipe
from ketformer.recipes.spec import Spec, Training
from ketformer.tasks import Task
from ketformer.training import History, train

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


def trained(
    module: Any,
    tokenizer: Tokenizer,
    data: Labelled,
    validation: Labelled | None,
    *,
    task: Task,
    training: Training,
    settings: Settings,
    seed: int,
    warms_up: bool,
) -> tuple[Any, History]:
    tokens, targets, weights = data.examples(tokenizer, settings.dtype)
    if training.frozen_circuits and all(jax.tree.leaves(is_classical(module))):
        raise ValueError("frozen_circuits needs a module that names some of its fields in `circuit_weights`.")
    common: dict[str, Any] = {
        "loss": task.loss,
        "accuracy": task.accuracy,
        "sample_weight": weights,
        "trainable": is_classical if training.frozen_circuits else None,
        "batch_size": training.batch_size,
        "learning_rate": training.learning_rate,
        "schedule": training.schedule,
        "weight_decay": training.weight_decay,
        "input_noise": training.input_noise and training.input_noise * float(tokens.std(0, dtype=float).max()),
        "optimizer": settings.optimizer,
        "seed": seed,
        "validation": validation and validation.examples(tokenizer, settings.dtype),
        "progress": None if settings.verbose is None else bool(settings.verbose),
    }
    backend, earlier = settings.backend or EXACT, History()
    if (cheaper := backend.warm_up()) and (epochs := int(warms_up * _WARM_UP_SHARE * training.epochs)):
        module, earlier = train(module, tokens, targets, epochs=epochs, backend=cheaper, **common)
    module, later = train(
        module,
        tokens,
        targets,
        epochs=training.epochs - earlier.epochs,
        backend=backend,
        patience=training.patience,
        callbacks=settings.callbacks or (),
        checkpoint=settings.checkpoint,
        **common,
    )
    history = History(*map(list.__add__, astuple(earlier), astuple(later)))
    return jax.device_get(module), history  # NumPy weights unpickle in their own precision, on any machine
