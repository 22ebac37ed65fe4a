"""Softmax attention, on the path that suits its size."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ketformer.engine.attention.blocks import attend_in_blocks, matmul
from ketformer.engine.attention.masks import Mask
from ketformer.engine.native import MAX_ROW, runs_kernels
from ketformer.engine.native.gradients import with_kernels

_LONG = 12  # with fewer queries or keys, most of the long kernel's lanes would be empty


def _whole(queries: Array, keys: Array, values: Array, bias: Array) -> tuple[Array, Array]:
    weights = jax.nn.softmax(matmul(queries, keys.mT) + bias, where=bias > -jnp.inf)
    return matmul(weights, values), weights


def _on_kernels(
    queries: Array, keys: Array, values: Array, mask: Mask, bias: Array, is_long: bool, symmetric: bool
) -> Array:
    """Kernels take one batch axis, and a bias of minus infinity for a mask."""
    n_queries, n_keys = queries.shape[-2], keys.shape[-2]
    if queries.shape[-1] != keys.shape[-1] or not n_keys == values.shape[-2] == bias.shape[-1]:
        raise ValueError(f"Queries {queries.shape}, keys {keys.shape} and values {values.shape} do not match.")
    allowed = mask.allowed if is_long else mask.rows(jnp.arange(n_queries), n_keys)
    bias = bias if allowed is None else jnp.where(allowed, bias, -jnp.inf)
    arrays = queries, keys, values, bias if is_long else jnp.broadcast_to(bias, (*bias.shape[:-2], n_queries, n_keys))
    shape = jnp.broadcast_shapes(*(array.shape[:-2] for array in arrays))
    flat = (jnp.broadcast_to(array, (*shape, *array.shape[-2:])).reshape(-1, *array.shape[-2:]) for array in arrays)
    if is_long:
        from ketformer.engine.attention.long_call import attend

        output = attend(mask.causal, symmetric and allowed is None and not mask.causal, *flat)
    else:
        from ketformer.engine.attention.short_kernel import backward, forward

        output = with_kernels(_whole, forward, backward, *flat)
    return output.reshape(*shape, n_queries, values.shape[-1])


def softmax_attention(
    queries: Float[Array, "... queries depth"],
    keys: Float[Array, "... keys depth"],
    values: Float[Array, "... keys width"] | None,
    mask: Mask,
    bias: Float[Array, "... keys"] | None = None,
    symmetric: bool = False,
) -> Float[Array, "... queries width"]:
    """softmax(queries @ keys.T + bias) @ values, or the weights alone if `values` is None.

    `symmetric` promises Gaussian self-attention: each pair's score, relative to a token's own, is the same both ways.
    """
    row = jnp.zeros((1, keys.shape[-2]), keys.dtype) if bias is None else bias[..., None, :]
    is_long = min(queries.shape[-2], keys.shape[-2]) >= _LONG
    arrays = [queries, keys] if values is None else [queries, keys, values]
    is_served = (mask.is_by_key or not is_long) and all(array.size and array.shape[-1] <= MAX_ROW for array in arrays)
    if values is not None and is_served and runs_kernels(*arrays):
        return _on_kernels(queries, keys, values, mask, row, is_long, symmetric)

    def weigh(queries: Array, _: Array | int, allowed: Array | None) -> Array:
        return jax.nn.softmax(matmul(queries, keys.mT) + row, where=allowed)

    return attend_in_blocks(weigh, queries, keys, values, mask)
