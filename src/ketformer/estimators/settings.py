"""The settings of how an estimator runs. Those that shape its model are its recipe's."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any, ClassVar, Literal, Protocol, runtime_checkable

import numpy as np
from sklearn.base import BaseEstimator

from ketformer.backends import Backend
from ketformer.recipes.constraints import Between
from ketformer.recipes.recipe import Recipe
from ketformer.training.loop import Callback


@runtime_checkable
class GradientTransformation(Protocol):
    """An optax optimiser."""

    init: Any
    update: Any


@dataclass(kw_only=True, eq=False, repr=False)
class Settings(BaseEstimator):
    """Every estimator has these, beside those of its `Recipe`.

    Args:
        optimizer: an optax optimiser, in place of AdamW and its settings.
        callbacks: each is called as `callback(module, history)` after every epoch, and returns True to stop training.
        warm_start: let `fit` continue from the fitted weights, keeping the tokenizer, classes and sizes.
        checkpoint: a file that keeps the run, from which the same `fit` resumes to the same result.
        backend: how measurements are made; `Exact()` by default. It can be changed after fitting.
        dtype: "float32" or "float64".
        random_state: seeds weights, batches and noise.
        verbose: show a progress bar. By default, only terminals and notebooks get one. False also silences notes.
    """

    optimizer: GradientTransformation | None = None
    callbacks: Sequence[Callback] | None = None
    warm_start: bool = False
    checkpoint: str | os.PathLike | None = None
    backend: Backend | None = None
    dtype: Literal["float32", "float64"] = "float32"
    random_state: Annotated[int, Between(0, 2**32 - 1)] | np.random.RandomState | None = None
    verbose: bool | int | None = None

    model_name: ClassVar[str]
    recipe_class: ClassVar[type[Recipe]]

    @property
    def recipe(self) -> Recipe:
        return self.recipe_class(**{each.name: getattr(self, each.name) for each in fields(self.recipe_class)})
