"""A reconstruction of QMSAN (Chen, Zhao, Feng, Chen, Lin, Lin: Quantum mixed-state self-attention network)."""

from typing import ClassVar

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.backends import EXACT, Backend
from ketformer.circuit import ParametricCircuit, State, templates
from ketformer.circuit.templates.layers import Layout
from ketformer.engine.dense import product
from ketformer.nn.attention import Tokens
from ketformer.nn.dense import Affine
from ketformer.nn.heads import Padding, linear_head, mean_token
from ketformer.nn.initial import Initial
from ketformer.nn.own_circuits import AnyCircuit, as_embedding
from ketformer.nn.positions import sinusoidal_positions

_INITIAL_SPREAD = 0.01
_SCORE_FLOOR = 0.01  # without it, training drives whole rows far below what shots can resolve


class QMSAN(eqx.Module):
    """Queries and keys are the mixed states of half of the qubits, and a SWAP test compares them.

    Args:
        n_qubits: also the width of a token.
        layout: the pairs of qubits that the embedding couples: "all", "ring" or "chain".
        embedding: your own circuit in its place, with a feature for each qubit.
        positions: end each circuit with fixed rotations that encode a token's position.
        uniform_attention: an ablation, in which all tokens weigh the same.
        classical_values: an ablation, in which a value is the tanh of a token's features, each with a trainable scale.
    """

    query: Float[Array, " weights"]
    key: Float[Array, " weights"]
    value: Float[Array, " weights"]
    head: Affine
    embedding: ParametricCircuit = eqx.field(static=True, repr=False)
    positions: bool = eqx.field(static=True)
    uniform_attention: bool = eqx.field(static=True)
    classical_values: bool = eqx.field(static=True)

    circuit_weights: ClassVar[tuple[str, ...]] = "query", "key", "value"

    def __init__(
        self,
        *,
        n_classes: int | None = None,
        n_targets: int | None = None,
        n_qubits: int = 4,
        n_layers: int = 1,
        layout: Layout = "all",
        embedding: AnyCircuit = None,
        positions: bool = True,
        uniform_attention: bool = False,
        classical_values: bool = False,
        key: PRNGKeyArray,
    ) -> None:
        embedding = templates.embedding(n_qubits, n_layers, layout) if embedding is None else embedding
        initial, self.embedding = Initial(key), as_embedding(embedding, n_qubits)
        n_features, n_weights = self.embedding.n_features, self.embedding.n_weights
        if n_features != n_qubits:  # each qubit's <Z> is added to one feature
            raise ValueError(f"QMSAN's embedding needs a feature for each of {n_qubits} qubits, but has {n_features}.")
        self.query, self.key, self.value = (initial.normal(n_weights, std=_INITIAL_SPREAD) for _ in "qkv")
        if classical_values:
            self.value = jnp.ones(n_qubits, self.value.dtype)
        self.classical_values = classical_values
        self.head = linear_head(n_qubits, n_classes, n_targets, initial)
        self.positions, self.uniform_attention = positions, uniform_attention

    def __call__(self, tokens: Tokens, backend: Backend = EXACT, *, mask: Padding = None) -> Array:
        values = self._values(tokens, backend)
        return self.head(mean_token(tokens + product(self.attention(tokens, backend, mask=mask), values), mask))

    def attention(self, tokens: Tokens, backend: Backend = EXACT, *, mask: Padding = None) -> Array:
        scores = self.scores(tokens, backend)
        scores = (scores + _SCORE_FLOOR) * (1 if mask is None else mask[..., None, :])
        return scores / jnp.maximum(scores.sum(-1, keepdims=True), _SCORE_FLOOR)

    def scores(self, tokens: Tokens, backend: Backend = EXACT) -> Float[Array, "*batch tokens tokens"]:
        if self.uniform_attention:
            return jnp.ones((*tokens.shape[:-1], tokens.shape[-2]), self.query.dtype)
        queries, keys = self._state(tokens, self.query), self._state(tokens, self.key)
        return backend.partial_overlap(queries, keys, -(-queries.n_qubits // 2))

    def _values(self, tokens: Tokens, backend: Backend) -> Tokens:
        if self.classical_values:
            return jnp.tanh(tokens * self.value)
        paulis = ["I" * wire + "Z" for wire in range(self.embedding.n_qubits)]
        return backend.expectations(self._state(tokens, self.value), paulis)

    def _state(self, tokens: Tokens, weights: Array) -> State:
        state = self.embedding.prepare(tokens, weights)
        places = (np.pi * (sinusoidal_positions(*tokens.shape[-2:]) + 1)).astype(weights.dtype)  # 0 to 2 pi
        return state.then(templates.rotations(state.n_qubits, "rx"), places) if self.positions else state
