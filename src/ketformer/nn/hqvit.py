"""HQViT (Zhang, Zhao, Zhou, Feng: Hybrid quantum vision transformer for image classification)."""

from functools import cache
from typing import ClassVar, Literal

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.backends import EXACT, Backend
from ketformer.circuit import Circuit, ParametricCircuit, State, from_amplitudes, templates
from ketformer.circuit.templates.multiplexing import index_wires
from ketformer.circuit.templates.preparation import padded
from ketformer.engine.dense import product
from ketformer.nn.attention import Tokens
from ketformer.nn.dense import Affine, LayerNorm
from ketformer.nn.heads import Padding, linear_head, mean_token
from ketformer.nn.initial import Initial
from ketformer.nn.own_circuits import AnyCircuit, as_ansatz

Pooling = Literal["mean", "flatten"]

_INITIAL_SPREAD = 0.1


@cache
def _ansatz(n: int, depth: int) -> Circuit:
    layer = templates.rotations(n, "rx", "ry", "rx").then(templates.cnot_ring(n))
    return layer.repeated(depth).then(templates.rotations(n, "ry"))


class SwapTestAttention(eqx.Module):
    """All tokens are one state. A SWAP test of its patch qubits, with its index qubits read, gives every score.

    Args:
        depth: the layers of the query, key and value circuits.
        ansatz: your own circuit in their place, on log2(width) qubits.
        rescale: multiply scores by tokens ** 2 and values by tokens * width. Without, attention is almost uniform.
        uniform_attention: an ablation, in which all tokens weigh the same.
        classical_values: an ablation, in which a value is the tanh of a token's features, each with a trainable scale.
    """

    query: Float[Array, " weights"]
    key: Float[Array, " weights"]
    value: Float[Array, " weights"]
    ansatz: ParametricCircuit = eqx.field(static=True, repr=False)
    rescale: bool = eqx.field(static=True)
    uniform_attention: bool = eqx.field(static=True)
    classical_values: bool = eqx.field(static=True)

    circuit_weights: ClassVar[tuple[str, ...]] = "query", "key", "value"

    def __init__(
        self,
        width: int,
        *,
        depth: int = 2,
        ansatz: AnyCircuit = None,
        rescale: bool = True,
        uniform_attention: bool = False,
        classical_values: bool = False,
        key: PRNGKeyArray | Initial,
    ) -> None:
        initial, n_qubits = Initial.of(key), max(1, index_wires(width))
        self.ansatz = as_ansatz(_ansatz(n_qubits, depth) if ansatz is None else ansatz, n_qubits)
        self.query, self.key, self.value = (initial.normal(self.ansatz.n_weights, std=_INITIAL_SPREAD) for _ in "qkv")
        if classical_values:
            self.value = jnp.ones(width, self.value.dtype)
        self.rescale, self.uniform_attention, self.classical_values = rescale, uniform_attention, classical_values

    def __call__(self, tokens: Tokens, backend: Backend = EXACT, *, mask: Padding = None) -> Tokens:
        values = self._values(tokens, backend, mask)
        return product(self.attention(tokens, backend, mask=mask), values)

    def attention(self, tokens: Tokens, backend: Backend = EXACT, *, mask: Padding = None) -> Array:
        scale = self._count(tokens, mask) ** 2 if self.rescale else 1
        allowed = None if mask is None else mask[..., None, :]
        return jax.nn.softmax(self.scores(tokens, backend, mask=mask) * scale, where=allowed)

    def scores(self, tokens: Tokens, backend: Backend = EXACT, *, mask: Padding = None) -> Array:
        n_tokens = tokens.shape[-2]
        if self.uniform_attention:
            return jnp.zeros((*tokens.shape[:-1], n_tokens), self.query.dtype)
        queries, keys = (self._state(tokens, weights, mask) for weights in (self.query, self.key))
        scores = backend.partial_overlap(queries, keys, self.ansatz.n_qubits, resolved=True)
        return scores[..., 0, 0, :n_tokens, :n_tokens]

    def _values(self, tokens: Tokens, backend: Backend, mask: Padding) -> Tokens:
        if self.classical_values:
            return jnp.tanh(tokens * self.value)
        state, (n_tokens, width) = self._state(tokens, self.value, mask), tokens.shape[-2:]
        probabilities = backend.probabilities(state, range(state.n_qubits))
        values = probabilities.reshape(*tokens.shape[:-2], 2**self.ansatz.n_qubits, -1)[..., :width, :n_tokens].mT
        return values * (self._count(tokens, mask) * width if self.rescale else 1)

    def _state(self, tokens: Tokens, weights: Array, mask: Padding) -> State:
        """The patch qubits come first, and then the index qubits."""
        tokens = tokens if mask is None else jnp.where(mask[..., None], tokens, 0)
        grid = padded(padded(tokens, self.ansatz.n_qubits).mT, index_wires(tokens.shape[-2]))
        state = from_amplitudes(grid.reshape(*grid.shape[:-2], 1, -1))
        return state.then(Circuit(state.n_qubits, self.ansatz.circuit.gates), self.ansatz.angles_for(weights))

    def _count(self, tokens: Tokens, mask: Padding) -> Array | int:
        return tokens.shape[-2] if mask is None else mask.sum(-1)[..., None, None]


