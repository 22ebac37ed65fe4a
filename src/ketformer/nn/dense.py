"""The classical pieces of a transformer block.

They work on transposed arrays, so that vector units run along the samples. XLA cancels the transposes in between.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ketformer.engine.attention.blocks import samples_last
from ketformer.nn.initial import Initial

_NORM_EPSILON = 1e-5


def matrix(initial: Initial, n_inputs: int, n_outputs: int, gain: float = 1.0) -> Float[Array, "inputs outputs"]:
    return initial.normal(n_inputs, n_outputs, std=gain / n_inputs**0.5)


def linear(x: Float[Array, "... inputs"], weights: Float[Array, "inputs outputs"]) -> Float[Array, "... outputs"]:
    return jnp.tensordot(weights.T, x.T, 1).T


def add_and_norm(x: Float[Array, "... width"], update: Float[Array, "... width"]) -> Float[Array, "... width"]:
    total = jnp.add(*samples_last(x, update))
    centred = total - total.mean(0)
    return (centred * jax.lax.rsqrt((centred * centred).mean(0) + _NORM_EPSILON)).T


class FeedForward(eqx.Module):
    """PGKET's Eqs. 23-24: one ReLU layer, added to its input and normalised."""

    weights: Float[Array, "width width"]
    bias: Float[Array, " width"]

    def __init__(self, width: int, initial: Initial) -> None:
        self.weights, self.bias = matrix(initial, width, width), initial.constant(0.0, width)

    def __call__(self, x: Float[Array, "... width"]) -> Float[Array, "... width"]:
        return add_and_norm(x, jax.nn.relu(jnp.add(*samples_last(linear(x, self.weights), self.bias))).T)
