"""Quixer (Khatri, Matos, Coopmans, Clark: Quixer, a quantum transformer model), as a classifier."""

from functools import cache
from typing import ClassVar

import equinox as eqx
import jax
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.backends import EXACT, Backend
from ketformer.circuit import Circuit, Gate, ParametricCircuit, Slot, State, polynomial, templates
from ketformer.nn.attention import Tokens
from ketformer.nn.dense import Affine
from ketformer.nn.heads import Padding, linear_head
from ketformer.nn.initial import Initial
from ketformer.nn.own_circuits import AnyCircuit, as_ansatz, as_feed_forward


@cache
def _ansatz(n: int, n_layers: int) -> Circuit:
    """Circuit 14 of Sim, Johnson and Aspuru-Guzik."""

    def half(controls: list[int], step: int) -> Circuit:
        gates = (Gate("rx", ((wire + step) % n,), Slot(slot), (wire,)) for slot, wire in enumerate(controls))
        return templates.rotations(n, "ry").then(Circuit(n, gates))

    return half([*reversed(range(n))], 1).then(half([n - 1, *range(n - 1)], -1)).repeated(n_layers)


class Quixer(eqx.Module):
    """Each token is a circuit. A polynomial in their weighted sum makes the state that is measured.

    Args:
        n_layers: of each token's circuit.
        ansatz, feed_forward: your own circuits, for each token and for the last layer.
        degree: the polynomial's.
        head_width: the hidden layer of the classical head.
    """

    to_angles: Affine
    mixing: Float[Array, "2 tokens"]  # real and imaginary parts
    coefficients: Float[Array, " degrees"]
    feed_forward: Float[Array, " weights"]
    hidden: Affine
    head: Affine
    circuit: ParametricCircuit = eqx.field(static=True, repr=False)
    feed_forward_circuit: ParametricCircuit = eqx.field(static=True, repr=False)

    circuit_weights: ClassVar[tuple[str, ...]] = "mixing", "coefficients", "feed_forward"

    def __init__(
        self,
        *,
        n_tokens: int,
        token_width: int,
        n_classes: int | None = None,
        n_targets: int | None = None,
        n_qubits: int = 6,
        n_layers: int = 1,
        ansatz: AnyCircuit = None,
        feed_forward: AnyCircuit = None,
        degree: int = 3,
        head_width: int = 32,
        key: PRNGKeyArray,
    ) -> None:
        if n_qubits < 2:
            raise ValueError(f"Quixer's circuits need at least 2 qubits, but got n_qubits={n_qubits}.")
        initial, self.circuit = (
            Initial(key),
            as_ansatz(_ansatz(n_qubits, n_layers) if ansatz is None else ansatz, n_qubits),
        )
        self.feed_forward_circuit = as_feed_forward(
            _ansatz(n_qubits, 1) if feed_forward is None else feed_forward, n_qubits
        )
        if not self.circuit.n_weights:
            raise ValueError("Quixer's ansatz needs parameters, since a token enters through them.")
        self.to_angles = Affine(token_width, self.circuit.n_weights, initial)
        self.mixing, self.coefficients = initial.uniform(2, n_tokens), initial.uniform(degree + 1)
        self.feed_forward = initial.uniform(self.feed_forward_circuit.n_weights)
        self.hidden, self.head = (
            Affine(3 * n_qubits, head_width, initial),
            linear_head(head_width, n_classes, n_targets, initial),
        )

    def __call__(self, tokens: Tokens, backend: Backend = EXACT, *, mask: Padding = None) -> Array:
        paulis = ["I" * wire + letter for letter in "XYZ" for wire in range(self.circuit.n_qubits)]
        features = backend.expectations(self.state(self.to_angles(tokens), mask), paulis)
        return self.head(jax.nn.relu(self.hidden(features)))

    def state(self, angles: Float[Array, "*batch tokens angles"], mask: Padding = None) -> State:
        weights = lax.complex(*self.mixing) * (1 if mask is None else mask)
        mixed = polynomial(
            self.circuit.circuit, self.circuit.angles_for(angles), weights=weights, coefficients=self.coefficients
        )
        return self.feed_forward_circuit.applied_to(mixed, self.feed_forward)
