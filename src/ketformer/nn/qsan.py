"""A reconstruction of QSAN (Shi, Zhao, Wang, Zhang, Li: A near-term achievable quantum self-attention network)."""

import math
from functools import cache
from typing import ClassVar

import equinox as eqx
from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.backends import EXACT, Backend
from ketformer.circuit import Circuit, Gate, ParametricCircuit, State, cnot, prepare, templates
from ketformer.nn.heads import CopiesHead, copies_head
from ketformer.nn.initial import Initial
from ketformer.nn.own_circuits import AnyCircuit, as_ansatz


@cache
def _ansatz(n: int, n_layers: int) -> Circuit:
    return templates.hadamards(n).then(templates.rotations(n, "ry").then(templates.cnot_chain(n)).repeated(n_layers))


@cache
def _circuit(n: int, ansatz: Circuit) -> Circuit:
    """Registers V, Q, K and R. The first three each take the input's angles, and then their weights."""
    register = templates.state_preparation(n).then(ansatz)
    similarity = [Gate("x", (3 * n + wire,), controls=(n + wire, 2 * n + wire)) for wire in range(n)]
    parity = [cnot(wire, wire + 1) for wire in range(3 * n, 4 * n - 1)]
    logic = Circuit(4 * n, [*similarity, *parity, cnot(4 * n - 1, n - 1)])
    return register.beside(register).beside(register).then(logic)


class QSAN(eqx.Module):
    """The parity of (query AND key) flips the value's last qubit. It takes one token of features from 0 to 1.

    Args:
        n_qubits: of each of the four registers. A token has 2 ** n_qubits features.
        ansatz: your own circuit, for the query, key and value registers.
    """

    weights: Float[Array, "3 copies weights"]
    head: CopiesHead
    circuit: Circuit = eqx.field(static=True, repr=False)
    ansatz: ParametricCircuit = eqx.field(static=True, repr=False)

    circuit_weights: ClassVar[tuple[str, ...]] = ("weights",)

    def __init__(
        self,
        *,
        n_classes: int | None = None,
        n_targets: int | None = None,
        n_qubits: int = 2,
        n_layers: int = 2,
        ansatz: AnyCircuit = None,
        key: PRNGKeyArray,
    ) -> None:
        initial, self.ansatz = (
            Initial(key),
            as_ansatz(_ansatz(n_qubits, n_layers) if ansatz is None else ansatz, n_qubits),
        )
        self.head, self.circuit = copies_head(n_classes, n_targets, initial), _circuit(n_qubits, self.ansatz.circuit)
        self.weights = initial.uniform(3, self.head.n_copies, self.ansatz.n_weights, low=-math.pi, high=math.pi)

    def __call__(self, tokens: Float[Array, "*batch 1 features"], backend: Backend = EXACT) -> Array:
        return self.head(self.outputs(tokens, backend))

    def outputs(self, tokens: Array, backend: Backend = EXACT) -> Float[Array, "*batch copies"]:
        return backend.expectations(self._state(tokens), ["Z".rjust(self.circuit.n_qubits // 4, "I")])[..., 0]

    def similarity(self, tokens: Array, backend: Backend = EXACT) -> Float[Array, "*batch copies outcomes"]:
        """The attention score: register R's density matrix, which is diagonal."""
        total = self.circuit.n_qubits
        return backend.probabilities(self._state(tokens), range(total * 3 // 4, total))

    def _state(self, tokens: Array) -> State:
        angles = templates.state_preparation_angles(tokens)
        return prepare(
            self.circuit, *(block for own in self.ansatz.angles_for(self.weights) for block in (angles, own))
        )
