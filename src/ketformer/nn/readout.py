"""From a state to class probabilities."""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ketformer.backends import Backend
from ketformer.circuit import State
from ketformer.nn.initial import Initial

_SMALLEST_SCORE = 1e-7  # keeps the logarithm finite


def n_readout_wires(n_classes: int) -> int:
    return 1 if n_classes <= 3 else math.ceil(math.log2(n_classes))


class Readout(eqx.Module):
    """Log-probabilities of the classes.

    Two or three classes follow EQSAM's Eqs. 27-28: p_k is proportional to 1 + <M_k>, for (Z, -Z) or (X, Y, Z) on
    wire 0. More classes are ours: p_k is proportional to P(k), for outcome k of the first wires. For them always, and
    for fewer with `temperature`, these scores are raised to a trainable power: the sharpness.
    """

    log_sharpness: Float[Array, ""] | None
    n_classes: int = eqx.field(static=True)

    def __init__(self, n_classes: int, n_qubits: int, initial: Initial, *, temperature: bool = False) -> None:
        if n_classes < 2:
            raise ValueError(f"A readout needs at least 2 classes, but got n_classes={n_classes}.")
        if n_qubits < (needed := n_readout_wires(n_classes)):
            raise ValueError(f"{n_classes} classes are read from {needed} qubits, but n_qubits is {n_qubits}.")
        self.log_sharpness = initial.constant(1.0) if temperature or n_classes > 3 else None
        self.n_classes = n_classes

    def __call__(self, state: State, backend: Backend) -> Float[Array, "*shape classes"]:
        scores = self._scores(state, backend)
        if self.log_sharpness is None:
            return jnp.log(scores / scores.sum(-1, keepdims=True))
        return jax.nn.log_softmax(jnp.exp(self.log_sharpness) * jnp.log(scores))

    def _scores(self, state: State, backend: Backend) -> Float[Array, "*shape classes"]:
        if self.n_classes > 3:
            chances = backend.probabilities(state, range(n_readout_wires(self.n_classes)))
            return chances[..., : self.n_classes] + _SMALLEST_SCORE
        if self.n_classes == 2:
            expectations = backend.expectations(state, ["Z"]) * np.array([1, -1], np.int8)
        else:
            expectations = backend.expectations(state, ["X", "Y", "Z"])
        return jnp.maximum(1 + expectations, _SMALLEST_SCORE)
