"""EQSAM (Chen, Feng, Hu, Ren: External Quantum Self-Attention Model), and its pairwise baseline."""

import math
from dataclasses import replace
from functools import cache
from itertools import count
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.backends import EXACT, Backend
from ketformer.circuit import (
    Circuit,
    Gate,
    ParametricCircuit,
    Slot,
    State,
    as_parametric,
    combine,
    from_amplitudes,
    templates,
)
from ketformer.circuit.ablations import with_local_gates, without_entanglers
from ketformer.nn.heads import Padding
from ketformer.nn.initial import Initial
from ketformer.nn.own_circuits import AnyCircuit, as_embedding, as_feed_forward
from ketformer.nn.positions import ScaledPositions
from ketformer.nn.readout import Readout, TargetReadout, n_readout_wires, readout

Tokens = Float[Array, "*batch tokens features"]

_SMALL_WEIGHT = 0.1
_FREE_VALUE_QUBITS = 4  # each further one doubles the LCU's gates


class Embedding(eqx.Module):
    """Emb(x; w) of Eq. 5, with trainable weights w. With `n_memories`, that many, each with a trainable x (Eq. 8)."""

    weights: Float[Array, "*memories weights"]
    uploads: Float[Array, "memories features"] | None
    circuit: ParametricCircuit = eqx.field(static=True, repr=False)

    def __init__(
        self, circuit: ParametricCircuit, initial: Initial, n_memories: int | None = None, std: float = 1.0
    ) -> None:
        self.weights = initial.normal(*(() if n_memories is None else (n_memories,)), circuit.n_weights, std=std)
        self.uploads = None if n_memories is None else initial.normal(n_memories, circuit.n_features)
        self.circuit = circuit

    def __call__(self, angles: Tokens) -> State:
        return self.circuit.prepare(angles if self.uploads is None else self.uploads, self.weights)


class FreeMemories(eqx.Module):
    """Memories whose amplitudes are the weights. This is ours. Hardware makes them by state preparation."""

    real: Float[Array, "memories amplitudes"]
    imaginary: Float[Array, "memories amplitudes"] | None

    def __init__(self, n_qubits: int, initial: Initial, n_memories: int, *, phases: bool) -> None:
        shape = n_memories, 2**n_qubits
        self.real = initial.normal(*shape, std=_SMALL_WEIGHT)  # states are normalised, so small ones learn fast
        self.imaginary = initial.normal(*shape, std=_SMALL_WEIGHT) if phases else None

    def __call__(self, angles: Tokens) -> State:
        return from_amplitudes(self.real if self.imaginary is None else lax.complex(self.real, self.imaginary))


class AttentionPooling(eqx.Module):
    """Ours, for Eq. 25: each key takes a softmax of its overlaps over the tokens, and b_j adds up token j's shares.

    With fixed b, one token among N moves the pooled state by only 1 / N. This needs no further measurement.
    """

    log_sharpness: Float[Array, ""]

    def __init__(self, sharpness: float, initial: Initial) -> None:
        self.log_sharpness = initial.constant(math.log(sharpness))

    def __call__(self, overlaps: Float[Array, "*batch tokens keys"], mask: Padding) -> Float[Array, "*batch tokens"]:
        logits = jnp.exp(self.log_sharpness) * overlaps
        shares = jax.nn.softmax(logits, -2, where=None if mask is None else mask[..., None])
        return jnp.sum(shares * (overlaps > 0), -1)  # a key that is padding has no overlaps, and so no say


def n_dense_angles(n_qubits: int, n_layers: int) -> int:
    return n_qubits * (2 * n_layers + 1)


@cache
def _dense_embedding(n_qubits: int, n_layers: int) -> ParametricCircuit:
    """The gates of Eq. 5, in which each one-qubit rotation reads an angle of its own. The Rzz angles stay weights."""
    n_features, gates = n_dense_angles(n_qubits, n_layers), templates.embedding(n_qubits, n_layers).gates
    features, weights = map(Slot, count()), map(Slot, count(n_features))
    gates = tuple(Gate(gate.name, gate.wires, next(features if len(gate.wires) == 1 else weights)) for gate in gates)
    return as_parametric(Circuit(n_qubits, gates), n_features)


