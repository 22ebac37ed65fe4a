"""A reconstruction of GQHAN (Zhao, Shi, Li: A Grover-inspired quantum hard attention network)."""

import math
from functools import cache

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.backends import EXACT, Backend
from ketformer.circuit import Circuit, Gate, Slot, from_amplitudes, templates
from ketformer.nn.heads import OneAgainstRest
from ketformer.nn.initial import Initial


@cache
def _oracle(n: int) -> Circuit:
    """For each basis state, the ancilla on wire 0 turns, flips that state's sign where it is 1, and turns back."""
    gates = list[Gate]()
    for state in range(2**n):
        turn, zeros = Gate("rx", (0,), Slot(state)), [Gate("x", (n - bit,)) for bit in range(n) if not state >> bit & 1]
        gates += [turn, *zeros, Gate("z", (0,), controls=tuple(range(1, n + 1))), *zeros, turn.inverse()]
    return Circuit(n + 1, gates)


@cache
def _diffusion(n: int) -> Circuit:
    pairs, hadamards = templates.pairs(n, "ring"), templates.hadamards(n).gates
    turns = [Gate("ry", (b,), Slot(slot), (a,)) for slot, (a, b) in enumerate([*pairs, *pairs[::-1]])]
    reflect = Gate("z", (n - 1,), controls=tuple(range(n - 1)))
    return Circuit(n, [*hadamards, *turns[: len(pairs)], reflect, *turns[len(pairs) :], *hadamards])


class GQHAN(eqx.Module):
    """A trainable oracle selects features, and a trainable diffusion amplifies them.

    Args:
        n_qubits: the data qubits, beside one ancilla. The one token has 2 ** n_qubits features from 0 to 1.
        n_rounds: of oracle and diffusion, all with the same angles.
    """

    oracle: Float[Array, "copies features"]
    diffusion: Float[Array, "copies weights"]
    head: OneAgainstRest
    circuit: Circuit = eqx.field(static=True, repr=False)

    def __init__(self, *, n_classes: int, n_qubits: int = 3, n_rounds: int = 1, key: PRNGKeyArray) -> None:
        initial, oracle, diffusion = Initial(key), _oracle(n_qubits), _diffusion(n_qubits)
        self.head = OneAgainstRest(n_classes, initial)
        self.oracle, self.diffusion = (
            initial.uniform(self.head.n_copies, part.n_angles, low=-math.pi, high=math.pi)
            for part in (oracle, diffusion)
        )
        self.circuit = Circuit(n_qubits + 1, oracle.then(Circuit(1).beside(diffusion)).gates * n_rounds)

    def __call__(self, tokens: Float[Array, "*batch 1 features"], backend: Backend = EXACT) -> Array:
        return self.head(self.outputs(tokens, backend))

    def outputs(self, tokens: Array, backend: Backend = EXACT) -> Float[Array, "*batch copies"]:
        with_ancilla = from_amplitudes(jnp.concatenate([tokens, jnp.zeros_like(tokens)], -1))
        state = with_ancilla.then(self.circuit, self.oracle, self.diffusion)
        return backend.expectations(state, ["Z".rjust(self.circuit.n_qubits, "I")])[..., 0]

    def selection(self) -> Float[Array, "copies features"]:
        """The attention score: how far the oracle selects each feature, from 0 to 1."""
        return jnp.sin(self.oracle) ** 2
