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

_BLOCK_PAIRS = 2**22

matmul = partial(jnp.matmul, precision="highest")


def attend_in_blocks(weigh: Weigh, queries: Array, keys: Array, values: Array | None, mask: Mask) -> Array:
    """Mix `values` by each query's weights, or with None, return the weights. The backward pass recomputes blocks."""
    n_queries, n_keys = queries.shape[-2], keys.shape[-2]
    pairs_per_row = n_keys * math.prod(jnp.broadcast_shapes(queries.shape[:-2], keys.shape[:-2]))
    n_rows = max(16, _BLOCK_PAIRS // max(pairs_per_row, 1))

    def attend(queries: Array, number: Array | int, positions: Array) -> Array:
        weights = weigh(queries, number, mask.rows(positions, n_keys))
        return weights if values is None else matmul(weights, values)

    if n_queries <= n_rows:
        return attend(queries, 0, jnp.arange(n_queries))

    @jax.checkpoint
    def attend_block(number: Array) -> Array:
        positions = jnp.minimum(number * n_rows + jnp.arange(n_rows), n_queries - 1)
        return attend(queries[..., positions, :], number, positions)

    blocks = jnp.moveaxis(lax.map(attend_block, jnp.arange(-(-n_queries // n_rows))), 0, -3)
    return blocks.reshape(*blocks.shape[:-3], -1, blocks.shape[-1])[..., :n_queries, :]
