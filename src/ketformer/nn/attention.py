"""What attention layers share (heads, values, masks and memories), and ordinary softmax attention."""

from abc import abstractmethod

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from ketformer.backends import EXACT, Backend
from ketformer.engine.attention import Mask, softmax_attention
from ketformer.engine.dense import linear
from ketformer.nn.dense import matrix
from ketformer.nn.initial import Initial

Tokens = Float[Array, "*batch tokens width"]
Allowed = Bool[Array, "*#batch sources"]
AllowedPairs = Bool[Array, "*#batch tokens sources"]


def split_heads(x: Tokens, n_heads: int) -> Float[Array, "*batch heads tokens width/heads"]:
    return x.reshape(*x.shape[:-1], n_heads, x.shape[-1] // n_heads).swapaxes(-2, -3)


def join_heads(x: Float[Array, "*batch heads tokens part"]) -> Tokens:
    return x.swapaxes(-2, -3).reshape(*x.shape[:-3], x.shape[-2], x.shape[-3] * x.shape[-1])


def _by_head(x: Float[Array, "*batch heads tokens inputs"], weights: Float[Array, "heads inputs outputs"]) -> Array:
    return linear(x.swapaxes(-2, -3), weights).swapaxes(-2, -3)


def for_each_head(tokens: Tokens, sources: Tokens) -> tuple[Array, Array]:
    """Add an axis for heads that all see the whole token. Self-attention stays one array, so that work is shared."""
    queries = tokens[..., None, :, :]
    return queries, queries if sources is tokens else sources[..., None, :, :]


def _checked_mask(name: str, mask: ArrayLike, shape: tuple[int, ...]) -> Array:
    mask = jnp.asarray(mask)
    if mask.dtype.kind == "f":
        raise ValueError(f"{name} holds True for what may be attended to and False for the rest, but got floats.")
    fits = all(own in (1, wanted) for own, wanted in zip(mask.shape[::-1], shape[::-1], strict=False))
    if not (fits and mask.ndim <= len(shape) and mask.shape[-1:] == shape[-1:]):
        raise ValueError(f"A {name} of shape {mask.shape} does not fit the shape {shape}.")
    return mask.astype(bool)


class Attention(eqx.Module):
    """The base of attention layers. A subclass says how tokens weigh sources."""

    value: Float[Array, "width width"] | Float[Array, "memories width"]
    output: Float[Array, "width width"] | None
    memory_keys: Float[Array, "memories width"] | None
    n_heads: int = eqx.field(static=True)

    def __init__(self, width: int, n_heads: int, n_memories: int | None, initial: Initial) -> None:
        if min(width, n_heads) < 1 or width % n_heads:
            raise ValueError(f"The width must be a multiple of the heads, but got {width} and n_heads={n_heads}.")
        if n_memories is not None and n_memories < 1:
            raise ValueError(f"n_memories must be None or at least 1, but got {n_memories}.")
        self.value = matrix(initial, width, width) if n_memories is None else initial.normal(n_memories, width)
        self.memory_keys = None if n_memories is None else initial.normal(n_memories, width)
        self.output = matrix(initial, width, width) if n_heads > 1 else None  # one head's would merge with `value`
        self.n_heads = n_heads

    @abstractmethod
    def attend(self, tokens: Tokens, sources: Tokens, values: Array | None, mask: Mask, backend: Backend) -> Array:
        """Mix `values` (..., heads, sources, any width) for each head and token, or with None, return the weights."""

    def __call__(
        self,
        tokens: Tokens,
        backend: Backend = EXACT,
        *,
        sources: Tokens | None = None,
        mask: Allowed | None = None,
        pair_mask: AllowedPairs | None = None,
        causal: bool = False,
    ) -> Tokens:
        """Any leading axes are a batch.

        Args:
            sources: another sequence to attend to, in place of `tokens`.
            mask: False for sources that are padding.
            pair_mask: False where a token may not see a source.
            causal: token i sees sources 0 to i only. A token that sees no source gets zeros.
        """
        tokens, sources, limits = self._arguments(tokens, sources, mask, pair_mask, causal)
        if self.memory_keys is not None:
            mixed = self.attend(tokens, sources, split_heads(self.value, self.n_heads), limits, backend)
        elif tokens.shape[-2] * self.n_heads < sources.shape[-2]:  # then mixing first is the cheaper order
            raw = self.attend(tokens, sources, sources[..., None, :, :], limits, backend)
            mixed = _by_head(raw, split_heads(self.value, self.n_heads))
        else:
            mixed = self.attend(
                tokens, sources, split_heads(linear(sources, self.value), self.n_heads), limits, backend
            )
        return join_heads(mixed) if self.output is None else linear(join_heads(mixed), self.output)

    def attention(
        self,
        tokens: Tokens,
        backend: Backend = EXACT,
        *,
        sources: Tokens | None = None,
        mask: Allowed | None = None,
        pair_mask: AllowedPairs | None = None,
        causal: bool = False,
    ) -> Float[Array, "*batch heads tokens sources"]:
        """The weights themselves, which a call never builds whole."""
        tokens, sources, limits = self._arguments(tokens, sources, mask, pair_mask, causal)
        return self.attend(tokens, sources, None, limits, backend)

    def _arguments(
        self, tokens: Tokens, sources: Tokens | None, mask: Allowed | None, pairs: AllowedPairs | None, causal: bool
    ) -> tuple[Tokens, Tokens, Mask]:
        tokens = self._checked("tokens", tokens)
        if self.memory_keys is not None:
            if sources is not None:
                raise ValueError("A layer with memories attends to them alone, so it takes no sources.")
            return tokens, self.memory_keys, Mask()  # tokens do not see each other, so no mask can matter
        own = sources is None
        sources = tokens if sources is None else self._checked("sources", sources)
        batch, allowed = jnp.broadcast_shapes(tokens.shape[:-2], sources.shape[:-2]), None
        if mask is not None:  # padding may hold anything, even NaN
            allowed = _checked_mask("mask", mask, (*batch, sources.shape[-2]))[..., None, :]
            sources = jnp.where(allowed.mT, sources, 0)
            tokens = jnp.where(allowed.mT | jnp.isfinite(tokens), tokens, 0) if own else tokens
        if pairs is not None:
            pairs = jnp.atleast_2d(_checked_mask("pair_mask", pairs, (*batch, tokens.shape[-2], sources.shape[-2])))
            allowed = pairs if allowed is None else pairs & allowed
        return tokens, sources, Mask(None if allowed is None else allowed[..., None, :, :], causal)

    def _checked(self, name: str, tokens: Tokens) -> Tokens:
        tokens, width = jnp.asarray(tokens), self.value.shape[-1]
        if tokens.ndim < 2 or tokens.shape[-1] != width or tokens.shape[-2] == 0:
            raise ValueError(f"Expected {name} of shape (..., at least one token, {width}), but got {tokens.shape}.")
        return tokens.astype(jnp.result_type(tokens, self.value))


class DistanceAttention(Attention):
    """The base of layers whose score falls with the distance from a query to a key."""

    query: Float[Array, "width width"] | None

    def __init__(self, width: int, n_heads: int, n_memories: int | None, query_map: bool, initial: Initial) -> None:
        super().__init__(width, n_heads, n_memories, initial)
        self.query = initial.constant(0.0, width, width) if query_map else None

    def queries_and_keys(self, tokens: Tokens, sources: Tokens) -> tuple[Array, Array]:
        """The map is added to the identity, so it starts from, and decays to, a search for similar tokens."""
        return for_each_head(tokens if self.query is None else tokens + linear(tokens, self.query), sources)


class UniformAttention(Attention):
    """An ablation: every source gets the same weight."""

    def __init__(
        self, width: int, *, n_heads: int = 1, n_memories: int | None = None, key: PRNGKeyArray | Initial
    ) -> None:
        super().__init__(width, n_heads, n_memories, Initial.of(key))

    def attend(self, tokens: Tokens, sources: Tokens, values: Array | None, mask: Mask, backend: Backend) -> Array:
        blank = jnp.zeros((self.n_heads, 1, 1), tokens.dtype)
        queries, keys = (blank + jnp.zeros_like(part[..., :1]) for part in for_each_head(tokens, sources))
        return softmax_attention(queries, keys, values, mask)


class SoftmaxAttention(Attention):
    """Scaled dot-product attention (PGKET's Eqs. 25-26). It is classical, so it ignores the backend.

    Args:
        sharpness: a fixed factor on the logits.
    """

    query: Float[Array, "width width"]
    key: Float[Array, "width width"]
    sharpness: float = eqx.field(static=True)

    def __init__(
        self,
        width: int,
        *,
        n_heads: int = 1,
        n_memories: int | None = None,
        sharpness: float = 1.0,
        key: PRNGKeyArray | Initial,
    ) -> None:
        initial = Initial.of(key)
        super().__init__(width, n_heads, n_memories, initial)
        self.query, self.key = matrix(initial, width, width), matrix(initial, width, width)
        self.sharpness = sharpness

    def attend(self, tokens: Tokens, sources: Tokens, values: Array | None, mask: Mask, backend: Backend) -> Array:
        if values is not None and tokens.shape == sources.shape and sources.shape[-2] == 1 and mask.allowed is None:
            return values  # a lone source gets all the weight
        factor = self.sharpness * (self.n_heads / len(self.query)) ** 0.5
        queries = split_heads(linear(tokens, self.query * factor), self.n_heads)
        if tokens.shape[-2] * self.n_heads < sources.shape[-2]:  # then moving the queries is the cheaper order
            queries = _by_head(queries, split_heads(self.key, self.n_heads).mT)
            if tokens.shape[-2] == 1 and not mask.causal and (values is None or values.shape[-3] == 1):
                as_tokens = queries.swapaxes(-2, -3)  # a lone token's heads then share one pass over the sources
                return softmax_attention(as_tokens, sources[..., None, :, :], values, mask).swapaxes(-2, -3)
            return softmax_attention(queries, sources[..., None, :, :], values, mask)
        return softmax_attention(queries, split_heads(linear(sources, self.key), self.n_heads), values, mask)
