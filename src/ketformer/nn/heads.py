"""A model's last step gives the log-probabilities of `n_classes` classes, or else `n_targets` real values."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from ketformer.nn.dense import Affine
from ketformer.nn.initial import Initial

Padding = Bool[Array, "*batch tokens"] | None  # False for tokens that are padding


def n_outputs(n_classes: int | None, n_targets: int | None) -> int:
    if n_classes is None and n_targets is not None and n_targets >= 1:
        return n_targets
    if n_targets is None and n_classes is not None and n_classes >= 2:
        return n_classes
    raise ValueError(
        f"A model needs at least 2 classes, or else at least 1 target, but got {n_classes=}, {n_targets=}."
    )


def mean_token(tokens: Float[Array, "*batch tokens width"], mask: Padding) -> Float[Array, "*batch width"]:
    if mask is None:
        return tokens.mean(-2)
    return jnp.where(mask[..., None], tokens, 0).sum(-2) / jnp.maximum(mask.sum(-1, keepdims=True), 1)


class LinearHead(Affine):
    """A linear layer and a softmax."""

    def __init__(self, width: int, n_classes: int, initial: Initial) -> None:
        super().__init__(width, n_classes, initial)

    def __call__(self, features: Float[Array, "*batch width"]) -> Float[Array, "*batch classes"]:
        return jax.nn.log_softmax(super().__call__(features))


def linear_head(width: int, n_classes: int | None, n_targets: int | None, initial: Initial) -> Affine:
    return (LinearHead if n_targets is None else Affine)(width, n_outputs(n_classes, n_targets), initial)


class OneAgainstRest(eqx.Module):
    """For a circuit whose output's sign is the class. With more than two classes, each has a copy of the circuit.

    The largest output wins. A trainable temperature turns outputs into probabilities, and cannot change the winner.
    """

    log_sharpness: Float[Array, ""]
    n_copies: int = eqx.field(static=True)

    def __init__(self, n_classes: int, initial: Initial) -> None:
        self.log_sharpness, self.n_copies = initial.constant(1.0), 1 if n_classes == 2 else n_outputs(n_classes, None)

    def __call__(self, outputs: Float[Array, "*batch copies"]) -> Float[Array, "*batch classes"]:
        scores = outputs * np.array([1, -1], np.int8) if self.n_copies == 1 else outputs
        return jax.nn.log_softmax(jnp.exp(self.log_sharpness) * scores)


class TargetScale(eqx.Module):
    """Each target is one expectation value, with a trainable scale and offset."""

    log_scale: Float[Array, " targets"]
    offset: Float[Array, " targets"]

    def __init__(self, n_targets: int, initial: Initial) -> None:
        self.log_scale, self.offset = initial.constant(1.0, n_targets), initial.constant(0.0, n_targets)

    @property
    def n_copies(self) -> int:
        """Of a circuit that has only one output."""
        return len(self.offset)

    def __call__(self, expectations: Float[Array, "*batch targets"]) -> Float[Array, "*batch targets"]:
        return jnp.exp(self.log_scale) * expectations + self.offset


CopiesHead = OneAgainstRest | TargetScale


def copies_head(n_classes: int | None, n_targets: int | None, initial: Initial) -> CopiesHead:
    """For a circuit with one output, of which the model holds `n_copies`."""
    return (OneAgainstRest if n_targets is None else TargetScale)(n_outputs(n_classes, n_targets), initial)
