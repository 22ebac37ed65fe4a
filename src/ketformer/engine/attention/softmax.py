"""Softmax attention, on the path that suits its size."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ketformer.engine.attention.blocks import attend_in_blocks, matmul
from ketformer.engine.attention.masks import Mask
from ketformer.engine.native import MAX_ROW, runs_kernels


def is_for_kernels(queries: Array, keys: Array, values: Array, mask: Mask, *others: Array) -> bool:
    """Kernels check nothing, so this also refuses shapes that do not match."""
    arrays, n_keys = (queries, keys, values, *others), keys.shape[-2]
    if queries.shape[-1] != keys.shape[-1] or n_keys != values.shape[-2]:
        raise ValueError(f"Queries {queries.shape}, keys {keys.shape} and values {values.shape} do not match.")
    if mask.allowed is not None and mask.allowed.shape[-2:] not in ((1, n_keys), (queries.shape[-2], n_keys)):
        raise ValueError(f"A mask {mask.allowed.shape} does not match queries {queries.shape} and keys {keys.shape}.")
    return all(array.size and array.shape[-1] <= MAX_ROW for array in arrays) and runs_kernels(*arrays)


def _on_long_kernel(queries: Array, keys: Array, values: Array, mask: Mask, bias: Array, symmetric: bool) -> Array:
    """It takes one batch axis, and a bias of minus infinity for a mask."""
    from ketformer.engine.attention.long_call import attend

    arrays = queries, keys, values, bias if mask.allowed is None else jnp.where(mask.allowed, bias, -jnp.inf)
    shape = jnp.broadcast_shapes(*(array.shape[:-2] for array in arrays))
    flat = (jnp.broadcast_to(array, (*shape, *array.shape[-2:])).reshape(-1, *array.shape[-2:]) for array in arrays)
    output = attend(mask.causal, symmetric and mask.allowed is None and not mask.causal, *flat)
    return output.reshape(*shape, queries.shape[-2], values.shape[-1])


def _on_batch_kernel(queries: Array, keys: Array, values: Array, mask: Mask, bias: Array | None) -> Array | None:
    from ketformer.engine.attention.batch_call import attend

    if bias is not None:  # it becomes one more feature
        queries = jnp.append(queries, jnp.ones_like(queries[..., :1]), -1)
        keys = jnp.append(keys, bias[..., None], -1)
    return attend(queries, keys, values, mask)


def softmax_attention(
    queries: Float[Array, "... queries depth"],
    keys: Float[Array, "*shape keys depth"],
    values: Float[Array, "... keys width"] | None,
    mask: Mask,
    bias: Float[Array, "*shape keys"] | None = None,
    symmetric: bool = False,
) -> Float[Array, "... queries width"]:
    """softmax(queries @ keys.T + bias) @ values, or the weights alone if `values` is None.

    `symmetric` promises Gaussian self-attention: each pair's score, relative to a token's own, is the same both ways.
    """
    if bias is not None and bias.shape != keys.shape[:-1]:
        raise ValueError(f"Expected a bias for each of the keys {keys.shape}, but got {bias.shape}.")
    row = jnp.zeros((1, keys.shape[-2]), keys.dtype) if bias is None else bias[..., None, :]
    if values is not None and is_for_kernels(queries, keys, values, mask, row[..., :1]):
        if (output := _on_batch_kernel(queries, keys, values, mask, bias)) is not None:
            return output
        if mask.is_by_key:
            return _on_long_kernel(queries, keys, values, mask, row, symmetric)

    def weigh(queries: Array, _: Array | int, allowed: Array | None) -> Array:
        return jax.nn.softmax(matmul(queries, keys.mT) + row, where=allowed)

    return attend_in_blocks(weigh, queries, keys, values, mask)
