"""TRVQC (Peddireddy, Bansal, Aggarwal): a variational classifier, simulated as a tensor ring."""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.backends import EXACT, Backend
from ketformer.circuit import Circuit, templates, tensor_ring
from ketformer.nn.initial import Initial

_SMALLEST_SCORE = 1e-12


class TRVQC(eqx.Module):
    """For one token of features from 0 to 1. A class's score is the chance of one basis state.

    Two classes have all zeros and all ones, and more are spread evenly between those.

    Args:
        bond: the singular values kept between neighbours. From 2 ** n_layers on, nothing is lost.
    """

    weights: Float[Array, " weights"]
    circuit: Circuit = eqx.field(static=True, repr=False)
    outcomes: tuple[int, ...] = eqx.field(static=True)
    bond: int = eqx.field(static=True)

    def __init__(self, *, n_qubits: int, n_classes: int, n_layers: int = 3, bond: int = 8, key: PRNGKeyArray) -> None:
        if not 2 <= n_classes <= 2**n_qubits:
            raise ValueError(f"n_qubits={n_qubits} can read from 2 to {2**n_qubits} classes, but got {n_classes}.")
        layers = templates.cnot_ring(n_qubits).then(templates.rotations(n_qubits, "rx", "ry", "rz")).repeated(n_layers)
        self.circuit, self.bond = templates.rotations(n_qubits, "rx").then(layers), bond
        self.outcomes = tuple(number * (2**n_qubits - 1) // (n_classes - 1) for number in range(n_classes))
        self.weights = Initial(key).normal(layers.n_angles)

    def __call__(self, tokens: Float[Array, "*batch 1 qubits"], backend: Backend = EXACT) -> Array:
        floor = _SMALLEST_SCORE * 2.0**-self.circuit.n_qubits
        return jax.nn.log_softmax(jnp.log(self.scores(tokens, backend) + floor))

    def scores(self, tokens: Array, backend: Backend = EXACT) -> Float[Array, "*batch classes"]:
        state = tensor_ring(self.circuit, math.pi * tokens[..., 0, :], self.weights, bond=self.bond)
        return backend.chances(state, self.outcomes)