def _circuits(
    embedding: AnyCircuit,
    feed_forward: AnyCircuit,
    n_qubits: int | None,
    n_layers: int,
    n_ffn_layers: int,
    free_readout_wires: int | None,
    is_dense: bool,
) -> tuple[ParametricCircuit, ParametricCircuit, ParametricCircuit]:
    """For queries and keys, for values, and for the feed-forward step: the user's circuits, or else the paper's."""
    if embedding is None and n_qubits is None:
        raise ValueError("Expected n_qubits, or an embedding circuit.")
    if embedding is None:
        embedding = (_dense_embedding if is_dense else templates.embedding)(n_qubits, n_layers)
    elif is_dense:
        raise ValueError("dense_encoding applies to the paper's embedding circuit, not to your own.")
    for_keys = as_embedding(embedding, n_qubits)
    for_values = for_keys
    if free_readout_wires:  # values never meet a query, so free ones need only be wide enough for the readout
        wide_enough = max(_FREE_VALUE_QUBITS, free_readout_wires)
        value_qubits = wide_enough if feed_forward is None else as_feed_forward(feed_forward).n_qubits
        for_values = as_embedding(templates.embedding(value_qubits, n_layers))
    if feed_forward is None:
        feed_forward = templates.feed_forward(for_values.n_qubits, n_ffn_layers)
    return for_keys, for_values, as_feed_forward(feed_forward, for_values.n_qubits)


def _local_gates(circuit: ParametricCircuit) -> ParametricCircuit:
    if circuit.amplitudes:
        raise ValueError("An amplitude embedding entangles its qubits, so entangle=False cannot apply to it.")
    return replace(circuit, circuit=with_local_gates(circuit.circuit))


def _product_states(circuit: ParametricCircuit) -> ParametricCircuit:
    return as_parametric(without_entanglers(circuit.circuit), circuit.n_features)


