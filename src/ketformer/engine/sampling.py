"""Finite shots."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.engine.native import runs_kernels


def _counts_on_xla(key: PRNGKeyArray, shots: int, chances: Float[Array, "outcomes columns"]) -> Array:
    """Each outcome takes a binomial share of the shots that the earlier ones left."""

    def draw(left: tuple[Array, Array], outcome: tuple[Array, Array]) -> tuple[tuple[Array, Array], Array]:
        (n_left, chance_left), (key, chance) = left, outcome
        share = jnp.where(chance < chance_left, chance / chance_left, chance > 0)
        count = jax.random.binomial(key, n_left, jnp.clip(share, 0, 1), dtype=chances.dtype)
        return (n_left - count, chance_left - chance), count

    ones = jnp.ones_like(chances[0])
    return lax.scan(draw, (shots * ones, ones), (jax.random.split(key, len(chances)), chances))[1]


def _counts(key: PRNGKeyArray, shots: int, chances: Array, axis: int) -> Array:
    chances = lax.stop_gradient(chances)
    if chances.size == 0:
        return chances
    if not runs_kernels(chances):
        rows = jnp.moveaxis(chances, axis, 0)
        return jnp.moveaxis(_counts_on_xla(key, shots, rows.reshape(len(rows), -1)).reshape(rows.shape), 0, axis)
    from ketformer.engine.native.launch import launch
    from ketformer.engine.shot_kernel import COLUMNS_PER_CHUNK, draw_counts

    n_outcomes, seed = chances.shape[axis], lax.bitcast_convert_type(jax.random.key_data(key), np.int32)
    sizes = shots, n_outcomes, chances.size // n_outcomes, math.prod(chances.shape[axis + 1 :]), seed.size
    n_chunks = -(-sizes[2] // COLUMNS_PER_CHUNK)
    return launch(draw_counts, sizes, [seed, chances], [chances.shape], n_chunks=n_chunks, scratch=0)[0]


def frequency(key: PRNGKeyArray, shots: int, chance: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The share of `shots` in which an event happens: the sampled value, with the exact chance's slope."""
    return _counts(key, shots, chance[None], 0)[0] / shots + (chance - lax.stop_gradient(chance))


def frequencies(key: PRNGKeyArray, shots: int, chances: Float[Array, "*shape"], axis: int) -> Float[Array, "*shape"]:
    """The share of `shots` that gives each outcome along `axis`. Where chances sum to less than 1, shots are lost.

    The logarithm of a share has the slope of the exact chance's logarithm. That is unbiased, and it stays moderate
    when a model takes the root or logarithm of an outcome that was never seen.
    """
    exact = lax.stop_gradient(chances)
    relative_change = (chances - exact) / jnp.maximum(exact, jnp.finfo(exact.dtype).eps ** 2)
    return _counts(key, shots, chances, axis) / shots * (1 + relative_change)
