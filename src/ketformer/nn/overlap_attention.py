"""Attention layers that stack, from tokens to tokens, and whose scores are overlaps of qubit states."""

from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.backends import EXACT, Backend
from ketformer.circuit import ParametricCircuit, State, combine, templates
from ketformer.engine.attention import Mask
from ketformer.engine.dense import linear, product
from ketformer.nn.attention import Allowed, AllowedPairs, Attention, Tokens, join_heads, split_heads
from ketformer.nn.dense import Affine, matrix
from ketformer.nn.initial import Initial
from ketformer.nn.own_circuits import as_embedding

_DEFAULT_QUBITS = 4
_ANGLE_SPREAD = 0.5  # for tokens of unit variance; much wider angles make all states nearly orthogonal
_SMALL_WEIGHT = 0.1
_INITIAL_SHARPNESS = 4.0


def _circuit(embedding: Any, n_qubits: int | None, n_layers: int) -> ParametricCircuit:
    if embedding is None:
        n_qubits = _DEFAULT_QUBITS if n_qubits is None else n_qubits
        if min(n_qubits, n_layers) < 1:
            raise ValueError(f"n_qubits and n_layers must be at least 1, but got {n_qubits} and {n_layers}.")
        embedding = templates.embedding(n_qubits, n_layers)
    return as_embedding(embedding, n_qubits)


