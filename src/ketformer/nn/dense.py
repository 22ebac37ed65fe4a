"""The classical pieces of a transformer block."""

import equinox as eqx
import jax
from jaxtyping import Array, Float

from ketformer.engine.dense import linear, normalised
from ketformer.nn.initial import Initial


def matrix(initial: Initial, n_inputs: int, n_outputs: int, gain: float = 1.0) -> Float[Array, "inputs outputs"]:
    return initial.normal(n_inputs, n_outputs, std=gain / n_inputs**0.5)


class FeedForward(eqx.Module):
    """PGKET's Eqs. 23-24: one ReLU layer, added to its input and normalised."""

    weights: Float[Array, "width width"]
    bias: Float[Array, " width"]

    def __init__(self, width: int, initial: Initial) -> None:
        self.weights, self.bias = matrix(initial, width, width), initial.constant(0.0, width)

    def __call__(self, x: Float[Array, "... width"]) -> Float[Array, "... width"]:
        return normalised(x + jax.nn.relu(linear(x, self.weights) + self.bias))
