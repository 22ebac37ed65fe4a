"""From a state to class probabilities, or to real values."""

import math
from itertools import combinations, islice

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ketformer.backends import Backend
from ketformer.circuit import State
from ketformer.nn.heads import TargetScale, n_outputs
from ketformer.nn.initial import Initial

_SMALLEST_SCORE = 1e-7  # keeps the logarithm finite


def n_readout_wires(n_classes: int | None, n_targets: int | None = None) -> int:
    if n_classes is None:
        return n_outputs(n_classes, n_targets).bit_length()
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
        if n_qubits < (needed := n_readout_wires(n_outputs(n_classes, None))):
            raise ValueError(f"{n_classes} classes are read from {needed} qubits, but n_qubits is {n_qubits}.")
        self.log_sharpness = initial.constant(1.0) if temperature or n_classes > 3 else None
        self.n_classes = n_classes

    def __call__(self, state: State, backend: Backend) -> Float[Array, "*shape classes"]:
        scores = self._scores(state, backend)
        if self.log_sharpness is None:
            return jnp.log(scores / scores.sum(-1, keepdims=True))
        return jax.nn.log_softmax(jnp.exp(self.log_sharpness) * jnp.log(scores))

    def rule(self) -> str:
        """In words, for those who run exported circuits."""
        power = "" if self.log_sharpness is None else f" ** {float(np.exp(self.log_sharpness))!r}"
        if self.n_classes == 3:
            return f"The classes' probabilities are proportional to P(0){power} of the last step in bases X, Y and Z."
        return f"Class k's probability is proportional to P(k){power} of the last step."

    def _scores(self, state: State, backend: Backend) -> Float[Array, "*shape classes"]:
        if self.n_classes > 3:
            probabilities = backend.probabilities(state, range(n_readout_wires(self.n_classes)))
            return probabilities[..., : self.n_classes] + _SMALLEST_SCORE
        if self.n_classes == 2:
            expectations = backend.expectations(state, ["Z"]) * np.array([1, -1], np.int8)
        else:
            expectations = backend.expectations(state, ["X", "Y", "Z"])
        return jnp.maximum(1 + expectations, _SMALLEST_SCORE)


class TargetReadout(eqx.Module):
    """Each target is the expectation of Z on a wire of its own, or once those run out, on a pair, a triple and so on.

    All come from one circuit, measured in one basis.
    """

    scale: TargetScale
    paulis: tuple[str, ...] = eqx.field(static=True)

    def __init__(self, n_targets: int, n_qubits: int, initial: Initial) -> None:
        if n_qubits < (needed := n_readout_wires(None, n_targets)):
            raise ValueError(f"{n_targets} targets are read from {needed} qubits, but n_qubits is {n_qubits}.")
        self.scale, wires = TargetScale(n_targets, initial), range(n_qubits)
        subsets = islice((subset for last in wires for subset in combinations(wires, last + 1)), n_targets)
        self.paulis = tuple("".join("IZ"[wire in subset] for wire in wires).rstrip("I") for subset in subsets)

    def __call__(self, state: State, backend: Backend) -> Float[Array, "*shape targets"]:
        return self.scale(backend.expectations(state, self.paulis))

    def rule(self) -> str:
        """In words, for those who run exported circuits."""
        scales, offsets = np.exp(self.scale.log_scale).tolist(), np.asarray(self.scale.offset).tolist()
        terms = ", ".join(map("{!r} * <{}> + {!r}".format, scales, self.paulis, offsets))
        return f"The outputs are {terms}, from the last step. Letter w of a Pauli string is for qubit w."


def readout(
    n_classes: int | None, n_targets: int | None, n_qubits: int, initial: Initial, *, temperature: bool = False
) -> Readout | TargetReadout:
    count = n_outputs(n_classes, n_targets)
    if n_targets is None:
        return Readout(count, n_qubits, initial, temperature=temperature)
    return TargetReadout(count, n_qubits, initial)
