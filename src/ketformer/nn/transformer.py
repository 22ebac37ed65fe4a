"""The encoder and decoder of PGKET's Fig. 2, around any attention layer, and the model of a sample made from them."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Literal

import equinox as eqx
import jax
from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.backends import EXACT, Backend
from ketformer.engine.dense import linear, normalised
from ketformer.nn.attention import Allowed, Attention, SoftmaxAttention, Tokens, UniformAttention
from ketformer.nn.dense import FeedForward, matrix
from ketformer.nn.heads import n_outputs
from ketformer.nn.initial import Initial
from ketformer.nn.positions import ScaledPositions

_INITIAL_GAIN = 0.3


class EncoderBlock(eqx.Module):
    """Eqs. 21-24."""

    attention: Attention
    feed_forward: FeedForward

    def __call__(self, x: Tokens, backend: Backend, mask: Allowed | None = None) -> Tokens:
        return self.feed_forward(normalised(x, self.attention(x, backend, mask=mask)))


class DecoderBlock(eqx.Module):
    """Eqs. 25-26. Cross-attention reads the encoder's output; the paper's Eq. 26 would leave it unused."""

    masked_attention: Attention
    cross_attention: Attention
    feed_forward: FeedForward

    def __init__(self, width: int, n_heads: int, initial: Initial, sharpness: float, uniform: bool) -> None:
        self.masked_attention, self.cross_attention = (
            UniformAttention(width, n_heads=n_heads, key=initial)
            if uniform
            else SoftmaxAttention(width, n_heads=n_heads, sharpness=own, key=initial)
            for own in (1.0, sharpness)
        )
        self.feed_forward = FeedForward(width, initial)

    def __call__(self, y: Tokens, encoded: Tokens, mask: Allowed | None = None) -> Tokens:
        return self.finish(y, self.masked_attention(y, causal=True), encoded, mask)

    def finish(self, y: Tokens, attended: Tokens, encoded: Tokens, mask: Allowed | None) -> Tokens:
        """All that follows the masked attention."""
        y = normalised(y, attended)
        return self.feed_forward(normalised(y, self.cross_attention(y, sources=encoded, mask=mask)))


class Transformer(eqx.Module):
    """Encoder blocks, decoder blocks and the output layer. A subclass embeds its inputs."""

    encoder: list[EncoderBlock]
    decoder: list[DecoderBlock]
    head: Float[Array, "width outputs"]
    head_bias: Float[Array, " outputs"]

    attention_layer: ClassVar[Callable[..., Any]]

    def __init__(
        self,
        initial: Initial,
        head_width: int,
        *,
        n_modes: int = 16,
        n_heads: int = 1,
        n_layers: int = 1,
        n_decoder_layers: int = 1,
        n_decoder_heads: int | None = None,
        decoder_sharpness: float = 1.0,
        n_memories: int | None = None,
        query_map: bool = False,
        uniform_attention: bool | Literal["encoder"] = False,
    ) -> None:
        if min(n_layers, n_decoder_layers) < 1:
            raise ValueError(
                f"Both halves need a block, but got n_layers={n_layers}, n_decoder_layers={n_decoder_layers}."
            )
        own = partial(type(self).attention_layer, query_map=True) if query_map else type(self).attention_layer
        layer = UniformAttention if uniform_attention else own
        self.encoder = [
            EncoderBlock(
                layer(n_modes, n_heads=n_heads, n_memories=n_memories, key=initial), FeedForward(n_modes, initial)
            )
            for _ in range(n_layers)
        ]
        everywhere = uniform_attention not in (False, "encoder")
        self.decoder = [
            DecoderBlock(n_modes, n_decoder_heads or n_heads, initial, decoder_sharpness, everywhere)
            for _ in range(n_decoder_layers)
        ]
        self.head = matrix(initial, n_modes, head_width, _INITIAL_GAIN)
        self.head_bias = initial.constant(0.0, head_width)

    def encode(self, x: Tokens, backend: Backend, mask: Allowed | None = None) -> Tokens:
        for block in self.encoder:
            x = block(x, backend, mask)
        return x

    def decode(self, y: Tokens, encoded: Tokens, mask: Allowed | None = None) -> Float[Array, "*batch tokens outputs"]:
        for block in self.decoder:
            y = block(y, encoded, mask)
        return self.output(y)

    def output(self, y: Tokens) -> Float[Array, "*batch tokens outputs"]:
        return linear(y, self.head, self.head_bias)


class TokenTransformer(Transformer):
    """From tokens (..., n_tokens, token_width) to log-probabilities, or with `n_targets`, to real values.

    The decoder's one input is a learned query.

    Args:
        n_modes: the width inside the transformer.
        n_layers, n_decoder_layers: the encoder's and the decoder's blocks.
        n_heads, n_memories, query_map: see `PhotonicAttention`.
        n_decoder_heads: `n_heads` by default.
        decoder_sharpness: a factor on the logits of the decoder's cross-attention.
        shared_embedding: one embedding matrix for all tokens, as words need. Patches and columns each have their own.
        sinusoidal_positions: in place of a learned vector for each place, which a long sequence would overfit.
        uniform_attention: an ablation, in which every layer weighs all sources alike. With "encoder", the decoder keeps
            its softmax.
    """

    embedding: Float[Array, "*tokens token_width width"]
    positions: Float[Array, "tokens width"] | ScaledPositions
    query: Float[Array, "1 width"]
    classifies: bool = eqx.field(static=True)

    def __init__(
        self,
        *,
        n_tokens: int,
        token_width: int,
        n_classes: int | None = None,
        n_targets: int | None = None,
        shared_embedding: bool = False,
        sinusoidal_positions: bool = False,
        key: PRNGKeyArray,
        **sizes: Any,
    ) -> None:
        initial = Initial(key)
        super().__init__(initial, n_outputs(n_classes, n_targets), **sizes)
        self.classifies = n_targets is None
        width, copies = len(self.head), () if shared_embedding else (n_tokens,)
        self.embedding = initial.normal(*copies, token_width, width, std=token_width**-0.5)
        self.positions = (
            ScaledPositions(n_tokens, width, initial)
            if sinusoidal_positions
            else initial.normal(n_tokens, width, std=_INITIAL_GAIN)
        )
        self.query = initial.normal(1, width, std=_INITIAL_GAIN)

    def __call__(self, tokens: Tokens, backend: Backend = EXACT, *, mask: Allowed | None = None) -> Array:
        """`mask` is False for tokens that are padding."""
        outputs = self.decode(self.query, self.encode(self.embed(tokens), backend, mask), mask)[..., 0, :]
        return jax.nn.log_softmax(outputs) if self.classifies else outputs

    def attention(self, tokens: Tokens, backend: Backend = EXACT, *, mask: Allowed | None = None) -> Array:
        """The first encoder block's weights, averaged over heads."""
        return self.encoder[0].attention.attention(self.embed(tokens), backend, mask=mask).mean(-3)

    def embed(self, tokens: Float[Array, "*batch tokens token_width"]) -> Tokens:
        """Eq. 19."""
        positions = self.positions() if isinstance(self.positions, ScaledPositions) else self.positions
        return linear(tokens, self.embedding, positions)


class SoftmaxTransformer(TokenTransformer):
    """`PGKET` with ordinary `SoftmaxAttention` in its encoder."""

    attention_layer = SoftmaxAttention
