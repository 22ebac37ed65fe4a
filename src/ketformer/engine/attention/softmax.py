"""Softmax attention, on the path that suits its size."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from ketformer.engine.attention.blocks import FEW_PAIRS, attend_in_blocks, matmul, samples_last, softmax
from ketformer.engine.attention.masks import Mask
from ketformer.engine.native import runs_kernels

_KERNEL_TOKENS = 12  # fewer queries or keys would leave most of the kernel's lanes empty


def _products(queries: Array, keys: Array) -> Array:
    if queries.shape[-2] * keys.shape[-2] > FEW_PAIRS:
        return matmul(queries, keys.mT)
    queries, keys = samples_last(queries, keys)
    return jnp.sum(keys[:, :, None] * queries[:, None], 0).T


def softmax_attention(
    queries: Float[Array, "... queries depth"],
    keys: Float[Array, "... keys depth"],
    values: Float[Array, "... keys width"] | None,
    mask: Mask,
    bias: Float[Array, "... keys"] | None = None,
) -> Float[Array, "... queries width"]:
    """softmax(queries @ keys.T + bias) @ values, or the weights alone if `values` is None."""
    is_long = min(queries.shape[-2], keys.shape[-2]) >= _KERNEL_TOKENS and queries.size > 0
    if values is not None and is_long and mask.is_by_key and runs_kernels(queries, keys, values):
        from ketformer.engine.attention.call import on_kernel

        bias = jnp.zeros(keys.shape[-2], keys.dtype) if bias is None else bias
        if mask.allowed is not None:
            bias = jnp.where(mask.allowed[..., 0, :], bias, -jnp.inf)
        return on_kernel(queries, keys, values, bias, mask.causal)

    def weigh(queries: Array, _: Array | int, allowed: Array | None) -> Array:
        logits = _products(queries, keys)
        return softmax(logits if bias is None else logits + bias[..., None, :], allowed)

    return attend_in_blocks(weigh, queries, keys, values, mask)
