"""A Gaussian score as a dot product and a bias: -(x - y) G (x - y) / 2 = x G y - y G y / 2 - x G x / 2.

The query's own square cancels in the softmax. What is left cancels badly far from the origin, so that moves to a point
among the keys.
"""

import jax.numpy as jnp
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from ketformer.engine.attention.masks import Mask
from ketformer.engine.dense import product


def largest_feature(dtype: DTypeLike) -> float:
    """Up to this size, squared distances stay finite."""
    return float(jnp.finfo(dtype).max) ** 0.4


def bounded(tokens: Array) -> Array:
    limit = jnp.asarray(largest_feature(tokens.dtype), tokens.dtype)
    return lax.clamp(-limit, tokens, limit)


def centre_shares(keys: Array, mask: Mask) -> Float[Array, "... 1 keys"]:
    """The centre is the keys' mean. Under a causal mask it is the first key, so that no later one can leave a trace."""
    seen = jnp.ones((1, keys.shape[-2]), bool) if mask.allowed is None else mask.allowed.any(-2, keepdims=True)
    counted = seen & (jnp.cumsum(seen, -1) == 1) if mask.causal else seen
    return (counted / jnp.maximum(counted.sum(-1, keepdims=True), 1)).astype(keys.dtype)


def expanded(metric: Array, queries: Array, keys: Array, shares: Array) -> tuple[Array, Array, Array]:
    """The queries, keys and bias of the softmax attention that equals Gaussian attention."""
    y, info = bounded(keys), jnp.finfo(keys.dtype)
    centre = lax.stop_gradient(jnp.sum(y * shares.mT, -2, keepdims=True))
    # Rounding it keeps XLA from fusing the mean into each use, which could give queries and keys different centres.
    centre = lax.reduce_precision(centre, info.nexp, info.nmant - 1)
    y -= centre
    x, gy = y if queries is keys else bounded(queries) - centre, product(y, metric)
    return x, gy, -0.5 * jnp.sum(gy * y, -1)
