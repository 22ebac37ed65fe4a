"""The XLA path: weigh a block of queries at a time, so that no tokens x tokens array is ever whole."""

import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from ketformer.engine.attention.masks import Mask

# (some queries, the block's number, what they may see) -> their weights
Weigh = Callable[[Array, Array | int, Bool[Array, "... #rows keys"] | None], Float[Array, "... rows keys"]]

FEW_PAIRS = 64  # up to here, plain sums with the samples last beat batched matrix products
_BLOCK_PAIRS = 2**22

matmul = partial(jnp.matmul, precision="highest")


def samples_last(*arrays: Array) -> list[Array]:
    """Reverse all axes, so that vector units run along the samples. The results still broadcast together."""
    rank = max(array.ndim for array in arrays)
    return [jnp.expand_dims(array, range(rank - array.ndim)).T for array in arrays]


def softmax(logits: Float[Array, "... rows keys"], allowed: Array | None) -> Float[Array, "... rows keys"]:
    if logits.shape[-2] * logits.shape[-1] > FEW_PAIRS:
        return jax.nn.softmax(logits, -1, where=allowed)
    if allowed is None:
        return jax.nn.softmax(logits.T, 0).T
    logits, allowed = samples_last(logits, allowed)
    return jax.nn.softmax(logits, 0, where=allowed).T


def _mix(weights: Float[Array, "... rows keys"], values: Float[Array, "... keys width"]) -> Array:
    if weights.shape[-2] * weights.shape[-1] > FEW_PAIRS:
        return matmul(weights, values)
    weights, values = samples_last(weights, values)
    return jnp.sum(values[:, :, None] * weights, 1).T


def attend_in_blocks(weigh: Weigh, queries: Array, keys: Array, values: Array | None, mask: Mask) -> Array:
    """Mix `values` by each query's weights, or with None, return the weights. The backward pass recomputes blocks."""
    n_queries, n_keys = queries.shape[-2], keys.shape[-2]
    pairs_per_row = n_keys * math.prod(jnp.broadcast_shapes(queries.shape[:-2], keys.shape[:-2]))
    n_rows = max(16, _BLOCK_PAIRS // max(pairs_per_row, 1))

    def attend(queries: Array, number: Array | int, positions: Array) -> Array:
        weights = weigh(queries, number, mask.rows(positions, n_keys))
        return weights if values is None else _mix(weights, values)

    if n_queries <= n_rows:
        return attend(queries, 0, jnp.arange(n_queries))

    @jax.checkpoint
    def attend_block(number: Array) -> Array:
        positions = jnp.minimum(number * n_rows + jnp.arange(n_rows), n_queries - 1)
        return attend(queries[..., positions, :], number, positions)

    blocks = jnp.moveaxis(lax.map(attend_block, jnp.arange(-(-n_queries // n_rows))), 0, -3)
    return blocks.reshape(*blocks.shape[:-3], -1, blocks.shape[-1])[..., :n_queries, :]
