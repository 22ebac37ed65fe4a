"""What training minimises, and the examples that it does so on."""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float
from numpy.typing import NDArray

from ketformer.tasks.task import PerSample
from ketformer.training.resources import compile_for

IGNORED = -1  # a class label that does not count, such as a sequence's padding


class Examples(NamedTuple):
    """Arrays, or pytrees of them, whose first axis counts samples. Weights that are not 0 have a mean of 1."""

    inputs: Any
    targets: Any
    weights: Any


class Objective(NamedTuple):
    loss: PerSample
    accuracy: PerSample | None = None
    trainable: Callable[[Any], Any] | None = None  # from a model to a mask of its leaves

    def split(self, model: Any) -> tuple[Any, Any]:
        """The weights to train, and the rest of the model."""
        chosen = model if self.trainable is None else eqx.filter(model, self.trainable(model))
        weights = eqx.filter(chosen, eqx.is_inexact_array)
        return weights, jax.tree.map(
            lambda weight, leaf: leaf if weight is None else None, weights, model, is_leaf=lambda node: node is None
        )

    def tally(self, outputs: Any, targets: Any, weights: ArrayLike) -> Float[Array, "3"]:
        """The weighted sums of the loss and of the right answers, and the number of values that count."""
        losses = self.loss(outputs, targets)
        weights = jnp.asarray(weights)
        if losses.shape[: weights.ndim] != weights.shape:
            raise ValueError(f"loss must give a value for each of {len(weights)} samples, but gave {losses.shape}.")
        weights = jnp.broadcast_to(jnp.expand_dims(weights, range(weights.ndim, losses.ndim)), losses.shape)
        right = 0 if self.accuracy is None else (self.accuracy(outputs, targets) * weights).sum()
        return jnp.array([jnp.where(weights > 0, losses * weights, 0).sum(), right, (weights > 0).sum()])


def tally_outputs(objective: Objective, outputs: NDArray, examples: Examples) -> NDArray:
    """`Objective.tally`, for outputs that are back on the host."""
    arguments = objective, outputs, examples.targets, examples.weights
    return np.asarray(compile_for(Objective.tally, *arguments)(*arguments), float)


def checked_weights(sample_weight: Any, n_samples: int) -> NDArray:
    weights = np.ones(n_samples) if sample_weight is None else np.asarray(sample_weight, float)
    if weights.shape[:1] != (n_samples,):
        raise ValueError(f"Expected a sample_weight for each of {n_samples} samples, but got shape {weights.shape}.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("Sample and class weights must be finite and not negative.")
    if not weights.any():
        raise ValueError("Sample weights must hold at least one number that is not zero.")
    return weights


def examples(inputs: Any, targets: Any, sample_weight: Any = None, *, n_classes: int | None = None) -> Examples:
    """With `n_classes`, the targets are class labels, and those that are `IGNORED` get no weight."""
    targets = jax.tree.map(np.asarray, targets, is_leaf=lambda node: isinstance(node, list))
    n_samples, *others = (len(array) for array in jax.tree.leaves((targets, inputs)))
    if n_samples == 0 or set(others) != {n_samples}:
        raise ValueError(f"Expected one input for each of the {n_samples} labels, and at least one.")
    weights = checked_weights(sample_weight, n_samples)
    if n_classes is not None:
        if targets.dtype.kind not in "biu" or not IGNORED <= targets.min() <= targets.max() < n_classes:
            raise ValueError(f"Labels are whole numbers from 0 to {n_classes - 1}, or {IGNORED} for padding.")
        targets = targets.astype(np.int32)
        weights = checked_weights((weights.T * (targets != IGNORED).T).T, n_samples)
    weights = weights / weights[weights > 0].mean()
    return Examples(inputs, targets, weights.astype(jax.dtypes.canonicalize_dtype(float)))
