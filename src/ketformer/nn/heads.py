"""Classical last steps, from measured numbers to the log-probabilities of classes."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from ketformer.nn.dense import Affine
from ketformer.nn.initial import Initial

Padding = Bool[Array, "*batch tokens"] | None  # False for tokens that are padding


def mean_token(tokens: Float[Array, "*batch tokens width"], mask: Padding) -> Float[Array, "*batch width"]:
    if mask is None:
        return tokens.mean(-2)
    return jnp.where(mask[..., None], tokens, 0).sum(-2) / jnp.maximum(mask.sum(-1, keepdims=True), 1)


class LinearHead(Affine):
    def __init__(self, width: int, n_classes: int, initial: Initial) -> None:
        super().__init__(width, n_classes, initial)

    def __call__(self, features: Float[Array, "*batch width"]) -> Float[Array, "*batch classes"]:
        return jax.nn.log_softmax(super().__call__(features))


class OneAgainstRest(eqx.Module):
    """For a circuit whose output's sign is the class. With more than two classes, each has a copy of the circuit.

    The largest output wins. A trainable temperature turns outputs into probabilities, and cannot change the winner.
    """

    log_sharpness: Float[Array, ""]
    n_copies: int = eqx.field(static=True)

    def __init__(self, n_classes: int, initial: Initial) -> None:
        if n_classes < 2:
            raise ValueError(f"A readout needs at least 2 classes, but got n_classes={n_classes}.")
        self.log_sharpness, self.n_copies = initial.constant(1.0), 1 if n_classes == 2 else n_classes

    def __call__(self, outputs: Float[Array, "*batch copies"]) -> Float[Array, "*batch classes"]:
        scores = outputs * np.array([1, -1], np.int8) if self.n_copies == 1 else outputs
        return jax.nn.log_softmax(jnp.exp(self.log_sharpness) * scores)
