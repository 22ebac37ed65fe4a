"""The part of training that is compiled: many optimiser steps in one call."""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, ArrayLike, Float

from ketformer.backends import Backend
from ketformer.training.objective import Examples, Objective

_ADAM = optax.scale_by_adam()


class Work(NamedTuple):
    """Buffers with a row for each step, of which the first `n_steps` are filled."""

    batches: Examples
    rates: ArrayLike
    seeds: ArrayLike
    weight_decay: ArrayLike
    n_steps: ArrayLike


def start(weights: Any, optimizer: optax.GradientTransformation | None) -> optax.OptState:
    return _ADAM.init(ravel_pytree(weights)[0]) if optimizer is None else optimizer.init(weights)


def update(
    weights: Any,
    flat: Array,
    gradient: Array,
    state: optax.OptState,
    optimizer: Any,
    rate: ArrayLike,
    decay: ArrayLike,
    **extras: Any,
) -> tuple[Array, optax.OptState]:
    """One step of the optimiser on `flat`, a vector that is laid out like the pytree `weights`."""
    if optimizer is None:
        is_matrix = np.concatenate([np.full(leaf.size, leaf.ndim > 1) for leaf in jax.tree.leaves(weights)])
        direction, state = _ADAM.update(gradient, state)
        return flat - rate * (direction + jnp.where(is_matrix, decay * flat, 0)), state
    unravel = ravel_pytree(weights)[1]
    gradients, optimizer = unravel(gradient), optax.with_extra_args_support(optimizer)
    change, state = optimizer.update(gradients, state, unravel(flat), grad=gradients, **extras)
    return flat + ravel_pytree(change)[0], state


def flat_loss(model: Any, objective: Objective, backend: Backend) -> tuple[Array, Callable[..., tuple[Array, Array]]]:
    """The model's weights as one vector, and the function from such a vector to a batch's mean loss and its tally."""
    weights, fixed = objective.split(model)
    flat, unravel = ravel_pytree(weights)  # one vector keeps Adam to a few operations

    def loss(flat: Array, batch: Examples, seed: Array) -> tuple[Array, Array]:
        bound = backend.bind(jax.random.wrap_key_data(seed, impl="threefry2x32"))
        tally = objective.tally(eqx.combine(unravel(flat), fixed)(batch.inputs, bound), batch.targets, batch.weights)
        # Dividing by the batch's own weight would shrink a rare class's weight in just the batches that hold it.
        return tally[0] / jnp.maximum(tally[2], 1), tally

    return flat, loss


def advance(
    model: Any, state: optax.OptState, optimizer: Any, objective: Objective, backend: Backend, work: Work
) -> tuple[Any, optax.OptState, Float[Array, "steps 3"]]:
    """Return the model's new weights, the optimiser's state and each step's `Objective.tally`."""
    weights = objective.split(model)[0]
    (flat, loss), unravel = flat_loss(model, objective, backend), ravel_pytree(weights)[1]

    def step(index: Array, carry: tuple[Array, optax.OptState, Array]) -> tuple[Array, optax.OptState, Array]:
        flat, state, tallies = carry
        batch, rate, seed = jax.tree.map(lambda rows: rows[index], work[:3])
        (value, tally), gradient = jax.value_and_grad(loss, has_aux=True)(flat, batch, seed)
        searching = {"value": value, "value_fn": lambda weights: loss(ravel_pytree(weights)[0], batch, seed)[0]}
        flat, state = update(weights, flat, gradient, state, optimizer, rate, work.weight_decay, **searching)
        return flat, state, tallies.at[index].set(tally)

    tallies = jnp.zeros((len(jnp.asarray(work.rates)), 3), flat.dtype)
    flat, state, tallies = lax.fori_loop(jnp.uint32(0), work.n_steps, step, (flat, state, tallies))
    return unravel(flat), state, tallies
