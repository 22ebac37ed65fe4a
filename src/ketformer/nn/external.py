"""External attention (Guo, Liu, Mu, Hu: Beyond self-attention), EQSAM's classical parent."""

import equinox as eqx
import jax
from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.backends import EXACT, Backend
from ketformer.engine.dense import linear
from ketformer.nn.attention import Tokens, join_heads, split_heads
from ketformer.nn.dense import Affine, matrix
from ketformer.nn.heads import Padding
from ketformer.nn.initial import Initial
from ketformer.nn.transformer import TokenTransformer

_EXPANSION = 4
_SMALLEST_SUM = 1e-9


class ExternalAttention(eqx.Module):
    """The authors' multi-head layer: 4 * n_heads heads share one pair of memories. It ignores the backend.

    Each memory's scores are normalised over the tokens first, so the layer cannot be causal.
    """

    expand: Affine
    memory_keys: Float[Array, "part memories"]  # a bias would cancel in the softmax
    memory_values: Float[Array, "memories part"]  # and here it would only add to `project`'s
    project: Affine

    def __init__(self, width: int, *, n_heads: int = 1, n_memories: int = 64, key: PRNGKeyArray | Initial) -> None:
        if min(width, n_heads, n_memories) < 1 or width % n_heads:
            raise ValueError(f"Expected memories, and a width that {n_heads} heads divide, but got the width {width}.")
        initial, part = Initial.of(key), width // n_heads
        self.expand = Affine(width, _EXPANSION * width, initial)
        self.memory_keys, self.memory_values = matrix(initial, part, n_memories), initial.normal(n_memories, part)
        self.project = Affine(_EXPANSION * width, width, initial)

    def __call__(self, tokens: Tokens, backend: Backend = EXACT, *, mask: Padding = None) -> Tokens:
        return self.project(join_heads(linear(self.attention(tokens, mask=mask), self.memory_values)))

    def attention(
        self, tokens: Tokens, backend: Backend = EXACT, *, mask: Padding = None
    ) -> Float[Array, "*batch heads tokens memories"]:
        expanded = self.expand(tokens)
        logits = linear(split_heads(expanded, expanded.shape[-1] // len(self.memory_keys)), self.memory_keys)
        weights = jax.nn.softmax(logits, -2, where=None if mask is None else mask[..., None, :, None])
        return weights / (_SMALLEST_SUM + weights.sum(-1, keepdims=True))


class ExternalTransformer(TokenTransformer):
    """`PGKET` with `ExternalAttention` in its encoder."""

    attention_layer = ExternalAttention
