"""Attention whose score is exp(-(x - y)^T G (x - y) / 2), for a metric G. PGKET and GKSAM differ only in G."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from ketformer.engine.attention.masks import Mask
from ketformer.engine.attention.softmax import softmax_attention
from ketformer.engine.dense import product

Metric = Float[Array, "... depth depth"]


def _bounded(tokens: Array) -> Array:
    """Keep squared distances finite."""
    limit = jnp.asarray(float(jnp.finfo(tokens.dtype).max) ** 0.4, tokens.dtype)
    return lax.clamp(-limit, tokens, limit)


def gaussian_logits(
    metric: Metric, queries: Float[Array, "... queries depth"], keys: Float[Array, "... keys depth"]
) -> Float[Array, "... queries keys"]:
    """The logarithm of every score, from differences, so that a token's score with itself is exactly 1."""
    x, y = _bounded(queries), _bounded(keys)
    gx = product(x, metric)
    gy = gx if queries is keys else product(y, metric)
    return -0.5 * jnp.sum((x[..., None, :] - y[..., None, :, :]) * (gx[..., None, :] - gy[..., None, :, :]), -1)


def _centre(keys: Array, mask: Mask) -> Array:
    """A point among the keys. Under a causal mask it is the first key, so that no later one can leave a trace."""
    if mask.allowed is None:
        return keys[..., :1, :] if mask.causal else keys.mean(-2, keepdims=True)
    seen = mask.allowed.any(-2)
    shares = seen & (jnp.cumsum(seen, -1) == 1) if mask.causal else seen
    shares = (shares / jnp.maximum(shares.sum(-1, keepdims=True), 1)).astype(keys.dtype)
    return jnp.sum(keys * shares[..., None], -2, keepdims=True)


def gaussian_attention(
    metric: Metric,
    queries: Float[Array, "... queries depth"],
    keys: Float[Array, "... keys depth"],
    values: Float[Array, "... keys width"] | None,
    mask: Mask,
) -> Float[Array, "... queries width"]:
    """Mix `values` by each query's normalised scores, or with None, return those."""
    # The query's own square cancels in the softmax. What is left cancels badly far from the origin, so move that.
    y = _bounded(keys)
    # Rounding it keeps XLA from fusing the mean into each use, which could give queries and keys different centres.
    info = jnp.finfo(y.dtype)
    centre = lax.reduce_precision(lax.stop_gradient(_centre(y, mask)), info.nexp, info.nmant - 1)
    y -= centre
    x, gy = y if queries is keys else _bounded(queries) - centre, product(y, metric)
    return softmax_attention(x, gy, values, mask, bias=-0.5 * jnp.sum(gy * y, -1), symmetric=queries is keys)
