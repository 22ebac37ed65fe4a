"""Finite shots."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray


def frequency(key: PRNGKeyArray, shots: int, chance: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The share of `shots` in which an event happens: the sampled value, with the exact chance's slope."""
    exact = lax.stop_gradient(chance)
    return jax.random.binomial(key, shots, jnp.clip(exact, 0, 1), dtype=chance.dtype) / shots + (chance - exact)
