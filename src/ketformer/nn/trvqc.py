"""TRVQC (Peddireddy, Bansal, Aggarwal): a variational classifier, simulated as a tensor ring."""

import math
from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.backends import EXACT, Backend
from ketformer.circuit import Circuit, templates, tensor_ring
from ketformer.nn.heads import TargetScale, n_outputs
from ketformer.nn.initial import Initial

_SMALLEST_SCORE = 1e-12


class TRVQC(eqx.Module):
    """For one token of features from 0 to 1. A class's score is the probability of one basis state.

    Two classes have all zeros and all ones, and more are spread evenly between those. A target has two basis
    states, and is the difference of their probabilities over their sum.

    Args:
        bond: the singular values kept between neighbours. From 2 ** n_layers on, nothing is lost.
    """

    weights: Float[Array, " weights"]
    scale: TargetScale | None
    circuit: Circuit = eqx.field(static=True, repr=False)
    outcomes: tuple[int, ...] = eqx.field(static=True)
    bond: int = eqx.field(static=True)

    circuit_weights: ClassVar[tuple[str, ...]] = ("weights",)

    def __init__(
        self,
        *,
        n_qubits: int,
        n_classes: int | None = None,
        n_targets: int | None = None,
        n_layers: int = 3,
        bond: int = 8,
        key: PRNGKeyArray,
    ) -> None:
        initial, n_states = Initial(key), n_outputs(n_classes, n_targets) * (1 if n_targets is None else 2)
        if n_states > 2**n_qubits:
            raise ValueError(
                f"n_qubits={n_qubits} can read from 2 to {2**n_qubits} classes, or half as many targets, "
                f"but got {n_classes or n_targets}."
            )
        layers = templates.cnot_ring(n_qubits).then(templates.rotations(n_qubits, "rx", "ry", "rz")).repeated(n_layers)
        self.circuit, self.bond = templates.rotations(n_qubits, "rx").then(layers), bond
        self.outcomes = tuple(number * (2**n_qubits - 1) // (n_states - 1) for number in range(n_states))
        self.weights = initial.normal(layers.n_angles)
        self.scale = None if n_targets is None else TargetScale(n_targets, initial)

    def __call__(self, tokens: Float[Array, "*batch 1 qubits"], backend: Backend = EXACT) -> Array:
        scores = self.scores(tokens, backend) + _SMALLEST_SCORE * 2.0**-self.circuit.n_qubits
        if self.scale is None:
            return jax.nn.log_softmax(jnp.log(scores))
        first, second = jnp.split(scores, 2, -1)
        return self.scale((first - second) / (first + second))

    def scores(self, tokens: Array, backend: Backend = EXACT) -> Float[Array, "*batch outcomes"]:
        state = tensor_ring(self.circuit, math.pi * tokens[..., 0, :], self.weights, bond=self.bond)
        return backend.chances(state, self.outcomes)
