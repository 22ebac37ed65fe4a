"""Attention whose score is exp(-(x - y)^T G (x - y) / 2), for a metric G. PGKET and GKSAM differ only in G."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from ketformer.engine.attention.expansion import bounded, centre_shares, expanded
from ketformer.engine.attention.masks import Mask
from ketformer.engine.attention.softmax import is_for_kernels, softmax_attention
from ketformer.engine.dense import product

Metric = Float[Array, "... depth depth"]


def gaussian_logits(
    metric: Metric, queries: Float[Array, "... queries depth"], keys: Float[Array, "... keys depth"]
) -> Float[Array, "... queries keys"]:
    """The logarithm of every score, from differences, so that a token's score with itself is exactly 1."""
    x, y = bounded(queries), bounded(keys)
    gx = product(x, metric)
    gy = gx if queries is keys else product(y, metric)
    return -0.5 * jnp.sum((x[..., None, :] - y[..., None, :, :]) * (gx[..., None, :] - gy[..., None, :, :]), -1)


def gaussian_attention(
    metric: Metric,
    queries: Float[Array, "... queries depth"],
    keys: Float[Array, "... keys depth"],
    values: Float[Array, "... keys width"] | None,
    mask: Mask,
) -> Float[Array, "... queries width"]:
    """Mix `values` by each query's normalised scores, or with None, return those."""
    if metric.shape[-2:] != (keys.shape[-1],) * 2:
        raise ValueError(f"A metric {metric.shape} does not match keys {keys.shape}.")
    if values is not None and is_for_kernels(queries, keys, values, mask, metric):
        from ketformer.engine.attention.batch_call import attend

        if (output := attend(queries, keys, values, mask, metric)) is not None:
            return output
    x, gy, bias = expanded(metric, queries, keys, centre_shares(keys, mask))
    return softmax_attention(x, gy, values, mask, bias, symmetric=queries is keys)