class _OverlapAttention(eqx.Module):
    """What the two models share: everything but where keys and values come from."""

    scale: Float[Array, "#tokens angles"] | None
    offset: Float[Array, "#tokens angles"] | None
    positions: ScaledPositions | None
    query: Embedding
    key: Embedding | FreeMemories
    value: Embedding | FreeMemories
    pooling: Float[Array, " tokens"] | AttentionPooling
    feed_forward: Float[Array, " weights"]
    readout: Readout | TargetReadout
    feed_forward_circuit: ParametricCircuit = eqx.field(static=True, repr=False)
    token_shape: tuple[int, int] = eqx.field(static=True)
    uniform_attention: bool = eqx.field(static=True)

    circuit_weights: ClassVar[tuple[str, ...]] = "query", "key", "value", "pooling", "feed_forward"

    def __init__(
        self,
        *,
        n_qubits: int | None = None,
        n_memories: int | None,
        n_tokens: int,
        n_classes: int | None = None,
        n_targets: int | None = None,
        n_layers: int = 3,
        n_ffn_layers: int = 1,
        embedding: AnyCircuit = None,
        feed_forward: AnyCircuit = None,
        free_memories: bool = False,
        dense_encoding: bool = False,
        token_width: int | None = None,
        trainable_scale: bool = True,
        shared_embedding: bool = False,
        pooling_sharpness: float = 0.0,
        temperature: bool = False,
        entangle: bool = True,
        product_states: bool = False,
        uniform_attention: bool = False,
        key: PRNGKeyArray,
    ) -> None:
        initial, readout_wires = Initial(key), n_readout_wires(n_classes, n_targets)
        if product_states and not (embedding is None and feed_forward is None):
            raise ValueError("product_states applies to the paper's circuits. For your own, use entangle=False.")
        free_wires = readout_wires if free_memories else None
        circuits = _circuits(embedding, feed_forward, n_qubits, n_layers, n_ffn_layers, free_wires, dense_encoding)
        ablate = _product_states if product_states else None if entangle else _local_gates
        for_keys, for_values, self.feed_forward_circuit = map(ablate, circuits) if ablate else circuits
        n_qubits, value_qubits, width = for_keys.n_qubits, for_values.n_qubits, for_keys.n_features
        self.token_shape = n_tokens, token_width or width
        if self.token_shape[1] > width or (self.token_shape[1] < width and not dense_encoding):
            raise ValueError(
                f"token_width is {token_width}, but the embedding reads {width} features. With dense_encoding=True, "
                "it reads up to n_qubits * (2 * n_layers + 1)."
            )
        self.query = Embedding(for_keys, initial, std=_SMALL_WEIGHT if free_memories else 1.0)
        if n_memories and free_memories and not product_states:
            self.key = FreeMemories(n_qubits, initial, n_memories, phases=True)
            self.value = FreeMemories(value_qubits, initial, n_memories, phases=False)
        else:
            self.key = Embedding(for_keys, initial, n_memories)
            self.value = Embedding(for_values, initial, n_memories)
        self.pooling = (
            AttentionPooling(pooling_sharpness, initial) if pooling_sharpness else initial.constant(1.0, n_tokens)
        )
        self.feed_forward = initial.normal(self.feed_forward_circuit.n_weights)
        self.readout = readout(n_classes, n_targets, value_qubits, initial, temperature=temperature)
        n_places = 1 if shared_embedding else n_tokens
        self.scale = initial.constant(1.0, n_places, width) if trainable_scale else None
        # Unequal offsets set the tokens' states apart, so that one free key can weigh each differently.
        self.offset = initial.normal(n_places, width, std=float(free_memories)) if trainable_scale else None
        self.positions = ScaledPositions(n_tokens, width, initial) if trainable_scale and shared_embedding else None
        self.uniform_attention = uniform_attention

    def __call__(
        self, tokens: Tokens, backend: Backend = EXACT, *, mask: Padding = None
    ) -> Float[Array, "*batch outputs"]:
        """Log-probabilities of the classes, or the targets. `mask` is False for tokens that are padding."""
        angles = self._angles(tokens)
        overlaps = self._overlaps(angles, backend, mask)
        attended = combine(self.value(angles), overlaps)  # Eq. 24
        pooled = combine(attended, self._pooling_weights(overlaps, mask)[..., None, :])  # Eq. 25
        output = self.feed_forward_circuit.applied_to(pooled, self.feed_forward)  # Eq. 26
        return self.readout(output, backend)[..., 0, :]  # Eqs. 27-28

    def attention(
        self, tokens: Tokens, backend: Backend = EXACT, *, mask: Padding = None
    ) -> Float[Array, "*batch tokens keys"]:
        """Each token's attention over the keys. Rows sum to 1 (Eq. 17)."""
        overlaps = self._overlaps(self._angles(tokens), backend, mask)
        return overlaps / overlaps.sum(-1, keepdims=True)

    def _pooling_weights(self, overlaps: Array, mask: Padding) -> Float[Array, "*#batch tokens"]:
        if isinstance(self.pooling, AttentionPooling):
            return self.pooling(overlaps, mask)
        return self.pooling if mask is None else self.pooling * mask

    def _overlaps(self, angles: Tokens, backend: Backend, mask: Padding) -> Float[Array, "*batch tokens keys"]:
        if self.uniform_attention:
            return jnp.ones((*angles.shape[:-1], self.key(angles).shape[-1]), self.feed_forward.dtype)
        return backend.overlap(self.query(angles), self.key(angles))  # Eqs. 7, 10 and 15

    def _angles(self, tokens: Tokens) -> Tokens:
        if tokens.shape[-2:] != self.token_shape:
            raise ValueError(f"Expected tokens whose last axes are {self.token_shape}, but got shape {tokens.shape}.")
        if (n_angles := self.query.circuit.n_features) > tokens.shape[-1]:  # the features repeat in turn
            tokens = jnp.tile(tokens, -(-n_angles // tokens.shape[-1]))[..., :n_angles]
        angles = tokens if self.scale is None or self.offset is None else tokens * self.scale + self.offset
        return angles if self.positions is None else angles + self.positions()


class EQSAM(_OverlapAttention):
    """Tokens attend to trainable memory states, in time linear in their number.

    Args:
        n_qubits: n, which is also the width of a token, unless `embedding` or `dense_encoding` says otherwise.
        n_memories: S, the number of key and value states.
        n_tokens: N.
        n_classes: C.
        n_targets: in place of `n_classes`, give this many real values.
        n_layers: L, the layers of each embedding.
        n_ffn_layers: the layers of the feed-forward circuit.
        embedding, feed_forward: your own circuits, in place of the paper's. The embedding's features are a token's.
        free_memories: train the memories' amplitudes, not the angles of an embedding as the paper does.
        dense_encoding: every Rx and Ry of the embedding reads a feature, in turn. The paper has one for each qubit.
        token_width: with `dense_encoding`, the features of a token. By default, one for each of those rotations.
        trainable_scale: give each token's angles a trainable scale and offset. The paper has neither.
        shared_embedding: one scale and offset for all tokens, with sinusoidal positions.
        pooling_sharpness: above 0, tokens are pooled by a softmax of their overlaps, which starts this sharp.
            With 0, each place has a trainable weight, as in the paper.
        temperature: give two or three classes a trainable temperature, as more always have. The paper has none.
        entangle: False is an ablation with as many weights, in which the embeddings and the feed-forward circuit have
            one-qubit gates only. Free memories and the LCU stay.
        product_states: a stronger ablation with fewer weights, which drops those circuits' two-qubit gates, and makes
            free memories product states too.
        uniform_attention: an ablation, in which all keys weigh the same. EQSAM then cannot see its input.
        key: seeds the initial weights.
    """


class Pairwise(_OverlapAttention):
    """Tokens attend to each other, in quadratic time. The arguments are `EQSAM`'s, but for the memories'."""

    def __init__(self, **sizes: Any) -> None:
        super().__init__(n_memories=None, free_memories=False, **sizes)

    def _overlaps(self, angles: Tokens, backend: Backend, mask: Padding) -> Float[Array, "*batch tokens keys"]:
        overlaps = super()._overlaps(angles, backend, mask)
        return overlaps if mask is None else overlaps * mask[..., None, :]
