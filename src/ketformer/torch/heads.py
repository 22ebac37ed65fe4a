"""What `MultiheadAttention` computes between its projections. The heads are a batch axis of one single-head layer."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.backends import Backend
from ketformer.engine.attention import Mask, softmax_attention
from ketformer.engine.dense import normalised, product
from ketformer.nn import EQSAMAttention, FidelityAttention, Initial, PhotonicAttention
from ketformer.nn.attention import Attention, Tokens

Attend = Callable[[Array | None, Mask], Array]  # as `Attention.attend`: mixes values, or with None gives the weights


def _ratio(numerator: Array, denominator: Array) -> Array:
    return numerator / jnp.where(denominator > 0, denominator, 1)


class Heads(eqx.Module):
    @abstractmethod
    def compare(self, queries: Tokens, keys: Tokens, values: Tokens, backend: Backend) -> tuple[Attend, Tokens]:
        """How the queries attend to the keys, and the values that they are to mix."""

    def __call__(
        self,
        queries: Tokens,
        backend: Backend,
        *,
        keys: Tokens,
        values: Tokens,
        bias: Float[Array, "*#batch #tokens sources"] | None,
        causal: bool,
        dropout: Float[Array, "*batch tokens sources"] | None,
        with_weights: bool,
    ) -> Array:
        """The mixed values, followed on the last axis by the weights if they are wanted.

        `bias` adds to the logarithm of each score, as a float mask does in PyTorch. `dropout` multiplies the weights.
        """
        attend, values = self.compare(queries, keys, values, backend)
        mask, factors = Mask(None, causal), None
        if bias is not None:
            highest = lax.stop_gradient(bias.max(-1, keepdims=True, initial=jnp.finfo(bias.dtype).min))
            factors = jnp.exp(bias - highest)
            mask = Mask(factors[..., None, :, :] > 0, causal)

        def mix(values: Array | None) -> Array:
            return attend(None if values is None else values[..., None, :, :], mask)[..., 0, :, :]

        if not with_weights and dropout is None and mask.is_by_key:  # then the weights are never built whole
            if factors is None:
                return mix(values)
            mixed = mix(jnp.concatenate([values, jnp.ones_like(values[..., :1])], -1) * factors.mT)
            return _ratio(mixed[..., :-1], mixed[..., -1:])
        weights = mix(None)
        if factors is not None:
            weights = _ratio(weights * factors, jnp.sum(weights * factors, -1, keepdims=True))
        if dropout is not None:
            weights *= dropout
        mixed = product(weights, values)
        return jnp.concatenate([mixed, weights], -1) if with_weights else mixed


class PairwiseHeads(Heads):
    """A circuit scores each pair of a query and a key."""

    layer: Attention

    def __init__(self, layer: Callable[..., Attention], width: int, *, key: PRNGKeyArray, **sizes: Any) -> None:
        if "n_memories" in sizes:
            raise ValueError('n_memories is a setting of kind="eqsam" only.')
        whole = layer(width, n_heads=1, key=key, **sizes)
        self.layer = eqx.tree_at(lambda own: own.value, whole, None)  # the values come projected

    def compare(self, queries: Tokens, keys: Tokens, values: Tokens, backend: Backend) -> tuple[Attend, Tokens]:
        return partial(self.layer.attend, queries, keys, backend=backend), values


class MemoryHeads(Heads):
    """Circuits compare tokens with memories only, so their number is linear in the length.

    Each source adds EQSAM's output for its key to its value. EQSAM pools those with fixed weights (Eq. 25). Here each
    query has its own weights, which favour the sources whose overlaps with the memories correlate with the query's.
    """

    layer: EQSAMAttention
    log_sharpness: Float[Array, ""]

    def __init__(self, width: int, *, key: PRNGKeyArray, **sizes: Any) -> None:
        initial = Initial(key)
        self.layer, self.log_sharpness = EQSAMAttention(width, n_heads=1, key=initial, **sizes), initial.constant(1.0)

    def compare(self, queries: Tokens, keys: Tokens, values: Tokens, backend: Backend) -> tuple[Attend, Tokens]:
        n_queries, overlaps = queries.shape[-2], self.layer.overlaps(jnp.concatenate([queries, keys], -2), backend)
        of_queries, of_keys = jnp.split(normalised(overlaps), [n_queries], -2)
        scale = jnp.exp(self.log_sharpness) / overlaps.shape[-1]
        recalled = self.layer.recall(overlaps[..., n_queries:, :], backend)
        return partial(softmax_attention, scale * of_queries, of_keys), values + recalled


KINDS: dict[str, Callable[..., Heads]] = {
    "photonic": partial(PairwiseHeads, PhotonicAttention),
    "eqsam": MemoryHeads,
    "swap": partial(PairwiseHeads, FidelityAttention),
}
