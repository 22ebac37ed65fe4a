"""QSANN (Li, Zhao, Wang: Quantum self-attention neural networks for text classification)."""

from functools import cache
from typing import ClassVar

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.backends import EXACT, Backend
from ketformer.circuit import Circuit, ParametricCircuit, State, as_parametric, templates
from ketformer.engine.attention import Mask, gaussian_attention
from ketformer.nn.attention import Tokens
from ketformer.nn.dense import Affine
from ketformer.nn.heads import Padding, linear_head, mean_token
from ketformer.nn.initial import Initial
from ketformer.nn.own_circuits import AnyCircuit, as_ansatz, as_embedding

_INITIAL_SPREAD = 0.01


@cache
def _template(n: int, depth: int) -> Circuit:
    layer = templates.cnot_ring(n).then(templates.rotations(n, "ry"))
    return templates.rotations(n, "rx").then(templates.rotations(n, "ry")).then(layer.repeated(depth))


def _value_paulis(n: int, width: int) -> list[str]:
    """Z, X and Y on each wire, and then on each pair of neighbours."""
    places = [(wire,) for wire in range(n)], templates.pairs(n, "ring")
    paulis = [
        "".join(letter if wire in wires else "I" for wire in range(n))
        for group in places
        for letter in "ZXY"
        for wires in group
    ]
    if width > len(paulis):
        raise ValueError(f"A token's {width} values need as many observables, but {n} qubits have {len(paulis)}.")
    return paulis[:width]


class QSANN(eqx.Module):
    """A token's query and key are one expectation each, and their Gaussian distance weighs the values.

    Args:
        n_encoder_layers: a token has n_qubits * (n_encoder_layers + 2) features.
        n_layers: of the query, key and value circuits.
        embedding, ansatz: your own circuits, in place of the encoder and of those three.
        uniform_attention: an ablation, in which all tokens weigh the same.
        classical_values: an ablation, in which a value is the tanh of a token's features, each with a trainable scale.
    """

    query: Float[Array, " weights"]
    key: Float[Array, " weights"]
    value: Float[Array, " weights"]
    head: Affine
    encoder: ParametricCircuit = eqx.field(static=True, repr=False)
    ansatz: ParametricCircuit = eqx.field(static=True, repr=False)
    paulis: tuple[str, ...] = eqx.field(static=True, repr=False)
    uniform_attention: bool = eqx.field(static=True)
    classical_values: bool = eqx.field(static=True)

    circuit_weights: ClassVar[tuple[str, ...]] = "query", "key", "value"

    def __init__(
        self,
        *,
        n_classes: int | None = None,
        n_targets: int | None = None,
        n_qubits: int = 4,
        n_encoder_layers: int = 1,
        n_layers: int = 1,
        embedding: AnyCircuit = None,
        ansatz: AnyCircuit = None,
        uniform_attention: bool = False,
        classical_values: bool = False,
        key: PRNGKeyArray,
    ) -> None:
        initial = Initial(key)
        if embedding is None:
            encoder = templates.hadamards(n_qubits).then(_template(n_qubits, n_encoder_layers))
            embedding = as_parametric(encoder, encoder.n_angles)
        self.encoder, self.uniform_attention = as_embedding(embedding, n_qubits), uniform_attention
        if self.encoder.n_weights:
            raise ValueError("QSANN's embedding takes only features. Put the trainable gates in its ansatz.")
        self.ansatz = as_ansatz(_template(n_qubits, n_layers) if ansatz is None else ansatz, n_qubits)
        self.paulis = tuple(_value_paulis(n_qubits, self.encoder.n_features))
        self.query, self.key, self.value = (initial.normal(self.ansatz.n_weights, std=_INITIAL_SPREAD) for _ in "qkv")
        if classical_values:
            self.value = jnp.ones(len(self.paulis), self.value.dtype)
        self.classical_values = classical_values
        self.head = linear_head(len(self.paulis), n_classes, n_targets, initial)

    def __call__(self, tokens: Tokens, backend: Backend = EXACT, *, mask: Padding = None) -> Array:
        return self.head(mean_token(tokens + self._attend(tokens, self.values(tokens, backend), backend, mask), mask))

    def attention(self, tokens: Tokens, backend: Backend = EXACT, *, mask: Padding = None) -> Array:
        return self._attend(tokens, None, backend, mask)

    def values(self, tokens: Tokens, backend: Backend = EXACT) -> Tokens:
        if self.classical_values:
            return jnp.tanh(tokens * self.value)
        return backend.expectations(self._state(tokens, self.value), self.paulis)

    def _state(self, tokens: Tokens, weights: Array) -> State:
        return self.ansatz.applied_to(self.encoder.prepare(tokens, weights[:0]), weights)

    def _attend(self, tokens: Tokens, values: Tokens | None, backend: Backend, mask: Padding) -> Array:
        queries, keys = (
            0 * tokens[..., :1] if self.uniform_attention else backend.expectations(self._state(tokens, weights), ["Z"])
            for weights in (self.query, self.key)
        )
        allowed = Mask(None if mask is None else mask[..., None, :])
        return gaussian_attention(jnp.full((1, 1), 2, queries.dtype), queries, keys, values, allowed)  # exp(-(a - b)^2)
