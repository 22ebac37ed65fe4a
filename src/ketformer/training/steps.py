"""The part of training that is compiled: many optimiser steps in one call."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, ArrayLike, Float, Int

from ketformer.backends import Backend

_ADAM = optax.scale_by_adam()


class Work(NamedTuple):
    """Buffers with a row for each step, of which the first `n_steps` are filled."""

    inputs: Any
    labels: ArrayLike
    rates: ArrayLike
    seeds: ArrayLike
    weight_decay: ArrayLike
    n_steps: ArrayLike


def tally(log_probabilities: Any, labels: Any, xp: Any = jnp) -> tuple[Any, Any, Any]:
    """The summed cross-entropy, the number of right answers and the number of labels. Negative labels do not count."""
    classes = xp.arange(log_probabilities.shape[-1])
    loss = -xp.where(labels[..., None] == classes, log_probabilities, 0).sum()
    return loss, (log_probabilities.argmax(-1) == labels).sum(), (labels >= 0).sum()


def start(model: Any, optimizer: optax.GradientTransformation | None) -> optax.OptState:
    weights = eqx.filter(model, eqx.is_inexact_array)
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
    slopes, optimizer = unravel(gradient), optax.with_extra_args_support(optimizer)
    change, state = optimizer.update(slopes, state, unravel(flat), grad=slopes, **extras)
    return flat + ravel_pytree(change)[0], state


def advance(
    model: Any, state: optax.OptState, optimizer: optax.GradientTransformation | None, backend: Backend, work: Work
) -> tuple[Any, optax.OptState, Float[Array, "steps 3"]]:
    """Return the model's new weights, the optimiser's state and each step's `tally`."""
    weights, fixed = eqx.partition(model, eqx.is_inexact_array)
    flat, unravel = ravel_pytree(weights)  # one vector keeps Adam to a few operations

    def loss(flat: Array, inputs: Any, labels: Int[Array, "batch ..."], seed: Array) -> tuple[Array, Array]:
        bound = backend.bind(jax.random.wrap_key_data(seed, impl="threefry2x32"))
        counts = tally(eqx.combine(unravel(flat), fixed)(inputs, bound), labels)
        return counts[0] / jnp.maximum(counts[2], 1), jnp.stack(counts)

    def step(index: Array, carry: tuple[Array, optax.OptState, Array]) -> tuple[Array, optax.OptState, Array]:
        flat, state, tallies = carry
        inputs, labels, rate, seed = jax.tree.map(lambda rows: rows[index], work[:4])
        (value, counts), gradient = jax.value_and_grad(loss, has_aux=True)(flat, inputs, labels, seed)
        searching = {
            "value": value,
            "value_fn": lambda weights: loss(ravel_pytree(weights)[0], inputs, labels, seed)[0],
        }
        flat, state = update(weights, flat, gradient, state, optimizer, rate, work.weight_decay, **searching)
        return flat, state, tallies.at[index].set(counts)

    tallies = jnp.zeros((len(jnp.asarray(work.rates)), 3), flat.dtype)
    flat, state, tallies = lax.fori_loop(jnp.uint32(0), work.n_steps, step, (flat, state, tallies))
    return unravel(flat), state, tallies