class _TokenStates(eqx.Module):
    """A state for each head and token: a linear map gives the features of a circuit that the heads share."""

    projection: Float[Array, "width heads*features"]
    weights: Float[Array, " weights"]
    circuit: ParametricCircuit = eqx.field(static=True)

    circuit_weights: ClassVar[tuple[str, ...]] = ("weights",)

    def __init__(self, circuit: ParametricCircuit, width: int, n_heads: int, initial: Initial) -> None:
        self.projection = matrix(initial, width, n_heads * circuit.n_features, _ANGLE_SPREAD)
        self.weights, self.circuit = initial.normal(circuit.n_weights, std=_SMALL_WEIGHT), circuit

    def __call__(self, tokens: Tokens) -> State:
        features = linear(tokens, self.projection)
        return self.circuit.prepare(split_heads(features, features.shape[-1] // self.circuit.n_features), self.weights)


class _Memories(eqx.Module):
    """EQSAM's Eq. 8: each memory is the embedding with trainable features and weights of its own."""

    uploads: Float[Array, "memories features"]
    weights: Float[Array, "memories weights"]

    circuit_weights: ClassVar[tuple[str, ...]] = "uploads", "weights"

    def __init__(self, circuit: ParametricCircuit, n_memories: int, initial: Initial) -> None:
        self.uploads = initial.normal(n_memories, circuit.n_features)
        self.weights = initial.normal(n_memories, circuit.n_weights)


class EQSAMAttention(eqx.Module):
    """EQSAM from tokens to tokens. Each token attends to memory states, in time linear in the number of tokens.

    Where `EQSAM` pools the tokens' states into one (Eq. 25), this layer measures X, Y and Z on every qubit of each,
    and maps those expectations linearly to the token's width. Tokens do not see each other.

    Args:
        width: of a token, both in and out.
        n_heads: each has its own linear maps, and all share the circuits and memories.
        n_memories: S, the number of key and value states.
        n_qubits: n; 4 by default.
        n_layers: L, the layers of the paper's embedding.
        embedding: your own circuit in place of that one, in any form that `CircuitLayer` takes.
    """

    query: _TokenStates
    key: _Memories
    value: _Memories
    output: Affine

    def __init__(
        self,
        width: int,
        *,
        n_heads: int = 1,
        n_memories: int = 8,
        n_qubits: int | None = None,
        n_layers: int = 1,
        embedding: Any = None,
        key: PRNGKeyArray | Initial,
    ) -> None:
        if min(width, n_heads) < 1 or n_memories < 2:  # with one memory, the output could not depend on the token
            raise ValueError(
                f"Expected a width, a head and two memories at least, but got {width}, {n_heads} and {n_memories}."
            )
        initial, circuit = Initial.of(key), _circuit(embedding, n_qubits, n_layers)
        self.query = _TokenStates(circuit, width, n_heads, initial)
        self.key, self.value = (_Memories(circuit, n_memories, initial) for _ in "kv")
        self.output = Affine(n_heads * 3 * circuit.n_qubits, width, initial)

    def __call__(
        self,
        tokens: Tokens,
        backend: Backend = EXACT,
        *,
        mask: Allowed | None = None,
        pair_mask: AllowedPairs | None = None,
        causal: bool = False,
    ) -> Tokens:
        """Any leading axes are a batch. Masks are taken as by other layers, and change no token that is not padding."""
        return self.recall(self.overlaps(tokens, backend, mask=mask), backend)

    def attention(
        self,
        tokens: Tokens,
        backend: Backend = EXACT,
        *,
        mask: Allowed | None = None,
        pair_mask: AllowedPairs | None = None,
        causal: bool = False,
    ) -> Float[Array, "*batch heads tokens memories"]:
        """Each token's attention over the memories. Rows sum to 1 (Eq. 17)."""
        overlaps = self.overlaps(tokens, backend, mask=mask)
        return overlaps / overlaps.sum(-1, keepdims=True)

    def overlaps(
        self, tokens: Tokens, backend: Backend = EXACT, *, mask: Allowed | None = None
    ) -> Float[Array, "*batch heads tokens memories"]:
        """|<K_i|Q_j>| of Eq. 15."""
        tokens, width = jnp.asarray(tokens), len(self.query.projection)
        if tokens.ndim < 2 or tokens.shape[-1] != width:
            raise ValueError(f"Expected tokens of shape (..., tokens, {width}), but got {tokens.shape}.")
        if mask is not None:  # padding may hold anything, even NaN
            tokens = jnp.where(jnp.asarray(mask, bool)[..., None] | jnp.isfinite(tokens), tokens, 0)
        return backend.overlap(self.query(tokens), self._states(self.key))

    def recall(self, overlaps: Float[Array, "*batch heads tokens memories"], backend: Backend = EXACT) -> Tokens:
        """Add up the value states with these weights (Eq. 24), and measure each sum."""
        attended = combine(self._states(self.value), overlaps)
        paulis = ["I" * wire + axis for axis in "XYZ" for wire in range(attended.n_qubits)]
        return self.output(join_heads(backend.expectations(attended, paulis)))

    def _states(self, memories: _Memories) -> State:
        return self.query.circuit.prepare(memories.uploads, memories.weights)


class FidelityAttention(Attention):
    """Tokens attend to each other by SWAP tests: the weights are softmax(sharpness * |<key|query>|^2).

    Each pair of tokens has a test of its own, on 2 n + 1 qubits. Values are classical. The arguments are
    `EQSAMAttention`'s, but that `n_memories` is None unless tokens are to attend to trainable keys and values.
    """

    query: _TokenStates
    key: _TokenStates
    log_sharpness: Float[Array, " heads"]

    def __init__(
        self,
        width: int,
        *,
        n_heads: int = 1,
        n_memories: int | None = None,
        n_qubits: int | None = None,
        n_layers: int = 1,
        embedding: Any = None,
        key: PRNGKeyArray | Initial,
    ) -> None:
        initial, circuit = Initial.of(key), _circuit(embedding, n_qubits, n_layers)
        super().__init__(width, n_heads, n_memories, initial)
        self.query, self.key = (_TokenStates(circuit, width, n_heads, initial) for _ in "qk")
        self.log_sharpness = initial.constant(float(np.log(_INITIAL_SHARPNESS)), n_heads)

    def attend(self, tokens: Tokens, sources: Tokens, values: Array | None, mask: Mask, backend: Backend) -> Array:
        fidelities = backend.partial_overlap(self.query(tokens), self.key(sources), self.query.circuit.n_qubits)
        allowed = mask.rows(jnp.arange(tokens.shape[-2]), sources.shape[-2])
        weights = jax.nn.softmax(jnp.exp(self.log_sharpness)[:, None, None] * fidelities, where=allowed)
        return weights if values is None else product(weights, values)
