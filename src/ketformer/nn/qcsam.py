"""A reconstruction of QCSAM (Chen, Zhao, Feng, Tang, Lin, Huang: Quantum complex-valued self-attention model)."""

from typing import ClassVar

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Complex, Float, PRNGKeyArray

from ketformer.backends import EXACT, Backend
from ketformer.circuit import ParametricCircuit, State, combine, templates
from ketformer.circuit.templates.preparation import magnitude
from ketformer.nn.attention import Tokens
from ketformer.nn.heads import Padding
from ketformer.nn.initial import Initial
from ketformer.nn.own_circuits import AnyCircuit, as_embedding, as_feed_forward
from ketformer.nn.readout import Readout, TargetReadout, readout

_SMALLEST_SCORE = 1e-9


class QCSAM(eqx.Module):
    """Attention weights are the complex numbers <key|query>, and complex weights add up tokens and heads.

    Args:
        n_qubits: also the width of a token.
        n_layers, n_ffn_layers: of each embedding, and of the feed-forward circuit.
        embedding, feed_forward: your own circuits in their place. The embedding's features are then a token's.
        uniform_attention: an ablation, in which all tokens weigh the same.
    """

    query: Float[Array, "heads 1 weights"]
    key: Float[Array, "heads 1 weights"]
    value: Float[Array, "heads 1 weights"]
    token_weights: Float[Array, "2 heads tokens"]  # real and imaginary parts
    head_weights: Float[Array, "2 heads"]
    feed_forward: Float[Array, " weights"]
    readout: Readout | TargetReadout
    embedding: ParametricCircuit = eqx.field(static=True, repr=False)
    feed_forward_circuit: ParametricCircuit = eqx.field(static=True, repr=False)
    uniform_attention: bool = eqx.field(static=True)

    circuit_weights: ClassVar[tuple[str, ...]] = (
        "query",
        "key",
        "value",
        "token_weights",
        "head_weights",
        "feed_forward",
    )

    def __init__(
        self,
        *,
        n_tokens: int,
        n_classes: int | None = None,
        n_targets: int | None = None,
        n_qubits: int = 4,
        n_heads: int = 1,
        n_layers: int = 3,
        n_ffn_layers: int = 1,
        embedding: AnyCircuit = None,
        feed_forward: AnyCircuit = None,
        uniform_attention: bool = False,
        key: PRNGKeyArray,
    ) -> None:
        initial, self.uniform_attention = Initial(key), uniform_attention
        embedding = templates.embedding(n_qubits, n_layers) if embedding is None else embedding
        feed_forward = templates.feed_forward(n_qubits, n_ffn_layers) if feed_forward is None else feed_forward
        self.embedding = as_embedding(embedding, n_qubits)
        self.feed_forward_circuit = as_feed_forward(feed_forward, n_qubits)
        self.query, self.key, self.value = (initial.normal(n_heads, 1, self.embedding.n_weights) for _ in "qkv")
        self.token_weights, self.head_weights = (
            jnp.stack([initial.constant(part, *shape) for part in (1.0, 0.0)])
            for shape in ((n_heads, n_tokens), (n_heads,))
        )
        self.feed_forward = initial.normal(self.feed_forward_circuit.n_weights)
        self.readout = readout(n_classes, n_targets, n_qubits, initial)

    def __call__(self, tokens: Tokens, backend: Backend = EXACT, *, mask: Padding = None) -> Array:
        pooling = lax.complex(*self.token_weights) * (1 if mask is None else mask[..., None, :])
        attended = combine(self._values(tokens), _side_by_side(self.scores(tokens, backend, mask=mask)))
        heads = combine(attended, _side_by_side(pooling[..., None, :]))
        joined = heads if len(self.value) == 1 else combine(heads, lax.complex(*self.head_weights)[None])
        return self.readout(self.feed_forward_circuit.applied_to(joined, self.feed_forward), backend)[..., 0, :]

    def scores(
        self, tokens: Tokens, backend: Backend = EXACT, *, mask: Padding = None
    ) -> Complex[Array, "*batch heads tokens tokens"]:
        queries, keys = (self.embedding.prepare(tokens[..., None, :, :], own) for own in (self.query, self.key))
        if self.uniform_attention:
            scores = jnp.ones((*queries.shape, queries.shape[-1]), self.query.dtype)
        else:
            scores = backend.inner(queries, keys)
        return scores if mask is None else scores * mask[..., None, None, :]

    def attention(self, tokens: Tokens, backend: Backend = EXACT, *, mask: Padding = None) -> Array:
        """The weights' magnitudes, averaged over heads."""
        sizes = magnitude(self.scores(tokens, backend, mask=mask)).mean(-3)
        sizes += _SMALLEST_SCORE * (1 if mask is None else mask[..., None, :])
        return sizes / sizes.sum(-1, keepdims=True)

    def _values(self, tokens: Tokens) -> State:
        """Those of all heads on one axis, since the last sum runs over them all."""
        n_heads, n_tokens = len(self.value), tokens.shape[-2]
        weights = self.value[0, 0] if n_heads == 1 else jnp.repeat(self.value[:, 0], n_tokens, 0)
        return self.embedding.prepare(jnp.tile(tokens, (n_heads, 1)), weights)


def _side_by_side(blocks: Complex[Array, "*batch heads rows columns"]) -> Array:
    """The heads' matrices along the diagonal of one."""
    *batch, n_heads, n_rows, n_columns = blocks.shape
    spread = blocks[..., None, :] * np.eye(n_heads, dtype=np.int8)[:, None, :, None]
    return spread.reshape(*batch, n_heads * n_rows, n_heads * n_columns)
