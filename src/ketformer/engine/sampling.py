"""Finite shots."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.engine.native import runs_kernels


def _counts_on_xla(key: PRNGKeyArray, shots: int, probabilities: Float[Array, "outcomes columns"]) -> Array:
    """Each outcome takes a binomial share of the shots that the earlier ones left."""

    def draw(left: tuple[Array, Array], outcome: tuple[Array, Array]) -> tuple[tuple[Array, Array], Array]:
        (n_left, mass_left), (key, probability) = left, outcome
        share = jnp.where(probability < mass_left, probability / mass_left, probability > 0)
        count = jax.random.binomial(key, n_left, jnp.clip(share, 0, 1), dtype=probabilities.dtype)
        return (n_left - count, mass_left - probability), count

    ones = jnp.ones_like(probabilities[0])
    return lax.scan(draw, (shots * ones, ones), (jax.random.split(key, len(probabilities)), probabilities))[1]


def _counts(key: PRNGKeyArray, shots: int, probabilities: Array, axis: int) -> Array:
    probabilities = lax.stop_gradient(probabilities)
    if probabilities.size == 0:
        return probabilities
    if not runs_kernels(probabilities):
        rows = jnp.moveaxis(probabilities, axis, 0)
        return jnp.moveaxis(_counts_on_xla(key, shots, rows.reshape(len(rows), -1)).reshape(rows.shape), 0, axis)
    from ketformer.engine.native.launch import launch
    from ketformer.engine.shot_kernel import COLUMNS_PER_CHUNK, draw_counts

    n_outcomes, seed = probabilities.shape[axis], lax.bitcast_convert_type(jax.random.key_data(key), np.int32)
    sizes = shots, n_outcomes, probabilities.size // n_outcomes, math.prod(probabilities.shape[axis + 1 :]), seed.size
    n_chunks = -(-sizes[2] // COLUMNS_PER_CHUNK)
    return launch(draw_counts, sizes, [seed, probabilities], [probabilities.shape], n_chunks=n_chunks, scratch=0)[0]


def frequency(key: PRNGKeyArray, shots: int, probability: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The share of `shots` in which an event happens: the sampled value, with the exact probability's gradient."""
    return _counts(key, shots, probability[None], 0)[0] / shots + (probability - lax.stop_gradient(probability))


def frequencies(
    key: PRNGKeyArray, shots: int, probabilities: Float[Array, "*shape"], axis: int
) -> Float[Array, "*shape"]:
    """The share of `shots` that gives each outcome along `axis`. What the probabilities lack of 1 is lost shots.

    The logarithm of a share has the gradient of the exact log-probability. That is unbiased, and it stays moderate
    when a model takes the root or logarithm of an outcome that was never seen.
    """
    exact = lax.stop_gradient(probabilities)
    relative_change = (probabilities - exact) / jnp.maximum(exact, jnp.finfo(exact.dtype).eps ** 2)
    return _counts(key, shots, probabilities, axis) / shots * (1 + relative_change)
