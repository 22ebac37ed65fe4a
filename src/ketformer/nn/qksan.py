"""A reconstruction of QKSAN (Zhao, Shi, Li: A quantum kernel self-attention network)."""

import math
from functools import cache
from typing import ClassVar, Literal, get_args

import equinox as eqx
from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.backends import EXACT, Backend
from ketformer.circuit import Circuit, Gate, ParametricCircuit, Slot, State, prepare, templates
from ketformer.nn.heads import CopiesHead, copies_head
from ketformer.nn.initial import Initial
from ketformer.nn.own_circuits import AnyCircuit, as_ansatz

Encoding = Literal["amplitude", "angle"]
Ansatz = Literal["hardware-efficient", "qaoa"]


@cache
def _ansatz(n: int, kind: Ansatz) -> Circuit:
    if kind not in get_args(Ansatz):
        raise ValueError(f"The 'ansatz' parameter must be 'hardware-efficient', 'qaoa' or a circuit, but got {kind!r}.")
    gates = (
        Gate("rzz", (a, b), Slot(slot)) if kind == "qaoa" else Gate("ry", (b,), Slot(slot), (a,))
        for slot, (a, b) in enumerate(templates.pairs(n, "ring"))
    )
    return templates.hadamards(n).then(templates.rotations(n, "ry")).then(Circuit(n, gates))


@cache
def _circuit(n: int, encoding: Encoding, ansatz: Circuit) -> Circuit:
    """The kernel's register, then the value's. The first is not measured midway: it controls the link instead."""
    encoder = templates.state_preparation(n) if encoding == "amplitude" else templates.rotations(n, "ry")
    register = encoder.then(ansatz)
    x_gates = Circuit(n, (Gate("x", (wire,)) for wire in range(n)))
    link = templates.rotations(n, "ry").on(range(n, 2 * n), n_qubits=2 * n, controls=range(n))
    return templates.inverse_test(register, register).then(x_gates).beside(register).then(link)


class QKSAN(eqx.Module):
    """A quantum kernel decides whether a gate acts on the value. It takes one token of features from 0 to 1.

    Args:
        n_qubits: of each of the two registers.
        encoding: "amplitude" takes 2 ** n_qubits features, and "angle" takes n_qubits.
        ansatz: "hardware-efficient", "qaoa", or your own circuit.
    """

    weights: Float[Array, "3 copies weights"]
    link: Float[Array, "copies qubits"]
    head: CopiesHead
    circuit: Circuit = eqx.field(static=True, repr=False)
    ansatz: ParametricCircuit = eqx.field(static=True, repr=False)
    encoding: Encoding = eqx.field(static=True)

    circuit_weights: ClassVar[tuple[str, ...]] = "weights", "link"

    def __init__(
        self,
        *,
        n_classes: int | None = None,
        n_targets: int | None = None,
        n_qubits: int = 2,
        encoding: Encoding = "amplitude",
        ansatz: Ansatz | AnyCircuit = "hardware-efficient",
        key: PRNGKeyArray,
    ) -> None:
        initial = Initial(key)
        self.head, self.encoding = copies_head(n_classes, n_targets, initial), encoding
        self.ansatz = as_ansatz(_ansatz(n_qubits, ansatz) if isinstance(ansatz, str) else ansatz, n_qubits)
        self.circuit = _circuit(n_qubits, encoding, self.ansatz.circuit)
        self.weights = initial.uniform(3, self.head.n_copies, self.ansatz.n_weights, low=-math.pi, high=math.pi)
        self.link = initial.uniform(self.head.n_copies, n_qubits, low=-math.pi, high=math.pi)

    def __call__(self, tokens: Float[Array, "*batch 1 features"], backend: Backend = EXACT) -> Array:
        return self.head(self.outputs(tokens, backend))

    def outputs(self, tokens: Array, backend: Backend = EXACT) -> Float[Array, "*batch copies"]:
        return backend.expectations(self._state(tokens), ["Z".rjust(self.circuit.n_qubits, "I")])[..., 0]

    def kernel(self, tokens: Array, backend: Backend = EXACT) -> Float[Array, "*batch copies"]:
        """The attention score: the probability that the link acts."""
        return backend.probabilities(self._state(tokens), range(self.circuit.n_qubits // 2))[..., -1]

    def _state(self, tokens: Array) -> State:
        angles = templates.state_preparation_angles(tokens) if self.encoding == "amplitude" else math.pi * tokens
        blocks = (block for own in self.ansatz.angles_for(self.weights) for block in (angles, own))
        return prepare(self.circuit, *blocks, self.link)
