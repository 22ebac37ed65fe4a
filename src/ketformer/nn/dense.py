"""The classical pieces of a transformer block."""

import equinox as eqx
from jaxtyping import Array, Float

from ketformer.engine.dense import linear, normalised
from ketformer.nn.initial import Initial


def matrix(initial: Initial, n_inputs: int, n_outputs: int, gain: float = 1.0) -> Float[Array, "inputs outputs"]:
    return initial.normal(n_inputs, n_outputs, std=gain / n_inputs**0.5)


class Affine(eqx.Module):
    weights: Float[Array, "inputs outputs"]
    bias: Float[Array, " outputs"]

    def __init__(self, n_inputs: int, n_outputs: int, initial: Initial) -> None:
        self.weights, self.bias = matrix(initial, n_inputs, n_outputs), initial.constant(0.0, n_outputs)

    def __call__(self, x: Float[Array, "... inputs"]) -> Float[Array, "... outputs"]:
        return linear(x, self.weights, self.bias)


class LayerNorm(eqx.Module):
    gain: Float[Array, " width"]
    bias: Float[Array, " width"]

    def __init__(self, width: int, initial: Initial) -> None:
        self.gain, self.bias = initial.constant(1.0, width), initial.constant(0.0, width)

    def __call__(self, x: Float[Array, "... width"]) -> Float[Array, "... width"]:
        return normalised(x) * self.gain + self.bias


class FeedForward(Affine):
    """PGKET's Eqs. 23-24: one ReLU layer, added to its input and normalised."""

    def __init__(self, width: int, initial: Initial) -> None:
        super().__init__(width, width, initial)

    def __call__(self, x: Float[Array, "... width"]) -> Float[Array, "... width"]:
        return normalised(x, super().__call__(x), rectified=True)
