"""GKSAM (Kashiwagi, Tsunoo, Watanabe: Gaussian kernelized self-attention), the classical twin of PGKET's attention."""

from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.backends import Backend
from ketformer.engine.attention import Mask, gaussian_attention
from ketformer.engine.dense import product
from ketformer.nn.attention import DistanceAttention, Tokens
from ketformer.nn.initial import Initial
from ketformer.nn.transformer import TokenTransformer


class GaussianAttention(DistanceAttention):
    """Scores are exp(-|W (x - y)|^2 / 2), with a free matrix W for each head. Arguments as in `PhotonicAttention`."""

    projection: Float[Array, "heads width width"]

    def __init__(
        self,
        n_modes: int,
        *,
        n_heads: int = 1,
        n_memories: int | None = None,
        query_map: bool = False,
        key: PRNGKeyArray | Initial,
    ) -> None:
        initial = Initial.of(key)
        super().__init__(n_modes, n_heads, n_memories, query_map, initial)
        self.projection = initial.normal(n_heads, n_modes, n_modes, std=1 / n_modes)

    def attend(self, tokens: Tokens, sources: Tokens, values: Array | None, mask: Mask, backend: Backend) -> Array:
        metric = product(self.projection.mT, self.projection)  # PGKET's Eq. 3
        return gaussian_attention(metric, *self.queries_and_keys(tokens, sources), values, mask)


class GKSAM(TokenTransformer):
    """`PGKET` with `GaussianAttention` in its encoder."""

    attention_layer = GaussianAttention
