"""A reconstruction of GQHAN (Zhao, Shi, Li: A Grover-inspired quantum hard attention network)."""

import math
from functools import cache
from typing import ClassVar

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.backends import EXACT, Backend
from ketformer.circuit import Circuit, Gate, Slot, from_amplitudes, templates
from ketformer.nn.heads import CopiesHead, copies_head
from ketformer.nn.initial import Initial


@cache
def _oracle(n: int) -> Circuit:
    """For each basis state, rotate the ancilla on wire 0, negate that state where the ancilla is 1, and rotate back."""
    gates = list[Gate]()
    for state in range(2**n):
        rotation = Gate("rx", (0,), Slot(state))
        zeros = [Gate("x", (n - bit,)) for bit in range(n) if not state >> bit & 1]
        gates += [rotation, *zeros, Gate("z", (0,), controls=tuple(range(1, n + 1))), *zeros, rotation.inverse()]
    return Circuit(n + 1, gates)


@cache
def _diffusion(n: int) -> Circuit:
    pairs, hadamards = templates.pairs(n, "ring"), templates.hadamards(n).gates
    rotations = [Gate("ry", (b,), Slot(slot), (a,)) for slot, (a, b) in enumerate([*pairs, *pairs[::-1]])]
    reflect = Gate("z", (n - 1,), controls=tuple(range(n - 1)))
    return Circuit(n, [*hadamards, *rotations[: len(pairs)], reflect, *rotations[len(pairs) :], *hadamards])


class GQHAN(eqx.Module):
    """A trainable oracle selects features, and a trainable diffusion amplifies them.

    Args:
        n_qubits: the data qubits, beside one ancilla. The one token has 2 ** n_qubits features from 0 to 1.
        n_rounds: of oracle and diffusion, all with the same angles.
    """

    oracle: Float[Array, "copies features"]
    diffusion: Float[Array, "copies weights"]
    head: CopiesHead
    circuit: Circuit = eqx.field(static=True, repr=False)

    circuit_weights: ClassVar[tuple[str, ...]] = "oracle", "diffusion"

    def __init__(
        self,
        *,
        n_classes: int | None = None,
        n_targets: int | None = None,
        n_qubits: int = 3,
        n_rounds: int = 1,
        key: PRNGKeyArray,
    ) -> None:
        initial, oracle, diffusion = Initial(key), _oracle(n_qubits), _diffusion(n_qubits)
        self.head = copies_head(n_classes, n_targets, initial)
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
