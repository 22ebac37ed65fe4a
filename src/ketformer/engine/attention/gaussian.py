"""Attention whose score is exp(-(x - y)^T G (x - y) / 2), for a metric G. PGKET and GKSAM differ only in G."""

import math

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from ketformer.engine.attention.blocks import FEW_PAIRS, attend_in_blocks, matmul, samples_last, softmax
from ketformer.engine.attention.masks import Mask
from ketformer.engine.attention.softmax import softmax_attention


def _bounded(tokens: Array) -> Array:
    """Keep squared distances finite."""
    limit = float(jnp.finfo(tokens.dtype).max) ** 0.4
    return lax.clamp(jnp.asarray(-limit, tokens.dtype), tokens, jnp.asarray(limit, tokens.dtype))


def _times_metric(tokens: Array, metric: Array) -> Array:
    """With the samples last, for `gaussian_logits`."""
    if math.prod(metric.shape[:-2]) > 1:
        return samples_last(matmul(tokens, metric), tokens)[0]
    return jnp.tensordot(metric.reshape(metric.shape[-2:]), samples_last(tokens, metric)[0], 1, precision="highest")


def gaussian_logits(
    metric: Float[Array, "... depth depth"],
    queries: Float[Array, "... queries depth"],
    keys: Float[Array, "... keys depth"],
) -> Float[Array, "... queries keys"]:
    """The logarithm of every score, from differences, so that a token's score with itself is exactly 1."""
    queries, keys = (_bounded(queries),) * 2 if queries is keys else (_bounded(queries), _bounded(keys))
    rank = max(queries.ndim, keys.ndim, metric.ndim)
    metric = jnp.expand_dims(metric, range(rank - metric.ndim))
    x, y, _ = samples_last(queries, keys, metric)
    gx = _times_metric(queries, metric)
    gy = gx if queries is keys else _times_metric(keys, metric)
    return (-0.5 * jnp.sum((x[:, None] - y[:, :, None]) * (gx[:, None] - gy[:, :, None]), 0)).T


def _centre(keys: Array, mask: Mask) -> Array:
    """A point among the keys. Under a causal mask it is the first key, so that no later one can leave a trace."""
    seen = jnp.ones(keys.shape[-2], bool) if mask.allowed is None else mask.allowed.any(-2)
    shares = seen & (jnp.cumsum(seen, -1) == 1) if mask.causal else seen
    shares = (shares / jnp.maximum(shares.sum(-1, keepdims=True), 1)).astype(keys.dtype)
    return lax.stop_gradient(jnp.sum(keys * shares[..., None], -2, keepdims=True))


def gaussian_attention(
    metric: Float[Array, "... depth depth"],
    queries: Float[Array, "... queries depth"],
    keys: Float[Array, "... keys depth"],
    values: Float[Array, "... keys width"] | None,
    mask: Mask,
) -> Float[Array, "... queries width"]:
    """Mix `values` by each query's normalised scores, or with None, return those."""
    if queries.shape[-2] * keys.shape[-2] <= FEW_PAIRS:

        def weigh(queries: Array, _: Array | int, allowed: Array | None) -> Array:
            return softmax(gaussian_logits(metric, queries, keys), allowed)

        return attend_in_blocks(weigh, queries, keys, values, mask)
    # The query's own square cancels in the softmax. What is left cancels badly far from the origin, so move that.
    centre = _centre(_bounded(keys), mask)
    queries, keys = _bounded(queries) - centre, _bounded(keys) - centre
    scaled = matmul(keys, metric)
    return softmax_attention(queries, scaled, values, mask, bias=-0.5 * jnp.sum(scaled * keys, -1))