class _Block(eqx.Module):
    attention: SwapTestAttention
    layers: tuple[Affine, Affine]
    norms: tuple[LayerNorm, LayerNorm]

    def __call__(self, x: Tokens, backend: Backend, mask: Padding) -> Tokens:
        x = self.norms[0](x + self.attention(x, backend, mask=mask))
        return self.norms[1](x + self.layers[1](jax.nn.gelu(self.layers[0](x))))


class HQViT(eqx.Module):
    """Transformer blocks around `SwapTestAttention`, which takes the arguments that are not listed here.

    Args:
        n_layers: the blocks.
        pooling: the paper's "mean" of the tokens cannot see their order, and "flatten" can.
    """

    blocks: list[_Block]
    head: Affine
    pooling: Pooling = eqx.field(static=True)

    def __init__(
        self,
        *,
        n_tokens: int,
        token_width: int,
        n_classes: int | None = None,
        n_targets: int | None = None,
        n_layers: int = 2,
        pooling: Pooling = "mean",
        depth: int = 2,
        ansatz: AnyCircuit = None,
        rescale: bool = True,
        uniform_attention: bool = False,
        classical_values: bool = False,
        key: PRNGKeyArray,
    ) -> None:
        initial, width, self.pooling = Initial(key), token_width, pooling
        ablations = {"uniform_attention": uniform_attention, "classical_values": classical_values}
        self.blocks = [
            _Block(
                SwapTestAttention(width, depth=depth, ansatz=ansatz, rescale=rescale, **ablations, key=initial),
                (Affine(width, width, initial), Affine(width, width, initial)),
                (LayerNorm(width, initial), LayerNorm(width, initial)),
            )
            for _ in range(n_layers)
        ]
        self.head = linear_head(width * (n_tokens if pooling == "flatten" else 1), n_classes, n_targets, initial)

    def __call__(self, tokens: Tokens, backend: Backend = EXACT, *, mask: Padding = None) -> Array:
        for block in self.blocks:
            tokens = block(tokens, backend, mask)
        if self.pooling == "mean":
            return self.head(mean_token(tokens, mask))
        tokens = tokens if mask is None else jnp.where(mask[..., None], tokens, 0)
        return self.head(tokens.reshape(*tokens.shape[:-2], -1))

    def attention(self, tokens: Tokens, backend: Backend = EXACT, *, mask: Padding = None) -> Array:
        """The first block's weights."""
        return self.blocks[0].attention.attention(tokens, backend, mask=mask)
